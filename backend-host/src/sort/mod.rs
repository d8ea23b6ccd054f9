//! Sorts in native code, since a sort's kernels are mostly scatters, which cost the most to interpret.

mod order;
mod radix;

use triga_core::backend::{Region, Sort};

use self::order::{Order, Word};
use crate::memory::Bytes;
use crate::ops::run_vectorized;
use crate::threads;

/// The key count below which a sort runs on one thread.
const MIN_PARALLEL_KEYS: usize = 1 << 13;

/// The scratch size in bytes: one copy of the keys, or two copies of double-width pairs of key and index.
pub fn scratch_bytes(sorting: &Sort) -> u64 {
    let words_per_key = if sorting.with_indices { 4 } else { 1 };
    u64::from(sorting.rows) * u64::from(sorting.len) * words_per_key * sorting.dtype.size() as u64
}

/// A [`Sort`] that borrows nothing.
pub struct SortTask {
    sorting: Sort,
    keys: Bytes,
    sorted: Bytes,
    indices: Option<Bytes>,
    scratch: Bytes,
}

impl SortTask {
    pub fn new(sort: &Sort, buffers: &[Region<'_>]) -> Self {
        Self {
            sorting: *sort,
            keys: buffers[0].into(),
            sorted: buffers[1].into(),
            indices: sort.with_indices.then(|| buffers[2].into()),
            scratch: buffers[buffers.len() - 1].into(),
        }
    }

    fn key_count(&self) -> usize {
        self.sorting.rows as usize * self.sorting.len as usize
    }

    pub fn should_run_inline(&self) -> bool {
        self.key_count() <= MIN_PARALLEL_KEYS
    }

    /// # Safety
    ///
    /// The memory regions are valid, and do not overlap.
    pub unsafe fn sort(&self) {
        // SAFETY: guaranteed by the caller.
        unsafe { if self.sorting.dtype.size() == 4 { self.sort_words::<u32>() } else { self.sort_words::<u64>() } }
    }

    unsafe fn sort_words<W: Word>(&self) {
        let (key_count, len, order) = (self.key_count(), self.sorting.len as usize, Order::<W>::new(&self.sorting));
        let group_size = MIN_PARALLEL_KEYS.next_multiple_of(len);
        // SAFETY: as for `sort`.
        let (keys, sorted) = unsafe { (self.keys.as_slice(key_count), self.sorted.as_mut_slice(key_count)) };
        let parts = keys.chunks(group_size).zip(sorted.chunks_mut(group_size));
        if let Some(indices) = self.indices {
            // SAFETY: as for `sort`.
            let (indices, scratch) =
                unsafe { (indices.as_mut_slice(key_count), self.scratch.as_mut_slice(2 * key_count)) };
            let parts = parts.zip(indices.chunks_mut(group_size)).zip(scratch.chunks_mut(2 * group_size));
            threads::for_each(parts, |(((keys, sorted), indices), scratch)| {
                RowGroup { order, len, keys }.argsort(sorted, indices, scratch);
            });
        } else {
            // SAFETY: as for `sort`.
            let parts = parts.zip(unsafe { self.scratch.as_mut_slice(key_count) }.chunks_mut(group_size));
            threads::for_each(parts, |((keys, sorted), temporary)| {
                RowGroup { order, len, keys }.sort(sorted, temporary)
            });
        }
    }
}

/// One thread's rows of `len` keys: one long row, or enough short rows to amortise the scheduling cost.
struct RowGroup<'a, W> {
    order: Order<W>,
    len: usize,
    keys: &'a [W],
}

impl<W: Word> RowGroup<'_, W> {
    fn sort(self, sorted: &mut [W], temporary: &mut [W]) {
        let Self { order, len, keys } = self;
        for_each_chunk(sorted, |first, ordinals| {
            ordinals.iter_mut().zip(&keys[first..]).for_each(|(ordinal, &key)| *ordinal = order.encode_key(key));
        });
        sorted.chunks_mut(len).for_each(|row| radix::sort(row, &mut temporary[..len]));
        for_each_chunk(sorted, |_, words| words.iter_mut().for_each(|word| *word = order.decode_key(*word)));
        self.restore_zeros_and_nans(sorted);
    }

    fn argsort(self, sorted: &mut [W], indices: &mut [u32], scratch: &mut [W::Indexed]) {
        let Self { order, len, keys } = self;
        let (items, temporary) = scratch.split_at_mut(keys.len());
        for (row, keys) in items.chunks_mut(len).zip(keys.chunks(len)) {
            for_each_chunk(row, |first, items| {
                for ((item, &key), index) in items.iter_mut().zip(&keys[first..]).zip(first as u32..) {
                    *item = order.encode_key(key).with_index(index);
                }
            });
            radix::sort(row, &mut temporary[..len]);
        }
        for_each_chunk(sorted, |first, sorted| {
            sorted.iter_mut().zip(&items[first..]).for_each(|(key, &item)| *key = order.decode_key(W::split(item).0));
        });
        for_each_chunk(indices, |first, indices| {
            indices.iter_mut().zip(&items[first..]).for_each(|(index, &item)| *index = W::split(item).1);
        });
        self.restore_zeros_and_nans(sorted);
    }

    fn restore_zeros_and_nans(self, sorted: &mut [W]) {
        let Self { order, len, keys } = self;
        if run_vectorized(|| order.loses_bits(keys)) {
            keys.chunks(len)
                .zip(sorted.chunks_mut(len))
                .for_each(|(keys, sorted)| order.restore_zeros_and_nans(keys, sorted));
        }
    }
}

/// Runs a vectorized loop over chunks of `out` in parallel. `work` receives each chunk's start index in `out`.
fn for_each_chunk<T: Send>(out: &mut [T], work: impl Fn(usize, &mut [T]) + Sync) {
    const CHUNK_SIZE: usize = 1 << 16;
    threads::for_each(out.chunks_mut(CHUNK_SIZE).enumerate(), |(i, chunk)| {
        run_vectorized(|| work(i * CHUNK_SIZE, chunk))
    });
}
