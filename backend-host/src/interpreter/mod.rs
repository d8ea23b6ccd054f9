//! Runs a program on a batch of workgroups, with all their invocations in lockstep.
//!
//! Lanes that branch forward wait at their target, and the interpreter always continues with the lanes at the lowest
//! position. So lanes reconverge as early as possible, and a whole workgroup reaches a barrier together, which makes
//! barriers free.

mod access;
mod address;
mod affine;
mod check;
mod mask;
mod registers;
mod shadow;
mod shuffle;
mod subgroup;
mod transfer;

use std::cell::RefCell;
use std::sync::atomic::{Ordering, fence};

use naga::Barrier;
use triga_core::Result;

pub use self::address::MemoryRegion;
use self::affine::{Affine, Rows};
use self::check::Checker;
use self::mask::Mask;
pub use self::registers::Registers;
use self::registers::{Arena, RegisterRepr};
pub use self::transfer::Sharing;
use crate::kernel::Kernel;
use crate::program::{Input, Instruction, Reg, Target, Width};

/// The arguments of a kernel.
pub struct Launch<'a> {
    pub bindings: &'a [MemoryRegion],
    pub immediates: &'a [u64],
    pub workgroups: [u32; 3],
}

// SAFETY: a region's `Sharing` determines how it is accessed, and a binding that is written is `Shared`.
unsafe impl Sync for Launch<'_> {}

/// Workgroups that are adjacent along one axis of the grid.
#[derive(Clone, Copy, Default)]
pub struct Batch {
    pub first: [u32; 3],
    pub axis: usize,
    pub workgroups: usize,
}

/// Lanes that have branched forward, and their target.
struct WaitingLanes {
    at: Target,
    lanes: Mask,
}

/// The memory that a thread keeps from one launch to the next.
#[derive(Default)]
struct Workspace {
    registers: Registers,
    workgroup_memory: Arena,
    waiting: Vec<WaitingLanes>,
}

/// The maximum size in bytes of a register file that is kept between launches.
const MAX_CACHED_REGISTER_BYTES: usize = 16 << 20;

/// The number of loop iterations between yields, in a kernel that may spin on another thread.
const YIELD_INTERVAL: u32 = 256;

/// Runs batches of at most `workgroups` workgroups on this thread. Fails in checking mode, or when out of
/// memory before it takes a batch.
///
/// # Safety
///
/// The memory regions of `launch` are valid, aligned for `kernel`, and accessed elsewhere only as their `Sharing`
/// allows.
pub unsafe fn run(
    kernel: &Kernel,
    launch: &Launch<'_>,
    workgroups: usize,
    batches: &mut dyn Iterator<Item = Batch>,
) -> Result<()> {
    thread_local!(static WORKSPACE: RefCell<Workspace> = RefCell::default());
    // A thread that is exiting has no workspace any more.
    let mut workspace = WORKSPACE.try_with(RefCell::take).unwrap_or_default();
    let program = &kernel.program;
    workspace.registers.prepare(program, workgroups * kernel.invocations)?;
    let mut interpreter = Interpreter {
        kernel,
        launch,
        registers: &mut workspace.registers,
        workgroup_memory: workspace.workgroup_memory.reserve(workgroups * program.workgroup_memory)?,
        waiting: &mut workspace.waiting,
        active: Mask::EMPTY,
        batch: Batch::default(),
        checker: kernel.source.is_some().then(|| Box::new(Checker::new(kernel, launch))),
        check_result: Ok(()),
        iteration_count: 0,
    };
    interpreter.execute(&program.setup);
    batches.for_each(|batch| interpreter.run_batch(batch));
    let check_result = interpreter.check_result;
    if workspace.registers.arena.size() <= MAX_CACHED_REGISTER_BYTES {
        _ = WORKSPACE.try_with(|cached| cached.replace(workspace));
    }
    check_result
}

struct Interpreter<'a> {
    kernel: &'a Kernel,
    launch: &'a Launch<'a>,
    registers: &'a mut Registers,
    /// The workgroup memory of all workgroups in the batch.
    workgroup_memory: *mut u8,
    /// Sorted by descending target, so the nearest is last.
    waiting: &'a mut Vec<WaitingLanes>,
    active: Mask,
    batch: Batch,
    /// In checking mode, until the first error.
    checker: Option<Box<Checker>>,
    check_result: Result<()>,
    iteration_count: u32,
}

