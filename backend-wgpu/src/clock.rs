//! Converts a command's timestamps to a span on the host clock.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use triga_core::backend::{RawTimer, Span};
use triga_core::{Result, error};

/// The host times of one submission's timestamps, set when the submission finishes.
pub type Timestamps = Arc<OnceLock<Vec<Instant>>>;

/// A reference to one entry of [`Timestamps`].
pub struct TimestampRef {
    pub times: Timestamps,
    pub index: usize,
}

pub struct Timer {
    pub start: TimestampRef,
    pub end: TimestampRef,
}

impl RawTimer for Timer {
    fn span(&self) -> Result<Span> {
        let time = |timestamp: &TimestampRef| timestamp.times.get().map(|times| times[timestamp.index]);
        let (start, end) = (time(&self.start).zip(time(&self.end)))
            .ok_or_else(|| error!(Driver, "a timed command has no timestamps, since its submission failed"))?;
        Ok(Span { start, duration: end.saturating_duration_since(start) })
    }
}

/// Maps device ticks to host time.
///
/// Work starts after its submission and ends before its completion is observed. The previous clock offset is kept while
/// it satisfies those bounds, so each submission to an idle device and each low-latency wait refines the offset and
/// corrects drift.
pub struct Timeline {
    tick_nanoseconds: f64,
    /// The last converted tick and its host time.
    anchor: Option<(u64, Instant)>,
}

impl Timeline {
    pub fn new(tick_nanoseconds: f32) -> Self {
        Self { tick_nanoseconds: tick_nanoseconds.into(), anchor: None }
    }

    fn duration_between(&self, earlier: u64, later: u64) -> Duration {
        Duration::from_nanos((later.saturating_sub(earlier) as f64 * self.tick_nanoseconds) as u64)
    }

    /// Converts one submission's `ticks` to host times. Must be called in submission order.
    pub fn convert_ticks(&mut self, ticks: &[u64], submitted: Instant, observed: Instant) -> Vec<Instant> {
        let (Some(&first), Some(&last)) = (ticks.first(), ticks.iter().max()) else { return Vec::new() };
        let (anchor_tick, anchor_time) = self.anchor.unwrap_or((first, submitted));
        let earliest = submitted.max(anchor_time);
        let slack = observed.saturating_duration_since(earliest).saturating_sub(self.duration_between(first, last));
        let start =
            earliest + self.duration_between(anchor_tick, first).saturating_sub(earliest - anchor_time).min(slack);
        let time =
            |&tick: &u64| start + self.duration_between(first, tick).min(observed.saturating_duration_since(start));
        let (times, end) = (ticks.iter().map(time).collect(), time(&last));
        self.anchor = Some((last, end));
        times
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Converts `ticks` of 1 us each. `submitted`, `observed` and the results are microseconds since `origin`.
    fn convert_ticks(
        timeline: &mut Timeline,
        origin: Instant,
        ticks: &[u64],
        submitted: u64,
        observed: u64,
    ) -> Vec<u128> {
        let at = |microseconds| origin + Duration::from_micros(microseconds);
        timeline
            .convert_ticks(ticks, at(submitted), at(observed))
            .iter()
            .map(|&time| (time - origin).as_micros())
            .collect()
    }

    #[test]
    fn ticks_keep_their_spacing_within_host_time_bounds() {
        let (origin, timeline) = (Instant::now(), &mut Timeline::new(1000.0));
        assert_eq!(convert_ticks(timeline, origin, &[5000, 5010], 100, 900), [100, 110]);
        // Queued behind other work, and read late.
        assert_eq!(convert_ticks(timeline, origin, &[5400, 5450], 120, 2000), [500, 550]);
        // The device's clock has fallen behind, and then run ahead.
        assert_eq!(convert_ticks(timeline, origin, &[7000, 7020], 3000, 3100), [3000, 3020]);
        assert_eq!(convert_ticks(timeline, origin, &[9000, 9020], 4000, 4100), [4080, 4100]);
        // The tick counter has wrapped.
        assert_eq!(convert_ticks(timeline, origin, &[u64::MAX, 3], 5000, 5100), [5100, 5100]);
        assert_eq!(convert_ticks(timeline, origin, &[10, 40], 6000, 6100), [6000, 6030]);
    }
}
