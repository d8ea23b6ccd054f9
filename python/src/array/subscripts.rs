//! Parsing of the key in `array[key]`.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyEllipsis, PyInt, PySlice, PyTuple};
use triga::aliasing::{Strides, zip_source_axes};
use triga::{DType, Device, DynArray, Subscript};

use super::Array;
use crate::arguments::{Indices, Input, SaturatedIndex};
use crate::error::{Result, get_type_name, raise};

/// A parsed index list.
#[derive(Default)]
pub struct Key {
    pub subscripts: Vec<Subscript>,
    /// The integer arrays in `subscripts`.
    pub index_arrays: Vec<Input>,
    /// Whether `subscripts` has an array that is not a scalar. NumPy's result is then a copy.
    pub is_advanced: bool,
}

/// Parses `key` for an array like `metadata`. Host indices are bounds-checked immediately.
pub fn parse_key(key: &Bound<'_, PyAny>, metadata: &DynArray) -> Result<Key> {
    let (mut parsed, mut host_indices) = (Key::default(), Vec::new());
    let mut add_item = |item: &Bound<'_, PyAny>| -> Result {
        let indices = parsed.push_item(item, metadata.device())?;
        host_indices.extend(indices.map(|indices| (parsed.subscripts.len() - 1, indices)));
        Ok(())
    };
    match key.cast::<PyTuple>() {
        Ok(items) => items.iter_borrowed().try_for_each(|item| add_item(&item))?,
        Err(_) => add_item(key)?,
    }
    // Index arrays that broadcast to an empty shape select nothing, and NumPy does not check them.
    if parsed.index_arrays.iter().all(|indices| !indices.is_empty()) {
        for (item_index, indices) in host_indices {
            let axes = zip_source_axes(&parsed.subscripts, metadata.ndim()).nth(item_index).map(|(_, axes)| axes);
            if let Some(&extent) = axes.and_then(|axes| metadata.shape().get(axes.start)) {
                indices.check_bounds("indexing", extent)?;
            }
        }
    }
    Ok(parsed)
}

impl Key {
    /// Appends `item`. Returns its indices if they were uploaded from the host.
    fn push_item(&mut self, item: &Bound<'_, PyAny>, device: &Device) -> Result<Option<Indices>> {
        let (py, mut uploaded) = (item.py(), None);
        let subscript = if item.is_exact_instance_of::<PyInt>() {
            Subscript::At(extract_index(item)?)
        } else if item.is_exact_instance_of::<PySlice>() {
            let bound = |name| {
                item.getattr(name).and_then(|bound| (!bound.is_none()).then(|| extract_index(&bound)).transpose())
            };
            let (start, stop) = (bound(intern!(py, "start"))?, bound(intern!(py, "stop"))?);
            Subscript::Range { start, stop, step: bound(intern!(py, "step"))?.unwrap_or(1) }
        } else if item.is_none() {
            Subscript::NewAxis
        } else if item.is_exact_instance_of::<PyEllipsis>() {
            Subscript::Ellipsis
        } else if let Ok(array) = item.cast_exact::<Array>() {
            match item.extract::<Input>()? {
                index if array.get().is_scalar() && index.dtype() != DType::Bool => index.value.into(),
                indices => self.add_array(indices),
            }
        } else if let Ok(boolean) = item.cast_exact::<PyBool>() {
            let value = DynArray::full(device, DType::Bool, [], boolean.is_true())?;
            self.add_array(Input { value, strides: Strides::default() })
        } else if let Ok(index) = extract_index(item) {
            // Of the objects with `__index__`, only a 0-d array is mutable.
            self.is_advanced |= item.hasattr(intern!(py, "__setitem__"))?;
            Subscript::At(index)
        } else if let Some(indices) = Indices::try_upload(item, device)? {
            self.add_array(uploaded.insert(indices).array.clone())
        } else {
            raise!(
                PyIndexError,
                "{} is not a valid index; use integers, slices, None, ... or arrays",
                get_type_name(item)
            )
        };
        self.subscripts.push(subscript);
        Ok(uploaded)
    }

    fn add_array(&mut self, indices: Input) -> Subscript {
        self.is_advanced = true;
        self.index_arrays.extend((indices.dtype() != DType::Bool).then(|| indices.clone()));
        indices.value.into()
    }
}

fn extract_index(item: &Bound<'_, PyAny>) -> PyResult<isize> {
    item.extract().map(|SaturatedIndex(index)| index)
}

/// Whether `left` and `right` are equal item by item, and contain no arrays.
pub fn are_subscripts_equal(left: &[Subscript], right: &[Subscript]) -> bool {
    use Subscript::{At, Ellipsis, NewAxis, Range};
    let is_same = |pair: (&Subscript, &Subscript)| match pair {
        (At(left), At(right)) => left == right,
        (Range { start, stop, step }, Range { start: from, stop: to, step: by }) => {
            (start, stop, step) == (from, to, by)
        }
        pair => matches!(pair, (NewAxis, NewAxis) | (Ellipsis, Ellipsis)),
    };
    left.len() == right.len() && left.iter().zip(right).all(is_same)
}
