//! Profiles and scopes, as context managers.

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, ThreadId};

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use triga::Profiler;
use triga::profile::Table;

use crate::device::DeviceArgument;
use crate::error::{Result, raise};
use crate::interrupt::is_keyboard_interrupt;
use crate::pyo3_support::{add_functions, create_record};

/// The device activity during a `with` block. Printing it shows a table.
#[pyclass(frozen, module = "triga")]
struct Profile {
    /// `None` for all devices.
    device: Option<triga::Device>,
    profiler: Mutex<Option<Profiler>>,
    finished: Mutex<Option<Arc<triga::Profile>>>,
}

fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Records the work submitted during a `with` block, on `device` or by default on all devices. Lazy arrays submit no
/// work until they are evaluated.
#[pyfunction]
#[pyo3(signature = (device=None, /))]
fn profile(device: Option<DeviceArgument>) -> Profile {
    Profile { device: device.map(|device| device.0), profiler: Mutex::default(), finished: Mutex::default() }
}

impl Profile {
    fn get_results(&self) -> Result<Arc<triga::Profile>> {
        match lock_mutex(&self.finished).clone() {
            Some(profile) => Ok(profile),
            None => raise!(PyRuntimeError, "a profile has results only after the end of its `with` block"),
        }
    }
}

fn convert_rows(py: Python<'_>, table: Table) -> Result<Vec<Bound<'_, PyAny>>> {
    let rows = table.rows.iter().map(|row| {
        let [total, min, max] = [row.total, row.min, row.max].map(|time| time.as_secs_f64());
        create_record(py, "ProfileRow", (&row.name, row.calls, total, min, max, row.bytes))
    });
    Ok(rows.collect::<PyResult<_>>()?)
}

#[pymethods]
impl Profile {
    fn __enter__(this: Bound<'_, Self>) -> Result<Bound<'_, Self>> {
        let profile = this.get();
        if lock_mutex(&profile.profiler).is_some() {
            raise!(PyRuntimeError, "this profile is already recording; call triga.profile() again for a nested one");
        }
        let profiler =
            profile.device.as_ref().map_or_else(Profiler::start_on_all_devices, triga::Device::start_profile);
        *lock_mutex(&profile.profiler) = Some(profiler);
        *lock_mutex(&profile.finished) = None;
        Ok(this)
    }

    #[pyo3(signature = (*exception))]
    fn __exit__(&self, exception: &Bound<'_, PyTuple>) -> Result {
        let Some(profiler) = lock_mutex(&self.profiler).take() else { return Ok(()) };
        // After Ctrl-C, `finish` would resume the interrupted wait.
        if !is_keyboard_interrupt(exception) {
            let profile = exception.py().detach(|| profiler.finish())?;
            *lock_mutex(&self.finished) = Some(Arc::new(profile));
        }
        Ok(())
    }

    /// Returns a row for each kernel, for each kind of transfer, and for compilation.
    fn by_kernel<'py>(&self, py: Python<'py>) -> Result<Vec<Bound<'py, PyAny>>> {
        convert_rows(py, self.get_results()?.by_kernel())
    }

    /// Returns a row for each scope.
    fn by_scope<'py>(&self, py: Python<'py>) -> Result<Vec<Bound<'py, PyAny>>> {
        convert_rows(py, self.get_results()?.by_scope())
    }

    /// Writes Chrome trace JSON to `path`, for ui.perfetto.dev.
    fn write_perfetto(&self, path: PathBuf) -> Result {
        Ok(self.get_results()?.write_perfetto(path)?)
    }

    /// Writes CSV to `path`, with a row for each kernel, copy, fill and compilation.
    fn write_csv(&self, path: PathBuf) -> Result {
        Ok(self.get_results()?.write_csv(path)?)
    }

    fn __str__(&self) -> Result<String> {
        // Omit the source locations, which point into this crate.
        let profile = self.get_results()?;
        let (with_lines, mut table) = (profile.by_kernel().to_string(), profile.by_kernel());
        table.rows.iter_mut().for_each(|row| row.lines.clear());
        Ok(profile.to_string().replace(&with_lines, &table.to_string()))
    }
}

/// A name that profiles attribute work to.
#[pyclass(frozen, module = "triga")]
struct Scope {
    name: String,
    /// An entry for each open `with` block, oldest first. Dropping an entry ends its block.
    blocks: Mutex<Vec<(ThreadId, Arc<str>)>>,
}

thread_local! {
    /// The names of the blocks that this thread has entered. Generators and coroutines can exit blocks in any order,
    /// and on any thread.
    static OPEN_BLOCKS: RefCell<Vec<Weak<str>>> = const { RefCell::new(Vec::new()) };
}

/// Sets this thread's scope from its open blocks.
fn update_current_scope() {
    OPEN_BLOCKS.with_borrow_mut(|blocks| {
        blocks.retain(|name| name.strong_count() > 0);
        let names = blocks.iter().filter_map(Weak::upgrade);
        // The guard is not needed, since the next update replaces the scope.
        std::mem::forget(names.fold(triga::Scope::default(), |scope, name| scope.child(&name)).enter());
    });
}

/// Attributes the work that a `with` block submits, and the expressions that it builds, to `name`. Scopes nest.
#[pyfunction]
#[pyo3(signature = (name, /))]
fn scope(name: String) -> Scope {
    Scope { name, blocks: Mutex::default() }
}

#[pymethods]
impl Scope {
    fn __enter__(&self) {
        let name = Arc::<str>::from(self.name.as_str());
        OPEN_BLOCKS.with_borrow_mut(|blocks| blocks.push(Arc::downgrade(&name)));
        lock_mutex(&self.blocks).push((thread::current().id(), name));
        update_current_scope();
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<'_, PyTuple>) {
        let (mut blocks, this_thread) = (lock_mutex(&self.blocks), thread::current().id());
        match blocks.iter().rposition(|(thread, _)| *thread == this_thread) {
            Some(index) => drop(blocks.remove(index)),
            None => drop(blocks.pop()),
        }
        update_current_scope();
    }
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Profile>()?;
    module.add_class::<Scope>()?;
    add_functions!(module => profile scope);
    Ok(())
}
