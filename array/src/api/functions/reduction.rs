//! Sums, products, moments and logical reductions.

use std::sync::{Arc, LazyLock};

use triga_core::{DType, Element, Kind, Result};

use super::product::Products;
use super::variance::Dispersion;
use crate::api::arguments::AxisList;
use crate::api::ops::{Op, Summable};
use crate::ir::dtype::{check_count_fits, default_dtype, default_integer, default_real, is_integer, round_to_constant};
use crate::ir::{Constant, Custom, Function, NodeRef};
use crate::{Array, Axes, DynArray, Inexact};

/// The axes of one array that a reduction removes.
pub(crate) struct ReductionAxes {
    pub axes: AxisList,
    /// The number of input elements per result element.
    pub count: usize,
    keeps_dims: bool,
}

impl ReductionAxes {
    pub fn new(operation: &str, array: &DynArray, axes: &Axes) -> Result<Self> {
        let resolved = axes.resolve(operation, array.ndim())?;
        let count = resolved.iter().fold(1, |count: usize, &axis| count.saturating_mul(array.shape()[axis]));
        Ok(Self { axes: resolved, count, keeps_dims: axes.keeps_dims() })
    }

    /// Removes the reduced axes from `result`, unless `keepdims` was requested.
    #[track_caller]
    pub fn finish(&self, result: NodeRef) -> DynArray {
        DynArray(if self.keeps_dims { result } else { result.remove_axes(&self.axes) })
    }

    #[track_caller]
    pub fn sum(&self, node: &NodeRef) -> NodeRef {
        node.reduce(Op::Add, round_to_constant(node.dtype(), 0.0), &self.axes)
    }

    #[track_caller]
    fn mean(&self, node: &NodeRef) -> Result<NodeRef> {
        static DIVISIONS: LazyLock<[Arc<Custom>; 2]> =
            LazyLock::new(|| [DType::Complex32, DType::Complex64].map(define_division_by_real));
        let dtype = node.dtype();
        let divide = match dtype {
            DType::Complex32 => Function::from(&DIVISIONS[0]),
            DType::Complex64 => Function::from(&DIVISIONS[1]),
            _ => Op::Divide.into(),
        };
        NodeRef::map(divide, dtype, [self.sum(node).into(), round_to_constant(dtype.real(), self.count as f64).into()])
    }
}

/// Divides each part separately, so that a NaN in one part does not propagate to the other.
fn define_division_by_real(complex: DType) -> Arc<Custom> {
    let [real, imaginary] = ["z.x", "z.y"].map(|part| Op::Divide.wgsl(complex.real(), &[part, "count"]));
    let body = format!("return vec2({real}, {imaginary});");
    Custom::new("divide", &[("z", complex), ("count", complex.real())], complex, &body)
}

impl DynArray {
    /// As [`Array::sum`], but booleans and integers below 64 bits are first widened to the device's default integer.
    #[track_caller]
    pub fn sum(&self) -> Result<Self> {
        self.sum_axis(..)
    }

    /// As [`Array::sum_axis`], widened as in [`sum`](Self::sum).
    #[track_caller]
    pub fn sum_axis(&self, axes: impl Into<Axes>) -> Result<Self> {
        self.sum_as(None, axes)
    }

    /// As [`sum_axis`](Self::sum_axis), but works in `dtype` if there is one.
    #[track_caller]
    pub fn sum_as(&self, dtype: impl Into<Option<DType>>, axes: impl Into<Axes>) -> Result<Self> {
        self.cast_to_accumulator(dtype.into())?.reduce_with_op("sum", Op::Add, 0.0, &axes.into())
    }

    /// As [`Array::prod`], widened as in [`sum`](Self::sum).
    #[track_caller]
    pub fn prod(&self) -> Result<Self> {
        self.prod_axis(..)
    }

    /// As [`Array::prod_axis`], widened as in [`sum`](Self::sum).
    #[track_caller]
    pub fn prod_axis(&self, axes: impl Into<Axes>) -> Result<Self> {
        self.prod_as(None, axes)
    }

    /// As [`prod_axis`](Self::prod_axis), but works in `dtype` if there is one.
    #[track_caller]
    pub fn prod_as(&self, dtype: impl Into<Option<DType>>, axes: impl Into<Axes>) -> Result<Self> {
        let (factors, reduction) =
            (self.cast_to_accumulator(dtype.into())?, ReductionAxes::new("prod", self, &axes.into())?);
        Ok(reduction.finish(Products::Total { axes: &reduction.axes }.compute(&factors.0)?))
    }

    /// As [`Array::mean`]. Booleans and integers are first converted to the device's default real type.
    #[track_caller]
    pub fn mean(&self) -> Result<Self> {
        self.mean_axis(..)
    }

