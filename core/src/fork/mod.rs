//! Device state across `fork`.
//!
//! The child has only the thread that forked. A host device starts new threads there, so it stays usable if it was
//! idle, and `fork` waits briefly for that. A driver is unusable in the child: its devices return an error, and their
//! handles are never released.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod child_exit;
mod lock;
mod lost;
mod per_process;

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{MutexGuard, Once};
use std::time::Duration;

pub use lock::ExtensionLock;
pub(crate) use lock::force_unlock;
pub(crate) use lost::{DeviceSlot, LostQueue};
pub use per_process::PerProcess;

use crate::exit::{self, ExitGuard};
use crate::{Device, Error, Result, error, registry};

/// How long `fork` waits for the host's work to finish, and for other threads to release Triga's locks.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

static GENERATION: AtomicU32 = AtomicU32::new(0);
static FORKS_IN_PROGRESS: AtomicU32 = AtomicU32::new(0);

/// A counter that is greater in a child of `fork` than in its parent, once the parent has used Triga.
#[inline]
pub fn get_generation() -> u32 {
    GENERATION.load(Relaxed)
}

#[inline]
pub(crate) fn is_in_progress() -> bool {
    FORKS_IN_PROGRESS.load(Relaxed) > 0
}

fn make_error(cause: std::fmt::Arguments<'_>) -> Error {
    error!(
        DeviceLost,
        "{cause}, so it cannot be used in this child process; start child processes with `spawn` (in Python, \
         `multiprocessing.get_context(\"spawn\")`), or fork before using Triga"
    )
}

/// For backends: records which process initialised a driver.
pub struct DriverOwner {
    name: &'static str,
    generation: AtomicU32,
}

impl DriverOwner {
    const UNCLAIMED: u32 = u32::MAX;

    /// Creates an unclaimed owner. `name` is the driver's name in errors.
    pub const fn new(name: &'static str) -> Self {
        Self { name, generation: AtomicU32::new(Self::UNCLAIMED) }
    }

    #[inline]
    fn is_inherited(&self) -> bool {
        // An unclaimed driver has the maximum generation.
        self.generation.load(Relaxed) < get_generation()
    }

    /// Fails if an ancestor of this process initialised the driver.
    pub fn check_not_inherited(&self) -> Result<()> {
        match self.is_inherited() {
            true => Err(make_error(format_args!("the {} driver was initialised before `fork`", self.name))),
            false => Ok(()),
        }
    }

    /// Records that this process initialises the driver, or fails if an ancestor did.
    pub fn claim(&self) -> Result<()> {
        install_handlers();
        self.generation.fetch_min(get_generation(), Relaxed);
        self.check_not_inherited()
    }

    /// As [`exit::acquire_guard`], but also `None` if an ancestor initialised the driver. Hold the guard to release
    /// handles.
    #[inline]
    pub fn acquire_exit_guard(&self) -> Option<ExitGuard> {
        if self.is_inherited() { None } else { exit::acquire_guard() }
    }
}

impl Device {
    /// Fails if this process is a child of `fork` that inherited the device and cannot use it.
    pub fn check_not_lost_in_fork(&self) -> Result<()> {
        self.context().failures.check_not_fatal()
    }
}

pub(crate) fn install_handlers() {
    static INSTALLATION: Once = Once::new();
    INSTALLATION.call_once(|| {
        #[cfg(unix)]
        // SAFETY: the handlers are valid for as long as this library is loaded, and unloading it removes them.
        unsafe {
            libc::pthread_atfork(Some(prepare_fork), Some(resume_parent), Some(resume_child))
        };
    });
}

type RegistryGuards = (MutexGuard<'static, Vec<registry::Entry>>, MutexGuard<'static, lock::Locks>);

thread_local! {
    /// Held across `fork`, so that the child finds both lists consistent.
    static REGISTRY_GUARDS: Cell<Option<ManuallyDrop<RegistryGuards>>> = const { Cell::new(None) };
}

#[cfg_attr(not(unix), expect(dead_code))]
extern "C" fn prepare_fork() {
    FORKS_IN_PROGRESS.fetch_add(1, SeqCst);
    let mut host_contexts = registry::list_contexts();
    host_contexts.retain(|context| context.is_host() && context.failures.check_not_fatal().is_ok());
    exit::wait_until(IDLE_TIMEOUT, || {
        let is_any_locked = lock::is_any_locked(&lock::lock_extension_list());
        !is_any_locked
            && host_contexts.iter().all(|context| {
                // Polling updates each queue's completed sequence number. Host queues report failures through their
                // fences only.
                _ = context.poll_all(&context.get_last_submissions());
                context.is_idle()
            })
    });
    drop(host_contexts);
    REGISTRY_GUARDS.set(Some(ManuallyDrop::new((registry::lock_entries(), lock::lock_extension_list()))));
}

#[cfg_attr(not(unix), expect(dead_code))]
extern "C" fn resume_parent() {
    drop(REGISTRY_GUARDS.take().map(ManuallyDrop::into_inner));
    FORKS_IN_PROGRESS.fetch_sub(1, SeqCst);
}

#[cfg_attr(not(unix), expect(dead_code))]
extern "C" fn resume_child() {
    GENERATION.fetch_add(1, SeqCst);
    FORKS_IN_PROGRESS.store(0, SeqCst);
    exit::clear_guards();
    let Some((mut entries, locks)) = REGISTRY_GUARDS.take().map(ManuallyDrop::into_inner) else { return };
    let was_any_locked = lock::is_any_locked(&locks);
    // SAFETY: the threads that held the locks do not exist in the child, and every device is lost if any lock was held.
    unsafe { lock::force_unlock_all(&locks) };
    entries.retain(|entry| {
        let Some(context) = entry.context.upgrade() else { return false };
        if context.is_host() && !was_any_locked && context.is_idle() {
            context.timelines().iter().for_each(|timeline| timeline.reset_helper_threads());
            return true;
        }
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        if !context.is_host() {
            child_exit::skip_inherited_exit_handlers();
        }
        let state = if context.is_host() { "still busy at" } else { "opened before" };
        let error = make_error(format_args!("{} was {state} `fork`", context.name()));
        // SAFETY: this process has one thread, which is in `fork`.
        unsafe { context.abandon(&error) };
        // Dropping `context` would call the driver.
        std::mem::forget(context);
        false
    });
}
