//! Makes Triga's exit handler the first one to run.
//!
//! Handlers run in reverse order of registration, and a driver may register more at any time: LLVM does for each lazily
//! initialised static, during a compilation. But `exit` destroys the calling thread's thread-locals before it runs any
//! handler, so a thread-local's destructor registers Triga's handler again.

use std::ffi::c_int;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::handle_exit;

/// How many terminating threads may register the handler after one call of [`register_handler`]. A destructor cannot distinguish
/// thread termination from process exit, and a registration is never freed.
const MAX_THREAD_REGISTRATIONS: u32 = 1024;

/// The remaining thread registrations. It is `u32::MAX` until the first call of [`register_handler`].
static REMAINING_REGISTRATIONS: AtomicU32 = AtomicU32::new(u32::MAX);

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

struct RegisterOnDrop {
    is_counted: bool,
}

impl Drop for RegisterOnDrop {
    fn drop(&mut self) {
        let decrement = |remaining: u32| match remaining {
            u32::MAX => None,
            _ => remaining.checked_sub(self.is_counted.into()),
        };
        if REMAINING_REGISTRATIONS.try_update(Relaxed, Relaxed, decrement).is_ok() {
            atexit(handle_exit);
        }
    }
}

/// Makes exit wait for every [`ExitGuard`](super::ExitGuard) before it destroys the driver state that has been
/// initialised so far.
///
/// A backend calls it after opening a device, and after anything else that initialises a new part of the driver.
pub fn register_handler() {
    REMAINING_REGISTRATIONS.store(MAX_THREAD_REGISTRATIONS, Relaxed);
    atexit(handle_exit);
    register_current_thread();
}

/// Makes the handler run first if this thread is the one that calls `exit`.
#[inline]
pub(crate) fn register_current_thread() {
    thread_local!(static GUARD: RegisterOnDrop = const { RegisterOnDrop { is_counted: true } });
    // `try_with` fails only while the thread is terminating.
    _ = GUARD.try_with(|_| ());
}

/// Runs on the main thread before `main`, which may return without ever having called Triga.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static REGISTER_MAIN_THREAD: extern "C" fn() = {
    extern "C" fn register_main_thread() {
        thread_local!(static GUARD: RegisterOnDrop = const { RegisterOnDrop { is_counted: false } });
        GUARD.with(|_| ());
    }
    register_main_thread
};
