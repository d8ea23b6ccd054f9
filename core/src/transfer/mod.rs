//! Uploads, downloads, copies and fills.
//!
//! Each is one command if the device allows. A large pageable transfer is pipelined through pinned chunks, and a byte
//! range that the device cannot address, such as an odd byte on wgpu, is moved by a helper kernel.

mod builder;
mod download;
mod on_device;
mod parallel;
mod upload;

use std::mem::MaybeUninit;

pub use builder::Transfer;
pub use download::ReadFuture;
pub use parallel::copy_in_parallel;

use crate::backend::Region;
use crate::profile::{Direction, MemoryLocation, Scope, Work};
use crate::queue::{Access, SubmitOptions};
use crate::{Memory, Queue, Result, ensure};

/// For libraries built on Triga: transfers of untyped [`Memory`]. Offsets and sizes count bytes, and need no alignment.
///
/// A write takes `&mut`, because arrays and unchecked kernels rely on shared memory being immutable:
///
/// ```compile_fail,E0308
/// let device = triga::best().unwrap();
/// let loan = triga::Array::<u32>::iota(&device, 4).unwrap().lend().unwrap();
/// device.queue().fill_words(loan.memory(), 7);
/// ```
impl Queue {
    /// Uploads `bytes`, which may be changed as soon as this returns.
    pub fn write_bytes(&self, bytes: &[u8], memory: &mut Memory, offset: u64) -> Result<()> {
        self.write_range(
            bytes,
            ByteRange::try_new(self, memory, offset, bytes.len() as u64, true)?,
            SubmitOptions::DEFAULT,
        )
        .map(drop)
    }

    /// Downloads `target.len()` bytes, and waits for them.
    pub fn read_bytes(&self, memory: &Memory, offset: u64, target: &mut [MaybeUninit<u8>]) -> Result<()> {
        self.read_range(ByteRange::try_new(self, memory, offset, target.len() as u64, false)?, target)
    }

    /// Downloads `len` values, and waits for them.
    pub fn read_vec<T: bytemuck::Pod>(&self, memory: &Memory, offset: u64, len: usize) -> Result<Vec<T>> {
        // SAFETY: `read_bytes` fills its target or fails.
        unsafe { download::create_filled_vec(len, |target| self.read_bytes(memory, offset, target)) }
    }

    /// Copies `size` bytes of `memory` between offsets whose ranges do not overlap.
    pub fn copy_bytes_within(&self, memory: &mut Memory, from: u64, to: u64, size: u64) -> Result<()> {
        let ranges =
            (ByteRange::try_new(self, memory, from, size, false)?, ByteRange::try_new(self, memory, to, size, true)?);
        ensure!(
            from.abs_diff(to) >= size,
            Argument,
            "cannot copy {size} bytes from offset {from} to offset {to} of one buffer, because they overlap"
        );
        self.copy_range(ranges.0, ranges.1, SubmitOptions::DEFAULT).map(drop)
    }

    /// Repeats a word over all of `memory`, and over its padding unless it is foreign.
    pub fn fill_words(&self, memory: &mut Memory, pattern: u32) -> Result<()> {
        let all = ByteRange::try_new(self, memory, 0, memory.size(), true)?;
        self.fill_range(&pattern.to_ne_bytes(), ByteRange { fills_padding: true, ..all }, SubmitOptions::DEFAULT)
            .map(drop)
    }
}

/// A byte range within a memory block.
#[derive(Clone, Copy)]
struct ByteRange<'a> {
    memory: &'a Memory,
    offset: u64,
    size: u64,
    /// Whether a fill extends to the end of the padding.
    fills_padding: bool,
}

impl<'a> ByteRange<'a> {
    fn try_new(queue: &Queue, memory: &'a Memory, offset: u64, size: u64, writes: bool) -> Result<Self> {
        memory.check_transfer(queue.context(), offset, size, writes)?;
        Ok(Self::from_memory(memory).part(offset, size))
    }

    fn from_memory(memory: &'a Memory) -> Self {
        Self { memory, offset: 0, size: memory.size(), fills_padding: false }
    }

    fn part(self, start: u64, size: u64) -> Self {
        Self { offset: self.offset + start, size, ..self }
    }

    fn access_to_write(self) -> Access<'a> {
        self.memory.access_to_write(self.size)
    }

    /// The alignment of the device's transfers.
    fn transfer_alignment(self) -> u64 {
        self.memory.context().limits().copy_alignment
    }

    fn is_start_aligned(self) -> bool {
        self.size == 0 || self.memory.part(self.offset, 0).offset.is_multiple_of(self.transfer_alignment())
    }

    /// The region that one transfer can write to cover the range, including at most padding in addition.
    fn writable_region(self) -> Option<Region<'a>> {
        self.region_in_units_of(self.transfer_alignment())
    }

    fn region_in_units_of(self, unit: u64) -> Option<Region<'a>> {
        let ends_at_padding = !self.memory.is_foreign() && self.offset + self.size == self.memory.size();
        if self.fills_padding && ends_at_padding {
            return Some(self.memory.padded_region());
        }
        let region = self.memory.part(self.offset, self.size.next_multiple_of(unit));
        let fits = region.offset.is_multiple_of(unit) && (region.size == self.size || ends_at_padding);
        (fits || self.size == 0).then_some(region)
    }

    /// The smallest region that one transfer can read to cover the range, and the range's offset in it.
    fn readable_region(self) -> (Region<'a>, u64) {
        self.expand_to_alignment(self.transfer_alignment(), self.transfer_alignment())
    }

    /// The smallest region of whole words that a kernel can bind to cover the range, and the range's offset in it.
    fn bindable_region(self) -> (Region<'a>, u64) {
        self.expand_to_alignment(self.memory.context().limits().binding_alignment.max(4), 4)
    }

    fn expand_to_alignment(self, alignment: u64, unit: u64) -> (Region<'a>, u64) {
        let exact = self.memory.part(self.offset, self.size);
        let skip = exact.offset % alignment;
        (Region { offset: exact.offset - skip, size: (skip + self.size).next_multiple_of(unit), ..exact }, skip)
    }
}

/// The chunk size of a staged transfer: enough chunks to overlap the host's copying with the bus transfer, each large
/// enough to split among threads.
fn choose_chunk_size(size: usize) -> usize {
    (size / 8).next_power_of_two().clamp(2 << 20, 32 << 20)
}

fn describe_copy(bytes: u64, source: MemoryLocation, target: MemoryLocation) -> (Work, Scope) {
    let direction = Direction::from_locations(source, target).expect("a transfer has an end on the device");
    (Work::Copy { bytes, direction, source, target }, Scope::current())
}
