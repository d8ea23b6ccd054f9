//! Queries the description and capabilities of a wgpu device.

use std::time::Duration;

use triga_core::{Capabilities, Clock, DeviceInfo, DeviceType, Limits};
use wgpu::Features;

use crate::lower::Target;
use crate::{BACKEND, vulkan};

/// The features that allow writing a timestamp without starting a compute pass.
pub const INLINE_TIMESTAMPS: Features =
    Features::TIMESTAMP_QUERY_INSIDE_ENCODERS.union(Features::TIMESTAMP_QUERY_INSIDE_PASSES);

const NVIDIA: u32 = 0x10de;
const AMD: u32 = 0x1002;
const INTEL: u32 = 0x8086;

/// Caps the binding limit, which drivers report as up to a million.
const MAX_BINDINGS: u32 = 64;

pub fn get_device_info(adapter: &wgpu::AdapterInfo) -> DeviceInfo {
    let device_type = match adapter.device_type {
        wgpu::DeviceType::DiscreteGpu => DeviceType::DiscreteGpu,
        wgpu::DeviceType::IntegratedGpu => DeviceType::IntegratedGpu,
        wgpu::DeviceType::Cpu => DeviceType::Cpu,
        wgpu::DeviceType::VirtualGpu | wgpu::DeviceType::Other => DeviceType::Other,
    };
    let driver = format!("{:?} {} {}", adapter.backend, adapter.driver, adapter.driver_info).trim_end().into();
    DeviceInfo { backend: BACKEND, device_type, name: adapter.name.clone(), driver }
}

pub fn is_lavapipe(adapter: &wgpu::AdapterInfo) -> bool {
    adapter.name.contains("llvmpipe")
}

/// The major version in a name such as `llvmpipe (LLVM 15.0.6, 256 bits)`.
fn parse_llvm_version(adapter_name: &str) -> Option<u32> {
    adapter_name.split_once("LLVM ")?.1.split_once('.')?.0.parse().ok()
}

/// Returns the capabilities of `device` and its shader lowering target.
pub fn query_capabilities(device: &wgpu::Device) -> (Capabilities, Target) {
    let (adapter, features, limits) = (device.adapter_info(), device.features(), device.limits());
    let vulkan = vulkan::query_properties(device);
    let is_cpu = adapter.device_type == wgpu::DeviceType::Cpu;
    let is_lavapipe = is_lavapipe(&adapter);
    // Mesa 26.2 with LLVM 23 has bugs that Mesa 22.3 with LLVM 15 lacks.
    let is_recent_lavapipe = is_lavapipe && parse_llvm_version(&adapter.name).is_none_or(|version| version > 15);
    let is_discrete = adapter.device_type == wgpu::DeviceType::DiscreteGpu;
    let is_desktop_gpu = !is_cpu && [NVIDIA, AMD, INTEL].contains(&adapter.vendor);

    let passthrough = vulkan.as_ref().filter(|_| features.contains(Features::PASSTHROUGH_SHADERS));
    let spirv = passthrough.map(|vulkan| vulkan.dialect.clone());
    let is_exact = spirv.as_ref().is_some_and(|spirv| [32, 64].iter().all(|bits| spirv.special_values.contains(bits)));
    let has_subgroups = features.contains(Features::SUBGROUP) && adapter.subgroup_min_size == adapter.subgroup_max_size;
    let estimated_units = match adapter.device_type {
        wgpu::DeviceType::Cpu => std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32),
        wgpu::DeviceType::DiscreteGpu => 128,
        _ => Capabilities::WEBGPU.compute_units,
    };

    let capabilities = Capabilities {
        f16: features.contains(Features::SHADER_F16),
        f64: features.contains(Features::SHADER_F64),
        int16: features.contains(Features::SHADER_I16),
        int64: features.contains(Features::SHADER_INT64),
        int64_atomics: features.contains(Features::SHADER_INT64_ATOMIC_ALL_OPS),
        f32_atomics: features.contains(Features::SHADER_FLOAT32_ATOMIC),
        subgroup_size: has_subgroups.then_some(adapter.subgroup_min_size),
        forward_progress: is_discrete && is_desktop_gpu && adapter.backend != wgpu::Backend::Metal,
        subnormals: spirv.as_ref().is_some_and(|spirv| spirv.subnormals.contains(&32)),
        // Other drivers split an `fma` that is not marked as exact where that is faster.
        fused_multiply_add: adapter.backend == wgpu::Backend::Metal
            || is_desktop_gpu && (adapter.vendor == NVIDIA || spirv.is_some()),
        cpu_like: is_cpu,
        compute_units: vulkan.as_ref().and_then(|vulkan| vulkan.compute_units).unwrap_or(estimated_units),
        clock: Clock { on_device: features.contains(Features::TIMESTAMP_QUERY), error: Duration::from_millis(1) },
        limits: Limits {
            memory: vulkan.and_then(|vulkan| vulkan.memory),
            loop_iterations: is_lavapipe.then_some(65_535),
            ..convert_limits(&limits)
        },
        ..Capabilities::WEBGPU
    };
    let target = Target {
        immediate_size: if features.contains(Features::IMMEDIATES) { limits.max_immediate_size } else { 0 },
        max_uniform_buffers: limits.max_uniform_buffers_per_shader_stage,
        max_uniform_size: limits.max_uniform_buffer_binding_size,
        // lavapipe's code generator folds `x * 0` and `x + 0` regardless of execution modes.
        guard_floats: !is_exact || is_cpu,
        int64: capabilities.int64,
        max_branch_depth: is_lavapipe.then_some(79),
        has_loop_bugs: is_lavapipe,
        has_zero_test_bug: is_recent_lavapipe,
        has_continue_bug: is_recent_lavapipe,
        has_robust_buffers: matches!(adapter.backend, wgpu::Backend::Vulkan | wgpu::Backend::Dx12),
        spirv,
    };
    (capabilities, target)
}

fn convert_limits(limits: &wgpu::Limits) -> Limits {
    let buffers_beside_parameters = limits.max_buffers_and_acceleration_structures_per_shader_stage.saturating_sub(1);
    let alignment = limits.min_storage_buffer_offset_alignment.max(limits.min_uniform_buffer_offset_alignment);
    Limits {
        buffer_size: limits.max_buffer_size.min(limits.max_storage_buffer_binding_size) / 16 * 16,
        bindings: limits.max_storage_buffers_per_shader_stage.min(buffers_beside_parameters).min(MAX_BINDINGS),
        binding_alignment: alignment.into(),
        workgroup_invocations: limits.max_compute_invocations_per_workgroup,
        workgroup_size: [
            limits.max_compute_workgroup_size_x,
            limits.max_compute_workgroup_size_y,
            limits.max_compute_workgroup_size_z,
        ],
        workgroup_memory: limits.max_compute_workgroup_storage_size,
        ..Limits::WEBGPU
    }
}
