//! The same elements in another shape, or repeated to fill a larger one.

use std::borrow::Borrow;
use std::iter::repeat_n;

use triga_core::{Element, Result, ensure, error};

use super::{check_shape, collect_nodes, erase_element_types};
use crate::api::arguments::{resolve_axes, resolve_axis};
use crate::api::typed::wrap_all_or_panic;
use crate::ir::{self, AffineIndexMap, NodeRef, Shape, element_count};
use crate::{Array, AsIsize, DynArray, IntList, IntoShape};

/// The shape that all of `shapes` broadcast to.
///
/// ```
/// assert_eq!(triga::broadcast_shapes([&[3, 1][..], &[4]])?, [3, 4]);
/// # Ok::<(), triga::Error>(())
/// ```
pub fn broadcast_shapes(shapes: impl IntoIterator<Item = impl IntoShape>) -> Result<Vec<usize>> {
    let mut common = Shape::new();
    for shape in shapes.into_iter().map(IntoShape::into_shape) {
        common = ir::broadcast_shapes(&common, &shape).ok_or_else(|| {
            error!(
                Shape,
                "shapes {common:?} and {shape:?} do not broadcast; from the last axis on, extents must be equal or 1"
            )
        })?;
    }
    Ok(common.into_vec())
}

impl DynArray {
    /// As [`Array::reshape`].
    #[track_caller]
    pub fn reshape(&self, shape: impl IntList) -> Result<Self> {
        self.reshape_checked(&infer_shape(&self.0, &shape.into_ints())?)
    }

    /// As [`Array::ravel`].
    #[track_caller]
    pub fn ravel(&self) -> Self {
        Self(self.0.reshape(&[self.len()]))
    }

    /// As [`Array::expand_dims`].
    #[track_caller]
    pub fn expand_dims(&self, axes: impl IntList) -> Result<Self> {
        let axes = axes.into_ints();
        let mut axes = resolve_axes("expand_dims", &axes[..], self.ndim() + axes.len())?;
        let mut shape = Shape::from(self.shape());
        axes.sort_unstable();
        axes.into_iter().for_each(|axis| shape.insert(axis, 1));
        self.reshape_checked(&shape)
    }

    /// As [`Array::squeeze`].
    #[track_caller]
    pub fn squeeze(&self, axes: impl IntList) -> Result<Self> {
        let (shape, axes) = (self.shape(), resolve_axes("squeeze", axes, self.ndim())?);
        if let Some(axis) = axes.iter().find(|&&axis| shape[axis] != 1) {
            return Err(error!(
                Shape,
                "squeeze: axis {axis} of shape {shape:?} does not have extent 1; slice it instead"
            ));
        }
        Ok(Self(self.0.remove_axes(&axes)))
    }

    /// As [`Array::broadcast_to`].
    #[track_caller]
    pub fn broadcast_to(&self, shape: impl IntoShape) -> Result<Self> {
        let shape = shape.into_shape();
        ensure!(
            ir::broadcast_shapes(self.shape(), &shape).as_ref() == Some(&shape),
            Shape,
            "broadcast_to: shape {:?} does not broadcast to {shape:?}; from the last axis on, its extents must be equal \
             to those or 1",
            self.shape()
        );
        check_shape(self.device(), &shape)?;
        Ok(Self(self.0.broadcast(&shape)))
    }

    /// As [`Array::broadcast_arrays`].
    #[track_caller]
    pub fn broadcast_arrays(arrays: impl IntoIterator<Item = impl AsRef<Self>>) -> Result<Vec<Self>> {
        let (arrays, mut results) = (collect_nodes(arrays), Vec::new());
        let shape = broadcast_shapes(arrays.iter().map(|array| array.shape()))?;
        for array in arrays {
            results.push(Self(array).broadcast_to(&shape)?);
        }
        Ok(results)
    }

    /// As [`Array::tile`].
    #[track_caller]
    pub fn tile(&self, counts: impl IntoShape) -> Result<Self> {
        let (mut shape, mut counts) = (Shape::from(self.shape()), counts.into_shape());
        let ndim = shape.len().max(counts.len());
        for list in [&mut shape, &mut counts] {
            list.splice(..0, repeat_n(1, ndim - list.len()));
        }
        self.reshape_checked(&shape)?.repeat_axes(&counts, RepeatMode::WholeAxis)
    }

    /// As [`Array::repeat`].
    #[track_caller]
    pub fn repeat(&self, count: usize, axis: impl AsIsize) -> Result<Self> {
        let mut counts = Shape::from_iter(repeat_n(1, self.ndim()));
        counts[resolve_axis("repeat", axis, self.ndim())?] = count;
        self.repeat_axes(&counts, RepeatMode::EachElement)
    }

    #[track_caller]
    fn reshape_checked(&self, shape: &[usize]) -> Result<Self> {
        check_shape(self.device(), shape)?;
        Ok(Self(self.0.reshape(shape)))
    }

