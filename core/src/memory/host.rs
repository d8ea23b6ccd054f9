//! Host memory that queues read and write asynchronously.

use std::alloc::{self, Layout};
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;
use parking_lot::Mutex;

use super::{PADDING, get_byte_size};
use crate::backend::{HostMemory, RawPinned};
use crate::context::Context;
use crate::profile::MemoryLocation;
use crate::queue::{AccessMode, UsageTracker};
use crate::{Device, ErrorKind, Result, ensure, error};

const MIN_STAGING_BLOCK_SIZE: usize = 16 << 10;
/// The maximum bytes of idle staging memory that a device keeps.
const MAX_IDLE_STAGING_BYTES: usize = 160 << 20;
/// With this many blocks of one size in flight, a transfer waits for a block instead of allocating another.
const MAX_BLOCKS_IN_FLIGHT: usize = 3;
/// `MAX_BLOCKS_IN_FLIGHT` applies only once the blocks in flight total this many bytes.
const IN_FLIGHT_BYTE_THRESHOLD: usize = 16 << 20;

/// Pageable memory, for a device that does not benefit from pinned memory.
struct Heap(NonNull<u8>, Layout);

// SAFETY: `Heap` owns its allocation, like a `Box<[u8]>`.
unsafe impl Send for Heap {}
// SAFETY: as above.
unsafe impl Sync for Heap {}

impl Heap {
    fn new(size: usize) -> Result<Self> {
        let failure = || error!(OutOfMemory, "cannot allocate {size} bytes of host memory");
        let layout = Layout::from_size_align(size.max(1), PADDING as usize).map_err(|_| failure())?;
        // SAFETY: the layout is not empty.
        Ok(Self(NonNull::new(unsafe { alloc::alloc(layout) }).ok_or_else(failure)?, layout))
    }
}

// SAFETY: `Heap` owns an allocation of the requested size, which never moves.
unsafe impl RawPinned for Heap {
    fn address(&self) -> NonNull<u8> {
        self.0
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        // SAFETY: the pointer was allocated with this layout.
        unsafe { alloc::dealloc(self.0.as_ptr(), self.1) }
    }
}

pub(crate) struct HostBlock {
    raw: Box<dyn RawPinned>,
    capacity: usize,
    is_pinned: bool,
    pub uses: UsageTracker,
}

impl HostBlock {
    fn new(context: &Context, capacity: usize) -> Result<Self> {
        let pinned = match context.raw.allocate_pinned(capacity) {
            // Fall back to pageable memory, which is slower but correct.
            Err(error) if error.kind() == ErrorKind::OutOfMemory => None,
            other => other?,
        };
        let is_pinned = pinned.is_some();
        let raw = match pinned {
            Some(pinned) => pinned,
            None => Box::new(Heap::new(capacity)?),
        };
        Ok(Self { raw, capacity, is_pinned, uses: UsageTracker::default() })
    }

    pub fn address(&self) -> NonNull<u8> {
        self.raw.address()
    }

    /// The first `size` bytes of the block.
    pub fn prefix(&self, size: u64) -> HostMemory {
        assert!(size <= self.capacity as u64, "a transfer stays within its host block");
        HostMemory(NonNull::slice_from_raw_parts(self.address(), size as usize))
    }

    pub fn location(&self) -> MemoryLocation {
        if self.is_pinned { MemoryLocation::Pinned } else { MemoryLocation::Host }
    }

    fn retire(self, context: &Context) {
        let until = self.uses.last_uses();
        context.retire(Box::new(self), until);
    }
}

/// Staging blocks for transfers, oldest first.
#[derive(Default)]
pub(crate) struct Staging {
    idle: Mutex<Vec<HostBlock>>,
    is_pinned: OnceLock<bool>,
}

/// A staging block that returns to the idle list when dropped. No queued work uses it when it is acquired.
pub(crate) struct StagingBlock {
    block: Option<HostBlock>,
    context: Arc<Context>,
}

impl Context {
    /// Whether staging blocks are pinned, so that transfers benefit from them.
    pub fn has_pinned_staging(self: &Arc<Self>) -> Result<bool> {
        if let Some(&is_pinned) = self.staging.is_pinned.get() {
            return Ok(is_pinned);
        }
        let probe = self.acquire_staging_block(0)?;
        Ok(*self.staging.is_pinned.get_or_init(|| probe.is_pinned))
    }

