//! The results of indexing and rearranging: views where NumPy returns views, otherwise copies or scalars.

use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use triga::aliasing::{Projection, Strides, ViewChain};
use triga::{Subscript, View};

use super::subscripts::{self, Key};
use super::{Access, Array, State, ViewData, wrap_array, wrap_array_or_scalar};
use crate::error::Result;

impl Array {
    /// Creates a view of `array`. Returns `None` for a reshape that requires a copy in NumPy.
    pub fn try_create_view(array: &Bound<'_, Self>, projection: Projection) -> Result<Option<Self>> {
        let (py, source) = (array.py(), array.get());
        let access = match (&projection, source.access) {
            (Projection::Broadcast(_), _) => Access::Broadcast,
            (_, Access::Scalar) => return wrap_array_or_scalar(projection.apply(&source.value(py)?)).map(Some),
            (_, access) => access,
        };
        let (base, mut chain, metadata) = match &*source.lock_state(py) {
            State::Base(data) => (array.clone().unbind(), ViewChain::default(), data.get_metadata().clone()),
            State::View(outer) => (outer.base.clone_ref(py), outer.chain.clone(), outer.get_metadata(py)?),
        };
        let Some(strides) = source.strides.project(&projection, &metadata)? else { return Ok(None) };
        chain.push(projection, metadata.shape())?;
        let view = ViewData { base, chain, cache: Arc::default() };
        view.get_metadata(py)?;
        Ok(Some(Self { state: Mutex::new(State::View(view)), strides, access }))
    }

    /// Like `try_create_view`, for a projection that merges no axes.
    pub fn create_view(array: &Bound<'_, Self>, projection: impl Into<Projection>) -> Result<Self> {
        Ok(Self::try_create_view(array, projection.into())?.expect("only merging axes needs a copy"))
    }

    /// Like `create_view`, but returns a scalar instead of a 0-d view.
    pub fn create_view_or_scalar(array: &Bound<'_, Self>, projection: impl Into<Projection>) -> Result<Self> {
        let view = Self::create_view(array, projection)?;
        if view.get_metadata(array.py())?.ndim() > 0 {
            return Ok(view);
        }
        wrap_array_or_scalar(Ok(view.value(array.py())?))
    }

    /// `array[key]`.
    pub fn get_item(array: &Bound<'_, Self>, key: &Bound<'_, PyAny>) -> Result<Self> {
        let (py, source) = (array.py(), array.get());
        let metadata = source.get_metadata(py)?;
        let Key { subscripts, index_arrays, is_advanced } = subscripts::parse_key(key, &metadata)?;
        let has_ellipsis = subscripts.iter().any(|subscript| matches!(subscript, Subscript::Ellipsis));
        let is_one_element = subscripts.len() == metadata.ndim()
            && subscripts.iter().all(|subscript| matches!(subscript, Subscript::At(_) | Subscript::Array(_)));
        if !is_advanced && !is_one_element && !source.is_scalar() {
            return Self::create_view(array, View::Slice(subscripts));
        }
        let selected = source.read_selection(py, &subscripts)?;
        if selected.ndim() == 0 && !has_ellipsis {
            return wrap_array_or_scalar(Ok(selected));
        }
        let indices: Vec<_> = index_arrays.iter().map(|indices| indices.get_geometry()).collect();
        let geometry = source.strides.with_shape(metadata.shape());
        let strides = Strides::for_gather(geometry, &subscripts, &indices, selected.shape());
        Ok(wrap_array(Ok(selected))?.with_strides(strides))
    }

    /// Whether `self` is the view `array[subscripts]`. The last step of `array[subscripts] += 1` assigns that view to
    /// itself.
    pub(super) fn is_slice_of(&self, array: &Bound<'_, Self>, subscripts: &[Subscript]) -> bool {
        match &*self.lock_state(array.py()) {
            State::View(ViewData { base, chain, .. }) if base.is(array) => chain
                .as_slice()
                .is_some_and(|view_subscripts| subscripts::are_subscripts_equal(view_subscripts, subscripts)),
            _ => false,
        }
    }
}
