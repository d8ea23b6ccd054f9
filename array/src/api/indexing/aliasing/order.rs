//! The memory order of the new arrays that NumPy's functions return: its order "K", and the variants of that.
//!
//! An order lists axes from the outermost to the innermost. The arguments are those of a call that has succeeded.

use std::cmp::Reverse;
use std::iter::repeat_n;

use smallvec::SmallVec;
use triga_core::Result;

use super::projection::{broadcast_strides, slice_strides};
use super::strides::StrideList;
use super::{StridedShape, Strides};
use crate::api::arguments::{AxisList, resolve_axis};
use crate::ir::{Shape, packed_strides};
use crate::{Axes, Subscript};

/// NumPy's insertion sort of axes. `preferences(axis, earlier)` yields, for each operand that has a preference, whether
/// `axis` belongs before `earlier`. `axis` moves there only if all of them agree, and skips any axis for which there is
/// no preference.
fn sort_axes<V: Iterator<Item = bool>>(mut axes: AxisList, preferences: impl Fn(usize, usize) -> V) -> AxisList {
    for index in 1..axes.len() {
        let mut destination = index;
        for earlier in (0..index).rev() {
            match preferences(axes[index], axes[earlier]).reduce(|all, preference| all && preference) {
                Some(true) => destination = earlier,
                Some(false) => break,
                None => {}
            }
        }
        axes[destination..=index].rotate_right(1);
    }
    axes
}

/// The order in which NumPy's iterator visits `ndim` axes. Each operand has a stride for each, which is 0 if it broadcasts.
pub(super) fn find_iteration_order(operands: &[StrideList], ndim: usize) -> AxisList {
    let mut order = sort_axes((0..ndim).rev().collect(), |axis, inner| {
        let constraining_operands = operands.iter().filter(move |strides| strides[axis] != 0 && strides[inner] != 0);
        constraining_operands.map(move |strides| strides[axis].unsigned_abs() < strides[inner].unsigned_abs())
    });
    order.reverse();
    order
}

/// The order of a concatenation of operands with the given shapes and strides.
fn find_concatenation_order(operands: &[(Shape, StrideList)], ndim: usize) -> AxisList {
    sort_axes((0..ndim).collect(), |axis, outer| {
        let constraining_operands = operands.iter().filter(move |(shape, _)| shape[axis] != 1 && shape[outer] != 1);
        constraining_operands.map(move |(_, strides)| strides[axis].unsigned_abs() > strides[outer].unsigned_abs())
    })
}

fn sort_by_stride(strides: &[i64]) -> AxisList {
    let mut order: AxisList = (0..strides.len()).collect();
    order.sort_by_key(|&axis| Reverse(strides[axis].unsigned_abs()));
    order
}

impl StridedShape<'_> {
    /// The order of its axes in a copy, from the outermost to the innermost.
    pub fn find_copy_order(&self) -> Vec<usize> {
        match self.strides.is_packed() {
            true => (0..self.shape.len()).collect(),
            false => sort_by_stride(&self.list_strides()).into_vec(),
        }
    }

    /// Whether the array is Fortran-contiguous and not C-contiguous.
    pub fn is_column_major(&self) -> bool {
        let reversed_shape: Shape = self.shape.iter().rev().copied().collect();
        let reversed_strides: StrideList = self.list_strides().into_iter().rev().collect();
        !self.strides.is_packed() && Strides::new(&reversed_shape, &reversed_strides).is_packed()
    }

    pub(super) fn broadcast_strides(&self, ndim: usize) -> StrideList {
        broadcast_strides(self.shape, &self.list_strides(), ndim)
    }
}

impl Strides {
    /// The strides of an array of `shape` that is contiguous with its axes in `order`.
    pub(super) fn from_order(shape: &[usize], order: impl DoubleEndedIterator<Item = usize>) -> Self {
        let (mut values, mut size): (StrideList, i64) = (repeat_n(0, shape.len()).collect(), 1);
        for axis in order.rev() {
            values[axis] = size;
            size = size.saturating_mul(shape[axis] as i64);
        }
        Self::new(shape, &values)
    }

    /// For a copy of `source`, or an array like it, of `shape`. That may have more leading axes, and other extents.
    pub fn for_copy(source: StridedShape<'_>, shape: &[usize]) -> Self {
        match shape.len().checked_sub(source.shape.len()) {
            Some(added_count) if !source.strides.is_packed() => {
                let source_axes = source.find_copy_order().into_iter().map(|axis| axis + added_count);
                Self::from_order(shape, (0..added_count).chain(source_axes))
            }
            _ => Self::default(),
        }
    }

    /// For an array of `shape` in NumPy's order "A": Fortran-contiguous if `source` is, and otherwise C-contiguous.
    pub fn for_column_major_copy(source: StridedShape<'_>, shape: &[usize]) -> Self {
        if source.is_column_major() { Self::from_order(shape, (0..shape.len()).rev()) } else { Self::default() }
    }

