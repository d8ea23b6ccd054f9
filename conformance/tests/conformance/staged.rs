//! Transfers are staged only on a device with pinned memory, so these tests give the host mock pinned memory.

use std::ptr::NonNull;

use libtest_mimic::Trial;
use triga::backend::{Opened, RawBuffer, RawDevice, RawKernel, RawPinned, RawQueue};
use triga::shader::Shader;
use triga::{Capabilities, Device, DeviceInfo, DiskCache, Result, host};
use triga_conformance::Target;

pub fn make_trials() -> Result<impl Iterator<Item = Trial>> {
    let target = Target::new("staged", || {
        // SAFETY: the wrapper forwards the safe layer's calls to the device that the queue belongs to.
        unsafe {
            let (device, queue) = host::Options::webgpu().open()?.into_parts();
            Ok(Device::new(Opened::new(Box::new(MockPinningDevice(device)), queue)))
        }
    })?;
    let checks = triga_conformance::checks().into_iter();
    let checks = checks.filter(|check| ["asynchrony", "memory", "profiling"].contains(&check.group));
    Ok(checks.map(move |check| crate::make_trial(format!("staged::{}", check.path()), check, target.clone())))
}

struct MockPinningDevice(Box<dyn RawDevice>);

struct Pinned(Box<dyn RawBuffer>);

// SAFETY: `Pinned` owns an allocation of the requested size, which never moves.
unsafe impl RawPinned for Pinned {
    fn address(&self) -> NonNull<u8> {
        host::Memory::from_buffer(&*self.0).expect("the host backend allocated the buffer").address()
    }
}

// SAFETY: all calls are forwarded to the host device, which also allocates the pinned memory.
unsafe impl RawDevice for MockPinningDevice {
    fn info(&self) -> &DeviceInfo {
        self.0.info()
    }

    fn capabilities(&self) -> &Capabilities {
        self.0.capabilities()
    }

    fn create_queue(&self) -> Result<Box<dyn RawQueue>> {
        self.0.create_queue()
    }

    fn allocate(&self, size: u64) -> Result<Box<dyn RawBuffer>> {
        self.0.allocate(size)
    }

    fn allocate_pinned(&self, size: usize) -> Result<Option<Box<dyn RawPinned>>> {
        Ok(Some(Box::new(Pinned(self.0.allocate(size as u64)?))))
    }

    fn compile(&self, shader: &Shader, cache: &DiskCache) -> Result<Box<dyn RawKernel>> {
        self.0.compile(shader, cache)
    }
}
