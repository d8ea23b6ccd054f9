//! Objects that implement Python's buffer protocol.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::slice;

use pyo3::prelude::*;
use pyo3::{ffi, intern};
use triga::host_memory::{try_collect, try_to_vec, try_with_capacity};
use triga::{DType, Device, DynArray, Kind, Scalar};

use crate::error::{Result, get_type_name, raise};

/// Raises `TypeError` for a masked array, whose buffer, DLPack tensor and `__index__` all omit the mask.
pub fn reject_masked_array(object: &Bound<'_, PyAny>) -> Result {
    // `numpy.ma.getmask` reads `_mask` too, so the test also covers other libraries' masked arrays.
    if HostArray::is_supported_by(object) && object.hasattr(intern!(object.py(), "_mask"))? {
        let name = get_type_name(object);
        raise!(PyTypeError, "{name} is a masked array, whose mask would be lost; pass its `filled(value)` instead");
    }
    Ok(())
}

/// An object's buffer, such as a NumPy array's. PyO3's `PyBuffer` rejects 0-d buffers.
pub struct HostArray<'py> {
    /// Boxed, because an exporter may store pointers into the struct.
    pub view: Box<ffi::Py_buffer>,
    py: Python<'py>,
}

impl<'py> HostArray<'py> {
    /// Returns the buffer of `object`, or `None` if `object` does not implement the buffer protocol.
    pub fn try_from_object(object: &Bound<'py, PyAny>) -> Result<Option<Self>> {
        reject_masked_array(object)?;
        Self::is_supported_by(object).then(|| Self::request_buffer(object, ffi::PyBUF_RECORDS_RO)).transpose()
    }

    pub fn is_supported_by(object: &Bound<'py, PyAny>) -> bool {
        // SAFETY: the object is alive.
        unsafe { ffi::PyObject_CheckBuffer(object.as_ptr()) != 0 }
    }

    pub fn request_buffer(object: &Bound<'py, PyAny>, flags: i32) -> Result<Self> {
        let mut view = Box::new(ffi::Py_buffer::new());
        // SAFETY: `object` is alive, and `view` is exclusively borrowed.
        if unsafe { ffi::PyObject_GetBuffer(object.as_ptr(), &mut *view, flags) } != 0 {
            return Err(PyErr::fetch(object.py()).into());
        }
        Ok(Self { view, py: object.py() })
    }

    pub fn shape(&self) -> &[usize] {
        match self.view.ndim as usize {
            0 => &[],
            // SAFETY: the flags requested the shape, and its extents are not negative.
            ndim => unsafe { slice::from_raw_parts(self.view.shape.cast(), ndim) },
        }
    }

    /// Returns the element type, and whether the elements are big-endian.
    pub fn parse_format(&self) -> Result<(DType, bool)> {
        // SAFETY: a non-null `format` is a C string that lives as long as the view.
        let format = if self.view.format.is_null() { c"B" } else { unsafe { CStr::from_ptr(self.view.format) } };
        let format = format.to_string_lossy();
        let kind = match format.trim_start_matches(['@', '=', '<', '>', '!']) {
            "?" => Some(Kind::Bool),
            "b" | "h" | "i" | "l" | "q" | "n" => Some(Kind::Signed),
            "B" | "H" | "I" | "L" | "Q" | "N" => Some(Kind::Unsigned),
            "f" | "d" => Some(Kind::Real),
            "Zf" | "Zd" | "F" | "D" => Some(Kind::Complex),
            _ => None,
        };
        match DType::ALL.iter().find(|dtype| Some(dtype.kind()) == kind && dtype.size() as isize == self.view.itemsize)
        {
            Some(&dtype) => Ok((dtype, format.starts_with(['>', '!']))),
            None => raise!(PyTypeError, "the buffer format {format:?} is not supported; convert the elements first"),
        }
    }

    /// Returns the element type, and the elements' bytes in row-major order.
    pub fn to_contiguous_bytes(&self) -> Result<(DType, Cow<'_, [u8]>)> {
        let ((dtype, is_big_endian), view) = (self.parse_format()?, &*self.view);
        let (len, order) = (view.len as usize, b'C' as c_char);
        // SAFETY: `view` is initialized, and its `len` bytes are valid until it is released.
        let mut bytes = unsafe {
            if len == 0 {
                Cow::default()
            } else if ffi::PyBuffer_IsContiguous(view, order) != 0 {
                Cow::Borrowed(slice::from_raw_parts(view.buf.cast(), len))
            } else {
                let mut packed = try_with_capacity::<u8>(len)?;
                if ffi::PyBuffer_ToContiguous(packed.as_mut_ptr().cast(), view, view.len, order) != 0 {
                    return Err(PyErr::fetch(self.py).into());
                }
                packed.set_len(len);
                Cow::Owned(packed)
            }
        };
        if is_big_endian {
            if let Cow::Borrowed(borrowed) = bytes {
                bytes = Cow::Owned(try_to_vec(borrowed)?);
            }
            bytes.to_mut().chunks_exact_mut(dtype.real().size()).for_each(<[u8]>::reverse);
        }
        Ok((dtype, bytes))
    }

    pub fn to_scalars(&self) -> Result<Vec<Scalar>> {
        let (dtype, bytes) = self.to_contiguous_bytes()?;
        Ok(try_collect(bytes.chunks_exact(dtype.size()).map(|bytes| Scalar::from_bytes(dtype, bytes)))?)
    }

    pub fn upload(&self, device: &Device, target_dtype: Option<DType>) -> Result<DynArray> {
        let ((source_dtype, bytes), shape) = (self.to_contiguous_bytes()?, self.shape());
        let uploaded = self.py.detach(|| match target_dtype {
            // `device` does not support `source_dtype`, so the conversion runs on the host.
            Some(target_dtype) if !device.capabilities().supports(source_dtype) => {
                DynArray::from_bytes(&triga::select("host")?, source_dtype, shape, &bytes)?
                    .astype(target_dtype)?
                    .to_device(device)
            }
            _ => {
                DynArray::from_bytes(device, source_dtype, shape, &bytes)?.astype(target_dtype.unwrap_or(source_dtype))
            }
        });
        Ok(uploaded?)
    }
}

impl Drop for HostArray<'_> {
    fn drop(&mut self) {
        // SAFETY: the view was initialized and is released once, and `py` proves that the GIL is held.
        unsafe { ffi::PyBuffer_Release(&mut *self.view) };
    }
}
