//! Ctrl-C during a wait.
//!
//! The hooks run with Triga's locks held, so they never run Python code: a signal handler or a finalizer could use an
//! array. They leave the signal pending, and the next return to Python raises `KeyboardInterrupt`.

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};
use triga::interrupt::Hooks;

struct Signals {
    sigint: Py<PyAny>,
    getsignal: Py<PyAny>,
    default_handler: Py<PyAny>,
}

static SIGNALS: OnceLock<Signals> = OnceLock::new();
static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);
static ARE_CHECKS_STOPPED: AtomicBool = AtomicBool::new(false);
static CHECKS_IN_PROGRESS: AtomicUsize = AtomicUsize::new(0);

pub fn install_hooks(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    // `signal.getsignal` is a wrapper in Python, which would run pending handlers.
    let signal_module = py.import("_signal")?;
    _ = SIGNALS.set(Signals {
        sigint: signal_module.getattr("SIGINT")?.unbind(),
        getsignal: signal_module.getattr("getsignal")?.unbind(),
        default_handler: signal_module.getattr("default_int_handler")?.unbind(),
    });
    py.import("atexit")?.call_method1("register", (wrap_pyfunction!(stop_checks, module)?,))?;
    triga::interrupt::set_hooks(Hooks { is_interrupted, is_shutting_down });
    Ok(())
}

/// Stops interrupt checks at exit. A daemon thread that requests the GIL during finalization blocks forever, and would
/// keep Triga's locks.
#[pyfunction]
fn stop_checks(py: Python<'_>) {
    ARE_CHECKS_STOPPED.store(true, SeqCst);
    // In a child of `fork`, `CHECKS_IN_PROGRESS` may include threads of the parent, so the wait has a timeout.
    let deadline = Instant::now() + Duration::from_millis(500);
    while CHECKS_IN_PROGRESS.load(SeqCst) > 0 && Instant::now() < deadline {
        py.detach(|| std::thread::sleep(Duration::from_millis(1)));
    }
}

fn is_shutting_down() -> bool {
    // SAFETY: `Py_IsInitialized` may be called at any time.
    unsafe { ffi::Py_IsInitialized() == 0 }
}

/// Lets other Python threads run, then calls `check` with the GIL. Returns false on a non-Python thread.
///
/// `Python::attach` would drop the objects that detached threads have released.
fn yield_gil_and_check(check: impl FnOnce(Python<'_>) -> bool) -> bool {
    CHECKS_IN_PROGRESS.fetch_add(1, SeqCst);
    // SAFETY: the interpreter runs until checks are stopped, and each call is paired with its inverse.
    let result = unsafe {
        !ARE_CHECKS_STOPPED.load(SeqCst) && !ffi::PyGILState_GetThisThreadState().is_null() && {
            let state = ffi::PyGILState_Ensure();
            ffi::PyEval_RestoreThread(ffi::PyEval_SaveThread());
            let result = check(Python::assume_attached());
            ffi::PyGILState_Release(state);
            result
        }
    };
    CHECKS_IN_PROGRESS.fetch_sub(1, SeqCst);
    result
}

fn is_interrupted() -> bool {
    if is_shutting_down() {
        // After an interrupted wait, shutdown does not wait for the pending work either.
        return WAS_INTERRUPTED.load(Relaxed);
    }
    SIGNALS.get().is_some_and(|signals| yield_gil_and_check(|py| signals.is_keyboard_interrupt_pending(py)))
}

impl Signals {
    /// Always false outside the main thread.
    fn is_keyboard_interrupt_pending(&self, py: Python<'_>) -> bool {
        let [mut class, mut value, mut traceback] = [ptr::null_mut(); 3];
        // SAFETY: the GIL is held. The current exception is saved and restored, since a destructor may be waiting while
        // it propagates.
        unsafe {
            ffi::PyErr_Fetch(&mut class, &mut value, &mut traceback);
            // A custom handler might not raise, so only the default handler interrupts the wait.
            let handler = self.getsignal.bind(py).call1((self.sigint.bind(py),));
            let is_pending =
                handler.is_ok_and(|handler| handler.is(&self.default_handler)) && ffi::PyOS_InterruptOccurred() != 0;
            ffi::PyErr_Restore(class, value, traceback);
            if is_pending {
                ffi::PyErr_SetInterrupt();
                WAS_INTERRUPTED.store(true, Relaxed);
            }
            is_pending
        }
    }
}

/// Returns the exception for an interrupted wait. Clears the signal, which would otherwise be raised twice.
pub fn take_keyboard_interrupt() -> PyErr {
    // SAFETY: the GIL is held.
    yield_gil_and_check(|_| unsafe { ffi::PyOS_InterruptOccurred() } != 0);
    PyKeyboardInterrupt::new_err(())
}

/// Whether `exception`, the arguments of `__exit__`, describes a `KeyboardInterrupt`.
pub fn is_keyboard_interrupt(exception: &Bound<'_, PyTuple>) -> bool {
    let class = exception.get_item(0).ok().and_then(|class| class.cast_into::<PyType>().ok());
    class.is_some_and(|class| class.is_subclass_of::<PyKeyboardInterrupt>().unwrap_or(false))
}
