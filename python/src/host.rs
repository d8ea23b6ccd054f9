//! Transfers between devices and Python's host data: nested sequences, buffers and NumPy arrays.

use std::mem::MaybeUninit;
use std::slice;

use pyo3::prelude::*;
use pyo3::types::{PyList, PyRange};
use pyo3::{ffi, intern};
use triga::host_memory::{try_reserve, try_with_capacity};
use triga::{DType, Device, DynArray, Kind, Scalar};

use crate::array::Array;
use crate::buffer::HostArray;
use crate::error::{Result, get_type_name, raise};
use crate::pyo3_support::is_sequence;
use crate::scalar::{try_extract_scalar, try_to_python};

/// The maximum number of axes, which also stops the recursion into a list that contains itself.
const MAX_AXES: usize = triga::DynArray::MAX_AXES;

/// Copies a buffer, a number or nested sequences to `device`. If `device` is `None`, uses the device of the first array
/// in the sequences, or the default device.
pub fn upload(object: &Bound<'_, PyAny>, device: Option<&Device>, dtype: Option<DType>) -> Result<DynArray> {
    let resolve_device = || device.cloned().map_or_else(|| crate::device::get_default_device(object.py()), Ok);
    if let Some(buffer) = HostArray::try_from_object(object)? {
        return buffer.upload(&resolve_device()?, dtype);
    }
    let mut flattened = FlattenedSequence::default();
    flattened.add_item(object, 0)?;
    let (shape, numbers) = (&flattened.shape, &flattened.numbers);
    let device = match flattened.arrays.first() {
        Some((_, array)) if device.is_none() => array.device().clone(),
        _ => resolve_device()?,
    };
    let dtype = dtype.or_else(|| flattened.infer_dtype(&device));
    if flattened.arrays.is_empty() {
        return Ok(DynArray::from_scalars(&device, dtype, shape, numbers)?);
    }
    let (mut parts, mut uploaded_count) = (try_with_capacity(2 * flattened.arrays.len() + 1)?, 0);
    let upload_range = |from: usize, to: usize| DynArray::from_scalars(&device, dtype, to - from, &numbers[from..to]);
    for (preceding_count, array) in &flattened.arrays {
        parts.extend(
            (*preceding_count > uploaded_count).then(|| upload_range(uploaded_count, *preceding_count)).transpose()?,
        );
        parts.push(object.py().detach(|| array.astype(dtype.unwrap_or(array.dtype()))?.to_device(&device))?);
        uploaded_count = *preceding_count;
    }
    parts.extend((numbers.len() > uploaded_count).then(|| upload_range(uploaded_count, numbers.len())).transpose()?);
    Ok(DynArray::concat_flat(parts)?.reshape(shape)?)
}

/// The contents of nested sequences, in row-major order.
#[derive(Default)]
struct FlattenedSequence {
    shape: Vec<usize>,
    /// True once an element has been visited.
    is_shape_complete: bool,
    numbers: Vec<Scalar>,
    /// Each array, with the count of `numbers` that precede it.
    arrays: Vec<(usize, DynArray)>,
    /// The promoted type of the items that have an element type.
    promoted_dtype: Option<DType>,
    /// The highest kind among the Python numbers.
    weak_kind: Option<Kind>,
}

impl FlattenedSequence {
    fn add_item(&mut self, object: &Bound<'_, PyAny>, depth: usize) -> Result {
        if is_sequence(object) || object.is_instance_of::<PyRange>() {
            // Lists with repeated references can take far longer to traverse than their memory size suggests.
            object.py().check_signals()?;
            self.check_extent(depth, object.len()?)?;
            object.try_iter()?.try_for_each(|item| self.add_item(&item?, depth + 1))
        } else if let Ok(array) = object.cast_exact::<Array>() {
            let array = array.get().value(object.py())?;
            self.check_item_shape(depth, array.shape(), Some(array.dtype()))?;
            let count = if self.arrays.is_empty() { self.count_items(depth) } else { 1 };
            try_reserve(&mut self.arrays, count)?;
            self.arrays.push((self.numbers.len(), array));
            Ok(())
        } else if let Some(buffer) = HostArray::try_from_object(object)? {
            self.check_item_shape(depth, buffer.shape(), Some(buffer.parse_format()?.0))?;
            self.add_numbers(&buffer.to_scalars()?)
        } else if let Some(number) = try_extract_scalar(object)? {
            self.weak_kind = self.weak_kind.max(Some(number.kind()));
            self.check_item_shape(depth, &[], None)?;
            self.add_numbers(&[number])
        } else {
            raise!(PyTypeError, "cannot convert {} to an array; use numbers, lists or arrays", get_type_name(object))
        }
    }

