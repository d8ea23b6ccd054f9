//! The problem size of a reduction, and the threads that cooperate on each of its rows.

use super::fusion_graph::FusionGraph;
use super::tuning::{ThreadLayout, TuningProfile};
use crate::ir::Size;

/// The bounds on the items that one thread reduces in sequence. The upper one limits rounding error.
pub const MIN_SERIAL_LIMIT: u64 = 16;
pub const MAX_SERIAL_LIMIT: u64 = 256;

/// A reduction or a scan of each of `row_count` rows of `item_count` items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReductionShape {
    pub row_count: Size,
    pub item_count: Size,
    /// Whether adjacent elements in memory belong to different rows.
    pub is_strided: bool,
    /// The number of items that one thread may reduce, from [`MIN_SERIAL_LIMIT`] to [`MAX_SERIAL_LIMIT`].
    pub serial_limit: u64,
}

/// The threads that cooperate on one row. A workgroup is one or more groups, and both sizes are powers of two.
#[derive(Clone, Copy)]
pub struct ThreadGroup {
    pub workgroup_size: u64,
    pub size: u64,
    /// Whether adjacent threads belong to different groups.
    pub is_interleaved: bool,
}

impl ThreadGroup {
    /// A group that is a whole workgroup.
    pub fn from_workgroup(workgroup_size: u64) -> Self {
        Self { workgroup_size, size: workgroup_size, is_interleaved: false }
    }

    /// A whole workgroup of about `thread_count` threads, for [`ThreadLayout::Contiguous`].
    pub fn with_thread_count(thread_count: Size, tuning: &TuningProfile) -> Self {
        Self::from_workgroup(round_to_power_of_two(thread_count, tuning.cache_line_len, tuning.large_workgroup_size))
    }

    pub fn rows_per_workgroup(&self) -> u64 {
        self.workgroup_size / self.size
    }
}

/// The next power of two of `size`, between the powers of two `min` and `max`, of which `max` takes precedence. The
/// plan is specialized on the result.
pub fn round_to_power_of_two(size: Size, min: u64, max: u64) -> u64 {
    if min >= max { max } else { size.next_power_of_two().clamp(min, max).specialize() as u64 }
}

impl ReductionShape {
    /// The thread group that reduces a whole row. If `is_resident`, it is sized to keep the row in registers.
    pub fn choose_group(&self, graph: &FusionGraph<'_>, is_resident: bool) -> ThreadGroup {
        match graph.tuning.thread_layout {
            ThreadLayout::Contiguous => self.choose_contiguous_group(&graph.tuning),
            ThreadLayout::Coalesced if self.is_strided => self.choose_strided_group(graph, is_resident),
            ThreadLayout::Coalesced => self.choose_coalesced_group(&graph.tuning, is_resident),
        }
    }

    /// The power of two of threads, between `min` and `max`, that gives each about `items_per_thread` items of a row.
    fn count_threads(&self, items_per_thread: u64, min: u64, max: u64) -> u64 {
        round_to_power_of_two(self.item_count.div_ceil(items_per_thread), min, max)
    }

    /// Interleaved groups for up to `max_row_count` rows in each workgroup.
    fn interleave_groups(&self, workgroup_size: u64, max_row_count: u64, items_per_thread: u64) -> ThreadGroup {
        let max_size = workgroup_size / round_to_power_of_two(self.row_count, 1, max_row_count);
        ThreadGroup { workgroup_size, size: self.count_threads(items_per_thread, 1, max_size), is_interleaved: true }
    }

    fn choose_contiguous_group(&self, tuning: &TuningProfile) -> ThreadGroup {
        let workgroup_size = tuning.default_workgroup_size;
        if self.is_strided {
            self.interleave_groups(workgroup_size, workgroup_size, tuning.reduction.strided_items_per_thread)
        } else if self.item_count <= tuning.cache_line_len {
            ThreadGroup { workgroup_size, size: 1, is_interleaved: false }
        } else {
            ThreadGroup::with_thread_count(self.item_count.div_ceil(tuning.reduction.items_per_thread), tuning)
        }
    }

