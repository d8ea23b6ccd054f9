//! The progress of each queue.
//!
//! Commands have sequence numbers, and a fence is created only when a command's status is queried. No thread holds the
//! locks of two timelines, or holds one while it waits.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use parking_lot::Mutex;

use super::throttle::FlushThrottle;
use super::wake::Wakers;
use super::{SubmissionIndex, SubmissionIndices};
use crate::backend::{RawFence, RawQueue};
use crate::context::Context;
use crate::fork::{LostQueue, force_unlock};
use crate::profile::PendingRecord;
use crate::{DeviceType, Error, ErrorKind, Result, interrupt};

/// The commands between two checkpoints.
pub(super) const CHECKPOINT_LOAD: u64 = 256;
/// The number of checkpoints by which submission may run ahead of the device.
const MAX_PENDING_CHECKPOINTS: usize = 8;
/// The same limit on a GPU if waits are interruptible. NVIDIA's drivers block, uninterruptibly, at about 1,000
/// commands.
const MAX_PENDING_CHECKPOINTS_INTERRUPTIBLE_GPU: usize = 2;

pub(crate) struct Timeline {
    pub index: u32,
    finished: AtomicU64,
    pub state: Mutex<State>,
    pub(super) wakers: Mutex<Wakers>,
}

#[derive(Default)]
pub(crate) struct State {
    fences: VecDeque<Fence>,
    /// Profiled commands whose timestamps have not been read.
    pub unfinished: VecDeque<PendingRecord>,
    /// `None` once the queue has been dropped, when all its commands have finished.
    raw: Option<Box<dyn RawQueue>>,
    pub(super) submitted: u64,
    pub launches: u64,
    pub(super) throttle: FlushThrottle,
    /// The commands since the last checkpoint, with large uploads counted as several.
    pub(super) load: u64,
    checkpoints: VecDeque<u64>,
    /// For each other queue, the sequence number that this queue already waits for.
    awaited: Vec<u64>,
    awaited_since_fence: SubmissionIndices,
    pub(super) awaited_since_command: SubmissionIndices,
}

#[derive(Clone)]
pub(super) struct Fence {
    sequence: u64,
    pub raw: Arc<dyn RawFence>,
    /// The work in other queues that the fence is ordered after.
    after: SubmissionIndices,
}

impl State {
    #[inline]
    pub(super) fn raw(&mut self) -> &mut dyn RawQueue {
        self.raw.as_deref_mut().expect("a closed queue has no unfinished work to query")
    }

    /// The first fence at or after `sequence`, which is created if there is none.
    fn get_fence_after(&mut self, sequence: u64) -> Result<&Fence> {
        let position = self.fences.partition_point(|fence| fence.sequence < sequence);
        if position == self.fences.len() {
            let raw = self.raw().fence()?;
            self.throttle.record_flush(self.submitted);
            self.fences.push_back(Fence { sequence: self.submitted, raw, after: take(&mut self.awaited_since_fence) });
        }
        Ok(&self.fences[position])
    }

    fn has_awaited(&self, stamp: SubmissionIndex) -> bool {
        self.awaited.get(stamp.queue as usize).is_some_and(|&sequence| sequence >= stamp.sequence)
    }
}

impl Timeline {
    pub fn new(index: u32, raw: Box<dyn RawQueue>) -> Self {
        let state = Mutex::new(State { raw: Some(raw), ..State::default() });
        Self { index, finished: AtomicU64::new(0), state, wakers: Mutex::default() }
    }

    /// Takes `raw` as the timeline's queue if the timeline is closed, and returns whether it did.
    pub fn reopen(&self, raw: &mut Option<Box<dyn RawQueue>>) -> bool {
        let mut state = self.state.lock();
        let is_closed = state.raw.is_none();
        if is_closed {
            state.raw = raw.take();
            state.awaited.clear();
        }
        is_closed
    }

    /// The last sequence number that is known to have finished.
    pub fn finished(&self) -> u64 {
        self.finished.load(Acquire)
    }

    pub fn stamp(&self, sequence: u64) -> SubmissionIndex {
        SubmissionIndex { queue: self.index, sequence }
    }

    pub fn last_submitted(&self) -> SubmissionIndex {
        self.stamp(self.state.lock().submitted)
    }

    /// Returns a new position after all work so far, including work that the owner of an adopted queue has enqueued.
    pub fn insert_marker(&self) -> SubmissionIndex {
        let mut state = self.state.lock();
        state.submitted += u64::from(state.raw.is_some());
        self.stamp(state.submitted)
    }

