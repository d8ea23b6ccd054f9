//! Tracks the last commands that accessed a memory block.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;
use smallvec::SmallVec;

/// A position in one of a device's queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SubmissionIndex {
    /// The queue's [id](crate::Queue::id).
    pub queue: u32,
    /// The sequence number in that queue, which increases with each command.
    pub sequence: u64,
}

pub(crate) type SubmissionIndices = SmallVec<SubmissionIndex, 2>;

/// How a command accesses a memory block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AccessMode {
    Read,
    /// Writes part of the block, or may read it first.
    Update,
    /// Replaces the whole block.
    Overwrite,
}

#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub uses: &'a UsageTracker,
    pub mode: AccessMode,
}

/// The last use in each queue, and the last write.
///
/// Memory that only the default queue uses takes no lock. Relaxed atomics suffice, because the synchronization that
/// orders two conflicting submissions for their caller orders these accesses too.
#[derive(Default)]
pub(crate) struct UsageTracker {
    used: AtomicU64,
    written: AtomicU64,
    is_multi_queue: AtomicBool,
    is_revoked: AtomicBool,
    other_queues: Mutex<OtherQueueUses>,
}

#[derive(Default)]
struct OtherQueueUses {
    used: Vec<SubmissionIndex>,
    written: Option<SubmissionIndex>,
}

impl UsageTracker {
    #[inline]
    pub fn access(&self, mode: AccessMode) -> Access<'_> {
        Access { uses: self, mode }
    }

    /// Whether a queue other than the default one has used the memory.
    #[inline]
    pub fn is_multi_queue(&self) -> bool {
        self.is_multi_queue.load(Relaxed)
    }

    /// Makes every later command on the memory an error.
    pub fn revoke(&self) {
        self.is_revoked.store(true, Relaxed);
    }

    #[inline]
    pub fn is_revoked(&self) -> bool {
        self.is_revoked.load(Relaxed)
    }

    pub fn last_uses(&self) -> SubmissionIndices {
        let mut stamps = SubmissionIndices::new();
        stamps.push(SubmissionIndex { queue: 0, sequence: self.used.load(Relaxed) });
        if self.is_multi_queue() {
            stamps.extend_from_slice_copy(&self.other_queues.lock().used);
        }
        stamps
    }

    pub fn last_write(&self) -> SubmissionIndex {
        let other_queues = if self.is_multi_queue() { self.other_queues.lock().written } else { None };
        other_queues.unwrap_or(SubmissionIndex { queue: 0, sequence: self.written.load(Relaxed) })
    }

    /// Discards the last write. The next write is still ordered after every use.
    #[inline]
    pub fn discard_contents(&mut self) {
        *self.written.get_mut() = 0;
        self.other_queues.get_mut().written = None;
    }
}

impl Access<'_> {
    /// The commands that this access must be ordered after.
    pub fn conflicts(self) -> SubmissionIndices {
        match self.mode {
            AccessMode::Read => [self.uses.last_write()].into(),
            AccessMode::Update | AccessMode::Overwrite => self.uses.last_uses(),
        }
    }

    /// Records that the command at `stamp` makes this access. The caller holds that queue's lock.
    #[inline]
    pub fn record(self, stamp: SubmissionIndex) {
        let (uses, writes) = (self.uses, self.mode != AccessMode::Read);
        if stamp.queue != 0 {
            return self.record_in_other_queue(stamp);
        }
        uses.used.store(stamp.sequence, Relaxed);
        if writes {
            uses.written.store(stamp.sequence, Relaxed);
            if uses.is_multi_queue() {
                uses.other_queues.lock().written = None;
            }
        }
    }

    fn record_in_other_queue(self, stamp: SubmissionIndex) {
        self.uses.is_multi_queue.store(true, Relaxed);
        let mut other_queues = self.uses.other_queues.lock();
        other_queues.used.retain(|earlier| earlier.queue != stamp.queue);
        other_queues.used.push(stamp);
        if self.mode != AccessMode::Read {
            other_queues.written = Some(stamp);
        }
    }
}
