//! The device.

use std::sync::Arc;

use triga_core::backend::{Adapter, LibraryOp, Opened, RawBuffer, RawDevice, RawKernel, RawQueue};
use triga_core::shader::Shader;
use triga_core::{Capabilities, DeviceInfo, DeviceType, DiskCache, Kind, Result};

use crate::kernel::Kernel;
use crate::queue::Queue;
use crate::{Memory, Options, ops, sort, threads};

/// The checker's shadow memory for a buffer takes up to 12 times its size.
const MAX_CHECKED_BUFFER: u64 = 256 << 20;

/// A kernel that queued launches keep alive.
pub struct SharedKernel(pub Arc<Kernel>);

impl RawKernel for SharedKernel {}

/// The host, which is the same before and after it is opened.
#[derive(Clone)]
pub struct Host {
    info: DeviceInfo,
    options: Options,
}

impl Host {
    pub fn new(mut options: Options) -> Self {
        if options.check {
            let Capabilities { limits, narrow_access, .. } = &mut options.capabilities;
            limits.buffer_size = limits.buffer_size.min(MAX_CHECKED_BUFFER);
            // Shadowing each byte would take four times as much memory.
            *narrow_access = false;
        }
        let vectors = if ops::has_vector_units() { "vectorised" } else { "not vectorised" };
        let mode = if options.check { ", checking" } else { "" };
        let info = DeviceInfo {
            backend: "host",
            device_type: DeviceType::Cpu,
            name: format!("{} processor, {} threads", std::env::consts::ARCH, threads::get_thread_count()),
            driver: format!("Triga {}, {vectors}{mode}", env!("CARGO_PKG_VERSION")),
        };
        Self { info, options }
    }
}

impl Adapter for Host {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn open(&self) -> Result<Opened> {
        // SAFETY: the device has just created the queue.
        Ok(unsafe { Opened::new(Box::new(self.clone()), self.create_queue()?) })
    }
}

// SAFETY: buffers have the requested size, and the interpreter runs a kernel on any of them.
unsafe impl RawDevice for Host {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn capabilities(&self) -> &Capabilities {
        &self.options.capabilities
    }

    fn create_queue(&self) -> Result<Box<dyn RawQueue>> {
        Ok(Box::new(Queue::default()))
    }

    fn allocate(&self, size: u64) -> Result<Box<dyn RawBuffer>> {
        Ok(Box::new(Memory::allocate(size)?))
    }

    /// Compiling takes less time than reading a file would, so nothing is cached.
    fn compile(&self, shader: &Shader, _cache: &DiskCache) -> Result<Box<dyn RawKernel>> {
        Ok(Box::new(SharedKernel(Arc::new(Kernel::compile(shader, &self.options)?))))
    }

    /// An emulated GPU uses the portable kernels. So does checking mode for sorts, since it can check only kernels.
    fn supports_library_op(&self, op: &LibraryOp) -> Option<u64> {
        let Options { capabilities, check, .. } = &self.options;
        let scratch_bytes = match op {
            LibraryOp::Matmul(product) => matches!(product.dtype.kind(), Kind::Real | Kind::Complex).then_some(0),
            LibraryOp::Sort(sort) => (!check).then(|| sort::scratch_bytes(sort)),
        };
        scratch_bytes.filter(|&bytes| capabilities.cpu_like && bytes <= capabilities.limits.buffer_size)
    }
}
