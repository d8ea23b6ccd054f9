//! Sorting, searching and set functions.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use triga::{DynArray, DynOperand, Side, SortOrder};

use super::wrap_arrays;
use crate::arguments::{Input, Operand};
use crate::array::{Array, wrap_array, wrap_array_or_scalar};
use crate::error::{Result, raise};
use crate::pyo3_support::{add_functions, create_record};

macro_rules! define_sorts {
    ($($(#[$doc:meta])* $name:ident = $method:ident, $wrap:expr;)*) => {$(
        $(#[$doc])*
        #[pyfunction]
        #[pyo3(
            signature = (x, /, axis=-1, *, descending=false, stable=true),
            text_signature = "(x, /, axis=-1, *, descending=False, stable=True)"
        )]
        fn $name(py: Python<'_>, x: Input, axis: isize, descending: bool, stable: bool) -> Result<Array> {
            // Every sort is stable.
            let _ = stable;
            let order = if descending { SortOrder::Descending } else { SortOrder::Ascending };
            ($wrap)(&x, py.detach(|| x.$method(axis, order)))
        }
    )*};
}

define_sorts! {
    /// Returns `x` sorted along `axis`, with NaN last. The sort is always stable.
    sort = sort_axis, Input::wrap_in_order;
    /// Returns the indices that sort `x` along `axis`. The sort is always stable.
    argsort = argsort_axis, |_, indices| wrap_array(indices);
}

/// Returns the indices of the nonzero elements, one array per axis. Blocks to find their count.
#[pyfunction]
#[pyo3(signature = (x, /))]
fn nonzero(py: Python<'_>, x: Input) -> Result<Bound<'_, PyTuple>> {
    wrap_arrays(py, py.detach(|| x.nonzero()))
}

/// Converts `operand` to an array. A Python number gets the type that it promotes to with `other`.
fn convert_operand(operand: &Operand, other: &DynArray) -> triga::Result<DynArray> {
    match &operand.value {
        DynOperand::Array(array) => Ok(array.clone()),
        DynOperand::Scalar(number) => {
            let dtype = operand.scalar_dtype.unwrap_or_else(|| number.result_type(other.dtype(), other.device()));
            DynArray::full(other.device(), dtype, [], *number)
        }
    }
}

/// Returns the insertion index in `x1` of each element of `x2`. `x1` is sorted, or the indices `sorter` sort it.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, *, side="left", sorter=None))]
fn searchsorted(py: Python<'_>, x1: Input, x2: Operand, side: &str, sorter: Option<Input>) -> Result<Array> {
    let side = match side {
        "left" => Side::Left,
        "right" => Side::Right,
        _ => raise!(PyValueError, "searchsorted: `side` must be \"left\" or \"right\", not {side:?}"),
    };
    let sorted = sorter.map_or_else(|| Ok(x1.value.clone()), |sorter| x1.gather(&sorter))?;
    wrap_array_or_scalar(py.detach(|| sorted.searchsorted(&convert_operand(&x2, &sorted)?, side)))
}

/// Returns whether each element of `x1` is in `x2`. `invert` negates the result.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, *, invert=false))]
fn isin(py: Python<'_>, x1: Operand, x2: Operand, invert: bool) -> Result<Array> {
    let Some(array) = x1.get_array().or(x2.get_array()) else {
        raise!(PyTypeError, "isin: at least one operand must be an array");
    };
    let found = py.detach(|| convert_operand(&x1, array)?.isin(&convert_operand(&x2, array)?))?;
    wrap_array(if invert { found.logical_not() } else { Ok(found) })
}

/// Returns the distinct elements in ascending order. Blocks to find their count.
#[pyfunction]
#[pyo3(signature = (x, /))]
fn unique_values(py: Python<'_>, x: Input) -> Result<Array> {
    wrap_array(py.detach(|| x.unique_values()))
}

/// Returns `unique_values(x)`, and the number of occurrences of each value.
#[pyfunction]
#[pyo3(signature = (x, /))]
fn unique_counts(py: Python<'_>, x: Input) -> Result<Bound<'_, PyAny>> {
    let (values, counts) = py.detach(|| x.unique_counts())?;
    Ok(create_record(py, "UniqueCounts", (wrap_array(Ok(values))?, wrap_array(Ok(counts))?))?)
}

/// Returns `unique_values(x)`, and the index in those values of each element of `x`.
#[pyfunction]
#[pyo3(signature = (x, /))]
fn unique_inverse(py: Python<'_>, x: Input) -> Result<Bound<'_, PyAny>> {
    let (values, inverse_indices) = py.detach(|| x.unique_inverse())?;
    Ok(create_record(py, "UniqueInverse", (wrap_array(Ok(values))?, wrap_array(Ok(inverse_indices))?))?)
}

/// Returns `unique_values(x)`, the index of each value's first occurrence, the inverse indices, and the counts.
#[pyfunction]
#[pyo3(signature = (x, /))]
fn unique_all(py: Python<'_>, x: Input) -> Result<Bound<'_, PyAny>> {
    let fields = py.detach(|| x.unique_all()).map(|all| vec![all.values, all.indices, all.inverse_indices, all.counts]);
    Ok(create_record(py, "UniqueAll", wrap_arrays(py, fields)?)?)
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module => sort argsort nonzero searchsorted isin);
    add_functions!(module => unique_values unique_counts unique_inverse unique_all);
    Ok(())
}
