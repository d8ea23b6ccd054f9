//! The structures of `dlpack.h`, under its names.

use std::ffi::c_void;

/// The version of the ABI.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DLPackVersion {
    /// Changes with the layout of the structures.
    pub major: u32,
    /// Changes with the lists of devices and types.
    pub minor: u32,
}

impl DLPackVersion {
    /// The version that Triga exports. It imports any 1.x.
    pub const CURRENT: Self = Self { major: 1, minor: 1 };
}

/// The location of a tensor's memory.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DLDevice {
    /// The kind of memory, such as [`CUDA`](Self::CUDA).
    pub device_type: i32,
    /// The device's index within its type.
    pub device_id: i32,
}

impl DLDevice {
    /// Host memory.
    pub const CPU: i32 = 1;
    /// A CUDA device's memory.
    pub const CUDA: i32 = 2;
    /// Host memory that CUDA has pinned.
    pub const CUDA_HOST: i32 = 3;
    /// CUDA's managed memory.
    pub const CUDA_MANAGED: i32 = 13;
}

/// The type of a tensor's elements.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DLDataType {
    /// The type category: 0 signed, 1 unsigned, 2 float, 5 complex, 6 bool.
    pub code: u8,
    /// The bits in one lane.
    pub bits: u8,
    /// 1, unless the elements are vectors.
    pub lanes: u16,
}

/// A non-owning description of a tensor.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct DLTensor {
    /// The memory. It may be null if there are no elements.
    pub data: *mut c_void,
    /// The location of `data`.
    pub device: DLDevice,
    /// The number of axes.
    pub ndim: i32,
    /// The type of the elements.
    pub dtype: DLDataType,
    /// The extent along each axis.
    pub shape: *mut i64,
    /// The stride of each axis, in elements. Null if the tensor is contiguous in row-major order.
    pub strides: *mut i64,
    /// The offset from `data` to the element whose indices are all 0.
    pub byte_offset: u64,
}

/// A tensor and its deleter, since DLPack 1.0.
#[repr(C)]
#[derive(Debug)]
pub struct DLManagedTensorVersioned {
    /// If the major version is unknown, only `deleter` may be used.
    pub version: DLPackVersion,
    /// The producer's context pointer.
    pub manager_ctx: *mut c_void,
    /// Releases the tensor and this structure.
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
    /// Bits such as [`READ_ONLY`](Self::READ_ONLY).
    pub flags: u64,
    /// The tensor.
    pub dl_tensor: DLTensor,
}

impl DLManagedTensorVersioned {
    /// The consumer must not write.
    pub const READ_ONLY: u64 = 1;
    /// The producer copied the elements for this tensor.
    pub const IS_COPIED: u64 = 2;
}

/// A tensor and its deleter, before DLPack 1.0.
#[repr(C)]
#[derive(Debug)]
pub struct DLManagedTensor {
    /// The tensor.
    pub dl_tensor: DLTensor,
    /// The producer's context pointer.
    pub manager_ctx: *mut c_void,
    /// Releases the tensor and this structure.
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

#[cfg(target_pointer_width = "64")]
const _: () = assert!(size_of::<DLTensor>() == 48 && size_of::<DLManagedTensorVersioned>() == 80);
