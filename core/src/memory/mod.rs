//! Memory on the device, and on the host for transfers.

mod buffer;
mod host;
mod pool;

use std::fmt;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use buffer::{Buffer, BufferSlice, BufferSliceMut};
pub use host::HostBuffer;
pub(crate) use host::{HostBlock, Staging, StagingBlock};
use pool::Block;
pub use pool::PoolUsage;
pub(crate) use pool::{PADDING, Pool};

use crate::backend::{RawBuffer, Region};
use crate::context::Context;
use crate::profile::MemoryLocation;
use crate::queue::{Access, AccessMode};
use crate::{Device, Queue, Result, ensure};

/// Untyped device memory, for libraries built on Triga. Programs use [`Buffer`].
///
/// It tracks its last uses, so conflicting uses in different queues keep their order, and it can be dropped at any
/// time.
pub struct Memory {
    block: ManuallyDrop<Box<Block>>,
    size: u64,
    foreign: Option<Box<Foreign>>,
    context: Arc<Context>,
}

struct Foreign {
    offset: u64,
    writable: bool,
    origin: Option<ForeignRange>,
    version: AtomicU64,
}

/// For backends: the location of foreign memory, for detecting that two borrows overlap.
#[derive(Clone, Debug)]
pub struct ForeignRange {
    /// Identifies the owner's buffer. It is 0 if `bytes` is an address range.
    pub buffer_id: u64,
    /// The byte range in that buffer.
    pub bytes: Range<u64>,
    /// Whether a kernel cannot write one part of the buffer and bind another.
    pub is_bound_whole: bool,
}

impl ForeignRange {
    /// A range of the process's or the device's address space.
    pub fn at_addresses(bytes: Range<u64>) -> Self {
        Self { buffer_id: 0, bytes, is_bound_whole: false }
    }

    /// Whether `self` and `other` have a byte in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.buffer_id == other.buffer_id && self.bytes.start < other.bytes.end && other.bytes.start < self.bytes.end
    }
}

impl Memory {
    #[inline]
    pub(crate) fn allocate(context: &Arc<Context>, size: u64) -> Result<Self> {
        Ok(Self { block: ManuallyDrop::new(context.take_block(size)?), size, foreign: None, context: context.clone() })
    }

    /// Wraps `size` bytes at `offset` in an externally owned buffer. The memory is never pooled, and `buffer` is
    /// dropped only after the work on it has finished.
    ///
    /// # Safety
    ///
    /// `buffer` belongs to this device's backend and context, and contains the range, rounded up to whole words.
    /// `offset` is a multiple of the device's binding alignment. Nothing else writes the range while Triga's work uses
    /// it, or reads it while Triga's work writes it.
    pub unsafe fn foreign(device: &Device, buffer: Box<dyn RawBuffer>, offset: u64, size: u64, writable: bool) -> Self {
        let block = ManuallyDrop::new(Block::new(buffer, size));
        let foreign = Box::new(Foreign { offset, writable, origin: None, version: AtomicU64::new(0) });
        Self { block, size, foreign: Some(foreign), context: device.context().clone() }
    }

    /// For backends: sets the location of this foreign memory in its owner's memory.
    pub fn with_origin(mut self, origin: ForeignRange) -> Self {
        if let Some(foreign) = &mut self.foreign {
            foreign.origin = Some(origin);
        }
        self
    }

    /// The location in the owner's memory, if this memory is foreign and the location is known.
    pub fn origin(&self) -> Option<&ForeignRange> {
        self.foreign.as_ref()?.origin.as_ref()
    }

    /// Whether a kernel that writes `self` must not also bind `other`.
    pub fn may_alias(&self, other: &Self) -> bool {
        self.id() == other.id()
            || self.origin().zip(other.origin()).is_some_and(|(range, other)| {
                range.overlaps(other) || range.is_bound_whole && range.buffer_id == other.buffer_id
            })
    }

    /// Whether the memory belongs to `device`.
    pub fn is_on(&self, device: &Device) -> bool {
        Arc::ptr_eq(&self.context, device.context())
    }

    /// Records a write to foreign memory, so that an unsubmitted launch that has bound it is rejected.
    pub fn invalidate_bindings(&self) {
        if let Some(foreign) = &self.foreign {
            foreign.version.fetch_add(1, Relaxed);
        }
    }

    pub(crate) fn version(&self) -> u64 {
        self.foreign.as_ref().map_or(0, |foreign| foreign.version.load(Relaxed))
    }

