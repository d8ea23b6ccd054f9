//! Configuration of a host device.

use std::time::Duration;

use triga_core::backend::{Adapter, Opened};
use triga_core::{Capabilities, Clock, Limits, Result, ensure, error};

use crate::device::Host;
use crate::program::{CHUNK, MAX_LANES, MAX_SUBGROUP};
use crate::threads;

/// The capabilities that a host device reports, and whether it checks kernels.
///
/// ```
/// use triga_backend_host::Options;
///
/// let opened = Options { check: true, ..Options::webgpu() }.open()?;
/// assert!(!opened.capabilities().f64);
/// # Ok::<(), triga_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The reported capabilities, which kernels are validated against and the array library generates code for.
    ///
    /// Unless `cpu_like` is set, the math prelude, sorts and matrix products run as WGSL, as they would on a GPU.
    pub capabilities: Capabilities,
    /// Whether a data race or an access out of range is an error, of kind [`Check`](triga_core::ErrorKind::Check).
    /// Buffers then hold at most 256 MiB.
    pub check: bool,
    /// Whether checking lets a user's kernel go out of range, where it reads 0 and writes nothing.
    pub allow_out_of_range: bool,
}

const CLOCK: Clock = Clock { on_device: true, error: Duration::ZERO };

impl Default for Options {
    /// All features that the backend supports, with checking off.
    fn default() -> Self {
        let limits = Limits {
            memory: None,
            buffer_size: (1 << 40).min(isize::MAX as u64 / 16 * 16),
            bindings: 64,
            binding_alignment: 16,
            copy_alignment: 1,
            immediate_size: 4096,
            workgroup_invocations: MAX_LANES as u32,
            workgroup_size: [MAX_LANES as u32; 3],
            workgroup_memory: 256 << 10,
            loop_iterations: None,
        };
        let capabilities = Capabilities {
            f16: true,
            f64: true,
            int16: true,
            int64: true,
            int64_atomics: true,
            f32_atomics: true,
            wide_indices: true,
            narrow_access: true,
            subgroup_size: Some(CHUNK as u32),
            forward_progress: true,
            large_workgroups: true,
            subnormals: true,
            fused_multiply_add: true,
            concurrent_queues: true,
            cpu_like: true,
            compute_units: threads::get_thread_count() as u32,
            clock: CLOCK,
            limits,
        };
        Self { capabilities, check: false, allow_out_of_range: false }
    }
}

impl Options {
    /// Only the features and limits that every WebGPU device has.
    pub fn webgpu() -> Self {
        Self { capabilities: Capabilities { clock: CLOCK, ..Capabilities::WEBGPU }, ..Self::default() }
    }

    /// The features and limits of a large GPU, so that the array library generates the kernels that it would for one.
    pub fn gpu() -> Self {
        let native = Self::default().capabilities;
        let limits = Limits { workgroup_size: [1024, 1024, 64], workgroup_memory: 48 << 10, ..native.limits };
        let capabilities = Capabilities { cpu_like: false, narrow_access: false, compute_units: 16, limits, ..native };
        Self { capabilities, ..Self::default() }
    }

    /// Reads the options from `TRIGA_HOST_LIMITS` (`native`, `webgpu` or `gpu`) and `TRIGA_CHECK` (`1`, `races` or
    /// `0`).
    pub fn from_environment() -> Result<Self> {
        let read_variable = |name| std::env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
        Self::parse(&read_variable("TRIGA_HOST_LIMITS"), &read_variable("TRIGA_CHECK"))
    }

    fn parse(limits: &str, check: &str) -> Result<Self> {
        let options = match limits.trim().to_lowercase().as_str() {
            "" | "native" => Self::default(),
            "webgpu" => Self::webgpu(),
            "gpu" => Self::gpu(),
            _ => Err(error!(Argument, "TRIGA_HOST_LIMITS is {limits:?}; set it to native, webgpu or gpu"))?,
        };
        let (check, allow_out_of_range) = match check.trim().to_lowercase().as_str() {
            "" | "0" | "false" | "no" | "off" => (false, false),
            "1" | "true" | "yes" | "on" => (true, false),
            "races" => (true, true),
            _ => Err(error!(Argument, "TRIGA_CHECK is {check:?}; set it to 1, races or 0"))?,
        };
        Ok(Self { check, allow_out_of_range, ..options })
    }

    /// The host as a device with these options, not yet opened.
    pub fn adapter(self) -> Result<Box<dyn Adapter>> {
        let Capabilities { subgroup_size, limits, .. } = self.capabilities;
        ensure!(
            limits.workgroup_invocations as usize <= MAX_LANES,
            Limit,
            "a host device cannot support {} invocations in a workgroup; request at most {MAX_LANES}",
            limits.workgroup_invocations
        );
        // Transfers are rounded up to these alignments, and the rounding has to stay within a buffer's padding.
        ensure!(
            matches!(limits.copy_alignment, 1 | 2 | 4) && limits.binding_alignment.is_power_of_two(),
            Argument,
            "a host device cannot support a copy_alignment of {} with a binding_alignment of {}; request 1, 2 or 4, and \
             a power of two",
            limits.copy_alignment,
            limits.binding_alignment
        );
        if let Some(size) = subgroup_size {
            ensure!(
                size.is_power_of_two() && (4..=MAX_SUBGROUP as u32).contains(&size),
                Argument,
                "a host device cannot support subgroups of {size}; request a power of two from 4 to {MAX_SUBGROUP}"
            );
        }
        Ok(Box::new(Host::new(self)))
    }

    /// Opens the host as a device with these options.
    pub fn open(self) -> Result<Opened> {
        self.adapter()?.open()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alignments_that_would_overrun_padding_are_rejected() {
        for (copy_alignment, binding_alignment) in [(0, 16), (3, 16), (64, 16), (4, 0), (4, 24)] {
            let mut options = Options::default();
            options.capabilities.limits = Limits { copy_alignment, binding_alignment, ..options.capabilities.limits };
            assert_eq!(options.open().err().map(|error| error.kind()), Some(triga_core::ErrorKind::Argument));
        }
    }

    #[test]
    fn parsing_ignores_case_and_whitespace() {
        assert_eq!(Options::parse("", "").unwrap(), Options::default());
        assert_eq!(Options::parse(" WebGPU\r", "True ").unwrap(), Options { check: true, ..Options::webgpu() });
        assert!(Options::parse("", "Races").is_ok_and(|options| options.check && options.allow_out_of_range));
        insta::assert_snapshot!(Options::parse("web", "").unwrap_err(), @r#"TRIGA_HOST_LIMITS is "web"; set it to native, webgpu or gpu"#);
        insta::assert_snapshot!(Options::parse("", "2").unwrap_err(), @r#"TRIGA_CHECK is "2"; set it to 1, races or 0"#);
    }
}
