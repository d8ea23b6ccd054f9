//! Caches bind groups, since creating one costs more than a dispatch.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use triga_core::Result;

use crate::buffer::Slice;
use crate::context::Context;
use crate::lower::Access;

/// The number of cached bind groups at which the cache is cleared.
const CAPACITY: usize = 4096;

/// A layout's id, then the id, offset and size of each buffer.
type Key = SmallVec<[u64; 3], 9>;

/// A bind group layout, shared by all kernels with the same binding types.
#[derive(Clone)]
pub struct Layout {
    id: u64,
    pub raw: wgpu::BindGroupLayout,
}

#[derive(Default)]
pub struct BindGroups {
    layouts: FxHashMap<(Vec<Access>, bool), Layout>,
    groups: FxHashMap<Key, wgpu::BindGroup>,
}

impl BindGroups {
    /// Evicts the bind groups that reference `buffer_id`, which would keep its memory alive.
    pub fn evict_buffer(&mut self, buffer_id: u64) {
        self.groups.retain(|key, _| key[1..].iter().all(|binding| binding[0] != buffer_id));
    }
}

impl Context {
    pub fn get_layout(&self, bindings: Vec<Access>, has_dynamic_offset: bool) -> Result<Layout> {
        let layouts = &mut self.bind_groups.lock().layouts;
        let key = (bindings, has_dynamic_offset);
        if let Some(layout) = layouts.get(&key) {
            return Ok(layout.clone());
        }
        let entry = |(access, binding): (&Access, u32)| {
            let buffer = |ty| wgpu::BindingType::Buffer { ty, has_dynamic_offset, min_binding_size: None };
            let ty = match access {
                Access::Uniform => buffer(wgpu::BufferBindingType::Uniform),
                Access::Read => buffer(wgpu::BufferBindingType::Storage { read_only: true }),
                Access::Write => buffer(wgpu::BufferBindingType::Storage { read_only: false }),
                Access::Texel => wgpu::BindingType::StorageTexture {
                    access: wgpu::StorageTextureAccess::WriteOnly,
                    format: wgpu::TextureFormat::R32Uint,
                    view_dimension: wgpu::TextureViewDimension::D2,
                },
            };
            wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
        };
        let entries: Vec<_> = key.0.iter().zip(0..).map(entry).collect();
        let descriptor = wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries };
        let raw = self
            .run_in_error_scope("create a bind group layout", || self.device.create_bind_group_layout(&descriptor))?;
        let layout = Layout { id: layouts.len() as u64, raw };
        layouts.insert(key, layout.clone());
        Ok(layout)
    }

    pub fn get_bind_group(&self, layout: &Layout, slices: &[Slice<'_>]) -> Result<wgpu::BindGroup> {
        let mut key = Key::from([[layout.id, 0, 0]]);
        key.extend(slices.iter().map(|slice| [slice.buffer.id, slice.offset, slice.size]));
        let groups = &mut self.bind_groups.lock().groups;
        if let Some(group) = groups.get(&key) {
            return Ok(group.clone());
        }
        let mut entries = Vec::with_capacity(slices.len());
        for (&Slice { buffer, offset, size }, binding) in slices.iter().zip(0..) {
            let range = wgpu::BufferBinding { buffer: &buffer.raw, offset, size: wgpu::BufferSize::new(size) };
            entries.push(wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(range) });
        }
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &layout.raw, entries: &entries };
        let group =
            self.run_in_error_scope("bind a kernel's buffers", || self.device.create_bind_group(&descriptor))?;
        if groups.len() == CAPACITY {
            groups.clear();
        }
        groups.insert(key, group.clone());
        Ok(group)
    }
}
