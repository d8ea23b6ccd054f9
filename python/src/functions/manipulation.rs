//! Rearranging, joining and selecting elements.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use triga::aliasing::{Projection, Strides};
use triga::{DynArray, Subscript, View};

use crate::arguments::{Count, Indices, Input, Ints, Shape};
use crate::array::{Array, wrap_array, wrap_array_or_scalar};
use crate::error::{Result, raise};
use crate::pyo3_support::add_functions;

/// Broadcasts `arrays` to a common shape. An array whose shape changes becomes a read-only view.
#[pyfunction]
#[pyo3(signature = (*arrays))]
fn broadcast_arrays<'py>(py: Python<'py>, arrays: Vec<Bound<'py, Array>>) -> Result<Bound<'py, PyTuple>> {
    let metadata = arrays.iter().map(|array| array.get().get_metadata(py)).collect::<Result<Vec<_>>>()?;
    let shape = triga::broadcast_shapes(metadata.iter().map(DynArray::shape))?;
    let broadcast = |(array, metadata): (Bound<'py, Array>, DynArray)| match metadata.shape() == shape {
        true if array.get().is_scalar() => Ok(Bound::new(py, array.get().copy_in_order(py)?)?),
        true => Ok(array),
        false => Ok(Bound::new(py, Array::create_view(&array, Projection::Broadcast(shape.clone()))?)?),
    };
    Ok(PyTuple::new(py, arrays.into_iter().zip(metadata).map(broadcast).collect::<Result<Vec<_>>>()?)?)
}

/// Returns the shape that all of `shapes` broadcast to.
#[pyfunction]
#[pyo3(signature = (*shapes))]
fn broadcast_shapes(py: Python<'_>, shapes: Vec<Shape>) -> Result<Bound<'_, PyTuple>> {
    Ok(PyTuple::new(py, triga::broadcast_shapes(&shapes)?)?)
}

/// Returns a read-only view that repeats `x` along axes of extent 1 and new leading axes to fill `shape`.
#[pyfunction]
#[pyo3(signature = (x, /, shape))]
fn broadcast_to(x: &Bound<'_, Array>, shape: Shape) -> Result<Array> {
    Array::create_view(x, Projection::Broadcast(shape.0.into_vec()))
}

/// Wraps `joined` as a new array in the memory order that NumPy derives from `parts`.
fn wrap_joined(parts: &[Input], new_axis: Option<isize>, joined: DynArray) -> Result<Array> {
    let strides = Strides::for_concatenation(parts.iter().map(Input::get_geometry), new_axis, joined.shape())?;
    Ok(wrap_array(Ok(joined))?.with_strides(strides))
}

/// Concatenates `arrays` along `axis`, or flattened if `axis` is `None`.
#[pyfunction]
#[pyo3(signature = (arrays, /, axis=0))]
fn concat(arrays: Vec<Input>, axis: Option<isize>) -> Result<Array> {
    match axis {
        Some(axis) => wrap_joined(&arrays, None, DynArray::concat(&arrays, axis)?),
        None => wrap_array(DynArray::concat_flat(arrays)),
    }
}

/// Joins `arrays`, which have the same shape, along a new axis at `axis`.
#[pyfunction]
#[pyo3(signature = (arrays, /, axis=0))]
fn stack(arrays: Vec<Input>, axis: isize) -> Result<Array> {
    wrap_joined(&arrays, Some(axis), DynArray::stack(&arrays, axis)?)
}

/// Returns a view of each slice of `x` along `axis`. The slices of a 1-D array are scalars.
#[pyfunction]
#[pyo3(signature = (x, /, axis=0))]
fn unstack<'py>(x: &Bound<'py, Array>, axis: isize) -> Result<Bound<'py, PyTuple>> {
    let slices = Bound::new(x.py(), Array::create_view(x, View::MoveAxes(vec![axis], vec![0]))?)?;
    let mut views = triga::host_memory::try_with_capacity(slices.len()?)?;
    for index in 0..slices.len()? {
        views.push(Array::create_view_or_scalar(&slices, View::Slice(vec![Subscript::from(index)]))?);
    }
    Ok(PyTuple::new(x.py(), views)?)
}

/// Returns a view of `x` with the shape that `reshape` produces.
fn create_reshaped_view(
    x: &Bound<'_, Array>,
    reshape: impl FnOnce(DynArray) -> triga::Result<DynArray>,
) -> Result<Array> {
    let reshaped = reshape(x.get().get_metadata(x.py())?)?;
    Array::create_view(x, View::Reshape(reshaped.shape().iter().map(|&extent| extent as isize).collect()))
}

/// Returns a view with new axes of extent 1. `axis` gives their indices in the result.
#[pyfunction]
#[pyo3(signature = (x, /, axis))]
fn expand_dims(x: &Bound<'_, Array>, axis: Ints) -> Result<Array> {
    create_reshaped_view(x, |value| value.expand_dims(&*axis))
}

/// Returns a view without the axes in `axis`, which must have extent 1.
#[pyfunction]
#[pyo3(signature = (x, /, axis))]
fn squeeze(x: &Bound<'_, Array>, axis: Ints) -> Result<Array> {
    create_reshaped_view(x, |value| value.squeeze(&*axis))
}

