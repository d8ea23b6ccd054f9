//! The array functions.
//!
//! Each file has the logic, on [`DynArray`], and below it the typed wrapper with the documentation.

mod axes;
mod compaction;
mod counting;
mod creation;
mod einsum;
mod einsum_subscripts;
mod joining;
mod matmul;
mod matrices;
mod min_max;
mod norm;
mod padding;
mod product;
mod ranges;
mod reduction;
mod reshaping;
mod scan;
mod scatter;
mod sets;
mod sorting;
pub(crate) mod template;
mod variance;

use std::borrow::Borrow;

pub(crate) use einsum_subscripts::EinsumSubscripts;
pub use padding::{Border, PadWidths};
pub(crate) use reduction::ReductionAxes;
pub use reshaping::broadcast_shapes;
pub use scan::Along;
pub use sets::Unique;
use triga_core::{DType, Device, Element, Result};

use crate::api::typed::unwrap_or_panic;
use crate::ir::NodeRef;
use crate::{Array, DynArray};

/// Checks that a result can have `shape`.
pub(crate) fn check_shape(device: &Device, shape: &[usize]) -> Result<()> {
    NodeRef::validate_shape_and_dtype(device, DType::Bool, shape).map(drop)
}

pub(crate) fn collect_nodes(arrays: impl IntoIterator<Item = impl AsRef<DynArray>>) -> Vec<NodeRef> {
    arrays.into_iter().map(|array| array.as_ref().0.clone()).collect()
}

pub(crate) fn erase_element_types<T: Element>(
    arrays: impl IntoIterator<Item = impl Borrow<Array<T>>>,
) -> impl Iterator<Item = DynArray> {
    arrays.into_iter().map(|array| array.borrow().0.clone())
}

/// As [`Array::from_result_or_panic`], for two results.
#[track_caller]
fn wrap_pair_or_panic<A: Element, B: Element>(pair: Result<(DynArray, DynArray)>) -> (Array<A>, Array<B>) {
    let (first, second) = unwrap_or_panic(pair);
    (Array::from_dyn(first), Array::from_dyn(second))
}
