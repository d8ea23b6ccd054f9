//! Shared by the sorting kernels: the size of a sort, and the buffers that `parameters.wgsl` binds.

use triga_core::Result;

use super::keys::Keys;
use crate::ir::{StepBuffer, StepBuilder};

/// Keys, and optionally their indices.
pub struct SortBuffers {
    pub keys: StepBuffer,
    pub indices: Option<StepBuffer>,
}

/// One sort of `rows` rows of `len` keys.
pub struct SortTask {
    pub keys: Keys,
    pub rows: u32,
    pub len: u32,
    pub with_indices: bool,
    /// An empty buffer for the bindings that a kernel neither reads nor writes.
    pub unused: StepBuffer,
}

impl SortTask {
    pub fn bindings<'a>(&'a self, source: &'a SortBuffers, target: Option<&'a SortBuffers>) -> [&'a StepBuffer; 4] {
        let Some(target) = target else { return [&source.keys, &self.unused, &self.unused, &self.unused] };
        let get_indices = |buffers: &'a SortBuffers| buffers.indices.as_ref().unwrap_or(&self.unused);
        [&source.keys, get_indices(source), &target.keys, get_indices(target)]
    }

    pub fn allocate(&self, steps: &mut dyn StepBuilder) -> Result<SortBuffers> {
        let mut allocate = |size: u32| steps.allocate(u64::from(self.rows * self.len) * u64::from(size));
        Ok(SortBuffers {
            keys: allocate(self.keys.bytes())?,
            indices: self.with_indices.then(|| allocate(4)).transpose()?,
        })
    }
}
