//! Failures that are detected after the call that caused them has returned.
//!
//! A driver does not report which command failed. So all work that was unfinished at the time counts as failed, and its
//! outputs are poisoned until they are overwritten. All other memory on the device stays usable.

use std::ops::RangeInclusive;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::{Mutex, MutexGuard};

use super::timeline::State;
use super::{Access, AccessMode, SubmissionIndex, Timeline};
use crate::context::Context;
use crate::fork::force_unlock;
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Failures {
    has_any: AtomicBool,
    failure_state: Mutex<FailureState>,
    /// The error of every call, in a child of `fork` that cannot use the device.
    fatal: OnceLock<Error>,
    /// Held while a failed fence is handled, since several threads may observe the failure at once.
    pub(super) fence_failure_lock: Mutex<()>,
}

#[derive(Default)]
struct FailureState {
    unreported: Option<Error>,
    poisoned: Vec<PoisonedRange>,
}

struct PoisonedRange {
    queue: u32,
    sequences: RangeInclusive<u64>,
    error: Error,
}

impl Failures {
    #[inline]
    pub fn has_any(&self) -> bool {
        self.has_any.load(Acquire)
    }

    #[inline]
    pub fn check_not_fatal(&self) -> Result<()> {
        self.fatal.get().cloned().map_or(Ok(()), Err)
    }

    /// # Safety
    ///
    /// As for [`Context::abandon`].
    pub unsafe fn abandon(&self, error: &Error) {
        // SAFETY: guaranteed by the caller.
        unsafe {
            force_unlock(&self.failure_state);
            self.failure_state.data_ptr().write(FailureState::default());
        }
        _ = self.fatal.set(error.clone());
        self.has_any.store(true, Release);
    }

    /// Stores `error` for the next call to report.
    pub fn defer(&self, error: Error) {
        self.failure_state.lock().unreported.get_or_insert(error);
        self.has_any.store(true, Release);
    }

    /// Returns the error that has not been reported yet, if any.
    #[inline]
    pub fn take_unreported(&self) -> Result<()> {
        if !self.has_any() {
            return Ok(());
        }
        self.check_not_fatal()?;
        self.failure_state.lock().unreported.take().map_or(Ok(()), Err)
    }

    /// Returns the first unreported error, or `error` if there is none.
    pub(super) fn take_unreported_or(&self, error: Error) -> Error {
        self.take_unreported().err().unwrap_or(error)
    }

    /// Marks the unfinished commands of `timeline` up to `last` as failed.
    fn poison(&self, timeline: &Timeline, last: u64, error: &Error) {
        let (queue, first) = (timeline.index, timeline.finished() + 1);
        let poisoned = &mut self.failure_state.lock().poisoned;
        match poisoned.iter_mut().rfind(|earlier| earlier.queue == queue && earlier.sequences.end() + 1 >= first) {
            Some(PoisonedRange { sequences, .. }) => *sequences = *sequences.start()..=last.max(*sequences.end()),
            None if first <= last => {
                poisoned.push(PoisonedRange { queue, sequences: first..=last, error: error.clone() })
            }
            None => {}
        }
    }

    /// The error that poisoned the command at `stamp`, if any.
    pub fn find_error(&self, stamp: SubmissionIndex) -> Option<Error> {
        let covers =
            |poisoned: &&PoisonedRange| poisoned.queue == stamp.queue && poisoned.sequences.contains(&stamp.sequence);
        self.has_any().then(|| Some(self.failure_state.lock().poisoned.iter().find(covers)?.error.clone()))?
    }

    /// Returns any unreported error, or else the error that poisoned the command at `stamp`.
    pub fn check_status(&self, stamp: SubmissionIndex) -> Result<()> {
        self.take_unreported()?;
        self.find_error(stamp).map_or(Ok(()), Err)
    }

    /// Rejects a command that would read the output of failed work.
    #[cold]
    pub fn check_inputs_not_poisoned(&self, accesses: &[Access<'_>]) -> Result<()> {
        self.take_unreported()?;
        let mut inputs = accesses.iter().filter(|access| access.mode != AccessMode::Overwrite);
        inputs.try_for_each(|access| self.check_status(access.uses.last_write()))
    }
}

impl Context {
    /// Marks all unfinished work as failed. The caller must not hold a queue's lock.
    #[cold]
    pub(super) fn fail_unfinished(&self, error: &Error) {
        self.failures.defer(error.clone());
        self.poison_unfinished(error);
    }

    /// As [`fail_unfinished`](Self::fail_unfinished), for a failed flush, which may have lost the queue's batched
    /// commands.
    ///
    /// The failure is recorded before the queue is unlocked, since its next fence may be reached without an error.
    #[cold]
    pub(super) fn handle_lost_batch(&self, timeline: &Timeline, state: MutexGuard<'_, State>, error: &Error) {
        self.failures.defer(error.clone());
        self.failures.poison(timeline, state.submitted, error);
        drop(state);
        self.poison_unfinished(error);
    }

    fn poison_unfinished(&self, error: &Error) {
        for timeline in self.timelines() {
            self.failures.poison(&timeline, timeline.last_submitted().sequence, error);
        }
    }
}
