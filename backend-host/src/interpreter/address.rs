//! Computes the addresses of an access for each lane. Every address that this module returns is in range.

use std::ops::Range;

use smallvec::SmallVec;

use super::affine::{Affine, Rows, div_rem};
use super::mask::{Mask, pack_bools};
use super::registers::{RegisterRepr, Registers};
use super::transfer::{AccessPattern, Sharing, StridedRows};
use crate::ops::{read_lane, run_vectorized};
use crate::program::{Access, CHUNK, Index, Width};

/// A region of memory that a kernel can access.
#[derive(Clone, Copy)]
pub struct MemoryRegion {
    pub first: *mut u8,
    pub size: usize,
    pub sharing: Sharing,
}

/// The exclusive upper bound of the valid values of `index`.
#[inline]
pub fn get_index_bound(index: &Index, registers: &Registers) -> u64 {
    let length = registers.get(index.length, 0, Width::Double);
    match (index.width, index.signed) {
        (Width::Double, _) => length,
        (Width::Single, false) => length.min(1 << 32),
        (Width::Single, true) => length.min(1 << 31),
    }
}

/// How a subscript differs between lanes.
#[derive(Clone, Copy)]
enum SubscriptValues {
    Affine(Affine),
    Varying(*const u8, Width),
}

#[derive(Clone, Copy)]
struct Subscript {
    values: SubscriptValues,
    stride: usize,
    bound: u64,
}

/// The minimum lane count for which a strided run is worthwhile.
const MIN_RUN_LENGTH: usize = 8;

/// An access, with its uniform subscripts added up.
pub struct Addresses {
    first: *mut u8,
    /// The exclusive upper bound of the offsets at which the whole vector fits.
    limit: usize,
    offset: usize,
    subscripts: SmallVec<Subscript, 2>,
    rows: Rows,
    /// For workgroup memory in a batch of several workgroups: the lane count and the byte size of each workgroup.
    workgroup_copies: Option<(usize, usize)>,
}

impl Addresses {
    /// With `workgroup_lanes`, each group of that many lanes has its own copy of `region`, and the copies are
    /// contiguous.
    #[inline(always)]
    pub fn new(access: &Access, registers: &Registers, region: MemoryRegion, workgroup_lanes: Option<usize>) -> Self {
        let mut this = Self {
            first: region.first,
            limit: (region.size + 1).saturating_sub(usize::from(access.size) * access.values.len()),
            offset: access.offset as usize,
            subscripts: SmallVec::new(),
            rows: registers.rows,
            workgroup_copies: workgroup_lanes.map(|lanes| (lanes, region.size)),
        };
        for index in &access.indices {
            let (stride, bound) = (index.stride as usize, get_index_bound(index, registers));
            match registers.get_repr(index.value) {
                RegisterRepr::Uniform(value) if value < bound => this.offset += value as usize * stride,
                RegisterRepr::Uniform(_) => this.limit = 0,
                RegisterRepr::Affine(affine) => {
                    this.subscripts.push(Subscript { values: SubscriptValues::Affine(affine), stride, bound })
                }
                RegisterRepr::Varying(lanes) => {
                    this.subscripts.push(Subscript {
                        values: SubscriptValues::Varying(lanes, index.width),
                        stride,
                        bound,
                    });
                }
            }
        }
        this
    }

    /// The address if it is the same in every lane, or null if that address is out of range.
    #[inline]
    pub fn get_uniform_address(&self) -> Option<*mut u8> {
        (self.subscripts.is_empty() && self.workgroup_copies.is_none())
            .then(|| get_checked_address(self.first, self.offset, self.limit))
    }

    /// The offset of `address` from the start of the region. All workgroups' copies count as one region.
    #[inline]
    pub fn get_region_offset(&self, address: *mut u8) -> usize {
        address.addr() - self.first.addr()
    }

