//! Functions that are not in the Array API standard. Names follow NumPy where it has an equivalent.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use triga::aliasing::Strides;
use triga::{Border, DynArray, DynOperand, Scalar, default_integer, default_real};

use super::reductions::reduce_in_order;
use crate::arguments::{Count, Indices, Input, Ints, Number, Operand, Shape, to_reduction_axes};
use crate::array::{Array, wrap_array};
use crate::borrow_tracking::copy_operand_if_borrowed;
use crate::device::{DeviceArgument, resolve_device};
use crate::dtype::{DTypeArgument, to_triga_dtype};
use crate::error::{Result, raise};
use crate::pyo3_support::{add_functions, impl_from_py_object, is_sequence};

/// Returns the vector norm of order `ord` along `axis`, or over all elements if `axis` is `None`.
#[pyfunction]
#[pyo3(signature = (x, /, ord=2.0, axis=None, *, keepdims=false))]
fn norm(x: Input, ord: f64, axis: Option<Ints>, keepdims: bool) -> Result<Array> {
    reduce_in_order(&x, to_reduction_axes(axis, keepdims), |axes| x.vector_norm(ord, axes))
}

/// Counts the occurrences of each non-negative integer in `x`, or sums their `weights`. Blocks to find the length.
#[pyfunction]
#[pyo3(signature = (x, /, weights=None, minlength=Count(0)), text_signature = "(x, /, weights=None, minlength=0)")]
fn bincount(py: Python<'_>, x: Input, weights: Option<Input>, minlength: Count) -> Result<Array> {
    wrap_array(py.detach(|| match weights {
        Some(weights) => x.bincount_weighted(&weights, minlength.0),
        None => x.bincount(minlength.0),
    }))
}

/// Returns `count` sums. Sum `i` is over the entries of `x` whose index in `segments` is `i`.
#[pyfunction]
#[pyo3(signature = (x, segments, /, count))]
fn segment_sum(py: Python<'_>, x: Input, segments: Input, count: Count) -> Result<Array> {
    wrap_array(py.detach(|| x.segment_sum(&segments, count.0)))
}

/// Writes `values` in place at the row-major `indices` of `x`. For a repeated index, the last value is stored.
#[pyfunction]
#[pyo3(signature = (x, indices, values, /))]
fn put(x: &Bound<'_, Array>, indices: &Bound<'_, PyAny>, values: Operand) -> Result {
    let count_entries = |target: &DynArray| Some(target.len());
    scatter_values("put", x, indices, values, count_entries, |target, indices, values| target.put(indices, values))
}

/// NumPy's `add.at`: adds `values` at `indices` in place, once for each time that an index occurs.
#[pyfunction]
#[pyo3(signature = (x, indices, values, /))]
fn add_at(x: &Bound<'_, Array>, indices: &Bound<'_, PyAny>, values: Operand) -> Result {
    // NumPy reads a tuple as an index for each axis, and not as a list.
    if indices.is_instance_of::<PyTuple>() {
        raise!(
            PyTypeError,
            "add_at: `indices` index the first axis, so they cannot be a tuple; use an array or a list"
        );
    }
    let count_entries = |target: &DynArray| target.shape().first().copied();
    scatter_values("add_at", x, indices, values, count_entries, |target, indices, values| {
        target.add_at(indices, values)
    })
}

fn scatter_values(
    operation: &str,
    x: &Bound<'_, Array>,
    indices: &Bound<'_, PyAny>,
    values: Operand,
    count_entries: fn(&DynArray) -> Option<usize>,
    write: fn(&mut DynArray, &DynArray, DynOperand) -> triga::Result<()>,
) -> Result {
    let metadata = x.get().get_metadata(x.py())?;
    let indices = Indices::extract(indices, metadata.device())?;
    count_entries(&metadata).map_or(Ok(()), |entry_count| indices.check_bounds(operation, entry_count))?;
    // A remaining reference to the target would make the write copy it.
    drop(metadata);
    let values = copy_operand_if_borrowed(values.value)?;
    x.get().update_elements(x.py(), |target| write(target, &indices.array, values))
}

/// The `pad_width` argument: one width, a `(before, after)` pair, or a pair for each axis.
struct PadWidths(Vec<(usize, usize)>);

impl_from_py_object!(PadWidths, |object| {
    let is_nested = is_sequence(object) && object.get_item(0).is_ok_and(|first| is_sequence(&first));
    let pairs: Vec<Shape> = if is_nested { object.extract()? } else { vec![object.extract()?] };
    let to_pair = |widths: &Shape| match widths.0[..] {
        [both] => Ok((both, both)),
        [before, after] => Ok((before, after)),
        _ => raise!(PyValueError, "pad: `pad_width` must have one or two widths per axis, not {:?}", widths.0),
    };
    pairs.iter().map(to_pair).collect::<Result<_>>().map(Self)
});

/// Returns `x` padded by `pad_width`. `mode` is `"constant"`, `"edge"`, `"wrap"`, `"reflect"` or `"symmetric"`.
#[pyfunction]
#[pyo3(
    signature = (x, /, pad_width, mode="constant", *, constant_values=Number(Scalar::Int(0))),
    text_signature = "(x, /, pad_width, mode='constant', *, constant_values=0)"
)]
fn pad(x: Input, pad_width: PadWidths, mode: &str, constant_values: Number) -> Result<Array> {
    let make_array = |padded: DynArray| {
        let strides = Strides::for_column_major_copy(x.get_geometry(), padded.shape());
        Ok(wrap_array(Ok(padded))?.with_strides(strides))
    };
    let border = match mode {
        "constant" => return make_array(x.pad(&pad_width.0[..], constant_values.0)?),
        "edge" => Border::Edge,
        "wrap" => Border::Wrap,
        "reflect" => Border::Reflect,
        "symmetric" => Border::Symmetric,
        _ => raise!(PyValueError, "pad: {mode:?} is not a mode; use constant, edge, wrap, reflect or symmetric"),
    };
    make_array(x.pad_with(&pad_width.0[..], border)?)
}

macro_rules! define_distributions {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[pyfunction]
        #[pyo3(signature = (shape, *, key, dtype=None, device=None))]
        fn $name(
            py: Python<'_>,
            shape: Shape,
            key: u64,
            dtype: Option<DTypeArgument>,
            device: Option<DeviceArgument>,
        ) -> Result<Array> {
            let device = resolve_device(py, device)?;
            wrap_array(DynArray::$name(&device, to_triga_dtype(dtype).unwrap_or(default_real(&device)), &shape, key))
        }
    )*};
}

define_distributions! {
    /// Returns uniform random numbers in [0, 1). The same `key` always gives the same numbers.
    random_uniform;
    /// Returns normal random numbers with mean 0 and variance 1. The same `key` always gives the same numbers.
    random_normal;
}

/// Returns uniform random integers in [`low`, `high`). The same `key` always gives the same numbers.
#[pyfunction]
#[pyo3(signature = (shape, low, high, *, key, dtype=None, device=None))]
fn random_integers(
    py: Python<'_>,
    shape: Shape,
    low: i128,
    high: i128,
    key: u64,
    dtype: Option<DTypeArgument>,
    device: Option<DeviceArgument>,
) -> Result<Array> {
    let device = resolve_device(py, device)?;
    wrap_array(DynArray::random_integers(
        &device,
        to_triga_dtype(dtype).unwrap_or(default_integer(&device)),
        &shape,
        low..high,
        key,
    ))
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module => norm bincount segment_sum put add_at pad random_uniform random_normal random_integers);
    Ok(())
}
