//! The checks during lowering that find fusion boundaries: recomputation that is too costly, and programs that are too
//! large.

use super::fusion_graph::NodeKind;
use super::index::AffineIndex;
use super::lower::{FusionBoundary, LowerResult, Lowering, Visit};
use super::program::KernelKind;
use crate::ir::{Operation, Size};

/// Unrolled reductions of a constant add no instructions, but their visits multiply as they nest.
const MAX_VISITS_PER_INSTRUCTION: usize = 16;
/// The immediates that a launch configuration takes, with 32-bit indices.
const LAUNCH_PARAMETER_BYTES: usize = 80;

impl Lowering<'_> {
    /// Counts one more position of a node, and rejects computing the same elements at several offsets, as a stencil
    /// would.
    pub fn check_recomputation(&mut self, node_index: usize, linear_index: &AffineIndex) -> LowerResult<()> {
        let (node, program) = (self.get_node(node_index), &self.program);
        if !node.has_arithmetic() {
            return Ok(());
        }
        let point_count = program.count_points(program.all_axes());
        // A reduction that also reads a single item of its row, as a variance does, computes that item outside its
        // loop.
        let is_single_item = matches!(program.kind, KernelKind::Reduce(_) | KernelKind::Partial(_))
            && program.get_axes(linear_index) & program.item_axes == 0
            && node.len >= point_count;
        if is_single_item {
            return Ok(());
        }
        let position_count = self.position_counts.entry((node_index, self.context)).or_insert(0);
        *position_count += 1;
        let is_allowed = *position_count == 1
            || *position_count <= self.graph.tuning.fusion.max_position_count
                && (node.is_broadcast_expansion() || node.len == 1)
            || point_count * *position_count <= node.len * 3 / 2;
        if is_allowed { Ok(()) } else { Err(FusionBoundary::Materialize(node_index)) }
    }

    /// Rejects recomputing a broadcast node if materializing it costs less.
    pub fn check_broadcasts(&self) -> LowerResult<()> {
        let (program, tuning) = (&self.program, &self.graph.tuning.fusion);
        for visit in &self.visits {
            let node = self.get_node(visit.node);
            if node.is_materialized {
                continue;
            }
            let is_row_invariant = program.kind != KernelKind::Map && visit.axes & program.item_axes == 0;
            let evaluation_count =
                program.count_points(if is_row_invariant { !program.item_axes } else { program.all_axes() });
            let redundant_cost = self.estimate_evaluation_cost(visit) * (evaluation_count - node.len);
            if redundant_cost > 0 && redundant_cost > node.len * tuning.store_cost + tuning.launch_cost {
                return Err(FusionBoundary::Materialize(visit.node));
            }
        }
        Ok(())
    }

    /// The instructions that each evaluation of `visit` would save if its node were materialized.
    fn estimate_evaluation_cost(&self, visit: &Visit) -> Size {
        let (node, program, tuning) = (self.get_node(visit.node), &self.program, &self.graph.tuning);
        let NodeKind::Operation(Operation::View(mapping)) = &node.kind else {
            return if node.has_arithmetic() { node.cost } else { Size::ZERO };
        };
        let adjacent_thread_axes = match program.kind {
            KernelKind::Map => program.all_axes() & !(program.all_axes() >> 1),
            KernelKind::Reduce(shape) | KernelKind::Partial(shape) | KernelKind::Scan(shape) if shape.is_strided => {
                !program.item_axes
            }
            _ => program.item_axes,
        };
        // For example, a column of a row-major matrix.
        let source = self.get_node(node.source());
        let is_uncoalesced = visit.axes & adjacent_thread_axes != 0
            && mapping.axis_strides.iter().all(|link| link.source_axis != source.contiguous_axis)
            && (source.shape.get(source.contiguous_axis))
                .is_some_and(|&extent| extent * source.dtype.size() >= 4 * tuning.sector_len);
        if is_uncoalesced { tuning.fusion.uncoalesced_cost.into() } else { Size::ZERO }
    }

    /// Rejects a program that exceeds the limits of a kernel. The boundary is the largest subgraph that was completed.
    pub fn check_program_size(&self) -> LowerResult<()> {
        let (program, limits) = (&self.program, &self.graph.capabilities.limits);
        let scratch_count = usize::from(matches!(program.kind, KernelKind::Scan(_)));
        let binding_count =
            program.sources.len() + self.targets.len() + usize::from(self.binds_index_log) + scratch_count;
        let words_per_index = if self.graph.needs_index64 { 2 } else { 1 };
        let max_instruction_count = self.graph.tuning.fusion.max_instruction_count;
        if binding_count <= limits.bindings as usize
            && (program.immediate_size + LAUNCH_PARAMETER_BYTES) * words_per_index <= limits.immediate_size as usize
            && program.instruction_cost() <= max_instruction_count
            && self.visits.len() <= MAX_VISITS_PER_INSTRUCTION * max_instruction_count
        {
            return Ok(());
        }
        let completed =
            self.visits.iter().filter(|visit| visit.instruction_count > 0 && self.can_materialize(visit.node));
        let largest = completed
            .max_by_key(|visit| (!self.get_node(visit.node).is_broadcast_expansion(), visit.instruction_count));
        let boundary = match largest {
            Some(visit) => Some(visit.node),
            None => self.stack.iter().copied().rfind(|&node_index| self.can_materialize(node_index)),
        };
        Err(boundary.map_or(FusionBoundary::TooLarge, FusionBoundary::Materialize))
    }

    /// Whether materializing a node would remove work from this program.
    pub fn can_materialize(&self, node_index: usize) -> bool {
        !self.graph.has_buffer(node_index) && !self.targets.contains(&self.graph.skip_reshapes(node_index))
    }
}
