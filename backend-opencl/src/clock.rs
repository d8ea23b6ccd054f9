//! Converts device timestamps to host time.
//!
//! `clGetDeviceAndHostTimer` is often missing, and its host clock need not be [`Instant`]'s. But a command's `QUEUED`
//! time is read during the enqueue call, so host times before and after that call bound the clock offset. One estimate
//! of the offset is clamped to each new pair of bounds, so it converges, tracks drift, and is unaffected by a slow
//! call.

use std::sync::Arc;
use std::time::{Duration, Instant};

use opencl3::event::{
    CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_SUBMIT,
};
use parking_lot::Mutex;
use triga_core::Result;
use triga_core::backend::{RawTimer, Span};

use crate::context::Context;
use crate::event::Event;

/// The maximum error of a converted timestamp.
pub(crate) const ERROR: Duration = Duration::from_micros(100);

/// The interval between calibrations with markers, which enqueue quickly and so bound the offset tightly.
pub(crate) const CALIBRATION_INTERVAL: Duration = Duration::from_millis(100);

/// A command of a profiled queue, with the host's time on both sides of the call that enqueued it.
pub(crate) struct ClockSample {
    event: Event,
    before: Instant,
    after: Instant,
}

impl ClockSample {
    pub fn measure_enqueue(enqueue: impl FnOnce() -> Result<Event>) -> Result<Self> {
        let before = Instant::now();
        let event = enqueue()?;
        Ok(Self { event, before, after: Instant::now() })
    }
}

/// A host time, and the estimated device time at that instant.
#[derive(Default)]
pub(crate) struct Clock(Mutex<Option<(Instant, u64)>>);

impl Clock {
    /// The host time at which the device's clock read `nanoseconds`, given that it is between `before` and `after`.
    fn convert_timestamp(&self, nanoseconds: u64, before: Instant, after: Instant) -> Instant {
        let mut anchor = self.0.lock();
        let estimate = anchor.and_then(|(time, anchor_nanoseconds)| shift_time(time, anchor_nanoseconds, nanoseconds));
        let time = estimate.map_or(before, |estimate| estimate.clamp(before, after));
        *anchor = Some((time, nanoseconds));
        time
    }

    /// Returns the host time and the device time at which a completed command was queued.
    fn get_queued_time(&self, sample: &ClockSample) -> Result<(Instant, u64)> {
        let nanoseconds = match sample.event.query_timestamp(CL_PROFILING_COMMAND_QUEUED)? {
            // Intel's CPU runtime leaves this out for a marker, which it submits during the same call.
            0 => sample.event.query_timestamp(CL_PROFILING_COMMAND_SUBMIT)?,
            queued => queued,
        };
        Ok((self.convert_timestamp(nanoseconds, sample.before, sample.after), nanoseconds))
    }
}

/// Shifts `time` by `to - from` nanoseconds.
fn shift_time(time: Instant, from: u64, to: u64) -> Option<Instant> {
    let distance = Duration::from_nanos(from.abs_diff(to));
    if to >= from { time.checked_add(distance) } else { time.checked_sub(distance) }
}

pub(crate) struct Timer {
    pub context: Arc<Context>,
    /// Markers enqueued before the command to calibrate the clock.
    pub calibration: Vec<ClockSample>,
    /// The command, or the first of its parts.
    pub first: ClockSample,
    /// The last part, if there are several.
    pub last: Option<Event>,
}

impl RawTimer for Timer {
    fn span(&self) -> Result<Span> {
        let clock = &self.context.clock;
        self.calibration.iter().try_for_each(|marker| clock.get_queued_time(marker).map(drop))?;
        let (queued_at, queued) = clock.get_queued_time(&self.first)?;
        let start = self.first.event.query_timestamp(CL_PROFILING_COMMAND_START)?.max(queued);
        let end = self.last.as_ref().unwrap_or(&self.first.event).query_timestamp(CL_PROFILING_COMMAND_END)?.max(start);
        Ok(Span {
            start: queued_at + Duration::from_nanos(start - queued),
            duration: Duration::from_nanos(end - start),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn estimate_is_clamped_to_each_pair_of_bounds() {
        let (clock, epoch) = (Clock::default(), Instant::now());
        let at = |microseconds| epoch + Duration::from_micros(microseconds);
        // The device's clock reads 5,000 us at the epoch.
        let convert = |device: u64, before, after| clock.convert_timestamp(device * 1000, at(before), at(after));

        assert_eq!(convert(5_900, 0, 1000), at(0), "one slow call gives loose bounds");
        assert_eq!(convert(6_101, 1100, 1102), at(1100), "a fast call corrects the estimate");
        assert_eq!(convert(9_000, 2000, 7000), at(3999), "a later slow call has no effect");
        assert_eq!(convert(6_201, 1190, 1210), at(1200), "the order of conversion has no effect");
        assert_eq!(convert(1_005_050, 999_999, 1_000_001), at(1_000_001), "drift is tracked");
    }
}
