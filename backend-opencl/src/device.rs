//! An open device.

use std::ptr;
use std::sync::Arc;

use opencl3::command_queue::{CL_QUEUE_CONTEXT, CL_QUEUE_DEVICE};
use opencl3::context::context::CL_CONTEXT_PLATFORM;
use opencl3::device::Device;
use opencl3::types::{cl_command_queue, cl_context, cl_context_properties, cl_device_id, cl_mem};
use triga_core::backend::{NativeSource, Opened, RawBuffer, RawDevice, RawKernel, RawPinned, RawQueue};
use triga_core::shader::Shader;
use triga_core::{Capabilities, DeviceInfo, DeviceType, DiskCache, Result, ensure, exit};

use crate::adapter::Description;
use crate::context::Context;
use crate::driver::{ClContext, ClQueue, DRIVER_OWNER, Owned, create, map_cl_error, query};
use crate::kernel::Kernel;
use crate::memory::{Buffer, Pinned};
use crate::queue::OpenClQueue;

/// One device of an OpenCL context.
pub struct OpenClDevice {
    /// Commits and maps memory without waiting for other work. Only a discrete GPU needs it.
    idle_queue: Option<Owned<ClQueue>>,
    context: Arc<Context>,
}

impl OpenClDevice {
    pub(crate) fn open(description: Description) -> Result<Opened> {
        DRIVER_OWNER.claim()?;
        let _exit_guard = exit::acquire_guard_or_fail()?;
        let platform = description.device.platform().map_err(map_cl_error("clGetDeviceInfo"))?;
        let properties = [CL_CONTEXT_PLATFORM as cl_context_properties, platform as cl_context_properties, 0];
        let context =
            create!(clCreateContext(properties.as_ptr(), 1, &description.device.id(), None, ptr::null_mut()))?;
        Self::open_with_context(description, context, None)
    }

    /// Opens the device of an external `queue`, which becomes its first queue. Retains both handles.
    ///
    /// # Safety
    ///
    /// Each handle is null, or valid during the call.
    pub unsafe fn adopt(context: cl_context, queue: cl_command_queue) -> Result<Opened> {
        ensure!(!context.is_null(), Argument, "the cl_context is null; pass the context that the queue belongs to");
        DRIVER_OWNER.claim()?;
        let device = Device::new(query_queue_device(context, queue)?);
        Self::open_with_context(Description::from_device(device)?, Owned::retain(context)?, Some(Owned::retain(queue)?))
    }

    fn open_with_context(
        description: Description,
        handle: Owned<ClContext>,
        queue: Option<Owned<ClQueue>>,
    ) -> Result<Opened> {
        let context = Arc::new(Context { handle, description, clock: Default::default() });
        let queue = OpenClQueue::new(&context, queue.map_or_else(|| context.create_queue(0), Ok)?)?;
        let is_discrete = context.description.info.device_type == DeviceType::DiscreteGpu;
        let idle_queue = is_discrete.then(|| context.create_queue(0)).transpose()?;
        exit::register_handler();
        // SAFETY: the queue is of the same context and device.
        Ok(unsafe { Opened::new(Box::new(Self { idle_queue, context }), Box::new(queue)) })
    }

    /// Retains an external `queue`, which must belong to the same context and device.
    ///
    /// # Safety
    ///
    /// The handle is null, or valid during the call.
    pub unsafe fn adopt_queue(&self, queue: cl_command_queue) -> Result<Box<dyn RawQueue>> {
        let is_same_device = query_queue_device(self.context(), queue)? == self.id();
        ensure!(
            is_same_device,
            Argument,
            "the cl_command_queue {queue:p} belongs to another device than {}",
            self.info().name
        );
        Ok(Box::new(OpenClQueue::new(&self.context, Owned::retain(queue)?)?))
    }

    /// Retains an external buffer, whose first `size` bytes will be read, or written if `writable`.
    ///
    /// # Safety
    ///
    /// The handle is null, or valid during the call.
    pub unsafe fn adopt_memory(&self, memory: cl_mem, size: u64, writable: bool) -> Result<Box<dyn RawBuffer>> {
        Ok(Box::new(Buffer::adopt(&self.context, memory, size, writable)?))
    }

    /// The context, which stays valid as long as the device does.
    pub fn context(&self) -> cl_context {
        self.context.handle.get()
    }

    /// The device within the context.
    pub fn id(&self) -> cl_device_id {
        self.context.description.device.id()
    }
}

// SAFETY: the capabilities, buffers and kernels are those of one OpenCL device.
unsafe impl RawDevice for OpenClDevice {
    fn info(&self) -> &DeviceInfo {
        &self.context.description.info
    }

    fn capabilities(&self) -> &Capabilities {
        &self.context.description.capabilities
    }

    fn create_queue(&self) -> Result<Box<dyn RawQueue>> {
        Ok(Box::new(OpenClQueue::new(&self.context, self.context.create_queue(0)?)?))
    }

    fn allocate(&self, size: u64) -> Result<Box<dyn RawBuffer>> {
        let buffer = Buffer::allocate(&self.context, size)?;
        self.idle_queue.iter().try_for_each(|queue| buffer.commit(queue))?;
        Ok(Box::new(buffer))
    }

    fn allocate_pinned(&self, size: usize) -> Result<Option<Box<dyn RawPinned>>> {
        self.idle_queue
            .as_ref()
            .map(|queue| Ok(Box::new(Pinned::allocate(&self.context, queue, size)?) as _))
            .transpose()
    }

    fn compile(&self, shader: &Shader, cache: &DiskCache) -> Result<Box<dyn RawKernel>> {
        Ok(Box::new(Kernel::from_shader(&self.context, shader, cache)?))
    }

    fn compile_native(&self, source: &NativeSource<'_>, cache: &DiskCache) -> Result<Box<dyn RawKernel>> {
        Ok(Box::new(Kernel::from_native(&self.context, source, cache)?))
    }
}

/// The device of a foreign queue, which must belong to `context`.
fn query_queue_device(context: cl_context, queue: cl_command_queue) -> Result<cl_device_id> {
    ensure!(!queue.is_null(), Argument, "the cl_command_queue is null; pass a queue of the context");
    let queue_context = query!(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT) as cl_context)?;
    ensure!(
        queue_context == context,
        Argument,
        "the cl_command_queue {queue:p} belongs to the context {queue_context:p}, not to {context:p}; pass a queue of \
             that context"
    );
    query!(clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE) as cl_device_id)
}
