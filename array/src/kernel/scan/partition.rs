//! Chooses how the rows of a scan are divided into parts.

use crate::ir::Size;
use crate::schedule::fusion_graph::FusionGraph;
use crate::schedule::reduction_shape::ReductionShape;

/// The items of workgroup memory that the templates need besides the tile, at 256 threads.
const RESERVED_ITEMS: u64 = 416;

#[derive(Clone, Copy)]
pub struct RowPartition {
    pub shape: ReductionShape,
    /// `None` if one thread scans a whole part, and there is no tile.
    pub tile_items_per_thread: Option<u64>,
    pub part_size: u64,
    pub part_count: Size,
}

impl RowPartition {
    /// `item_size` is in bytes.
    pub fn new(shape: ReductionShape, item_size: u64, graph: &FusionGraph<'_>) -> Self {
        let tuning = &graph.tuning.scan;
        let tile_items_per_thread = choose_tile_items_per_thread(shape, item_size, graph);
        let part_size = match tile_items_per_thread {
            Some(items_per_thread) => items_per_thread * graph.tuning.default_workgroup_size,
            None if !shape.is_strided && shape.item_count > tuning.serial_part_size => {
                tuning.contiguous_serial_part_size
            }
            None => tuning.serial_part_size,
        };
        Self { shape, tile_items_per_thread, part_size, part_count: shape.item_count.div_ceil(part_size) }
    }
}

/// The smallest choice whose tile holds a row, or else the largest that fits. `None` if a serial scan is faster.
fn choose_tile_items_per_thread(shape: ReductionShape, item_size: u64, graph: &FusionGraph<'_>) -> Option<u64> {
    let (tuning, workgroup_size) = (&graph.tuning.scan, graph.tuning.default_workgroup_size);
    let available_items =
        (u64::from(graph.capabilities.limits.workgroup_memory) / item_size).saturating_sub(RESERVED_ITEMS);
    let max_items_per_thread = available_items.min(tuning.max_tile_bytes / item_size) / workgroup_size;
    if max_items_per_thread == 0 || shape.item_count <= tuning.max_serial_item_count {
        return None;
    }
    if shape.is_strided {
        let is_large = shape.row_count * shape.item_count > tuning.large_element_count;
        if shape.row_count >= if is_large { tuning.max_large_strided_row_count } else { tuning.max_strided_row_count } {
            return None;
        }
    }
    let choices = tuning.tile_items_per_thread.iter().copied().filter(|&choice| choice <= max_items_per_thread);
    choices.clone().find(|choice| shape.item_count <= choice * workgroup_size).or(choices.max())
}
