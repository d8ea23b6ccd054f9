//! Converts timed commands into records, for every running profile.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Instant;

use parking_lot::Mutex;

use super::{MemorySample, Profile, Record, Scope, SubmissionIndex, Thread, Work};
use crate::Result;
use crate::context::Context;
use crate::fork::force_unlock;
use crate::queue::{ProfileRecordKind, SubmissionIndices, Timeline, Timing};

/// The host-side data of an operation.
pub(crate) struct Call {
    pub id: u64,
    pub parent: Option<u64>,
    pub work: Work,
    pub scope: Scope,
    pub thread: Thread,
    pub submit: Instant,
}

impl Call {
    pub fn new((work, scope): (Work, Scope), record_kind: ProfileRecordKind) -> Self {
        let id = if let ProfileRecordKind::Parent(id) = record_kind { id } else { Self::next_id() };
        let parent = if let ProfileRecordKind::Internal(parent) = record_kind { Some(parent) } else { None };
        Self { id, parent, work, scope, thread: get_current_thread(), submit: Instant::now() }
    }

    pub fn next_id() -> u64 {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        NEXT_ID.fetch_add(1, Relaxed)
    }

    /// Converts the call to a record, as if its work ran on the host.
    fn into_record(self, device: u32, returned: Instant) -> Record {
        let Self { id, parent, work, scope, thread, submit } = self;
        let (stamp, after, start, end) = (None, Vec::new(), submit, returned);
        Record { id, parent, work, scope, device, stamp, after, thread, submit, returned, start, end }
    }
}

fn get_current_thread() -> Thread {
    static NEXT_ID: AtomicU32 = AtomicU32::new(1);
    thread_local!(static CURRENT_THREAD: OnceCell<Thread> = const { OnceCell::new() });
    let new = || Thread { id: NEXT_ID.fetch_add(1, Relaxed), name: std::thread::current().name().map(Arc::from) };
    // A destructor may submit work while the thread is terminating.
    CURRENT_THREAD.try_with(|cell| cell.get_or_init(new).clone()).unwrap_or(Thread { id: 0, name: None })
}

/// A recorded command whose timestamps cannot be read yet.
pub(crate) struct PendingRecord {
    pub call: Call,
    pub returned: Instant,
    pub stamp: SubmissionIndex,
    pub after: SubmissionIndices,
    pub timing: Timing,
}

/// A profile that is being recorded, possibly by several devices.
pub(super) type Sink = Arc<Mutex<Profile>>;

#[derive(Default)]
pub(crate) struct Recorder {
    is_enabled: AtomicBool,
    sinks: Mutex<Vec<Sink>>,
}

impl Recorder {
    #[inline]
    pub fn is_enabled(&self) -> bool {
        self.is_enabled.load(Relaxed)
    }

    pub fn is_locked(&self) -> bool {
        self.sinks.is_locked()
    }

    /// # Safety
    ///
    /// As for [`Context::abandon`].
    pub unsafe fn abandon(&self) {
        // SAFETY: guaranteed by the caller.
        unsafe {
            force_unlock(&self.sinks);
            self.sinks.data_ptr().write(Vec::new());
        }
        self.is_enabled.store(false, Relaxed);
    }

    pub(super) fn attach(&self, sink: Sink) {
        let mut sinks = self.sinks.lock();
        sinks.push(sink);
        self.is_enabled.store(true, Relaxed);
    }

    pub(super) fn detach(&self, sink: &Sink) {
        let mut sinks = self.sinks.lock();
        sinks.retain(|other| !Arc::ptr_eq(other, sink));
        self.is_enabled.store(!sinks.is_empty(), Relaxed);
    }
}

fn deliver_record(sinks: &[Sink], record: Record) {
    if let Some((last, others)) = sinks.split_last() {
        others.iter().for_each(|sink| sink.lock().add_record(record.clone()));
        last.lock().add_record(record);
    }
}

impl Context {
    /// Records work that this thread has just run on the host.
    pub fn record_on_host(&self, call: Call) {
        deliver_record(&self.recorder.sinks.lock(), call.into_record(self.id, Instant::now()));
    }

    /// Waits for the recorded commands, and delivers their records. A queue with no recorded commands is not waited
    /// for.
    pub(super) fn collect_records(&self) -> Result<()> {
        let mut outcome = Ok(());
        for timeline in self.timelines() {
            let last_stamp = timeline.state.lock().unfinished.back().map(|command| command.stamp);
            if let Some(stamp) = last_stamp {
                outcome = outcome.and_then(|()| self.wait(&timeline, stamp.sequence));
            }
            self.collect_timings(&timeline);
        }
        outcome
    }

    /// Reads the timestamps of a queue's finished commands, and delivers their records.
    pub fn collect_timings(&self, timeline: &Timeline) {
        // The lock keeps a profile from ending while another thread holds some of its records.
        let sinks = self.recorder.sinks.lock();
        let finished: Vec<_> = {
            let unfinished = &mut timeline.state.lock().unfinished;
            let count = unfinished.partition_point(|command| command.stamp.sequence <= timeline.finished());
            unfinished.drain(..count).collect()
        };
        for PendingRecord { call, returned, stamp, after, timing } in finished {
            if sinks.is_empty() || self.failures.find_error(stamp).is_some() {
                // A profile of all devices reports the failures of the active devices.
                sinks.iter().for_each(|sink| sink.lock().mark_active(self.id));
                continue;
            }
            match timing.span() {
                Ok(span) => {
                    let error = timing.get_error();
                    if error > self.capabilities.clock.error {
                        sinks.iter().for_each(|sink| sink.lock().raise_clock_error(self.id, error));
                    }
                    let (stamp, after, start, end) =
                        (Some(stamp), after.into_vec(), span.start, span.start + span.duration);
                    deliver_record(&sinks, Record { stamp, after, start, end, ..call.into_record(self.id, returned) });
                }
                Err(error) => self.failures.defer(error),
            }
        }
    }

    #[inline]
    pub fn sample_memory(&self) {
        if self.recorder.is_enabled() {
            self.record_memory();
        }
    }

    fn record_memory(&self) {
        let (sinks, usage) = (self.recorder.sinks.lock(), self.pool.usage());
        let sample = MemorySample { device: self.id, time: Instant::now(), in_use: usage.in_use, idle: usage.idle };
        sinks.iter().for_each(|sink| sink.lock().add_sample(sample));
    }
}
