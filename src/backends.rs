//! The backends that cargo features enable.

use std::sync::OnceLock;

use triga_core::backend::Adapter;
use triga_core::fork::DriverOwner;
use triga_core::{Result, ensure, error, exit};

use crate::listing::{self, DeviceEntry};

type ListAdapters = fn() -> Result<Vec<Box<dyn Adapter>>>;

/// In order of preference among devices of one type.
pub(crate) static BACKENDS: [Backend; 4] = [
    Backend::new("host", cfg_select! { feature = "host" => Some(triga_backend_host::adapters), _ => None }),
    Backend::new("cuda", cfg_select! { feature = "cuda" => Some(triga_backend_cuda::adapters), _ => None }),
    Backend::new("opencl", cfg_select! { feature = "opencl" => Some(triga_backend_opencl::adapters), _ => None }),
    Backend::new("wgpu", cfg_select! { feature = "wgpu" => Some(triga_backend_wgpu::adapters), _ => None }),
];

/// A backend, whose driver is loaded when its devices are first requested.
pub(crate) struct Backend {
    pub name: &'static str,
    adapters: Option<ListAdapters>,
    entries: OnceLock<Result<Vec<DeviceEntry>>>,
    /// A child of `fork` must not wait for a thread of its parent to finish loading the entries.
    loader: DriverOwner,
}

impl Backend {
    pub const fn new(name: &'static str, adapters: Option<ListAdapters>) -> Self {
        Self { name, adapters, entries: OnceLock::new(), loader: DriverOwner::new(name) }
    }

    /// The backend's devices, of which there is at least one, or the reason why it has none.
    pub fn entries(&self) -> Result<&[DeviceEntry]> {
        if self.entries.get().is_none() {
            self.loader.claim()?;
        }
        self.entries.get_or_init(|| self.load_entries()).as_deref().map_err(Clone::clone)
    }

    fn load_entries(&self) -> Result<Vec<DeviceEntry>> {
        let name = self.name;
        let list =
            self.adapters.ok_or_else(|| error!(NoDevice, "not in this build: enable triga's `{name}` feature"))?;
        exit::register_handler();
        let _exit_guard = exit::acquire_guard_or_fail()?;
        let adapters = list()?;
        ensure!(!adapters.is_empty(), NoDevice, "the driver is installed, but lists no device");
        Ok(listing::create_entries(adapters))
    }
}
