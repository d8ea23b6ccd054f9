//! The driver: loading it, and turning its status codes into errors.

use std::ffi::{CStr, c_char, c_uint, c_void};
use std::ptr;
use std::sync::LazyLock;

use cudarc::driver::sys::{self, CUevent, CUfunction, CUgraph, CUgraphExec, CUgraphNode, CUresult};
use triga_core::fork::DriverOwner;
use triga_core::{Error, ErrorKind, Result, ensure};

use crate::library::{self, OLDEST_MAJOR, functions};

pub(crate) static DRIVER_OWNER: DriverOwner = DriverOwner::new("CUDA");

/// Calls a driver function, from cudarc or from a table, and names it in the error.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::check(stringify!($name), cudarc::driver::sys::$name($($argument),*))
    };
    ($table:expr => $name:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::check(stringify!($name), ($table.$name)($($argument),*))
    };
}

/// As [`call!`], for a function that returns a value through its first parameter.
macro_rules! get {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut value = std::mem::zeroed();
        $crate::driver::call!($name(&raw mut value, $($argument),*)).map(|()| value)
    }};
}
pub(crate) use {call, get};

/// The first version of `CUDA_KERNEL_NODE_PARAMS`, which every driver takes.
#[repr(C)]
pub(crate) struct KernelNode {
    pub function: CUfunction,
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub parameters: *mut *mut c_void,
    pub extra: *mut *mut c_void,
}

functions! {
    /// Functions that every driver has, but that cudarc exposes only when built for some versions.
    pub(crate) struct UnversionedFunctions {
        fn cuEventElapsedTime(*mut f32, CUevent, CUevent) -> CUresult;
        fn cuGraphAddKernelNode(*mut CUgraphNode, CUgraph, *const CUgraphNode, usize, *const KernelNode) -> CUresult;
        fn cuGraphExecKernelNodeSetParams(CUgraphExec, CUgraphNode, *const KernelNode) -> CUresult;
    }
}

/// The initialised driver. Once it exists, cudarc's functions no longer panic on a missing library.
pub(crate) struct Driver {
    pub functions: UnversionedFunctions,
    /// The newest supported CUDA, as major and minor version.
    pub version: (i32, i32),
}

impl Driver {
    pub fn get() -> Result<&'static Self> {
        static DRIVER: LazyLock<Result<Driver>> = LazyLock::new(Driver::load);
        DRIVER_OWNER.check_not_inherited()?;
        DRIVER.as_ref().map_err(Error::clone)
    }

    fn load() -> Result<Self> {
        let functions = UnversionedFunctions::load(library::open_driver()?)?;
        // SAFETY: the library is loaded, and this may be called before `cuInit`.
        let encoded_version: i32 = unsafe { get!(cuDriverGetVersion()) }?;
        let (major, minor) = (encoded_version / 1000, encoded_version % 1000 / 10);
        ensure!(
            major >= OLDEST_MAJOR,
            MissingDriver,
            "NVIDIA's driver supports CUDA {major}.{minor}, but {OLDEST_MAJOR}.0 is needed; install a newer driver"
        );
        DRIVER_OWNER.claim()?;
        // SAFETY: `cuInit` may be called any number of times.
        unsafe { call!(cuInit(0)) }?;
        Ok(Self { functions, version: (major, minor) })
    }
}

#[inline]
pub(crate) fn check(call: &str, status: CUresult) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(create_error(call, status)) }
}

#[cold]
fn create_error(call: &str, status: CUresult) -> Error {
    use CUresult::*;
    let (kind, advice) = match status {
        CUDA_ERROR_OUT_OF_MEMORY => (ErrorKind::OutOfMemory, ""),
        CUDA_ERROR_NO_DEVICE => (ErrorKind::NoDevice, ""),
        CUDA_ERROR_STUB_LIBRARY | CUDA_ERROR_SYSTEM_DRIVER_MISMATCH => {
            (ErrorKind::MissingDriver, "; install NVIDIA's graphics driver, and restart")
        }
        // Another library may have initialised the driver in the parent.
        CUDA_ERROR_NOT_INITIALIZED => {
            (ErrorKind::Driver, "; CUDA does not survive `fork`, so start processes with `spawn`")
        }
        CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES => (ErrorKind::Limit, "; use a smaller workgroup"),
        CUDA_ERROR_ILLEGAL_ADDRESS
        | CUDA_ERROR_MISALIGNED_ADDRESS
        | CUDA_ERROR_INVALID_ADDRESS_SPACE
        | CUDA_ERROR_ILLEGAL_INSTRUCTION
        | CUDA_ERROR_INVALID_PC
        | CUDA_ERROR_HARDWARE_STACK_ERROR
        | CUDA_ERROR_ASSERT
        | CUDA_ERROR_LAUNCH_FAILED
        | CUDA_ERROR_LAUNCH_TIMEOUT
        | CUDA_ERROR_ECC_UNCORRECTABLE => {
            (ErrorKind::DeviceLost, "; an earlier kernel may be at fault, and CUDA stays unusable in this process")
        }
        CUDA_ERROR_CONTEXT_IS_DESTROYED | CUDA_ERROR_DEINITIALIZED => (ErrorKind::DeviceLost, ""),
        _ => (ErrorKind::Driver, ""),
    };
    let text = |describe: unsafe fn(CUresult, *mut *const c_char) -> CUresult| {
        let mut text = ptr::null();
        // SAFETY: on success the driver returns a static C string.
        unsafe {
            let known = describe(status, &raw mut text) == CUDA_SUCCESS;
            if known { CStr::from_ptr(text).to_string_lossy() } else { format!("error {}", status as u32).into() }
        }
    };
    Error::new(
        kind,
        format!("{call} failed with {} ({}){advice}", text(sys::cuGetErrorName), text(sys::cuGetErrorString)),
    )
}
