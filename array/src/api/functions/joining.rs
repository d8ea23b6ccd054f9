//! Concatenation, stacking and splitting.

use std::borrow::Borrow;

use triga_core::{Element, Result, ensure, error};

use super::{collect_nodes, erase_element_types};
use crate::api::arguments::resolve_axis;
use crate::api::ops::result_type;
use crate::api::typed::wrap_all_or_panic;
use crate::ir::{AffineIndexMap, NodeRef, Shape};
use crate::{Array, AsIsize, DynArray, IntList};

impl NodeRef {
    /// The `len` elements from `start` along `axis`.
    #[track_caller]
    pub(crate) fn slice_axis(&self, axis: usize, start: usize, len: usize) -> Self {
        self.view(AffineIndexMap::range(self.shape(), axis, start, len))
    }
}

impl DynArray {
    /// As [`Array::concat`], in the type that the parts promote to.
    #[track_caller]
    pub fn concat(parts: impl IntoIterator<Item = impl AsRef<Self>>, axis: impl AsIsize) -> Result<Self> {
        concat("concat", collect_nodes(parts), axis.as_isize()).map(Self)
    }

    /// As [`Array::concat_flat`], in the type that the parts promote to.
    #[track_caller]
    pub fn concat_flat(parts: impl IntoIterator<Item = impl AsRef<Self>>) -> Result<Self> {
        let mut parts = collect_nodes(parts);
        for part in &mut parts {
            *part = part.reshape(&[part.len()]);
        }
        concat("concat", parts, 0).map(Self)
    }

    /// As [`Array::stack`], in the type that the parts promote to.
    #[track_caller]
    pub fn stack(parts: impl IntoIterator<Item = impl AsRef<Self>>, axis: impl AsIsize) -> Result<Self> {
        stack(collect_nodes(parts), axis.as_isize()).map(Self)
    }

    /// As [`Array::unstack`].
    #[track_caller]
    pub fn unstack(&self, axis: impl AsIsize) -> Result<Vec<Self>> {
        let (axis, mut parts) = (resolve_axis("unstack", axis, self.ndim())?, Vec::new());
        for index in 0..self.shape()[axis] {
            parts.push(Self(self.0.slice_axis(axis, index, 1).remove_axes(&[axis])));
        }
        Ok(parts)
    }

    /// As [`Array::split_at`].
    #[track_caller]
    pub fn split_at(&self, split_indices: impl IntList, axis: impl AsIsize) -> Result<Vec<Self>> {
        let (split_indices, axis) = (split_indices.into_ints(), resolve_axis("split_at", axis, self.ndim())?);
        let (extent, mut start, mut parts) = (self.shape()[axis] as isize, 0, Vec::new());
        for end in split_indices.iter().map(|&index| if index < 0 { index + extent } else { index }).chain([extent]) {
            ensure!(
                (start..=extent).contains(&end),
                Index,
                "split_at: {split_indices:?} must ascend within an axis of {extent}"
            );
            parts.push(Self(self.0.slice_axis(axis, start as usize, (end - start) as usize)));
            start = end;
        }
        Ok(parts)
    }
}

fn get_first_shape(operation: &str, parts: &[NodeRef]) -> Result<Shape> {
    let first = parts.first().ok_or_else(|| error!(Argument, "{operation}: there are no arrays; give at least one"))?;
    Ok(Shape::from(first.shape()))
}

#[track_caller]
pub(super) fn concat(operation: &str, mut parts: Vec<NodeRef>, axis: isize) -> Result<NodeRef> {
    let mut shape = get_first_shape(operation, &parts)?;
    let axis = resolve_axis(operation, axis, shape.len())?;
    shape[axis] = 0;
    for (first, other) in parts.iter().map(|part| (parts[0].shape(), part.shape())) {
        ensure!(
            other.len() == first.len() && other[..axis] == first[..axis] && other[axis + 1..] == first[axis + 1..],
            Shape,
            "{operation}: shapes {first:?} and {other:?} may differ only along axis {axis}"
        );
        shape[axis] = shape[axis].saturating_add(other[axis]);
    }
    let dtype = parts.iter().map(|part| part.dtype()).fold(parts[0].dtype(), result_type);
    // A type that the device lacks is an error here only if promotion led to it; otherwise the parts carry the error.
    if parts.iter().any(|part| part.dtype() != dtype) {
        NodeRef::validate_shape_and_dtype(parts[0].device(), dtype, &shape)?;
    }
    super::check_shape(parts[0].device(), &shape)?;
    for part in &mut parts {
        *part = part.cast(dtype);
    }
    NodeRef::concat(&parts, axis)
}

#[track_caller]
fn stack(mut parts: Vec<NodeRef>, axis: isize) -> Result<NodeRef> {
    let shape = get_first_shape("stack", &parts)?;
    let mut expanded_shape = shape.clone();
    expanded_shape.insert(resolve_axis("stack", axis, shape.len() + 1)?, 1);
    for part in &mut parts {
        ensure!(part.shape() == &shape[..], Shape, "stack: shapes {shape:?} and {:?} must be equal", part.shape());
        *part = part.reshape(&expanded_shape);
    }
    concat("stack", parts, axis)
}

impl<T: Element> Array<T> {
    /// Joins arrays along one of their axes.
    ///
    /// ```
    /// use triga::Array;
    ///
    /// let x = Array::from_slice(&triga::best()?, &[1, 2])?;
    /// assert_eq!(Array::concat([&x, &-&x], 0).to_vec()?, [1, 2, -1, -2]);
    /// assert_eq!(Array::stack([&x, &-&x], 1).to_vec()?, [1, -1, 2, -2]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn concat(parts: impl IntoIterator<Item = impl Borrow<Self>>, axis: impl AsIsize) -> Self {
        Self::from_result_or_panic(DynArray::concat(erase_element_types(parts), axis))
    }

    /// Joins the elements of arrays of any shapes into a 1-D array: NumPy's `concat` with `axis=None`.
    #[track_caller]
    pub fn concat_flat(parts: impl IntoIterator<Item = impl Borrow<Self>>) -> Self {
        Self::from_result_or_panic(DynArray::concat_flat(erase_element_types(parts)))
    }

    /// Joins arrays of one shape along a new axis, which is `axis` of the result.
    #[track_caller]
    pub fn stack(parts: impl IntoIterator<Item = impl Borrow<Self>>, axis: impl AsIsize) -> Self {
        Self::from_result_or_panic(DynArray::stack(erase_element_types(parts), axis))
    }

    /// The subarrays along `axis`, each without that axis.
    #[track_caller]
    pub fn unstack(&self, axis: impl AsIsize) -> Vec<Self> {
        wrap_all_or_panic(self.0.unstack(axis))
    }

    /// The slices between ascending `split_indices` along `axis`. There is one more slice than there are indices.
    #[track_caller]
    pub fn split_at(&self, split_indices: impl IntList, axis: impl AsIsize) -> Vec<Self> {
        wrap_all_or_panic(self.0.split_at(split_indices, axis))
    }
}
