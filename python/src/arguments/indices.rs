//! Index arrays. Host indices are bounds-checked immediately, and device indices when the result is read.

use pyo3::prelude::*;
use pyo3::types::{PyInt, PyRange};
use triga::{DType, Device, Kind};

use super::{Input, read_host_strides};
use crate::array::Array;
use crate::buffer::HostArray;
use crate::error::{Result, get_type_name, raise};
use crate::host;
use crate::pyo3_support::is_sequence;

/// An index array or a mask on a device.
pub struct Indices {
    pub array: Input,
    /// The minimum and maximum of the indices that came from the host, starting from `IndexRange::EMPTY`.
    host_range: IndexRange,
}

#[derive(Clone, Copy)]
struct IndexRange {
    min: i128,
    max: i128,
}

impl IndexRange {
    /// Passes the bounds check for every extent.
    const EMPTY: Self = Self { min: 0, max: -1 };

    fn include_index(&mut self, index: i128) {
        (self.min, self.max) = (self.min.min(index), self.max.max(index));
    }

    /// Includes every integer in `object`. The upload of `object` has already limited its nesting depth.
    fn include_object(&mut self, object: &Bound<'_, PyAny>) -> Result {
        if object.is_instance_of::<PyInt>() {
            self.include_index(object.extract()?);
        } else if is_host_sequence(object) {
            object.try_iter()?.try_for_each(|item| self.include_object(&item?))?;
        } else if let Some(buffer) = HostArray::try_from_object(object)? {
            let (dtype, bytes) = buffer.to_contiguous_bytes()?;
            macro_rules! include_elements_as {
                ($($dtype:ident $integer:ident)*) => {
                    match dtype {
                        $(DType::$dtype => {
                            let indices = bytes.as_chunks().0.iter().map(|&bytes| $integer::from_ne_bytes(bytes));
                            let pairs = indices.map(|index| [index; 2]);
                            let min_max = pairs.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
                            min_max.into_iter().flatten().for_each(|index| self.include_index(index.into()));
                        })*
                        _ => {}
                    }
                };
            }
            include_elements_as!(I8 i8 I16 i16 I32 i32 I64 i64 U8 u8 U16 u16 U32 u32 U64 u64);
        }
        Ok(())
    }
}

fn is_host_sequence(object: &Bound<'_, PyAny>) -> bool {
    is_sequence(object) || object.is_instance_of::<PyRange>()
}

impl Indices {
    /// Extracts an `indices` argument: an array, or host integers, which are uploaded to `device`.
    pub fn extract(object: &Bound<'_, PyAny>, device: &Device) -> Result<Self> {
        if object.is_exact_instance_of::<Array>() {
            return Ok(Self { array: object.extract()?, host_range: IndexRange::EMPTY });
        }
        match Self::try_upload(object, device)? {
            Some(indices) => Ok(indices),
            None => {
                raise!(PyTypeError, "`indices` must be an array, a list or an integer, not {}", get_type_name(object))
            }
        }
    }

    /// Uploads `object` if it is an integer, a sequence or a buffer.
    pub fn try_upload(object: &Bound<'_, PyAny>, device: &Device) -> Result<Option<Self>> {
        if !(is_host_sequence(object) || HostArray::is_supported_by(object) || object.is_instance_of::<PyInt>()) {
            return Ok(None);
        }
        let (mut value, mut host_range) = (host::upload(object, Some(device), None)?, IndexRange::EMPTY);
        match value.dtype().kind() {
            Kind::Signed | Kind::Unsigned => host_range.include_object(object)?,
            // An empty list defaults to a floating-point type, which is not valid for indices.
            Kind::Real if value.is_empty() => value = value.astype(DType::I32)?,
            _ => {}
        }
        let strides = read_host_strides(object, value.shape())?;
        Ok(Some(Self { array: Input { value, strides }, host_range }))
    }

    /// Raises `IndexError` if an index from the host is out of range for an axis of `extent`.
    pub fn check_bounds(&self, operation: &str, extent: usize) -> Result {
        let (IndexRange { min, max }, extent) = (self.host_range, extent as i128);
        if max >= extent || min < -extent {
            let index = if max >= extent { max } else { min };
            raise!(PyIndexError, "{operation}: index {index} is out of range for an axis of length {extent}");
        }
        Ok(())
    }
}
