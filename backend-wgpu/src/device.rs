//! An open device.

use std::sync::Arc;

use triga_core::backend::{Opened, RawBuffer, RawDevice, RawKernel, RawQueue};
use triga_core::shader::Shader;
use triga_core::{Capabilities, DeviceInfo, DiskCache, Result, exit};

use crate::buffer::Buffer;
use crate::context::Context;
use crate::kernel::Kernel;
use crate::owned::{DRIVER_OWNER, Owned};
use crate::queue::Queue;

pub struct Device(pub Owned<Arc<Context>>);

pub fn open(device: wgpu::Device, queue: wgpu::Queue) -> Result<Opened> {
    DRIVER_OWNER.claim()?;
    let context = Arc::new(Context::new(device, queue)?);
    let mut queue = Queue::new(&context)?;
    queue.calibrate_clock()?;
    exit::register_handler();
    // SAFETY: the device and the queue share one context.
    Ok(unsafe { Opened::new(Box::new(Device(Owned::new(context))), Box::new(Owned::new(queue))) })
}

// SAFETY: the capabilities, buffers and kernels are those of one wgpu device.
unsafe impl RawDevice for Device {
    fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    fn capabilities(&self) -> &Capabilities {
        &self.0.capabilities
    }

    fn create_queue(&self) -> Result<Box<dyn RawQueue>> {
        Ok(Box::new(Owned::new(Queue::new(&self.0)?)))
    }

    fn allocate(&self, size: u64) -> Result<Box<dyn RawBuffer>> {
        Ok(Box::new(Owned::new(Buffer::allocate(&self.0, size)?)))
    }

    // No disk cache: the drivers cache binaries themselves, and lowering takes a millisecond.
    fn compile(&self, shader: &Shader, _: &DiskCache) -> Result<Box<dyn RawKernel>> {
        let _exit_guard = exit::acquire_guard_or_fail()?;
        Ok(Box::new(Owned::new(Kernel::compile(&self.0, shader)?)))
    }
}