impl Interpreter<'_> {
    fn run_batch(&mut self, batch: Batch) {
        let kernel = self.kernel;
        let lanes = batch.workgroups * kernel.invocations;
        let length = if kernel.workgroup_size[0] > 1 { kernel.workgroup_size[0] as usize } else { lanes };
        self.registers.rows = Rows { length, count: lanes / length };
        (self.batch, self.active) = (batch, Mask::from_lane_count(lanes));
        if kernel.zeroes_workgroup_memory {
            // SAFETY: the memory has been reserved for the largest batch.
            unsafe { self.workgroup_memory.write_bytes(0, batch.workgroups * kernel.program.workgroup_memory) };
        }
        if let Some(checker) = &mut self.checker {
            checker.begin_batch(kernel, self.launch, batch);
        }
        self.execute(&kernel.program.code);
    }

    fn execute(&mut self, code: &[Instruction]) {
        let mut position = 0;
        while let Some(instruction) = code.get(position) {
            position += 1;
            if self.checker.is_some() {
                self.check(instruction);
            }
            match *instruction {
                Instruction::Compute { op, out, ref args } => self.registers.compute(op, out, args, &self.active),
                Instruction::Copy { out, source, width } => self.registers.copy(out, source, width, &self.active),
                Instruction::Assign { variable, value, width, until, last_use } => {
                    self.assign(variable, value, width, until, last_use);
                }
                Instruction::Input { out, input } => self.read_input(out, input),
                Instruction::Length { out, binding, start, stride } => {
                    let bytes = self.launch.bindings[binding as usize].size.saturating_sub(start as usize);
                    self.registers.set(out, RegisterRepr::Uniform(bytes as u64 / u64::from(stride)));
                }
                Instruction::Load(ref access) => self.load(access),
                Instruction::Store(ref access) => self.store(access),
                Instruction::Atomic(ref atomic) => self.execute_atomic(atomic),
                Instruction::Subgroup { operation, out, args, width } => {
                    self.execute_subgroup_op(operation, out, args, width)
                }
                Instruction::Barrier { orders, .. } if orders.contains(Barrier::STORAGE) => fence(Ordering::SeqCst),
                Instruction::Barrier { .. } => {}
                Instruction::Branch { condition, when, target } => {
                    position = self.execute_branch(condition, when, target).unwrap_or(position);
                }
                Instruction::Jump(target) => position = self.execute_jump(target),
                Instruction::Repeat(start) => {
                    position = start as usize + 1;
                    self.iteration_count = self.iteration_count.wrapping_add(1);
                    if self.kernel.program.may_spin && self.iteration_count.is_multiple_of(YIELD_INTERVAL) {
                        std::thread::yield_now();
                    }
                }
                Instruction::Label(label) => {
                    if let Some(waiting) = self.waiting.pop_if(|waiting| waiting.at == label) {
                        self.active.add(&waiting.lanes);
                    }
                }
            }
        }
    }

    /// Sets `variable`. Inactive lanes are overwritten too, which preserves a compact representation, unless waiting
    /// lanes may still read it.
    #[inline]
    fn assign(&mut self, variable: Reg, value: Reg, width: Width, until: Target, last_use: bool) {
        match self.waiting.last() {
            Some(waiting) if waiting.at <= until => self.registers.blend(variable, value, width, &self.active),
            _ if last_use => self.registers.move_register(variable, value),
            _ => self.registers.copy(variable, value, width, &self.active),
        }
    }

    /// Branches, and returns the next position if all active lanes take the branch.
    #[inline]
    fn execute_branch(&mut self, condition: Reg, when: bool, target: Target) -> Option<usize> {
        if let RegisterRepr::Uniform(bits) = self.registers.get_repr(condition) {
            return ((bits != 0) == when).then(|| self.execute_jump(target));
        }
        let taken = self.registers.split_lanes(condition, when, &mut self.active);
        if self.active.is_empty() {
            self.active = taken;
            return Some(self.execute_jump(target));
        }
        if !taken.is_empty() {
            self.suspend_lanes(taken, target);
        }
        None
    }

    /// Jumps forward in all active lanes, and returns the next position.
    #[inline]
    fn execute_jump(&mut self, target: Target) -> usize {
        match self.waiting.pop_if(|waiting| waiting.at < target) {
            Some(earlier) => {
                self.suspend_lanes(self.active, target);
                self.active = earlier.lanes;
                earlier.at as usize
            }
            None => target as usize,
        }
    }

    fn suspend_lanes(&mut self, lanes: Mask, target: Target) {
        match self.waiting.binary_search_by(|waiting| target.cmp(&waiting.at)) {
            Ok(index) => self.waiting[index].lanes.add(&lanes),
            Err(index) => self.waiting.insert(index, WaitingLanes { at: target, lanes }),
        }
    }

    fn read_input(&mut self, out: Reg, input: Input) {
        let (invocations, rows, batch) = (self.kernel.invocations, self.registers.rows, self.batch);
        // The value is `base + local_step * local index + workgroup_step * workgroup`.
        let (base, local_step, workgroup_step) = match input {
            Input::LocalIndex => (0, u32::from(invocations > 1), 0),
            Input::WorkgroupId { axis } => {
                (batch.first[axis], 0, u32::from(axis == batch.axis && batch.workgroups > 1))
            }
            Input::Workgroups { axis } => (self.launch.workgroups[axis], 0, 0),
        };
        let affine = match () {
            _ if local_step == 0 && workgroup_step == 0 => Affine::constant(base),
            _ if invocations == rows.length => Affine { base, step: local_step, row_step: workgroup_step },
            _ if batch.workgroups == 1 => Affine { base, step: local_step, row_step: local_step * rows.length as u32 },
            _ if invocations == 1 => Affine { base, step: workgroup_step, row_step: 0 },
            _ => {
                // SAFETY: a register has storage for every lane of the batch.
                let lanes =
                    unsafe { std::slice::from_raw_parts_mut(self.registers.overwrite_lanes(out).cast(), rows.lanes()) };
                for (lanes, workgroup) in lanes.chunks_mut(invocations).zip(0..) {
                    lanes
                        .iter_mut()
                        .zip(0..)
                        .for_each(|(lane, local)| *lane = base + local_step * local + workgroup_step * workgroup);
                }
                return;
            }
        };
        self.registers.set(out, affine.into());
    }
}
