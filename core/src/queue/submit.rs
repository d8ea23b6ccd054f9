//! The single path by which commands reach a backend.

use std::mem::take;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::timeline::CHECKPOINT_LOAD;
use super::{Access, Queue};
use crate::backend::{Command, RawTimer, Span};
use crate::profile::{Call, PendingRecord, Scope, Work};
use crate::{Result, exit};

/// An upload that the backend copies counts as one more command for each multiple of this size, towards the queue's
/// bound.
const BYTES_PER_LOAD: u64 = 128 << 10;

/// The timing and profiling options of a command.
#[derive(Clone, Copy)]
pub(crate) struct SubmitOptions {
    /// Whether the caller requested timestamps.
    pub timed: bool,
    pub record_kind: ProfileRecordKind,
}

/// How a profile shows a command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ProfileRecordKind {
    /// As a user operation.
    Operation,
    /// As a user operation, under an id that its internal records already refer to.
    Parent(u64),
    /// As internal work for the operation with this id.
    Internal(u64),
    Unrecorded,
}

impl SubmitOptions {
    pub const DEFAULT: Self = Self { timed: false, record_kind: ProfileRecordKind::Operation };
    pub const TIMED: Self = Self { timed: true, record_kind: ProfileRecordKind::Operation };
    pub const UNRECORDED: Self = Self { timed: false, record_kind: ProfileRecordKind::Unrecorded };

    pub fn without_recording(self) -> Self {
        Self { timed: self.timed, ..Self::UNRECORDED }
    }

    /// Returns the options for internal work that this operation causes.
    pub fn for_part(&mut self, queue: &Queue) -> Self {
        if self.record_kind == ProfileRecordKind::Operation {
            self.record_kind = if queue.is_recorded(*self) {
                ProfileRecordKind::Parent(Call::next_id())
            } else {
                ProfileRecordKind::Unrecorded
            };
        }
        Self {
            timed: false,
            record_kind: if let ProfileRecordKind::Parent(id) = self.record_kind {
                ProfileRecordKind::Internal(id)
            } else {
                self.record_kind
            },
        }
    }
}

/// Returns a command's description for profiles. It is called only while a profile is running.
pub(crate) type Describe<'a> = &'a dyn Fn() -> (Work, Scope);

/// The result of a submission.
pub(crate) struct Submission {
    pub sequence: u64,
    pub timing: Option<Timing>,
}

/// The measurement of one command, or of a sequence of commands.
#[derive(Clone)]
pub(crate) struct Timing {
    first: Arc<Timer>,
    last: Option<Arc<Timer>>,
}

struct Timer {
    raw: Box<dyn RawTimer>,
    span: OnceLock<Result<Span>>,
}

impl Timer {
    fn span(&self) -> Result<Span> {
        self.span.get_or_init(|| self.raw.span()).clone()
    }
}

impl Timing {
    /// Returns a timing from the start of `self` to the end of `last`.
    pub fn extend_to(self, last: Self) -> Self {
        Self { first: self.first, last: Some(last.last.unwrap_or(last.first)) }
    }

    /// The measured error bound of the [span](Self::span), which must have been read.
    pub fn get_error(&self) -> Duration {
        self.last.iter().fold(self.first.raw.get_error(), |error, last| error.max(last.raw.get_error()))
    }

    /// When the work ran. The work must have finished.
    pub fn span(&self) -> Result<Span> {
        let first = self.first.span()?;
        let Some(last) = &self.last else { return Ok(first) };
        let last = last.span()?;
        Ok(Span { start: first.start, duration: (last.start + last.duration).saturating_duration_since(first.start) })
    }
}

