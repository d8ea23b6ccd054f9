//! Finds adapters and opens them.

use std::sync::LazyLock;

use triga_core::backend::{Adapter, Opened};
use triga_core::{DeviceInfo, Result, ensure, error, exit};
use wgpu::Features;

use crate::owned::DRIVER_OWNER;
use crate::{capabilities, device};

/// Never dropped: unloading a driver while another thread exits crashes it.
pub(crate) static ADAPTERS: LazyLock<Vec<wgpu::Adapter>> = LazyLock::new(|| {
    // Enable validation layers only with `WGPU_VALIDATION=1`, not in every debug build.
    let flags = wgpu::InstanceFlags::empty();
    let descriptor = wgpu::InstanceDescriptor { flags, ..wgpu::InstanceDescriptor::new_without_display_handle() };
    pollster::block_on(wgpu::Instance::new(descriptor.with_env()).enumerate_adapters(wgpu::Backends::PRIMARY))
});

/// Lists the Vulkan, Metal and DirectX 12 adapters. wgpu's own environment variables, such as `WGPU_BACKEND`, apply.
pub fn adapters() -> Result<Vec<Box<dyn Adapter>>> {
    DRIVER_OWNER.claim()?;
    ensure!(
        !ADAPTERS.is_empty(),
        MissingDriver,
        "wgpu found no Vulkan, Metal or DirectX 12 adapter; install your GPU's Vulkan driver and libvulkan, or Mesa's \
         lavapipe to run on the CPU (`mesa-vulkan-drivers` on Debian and Ubuntu)"
    );
    let describe = |adapter: &'static wgpu::Adapter| WgpuAdapter {
        adapter,
        info: capabilities::get_device_info(&adapter.get_info()),
    };
    Ok(ADAPTERS.iter().map(|adapter| Box::new(describe(adapter)) as _).collect())
}

/// The features and limits that Triga makes use of on `adapter`, for an application that opens the device itself.
///
/// All are optional. They add 16- and 64-bit types, subgroups, larger arrays, device timestamps, and speed.
///
/// ```no_run
/// # use triga_backend_wgpu::{device_descriptor, wgpu};
/// # async fn open(adapter: &wgpu::Adapter) -> Result<(), wgpu::RequestDeviceError> {
/// let mut descriptor = device_descriptor(adapter);
/// descriptor.required_features |= wgpu::Features::DEPTH_CLIP_CONTROL;
/// let (device, queue) = adapter.request_device(&descriptor).await?;
/// # Ok(()) }
/// ```
pub fn device_descriptor(adapter: &wgpu::Adapter) -> wgpu::DeviceDescriptor<'static> {
    let types = Features::SHADER_F16 | Features::SHADER_F64 | Features::SHADER_I16 | Features::SHADER_INT64;
    let atomics =
        Features::SHADER_FLOAT32_ATOMIC | Features::SHADER_INT64_ATOMIC_MIN_MAX | Features::SHADER_INT64_ATOMIC_ALL_OPS;
    let memory = Features::MEMORY_DECORATION_COHERENT | Features::MEMORY_DECORATION_VOLATILE;
    let subgroups = Features::SUBGROUP | Features::SUBGROUP_BARRIER;
    let speed = Features::IMMEDIATES | Features::PASSTHROUGH_SHADERS;
    let clock = Features::TIMESTAMP_QUERY | capabilities::INLINE_TIMESTAMPS;
    wgpu::DeviceDescriptor {
        label: Some("triga"),
        required_features: adapter.features() & (types | atomics | memory | subgroups | speed | clock),
        required_limits: adapter.limits(),
        ..wgpu::DeviceDescriptor::default()
    }
}

struct WgpuAdapter {
    adapter: &'static wgpu::Adapter,
    info: DeviceInfo,
}

impl Adapter for WgpuAdapter {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn open(&self) -> Result<Opened> {
        DRIVER_OWNER.claim()?;
        let _exit_guard = exit::acquire_guard_or_fail()?;
        let (device, queue) = pollster::block_on(self.adapter.request_device(&device_descriptor(self.adapter)))
            .map_err(|cause| error!(Driver, "wgpu could not open {}: {cause}", self.info.name))?;
        device::open(device, queue)
    }
}
