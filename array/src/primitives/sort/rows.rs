//! Sorts the rows of an array, with the algorithm that is fastest for their length and the device.

use smallvec::SmallVec;
use triga_core::{Capabilities, DType, LibraryOp, Result};

use super::keys::Keys;
use super::radix;
use super::task::{SortBuffers, SortTask};
use crate::ir::{Constant, NodeRef, Primitive, StepBuffer, StepBuffers, StepBuilder, TensorType};
use crate::primitives::common::to_u32_count;
use crate::primitives::template::KernelTemplate;
use crate::schedule::TuningProfile;

/// Below this many keys in all, a radix sort's tables cost more than merging.
const MIN_RADIX_KEYS: u32 = 2048;

/// Sorted rows.
pub struct Sorted {
    pub keys: NodeRef,
    /// Each key's former index in its row, if that was requested.
    pub indices: Option<NodeRef>,
}

impl Sorted {
    pub fn into_pair(self) -> (NodeRef, NodeRef) {
        (self.keys, self.indices.expect("the indices were requested"))
    }
}

/// Sorts `node` along its last axis, stably.
#[track_caller]
pub fn sort_rows(node: &NodeRef, keys: Keys, with_indices: bool) -> Sorted {
    let (device, shape) = (node.device(), node.shape());
    let len = shape[shape.len() - 1];
    if node.is_empty() || len == 1 {
        let indices =
            with_indices.then(|| NodeRef::full(device, shape, Constant::from_element(0u32)).with_errors_from(node));
        return Sorted { keys: node.clone(), indices };
    }
    let sort = SortRows { keys, total: node.len(), len, with_indices };
    let mut outputs = NodeRef::apply_primitive(device, sort, &[node.cast(keys.storage_dtype())]);
    Sorted { keys: outputs.remove(0).cast(node.dtype()), indices: outputs.pop() }
}

struct SortRows {
    keys: Keys,
    total: usize,
    len: usize,
    with_indices: bool,
}

// SAFETY: each algorithm reads whole rows, and writes a permutation of each to new buffers of the same length.
unsafe impl Primitive for SortRows {
    fn name(&self) -> &'static str {
        "sort"
    }

    fn infer_outputs(&self, inputs: &[NodeRef]) -> SmallVec<TensorType, 2> {
        let dtypes = [inputs[0].dtype()].into_iter().chain(self.with_indices.then_some(DType::U32));
        dtypes.map(|dtype| (dtype, inputs[0].clone_shape())).collect()
    }

    fn lower(&self, steps: &mut dyn StepBuilder, inputs: &[StepBuffer]) -> Result<StepBuffers> {
        let (total, len, keys) = (to_u32_count("sort", self.total)?, self.len as u32, self.keys);
        let task =
            SortTask { keys, rows: total / len, len, with_indices: self.with_indices, unused: steps.allocate(0)? };
        let unsorted = SortBuffers { keys: inputs[0].clone(), indices: None };
        let op = LibraryOp::Sort(keys.to_library_sort(task.rows, len, task.with_indices));
        let sorted = if let Some(scratch_bytes) = steps.device().queue().supports_library_op(&op) {
            let (sorted, scratch) = (task.allocate(steps)?, steps.allocate(scratch_bytes)?);
            let buffers = [&unsorted.keys, &sorted.keys].into_iter().chain(&sorted.indices).chain([&scratch]);
            steps.call_library(&op, &SmallVec::<_, 4>::from_iter(buffers))?;
            sorted
        } else if len <= get_max_merged_len(steps.device().capabilities(), keys, total) {
            merge_sort(steps, &task, &unsorted)?
        } else {
            radix::sort(steps, &task, unsorted)?
        };
        Ok([sorted.keys].into_iter().chain(sorted.indices).collect())
    }
}

/// The longest row that one workgroup merges, when there are `total` keys in all.
fn get_max_merged_len(capabilities: &Capabilities, keys: Keys, total: u32) -> u32 {
    let capacity = capabilities.limits.workgroup_memory / (keys.bytes() * 33) * 32;
    let preferred =
        if total > MIN_RADIX_KEYS { TuningProfile::new(capabilities).primitives.max_merged_row_len } else { u32::MAX };
    preferred.min(4 * get_max_threads(capabilities)).min(1 << capacity.ilog2())
}

fn get_max_threads(capabilities: &Capabilities) -> u32 {
    1 << capabilities.limits.max_workgroup_size().min(1024).ilog2()
}

fn merge_sort(steps: &mut dyn StepBuilder, task: &SortTask, unsorted: &SortBuffers) -> Result<SortBuffers> {
    let capacity = task.len.next_power_of_two().max(256);
    let threads = capacity.min(get_max_threads(steps.device().capabilities()));
    let ([key_bits, is_float], [key, order]) = (task.keys.constants(), task.keys.files());
    let template = KernelTemplate {
        function: if task.with_indices { "argsort_short_rows" } else { "sort_short_rows" },
        threads,
        constants: &[key_bits, is_float, ("ITEMS", capacity / threads)],
        files: &[key, order, include_str!("parameters.wgsl"), include_str!("short_rows.wgsl")],
    };
    let (sorted, immediates) = (task.allocate(steps)?, task.keys.immediates(&[task.rows, task.len]));
    template.launch(
        steps,
        &task.bindings(unsorted, Some(&sorted)),
        &immediates,
        task.rows.div_ceil(capacity / task.len),
    )?;
    Ok(sorted)
}
