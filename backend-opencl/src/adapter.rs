//! Finding devices, and describing them.

use std::env;

use opencl3::device::{self as cl, Device};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError};
use opencl3::platform::{Platform, get_platforms};
use triga_codegen::Dialect;
use triga_core::backend::{Adapter, Opened};
use triga_core::{Capabilities, Clock, DeviceInfo, DeviceType, Limits, Result, ensure, error};

use crate::clock;
use crate::device::OpenClDevice;
use crate::driver::{DRIVER_OWNER, load_functions, map_cl_error};

const AMD: u32 = 0x1002;
const NVIDIA: u32 = 0x10de;

/// The parameter bytes that a kernel needs in addition to its immediates: per binding, and for the grid.
const BYTES_PER_BINDING: usize = 24;
const BYTES_FOR_GRID: usize = 48;

/// Lists the devices of every platform. The error says what to install if there is no library or no platform.
pub fn adapters() -> Result<Vec<Box<dyn Adapter>>> {
    load_functions()?;
    DRIVER_OWNER.claim()?;
    // Some drivers initialise during the first enumeration, and report no devices to other threads meanwhile.
    static ENUMERATION_LOCK: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let _guard = ENUMERATION_LOCK.lock();
    #[cfg(unix)]
    let _signal_mask = block_sigint();
    let platforms = match call_preserving_environment(get_platforms) {
        Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => Vec::new(),
        result => result.map_err(map_cl_error("clGetPlatformIDs"))?,
    };
    ensure!(
        !platforms.is_empty(),
        MissingDriver,
        "libOpenCL found no platform; install your device's OpenCL driver (on Debian or Ubuntu, pocl-opencl-icd is one \
         for the CPU)"
    );
    // One broken driver must not hide the others.
    let (mut adapters, mut last_error) = (Vec::<Box<dyn Adapter>>::new(), None);
    for platform in platforms {
        let devices = platform.get_devices(cl::CL_DEVICE_TYPE_ALL).map_err(map_cl_error("clGetDeviceIDs"));
        for id in devices.inspect_err(|error| last_error = Some(error.clone())).unwrap_or_default() {
            match Description::from_device(Device::new(id)) {
                Ok(description) => adapters.push(Box::new(description)),
                Err(error) => last_error = Some(error),
            }
        }
    }
    last_error.filter(|_| adapters.is_empty()).map_or(Ok(adapters), Err)
}

/// Blocks SIGINT in this thread until the result is dropped. The threads that a driver starts meanwhile inherit that,
/// and so does the linker that PoCL runs from them. PoCL aborts the process if a terminal's Ctrl-C kills its linker.
#[cfg(unix)]
fn block_sigint() -> impl Sized {
    // SAFETY: the sets are locals, for which all zeros is valid, and the guard restores the mask of this thread.
    unsafe {
        let (mut blocked, mut previous) = std::mem::zeroed();
        libc::sigemptyset(&mut blocked);
        libc::sigaddset(&mut blocked, libc::SIGINT);
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut previous);
        std::mem::DropGuard::new(previous, |mask| {
            _ = libc::pthread_sigmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut())
        })
    }
}

/// Runs `call`, and restores the loader's environment variables. On the first call, older versions of Khronos's loader
/// split these lists in place, so child processes would lose all but the first driver.
fn call_preserving_environment<T>(call: impl FnOnce() -> T) -> T {
    let lists = ["OCL_ICD_FILENAMES", "OPENCL_LAYERS"].map(|name| (name, env::var_os(name)));
    let result = call();
    for (name, list) in lists {
        if let Some(list) = list.filter(|list| env::var_os(name).as_ref() != Some(list)) {
            // SAFETY: the variable exists, so the C library swaps one pointer and frees nothing that others may read.
            unsafe { env::set_var(name, list) };
        }
    }
    result
}

#[derive(Clone)]
pub(crate) struct Description {
    pub device: Device,
    pub info: DeviceInfo,
    pub capabilities: Capabilities,
    pub dialect: Dialect,
    /// The options that every program is built with.
    pub options: String,
    /// Everything about the driver and the device that a binary depends on.
    pub identity: String,
    /// Whether to store binaries in the disk cache.
    pub caches_binaries: bool,
    /// Whether enqueueing a marker in an out-of-order queue is quadratic in the number of unfinished commands.
    pub has_slow_markers: bool,
}

