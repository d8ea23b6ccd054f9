//! Device discovery and selection, and the default device.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::types::PyString;
use triga::{DeviceType, Kind};

use crate::dtype::DTypeArgument;
use crate::error::{Result, get_type_name, raise};
use crate::pyo3_support::{add_functions, create_record, impl_from_py_object};

/// An open device. Every parameter that takes a device also accepts a selector such as `"opencl:gpu"`.
#[pyclass(frozen, module = "triga")]
pub struct Device(pub triga::Device);

#[pymethods]
impl Device {
    /// The hardware's name.
    #[getter]
    fn name(&self) -> &str {
        &self.0.info().name
    }

    /// `"cuda"`, `"opencl"`, `"wgpu"` or `"host"`.
    #[getter]
    fn backend(&self) -> &'static str {
        self.0.info().backend
    }

    /// Whether the hardware is a GPU.
    #[getter]
    fn is_gpu(&self) -> bool {
        matches!(self.0.info().device_type, DeviceType::DiscreteGpu | DeviceType::IntegratedGpu)
    }

    /// The supported element types.
    #[getter]
    fn dtypes(&self) -> Vec<DTypeArgument> {
        triga::DType::ALL
            .iter()
            .copied()
            .filter(|&dtype| self.0.capabilities().supports(dtype))
            .map(DTypeArgument)
            .collect()
    }

    /// The default integer, real and complex types.
    #[getter]
    fn default_dtypes(&self) -> (DTypeArgument, DTypeArgument, DTypeArgument) {
        [Kind::Signed, Kind::Real, Kind::Complex].map(|kind| DTypeArgument(triga::default_dtype(&self.0, kind))).into()
    }

    /// Waits for all submitted work. Lazy arrays are not evaluated.
    fn synchronize(&self, py: Python<'_>) -> Result {
        Ok(py.detach(|| self.0.synchronize())?)
    }

    /// Returns the compilation and launch counts, and the memory pool's usage.
    fn statistics<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let statistics = py.detach(|| self.0.statistics());
        create_record(
            py,
            "Statistics",
            (
                statistics.kernels_compiled,
                statistics.launches,
                statistics.pool.in_use,
                statistics.pool.idle,
                statistics.pool.peak,
            ),
        )
    }

    /// Limits the memory pool to `limit` bytes. `None` removes the limit.
    #[pyo3(signature = (limit, /))]
    fn set_pool_limit(&self, py: Python<'_>, limit: Option<u64>) {
        py.detach(|| self.0.set_pool_limit(limit));
    }

    /// Releases the pool's idle memory to the driver.
    fn trim_pool(&self, py: Python<'_>) -> Result {
        Ok(py.detach(|| self.0.trim_pool())?)
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    fn __hash__(&self) -> usize {
        std::ptr::from_ref(self.0.queue()).addr()
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("<triga.Device {}>", self.0)
    }
}

/// A discovered device, which `open` opens.
#[pyclass(frozen, module = "triga")]
struct DeviceEntry(&'static triga::DeviceEntry);

#[pymethods]
impl DeviceEntry {
    /// The selector that matches exactly this device, such as `"opencl:gpu:0"`.
    #[getter]
    fn selector(&self) -> &str {
        self.0.selector()
    }

    /// The hardware's name.
    #[getter]
    fn name(&self) -> &str {
        &self.0.info().name
    }

    /// Opens the device, or returns it if it is already open.
    fn open(&self, py: Python<'_>) -> Result<Device> {
        Ok(Device(py.detach(|| self.0.open())?))
    }

    fn __repr__(&self) -> String {
        format!("<triga.DeviceEntry {}: {}>", self.selector(), self.name())
    }
}

/// A `Device`, a `DeviceEntry` or a selector string.
pub struct DeviceArgument(pub triga::Device);

impl_from_py_object!(DeviceArgument, |object| Ok(Self(if let Ok(device) = object.cast_exact::<Device>() {
    device.get().0.clone()
} else if let Ok(entry) = object.cast_exact::<DeviceEntry>() {
    entry.get().open(object.py())?.0
} else if object.is_instance_of::<PyString>() {
    select(object.py(), object.extract()?)?.0
} else {
    raise!(PyTypeError, "expected a triga.Device or a selector such as \"cuda:0\", not {}", get_type_name(object))
})));

/// Returns `device`, or the default device if it is `None`.
pub fn resolve_device(py: Python<'_>, device: Option<DeviceArgument>) -> Result<triga::Device> {
    device.map_or_else(|| get_default_device(py), |device| Ok(device.0))
}

fn lock_default_device() -> MutexGuard<'static, Option<triga::Device>> {
    static DEFAULT_DEVICE: Mutex<Option<triga::Device>> = Mutex::new(None);
    DEFAULT_DEVICE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns the default device, and selects it on first use.
pub fn get_default_device(py: Python<'_>) -> Result<triga::Device> {
    let current = lock_default_device().clone();
    match current {
        // A child of `fork` can reopen the host device. Any other device remains the default, and fails on use.
        Some(device) if device.check_not_lost_in_fork().is_err() && device.info().backend == "host" => {
            return Ok(lock_default_device().insert(triga::select("host")?).clone());
        }
        Some(device) => return Ok(device),
        None => {}
    }
    let best = py.detach(triga::best)?;
    Ok(lock_default_device().get_or_insert(best).clone())
}

/// Returns the device for new arrays: initially the one that `TRIGA_DEVICE` selects, else the best GPU, else the host.
#[pyfunction]
fn default_device(py: Python<'_>) -> Result<Device> {
    get_default_device(py).map(Device)
}

/// Sets the device for new arrays, in every thread.
#[pyfunction]
#[pyo3(signature = (device, /))]
fn set_default_device(device: DeviceArgument) {
    let _previous = lock_default_device().replace(device.0);
}

/// Opens the first device that matches `backend:type:index`. Each part is optional, and commas separate fallbacks.
#[pyfunction]
#[pyo3(signature = (selector, /))]
fn select(py: Python<'_>, selector: &str) -> Result<Device> {
    Ok(Device(py.detach(|| triga::select(selector))?))
}

/// Returns the available devices, best first.
#[pyfunction]
fn devices(py: Python<'_>) -> Vec<DeviceEntry> {
    py.detach(triga::devices).found.into_iter().map(DeviceEntry).collect()
}

/// Returns a dict from each backend that has no device to the reason.
#[pyfunction]
fn absent_backends(py: Python<'_>) -> BTreeMap<&'static str, String> {
    py.detach(triga::devices).absent.iter().map(|absent| (absent.backend, absent.reason.to_string())).collect()
}

/// Waits for all work submitted to `device`, or to the default device.
#[pyfunction]
#[pyo3(signature = (device=None, /))]
fn synchronize(py: Python<'_>, device: Option<DeviceArgument>) -> Result {
    Device(resolve_device(py, device)?).synchronize(py)
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Device>()?;
    module.add_class::<DeviceEntry>()?;
    add_functions!(module => default_device set_default_device select devices absent_backends synchronize);
    Ok(())
}
