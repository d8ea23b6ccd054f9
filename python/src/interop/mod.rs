//! Sharing contexts and memory with other libraries.

pub mod dlpack;
mod drivers;
mod foreign;

pub use foreign::{Borrow, Foreign};
use pyo3::prelude::*;

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Foreign>()?;
    dlpack::register_items(module)?;
    drivers::register_items(module.py())
}
