//! Array creation and conversion functions.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use triga::aliasing::Strides;
use triga::{DynArray, Kind, Scalar, default_dtype, default_real};

use super::wrap_arrays;
use crate::arguments::{Count, Input, Item, SaturatedIndex, Shape, read_host_strides};
use crate::array::{Array, wrap_array};
use crate::conversion::convert_array;
use crate::device::{DeviceArgument, resolve_device};
use crate::dtype::{DTypeArgument, to_triga_dtype};
use crate::error::{Result, raise};
use crate::host;
use crate::interop::dlpack::{self, from_dlpack};
use crate::pyo3_support::{add_functions, impl_from_py_object};

/// Creates an array from an array, a NumPy array or other buffer, a DLPack tensor, or nested lists.
///
/// Another library's memory is copied. `copy=False` shares it as `from_dlpack` does, where that is possible.
#[pyfunction]
#[pyo3(signature = (obj, /, dtype=None, *, device=None, copy=None))]
fn asarray<'py>(
    obj: &Bound<'py, PyAny>,
    dtype: Option<DTypeArgument>,
    device: Option<DeviceArgument>,
    copy: Option<bool>,
) -> Result<Bound<'py, Array>> {
    let (py, must_share) = (obj.py(), copy == Some(false));
    if let Ok(array) = obj.cast_exact::<Array>() {
        let array = convert_array("asarray", array, dtype, device, copy)?;
        // As in NumPy, a scalar is copied to a mutable array. With `copy=False`, it stays an immutable scalar.
        Ok(if array.get().is_scalar() && !must_share { Bound::new(py, array.get().copy_in_order(py)?)? } else { array })
    } else if must_share && obj.hasattr("__dlpack__")? || dlpack::should_import(obj)? {
        let device = resolve_device(py, device)?;
        let import_device = dlpack::find_import_device(obj, Some(&device))?;
        let imported = from_dlpack(obj, Some(DeviceArgument(import_device)), Some(!must_share))?;
        convert_array("asarray", &imported, dtype, Some(DeviceArgument(device)), copy)
    } else if must_share {
        raise!(PyValueError, "asarray: with copy=False, the object must be an array or a DLPack tensor")
    } else {
        let value = host::upload(obj, device.map(|device| device.0).as_ref(), to_triga_dtype(dtype))?;
        let strides = read_host_strides(obj, value.shape())?;
        Ok(Bound::new(py, wrap_array(Ok(value))?.with_strides(strides))?)
    }
}

/// An array argument of which only the device, type, shape and strides are used.
struct Prototype(Input);

impl_from_py_object!(Prototype, |object| Ok(Self(match object.cast_exact::<Array>() {
    Ok(array) => Input { value: array.get().get_metadata(object.py())?, strides: array.get().get_strides().clone() },
    Err(_) => object.extract()?,
})));

/// Converts `x` to `dtype`. In a conversion to integers, integers wrap, floats saturate, and NaN becomes zero.
#[pyfunction]
#[pyo3(signature = (x, dtype, /, *, copy=true, device=None))]
fn astype<'py>(
    x: &Bound<'py, Array>,
    dtype: DTypeArgument,
    copy: bool,
    device: Option<DeviceArgument>,
) -> Result<Bound<'py, Array>> {
    convert_array("astype", x, Some(dtype), device, copy.then_some(true))
}

