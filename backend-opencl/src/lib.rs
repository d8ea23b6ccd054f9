//! Triga's OpenCL backend.
//!
//! Shaders are translated to OpenCL C 1.2. The library is loaded at run time, so nothing has to be installed to build.
//! Any queue can time any command, whatever properties it was created with.
//!
//! Most programs use this crate through `triga`.

mod adapter;
mod clock;
mod context;
mod device;
mod driver;
mod event;
mod kernel;
mod memory;
mod program;
mod queue;

pub use adapter::adapters;
pub use device::OpenClDevice;
pub use event::retain_event;
pub use memory::get_cl_mem;
pub use opencl3;
pub use queue::OpenClQueue;
