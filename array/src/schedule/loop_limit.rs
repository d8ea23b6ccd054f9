//! Keeps kernels within `Limits::loop_iterations`, past which a driver ends an invocation's loops without an error.

use triga_core::{DType, prelude};

use super::launch_config::LaunchConfig;
use super::lower::{FusionBoundary, LowerResult, Lowering};
use super::program::{Instruction, InstructionData, KernelKind};
use crate::ir::{Function, Size};

/// Upper bounds for one thread: the items that it scans, the times that it applies a scan's operator, and the times
/// that it applies a reduction's operator to the accumulators of its group.
const MAX_SCAN_ITEMS: u64 = 64;
const MAX_SCAN_COMBINES: u64 = 168;
const MAX_GROUP_COMBINES: u64 = 64;
/// Iterations reserved for loops that a backend adds.
const RESERVED_ITERATIONS: u64 = 32;
/// The limit on instructions with loops in one kernel. lavapipe takes seconds to compile twice as many, and minutes for
/// more.
const MAX_LOOPING_INSTRUCTIONS: usize = 16;

/// The maximum number of loop iterations in one application of `function` to elements of `dtype`.
pub fn count_iterations(function: &Function, dtype: DType) -> u64 {
    match function {
        Function::Op(op) if op.is_expensive() => prelude::count_loop_iterations(&op.wgsl(dtype, &["a", "b"])),
        Function::Custom(custom) => prelude::count_loop_iterations(&custom.wgsl()),
        _ => 0,
    }
}

fn count_instruction_iterations(data: &InstructionData) -> u64 {
    match (&data.instruction, data.dtype) {
        (
            Instruction::Apply { function, .. }
            | Instruction::Reduce { function, .. }
            | Instruction::Scan { function, .. },
            Some(dtype),
        ) => count_iterations(function, dtype),
        _ => 0,
    }
}

impl Lowering<'_> {
    /// Rejects a program in which a thread could exceed the device's limit, or that has too many loops. The boundary is
    /// the node with the most iterations that fits in a separate kernel.
    pub fn check_loop_iterations(&self) -> LowerResult<()> {
        let Some(limit) = self.graph.capabilities.limits.loop_iterations.map(u64::from) else { return Ok(()) };
        let iteration_counts: Vec<u64> = self.program.instructions.iter().map(count_instruction_iterations).collect();
        let count_loops = |counts: &[u64]| counts.iter().filter(|&&count| count > 0).count();
        if count_loops(&iteration_counts) == 0 {
            return Ok(());
        }
        let exceeds_limit = self.count_thread_iterations(&iteration_counts) > limit;
        if !exceeds_limit && count_loops(&iteration_counts) <= MAX_LOOPING_INSTRUCTIONS {
            return Ok(());
        }
        let mut best_candidate = None;
        for visit in self.visits.iter().filter(|visit| self.can_materialize(visit.node)) {
            let counts = &iteration_counts[visit.first_instruction..][..visit.instruction_count];
            let iteration_count: u64 = counts.iter().sum();
            // A thread of a map computes up to four elements.
            let fits_kernel = iteration_count <= limit / 4 && count_loops(counts) <= MAX_LOOPING_INSTRUCTIONS;
            if iteration_count > 0 {
                best_candidate =
                    best_candidate.max(Some((fits_kernel, iteration_count, visit.instruction_count, visit.node)));
            }
        }
        match best_candidate {
            Some((.., node_index)) => Err(FusionBoundary::Materialize(node_index)),
            None if exceeds_limit => Err(FusionBoundary::TooManyIterations(limit)),
            None => Ok(()),
        }
    }

    /// The maximum number of iterations that one thread runs, from the `iteration_counts` of the instructions.
    fn count_thread_iterations(&self, iteration_counts: &[u64]) -> Size {
        let program = &self.program;
        let (item_count, combine_count, pass_count) = if let KernelKind::Scan(_) = program.kind {
            (Size::from(MAX_SCAN_ITEMS), Size::from(MAX_SCAN_COMBINES), 2)
        } else {
            let config = LaunchConfig::new(program, self.graph);
            // Invocations in lockstep also run each other's remainder loops.
            let item_count = config.count_thread_items() + (config.unroll_factor - 1);
            let rereads_items = program.kind != KernelKind::Map && program.rereads_items();
            let pass_count = if rereads_items { program.group_passes().len() as u64 + 1 } else { 1 };
            (item_count, item_count + MAX_GROUP_COMBINES, pass_count)
        };
        let is_reduction = matches!(program.kind, KernelKind::Reduce(_) | KernelKind::Partial(_));
        let (mut per_thread, mut per_item, mut per_combine) = (RESERVED_ITERATIONS + pass_count, pass_count, 0);
        for (id, data) in program.iter_live() {
            if data.instruction.is_reduction_or_scan() {
                per_combine += iteration_counts[id] + 2;
            } else if is_reduction && data.axes & program.item_axes == 0 {
                per_thread += iteration_counts[id];
            } else {
                per_item += iteration_counts[id] * pass_count;
            }
        }
        item_count * per_item + combine_count * per_combine + per_thread
    }
}
