//! Replaces operations on one array by cheaper ones.

use crate::ir::{NodeRef, Operation};

/// The cheapest form of `operation` on `source`, whose result has `shape`. `None` if that result is `source` itself.
pub fn simplify(source: &NodeRef, operation: Operation, shape: &[usize]) -> Option<Operation> {
    let extents = source.shape();
    match operation {
        Operation::View(map) if map.keeps_order(extents) => simplify(source, Operation::Reshape, shape),
        Operation::Reshape if shape == extents => None,
        Operation::Roll { offset: 0, .. } => None,
        Operation::Scan { axis, .. } if source.is_empty() || extents[axis] == 1 => None,
        Operation::Reduce { function, mut axes } => {
            for axis in (0..extents.len()).filter(|&axis| extents[axis] == 1) {
                axes &= !(1 << axis);
            }
            (axes != 0).then_some(Operation::Reduce { function, axes })
        }
        operation => Some(operation),
    }
}