/// Returns `x` in `shape`, of which one extent may be -1. The result is a view where NumPy's would be.
#[pyfunction]
#[pyo3(signature = (x, /, shape, *, copy=None))]
fn reshape(x: &Bound<'_, Array>, shape: Ints, copy: Option<bool>) -> Result<Array> {
    let view = if copy == Some(true) { None } else { Array::try_create_view(x, View::Reshape(shape.to_vec()).into())? };
    match (view, copy) {
        (Some(view), _) => Ok(view),
        (None, Some(false)) => {
            raise!(PyValueError, "reshape: the array's strides need a copy for shape {:?}, but copy=False", shape.0)
        }
        (None, _) if x.get().is_scalar() => wrap_array_or_scalar(x.get().value(x.py())?.reshape(&*shape)),
        (None, _) => wrap_array(x.get().value(x.py())?.reshape(&*shape)),
    }
}

/// Returns a view that is reversed along `axis`, or along all axes if `axis` is `None`.
#[pyfunction]
#[pyo3(signature = (x, /, axis=None))]
fn flip(x: &Bound<'_, Array>, axis: Option<Ints>) -> Result<Array> {
    Array::create_view_or_scalar(x, View::Flip(axis.as_deref().into()))
}

/// Returns a view with the axes `source` moved to the indices `destination`.
#[pyfunction]
#[pyo3(signature = (x, source, destination, /))]
fn moveaxis(x: &Bound<'_, Array>, source: Ints, destination: Ints) -> Result<Array> {
    Array::create_view(x, View::MoveAxes(source.to_vec(), destination.to_vec()))
}

/// Returns a view whose axis `i` is axis `axes[i]` of `x`.
#[pyfunction]
#[pyo3(signature = (x, /, axes))]
fn permute_dims(x: &Bound<'_, Array>, axes: Ints) -> Result<Array> {
    Array::create_view(x, View::Permute(axes.to_vec()))
}

/// Returns a view with the last two axes swapped.
#[pyfunction]
#[pyo3(signature = (x, /))]
fn matrix_transpose(x: &Bound<'_, Array>) -> Result<Array> {
    Array::matrix_transpose(x)
}

/// Repeats each element `repeats` times along `axis`. If `repeats` is an array, blocks until it is computed.
#[pyfunction]
#[pyo3(signature = (x, repeats, /, axis=None))]
fn repeat(x: Input, repeats: &Bound<'_, PyAny>, axis: Option<isize>) -> Result<Array> {
    let (x, axis) = axis.map_or_else(|| (x.ravel(), 0), |axis| (x.value.clone(), axis));
    if repeats.is_exact_instance_of::<Array>() {
        let counts: Input = repeats.extract()?;
        wrap_array(repeats.py().detach(|| x.repeat_each(&counts, axis)))
    } else {
        wrap_array(x.repeat(repeats.extract::<Count>()?.0, axis))
    }
}

/// Shifts the elements cyclically by `shift` along `axis`, or in row-major order if `axis` is `None`.
#[pyfunction]
#[pyo3(signature = (x, /, shift, axis=None))]
fn roll(x: Input, shift: Ints, axis: Option<Ints>) -> Result<Array> {
    match (axis, &*shift) {
        (Some(axes), shifts) => x.wrap_in_order(x.roll(shifts, &*axes)),
        (None, &[shift]) => wrap_array(Ok(x.roll_flat(shift))),
        (None, shifts) => raise!(PyValueError, "roll: `axis` is required for the shifts {shifts:?}"),
    }
}

/// Repeats the whole array `repetitions[i]` times along each axis `i`.
#[pyfunction]
#[pyo3(signature = (x, repetitions, /))]
fn tile(x: Input, repetitions: Shape) -> Result<Array> {
    let tiled = x.tile(&repetitions);
    if repetitions.0.iter().all(|&count| count == 1) { x.wrap_in_order(tiled) } else { wrap_array(tiled) }
}

/// Extracts `indices`, and bounds-checks host indices against `axis` of `x`. The caller reports an invalid `axis`.
fn read_indices(operation: &str, x: &DynArray, indices: &Bound<'_, PyAny>, axis: isize) -> Result<Input> {
    let indices = Indices::extract(indices, x.device())?;
    let axis = if axis < 0 { x.ndim().wrapping_add_signed(axis) } else { axis.cast_unsigned() };
    x.shape().get(axis).map_or(Ok(()), |&extent| indices.check_bounds(operation, extent))?;
    Ok(indices.array)
}

/// Returns the slices of `x` at `indices` along `axis`.
///
/// An out-of-range index raises `IndexError`: immediately for host indices, otherwise when the result is read.
#[pyfunction]
#[pyo3(signature = (x, indices, /, axis=None))]
fn take(x: Input, indices: &Bound<'_, PyAny>, axis: Option<isize>) -> Result<Array> {
    let (x, axis) = axis.map_or_else(|| (x.ravel(), 0), |axis| (x.value.clone(), axis));
    wrap_array_or_scalar(x.take(&read_indices("take", &x, indices, axis)?.value, axis))
}

/// Selects from each 1-D slice of `x` along `axis` by the matching slice of `indices`.
#[pyfunction]
#[pyo3(signature = (x, indices, /, axis=-1), text_signature = "(x, indices, /, axis=-1)")]
fn take_along_axis(x: Input, indices: &Bound<'_, PyAny>, axis: isize) -> Result<Array> {
    let indices = read_indices("take_along_axis", &x, indices, axis)?;
    let taken = x.take_along_axis(&indices, axis)?;
    let strides = Strides::for_elementwise([indices.get_geometry()], taken.shape());
    Ok(wrap_array(Ok(taken))?.with_strides(strides))
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module => broadcast_arrays broadcast_shapes broadcast_to concat stack unstack expand_dims squeeze);
    add_functions!(module => reshape flip moveaxis permute_dims matrix_transpose repeat roll tile take take_along_axis);
    Ok(())
}
