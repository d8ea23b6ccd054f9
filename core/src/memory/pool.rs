//! The stream-ordered pool of device buffers.
//!
//! A dropped block can be reused immediately: it keeps its [`UsageTracker`], so its next write is ordered after earlier
//! uses like any other write. Blocks are whole buffers, because wgpu cannot bind one part of a buffer for reading and
//! another for writing.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::backend::RawBuffer;
use crate::context::Context;
use crate::queue::UsageTracker;
use crate::{ErrorKind, Result, ensure, error};

/// Every block size is a multiple of this, so that kernels can load whole vectors.
pub(crate) const PADDING: u64 = 16;
const MIN_BLOCK_SIZE: u64 = 256;
/// Eight size classes for each power of two waste at most an eighth.
const STEP_BITS: u32 = 3;
/// The idle bytes that are kept regardless of peak usage, if the device's memory size is unknown.
const DEFAULT_IDLE_LIMIT: u64 = 512 << 20;

/// The usage of a device's memory pool, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PoolUsage {
    /// The bytes in live buffers and arrays.
    pub in_use: u64,
    /// The bytes kept for reuse.
    pub idle: u64,
    /// The maximum of `in_use` so far.
    pub peak: u64,
    /// The [cap](crate::Device::set_pool_limit) on `in_use + idle`.
    pub limit: Option<u64>,
}

pub(crate) struct Block {
    /// Never reused, unlike an address.
    pub id: u64,
    pub raw: Box<dyn RawBuffer>,
    pub capacity: u64,
    pub uses: UsageTracker,
    /// The pool's `return_count` when the block was last returned.
    return_index: u64,
}

impl Block {
    pub fn new(raw: Box<dyn RawBuffer>, capacity: u64) -> Box<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Box::new(Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            raw,
            capacity,
            uses: UsageTracker::default(),
            return_index: 0,
        })
    }
}

/// Blocks stay boxed, so that reuse does not allocate.
type FreeList = Vec<Box<Block>>;

#[derive(Default)]
pub(crate) struct Pool(Mutex<SizeClassBins>);

#[derive(Default)]
struct SizeClassBins {
    by_class: Vec<FreeList>,
    usage: PoolUsage,
    return_count: u64,
}

/// Returns the size class for `size` bytes, and its block size.
#[inline]
fn get_size_class(size: u64) -> (usize, u64) {
    let last = size.max(MIN_BLOCK_SIZE) - 1;
    let shift = last.ilog2() - STEP_BITS;
    let steps = last >> shift;
    (((shift << STEP_BITS) as u64 + steps) as usize, (steps + 1).saturating_mul(1 << shift))
}

impl SizeClassBins {
    #[inline]
    fn take(&mut self, size: u64) -> Option<Box<Block>> {
        let free_list = self.by_class.get_mut(get_size_class(size).0)?;
        let block = free_list.swap_remove(free_list.iter().rposition(|block| block.capacity >= size)?);
        self.usage.idle -= block.capacity;
        self.usage.in_use += block.capacity;
        self.usage.peak = self.usage.peak.max(self.usage.in_use);
        Some(block)
    }

    /// Removes the least recently returned blocks until at most `max_bytes` are idle.
    fn evict(&mut self, max_bytes: u64) -> FreeList {
        if self.usage.idle <= max_bytes {
            return FreeList::new();
        }
        let mut idle: FreeList = self.by_class.iter_mut().flat_map(|free_list| free_list.drain(..)).collect();
        idle.sort_unstable_by_key(|block| block.return_index);
        let mut evicted = FreeList::new();
        for block in idle {
            if self.usage.idle > max_bytes {
                self.usage.idle -= block.capacity;
                evicted.push(block);
            } else {
                self.by_class[get_size_class(block.capacity).0].push(block);
            }
        }
        evicted
    }
}

impl Pool {
    pub fn usage(&self) -> PoolUsage {
        self.0.lock().usage
    }
}