impl Description {
    pub fn from_device(device: Device) -> Result<Self> {
        let (description, version, usable) = Self::query_device(device).map_err(map_cl_error("clGetDeviceInfo"))?;
        let name = &description.info.name;
        if version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1") {
            return Err(error!(
                Unsupported,
                "{name} supports only {version}; install a driver for OpenCL 1.2 or later"
            ));
        }
        ensure!(usable, Unsupported, "{name} is unavailable, has no compiler, is big-endian or lacks 64-bit integers");
        Ok(description)
    }

    /// Returns the description, the OpenCL version, and whether `device` can run generated kernels.
    fn query_device(device: Device) -> opencl3::Result<(Self, String, bool)> {
        let platform = Platform::new(device.platform()?);
        let (platform_name, version, extensions) = (platform.name()?, device.version()?, device.extensions()?);
        let has_extension = |extension| extensions.split_whitespace().any(|supported| supported == extension);
        let device_type = match device.dev_type()? {
            kind if kind & cl::CL_DEVICE_TYPE_CPU != 0 => DeviceType::Cpu,
            kind if kind & cl::CL_DEVICE_TYPE_GPU == 0 => DeviceType::Other,
            _ if device.host_unified_memory().unwrap_or(false) => DeviceType::IntegratedGpu,
            _ => DeviceType::DiscreteGpu,
        };
        let info = DeviceInfo {
            backend: "opencl",
            device_type,
            name: device.name()?.trim().into(),
            driver: format!("{} {}", platform_name.trim(), device.driver_version()?.trim()),
        };
        let fp_config = device.single_fp_config()?;
        let is_pocl = platform_name == "Portable Computing Language";
        let dialect = match device_type {
            // Other drivers for NVIDIA's GPUs have the same vendor id, but not this extension.
            _ if has_extension("cl_nv_compiler_options") => Dialect::NvidiaOpenCl,
            DeviceType::Cpu if is_pocl => Dialect::Pocl,
            _ => Dialect::OpenCl,
        };
        let capabilities = Capabilities {
            f16: true,
            f64: has_extension("cl_khr_fp64"),
            int16: true,
            int64: true,
            int64_atomics: has_extension("cl_khr_int64_base_atomics") && has_extension("cl_khr_int64_extended_atomics"),
            f32_atomics: true,
            wide_indices: device.address_bits()? == 64,
            narrow_access: false,
            subgroup_size: dialect.subgroup_size(),
            forward_progress: device_type == DeviceType::DiscreteGpu && [AMD, NVIDIA].contains(&device.vendor_id()?),
            subnormals: fp_config & cl::CL_FP_DENORM != 0,
            large_workgroups: device.vendor_id()? == NVIDIA,
            fused_multiply_add: fp_config & cl::CL_FP_FMA != 0,
            concurrent_queues: true,
            cpu_like: device_type == DeviceType::Cpu,
            compute_units: device.max_compute_units()?,
            clock: Clock { on_device: true, error: clock::ERROR },
            limits: query_limits(device)?,
        };
        let rounds_correctly = fp_config & cl::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0;
        let description = Self {
            device,
            options: if rounds_correctly { "-cl-fp32-correctly-rounded-divide-sqrt".into() } else { String::new() },
            identity: format!("opencl {info:?} {version} {}", platform.version()?),
            // PoCL has a cache of its own, and compiles a kernel once more when it is asked for the binary.
            caches_binaries: !is_pocl,
            has_slow_markers: is_pocl,
            info,
            capabilities,
            dialect,
        };
        let has_int64 = device.profile()? == "FULL_PROFILE" || has_extension("cles_khr_int64");
        let usable = device.available()? && device.compiler_available()? && device.endian_little()? && has_int64;
        Ok((description, version, usable))
    }
}

fn query_limits(device: Device) -> opencl3::Result<Limits> {
    let saturate_to_u32 = |size: usize| u32::try_from(size).unwrap_or(u32::MAX);
    let extents = device.max_work_item_sizes()?;
    // Bindings and immediates share a kernel's parameters.
    let parameters = device.max_parameter_size()?.min(4096).saturating_sub(BYTES_FOR_GRID);
    let bindings = (parameters / 2 / BYTES_PER_BINDING).min(64);
    Ok(Limits {
        memory: Some(device.global_mem_size()?),
        buffer_size: device.max_mem_alloc_size()? & !15,
        bindings: saturate_to_u32(bindings),
        immediate_size: saturate_to_u32((parameters - bindings * BYTES_PER_BINDING).min(2048) & !15),
        binding_alignment: 16,
        copy_alignment: 1,
        workgroup_invocations: saturate_to_u32(device.max_work_group_size()?),
        workgroup_size: [0, 1, 2].map(|axis| extents.get(axis).map_or(1, |&extent| saturate_to_u32(extent))),
        workgroup_memory: saturate_to_u32(device.local_mem_size()? as usize),
        loop_iterations: None,
    })
}

impl Adapter for Description {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn open(&self) -> Result<Opened> {
        OpenClDevice::open(self.clone())
    }
}
