//! An owned tensor, for import and export through either ABI.

use std::any::Any;
use std::slice;

use triga_core::{Result, ensure};

use super::ffi::{DLManagedTensor, DLManagedTensorVersioned, DLPackVersion, DLTensor};

/// A DLPack tensor, which is released when dropped.
pub struct Tensor {
    description: DLTensor,
    is_read_only: bool,
    is_copied: bool,
    _owner: Box<dyn Any>,
}

// SAFETY: the description never changes, the owner is only dropped, and DLPack lets any thread do that.
unsafe impl Send for Tensor {}
// SAFETY: as above.
unsafe impl Sync for Tensor {}

/// Calls a producer's deleter when dropped.
struct Deleter<M>(*mut M, Option<unsafe extern "C" fn(*mut M)>);

impl<M> Drop for Deleter<M> {
    fn drop(&mut self) {
        if let Some(delete) = self.1 {
            // SAFETY: this value owns the tensor, and is dropped once.
            unsafe { delete(self.0) };
        }
    }
}

impl Tensor {
    /// A tensor that `owner` keeps valid.
    ///
    /// # Safety
    ///
    /// The shape, the strides and the data stay valid until `owner` is dropped. The shape and the strides do not
    /// change.
    pub unsafe fn new(description: DLTensor, is_read_only: bool, owner: impl Send + 'static) -> Result<Self> {
        Self::try_new(description, is_read_only, Box::new(owner))
    }

    fn try_new(description: DLTensor, is_read_only: bool, owner: Box<dyn Any>) -> Result<Self> {
        let DLTensor { ndim, shape, data, .. } = description;
        ensure!(
            ndim == 0 || ndim > 0 && !shape.is_null(),
            Argument,
            "the tensor is malformed: it has {ndim} axes, and its shape is at {shape:p}"
        );
        let tensor = Self { description, is_read_only, is_copied: false, _owner: owner };
        let shape = tensor.shape();
        ensure!(shape.iter().all(|&extent| extent >= 0), Argument, "the tensor is malformed: its shape is {shape:?}");
        ensure!(
            !data.is_null() || shape.contains(&0),
            Argument,
            "the tensor is malformed: it has elements, but its data is null"
        );
        Ok(tensor)
    }

    /// Takes ownership of `managed`. A tensor that is rejected, such as one of another major version, is released.
    ///
    /// # Safety
    ///
    /// `managed` is null, which is an error, or a valid tensor that no other code will release.
    pub unsafe fn from_raw(managed: *mut DLManagedTensorVersioned) -> Result<Self> {
        ensure!(!managed.is_null(), Argument, "the DLManagedTensorVersioned is null");
        // SAFETY: every version has these two fields at these offsets.
        let (DLPackVersion { major, minor }, deleter) =
            unsafe { ((*managed).version, Deleter(managed, (*managed).deleter)) };
        ensure!(major == 1, Unsupported, "the tensor is of DLPack {major}.{minor}; ask its producer for version 1");
        // SAFETY: the major version is 1, so the layout is known.
        let (description, flags) = unsafe { ((*managed).dl_tensor, (*managed).flags) };
        let tensor = Self::try_new(description, flags & DLManagedTensorVersioned::READ_ONLY != 0, Box::new(deleter))?;
        Ok(tensor.with_copied_flag(flags & DLManagedTensorVersioned::IS_COPIED != 0))
    }

    /// As [`from_raw`](Self::from_raw), for the ABI from before 1.0, whose tensors are all writable.
    ///
    /// # Safety
    ///
    /// As for `from_raw`.
    pub unsafe fn from_raw_legacy(managed: *mut DLManagedTensor) -> Result<Self> {
        ensure!(!managed.is_null(), Argument, "the DLManagedTensor is null");
        // SAFETY: guaranteed by the caller.
        let (description, deleter) = unsafe { ((*managed).dl_tensor, Deleter(managed, (*managed).deleter)) };
        Self::try_new(description, false, Box::new(deleter))
    }

    /// Transfers ownership to a consumer, which calls the deleter.
    pub fn into_raw(self) -> *mut DLManagedTensorVersioned {
        unsafe extern "C" fn delete(managed: *mut DLManagedTensorVersioned) {
            // SAFETY: both boxes were created below, and a deleter is called once.
            drop(unsafe { Box::from_raw(Box::from_raw(managed).manager_ctx.cast::<Tensor>()) });
        }
        Box::into_raw(Box::new(DLManagedTensorVersioned {
            version: DLPackVersion::CURRENT,
            deleter: Some(delete),
            flags: (u64::from(self.is_read_only) * DLManagedTensorVersioned::READ_ONLY)
                | (u64::from(self.is_copied) * DLManagedTensorVersioned::IS_COPIED),
            dl_tensor: self.description,
            manager_ctx: Box::into_raw(Box::new(self)).cast(),
        }))
    }

