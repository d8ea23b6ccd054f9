//! The one lock that guards the array layer's state on a device, and all of that device's nodes.
//!
//! A lock in each node would cost more than the rest of a small evaluation. `loom/tests.rs` compiles this file
//! against loom's types, so it imports only from its parent.

use std::cell::Cell;
use std::marker::PhantomData;
use std::panic::RefUnwindSafe;

use super::{Device, GraphState, Mutex, MutexGuard, UnsafeCell};

/// Exclusive access to a device's state and nodes.
pub struct GraphLockGuard<'a> {
    pub state: MutexGuard<'a, GraphState>,
    pub token: LockToken<'a>,
    /// Dropped after the lock is released, because freeing foreign memory runs its owner's code.
    pub discarded: super::Discarded,
}

/// Proof that a device's lock is held. Borrowing it stands for borrowing all of that device's nodes.
///
/// It is not `Sync`, so no other thread can borrow it.
pub struct LockToken<'a>(&'a Device, PhantomData<Cell<()>>);

impl<'a> GraphLockGuard<'a> {
    pub fn acquire(device: &'a Device) -> Self {
        let state = device.extension::<Mutex<GraphState>>().lock();
        Self { state, token: LockToken(device, PhantomData), discarded: Default::default() }
    }

    pub fn device(&self) -> &'a Device {
        self.token.0
    }
}

/// A value that only the holder of its device's [`LockToken`] can reach.
pub struct Guarded<T> {
    device: Device,
    value: UnsafeCell<T>,
}

// SAFETY: every access goes through a token of the device, which has at most one at a time, as it comes with the lock.
unsafe impl<T: Send> Sync for Guarded<T> {}

// A node's state is replaced whole, so a panic cannot leave half of one behind.
impl<T> RefUnwindSafe for Guarded<T> {}

impl<T> Guarded<T> {
    #[inline]
    pub fn new(device: Device, value: T) -> Self {
        Self { device, value: UnsafeCell::new(value) }
    }

    #[inline]
    pub fn device(&self) -> &Device {
        &self.device
    }

    #[inline]
    pub fn get<'a>(&'a self, token: &'a LockToken<'_>) -> &'a T {
        assert!(self.device == *token.0, "a graph stays on one device");
        // SAFETY: the device's only token is borrowed for as long, so `get_mut` cannot run. The token is not `Sync`, so
        // no other thread calls this meanwhile.
        unsafe { &*self.value.get() }
    }

    pub fn get_mut<'a>(&'a self, token: &'a mut LockToken<'_>) -> &'a mut T {
        assert!(self.device == *token.0, "a graph stays on one device");
        // SAFETY: the device's only token is borrowed mutably for as long, so there is no other reference.
        unsafe { &mut *self.value.get() }
    }
}
