//! Keeps out of a trace the work that would be the same in every replay.

use triga_core::Result;

use super::trace::without_recording;
use crate::ir::{Flags, NodeRef, Operation};
use crate::schedule::{Extent, TopologicalOrder, inspect};

/// Evaluates, unrecorded, the parts of `roots` that are computed only from arrays which the traced function captured.
pub fn evaluate_captured(roots: &[&NodeRef], extent: Extent) -> Result<()> {
    let parts = inspect(roots, extent, find_captured_parts)?;
    without_recording(|| NodeRef::evaluate(&parts.iter().collect::<Vec<_>>()))
}

fn find_captured_parts(order: &TopologicalOrder<'_>) -> Vec<NodeRef> {
    let (mut has_arithmetic, mut parts) = (Vec::<bool>::new(), Vec::new());
    for (index, visited) in order.nodes.iter().enumerate() {
        if visited.node.may_depend_on(Flags::VARYING) {
            for operand in order.operands(index).filter(|&operand| has_arithmetic[operand]) {
                let part = order.nodes[operand].node;
                if !part.may_depend_on(Flags::VARYING)
                    && !part.is_broadcast_expansion()
                    && !is_selection(order, index, part)
                {
                    parts.push(part.clone());
                }
            }
        }
        let computes = visited.as_pending().is_some_and(|(operation, _)| operation.has_arithmetic());
        has_arithmetic.push(computes || order.operands(index).any(|operand| has_arithmetic[operand]));
    }
    parts
}

/// Whether `part` is the chain of views that selects the elements of an update, which is never computed.
fn is_selection(order: &TopologicalOrder<'_>, index: usize, part: &NodeRef) -> bool {
    matches!(order.nodes[index].as_pending(), Some((Operation::Write(_), operands)) if operands[1].node().is_some_and(|selected| selected.is(part)))
}
