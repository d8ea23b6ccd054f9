//! An open device.

use std::sync::Arc;

use cudarc::driver::sys::{CUcontext, CUdevice, CUdeviceptr, CUstream};
use triga_core::backend::{
    Launch, LibraryOp, NativeSource, Opened, RawBuffer, RawDevice, RawGraph, RawKernel, RawPinned, RawQueue,
};
use triga_core::shader::Shader;
use triga_core::{Capabilities, DeviceInfo, DiskCache, Result, ensure, exit};

use crate::adapter::Gpu;
use crate::blas;
use crate::clock::Clock;
use crate::context::{Context, Owner};
use crate::driver::call;
use crate::graph::Recording;
use crate::kernel::Kernel;
use crate::memory::{Buffer, Pinned};
use crate::nvrtc::Nvrtc;
use crate::queue::CudaQueue;
use crate::stream::Stream;

/// A CUDA context, as a device.
pub struct CudaDevice {
    gpu: Gpu,
    context: Arc<Context>,
    clock: Arc<Clock>,
}

impl CudaDevice {
    pub(crate) fn open(gpu: Gpu, stream: Stream) -> Result<Opened> {
        let nvrtc = Nvrtc::get()?;
        nvrtc.select_target(gpu.architecture)?;
        nvrtc.fingerprint()?;
        let context = stream.context.clone();
        let clock = Arc::new(Clock::new(&context)?);
        exit::register_handler();
        let queue = CudaQueue::new(stream, clock.clone());
        // SAFETY: the device uses the stream's context.
        Ok(unsafe { Opened::new(Box::new(Self { gpu, context, clock }), Box::new(queue)) })
    }

    /// Opens an external `context`, with `stream` as its first queue. Neither is ever destroyed.
    ///
    /// # Safety
    ///
    /// Unless the context is null, both handles are valid until `owner` is dropped.
    pub unsafe fn adopt(context: CUcontext, stream: CUstream, owner: Owner) -> Result<Opened> {
        ensure!(!context.is_null(), Argument, "the CUDA context is null; pass the context that the stream belongs to");
        let owner = Arc::new(owner);
        // SAFETY: guaranteed by the caller.
        let stream =
            unsafe { Stream::adopt(&Context::adopt(context, Box::new(owner.clone()))?, stream, Box::new(owner)) }?;
        Self::open(Gpu::query(stream.context.device)?, stream)
    }

    /// Creates a queue from an external `stream` in the same context.
    ///
    /// # Safety
    ///
    /// The stream is valid until `owner` is dropped.
    pub unsafe fn adopt_stream(&self, stream: CUstream, owner: Owner) -> Result<Box<dyn RawQueue>> {
        // SAFETY: guaranteed by the caller.
        let stream = unsafe { Stream::adopt(&self.context, stream, owner) }?;
        Ok(Box::new(CudaQueue::new(stream, self.clock.clone())))
    }

    /// Wraps `size` bytes of external memory, which is never freed. `owner` is dropped with the wrapper.
    pub fn adopt_memory(&self, address: CUdeviceptr, size: u64, owner: Owner) -> Result<Box<dyn RawBuffer>> {
        Ok(Box::new(Buffer::adopt(&self.context, address, size, owner)?))
    }

    /// Blocks until all the work in the context has run, including work from other libraries.
    pub fn synchronize(&self) -> Result<()> {
        let (_exit_guard, _current) = (exit::acquire_guard_or_fail()?, self.context.enter()?);
        // SAFETY: the context is current.
        unsafe { call!(cuCtxSynchronize()) }
    }

    /// The context, which stays valid as long as the device does.
    pub fn context(&self) -> CUcontext {
        self.context.handle.0
    }

    /// The GPU's ordinal.
    pub fn ordinal(&self) -> CUdevice {
        self.context.device
    }
}

// SAFETY: the capabilities, buffers and kernels are those of one CUDA device.
unsafe impl RawDevice for CudaDevice {
    fn info(&self) -> &DeviceInfo {
        &self.gpu.info
    }

    fn capabilities(&self) -> &Capabilities {
        &self.gpu.capabilities
    }

    fn create_queue(&self) -> Result<Box<dyn RawQueue>> {
        Ok(Box::new(CudaQueue::new(Stream::new(&self.context)?, self.clock.clone())))
    }

    fn allocate(&self, size: u64) -> Result<Box<dyn RawBuffer>> {
        Ok(Box::new(Buffer::allocate(&self.context, size)?))
    }

    fn allocate_pinned(&self, size: usize) -> Result<Option<Box<dyn RawPinned>>> {
        Ok(Some(Box::new(Pinned::allocate(&self.context, size)?)))
    }

    fn compile(&self, shader: &Shader, cache: &DiskCache) -> Result<Box<dyn RawKernel>> {
        Ok(Box::new(Kernel::from_shader(&self.context, self.gpu.architecture, shader, cache)?))
    }

    fn compile_native(&self, source: &NativeSource<'_>, cache: &DiskCache) -> Result<Box<dyn RawKernel>> {
        Ok(Box::new(Kernel::from_native(&self.context, self.gpu.architecture, source, cache)?))
    }

    fn supports_library_op(&self, op: &LibraryOp) -> Option<u64> {
        matches!(op, LibraryOp::Matmul(product) if blas::supports_matmul(product)).then_some(0)
    }

    unsafe fn record(&self, launches: &[Launch<'_>]) -> Result<Option<Box<dyn RawGraph>>> {
        Ok(Some(Box::new(Recording::new(&self.context, launches)?)))
    }
}