macro_rules! define_fill_functions {
    ($($(#[$doc:meta])* $name:ident $like:ident;)*) => {$(
        $(#[$doc])*
        #[pyfunction]
        #[pyo3(signature = (shape, dtype=None, *, device=None))]
        fn $name(
            py: Python<'_>,
            shape: Shape,
            dtype: Option<DTypeArgument>,
            device: Option<DeviceArgument>,
        ) -> Result<Array> {
            let device = resolve_device(py, device)?;
            wrap_array(DynArray::$name(&device, to_triga_dtype(dtype).unwrap_or(default_real(&device)), &shape))
        }

        $(#[$doc])*
        #[pyfunction]
        #[pyo3(signature = (x, /, dtype=None, *, device=None))]
        fn $like(x: Prototype, dtype: Option<DTypeArgument>, device: Option<DeviceArgument>) -> Result<Array> {
            let Prototype(x) = x;
            let device = device.as_ref().map_or(x.device(), |device| &device.0);
            x.wrap_in_order(DynArray::$name(device, to_triga_dtype(dtype).unwrap_or(x.dtype()), x.shape()))
        }
    )*};
}

define_fill_functions! {
    /// Returns an array of zeros.
    zeros zeros_like;
    /// Returns an array of ones.
    ones ones_like;
    /// Returns an array to be overwritten. Its elements are zero.
    empty empty_like;
}

/// Returns an array whose elements are all `fill_value`.
#[pyfunction]
#[pyo3(signature = (shape, fill_value, dtype=None, *, device=None))]
fn full(
    py: Python<'_>,
    shape: Shape,
    fill_value: Item,
    dtype: Option<DTypeArgument>,
    device: Option<DeviceArgument>,
) -> Result<Array> {
    let device = resolve_device(py, device)?;
    let dtype = to_triga_dtype(dtype).or(fill_value.dtype).unwrap_or(default_dtype(&device, fill_value.number.kind()));
    wrap_array(DynArray::full(&device, dtype, &shape, fill_value.number))
}

/// Returns an array whose elements are all `fill_value`.
#[pyfunction]
#[pyo3(signature = (x, /, fill_value, dtype=None, *, device=None))]
fn full_like(
    x: Prototype,
    fill_value: Item,
    dtype: Option<DTypeArgument>,
    device: Option<DeviceArgument>,
) -> Result<Array> {
    let Prototype(x) = x;
    let device = device.as_ref().map_or(x.device(), |device| &device.0);
    x.wrap_in_order(DynArray::full(device, to_triga_dtype(dtype).unwrap_or(x.dtype()), x.shape(), fill_value.number))
}

/// Returns the numbers from `start` in steps of `step`, excluding `stop`. A single bound is `stop`, with `start` 0.
#[pyfunction]
#[pyo3(
    signature = (start, /, stop=None, step=Item { number: Scalar::Int(1), dtype: None }, *, dtype=None, device=None),
    text_signature = "(start, /, stop=None, step=1, *, dtype=None, device=None)"
)]
fn arange(
    py: Python<'_>,
    start: Item,
    stop: Option<Item>,
    step: Item,
    dtype: Option<DTypeArgument>,
    device: Option<DeviceArgument>,
) -> Result<Array> {
    let (start, stop) = stop.map_or((Scalar::Int(0), start.number), |stop| (start.number, stop.number));
    wrap_array(DynArray::arange(&resolve_device(py, device)?, to_triga_dtype(dtype), start, stop, step.number))
}

/// Returns `num` evenly spaced numbers from `start` to `stop`. `stop` is included only if `endpoint` is true.
#[pyfunction]
#[pyo3(signature = (start, stop, /, num, *, dtype=None, device=None, endpoint=true))]
fn linspace(
    py: Python<'_>,
    start: Item,
    stop: Item,
    num: Count,
    dtype: Option<DTypeArgument>,
    device: Option<DeviceArgument>,
    endpoint: bool,
) -> Result<Array> {
    let device = resolve_device(py, device)?;
    // As in NumPy, a floating-point type of `start` or `stop` determines the result's type.
    let promoted = start.dtype.into_iter().chain(stop.dtype).reduce(triga::result_type);
    let promoted = promoted.filter(|dtype| dtype.kind() >= Kind::Real);
    let promoted = promoted.map(|dtype| stop.number.result_type(start.number.result_type(dtype, &device), &device));
    wrap_array(DynArray::linspace(
        &device,
        to_triga_dtype(dtype).or(promoted),
        start.number,
        stop.number,
        num.0,
        endpoint,
    ))
}

/// Returns a matrix with ones on diagonal `k` and zeros elsewhere.
#[pyfunction]
#[pyo3(
    signature = (n_rows, n_cols=None, /, k=SaturatedIndex(0), *, dtype=None, device=None),
    text_signature = "(n_rows, n_cols=None, /, k=0, *, dtype=None, device=None)"
)]
fn eye(
    py: Python<'_>,
    n_rows: Count,
    n_cols: Option<Count>,
    k: SaturatedIndex,
    dtype: Option<DTypeArgument>,
    device: Option<DeviceArgument>,
) -> Result<Array> {
    let (device, shape) = (resolve_device(py, device)?, [n_rows.0, n_cols.unwrap_or(n_rows).0]);
    wrap_array(DynArray::eye(&device, to_triga_dtype(dtype).unwrap_or(default_real(&device)), shape, k.0))
}

/// Returns the coordinate arrays of the grid that the 1-D `arrays` define.
#[pyfunction]
#[pyo3(signature = (*arrays, indexing="xy"))]
fn meshgrid<'py>(py: Python<'py>, arrays: Vec<Input>, indexing: &str) -> Result<Bound<'py, PyTuple>> {
    match indexing {
        "xy" => wrap_arrays(py, DynArray::meshgrid(arrays)),
        "ij" => wrap_arrays(py, DynArray::meshgrid_ij(arrays)),
        _ => raise!(PyValueError, "meshgrid: indexing must be \"xy\" or \"ij\", not {indexing:?}"),
    }
}

/// Returns `x` with zeros above diagonal `k` of each matrix.
#[pyfunction]
#[pyo3(signature = (x, /, k=SaturatedIndex(0)), text_signature = "(x, /, k=0)")]
fn tril(x: Input, k: SaturatedIndex) -> Result<Array> {
    Ok(wrap_array(x.tril(k.0))?.with_strides(Strides::for_triangle(x.get_geometry())))
}

/// Returns `x` with zeros below diagonal `k` of each matrix.
#[pyfunction]
#[pyo3(signature = (x, /, k=SaturatedIndex(0)), text_signature = "(x, /, k=0)")]
fn triu(x: Input, k: SaturatedIndex) -> Result<Array> {
    Ok(wrap_array(x.triu(k.0))?.with_strides(Strides::for_triangle(x.get_geometry())))
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module => asarray astype zeros zeros_like ones ones_like empty empty_like full full_like);
    add_functions!(module => arange linspace eye meshgrid tril triu);
    Ok(())
}
