//! Stub backend for a device that a child of `fork` cannot use. Every call fails without calling a driver.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use crate::backend::{Command, NativeSource, RawBuffer, RawDevice, RawFence, RawKernel, RawPinned, RawQueue, RawTimer};
use crate::shader::Shader;
use crate::{Capabilities, DeviceInfo, DiskCache, Error, Result};

/// A backend's device, or its replacement once it is lost.
pub(crate) struct DeviceSlot {
    original: Box<dyn RawDevice>,
    replacement: OnceLock<Box<dyn RawDevice>>,
}

impl DeviceSlot {
    pub fn new(original: Box<dyn RawDevice>) -> Self {
        Self { original, replacement: OnceLock::new() }
    }

    pub fn mark_lost(&self, error: &Error) {
        let (info, capabilities) = (self.info().clone(), self.capabilities().clone());
        _ = self.replacement.set(Box::new(LostDevice { info, capabilities, error: error.clone() }));
    }
}

impl Deref for DeviceSlot {
    type Target = dyn RawDevice;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &**self.replacement.get().unwrap_or(&self.original)
    }
}

struct LostDevice {
    info: DeviceInfo,
    capabilities: Capabilities,
    error: Error,
}

// SAFETY: `LostDevice` creates no buffer, kernel or queue.
unsafe impl RawDevice for LostDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn create_queue(&self) -> Result<Box<dyn RawQueue>> {
        Err(self.error.clone())
    }

    fn allocate(&self, _size: u64) -> Result<Box<dyn RawBuffer>> {
        Err(self.error.clone())
    }

    fn allocate_pinned(&self, _size: usize) -> Result<Option<Box<dyn RawPinned>>> {
        Err(self.error.clone())
    }

    fn compile(&self, _shader: &Shader, _cache: &DiskCache) -> Result<Box<dyn RawKernel>> {
        Err(self.error.clone())
    }

    fn compile_native(&self, _source: &NativeSource<'_>, _cache: &DiskCache) -> Result<Box<dyn RawKernel>> {
        Err(self.error.clone())
    }
}

pub(crate) struct LostQueue(pub Error);

// SAFETY: `LostQueue` accepts no command.
unsafe impl RawQueue for LostQueue {
    unsafe fn submit(&mut self, _command: &Command<'_>) -> Result<()> {
        Err(self.0.clone())
    }

    unsafe fn submit_timed(&mut self, _command: &Command<'_>) -> Result<Box<dyn RawTimer>> {
        Err(self.0.clone())
    }

    fn flush(&mut self) -> Result<()> {
        Err(self.0.clone())
    }

    fn fence(&mut self) -> Result<Arc<dyn RawFence>> {
        Err(self.0.clone())
    }

    fn wait_for(&mut self, _fence: &Arc<dyn RawFence>) -> Result<()> {
        Err(self.0.clone())
    }
}
