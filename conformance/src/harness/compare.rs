//! Comparisons, whose failure messages have enough detail to debug without a rerun.

use std::borrow::Cow;
use std::fmt::{Debug, Display, Write};

use triga::{Error, ErrorKind, Result};

use super::failure::catch_panic;
use crate::{Context, Failure, Outcome, Value, Values, verify};

/// The maximum number of mismatches in a failure message.
const MAX_SHOWN_MISMATCHES: usize = 6;

impl Context {
    /// Requires the same values, bit for bit: zeros must agree in sign, but any NaN equals any other.
    #[track_caller]
    pub fn equal<T: Value>(&self, label: impl Display, actual: impl Values<T>, expected: impl AsRef<[T]>) -> Outcome {
        check_equal(&label, &read_values(&label, &actual)?, expected.as_ref())
    }

    /// Requires `|actual - expected| <= relative * |expected| + absolute`, and the same NaN and infinities.
    #[track_caller]
    pub fn close<T: Value, W: Value>(
        &self,
        label: impl Display,
        actual: impl Values<T>,
        expected: impl AsRef<[W]>,
        relative: f64,
        absolute: f64,
    ) -> Outcome {
        let actual = read_values(&label, &actual)?;
        self.add_to_fingerprint(&actual);
        check_close(&label, &actual, expected.as_ref(), relative, absolute)
    }

    /// Requires an error of at most `bound` ulp of `T`, and returns the maximum error.
    #[track_caller]
    pub fn within_ulp<T: Value, W: Value>(
        &self,
        label: impl Display,
        actual: impl Values<T>,
        expected: impl AsRef<[W]>,
        bound: f64,
    ) -> Outcome<f64> {
        let actual = read_values(&label, &actual)?;
        self.add_to_fingerprint(&actual);
        check_within_ulp(&label, &actual, expected.as_ref(), bound)
    }

    /// Requires `actual == expected`, for shapes, counts and strings.
    #[track_caller]
    pub fn same<G: PartialEq<W> + Debug, W: Debug>(&self, label: impl Display, actual: G, expected: W) -> Outcome {
        verify!(actual == expected, "{label}: actual {actual:?}, expected {expected:?}");
        Ok(())
    }

    /// Requires an error of `kind` whose message contains each of `words`.
    #[track_caller]
    pub fn refuses<T>(&self, result: Result<T>, kind: ErrorKind, words: &[&str]) -> Outcome {
        check_error(result.err(), kind, words)
    }

    /// Requires a panic whose message contains each of `words`.
    #[track_caller]
    pub fn panics<T>(&self, body: impl FnOnce() -> T, words: &[&str]) -> Outcome {
        match catch_panic(body) {
            Ok(_) => Err(Failure::new(format_args!("expected a panic that mentions {words:?}, but there was none"))),
            Err(panic) => check_message_contains(panic.message(), words),
        }
    }
}

#[track_caller]
fn read_values<'a, T: Clone>(label: &dyn Display, values: &'a dyn Values<T>) -> Outcome<Cow<'a, [T]>> {
    match values.values() {
        Ok(values) => Ok(values),
        Err(error) => Err(Failure::new(format_args!("{label}: {error:?}"))),
    }
}

#[track_caller]
fn check_equal<T: Value>(label: &dyn Display, actual: &[T], expected: &[T]) -> Outcome {
    let is_match = |i: usize| actual[i].to_canonical_bits() == expected[i].to_canonical_bits();
    compare_elements(label, actual.len(), expected.len(), &is_match, &|i| {
        format!("actual {:?}, expected {:?}", actual[i], expected[i])
    })
}

#[track_caller]
fn check_close<T: Value, W: Value>(
    label: &dyn Display,
    actual: &[T],
    expected: &[W],
    relative: f64,
    absolute: f64,
) -> Outcome {
    let tolerance = |i: usize| (relative * expected[i].to_complex().norm()).clamp(0.0, f64::MAX).max(0.0) + absolute;
    let error = |i: usize| compute_error(actual[i], expected[i]);
    let describe = |i: usize| {
        format!(
            "actual {:?}, expected {:?}: error {:.2e}, tolerance {:.2e}",
            actual[i],
            expected[i],
            error(i),
            tolerance(i)
        )
    };
    compare_elements(label, actual.len(), expected.len(), &|i| error(i) <= tolerance(i), &describe)
}

#[track_caller]
fn check_within_ulp<T: Value, W: Value>(label: &dyn Display, actual: &[T], expected: &[W], bound: f64) -> Outcome<f64> {
    let error = |i: usize| compute_error(actual[i], expected[i]) / compute_ulp::<T>(expected[i].to_complex().norm());
    let describe = |i: usize| {
        format!("actual {:?}, expected {:?}: error {:.2} ulp, bound {bound}", actual[i], expected[i], error(i))
    };
    compare_elements(label, actual.len(), expected.len(), &|i| error(i) <= bound, &describe)?;
    Ok((0..actual.len()).map(error).fold(0.0, f64::max))
}

