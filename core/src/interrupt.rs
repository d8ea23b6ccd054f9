//! Lets a language binding interrupt long waits, for example on Ctrl-C.
//!
//! An interrupted wait returns an [`Interrupted`](crate::ErrorKind::Interrupted) error. The work continues, and its
//! results can be read later. A submission that is waiting for queue capacity stops waiting, and succeeds.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::backend::RawFence;
use crate::{Error, Result, error};

/// The time between calls of [`Hooks::is_interrupted`]. A shorter wait never calls it.
const CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// A language binding's callbacks. A hook may be called with Triga's locks held, so it must not call Triga.
pub struct Hooks {
    /// Whether the calling thread should stop waiting. The hook should also release any interpreter lock briefly: a
    /// thread that is blocked on one of Triga's locks calls it too, and that lock's owner may need the interpreter
    /// lock.
    pub is_interrupted: fn() -> bool,
    /// Whether the interpreter is shutting down, so that dropping a device should not wait for its work.
    pub is_shutting_down: fn() -> bool,
}

static HOOKS: OnceLock<Hooks> = OnceLock::new();
/// Set while an interrupted thread is blocked on a lock, whose owner may be waiting for queue capacity.
static IS_LOCK_WAITER_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Makes waits interruptible in the whole process. Only the first call has an effect.
pub fn set_hooks(hooks: Hooks) {
    _ = HOOKS.set(hooks);
}

#[inline]
pub(crate) fn get_hooks() -> Option<&'static Hooks> {
    HOOKS.get()
}

#[cold]
pub(crate) fn make_error() -> Error {
    error!(Interrupted, "the wait was interrupted; the device is still running the work")
}

/// Calls `try_lock`, which has a timeout, until it succeeds. Calls [`Hooks::is_interrupted`] between attempts.
pub(crate) fn retry_lock<Guard>(mut try_lock: impl FnMut() -> Option<Guard>) -> Guard {
    let mut is_interrupted = false;
    loop {
        if let Some(guard) = try_lock() {
            IS_LOCK_WAITER_INTERRUPTED.fetch_and(!is_interrupted, Relaxed);
            return guard;
        }
        is_interrupted |= get_hooks().is_some_and(|hooks| (hooks.is_interrupted)());
        IS_LOCK_WAITER_INTERRUPTED.fetch_or(is_interrupted, Relaxed);
    }
}

/// One interruptible wait, which may span several fences.
#[derive(Default)]
pub(crate) struct Wait {
    next_check: Option<Instant>,
    is_for_capacity: bool,
}

impl Wait {
    /// A wait for queue capacity. Ending it early is harmless, so another thread's interruption ends it too.
    pub fn for_capacity() -> Self {
        Self { is_for_capacity: true, ..Self::default() }
    }

    /// Blocks until `fence` is reached, and returns false if it was interrupted first.
    pub fn wait_for_fence(&mut self, fence: &dyn RawFence) -> Result<bool> {
        let Some(hooks) = get_hooks() else { return fence.wait().map(|()| true) };
        loop {
            let now = Instant::now();
            if now >= *self.next_check.get_or_insert(now + CHECK_INTERVAL) {
                if (hooks.is_interrupted)() || self.is_for_capacity && IS_LOCK_WAITER_INTERRUPTED.load(Relaxed) {
                    return Ok(false);
                }
                self.next_check = Some(now + CHECK_INTERVAL);
            }
            if fence.wait_timeout(CHECK_INTERVAL)? {
                return Ok(true);
            }
        }
    }
}

/// For backends: [`RawFence::wait_timeout`] for a driver that has no wait with a timeout.
pub fn poll_fence(fence: &(impl RawFence + ?Sized), timeout: Duration) -> Result<bool> {
    /// GPU drivers spin in their own waits. After this long, the delay of a sleep is about 1% of the wait.
    const SPIN_DURATION: Duration = Duration::from_millis(10);
    let start = Instant::now();
    while !fence.is_reached()? {
        match start.elapsed() {
            elapsed if elapsed >= timeout => return Ok(false),
            elapsed if elapsed >= SPIN_DURATION => std::thread::sleep(Duration::from_micros(50)),
            _ => std::thread::yield_now(),
        }
    }
    Ok(true)
}
