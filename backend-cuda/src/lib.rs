//! Triga's CUDA backend.
//!
//! Shaders are translated to CUDA C and compiled by NVRTC. The driver, NVRTC and cuBLAS are loaded at run time, so
//! nothing has to be installed to build; cuBLAS is optional. Every call leaves the thread's current context unchanged.
//!
//! Most programs use this crate through `triga`.

mod adapter;
mod batch;
mod blas;
mod calibration;
mod clock;
mod context;
mod device;
mod driver;
mod graph;
mod graph_timer;
mod kernel;
mod launch;
mod library;
mod memory;
mod nvrtc;
mod queue;
mod stream;
mod timed_stream;

pub use adapter::{TYPICAL_CAPABILITIES, adapters};
pub use context::Owner;
pub use cudarc;
pub use device::CudaDevice;
pub use kernel::compile_offline;
pub use memory::get_device_address;
pub use queue::{CudaQueue, get_event};
