//! Triga's wgpu backend, for Vulkan, Metal and DirectX 12.
//!
//! # Design rules
//!
//! - **Everything works on a device with default limits and no optional features.** Features only add speed or types.
//!   Shaders are rewritten to Triga's semantics, whether they reach the driver as SPIR-V or through wgpu.
//! - **Commands are submitted in batches**, since a submission costs as much as twenty dispatches.
//! - **wgpu's error handler is never reached.** Every call that can fail runs in an error scope.

mod adapter;
mod bind_groups;
mod buffer;
mod capabilities;
mod clock;
mod context;
mod device;
mod interop;
mod kernel;
mod loop_monitor;
mod lower;
mod owned;
mod progress;
mod queue;
mod staging;
mod submit_queue;
#[cfg(test)]
mod tests;
mod vulkan;

pub use adapter::{adapters, device_descriptor};
pub use interop::{adopt, borrow, get_raw_buffer, handles};
pub use wgpu;

/// The backend's name in selectors.
const BACKEND: &str = "wgpu";
