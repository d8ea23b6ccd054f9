//! Emulation of a GPU on the host backend, which checks the library's GPU kernels on a machine without a GPU.

use std::sync::Arc;

use clap::ValueEnum;
use triga::host::Options;
use triga::shader::Shader;
use triga::{Device, DiskCache, Result};
use triga_conformance::Target;
use triga_conformance::intercept::{Interceptor, intercept};

/// A device type whose capabilities the host backend can emulate.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DeviceProfile {
    /// A recent NVIDIA GPU: subgroups, forward progress and large workgroups
    Cuda,
    /// The capabilities that every WebGPU device has
    Webgpu,
}

impl DeviceProfile {
    pub fn create_target(self, with_nvrtc: bool) -> Result<Target> {
        let (label, options): (_, fn() -> Options) = match self {
            Self::Cuda => ("host-as-cuda", Options::gpu),
            Self::Webgpu => ("host-as-webgpu", Options::webgpu),
        };
        let with_nvrtc = with_nvrtc && self == Self::Cuda;
        Target::new(label, move || {
            // Some checks access out of range deliberately. The library's own kernels still must not.
            let opened = Options { check: true, allow_out_of_range: true, ..options() }.open()?;
            Ok(Device::new(if with_nvrtc { intercept(opened, Arc::new(Nvrtc)) } else { opened }))
        })
    }
}

/// Fails the compilation of any kernel that NVRTC rejects.
struct Nvrtc;

// SAFETY: commands pass through unchanged.
unsafe impl Interceptor for Nvrtc {
    fn compile(&self, shader: &Shader, cache: &DiskCache) -> Result<()> {
        const HOPPER: (u32, u32) = (9, 0);
        triga::cuda::compile_offline(shader, HOPPER, cache).map(drop)
    }
}
