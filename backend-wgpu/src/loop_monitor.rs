//! Reports the kernels whose loops lavapipe has terminated early, through the next fence of their queue.

use std::hash::BuildHasher;
use std::mem::take;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;
use triga_core::{Result, error};
use wgpu::{BufferUsages, MapMode, TextureUsages};

use crate::context::Context;
use crate::lower::Access;
use crate::progress::CompletionAction;
use crate::staging::StagingBuffer;
use crate::submit_queue::ErrorSlot;

/// The nonzero value that kernel `name` writes to the texel when it exceeds the loop limit.
pub fn hash_kernel_name(name: &str) -> u32 {
    FxBuildHasher.hash_one(name) as u32 | 1
}

/// One queue's texel, which is read and cleared at the end of each batch that has a kernel with a loop.
pub struct LoopMonitor {
    texel: wgpu::Texture,
    zeros: wgpu::Buffer,
    bind_group: wgpu::BindGroup,
    /// The names of the monitored kernels in the current batch.
    kernel_names: Vec<Arc<str>>,
    /// The first error among the batches since the last fence.
    failure: ErrorSlot,
}

/// The pending download of one batch's texel.
pub struct LoopReport {
    pub staging: StagingBuffer,
    kernel_names: Vec<Arc<str>>,
    failure: ErrorSlot,
}

impl LoopMonitor {
    pub fn new(context: &Context) -> Result<Self> {
        let zeros = context.create_buffer("triga zeros", 4, BufferUsages::COPY_SRC)?;
        let layout = context.get_layout(vec![Access::Texel], false)?;
        context.run_in_error_scope("create the loop limit texture", || {
            let texel = context.device.create_texture(&wgpu::TextureDescriptor {
                label: Some("triga loop limit"),
                size: wgpu::Extent3d::default(),
                mip_level_count: 1,
                sample_count: 1,
                dimension: wgpu::TextureDimension::D2,
                format: wgpu::TextureFormat::R32Uint,
                usage: TextureUsages::STORAGE_BINDING | TextureUsages::COPY_SRC | TextureUsages::COPY_DST,
                view_formats: &[],
                texture_binding_view_dimension: None,
            });
            let view = texel.create_view(&wgpu::TextureViewDescriptor::default());
            let entries = &[wgpu::BindGroupEntry { binding: 0, resource: wgpu::BindingResource::TextureView(&view) }];
            let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &layout.raw, entries };
            let bind_group = context.device.create_bind_group(&descriptor);
            Self { texel, zeros, bind_group, kernel_names: Vec::new(), failure: ErrorSlot::default() }
        })
    }

    /// Adds a kernel to the current batch, and returns the bind group that it needs.
    pub fn watch_kernel(&mut self, name: &Arc<str>) -> wgpu::BindGroup {
        if !self.kernel_names.contains(name) {
            self.kernel_names.push(name.clone());
        }
        self.bind_group.clone()
    }

    /// Records the download and clearing of the texel, if the batch contains a monitored kernel.
    pub fn download_texel<'a>(
        &mut self,
        context: &Context,
        get_encoder: impl FnOnce() -> &'a mut wgpu::CommandEncoder,
    ) -> Result<Option<CompletionAction>> {
        if self.kernel_names.is_empty() {
            return Ok(None);
        }
        let (staging, encoder) = (context.acquire_staging_buffer(MapMode::Read, 4)?, get_encoder());
        let copy_info = |buffer| wgpu::TexelCopyBufferInfo { buffer, layout: wgpu::TexelCopyBufferLayout::default() };
        encoder.copy_texture_to_buffer(self.texel.as_image_copy(), copy_info(&staging.buffer), self.texel.size());
        encoder.copy_buffer_to_texture(copy_info(&self.zeros), self.texel.as_image_copy(), self.texel.size());
        let report = LoopReport { staging, kernel_names: take(&mut self.kernel_names), failure: self.failure.clone() };
        Ok(Some(CompletionAction::CheckLoops(report)))
    }

    /// Takes the error slot of the batches since the last call. The slot is final once those batches have finished.
    pub fn take_failure(&mut self) -> ErrorSlot {
        take(&mut self.failure)
    }
}

impl LoopReport {
    /// Reads the mapped staging buffer, and records an error if the texel identifies a kernel.
    pub fn check_texel(self, context: &Context) -> Result<()> {
        let hash: u32 = bytemuck::pod_read_unaligned(&self.staging.get_mapped_view(4)?);
        if let Some(name) = self.kernel_names.iter().find(|name| hash_kernel_name(name) == hash) {
            let limit = context.capabilities.limits.loop_iterations.unwrap_or_default();
            _ = self.failure.set(error!(
                Limit,
                "`{name}` ran more than {limit} loop iterations in one invocation, and {} ended its loops early; \
                 spread the work over more invocations or launches, or use another device",
                context.info.name
            ));
        }
        context.recycle_staging_buffer(self.staging)
    }
}
