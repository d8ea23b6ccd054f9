//! Moves scalars between memory and lanes.
//!
//! Another thread may be writing a binding, if the kernel has a race. So such memory is accessed only by atomics and by
//! assembly, of which the compiler assumes nothing: the values are then unspecified, but the behaviour is defined.

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};
use std::{array, slice};

use super::shuffle;
use crate::ops::run_vectorized;
use crate::program::MAX_LANES;

/// A scalar as memory holds it.
pub trait Word: Copy + 'static {
    /// The scalar as a lane holds it.
    type Lane: bytemuck::Pod + Default + From<Self>;

    fn from_lane(lane: Self::Lane) -> Self;

    /// # Safety
    ///
    /// The address is valid and aligned.
    unsafe fn load(address: *mut u8) -> Self::Lane;

    /// # Safety
    ///
    /// The address is valid and aligned.
    unsafe fn store(address: *mut u8, value: Self::Lane);
}

macro_rules! words {
    ($($word:ident $atomic:ident $lane:ident,)*) => {$(
        impl Word for $word {
            type Lane = $lane;

            #[inline(always)]
            fn from_lane(lane: $lane) -> Self {
                lane as $word
            }

            #[inline(always)]
            unsafe fn load(address: *mut u8) -> $lane {
                // SAFETY: guaranteed by the caller.
                unsafe { $atomic::from_ptr(address.cast()) }.load(Relaxed).into()
            }

            #[inline(always)]
            unsafe fn store(address: *mut u8, value: $lane) {
                // SAFETY: guaranteed by the caller.
                unsafe { $atomic::from_ptr(address.cast()) }.store(Self::from_lane(value), Relaxed)
            }
        }
    )*};
}

words! {
    u8 AtomicU8 u32,
    u16 AtomicU16 u32,
    u32 AtomicU32 u32,
    u64 AtomicU64 u64,
}

/// Rows of lanes with constant strides in bytes.
#[derive(Clone, Copy)]
pub struct StridedRows {
    pub first_lane: usize,
    pub first: *mut u8,
    /// The lanes in a row, and their stride.
    pub length: usize,
    pub step: isize,
    /// The rows, and their stride.
    pub rows: usize,
    pub row_step: isize,
}

impl StridedRows {
    /// The first lane and the first address of each row.
    #[inline(always)]
    fn iter_row_starts(self) -> impl Iterator<Item = (usize, *mut u8)> {
        let start =
            move |row| (self.first_lane + row * self.length, self.first.wrapping_offset(row as isize * self.row_step));
        (0..self.rows).map(start)
    }
}

/// The addresses of a range of lanes.
pub enum AccessPattern<'a> {
    Strided(StridedRows),
    /// At `first + stride * index`, for the indices below `bound`.
    Indexed {
        first_lane: usize,
        indices: &'a [u32],
        bound: u64,
        first: *mut u8,
        stride: usize,
    },
    /// Arbitrary addresses. Null marks a lane that is out of range or inactive.
    Scattered {
        first_lane: usize,
        addresses: &'a [*mut u8],
    },
}

impl AccessPattern<'_> {
    /// Visits each lane with its address, if it has one.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize, Option<*mut u8>)) {
        match *self {
            Self::Strided(StridedRows { first_lane, first, length, step, rows, row_step }) => {
                // Visit adjacent addresses consecutively, while their cache line is resident.
                let (lane_axis, row_axis) = ((length, 1, step), (rows, length, row_step));
                let transposed = rows >= 8 && row_step.abs() < step.abs();
                let ((count, lanes, bytes), outer) =
                    if transposed { (row_axis, lane_axis) } else { (lane_axis, row_axis) };
                for outer_index in 0..outer.0 {
                    let (lane, first) =
                        (first_lane + outer_index * outer.1, first.wrapping_offset(outer_index as isize * outer.2));
                    let mut visit = |i: usize| visit(lane + i * lanes, Some(first.wrapping_offset(i as isize * bytes)));
                    // The compiler does not unroll a loop of atomics by itself.
                    (0..count / 4).for_each(|i| (0..4).for_each(|j| visit(4 * i + j)));
                    (count / 4 * 4..count).for_each(visit);
                }
            }
            Self::Indexed { first_lane, indices, bound, first, stride } => {
                for (lane, &index) in (first_lane..).zip(indices) {
                    visit(lane, (u64::from(index) < bound).then(|| first.wrapping_add(index as usize * stride)));
                }
            }
            Self::Scattered { first_lane, addresses } => {
                for (lane, &address) in (first_lane..).zip(addresses) {
                    visit(lane, (!address.is_null()).then_some(address));
                }
            }
        }
    }
}

/// How other threads may access a memory region.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// Read-only for all threads.
    Constant,
    /// Accessed only by this thread.
    Private,
    /// Other threads may write it if the kernel has a data race.
    Shared,
    /// Other threads may write it, and scalar accesses must not tear.
    Atomic,
}

/// The lanes whose vectors are staged at a time.
const STAGING_LANES: usize = 256;

