//! Transfers from the host to the device.

use std::ptr::NonNull;

use super::{ByteRange, choose_chunk_size, copy_in_parallel, describe_copy};
use crate::backend::Command;
use crate::memory::HostBlock;
use crate::profile::MemoryLocation;
use crate::queue::{Access, AccessMode, Describe, Submission, SubmitOptions};
use crate::{Memory, Queue, Result};

/// Drivers copy up to this many bytes inline with the command; for more they may wait for the queue.
const MAX_INLINE_BYTES: usize = 64 << 10;

impl Queue {
    /// Uploads pageable bytes, which have been read by the time this returns.
    pub(super) fn write_range(
        &self,
        bytes: &[u8],
        target: ByteRange<'_>,
        options: SubmitOptions,
    ) -> Result<Submission> {
        let describe = &|| describe_copy(target.size, MemoryLocation::Host, target.memory.location());
        let access = target.access_to_write();
        let Some(region) = target.writable_region() else {
            return self.write_through_kernel(target, options, describe, &|temporary, part| {
                self.write_range(bytes, temporary, part)
            });
        };
        if bytes.len() > MAX_INLINE_BYTES && self.context().has_pinned_staging()? {
            let chunk = choose_chunk_size(bytes.len());
            if bytes.len() <= chunk {
                return self.write_staged(bytes, target, access, options, describe);
            }
            return self.enqueue_composite(&[access], options, describe, &mut |part| {
                let mut last = None;
                for (start, bytes) in (0..).step_by(chunk).zip(bytes.chunks(chunk)) {
                    let describe =
                        &|| describe_copy(bytes.len() as u64, MemoryLocation::Pinned, target.memory.location());
                    last = Some(self.write_staged(
                        bytes,
                        target.part(start, bytes.len() as u64),
                        access,
                        part,
                        describe,
                    )?);
                }
                Ok(last.expect("there are several chunks"))
            });
        }
        if region.size == target.size {
            let command =
                if bytes.is_empty() { Command::Marker } else { Command::Write { source: bytes, target: region } };
            // SAFETY: the region is aligned, in range, and as long as the bytes.
            return unsafe { self.enqueue(&command, &[access], options, describe) };
        }
        // The last word is padded with zeros, which are written to the block's padding.
        let body = if bytes.len() > MAX_INLINE_BYTES {
            bytes.len() - (target.size % target.transfer_alignment()) as usize
        } else {
            0
        };
        let mut tail = bytes[body..].to_vec();
        tail.resize(region.size as usize - body, 0);
        let tail_region = target.memory.part(target.offset + body as u64, tail.len() as u64);
        let write_tail = |options, describe: Describe<'_>| {
            // SAFETY: the region is aligned, in range with its padding, and as long as the bytes.
            unsafe {
                self.enqueue(&Command::Write { source: &tail, target: tail_region }, &[access], options, describe)
            }
        };
        if body == 0 {
            return write_tail(options, describe);
        }
        self.enqueue_composite(&[access], options, describe, &mut |part| {
            write_tail(part, &|| describe_copy(tail_region.size, MemoryLocation::Host, target.memory.location()))?;
            self.write_range(&bytes[..body], target.part(0, body as u64), part)
        })
    }

    fn write_staged(
        &self,
        bytes: &[u8],
        target: ByteRange<'_>,
        access: Access<'_>,
        options: SubmitOptions,
        describe: Describe<'_>,
    ) -> Result<Submission> {
        let region = target.writable_region().expect("chunks of an aligned run are aligned");
        let staged = self.context().acquire_staging_block(region.size as usize)?;
        // SAFETY: the block has at least `region.size` bytes, and no queued work uses it.
        let staging_bytes =
            unsafe { NonNull::slice_from_raw_parts(staged.address().cast(), region.size as usize).as_mut() };
        let (body, padding) = staging_bytes.split_at_mut(bytes.len());
        copy_in_parallel(bytes, body);
        padding.fill(std::mem::MaybeUninit::new(0));
        let command = Command::Upload { source: staged.prefix(region.size), target: region };
        // SAFETY: the region is aligned and in range, and the block is not reused before this use has finished.
        let submission =
            unsafe { self.enqueue(&command, &[staged.uses.access(AccessMode::Read), access], options, describe) }?;
        // A fence here starts the transfer, and frees the block as soon as the transfer has finished.
        self.context().start(self.timeline(), submission.sequence)?;
        Ok(submission)
    }

    /// Uploads the start of a host buffer, which may be read at any time until the command finishes.
    pub(super) fn upload_block(
        &self,
        block: &HostBlock,
        target: ByteRange<'_>,
        options: SubmitOptions,
    ) -> Result<Submission> {
        let describe = &|| describe_copy(target.size, block.location(), target.memory.location());
        let Some(region) = target.writable_region() else {
            return self.write_through_kernel(target, options, describe, &|temporary, part| {
                self.upload_block(block, temporary, part)
            });
        };
        let source = block.prefix(region.size);
        let command = if region.size == 0 { Command::Marker } else { Command::Upload { source, target: region } };
        // SAFETY: both regions are aligned and in range, and the block is not accessed before this use has finished.
        unsafe {
            self.enqueue(&command, &[block.uses.access(AccessMode::Read), target.access_to_write()], options, describe)
        }
    }

    /// Uploads to an unaligned range through a temporary buffer.
    fn write_through_kernel(
        &self,
        target: ByteRange<'_>,
        options: SubmitOptions,
        describe: Describe<'_>,
        upload: &dyn Fn(ByteRange<'_>, SubmitOptions) -> Result<Submission>,
    ) -> Result<Submission> {
        self.enqueue_composite(&[target.access_to_write()], options, describe, &mut |part| {
            let temporary = Memory::allocate(self.context(), target.size)?;
            upload(ByteRange::from_memory(&temporary), part)?;
            self.move_bytes(ByteRange::from_memory(&temporary), target, part)
        })
    }
}

impl Queue {
    /// Enqueues `command` after uploading some of its arguments, which a profile shows as internal records.
    ///
    /// # Safety
    ///
    /// As for [`enqueue`](Self::enqueue).
    pub(crate) unsafe fn enqueue_with_uploads(
        &self,
        uploads: &[(&[u8], &Memory)],
        command: &Command<'_>,
        accesses: &[Access<'_>],
        mut options: SubmitOptions,
        describe: Describe<'_>,
    ) -> Result<Submission> {
        for &(bytes, memory) in uploads {
            self.write_range(bytes, ByteRange::from_memory(memory), options.for_part(self))?;
        }
        // SAFETY: guaranteed by the caller.
        unsafe { self.enqueue(command, accesses, options, describe) }
    }
}
