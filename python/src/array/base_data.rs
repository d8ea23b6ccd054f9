//! The data of a base array, which is an array that is not a view.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use pyo3::prelude::*;
use triga::aliasing::{Strides, ViewChain};
use triga::dlpack::SharedArray;
use triga::{DynArray, DynOperand, Subscript};

/// A view's cached value, which is invalidated when its base is written.
#[derive(Default)]
pub struct ViewCache(Mutex<Option<DynArray>>);

impl ViewCache {
    fn lock(&self) -> MutexGuard<'_, Option<DynArray>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self) -> Option<DynArray> {
        self.lock().clone()
    }
}

/// A base array's elements, and the caches of its views.
pub struct BaseData {
    /// While the memory is shared, this is only a placeholder with the same device, type and shape.
    value: DynArray,
    /// Empty while the memory is shared, because the other library's writes could not invalidate them.
    view_caches: Vec<Weak<ViewCache>>,
    shared: Option<Box<SharedArray>>,
}

impl From<DynArray> for BaseData {
    fn from(value: DynArray) -> Self {
        Self { value, view_caches: Vec::new(), shared: None }
    }
}

impl From<SharedArray> for BaseData {
    fn from(shared: SharedArray) -> Self {
        Self { value: shared.get_placeholder().clone(), view_caches: Vec::new(), shared: Some(Box::new(shared)) }
    }
}

impl BaseData {
    /// Returns the memory if another library shares it. Sharing ends after the last consumer's deleter has run.
    #[inline]
    pub fn get_shared(&mut self) -> Option<&mut SharedArray> {
        if self.shared.is_some() {
            self.reclaim_if_exclusive();
        }
        self.shared.as_deref_mut()
    }

    #[cold]
    fn reclaim_if_exclusive(&mut self) {
        match self.shared.take_if(|shared| shared.is_exclusive()).map(|shared| shared.try_reclaim()) {
            Some(Ok(value)) => self.value = value,
            Some(Err(shared)) => self.shared = Some(shared),
            None => {}
        }
    }

    /// Returns the value, or `None` if another library shares the memory.
    #[inline]
    pub fn get_unshared(&mut self) -> Option<&DynArray> {
        self.get_shared().is_none().then_some(&self.value)
    }

    /// Like `get_unshared`, for writing. Clears the view caches first, since their references would force a copy.
    #[inline]
    pub fn get_unshared_mut(&mut self) -> Option<&mut DynArray> {
        self.clear_view_caches();
        self.get_shared().is_none().then_some(&mut self.value)
    }

    fn clear_view_caches(&mut self) {
        for cache in self.view_caches.drain(..).filter_map(|cache| cache.upgrade()) {
            cache.lock().take();
        }
    }

    /// Returns an array with the correct device, type and shape, whose elements may be stale.
    pub fn get_metadata(&self) -> &DynArray {
        &self.value
    }

    /// Like `get_metadata`, for the view that `chain` selects. Unless the memory is shared, the result is the view's
    /// value, and is stored in `cache`.
    pub fn resolve_view(&mut self, chain: &ViewChain, cache: &Arc<ViewCache>) -> triga::Result<DynArray> {
        let is_shared = self.get_shared().is_some();
        let viewed = chain.read(&self.value)?;
        if !is_shared {
            if self.view_caches.len() == self.view_caches.capacity() {
                self.view_caches.retain(|cache| cache.strong_count() > 0);
                self.view_caches.reserve(self.view_caches.len());
            }
            self.view_caches.push(Arc::downgrade(cache));
            *cache.lock() = Some(viewed.clone());
        }
        Ok(viewed)
    }

    /// Prepares the memory for export. `strides` are those of the base array.
    pub fn share_memory(&mut self, strides: &Strides) -> triga::Result<&SharedArray> {
        self.clear_view_caches();
        let shared =
            self.shared.take().map_or_else(|| SharedArray::share(&mut self.value, strides).map(Box::new), Ok)?;
        Ok(self.shared.insert(shared))
    }

    /// `view[subscripts] = value`, where `chain` selects the view.
    pub fn write_elements(
        &mut self,
        py: Python<'_>,
        chain: &ViewChain,
        subscripts: &[Subscript],
        value: DynOperand,
    ) -> triga::Result<()> {
        self.clear_view_caches();
        py.detach(|| match self.get_shared() {
            Some(shared) => shared.write(chain, subscripts, value),
            None => chain.write(&mut self.value, subscripts, value),
        })
    }

    /// Calls `modify` to replace the elements of the view that `chain` selects.
    pub fn update_elements(
        &mut self,
        py: Python<'_>,
        chain: &ViewChain,
        modify: impl FnOnce(&mut DynArray) -> triga::Result<()> + Send,
    ) -> triga::Result<()> {
        self.clear_view_caches();
        py.detach(|| match self.get_shared() {
            Some(shared) => shared.update(chain, modify),
            None => chain.update(&mut self.value, modify),
        })
    }
}