    /// Whether all work is known to have finished, and no thread holds the timeline's locks. Never blocks.
    pub fn is_idle(&self) -> bool {
        !self.wakers.is_locked() && self.state.try_lock().is_some_and(|state| self.finished() >= state.submitted)
    }

    /// Resets the state of the flush timer and the waker thread in a child of `fork`, where they do not exist.
    pub fn reset_helper_threads(&self) {
        self.state.lock().throttle.reset_timer();
        std::mem::forget(take(&mut *self.wakers.lock()));
    }

    /// Leaks the backend's queue, and marks every command as finished, so that no wait blocks.
    ///
    /// # Safety
    ///
    /// As for [`Context::abandon`].
    pub unsafe fn abandon(&self, error: &Error) {
        // SAFETY: guaranteed by the caller.
        unsafe {
            force_unlock(&self.state);
            self.state.data_ptr().write(State { raw: Some(Box::new(LostQueue(error.clone()))), ..State::default() });
        }
        self.finished.store(u64::MAX / 2, Release);
    }

    fn mark_finished(&self, sequence: u64) {
        let mut state = self.state.lock();
        self.finished.fetch_max(sequence, AcqRel);
        state.fences.pop_front_if(|fence| fence.sequence <= sequence);
    }
}

impl Context {
    /// Whether all of `stamps` are known to have finished, without querying the driver.
    pub fn are_finished(&self, stamps: &[SubmissionIndex]) -> bool {
        stamps.iter().all(|stamp| self.timeline(stamp.queue).finished() >= stamp.sequence)
    }

    /// Whether all of `stamps` have finished. Never blocks.
    pub fn poll_all(&self, stamps: &[SubmissionIndex]) -> Result<bool> {
        stamps.iter().try_fold(true, |all, stamp| Ok(all && self.poll(&self.timeline(stamp.queue), stamp.sequence)?))
    }

    pub fn wait_for_all(&self, stamps: &[SubmissionIndex]) -> Result<()> {
        stamps.iter().try_for_each(|stamp| self.wait(&self.timeline(stamp.queue), stamp.sequence))
    }

    /// Whether the command at `sequence` has finished, successfully or not. An error means that its status is unknown.
    pub fn poll(&self, timeline: &Timeline, sequence: u64) -> Result<bool> {
        // The lock may be held for the whole duration of a driver's submit call.
        if timeline.state.is_locked() {
            return Ok(timeline.finished() >= sequence);
        }
        self.start(timeline, sequence)
    }

    /// Starts the command at `sequence`, updates the queue's progress, and returns whether the command has finished.
    pub fn start(&self, timeline: &Timeline, sequence: u64) -> Result<bool> {
        self.process_fences(timeline, sequence, &mut |fence| fence.is_reached())
    }

    /// Blocks until the command at `sequence` has finished, successfully or not. An error means that its status is
    /// unknown, or that the wait was interrupted.
    pub fn wait(&self, timeline: &Timeline, sequence: u64) -> Result<()> {
        let mut wait = interrupt::Wait::default();
        let has_finished = self.process_fences(timeline, sequence, &mut |fence| wait.wait_for_fence(fence))?;
        if has_finished { Ok(()) } else { Err(interrupt::make_error()) }
    }

    /// As [`wait`](Self::wait), for a caller that cannot fail. Returns false if it was interrupted.
    pub fn wait_unless_interrupted(&self, timeline: &Timeline, sequence: u64) -> bool {
        match self.wait(timeline, sequence) {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::Interrupted => return false,
            Err(error) => {
                self.failures.defer(error);
                self.wait_deferring_error(timeline, sequence);
            }
        }
        true
    }

    /// Drops `item` after waiting for the commands in `until`, or later if the wait is interrupted.
    pub fn drop_after(&self, item: impl Send + 'static, until: SubmissionIndices) {
        if !until.iter().all(|stamp| self.wait_unless_interrupted(&self.timeline(stamp.queue), stamp.sequence)) {
            self.retire(Box::new(item), until);
        }
    }

    /// Blocks until the command at `sequence` can no longer access memory, and defers any error. A queue that fails
    /// twice to create a fence is considered stopped.
    pub fn wait_deferring_error(&self, timeline: &Timeline, sequence: u64) {
        let wait = || self.process_fences(timeline, sequence, &mut |fence| fence.wait().map(|()| true));
        if let Err(error) = wait() {
            self.failures.defer(error);
            if wait().is_err() {
                timeline.mark_finished(sequence);
            }
        }
    }

