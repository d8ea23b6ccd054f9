//! Macros and helper functions for PyO3 that do not depend on the rest of this crate.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

/// Implements `FromPyObject` for `$type`, so that it can be the type of a parameter.
macro_rules! impl_from_py_object {
    ($type:ty, |$object:ident| $body:expr) => {
        impl<'py> FromPyObject<'_, 'py> for $type {
            type Error = PyErr;

            fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
                let convert = |$object: &Bound<'py, PyAny>| -> $crate::error::Result<Self> { $body };
                Ok(convert(&object)?)
            }
        }
    };
}
pub(crate) use impl_from_py_object;

/// Adds functions to a module.
macro_rules! add_functions {
    ($module:expr => $($function:ident)*) => {
        $($module.add_function(wrap_pyfunction!($function, $module)?)?;)*
    };
}
pub(crate) use add_functions;

/// Creates an instance of the named tuple `name` of `triga/_records.py`.
pub fn create_record<'py>(py: Python<'py>, name: &str, fields: impl PyCallArgs<'py>) -> PyResult<Bound<'py, PyAny>> {
    py.import("triga._records")?.getattr(name)?.call1(fields)
}

/// Removes the `__all__` that PyO3 maintains, which would force the stubs to list every name twice.
pub fn remove_export_list(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.delattr("__all__")
}

/// Whether `object` is a list or a tuple.
pub fn is_sequence(object: &Bound<'_, PyAny>) -> bool {
    object.is_instance_of::<PyTuple>() || object.is_instance_of::<PyList>()
}
