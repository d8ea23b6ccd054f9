//! Algorithms that add or write at repeated indices. All are deterministic.

use std::slice::from_ref;

use triga_core::{Complex32, Complex64, DType, Result};

use super::fixed_point::FixedPoint;
use crate::ir::dtype::{is_integer, round_to_constant};
use crate::ir::{Atomic, Constant, NodeRef, Op};
use crate::primitives::common::mark_run_starts;
use crate::primitives::sort::{Keys, sort_rows};
use crate::runtime::disable_auto_evaluation;
use crate::schedule::TuningProfile;

/// Atomics on one word are serialized. Up to this many for each entry, or in all, that still costs less than a sort.
const MAX_ATOMICS_PER_ENTRY: usize = 64;
const MAX_ATOMICS_WITHOUT_CONTENTION: usize = 1 << 13;

/// Values to combine with the entries of a target.
pub struct Scatter {
    /// The target is treated as a matrix of this shape, with an entry in each row.
    pub entry_count: usize,
    pub width: usize,
    /// The entry for each row of `values`.
    pub destinations: NodeRef,
    pub values: NodeRef,
}

impl Scatter {
    /// Where a destination repeats, the last value wins. Nothing is written unless `condition`, a single bool, is true.
    #[track_caller]
    pub fn write(&self, target: &NodeRef, condition: Option<NodeRef>) -> Result<NodeRef> {
        let (sorted, is_start) = self.sort_by_destination()?;
        sorted.write_run_ends(target, &sorted.values, &is_start, condition)
    }

    /// Whether few enough values go to each entry for atomics to be fast.
    fn has_low_contention(&self) -> bool {
        self.destinations.len()
            <= MAX_ATOMICS_WITHOUT_CONTENTION.max(self.entry_count.saturating_mul(MAX_ATOMICS_PER_ENTRY))
    }

    /// Whether [`add_atomically`](Self::add_atomically) is supported and fast for this scatter.
    pub fn should_use_atomics(&self) -> bool {
        let (capabilities, dtype) = (self.values.device().capabilities(), self.values.dtype());
        let has_atomics = dtype.size() == 4 || dtype.size() == 8 && capabilities.int64_atomics;
        self.has_low_contention() && has_atomics && is_integer(dtype)
    }

    /// Adds, in one kernel, the rows of values for which `mask` is true.
    #[track_caller]
    pub fn add_atomically(&self, target: &NodeRef, mask: Option<&NodeRef>) -> Result<NodeRef> {
        target.update(&self.values, mask, Some(Atomic::Add), |target| self.gather_destinations(target))
    }

    /// Adds values of any type. Nothing is added unless `condition`, a single bool, is true.
    #[track_caller]
    pub fn add(&self, target: &NodeRef, condition: Option<NodeRef>) -> Result<NodeRef> {
        let (capabilities, count) = (target.device().capabilities(), self.destinations.len());
        // Rewriting a target element costs as much as 64 comparisons.
        let max_comparisons = TuningProfile::new(capabilities).primitives.comparisons_per_sort;
        let fixed_point = FixedPoint::for_sums(self).filter(|_| self.has_low_contention());
        let uses_comparison = target.len().saturating_mul(count.max(64)) <= max_comparisons;
        if !uses_comparison && fixed_point.is_none() {
            return self.add_by_sorting(target, condition);
        }
        // The other methods read the destinations and values more than once, and rewrite the whole target.
        NodeRef::request_evaluation(&[&self.destinations, &self.values])?;
        let totals = match fixed_point {
            Some(fixed_point) if !uses_comparison => fixed_point.compute_totals(self, target)?,
            _ => self.compute_totals_by_comparison(target)?,
        };
        let mut totals = totals.reshape(target.shape());
        if let Some(condition) = condition {
            totals = totals.select_where(&condition, target)?;
        }
        NodeRef::request_evaluation(&[&totals])?;
        Ok(totals)
    }

    /// The rows of `target` that the values go to. `target` may have several elements for each element of the scatter's
    /// target.
    #[track_caller]
    pub fn gather_destinations(&self, target: &NodeRef) -> Result<NodeRef> {
        target.reshape(&[self.entry_count, target.len() / self.entry_count]).gather(from_ref(&self.destinations))
    }

    /// Compares every destination with every entry index, and sums the matching values.
    #[track_caller]
    fn compute_totals_by_comparison(&self, target: &NodeRef) -> Result<NodeRef> {
        let (zero, shape) = (make_negative_zero(target.dtype()), [self.entry_count, 1, self.width]);
        let guard = disable_auto_evaluation();
        let entry_indices = NodeRef::indices(target.device(), DType::U32, &[self.entry_count, 1, 1]);
        let is_destination =
            entry_indices.apply_binary(Op::Equal, self.destinations.reshape(&[self.destinations.len(), 1]))?;
        let is_touched = is_destination.reduce(Op::LogicalOr, Constant::from_element(false), &[1]);
        let sums = self.values.select_where(&is_destination, zero)?.reduce(Op::Add, zero, &[1]);
        drop(guard);
        let old = target.reshape(&shape);
        old.apply_binary(Op::Add, sums)?.select_where(&is_touched, old)
    }

    #[track_caller]
    fn add_by_sorting(&self, target: &NodeRef, condition: Option<NodeRef>) -> Result<NodeRef> {
        let (sorted, is_start) = self.sort_by_destination()?;
        let heads = is_start.broadcast(sorted.values.shape());
        let sums = sorted.values.scan(Op::Add, make_negative_zero(target.dtype()), 0, Some(&heads));
        let totals = sorted.gather_destinations(target)?.apply_binary(Op::Add, sums)?;
        sorted.write_run_ends(target, &totals, &is_start, condition)
    }

    /// Returns the scatter stably sorted by destination, and a column that is true where a run of one destination
    /// starts.
    #[track_caller]
    fn sort_by_destination(&self) -> Result<(Self, NodeRef)> {
        let (destinations, source_indices) =
            sort_rows(&self.destinations, Keys::for_indices_below(self.entry_count as u32), true).into_pair();
        let is_start = mark_run_starts(&destinations)?.reshape(&[destinations.len(), 1]);
        Ok((Self { destinations, values: self.values.gather(&[source_indices])?, ..*self }, is_start))
    }

    /// Writes the last of `values` in each run.
    #[track_caller]
    fn write_run_ends(
        &self,
        target: &NodeRef,
        values: &NodeRef,
        is_start: &NodeRef,
        condition: Option<NodeRef>,
    ) -> Result<NodeRef> {
        let is_end = is_start.roll(0, -1).and_optional(condition)?;
        target.update(values, Some(&is_end), None, |target| self.gather_destinations(target))
    }
}

/// Negative zero, the additive identity that also preserves the sign of a zero.
fn make_negative_zero(dtype: DType) -> Constant {
    match dtype {
        DType::Complex32 => Constant::from_element(Complex32::new(-0.0, -0.0)),
        DType::Complex64 => Constant::from_element(Complex64::new(-0.0, -0.0)),
        _ => round_to_constant(dtype, -0.0),
    }
}