impl Context {
    /// Returns a block of at least `size` bytes.
    #[inline]
    pub fn take_block(&self, size: u64) -> Result<Box<Block>> {
        let max_size = self.limits().buffer_size / PADDING * PADDING;
        ensure!(
            size <= max_size,
            Limit,
            "cannot allocate {size} bytes: one buffer on {} holds at most {max_size}; split the data",
            self.name()
        );
        let reused = self.pool.0.lock().take(size);
        let block = match reused {
            Some(block) => block,
            None => self.grow_pool(size, max_size)?,
        };
        self.sample_memory();
        Ok(block)
    }

    #[inline]
    pub fn return_block(&self, mut block: Box<Block>) {
        block.uses.discard_contents();
        let class = get_size_class(block.capacity).0;
        let mut bins = self.pool.0.lock();
        bins.usage.in_use -= block.capacity;
        bins.usage.idle += block.capacity;
        bins.return_count += 1;
        block.return_index = bins.return_count;
        if bins.by_class.len() <= class {
            bins.by_class.resize_with(class + 1, FreeList::new);
        }
        bins.by_class[class].push(block);
        drop(bins);
        self.sample_memory();
    }

    /// Allocates a block from the driver: of the size class's block size or, when memory is low, of the minimum size.
    #[cold]
    fn grow_pool(&self, size: u64, max_size: u64) -> Result<Box<Block>> {
        let usage = self.pool.usage();
        // Changing sizes must not fill memory with blocks that are never reused.
        let idle_limit =
            usage.peak.saturating_mul(2).max(self.limits().memory.map_or(DEFAULT_IDLE_LIMIT, |all| all / 8));
        if usage.idle > idle_limit {
            self.trim_pool_to(idle_limit / 2);
        }
        match self.allocate_block(get_size_class(size).1.min(max_size)) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {}
            other => return other,
        }
        self.trim_pool_to(0);
        self.allocate_block(size.max(1).next_multiple_of(PADDING)).map_err(|cause| match cause.kind() {
            ErrorKind::OutOfMemory => error!(
                OutOfMemory,
                "out of memory on {}: cannot allocate {size} bytes with {} in use ({cause}); drop arrays or buffers",
                self.name(),
                self.pool.usage().in_use
            ),
            _ => cause,
        })
    }

    fn allocate_block(&self, capacity: u64) -> Result<Box<Block>> {
        let max_idle_bytes = {
            let usage = &mut self.pool.0.lock().usage;
            let limit = usage.limit.unwrap_or(u64::MAX);
            let available = limit.checked_sub(usage.in_use).and_then(|available| available.checked_sub(capacity));
            let available = available.ok_or_else(|| error!(OutOfMemory, "the pool's limit is {limit} bytes"))?;
            usage.in_use += capacity;
            available
        };
        self.trim_pool_to(max_idle_bytes);
        let raw = self.raw.allocate(capacity);
        let usage = &mut self.pool.0.lock().usage;
        usage.in_use -= if raw.is_ok() { 0 } else { capacity };
        usage.peak = usage.peak.max(usage.in_use);
        Ok(Block::new(raw?, capacity))
    }

    /// Frees idle blocks until at most `max_bytes` are left, waiting for any work that still uses them.
    pub fn trim_pool_to(&self, max_bytes: u64) {
        let evicted = self.pool.0.lock().evict(max_bytes);
        let uses = evicted.iter().flat_map(|block| block.uses.last_uses()).collect();
        self.drop_after(evicted, uses);
    }

    pub fn set_pool_limit(&self, limit: Option<u64>) {
        self.pool.0.lock().usage.limit = limit;
        self.trim_pool_to(limit.map_or(u64::MAX, |limit| limit.saturating_sub(self.pool.usage().in_use)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn size_class_wastes_at_most_an_eighth() {
        let sizes = (0..5000).chain((12..62).flat_map(|bits| [(1 << bits) - 1, 1 << bits, (1 << bits) + 1]));
        for size in sizes {
            let (class, capacity) = get_size_class(size);
            assert!(capacity >= size && capacity <= MIN_BLOCK_SIZE.max(size + size / 8), "{size} gets {capacity}");
            assert_eq!(capacity % PADDING, 0);
            assert_eq!(get_size_class(capacity), (class, capacity));
            assert_eq!(get_size_class(capacity + 1).0, class + 1);
        }
    }
}
