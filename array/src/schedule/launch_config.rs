//! Assigns a program's rows and items to workgroups and threads.

use triga_core::DType;

use super::fusion_graph::FusionGraph;
use super::index::AffineIndex;
use super::program::{Axis, AxisSet, KernelKind, Program};
use super::reduction_shape::{ReductionShape, ThreadGroup, round_to_power_of_two};
use super::tuning::{ThreadLayout, TuningProfile, UnrollScope};
use crate::ir::Size;

/// The elements of the smallest type in a 32-bit word.
const PACKED_UNROLL_FACTOR: u64 = 4;

/// The mapping of work to threads: each thread group takes one part of one row.
pub struct LaunchConfig {
    /// The axes that index the rows, and those that index the items, outermost first.
    pub row_axes: Vec<Axis>,
    pub item_axes: Vec<Axis>,
    pub item_axis_set: AxisSet,
    pub row_count: Size,
    pub item_count: Size,
    pub group: ThreadGroup,
    /// The number of items that a thread processes at once, so that their loads overlap.
    pub unroll_factor: u64,
    pub loop_kind: LoopKind,
    /// The items in a part, and the parts in a row.
    pub part_size: Size,
    pub part_count: Size,
}

/// How a thread iterates over its items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopKind {
    /// In a loop whose stride is the group size.
    Looped,
    /// With no loop: `unroll_factor` items whose stride is the group size.
    Unrolled,
    /// With no loop: `unroll_factor` adjacent items, so that a thread stores whole words of subword elements.
    Packed,
}

impl LaunchConfig {
    pub fn new(program: &Program, graph: &FusionGraph<'_>) -> Self {
        match program.kind {
            KernelKind::Map => Self::for_map(program, graph),
            KernelKind::Reduce(shape) => Self::for_reduction(program, graph, shape),
            KernelKind::Partial(shape) => {
                let (group, part_size) = shape.split_rows(&graph.tuning);
                let group = fit_workgroup_memory(group, program, graph);
                let item_loop = (LoopKind::Looped, choose_unroll_factor(program, &graph.tuning));
                Self::with_parts(program, program.item_axes, group, item_loop, Some(part_size))
            }
            // A scan's templates divide the rows themselves.
            KernelKind::Scan(_) => {
                let workgroup_size = graph.tuning.default_workgroup_size;
                let group = ThreadGroup { workgroup_size, size: 1, is_interleaved: true };
                Self::with_parts(program, program.item_axes, group, (LoopKind::Looped, 1), None)
            }
        }
    }

    fn for_reduction(program: &Program, graph: &FusionGraph<'_>, shape: ReductionShape) -> Self {
        let (tuning, rereads_items) = (&graph.tuning.reduction, program.rereads_items());
        let group = fit_workgroup_memory(shape.choose_group(graph, rereads_items), program, graph);
        let items_per_thread = shape.item_count.div_ceil(group.size);
        let unroll_factor = choose_unroll_factor(program, &graph.tuning);
        let max_resident_count = tuning.max_resident_items_per_thread;
        let instruction_cost = program.instruction_cost() as u64;
        let item_loop = if rereads_items
            && instruction_cost <= tuning.max_resident_instruction_count
            && let resident_count = round_to_power_of_two(items_per_thread, 1, 2 * max_resident_count)
            && resident_count <= max_resident_count
            && resident_count * instruction_cost <= tuning.max_resident_instruction_count
        {
            (LoopKind::Unrolled, resident_count.max(4))
        } else if unroll_factor > 4 && items_per_thread <= 8 {
            (LoopKind::Looped, 4)
        } else {
            (LoopKind::Looped, unroll_factor)
        };
        Self::with_parts(program, program.item_axes, group, item_loop, None)
    }

    fn for_map(program: &Program, graph: &FusionGraph<'_>) -> Self {
        let (tuning, all_axes) = (&graph.tuning, program.all_axes());
        let workgroup = ThreadGroup::from_workgroup(tuning.default_workgroup_size);
        let mut unroll_factor = choose_unroll_factor(program, tuning);
        if unroll_factor > 1 && program.count_points(all_axes) <= tuning.saturating_thread_count {
            unroll_factor = 1;
        }
        let loop_kind = if unroll_factor > 1 { LoopKind::Unrolled } else { LoopKind::Looped };
        let configure = |item_axes: AxisSet, group: ThreadGroup, (loop_kind, unroll_factor): (LoopKind, u64)| {
            let part_size = Size::from(unroll_factor * group.size);
            Self::with_parts(program, item_axes, group, (loop_kind, unroll_factor), Some(part_size))
        };
        let mut axes = program.iter_axes(all_axes);
        let Some(inner) = axes.next_back() else { return configure(all_axes, workgroup, (loop_kind, unroll_factor)) };
        let inner_set = program.instructions[inner.id].axes;

        let packs_outputs = program
            .outputs
            .iter()
            .any(|output| output.covers_buffer && needs_word_access(graph.nodes[output.node].dtype, graph));
        let min_tiled_unroll_factor = if packs_outputs { 2 } else { tuning.map.min_tiled_unroll_factor };
        if unroll_factor >= min_tiled_unroll_factor
            && let Some(transposed_axis) = find_transposed_axis(program, inner, tuning)
            && (!packs_outputs || is_tile_worth_atomics(program, graph, inner))
        {
            // A square tile reads whole cache lines of both an array and its transpose.
            let group = match tuning.thread_layout {
                ThreadLayout::Coalesced => ThreadGroup { size: tuning.sector_len, ..workgroup },
                // Here consecutive workgroups form the tile.
                ThreadLayout::Contiguous => ThreadGroup {
                    is_interleaved: true,
                    ..ThreadGroup::with_thread_count(tuning.cache_line_len.into(), tuning)
                },
            };
            let mut config = configure(inner_set, group, (loop_kind, tuning.cache_line_len / group.size));
            config.row_axes.sort_by_key(|axis| axis.id == transposed_axis.id);
            return config;
        }
        if packs_outputs {
            return configure(all_axes, workgroup, (LoopKind::Packed, PACKED_UNROLL_FACTOR));
        }
        if axes.next().is_none() {
            return configure(all_axes, workgroup, (loop_kind, unroll_factor));
        }
        if tuning.thread_layout == ThreadLayout::Contiguous && inner.extent >= tuning.cache_line_len {
            return configure(
                inner_set,
                ThreadGroup::with_thread_count(inner.extent, tuning),
                (loop_kind, unroll_factor),
            );
        }
        // Two groups in a workgroup take adjacent rows, so that many of a stencil's loads hit the cache.
        let is_stencil =
            (0..program.sources.len()).any(|source| program.count_loads(source) >= tuning.map.min_stencil_load_count);
        let size = if is_stencil && unroll_factor > 1 { workgroup.size / 2 } else { workgroup.size };
        // Mapping rows to groups saves a division for each element, but leaves threads idle in the last part of each
        // row.
        if inner.extent.next_multiple_of(unroll_factor * size) <= inner.extent + inner.extent / 8 {
            configure(inner_set, ThreadGroup { size, ..workgroup }, (loop_kind, unroll_factor))
        } else {
            configure(all_axes, workgroup, (loop_kind, unroll_factor))
        }
    }

