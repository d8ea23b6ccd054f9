//! Converts device timestamps to host time.
//!
//! CUDA reports only the time between two events, as `f32` milliseconds. So a timestamp is measured from an anchor: an
//! event whose host time is known. Anchors are renewed, because the clocks drift apart and `f32` loses precision. Every
//! time carries the error bound of its calibration, and too large a bound triggers a new anchor.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use triga_core::Result;
use triga_core::backend::{RawFence, RawTimer, Span};

use crate::calibration::{Estimate, to_duration};
use crate::context::{Context, ContextGuard};
use crate::stream::{Event, Stream};

/// The maximum error of a converted timestamp.
pub(crate) const ERROR: Duration = Duration::from_micros(50);
/// The target error of calibration. The rest of [`ERROR`] is for the delay before the host can see that an event is
/// complete.
const TARGET_ERROR: Duration = Duration::from_micros(30);
/// Sampling for an anchor stops at this error.
const ANCHOR_ERROR: Duration = Duration::from_micros(10);

/// How old an anchor may be before a submission tries to renew it.
const ANCHOR_LIFETIME: Duration = Duration::from_millis(100);

/// The timeout for renewing the anchor during a submission. Streams share hardware queues, so the calibration stream
/// can be behind a long kernel.
const SUBMIT_TIMEOUT: Duration = Duration::from_micros(500);
/// The calibration timeout when opening a device or reading a time. On a shared GPU each sample waits for the other
/// processes' time slices, of some milliseconds each.
const CALIBRATION_TIMEOUT: Duration = Duration::from_millis(250);

struct Anchor {
    event: Event,
    estimate: Estimate,
}

impl Anchor {
    /// Records one event in the idle `stream`, and polls it. `None` if `deadline` passes first.
    fn sample(stream: &Stream, deadline: Option<Instant>, current: &ContextGuard) -> Result<Option<Self>> {
        let mut earliest = Instant::now();
        let event = stream.record_timed_event(current)?;
        // On a shared GPU the event may wait long. It comes after the start of the last query that found it incomplete.
        let mut query_start = Instant::now();
        while !event.is_reached()? {
            if deadline.is_some_and(|deadline| query_start > deadline) {
                return Ok(None);
            }
            earliest = std::mem::replace(&mut query_start, Instant::now());
        }
        Ok(Some(Self { event, estimate: Estimate::from_bounds(earliest, Instant::now()) }))
    }

    /// Samples until one has an error within [`ANCHOR_ERROR`] or `timeout` has passed, and returns the best.
    fn calibrate(stream: &Stream, timeout: Duration, current: &ContextGuard) -> Result<Option<Self>> {
        let (deadline, mut best) = (Instant::now() + timeout, None::<Self>);
        while Instant::now() < deadline && best.as_ref().is_none_or(|best| best.estimate.error > ANCHOR_ERROR) {
            let sample = Self::sample(stream, Some(deadline), current)?;
            best = best.into_iter().chain(sample).min_by_key(|anchor| anchor.estimate.error);
        }
        Ok(best)
    }
}

struct Calibration {
    anchor: Arc<Anchor>,
    /// When a submission next tries to renew the anchor.
    next_renewal: Instant,
    /// The earliest time for another long calibration after one timed out, which limits them to a tenth of the time.
    next_long_attempt: Instant,
}

pub(crate) struct Clock {
    stream: Stream,
    calibration: Mutex<Calibration>,
}