impl Queue {
    /// Enqueues `command`, ordered after conflicting work in other queues.
    ///
    /// # Safety
    ///
    /// As for [`RawQueue::submit`](crate::backend::RawQueue::submit), and `accesses` lists all memory that `command`
    /// accesses.
    pub(crate) unsafe fn enqueue(
        &self,
        command: &Command<'_>,
        accesses: &[Access<'_>],
        options: SubmitOptions,
        describe: Describe<'_>,
    ) -> Result<Submission> {
        let (context, timeline) = (self.context(), self.timeline());
        self.order_after_conflicts(accesses)?;
        let call = self.is_recorded(options).then(|| Call::new(describe(), options.record_kind));

        exit::register_current_thread();
        let mut state = timeline.state.lock();
        // Under the lock, so that the exit handler sees every command that was accepted.
        if exit::is_other_thread_exiting() {
            drop(state);
            return Err(exit::reject_thread());
        }
        if context.failures.has_any() {
            context.failures.check_inputs_not_poisoned(accesses)?;
        }
        crate::ensure!(
            !accesses.iter().any(|access| access.uses.is_revoked()),
            Argument,
            "the memory was borrowed, and the borrow has ended; submit launches and use loans before releasing it"
        );
        let timing = if options.timed || call.is_some() {
            // SAFETY: guaranteed by the caller.
            let raw = unsafe { state.raw().submit_timed(command) }?;
            Some(Timing { first: Arc::new(Timer { raw, span: OnceLock::new() }), last: None })
        } else {
            // SAFETY: guaranteed by the caller.
            unsafe { state.raw().submit(command) }?;
            None
        };
        state.submitted += 1;
        let stamp = timeline.stamp(state.submitted);
        accesses.iter().for_each(|access| access.record(stamp));
        if let (Some(call), Some(timing)) = (call, &timing) {
            let after = take(&mut state.awaited_since_command);
            state.unfinished.push_back(PendingRecord {
                call,
                returned: Instant::now(),
                stamp,
                after,
                timing: timing.clone(),
            });
        }
        state.launches += u64::from(matches!(command, Command::Launch(_) | Command::Library(..)));
        state.load += match command {
            Command::Write { target, .. } => 1 + target.size / BYTES_PER_LOAD,
            _ => 1,
        };
        if state.load >= CHECKPOINT_LOAD {
            state.load = 0;
            drop(state);
            context.checkpoint(timeline, stamp.sequence);
        }
        Ok(Submission { sequence: stamp.sequence, timing })
    }

    /// Enqueues a no-op command that profiles omit.
    pub(crate) fn enqueue_marker(&self, accesses: &[Access<'_>], options: SubmitOptions) -> Result<Submission> {
        // SAFETY: a marker accesses no memory.
        unsafe {
            self.enqueue(&Command::Marker, accesses, options.without_recording(), &|| {
                unreachable!("the command is not recorded")
            })
        }
    }

    /// Reads the queue's clock.
    pub(super) fn read_clock(&self) -> Result<(u64, Timing)> {
        let submission = self.enqueue_marker(&[], SubmitOptions::TIMED)?;
        Ok((submission.sequence, submission.timing.expect("the marker is timed")))
    }

    /// Runs an operation of several commands, timed and recorded as one operation with those commands as internal
    /// records.
    pub(crate) fn enqueue_composite(
        &self,
        accesses: &[Access<'_>],
        mut options: SubmitOptions,
        describe: Describe<'_>,
        parts: &mut dyn FnMut(SubmitOptions) -> Result<Submission>,
    ) -> Result<Submission> {
        let part = options.for_part(self);
        let call = matches!(options.record_kind, ProfileRecordKind::Parent(_))
            .then(|| Call::new(describe(), options.record_kind));
        if !options.timed && call.is_none() {
            return parts(part);
        }
        self.order_after_conflicts(accesses)?;
        let after = take(&mut self.timeline().state.lock().awaited_since_command);
        let (_, start) = self.read_clock()?;
        parts(part)?;
        let (sequence, end) = self.read_clock()?;
        let timing = start.extend_to(end);
        if let Some(call) = call {
            let stamp = self.timeline().stamp(sequence);
            let unfinished = PendingRecord { call, returned: Instant::now(), stamp, after, timing: timing.clone() };
            let all = &mut self.timeline().state.lock().unfinished;
            all.insert(all.partition_point(|earlier| earlier.stamp.sequence < sequence), unfinished);
        }
        Ok(Submission { sequence, timing: Some(timing) })
    }

    #[inline]
    fn is_recorded(&self, options: SubmitOptions) -> bool {
        self.context().recorder.is_enabled() && options.record_kind != ProfileRecordKind::Unrecorded
    }

    /// Orders later commands after the work of other queues that conflicts with `accesses`.
    #[inline]
    fn order_after_conflicts(&self, accesses: &[Access<'_>]) -> Result<()> {
        let timeline = self.timeline();
        for access in accesses {
            if timeline.index != 0 || access.uses.is_multi_queue() {
                access.conflicts().into_iter().try_for_each(|stamp| self.context().order_after(timeline, stamp))?;
            }
        }
        Ok(())
    }
}
