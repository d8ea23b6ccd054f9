//! Per-device shared state, and the error scope wrapper that keeps errors from wgpu's uncaptured error handler.

use std::sync::{Arc, OnceLock};

use parking_lot::{Condvar, Mutex};
use triga_core::{Capabilities, DeviceInfo, Result, ensure, error};
use wgpu::{BufferUsages, ErrorFilter, wgc};

use crate::bind_groups::BindGroups;
use crate::capabilities;
use crate::kernel::Kernel;
use crate::lower::Target;
use crate::progress::Progress;
use crate::staging::StagingPool;
use crate::submit_queue::SubmitQueue;

pub struct Context {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// The wgpu-core device, which exposes submission indices and reports device loss where wgpu would panic.
    pub core_device: Arc<wgc::device::Device>,
    pub core_queue: Arc<wgc::device::queue::Queue>,
    pub info: DeviceInfo,
    pub capabilities: Capabilities,
    pub target: Target,
    /// The maximum workgroup count in each dimension of a dispatch.
    pub max_workgroups: u32,
    pub bind_groups: Mutex<BindGroups>,
    pub staging_pool: StagingPool,
    /// Whether a submit call blocks until the previous submission has finished.
    pub submission_blocks: bool,
    pub submit_queue: Mutex<SubmitQueue>,
    /// Notified each time the submit thread submits an entry of `submit_queue`.
    pub batch_submitted: Condvar,
    pub progress: Mutex<Progress>,
    pub fill_kernel: OnceLock<Kernel>,
}

impl Context {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Result<Self> {
        let (core_device, core_queue) = (device.as_core().zip(queue.as_core()))
            .ok_or_else(|| error!(Unsupported, "only a native wgpu device can be used, not a custom or WebGPU one"))?;
        let (capabilities, target) = capabilities::query_capabilities(&device);
        Ok(Self {
            core_device,
            core_queue,
            info: capabilities::get_device_info(&device.adapter_info()),
            capabilities,
            target,
            max_workgroups: device.limits().max_compute_workgroups_per_dimension,
            bind_groups: Mutex::default(),
            staging_pool: StagingPool::default(),
            submission_blocks: capabilities::is_lavapipe(&device.adapter_info()),
            submit_queue: Mutex::default(),
            batch_submitted: Condvar::new(),
            progress: Mutex::new(Progress::new(queue.get_timestamp_period())),
            fill_kernel: OnceLock::new(),
            device,
            queue,
        })
    }

    /// Runs `calls` in error scopes, and returns the first error that wgpu reports. `action` completes "could not ...".
    pub fn run_in_error_scope<T>(&self, action: impl std::fmt::Display, calls: impl FnOnce() -> T) -> Result<T> {
        let filters = [ErrorFilter::Internal, ErrorFilter::Validation, ErrorFilter::OutOfMemory];
        let [internal, validation, memory] = filters.map(|filter| self.device.push_error_scope(filter));
        let value = calls();
        let errors = [memory, validation, internal].map(|scope| pollster::block_on(scope.pop()));
        self.check_not_lost()?;
        match errors.into_iter().flatten().next() {
            None => Ok(value),
            Some(wgpu::Error::OutOfMemory { .. }) => {
                Err(error!(OutOfMemory, "wgpu could not {action}: {} is out of memory", self.info.name))
            }
            Some(cause) => Err(error!(Driver, "wgpu could not {action}: {}", cause.to_string().trim_end())),
        }
    }

    pub fn check_not_lost(&self) -> Result<()> {
        let name = &self.info.name;
        ensure!(self.core_device.is_valid(), DeviceLost, "the wgpu device {name} was lost or destroyed; open it again");
        Ok(())
    }

    /// Creates a buffer, mapped at creation if `usage` contains `MAP_WRITE`.
    pub fn create_buffer(&self, label: &str, size: u64, usage: BufferUsages) -> Result<wgpu::Buffer> {
        let mapped_at_creation = usage.contains(BufferUsages::MAP_WRITE);
        let descriptor = wgpu::BufferDescriptor { label: Some(label), size, usage, mapped_at_creation };
        // A `Device` handle scans the list of buffers it created whenever one is dropped, so use one handle per buffer.
        let device = wgpu::Device::from_core(self.core_device.clone());
        self.run_in_error_scope(format_args!("allocate {size} bytes"), || device.create_buffer(&descriptor))
    }
}
