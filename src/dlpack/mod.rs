//! DLPack 1.x, for CUDA memory and for the host backend's.
//!
//! A [`Tensor`] converts to and from the raw pointers of the versioned and the legacy ABI. [`import`] and [`export`]
//! are for a caller that controls when the other library writes. A [`SharedArray`] is for memory that both libraries
//! use at any time.
//!
//! ```
//! # #[cfg(feature = "host")] {
//! use triga::dlpack::{self, Stream};
//!
//! let device = triga::select("host")?;
//! let x = triga::Array::from_shape_slice(&device, [2, 2], &[1, 2, 3, 4])?;
//! // SAFETY: there is no stream, and nothing writes to the memory.
//! let imported = unsafe {
//!     let tensor = dlpack::export(x.t().as_dyn(), Stream::Unordered)?;
//!     dlpack::import(&device, tensor, Stream::Unordered)?
//! };
//! assert_eq!(imported.typed::<i32>()?.array().to_vec()?, [1, 3, 2, 4]);
//! # }
//! # Ok::<(), triga::Error>(())
//! ```

mod exchange;
pub mod ffi;
mod shared;
mod tensor;

use std::ffi::c_void;
use std::ptr;

use triga_array::{DynArray, DynForeign, Layout, Loan};
use triga_core::{DType, Device, Kind, Result, ensure, error};

use self::ffi::{DLDataType, DLDevice, DLTensor};
pub use self::shared::SharedArray;
pub use self::tensor::Tensor;

/// Vector loads that start at a multiple of this stay within a page, and within a CUDA allocation.
const ALIGNMENT: u64 = 16;

/// The other library's stream for a CUDA tensor. Host memory needs no stream: it is ready when it is exchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// The caller orders the work, or the other library has already synchronized with Triga's stream.
    Unordered,
    /// A `CUstream`. Null and 1 are the legacy default stream, and 2 is the per-thread stream.
    Cuda(*mut c_void),
}

/// The DLPack identifier of `device`.
pub fn device(device: &Device) -> Result<DLDevice> {
    exchange::for_device(device)?.get_dlpack_device(device)
}

/// Exports `array` as a read-only tensor, without a copy unless it is a view with a negative stride.
///
/// `consumer` is made to wait for the elements. The memory is not reused until the work that is in `consumer` when the
/// tensor is deleted has finished.
///
/// # Safety
///
/// The stream is valid during the call, and the consumer does not write: clones of `array` share the memory. CuPy and
/// PyTorch ignore the read-only flag, so export a [`SharedArray`] to code that may write.
#[track_caller]
pub unsafe fn export(array: &DynArray, consumer: Stream) -> Result<Tensor> {
    exchange::for_device(array.device())?;
    // SAFETY: guaranteed by the caller.
    unsafe { export_loan(array.lend_strided()?, consumer) }
}

/// As [`export`], as a packed tensor that may be written. No other array shares its memory.
///
/// # Safety
///
/// The stream is valid during the call, and the consumer does not write while Triga's work uses the array. Expressions
/// evaluated after a write observe it, until an update of the array moves the array to new memory.
#[track_caller]
pub unsafe fn export_mut(array: &mut DynArray, consumer: Stream) -> Result<Tensor> {
    exchange::for_device(array.device())?;
    // SAFETY: guaranteed by the caller.
    unsafe { export_loan(array.lend_mut()?.detach(), consumer) }
}

unsafe fn export_loan(loan: Loan<'static>, consumer: Stream) -> Result<Tensor> {
    let (device, is_read_only) = (loan.device().clone(), !loan.is_writable());
    let exchange = exchange::for_device(&device)?;
    let address = if loan.layout().shape.contains(&0) { ptr::null_mut() } else { exchange.address(&loan)? };
    let layout = Layout { offset: address.expose_provenance() as u64, ..loan.layout().clone() };
    exchange.wait_until_ready(&loan)?;
    // SAFETY: the caller guarantees that the stream is valid, and the loan keeps the memory alive.
    unsafe { create_tensor(&device, &layout, is_read_only, consumer, loan) }
}

