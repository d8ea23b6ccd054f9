//! A lock that cooperates with `fork` and interruptible waits.

use std::sync::{self, Arc, PoisonError, Weak};
use std::time::Duration;

use parking_lot::lock_api::RawMutex as _;
use parking_lot::{Mutex, MutexGuard, RawMutex};

use crate::interrupt;

/// For libraries built on Triga: a mutex for a device's [extension](crate::Device::extension), which may be held while
/// waiting for the device.
///
/// `fork` waits for it to be unlocked. After a timeout, the child has it unlocked and every inherited device lost.
pub struct ExtensionLock<T>(Arc<Mutex<T>>);

impl<T: Default + Send + 'static> Default for ExtensionLock<T> {
    fn default() -> Self {
        let mutex = Arc::new(Mutex::new(T::default()));
        let mut locks = lock_extension_list();
        locks.retain(|lock| lock.strong_count() > 0);
        locks.push(Arc::downgrade(&mutex) as _);
        Self(mutex)
    }
}

impl<T> ExtensionLock<T> {
    /// Blocks until the lock is acquired.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        let guard = if super::is_in_progress() { None } else { self.0.try_lock() };
        guard.unwrap_or_else(|| self.lock_contended())
    }

    #[cold]
    fn lock_contended(&self) -> MutexGuard<'_, T> {
        interrupt::retry_lock(|| {
            while super::is_in_progress() {
                std::thread::sleep(Duration::from_millis(1));
            }
            self.0.try_lock_for(Duration::from_millis(10))
        })
    }
}

pub(super) type Locks = Vec<Weak<Mutex<dyn Send>>>;

pub(super) fn lock_extension_list() -> sync::MutexGuard<'static, Locks> {
    static LOCKS: sync::Mutex<Locks> = sync::Mutex::new(Vec::new());
    LOCKS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn is_any_locked(locks: &Locks) -> bool {
    locks.iter().filter_map(Weak::upgrade).any(|mutex| mutex.is_locked())
}

/// # Safety
///
/// As for [`force_unlock`].
pub(super) unsafe fn force_unlock_all(locks: &Locks) {
    // SAFETY: guaranteed by the caller.
    locks.iter().filter_map(Weak::upgrade).for_each(|mutex| unsafe { force_unlock(&mutex) });
}

/// Unlocks a mutex without handing it to a waiting thread, as `Mutex::force_unlock` might.
///
/// # Safety
///
/// This is the only thread of a child of `fork`, and it holds no guard of `mutex`.
pub(crate) unsafe fn force_unlock<T: ?Sized>(mutex: &Mutex<T>) {
    // SAFETY: a raw mutex is one atomic, which may be written through a shared reference, and nothing else uses it.
    unsafe { std::ptr::from_ref(mutex.raw()).cast_mut().write(RawMutex::INIT) };
}
