//! Vulkan device properties that wgpu does not expose.

use crate::lower::spirv::Dialect;

pub struct Properties {
    /// The size in bytes of the largest device-local heap.
    pub memory: Option<u64>,
    /// The multiprocessor count, if a vendor extension reports it.
    pub compute_units: Option<u32>,
    pub dialect: Dialect,
}

/// `None` unless the device runs on Vulkan 1.2 or later.
#[cfg(any(windows, target_os = "linux", target_os = "android", target_os = "freebsd"))]
pub fn query_properties(device: &wgpu::Device) -> Option<Properties> {
    use ash::vk;

    // SAFETY: nothing is done to the device.
    let device = unsafe { device.as_hal::<wgpu::hal::api::Vulkan>() }?;
    let (shared, physical) = (device.shared_instance(), device.raw_physical_device());
    let instance = shared.raw_instance();
    // SAFETY: the physical device is this instance's, and both live as long as the device.
    let (core_properties, memory, extensions) = unsafe {
        (
            instance.get_physical_device_properties(physical),
            instance.get_physical_device_memory_properties(physical),
            instance.enumerate_device_extension_properties(physical).ok()?,
        )
    };
    let version = core_properties.api_version.min(shared.instance_api_version());
    if version < vk::API_VERSION_1_2 {
        return None;
    }

    let mut floats = vk::PhysicalDeviceFloatControlsProperties::default();
    let mut nvidia = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
    let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut floats);
    if extensions.iter().any(|extension| extension.extension_name_as_c_str() == Ok(ash::nv::shader_sm_builtins::NAME)) {
        chain = chain.push_next(&mut nvidia);
    }
    // SAFETY: as above, and the driver knows every struct in the chain.
    unsafe { instance.get_physical_device_properties2(physical, &mut chain) };

    let heaps = memory.memory_heaps_as_slice().iter();
    let special_values = [
        (16, floats.shader_signed_zero_inf_nan_preserve_float16),
        (32, floats.shader_signed_zero_inf_nan_preserve_float32),
        (64, floats.shader_signed_zero_inf_nan_preserve_float64),
    ];
    let mut subnormals = [
        (16, floats.shader_denorm_preserve_float16),
        (32, floats.shader_denorm_preserve_float32),
        (64, floats.shader_denorm_preserve_float64),
    ];
    let tied_widths: &[usize] = match floats.denorm_behavior_independence {
        vk::ShaderFloatControlsIndependence::ALL => &[],
        vk::ShaderFloatControlsIndependence::TYPE_32_ONLY => &[0, 2],
        _ => &[0, 1, 2],
    };
    if tied_widths.iter().any(|&index| subnormals[index].1 == vk::FALSE) {
        tied_widths.iter().for_each(|&index| subnormals[index].1 = vk::FALSE);
    }
    let widths = |flags: [(u32, vk::Bool32); 3]| flags.iter().filter(|f| f.1 == vk::TRUE).map(|f| f.0).collect();
    Some(Properties {
        memory: heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL)).map(|heap| heap.size).max(),
        compute_units: (nvidia.shader_sm_count > 0).then_some(nvidia.shader_sm_count),
        dialect: Dialect {
            special_values: widths(special_values),
            subnormals: widths(subnormals),
            zeroes_workgroups: version >= vk::API_VERSION_1_3,
        },
    })
}

/// wgpu has no Vulkan on this platform.
#[cfg(not(any(windows, target_os = "linux", target_os = "android", target_os = "freebsd")))]
pub fn query_properties(_: &wgpu::Device) -> Option<Properties> {
    None
}
