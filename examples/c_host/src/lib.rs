//! A library for C that smooths a signal in the caller's own OpenCL context, queue and buffer. See `main.c`.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{self, AssertUnwindSafe};
use std::ptr;

use triga::opencl::opencl3::types::{cl_command_queue, cl_context, cl_mem};
use triga::{Device, Result};

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Runs `body`, and stores its error or panic for [`smoother_last_error`]: neither may propagate into C.
fn catch_errors<T>(body: impl FnOnce() -> Result<T>) -> Option<T> {
    let message = match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(value)) => return Some(value),
        Ok(Err(error)) => error.to_string(),
        Err(payload) => payload.downcast::<String>().map_or_else(|_| "a panic".into(), |message| *message),
    };
    LAST_ERROR.set(CString::new(message).unwrap_or_default());
    None
}

/// Returns the message of this thread's last failed call, valid until the next failure.
#[unsafe(no_mangle)]
pub extern "C" fn smoother_last_error() -> *const c_char {
    LAST_ERROR.with_borrow(|message| message.as_ptr())
}

/// Adopts `context` and `queue`. Returns null on failure. The device caches its kernels, so reuse it between calls.
///
/// # Safety
///
/// Each handle is null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn smoother_open(context: cl_context, queue: cl_command_queue) -> *mut Device {
    // SAFETY: the caller guarantees that each handle is null or valid.
    let device = catch_errors(|| unsafe { triga::opencl::from_raw(context, queue) });
    device.map_or(ptr::null_mut(), |device| Box::into_raw(Box::new(device)))
}

/// Enqueues a cyclic 1-2-1 average of `count` floats, from `offset` bytes into `signal`. Returns false on failure.
///
/// # Safety
///
/// `device` is from [`smoother_open`], and `signal` is null, or valid and used only through the adopted queue.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn smoother_run(device: &Device, signal: cl_mem, offset: usize, count: usize) -> bool {
    let smooth = || {
        // SAFETY: the caller guarantees that `signal` is null, or valid and used only through the adopted queue.
        let mut signal = unsafe { triga::opencl::borrow_mut::<f32>(device, signal, offset as u64, count) }?;
        let smoothed = {
            let x = signal.array();
            0.25 * (x.roll(1, 0) + x.roll(-1, 0)) + 0.5 * &x
        };
        signal.write(&smoothed)
    };
    catch_errors(smooth).is_some()
}

/// Releases the context and the queue.
#[unsafe(no_mangle)]
pub extern "C" fn smoother_close(device: Option<Box<Device>>) {
    catch_errors(|| {
        drop(device);
        Ok(())
    });
}