    /// Returns foreign memory to its owner. Later commands on it are rejected even if references remain, and later work
    /// in `queue` is ordered after all earlier commands on it.
    pub fn revoke(&self, queue: &Queue) -> Result<()> {
        queue.context().check_same_device(&self.context, "the memory")?;
        ensure!(self.is_foreign(), Argument, "only foreign memory can be revoked");
        self.block.uses.revoke();
        // Each queue checks for revocation under its lock, so after taking every lock no submission is in progress.
        self.context.get_last_submissions();
        self.block.uses.last_uses().into_iter().try_for_each(|stamp| self.context.order_after(queue.timeline(), stamp))
    }

    /// The logical length in bytes.
    #[inline]
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Whether the memory is externally owned.
    #[inline]
    pub fn is_foreign(&self) -> bool {
        self.foreign.is_some()
    }

    /// Whether the memory may be written. Only foreign memory that was borrowed for reading may not.
    #[inline]
    pub fn is_writable(&self) -> bool {
        self.foreign.as_ref().is_none_or(|foreign| foreign.writable)
    }

    /// The error of the work that last wrote the memory, if any is known. Uses return that error until it is
    /// overwritten.
    pub fn failure(&self) -> Option<crate::Error> {
        self.context.failures.find_error(self.block.uses.last_write())
    }

    /// The backend's buffer and the logical byte range. See
    /// [`Queue::register_external_access`](crate::Queue::register_external_access).
    #[inline]
    pub fn region(&self) -> Region<'_> {
        self.part(0, self.size)
    }

    #[inline]
    pub(crate) fn part(&self, offset: u64, size: u64) -> Region<'_> {
        Region {
            buffer: &*self.block.raw,
            offset: offset + self.foreign.as_ref().map_or(0, |foreign| foreign.offset),
            size,
        }
    }

    /// The region that a library kernel may access, including padding.
    #[inline]
    pub(crate) fn padded_region(&self) -> Region<'_> {
        let size = if self.is_foreign() { (self.size + 3) & !3 } else { self.size.max(1).next_multiple_of(PADDING) };
        self.part(0, size)
    }

    #[inline]
    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// The buffer's id, which is unique for the lifetime of the process.
    #[inline]
    pub(crate) fn id(&self) -> u64 {
        self.block.id
    }

    pub(crate) fn location(&self) -> MemoryLocation {
        MemoryLocation::Device(self.id())
    }

    #[inline]
    pub(crate) fn access(&self, mode: AccessMode) -> Access<'_> {
        self.block.uses.access(mode)
    }

    /// The access of a command that writes `size` bytes of the memory.
    pub(crate) fn access_to_write(&self, size: u64) -> Access<'_> {
        self.access(if size >= self.size { AccessMode::Overwrite } else { AccessMode::Update })
    }

    /// Validates the source or, if `writes`, the target of a transfer.
    pub(crate) fn check_transfer(&self, context: &Context, offset: u64, size: u64, writes: bool) -> Result<()> {
        let verb = if writes { "write" } else { "read" };
        context.check_same_device(&self.context, format_args!("the buffer to {verb}"))?;
        ensure!(
            offset.checked_add(size).is_some_and(|end| end <= self.size),
            Argument,
            "cannot {verb} {size} bytes at offset {offset} of a buffer of {} bytes",
            self.size
        );
        ensure!(!writes || self.is_writable(), Argument, "cannot write to memory that was borrowed for reading");
        Ok(())
    }
}

impl Drop for Memory {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let block = unsafe { ManuallyDrop::take(&mut self.block) };
        if self.is_foreign() { self.context.release_foreign(block) } else { self.context.return_block(block) }
    }
}

impl Context {
    fn release_foreign(&self, block: Box<Block>) {
        let until = block.uses.last_uses();
        // Starting the work orders it before the owner's next use.
        for stamp in &until {
            if let Err(error) = self.start(&self.timeline(stamp.queue), stamp.sequence) {
                self.failures.defer(error);
            }
        }
        self.retire(block, until);
        self.free_retired_resources();
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Memory({} bytes on {})", self.size, self.context.name())
    }
}

/// The size in bytes of `len` values of `T`.
pub(crate) fn get_byte_size<T>(len: usize) -> Result<usize> {
    let size = len.checked_mul(size_of::<T>()).filter(|&size| size < isize::MAX as usize / 2);
    size.ok_or_else(|| {
        crate::error!(Limit, "{len} values of {} exceed the maximum allocation size", std::any::type_name::<T>())
    })
}