    /// Calls `visit` with access patterns that cover the `active` lanes.
    pub fn visit(&self, active: &Mask, visit: &mut dyn FnMut(&AccessPattern<'_>)) {
        for (lanes, is_contiguous) in active.iter_ranges() {
            match is_contiguous.then(|| self.as_strided_rows(lanes.clone())).flatten() {
                Some(strided_rows) => visit(&AccessPattern::Strided(strided_rows)),
                None => self.visit_range(lanes, is_contiguous, active, visit),
            }
        }
    }

    /// Whole rows of lanes, if every subscript is affine and in range there.
    #[inline(always)]
    pub fn as_strided_rows(&self, lanes: Range<usize>) -> Option<StridedRows> {
        let length = self.rows.length;
        let (row, rows) = match lanes.len() {
            lane_count if lane_count == self.rows.lanes() => (0, self.rows.count),
            lane_count if lane_count <= length => return None,
            _ => match (div_rem(lanes.start, length), div_rem(lanes.len(), length)) {
                ((row, 0), (rows, 0)) => (row, rows),
                _ => return None,
            },
        };
        let (column_extent, row_extent) = (length as i64 - 1, rows as i64 - 1);
        let range = |first: i64, step: i64, row_step: i64| {
            let (column_extent, row_extent) = (step * column_extent, row_step * row_extent);
            (first + column_extent.min(0) + row_extent.min(0), first + column_extent.max(0) + row_extent.max(0))
        };
        let (mut offset, mut step, mut row_step) = (self.offset as i64, 0, 0);
        for &Subscript { values, stride, bound } in &self.subscripts {
            let SubscriptValues::Affine(affine) = values else { return None };
            let (first, lane_delta) = (affine.evaluate_at((row, 0)).into(), (affine.step as i32).into());
            let row_delta = if rows > 1 { (affine.row_step as i32).into() } else { 0 };
            let (low, high) = range(first, lane_delta, row_delta);
            if low < 0 || high as u64 >= bound {
                return None;
            }
            (offset, step, row_step) = (
                offset + first * stride as i64,
                step + lane_delta * stride as i64,
                row_step + row_delta * stride as i64,
            );
        }
        if range(offset, step, row_step).1 as u64 >= self.limit as u64 {
            return None;
        }
        match self.workgroup_copies {
            Some((lanes, bytes)) if lanes == length => {
                (offset, row_step) = (offset + (row * bytes) as i64, row_step + bytes as i64)
            }
            Some(_) => return None,
            None => {}
        }
        let (length, rows) = if row_step == step * length as i64 { (lanes.len(), 1) } else { (length, rows) };
        let first = self.first.wrapping_add(offset as usize);
        Some(StridedRows {
            first_lane: lanes.start,
            first,
            length,
            step: step as isize,
            rows,
            row_step: row_step as isize,
        })
    }

    fn visit_range(
        &self,
        lanes: Range<usize>,
        is_contiguous: bool,
        active: &Mask,
        visit: &mut dyn FnMut(&AccessPattern<'_>),
    ) {
        // One or two short runs may be the boundary of a `roll`. After more, the search for runs backs off
        // exponentially.
        let mut miss_count = 0;
        let mut first_lane = lanes.start;
        while first_lane < lanes.end {
            let (mut first, mut end) = (self.first, lanes.end);
            if let Some((lanes, bytes)) = self.workgroup_copies {
                let workgroup = div_rem(first_lane, lanes).0;
                (first, end) = (first.wrapping_add(workgroup * bytes), end.min((workgroup + 1) * lanes));
            }
            let run = is_contiguous.then(|| self.find_strided_run(first_lane..end)).flatten();
            miss_count = if run.is_some_and(|(.., length)| length >= MIN_RUN_LENGTH) { 0 } else { miss_count + 1 };
            if let Some((offset, step, length)) =
                run.filter(|&(.., length)| miss_count < 2 || first_lane + length == end)
            {
                let first = first.wrapping_add(offset);
                visit(&AccessPattern::Strided(StridedRows { first_lane, first, length, step, rows: 1, row_step: 0 }));
                end = first_lane + length;
            } else if let [Subscript { values: SubscriptValues::Varying(values, Width::Single), stride, bound }] =
                self.subscripts[..]
                && is_contiguous
            {
                end = end.min(first_lane + (MIN_RUN_LENGTH << (2 * miss_count).min(8)));
                // SAFETY: a varying register has every lane of the batch.
                let indices =
                    unsafe { std::slice::from_raw_parts(values.cast::<u32>().add(first_lane), end - first_lane) };
                let bound = bound.min(self.limit.saturating_sub(self.offset).div_ceil(stride) as u64);
                visit(&AccessPattern::Indexed {
                    first_lane,
                    indices,
                    bound,
                    first: first.wrapping_add(self.offset),
                    stride,
                });
            } else {
                end = end.min((first_lane + 1).next_multiple_of(CHUNK));
                let addresses = &mut [std::ptr::null_mut(); CHUNK][..end - first_lane];
                self.compute_scattered_addresses(
                    first,
                    first_lane,
                    active.word(first_lane / CHUNK) >> (first_lane % CHUNK),
                    addresses,
                );
                visit(&AccessPattern::Scattered { first_lane, addresses });
            }
            first_lane = end;
        }
    }

    /// Returns the offset, the step and the length of the longest prefix of `lanes` that is evenly spaced and in range.
    #[inline(always)]
    fn find_strided_run(&self, lanes: Range<usize>) -> Option<(usize, isize, usize)> {
        let (mut offset, mut step, mut count) = (self.offset, 0isize, lanes.len());
        for subscript in &self.subscripts {
            let (first, lane_delta);
            match subscript.values {
                SubscriptValues::Affine(affine) => {
                    let (row, column) = self.rows.locate_lane(lanes.start);
                    (first, lane_delta) = (affine.evaluate_at((row, column)).into(), affine.step as i32);
                    if !affine.is_linear(self.rows) {
                        count = count.min(self.rows.length - column);
                    }
                }
                SubscriptValues::Varying(values, Width::Single) => {
                    // SAFETY: a varying register has every lane of the batch.
                    let values = unsafe { std::slice::from_raw_parts(values.cast::<u32>().add(lanes.start), count) };
                    (first, (lane_delta, count)) = (values[0].into(), find_progression(values));
                }
                SubscriptValues::Varying(values, Width::Double) => {
                    // SAFETY: as above.
                    let values = unsafe { std::slice::from_raw_parts(values.cast::<u64>().add(lanes.start), count) };
                    count = 1 + values.windows(2).take_while(|pair| pair[1].wrapping_sub(pair[0]) == 1).count();
                    (first, lane_delta) = (values[0], 1);
                }
            }
            let headroom = if lane_delta < 0 { first } else { subscript.bound.wrapping_sub(first).wrapping_sub(1) };
            if first >= subscript.bound {
                return None;
            }
            if (count as u64 - 1) * u64::from(lane_delta.unsigned_abs()) > headroom {
                count = (headroom / u64::from(lane_delta.unsigned_abs())) as usize + 1;
            }
            offset += first as usize * subscript.stride;
            if count > 1 {
                step += lane_delta as isize * subscript.stride as isize;
            }
        }
        let last = offset.wrapping_add_signed(step * (count as isize - 1));
        (offset.max(last) < self.limit).then_some((offset, step, count))
    }

    /// Finds the address of each lane from `first_lane` on whose bit is set in `active`.
    fn compute_scattered_addresses(&self, first: *mut u8, first_lane: usize, active: u32, addresses: &mut [*mut u8]) {
        const OUT_OF_RANGE: usize = usize::MAX;
        let offsets = &mut [self.offset; CHUNK][..addresses.len()];
        for &Subscript { values, stride, bound } in &self.subscripts {
            let add = |offset: &mut usize, value: u64| {
                let sum = offset.saturating_add((value as usize).wrapping_mul(stride));
                *offset = if value < bound { sum } else { OUT_OF_RANGE };
            };
            match values {
                SubscriptValues::Affine(affine) => {
                    let (mut row, mut column) = self.rows.locate_lane(first_lane);
                    for offset in &mut *offsets {
                        add(offset, affine.evaluate_at((row, column)).into());
                        (row, column) = if column + 1 == self.rows.length { (row + 1, 0) } else { (row, column + 1) };
                    }
                }
                SubscriptValues::Varying(values, width) => {
                    for (offset, lane) in offsets.iter_mut().zip(first_lane..) {
                        // SAFETY: a varying register has every lane of the batch.
                        add(offset, unsafe { read_lane(values, lane, width) });
                    }
                }
            }
        }
        for (lane, (target, &offset)) in addresses.iter_mut().zip(&*offsets).enumerate() {
            *target =
                get_checked_address(first, if active >> lane & 1 == 1 { offset } else { OUT_OF_RANGE }, self.limit);
        }
    }
}

#[inline(always)]
fn get_checked_address(first: *mut u8, offset: usize, limit: usize) -> *mut u8 {
    if offset < limit { first.wrapping_add(offset) } else { std::ptr::null_mut() }
}

/// Returns the difference of the first two `values`, and the length of the prefix with that constant difference.
fn find_progression(values: &[u32]) -> (i32, usize) {
    let [first, second, ..] = *values else { return (0, 1) };
    let lane_delta = second.wrapping_sub(first);
    if values.get(2) != Some(&second.wrapping_add(lane_delta)) {
        return (lane_delta as i32, 2);
    }
    // The adjacent pairs are compared a chunk at a time, and the last chunk may overlap the one before.
    let Some(last) = values.len().checked_sub(CHUNK + 1) else {
        return (
            lane_delta as i32,
            1 + values.windows(2).take_while(|pair| pair[1].wrapping_sub(pair[0]) == lane_delta).count(),
        );
    };
    let count = run_vectorized(
        #[inline(always)]
        || {
            for start in (0..values.len() - 1).step_by(CHUNK).map(|start| start.min(last)) {
                let block = &values[start..][..CHUNK + 1];
                let mismatch = |i: usize| block[i + 1].wrapping_sub(block[i]) ^ lane_delta;
                if (0..CHUNK).fold(0, |any, i| any | mismatch(i)) != 0 {
                    return start
                        + 1
                        + pack_bools(&std::array::from_fn(|i| (mismatch(i) != 0).into())).trailing_zeros() as usize;
                }
            }
            values.len()
        },
    );
    (lane_delta as i32, count)
}
