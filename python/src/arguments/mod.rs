//! Parameter types that convert Python arguments.

mod indices;
mod operands;

use std::ops::Deref;

pub use indices::Indices;
pub use operands::{Operand, apply_elementwise, find_result_strides};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyInt;
use smallvec::SmallVec;
use triga::aliasing::{StridedShape, Strides};
use triga::{DType, DynArray, DynOperand, Scalar};

use crate::array::{Array, wrap_array};
use crate::buffer::{HostArray, reject_masked_array};
use crate::error::{Result, get_type_name, raise};
use crate::pyo3_support::{impl_from_py_object, is_sequence};
use crate::scalar::try_extract_scalar;

/// An array argument: its current value and its NumPy strides.
#[derive(Clone)]
pub struct Input {
    pub value: DynArray,
    pub strides: Strides,
}

impl_from_py_object!(Input, |object| match object.cast_exact::<Array>() {
    Ok(array) => Ok(Self { value: array.get().value(object.py())?, strides: array.get().get_strides().clone() }),
    Err(_) =>
        raise!(PyTypeError, "expected a triga.Array, not {}; convert it with triga.asarray", get_type_name(object)),
});

impl Input {
    pub fn get_geometry(&self) -> StridedShape<'_> {
        self.strides.with_shape(self.value.shape())
    }

    /// Wraps `copy` as a new array with the same memory order as `self`.
    pub fn wrap_in_order(&self, copy: triga::Result<DynArray>) -> Result<Array> {
        let copy = copy?;
        let strides = Strides::for_copy(self.get_geometry(), copy.shape());
        Ok(wrap_array(Ok(copy))?.with_strides(strides))
    }
}

/// Returns the strides of a copy of `object`, of shape `shape`. They are row-major unless `object` is a strided buffer.
pub fn read_host_strides(object: &Bound<'_, PyAny>, shape: &[usize]) -> Result<Strides> {
    if shape.len() < 2 || !HostArray::is_supported_by(object) {
        return Ok(Strides::default());
    }
    let byte_strides = object.getattr_opt(intern!(object.py(), "strides"))?;
    let byte_strides: Vec<i64> = byte_strides.and_then(|strides| strides.extract().ok()).unwrap_or_default();
    Ok(Strides::for_copy(Strides::new(shape, &byte_strides).with_shape(shape), shape))
}

impl Deref for Input {
    type Target = DynArray;

    fn deref(&self) -> &DynArray {
        &self.value
    }
}

impl AsRef<DynArray> for Input {
    fn as_ref(&self) -> &DynArray {
        &self.value
    }
}

/// A Python number, or a NumPy scalar.
#[derive(Clone, Copy)]
pub struct Number(pub Scalar);

impl_from_py_object!(Number, |object| match try_extract_scalar(object)? {
    Some(scalar) => Ok(Self(scalar)),
    None => raise!(PyTypeError, "expected a number, not {}", get_type_name(object)),
});

/// A number, or an array of one element. Extracting an array blocks until it is computed.
#[derive(Clone, Copy)]
pub struct Item {
    pub number: Scalar,
    /// The element type of an array or a NumPy scalar.
    pub dtype: Option<DType>,
}

impl_from_py_object!(Item, |object| match Operand::try_extract(object)?
    .map(|operand| (operand.value, operand.scalar_dtype))
{
    Some((DynOperand::Scalar(number), dtype)) => Ok(Self { number, dtype }),
    Some((DynOperand::Array(array), _)) => {
        Ok(Self { number: object.py().detach(|| array.item())?, dtype: Some(array.dtype()) })
    }
    None => raise!(PyTypeError, "expected a number, not {}", get_type_name(object)),
});

/// An integer that saturates to the range of `isize`. A saturated value is still out of bounds for any array.
pub struct SaturatedIndex(pub isize);

impl_from_py_object!(SaturatedIndex, |object| {
    if !object.is_exact_instance_of::<PyInt>() {
        reject_masked_array(object)?;
    }
    // SAFETY: `object` is alive, and a null exception class requests saturation.
    let index = unsafe { pyo3::ffi::PyNumber_AsSsize_t(object.as_ptr(), std::ptr::null_mut()) };
    match (index == -1).then(|| PyErr::take(object.py())).flatten() {
        Some(error) => Err(error.into()),
        None => Ok(Self(index.max(-isize::MAX))),
    }
});

/// An integer, or a sequence of them.
pub struct Ints(pub SmallVec<isize, 4>);

impl_from_py_object!(Ints, |object| Ok(Self(if is_sequence(object) {
    object.try_iter()?.map(|item| item?.extract()).collect::<PyResult<_>>()?
} else {
    [object.extract()?].into()
})));

impl Deref for Ints {
    type Target = [isize];

    fn deref(&self) -> &[isize] {
        &self.0
    }
}

/// An extent or a count, or a sequence of them.
pub struct Shape(pub SmallVec<usize, 4>);

impl_from_py_object!(Shape, |object| Ok(Self(
    object.extract::<Ints>()?.iter().copied().map(to_count).collect::<Result<_>>()?
)));

impl AsRef<[usize]> for Shape {
    fn as_ref(&self) -> &[usize] {
        &self.0
    }
}

/// An extent or a count.
#[derive(Clone, Copy)]
pub struct Count(pub usize);

impl_from_py_object!(Count, |object| to_count(object.extract()?).map(Self));

fn to_count(integer: isize) -> Result<usize> {
    match usize::try_from(integer) {
        Ok(count) => Ok(count),
        Err(_) => raise!(PyValueError, "an extent or a count cannot be negative, but is {integer}"),
    }
}

/// Converts the `axis` and `keepdims` arguments of a reduction.
pub fn to_reduction_axes(axis: Option<Ints>, keepdims: bool) -> triga::Axes {
    let axes = triga::Axes::from(axis.as_deref());
    if keepdims { triga::keepdims(axes) } else { axes }
}
