//! Shares devices and buffers with a program that uses wgpu itself.
//!
//! There is one queue, so no events are needed: Triga's work runs after the program's earlier submissions, and before
//! its submissions that follow a [`flush`](triga_core::Queue::flush).

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;
use triga_core::{Device, Memory, Result, WeakDevice, ensure, error};
use wgpu::BufferUsages;
use wgpu::wgc::resource::ParentDevice;

use crate::buffer::{Buffer, Slice};
use crate::context::Context;
use crate::device;
use crate::lower::Access;
use crate::owned::Owned;

/// Adopted or exported devices, keyed by the wgpu-core device's address, which is unique while the device is alive.
static SHARED: Mutex<Vec<(usize, WeakDevice)>> = Mutex::new(Vec::new());

fn get_device_address(device: &wgpu::Device) -> Option<usize> {
    device.as_core().map(|core| Arc::as_ptr(&core).addr())
}

/// Returns the device registered for `raw`, or registers the result of `open`.
fn get_or_register_device(raw: &wgpu::Device, open: impl FnOnce() -> Result<Device>) -> Result<Device> {
    let mut shared = SHARED.lock();
    if let Some(device) =
        shared.iter().filter(|entry| Some(entry.0) == get_device_address(raw)).find_map(|entry| entry.1.upgrade())
    {
        return Ok(device);
    }
    let device = open()?;
    let alive: Vec<_> = shared.drain(..).filter_map(|(address, device)| Some((address, device.upgrade()?))).collect();
    shared.extend(alive.iter().map(|(address, device)| (*address, device.downgrade())));
    shared.extend(get_device_address(raw).map(|address| (address, device.downgrade())));
    // Unlock before dropping `alive`: dropping a device's last handle waits for the device.
    drop(shared);
    Ok(device)
}

fn get_context(device: &Device) -> Result<&Arc<Context>> {
    // SAFETY: this module calls none of the trait's methods.
    let raw_device = unsafe { device.raw::<device::Device>() };
    raw_device
        .map(|raw_device| &*raw_device.0)
        .ok_or_else(|| error!(Argument, "{device} is not a wgpu device; select one with \"wgpu\""))
}

/// Runs Triga on a program's own device, with whatever features and limits that has.
///
/// The error handler and device-lost callback of `device` are unchanged. While the result is alive, adopting the same
/// device again returns the same result, with its kernels. See [`device_descriptor`](crate::device_descriptor) for the
/// features to request.
pub fn adopt(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Device> {
    // Use wgpu-core, since wgpu panics when querying the queue of a device that has outlived it.
    let device_queue = device.as_core().map(|core| core.get_queue().map(wgpu::Queue::from_core));
    ensure!(
        device_queue.is_none_or(|expected| expected.as_ref() == Some(queue)),
        Argument,
        "adopt: the queue belongs to another device; pass the pair that `request_device` gave"
    );
    get_or_register_device(device, || device::open(device.clone(), queue.clone()).map(Device::new))
}

/// The wgpu device and queue that `device` runs on.
pub fn handles(device: &Device) -> Result<(wgpu::Device, wgpu::Queue)> {
    let context = get_context(device)?;
    get_or_register_device(&context.device, || Ok(device.clone()))?;
    Ok((context.device.clone(), context.queue.clone()))
}

/// Wraps `size` bytes at `offset` in a program's own buffer, without copying them.
///
/// The buffer needs the usages `STORAGE` and `COPY_SRC`, and `COPY_DST` too if it is to be `writable`. It must not be
/// destroyed until the work on it has been flushed, or that work fails.
pub fn borrow(device: &Device, buffer: &wgpu::Buffer, offset: u64, size: u64, writable: bool) -> Result<Memory> {
    let context = get_context(device)?;
    // SAFETY: the buffer is only examined, so wgpu's record of its mapping stays true.
    let core = unsafe { buffer.as_core() }.filter(|core| core.same_device(&context.core_device).is_ok());
    let core = core.ok_or_else(|| error!(Argument, "borrow: the buffer belongs to another device than {device}"))?;

    let mut required_usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC;
    required_usage.set(BufferUsages::COPY_DST, writable);
    let missing: Vec<_> = required_usage.difference(buffer.usage()).iter_names().map(|(name, _)| name).collect();
    let missing = missing.join(" | ");
    ensure!(missing.is_empty(), Argument, "borrow: the buffer lacks the usage {missing}; add that when you create it");

    let (limits, length) = (&context.capabilities.limits, buffer.size());
    let end = size.checked_next_multiple_of(4).and_then(|size| size.checked_add(offset));
    ensure!(
        end.is_some_and(|end| end <= length),
        Argument,
        "borrow: the buffer is too small: it has {length} bytes, and needs {size} at offset {offset}, in whole words"
    );
    let (alignment, max_size) = (limits.binding_alignment, limits.buffer_size);
    ensure!(
        offset.is_multiple_of(alignment),
        Argument,
        "borrow: offset {offset} is misaligned; on {device} it must be a multiple of {alignment}"
    );
    ensure!(
        size <= max_size,
        Limit,
        "borrow: {size} bytes are more than the {max_size} that a kernel on {device} can bind"
    );
    ensure!(core.get_mapped_range(0, Some(0)).is_err(), Argument, "borrow: the buffer is mapped; unmap it first");

    let buffer = Buffer::new(context, buffer.clone(), true);
    if size > 0 {
        // wgpu reports a destroyed buffer only when the buffer is used.
        let first_word = Slice { buffer: &buffer, offset, size: 4 };
        let bind_result = context.get_bind_group(&context.get_layout(vec![Access::Read], false)?, &[first_word]);
        context.check_not_lost()?;
        bind_result.map_err(|cause| error!(Argument, "borrow: the buffer is destroyed or invalid: {cause}"))?;
    }
    // SAFETY: the buffer is of this device, and holds the range at an aligned offset. wgpu orders its uses by Triga and
    // by its owner, and keeps it from being mapped meanwhile.
    Ok(unsafe { Memory::foreign(device, Box::new(Owned::new(buffer)), offset, size, writable) })
}

/// The wgpu buffer that backs `memory`, and the byte offset of `memory` in that buffer.
///
/// Buffers that Triga allocates have the usages `STORAGE`, `UNIFORM`, `VERTEX`, `INDEX`, `COPY_SRC` and `COPY_DST`.
/// Dropping `memory` returns the buffer to the pool, so keep `memory` alive until the commands that use the buffer have
/// been submitted.
pub fn get_raw_buffer(memory: &Memory) -> Result<(wgpu::Buffer, u64)> {
    let region = memory.region();
    let buffer = (region.buffer as &dyn Any).downcast_ref::<Owned<Buffer>>();
    let buffer = buffer.ok_or_else(|| error!(Argument, "{memory:?} has no wgpu buffer; move it to a wgpu device"))?;
    Ok((buffer.raw.clone(), region.offset))
}
