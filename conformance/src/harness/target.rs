//! The devices that checks run on.

use std::sync::{Arc, Mutex, MutexGuard};

use triga::{Capabilities, Device, DeviceEntry, DeviceInfo, Result};

/// A device factory, with a pool of idle devices.
#[derive(Clone)]
pub struct Target(Arc<Shared>);

struct Shared {
    label: String,
    info: DeviceInfo,
    capabilities: Capabilities,
    open: Box<dyn Fn() -> Result<Device> + Send + Sync>,
    idle: Mutex<Vec<Device>>,
}

impl Target {
    /// Creates a target named `label` in reports. Each call of `open` creates a new [`Device`]; this function makes the
    /// first call.
    pub fn new(label: impl Into<String>, open: impl Fn() -> Result<Device> + Send + Sync + 'static) -> Result<Self> {
        let device = open()?;
        let (info, capabilities) = (device.info().clone(), device.capabilities().clone());
        let idle = Mutex::new(vec![device]);
        Ok(Self(Arc::new(Shared { label: label.into(), info, capabilities, open: Box::new(open), idle })))
    }

    /// Creates a target for the device `entry`, labelled with its selector.
    pub fn from_entry(entry: &'static DeviceEntry) -> Result<Self> {
        Self::new(entry.selector(), || Ok(Device::new(entry.adapter().open()?)))
    }

    /// The target's name in reports.
    pub fn label(&self) -> &str {
        &self.0.label
    }

    /// The device's name, backend and driver.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// The device's capabilities.
    pub fn capabilities(&self) -> &Capabilities {
        &self.0.capabilities
    }

    pub(super) fn open(&self) -> Result<Device> {
        (self.0.open)()
    }

    /// Returns an idle device, which keeps the kernels that earlier checks compiled, or else opens a new one.
    pub(super) fn acquire_device(&self) -> Result<Device> {
        let idle = self.lock_idle_devices().pop();
        idle.map_or_else(|| self.open(), Ok)
    }

    pub(super) fn release_device(&self, device: Device) {
        self.lock_idle_devices().push(device);
    }

    fn lock_idle_devices(&self) -> MutexGuard<'_, Vec<Device>> {
        self.0.idle.lock().expect("the idle devices mutex is not poisoned")
    }
}