/// A tensor for the elements at `layout`, whose offset is an address. `consumer` is ordered after the device's work.
///
/// # Safety
///
/// `consumer` is valid during the call, and `owner` keeps the memory valid.
unsafe fn create_tensor(
    device: &Device,
    layout: &Layout,
    is_read_only: bool,
    consumer: Stream,
    owner: impl Send + 'static,
) -> Result<Tensor> {
    let exchange = exchange::for_device(device)?;
    let mut shape: Vec<i64> = layout.shape.iter().map(|&extent| extent as i64).collect();
    let mut strides = layout.element_strides();
    let description = DLTensor {
        // Most consumers ignore `byte_offset`, so the pointer is to the first element.
        data: ptr::with_exposed_provenance_mut(if shape.contains(&0) { 0 } else { layout.offset as usize }),
        device: exchange.get_dlpack_device(device)?,
        ndim: shape.len() as i32,
        dtype: to_dlpack_dtype(layout.dtype),
        shape: shape.as_mut_ptr(),
        strides: strides.as_mut_ptr(),
        byte_offset: 0,
    };
    // SAFETY: guaranteed by the caller. The tuple drops in order, so the device is ordered after the consumer before
    // `owner` is released.
    unsafe {
        Tensor::new(description, is_read_only, (exchange.attach_consumer(device, consumer)?, shape, strides, owner))
    }
}

/// Borrows a tensor's memory, for writing unless it is flagged as read-only. The device's queue waits for the work now
/// in `producer`. The tensor is deleted once Triga's work on it has finished, or immediately if it is rejected.
///
/// # Safety
///
/// The tensor describes valid memory, and the stream is valid during the call. Other code does not write to the memory
/// while Triga's work uses it, or read it while Triga's work writes it.
#[track_caller]
pub unsafe fn import(device: &Device, tensor: Tensor, producer: Stream) -> Result<DynForeign<'static>> {
    let exchange = exchange::for_device(device)?;
    let (tensor_device, target_device) = (tensor.description().device, exchange.get_dlpack_device(device)?);
    ensure!(
        tensor_device == target_device || exchange.can_access(tensor_device.device_type),
        Argument,
        "import: the tensor is on DLPack's device ({}, {}), but {device} is ({}, {}); import it on the device that holds it",
        tensor_device.device_type,
        tensor_device.device_id,
        target_device.device_type,
        target_device.device_id
    );
    let (layout, writable) = (tensor.to_layout()?, !tensor.is_read_only());
    // SAFETY: guaranteed by the caller, and the memory keeps the tensor alive.
    unsafe {
        let wrap = |addresses| exchange.wrap(device, addresses, writable, Box::new(tensor));
        let borrowed = DynForeign::new(device, &layout, ALIGNMENT, writable, wrap)?;
        exchange.follow(device, producer)?;
        Ok(borrowed)
    }
}

impl Tensor {
    /// The tensor's layout, with the address of the first element as the offset.
    pub fn to_layout(&self) -> Result<Layout> {
        let &DLTensor { data, dtype: tensor_dtype, byte_offset, .. } = self.description();
        let dtype =
            DType::ALL.iter().copied().find(|&dtype| to_dlpack_dtype(dtype) == tensor_dtype).ok_or_else(|| {
                let DLDataType { code, bits, lanes } = tensor_dtype;
                error!(
                    Type,
                    "import: no array holds DLPack's type {code} with {bits} bits and {lanes} lanes; convert it first"
                )
            })?;
        Ok(Layout {
            dtype,
            shape: self.shape().iter().map(|&extent| extent as usize).collect(),
            strides: self.strides().map(<[i64]>::to_vec),
            offset: (data.expose_provenance() as u64).wrapping_add(byte_offset),
        })
    }
}

fn to_dlpack_dtype(dtype: DType) -> DLDataType {
    let code = match dtype.kind() {
        Kind::Signed => 0,
        Kind::Unsigned => 1,
        Kind::Real => 2,
        Kind::Complex => 5,
        Kind::Bool => 6,
    };
    DLDataType { code, bits: 8 * dtype.size() as u8, lanes: 1 }
}
