//! Device memory and pinned host memory.

use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU64, Ordering};

use opencl3::memory as cl;
use opencl3::types::{CL_BLOCKING, cl_context, cl_mem, cl_mem_flags, cl_mem_object_type};
use triga_core::backend::{RawBuffer, RawPinned, Region, downcast};
use triga_core::{Result, ensure, error};

use crate::context::Context;
use crate::driver::{ClMemory, ClQueue, DRIVER_OWNER, Owned, call, check_status, create, load_functions, query};

pub(crate) struct Buffer {
    pub handle: Owned<ClMemory>,
    /// Unique. Unlike the handle, it is never reused.
    pub id: u64,
}

impl RawBuffer for Buffer {}

impl Buffer {
    fn new(handle: Owned<ClMemory>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self { handle, id: NEXT_ID.fetch_add(1, Ordering::Relaxed) }
    }

    pub fn allocate(context: &Context, size: u64) -> Result<Self> {
        create!(clCreateBuffer(context.handle.get(), cl::CL_MEM_READ_WRITE, size as usize, ptr::null_mut()))
            .map(Self::new)
    }

    /// Makes the driver allocate the memory now, through an idle `queue`. By default it defers that to the first
    /// command, when the pool can no longer free memory and retry.
    pub fn commit(&self, queue: &Owned<ClQueue>) -> Result<()> {
        let (queue, flags) = (queue.get(), cl::CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED);
        call!(clEnqueueMigrateMemObjects(queue, 1, &self.handle.get(), flags, 0, ptr::null(), ptr::null_mut()))?;
        call!(clFinish(queue))
    }

    /// Retains an external buffer, whose first `size` bytes kernels will read, and write too if `writable`.
    pub fn adopt(context: &Context, memory: cl_mem, size: u64, writable: bool) -> Result<Self> {
        ensure!(!memory.is_null(), Argument, "the cl_mem is null; pass a buffer of the device's context");
        let (buffer_context, device_context) =
            (query!(clGetMemObjectInfo(memory, cl::CL_MEM_CONTEXT) as cl_context)?, context.handle.get());
        ensure!(
            buffer_context == device_context,
            Argument,
            "the cl_mem {memory:p} belongs to the context {buffer_context:p}, not to {device_context:p}; adopt the context that made it"
        );
        let kind = query!(clGetMemObjectInfo(memory, cl::CL_MEM_TYPE) as cl_mem_object_type)?;
        ensure!(
            kind == cl::CL_MEM_OBJECT_BUFFER,
            Argument,
            "the cl_mem {memory:p} is an image or a pipe; pass a buffer"
        );
        let buffer_size = query!(clGetMemObjectInfo(memory, cl::CL_MEM_SIZE) as usize)? as u64;
        ensure!(
            size <= buffer_size,
            Argument,
            "the cl_mem {memory:p} is too small: it has {buffer_size} bytes, but {size} are needed"
        );
        let flags = query!(clGetMemObjectInfo(memory, cl::CL_MEM_FLAGS) as cl_mem_flags)?;
        let (forbidden, name, usage) = if writable {
            (cl::CL_MEM_READ_ONLY, "CL_MEM_READ_ONLY", "written")
        } else {
            (cl::CL_MEM_WRITE_ONLY, "CL_MEM_WRITE_ONLY", "read")
        };
        ensure!(
            flags & forbidden == 0,
            Argument,
            "the cl_mem {memory:p} is {name}, so it cannot be {usage}; create it as CL_MEM_READ_WRITE"
        );
        Owned::retain(memory).map(Self::new)
    }
}

/// The buffer that contains `region`. The region's offset is not applied.
///
/// # Panics
///
/// If the buffer belongs to another backend.
#[inline]
pub fn get_cl_mem(region: &Region<'_>) -> cl_mem {
    downcast::<Buffer>(region.buffer).handle.get()
}

/// A buffer in host memory, mapped for as long as it lives, which is how OpenCL's drivers provide pinned memory.
pub(crate) struct Pinned {
    buffer: Owned<ClMemory>,
    queue: Owned<ClQueue>,
    address: NonNull<u8>,
}

// SAFETY: the address is plain memory, and its users order their accesses.
unsafe impl Send for Pinned {}
// SAFETY: as above.
unsafe impl Sync for Pinned {}

impl Pinned {
    /// Maps a new buffer through `queue`, which is idle.
    pub fn allocate(context: &Context, queue: &Owned<ClQueue>, size: usize) -> Result<Self> {
        let flags = cl::CL_MEM_READ_WRITE | cl::CL_MEM_ALLOC_HOST_PTR;
        let buffer: Owned<ClMemory> = create!(clCreateBuffer(context.handle.get(), flags, size, ptr::null_mut()))?;
        let queue = Owned::retain(queue.get())?;
        let (access, mut status) = (cl::CL_MAP_READ | cl::CL_MAP_WRITE, 0);
        let address = load_functions()?.clEnqueueMapBuffer(
            queue.get(),
            buffer.get(),
            CL_BLOCKING,
            access,
            0,
            size,
            0,
            ptr::null(),
            ptr::null_mut(),
            &raw mut status,
        );
        check_status("clEnqueueMapBuffer", address.map(|_| status))?;
        let address = address
            .and_then(NonNull::new)
            .ok_or_else(|| error!(Driver, "clEnqueueMapBuffer returned a null address"))?;
        Ok(Self { buffer, queue, address: address.cast() })
    }
}

// SAFETY: it owns an allocation of the requested size, which never moves.
unsafe impl RawPinned for Pinned {
    fn address(&self) -> NonNull<u8> {
        self.address
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if let Some(_exit_guard) = DRIVER_OWNER.acquire_exit_guard() {
            let (queue, address) = (self.queue.get(), self.address.as_ptr().cast());
            // These fail only if the device is lost, which the next call reports.
            let _ = call!(clEnqueueUnmapMemObject(queue, self.buffer.get(), address, 0, ptr::null(), ptr::null_mut()));
            let _ = call!(clFinish(queue));
        }
    }
}
