//! Conversion of an array to another element type or device.

use pyo3::prelude::*;

use crate::arguments::Input;
use crate::array::Array;
use crate::device::DeviceArgument;
use crate::dtype::{DTypeArgument, to_triga_dtype};
use crate::error::{Result, raise};

/// Converts `array` to `dtype` and `device`. Returns the same object if neither changes and `copy` is not true.
pub fn convert_array<'py>(
    operation: &str,
    array: &Bound<'py, Array>,
    dtype: Option<DTypeArgument>,
    device: Option<DeviceArgument>,
    copy: Option<bool>,
) -> Result<Bound<'py, Array>> {
    let (py, metadata) = (array.py(), array.get().get_metadata(array.py())?);
    let dtype = to_triga_dtype(dtype).unwrap_or(metadata.dtype());
    let device = device.map(|device| device.0).filter(|device| device != metadata.device());
    match (&device, copy) {
        (None, None | Some(false)) if dtype == metadata.dtype() => return Ok(array.clone()),
        (_, Some(false)) => {
            raise!(PyValueError, "{operation}: changing dtype or device requires a copy, but copy=False")
        }
        _ => {}
    }
    let value: Input = array.extract()?;
    let result = match device {
        None => value.astype(dtype),
        // The source may not support `dtype`, and the destination may not support the original type.
        Some(device) if device.capabilities().supports(value.dtype()) => {
            py.detach(|| value.to_device(&device)?.astype(dtype))
        }
        Some(device) => py.detach(|| value.astype(dtype)?.to_device(&device)),
    };
    Ok(Bound::new(py, array.get().propagate_scalar(value.wrap_in_order(result)?))?)
}
