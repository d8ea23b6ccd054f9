//! Prevents driver calls while the process exits.
//!
//! Drivers shut down in `atexit` handlers while other threads keep running, and a thread that is then releasing a
//! handle or compiling a kernel crashes the process. That includes the drivers' own threads. Triga's handler runs
//! before the drivers' handlers: it rejects new work, and waits for calls in progress.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod crash_guard;
mod registration;

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(crate) use crash_guard::on_exit;
pub(crate) use registration::register_current_thread;
pub use registration::register_handler;

use crate::profile::trace;
use crate::{Result, error, registry};

/// How long exit waits for exit guards. A guard may never be dropped, as when Windows has terminated its thread
/// already.
const GUARD_TIMEOUT: Duration = Duration::from_secs(10);
/// How long exit waits for the queued work of CPU drivers.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
/// How long after the handler a rejected thread stays blocked. The process normally ends first, so the thread does not
/// panic on the error; a later exit handler that joins the thread is only delayed.
const REJECTION_DELAY: Duration = Duration::from_secs(2);

static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
static HANDLER_HAS_RETURNED: AtomicBool = AtomicBool::new(false);
static GUARD_COUNT: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_EXITING_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Blocks process exit until it is dropped.
#[must_use]
pub struct ExitGuard(());

impl Drop for ExitGuard {
    fn drop(&mut self) {
        GUARD_COUNT.fetch_sub(1, SeqCst);
    }
}

/// Acquires an [`ExitGuard`]. `None` if exit has begun, in which case the driver must not be called.
pub fn acquire_guard() -> Option<ExitGuard> {
    GUARD_COUNT.fetch_add(1, SeqCst);
    let guard = ExitGuard(());
    (!HAS_BEGUN.load(SeqCst)).then_some(guard)
}

/// As [`acquire_guard`], but returns an error if exit has begun.
pub fn acquire_guard_or_fail() -> Result<ExitGuard> {
    register_current_thread();
    acquire_guard().ok_or_else(reject_thread)
}

/// Whether another thread is exiting the process. The exiting thread may still submit work from its exit handlers.
#[inline]
pub(crate) fn is_other_thread_exiting() -> bool {
    HAS_BEGUN.load(Relaxed) && !IS_EXITING_THREAD.get()
}

/// Returns the error for work submitted after exit has begun. Every thread except the exiting one blocks first.
#[cold]
pub(crate) fn reject_thread() -> crate::Error {
    if !IS_EXITING_THREAD.get() {
        while !HANDLER_HAS_RETURNED.load(SeqCst) {
            thread::sleep(Duration::from_millis(10));
        }
        thread::sleep(REJECTION_DELAY);
    }
    error!(DeviceLost, "the driver is shutting down, because the process is exiting")
}

/// Resets the guard count in a child of `fork`, where the threads that held guards do not exist.
pub(crate) fn clear_guards() {
    GUARD_COUNT.store(0, SeqCst);
}

/// Polls `condition` until it is true or `timeout` has passed, and returns its last value.
pub(crate) fn wait_until(timeout: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + timeout;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(Duration::from_micros(200));
    }
    true
}

extern "C" fn handle_exit() {
    if HAS_BEGUN.swap(true, SeqCst) {
        return;
    }
    IS_EXITING_THREAD.set(true);
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if has_cpu_driver() && crash_guard::schedule_guarded_shutdown() {
        return;
    }
    shut_down();
}

/// Returns whether the drivers are known to be idle.
fn shut_down() -> bool {
    trace::write_file();
    let are_threads_idle = wait_until(GUARD_TIMEOUT, || GUARD_COUNT.load(SeqCst) == 0);
    // Windows has terminated the drivers' threads already.
    let are_queues_idle = cfg!(windows) || !has_cpu_driver() || drain_cpu_drivers();
    HANDLER_HAS_RETURNED.store(true, SeqCst);
    are_threads_idle && are_queues_idle
}

fn has_cpu_driver() -> bool {
    registry::lock_entries().iter().any(|entry| entry.is_cpu_driver)
}

/// Waits for the queued work of CPU drivers, and returns whether it finished before the timeout.
fn drain_cpu_drivers() -> bool {
    let drain = || {
        let cpu_drivers = || -> Vec<_> {
            let entries = registry::lock_entries();
            entries.iter().filter(|entry| entry.is_cpu_driver).map(|entry| entry.context.clone()).collect()
        };
        for context in cpu_drivers().iter().filter_map(std::sync::Weak::upgrade) {
            for timeline in context.timelines() {
                context.wait_deferring_error(&timeline, timeline.last_submitted().sequence);
            }
        }
        // A device that is being dropped is drained by the thread that drops it.
        wait_until(DRAIN_TIMEOUT, || cpu_drivers().iter().all(|context| context.strong_count() > 0))
    };
    // A driver's wait has no timeout, and may need thread-locals, which the exiting thread has destroyed.
    let Ok(thread) = thread::Builder::new().name("triga-exit".into()).spawn(drain) else { return false };
    wait_until(DRAIN_TIMEOUT, || thread.is_finished()) && thread.join().unwrap_or(false)
}
