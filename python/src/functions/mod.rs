//! The functions of the Array API standard, Triga's extensions, and `eval`.

mod creation;
mod elementwise;
mod extensions;
mod manipulation;
mod products;
mod reductions;
mod searching;

pub use products::multiply_matrices;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use smallvec::SmallVec;
use triga::DynArray;

use crate::array::{Array, wrap_array};
use crate::error::{Result, get_type_name, raise};
use crate::pyo3_support::{add_functions, is_sequence};
use crate::scalar::try_extract_scalar;

/// The maximum container depth for `eval`, which stops the recursion into a list that contains itself.
const MAX_DEPTH: usize = 64;

/// Starts evaluating `arrays`, without waiting. Arrays that are evaluated together share kernels.
///
/// The arrays may be nested in tuples, lists and dicts. Numbers and `None` are ignored.
#[pyfunction]
#[pyo3(signature = (*arrays))]
fn eval(arrays: &Bound<'_, PyTuple>) -> Result {
    let mut values = SmallVec::new();
    arrays.iter_borrowed().try_for_each(|item| collect_arrays(&item, 0, &mut values))?;
    Ok(arrays.py().detach(|| triga::eval(&values[..]))?)
}

fn collect_arrays(object: &Bound<'_, PyAny>, depth: usize, values: &mut SmallVec<DynArray, 8>) -> Result {
    if let Ok(array) = object.cast_exact::<Array>() {
        values.extend(array.get().get_unshared_base(object.py()));
    } else if depth > MAX_DEPTH {
        raise!(PyValueError, "eval: the containers nest more than {MAX_DEPTH} deep");
    } else if is_sequence(object) {
        object.try_iter()?.try_for_each(|item| collect_arrays(&item?, depth + 1, values))?;
    } else if let Ok(dict) = object.cast::<PyDict>() {
        collect_arrays(&dict.values(), depth, values)?;
    } else if !object.is_none() && try_extract_scalar(object)?.is_none() {
        raise!(
            PyTypeError,
            "eval: expected arrays, or tuples, lists or dicts of arrays, not {}",
            get_type_name(object)
        );
    }
    Ok(())
}

/// Wraps each array of `result` with `wrap_array`, and returns a tuple.
fn wrap_arrays(py: Python<'_>, result: triga::Result<Vec<DynArray>>) -> Result<Bound<'_, PyTuple>> {
    Ok(PyTuple::new(py, result?.into_iter().map(|value| wrap_array(Ok(value))).collect::<Result<Vec<_>>>()?)?)
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module => eval);
    extensions::register_items(module)?;
    creation::register_items(module)?;
    elementwise::register_items(module)?;
    manipulation::register_items(module)?;
    products::register_items(module)?;
    reductions::register_items(module)?;
    searching::register_items(module)
}
