//! A stable radix sort that looks only at the bits in which its items differ.

use std::mem::{replace, swap};
use std::slice::IterMut;

use crate::ops::run_vectorized;
use crate::threads;

/// The maximum length for a comparison sort, which up to here costs less than a digit histogram.
const MAX_COMPARISON_SORT_LEN: usize = 48;
/// The maximum length at which the items and their scratch copy fit in a core's cache.
const MAX_CACHED_LEN: usize = 1 << 16;
/// The maximum digit width in bits for a cache-resident sort.
const CACHED_DIGIT_BITS: u32 = 11;
/// Sorting by this many bits more than the log of the length leaves few ties.
const SURPLUS_BITS: u32 = 6;
/// The digit width in bits for longer inputs. Each digit value is a separate write stream to memory.
const SPLIT_DIGIT_BITS: u32 = 9;

/// Items are ordered by their ordinals. Items with equal ordinals are initially in order.
pub trait Item: Copy + Ord + Send + Sync {
    fn ordinal(self) -> u64;
}

/// Sorts `items`. `scratch` has the same length, and is overwritten.
pub fn sort<T: Item>(items: &mut [T], scratch: &mut [T]) {
    match items.len() {
        len if len <= MAX_COMPARISON_SORT_LEN => items.sort_unstable(),
        _ if items.is_sorted() => {}
        len if len <= MAX_CACHED_LEN => sort_cached(items, scratch),
        _ => sort_by_partitioning(items, scratch),
    }
}

/// Returns the minimum and the maximum ordinal.
fn find_ordinal_range<T: Item>(items: &[T]) -> [u64; 2] {
    run_vectorized(|| {
        let ordinals = items.iter().map(|item| item.ordinal());
        ordinals.fold([u64::MAX, 0], |[min, max], ordinal| [min.min(ordinal), max.max(ordinal)])
    })
}

/// Sorts by enough leading bits to distinguish most items, lowest digit first, and then sorts each run of ties.
fn sort_cached<T: Item>(items: &mut [T], scratch: &mut [T]) {
    let [min, max] = find_ordinal_range(items);
    let (bits, len_bits) = ((max - min).bit_width(), items.len().bit_width());
    let max_digit_bits = len_bits.min(CACHED_DIGIT_BITS);
    let pass_count = bits.min(len_bits + SURPLUS_BITS).div_ceil(max_digit_bits);
    let digit_bits = bits.div_ceil(pass_count).min(max_digit_bits);
    let ignored_bits = bits.saturating_sub(pass_count * digit_bits);
    let leading = move |item: &T| (item.ordinal() - min) >> ignored_bits;

    let (mut source, mut target) = (&mut *items, &mut *scratch);
    for pass in 0..pass_count {
        let digit = |item: &T| (leading(item) >> (pass * digit_bits)) as usize & ((1 << digit_bits) - 1);
        let offsets = &mut [0u32; 1 << CACHED_DIGIT_BITS][..1 << digit_bits];
        source.iter().for_each(|item| offsets[digit(item)] += 1);
        offsets.iter_mut().fold(0, |start, offset| start + replace(offset, start));
        for item in &*source {
            let offset = &mut offsets[digit(item)];
            target[*offset as usize] = *item;
            *offset += 1;
        }
        swap(&mut source, &mut target);
    }
    if pass_count % 2 == 1 {
        items.copy_from_slice(scratch);
    }
    if ignored_bits > 0 {
        for tied in items.chunk_by_mut(|a, b| leading(a) == leading(b)).filter(|tied| tied.len() > 1) {
            sort(tied, &mut scratch[..tied.len()]);
        }
    }
}

/// Partitions `items` into buckets by their leading digit, and sorts each bucket. Every step is parallel.
fn sort_by_partitioning<T: Item>(items: &mut [T], scratch: &mut [T]) {
    const DIGITS: usize = 1 << SPLIT_DIGIT_BITS;
    let parts = items.chunks(items.len().div_ceil(2 * threads::get_thread_count()).max(MAX_CACHED_LEN / 2));
    let [min, max] = find_ordinal_range(threads::map(parts.clone(), find_ordinal_range).as_flattened());
    let ignored_bits = (max - min).bit_width().saturating_sub(SPLIT_DIGIT_BITS);
    let digit = move |item: &T| ((item.ordinal() - min) >> ignored_bits) as usize % DIGITS;
    let counts = threads::map(parts.clone(), |part| {
        let mut counts = [0; DIGITS];
        part.iter().for_each(|item| counts[digit(item)] += 1);
        counts
    });

    let mut offsets: Vec<Vec<IterMut<'_, T>>> = counts.iter().map(|_| Vec::with_capacity(DIGITS)).collect();
    let mut remaining = &mut *scratch;
    for digit in 0..DIGITS {
        for (offsets, counts) in offsets.iter_mut().zip(&counts) {
            offsets.push(take_prefix(&mut remaining, counts[digit]).iter_mut());
        }
    }
    threads::for_each(parts.zip(offsets), |(part, mut offsets)| {
        part.iter().for_each(|item| *offsets[digit(item)].next().expect("each item was counted") = *item);
    });

    let (mut items, mut scratch) = (items, scratch);
    let lens = (0..DIGITS).map(|digit| counts.iter().map(|counts| counts[digit]).sum());
    threads::for_each(
        lens.map(|len| (take_prefix(&mut items, len), take_prefix(&mut scratch, len))),
        |(bucket, partitioned)| {
            bucket.copy_from_slice(partitioned);
            if ignored_bits > 0 {
                sort(bucket, partitioned);
            }
        },
    );
}

fn take_prefix<'a, T>(remaining: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    remaining.split_off_mut(..len).expect("the counts add up to the length")
}
