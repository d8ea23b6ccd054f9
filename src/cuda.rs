//! Sharing contexts, streams, memory and events with other CUDA code.
//!
//! Triga never destroys or frees a handle that it receives, and preserves each thread's current context. The context
//! need not be the primary one, and the stream may be the null stream or the per-thread stream.
//!
//! ```no_run
//! use triga::cuda::cudarc::driver::CudaSlice;
//!
//! fn square(values: &mut CudaSlice<f32>) -> triga::Result<()> {
//!     let device = triga::cuda::adopt(values.stream())?;
//!     let len = values.len();
//!     // SAFETY: the borrow is dropped, not leaked.
//!     let mut values = unsafe { triga::cuda::borrow_slice_mut(&device, values, len) }?;
//!     values.write(&(values.array() * values.array()))?;
//!     Ok(()) // What the owner does with the slice next sees the squares.
//! }
//! ```

use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::sys::{CUcontext, CUdeviceptr, CUevent, CUstream};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use triga_array::{DynForeign, Foreign, ForeignMut, IntoShape, Layout, Loan};
use triga_backend_cuda::{self as backend, CudaDevice, CudaQueue, Owner};
pub use triga_backend_cuda::{TYPICAL_CAPABILITIES, adapters, compile_offline, cudarc};
use triga_core::backend::RawFence;
use triga_core::{Device, Element, Event, Memory, Queue, Result, ensure, error};

use crate::adoption::{Adoptions, Handles, get_raw_device, with_raw_queue};

const BACKEND: &str = "CUDA";

/// The handle of the per-thread stream. Handles 0 and 1 are the legacy default stream.
pub(crate) const PER_THREAD_STREAM: usize = 2;

/// Returns a device in the context of `stream`, with `stream` as its default queue. The device keeps both alive.
///
/// While the device lives, adopting the same stream again returns the same device, and adopting another stream of the
/// context returns a device that shares its compiled kernels.
pub fn adopt(stream: &Arc<CudaStream>) -> Result<Device> {
    // SAFETY: the stream holds its context, and the device will hold the stream.
    unsafe { adopt_with(stream.context().cu_ctx(), stream.cu_stream(), Some(stream)) }
}

/// As [`adopt`], from raw handles. A primary context is retained; other contexts, and streams, cannot be.
///
/// # Safety
///
/// `context` is null, which is an error, or both handles stay valid until the device and all its resources have been
/// dropped.
pub unsafe fn from_raw(context: CUcontext, stream: CUstream) -> Result<Device> {
    // SAFETY: guaranteed by the caller.
    unsafe { adopt_with(context, stream, None) }
}

unsafe fn adopt_with(context: CUcontext, stream: CUstream, owner: Option<&Arc<CudaStream>>) -> Result<Device> {
    static ADOPTIONS: Adoptions = Adoptions::new();
    let is_retained = owner.is_some() || stream.addr() <= PER_THREAD_STREAM;
    let handles = Handles { context: context.addr(), queue: stream.addr(), is_retained };
    // SAFETY: guaranteed by the caller.
    unsafe {
        let join = |device: &Device| {
            get_raw_device::<CudaDevice>(device, BACKEND)?.adopt_stream(stream, Box::new(owner.cloned()))
        };
        ADOPTIONS.get_or_adopt(handles, join, || CudaDevice::adopt(context, stream, Box::new(owner.cloned())))
    }
}

/// The context of `device`, valid while `device` lives, and its GPU's ordinal. Triga's own devices use the primary
/// context.
///
/// Synchronizing the context waits only for launches that have started, so [flush](Queue::flush) first.
pub fn context(device: &Device) -> Result<(CUcontext, usize)> {
    get_raw_device(device, BACKEND).map(|raw: &CudaDevice| (raw.context(), raw.ordinal() as usize))
}

/// The stream of `queue`, valid while `queue` lives. After this call the queue starts each launch immediately, without
/// batching.
pub fn stream(queue: &Queue) -> Result<CUstream> {
    with_raw_queue(queue, BACKEND, |raw: &mut CudaQueue| Ok(raw.share_stream()))
}

/// Whether `queue` runs on `stream`. Unlike [`stream`], this does not disable batching.
pub(crate) fn runs_in(queue: &Queue, stream: CUstream) -> Result<bool> {
    with_raw_queue(queue, BACKEND, |raw: &mut CudaQueue| Ok(raw.runs_in(stream)))
}

