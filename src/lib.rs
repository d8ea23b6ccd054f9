//! GPU computing on CUDA, OpenCL and wgpu: lazy, fused arrays, WGSL kernels and a profiler.
//!
//! Everything starts from a [`Device`]: take the [`best`] one, [`select`] one by name, or list the [`devices`].
//!
//! # Features
//!
//! `cuda`, `opencl`, `wgpu` and `host` each enable a backend, and all are enabled by default. Drivers load at run time,
//! so none needs an SDK to build. `ndarray` adds conversions to and from that crate's arrays.

#[cfg(any(feature = "cuda", feature = "opencl"))]
mod adoption;
mod backends;
#[cfg(feature = "cuda")]
pub mod cuda;
#[cfg(any(feature = "cuda", feature = "host"))]
pub mod dlpack;
mod listing;
#[cfg(feature = "opencl")]
pub mod opencl;
mod select;
mod selector;
#[cfg(feature = "wgpu")]
pub mod wgpu;

pub use listing::{AbsentBackend, DeviceEntry, DeviceList};
pub use select::{best, best_for, devices, find, select};

#[cfg(feature = "host")]
pub use triga_backend_host as host;

pub use triga_array::*;
pub use triga_core::*;

/// The Rust blocks of the README and the manual are doc tests.
#[cfg(all(doctest, feature = "host", feature = "opencl"))]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/accuracy.md")]
    struct Accuracy;
    #[doc = include_str!("../docs/arrays.md")]
    struct Arrays;
    #[doc = include_str!("../docs/devices.md")]
    struct Devices;
    #[doc = include_str!("../docs/host.md")]
    struct Host;
    #[doc = include_str!("../docs/interop.md")]
    struct Interop;
    #[doc = include_str!("../docs/kernels.md")]
    struct Kernels;
    #[doc = include_str!("../docs/profiling.md")]
    struct Profiling;
}
