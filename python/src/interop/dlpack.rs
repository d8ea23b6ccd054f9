//! DLPack's Python protocol: capsules, and the arguments of `__dlpack__`.

use std::ffi::CStr;
use std::ptr::NonNull;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use pyo3::{ffi, intern};
use triga::Device;
use triga::aliasing::Strides;
use triga::dlpack::ffi::{DLDevice, DLPackVersion};
use triga::dlpack::{self, SharedArray, Stream, Tensor};

use super::drivers::Handle;
use super::foreign::{Foreign, ReleaseOrdering};
use crate::array::{Access, Array, Storage};
use crate::buffer::{HostArray, reject_masked_array};
use crate::conversion::convert_array;
use crate::device::DeviceArgument;
use crate::error::{Result, get_type_name, raise};
use crate::pyo3_support::{add_functions, impl_from_py_object};

const LEGACY: &CStr = c"dltensor";
const VERSIONED: &CStr = c"dltensor_versioned";

/// The DLPack device types whose memory Triga cannot exchange.
const OPENCL: i32 = 4;
const WEBGPU: i32 = 15;

/// The `stream` values for CUDA's legacy default stream, and for no synchronization.
const DEFAULT_STREAM: usize = 1;
const NO_STREAM: i128 = -1;

/// Returns the DLPack device type and device id of `device`.
pub fn get_dlpack_device(device: &Device) -> Result<(i32, i32)> {
    Ok(match device.info().backend {
        "opencl" => (OPENCL, 0),
        "wgpu" => (WEBGPU, 0),
        _ => dlpack::device(device).map(|name| (name.device_type, name.device_id))?,
    })
}

/// The argument `copy` of `__dlpack__`.
pub struct CopyArgument {
    value: Option<bool>,
    is_omitted: bool,
}

impl CopyArgument {
    pub const OMITTED: Self = Self { value: None, is_omitted: true };
}

impl_from_py_object!(CopyArgument, |object| Ok(Self { value: object.extract()?, is_omitted: false }));

/// Creates the capsule that `__dlpack__` returns.
pub fn export<'py>(
    py: Python<'py>,
    array: &Array,
    stream: Option<i128>,
    is_versioned: bool,
    requested: Option<(i32, i32)>,
    copy_argument: CopyArgument,
) -> Result<Bound<'py, PyAny>> {
    let copy = copy_argument.value;
    let device = array.get_metadata(py)?.device().clone();
    let current = get_dlpack_device(&device)?;
    let requested = requested.unwrap_or(current);
    if requested != current && (requested.0 != DLDevice::CPU || copy == Some(false)) {
        raise!(PyBufferError, "cannot export from {device} to dl_device={requested:?}, except as a copy to the CPU");
    }
    let consumer = match (requested.0, stream) {
        (OPENCL | WEBGPU, _) => raise!(PyBufferError, "DLPack cannot describe memory on {device}; request the CPU"),
        (_, Some(NO_STREAM)) | (DLDevice::CPU, None) => Stream::Unordered,
        (DLDevice::CPU, Some(stream)) => raise!(PyValueError, "the CPU has no streams, so pass None, not {stream}"),
        (_, stream) => Stream::Cuda(Handle::new(stream.unwrap_or(DEFAULT_STREAM as i128))?.pointer()),
    };
    let is_copy_required = requested != current || copy == Some(true);
    // PyTorch aborts on a negative stride. It omits `copy`, whereas NumPy, which accepts one, passes `None`.
    let accepts_negative_strides = requested.0 == DLDevice::CPU && !copy_argument.is_omitted;
    let has_unusable_strides = !accepts_negative_strides && array.get_strides().has_negative();
    let is_copy_preferred = copy.is_none() && (has_unusable_strides || array.is_scalar());
    let tensor = if is_copy_required || is_copy_preferred {
        let mut value = array.value(py)?;
        if requested != current {
            value = py.detach(|| value.to_device(&triga::select("host")?))?;
        }
        let strides = array.get_strides().with_shape(value.shape());
        let strides = Strides::for_copy(strides, value.shape());
        // A write to a copy that the consumer did not ask for would be lost.
        let is_read_only = !is_copy_required;
        create_shared_tensor(py, &Array::from(value).with_strides(strides), is_read_only, consumer)?
            .with_copied_flag(true)
    } else {
        create_shared_tensor(py, array, array.get_access() != Access::Writable, consumer)?
    };
    let (name, managed) =
        if is_versioned { (VERSIONED, tensor.into_raw().cast()) } else { (LEGACY, tensor.into_raw_legacy().cast()) };
    let managed = NonNull::new(managed).expect("a box is not null");
    // SAFETY: `managed` points to the struct that `name` specifies.
    Ok(unsafe { PyCapsule::new_with_pointer_and_destructor(py, managed, name, Some(delete_unconsumed_capsule)) }?
        .into_any())
}

