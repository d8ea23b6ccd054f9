//! Assignment and in-place operators.

use pyo3::prelude::*;
use triga::{DynArray, DynOperand, Op, Subscript};

use super::{Access, Array, State, subscripts};
use crate::arguments::Operand;
use crate::borrow_tracking::copy_operand_if_borrowed;
use crate::error::{Result, raise};
use crate::host;

/// The receiver of an in-place operator. Conversion fails for a scalar, so that Python falls back to the binary
/// operator.
pub struct InPlaceTarget<'a>(pub &'a Array);

impl<'a> TryFrom<&'a Bound<'_, Array>> for InPlaceTarget<'a> {
    type Error = PyErr;

    #[inline]
    fn try_from(array: &'a Bound<'_, Array>) -> PyResult<Self> {
        let array = array.get();
        if array.is_scalar() {
            array.check_writable()?;
        }
        Ok(Self(array))
    }
}

impl Array {
    pub fn check_writable(&self) -> Result {
        let reason = match self.access {
            Access::Writable => return Ok(()),
            Access::Scalar => {
                raise!(PyTypeError, "a scalar is immutable, as in NumPy; convert it with `triga.asarray`")
            }
            Access::Broadcast => "is a broadcast view",
            Access::ZeroImaginaryPart => "is the imaginary part of an array that is not complex",
            Access::ReadOnlyImport => "shares memory that its owner flagged as read-only",
            Access::Borrowed => "reads borrowed memory, which only the borrow's `write` changes",
        };
        raise!(PyValueError, "the array is read-only, because it {reason}; write to its `copy()`")
    }

    /// `array[key] = value`.
    pub(super) fn set_item(array: &Bound<'_, Self>, key: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> Result {
        let (py, target) = (array.py(), array.get());
        target.check_writable()?;
        let metadata = target.get_metadata(py)?;
        let subscripts = subscripts::parse_key(key, &metadata)?.subscripts;
        if value.cast_exact::<Self>().is_ok_and(|value| value.get().is_slice_of(array, &subscripts)) {
            return Ok(());
        }
        let value = match Operand::try_extract(value)? {
            Some(operand) => operand.value,
            None => host::upload(value, Some(metadata.device()), Some(metadata.dtype()))?.into(),
        };
        // A remaining reference to the target would make the write copy it.
        drop(metadata);
        target.write_elements(py, &subscripts, value)
    }

    /// Writes `value` to the elements that `subscripts` select.
    pub fn write_elements(&self, py: Python<'_>, subscripts: &[Subscript], value: DynOperand) -> Result {
        self.check_writable()?;
        let value = copy_operand_if_borrowed(value)?;
        Ok(self.with_storage(py, |storage| storage.data.write_elements(py, storage.chain, subscripts, value))?)
    }

    /// Replaces all elements, keeping the type and shape. `modify` runs without the GIL.
    pub fn update_elements(
        &self,
        py: Python<'_>,
        modify: impl FnOnce(&mut DynArray) -> triga::Result<()> + Send,
    ) -> Result {
        self.check_writable()?;
        Ok(self.with_storage(py, |storage| storage.data.update_elements(py, storage.chain, modify))?)
    }

    /// `self op= other`.
    pub(super) fn apply_in_place(&self, op: Op, other: &Bound<'_, PyAny>) -> Result {
        let (py, other) = (other.py(), other.extract::<Operand>()?);
        self.check_writable()?;
        // This only builds an expression, which is not worth releasing the GIL for.
        if let State::Base(data) = &mut *self.lock_state(py)
            && let Some(value) = data.get_unshared_mut()
        {
            let other = other.resolve_as_second_operand(op, value)?;
            return Ok(value.apply_in_place(op, other)?);
        }
        self.update_elements(py, |value| value.apply_in_place(op, other.resolve_as_second_operand(op, value)?))
    }
}
