//! Updates at indices that may repeat.

mod fixed_point;
mod methods;

use std::slice::from_ref;

use triga_core::{DType, Result, ensure};

use self::methods::Scatter;
use super::common::{flatten, to_u32_count};
use crate::ir::dtype::require_integers;
use crate::ir::{self, NodeRef, Shape, broadcast_shapes, same_device};

#[derive(Clone, Copy, PartialEq)]
pub enum ScatterKind {
    /// Updates a user's array, where the last of several values for one element wins.
    Put,
    /// Updates a user's array, adding all the values.
    Add,
    /// Adds all the values to a new array, which an index out of range makes invalid.
    Sum,
}

/// `target`, reshaped to `shape`, updated at the entries of its first axis that `indices` select. The values have its type.
#[track_caller]
pub fn scatter(
    operation: &'static str,
    target: &NodeRef,
    shape: &[usize],
    indices: &NodeRef,
    values: ir::Operand,
    kind: ScatterKind,
) -> Result<NodeRef> {
    let device = target.device();
    require_integers(operation, "the indices", indices.dtype())?;
    values.node().into_iter().chain([indices]).try_for_each(|other| same_device(operation, device, other.device()))?;
    let (entry_count, rest) = (to_u32_count(operation, shape[0])? as usize, &shape[1..]);
    // A gather wraps negative indices and reports out-of-range ones.
    let destinations = NodeRef::indices(device, DType::U32, &shape[..1]).gather_checked(from_ref(indices))?;
    let selected: Shape = destinations.shape().iter().chain(rest).copied().collect();
    let values = values.into_node(device);
    ensure!(
        broadcast_shapes(values.shape(), &selected).as_ref() == Some(&selected),
        Shape,
        "{operation}: values of shape {:?} do not broadcast to the shape {selected:?} that the indices select",
        values.shape()
    );
    if selected.contains(&0) {
        let checked = target.with_errors_from(&destinations);
        return Ok(if kind == ScatterKind::Sum { checked } else { target.guard_update(&[])?.finish(checked) });
    }

    let (count, width) = (to_u32_count(operation, destinations.len())? as usize, rest.iter().product());
    let rows = values.broadcast(&selected).reshape(&[count, width]);
    let scatter = Scatter { entry_count, width, destinations: flatten(&destinations), values: rows };
    let uses_atomics = kind != ScatterKind::Put && scatter.should_use_atomics();
    if kind == ScatterKind::Sum {
        return if uses_atomics { scatter.add_atomically(target, None) } else { scatter.add(target, None) };
    }
    // The one kernel with atomics checks its own indices. The other methods materialize the destinations first.
    let guard = target.guard_update(&[if uses_atomics { indices } else { &destinations }, &values])?;
    let updated = if uses_atomics {
        let mask = indices.reshape(&[count, 1]).is_index_within(entry_count)?.and_optional(guard.condition())?;
        scatter.add_atomically(target, Some(&mask))?
    } else if kind == ScatterKind::Add {
        scatter.add(target, guard.condition())?
    } else {
        scatter.write(target, guard.condition())?
    };
    Ok(guard.finish(updated))
}
