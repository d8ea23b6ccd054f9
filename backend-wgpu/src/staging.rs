//! Host-mappable staging buffers for transfers.

use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use triga_core::backend::copy_in_parallel;
use triga_core::{Result, error};
use wgpu::{BufferUsages, MapMode};

use crate::context::Context;

/// The maximum size of a staging buffer. The device transfers one while the host fills the next.
pub const MAX_STAGING_SIZE: usize = 16 << 20;
const MIN_STAGING_SIZE: usize = 16 << 10;
/// The maximum total size of idle staging buffers. Creating one pins memory, which is slower than any copy.
const MAX_IDLE_BYTES: u64 = 384 << 20;

/// The idle staging buffers. Upload buffers are mapped, and download buffers are unmapped.
#[derive(Default)]
pub struct StagingPool(Mutex<Vec<StagingBuffer>>);

pub struct StagingBuffer {
    pub buffer: wgpu::Buffer,
    mode: MapMode,
    /// Whether the latest map request succeeded. Unset while the request is pending.
    mapped: Arc<OnceLock<bool>>,
}

impl Context {
    /// Reuses or creates a staging buffer of at least `size` bytes.
    pub fn acquire_staging_buffer(&self, mode: MapMode, size: usize) -> Result<StagingBuffer> {
        let size = size.max(MIN_STAGING_SIZE).next_power_of_two() as u64;
        let mut idle = self.staging_pool.0.lock();
        if let Some(index) = idle.iter().rposition(|staging| staging.mode == mode && staging.buffer.size() == size) {
            return Ok(idle.remove(index));
        }
        drop(idle);
        let usage = match mode {
            MapMode::Read => BufferUsages::MAP_READ | BufferUsages::COPY_DST,
            MapMode::Write => BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC,
        };
        Ok(StagingBuffer { buffer: self.create_buffer("triga staging", size, usage)?, mode, mapped: Arc::default() })
    }

    /// Returns a mapped `staging` buffer to the pool.
    pub fn recycle_staging_buffer(&self, staging: StagingBuffer) -> Result<()> {
        if staging.mode == MapMode::Read {
            self.run_in_error_scope("unmap a staging buffer", || staging.buffer.unmap())?;
        }
        let mut idle = self.staging_pool.0.lock();
        idle.push(staging);
        let mut bytes: u64 = idle.iter().map(|staging| staging.buffer.size()).sum();
        while bytes > MAX_IDLE_BYTES {
            bytes -= idle.remove(0).buffer.size();
        }
        Ok(())
    }
}

impl StagingBuffer {
    /// Requests a mapping, which completes when the submitted work has finished with the buffer.
    pub fn request_mapping(&mut self) {
        self.mapped = Arc::default();
        let mapped = self.mapped.clone();
        self.buffer.map_async(self.mode, .., move |result| _ = mapped.set(result.is_ok()));
    }

    /// Waits for the requested mapping, after the work has finished. Another thread's poll may be completing the
    /// request.
    pub fn await_mapping(&self, context: &Context) -> Result<()> {
        while self.mapped.get().is_none() {
            context.poll(wgpu::wgt::PollType::Poll)?;
            std::thread::yield_now();
        }
        if self.mapped.get() == Some(&true) { Ok(()) } else { Err(create_map_error("the request failed")) }
    }

    pub fn get_mapped_view(&self, size: usize) -> Result<wgpu::BufferView> {
        self.buffer.get_mapped_range(..size as u64).map_err(create_map_error)
    }

    /// Copies `source` to offset 0, and unmaps the buffer for the device.
    pub fn write(&self, context: &Context, source: &[u8]) -> Result<()> {
        let mut view = self.buffer.get_mapped_range_mut(..source.len() as u64).map_err(create_map_error)?;
        // SAFETY: `view` is exclusive, and has the length of `source`.
        unsafe { copy_to(source, view.slice(..).as_raw_element_ptr()) };
        drop(view);
        context.run_in_error_scope("unmap a staging buffer", || self.buffer.unmap())
    }
}

fn create_map_error(cause: impl std::fmt::Display) -> triga_core::Error {
    error!(Driver, "wgpu could not map a staging buffer: {cause}")
}

/// # Safety
///
/// `target` is valid for writing as many bytes as `source` has, and nothing else uses them.
pub unsafe fn copy_to(source: &[u8], target: NonNull<u8>) {
    // SAFETY: guaranteed by the caller; `MaybeUninit` allows any contents.
    copy_in_parallel(source, unsafe { NonNull::slice_from_raw_parts(target.cast(), source.len()).as_mut() });
}
