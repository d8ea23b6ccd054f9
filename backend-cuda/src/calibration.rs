//! The arithmetic of clock calibration: host times with a bound on their error.

use std::time::{Duration, Instant};

/// How far the device's clock and the host's may drift apart, as a fraction of the time that passes.
const MAX_DRIFT: f64 = 100e-6;

/// A time on the host's timeline, which is within `error` of the true one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Estimate {
    pub time: Instant,
    pub error: Duration,
}

impl Estimate {
    /// The estimate for an event between the host times `earliest` and `latest`.
    pub fn from_bounds(earliest: Instant, latest: Instant) -> Self {
        let error = latest.saturating_duration_since(earliest) / 2;
        Self { time: earliest + error, error }
    }

    /// The estimate for an event `seconds` later on the device's clock, or earlier if `seconds` is negative.
    pub fn extrapolate(self, seconds: f64) -> Self {
        let error = self.error + to_duration(seconds.abs() * MAX_DRIFT);
        Self { time: add_seconds(self.time, seconds), error }
    }

    /// The estimate for an event `seconds_after` after `earlier` and `seconds_before` before `later`, on the device's
    /// clock.
    ///
    /// The two anchors give the clock's rate, so drift adds no error. Both distances are rounded to `f32`, so the time
    /// is measured from the nearer one.
    pub fn interpolate(earlier: Self, seconds_after: f64, seconds_before: f64, later: Self) -> Self {
        let device_seconds = (seconds_after + seconds_before).max(f64::MIN_POSITIVE);
        let rate = later.time.saturating_duration_since(earlier.time).as_secs_f64() / device_seconds;
        let time = match seconds_after <= seconds_before {
            true => add_seconds(earlier.time, seconds_after * rate),
            false => add_seconds(later.time, -seconds_before * rate),
        };
        let weight = seconds_after / device_seconds;
        let error = earlier.error.as_secs_f64() * (1.0 - weight) + later.error.as_secs_f64() * weight;
        let rounding = seconds_after.min(seconds_before) * 2.0 * f64::from(f32::EPSILON);
        Self { time, error: to_duration(error + rounding) }
    }

    /// Returns the estimate with the smaller error.
    pub fn select_better(self, other: Self) -> Self {
        if other.error < self.error { other } else { self }
    }
}

/// Returns the greatest lower bound on the host time of the GPU timestamp `nanoseconds`, given the bound `earliest` and
/// the bound and value of an `other` timestamp.
///
/// A GPU that other processes share may pause for milliseconds between the event at `earliest` and the reading.
pub(crate) fn tighten_lower_bound(earliest: Estimate, nanoseconds: u64, other: (Estimate, u64)) -> Estimate {
    let seconds = nanoseconds.wrapping_sub(other.1) as i64 as f64 / 1e9;
    let time = add_seconds(other.0.time, seconds - seconds.abs() * MAX_DRIFT);
    if time > earliest.time { Estimate { time, ..other.0 } } else { earliest }
}

fn add_seconds(time: Instant, seconds: f64) -> Instant {
    let distance = to_duration(seconds.abs());
    if seconds < 0.0 { time.checked_sub(distance) } else { time.checked_add(distance) }.unwrap_or(time)
}

/// Converts `seconds` to a duration, or to zero if it is negative.
pub(crate) fn to_duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_bounds_the_distance_from_the_true_time() {
        let epoch = Instant::now();
        let host_time = |seconds: f64| add_seconds(epoch, seconds);
        for (drift, interval) in [(99e-6, 0.1), (-99e-6, 0.1), (60e-6, 30.0), (-60e-6, 600.0)] {
            let measure_on_device = |seconds: f64| f64::from((seconds * (1.0 + drift) * 1e3) as f32) / 1e3;
            let earlier = Estimate::from_bounds(host_time(-1e-6), host_time(19e-6));
            let later = Estimate::from_bounds(host_time(interval - 9e-6), host_time(interval + 1e-6));
            for fraction in [0.0, 0.001, 0.4, 0.6, 1.0] {
                let seconds = fraction * interval;
                let (after, before) = (measure_on_device(seconds), measure_on_device(interval - seconds));
                let interpolated = Estimate::interpolate(earlier, after, before, later);
                for estimate in [interpolated, earlier.extrapolate(after), later.extrapolate(-before)] {
                    let expected = host_time(seconds);
                    let distance = estimate.time.max(expected) - estimate.time.min(expected);
                    assert!(distance <= estimate.error, "{distance:?} for {estimate:?} at {seconds} of {interval} s");
                }
                assert!(interval > 30.0 || interpolated.error < Duration::from_micros(15), "{interpolated:?}");
            }
        }
    }

    #[test]
    fn a_reading_after_a_pause_is_located_from_an_earlier_one() {
        let epoch = Instant::now();
        let at = |microseconds| Estimate { time: epoch + Duration::from_micros(microseconds), error: Duration::ZERO };
        let earlier = (at(1000), 5_000_000);
        let after_pause = tighten_lower_bound(at(9000), 15_000_000, earlier);
        assert!((at(10_998).time..=at(11_000).time).contains(&after_pause.time), "{after_pause:?}");
        assert_eq!(tighten_lower_bound(at(11_002), 15_000_000, earlier), at(11_002));
    }
}
