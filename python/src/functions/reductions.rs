//! Reductions, scans and differences.

use pyo3::prelude::*;
use triga::aliasing::{StridedShape, Strides};
use triga::{Along, Axes, DynArray};

use crate::arguments::{Count, Input, Ints, to_reduction_axes};
use crate::array::{Array, wrap_array, wrap_array_or_scalar};
use crate::dtype::{DTypeArgument, to_triga_dtype};
use crate::error::Result;
use crate::pyo3_support::add_functions;

/// Wraps the result of `reduce`. The remaining axes keep their memory order, as in NumPy.
pub fn reduce_in_order(x: &Input, axes: Axes, reduce: impl FnOnce(Axes) -> triga::Result<DynArray>) -> Result<Array> {
    let result = reduce(axes.clone())?;
    let strides = Strides::for_reduction(x.get_geometry(), &axes, result.shape())?;
    Ok(wrap_array_or_scalar(Ok(result))?.with_strides(strides))
}

/// Wraps the result of `reduce` as C-contiguous, for the reductions whose result NumPy allocates in that order.
fn reduce_contiguous(_: &Input, axes: Axes, reduce: impl FnOnce(Axes) -> triga::Result<DynArray>) -> Result<Array> {
    wrap_array_or_scalar(reduce(axes))
}

macro_rules! define_reductions {
    ($($(#[$doc:meta])* $name:ident = $reduce:ident($method:ident);)*) => {$(
        $(#[$doc])*
        #[pyfunction]
        #[pyo3(signature = (x, /, axis=None, *, keepdims=false))]
        fn $name(x: Input, axis: Option<Ints>, keepdims: bool) -> Result<Array> {
            $reduce(&x, to_reduction_axes(axis, keepdims), |axes| x.$method(axes))
        }
    )*};
}

define_reductions! {
    /// Returns the minimum along `axis`, or NaN where any element is NaN.
    min = reduce_in_order(min_axis);
    /// Returns the maximum along `axis`, or NaN where any element is NaN.
    max = reduce_in_order(max_axis);
    /// Returns the index of the first minimum along `axis`.
    argmin = reduce_contiguous(argmin_axis);
    /// Returns the index of the first maximum along `axis`.
    argmax = reduce_contiguous(argmax_axis);
    /// Returns the arithmetic mean along `axis`.
    mean = reduce_in_order(mean_axis);
    /// Returns whether all elements along `axis` are nonzero.
    all = reduce_in_order(all_axis);
    /// Returns whether any element along `axis` is nonzero.
    any = reduce_in_order(any_axis);
    /// Returns the number of nonzero elements along `axis`.
    count_nonzero = reduce_in_order(count_nonzero_axis);
}

/// Wraps `result` as a new array in the memory order of an elementwise function of `source`.
fn wrap_like_elementwise(source: StridedShape<'_>, result: DynArray) -> Result<Array> {
    let strides = match source.strides.is_row_major() || source.shape.len() != result.ndim() {
        true => Strides::default(),
        false => Strides::for_elementwise([source], result.shape()),
    };
    Ok(wrap_array(Ok(result))?.with_strides(strides))
}

macro_rules! define_accumulations {
    ($($word:literal: $name:ident = $method:ident, $cumulative:ident = $cumulative_method:ident;)*) => {$(
        #[doc = concat!("Returns the ", $word, " along `axis`. Small integers are widened unless `dtype` is given.")]
        #[pyfunction]
        #[pyo3(signature = (x, /, axis=None, *, dtype=None, keepdims=false))]
        fn $name(x: Input, axis: Option<Ints>, dtype: Option<DTypeArgument>, keepdims: bool) -> Result<Array> {
            reduce_in_order(&x, to_reduction_axes(axis, keepdims), |axes| x.$method(to_triga_dtype(dtype), axes))
        }

        #[doc = concat!("Returns the cumulative ", $word, " along `axis`.")]
        #[pyfunction]
        #[pyo3(signature = (x, /, axis=None, *, dtype=None, include_initial=false))]
        fn $cumulative(
            x: Input,
            axis: Option<isize>,
            dtype: Option<DTypeArgument>,
            include_initial: bool,
        ) -> Result<Array> {
            let along = Along::from(axis);
            let along = if include_initial { along.include_initial() } else { along };
            let result = x.$cumulative_method(to_triga_dtype(dtype), along)?;
            wrap_like_elementwise(x.get_geometry(), result)
        }
    )*};
}

define_accumulations! {
    "sums": sum = sum_as, cumulative_sum = cumulative_sum_as;
    "products": prod = prod_as, cumulative_prod = cumulative_prod_as;
}

/// Returns the variance along `axis`. The divisor is the element count minus `correction`.
#[pyfunction]
#[pyo3(signature = (x, /, axis=None, *, correction=0.0, keepdims=false))]
fn var(x: Input, axis: Option<Ints>, correction: f64, keepdims: bool) -> Result<Array> {
    reduce_in_order(&x, to_reduction_axes(axis, keepdims), |axes| x.var_axis(axes, correction))
}

/// Returns the standard deviation along `axis`: the square root of `var`.
#[pyfunction(name = "std")]
#[pyo3(signature = (x, /, axis=None, *, correction=0.0, keepdims=false))]
fn standard_deviation(x: Input, axis: Option<Ints>, correction: f64, keepdims: bool) -> Result<Array> {
    reduce_in_order(&x, to_reduction_axes(axis, keepdims), |axes| x.std_axis(axes, correction))
}

/// Returns the `n`-th forward difference along `axis`.
#[pyfunction]
#[pyo3(
    signature = (x, /, *, axis=-1, n=Count(1), prepend=None, append=None),
    text_signature = "(x, /, *, axis=-1, n=1, prepend=None, append=None)"
)]
fn diff<'py>(
    x: &Bound<'py, Array>,
    axis: isize,
    n: Count,
    prepend: Option<Input>,
    append: Option<Input>,
) -> Result<Bound<'py, Array>> {
    let input: Input = x.extract()?;
    let differences = input.diff_between(prepend.as_deref(), append.as_deref(), n.0, axis)?;
    let strides = match (&prepend, &append) {
        (None, None) if n.0 == 0 => return Ok(x.clone()),
        (None, None) => input.strides.clone(),
        _ => {
            let parts = prepend.iter().chain([&input]).chain(&append).map(Input::get_geometry);
            Strides::for_concatenation(parts, None, differences.shape())?
        }
    };
    let shape = differences.shape().to_vec();
    Ok(Bound::new(x.py(), wrap_like_elementwise(strides.with_shape(&shape), differences)?)?)
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module => min max argmin argmax mean all any count_nonzero);
    add_functions!(module => sum cumulative_sum prod cumulative_prod var standard_deviation diff);
    Ok(())
}
