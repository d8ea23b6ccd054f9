//! Selecting elements.

use triga_core::{Element, Result, ensure};

use super::Subscript;
use super::selection::{MaskIndices, Selection};
use crate::api::arguments::resolve_axis;
use crate::api::typed::unwrap_or_panic;
use crate::ir::NodeRef;
use crate::ir::dtype::{choose_index_dtype, require_integers};
use crate::{Array, AsIsize, DynArray, Integer};

impl DynArray {
    /// As [`Array::slice`].
    #[track_caller]
    pub fn slice(&self, subscripts: impl AsRef<[Subscript]>) -> Result<Self> {
        self.select_elements(subscripts.as_ref(), MaskIndices::find(subscripts.as_ref())?)
    }

    /// As [`Array::gather`].
    #[track_caller]
    pub fn gather(&self, indices: &Self) -> Result<Self> {
        self.take_along("gather", indices, 0)
    }

    /// As [`Array::take`].
    #[track_caller]
    pub fn take(&self, indices: &Self, axis: impl AsIsize) -> Result<Self> {
        self.take_along("take", indices, axis.as_isize())
    }

    /// As [`Array::take_along_axis`].
    #[track_caller]
    pub fn take_along_axis(&self, indices: &Self, axis: impl AsIsize) -> Result<Self> {
        let (shape, axis) = (self.shape(), resolve_axis("take_along_axis", axis, self.ndim())?);
        require_integers("take_along_axis", "the indices", indices.dtype())?;
        let is_compatible =
            |(other_axis, (&extent, &other))| other_axis == axis || extent == other || extent == 1 || other == 1;
        ensure!(
            indices.ndim() == shape.len() && shape.iter().zip(indices.shape()).enumerate().all(is_compatible),
            Shape,
            "take_along_axis: indices of shape {:?} must have the axes of shape {shape:?}, and broadcast with it on all \
             but axis {axis}",
            indices.shape()
        );
        let mut index_arrays = Vec::new();
        for (other_axis, &extent) in shape.iter().enumerate() {
            index_arrays.push(if other_axis == axis {
                indices.0.clone()
            } else {
                NodeRef::coordinates(self.device(), choose_index_dtype(extent), shape, other_axis)
            });
        }
        self.0.gather_checked(&index_arrays).map(Self)
    }

    #[track_caller]
    fn select_elements(&self, subscripts: &[Subscript], mask_indices: MaskIndices) -> Result<Self> {
        let selection = Selection::new(&self.0, subscripts, mask_indices)?;
        let selected = selection.select_from(&self.0)?;
        Ok(Self(match selection.build_index_checks()? {
            Some(checks) => selected.with_errors_from(&checks),
            None => selected,
        }))
    }

    #[track_caller]
    fn take_along(&self, operation: &str, indices: &Self, axis: isize) -> Result<Self> {
        require_integers(operation, "the indices", indices.dtype())?;
        let mut subscripts = vec![Subscript::from(..); resolve_axis(operation, axis, self.ndim())?];
        subscripts.push(indices.into());
        self.slice(subscripts)
    }
}

impl<T: Element> Array<T> {
    /// The elements that an index list selects: NumPy's `x[...]`. See [`s!`](crate::s) for the items.
    ///
    /// Nothing is copied: the selection becomes index arithmetic in whatever uses it. A mask, though, waits for the
    /// device to count its elements. An index array that is out of range is an error when the result is read.
    ///
    /// ```
    /// use triga::{Array, s};
    ///
    /// let device = triga::best()?;
    /// let x = Array::<i32>::iota(&device, [3, 4])?;
    /// let columns = Array::from_slice(&device, &[-1, 0])?;
    /// assert_eq!(x.slice(s![1.., &columns]).to_vec()?, [7, 4, 11, 8]);
    /// assert_eq!(x.slice(s![x.greater(8)]).to_vec()?, [9, 10, 11]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn slice(&self, subscripts: impl AsRef<[Subscript]>) -> Self {
        match MaskIndices::find(subscripts.as_ref()) {
            Ok(mask_indices) => Self::from_result_or_panic(self.0.select_elements(subscripts.as_ref(), mask_indices)),
            Err(error) => {
                let placeholder = MaskIndices::placeholder(subscripts.as_ref());
                Self::from_dyn(
                    unwrap_or_panic(self.0.select_elements(subscripts.as_ref(), placeholder)).make_failed_like(error),
                )
            }
        }
    }

    /// The subarrays that `indices` select along the first axis: NumPy's `x[indices]`.
    ///
    /// A negative index counts from the end. One out of range is an error when anything that depends on it is read.
    #[track_caller]
    pub fn gather(&self, indices: &Array<impl Integer>) -> Self {
        Self::from_result_or_panic(self.0.gather(&indices.0))
    }

    /// [`gather`](Self::gather) along any axis, which the axes of `indices` replace.
    #[track_caller]
    pub fn take(&self, indices: &Array<impl Integer>, axis: impl AsIsize) -> Self {
        Self::from_result_or_panic(self.0.take(&indices.0, axis))
    }

    /// From each 1-D slice along `axis`, the elements that the matching slice of `indices` selects.
    ///
    /// ```
    /// use triga::{Array, keepdims};
    ///
    /// let x = Array::from_shape_slice(&triga::best()?, [2, 2], &[3, 8, 9, 1])?;
    /// assert_eq!(x.take_along_axis(&x.argmax_axis(keepdims(1)), 1).to_vec()?, [8, 9]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn take_along_axis(&self, indices: &Array<impl Integer>, axis: impl AsIsize) -> Self {
        Self::from_result_or_panic(self.0.take_along_axis(&indices.0, axis))
    }
}