    /// As [`Array::mean_axis`], converted as in [`mean`](Self::mean).
    #[track_caller]
    pub fn mean_axis(&self, axes: impl Into<Axes>) -> Result<Self> {
        let reduction = ReductionAxes::new("mean", self, &axes.into())?;
        Ok(reduction.finish(reduction.mean(&self.cast_to_inexact())?))
    }

    /// As [`Array::var`], converted as in [`mean`](Self::mean).
    #[track_caller]
    pub fn var(&self, correction: f64) -> Result<Self> {
        self.var_axis(.., correction)
    }

    /// As [`Array::var_axis`], converted as in [`mean`](Self::mean).
    #[track_caller]
    pub fn var_axis(&self, axes: impl Into<Axes>, correction: f64) -> Result<Self> {
        let reduction = ReductionAxes::new("var", self, &axes.into())?;
        Ok(reduction.finish(Dispersion::Variance.compute(&self.cast_to_inexact(), &reduction, correction)?))
    }

    /// As [`Array::std`], converted as in [`mean`](Self::mean).
    #[track_caller]
    pub fn std(&self, correction: f64) -> Result<Self> {
        self.std_axis(.., correction)
    }

    /// As [`Array::std_axis`], converted as in [`mean`](Self::mean).
    #[track_caller]
    pub fn std_axis(&self, axes: impl Into<Axes>, correction: f64) -> Result<Self> {
        let reduction = ReductionAxes::new("std", self, &axes.into())?;
        Ok(reduction.finish(Dispersion::StandardDeviation.compute(&self.cast_to_inexact(), &reduction, correction)?))
    }

    /// As [`Array::all`].
    #[track_caller]
    pub fn all(&self) -> Result<Self> {
        self.all_axis(..)
    }

    /// As [`Array::all_axis`].
    #[track_caller]
    pub fn all_axis(&self, axes: impl Into<Axes>) -> Result<Self> {
        Self(self.0.cast(DType::Bool)).reduce_with_op("all", Op::LogicalAnd, 1.0, &axes.into())
    }

    /// As [`Array::any`].
    #[track_caller]
    pub fn any(&self) -> Result<Self> {
        self.any_axis(..)
    }

    /// As [`Array::any_axis`].
    #[track_caller]
    pub fn any_axis(&self, axes: impl Into<Axes>) -> Result<Self> {
        Self(self.0.cast(DType::Bool)).reduce_with_op("any", Op::LogicalOr, 0.0, &axes.into())
    }

    /// As [`Array::count_nonzero`], in the device's default integer type.
    #[track_caller]
    pub fn count_nonzero(&self) -> Result<Self> {
        self.count_nonzero_axis(..)
    }

    /// As [`Array::count_nonzero_axis`], in the device's default integer type.
    #[track_caller]
    pub fn count_nonzero_axis(&self, axes: impl Into<Axes>) -> Result<Self> {
        self.count_nonzero_as(default_integer(self.device()), &axes.into())
    }

    #[track_caller]
    fn count_nonzero_as(&self, index_dtype: DType, axes: &Axes) -> Result<Self> {
        let reduction = ReductionAxes::new("count_nonzero", self, axes)?;
        check_count_fits("count_nonzero", reduction.count, index_dtype)?;
        let counter = if u32::try_from(reduction.count).is_ok() { DType::U32 } else { index_dtype };
        Ok(reduction.finish(reduction.sum(&self.0.cast(DType::Bool).cast(counter)).cast(index_dtype)))
    }

    #[track_caller]
    fn reduce_with_op(&self, operation: &str, op: Op, identity: f64, axes: &Axes) -> Result<Self> {
        self.reduce_with(operation, op.into(), round_to_constant(self.dtype(), identity), axes)
    }

    #[track_caller]
    pub(super) fn reduce_with(
        &self,
        operation: &str,
        function: Function,
        identity: Constant,
        axes: &Axes,
    ) -> Result<Self> {
        let reduction = ReductionAxes::new(operation, self, axes)?;
        Ok(reduction.finish(self.0.reduce(function, identity, &reduction.axes)))
    }

    /// Casts to `requested`, or by default to the accumulator type of sums and products.
    #[track_caller]
    pub(crate) fn cast_to_accumulator(&self, requested: Option<DType>) -> Result<Self> {
        match (requested, self.dtype()) {
            (Some(requested), actual) if requested != actual => self.astype(requested),
            (None, DType::Bool) => self.astype(default_integer(self.device())),
            (None, actual) if is_integer(actual) && actual.size() < 8 => {
                self.astype(default_dtype(self.device(), actual.kind()))
            }
            _ => Ok(self.clone()),
        }
    }

