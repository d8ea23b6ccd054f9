//! Conversion between `Scalar` and Python's or NumPy's numbers.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt};
use triga::{Complex64, DType, Scalar};

use crate::buffer::HostArray;
use crate::error::Result;

/// Converts `object` to a `Scalar`, or returns `None` if it is not a number.
pub fn try_extract_scalar(object: &Bound<'_, PyAny>) -> Result<Option<Scalar>> {
    Ok(Some(if let Ok(real) = object.cast::<PyFloat>() {
        Scalar::Real(real.value())
    } else if let Ok(boolean) = object.cast_exact::<PyBool>() {
        Scalar::Bool(boolean.is_true())
    } else if object.is_instance_of::<PyInt>() {
        // An integer beyond `i128` fits no integer element type, so it is converted to a float.
        let extract_large = |_| object.extract().map(Scalar::Int).or_else(|_| object.extract().map(Scalar::Real));
        object.extract::<i64>().map(Scalar::from).or_else(extract_large)?
    } else if let Ok(complex) = object.cast::<PyComplex>() {
        Scalar::Complex(Complex64::new(complex.real(), complex.imag()))
    } else {
        return match HostArray::try_from_object(object)? {
            Some(array) if array.shape().is_empty() => Ok(array.to_scalars()?.pop()),
            _ => Ok(None),
        };
    }))
}

/// Returns the element type of a NumPy scalar, or `None` for a Python number. The type tests are exact because NumPy's
/// scalars can subclass Python's number types.
pub fn read_scalar_dtype(number: &Bound<'_, PyAny>) -> Result<Option<DType>> {
    let is_builtin = number.is_exact_instance_of::<PyInt>()
        || number.is_exact_instance_of::<PyBool>()
        || number.is_exact_instance_of::<PyComplex>();
    let buffer = if is_builtin { None } else { HostArray::try_from_object(number)? };
    buffer.map(|buffer| Ok(buffer.to_contiguous_bytes()?.0)).transpose()
}

/// Converts `scalar` to a Python number.
pub fn to_python(py: Python<'_>, scalar: Scalar) -> Bound<'_, PyAny> {
    match scalar {
        Scalar::Bool(boolean) => PyBool::new(py, boolean).to_owned().into_any(),
        Scalar::Int(integer @ ..0) => PyInt::new(py, integer as i64).into_any(),
        Scalar::Int(integer) => PyInt::new(py, integer as u64).into_any(),
        Scalar::Real(real) => PyFloat::new(py, real).into_any(),
        Scalar::Complex(complex) => PyComplex::from_doubles(py, complex.re, complex.im).into_any(),
    }
}

/// Like `to_python`, but raises `MemoryError` where PyO3's constructors panic.
pub fn try_to_python(py: Python<'_>, scalar: Scalar) -> PyResult<Bound<'_, PyAny>> {
    // SAFETY: the GIL is held, and each function returns a new reference or null.
    unsafe {
        let object = match scalar {
            Scalar::Bool(boolean) => ffi::PyBool_FromLong(boolean.into()),
            Scalar::Int(integer @ ..0) => ffi::PyLong_FromLongLong(integer as i64),
            Scalar::Int(integer) => ffi::PyLong_FromUnsignedLongLong(integer as u64),
            Scalar::Real(real) => ffi::PyFloat_FromDouble(real),
            Scalar::Complex(complex) => ffi::PyComplex_FromDoubles(complex.re, complex.im),
        };
        Bound::from_owned_ptr_or_err(py, object)
    }
}