    /// Returns the number of items at `depth`, assuming that the sequences have a homogeneous shape.
    fn count_items(&self, depth: usize) -> usize {
        self.shape[..depth].iter().fold(1, |count, &extent| count.saturating_mul(extent))
    }

    /// The first call reserves memory for the whole shape, so that an oversized input fails before exhausting memory.
    fn add_numbers(&mut self, numbers: &[Scalar]) -> Result {
        let is_first = self.numbers.is_empty() && self.arrays.is_empty();
        let count = if is_first { self.count_items(self.shape.len()) } else { numbers.len() };
        try_reserve(&mut self.numbers, count)?;
        self.numbers.extend_from_slice(numbers);
        Ok(())
    }

    fn check_extent(&mut self, axis: usize, extent: usize) -> Result {
        match self.shape.get(axis) {
            Some(&expected) if expected == extent => {}
            None if axis >= MAX_AXES => raise!(PyValueError, "the sequences nest more than {MAX_AXES} deep"),
            None if !self.is_shape_complete => self.shape.push(extent),
            _ => return self.raise_inhomogeneous(axis),
        }
        Ok(())
    }

    fn check_item_shape(&mut self, depth: usize, shape: &[usize], dtype: Option<DType>) -> Result {
        (depth..).zip(shape).try_for_each(|(axis, &extent)| self.check_extent(axis, extent))?;
        self.is_shape_complete = true;
        self.promoted_dtype = self.promoted_dtype.into_iter().chain(dtype).reduce(triga::result_type);
        if self.shape.len() == depth + shape.len() { Ok(()) } else { self.raise_inhomogeneous(depth + shape.len()) }
    }

    fn raise_inhomogeneous(&self, axis: usize) -> Result {
        raise!(
            PyValueError,
            "the sequences are inhomogeneous: they start with shape {:?}, but differ on axis {axis}",
            self.shape
        )
    }

    fn infer_dtype(&self, device: &Device) -> Option<DType> {
        let weak_kind = self.weak_kind.map(|kind| triga::default_dtype(device, kind));
        self.promoted_dtype.into_iter().chain(weak_kind).reduce(triga::result_type)
    }
}

/// Copies `array` to a new NumPy array. Blocks until it is computed.
pub fn to_numpy<'py>(py: Python<'py>, array: &DynArray) -> Result<Bound<'py, PyAny>> {
    // Evaluate first, so that the device, not NumPy, reports an array that is too large to allocate.
    py.detach(|| array.eval())?;
    let arguments = (array.shape(), array.dtype().numpy_name());
    let copy = py.import(intern!(py, "numpy"))?.call_method1(intern!(py, "empty"), arguments)?;
    let buffer = HostArray::request_buffer(&copy, ffi::PyBUF_WRITABLE)?;
    let destination: &mut [MaybeUninit<u8>] = match buffer.view.len as usize {
        0 => &mut [],
        // SAFETY: the buffer is contiguous and writable, and no other reference to the new array exists.
        len => unsafe { slice::from_raw_parts_mut(buffer.view.buf.cast(), len) },
    };
    py.detach(|| array.read_into(destination))?;
    Ok(copy)
}

/// Converts `numbers`, in row-major order, to nested lists of shape `shape`.
pub fn to_lists<'py>(py: Python<'py>, shape: &[usize], numbers: &[Scalar]) -> PyResult<Bound<'py, PyAny>> {
    let Some((&extent, inner)) = shape.split_first() else { return try_to_python(py, numbers[0]) };
    let stride = numbers.len().checked_div(extent).unwrap_or(0);
    // SAFETY: the GIL is held, and the result is a new reference or null.
    let list = unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyList_New(extent as isize)) }?.cast_into::<PyList>()?;
    for index in 0..extent {
        list.set_item(index, to_lists(py, inner, &numbers[index * stride..][..stride])?)?;
    }
    Ok(list.into_any())
}
