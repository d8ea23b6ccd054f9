//! The submodules `triga.cuda` and `triga.opencl`, which take the drivers' handles as integers.
//!
//! As with `ctypes`, a handle cannot be validated, so the Python caller must meet each safety requirement.

use std::ptr;

use pyo3::prelude::*;
use triga::Layout;

use super::foreign::{Foreign, ReleaseOrdering};
use crate::arguments::Shape;
use crate::device::{Device, DeviceArgument};
use crate::dtype::DTypeArgument;
use crate::error::{Result, get_type_name, raise};
use crate::pyo3_support::{add_functions, impl_from_py_object, remove_export_list};

/// A handle or an address. PyOpenCL passes signed integers, and other libraries unsigned ones.
#[derive(Clone, Copy)]
pub struct Handle(usize);

impl Handle {
    pub fn new(integer: i128) -> Result<Self> {
        match usize::try_from(integer).or_else(|_| isize::try_from(integer).map(isize::cast_unsigned)) {
            Ok(address) => Ok(Self(address)),
            Err(_) => raise!(PyValueError, "{integer} is out of range for a handle"),
        }
    }

    fn address(self) -> u64 {
        self.0 as u64
    }

    pub fn pointer<T>(self) -> *mut T {
        ptr::with_exposed_provenance_mut(self.0)
    }
}

impl_from_py_object!(Handle, |object| match object.is_instance_of::<pyo3::types::PyInt>() {
    true => Self::new(object.extract()?),
    false => raise!(PyTypeError, "a handle is an integer, such as `int_ptr` or `ptr`, not {}", get_type_name(object)),
});

/// Defines `borrow` and `borrow_mut` for `$driver`. `$convert` converts a `Handle` to the driver's memory handle.
macro_rules! define_borrow_functions {
    ($driver:ident, $memory:ident, $convert:path) => {
        define_borrow_functions!(@one "reading" borrow false, $driver, $memory, $convert);
        define_borrow_functions!(@one "writing" borrow_mut true, $driver, $memory, $convert);
    };
    (@one $purpose:literal $name:ident $writable:literal, $driver:ident, $memory:ident, $convert:path) => {
        #[doc = concat!("Borrows elements for ", $purpose, ". `offset` is in bytes, and `strides` in elements.")]
        #[pyfunction]
        #[pyo3(signature = (device, $memory, dtype, shape, *, offset=0, strides=None))]
        fn $name(
            py: Python<'_>,
            device: DeviceArgument,
            $memory: Handle,
            dtype: DTypeArgument,
            shape: Shape,
            offset: u64,
            strides: Option<Vec<i64>>,
        ) -> Result<Foreign> {
            let layout = Layout { strides, ..Layout::packed(dtype.0, offset, &shape) };
            // SAFETY: the Python caller guarantees that the handles are valid.
            let borrow = || unsafe { triga::$driver::borrow_dyn(&device.0, $convert($memory), &layout, $writable) };
            let (foreign, (buffer, address)) = (py.detach(borrow)?, locate_memory($memory));
            let layout = Layout { offset: address.wrapping_add(offset), ..layout };
            Ok(Foreign::new(foreign, ReleaseOrdering::SharedQueue, buffer, layout))
        }
    };
}

mod opencl {
    use super::*;

    /// Returns a device that uses the `cl_context` `context` and its `cl_command_queue` `queue`. Retains both.
    #[pyfunction]
    fn from_raw(py: Python<'_>, context: Handle, queue: Handle) -> Result<Device> {
        // SAFETY: the Python caller guarantees that the handles are valid.
        Ok(Device(py.detach(|| unsafe { triga::opencl::from_raw(context.pointer(), queue.pointer()) })?))
    }

    /// Returns the `cl_context` of `device`, which is valid as long as the device lives.
    #[pyfunction]
    fn context(device: DeviceArgument) -> Result<usize> {
        Ok(triga::opencl::context(&device.0)?.0.expose_provenance())
    }

    /// Returns the `cl_command_queue` of `device`. Commands enqueued after this call follow Triga's submitted work.
    #[pyfunction]
    fn queue(py: Python<'_>, device: DeviceArgument) -> Result<usize> {
        Ok(py.detach(|| triga::opencl::queue(device.0.queue()).map(<*mut _>::expose_provenance))?)
    }

    /// Returns the buffer handle and the address that identify the memory in overlap checks.
    fn locate_memory(buffer: Handle) -> (usize, u64) {
        (buffer.0, 0)
    }

    define_borrow_functions!(opencl, buffer, Handle::pointer);

    pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
        add_functions!(module => from_raw context queue borrow borrow_mut);
        module.setattr("__doc__", "Sharing contexts, queues and buffers with other OpenCL code.")
    }
}

mod cuda {
    use super::*;

    /// Returns a device that uses the `CUcontext` `context` and its `CUstream` `stream`.
    ///
    /// Both must outlive the device and its arrays.
    #[pyfunction]
    fn from_raw(py: Python<'_>, context: Handle, stream: Handle) -> Result<Device> {
        // SAFETY: the Python caller guarantees that the handles are valid.
        Ok(Device(py.detach(|| unsafe { triga::cuda::from_raw(context.pointer(), stream.pointer()) })?))
    }

    /// Like `from_raw`, in the primary context of GPU `ordinal`, which CuPy and PyTorch use.
    #[pyfunction]
    #[pyo3(signature = (stream, ordinal=0))]
    fn from_stream(py: Python<'_>, stream: Handle, ordinal: usize) -> Result<Device> {
        let primary = py.detach(|| triga::select(&format!("cuda:{ordinal}")))?;
        from_raw(py, Handle(context(DeviceArgument(primary.clone()))?), stream)
    }

    /// Returns the `CUcontext` of `device`, which is valid as long as the device lives.
    #[pyfunction]
    fn context(device: DeviceArgument) -> Result<usize> {
        Ok(triga::cuda::context(&device.0)?.0.expose_provenance())
    }

    /// Returns the `CUstream` of `device`, which is valid as long as the device lives.
    #[pyfunction]
    fn stream(device: DeviceArgument) -> Result<usize> {
        Ok(triga::cuda::stream(device.0.queue())?.expose_provenance())
    }

    /// Returns the buffer handle and the address that identify the memory in overlap checks.
    fn locate_memory(address: Handle) -> (usize, u64) {
        (0, address.address())
    }

    define_borrow_functions!(cuda, address, Handle::address);

    pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
        add_functions!(module => from_raw from_stream context stream borrow borrow_mut);
        module.setattr("__doc__", "Sharing contexts, streams and memory with other CUDA code.")
    }
}

pub fn register_items(py: Python<'_>) -> PyResult<()> {
    let add_submodule = |name: &str, add_items: fn(&Bound<'_, PyModule>) -> PyResult<()>| {
        let module = PyModule::new(py, name)?;
        add_items(&module)?;
        remove_export_list(&module)?;
        py.import("sys")?.getattr("modules")?.set_item(name, module)
    };
    add_submodule("triga.cuda", cuda::register_items)?;
    add_submodule("triga.opencl", opencl::register_items)
}