/// Returns `|actual - expected|`. A component that is not finite in `T` has error 0 if it matches, and otherwise
/// infinity.
fn compute_error<T: Value, W: Value>(actual: T, expected: W) -> f64 {
    let (actual, expected) = (actual.to_complex(), expected.to_complex());
    let rounded = T::from_complex(expected).to_complex();
    let part = |actual: f64, expected: f64, rounded: f64| match actual.is_finite() && expected.is_finite() {
        true => actual - expected,
        false if actual.to_canonical_bits() == rounded.to_canonical_bits() && !actual.is_finite() => 0.0,
        false => f64::INFINITY,
    };
    part(actual.re, expected.re, rounded.re).hypot(part(actual.im, expected.im, rounded.im))
}

/// Returns the spacing of adjacent values of `T` at `magnitude`.
fn compute_ulp<T: Value>(magnitude: f64) -> f64 {
    let Some((precision, min_exponent)) = T::FLOAT_FORMAT else { return 1.0 };
    let exponent = (magnitude.min(f64::MAX).to_bits() >> 52) as i32 - 1023;
    f64::from(exponent.max(min_exponent) + 1 - precision).exp2()
}

#[track_caller]
fn compare_elements(
    label: &dyn Display,
    actual_len: usize,
    expected_len: usize,
    is_match: &dyn Fn(usize) -> bool,
    describe: &dyn Fn(usize) -> String,
) -> Outcome {
    verify!(actual_len == expected_len, "{label}: {actual_len} values, expected {expected_len}");
    let mismatches: Vec<usize> = (0..actual_len).filter(|&i| !is_match(i)).collect();
    let Some(&last) = mismatches.last() else { return Ok(()) };
    let mut message = format!("{label}: {} of {actual_len} values are wrong", mismatches.len());
    for &i in mismatches[..mismatches.len() - 1].iter().take(MAX_SHOWN_MISMATCHES - 1).chain([&last]) {
        write!(message, "\n[{i}] {}", describe(i))?;
    }
    Err(Failure::new(message))
}

#[track_caller]
fn check_error(error: Option<Error>, kind: ErrorKind, words: &[&str]) -> Outcome {
    let Some(error) = error else {
        return Err(Failure::new(format_args!("expected a {kind:?} error that mentions {words:?}, but it succeeded")));
    };
    verify!(error.kind() == kind, "expected a {kind:?} error, actual {error:?}");
    check_message_contains(&error.to_string(), words)
}

#[track_caller]
fn check_message_contains(message: &str, words: &[&str]) -> Outcome {
    for word in words {
        verify!(message.contains(word), "{word:?} is not in the message: {message}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equality_is_bitwise_except_for_nan() {
        assert!(check_equal(&"", &[f32::NAN, 1.0], &[-f32::NAN, 1.0]).is_ok());
        assert!(check_equal(&"", &[0.0], &[-0.0]).is_err());
        assert!(check_equal(&"", &[1], &[1, 2]).is_err());
        let failure = check_equal(&"sums", &[1, 2, 0], &[1, 2, 3]).unwrap_err();
        assert_eq!(failure.message(), "sums: 1 of 3 values are wrong\n[2] actual 0, expected 3");
    }

    #[test]
    fn no_tolerance_hides_nan_or_infinity() {
        for (actual, expected) in
            [(f32::NAN, 1.0), (1.0, f64::NAN), (1.0, f64::INFINITY), (f32::INFINITY, f64::NEG_INFINITY)]
        {
            assert!(check_close(&"", &[actual], &[expected], 1.0, 1.0).is_err(), "{actual} passed for {expected}");
            assert!(check_within_ulp(&"", &[actual], &[expected], 1e9).is_err(), "{actual} passed for {expected}");
        }
        let (actual, expected) = ([f32::NAN, f32::INFINITY, f32::INFINITY], [f64::NAN, f64::INFINITY, 1e60]);
        assert!(check_close(&"", &actual, &expected, 0.0, 0.0).is_ok());
    }

    #[test]
    fn ulps_are_those_of_the_result_type() {
        assert_eq!(check_within_ulp(&"", &[1.0 + 2.0 * f32::EPSILON], &[1.0], 2.0).unwrap(), 2.0);
        assert_eq!(check_within_ulp(&"", &[f64::from_bits(3)], &[0.0], 4.0).unwrap(), 3.0);
        assert!(check_within_ulp(&"", &[1.0 + 5.0 * f64::EPSILON], &[1.0], 4.0).is_err());
    }
}