    /// For an elementwise function of `operands` whose result has `shape`.
    pub fn for_elementwise<'a>(operands: impl IntoIterator<Item = StridedShape<'a>>, shape: &[usize]) -> Self {
        let operands: SmallVec<_, 3> =
            operands.into_iter().map(|operand| operand.broadcast_strides(shape.len())).collect();
        Self::from_order(shape, find_iteration_order(&operands, shape.len()).into_iter())
    }

    /// For a reduction of `source` along `axes` whose result has `shape`.
    pub fn for_reduction(source: StridedShape<'_>, axes: &Axes, shape: &[usize]) -> Result<Self> {
        if source.strides.is_row_major() {
            return Ok(Self::default());
        }
        let ndim = source.shape.len();
        let removed = if shape.len() == ndim { AxisList::new() } else { axes.resolve("reduce", ndim)? };
        let order = find_iteration_order(&[source.broadcast_strides(ndim)], ndim);
        let kept = order.into_iter().filter(|axis| !removed.contains(axis));
        Ok(Self::from_order(shape, kept.map(|axis| axis - removed.iter().filter(|&&other| other < axis).count())))
    }

    /// For `matmul`, whose result has `shape`. Only the batch axes follow the operands.
    pub fn for_matmul(operands: [StridedShape<'_>; 2], shape: &[usize]) -> Self {
        if operands.iter().all(|operand| operand.strides.is_row_major()) {
            return Self::default();
        }
        let batch_ndim = operands.iter().map(|operand| operand.shape.len().saturating_sub(2)).fold(0, usize::max);
        let operands = operands.map(|operand| operand.broadcast_strides(batch_ndim + 2));
        let batch_order = find_iteration_order(&operands, batch_ndim);
        Self::from_order(shape, batch_order.into_iter().chain(batch_ndim..shape.len()))
    }

    /// For `vecdot` along `axis`, whose result has `shape`.
    pub fn for_vecdot(operands: [StridedShape<'_>; 2], axis: isize, shape: &[usize]) -> Result<Self> {
        let mut batch_strides = Vec::new();
        for operand in operands {
            let mut strides = operand.broadcast_strides(shape.len() + 1);
            let operand_axis = resolve_axis("vecdot", axis, operand.shape.len())?;
            strides.remove(strides.len() - operand.shape.len() + operand_axis);
            batch_strides.push(strides);
        }
        Ok(Self::from_order(shape, find_iteration_order(&batch_strides, shape.len()).into_iter()))
    }

    /// For a concatenation of `operands` whose result has `shape`. To stack them, `new_axis` is inserted in each first.
    pub fn for_concatenation<'a>(
        operands: impl Iterator<Item = StridedShape<'a>> + Clone,
        new_axis: Option<isize>,
        shape: &[usize],
    ) -> Result<Self> {
        if shape.len() < 2 || operands.clone().all(|operand| operand.strides.is_packed()) {
            return Ok(Self::default());
        }
        let new_axis = new_axis.map(|axis| resolve_axis("stack", axis, shape.len())).transpose()?;
        let expand = |operand: StridedShape<'_>| {
            let (mut shape, mut strides) = (Shape::from(operand.shape), operand.list_strides());
            if let Some(axis) = new_axis {
                shape.insert(axis, 1);
                strides.insert(axis, 0);
            }
            (shape, strides)
        };
        let operands: Vec<_> = operands.map(expand).collect();
        Ok(Self::from_order(shape, find_concatenation_order(&operands, shape.len()).into_iter()))
    }

    /// For `source[subscripts]` with index arrays, whose result has `shape`. `indices` are the integer arrays in the list.
    ///
    /// The axes of the index arrays are outermost, wherever they appear in the result.
    pub fn for_gather(
        source: StridedShape<'_>,
        subscripts: &[Subscript],
        indices: &[StridedShape<'_>],
        shape: &[usize],
    ) -> Self {
        let is_row_gather = matches!(subscripts, [Subscript::Array(_), ..])
            && source.strides.is_packed()
            && indices.iter().all(|index| index.strides.is_row_major());
        if shape.len() < 2 || is_row_gather {
            return Self::default();
        }
        let sliced = slice_strides(subscripts, source.shape, &source.list_strides()).unwrap_or_default();
        let gathered_ndim = shape.len() - sliced.strides.len();
        let is_index = |subscript: &Subscript| matches!(subscript, Subscript::At(_) | Subscript::Array(_));
        let first_index = subscripts.iter().position(is_index).unwrap_or(0);
        let is_contiguous = !subscripts[first_index..].iter().skip_while(|item| is_index(item)).any(is_index);
        let leading = super::zip_source_axes(subscripts, source.shape.len()).take(first_index);
        let count_result_axes = |(subscript, axes): (&Subscript, std::ops::Range<usize>)| match subscript {
            Subscript::NewAxis => 1,
            _ => axes.len(),
        };
        let first_gathered = if is_contiguous { leading.map(count_result_axes).sum() } else { 0 };

        // The memory order of `indices` matters only where each index selects one element.
        let indices = if sliced.shape.iter().all(|&extent| extent == 1) { indices } else { &[] };
        let index_strides: Vec<_> = indices.iter().map(|index| index.broadcast_strides(gathered_ndim)).collect();
        let gathered =
            find_iteration_order(&index_strides, gathered_ndim).into_iter().map(|axis| axis + first_gathered);
        let to_result_axis = |axis| if axis < first_gathered { axis } else { axis + gathered_ndim };
        Self::from_order(shape, gathered.chain(sort_by_stride(&sliced.strides).into_iter().map(to_result_axis)))
    }

    /// For `tril` and `triu` of `source`, which NumPy combines with a C-contiguous mask of the last two axes.
    pub fn for_triangle(source: StridedShape<'_>) -> Self {
        let (shape, mask_shape) = (source.shape, &source.shape[source.shape.len().saturating_sub(2)..]);
        let mask_strides = broadcast_strides(mask_shape, &packed_strides(mask_shape), shape.len());
        let order = find_iteration_order(&[mask_strides, source.broadcast_strides(shape.len())], shape.len());
        Self::from_order(shape, order.into_iter())
    }
}
