//! Checking mode: finds subscripts out of range, data races, and reads of workgroup memory that nothing has written.
//!
//! Lockstep hides races, since every run has the same order. So the checker ignores values, and tests whether a barrier
//! separates each access from the earlier ones.

use std::fmt::Write;

use naga::Barrier;
use triga_core::{Error, Result, error};

use super::address::get_index_bound;
use super::shadow::{AccessRecord, Conflict, Shadow};
use super::transfer::AccessPattern;
use super::{Batch, Interpreter, Launch, Sharing};
use crate::kernel::Kernel;
use crate::program::{Access, Instruction, Space, Width};

/// The kind of a memory access.
#[derive(Clone, Copy, PartialEq, Eq)]
enum AccessKind {
    Read,
    Write,
    Update,
}

impl AccessKind {
    fn as_verb(self) -> &'static str {
        match self {
            Self::Read => "reads",
            Self::Write => "writes",
            Self::Update => "updates",
        }
    }
}

/// The shadow of one binding or of workgroup memory.
struct ShadowMemory {
    shadow: Shadow,
    /// Log2 of the shadow's word size, which is the size of the smallest scalar that the kernel accesses in this
    /// memory.
    word_bits: u32,
}

/// When an invocation last passed each kind of barrier.
#[derive(Clone, Copy, Default)]
struct BarrierTimes {
    storage: u32,
    workgroup: u32,
    subgroup: u32,
}

/// The invocation of a lane, in the encoding of [`AccessRecord`].
#[derive(Clone, Copy)]
struct InvocationId {
    workgroup: u32,
    local_index: u32,
}

pub struct Checker {
    /// For each binding that is written.
    bindings: Vec<Option<ShadowMemory>>,
    workgroup_memory: ShadowMemory,
    time: u32,
    /// For each lane.
    barrier_times: Vec<BarrierTimes>,
    invocation_ids: Vec<InvocationId>,
}

impl Checker {
    pub fn new(kernel: &Kernel, launch: &Launch<'_>) -> Self {
        let create_shadow = |space| {
            let accesses = kernel.program.code.iter().filter_map(Instruction::access);
            let smallest = accesses.filter(|access| access.space == space).map(|access| access.size).min();
            ShadowMemory { shadow: Shadow::new(), word_bits: smallest.unwrap_or(4).ilog2() }
        };
        let bindings = launch.bindings.iter().zip(0..);
        let bindings =
            bindings.map(|(region, i)| (region.sharing == Sharing::Shared).then(|| create_shadow(Space::Binding(i))));
        Self {
            bindings: bindings.collect(),
            workgroup_memory: create_shadow(Space::Workgroup),
            time: 0,
            barrier_times: Vec::new(),
            invocation_ids: Vec::new(),
        }
    }

    pub fn begin_batch(&mut self, kernel: &Kernel, launch: &Launch<'_>, batch: Batch) {
        self.workgroup_memory.shadow = Shadow::new();
        self.time = 0;
        self.barrier_times.clear();
        self.barrier_times.resize(batch.workgroups * kernel.invocations, BarrierTimes::default());
        // The axes before the batch's own have one workgroup each, so its workgroups are counted one after another.
        let ([x, y, z], [columns, rows, _]) = (batch.first, launch.workgroups);
        let first = z.wrapping_mul(rows).wrapping_add(y).wrapping_mul(columns).wrapping_add(x);
        self.invocation_ids.clear();
        for workgroup in (1..=batch.workgroups as u32).map(|workgroup_number| first.wrapping_add(workgroup_number)) {
            self.invocation_ids
                .extend((0..kernel.invocations as u32).map(|local_index| InvocationId { workgroup, local_index }));
        }
    }

    fn create_record(&self, lane: usize, site: u32) -> AccessRecord {
        let InvocationId { workgroup, local_index } = self.invocation_ids[lane];
        AccessRecord { workgroup, local_index, time: self.time, site }
    }
}

