//! Sharing a device and its buffers with other wgpu code.
//!
//! Any device works, even with default limits and no features; [`device_descriptor`] returns the recommended settings.
//! The device's error handler is never replaced or called. A wgpu device has one queue, so no events are needed: Triga
//! has submitted its work when a write or a loan returns, and the owner's next submission runs after it.
//!
//! ```no_run
//! use triga::wgpu::wgpu;
//!
//! fn square(device: &wgpu::Device, queue: &wgpu::Queue, values: &wgpu::Buffer) -> triga::Result<()> {
//!     let device = triga::wgpu::adopt(device, queue)?;
//!     let mut values = triga::wgpu::borrow_mut::<f32>(&device, values, 0, values.size() as usize / 4)?;
//!     values.write(&(values.array() * values.array()))?;
//!     Ok(())
//! }
//! ```

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use triga_array::{DynForeign, Foreign, ForeignMut, IntoShape, Layout, Loan};
use triga_backend_wgpu as backend;
pub use triga_backend_wgpu::{adapters, adopt, device_descriptor, handles, wgpu};
use triga_core::{Device, Element, ForeignRange, Result};

/// Borrows packed elements for reading, from `offset` bytes into a buffer with the usages `STORAGE` and `COPY_SRC`.
#[track_caller]
pub fn borrow<T: Element>(
    device: &Device,
    buffer: &wgpu::Buffer,
    offset: u64,
    shape: impl IntoShape,
) -> Result<Foreign<'static, T>> {
    borrow_dyn(device, buffer, &Layout::packed(T::DTYPE, offset, shape), false)?.typed()
}

/// As [`borrow`], for writing, which also needs the usage `COPY_DST`.
#[track_caller]
pub fn borrow_mut<T: Element>(
    device: &Device,
    buffer: &wgpu::Buffer,
    offset: u64,
    shape: impl IntoShape,
) -> Result<ForeignMut<'static, T>> {
    borrow_dyn(device, buffer, &Layout::packed(T::DTYPE, offset, shape), true)?.typed_mut()
}

/// Borrows elements of any type and strides.
#[track_caller]
pub fn borrow_dyn(
    device: &Device,
    buffer: &wgpu::Buffer,
    layout: &Layout,
    writable: bool,
) -> Result<DynForeign<'static>> {
    let buffer_id = BuildHasherDefault::<DefaultHasher>::default().hash_one(buffer);
    DynForeign::new(device, layout, device.capabilities().limits.binding_alignment, writable, |bytes| {
        let memory = backend::borrow(device, buffer, bytes.start, bytes.end - bytes.start, writable)?;
        Ok(memory.with_origin(ForeignRange { buffer_id, bytes, is_bound_whole: true }))
    })
}

/// The buffer of `loan`, and the offset in bytes at which its memory starts. The buffer may be larger than the array.
///
/// Triga's own buffers can be copied, and bound as storage, uniforms, vertices or indices.
pub fn buffer(loan: &Loan<'_>) -> Result<(wgpu::Buffer, u64)> {
    backend::get_raw_buffer(loan.memory())
}
