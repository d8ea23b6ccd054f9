//! Records copies, fills, uploads and downloads.

use std::ptr::NonNull;

use triga_core::Result;
use triga_core::backend::HostMemory;
use triga_core::shader::Shader;
use wgpu::MapMode;

use super::Queue;
use crate::buffer::{Buffer, Slice};
use crate::kernel::Kernel;
use crate::progress::CompletionAction;
use crate::staging::MAX_STAGING_SIZE;

/// The maximum size in bytes of an upload through the queue's `upload_buffer`.
const MAX_INLINE_UPLOAD_SIZE: usize = 64 << 10;
/// The bytes that a workgroup of `fill.wgsl` covers.
const FILL_BYTES: u64 = 4096;

impl Queue {
    pub fn copy(&mut self, source: Slice<'_>, target: Slice<'_>) -> Result<()> {
        let (from, to) = (&source.buffer.raw, &target.buffer.raw);
        if from != to {
            self.get_or_create_batch().copy((from, source.offset), (to, target.offset), source.size);
            return Ok(());
        }
        // wgpu does not copy within a buffer.
        let temporary = Buffer::allocate(&self.context, source.size.min(MAX_STAGING_SIZE as u64))?;
        for start in (0..source.size).step_by(MAX_STAGING_SIZE) {
            let size = temporary.size.min(source.size - start);
            self.get_or_create_batch().copy((from, source.offset + start), (&temporary.raw, 0), size);
            self.get_or_create_batch().copy((&temporary.raw, 0), (to, target.offset + start), size);
        }
        Ok(())
    }

    pub fn fill(&mut self, pattern: u32, Slice { buffer, offset, size }: Slice<'_>) -> Result<()> {
        if pattern == 0 {
            self.get_or_create_batch().bytes += size;
            self.get_or_create_batch().end_pass_and_get_encoder().clear_buffer(&buffer.raw, offset, Some(size));
            return Ok(());
        }
        let context = self.context.clone();
        let kernel = match context.fill_kernel.get() {
            Some(kernel) => kernel,
            None => {
                let shader = Shader::parse(include_str!("fill.wgsl"), "main", &context.capabilities)?;
                let kernel = Kernel::compile(&context, &shader)?;
                context.fill_kernel.get_or_init(|| kernel)
            }
        };
        let misalignment = offset % context.capabilities.limits.binding_alignment;
        let words = Slice { buffer, offset: offset - misalignment, size: misalignment + size };
        let immediates = [pattern, misalignment as u32 / 4];
        self.launch(kernel, [words].into(), bytemuck::bytes_of(&immediates), [size.div_ceil(FILL_BYTES) as u32, 1, 1])
    }

    pub fn upload(&mut self, source: &[u8], target: Slice<'_>) -> Result<()> {
        if source.len() <= MAX_INLINE_UPLOAD_SIZE {
            let upload_buffer = self.upload_buffer.clone();
            let (offset, bytes) = self.reserve_inline_upload(source.len(), 4)?;
            bytes.copy_from_slice(source);
            self.get_or_create_batch().copy(
                (&upload_buffer.raw, offset),
                (&target.buffer.raw, target.offset),
                target.size,
            );
            return Ok(());
        }
        for (chunk, offset) in source.chunks(MAX_STAGING_SIZE).zip((target.offset..).step_by(MAX_STAGING_SIZE)) {
            self.context.run_completed_actions()?;
            let staging = self.context.acquire_staging_buffer(MapMode::Write, chunk.len())?;
            staging.write(&self.context, chunk)?;
            self.get_or_create_batch().copy((&staging.buffer, 0), (&target.buffer.raw, offset), chunk.len() as u64);
            self.get_or_create_batch().actions.push(CompletionAction::Recycle(staging));
            if source.len() >= MAX_STAGING_SIZE / 16 {
                self.submit_batch()?;
            }
        }
        Ok(())
    }

    pub fn download(&mut self, source: Slice<'_>, HostMemory(target): HostMemory) -> Result<()> {
        // Acquire all staging buffers before recording: after an error, `target` must not be written.
        let starts = (0..target.len()).step_by(MAX_STAGING_SIZE);
        let size_at = |start: usize| MAX_STAGING_SIZE.min(target.len() - start);
        let staging_buffers =
            starts.clone().map(|start| self.context.acquire_staging_buffer(MapMode::Read, size_at(start)));
        for (staging, start) in staging_buffers.collect::<Result<Vec<_>>>()?.into_iter().zip(starts) {
            // SAFETY: `start` lies within the target.
            let chunk = NonNull::slice_from_raw_parts(unsafe { target.cast().add(start) }, size_at(start));
            let from = (&source.buffer.raw, source.offset + start as u64);
            self.get_or_create_batch().copy(from, (&staging.buffer, 0), chunk.len() as u64);
            self.get_or_create_batch().actions.push(CompletionAction::FinishDownload(staging, HostMemory(chunk)));
        }
        Ok(())
    }
}
