//! Device identification, capabilities and limits.

use std::time::Duration;

use crate::DType;

/// The kind of hardware behind a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DeviceType {
    /// A GPU with dedicated memory.
    DiscreteGpu,
    /// A GPU that shares the host's memory.
    IntegratedGpu,
    /// The host's processor, through a driver or without one.
    Cpu,
    /// Any other device type.
    Other,
}

/// A device's identification, for display and selectors. Code should query [`Capabilities`] instead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceInfo {
    /// The backend's name in selectors, such as `"cuda"`.
    pub backend: &'static str,
    /// The kind of hardware.
    pub device_type: DeviceType,
    /// The name that the driver reports.
    pub name: String,
    /// The driver and its version.
    pub driver: String,
}

/// The source of a device's timestamps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    /// Whether timestamps come from the device's clock instead of the host's.
    pub on_device: bool,
    /// The maximum error of a timestamp on the host's timeline.
    pub error: Duration,
}

/// A device's optional features and limits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// Kernels may use `f16`.
    pub f16: bool,
    /// Kernels may use `f64`.
    pub f64: bool,
    /// Kernels may use `i16` and `u16`.
    pub int16: bool,
    /// Kernels may use `i64` and `u64`.
    pub int64: bool,
    /// Kernels may use `atomic<i64>` and `atomic<u64>`.
    pub int64_atomics: bool,
    /// Kernels may use `atomic<f32>`.
    pub f32_atomics: bool,
    /// A 64-bit index can address elements past 2^32.
    pub wide_indices: bool,
    /// A kernel's `fn triga_load8_x(index) -> u32` and `fn triga_store8_x(index, value: u32)`, which access one byte in
    /// the words of its binding `x`, compile to native byte accesses. So do the 16-bit equivalents.
    pub narrow_access: bool,
    /// The width of every subgroup, if kernels may use subgroup operations. Subgroups are consecutive ranges of
    /// `local_invocation_index`.
    pub subgroup_size: Option<u32>,
    /// A workgroup may spin on a value written by a workgroup that started earlier.
    pub forward_progress: bool,
    /// Subnormal `f32` values are kept, not flushed to zero.
    pub subnormals: bool,
    /// `fma` rounds once.
    pub fused_multiply_add: bool,
    /// Work in different queues can run at the same time; otherwise they share one hardware queue.
    pub concurrent_queues: bool,
    /// Invocations run on processor cores, which favour long ranges of contiguous elements.
    pub cpu_like: bool,
    /// Workgroups with many threads or much memory reach about the same occupancy as small ones.
    pub large_workgroups: bool,
    /// The number of multiprocessors or cores that run workgroups concurrently. Estimated if the driver does not report
    /// it.
    pub compute_units: u32,
    /// The source of timestamps.
    pub clock: Clock,
    /// The size limits.
    pub limits: Limits,
}

impl Capabilities {
    /// The capabilities that every WebGPU device has.
    pub const WEBGPU: Self = Self {
        f16: false,
        f64: false,
        int16: false,
        int64: false,
        int64_atomics: false,
        f32_atomics: false,
        wide_indices: false,
        narrow_access: false,
        subgroup_size: None,
        forward_progress: false,
        subnormals: false,
        fused_multiply_add: false,
        concurrent_queues: false,
        cpu_like: false,
        large_workgroups: false,
        compute_units: 16,
        clock: Clock { on_device: false, error: Duration::ZERO },
        limits: Limits::WEBGPU,
    };

    /// Whether the device can compute on arrays of `dtype`.
    pub fn supports(&self, dtype: DType) -> bool {
        match dtype.real() {
            DType::F64 => self.f64 && self.int64,
            DType::I64 | DType::U64 => self.int64,
            _ => true,
        }
    }
}

/// A device's size limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The device's memory in bytes, if the driver reports it.
    pub memory: Option<u64>,
    /// The maximum size of a buffer in bytes. A kernel can bind the whole buffer.
    pub buffer_size: u64,
    /// The maximum number of storage buffers that one kernel can bind.
    pub bindings: u32,
    /// The required alignment of a binding's offset.
    pub binding_alignment: u64,
    /// The required alignment of device offsets and lengths in transfers and copies.
    pub copy_alignment: u64,
    /// The bytes of immediates in one kernel.
    pub immediate_size: u32,
    /// The invocations in one workgroup.
    pub workgroup_invocations: u32,
    /// The extent of a workgroup in each dimension.
    pub workgroup_size: [u32; 3],
    /// The bytes of workgroup memory.
    pub workgroup_memory: u32,
    /// The total loop iterations that one invocation can run, if the driver silently stops loops after that count.
    pub loop_iterations: Option<u32>,
}

impl Limits {
    /// The invocations in the largest one-dimensional workgroup.
    pub fn max_workgroup_size(&self) -> u32 {
        self.workgroup_invocations.min(self.workgroup_size[0])
    }

    /// WebGPU's default limits.
    pub const WEBGPU: Self = Self {
        memory: None,
        buffer_size: 128 << 20,
        bindings: 8,
        binding_alignment: 256,
        copy_alignment: 4,
        immediate_size: 2048,
        workgroup_invocations: 256,
        workgroup_size: [256, 256, 64],
        workgroup_memory: 16 << 10,
        loop_iterations: None,
    };
}