    /// As [`into_raw`](Self::into_raw), for the ABI from before 1.0, which has no read-only flag.
    pub fn into_raw_legacy(self) -> *mut DLManagedTensor {
        unsafe extern "C" fn delete(managed: *mut DLManagedTensor) {
            // SAFETY: both boxes were created below, and a deleter is called once.
            drop(unsafe { Box::from_raw(Box::from_raw(managed).manager_ctx.cast::<Tensor>()) });
        }
        let dl_tensor = self.description;
        Box::into_raw(Box::new(DLManagedTensor {
            dl_tensor,
            manager_ctx: Box::into_raw(Box::new(self)).cast(),
            deleter: Some(delete),
        }))
    }

    /// The tensor's device, type and memory.
    pub fn description(&self) -> &DLTensor {
        &self.description
    }

    /// Whether the consumer must not write.
    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// Whether the producer allocated the memory for this tensor, so that no array of the producer shares it.
    pub fn is_copied(&self) -> bool {
        self.is_copied
    }

    /// Sets what [`is_copied`](Self::is_copied) returns.
    pub fn with_copied_flag(self, is_copied: bool) -> Self {
        Self { is_copied, ..self }
    }

    /// The extent along each axis.
    pub fn shape(&self) -> &[i64] {
        self.get_axis_values(self.description.shape).unwrap_or_default()
    }

    /// The stride of each axis, in elements. `None` if the tensor is contiguous in row-major order.
    pub fn strides(&self) -> Option<&[i64]> {
        self.get_axis_values(self.description.strides)
    }

    fn get_axis_values(&self, values: *const i64) -> Option<&[i64]> {
        let count = self.description.ndim as usize;
        // SAFETY: the owner keeps a value for each axis.
        (count > 0 && !values.is_null()).then(|| unsafe { slice::from_raw_parts(values, count) })
    }
}

impl std::fmt::Debug for Tensor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Tensor({:?}, {:?}, on {:?})", self.description.dtype, self.shape(), self.description.device)
    }
}

#[cfg(test)]
mod tests {
    use std::ptr;
    use std::sync::Arc;

    use super::*;
    use crate::dlpack::ffi::{DLDataType, DLDevice};

    /// A read-only scalar that holds a clone of `value`.
    fn create_scalar(value: &Arc<u8>) -> Tensor {
        let description = DLTensor {
            data: Arc::as_ptr(value).cast_mut().cast(),
            device: DLDevice { device_type: DLDevice::CPU, device_id: 0 },
            ndim: 0,
            dtype: DLDataType { code: 1, bits: 8, lanes: 1 },
            shape: ptr::null_mut(),
            strides: ptr::null_mut(),
            byte_offset: 0,
        };
        // SAFETY: the clone keeps the value.
        unsafe { Tensor::new(description, true, value.clone()) }.unwrap()
    }

    #[test]
    fn a_tensor_is_released_once_after_passing_through_both_abis() {
        let value = Arc::new(7);
        // SAFETY: ownership of each pointer is taken once.
        let versioned = unsafe { Tensor::from_raw(create_scalar(&value).into_raw()) }.unwrap();
        assert!(versioned.is_read_only());
        // SAFETY: as above.
        let legacy = unsafe { Tensor::from_raw_legacy(versioned.into_raw_legacy()) }.unwrap();
        assert_eq!(
            (legacy.description().data.cast_const().cast(), Arc::strong_count(&value)),
            (Arc::as_ptr(&value), 2)
        );
        drop(legacy);
        assert_eq!(Arc::strong_count(&value), 1);
    }

    #[test]
    fn a_malformed_or_newer_tensor_is_rejected_and_released() {
        let get_import_error = |corrupt: fn(&mut DLManagedTensorVersioned)| {
            let value = Arc::new(7);
            let managed = create_scalar(&value).into_raw();
            // SAFETY: this test owns the pointer, and transfers it once.
            let error = unsafe {
                corrupt(&mut *managed);
                Tensor::from_raw(managed).unwrap_err()
            };
            assert_eq!(Arc::strong_count(&value), 1);
            error.to_string()
        };
        assert!(get_import_error(|managed| managed.version.major = 2).contains("DLPack 2.1"));
        assert!(get_import_error(|managed| managed.dl_tensor.ndim = -1).contains("-1 axes"));
        assert!(get_import_error(|managed| managed.dl_tensor.ndim = 2).contains("shape is at 0x0"));
        assert!(get_import_error(|managed| managed.dl_tensor.data = ptr::null_mut()).contains("data is null"));
    }
}
