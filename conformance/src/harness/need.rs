//! The device capabilities that checks require.

use std::borrow::Cow;

use triga::{Capabilities, DType};

/// A named capability. A missing capability is the only reason to skip a check.
#[derive(Clone)]
pub struct Need {
    name: Cow<'static, str>,
    requirement: Requirement,
}

#[derive(Clone)]
enum Requirement {
    Predicate(fn(&Capabilities) -> bool),
    Elements(DType),
    Buffer(u64),
}

impl Need {
    /// [`Capabilities::f16`].
    pub const F16: Self = Self::new("f16", |capabilities| capabilities.f16);
    /// [`Capabilities::f64`].
    pub const F64: Self = Self::new("f64", |capabilities| capabilities.f64);
    /// [`Capabilities::int16`].
    pub const INT16: Self = Self::new("16-bit integers", |capabilities| capabilities.int16);
    /// [`Capabilities::int64`].
    pub const INT64: Self = Self::new("64-bit integers", |capabilities| capabilities.int64);
    /// [`Capabilities::int64_atomics`].
    pub const INT64_ATOMICS: Self = Self::new("64-bit atomics", |capabilities| capabilities.int64_atomics);
    /// [`Capabilities::f32_atomics`].
    pub const F32_ATOMICS: Self = Self::new("f32 atomics", |capabilities| capabilities.f32_atomics);
    /// [`Capabilities::wide_indices`].
    pub const WIDE_INDICES: Self = Self::new("64-bit indices", |capabilities| capabilities.wide_indices);
    /// [`Capabilities::subgroup_size`].
    pub const SUBGROUPS: Self = Self::new("subgroups", |capabilities| capabilities.subgroup_size.is_some());
    /// [`Capabilities::forward_progress`].
    pub const FORWARD_PROGRESS: Self = Self::new("forward progress", |capabilities| capabilities.forward_progress);
    /// [`Capabilities::subnormals`].
    pub const SUBNORMALS: Self = Self::new("subnormals", |capabilities| capabilities.subnormals);
    /// [`Capabilities::fused_multiply_add`].
    pub const FUSED_MULTIPLY_ADD: Self =
        Self::new("fused multiply-add", |capabilities| capabilities.fused_multiply_add);
    /// [`Capabilities::concurrent_queues`].
    pub const CONCURRENT_QUEUES: Self = Self::new("concurrent queues", |capabilities| capabilities.concurrent_queues);
    /// [`Clock::on_device`](triga::Clock::on_device).
    pub const DEVICE_CLOCK: Self = Self::new("a clock on the device", |capabilities| capabilities.clock.on_device);

    /// Creates a requirement that the predicate `is_met` tests.
    pub const fn new(name: &'static str, is_met: fn(&Capabilities) -> bool) -> Self {
        Self { name: Cow::Borrowed(name), requirement: Requirement::Predicate(is_met) }
    }

    /// Requires buffers of `bytes` bytes.
    pub fn buffer(bytes: u64) -> Self {
        Self {
            name: format!("buffers of {} MiB", bytes.div_ceil(1 << 20)).into(),
            requirement: Requirement::Buffer(bytes),
        }
    }

    /// The name that reports show for a skipped check.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether `capabilities` satisfies this requirement.
    pub fn is_met(&self, capabilities: &Capabilities) -> bool {
        match self.requirement {
            Requirement::Predicate(is_met) => is_met(capabilities),
            Requirement::Elements(dtype) => capabilities.supports(dtype),
            Requirement::Buffer(bytes) => bytes <= capabilities.limits.buffer_size,
        }
    }
}

/// Requires arrays of `dtype`.
impl From<DType> for Need {
    fn from(dtype: DType) -> Self {
        Self { name: format!("{} arrays", dtype.real()).into(), requirement: Requirement::Elements(dtype) }
    }
}
