//! A compiled kernel, and the distribution of a launch across threads.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use triga_core::shader::Shader;
use triga_core::{Result, ensure};

use crate::interpreter::{self, Batch, Launch, Registers};
use crate::program::{CHUNK, Instruction, MAX_LANES, Program, Space};
use crate::{Options, lower, threads};

/// The maximum size in bytes of one thread's register file.
const MAX_REGISTER_BYTES: usize = 1 << 30;

/// The step count (instructions times invocations) below which a launch runs on one thread.
const MIN_PARALLEL_STEPS: u64 = 1 << 18;

/// How a kernel accesses a binding.
pub struct Binding {
    pub name: String,
    pub writable: bool,
    /// The size of the widest scalar that the kernel accesses.
    pub alignment: usize,
}

pub struct Kernel {
    pub name: String,
    pub program: Program,
    pub bindings: Vec<Binding>,
    pub workgroup_size: [u32; 3],
    /// The invocations in a workgroup.
    pub invocations: usize,
    pub subgroup_size: usize,
    pub zeroes_workgroup_memory: bool,
    /// Whether checking mode allows out-of-range accesses.
    pub allows_out_of_range: bool,
    /// The WGSL source for error reports. `Some` only in checking mode.
    pub source: Option<String>,
    pub file: String,
    /// The maximum number of workgroups in a batch.
    batch_size: usize,
    has_loops: bool,
}

impl Kernel {
    pub fn compile(shader: &Shader, options: &Options) -> Result<Self> {
        let program = lower::lower(shader, &options.capabilities, options.check)?;
        let invocations =
            shader.workgroup_size.iter().fold(1, |product: usize, &extent| product.saturating_mul(extent as usize));
        ensure!(
            (1..=MAX_LANES).contains(&invocations),
            Limit,
            "kernel `{}` has {invocations} invocations in a workgroup, and the host backend runs 1 to {MAX_LANES}",
            shader.name
        );
        ensure!(
            Registers::get_required_bytes(&program, invocations) <= MAX_REGISTER_BYTES,
            Limit,
            "kernel `{}` has {} private scalars in each of {invocations} invocations, which is more than the host \
             backend holds; use a smaller workgroup, or a buffer",
            shader.name,
            program.register_count - program.invariant_count
        );
        let mut bindings: Vec<_> = (shader.bindings.iter())
            .map(|binding| Binding { name: binding.name.clone(), writable: binding.writable, alignment: 1 })
            .collect();
        for access in program.code.iter().filter_map(Instruction::access) {
            if let Space::Binding(binding) = access.space {
                let alignment = &mut bindings[binding as usize].alignment;
                *alignment = (*alignment).max(access.size.into());
            }
        }
        let subgroup_size = options.capabilities.subgroup_size.map_or(CHUNK, |size| size as usize);
        Ok(Self {
            name: shader.name.clone(),
            bindings,
            workgroup_size: shader.workgroup_size,
            invocations,
            subgroup_size,
            zeroes_workgroup_memory: shader.checked,
            allows_out_of_range: shader.checked && options.allow_out_of_range,
            source: options.check.then(|| shader.source.clone()),
            file: shader.file.clone(),
            batch_size: choose_batch_size(&program, shader.workgroup_size, subgroup_size),
            has_loops: program.code.iter().any(|instruction| matches!(instruction, Instruction::Repeat(_))),
            program,
        })
    }

    fn count_steps(&self, workgroups: [u32; 3]) -> u64 {
        let per_workgroup = (self.invocations * self.program.code.len()) as u64;
        workgroups.iter().fold(per_workgroup, |steps, &count| steps.saturating_mul(count.into()))
    }

    /// Whether a launch is guaranteed to take less time than waking a thread.
    pub fn should_run_inline(&self, workgroups: [u32; 3]) -> bool {
        !self.has_loops && self.count_steps(workgroups) < MIN_PARALLEL_STEPS
    }

