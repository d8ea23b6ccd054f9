//! One step from an array to a view of it.

use std::borrow::Cow;
use std::iter::repeat_n;
use std::slice::from_ref;

use triga_core::{Kind, Result, ensure};

use super::axes::zip_source_axes;
use super::strides::StrideList;
use crate::api::arguments::{AxisList, resolve_axes, wrap_index};
use crate::api::indexing::selection::resolve_range;
use crate::ir::{AffineIndexMap, Shape, packed_strides};
use crate::{DynArray, Subscript, View};

/// A component of a complex number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ComplexPart {
    /// The real part.
    Real,
    /// The imaginary part.
    Imaginary,
}

/// An operation whose result NumPy returns as a view.
#[derive(Clone, Debug)]
pub enum Projection {
    /// A slice, a reshape or a reordering. Index arrays in a slice are integers without axes.
    View(View),
    /// [`DynArray::broadcast_to`]. It cannot be written through.
    Broadcast(Vec<usize>),
    /// For each axis of the array, the axis of the result that it maps to. Axes that map to the same one are read along
    /// their diagonal, as in `einsum("iij->ji")`.
    Diagonal(Vec<usize>),
    /// One part of each element of a complex array.
    Part(ComplexPart),
}

impl From<View> for Projection {
    fn from(view: View) -> Self {
        Self::View(view)
    }
}

impl Projection {
    /// The elements of `array` that the view selects.
    #[track_caller]
    pub fn apply(&self, array: &DynArray) -> Result<DynArray> {
        match self {
            Self::View(view) => array.apply_views(from_ref(view)),
            Self::Broadcast(shape) => array.broadcast_to(shape),
            Self::Diagonal(result_axes) => {
                let mut mapping = AffineIndexMap::new(array.ndim());
                for group in group_diagonal_axes(result_axes, array.shape())? {
                    mapping = mapping.with_axis(array.shape()[group[0]]);
                    mapping = group.iter().fold(mapping, |mapping, &axis| mapping.with_stride(axis, 1));
                }
                Ok(DynArray(array.0.view(mapping)))
            }
            Self::Part(part) => {
                let dtype = array.dtype();
                ensure!(dtype.kind() == Kind::Complex, Type, "a view of a part needs a complex array, not {dtype}");
                if *part == ComplexPart::Real { array.real() } else { array.imag() }
            }
        }
    }

    /// Views that select the same elements from an array of `shape`, and can be written through.
    pub(super) fn to_views(&self, shape: &[usize]) -> Result<Cow<'_, [View]>> {
        let result_axes = match self {
            Self::View(view) => return Ok(from_ref(view).into()),
            Self::Diagonal(result_axes) => result_axes,
            _ => return Err(triga_core::error!(Argument, "assign: a broadcast view is read-only; write to a copy")),
        };
        // With the axes of a diagonal merged into one, the diagonal is a range with a constant step.
        let groups = group_diagonal_axes(result_axes, shape)?;
        let extents = groups.iter().map(|group| group.iter().map(|&axis| shape[axis]).collect::<Shape>());
        let to_range = |extents: Shape| {
            let step = packed_strides(&extents).iter().sum::<i64>() as isize;
            Subscript::Range { start: None, stop: None, step }
        };
        Ok(Cow::Owned(vec![
            View::Permute(groups.iter().flatten().map(|&axis| axis as isize).collect()),
            View::Reshape(extents.clone().map(|extents| extents.iter().product::<usize>() as isize).collect()),
            View::Slice(extents.map(to_range).collect()),
        ]))
    }

    /// The layout of the result, if `source` has `strides`. `None` if it is a reshape that needs a copy.
    #[track_caller]
    pub(super) fn map_strides(&self, source: &DynArray, strides: &[i64]) -> Result<Option<StridedView>> {
        let shape = source.shape();
        // Slices are frequent, so they skip building a node for its shape.
        if let Self::View(View::Slice(subscripts)) = self
            && let Some(view) = slice_strides(subscripts, shape, strides)
        {
            return Ok(Some(view));
        }
        let result_shape = Shape::from(self.apply(source)?.shape());
        let ndim = shape.len();
        let permute = |order: &[usize]| (0, order.iter().map(|&axis| strides[axis]).collect());
        let (offset, strides) = match self {
            Self::View(View::Slice(_)) => unreachable!("an index list that applies has strides"),
            Self::View(View::Reshape(_)) => match reshape_strides(shape, strides, &result_shape) {
                Some(strides) => (0, strides),
                None => return Ok(None),
            },
            Self::View(View::Permute(order)) => permute(&resolve_axes("permute_dims", order, ndim)?),
            Self::View(View::MoveAxes(from, to)) => {
                let (from, to) = (resolve_axes("moveaxis", from, ndim)?, resolve_axes("moveaxis", to, ndim)?);
                let mut unmoved = (0..ndim).filter(|axis| !from.contains(axis));
                let find_source = |axis| match to.iter().position(|&destination| destination == axis) {
                    Some(index) => from.get(index).copied(),
                    None => unmoved.next(),
                };
                permute(&(0..ndim).filter_map(find_source).collect::<AxisList>())
            }
            Self::View(View::Flip(axes)) => {
                let (mut offset, mut flipped) = (0, StrideList::from(strides));
                for axis in axes.resolve("flip", ndim)? {
                    offset += shape[axis].saturating_sub(1) as i64 * strides[axis];
                    flipped[axis] = -strides[axis];
                }
                (offset, flipped)
            }
            Self::Broadcast(_) => (0, broadcast_strides(shape, strides, result_shape.len())),
            Self::Diagonal(result_axes) => {
                let groups = group_diagonal_axes(result_axes, shape)?;
                (0, groups.iter().map(|group| group.iter().map(|&axis| strides[axis]).sum()).collect())
            }
            Self::Part(part) => (*part as i64, strides.iter().map(|stride| stride.saturating_mul(2)).collect()),
        };
        Ok(Some(StridedView { offset, shape: result_shape, strides }))
    }
}

