//! Flush throttling, which starts work promptly and preserves batching.
//!
//! A flush costs as much as twenty launches on wgpu, and on CUDA it splits launches that could run as a graph. So a
//! start soon after an expensive flush is deferred to a timer, which flushes when the burst pauses.

use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::timeline::State;
use super::{Queue, wake};
use crate::Result;
use crate::backend::RawQueue;

/// A flush that takes less than this is never deferred.
const CHEAP_FLUSH_DURATION: Duration = Duration::from_micros(2);
/// A start within this time of an expensive flush is part of a burst.
const BURST_WINDOW: Duration = Duration::from_millis(1);
const TICK_INTERVAL: Duration = Duration::from_micros(400);
/// The ticks after which a pending flush runs even if the burst has not paused.
const MAX_PENDING_TICKS: u32 = 8;
/// The ticks with no pending flush after which the timer stops.
const MAX_IDLE_TICKS: u32 = 50;

type FlushFunction = fn(&mut (dyn RawQueue + 'static)) -> Result<()>;

#[derive(Default)]
pub(super) struct FlushThrottle {
    /// The sequence number of the last command that is known to have been flushed.
    flushed_sequence: u64,
    /// Whether a start has been deferred since that flush.
    is_flush_pending: bool,
    burst_until: Option<Instant>,
    has_timer: bool,
}

impl FlushThrottle {
    pub fn reset_timer(&mut self) {
        (self.is_flush_pending, self.has_timer) = (false, false);
    }

    pub fn record_flush(&mut self, sequence: u64) {
        (self.flushed_sequence, self.is_flush_pending) = (sequence, false);
    }
}

impl State {
    fn flush_with(&mut self, flush: FlushFunction) -> Result<()> {
        let start = Instant::now();
        let flushed = flush(self.raw());
        let end = Instant::now();
        self.throttle.burst_until = (end - start > CHEAP_FLUSH_DURATION).then(|| end + BURST_WINDOW);
        self.throttle.record_flush(self.submitted);
        flushed
    }
}

impl Queue {
    /// Starts any work that the backend is batching.
    pub fn flush(&self) -> Result<()> {
        self.flush_with(self.timeline().state.lock(), RawQueue::flush)?;
        self.context().failures.take_unreported()
    }

    /// Starts the work submitted so far: immediately, or within a few milliseconds while a burst is being batched.
    pub fn start(&self) -> Result<()> {
        let mut state = self.timeline().state.lock();
        if state.throttle.is_flush_pending || state.throttle.flushed_sequence == state.submitted {
            return Ok(());
        }
        let throttle = &mut state.throttle;
        if throttle.burst_until.is_some_and(|until| Instant::now() < until)
            && (throttle.has_timer || self.spawn_timer())
        {
            (throttle.is_flush_pending, throttle.has_timer) = (true, true);
            return Ok(());
        }
        self.flush_with(state, RawQueue::start)
    }

    fn flush_with(&self, mut state: MutexGuard<'_, State>, flush: FlushFunction) -> Result<()> {
        state.flush_with(flush).map_err(|error| {
            self.context().handle_lost_batch(self.timeline(), state, &error);
            self.context().failures.take_unreported_or(error)
        })
    }

    fn spawn_timer(&self) -> bool {
        // The timer keeps neither the queue nor the device open, so that they close when their last handle is dropped.
        let (context, timeline) = (Arc::downgrade(self.context()), self.0.timeline.clone());
        let timer = move || {
            let (mut idle_ticks, mut pending_ticks, mut last_submitted) = (0, 0, 0);
            loop {
                sleep(TICK_INTERVAL);
                // A child of `fork` could not use a queue that was locked.
                if crate::fork::is_in_progress() {
                    continue;
                }
                let Some(_exit_guard) = crate::exit::acquire_guard() else { return };
                let mut state = timeline.state.lock();
                let has_paused = std::mem::replace(&mut last_submitted, state.submitted) == state.submitted;
                let is_flush_pending = state.throttle.is_flush_pending && timeline.finished() < state.submitted;
                (idle_ticks, pending_ticks) =
                    if is_flush_pending { (0, pending_ticks + 1) } else { (idle_ticks + 1, 0) };
                if idle_ticks == MAX_IDLE_TICKS {
                    state.throttle.reset_timer();
                    return;
                }
                if is_flush_pending && (has_paused || pending_ticks >= MAX_PENDING_TICKS) {
                    pending_ticks = 0;
                    if let Err(error) = state.flush_with(RawQueue::start)
                        && let Some(context) = context.upgrade()
                    {
                        context.handle_lost_batch(&timeline, state, &error);
                    }
                }
            }
        };
        wake::spawn(timer).is_ok()
    }
}