/// Returns a tensor that shares the memory of `array`. No other array or pending expression then aliases that memory.
fn create_shared_tensor(py: Python<'_>, array: &Array, is_read_only: bool, consumer: Stream) -> Result<Tensor> {
    let consumer = SendStream(consumer);
    Ok(array.with_storage(py, |Storage { base, data, chain }| {
        // SAFETY: the protocol requires the consumer to pass a valid stream.
        py.detach(|| unsafe {
            data.share_memory(base.get_strides())?.export(chain, is_read_only, consumer.into_stream())
        })
    })?)
}

/// A `Send` wrapper that passes a stream to a closure that runs without the GIL.
struct SendStream(Stream);

// SAFETY: a stream's handle is valid on every thread.
unsafe impl Send for SendStream {}

impl SendStream {
    fn into_stream(self) -> Stream {
        self.0
    }
}

unsafe extern "C" fn delete_unconsumed_capsule(capsule: *mut ffi::PyObject) {
    // SAFETY: Python destroys a capsule under the GIL, and this one holds a tensor unless it has been renamed.
    drop(unsafe { take_tensor(capsule) });
}

/// Takes the tensor out of `capsule`. Returns `None` if it is not a DLPack capsule, or has been consumed.
///
/// # Safety
///
/// The GIL must be held, and `capsule` must be alive.
unsafe fn take_tensor(capsule: *mut ffi::PyObject) -> Option<triga::Result<Tensor>> {
    // SAFETY: guaranteed by the caller. Renaming tells the capsule's destructor that the tensor has been consumed.
    unsafe {
        let consume = |name: &CStr, used: &'static CStr| {
            (ffi::PyCapsule_IsValid(capsule, name.as_ptr()) != 0).then(|| {
                let managed = ffi::PyCapsule_GetPointer(capsule, name.as_ptr());
                ffi::PyCapsule_SetName(capsule, used.as_ptr());
                managed
            })
        };
        let versioned = consume(VERSIONED, c"used_dltensor_versioned").map(|managed| Tensor::from_raw(managed.cast()));
        versioned.or_else(|| consume(LEGACY, c"used_dltensor").map(|managed| Tensor::from_raw_legacy(managed.cast())))
    }
}

/// Whether `object` should be imported through DLPack. CuPy's device arrays also report the buffer protocol.
pub fn should_import(object: &Bound<'_, PyAny>) -> Result<bool> {
    let Some(method) = object.getattr_opt(intern!(object.py(), "__dlpack_device__"))? else { return Ok(false) };
    Ok(!HostArray::is_supported_by(object) || method.call0()?.extract::<(i32, i32)>()?.0 != DLDevice::CPU)
}

/// Returns a device that can use the memory of `producer` in place: `preferred` or the default device, if possible.
pub fn find_import_device(producer: &Bound<'_, PyAny>, preferred: Option<&Device>) -> Result<Device> {
    let py = producer.py();
    reject_masked_array(producer)?;
    let Some(method) = producer.getattr_opt(intern!(py, "__dlpack_device__"))? else {
        raise!(PyAttributeError, "{} does not support DLPack; use triga.asarray", get_type_name(producer));
    };
    let (name, selector) = match method.call0()?.extract()? {
        (DLDevice::CPU | DLDevice::CUDA_HOST, _) => ((DLDevice::CPU, 0), "host".into()),
        (DLDevice::CUDA | DLDevice::CUDA_MANAGED, ordinal) => ((DLDevice::CUDA, ordinal), format!("cuda:{ordinal}")),
        other => {
            raise!(PyBufferError, "memory on DLPack's device {other:?} cannot be used; move it to CUDA or the CPU")
        }
    };
    let candidate = preferred.cloned().map_or_else(|| crate::device::get_default_device(py), Ok)?;
    if get_dlpack_device(&candidate)? == name { Ok(candidate) } else { Ok(py.detach(|| triga::select(&selector))?) }
}