    /// Runs `launch` to completion.
    ///
    /// # Safety
    ///
    /// As for [`interpreter::run`].
    pub unsafe fn run(&self, launch: &Launch<'_>) -> Result<()> {
        let is_single_threaded = self.source.is_some() || self.should_run_inline(launch.workgroups);
        let threads = if is_single_threaded { 1 } else { threads::get_thread_count() };
        let grid = Grid::new(launch.workgroups, self.batch_size, threads);
        let threads = threads.min(grid.batch_count.try_into().unwrap_or(usize::MAX));
        if threads <= 1 {
            // SAFETY: guaranteed by the caller.
            return unsafe {
                interpreter::run(self, launch, grid.batch_size, &mut (0..grid.batch_count).map(|i| grid.get_batch(i)))
            };
        }
        // Running threads claim batches in order, so a workgroup can wait for any earlier one. Long claims improve
        // locality, and shorten towards the end to balance the load.
        let next = AtomicU64::new(0);
        let max_claim_length = if self.program.may_spin { 1 } else { 256 };
        let claim = || {
            let length =
                (grid.batch_count.saturating_sub(next.load(Relaxed)) / (4 * threads as u64)).clamp(1, max_claim_length);
            let first = next.fetch_add(length, Relaxed);
            (first < grid.batch_count).then(|| first..grid.batch_count.min(first + length))
        };
        let failure = OnceLock::new();
        threads::run_on_threads(threads, &|| {
            let mut batches = std::iter::from_fn(claim).flatten().map(|i| grid.get_batch(i));
            // SAFETY: guaranteed by the caller.
            if let Err(error) = unsafe { interpreter::run(self, launch, grid.batch_size, &mut batches) } {
                _ = failure.set(error);
            }
        });
        // A thread that could not allocate its registers has left all the batches to the others.
        failure.into_inner().filter(|_| next.load(Relaxed) < grid.batch_count).map_or(Ok(()), Err)
    }
}

/// Returns the largest workgroup count whose registers fit in the L1 cache, or 1 where lockstep across workgroups is
/// harmful.
fn choose_batch_size(program: &Program, workgroup_size: [u32; 3], subgroup_size: usize) -> usize {
    let invocations = workgroup_size.iter().product::<u32>() as usize;
    let has_subgroups = program.code.iter().any(|instruction| matches!(instruction, Instruction::Subgroup { .. }));
    // A spinning workgroup would block the one that it waits for. Subgroups start at multiples of their size.
    if program.may_spin || has_subgroups && !invocations.is_multiple_of(subgroup_size) {
        return 1;
    }
    // The ids of a batch are affine only if it has one workgroup, or workgroups of one row.
    if invocations > workgroup_size[0] as usize && invocations >= 128 {
        return 1;
    }
    let lanes = match program.register_count - program.invariant_count {
        ..=16 => MAX_LANES,
        17..=64 => MAX_LANES / 2,
        65..=4096 => MAX_LANES / 4,
        _ => CHUNK,
    };
    (lanes / invocations).min((1 << 20) / program.workgroup_memory.max(1)).max(1)
}

/// A grid, split into batches along its first axis that has more than one workgroup.
struct Grid {
    workgroups: [u32; 3],
    axis: usize,
    batch_size: usize,
    /// The number of batches along `axis`.
    batches_per_row: u64,
    batch_count: u64,
}

impl Grid {
    fn new(workgroups: [u32; 3], max_batch_size: usize, threads: usize) -> Self {
        let axis = workgroups.iter().position(|&count| count != 1).unwrap_or(0);
        let row_count = workgroups[axis + 1..].iter().map(|&count| u64::from(count)).product::<u64>();
        let axis_length = u64::from(workgroups[axis]);
        let workgroups_per_thread = axis_length.saturating_mul(row_count).div_ceil(threads as u64);
        let batch_size = (max_batch_size as u64).min(axis_length).min(workgroups_per_thread).max(1);
        let batches_per_row = axis_length.div_ceil(batch_size);
        Self {
            workgroups,
            axis,
            batch_size: batch_size as usize,
            batches_per_row,
            batch_count: batches_per_row.saturating_mul(row_count),
        }
    }

    fn get_batch(&self, index: u64) -> Batch {
        let mut first = [0; 3];
        let mut row = index / self.batches_per_row;
        first[self.axis] = (index % self.batches_per_row) as u32 * self.batch_size as u32;
        for (id, &count) in first.iter_mut().zip(&self.workgroups).skip(self.axis + 1) {
            (*id, row) = ((row % u64::from(count)) as u32, row / u64::from(count));
        }
        let workgroups = self.batch_size.min((self.workgroups[self.axis] - first[self.axis]) as usize);
        Batch { first, axis: self.axis, workgroups }
    }
}
