//! Copies and fills, at any offset and of any length.

use super::{ByteRange, describe_copy};
use crate::backend::{Arguments, Command, Launch};
use crate::profile::{Scope, Work};
use crate::queue::{AccessMode, Submission, SubmitOptions};
use crate::{LaunchMetadata, Memory, Queue, Result};

/// The helper kernel uses 32-bit byte offsets, so one launch moves about this many bytes.
const BYTES_PER_LAUNCH: u64 = 1 << 30;

impl Queue {
    /// Copies between non-overlapping ranges of equal size.
    pub(super) fn copy_range(
        &self,
        source: ByteRange<'_>,
        target: ByteRange<'_>,
        options: SubmitOptions,
    ) -> Result<Submission> {
        let describe = &|| describe_copy(source.size, source.memory.location(), target.memory.location());
        let accesses = &[source.memory.access(AccessMode::Read), target.access_to_write()];
        if let Some(target) = target.writable_region().filter(|_| source.is_start_aligned()) {
            let source = source.memory.part(source.offset, target.size);
            let command = if target.size == 0 { Command::Marker } else { Command::Copy { source, target } };
            // SAFETY: both regions are aligned and in range, padding included, and the caller ensures that they do not
            // overlap.
            return unsafe { self.enqueue(&command, accesses, options, describe) };
        }
        self.enqueue_composite(accesses, options, describe, &mut |part| {
            if source.memory.id() != target.memory.id() {
                return self.move_bytes(source, target, part);
            }
            // A kernel cannot bind one buffer twice.
            let temporary = Memory::allocate(self.context(), source.size)?;
            self.copy_range(source, ByteRange::from_memory(&temporary), part)?;
            self.move_bytes(ByteRange::from_memory(&temporary), target, part)
        })
    }

    /// Repeats `pattern` over `target`, whose size is a multiple of the pattern's.
    pub(super) fn fill_range(
        &self,
        pattern: &[u8],
        target: ByteRange<'_>,
        options: SubmitOptions,
    ) -> Result<Submission> {
        let describe = &|| (Work::Fill { bytes: target.size, target: target.memory.location() }, Scope::current());
        let accesses = &[target.access_to_write()];
        let word: [u8; 4] = std::array::from_fn(|index| pattern[index % pattern.len()]);
        let is_word = (0..4 * pattern.len()).all(|index| pattern[index % pattern.len()] == word[index % 4]);
        let command = match target.region_in_units_of(4) {
            _ if target.size == 0 => Some(Command::Marker),
            Some(target) if is_word => Some(Command::Fill { pattern: u32::from_ne_bytes(word), target }),
            _ => None,
        };
        if let Some(command) = command {
            // SAFETY: the region is aligned and in range, padding included.
            return unsafe { self.enqueue(&command, accesses, options, describe) };
        }
        self.enqueue_composite(accesses, options, describe, &mut |part| {
            let temporary = Memory::allocate(self.context(), pattern.len() as u64)?;
            self.write_range(pattern, ByteRange::from_memory(&temporary), part)?;
            self.move_bytes(ByteRange::from_memory(&temporary), target, part)
        })
    }

    /// Repeats `source` over `target` with a kernel, for ranges that the device's transfer commands cannot address.
    pub(super) fn move_bytes(
        &self,
        source: ByteRange<'_>,
        target: ByteRange<'_>,
        options: SubmitOptions,
    ) -> Result<Submission> {
        let kernel = self.context().library_kernel("move_bytes", include_str!("move_bytes.wgsl"))?;
        let repeats = source.size < target.size;
        let step = if repeats { BYTES_PER_LAUNCH.next_multiple_of(source.size) } else { BYTES_PER_LAUNCH };
        let mut moved_bytes = 0;
        loop {
            let to = target.part(moved_bytes, step.min(target.size - moved_bytes));
            let from = if repeats { source } else { source.part(moved_bytes, to.size) };
            let ((source_region, source_offset), (target_region, target_offset)) =
                (from.bindable_region(), to.bindable_region());
            let params = [source_offset, target_offset, to.size, from.size].map(|value| value as u32);
            let workgroups = [(to.size / 4 + 2).div_ceil(64) as u32, 1, 1];
            let bindings = &[source_region, target_region];
            let arguments = Arguments::Shader { bindings, immediates: bytemuck::bytes_of(&params) };
            let command = Command::Launch(Launch { kernel: kernel.raw(), arguments, workgroups });
            let accesses = [source.memory.access(AccessMode::Read), target.access_to_write()];
            let origin =
                || LaunchMetadata { bytes: from.size + to.size, scope: Scope::current(), ..LaunchMetadata::default() };
            // SAFETY: the kernel accesses only the words of the two ranges, which are bound, and in different buffers.
            let submission =
                unsafe { self.enqueue(&command, &accesses, options, &|| kernel.describe(workgroups, origin())) }?;
            moved_bytes += to.size;
            if moved_bytes == target.size {
                return Ok(submission);
            }
        }
    }
}