    /// Multiplies each extent by its count, through a view that has an axis for the repetitions next to each source
    /// axis.
    #[track_caller]
    fn repeat_axes(&self, counts: &[usize], mode: RepeatMode) -> Result<Self> {
        let shape: Shape =
            self.shape().iter().zip(counts).map(|(extent, &count)| extent.saturating_mul(count)).collect();
        if element_count(&shape)? == 0 {
            return Ok(Self(
                self.0
                    .view(shape.iter().fold(AffineIndexMap::new(self.ndim()), |view, &extent| view.with_axis(extent))),
            ));
        }
        let mut view = AffineIndexMap::new(self.ndim());
        for (axis, (&extent, &count)) in self.shape().iter().zip(counts).enumerate() {
            let factors = match mode {
                RepeatMode::WholeAxis => [(count, 0), (extent, 1)],
                RepeatMode::EachElement => [(extent, 1), (count, 0)],
            };
            // Leaving out unit axes keeps the view within the limit on axes.
            for (len, step) in factors.into_iter().filter(|&(len, _)| len > 1) {
                view = view.with_axis(len).with_stride(axis, step);
            }
        }
        Ok(Self(self.0.view(view).reshape(&shape)))
    }
}

#[derive(Clone, Copy)]
enum RepeatMode {
    WholeAxis,
    EachElement,
}

impl NodeRef {
    /// The array without `axes`, which have extent 1.
    #[track_caller]
    pub(crate) fn remove_axes(&self, axes: &[usize]) -> Self {
        let kept = (0..self.shape().len()).filter(|axis| !axes.contains(axis));
        self.reshape(&kept.map(|axis| self.shape()[axis]).collect::<Shape>())
    }
}

/// Converts `requested` to a shape, replacing a -1 by the extent that preserves the element count of `node`.
fn infer_shape(node: &NodeRef, requested: &[isize]) -> Result<Shape> {
    let inferred_axis = requested.iter().position(|&extent| extent == -1);
    ensure!(
        requested.iter().filter(|&&extent| extent < 0).count() == usize::from(inferred_axis.is_some()),
        Shape,
        "reshape: {requested:?} is not a shape; one extent may be -1, and no other may be negative"
    );
    let mut shape: Shape = requested.iter().map(|extent| extent.unsigned_abs()).collect();
    let len = element_count(node.shape())?;
    if let Some(axis) = inferred_axis {
        let known_count = element_count(&shape)?;
        ensure!(
            known_count > 0,
            Shape,
            "reshape: the -1 in {requested:?} is ambiguous because another extent is 0; specify it"
        );
        shape[axis] = len / known_count;
    }
    ensure!(
        element_count(&shape)? == len,
        Shape,
        "reshape: the {len} elements of shape {:?} do not fill shape {requested:?} exactly",
        node.shape()
    );
    Ok(shape)
}

impl<T: Element> Array<T> {
    /// The same elements in the same row-major order, in another shape. One extent may be -1, and is then inferred.
    ///
    /// ```
    /// let x = triga::Array::<f32>::zeros(&triga::best()?, 12)?;
    /// let rows: usize = 3;
    /// assert_eq!(x.reshape([2, 6]).shape(), [2, 6]);
    /// assert_eq!(x.reshape((rows, -1)).shape(), [3, 4]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn reshape(&self, shape: impl IntList) -> Self {
        Self::from_result_or_panic(self.0.reshape(shape))
    }

    /// The elements in row-major order, along one axis.
    #[track_caller]
    pub fn ravel(&self) -> Self {
        Self::from_dyn(self.0.ravel())
    }

    /// The array with new axes of extent 1, at the given positions in the result.
    #[track_caller]
    pub fn expand_dims(&self, axes: impl IntList) -> Self {
        Self::from_result_or_panic(self.0.expand_dims(axes))
    }

    /// The array without the given axes, which must have extent 1.
    #[track_caller]
    pub fn squeeze(&self, axes: impl IntList) -> Self {
        Self::from_result_or_panic(self.0.squeeze(axes))
    }

    /// The array repeated along its unit axes, and along new leading ones, to fill `shape`.
    #[track_caller]
    pub fn broadcast_to(&self, shape: impl IntoShape) -> Self {
        Self::from_result_or_panic(self.0.broadcast_to(shape))
    }

    /// The arrays, each in the shape that they all broadcast to.
    #[track_caller]
    pub fn broadcast_arrays(arrays: impl IntoIterator<Item = impl Borrow<Self>>) -> Vec<Self> {
        wrap_all_or_panic(DynArray::broadcast_arrays(erase_element_types(arrays)))
    }

    /// The whole array, repeated `counts` times along each axis. The counts align with the last axes.
    #[track_caller]
    pub fn tile(&self, counts: impl IntoShape) -> Self {
        Self::from_result_or_panic(self.0.tile(counts))
    }

    /// Each element `count` times in a row along `axis`.
    ///
    /// ```
    /// let x = triga::Array::from_slice(&triga::best()?, &[1, 2])?;
    /// assert_eq!(x.repeat(2, 0).to_vec()?, [1, 1, 2, 2]);
    /// assert_eq!(x.tile(2).to_vec()?, [1, 2, 1, 2]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn repeat(&self, count: usize, axis: impl AsIsize) -> Self {
        Self::from_result_or_panic(self.0.repeat(count, axis))
    }
}
