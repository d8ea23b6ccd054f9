//! Device memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use triga_core::Result;
use triga_core::backend::{RawBuffer, Region, downcast};
use wgpu::BufferUsages;

use crate::context::Context;
use crate::owned::Owned;

pub struct Buffer {
    context: Arc<Context>,
    /// Unique and never reused.
    pub id: u64,
    pub raw: wgpu::Buffer,
    pub size: u64,
    pub usage: BufferUsages,
    /// Whether `raw` is externally owned, in which case another `Buffer` may alias it.
    pub is_borrowed: bool,
}

impl RawBuffer for Owned<Buffer> {}

impl Buffer {
    pub fn allocate(context: &Arc<Context>, size: u64) -> Result<Self> {
        let compute_usage =
            BufferUsages::STORAGE | BufferUsages::UNIFORM | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let render_usage = BufferUsages::VERTEX | BufferUsages::INDEX;
        Ok(Self::new(context, context.create_buffer("triga", size, compute_usage | render_usage)?, false))
    }

    pub fn new(context: &Arc<Context>, raw: wgpu::Buffer, is_borrowed: bool) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Self { context: context.clone(), id, size: raw.size(), usage: raw.usage(), raw, is_borrowed }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.context.bind_groups.lock().evict_buffer(self.id);
    }
}

/// A [`Region`] of a [`Buffer`].
#[derive(Clone, Copy)]
pub struct Slice<'a> {
    pub buffer: &'a Buffer,
    pub offset: u64,
    pub size: u64,
}

impl<'a> From<Region<'a>> for Slice<'a> {
    fn from(region: Region<'a>) -> Self {
        let buffer: &Owned<Buffer> = downcast(region.buffer);
        Self { buffer, offset: region.offset, size: region.size }
    }
}