/// Whether a row of vectors can be moved in blocks.
fn is_packed<W: Word>(step: isize, components: usize, sharing: Sharing) -> bool {
    (size_of::<W>() >= 4 || components == 1)
        && step == (components * size_of::<W>()) as isize
        && components != 3
        && sharing != Sharing::Atomic
}

/// Loads a vector for each lane of `pattern`, with one register of `outs` for each component.
///
/// # Safety
///
/// The vectors are valid and aligned, and the registers have those lanes.
pub unsafe fn load<W: Word>(pattern: &AccessPattern<'_>, outs: &[*mut u8], sharing: Sharing) {
    let out = |component: usize, lane: usize| outs[component].cast::<W::Lane>().wrapping_add(lane);
    // SAFETY: the caller guarantees every address and every lane of `pattern`.
    unsafe {
        match *pattern {
            AccessPattern::Strided(strided_rows) if is_packed::<W>(strided_rows.step, outs.len(), sharing) => {
                for (lane, first) in strided_rows.iter_row_starts() {
                    match outs.len() {
                        1 if size_of::<W>() < 4 => load_narrow::<W>(first, out(0, lane), strided_rows.length, sharing),
                        1 => copy_words::<W>(first, out(0, lane).cast(), strided_rows.length, sharing),
                        2 => {
                            load_vectors::<W, 2>(first, array::from_fn(|c| out(c, lane)), strided_rows.length, sharing)
                        }
                        _ => {
                            load_vectors::<W, 4>(first, array::from_fn(|c| out(c, lane)), strided_rows.length, sharing)
                        }
                    }
                }
            }
            AccessPattern::Strided(strided_rows) if strided_rows.step == 0 => {
                for (lane, first) in strided_rows.iter_row_starts() {
                    for component in 0..outs.len() {
                        let value = W::load(first.add(component * size_of::<W>()));
                        slice::from_raw_parts_mut(out(component, lane), strided_rows.length).fill(value);
                    }
                }
            }
            _ => {
                for component in 0..outs.len() {
                    let (out, offset) = (out(component, 0), component * size_of::<W>());
                    pattern.for_each(move |lane, address| {
                        *out.add(lane) = address.map_or(Default::default(), |address| W::load(address.add(offset)));
                    });
                }
            }
        }
    }
}

/// Stores a vector for each lane of `pattern`, with one register of `values` for each component.
///
/// # Safety
///
/// The vectors are valid and aligned, and the registers have those lanes.
pub unsafe fn store<W: Word>(pattern: &AccessPattern<'_>, values: &[*const u8], sharing: Sharing) {
    let value = |component: usize, lane: usize| values[component].cast::<W::Lane>().wrapping_add(lane);
    // SAFETY: the caller guarantees every address and every lane of `pattern`.
    unsafe {
        match *pattern {
            AccessPattern::Strided(strided_rows) if is_packed::<W>(strided_rows.step, values.len(), sharing) => {
                for (lane, first) in strided_rows.iter_row_starts() {
                    match values.len() {
                        1 if size_of::<W>() < 4 => {
                            store_narrow::<W>(value(0, lane), first, strided_rows.length, sharing)
                        }
                        1 => copy_words::<W>(value(0, lane).cast(), first, strided_rows.length, sharing),
                        2 => store_vectors::<W, 2>(
                            array::from_fn(|c| value(c, lane)),
                            first,
                            strided_rows.length,
                            sharing,
                        ),
                        _ => store_vectors::<W, 4>(
                            array::from_fn(|c| value(c, lane)),
                            first,
                            strided_rows.length,
                            sharing,
                        ),
                    }
                }
            }
            _ => {
                for component in 0..values.len() {
                    let (values, offset) = (value(component, 0), component * size_of::<W>());
                    pattern.for_each(move |lane, address| {
                        if let Some(address) = address {
                            W::store(address.add(offset), *values.add(lane));
                        }
                    });
                }
            }
        }
    }
}

#[inline(never)]
unsafe fn load_narrow<W: Word>(first: *mut u8, out: *mut W::Lane, count: usize, sharing: Sharing) {
    let mut staging = MaybeUninit::<[W; MAX_LANES]>::uninit();
    // SAFETY: the caller provides `count` words, and as many lanes of one batch in a register, which does not overlap
    // them.
    let (words, lanes) = unsafe {
        let mut words = first;
        if sharing == Sharing::Shared {
            words = staging.as_mut_ptr().cast();
            copy_words::<W>(first, words, count, sharing);
        }
        (slice::from_raw_parts(words.cast::<W>(), count), slice::from_raw_parts_mut(out, count))
    };
    run_vectorized(
        #[inline(always)]
        || lanes.iter_mut().zip(words).for_each(|(lane, &word)| *lane = word.into()),
    );
}