/// The layout of a view relative to its source, in its own elements.
#[derive(Default)]
pub(super) struct StridedView {
    pub offset: i64,
    pub shape: Shape,
    pub strides: StrideList,
}

/// For each axis of a diagonal view, the axes of `shape` that map to it.
fn group_diagonal_axes(result_axes: &[usize], shape: &[usize]) -> Result<Vec<AxisList>> {
    let find_group = |result_axis| (0..result_axes.len()).filter(|&axis| result_axes[axis] == result_axis).collect();
    let groups: Vec<AxisList> = (0..).map(find_group).take_while(|group: &AxisList| !group.is_empty()).collect();
    ensure!(
        result_axes.len() == shape.len()
            && result_axes.iter().all(|&result_axis| result_axis < groups.len())
            && groups.iter().all(|group| group.iter().all(|&axis| shape[axis] == shape[group[0]])),
        Shape,
        "diagonal: the result axes {result_axes:?} do not describe a diagonal of shape {shape:?}"
    );
    Ok(groups)
}

/// The strides aligned to the last of `ndim` axes, with 0 on each axis that can broadcast.
pub(super) fn broadcast_strides(shape: &[usize], strides: &[i64], ndim: usize) -> StrideList {
    let source_strides = shape.iter().zip(strides).map(|(&extent, &stride)| if extent == 1 { 0 } else { stride });
    repeat_n(0, ndim.saturating_sub(shape.len())).chain(source_strides).collect()
}

/// The selection of an index list, without the axes that index arrays cover. `None` only if the list is invalid.
pub(super) fn slice_strides(subscripts: &[Subscript], shape: &[usize], strides: &[i64]) -> Option<StridedView> {
    let mut view = StridedView::default();
    for (subscript, axes) in zip_source_axes(subscripts, shape.len()) {
        let (extents, strides) = (shape.get(axes.clone())?, strides.get(axes)?);
        match *subscript {
            Subscript::At(index) => view.offset += wrap_index(index, extents[0])? as i64 * strides[0],
            Subscript::Range { start, stop, step } => {
                let (first, count) = resolve_range(start, stop, step, extents[0]).ok()?;
                view.offset += first as i64 * strides[0];
                view.shape.push(count);
                view.strides.push(if count > 1 { strides[0] * step as i64 } else { 0 });
            }
            Subscript::NewAxis => {
                view.shape.push(1);
                view.strides.push(0);
            }
            Subscript::Ellipsis => {
                view.shape.extend_from_slice_copy(extents);
                view.strides.extend_from_slice_copy(strides);
            }
            Subscript::Array(_) => {}
        }
    }
    Some(view)
}

/// The strides of the same elements in `new_shape`, if all the axes that it merges are evenly spaced.
fn reshape_strides(shape: &[usize], strides: &[i64], new_shape: &[usize]) -> Option<StrideList> {
    let mut new_strides = packed_strides(new_shape);
    if new_shape.contains(&0) {
        return Some(new_strides);
    }
    let mut old_axes = shape.iter().copied().zip(strides.iter().copied()).filter(|&(extent, _)| extent != 1).rev();
    // The part of the current old axis that no new axis has covered yet.
    let (mut remaining_extent, mut stride) = (1, 0);
    for (&extent, new_stride) in new_shape.iter().zip(&mut new_strides).filter(|(extent, _)| **extent != 1).rev() {
        if remaining_extent == 1 {
            (remaining_extent, stride) = old_axes.next()?;
        }
        while remaining_extent % extent != 0 {
            let (outer_extent, outer_stride) = old_axes.next()?;
            if outer_stride != stride * remaining_extent as i64 {
                return None;
            }
            remaining_extent *= outer_extent;
        }
        *new_stride = stride;
        (remaining_extent, stride) = (remaining_extent / extent, stride * extent as i64);
    }
    Some(new_strides)
}
