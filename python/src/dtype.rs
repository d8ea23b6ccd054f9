//! Element types, and the data type functions of the Array API standard.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyString, PyTuple};

use crate::array::Array;
use crate::device;
use crate::error::{Result, raise};
use crate::pyo3_support::{add_functions, create_record, impl_from_py_object};
use crate::scalar::{read_scalar_dtype, try_extract_scalar};

/// An element type, such as `triga.float32`.
#[pyclass(frozen, module = "triga")]
pub struct DType(triga::DType);

#[pymethods]
impl DType {
    /// The type's name, which is the same as NumPy's.
    #[getter]
    fn name(&self) -> &'static str {
        self.0.numpy_name()
    }

    /// The size of one element in bytes.
    #[getter]
    fn itemsize(&self) -> usize {
        self.0.size()
    }

    fn __eq__(&self, other: DTypeArgument) -> bool {
        self.0 == other.0
    }

    fn __hash__(&self, py: Python<'_>) -> PyResult<isize> {
        PyString::new(py, self.name()).hash()
    }

    fn __str__(&self) -> &'static str {
        self.name()
    }

    fn __repr__(&self) -> String {
        format!("triga.{}", self.name())
    }

    fn __reduce__(&self) -> &'static str {
        self.name()
    }
}

/// A Triga or NumPy dtype, a type name, or a Python number type. Converts to Python as a `triga.DType`.
#[derive(Clone, Copy)]
pub struct DTypeArgument(pub triga::DType);

impl_from_py_object!(DTypeArgument, |object| {
    if let Ok(dtype) = object.cast_exact::<DType>() {
        return Ok(Self(dtype.get().0));
    }
    let name = object.getattr("__name__").or_else(|_| object.getattr("name")).unwrap_or_else(|_| object.clone());
    let name = name.extract::<String>().unwrap_or_default().trim().to_lowercase();
    let name = match &*name {
        "int" => "int64",
        "float" => "float64",
        "complex" => "complex128",
        "bool_" => "bool",
        name => name,
    };
    let names = || triga::DType::ALL.iter().map(|dtype| dtype.numpy_name());
    match names().position(|known| known == name) {
        Some(found) => Ok(Self(triga::DType::ALL[found])),
        None => raise!(PyTypeError, "{object:?} is not an element type; use {}", Vec::from_iter(names()).join(", ")),
    }
});

impl<'py> IntoPyObject<'py> for DTypeArgument {
    type Target = DType;
    type Output = Bound<'py, DType>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        static OBJECTS: PyOnceLock<Vec<Py<DType>>> = PyOnceLock::new();
        let create_objects = || triga::DType::ALL.iter().map(|&dtype| Py::new(py, DType(dtype))).collect();
        Ok(OBJECTS.get_or_try_init(py, create_objects)?[self.0 as usize].bind(py).clone())
    }
}

/// Unwraps an optional `dtype` argument.
pub fn to_triga_dtype(dtype: Option<DTypeArgument>) -> Option<triga::DType> {
    dtype.map(|dtype| dtype.0)
}

/// An element type, or an array whose element type is used.
struct DTypeOrArray(triga::DType);

impl_from_py_object!(DTypeOrArray, |object| Ok(Self(match object.cast_exact::<Array>() {
    Ok(array) => array.get().get_metadata(object.py())?.dtype(),
    Err(_) => object.extract::<DTypeArgument>()?.0,
})));

/// Returns whether `from_` can be cast to `to` under the promotion rules.
#[pyfunction]
#[pyo3(signature = (from_, to, /))]
fn can_cast(from_: DTypeOrArray, to: DTypeArgument) -> bool {
    triga::can_cast(from_.0, to.0)
}

/// Returns the limits of a real floating-point type, or of the components of a complex type.
#[pyfunction]
#[pyo3(signature = (r#type, /))]
fn finfo(py: Python<'_>, r#type: DTypeOrArray) -> Result<Bound<'_, PyAny>> {
    let info = triga::finfo(r#type.0)?;
    Ok(create_record(
        py,
        "FloatInfo",
        (info.bits, info.eps, info.max, info.min, info.smallest_normal, DTypeArgument(info.dtype)),
    )?)
}

/// Returns the limits of an integer type.
#[pyfunction]
#[pyo3(signature = (r#type, /))]
fn iinfo(py: Python<'_>, r#type: DTypeOrArray) -> Result<Bound<'_, PyAny>> {
    let info = triga::iinfo(r#type.0)?;
    Ok(create_record(py, "IntegerInfo", (info.bits, info.max, info.min, DTypeArgument(info.dtype)))?)
}

/// Returns whether `dtype` matches `kind`: a name such as `"real floating"`, an element type, or a tuple of those.
#[pyfunction]
fn isdtype(dtype: DTypeArgument, kind: &Bound<'_, PyAny>) -> Result<bool> {
    if let Ok(kinds) = kind.cast::<PyTuple>() {
        kinds.iter().try_fold(false, |found, kind| Ok(found | isdtype(dtype, &kind)?))
    } else if kind.is_instance_of::<PyString>() {
        Ok(triga::isdtype(dtype.0, kind.extract()?)?)
    } else {
        Ok(dtype.0 == kind.extract::<DTypeArgument>()?.0)
    }
}

/// Returns the type that the given arrays, element types and numbers promote to.
#[pyfunction]
#[pyo3(signature = (*arrays_and_dtypes))]
fn result_type(arrays_and_dtypes: &Bound<'_, PyTuple>) -> Result<DTypeArgument> {
    let py = arrays_and_dtypes.py();
    let (mut dtypes, mut numbers, mut device) = (Vec::new(), Vec::new(), None);
    for item in arrays_and_dtypes {
        if let Ok(array) = item.cast_exact::<Array>() {
            device = Some(array.get().get_metadata(py)?.device().clone());
        }
        match try_extract_scalar(&item)? {
            Some(_) if let Some(dtype) = read_scalar_dtype(&item)? => dtypes.push(dtype),
            Some(number) => numbers.push(number),
            None => dtypes.push(item.extract::<DTypeOrArray>()?.0),
        }
    }
    let Some(mut common) = dtypes.into_iter().reduce(triga::result_type) else {
        raise!(PyValueError, "result_type: at least one argument must be an array or an element type");
    };
    if !numbers.is_empty() {
        let device = device.map_or_else(|| device::get_default_device(py), Ok)?;
        common = numbers.iter().fold(common, |dtype, number| number.result_type(dtype, &device));
    }
    Ok(DTypeArgument(common))
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<DType>()?;
    add_functions!(module => can_cast finfo iinfo isdtype result_type);
    triga::DType::ALL.iter().try_for_each(|&dtype| module.add(dtype.numpy_name(), DTypeArgument(dtype)))
}
