//! Triga's driverless backend, which runs kernels on the CPU's cores and vector units.
//!
//! # Design rules
//!
//! - **No machine code is generated.** A shader is lowered, in about a millisecond, to instructions on scalars. Each
//!   instruction is a precompiled vector loop over up to 1,024 invocations, which hides the cost of interpreting it.
//! - **Uniform and affine values are not expanded.** A value that is the same in every invocation, or affine in the
//!   invocation index, is stored symbolically. That is detected at run time, so a bounds test or a `roll` costs nothing
//!   away from its boundary.
//! - **Every access is in range, in every kernel**, and a race gives unspecified values but no undefined behaviour.
//! - **Workgroups start in order**, so one may wait for an earlier one.
//!
//! [`Options`] make the device emulate a GPU's limits, or report races and out-of-range accesses.

mod device;
mod interpreter;
mod kernel;
mod lower;
mod matmul;
mod memory;
mod ops;
mod options;
mod program;
mod queue;
mod sort;
mod task;
mod threads;

use triga_core::Result;
use triga_core::backend::Adapter;

pub use memory::Memory;
pub use options::Options;

/// The host, with the options [of the environment](Options::from_environment).
pub fn adapters() -> Result<Vec<Box<dyn Adapter>>> {
    Ok(vec![Options::from_environment()?.adapter()?])
}
