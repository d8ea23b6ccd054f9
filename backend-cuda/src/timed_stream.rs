//! A stream whose commands can be timed by events.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cudarc::driver::sys::CUstream;
use triga_core::Result;

use crate::clock::{Clock, Timer, Timestamp};
use crate::context::ContextGuard;
use crate::stream::Stream;

/// A timed command within this interval of the previous one reuses its end timestamp, which saves recording an event.
const TIMESTAMP_REUSE_INTERVAL: Duration = Duration::from_micros(5);

pub(crate) struct TimedStream {
    pub stream: Stream,
    pub clock: Arc<Clock>,
    /// Whether external code has the handle, and so may add work at any time.
    pub is_shared: bool,
    /// The end of a timed command, if nothing has followed it, and when it was queued.
    last_end: Option<(Arc<Timestamp>, Instant)>,
}

impl TimedStream {
    pub fn new(stream: Stream, clock: Arc<Clock>) -> Self {
        Self { is_shared: stream.is_foreign(), stream, clock, last_end: None }
    }

    /// Returns the handle for an untimed command, and forgets `last_end`.
    pub fn get_untimed_handle(&mut self) -> CUstream {
        self.last_end = None;
        self.stream.handle.0
    }

    /// Reads the device's clock at the end of the stream.
    pub fn record_timestamp(&self, current: &ContextGuard) -> Result<Arc<Timestamp>> {
        self.clock.record_timestamp(&self.stream, current)
    }

    /// Times the work that `enqueue` adds to the stream.
    pub fn enqueue_timed(
        &mut self,
        current: &ContextGuard,
        enqueue: impl FnOnce(CUstream) -> Result<()>,
    ) -> Result<Timer> {
        let start = match self.last_end.take() {
            Some((end, since)) if !self.is_shared && since.elapsed() < TIMESTAMP_REUSE_INTERVAL => end,
            _ => self.record_timestamp(current)?,
        };
        let queued = Instant::now();
        enqueue(self.stream.handle.0)?;
        let end = self.record_timestamp(current)?;
        self.last_end = Some((end.clone(), Instant::now()));
        Ok(Timer { clock: self.clock.clone(), start, end, queued })
    }
}