    /// With no `part_size`, each row is one part.
    fn with_parts(
        program: &Program,
        item_axis_set: AxisSet,
        group: ThreadGroup,
        (loop_kind, unroll_factor): (LoopKind, u64),
        part_size: Option<Size>,
    ) -> Self {
        let item_count = program.count_points(item_axis_set);
        Self {
            row_axes: program.iter_axes(!item_axis_set).collect(),
            item_axes: program.iter_axes(item_axis_set).collect(),
            item_axis_set,
            row_count: program.count_points(!item_axis_set),
            item_count,
            group,
            unroll_factor,
            loop_kind,
            part_size: part_size.unwrap_or(item_count),
            part_count: part_size.map_or(Size::ONE, |part_size| item_count.div_ceil(part_size)),
        }
    }

    /// The maximum number of items that one thread processes.
    pub fn count_thread_items(&self) -> Size {
        self.part_size.div_ceil(self.group.size)
    }

    /// The number of blocks of rows. Each workgroup takes one part of one block.
    pub fn count_blocks(&self) -> Size {
        self.row_count.div_ceil(self.group.rows_per_workgroup())
    }

    pub fn count_workgroups(&self) -> Size {
        self.count_blocks() * self.part_count
    }
}

/// Shrinks `group` until the reductions of `program` fit in workgroup memory.
fn fit_workgroup_memory(group: ThreadGroup, program: &Program, graph: &FusionGraph<'_>) -> ThreadGroup {
    let max_thread_count =
        u64::from(graph.capabilities.limits.workgroup_memory) / program.count_workgroup_bytes().max(1);
    let workgroup_size = group.workgroup_size.min(1 << max_thread_count.ilog2());
    ThreadGroup { workgroup_size, size: group.size.min(workgroup_size), ..group }
}

fn choose_unroll_factor(program: &Program, tuning: &TuningProfile) -> u64 {
    let is_map = program.kind == KernelKind::Map;
    // A reduction hoists the loads that are invariant along its row.
    let is_in_loop = |index: &&AffineIndex| is_map || program.get_axes(index) & program.item_axes != 0;
    let load_count = program.iter_load_indices().filter(is_in_loop).count();
    for rule in tuning.unroll_rules {
        let is_in_scope = match rule.scope {
            UnrollScope::All => true,
            UnrollScope::Reductions => !is_map,
            UnrollScope::FloatSums => program.iter_live().any(|(id, _)| program.is_float_sum(id)),
        };
        if is_in_scope
            && rule.instruction_costs.contains(&program.instruction_cost())
            && load_count <= rule.max_load_count
        {
            return rule.factor;
        }
    }
    1
}

/// Whether elements of `dtype` can only be accessed through the words that contain them.
fn needs_word_access(dtype: DType, graph: &FusionGraph<'_>) -> bool {
    dtype.is_packed() && !graph.capabilities.narrow_access
}

/// A tile stores packed elements with atomics. That is faster only if it avoids strided loads of whole words, or
/// strided loads from several arrays.
fn is_tile_worth_atomics(program: &Program, graph: &FusionGraph<'_>, inner: Axis) -> bool {
    let crosses_sectors = |index: &&AffineIndex| index.get_coefficient(inner.id).abs() >= 4 * graph.tuning.sector_len;
    program.sources.iter().any(|&source| !needs_word_access(graph.nodes[source].dtype, graph))
        || program.iter_load_indices().filter(crosses_sectors).count() > 1
}

/// The axis along which an array is contiguous, if the program accesses that array with a large stride along `inner`.
fn find_transposed_axis(program: &Program, inner: Axis, tuning: &TuningProfile) -> Option<Axis> {
    let store_indices = program.outputs.iter().map(|output| program.get_sum(output.offset));
    for index in program.iter_load_indices().chain(store_indices) {
        if index.terms.len() < 2
            || index.get_coefficient(inner.id).abs() < tuning.sector_len
            || inner.extent < tuning.cache_line_len
        {
            continue;
        }
        for axis in program.iter_axes(program.all_axes()) {
            if index.get_coefficient(axis.id).abs() == 1 && axis.extent >= tuning.sector_len {
                return Some(axis);
            }
        }
    }
    None
}
