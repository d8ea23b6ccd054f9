//! Decides which nodes are materialized, and which of those share a kernel.

use std::collections::BTreeMap;

use triga_core::{Result, error};

use super::fusion_graph::{FusionGraph, NodeKind};
use super::lower::{FusionBoundary, lower_targets};
use super::program::Program;
use crate::ir::Operation;

/// Materialized nodes that one kernel computes.
struct KernelGroup {
    targets: Vec<usize>,
    program: Program,
}

/// The programs that compute the materialized nodes of `graph`, in execution order.
pub fn schedule_programs(graph: &mut FusionGraph<'_>, is_fusion_enabled: bool) -> Result<Vec<Program>> {
    if !is_fusion_enabled {
        materialize_all_nodes(graph);
        return Ok(lower_separately(graph)?.into_values().collect());
    }
    materialize_reused_nodes(graph);
    loop {
        let programs = lower_separately(graph)?;
        let groups = merge_programs(graph, programs);
        if !materialize_shared_nodes(graph, &groups) {
            return Ok(groups.into_iter().map(|group| group.program).collect());
        }
    }
}

/// Calls `visit` on the materialized nodes and their transitive operands, consumers first, and then updates the costs.
/// `visit` returns whether to continue into the node's operands. The target view of a write is not computed, so is
/// skipped.
fn traverse_operands(graph: &mut FusionGraph<'_>, mut visit: impl FnMut(&mut FusionGraph<'_>, usize) -> bool) {
    let mut is_reached: Vec<bool> = graph.nodes.iter().map(|node| node.is_materialized).collect();
    for node_index in (0..is_reached.len()).rev() {
        if !is_reached[node_index] || !visit(graph, node_index) {
            continue;
        }
        let node = &graph.nodes[node_index];
        let is_write = matches!(node.kind, NodeKind::Operation(Operation::Write(_)));
        for (input_index, input) in node.inputs.iter().enumerate() {
            if let Some(operand) = input.as_node()
                && !(is_write && input_index == 1)
            {
                is_reached[operand] = true;
            }
        }
    }
    graph.update_costs();
}

fn materialize_all_nodes(graph: &mut FusionGraph<'_>) {
    traverse_operands(graph, |graph, node_index| {
        graph.mark_materialized(node_index);
        // Nothing is computed for an empty array.
        graph.nodes[node_index].len > 0
    });
}

/// A node that an earlier evaluation computed, and that this one needs again, is likely to be needed a third time.
fn materialize_reused_nodes(graph: &mut FusionGraph<'_>) {
    traverse_operands(graph, |graph, node_index| {
        let node = &graph.nodes[node_index];
        if node.was_computed && node.cost > 0 && node.is_worth_materializing() {
            graph.mark_materialized(node_index);
            return false;
        }
        node.len > 0
    });
}

/// Materializes the costly nodes that several kernels would compute. Returns whether there were any.
fn materialize_shared_nodes(graph: &mut FusionGraph<'_>, groups: &[KernelGroup]) -> bool {
    let mut kernel_counts = vec![0; graph.nodes.len()];
    for &node_index in groups.iter().flat_map(|group| &group.program.nodes) {
        kernel_counts[node_index] += 1;
    }
    let mut has_changed = false;
    traverse_operands(graph, |graph, node_index| {
        let node = &graph.nodes[node_index];
        let should_materialize = kernel_counts[node_index] > 1
            && !graph.has_buffer(node_index)
            && node.cost > graph.tuning.fusion.max_recomputed_cost
            && node.is_worth_materializing();
        if should_materialize {
            graph.mark_materialized(node_index);
            has_changed = true;
        }
        !should_materialize
    });
    has_changed
}

/// Lowers each materialized node to its own program, and materializes each fusion boundary that lowering reports.
fn lower_separately(graph: &mut FusionGraph<'_>) -> Result<BTreeMap<usize, Program>> {
    let mut programs = BTreeMap::<usize, Program>::new();
    loop {
        let needs_program = |node_index: &usize| {
            let node = &graph.nodes[*node_index];
            node.is_materialized && !node.is_input() && node.len > 0 && !programs.contains_key(node_index)
        };
        let Some(target) = (0..graph.nodes.len()).rfind(needs_program) else { return Ok(programs) };
        match lower_targets(graph, &[target]) {
            Ok(program) => drop(programs.insert(target, program)),
            Err(FusionBoundary::Materialize(boundary)) => {
                assert!(!graph.has_buffer(boundary), "fusion boundary {boundary} is already materialized");
                graph.mark_materialized(boundary);
                graph.update_costs();
                let boundary = graph.skip_reshapes(boundary);
                programs.retain(|_, program| !program.nodes.contains(&boundary));
            }
            Err(FusionBoundary::TooManyIterations(limit)) => {
                return Err(error!(
                    Limit,
                    "a formula could take more than {limit} loop iterations in one invocation, which is this device's \
                     limit; use fewer calls of `fmod`, `remainder`, `floor_divide` and `pow` in one formula"
                ));
            }
            Err(FusionBoundary::TooLarge) => {
                let (operand_count, limit) = (graph.nodes[target].inputs.len(), graph.capabilities.limits.bindings);
                return Err(error!(
                    Limit,
                    "an operation with {operand_count} operands is more than a kernel of this device can take: it \
                     binds at most {limit} buffers"
                ));
            }
        }
    }
}

/// Merges each program into an earlier kernel over the same domain, if all its sources are available there.
fn merge_programs(graph: &FusionGraph<'_>, programs: BTreeMap<usize, Program>) -> Vec<KernelGroup> {
    /// Bounds planning time, since each attempt lowers a whole kernel.
    const MAX_ATTEMPTS: usize = 2;

    let mut groups: Vec<KernelGroup> = Vec::new();
    'programs: for (target, program) in programs {
        let produces_source = |group: &KernelGroup| program.sources.iter().any(|source| group.targets.contains(source));
        let earliest = groups.iter().rposition(produces_source).unwrap_or(0);
        let candidates = groups[earliest..].iter_mut().rev().filter(|group| {
            group.targets.len() < graph.tuning.fusion.max_output_count
                && has_same_domain(graph, group.targets[0], target)
        });
        for group in candidates.take(MAX_ATTEMPTS) {
            let targets = [&group.targets[..], &[target]].concat();
            if let Ok(program) = lower_targets(graph, &targets) {
                *group = KernelGroup { targets, program };
                continue 'programs;
            }
        }
        groups.push(KernelGroup { targets: vec![target], program });
    }
    groups
}

fn has_same_domain(graph: &FusionGraph<'_>, first: usize, second: usize) -> bool {
    let (first, second) = (&graph.nodes[first], &graph.nodes[second]);
    match (&first.kind, &second.kind) {
        (NodeKind::Partial { axes, shape, .. }, NodeKind::Partial { axes: second_axes, shape: second_shape, .. }) => {
            (axes, shape) == (second_axes, second_shape)
                && graph.nodes[first.source()].shape == graph.nodes[second.source()].shape
        }
        (NodeKind::Partial { .. }, _) | (_, NodeKind::Partial { .. }) => false,
        _ => first.squeeze_shape() == second.squeeze_shape(),
    }
}