/// Borrows the first elements of a cudarc slice or view for reading, in order with cudarc's own uses on any stream.
///
/// # Safety
///
/// The borrow is not leaked, and no [`Loan`] of its memory outlives it.
#[track_caller]
pub unsafe fn borrow_slice<'a, T: Element>(
    device: &Device,
    slice: &'a (impl DevicePtr<T> + Sync),
    shape: impl IntoShape,
) -> Result<Foreign<'a, T>> {
    let stream = slice.stream();
    let layout = Layout::packed(T::DTYPE, slice.device_ptr(stream).0, shape);
    // SAFETY: the slice is borrowed for as long as its memory is.
    unsafe { borrow_from_stream(device, stream, &layout, slice.len(), false) }?
        .on_release(move |queue| {
            // SAFETY: the slice holds its stream.
            unsafe { precede(queue, stream.cu_stream()) }?;
            // This tells cudarc that the slice is read until this point of its stream.
            drop(slice.device_ptr(stream));
            Ok(())
        })
        .typed()
}

/// As [`borrow_slice`], for writing.
///
/// # Safety
///
/// As for [`borrow_slice`].
#[track_caller]
pub unsafe fn borrow_slice_mut<'a, T: Element>(
    device: &Device,
    slice: &'a mut (impl DevicePtrMut<T> + Send + Sync),
    shape: impl IntoShape,
) -> Result<ForeignMut<'a, T>> {
    let stream = slice.stream().clone();
    let layout = Layout::packed(T::DTYPE, slice.device_ptr_mut(&stream).0, shape);
    // SAFETY: the slice is borrowed for as long as its memory is.
    unsafe { borrow_from_stream(device, &stream, &layout, slice.len(), true) }?
        .on_release(move |queue| {
            // SAFETY: the closure holds the stream.
            unsafe { precede(queue, stream.cu_stream()) }?;
            // This tells cudarc that the slice is written until this point of its stream.
            drop(slice.device_ptr_mut(&stream));
            Ok(())
        })
        .typed_mut()
}

/// Borrows memory of `len` elements, after the work in `stream`. The layout's offset is an address.
#[track_caller]
unsafe fn borrow_from_stream<'a>(
    device: &Device,
    stream: &CudaStream,
    layout: &Layout,
    len: usize,
    writable: bool,
) -> Result<DynForeign<'a>> {
    let shape = &layout.shape;
    let required_len = shape.iter().fold(1, |count: usize, &extent| count.saturating_mul(extent));
    ensure!(
        required_len <= len,
        Argument,
        "borrow: the slice is too small: it has {len} elements, but the shape {shape:?} needs {required_len}"
    );
    // SAFETY: the stream is alive, and the caller keeps the memory allocated.
    unsafe {
        let borrowed = borrow_dyn(device, 0, layout, writable)?;
        follow(device.queue(), stream.cu_stream())?;
        Ok(borrowed)
    }
}

/// Borrows packed elements for reading, from `offset` bytes past `address`.
///
/// # Safety
///
/// The memory stays allocated until the work that was queued before the borrow ended has run, and no [`Loan`] of it
/// outlives the borrow. Writes to it are ordered before the borrow or after it: by being in the device's stream, or
/// through [`follow`], [`precede`], [`wait_for`] and [`event`].
#[track_caller]
pub unsafe fn borrow<T: Element>(
    device: &Device,
    address: CUdeviceptr,
    offset: u64,
    shape: impl IntoShape,
) -> Result<Foreign<'static, T>> {
    // SAFETY: guaranteed by the caller.
    unsafe { borrow_dyn(device, address, &Layout::packed(T::DTYPE, offset, shape), false) }?.typed()
}

/// Borrows packed elements for writing, from `offset` bytes past `address`.
///
/// # Safety
///
/// As for [`borrow`], for reads as well as writes.
#[track_caller]
pub unsafe fn borrow_mut<T: Element>(
    device: &Device,
    address: CUdeviceptr,
    offset: u64,
    shape: impl IntoShape,
) -> Result<ForeignMut<'static, T>> {
    // SAFETY: guaranteed by the caller.
    unsafe { borrow_dyn(device, address, &Layout::packed(T::DTYPE, offset, shape), true) }?.typed_mut()
}

