//! Calls into the driver, and handles that release themselves.
//!
//! opencl3's wrappers make an event for every command and panic when a release fails, so commands go straight to the
//! function table beneath them.

use std::ffi::c_void;
use std::marker::PhantomData;

use cl3::OpenCl;
use opencl3::error_codes::{self as codes, ClError, error_text};
use opencl3::types::cl_int;
use triga_core::fork::DriverOwner;
use triga_core::{Error, ErrorKind, Result, error};

pub(crate) static DRIVER_OWNER: DriverOwner = DriverOwner::new("OpenCL");

/// Calls a function that returns a status, and names it in the error.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::load_functions()
            .and_then(|functions| $crate::driver::check_status(stringify!($name), functions.$name($($argument),*)))
    };
}

/// Calls a function that returns a new object, and its status through the last parameter.
macro_rules! create {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::load_functions().and_then(|functions| {
            let mut status = 0;
            let handle = functions.$name($($argument),*, &raw mut status);
            $crate::driver::check_status(stringify!($name), handle.map(|_| status))?;
            Ok($crate::driver::Owned::new(handle.unwrap_or_default()))
        })
    };
}

/// Reads a property of a fixed size, through one of the `clGet…Info` functions.
macro_rules! query {
    ($name:ident($($argument:expr),*) as $value:ty) => {{
        let mut value = <$value>::default();
        let (size, value_pointer) = (size_of::<$value>(), (&raw mut value).cast());
        $crate::driver::call!($name($($argument),*, size, value_pointer, std::ptr::null_mut())).map(|()| value)
    }};
}
pub(crate) use {call, create, query};

#[inline]
pub(crate) fn load_functions() -> Result<&'static OpenCl> {
    cl3::load_library().as_deref().map_err(|_| {
        let library = if cfg!(target_os = "linux") { "libOpenCL.so.1" } else { "the OpenCL library" };
        error!(
            MissingDriver,
            "{library} could not be loaded; install your device's OpenCL driver (on Debian or Ubuntu, \
             ocl-icd-libopencl1 is the library and pocl-opencl-icd a driver for the CPU)"
        )
    })
}

/// Converts the `status` of `call` to a result. `None` means that the library lacks the function.
#[inline]
pub(crate) fn check_status(call: &str, status: Option<cl_int>) -> Result<()> {
    match status.unwrap_or(codes::DLOPEN_FUNCTION_NOT_AVAILABLE) {
        codes::CL_SUCCESS => Ok(()),
        status => Err(create_error(call, status)),
    }
}

#[cold]
pub(crate) fn create_error(call: &str, status: cl_int) -> Error {
    let (kind, advice) = match status {
        codes::CL_MEM_OBJECT_ALLOCATION_FAILURE | codes::CL_OUT_OF_HOST_MEMORY => (ErrorKind::OutOfMemory, ""),
        codes::CL_INVALID_WORK_GROUP_SIZE => (ErrorKind::Limit, "; use a smaller workgroup"),
        codes::CL_DEVICE_NOT_AVAILABLE | codes::CL_CONTEXT_TERMINATED_KHR => (ErrorKind::DeviceLost, ""),
        codes::DLOPEN_FUNCTION_NOT_AVAILABLE => {
            (ErrorKind::MissingDriver, "; install a driver for OpenCL 1.2 or later")
        }
        _ => (ErrorKind::Driver, ""),
    };
    Error::new(kind, format!("{call} failed with {} ({status}){advice}", error_text(status)))
}

/// Returns a function that converts an opencl3 error from `call` to an [`Error`].
pub(crate) fn map_cl_error<E: Into<ClError>>(call: &str) -> impl Fn(E) -> Error {
    move |error| create_error(call, error.into().0)
}

/// A kind of object with a reference count.
pub(crate) trait RefCounted {
    fn retain(handle: *mut c_void) -> Result<()>;
    fn release(handle: *mut c_void) -> Result<()>;
}

macro_rules! impl_ref_counted {
    ($($kind:ident: $retain:ident, $release:ident;)*) => {$(
        pub(crate) enum $kind {}

        impl RefCounted for $kind {
            fn retain(handle: *mut c_void) -> Result<()> {
                call!($retain(handle))
            }

            fn release(handle: *mut c_void) -> Result<()> {
                call!($release(handle))
            }
        }
    )*};
}

impl_ref_counted! {
    ClContext: clRetainContext, clReleaseContext;
    ClQueue: clRetainCommandQueue, clReleaseCommandQueue;
    ClMemory: clRetainMemObject, clReleaseMemObject;
    ClProgram: clRetainProgram, clReleaseProgram;
    ClKernel: clRetainKernel, clReleaseKernel;
    ClEvent: clRetainEvent, clReleaseEvent;
}

/// One reference to an object.
pub(crate) struct Owned<Kind: RefCounted>(*mut c_void, PhantomData<Kind>);

// SAFETY: OpenCL is thread-safe, except for a kernel's arguments, which are set under a lock.
unsafe impl<Kind: RefCounted> Send for Owned<Kind> {}
// SAFETY: as above.
unsafe impl<Kind: RefCounted> Sync for Owned<Kind> {}

impl<Kind: RefCounted> Owned<Kind> {
    /// Takes ownership of a new object's initial reference.
    pub fn new(handle: *mut c_void) -> Self {
        Self(handle, PhantomData)
    }

    /// Increments the reference count of `handle`.
    pub fn retain(handle: *mut c_void) -> Result<Self> {
        Kind::retain(handle).map(|()| Self::new(handle))
    }

    pub fn get(&self) -> *mut c_void {
        self.0
    }
}

impl<Kind: RefCounted> Drop for Owned<Kind> {
    fn drop(&mut self) {
        if let Some(_exit_guard) = DRIVER_OWNER.acquire_exit_guard() {
            // This fails only if the device is lost, which the next call reports.
            let _ = Kind::release(self.0);
        }
    }
}