    /// Processes fences in order, because any of them may report a failure.
    fn process_fences(
        &self,
        timeline: &Timeline,
        sequence: u64,
        reached: &mut dyn FnMut(&dyn RawFence) -> Result<bool>,
    ) -> Result<bool> {
        self.fence(timeline, sequence)?;
        while timeline.finished() < sequence {
            let Some(fence) = timeline.state.lock().fences.front().cloned() else { continue };
            match reached(&*fence.raw) {
                Ok(false) => return Ok(false),
                Ok(true) => {
                    // The commands in `fence.after` have finished, but a failure among them poisons this work too.
                    self.wait_for_all(&fence.after)?;
                    timeline.mark_finished(fence.sequence);
                }
                Err(error) => {
                    let _guard = self.failures.fence_failure_lock.lock();
                    if timeline.finished() < fence.sequence {
                        self.fail_unfinished(&error);
                    }
                    timeline.mark_finished(fence.sequence);
                }
            }
        }
        Ok(true)
    }

    /// A fence at or after the command at `sequence`. `None` if the command is known to have finished.
    pub(super) fn fence(&self, timeline: &Timeline, sequence: u64) -> Result<Option<Fence>> {
        let mut state = timeline.state.lock();
        if timeline.finished() >= sequence {
            return Ok(None);
        }
        state.get_fence_after(sequence).cloned().map(Some).map_err(|error| {
            self.handle_lost_batch(timeline, state, &error);
            self.failures.take_unreported_or(error)
        })
    }

    /// Makes the later commands of `timeline` wait until `stamp` has finished.
    pub(crate) fn order_after(&self, timeline: &Timeline, stamp: SubmissionIndex) -> Result<()> {
        if stamp.queue == timeline.index || stamp.sequence == 0 || timeline.state.lock().has_awaited(stamp) {
            return Ok(());
        }
        let Some(fence) = self.fence(&self.timeline(stamp.queue), stamp.sequence)? else { return Ok(()) };
        let mut state = timeline.state.lock();
        state.raw().wait_for(&fence.raw)?;
        let other = stamp.queue as usize;
        if state.awaited.len() <= other {
            state.awaited.resize(other + 1, 0);
        }
        state.awaited[other] = state.awaited[other].max(fence.sequence);
        insert_latest(&mut state.awaited_since_fence, SubmissionIndex { sequence: fence.sequence, ..stamp });
        insert_latest(&mut state.awaited_since_command, stamp);
        Ok(())
    }

    /// Bounds the queued work: creates a fence, and waits for the oldest checkpoint if too many are outstanding.
    #[cold]
    pub(super) fn checkpoint(&self, timeline: &Timeline, sequence: u64) {
        let is_interruptible_gpu = interrupt::get_hooks().is_some() && self.raw.info().device_type != DeviceType::Cpu;
        let limit =
            if is_interruptible_gpu { MAX_PENDING_CHECKPOINTS_INTERRUPTIBLE_GPU } else { MAX_PENDING_CHECKPOINTS };
        let oldest_checkpoint = {
            let checkpoints = &mut timeline.state.lock().checkpoints;
            checkpoints.push_back(sequence);
            if checkpoints.len() > limit { checkpoints.pop_front() } else { None }
        };
        // If the wait is interrupted, the submission has succeeded, and the next checkpoint restores the bound.
        let mut wait = interrupt::Wait::for_capacity();
        let wait_for_oldest =
            |_| self.process_fences(timeline, oldest_checkpoint.unwrap_or(0), &mut |fence| wait.wait_for_fence(fence));
        if let Err(error) = self.start(timeline, sequence).and_then(wait_for_oldest) {
            self.failures.defer(error);
        }
        self.free_retired_resources();
    }

    /// Waits until the queue is idle, and delivers all its records.
    pub fn drain(&self, timeline: &Timeline) {
        self.wait_deferring_error(timeline, timeline.last_submitted().sequence);
        self.collect_timings(timeline);
    }

    /// Drains a queue and releases it.
    pub fn close(&self, timeline: &Timeline) {
        loop {
            self.drain(timeline);
            let mut state = timeline.state.lock();
            // Another thread may have called `insert_marker` meanwhile, while synchronizing the device.
            if timeline.finished() >= state.submitted {
                state.fences.clear();
                state.raw = None;
                return;
            }
        }
    }
}

fn insert_latest(stamps: &mut SubmissionIndices, stamp: SubmissionIndex) {
    match stamps.iter_mut().find(|earlier| earlier.queue == stamp.queue) {
        Some(earlier) => earlier.sequence = earlier.sequence.max(stamp.sequence),
        None => stamps.push(stamp),
    }
}