#[inline(never)]
unsafe fn store_narrow<W: Word>(values: *const W::Lane, first: *mut u8, count: usize, sharing: Sharing) {
    let mut staging = [MaybeUninit::<W>::uninit(); MAX_LANES];
    // SAFETY: the caller provides `count` lanes of one batch in a register.
    let lanes = unsafe { slice::from_raw_parts(values, count) };
    run_vectorized(
        #[inline(always)]
        || staging.iter_mut().zip(lanes).for_each(|(word, &lane)| _ = word.write(W::from_lane(lane))),
    );
    // SAFETY: as many words have been staged, and the caller provides space for them.
    unsafe { copy_words::<W>(staging.as_ptr().cast(), first, count, sharing) };
}

#[inline(never)]
unsafe fn load_vectors<W: Word, const N: usize>(
    first: *mut u8,
    outs: [*mut W::Lane; N],
    count: usize,
    sharing: Sharing,
) {
    let mut staging = MaybeUninit::<[[W::Lane; N]; STAGING_LANES]>::uninit();
    for start in (0..count).step_by(STAGING_LANES) {
        let count = STAGING_LANES.min(count - start);
        // SAFETY: the caller provides `count` vectors, and space for as many lanes in registers, which do not overlap
        // them.
        unsafe {
            let mut vectors = first.cast::<[W::Lane; N]>().add(start);
            if sharing == Sharing::Shared {
                copy_words::<W>(vectors.cast(), staging.as_mut_ptr().cast(), count * N, sharing);
                vectors = staging.as_mut_ptr().cast();
            }
            let aligned_count = count - count % 4;
            for lane in (0..aligned_count).step_by(4) {
                let components = shuffle::unzip::<W::Lane, N>(*vectors.add(lane).cast());
                (0..N).for_each(|c| *outs[c].add(start + lane).cast() = components[c]);
            }
            (aligned_count..count)
                .for_each(|lane| (0..N).for_each(|c| *outs[c].add(start + lane) = (*vectors.add(lane))[c]));
        }
    }
}

#[inline(never)]
unsafe fn store_vectors<W: Word, const N: usize>(
    values: [*const W::Lane; N],
    first: *mut u8,
    count: usize,
    sharing: Sharing,
) {
    let mut staging = MaybeUninit::<[[W::Lane; N]; STAGING_LANES]>::uninit();
    let vectors = staging.as_mut_ptr().cast::<[W::Lane; N]>();
    for start in (0..count).step_by(STAGING_LANES) {
        let count = STAGING_LANES.min(count - start);
        let aligned_count = count - count % 4;
        // SAFETY: the caller provides `count` lanes in each register, and space for as many vectors.
        unsafe {
            for lane in (0..aligned_count).step_by(4) {
                *vectors.add(lane).cast() =
                    shuffle::zip::<W::Lane, N>(array::from_fn(|c| *values[c].add(start + lane).cast()));
            }
            (aligned_count..count)
                .for_each(|lane| *vectors.add(lane) = array::from_fn(|c| *values[c].add(start + lane)));
            copy_words::<W>(vectors.cast(), first.add(start * N * size_of::<W>()), count * N, sharing);
        }
    }
}

/// Copies `count` words between ranges that do not overlap.
#[inline]
unsafe fn copy_words<W: Word>(source: *const u8, target: *mut u8, count: usize, sharing: Sharing) {
    let bytes = count * size_of::<W>();
    // SAFETY: the caller provides that many aligned words at `source` and `target`.
    unsafe {
        if sharing != Sharing::Shared && (bytes > 256 || !cfg!(target_arch = "x86_64")) {
            return target.copy_from_nonoverlapping(source, bytes);
        }
        for offset in (copy_blocks(source, target, bytes)..bytes).step_by(size_of::<W>()) {
            W::store(target.add(offset), W::load(source.add(offset).cast_mut()));
        }
    }
}

/// Copies as many whole blocks as there are, as relaxed atomic bytes would, and returns their total size.
#[cfg(target_arch = "x86_64")]
#[inline]
unsafe fn copy_blocks(source: *const u8, target: *mut u8, bytes: usize) -> usize {
    let aligned_count = bytes - bytes % 64;
    for offset in (0..aligned_count).step_by(64) {
        // SAFETY: the caller provides these 64 bytes at `source` and `target`.
        unsafe {
            std::arch::asm!(
                "movups {a}, [{source}]",
                "movups {b}, [{source} + 16]",
                "movups {c}, [{source} + 32]",
                "movups {d}, [{source} + 48]",
                "movups [{target}], {a}",
                "movups [{target} + 16], {b}",
                "movups [{target} + 32], {c}",
                "movups [{target} + 48], {d}",
                source = in(reg) source.add(offset),
                target = in(reg) target.add(offset),
                a = out(xmm_reg) _,
                b = out(xmm_reg) _,
                c = out(xmm_reg) _,
                d = out(xmm_reg) _,
                options(nostack, preserves_flags),
            );
        }
    }
    aligned_count
}

#[cfg(not(target_arch = "x86_64"))]
unsafe fn copy_blocks(_source: *const u8, _target: *mut u8, _bytes: usize) -> usize {
    0
}
