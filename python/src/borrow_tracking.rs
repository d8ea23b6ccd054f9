//! Copies arrays that alias borrowed memory, at no cost while no borrow is open.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pyo3::prelude::*;
use triga::{DynArray, DynOperand};

use crate::error::Result;

/// The number of borrows that have not ended. While it is zero, no array aliases foreign memory.
pub static OPEN_BORROW_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Returns `value`, or a snapshot if it aliases borrowed memory. Required wherever NumPy returns a copy.
#[inline]
pub fn copy_if_borrowed(value: DynArray) -> Result<DynArray> {
    if OPEN_BORROW_COUNT.load(Relaxed) == 0 {
        return Ok(value);
    }
    let copy = || if value.aliases_foreign_memory() { value.take_snapshot() } else { Ok(value) };
    Ok(Python::attach(|py| py.detach(copy))?)
}

/// Applies `copy_if_borrowed` to an array operand, so that later writes to borrowed memory do not change it.
pub fn copy_operand_if_borrowed(value: DynOperand) -> Result<DynOperand> {
    Ok(match value {
        DynOperand::Array(array) => copy_if_borrowed(array)?.into(),
        number => number,
    })
}