impl Interpreter<'_> {
    /// Checks an instruction that is about to run. After an error, the launch finishes unchecked.
    #[cold]
    pub(super) fn check(&mut self, instruction: &Instruction) {
        let Some(mut checker) = self.checker.take() else { return };
        self.check_result = match instruction {
            Instruction::Load(access) => self.check_access(&mut checker, access, AccessKind::Read),
            Instruction::Store(access) => self.check_access(&mut checker, access, AccessKind::Write),
            Instruction::Atomic(atomic) => self.check_access(&mut checker, &atomic.access, AccessKind::Update),
            &Instruction::Barrier { orders, site } => self.pass_barrier(&mut checker, orders, site),
            _ => Ok(()),
        };
        self.checker = self.check_result.is_ok().then_some(checker);
    }

    fn pass_barrier(&self, checker: &mut Checker, orders: Barrier, site: u32) -> Result<()> {
        checker.time = checker.time.saturating_add(1);
        let whole_workgroup = orders.intersects(Barrier::STORAGE | Barrier::WORK_GROUP);
        for lane in self.active.lanes() {
            let barrier_times = &mut checker.barrier_times[lane];
            let times = [&mut barrier_times.storage, &mut barrier_times.workgroup, &mut barrier_times.subgroup];
            for (time, kind) in times.into_iter().zip([Barrier::STORAGE, Barrier::WORK_GROUP, Barrier::SUB_GROUP]) {
                if orders.contains(kind) {
                    *time = checker.time;
                }
            }
        }
        let divergent_lane = (1..checker.barrier_times.len()).find(|&lane| {
            self.active.contains(lane) != self.active.contains(lane - 1)
                && !lane.is_multiple_of(self.kernel.invocations)
        });
        let Some(lane) = divergent_lane.filter(|_| whole_workgroup) else { return Ok(()) };
        let (active, inactive) = if self.active.contains(lane) { (lane, lane - 1) } else { (lane - 1, lane) };
        let [active, inactive] = [active, inactive].map(|lane| checker.create_record(lane, site));
        let advice = format!("{} does not; move the barrier out of the branch", self.format_invocation(inactive));
        Err(self.format_report("a barrier that only part of a workgroup reaches", &[(active, "waits")], &advice))
    }

    fn check_access(&self, checker: &mut Checker, access: &Access, access_kind: AccessKind) -> Result<()> {
        let create_out_of_range_error = |checker: &Checker, lane| {
            self.create_out_of_range_error(access, lane, checker.create_record(lane, access.site), access_kind)
        };
        let has_shadow = match access.space {
            Space::Table(_) if self.kernel.allows_out_of_range => return Ok(()),
            Space::Table(_) => {
                let mut lanes =
                    self.active.lanes().take(if self.has_uniform_subscripts(access) { 1 } else { usize::MAX });
                let out_of_range_lane = lanes.find(|&lane| self.get_lane_offset(access, lane).is_none());
                return out_of_range_lane.map_or(Ok(()), |lane| Err(create_out_of_range_error(checker, lane)));
            }
            Space::Binding(binding) => checker.bindings[binding as usize].is_some() && !access.atomic,
            Space::Workgroup => true,
            Space::Immediates => false,
        };
        let (addresses, mut outcome) = (self.resolve_addresses(access).0, Ok(()));
        addresses.visit(&self.active, &mut |pattern| {
            if !has_shadow && matches!(pattern, AccessPattern::Strided(_)) {
                return;
            }
            pattern.for_each(|lane, address| match address {
                _ if outcome.is_err() => {}
                Some(address) if has_shadow => {
                    outcome = self.check_race(checker, access, access_kind, lane, addresses.get_region_offset(address));
                }
                None if self.active.contains(lane) && !self.kernel.allows_out_of_range => {
                    outcome = Err(create_out_of_range_error(checker, lane))
                }
                _ => {}
            });
        });
        outcome
    }

    /// Checks the access of `lane`, at byte offset `start` in writable memory, against the earlier accesses.
    #[inline(never)]
    fn check_race(
        &self,
        checker: &mut Checker,
        access: &Access,
        access_kind: AccessKind,
        lane: usize,
        start: usize,
    ) -> Result<()> {
        let (current, barrier_times) = (checker.create_record(lane, access.site), checker.barrier_times[lane]);
        let (shadow_memory, barrier) = match access.space {
            Space::Binding(binding) => (checker.bindings[binding as usize].as_mut(), barrier_times.storage),
            _ => (Some(&mut checker.workgroup_memory), barrier_times.workgroup),
        };
        let Some(ShadowMemory { shadow, word_bits }) = shadow_memory else { return Ok(()) };
        let subgroup = |record: AccessRecord| record.local_index as usize / self.kernel.subgroup_size;
        let races = |earlier: AccessRecord| {
            let ordered = || {
                earlier.local_index == current.local_index
                    || earlier.time < barrier
                    || earlier.time < barrier_times.subgroup && subgroup(earlier) == subgroup(current)
            };
            earlier.is_recorded() && (earlier.workgroup != current.workgroup || !ordered())
        };
        let must_be_written = access.space == Space::Workgroup && !self.kernel.zeroes_workgroup_memory;
        let end = start + usize::from(access.size) * access.values.len();
        for word in start >> *word_bits..end >> *word_bits {
            if must_be_written && access_kind != AccessKind::Write && !shadow.last_write(word).is_recorded() {
                return Err(self.create_uninitialized_read_error(access, lane, current, access_kind));
            }
            shadow.reserve_word(word, access_kind != AccessKind::Read)?;
            let outcome = match access_kind {
                AccessKind::Read if access.atomic => Ok(()),
                AccessKind::Read => shadow.read(word, current, races),
                _ if access.atomic => {
                    shadow.write_atomically(word, current);
                    Ok(())
                }
                _ => shadow.write(word, current, races),
            };
            outcome.map_err(|conflict| self.create_race_error(access, lane, current, access_kind, conflict))?;
        }
        Ok(())
    }

    /// Formats the variable of `access`, with the run-time subscripts of `lane`.
    fn format_variable(&self, access: &Access, lane: usize) -> String {
        let name = &self.kernel.program.sites[access.site as usize].variable;
        let name = if name.is_empty() { "a value".into() } else { format!("`{name}`") };
        let subscripts = access.indices.iter().map(|index| {
            match (self.registers.get(index.value, lane, index.width), index.signed, index.width) {
                (bits, true, Width::Single) => (bits as i32).to_string(),
                (bits, true, Width::Double) => (bits as i64).to_string(),
                (bits, false, _) => bits.to_string(),
            }
        });
        match &subscripts.collect::<Vec<_>>()[..] {
            [] => name,
            [index] => format!("{name} at index {index}"),
            indices => format!("{name} at indices {}", indices.join(", ")),
        }
    }

    #[cold]
    fn create_out_of_range_error(
        &self,
        access: &Access,
        lane: usize,
        current: AccessRecord,
        access_kind: AccessKind,
    ) -> Error {
        let mut indices = access.indices.iter();
        let index = indices
            .find(|index| self.registers.get(index.value, lane, index.width) >= get_index_bound(index, self.registers));
        let length = index.map_or(0, |index| self.registers.get(index.length, lane, Width::Double));
        let problem =
            format!("an access out of range: {}, where the length is {length}", self.format_variable(access, lane));
        self.format_report(&problem, &[(current, access_kind.as_verb())], "compare the index with the length first")
    }

    #[cold]
    fn create_uninitialized_read_error(
        &self,
        access: &Access,
        lane: usize,
        current: AccessRecord,
        access_kind: AccessKind,
    ) -> Error {
        let problem =
            format!("a read of workgroup memory that nothing has written: {}", self.format_variable(access, lane));
        self.format_report(
            &problem,
            &[(current, access_kind.as_verb())],
            "an unchecked kernel's workgroup memory does not start at zero",
        )
    }

    #[cold]
    fn create_race_error(
        &self,
        access: &Access,
        lane: usize,
        current: AccessRecord,
        access_kind: AccessKind,
        conflict: Conflict,
    ) -> Error {
        let advice = match access.space {
            _ if conflict.earlier.workgroup != current.workgroup => {
                "no barrier orders two workgroups; use atomics, another element or another launch"
            }
            _ if conflict.wrote && access_kind == AccessKind::Write && conflict.earlier.site == current.site => {
                "let one invocation write each element, or use atomics"
            }
            Space::Workgroup => "put a `workgroupBarrier()` between the two",
            _ => "put a `storageBarrier()` between the two",
        };
        let earlier = (conflict.earlier, if conflict.wrote { AccessKind::Write } else { AccessKind::Read }.as_verb());
        self.format_report(
            &format!("a data race on {}", self.format_variable(access, lane)),
            &[earlier, (current, access_kind.as_verb())],
            advice,
        )
    }

    fn format_invocation(&self, record: AccessRecord) -> String {
        let unflatten = |index: u32, [x, y, _]: [u32; 3]| [index % x, index / x % y, index / x / y];
        let local = unflatten(record.local_index, self.kernel.workgroup_size);
        let workgroup = unflatten(record.workgroup.wrapping_sub(1), self.launch.workgroups);
        format!("invocation {local:?} of workgroup {workgroup:?}")
    }

    fn format_report(&self, problem: &str, accesses: &[(AccessRecord, &str)], advice: &str) -> Error {
        let source = self.kernel.source.as_deref().unwrap_or_default();
        let mut report_lines = String::new();
        for &(record, access_kind) in accesses {
            let line = self.kernel.program.sites[record.site as usize].span.location(source).line_number;
            let text = source.lines().nth(line as usize - 1).unwrap_or_default().trim();
            _ = writeln!(
                report_lines,
                "  {} {access_kind} at {}:{line}: {text}",
                self.format_invocation(record),
                self.kernel.file
            );
        }
        error!(Check, "kernel `{}` has {problem}\n{report_lines}  {advice}", self.kernel.name)
    }
}
