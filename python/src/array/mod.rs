//! The array class, which adds NumPy's object identity and aliasing to Triga's immutable values.
//!
//! An array is either a base, which owns its elements, or a view of a base. A view is recomputed after each write to
//! its base, and a write to a view is applied to the base.

mod base_data;
mod methods;
mod subscripts;
mod views;
mod writes;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use base_data::{BaseData, ViewCache};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use triga::aliasing::{Strides, ViewChain};
use triga::dlpack::SharedArray;
use triga::{DynArray, Subscript};

use crate::borrow_tracking::copy_if_borrowed;
use crate::error::Result;

/// A lazy array on one device. Create one with `triga.asarray` or another creation function.
#[pyclass(frozen, sequence, module = "triga")]
pub struct Array {
    state: Mutex<State>,
    /// The strides that NumPy's array would have, which determine whether a reshape is a view.
    strides: Strides,
    access: Access,
}

/// Whether an array can be written, and if not, why.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Writable,
    /// An immutable scalar, as in NumPy: `+=` rebinds the name.
    Scalar,
    Broadcast,
    /// The imaginary part of an array that is not complex.
    ZeroImaginaryPart,
    ReadOnlyImport,
    Borrowed,
}

pub enum State {
    Base(BaseData),
    View(ViewData),
}

pub struct ViewData {
    /// Always in `State::Base`.
    base: Py<Array>,
    chain: ViewChain,
    cache: Arc<ViewCache>,
}

impl State {
    /// Returns the data of a base array, and panics for a view. A base never becomes a view.
    pub fn as_base_mut(&mut self) -> &mut BaseData {
        match self {
            Self::Base(data) => data,
            Self::View(_) => unreachable!("expected a base array, not a view"),
        }
    }
}

impl ViewData {
    fn get_metadata(&self, py: Python<'_>) -> Result<DynArray> {
        let resolve = || self.base.get().lock_state(py).as_base_mut().resolve_view(&self.chain, &self.cache);
        Ok(self.cache.get().map_or_else(resolve, Ok)?)
    }

    fn value(&self, py: Python<'_>) -> Result<DynArray> {
        if let Some(value) = self.cache.get() {
            return Ok(value);
        }
        let mut base = self.base.get().lock_state(py);
        Ok(match base.as_base_mut().get_shared() {
            Some(shared) => py.detach(|| shared.read(&self.chain, &[]))?,
            None => base.as_base_mut().resolve_view(&self.chain, &self.cache)?,
        })
    }

    /// Whether this view is the only reference to its base, and so can become a base. Broadcasts are excluded, since
    /// they would use more memory.
    fn can_replace_base(&self, py: Python<'_>) -> bool {
        // SAFETY: the base is alive.
        let reference_count = unsafe { pyo3::ffi::Py_REFCNT(self.base.as_ptr()) };
        reference_count == 1
            && !self.chain.has_broadcast()
            && self.base.get().lock_state(py).as_base_mut().get_shared().is_none()
    }
}

/// The locked base of an array, and the views that derive the array from it.
pub struct Storage<'a> {
    pub base: &'a Array,
    pub data: &'a mut BaseData,
    /// The views from `base` to the array.
    pub chain: &'a ViewChain,
}

/// Creates a writable, C-contiguous array. Use `wrap_array` for a value that may alias borrowed memory.
impl From<DynArray> for Array {
    #[inline]
    fn from(value: DynArray) -> Self {
        Self::new(value.into(), Access::Writable)
    }
}

impl From<SharedArray> for Array {
    fn from(shared: SharedArray) -> Self {
        let layout = shared.get_layout();
        let strides = Strides::new(&layout.shape, &layout.element_strides());
        let access = if shared.is_read_only() { Access::ReadOnlyImport } else { Access::Writable };
        Self::new(shared.into(), access).with_strides(strides)
    }
}

/// Wraps `result` as a new array, even if it is 0-d.
pub fn wrap_array(result: triga::Result<DynArray>) -> Result<Array> {
    Ok(copy_if_borrowed(result?.check_complete()?)?.into())
}

/// Wraps `result` as a new array, or as a scalar if it is 0-d.
pub fn wrap_array_or_scalar(result: triga::Result<DynArray>) -> Result<Array> {
    Array::from_computed(copy_if_borrowed(result?)?)
}

