//! A kernel's name and memory traffic, for profiles and explanations.

use crate::ir::{Function, Operation, Size};
use crate::schedule::fusion_graph::{FusionGraph, NodeKind};
use crate::schedule::program::Program;

const MAX_OPERATIONS_IN_NAME: usize = 5;

/// Names a kernel after its reductions, scans and writes, and then its elementwise operations, each in program order.
pub fn format_kernel_name(program: &Program, graph: &FusionGraph<'_>) -> String {
    let (mut names, mut elementwise_names) = (Vec::new(), Vec::new());
    for &node_index in program.nodes.iter().rev() {
        let (list, name) = match &graph.nodes[node_index].kind {
            NodeKind::Input { .. } => continue,
            NodeKind::Partial { function, .. } => (&mut names, format!("partial_{}", get_reduction_name(function))),
            NodeKind::Operation(operation) => match operation {
                Operation::Reduce { function, .. } => (&mut names, get_reduction_name(function).into()),
                Operation::Scan { function, .. } => {
                    (&mut names, format!("cumulative_{}", get_reduction_name(function)))
                }
                Operation::Write(None) => (&mut names, "assign".into()),
                Operation::Write(Some(_)) => (&mut names, "accumulate".into()),
                Operation::Map(function) if *function != Function::Cast => {
                    (&mut elementwise_names, function.name().into())
                }
                Operation::Roll { .. } => (&mut elementwise_names, "roll".into()),
                Operation::Concat { .. } => (&mut elementwise_names, "concat".into()),
                Operation::Gather => (&mut elementwise_names, "gather".into()),
                _ => continue,
            },
        };
        if !list.contains(&name) {
            list.push(name);
        }
    }
    names.append(&mut elementwise_names);
    let shown_count = MAX_OPERATIONS_IN_NAME - 1;
    match names.len() {
        0 if program.sources.is_empty() => "fill".into(),
        0 => "copy".into(),
        1..=MAX_OPERATIONS_IN_NAME => names.join("+"),
        count => format!("{}+{} more", names[..shown_count].join("+"), count - shown_count),
    }
}

fn get_reduction_name(function: &Function) -> &str {
    match function.name() {
        "add" => "sum",
        "multiply" => "prod",
        "maximum" => "max",
        "minimum" => "min",
        "logical_and" => "all",
        "logical_or" => "any",
        other => other,
    }
}

/// The bytes that a program reads, and those that it writes, with each element counted at most once.
pub fn count_accessed_bytes(program: &Program, graph: &FusionGraph<'_>) -> (Size, Size) {
    let point_count = program.count_points(program.all_axes());
    let count_bytes = |node_index: usize, access_count: u64| {
        let node = &graph.nodes[node_index];
        node.len.min(point_count * access_count) * node.dtype.size()
    };
    let sources = program.sources.iter().enumerate();
    let read_bytes =
        sources.map(|(source_index, &node_index)| count_bytes(node_index, program.count_loads(source_index)));
    (read_bytes.sum(), program.outputs.iter().map(|output| count_bytes(output.node, 1)).sum())
}
