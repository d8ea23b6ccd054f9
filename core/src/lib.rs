//! Devices, buffers, kernels and timed events, the same on every backend.
//!
//! A backend implements the small, unchecked traits of [`backend`]. This crate implements everything else on top of
//! them, for all backends: argument checks, the memory pool, ordering between queues, the kernel caches and the
//! [profiler](profile).
//!
//! Programs use [`Device`], [`Queue`], [`Buffer`] and [`Kernel`]. Libraries that generate their own kernels use
//! [`Memory`] and [`Dispatch`], and do their own validation.

pub mod backend;
mod cache;
mod capabilities;
mod context;
mod device;
mod dtype;
mod environment;
mod error;
mod evaluate;
pub mod exit;
pub mod fork;
pub mod host_memory;
pub mod interrupt;
mod kernel;
mod launch;
mod memory;
pub mod prelude;
pub mod profile;
mod queue;
mod registry;
pub mod shader;
mod transfer;

pub use backend::Span;
pub use cache::DiskCache;
pub use capabilities::{Capabilities, Clock, DeviceInfo, DeviceType, Limits};
pub use device::{Device, Statistics, WeakDevice};
pub use dtype::{DType, Element, Kind, StorageType};
pub use error::{Error, ErrorKind, Result};
pub use evaluate::{Batch, Evaluate, Lazy, eval};
pub use kernel::{Kernel, NativeKernel};
pub use launch::{
    Argument, Bindable, Contents, Dispatch, LaunchBuilder, LaunchMetadata, LibraryOp, Matmul, MatrixLayout,
    NativeLaunchBuilder, Replay, Sort,
};
pub use memory::{Buffer, BufferSlice, BufferSliceMut, ForeignRange, HostBuffer, Memory, PoolUsage};
pub use num_complex::{Complex, Complex32, Complex64};
pub use profile::{Profile, Profiler, Scope, scope};
pub use queue::{Completion, Event, Queue, RegionTime, RegionTimer, TimedEvent};
pub use shader::Source;
pub use transfer::{ReadFuture, Transfer};