    fn choose_strided_group(&self, graph: &FusionGraph<'_>, is_resident: bool) -> ThreadGroup {
        let tuning = &graph.tuning;
        let items_per_thread = if !is_resident && self.row_count >= tuning.saturating_thread_count {
            tuning.reduction.strided_items_per_thread
        } else {
            tuning.reduction.unsaturated_strided_items_per_thread
        };
        // Large workgroups with few rows each spread a medium-sized array over the device without a second kernel.
        if self.row_count.div_ceil(tuning.cache_line_len) < graph.capabilities.compute_units
            && self.item_count > tuning.reduction.split_items_per_thread
        {
            self.interleave_groups(tuning.large_workgroup_size, tuning.sector_len, items_per_thread)
        } else {
            self.interleave_groups(tuning.default_workgroup_size, tuning.cache_line_len, items_per_thread)
        }
    }

    fn choose_coalesced_group(&self, tuning: &TuningProfile, is_resident: bool) -> ThreadGroup {
        let max_workgroup_size = if is_resident { tuning.large_workgroup_size } else { tuning.default_workgroup_size };
        let workgroup_size = self.count_threads(
            tuning.reduction.resident_items_per_thread,
            tuning.default_workgroup_size,
            max_workgroup_size,
        );
        let items_per_thread = if is_resident || self.row_count * tuning.cache_line_len < tuning.saturating_thread_count
        {
            tuning.reduction.unsaturated_items_per_thread
        } else {
            tuning.reduction.items_per_thread
        };
        // A group reads a whole sector, if each thread then has two items.
        let min_size = self.count_threads(2, 1, tuning.sector_len);
        let size = self.count_threads(items_per_thread, min_size, workgroup_size);
        ThreadGroup { workgroup_size, size, is_interleaved: false }
    }

    /// The thread group for the first stage of a split reduction, and the number of items in each part.
    pub fn split_rows(&self, tuning: &TuningProfile) -> (ThreadGroup, Size) {
        let max_row_count = if self.is_strided { tuning.reduction.max_partial_row_count } else { 1 };
        let rows_per_workgroup = round_to_power_of_two(self.row_count, 1, max_row_count);
        let workgroup_size = tuning.default_workgroup_size.max(rows_per_workgroup);
        let size = workgroup_size / rows_per_workgroup;
        let block_count = self.row_count.div_ceil(rows_per_workgroup);
        let part_count = Size::from(4 * tuning.saturating_workgroup_count).div_ceil(block_count);
        let items_per_thread = self.item_count.div_ceil(part_count * size).next_multiple_of(8);
        let part_size = items_per_thread.clamp(MIN_SERIAL_LIMIT, self.serial_limit) * size;
        (ThreadGroup { workgroup_size, size, is_interleaved: self.is_strided }, part_size)
    }

    /// The number of parts that each row is split into. If there are several, a second kernel reduces their results.
    pub fn count_parts(&self, graph: &FusionGraph<'_>) -> Size {
        let (tuning, thresholds) = (&graph.tuning, &graph.tuning.reduction);
        if self.item_count <= self.serial_limit.min(thresholds.split_items_per_thread) {
            return Size::ONE;
        }
        let group = self.choose_group(graph, false);
        let items_per_thread = self.item_count.div_ceil(group.size);
        let underuses_device = items_per_thread > thresholds.split_items_per_thread
            && self.row_count * self.item_count > thresholds.split_element_count
            && self.row_count.div_ceil(group.rows_per_workgroup()) < tuning.saturating_workgroup_count / 2;
        if underuses_device || items_per_thread > self.serial_limit {
            self.item_count.div_ceil(self.split_rows(tuning).1)
        } else {
            Size::ONE
        }
    }
}
