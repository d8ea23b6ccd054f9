//! Finding GPUs, and describing them.

use std::ffi::CStr;
use std::thread;

use cudarc::driver::sys::CUdevice;
use cudarc::driver::sys::CUdevice_attribute::{self, *};
use triga_core::backend::{Adapter, Opened};
use triga_core::{Capabilities, Clock, DeviceInfo, DeviceType, Limits, Result};

use crate::context::Context;
use crate::device::CudaDevice;
use crate::driver::{Driver, call, get};
use crate::nvrtc::Nvrtc;
use crate::stream::Stream;
use crate::{clock, kernel};

/// The capabilities of an H100. Other GPUs differ only in their memory and their number of multiprocessors.
pub const TYPICAL_CAPABILITIES: Capabilities = build_capabilities(80 << 30, 132);

const fn build_capabilities(memory: u64, multiprocessors: u32) -> Capabilities {
    Capabilities {
        f16: true,
        f64: true,
        int16: true,
        int64: true,
        int64_atomics: true,
        f32_atomics: true,
        wide_indices: true,
        narrow_access: false,
        subgroup_size: Some(32),
        forward_progress: true,
        large_workgroups: true,
        subnormals: true,
        fused_multiply_add: true,
        concurrent_queues: true,
        cpu_like: false,
        compute_units: multiprocessors,
        clock: Clock { on_device: true, error: clock::ERROR },
        limits: Limits {
            memory: Some(memory),
            buffer_size: memory & !15,
            // Bindings and immediates share a kernel's 4,096 bytes of parameters.
            bindings: kernel::BINDINGS as u32,
            immediate_size: 2048,
            binding_alignment: 16,
            copy_alignment: 1,
            workgroup_invocations: 1024,
            workgroup_size: [1024, 1024, 64],
            workgroup_memory: 48 << 10,
            loop_iterations: None,
        },
    }
}

/// Lists the GPUs. The error names the driver or NVRTC if one is missing, and says how to get it.
pub fn adapters() -> Result<Vec<Box<dyn Adapter>>> {
    Driver::get()?;
    // SAFETY: the driver is initialised, and the ordinals are below its count.
    let devices = (0..unsafe { get!(cuDeviceGetCount()) }?).map(|ordinal| unsafe { get!(cuDeviceGet(ordinal)) });
    devices.map(|device| Ok(Box::new(Gpu::query(device?)?) as _)).collect()
}

#[derive(Clone)]
pub(crate) struct Gpu {
    device: CUdevice,
    pub info: DeviceInfo,
    pub capabilities: Capabilities,
    /// The compute capability: 90 means 9.0.
    pub architecture: i32,
}

impl Gpu {
    pub fn query(device: CUdevice) -> Result<Self> {
        let (driver, nvrtc) = (Driver::get()?.version, Nvrtc::get()?.version);
        let query_attribute = |name: CUdevice_attribute| -> Result<i32> {
            // SAFETY: the driver is initialised, and checks the device.
            unsafe { get!(cuDeviceGetAttribute(name, device)) }
        };
        let mut name = [0u8; 256];
        // SAFETY: the driver checks the device, and the name's last byte is left as NUL.
        let memory: usize = unsafe {
            call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
            get!(cuDeviceTotalMem_v2(device))?
        };
        let integrated = query_attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0;
        Ok(Self {
            device,
            info: DeviceInfo {
                backend: "cuda",
                device_type: if integrated { DeviceType::IntegratedGpu } else { DeviceType::DiscreteGpu },
                name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
                driver: format!("CUDA {}.{}, NVRTC {}.{}", driver.0, driver.1, nvrtc.0, nvrtc.1),
            },
            capabilities: build_capabilities(
                memory as u64,
                query_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32,
            ),
            architecture: 10 * query_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + query_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        })
    }
}

impl Adapter for Gpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn open(&self) -> Result<Opened> {
        Driver::get()?;
        let nvrtc = Nvrtc::get()?;
        let context = thread::scope(|scope| {
            // Creating a context takes longer than warming the compiler up, so this costs no time.
            let _ = thread::Builder::new().spawn_scoped(scope, || nvrtc.fingerprint());
            Context::retain_primary(self.device)
        })?;
        CudaDevice::open(self.clone(), Stream::new(&context)?)
    }
}
