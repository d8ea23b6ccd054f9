//! The open devices of the process, for exit, `fork` and profiles of all devices.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::context::Context;
use crate::{DeviceType, exit, fork};

/// A device, from when it is opened until its queues have been closed.
pub(crate) struct Entry {
    id: u32,
    pub context: Weak<Context>,
    /// Whether its driver runs on the CPU. PoCL and lavapipe compile a kernel on their own threads when it is launched.
    pub is_cpu_driver: bool,
}

/// A `std` mutex, because a child of `fork` can unlock it even if threads of the parent were waiting for it.
static ENTRIES: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

pub(crate) fn lock_entries() -> MutexGuard<'static, Vec<Entry>> {
    ENTRIES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn add_context(context: &Arc<Context>) {
    exit::register_handler();
    fork::install_handlers();
    let is_cpu_driver = context.raw.info().device_type == DeviceType::Cpu && !context.is_host();
    lock_entries().push(Entry { id: context.id, context: Arc::downgrade(context), is_cpu_driver });
}

pub(crate) fn remove_context(id: u32) {
    lock_entries().retain(|entry| entry.id != id);
}

/// The devices that are open and not being dropped.
pub(crate) fn list_contexts() -> Vec<Arc<Context>> {
    lock_entries().iter().filter_map(|entry| entry.context.upgrade()).collect()
}
