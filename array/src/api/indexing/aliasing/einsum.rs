//! When `einsum` returns a view, and in which order it allocates its result otherwise.

use std::iter::repeat_n;

use super::order::find_iteration_order;
use super::strides::StrideList;
use super::{Projection, StridedShape, Strides};
use crate::api::functions::EinsumSubscripts;

/// For each axis of each operand of `einsum`, the axis of the iteration that it runs along. The result's come first.
#[derive(Debug)]
pub struct EinsumLabels {
    operand_axes: Vec<Vec<usize>>,
    result_ndim: usize,
    iteration_ndim: usize,
}

impl EinsumLabels {
    /// Parses `subscripts` that [`DynArray::einsum`](crate::DynArray::einsum) has accepted for operands of `shapes`.
    ///
    /// # Panics
    ///
    /// If `subscripts` are invalid for `shapes`.
    pub fn parse(subscripts: &str, shapes: &[&[usize]]) -> Self {
        let EinsumSubscripts { inputs, output } =
            EinsumSubscripts::parse(subscripts, shapes).expect("`einsum` has accepted the subscripts");
        let mut summed: Vec<u8> = inputs.iter().flatten().copied().filter(|label| !output.contains(label)).collect();
        summed.sort_unstable();
        summed.dedup();
        let find_axis = |label: &u8| output.iter().chain(&summed).position(|other| other == label);
        Self {
            operand_axes: inputs.iter().map(|labels| labels.iter().filter_map(find_axis).collect()).collect(),
            result_ndim: output.len(),
            iteration_ndim: output.len() + summed.len(),
        }
    }

    /// The view that `einsum` returns for a single operand when no axis is summed.
    pub fn to_projection(&self) -> Option<Projection> {
        match &self.operand_axes[..] {
            [axes] if self.iteration_ndim == self.result_ndim => Some(Projection::Diagonal(axes.clone())),
            _ => None,
        }
    }

    /// The strides of a result of `shape` that is not a view.
    pub fn find_result_strides<'a>(
        &self,
        operands: impl Iterator<Item = StridedShape<'a>>,
        shape: &[usize],
    ) -> Strides {
        let align_strides = |(operand, axes): (StridedShape<'_>, &Vec<usize>)| {
            let mut aligned: StrideList = repeat_n(0, self.iteration_ndim).collect();
            axes.iter().zip(operand.broadcast_strides(axes.len())).for_each(|(&axis, stride)| aligned[axis] += stride);
            aligned
        };
        let operands: Vec<_> = operands.zip(&self.operand_axes).map(align_strides).collect();
        let order = find_iteration_order(&operands, self.iteration_ndim);
        Strides::from_order(shape, order.into_iter().filter(|&axis| axis < self.result_ndim))
    }
}
