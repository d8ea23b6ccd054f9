//! The Python module. It converts arguments and results, and leaves the array logic to `triga`.
//!
//! Doc comments on exported items become their docstrings. The type stubs are in `triga/*.pyi`.

mod arguments;
mod array;
mod borrow_tracking;
mod buffer;
mod conversion;
mod device;
mod dtype;
mod error;
mod event;
mod functions;
mod host;
mod interop;
mod interrupt;
mod kernel;
mod profile;
mod pyo3_support;
mod scalar;

use pyo3::prelude::*;

// A view reads its base's reference count, which is exact only under the GIL.
#[pymodule(gil_used = true)]
fn _triga(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<array::Array>()?;
    interrupt::install_hooks(module)?;
    device::register_items(module)?;
    dtype::register_items(module)?;
    functions::register_items(module)?;
    interop::register_items(module)?;
    kernel::register_items(module)?;
    profile::register_items(module)?;
    pyo3_support::remove_export_list(module)
}