impl Clock {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let (stream, current) = (Stream::new(context)?, context.enter()?);
        let anchor = match Anchor::calibrate(&stream, CALIBRATION_TIMEOUT, &current)? {
            Some(anchor) => anchor,
            None => Anchor::sample(&stream, None, &current)?.expect("there is no deadline to miss"),
        };
        let now = Instant::now();
        let calibration =
            Calibration { anchor: Arc::new(anchor), next_renewal: now + ANCHOR_LIFETIME, next_long_attempt: now };
        Ok(Self { stream, calibration: Mutex::new(calibration) })
    }

    /// Calibrates, and keeps the result if it is better than the current anchor with its drift.
    fn renew_anchor(&self, calibration: &mut Calibration, timeout: Duration, current: &ContextGuard) -> Result<()> {
        let candidate = Anchor::calibrate(&self.stream, timeout, current)?;
        let (now, old_estimate) = (Instant::now(), calibration.anchor.estimate);
        let old_error = old_estimate.extrapolate(now.saturating_duration_since(old_estimate.time).as_secs_f64()).error;
        calibration.next_renewal = now + ANCHOR_LIFETIME / 10;
        if let Some(anchor) = candidate.filter(|anchor| anchor.estimate.error < old_error) {
            if anchor.estimate.error <= ANCHOR_ERROR {
                calibration.next_renewal = now + ANCHOR_LIFETIME;
            }
            calibration.anchor = Arc::new(anchor);
        }
        Ok(())
    }

    /// Reads the device's clock at the end of `stream`.
    pub fn record_timestamp(&self, stream: &Stream, current: &ContextGuard) -> Result<Arc<Timestamp>> {
        let (mut calibration, recorded) = (self.calibration.lock(), Instant::now());
        if recorded > calibration.next_renewal {
            self.renew_anchor(&mut calibration, SUBMIT_TIMEOUT, current)?;
        }
        let anchor = calibration.anchor.clone();
        drop(calibration);
        Ok(Arc::new(Timestamp {
            event: stream.record_timed_event(current)?,
            recorded,
            anchor,
            estimate: OnceLock::new(),
        }))
    }

    /// Returns the host time at which `timestamp` was reached.
    pub fn locate_timestamp(&self, timestamp: &Timestamp) -> Result<Estimate> {
        if let Some(&estimate) = timestamp.estimate.get() {
            return Ok(estimate);
        }
        let (current, calibration) = (self.stream.context.enter()?, &mut *self.calibration.lock());
        let mut estimate = timestamp.estimate_time(&calibration.anchor, &current)?;
        let now = Instant::now();
        // An accurate anchor later than the timestamp cannot be improved on.
        let newest = calibration.anchor.estimate;
        let could_improve = newest.time < estimate.time || newest.error > ANCHOR_ERROR;
        if estimate.error > TARGET_ERROR && could_improve && now >= calibration.next_long_attempt {
            self.renew_anchor(calibration, CALIBRATION_TIMEOUT, &current)?;
            if now.elapsed() >= CALIBRATION_TIMEOUT {
                calibration.next_long_attempt = now + 10 * CALIBRATION_TIMEOUT;
            }
            estimate = estimate.select_better(timestamp.estimate_time(&calibration.anchor, &current)?);
        }
        estimate.time = estimate.time.max(timestamp.recorded);
        Ok(*timestamp.estimate.get_or_init(|| estimate))
    }
}

/// A reading of the device's clock.
pub(crate) struct Timestamp {
    event: Event,
    /// When the host recorded the event.
    recorded: Instant,
    /// The newest anchor at that time.
    anchor: Arc<Anchor>,
    estimate: OnceLock<Estimate>,
}

impl Timestamp {
    /// Returns the best estimate from the timestamp's own anchor and the `newest` anchor.
    fn estimate_time(&self, newest: &Arc<Anchor>, current: &ContextGuard) -> Result<Estimate> {
        let seconds_after = self.event.seconds_since(&self.anchor.event, current)?;
        let from_anchor = self.anchor.estimate.extrapolate(seconds_after);
        if Arc::ptr_eq(&self.anchor, newest) || from_anchor.error <= 2 * ANCHOR_ERROR {
            return Ok(from_anchor);
        }
        let seconds_before = newest.event.seconds_since(&self.event, current)?;
        let best = from_anchor.select_better(newest.estimate.extrapolate(-seconds_before));
        if seconds_after < 0.0 || seconds_before < 0.0 {
            return Ok(best);
        }
        let interpolated = Estimate::interpolate(self.anchor.estimate, seconds_after, seconds_before, newest.estimate);
        Ok(best.select_better(interpolated))
    }

    /// The error bound of its time, or zero if that has not been computed.
    pub fn get_error(&self) -> Duration {
        self.estimate.get().map_or(Duration::ZERO, |estimate| estimate.error)
    }
}

/// The timestamps before and after a command.
pub(crate) struct Timer {
    pub clock: Arc<Clock>,
    pub start: Arc<Timestamp>,
    pub end: Arc<Timestamp>,
    /// When the command was queued. A `start` that is an earlier command's end may lie before that.
    pub queued: Instant,
}

impl RawTimer for Timer {
    fn span(&self) -> Result<Span> {
        let current = self.clock.stream.context.enter()?;
        let start = self.clock.locate_timestamp(&self.start)?;
        let seconds = self.end.event.seconds_since(&self.start.event, &current)?.max(0.0);
        let extrapolated = start.extrapolate(seconds);
        let end = match extrapolated.error <= TARGET_ERROR {
            // A command that starts at this end then needs no call to be located.
            true => extrapolated,
            false => self.clock.locate_timestamp(&self.end)?,
        };
        self.end.estimate.get_or_init(|| end);
        // Over a long command the clocks drift apart, so its duration is taken in the host's seconds.
        let duration = match extrapolated.error - start.error <= ANCHOR_ERROR {
            true => to_duration(seconds),
            false => end.time.saturating_duration_since(start.time),
        };
        let idle = self.queued.saturating_duration_since(start.time).min(duration);
        Ok(Span { start: start.time + idle, duration: duration - idle })
    }

    fn get_error(&self) -> Duration {
        self.start.get_error().max(self.end.get_error())
    }
}
