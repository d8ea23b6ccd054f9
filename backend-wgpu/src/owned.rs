//! Releases wgpu's objects, unless the process is exiting or was forked, and the driver may be gone.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

use triga_core::fork::DriverOwner;

pub static DRIVER_OWNER: DriverOwner = DriverOwner::new("wgpu");

/// Wraps a value whose destructor calls the driver.
pub struct Owned<T>(ManuallyDrop<T>);

impl<T> Owned<T> {
    pub fn new(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Owned<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if let Some(_exit_guard) = DRIVER_OWNER.acquire_exit_guard() {
            // SAFETY: the value is never used again.
            unsafe { ManuallyDrop::drop(&mut self.0) }
        }
    }
}