    #[track_caller]
    pub(crate) fn cast_to_inexact(&self) -> NodeRef {
        self.0.cast(if self.dtype().kind() < Kind::Real { default_real(self.device()) } else { self.dtype() })
    }
}

impl<T: Summable> Array<T> {
    /// The sum of all elements, as a 0-d array. It is as accurate as a pairwise sum.
    ///
    /// 8- and 16-bit integers widen and booleans are counted, as [`Summable`] says. Wider integers wrap in `T`, as in
    /// `+`; a [`cast`](Self::cast) to 64 bits first costs no extra pass.
    #[track_caller]
    pub fn sum(&self) -> Array<T::Total> {
        self.sum_axis(..)
    }

    /// The sums along some axes.
    ///
    /// ```
    /// use triga::{Array, keepdims};
    ///
    /// let x = Array::<i32>::iota(&triga::best()?, [2, 3])?;
    /// assert_eq!(x.sum_axis(-1).to_vec()?, [3, 12]);
    /// assert_eq!(x.sum_axis([0, 1]).item()?, 15);
    /// assert_eq!(x.sum_axis(keepdims(0)).shape(), [1, 3]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn sum_axis(&self, axes: impl Into<Axes>) -> Array<T::Total> {
        Array::from_result_or_panic(match T::DTYPE {
            DType::Bool => self.0.count_nonzero_as(T::Total::DTYPE, &axes.into()),
            _ => self.cast::<T::Total>().0.sum_as(T::Total::DTYPE, axes),
        })
    }

    /// The product of all elements, as a 0-d array of the type of a [`sum`](Self::sum).
    #[track_caller]
    pub fn prod(&self) -> Array<T::Total> {
        self.prod_axis(..)
    }

    /// The products along some axes.
    #[track_caller]
    pub fn prod_axis(&self, axes: impl Into<Axes>) -> Array<T::Total> {
        Array::from_result_or_panic(self.cast::<T::Total>().0.prod_as(T::Total::DTYPE, axes))
    }
}

impl<T: Inexact> Array<T> {
    /// The mean of all elements, or NaN if there are none.
    #[track_caller]
    pub fn mean(&self) -> Self {
        self.mean_axis(..)
    }

    /// The means along some axes.
    #[track_caller]
    pub fn mean_axis(&self, axes: impl Into<Axes>) -> Self {
        Self::from_result_or_panic(self.0.mean_axis(axes))
    }

    /// The variance of all elements: their squared distances from the mean, divided by their count less `correction`.
    /// That is 0 for a population and 1 for a sample. Unless the divisor is positive, the result is NaN.
    #[track_caller]
    pub fn var(&self, correction: f64) -> Array<T::Part> {
        self.var_axis(.., correction)
    }

    /// The variances along some axes.
    #[track_caller]
    pub fn var_axis(&self, axes: impl Into<Axes>, correction: f64) -> Array<T::Part> {
        Array::from_result_or_panic(self.0.var_axis(axes, correction))
    }

    /// The standard deviation of all elements: the root of [`var`](Self::var).
    #[track_caller]
    pub fn std(&self, correction: f64) -> Array<T::Part> {
        self.std_axis(.., correction)
    }

    /// The standard deviations along some axes.
    #[track_caller]
    pub fn std_axis(&self, axes: impl Into<Axes>, correction: f64) -> Array<T::Part> {
        Array::from_result_or_panic(self.0.std_axis(axes, correction))
    }
}

impl<T: Element> Array<T> {
    /// Whether no element is zero or false.
    #[track_caller]
    pub fn all(&self) -> Array<bool> {
        self.all_axis(..)
    }

    /// [`all`](Self::all), along some axes.
    #[track_caller]
    pub fn all_axis(&self, axes: impl Into<Axes>) -> Array<bool> {
        Array::from_result_or_panic(self.0.all_axis(axes))
    }

    /// Whether some element is neither zero nor false.
    #[track_caller]
    pub fn any(&self) -> Array<bool> {
        self.any_axis(..)
    }

    /// [`any`](Self::any), along some axes.
    #[track_caller]
    pub fn any_axis(&self, axes: impl Into<Axes>) -> Array<bool> {
        Array::from_result_or_panic(self.0.any_axis(axes))
    }

    /// How many elements are neither zero nor false.
    #[track_caller]
    pub fn count_nonzero(&self) -> Array<u32> {
        self.count_nonzero_axis(..)
    }

    /// [`count_nonzero`](Self::count_nonzero), along some axes.
    #[track_caller]
    pub fn count_nonzero_axis(&self, axes: impl Into<Axes>) -> Array<u32> {
        Array::from_result_or_panic(self.0.count_nonzero_as(DType::U32, &axes.into()))
    }
}