/// Returns the stream to pass to a producer. Exposing the queue's own stream would disable its launch batching.
fn get_producer_stream() -> Stream {
    Stream::Cuda(std::ptr::without_provenance_mut(DEFAULT_STREAM))
}

/// Requests the tensor of `producer`, which is ready for use in `get_producer_stream()`.
fn request_tensor(producer: &Bound<'_, PyAny>, device: &Device) -> Result<Tensor> {
    reject_masked_array(producer)?;
    let (py, options) = (producer.py(), PyDict::new(producer.py()));
    if device.info().backend == "cuda" {
        options.set_item("stream", DEFAULT_STREAM)?;
    }
    options.set_item("max_version", (DLPackVersion::CURRENT.major, DLPackVersion::CURRENT.minor))?;
    let export = || producer.call_method(intern!(py, "__dlpack__"), (), Some(&options));
    let capsule = match export() {
        // In the protocol, `TypeError` identifies a producer older than DLPack 1.0.
        Err(error) if error.is_instance_of::<PyTypeError>(py) => {
            options.del_item("max_version").and_then(|()| export())
        }
        other => other,
    }?;
    // SAFETY: the `Bound` keeps `capsule` alive, and proves that the GIL is held.
    let Some(tensor) = unsafe { take_tensor(capsule.as_ptr()) }.transpose()? else {
        raise!(PyBufferError, "__dlpack__ returned {capsule:?}, which is not an unconsumed DLPack capsule");
    };
    // A producer's deleter takes the GIL, which Triga's threads must never wait for. A Python object therefore owns the
    // tensor: if a thread without the GIL drops it, PyO3 defers the release to the next call.
    let (description, is_read_only) = (*tensor.description(), tensor.is_read_only());
    let owner = PyCapsule::new_with_value(py, tensor, c"triga.tensor")?.unbind();
    // SAFETY: `owner` keeps alive the memory that `description` points to.
    Ok(unsafe { Tensor::new(description, is_read_only, owner) }?)
}

/// Returns an array that shares the memory of `x`, on CUDA or the host. Each side sees the other's writes.
///
/// Each use in an expression copies the current elements; `borrow` fuses the reads instead.
#[pyfunction]
#[pyo3(signature = (x, /, *, device=None, copy=None))]
pub fn from_dlpack<'py>(
    x: &Bound<'py, PyAny>,
    device: Option<DeviceArgument>,
    copy: Option<bool>,
) -> Result<Bound<'py, Array>> {
    let py = x.py();
    let array = match x.cast_exact::<Array>() {
        Ok(array) => array.clone(),
        Err(_) => {
            let import_device = find_import_device(x, device.as_ref().map(|device| &device.0))?;
            let tensor = request_tensor(x, &import_device)?;
            // SAFETY: the protocol requires the producer to describe valid memory.
            let shared = py.detach(|| unsafe { SharedArray::import(&import_device, tensor, get_producer_stream()) })?;
            Bound::new(py, Array::from(shared))?
        }
    };
    convert_array("from_dlpack", &array, None, device, copy)
}

/// Borrows the memory of `x` through DLPack. The borrow is writable unless `x` is read-only.
///
/// DLPack cannot make the owner's stream wait, so ending the borrow blocks until Triga's work has finished.
#[pyfunction]
#[pyo3(signature = (x, /, *, device=None))]
fn borrow(x: &Bound<'_, PyAny>, device: Option<DeviceArgument>) -> Result<Foreign> {
    let device = device.map_or_else(|| find_import_device(x, None), |device| Ok(device.0))?;
    let tensor = request_tensor(x, &device)?;
    let layout = tensor.to_layout()?;
    // SAFETY: the protocol requires the producer to describe valid memory, and the caller must not use it during the
    // borrow.
    let foreign = x.py().detach(|| unsafe { dlpack::import(&device, tensor, get_producer_stream()) })?;
    Ok(Foreign::new(foreign, ReleaseOrdering::HostWait, 0, layout))
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module => from_dlpack borrow);
    Ok(())
}