    pub fn acquire_staging_block(self: &Arc<Self>, size: usize) -> Result<StagingBlock> {
        let capacity =
            if size > MAX_IDLE_STAGING_BYTES / 2 { size } else { size.max(MIN_STAGING_BLOCK_SIZE).next_power_of_two() };
        let (oldest, count) = {
            let mut idle = self.staging.idle.lock();
            let count = idle.iter().filter(|block| block.capacity == capacity).count();
            (idle.iter().position(|block| block.capacity == capacity).map(|index| idle.remove(index)), count)
        };
        let mut staged = StagingBlock { block: oldest, context: self.clone() };
        if let Some(block) = &mut staged.block {
            let uses = block.uses.last_uses();
            if count >= MAX_BLOCKS_IN_FLIGHT.max(IN_FLIGHT_BYTE_THRESHOLD / capacity) {
                self.wait_for_all(&uses)?;
            }
            if self.are_finished(&uses) || self.poll_all(&uses)? {
                block.uses.discard_contents();
                return Ok(staged);
            }
            self.staging.idle.lock().splice(..0, staged.block.take());
        }
        staged.block = Some(HostBlock::new(self, capacity)?);
        Ok(staged)
    }

    /// Frees staging blocks until at most `max_bytes` are left.
    pub fn trim_staging_to(&self, max_bytes: usize) {
        let mut idle = self.staging.idle.lock();
        let mut idle_bytes: usize = idle.iter().map(|block| block.capacity).sum();
        let mut evicted = Vec::new();
        while idle_bytes > max_bytes {
            let largest = (0..idle.len()).max_by_key(|&index| idle[index].capacity).expect("`idle` is not empty");
            idle_bytes -= idle[largest].capacity;
            evicted.push(idle.remove(largest));
        }
        drop(idle);
        evicted.into_iter().for_each(|block| block.retire(self));
    }
}

impl Deref for StagingBlock {
    type Target = HostBlock;

    fn deref(&self) -> &HostBlock {
        self.block.as_ref().expect("`block` is set until drop")
    }
}

impl Drop for StagingBlock {
    fn drop(&mut self) {
        self.context.staging.idle.lock().extend(self.block.take());
        self.context.trim_staging_to(MAX_IDLE_STAGING_BYTES);
    }
}

/// Host memory for asynchronous transfers, page-locked where that makes them faster.
///
/// Accessing the values waits for the transfers that use the buffer, so a partial transfer is never observed or
/// modified.
///
/// ```
/// let device = triga::best()?;
/// let buffer = triga::Buffer::from_slice(&device, &[1u32, 2, 3])?;
/// let mut host = triga::HostBuffer::zeros(&device, buffer.len())?;
/// device.queue().download(&buffer, &mut host).submit()?;
/// assert_eq!(host.as_slice()?, [1, 2, 3]);
/// # Ok::<(), triga::Error>(())
/// ```
pub struct HostBuffer<T> {
    block: Option<HostBlock>,
    len: usize,
    context: Arc<Context>,
    element: PhantomData<T>,
}

impl<T: Pod> HostBuffer<T> {
    /// Creates a buffer of `len` zeros.
    pub fn zeros(device: &Device, len: usize) -> Result<Self> {
        ensure!(align_of::<T>() as u64 <= PADDING, Argument, "a host buffer is aligned to only {PADDING} bytes");
        let capacity = get_byte_size::<T>(len)?.max(1).next_multiple_of(PADDING as usize);
        let block = HostBlock::new(device.context(), capacity)?;
        // SAFETY: the block is new, and has `capacity` bytes.
        unsafe { block.address().write_bytes(0, capacity) };
        Ok(Self { block: Some(block), len, context: device.context().clone(), element: PhantomData })
    }

    /// Creates a buffer with a copy of `values`.
    pub fn from_slice(device: &Device, values: &[T]) -> Result<Self> {
        let mut buffer = Self::zeros(device, values.len())?;
        buffer.as_mut_slice()?.copy_from_slice(values);
        Ok(buffer)
    }

    /// The values, after waiting for any download into the buffer.
    pub fn as_slice(&self) -> Result<&[T]> {
        let values = self.wait_for_transfers(AccessMode::Read)?;
        // SAFETY: the values are initialised and aligned, and another download needs `&mut self`.
        Ok(unsafe { values.as_ref() })
    }

    /// The values, after waiting for every transfer that uses the buffer.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        let mut values = self.wait_for_transfers(AccessMode::Update)?;
        // SAFETY: the values are initialised and aligned, and no transfer can start while they are borrowed.
        Ok(unsafe { values.as_mut() })
    }

    fn wait_for_transfers(&self, mode: AccessMode) -> Result<NonNull<[T]>> {
        let block = self.block();
        self.context.wait_for_all(&block.uses.access(mode).conflicts())?;
        self.context.failures.check_status(block.uses.last_write())?;
        Ok(NonNull::slice_from_raw_parts(block.address().cast(), self.len))
    }
}

impl<T> HostBuffer<T> {
    /// The number of values.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the buffer has no values.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn block(&self) -> &HostBlock {
        self.block.as_ref().expect("`block` is set until drop")
    }

    pub(crate) fn context(&self) -> &Context {
        &self.context
    }
}

impl<T> Drop for HostBuffer<T> {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            block.retire(&self.context);
        }
    }
}

impl<T> fmt::Debug for HostBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HostBuffer<{}>({} values)", std::any::type_name::<T>(), self.len)
    }
}
