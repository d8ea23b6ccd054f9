//! Logic shared by the adoption of CUDA and OpenCL contexts.

use std::any::Any;
use std::sync::{Mutex, PoisonError};

use triga_core::backend::{Opened, RawDevice, RawQueue};
use triga_core::{Device, Queue, Result, WeakDevice, error};

/// The addresses of a foreign context and one of its queues.
#[derive(Clone, Copy)]
pub(crate) struct Handles {
    pub context: usize,
    pub queue: usize,
    /// Whether the queue stays valid while Triga references it. A device keeps its first queue until it is dropped, so
    /// only then can devices for the context's other queues share that device.
    pub is_retained: bool,
}

/// The devices for adopted contexts and queues.
pub(crate) struct Adoptions(Mutex<Vec<(Handles, WeakDevice)>>);

impl Adoptions {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// Returns the live device for `handles`; or, if `join` can adopt the queue on a device of the same context, a
    /// device that shares its kernels and pool; or else a new device from `open`.
    pub fn get_or_adopt(
        &self,
        mut handles: Handles,
        join: impl Fn(&Device) -> Result<Box<dyn RawQueue>>,
        open: impl FnOnce() -> Result<Opened>,
    ) -> Result<Device> {
        // Declared before the lock is taken, because dropping a device's last handle waits for the device.
        let live_devices: Vec<(Handles, Device)>;
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        live_devices = entries.iter().filter_map(|(handles, device)| Some((*handles, device.upgrade()?))).collect();
        let related = || live_devices.iter().filter(move |(other, _)| other.context == handles.context);
        if let Some((_, device)) = related().find(|(other, _)| other.queue == handles.queue) {
            return device.check_not_lost_in_fork().map(|()| device.clone());
        }
        let joined =
            related().filter(|(other, _)| other.is_retained).find_map(|(_, device)| Some((device, join(device).ok()?)));
        handles.is_retained |= joined.is_some();
        let device = match joined {
            // SAFETY: the device's backend has accepted the queue.
            Some((device, queue)) => device.with_default_queue(unsafe { device.adopt_queue(queue) })?,
            None => Device::new(open()?),
        };
        *entries = live_devices.iter().map(|(handles, device)| (*handles, device.downgrade())).collect();
        entries.push((handles, device.downgrade()));
        Ok(device)
    }
}

/// Casts `device` to the backend's concrete type. `backend` is the backend's name in the error.
pub(crate) fn get_raw_device<'a, T: RawDevice>(device: &'a Device, backend: &str) -> Result<&'a T> {
    device.check_not_lost_in_fork()?;
    // SAFETY: this crate calls only the backend's interop methods, which check their arguments.
    unsafe { device.raw() }
        .ok_or_else(|| error!(Argument, "{device} is not a device of the {backend} backend; select or adopt one"))
}

/// Flushes `queue`, so that Triga's work precedes the caller's, and calls `f` with the backend's concrete queue.
pub(crate) fn with_raw_queue<T: Any, R>(
    queue: &Queue,
    backend: &str,
    f: impl FnOnce(&mut T) -> Result<R>,
) -> Result<R> {
    queue.flush()?;
    // SAFETY: this crate only reads the queue's handle, or orders it with other queues.
    let result = unsafe { queue.with_raw(|raw: &mut dyn RawQueue| (raw as &mut dyn Any).downcast_mut().map(f)) };
    result.unwrap_or_else(|| Err(error!(Argument, "{queue:?} is not a queue of the {backend} backend")))
}
