//! Devices that have been found, and backends that have none.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use triga_core::backend::Adapter;
use triga_core::fork::DriverOwner;
use triga_core::{Device, DeviceInfo, DeviceType, Error, Result, WeakDevice};

use crate::selector::get_type_name;

/// The device types, most preferred first.
pub(crate) const PREFERENCE: [DeviceType; 4] =
    [DeviceType::DiscreteGpu, DeviceType::IntegratedGpu, DeviceType::Other, DeviceType::Cpu];

/// A device that has been found, and can be opened.
pub struct DeviceEntry {
    selector: String,
    adapter: Box<dyn Adapter>,
    opened: Mutex<WeakDevice>,
    /// Checked before `opened` is locked, which a thread may have held across `fork` while it opened a driver's device.
    opener: DriverOwner,
}

/// Sorts one backend's adapters by preference, and assigns each its selector.
pub(crate) fn create_entries(mut adapters: Vec<Box<dyn Adapter>>) -> Vec<DeviceEntry> {
    adapters
        .sort_by_key(|adapter| PREFERENCE.iter().position(|&device_type| device_type == adapter.info().device_type));
    let mut entries: Vec<DeviceEntry> = Vec::new();
    for adapter in adapters {
        let type_name = get_type_name(adapter.info().device_type);
        let index = entries.iter().filter(|entry| get_type_name(entry.info().device_type) == type_name).count();
        let selector = format!("{}:{type_name}:{index}", adapter.info().backend);
        let opener = DriverOwner::new(adapter.info().backend);
        entries.push(DeviceEntry { selector, adapter, opened: Mutex::default(), opener });
    }
    entries
}

impl DeviceEntry {
    /// The selector that picks exactly this device, such as `opencl:gpu:0`.
    pub fn selector(&self) -> &str {
        &self.selector
    }

    /// The device's name, type and driver.
    pub fn info(&self) -> &DeviceInfo {
        self.adapter.info()
    }

    /// Opens the device. While it lives, opening it again returns the same [`Device`], so arrays created in different
    /// parts of a program work together.
    pub fn open(&self) -> Result<Device> {
        if self.info().backend != "host" {
            self.opener.claim()?;
        }
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(device) = opened.upgrade().filter(|device| device.check_not_lost_in_fork().is_ok()) {
            return Ok(device);
        }
        let device = Device::new(self.adapter.open()?);
        *opened = device.downgrade();
        Ok(device)
    }

    /// The backend's adapter. Each [`Device::new`] of a device that it opens has its own memory pool, kernels and
    /// queues.
    pub fn adapter(&self) -> &dyn Adapter {
        &*self.adapter
    }
}

impl PartialEq for DeviceEntry {
    fn eq(&self, other: &Self) -> bool {
        self.selector == other.selector && self.info() == other.info()
    }
}

impl fmt::Debug for DeviceEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceEntry").field("selector", &self.selector).field("info", self.info()).finish()
    }
}

impl fmt::Display for DeviceEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<14}{} ({})", self.selector, self.info().name, self.info().driver)
    }
}

/// A backend with no device.
#[derive(Clone, Debug)]
pub struct AbsentBackend {
    /// The backend's name in selectors.
    pub backend: &'static str,
    /// The reason, including what to install.
    pub reason: Error,
}

impl fmt::Display for AbsentBackend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<14}absent: {}", self.backend, self.reason)
    }
}

/// The devices of a machine. It displays as a line for each device and each absent backend.
#[derive(Clone, Debug)]
pub struct DeviceList {
    /// The devices, best first.
    pub found: Vec<&'static DeviceEntry>,
    /// The backends that have no device.
    pub absent: Vec<AbsentBackend>,
}

impl IntoIterator for DeviceList {
    type Item = &'static DeviceEntry;
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.found.into_iter()
    }
}

impl fmt::Display for DeviceList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let found = self.found.iter().map(ToString::to_string);
        let lines: Vec<_> = found.chain(self.absent.iter().map(ToString::to_string)).collect();
        f.write_str(&lines.join("\n"))
    }
}
