//! The runtime's state on a device.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use triga_core::{Device, Kernel};

use super::index_log::IndexLog;
use super::plan_cache::PlanCache;
use crate::ir::GraphLockGuard;

/// Per-device state that persists between evaluations, guarded by the device's lock.
#[derive(Default)]
pub struct DeviceState {
    pub plans: PlanCache,
    /// The kernels of primitives, by name and cache key. There is a fixed number of those.
    pub kernels: FxHashMap<(&'static str, SmallVec<u32, 8>), Kernel>,
    pub index_log: IndexLog,
    /// The number of threads that are recording a trace.
    pub recording_count: usize,
}

/// Calls `access` on the state of `device`, under its lock.
pub fn with_device_state<R>(device: &Device, access: impl FnOnce(&mut DeviceState) -> R) -> R {
    access(GraphLockGuard::acquire(device).state.extension())
}
