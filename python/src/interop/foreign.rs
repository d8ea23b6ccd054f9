//! Borrows of memory that another library owns.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyTuple;
use triga::aliasing::Strides;
use triga::{DynArray, DynForeign, DynOperand, Layout};

use crate::arguments::Operand;
use crate::array::{Access, Array};
use crate::borrow_tracking::OPEN_BORROW_COUNT;
use crate::error::{Result, raise};
use crate::event::Event;
use crate::interrupt::is_keyboard_interrupt;

/// A borrow of another library's memory. It ends at `release`, at the end of a `with` block, or when it is deleted.
#[pyclass(frozen, module = "triga")]
pub struct Foreign {
    borrow: Mutex<Borrow>,
    /// The offset is relative to address 0, or to the start of `buffer`.
    pub layout: Layout,
    /// The handle of an OpenCL buffer, and 0 for memory that has addresses.
    pub buffer: usize,
}

/// A borrow that may have ended.
pub struct Borrow {
    foreign: Option<DynForeign<'static>>,
    ordering: ReleaseOrdering,
}

/// How the owner's next access is ordered after Triga's last access.
#[derive(PartialEq)]
pub enum ReleaseOrdering {
    SharedQueue,
    HostWait,
}

impl Borrow {
    pub fn get_open(&mut self) -> Result<&mut DynForeign<'static>> {
        match &mut self.foreign {
            Some(foreign) => Ok(foreign),
            None => raise!(PyValueError, "the borrow has ended; borrow the memory again"),
        }
    }

    fn end_borrow(&mut self) -> triga::Result<()> {
        let Some(foreign) = self.foreign.take() else { return Ok(()) };
        let released = foreign.release();
        OPEN_BORROW_COUNT.fetch_sub(1, Relaxed);
        if self.ordering == ReleaseOrdering::HostWait { released?.wait() } else { released.map(drop) }
    }
}

impl Drop for Borrow {
    fn drop(&mut self) {
        // The affected arrays report any failure when they are read.
        let _ = self.end_borrow();
    }
}

impl Foreign {
    pub fn new(foreign: DynForeign<'static>, ordering: ReleaseOrdering, buffer: usize, layout: Layout) -> Self {
        OPEN_BORROW_COUNT.fetch_add(1, Relaxed);
        Self { borrow: Mutex::new(Borrow { foreign: Some(foreign), ordering }), layout, buffer }
    }

    pub fn lock(&self, py: Python<'_>) -> MutexGuard<'_, Borrow> {
        self.borrow.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Foreign {
    /// Returns the current elements as a read-only array. Expressions read them in place.
    fn array(&self, py: Python<'_>) -> Result<Array> {
        let strides = Strides::new(&self.layout.shape, &self.layout.element_strides());
        Ok(Array::from(self.lock(py).get_open()?.array()).with_strides(strides).with_access(Access::Borrowed))
    }

    /// Submits a write of `value`, a number or an array of the same type, directly into the borrowed memory.
    #[pyo3(signature = (value, /))]
    fn write(&self, py: Python<'_>, value: Operand) -> Result<Event> {
        let mut borrow = self.lock(py);
        let foreign = borrow.get_open()?;
        let value = match value.value {
            DynOperand::Array(array) => array,
            DynOperand::Scalar(number) => DynArray::full(foreign.device(), foreign.dtype(), [], number)?,
        };
        Ok(py.detach(|| foreign.write(&value))?.into())
    }

    /// Ends the borrow. Arrays that still depend on the memory get a copy. Further calls have no effect.
    fn release(&self, py: Python<'_>) -> Result {
        let borrow = &mut *self.lock(py);
        Ok(py.detach(|| borrow.end_borrow())?)
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*exception))]
    fn __exit__(&self, exception: &Bound<'_, PyTuple>) -> Result {
        if is_keyboard_interrupt(exception) {
            // The end of the borrow would otherwise resume the wait that Ctrl-C has just ended.
            self.lock(exception.py()).ordering = ReleaseOrdering::SharedQueue;
        }
        self.release(exception.py())
    }

    fn __repr__(&self, py: Python<'_>) -> String {
        self.lock(py).foreign.as_ref().map_or("<triga.Foreign, released>".into(), |foreign| {
            format!("<triga.Foreign {} {:?} on {}>", foreign.dtype().numpy_name(), foreign.shape(), foreign.device())
        })
    }
}
