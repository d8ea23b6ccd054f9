//! Sums the rows of a sparse matrix, with bounded work per thread for any distribution of row lengths.
//!
//! Long rows are split into runs. A pass sums the runs, and if any row was split, its sums are the rows of another pass.

use smallvec::SmallVec;
use triga_core::{Capabilities, DType, Device, Result};

use crate::ir::{KernelSource, NodeRef, Op, Primitive, StepBuffer, StepBuffers, StepBuilder, TensorType};
use crate::schedule::TuningProfile;

const WORKGROUP_SIZE: u32 = 128;
/// The maximum number of terms that one thread adds.
const MAX_SERIAL_TERMS: u32 = 64;

/// One launch of `pass.wgsl`.
pub struct Pass {
    /// Where each run starts, and where the last one ends.
    starts: NodeRef,
    threads_per_run: u32,
}

/// The passes that sum rows which start at `offsets`.
#[track_caller]
pub fn plan_passes(device: &Device, mut offsets: Vec<u32>) -> Result<Vec<Pass>> {
    let mut passes = Vec::new();
    loop {
        let threads_per_run = choose_threads_per_run(device.capabilities(), &offsets);
        let (starts, first_runs) = split_rows(&offsets, threads_per_run * MAX_SERIAL_TERMS);
        let is_last = starts.len() == offsets.len();
        passes.push(Pass {
            starts: NodeRef::upload(device, DType::U32, &[starts.len()], bytemuck::cast_slice(&starts))?,
            threads_per_run,
        });
        if is_last {
            return Ok(passes);
        }
        offsets = first_runs;
    }
}

/// Enough threads to read an average row a few elements each.
fn choose_threads_per_run(capabilities: &Capabilities, offsets: &[u32]) -> u32 {
    let mean = offsets[offsets.len() - 1] / (offsets.len() as u32 - 1).max(1);
    1 << (mean / 4).clamp(1, TuningProfile::new(capabilities).primitives.max_threads_per_sparse_row).ilog2()
}

/// Splits rows into one or more runs of at most `max_len` terms. Returns the start offsets of the runs, and each row's
/// first run; both end with a total.
fn split_rows(offsets: &[u32], max_len: u32) -> (Vec<u32>, Vec<u32>) {
    let (mut starts, mut first_runs) = (Vec::with_capacity(offsets.len()), Vec::with_capacity(offsets.len()));
    for (row, &start) in offsets.iter().enumerate() {
        first_runs.push(starts.len() as u32);
        starts.push(start);
        starts.extend((start..*offsets.get(row + 1).unwrap_or(&start)).step_by(max_len as usize).skip(1));
    }
    (starts, first_runs)
}

/// The sum for each row. `passes` were planned for `values`, whose type is not packed. `vector` is not empty.
#[track_caller]
pub fn multiply(passes: &[Pass], values: NodeRef, columns: NodeRef, vector: NodeRef) -> NodeRef {
    let (dtype, max_column) = (values.dtype(), vector.len() as u32 - 1);
    let mut inputs = vec![values, columns, vector];
    for (index, Pass { starts, threads_per_run }) in passes.iter().enumerate() {
        let pass = SumRuns {
            dtype,
            is_first: index == 0,
            run_count: starts.len() as u32 - 1,
            threads_per_run: *threads_per_run,
            max_column,
        };
        inputs.insert(0, starts.clone());
        inputs = NodeRef::apply_primitive(starts.device(), pass, &inputs).into_vec();
    }
    inputs.swap_remove(0)
}

/// One pass. Its inputs are the starts of the runs, and then the matrix and the vector, or the last pass's sums.
struct SumRuns {
    dtype: DType,
    is_first: bool,
    run_count: u32,
    threads_per_run: u32,
    max_column: u32,
}

// SAFETY: `plan_passes` keeps the runs within the terms, columns are clamped to the vector, and only the sums are written.
unsafe impl Primitive for SumRuns {
    fn name(&self) -> &'static str {
        "csr_matvec"
    }

    fn infer_outputs(&self, _: &[NodeRef]) -> SmallVec<TensorType, 2> {
        [(self.dtype, [self.run_count as usize].into())].into()
    }

    fn lower(&self, steps: &mut dyn StepBuilder, inputs: &[StepBuffer]) -> Result<StepBuffers> {
        let Self { dtype, is_first, run_count, threads_per_run, max_column } = *self;
        let cache_key = &[dtype as u32, is_first.into()];
        let kernel = KernelSource { name: self.name(), cache_key, write_wgsl: &|| write_wgsl(dtype, is_first) };
        let sums = steps.allocate(u64::from(run_count) * dtype.size() as u64)?;
        let buffers: SmallVec<_, 5> = [&inputs[0], &sums].into_iter().chain(&inputs[1..]).collect();
        let workgroups = [run_count.div_ceil(WORKGROUP_SIZE / threads_per_run), 1, 1];
        steps.launch(&kernel, &buffers, bytemuck::bytes_of(&[run_count, threads_per_run, max_column]), workgroups)?;
        drop(buffers);
        Ok([sums].into())
    }
}

fn write_wgsl(dtype: DType, is_first: bool) -> String {
    let enable = if dtype.real() == DType::F64 { "enable wgpu_f64;" } else { "" };
    let [add, multiply] = [Op::Add, Op::Multiply]
        .map(|op| format!("fn {op}(a: Element, b: Element) -> Element {{ return {}; }}", op.wgsl(dtype, &["a", "b"])));
    let terms = if is_first { include_str!("products.wgsl") } else { include_str!("partial_sums.wgsl") };
    format!("{enable}\nalias Element = {};\n{add}\n{multiply}\n{terms}\n{}", dtype.wgsl(), include_str!("pass.wgsl"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn splits_long_rows_and_keeps_empty_rows() {
        assert_eq!(super::split_rows(&[0, 0, 9, 13], 4), (vec![0, 0, 4, 8, 9, 13], vec![0, 1, 4, 5]));
    }
}