impl Array {
    #[inline]
    fn new(data: BaseData, access: Access) -> Self {
        Self { state: Mutex::new(State::Base(data)), strides: Strides::default(), access }
    }

    /// Like `wrap_array_or_scalar`, for a computed `value`, which cannot alias borrowed memory.
    #[inline]
    pub fn from_computed(value: DynArray) -> Result<Self> {
        let access = if value.ndim() == 0 { Access::Scalar } else { Access::Writable };
        Ok(Self::new(value.check_complete()?.into(), access))
    }

    #[inline]
    pub fn with_strides(self, strides: Strides) -> Self {
        Self { strides, ..self }
    }

    pub fn with_access(self, access: Access) -> Self {
        Self { access, ..self }
    }

    #[inline]
    pub fn get_strides(&self) -> &Strides {
        &self.strides
    }

    pub fn get_access(&self) -> Access {
        self.access
    }

    pub fn is_scalar(&self) -> bool {
        self.access == Access::Scalar
    }

    pub fn lock_state(&self, py: Python<'_>) -> MutexGuard<'_, State> {
        let mut state = self.state.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner);
        // Replacing the base keeps a loop such as `x = x[1:]` from growing the view chain.
        if let State::View(view) = &*state
            && view.can_replace_base(py)
            && let Ok(value) = view.value(py)
        {
            *state = State::Base(value.into());
        }
        state
    }

    /// Calls `operation` while the array's base is locked.
    pub fn with_storage<R>(&self, py: Python<'_>, operation: impl FnOnce(Storage<'_>) -> R) -> R {
        match &mut *self.lock_state(py) {
            State::Base(data) => operation(Storage { base: self, data, chain: ViewChain::EMPTY }),
            State::View(ViewData { base, chain, .. }) => {
                operation(Storage { base: base.get(), data: base.get().lock_state(py).as_base_mut(), chain })
            }
        }
    }

    /// Returns the current elements. Memory that another library shares is copied.
    pub fn value(&self, py: Python<'_>) -> Result<DynArray> {
        match &mut *self.lock_state(py) {
            State::Base(data) => Ok(match data.get_shared() {
                Some(shared) => py.detach(|| shared.read(ViewChain::EMPTY, &[]))?,
                None => data.get_metadata().clone(),
            }),
            State::View(view) => view.value(py),
        }
    }

    /// Returns an array with the same device, type and shape, whose elements must not be used. Never copies.
    pub fn get_metadata(&self, py: Python<'_>) -> Result<DynArray> {
        match &*self.lock_state(py) {
            State::Base(data) => Ok(data.get_metadata().clone()),
            State::View(view) => view.get_metadata(py),
        }
    }

    /// Like `value().slice(subscripts)`, but copies only the selected elements of shared memory.
    pub fn read_selection(&self, py: Python<'_>, subscripts: &[Subscript]) -> Result<DynArray> {
        let snapshot = self.with_storage(py, |storage| {
            storage.data.get_shared().map(|shared| py.detach(|| shared.read(storage.chain, subscripts)))
        });
        Ok(match snapshot {
            Some(snapshot) => snapshot?,
            None => self.value(py).map(|value| py.detach(|| value.slice(subscripts)))??,
        })
    }

    /// Returns the value of the base array for `eval`, or `None` for shared memory, which is already evaluated.
    pub fn get_unshared_base(&self, py: Python<'_>) -> Option<DynArray> {
        self.with_storage(py, |storage| storage.data.get_unshared().cloned())
    }

    /// Returns a copy in NumPy's order "K", which preserves the memory order of the axes.
    pub fn copy_in_order(&self, py: Python<'_>) -> Result<Self> {
        let value = self.value(py)?;
        let strides = Strides::for_copy(self.strides.with_shape(value.shape()), value.shape());
        Ok(wrap_array(Ok(value))?.with_strides(strides))
    }

    /// Returns `copy`, marked as a scalar if `self` is a scalar.
    pub fn propagate_scalar(&self, copy: Self) -> Self {
        if self.is_scalar() { copy.with_access(Access::Scalar) } else { copy }
    }
}
