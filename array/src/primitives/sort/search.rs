//! Binary search.

use smallvec::SmallVec;
use triga_core::{DType, Result};

use super::keys::{Keys, SortOrder};
use crate::ir::{NodeRef, Primitive, Shape, StepBuffer, StepBuffers, StepBuilder, TensorType};
use crate::primitives::common::{MAX_U32_COUNT, to_u32_count};
use crate::primitives::template::KernelTemplate;
use crate::runtime::merged_stride;

/// The insertion point of a value relative to equal elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Side {
    /// Before the equal elements.
    #[default]
    Left,
    /// After the equal elements.
    Right,
}

/// For each of `values`, how many elements of the vector `sorted`, which has the same type, precede it.
#[track_caller]
pub fn search_sorted(sorted: &NodeRef, values: &NodeRef, side: Side) -> NodeRef {
    let keys = Keys::new(sorted.dtype(), SortOrder::Ascending);
    let (mut source, mut offset, mut stride) = (values.cast(keys.storage_dtype()), 0, 1);
    let view = source.resolve_strided();
    if let Some(merged) = merged_stride(values.shape(), &view.strides)
        && view.source.len() <= MAX_U32_COUNT
        && view.should_read_in_place(values.len())
    {
        (source, offset, stride) = (view.source, view.offset as u32, merged as u32);
    }
    let search = Search { keys, side, sorted_len: sorted.len(), shape: values.clone_shape(), offset, stride };
    NodeRef::apply_primitive(sorted.device(), search, &[sorted.cast(keys.storage_dtype()), source]).swap_remove(0)
}

struct Search {
    keys: Keys,
    side: Side,
    sorted_len: usize,
    shape: Shape,
    /// The offset and stride of the values in the second input. A negative stride wraps.
    offset: u32,
    stride: u32,
}

// SAFETY: each value is in the second input and gets one index. The search stays below `sorted_len` for any keys.
unsafe impl Primitive for Search {
    fn name(&self) -> &'static str {
        "searchsorted"
    }

    fn infer_outputs(&self, _: &[NodeRef]) -> SmallVec<TensorType, 2> {
        [(DType::U32, self.shape.clone())].into()
    }

    fn lower(&self, steps: &mut dyn StepBuilder, inputs: &[StepBuffer]) -> Result<StepBuffers> {
        let (function, keys) = (self.name(), self.keys);
        let (sorted_len, len) =
            (to_u32_count(function, self.sorted_len)?, to_u32_count(function, self.shape.iter().product())?);
        if sorted_len == 0 || len == 0 {
            return Ok([steps.allocate_zeros(4 * u64::from(len))?].into());
        }
        let [key, order] = keys.files();
        let files = &[key, order, include_str!("search.wgsl")];
        let template = KernelTemplate { function, threads: 128, constants: &keys.constants(), files };
        let indices = steps.allocate(4 * u64::from(len))?;
        let immediates =
            keys.immediates(&[sorted_len, len, self.offset, self.stride, (self.side == Side::Right).into()]);
        template.launch(steps, &[&inputs[0], &inputs[1], &indices], &immediates, len.div_ceil(template.threads))?;
        Ok([indices].into())
    }
}
