//! Sharing contexts, queues, buffers and events with other OpenCL code.
//!
//! Triga retains each handle that it receives, and releases only that reference. The queue may be out of order or
//! unprofiled, and the context may have other devices.
//!
//! ```no_run
//! use triga::opencl::opencl3::{command_queue::CommandQueue, context::Context, memory::{Buffer, ClMem}};
//!
//! fn square(context: &Context, queue: &CommandQueue, values: &mut Buffer<f32>, len: usize) -> triga::Result<()> {
//!     let device = triga::opencl::adopt(context, queue)?;
//!     // SAFETY: the buffer is valid, and nothing else uses it meanwhile.
//!     let mut values = unsafe { triga::opencl::borrow_mut::<f32>(&device, values.get(), 0, len) }?;
//!     values.write(&(values.array() * values.array()))?;
//!     Ok(()) // What the owner enqueues next sees the squares.
//! }
//! ```

use std::ops::Range;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::memory::{CL_MEM_ASSOCIATED_MEMOBJECT, CL_MEM_OFFSET, get_mem_object_info};
use opencl3::types::{cl_command_queue, cl_context, cl_device_id, cl_event, cl_mem};
use triga_array::{DynForeign, Foreign, ForeignMut, IntoShape, Layout};
use triga_backend_opencl::{self as backend, OpenClDevice, OpenClQueue};
pub use triga_backend_opencl::{adapters, opencl3};
use triga_core::{Device, Element, Event, ForeignRange, Memory, Queue, Result, error};

use crate::adoption::{Adoptions, Handles, get_raw_device, with_raw_queue};

const BACKEND: &str = "OpenCL";

/// Returns a device in `context`, with `queue` as its default queue.
///
/// While the device lives, adopting the same pair again returns the same device, and adopting another queue of the same
/// context and hardware returns a device that shares its compiled kernels.
pub fn adopt(context: &Context, queue: &CommandQueue) -> Result<Device> {
    // SAFETY: the wrappers hold references.
    unsafe { from_raw(context.get(), queue.get()) }
}

/// As [`adopt`], from raw handles.
///
/// # Safety
///
/// Each handle is null, which is an error, or valid during the call.
pub unsafe fn from_raw(context: cl_context, queue: cl_command_queue) -> Result<Device> {
    static ADOPTIONS: Adoptions = Adoptions::new();
    let handles = Handles { context: context.addr(), queue: queue.addr(), is_retained: true };
    // SAFETY: guaranteed by the caller.
    unsafe {
        let join = |device: &Device| get_raw_device::<OpenClDevice>(device, BACKEND)?.adopt_queue(queue);
        ADOPTIONS.get_or_adopt(handles, join, || OpenClDevice::adopt(context, queue))
    }
}

/// The context of `device`, and its id in that context. They are valid while `device` lives, and are not retained.
pub fn context(device: &Device) -> Result<(cl_context, cl_device_id)> {
    get_raw_device(device, BACKEND).map(|raw: &OpenClDevice| (raw.context(), raw.id()))
}

/// The handle of `queue`, valid while `queue` lives and not retained. Commands enqueued after this call, or after a
/// later [`Queue::flush`], run after Triga's work so far.
pub fn queue(queue: &Queue) -> Result<cl_command_queue> {
    with_raw_queue(queue, BACKEND, |raw: &mut OpenClQueue| Ok(raw.handle()))
}

/// Borrows packed elements for reading, from `offset` bytes into `buffer`.
///
/// # Safety
///
/// `buffer` is null, which is an error, or valid during the call. Writes to the elements are ordered before the
/// borrow or after it: by being in the device's queue, or through [`wait_for`] and [`event`].
#[track_caller]
pub unsafe fn borrow<T: Element>(
    device: &Device,
    buffer: cl_mem,
    offset: u64,
    shape: impl IntoShape,
) -> Result<Foreign<'static, T>> {
    // SAFETY: guaranteed by the caller.
    unsafe { borrow_dyn(device, buffer, &Layout::packed(T::DTYPE, offset, shape), false) }?.typed()
}

/// Borrows packed elements for writing, from `offset` bytes into `buffer`.
///
/// # Safety
///
/// As for [`borrow`], for reads as well as writes.
#[track_caller]
pub unsafe fn borrow_mut<T: Element>(
    device: &Device,
    buffer: cl_mem,
    offset: u64,
    shape: impl IntoShape,
) -> Result<ForeignMut<'static, T>> {
    // SAFETY: guaranteed by the caller.
    unsafe { borrow_dyn(device, buffer, &Layout::packed(T::DTYPE, offset, shape), true) }?.typed_mut()
}

/// Borrows elements of any type and strides.
///
/// # Safety
///
/// As for [`borrow_mut`] if `writable`, and otherwise as for [`borrow`].
#[track_caller]
pub unsafe fn borrow_dyn(
    device: &Device,
    buffer: cl_mem,
    layout: &Layout,
    writable: bool,
) -> Result<DynForeign<'static>> {
    let raw: &OpenClDevice = get_raw_device(device, BACKEND)?;
    DynForeign::new(device, layout, device.capabilities().limits.binding_alignment, writable, |bytes| {
        // SAFETY: the backend checks the buffer's context and size, and the caller orders other uses.
        unsafe {
            let adopted = raw.adopt_memory(buffer, bytes.end, writable)?;
            let memory = Memory::foreign(device, adopted, bytes.start, bytes.end - bytes.start, writable);
            Ok(memory.with_origin(find_origin(buffer, bytes)?))
        }
    })
}

/// The location of `bytes` of a valid `buffer`. For a sub-buffer, the location is in its parent.
fn find_origin(buffer: cl_mem, bytes: Range<u64>) -> Result<ForeignRange> {
    let query = |name| {
        get_mem_object_info(buffer, name).map_err(|code| error!(Driver, "clGetMemObjectInfo failed with code {code}"))
    };
    let (parent, offset) = (query(CL_MEM_ASSOCIATED_MEMOBJECT)?.to_ptr(), query(CL_MEM_OFFSET)?.to_size() as u64);
    let buffer_id = if parent == 0 { buffer.addr() as u64 } else { parent as u64 };
    Ok(ForeignRange { buffer_id, bytes: offset + bytes.start..offset + bytes.end, is_bound_whole: false })
}

/// The buffer that a [`Loan`](crate::Loan) lends, and the offset in bytes at which its memory starts. The buffer is not
/// retained, and may be larger than the array.
pub fn buffer(loan: &crate::Loan<'_>) -> Result<(cl_mem, u64)> {
    get_raw_device::<OpenClDevice>(loan.device(), BACKEND)?;
    let region = loan.memory().region();
    Ok((backend::get_cl_mem(&region), region.offset))
}

/// An OpenCL event that is complete no sooner than `event`, for other queues to wait for.
pub fn event(event: &Event) -> Result<opencl3::event::Event> {
    let fence = event.raw()?;
    backend::retain_event(&*fence)
        .unwrap_or_else(|| Err(error!(Argument, "{event:?} is not an event of the {BACKEND} backend")))
}

/// Makes the later work of `queue` wait until `event` is complete, without blocking the host.
///
/// # Safety
///
/// `event` is null, which is an error, or valid during the call.
pub unsafe fn wait_for(queue: &Queue, event: cl_event) -> Result<()> {
    // SAFETY: guaranteed by the caller.
    with_raw_queue(queue, BACKEND, |raw: &mut OpenClQueue| unsafe { raw.wait_for_event(event) })
}
