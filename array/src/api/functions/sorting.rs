//! Stable sorting, and binary search.

use triga_core::{DType, Element, Result, ensure};

use super::wrap_pair_or_panic;
use crate::api::arguments::{AsIsize, resolve_axis};
use crate::api::ops::{Real, is_signed_with_u64, result_type};
use crate::api::typed::unwrap_or_panic;
use crate::ir::dtype::{self, require_order};
use crate::ir::{Constant, NodeRef, same_device};
use crate::primitives::common::{fits_i64_and_u64, require_vector};
use crate::primitives::sort::{Side, SortOrder, search_sorted, sort_along};
use crate::{Array, DynArray};

impl DynArray {
    /// See [`Array::sort`].
    #[track_caller]
    pub fn sort(&self) -> Result<Self> {
        self.sort_axis(-1, SortOrder::Ascending)
    }

    /// See [`Array::sort_axis`].
    #[track_caller]
    pub fn sort_axis(&self, axis: impl AsIsize, order: SortOrder) -> Result<Self> {
        require_order("sort", self.dtype())?;
        let axis = resolve_axis("sort", axis, self.ndim())?;
        Ok(Self(sort_along(&self.0, axis, order, false).keys))
    }

    /// See [`Array::argsort`]. The indices are of the device's default integer type.
    #[track_caller]
    pub fn argsort(&self) -> Result<Self> {
        self.argsort_axis(-1, SortOrder::Ascending)
    }

    /// See [`Array::argsort_axis`]. The indices are of the device's default integer type.
    #[track_caller]
    pub fn argsort_axis(&self, axis: impl AsIsize, order: SortOrder) -> Result<Self> {
        self.argsort_as(resolve_axis("argsort", axis, self.ndim())?, order, dtype::default_integer(self.device()))
    }

    #[track_caller]
    fn argsort_as(&self, axis: usize, order: SortOrder, index_dtype: DType) -> Result<Self> {
        require_order("argsort", self.dtype())?;
        dtype::check_count_fits("argsort", self.shape()[axis], index_dtype)?;
        let (_, indices) = sort_along(&self.0, axis, order, true).into_pair();
        Ok(Self(indices.cast(index_dtype)))
    }

    /// See [`Array::sort_by_key`].
    #[track_caller]
    pub fn sort_by_key(&self, values: &Self) -> Result<(Self, Self)> {
        self.sort_by_key_axis(values, -1, SortOrder::Ascending)
    }

    /// See [`Array::sort_by_key_axis`].
    #[track_caller]
    pub fn sort_by_key_axis(&self, values: &Self, axis: impl AsIsize, order: SortOrder) -> Result<(Self, Self)> {
        const NAME: &str = "sort_by_key";
        let (shape, axis) = (self.shape(), resolve_axis(NAME, axis, self.ndim())?);
        require_order(NAME, self.dtype())?;
        same_device(NAME, self.device(), values.device())?;
        ensure!(
            values.shape().starts_with(shape),
            Shape,
            "{NAME}: the shape of the values, {:?}, must start with that of the keys, {shape:?}",
            values.shape()
        );
        let (keys, indices) = sort_along(&self.0, axis, order, true).into_pair();
        let coordinate = |other_axis| NodeRef::coordinates(self.device(), DType::U32, shape, other_axis);
        let mut coordinates: Vec<_> = (0..shape.len()).map(coordinate).collect();
        coordinates[axis] = indices;
        Ok((Self(keys), Self(values.0.gather(&coordinates)?)))
    }

    /// See [`Array::searchsorted`]. The two types are promoted, but integers are always compared exactly. The indices
    /// are of the default integer type.
    #[track_caller]
    pub fn searchsorted(&self, values: &Self, side: Side) -> Result<Self> {
        self.searchsorted_as(values, side, dtype::default_integer(self.device()))
    }

