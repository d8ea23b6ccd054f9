//! External programs' contexts, created directly with the driver crates and with non-default settings.

pub(crate) mod cuda;
pub(crate) mod opencl;
pub(crate) mod wgpu;

use triga::{Device, DeviceEntry, DeviceInfo, DynForeign, Layout, Loan, Result};

use crate::{Context, Outcome, Target};

/// The size of a program's buffer.
pub(crate) const BUFFER_SIZE: usize = 4096;

/// An external program that owns a context, a queue and a buffer. It submits to that queue, and never waits for Triga's
/// work.
pub(crate) trait Program {
    fn adopt(&self) -> Result<Device>;

    /// Adopts another queue of the program's context, or the same queue if there is only one.
    fn adopt_another_queue(&self) -> Outcome<Device>;

    /// Borrows the part of the program's buffer that `layout` describes.
    fn borrow_buffer(&self, device: &Device, layout: &Layout, writable: bool) -> Result<DynForeign<'static>>;

    /// Replaces the whole buffer.
    fn write_buffer(&mut self, bytes: &[u8]) -> Outcome;

    /// Reads the whole buffer.
    fn read_buffer(&self) -> Outcome<Vec<u8>>;

    /// Copies the start of the program's buffer to a writable `loan`, or a read-only `loan` to the start of the buffer.
    fn copy_loan(&mut self, loan: &Loan<'_>) -> Outcome;

    /// Returns the named counters, such as reference counts, that Triga must leave unchanged.
    fn get_counters(&self) -> Outcome<Vec<(&'static str, usize)>>;

    /// Checks that handles are not truncated, and that invalid handles are rejected.
    fn check_handles(&self, cx: &Context, device: &Device) -> Outcome;

    /// Checks that dependent work on one of the program's queues and on Triga's queue runs in order.
    fn check_events(&mut self, cx: &Context, device: &Device) -> Outcome;
}

/// A configuration of an external program.
#[derive(Clone, Copy)]
pub(crate) struct Config {
    pub name: &'static str,
    /// Whether the whole suite runs in this configuration, because it differs enough from Triga's own devices.
    pub runs_full_suite: bool,
    pub start: fn(&DeviceInfo) -> Outcome<Box<dyn Program>>,
}

/// Returns the configurations for `info.backend`. A backend without a driver has none.
pub(crate) fn get_configs(info: &DeviceInfo) -> &'static [Config] {
    match info.backend {
        "cuda" => cuda::CONFIGS,
        "opencl" => opencl::CONFIGS,
        "wgpu" => wgpu::CONFIGS,
        _ => &[],
    }
}

impl Target {
    /// Creates targets for the hardware of `entry` in external contexts with non-default settings. The host has none.
    pub fn create_adopted(entry: &'static DeviceEntry) -> Result<Vec<Self>> {
        let target = |&Config { name, start, .. }| {
            let start_program =
                move || start(entry.info()).map_err(|failure| triga::error!(Driver, "{name}: {failure}"));
            Self::new(format!("{} {name}", entry.selector()), move || start_program()?.adopt())
        };
        get_configs(entry.info()).iter().filter(|config| config.runs_full_suite).map(target).collect()
    }
}

/// Queues work that takes some milliseconds, so that a missing synchronization shows as reordering.
pub(crate) fn submit_slow_work(device: &Device) -> Outcome {
    let (words, rounds) = if device.capabilities().cpu_like { (1 << 21, 8) } else { (1 << 24, 200) };
    let mut buffer = triga::Buffer::<u32>::zeros(device, words)?;
    (0..rounds).try_for_each(|round| device.queue().fill(&mut buffer, round).submit().map(drop))?;
    Ok(())
}

/// Returns `count` floats: `first`, `first + 1`, and so on.
pub(crate) fn make_ramp(first: f32, count: usize) -> Vec<f32> {
    (0..count).map(|index| first + index as f32).collect()
}
