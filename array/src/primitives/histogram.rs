//! Histograms of bin indices.

use smallvec::SmallVec;
use triga_core::{DType, Result};

use super::template::KernelTemplate;
use crate::ir::{NodeRef, Primitive, StepBuffer, StepBuffers, StepBuilder, TensorType};

/// The number of leading bins that are accumulated in workgroup memory.
const LOCAL_BINS: u32 = 2048;
const ITEMS: u32 = 64;

/// The histogram of at most [`MAX_U32_COUNT`](super::common::MAX_U32_COUNT) values of type `u32`.
///
/// # Safety
///
/// All `bin_indices` are below `bin_count`.
#[track_caller]
pub unsafe fn count_occurrences(bin_indices: NodeRef, bin_count: u32) -> NodeRef {
    let histogram = Histogram { len: bin_indices.len() as u32, bin_count };
    NodeRef::apply_primitive(&bin_indices.device().clone(), histogram, &[bin_indices]).swap_remove(0)
}

struct Histogram {
    len: u32,
    bin_count: u32,
}

// SAFETY: the caller of `count_occurrences` guarantees a bin for each number.
unsafe impl Primitive for Histogram {
    fn name(&self) -> &'static str {
        "bincount"
    }

    fn infer_outputs(&self, _: &[NodeRef]) -> SmallVec<TensorType, 2> {
        [(DType::U32, [self.bin_count as usize].into())].into()
    }

    fn lower(&self, steps: &mut dyn StepBuilder, inputs: &[StepBuffer]) -> Result<StepBuffers> {
        let bins = steps.allocate_zeros(4 * u64::from(self.bin_count))?;
        let template = KernelTemplate {
            function: self.name(),
            threads: 128,
            constants: &[("LOCAL_BINS", LOCAL_BINS), ("ITEMS", ITEMS)],
            files: &[include_str!("bincount.wgsl")],
        };
        let immediates = [self.len, self.bin_count.min(LOCAL_BINS)];
        template.launch(steps, &[&inputs[0], &bins], &immediates, self.len.div_ceil(template.threads * ITEMS))?;
        Ok([bins].into())
    }
}