    #[track_caller]
    fn searchsorted_as(&self, values: &Self, side: Side, index_dtype: DType) -> Result<Self> {
        const NAME: &str = "searchsorted";
        let is_mixed = is_signed_with_u64(self.dtype(), values.dtype());
        let dtype = match self.dtype() {
            DType::U64 if is_mixed => DType::U64,
            _ if is_mixed => DType::I64,
            sorted_dtype => result_type(sorted_dtype, values.dtype()),
        };
        dtype::require_order(NAME, dtype)?;
        require_vector(NAME, "the sorted array", &self.0)?;
        same_device(NAME, self.device(), values.device())?;
        dtype::check_count_fits(NAME, self.len() + 1, index_dtype)?;
        let mut indices = search_sorted(&self.0.cast(dtype), &values.0.cast(dtype), side);
        if is_mixed {
            // The other values are below every u64, or above every signed integer.
            let out_of_range_index = Constant::from_element(if dtype == DType::U64 { 0 } else { self.len() as u32 });
            indices = indices.select_where(&fits_i64_and_u64(&values.0)?, out_of_range_index)?;
        }
        Ok(Self(indices.cast(index_dtype)))
    }
}

impl<T: Real> Array<T> {
    /// Sorts along the last axis, smallest first. The sort is stable, the two zeros are equal, and NaN goes last.
    ///
    /// ```
    /// use triga::{Array, SortOrder};
    ///
    /// let x = Array::from_slice(&triga::best()?, &[3, 1, 2, 1])?;
    /// assert_eq!(x.sort().to_vec()?, [1, 1, 2, 3]);
    /// assert_eq!(x.argsort_axis(0, SortOrder::Descending).to_vec()?, [0, 2, 1, 3]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If the array has no axes.
    #[track_caller]
    pub fn sort(&self) -> Self {
        Self::from_result_or_panic(self.0.sort())
    }

    /// Sorts along `axis`, in either direction.
    ///
    /// # Panics
    ///
    /// If there is no such axis.
    #[track_caller]
    pub fn sort_axis(&self, axis: impl AsIsize, order: SortOrder) -> Self {
        Self::from_result_or_panic(self.0.sort_axis(axis, order))
    }

    /// The indices along the last axis that would [`sort`](Self::sort) the array.
    #[track_caller]
    pub fn argsort(&self) -> Array<u32> {
        self.argsort_axis(-1, SortOrder::Ascending)
    }

    /// The indices along `axis` that would [sort](Self::sort_axis) the array.
    #[track_caller]
    pub fn argsort_axis(&self, axis: impl AsIsize, order: SortOrder) -> Array<u32> {
        Array::from_result_or_panic(self.0.argsort_as(
            unwrap_or_panic(resolve_axis("argsort", axis, self.ndim())),
            order,
            DType::U32,
        ))
    }

    /// [Sorts](Self::sort) these keys, and moves `values` with them. The values may have further axes after the keys'.
    #[track_caller]
    pub fn sort_by_key<V: Element>(&self, values: &Array<V>) -> (Self, Array<V>) {
        self.sort_by_key_axis(values, -1, SortOrder::Ascending)
    }

    /// [Sorts](Self::sort_axis) these keys along one of their axes, and moves `values` with them.
    ///
    /// # Panics
    ///
    /// If there is no such axis, or the shape of `values` does not start with that of the keys.
    #[track_caller]
    pub fn sort_by_key_axis<V: Element>(
        &self,
        values: &Array<V>,
        axis: impl AsIsize,
        order: SortOrder,
    ) -> (Self, Array<V>) {
        wrap_pair_or_panic(self.0.sort_by_key_axis(&values.0, axis, order))
    }

    /// For each of `values`, the index at which inserting it would keep this [sorted](Self::sort) vector sorted.
    ///
    /// # Panics
    ///
    /// Unless this array has one axis.
    #[track_caller]
    pub fn searchsorted(&self, values: &Self, side: Side) -> Array<u32> {
        Array::from_result_or_panic(self.0.searchsorted_as(&values.0, side, DType::U32))
    }
}
