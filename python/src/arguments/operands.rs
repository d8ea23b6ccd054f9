//! The operands of elementwise functions: arrays, weakly typed Python numbers, and typed NumPy scalars.

use pyo3::prelude::*;
use pyo3::types::PyFloat;
use smallvec::SmallVec;
use triga::aliasing::Strides;
use triga::{DType, Device, DynArray, DynOperand, Kind, Op, Scalar};

use super::Input;
use crate::array::Array;
use crate::error::{Result, get_type_name, raise};
use crate::pyo3_support::impl_from_py_object;
use crate::scalar::{read_scalar_dtype, try_extract_scalar};

/// An array or a number.
#[derive(Clone)]
pub struct Operand {
    pub value: DynOperand,
    strides: Strides,
    /// The element type of a NumPy scalar, which takes part in promotion as an array's does.
    pub scalar_dtype: Option<DType>,
}

impl_from_py_object!(Operand, |object| match Self::try_extract(object)? {
    Some(operand) => Ok(operand),
    None => {
        let found = get_type_name(object);
        raise!(PyTypeError, "expected a triga.Array or a number, not {found}; convert it with triga.asarray")
    }
});

impl From<DynOperand> for Operand {
    #[inline]
    fn from(value: DynOperand) -> Self {
        Self { value, strides: Strides::default(), scalar_dtype: None }
    }
}

impl From<Input> for Operand {
    fn from(input: Input) -> Self {
        Self { value: input.value.into(), strides: input.strides, scalar_dtype: None }
    }
}

impl Operand {
    #[inline(always)]
    pub fn from_array(py: Python<'_>, array: &Array) -> Result<Self> {
        Ok(Self { value: array.value(py)?.into(), strides: array.get_strides().clone(), scalar_dtype: None })
    }

    /// Converts `object` to an operand, or returns `None` if it is neither an array nor a number.
    #[inline(always)]
    pub fn try_extract(object: &Bound<'_, PyAny>) -> Result<Option<Self>> {
        match object.cast_exact::<Array>() {
            Ok(array) => Self::from_array(object.py(), array.get()).map(Some),
            Err(_) if let Ok(real) = object.cast_exact::<PyFloat>() => Ok(Some(DynOperand::from(real.value()).into())),
            Err(_) => Self::try_extract_number(object),
        }
    }

    fn try_extract_number(object: &Bound<'_, PyAny>) -> Result<Option<Self>> {
        let Some(number) = try_extract_scalar(object)? else { return Ok(None) };
        Ok(Some(Self { scalar_dtype: read_scalar_dtype(object)?, ..DynOperand::Scalar(number).into() }))
    }

    pub fn get_array(&self) -> Option<&DynArray> {
        match &self.value {
            DynOperand::Array(array) => Some(array),
            DynOperand::Scalar(_) => None,
        }
    }

    /// Resolves `self` as the second operand of `op`, where `array` is the first.
    #[inline]
    pub fn resolve_as_second_operand(self, op: Op, array: &DynArray) -> triga::Result<DynOperand> {
        self.resolve_scalar(array.device(), Some(array.dtype()), op == Op::Pow)
    }

    /// Converts a NumPy scalar to an array on `device` if its type changes `other_dtype`, the arrays' promoted type.
    #[inline]
    fn resolve_scalar(
        self,
        device: &Device,
        other_dtype: Option<DType>,
        is_exponent: bool,
    ) -> triga::Result<DynOperand> {
        let (Some(dtype), &DynOperand::Scalar(number)) = (self.scalar_dtype, &self.value) else {
            return Ok(self.value);
        };
        let stays_number = other_dtype.is_some_and(|other_dtype| {
            let promoted = triga::result_type(dtype, other_dtype);
            // A negative power of an integer is reported only for an exponent that is a number.
            let is_negative_power = is_exponent && matches!(number, Scalar::Int(..0)) && promoted.kind() < Kind::Real;
            promoted == other_dtype || is_negative_power
        });
        if stays_number { Ok(self.value) } else { DynArray::full(device, dtype, [], number).map(DynOperand::Array) }
    }
}

/// Returns the strides of the result, of shape `shape`, of an elementwise function of `operands`.
pub fn find_result_strides<'a>(operands: impl Iterator<Item = &'a Operand> + Clone, shape: &[usize]) -> Strides {
    if operands.clone().all(|operand| operand.strides.is_row_major()) {
        return Strides::default();
    }
    Strides::for_elementwise(
        operands.filter_map(|operand| Some(operand.strides.with_shape(operand.get_array()?.shape()))),
        shape,
    )
}

/// Applies `op` elementwise, with NumPy's promotion and memory order. A 0-d result is a scalar.
#[inline(always)]
pub fn apply_elementwise<const N: usize>(op: Op, operands: [Operand; N]) -> Result<Array> {
    if operands.iter().all(|operand| operand.scalar_dtype.is_none() && operand.strides.is_row_major()) {
        return Array::from_computed(DynArray::apply_to(op, operands.map(|operand| operand.value))?);
    }
    apply_elementwise_slow_path(op, &operands)
}

#[inline(never)]
fn apply_elementwise_slow_path(op: Op, operands: &[Operand]) -> Result<Array> {
    let device = operands.iter().find_map(Operand::get_array).map(DynArray::device);
    let promoted = &operands[usize::from(op == Op::Where)..];
    let dtype = promoted.iter().filter_map(Operand::get_array).map(DynArray::dtype).reduce(triga::result_type);
    let mut values = SmallVec::<DynOperand, 3>::new();
    for (index, operand) in operands.iter().cloned().enumerate() {
        values.push(match device {
            Some(device) => operand.resolve_scalar(device, dtype, op == Op::Pow && index == 1)?,
            None => operand.value,
        });
    }
    let result = DynArray::apply(op, &values)?;
    let strides = find_result_strides(operands.iter(), result.shape());
    Ok(Array::from_computed(result)?.with_strides(strides))
}