/// Borrows elements of any type and strides. The layout's offset counts from `address`.
///
/// # Safety
///
/// As for [`borrow_mut`] if `writable`, and otherwise as for [`borrow`].
#[track_caller]
pub unsafe fn borrow_dyn<'a>(
    device: &Device,
    address: CUdeviceptr,
    layout: &Layout,
    writable: bool,
) -> Result<DynForeign<'a>> {
    let layout = Layout { offset: address.wrapping_add(layout.offset), ..layout.clone() };
    // SAFETY: guaranteed by the caller.
    let wrap = |addresses| unsafe { wrap(device, addresses, writable, Box::new(())) };
    DynForeign::new(device, &layout, get_raw_device::<CudaDevice>(device, BACKEND).map(|_| ALIGNMENT)?, writable, wrap)
}

/// The alignment of a binding's address. Every allocation has it too, so rounding down stays inside the allocation.
const ALIGNMENT: u64 = 16;

/// Wraps `addresses`, which must stay valid until `owner` is dropped and be free of data races.
pub(crate) unsafe fn wrap(device: &Device, addresses: Range<u64>, writable: bool, owner: Owner) -> Result<Memory> {
    let size = addresses.end - addresses.start;
    let buffer = get_raw_device::<CudaDevice>(device, BACKEND)?.adopt_memory(addresses.start, size, owner)?;
    // SAFETY: the backend has checked the context and the size, and the caller guarantees the rest.
    Ok(unsafe { Memory::foreign(device, buffer, 0, size, writable) })
}

/// The device address of the first element of `loan`.
pub fn address(loan: &Loan<'_>) -> Result<CUdeviceptr> {
    get_raw_device::<CudaDevice>(loan.device(), BACKEND)?;
    Ok(backend::get_device_address(&loan.memory().region()) + loan.layout().offset)
}

/// A recorded CUDA event that belongs to Triga.
pub struct EventHandle {
    _fence: Arc<dyn RawFence>,
    event: CUevent,
}

impl EventHandle {
    /// The event, valid for waits and queries while this handle lives. A stream's wait stays valid after the handle is
    /// dropped.
    pub fn get(&self) -> CUevent {
        self.event
    }
}

/// A CUDA event that is complete no sooner than `event`, for other streams to wait for.
pub fn event(event: &Event) -> Result<EventHandle> {
    let fence = event.raw()?;
    let raw = backend::get_event(&*fence)
        .ok_or_else(|| error!(Argument, "{event:?} is not an event of the {BACKEND} backend"))?;
    Ok(EventHandle { _fence: fence, event: raw })
}

/// Makes the later work of `queue` wait for the work that `event` has recorded, without blocking the host.
///
/// # Safety
///
/// `event` is null, which is an error, or valid during the call.
pub unsafe fn wait_for(queue: &Queue, event: CUevent) -> Result<()> {
    ensure!(!event.is_null(), Argument, "the CUDA event is null; pass an event that has been recorded");
    // SAFETY: guaranteed by the caller.
    with_raw_queue(queue, BACKEND, |raw: &mut CudaQueue| unsafe { raw.wait_for_event(event) })
}

/// Makes the later work of `queue` wait for everything now in `stream`, without blocking the host.
///
/// # Safety
///
/// `stream` is valid during the call.
pub unsafe fn follow(queue: &Queue, stream: CUstream) -> Result<()> {
    // SAFETY: guaranteed by the caller.
    with_raw_queue(queue, BACKEND, |raw: &mut CudaQueue| unsafe { raw.follow(stream) })
}

/// Makes the later work of `stream` wait for everything now in `queue`, without blocking the host.
///
/// # Safety
///
/// `stream` is valid during the call.
pub unsafe fn precede(queue: &Queue, stream: CUstream) -> Result<()> {
    // SAFETY: guaranteed by the caller.
    with_raw_queue(queue, BACKEND, |raw: &mut CudaQueue| unsafe { raw.precede(stream) })
}

/// Blocks until all the work in the context of `device` has run, including other libraries' work.
pub(crate) fn synchronize_context(device: &Device) -> Result<()> {
    get_raw_device::<CudaDevice>(device, BACKEND)?.synchronize()
}
