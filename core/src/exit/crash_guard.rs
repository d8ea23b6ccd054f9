//! Preserves the exit status when a CPU driver is still busy after the timeout.
//!
//! Exit cannot wait for a kernel that runs for minutes, and cannot distinguish it from one that the driver is
//! compiling. If it is compiling, the driver's thread may crash when LLVM's statics are destroyed. That thread is then
//! suspended, so the remaining exit handlers still run. A crash of the exiting thread is not intercepted.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;
use std::{mem, ptr};

const SIGNALS: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT];

/// How long a crashed thread is suspended before it ends the process, since exit may need a lock that the thread holds.
const SUSPENSION_SECONDS: u32 = 5;

static EXIT_STATUS: AtomicI32 = AtomicI32::new(0);
static EXITING_THREAD_ID: AtomicI32 = AtomicI32::new(0);

unsafe extern "C" {
    pub safe fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// From an exit handler, registers the shutdown as the next handler, which receives the exit status. False on failure.
pub(super) fn schedule_guarded_shutdown() -> bool {
    on_exit(shut_down_guarded, ptr::null_mut()) == 0
}

extern "C" fn shut_down_guarded(status: c_int, _: *mut c_void) {
    EXIT_STATUS.store(status, SeqCst);
    EXITING_THREAD_ID.store(get_thread_id(), SeqCst);
    // SAFETY: all zeros is a valid action, with an empty mask and no flags.
    let mut action: libc::sigaction = unsafe { mem::zeroed() };
    action.sa_sigaction = handle_crash as extern "C" fn(c_int) as usize;
    let previous_actions = SIGNALS.map(|signal| {
        let mut previous = action;
        // SAFETY: the handler calls only async-signal-safe functions.
        unsafe { libc::sigaction(signal, &action, &mut previous) };
        previous
    });
    if super::shut_down() {
        for (signal, previous) in SIGNALS.into_iter().zip(&previous_actions) {
            // SAFETY: this restores an action that was installed.
            unsafe { libc::sigaction(signal, previous, ptr::null_mut()) };
        }
    }
}

extern "C" fn handle_crash(signal: c_int) {
    const MESSAGE: &str = "triga: a thread crashed while the process was exiting with a CPU driver still busy\n";
    // SAFETY: all of these functions are async-signal-safe, and `MESSAGE` is valid for its length.
    unsafe {
        if get_thread_id() == EXITING_THREAD_ID.load(SeqCst) {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
            return;
        }
        libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
        libc::sleep(SUSPENSION_SECONDS);
        libc::_exit(EXIT_STATUS.load(SeqCst));
    }
}

fn get_thread_id() -> i32 {
    // SAFETY: the system call takes no arguments and cannot fail. The `gettid` function needs glibc 2.30.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}
