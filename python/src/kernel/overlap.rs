//! Detection of kernel outputs that overlap in memory.

use pyo3::prelude::*;
use triga::Layout;
use triga::aliasing::may_overlap;

use crate::array::{Array, Storage};
use crate::error::Result;
use crate::interop::Foreign;

/// The origin that a layout's offset is relative to.
#[derive(PartialEq)]
enum AddressSpace {
    /// The first element of the base array at this address.
    Base(usize),
    /// The start of an OpenCL buffer, or address 0.
    Foreign(usize),
}

/// Returns the indices of two of `objects`, which are arrays or borrows, that overlap in memory.
pub fn find_overlapping_pair(objects: &[&Bound<'_, PyAny>]) -> Result<Option<(usize, usize)>> {
    let spaces = objects.iter().map(|object| find_address_space(object)).collect::<Result<Vec<_>>>()?;
    for second in 1..objects.len() {
        for first in (0..second).filter(|&first| spaces[first] == spaces[second]) {
            let layouts = locate_elements(objects[first])?.zip(locate_elements(objects[second])?);
            if layouts.is_none_or(|(first, second)| may_overlap(&first, &second)) {
                return Ok(Some((first, second)));
            }
        }
    }
    Ok(None)
}

fn find_address_space(object: &Bound<'_, PyAny>) -> Result<AddressSpace> {
    if let Ok(foreign) = object.cast_exact::<Foreign>() {
        return Ok(AddressSpace::Foreign(foreign.get().buffer));
    }
    let array = object.cast_exact::<Array>().map_err(PyErr::from)?.get();
    Ok(array.with_storage(object.py(), |storage| match storage.data.get_shared() {
        Some(_) => AddressSpace::Foreign(0),
        None => AddressSpace::Base(std::ptr::from_ref(storage.base).addr()),
    }))
}

/// Returns the layout of `object` in its address space, or `None` if strides cannot describe it.
fn locate_elements(object: &Bound<'_, PyAny>) -> Result<Option<Layout>> {
    if let Ok(foreign) = object.cast_exact::<Foreign>() {
        return Ok(Some(foreign.get().layout.clone()));
    }
    let (py, array) = (object.py(), object.cast_exact::<Array>().map_err(PyErr::from)?.get());
    Ok(array.with_storage(py, |Storage { base, data, chain }| {
        let metadata = data.get_metadata().clone();
        let layout = data.get_shared().map(|shared| shared.get_layout().clone()).unwrap_or_else(|| {
            let strides = base.get_strides().with_shape(metadata.shape()).list_strides().into_vec();
            Layout { strides: Some(strides), ..Layout::packed(metadata.dtype(), 0, metadata.shape()) }
        });
        py.detach(|| chain.locate(&metadata, &layout))
    })?)
}
