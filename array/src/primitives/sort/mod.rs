//! Stable sorting.

mod keys;
mod radix;
mod rows;
mod search;
mod task;

use std::slice::from_ref;

use triga_core::Result;

pub use self::keys::{Keys, SortOrder};
pub use self::rows::{Sorted, sort_rows};
pub use self::search::{Side, search_sorted};
use crate::ir::{NodeRef, Op, Shape};

#[track_caller]
pub fn sort_along(node: &NodeRef, axis: usize, order: SortOrder, with_indices: bool) -> Sorted {
    let mut axes: Shape = (0..node.shape().len()).collect();
    axes.swap(axis, node.shape().len() - 1);
    let Sorted { keys, indices } = sort_rows(&node.permute_axes(&axes), Keys::new(node.dtype(), order), with_indices);
    Sorted { keys: keys.permute_axes(&axes), indices: indices.map(|indices| indices.permute_axes(&axes)) }
}

/// Sorts a vector of any type so that equal elements are adjacent. Complex numbers are ordered by their real parts
/// first.
#[track_caller]
pub fn group_equal(vector: &NodeRef, with_indices: bool) -> Result<Sorted> {
    let real_dtype = vector.dtype().real();
    let keys = Keys::new(real_dtype, SortOrder::Ascending);
    if real_dtype == vector.dtype() {
        return Ok(sort_rows(vector, keys, with_indices));
    }
    let (_, by_imaginary) = sort_rows(&vector.apply_unary(Op::Imag)?, keys, true).into_pair();
    let real = vector.gather(from_ref(&by_imaginary))?.apply_unary(Op::Real)?;
    let indices = by_imaginary.gather(&[sort_rows(&real, keys, true).into_pair().1])?;
    Ok(Sorted { keys: vector.gather(from_ref(&indices))?, indices: Some(indices) })
}
