//! Rejects a barrier that some invocations of a workgroup might not reach, which hangs or corrupts a real device.
//!
//! This is the uniformity analysis of the WGSL specification, which naga omits for barriers. Each function becomes a
//! dependency graph, and is summarised for its callers. A barrier is rejected if its control flow depends on any value
//! that may differ between invocations.

mod function;
mod graph;

use graph::{Input, NodeKind};
use naga::valid::ModuleInfo;
use naga::{Barrier, Module, Span, Statement};

use super::diagnostic::Diagnostic;
use super::walk;
use crate::ErrorKind;

/// The summary of a function that its callers use.
struct Summary {
    /// The inputs that must be uniform, and the barrier that requires it.
    requirements: Vec<(Input, UniformityRequirement)>,
    /// The dependencies of the function's result.
    result: Vec<NodeKind>,
    /// For each argument that points to a variable, the variable's dependencies after the call.
    pointees: Vec<(usize, Vec<NodeKind>)>,
}

#[derive(Clone, Copy)]
struct UniformityRequirement {
    barrier: Span,
    /// The nearest branch that controls the barrier, once one is known.
    branch: Span,
}

pub(super) fn synchronizes_workgroup(statement: &Statement) -> bool {
    match *statement {
        Statement::ControlBarrier(barrier) => barrier != Barrier::SUB_GROUP,
        Statement::WorkGroupUniformLoad { .. } => true,
        _ => false,
    }
}

pub(super) fn check(module: &Module, info: &ModuleInfo) -> Result<(), Diagnostic> {
    let mut has_barrier = false;
    for (function, _) in walk::iter_functions(module, info) {
        walk::visit_statements(&function.body, &mut |statement, _| has_barrier |= synchronizes_workgroup(statement));
    }
    let mut summaries = Vec::new();
    for (function, _) in walk::iter_functions(module, info).filter(|_| has_barrier) {
        summaries.push(function::summarize(module, function, &summaries)?);
    }
    Ok(())
}

fn make_uniformity_error(requirement: UniformityRequirement, source: Span, reason: &str) -> Diagnostic {
    Diagnostic::new(ErrorKind::Compile, "a barrier is under control flow that may differ within a workgroup")
        .at(requirement.barrier, "every invocation must get here, or none")
        .at(requirement.branch, "but that depends on this condition")
        .at(source, reason)
        .note("move the barrier out of the branch, do not return before it, or share the value with `workgroupUniformLoad`")
}
