//! Device memory and pinned host memory.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use cudarc::driver::sys::{self, CUcontext, CUdeviceptr, CUpointer_attribute};
use triga_core::backend::{RawBuffer, RawPinned, Region, downcast};
use triga_core::{Result, ensure};

use crate::context::{Context, ContextGuard, Handle, Owner};
use crate::driver::{call, get};

pub(crate) struct Buffer {
    context: Arc<Context>,
    address: CUdeviceptr,
    /// `None` for memory that this backend allocated.
    owner: Option<Owner>,
}

impl Buffer {
    pub fn allocate(context: &Arc<Context>, size: u64) -> Result<Self> {
        let _current = context.enter()?;
        // SAFETY: the context is current.
        let address = unsafe { get!(cuMemAlloc_v2(size as usize)) }?;
        Ok(Self { context: context.clone(), address, owner: None })
    }

    /// Wraps `size` bytes of external memory, if the driver reports that this context's kernels can access it.
    pub fn adopt(context: &Arc<Context>, address: CUdeviceptr, size: u64, owner: Owner) -> Result<Self> {
        ensure!(address != 0, Argument, "the device pointer is null; pass the address of an allocation");
        let allocation = Allocation::from_address(address, &context.enter()?)?;
        ensure!(allocation.is_known(), Argument, "{address:#x} is not in any CUDA allocation; pass a device pointer");
        // Memory from a pool or from the virtual memory API belongs to a device, but to no context.
        let is_accessible = if allocation.context.is_null() {
            allocation.device == context.device
        } else {
            allocation.context == context.handle.0
        };
        ensure!(
            is_accessible || allocation.managed != 0,
            Argument,
            "the memory at {address:#x} belongs to the context {:p} on device {}, not to {:p} on device {}; adopt the \
             context that allocated it",
            allocation.context,
            allocation.device,
            context.handle.0,
            context.device
        );
        let available_size = if allocation.size == 0 {
            size
        } else {
            (allocation.start + allocation.size as u64).saturating_sub(address)
        };
        ensure!(
            // Kernels address whole words, and allocations are coarser than that.
            size <= available_size.next_multiple_of(4),
            Argument,
            "the allocation at {address:#x} is too small: it ends after {available_size} bytes, but {size} are needed"
        );
        Ok(Self { context: context.clone(), address, owner: Some(owner) })
    }
}

impl RawBuffer for Buffer {}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.owner.is_none() {
            // SAFETY: `self` owns the allocation, and no command uses it any longer.
            self.context.destroy(|| unsafe { call!(cuMemFree_v2(self.address)) });
        }
    }
}

/// The device address at which a region starts.
///
/// # Panics
///
/// If the buffer belongs to another backend.
#[inline]
pub fn get_device_address(region: &Region<'_>) -> CUdeviceptr {
    downcast::<Buffer>(region.buffer).address + region.offset
}

/// The driver's attributes of the allocation that contains an address.
pub(crate) struct Allocation {
    memory_type: u32,
    managed: u32,
    device: i32,
    context: CUcontext,
    start: CUdeviceptr,
    size: usize,
}

impl Allocation {
    pub fn from_address(address: CUdeviceptr, _current: &ContextGuard) -> Result<Self> {
        use CUpointer_attribute::*;
        let mut allocation =
            Self { memory_type: 0, managed: 0, device: 0, context: ptr::null_mut(), start: 0, size: 0 };
        let mut attributes = [
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CU_POINTER_ATTRIBUTE_IS_MANAGED,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            CU_POINTER_ATTRIBUTE_CONTEXT,
            CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
            CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        ];
        let mut values: [*mut c_void; 6] = [
            (&raw mut allocation.memory_type).cast(),
            (&raw mut allocation.managed).cast(),
            (&raw mut allocation.device).cast(),
            (&raw mut allocation.context).cast(),
            (&raw mut allocation.start).cast(),
            (&raw mut allocation.size).cast(),
        ];
        // SAFETY: each value has its attribute's type. An unknown address is not an error, and gives zeros.
        unsafe { call!(cuPointerGetAttributes(6, attributes.as_mut_ptr(), values.as_mut_ptr(), address)) }?;
        Ok(allocation)
    }

    /// Whether the memory is the device's, pinned or managed, and not ordinary host memory.
    pub fn is_known(&self) -> bool {
        self.memory_type != 0
    }
}

pub(crate) struct Pinned {
    context: Arc<Context>,
    address: Handle<*mut c_void>,
}

impl Pinned {
    pub fn allocate(context: &Arc<Context>, size: usize) -> Result<Self> {
        let _current = context.enter()?;
        // SAFETY: the context is current.
        let address = Handle(unsafe { get!(cuMemHostAlloc(size, sys::CU_MEMHOSTALLOC_PORTABLE)) }?);
        Ok(Self { context: context.clone(), address })
    }
}

// SAFETY: it owns an allocation of the requested size, which never moves.
unsafe impl RawPinned for Pinned {
    fn address(&self) -> NonNull<u8> {
        NonNull::new(self.address.0.cast()).expect("an allocation that is not empty has an address")
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: `self` owns the allocation, and no command uses it any longer.
        self.context.destroy(|| unsafe { call!(cuMemFreeHost(self.address.0)) });
    }
}
