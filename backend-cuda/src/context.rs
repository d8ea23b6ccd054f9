//! A CUDA context, made current only for the duration of a call.

use std::any::Any;
use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{CUcontext, CUdevice, CUevent};
use parking_lot::Mutex;
use triga_core::Result;

use crate::driver::{DRIVER_OWNER, Driver, call, get};

/// Keeps a foreign handle valid, and is dropped when the handle is no longer used.
pub type Owner = Box<dyn Any + Send + Sync>;

/// A driver's handle, which any thread may use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Handle<T>(pub T);

// SAFETY: a handle is only an address. The driver is thread-safe, and any other use of one says why it is sound.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<*mut T> {}

pub(crate) struct Context {
    pub driver: &'static Driver,
    pub handle: Handle<CUcontext>,
    pub device: CUdevice,
    /// Free lists of events: index 0 without timing, index 1 with timing.
    pub free_events: [Mutex<Vec<Handle<CUevent>>>; 2],
    ownership: Ownership,
}

enum Ownership {
    /// We hold one reference to the device's primary context.
    Primary,
    /// Another kind of context has no reference count.
    Foreign { _owner: Owner },
}

impl Context {
    pub fn retain_primary(device: CUdevice) -> Result<Arc<Self>> {
        let driver = Driver::get()?;
        // SAFETY: the driver is initialised, and checks the device.
        let handle = Handle(unsafe { get!(cuDevicePrimaryCtxRetain(device)) }?);
        Ok(Arc::new(Self { driver, handle, device, free_events: Default::default(), ownership: Ownership::Primary }))
    }

    /// # Safety
    ///
    /// The context stays valid until `owner` is dropped, or is a primary context.
    pub unsafe fn adopt(handle: CUcontext, owner: Owner) -> Result<Arc<Self>> {
        let driver = Driver::get()?;
        let _current = ContextGuard::enter(handle)?;
        // SAFETY: a context is current.
        let device = unsafe { get!(cuCtxGetDevice()) }?;
        let (mut flags, mut active) = (0, 0);
        // SAFETY: both pointers are to locals.
        unsafe { call!(cuDevicePrimaryCtxGetState(device, &raw mut flags, &raw mut active)) }?;
        // Retaining a primary context that is not active would create it.
        if active != 0 {
            let primary = Self::retain_primary(device)?;
            if primary.handle.0 == handle {
                return Ok(primary);
            }
        }
        let ownership = Ownership::Foreign { _owner: owner };
        Ok(Arc::new(Self { driver, handle: Handle(handle), device, free_events: Default::default(), ownership }))
    }

    /// Makes this the thread's current context until the result is dropped.
    #[inline]
    pub fn enter(&self) -> Result<ContextGuard> {
        ContextGuard::enter(self.handle.0)
    }

    /// Runs `destroy` with this context current. It fails only if the context is lost, which the next call reports.
    pub fn destroy(&self, destroy: impl FnOnce() -> Result<()>) {
        if let Some(_exit_guard) = DRIVER_OWNER.acquire_exit_guard() {
            let _ = self.enter().and_then(|_current| destroy());
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let events: Vec<_> = self.free_events.iter_mut().flat_map(|free_list| free_list.get_mut().drain(..)).collect();
        // SAFETY: events in the free lists have no other user.
        self.destroy(|| events.iter().try_for_each(|event| unsafe { call!(cuEventDestroy_v2(event.0)) }));
        if let (Ownership::Primary, Some(_exit_guard)) = (&self.ownership, DRIVER_OWNER.acquire_exit_guard()) {
            // SAFETY: this releases the reference from `retain_primary`.
            let _ = unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device)) };
        }
    }
}

/// A guard that proves a context is current. Dropping it restores the previous context.
pub(crate) struct ContextGuard {
    pushed: bool,
    _on_this_thread: PhantomData<*const ()>,
}

impl ContextGuard {
    #[inline]
    fn enter(context: CUcontext) -> Result<Self> {
        // SAFETY: the driver is initialised, and the context is valid.
        unsafe {
            let pushed = get!(cuCtxGetCurrent())? != context;
            if pushed {
                call!(cuCtxPushCurrent_v2(context))?;
            }
            Ok(Self { pushed, _on_this_thread: PhantomData })
        }
    }
}

impl Drop for ContextGuard {
    #[inline]
    fn drop(&mut self) {
        if self.pushed {
            let mut popped = ptr::null_mut();
            // SAFETY: this undoes the push in `enter`.
            let _ = unsafe { call!(cuCtxPopCurrent_v2(&raw mut popped)) };
        }
    }
}
