//! Stream compaction: from a mask to the indices at which the mask is true.

use smallvec::SmallVec;
use triga_core::{DType, Result};

use super::common::{MAX_U32_COUNT, compute_prefix_sums, flatten, get_last_element, read_count};
use super::template::KernelTemplate;
use crate::ir::{Constant, Custom, NodeRef, Op, Primitive, StepBuffer, StepBuffers, StepBuilder, TensorType};

/// A mask at one bit for each element, which is the only storage that a lazy mask needs.
pub struct BitMask {
    len: usize,
    words: NodeRef,
    /// The cumulative count of set bits at the end of each word, in the type of the indices.
    counts: NodeRef,
}

impl BitMask {
    #[track_caller]
    pub fn new(mask: &NodeRef) -> Result<Self> {
        let (device, len) = (mask.device(), mask.len());
        let index_dtype = if len <= MAX_U32_COUNT { DType::U32 } else { DType::U64 };
        let word_count = len.div_ceil(32).max(1);
        let padding = NodeRef::full(device, &[32 * word_count - len], Constant::from_element(false));
        let flags = NodeRef::concat(&[flatten(mask), padding], 0)?.reshape(&[word_count, 32]).cast(DType::U32);
        let bits = flags.apply_binary(Op::BitwiseLeftShift, NodeRef::indices(device, DType::U32, &[32]))?;
        let words = flatten(&bits.reduce(Op::BitwiseOr, Constant::from_element(0u32), &[1]));
        // This also materializes the words before they are counted. An empty mask is not part of the concatenation.
        let words = words.with_errors_from(if mask.is_empty() { mask } else { &words });
        let count_ones = Custom::new("count_ones", &[("word", DType::U32)], DType::U32, "return countOneBits(word);");
        let counts = compute_prefix_sums(&NodeRef::map(&count_ones, DType::U32, [(&words).into()])?.cast(index_dtype));
        Ok(Self { len, words, counts })
    }

    #[track_caller]
    pub fn count_true(&self) -> NodeRef {
        get_last_element(&self.counts)
    }

    /// The indices in row-major order at which the mask is true. This waits for their count.
    #[track_caller]
    pub fn find_true_indices(&self) -> Result<NodeRef> {
        self.counts.eval()?;
        Ok(self.list_indices(read_count(self.count_true())?))
    }

    /// The indices at which the mask is true, and then the others.
    #[track_caller]
    pub fn partition_indices(&self) -> NodeRef {
        self.list_indices(self.len)
    }

    #[track_caller]
    fn list_indices(&self, count: usize) -> NodeRef {
        let list = ListIndices { dtype: self.counts.dtype(), len: self.len, count };
        NodeRef::apply_primitive(self.words.device(), list, &[self.words.clone(), self.counts.clone()]).swap_remove(0)
    }
}

struct ListIndices {
    dtype: DType,
    len: usize,
    /// The number of set bits, or `len`.
    count: usize,
}

// SAFETY: `BitMask` passes a word and its cumulative count for every 32 indices, and `count` is at least the last
// cumulative count.
unsafe impl Primitive for ListIndices {
    fn name(&self) -> &'static str {
        "list_positions"
    }

    fn infer_outputs(&self, _: &[NodeRef]) -> SmallVec<TensorType, 2> {
        [(self.dtype, [self.count].into())].into()
    }

    fn lower(&self, steps: &mut dyn StepBuilder, inputs: &[StepBuffer]) -> Result<StepBuffers> {
        const ITEMS: u32 = 8;
        let Self { dtype, len, count } = *self;
        let indices = steps.allocate((count * dtype.size()) as u64)?;
        let alias = if dtype == DType::U32 { "alias Position = u32;" } else { "alias Position = u64;" };
        let template = KernelTemplate {
            function: self.name(),
            threads: 128,
            constants: &[("ITEMS", ITEMS), ("POSITION_SIZE", dtype.size() as u32)],
            files: &[alias, include_str!("compact.wgsl")],
        };
        let immediates = [(count == len).into(), 0, len as u32, (len as u64 >> 32) as u32];
        let workgroups = if count == 0 { 0 } else { len.div_ceil((template.threads * ITEMS) as usize) as u32 };
        template.launch(steps, &[&inputs[0], &inputs[1], &indices], &immediates, workgroups)?;
        Ok([indices].into())
    }
}
