//! A mock backend that runs nothing and counts its calls. Its work finishes only when it is waited for.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use triga_core::backend::{
    Command, Launch, Opened, RawBuffer, RawDevice, RawFence, RawGraph, RawKernel, RawQueue, RawTimer,
};
use triga_core::shader::Shader;
use triga_core::{Capabilities, Device, DeviceInfo, DeviceType, DiskCache, Result, ensure, error};

#[derive(Default)]
pub struct MockState {
    pub submitted: AtomicU64,
    pub flushed: AtomicU64,
    pub finished: AtomicU64,
    pub buffers: AtomicU64,
    pub graphs_recorded: AtomicU64,
    pub launches_updated: AtomicU64,
    /// The number of upcoming fence waits that will fail.
    pub failures: AtomicU64,
    /// The number of upcoming flushes that will fail.
    pub lost_batches: AtomicU64,
}

pub fn open_device() -> (Device, Arc<MockState>) {
    let mock = Arc::<MockState>::default();
    let info = DeviceInfo { backend: "mock", device_type: DeviceType::Other, name: "none".into(), driver: "1".into() };
    // SAFETY: the mock queue runs nothing.
    let opened =
        unsafe { Opened::new(Box::new(MockHandle(mock.clone(), info)), Box::new(MockHandle(mock.clone(), ()))) };
    (Device::new(opened), mock)
}

struct MockHandle<T>(Arc<MockState>, T);

pub struct Buffer(Arc<MockState>);

impl Buffer {
    pub fn new(mock: &Arc<MockState>) -> Box<Self> {
        mock.buffers.fetch_add(1, SeqCst);
        Box::new(Self(mock.clone()))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.0.buffers.fetch_sub(1, SeqCst);
    }
}

impl RawBuffer for Buffer {}
impl RawKernel for MockHandle<()> {}

// SAFETY: the tests of this mock never read the contents of memory.
unsafe impl RawDevice for MockHandle<DeviceInfo> {
    fn info(&self) -> &DeviceInfo {
        &self.1
    }

    fn capabilities(&self) -> &Capabilities {
        &Capabilities::WEBGPU
    }

    fn create_queue(&self) -> Result<Box<dyn RawQueue>> {
        Ok(Box::new(MockHandle(self.0.clone(), ())))
    }

    fn allocate(&self, _size: u64) -> Result<Box<dyn RawBuffer>> {
        Ok(Buffer::new(&self.0))
    }

    fn compile(&self, _shader: &Shader, _cache: &DiskCache) -> Result<Box<dyn RawKernel>> {
        Ok(Box::new(MockHandle(self.0.clone(), ())))
    }

    unsafe fn record(&self, _launches: &[Launch<'_>]) -> Result<Option<Box<dyn RawGraph>>> {
        self.0.graphs_recorded.fetch_add(1, SeqCst);
        Ok(Some(Box::new(MockHandle(self.0.clone(), ()))))
    }
}

impl RawGraph for MockHandle<()> {
    unsafe fn update(&mut self, _index: usize, _launch: &Launch<'_>) -> Result<()> {
        self.0.launches_updated.fetch_add(1, SeqCst);
        Ok(())
    }
}

// SAFETY: the tests of this mock never read the contents of memory.
unsafe impl RawQueue for MockHandle<()> {
    unsafe fn submit(&mut self, _command: &Command<'_>) -> Result<()> {
        self.0.submitted.fetch_add(1, SeqCst);
        Ok(())
    }

    unsafe fn submit_timed(&mut self, _command: &Command<'_>) -> Result<Box<dyn RawTimer>> {
        Err(error!(Unsupported, "the mock backend has no clock"))
    }

    fn flush(&mut self) -> Result<()> {
        // A slow flush makes the following starts count as a burst.
        std::thread::sleep(Duration::from_micros(10));
        self.0.flushed.store(self.0.submitted.load(SeqCst), SeqCst);
        fail_if_injected(&self.0.lost_batches)
    }

    fn fence(&mut self) -> Result<Arc<dyn RawFence>> {
        Ok(Arc::new(MockHandle(self.0.clone(), self.0.submitted.load(SeqCst))))
    }

    fn wait_for(&mut self, _fence: &Arc<dyn RawFence>) -> Result<()> {
        Ok(())
    }
}

// SAFETY: the tests of this mock never read the contents of memory.
unsafe impl RawFence for MockHandle<u64> {
    fn is_reached(&self) -> Result<bool> {
        Ok(self.0.finished.load(SeqCst) >= self.1)
    }

    fn wait(&self) -> Result<()> {
        self.0.finished.fetch_max(self.1, SeqCst);
        fail_if_injected(&self.0.failures)
    }
}

fn fail_if_injected(count: &AtomicU64) -> Result<()> {
    ensure!(count.try_update(SeqCst, SeqCst, |remaining| remaining.checked_sub(1)).is_err(), Driver, "injected");
    Ok(())
}
