//! Functions that the standard library lacks, or has only in a form that does not vectorise.
//!
//! `exp`, `log` and `tanh` have no branches, are within 4 ulp, and give C99's special values.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

const LN_2_HIGH: f32 = std::f32::consts::LN_2;
const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;

/// Adding this leaves the nearest integer in the low bits of the sum.
const ROUNDING_BIAS: f32 = (3 << 22) as f32;

#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits((exponent.wrapping_add(127) as u32) << 23)
}

/// `(n, e)` such that `exp(x) = 2^n (1 + e)`.
#[inline(always)]
fn split_exp(x: f32) -> (i32, f32) {
    let rounded = x.mul_add(LOG2_E, ROUNDING_BIAS);
    let n = rounded - ROUNDING_BIAS;
    let r = n.mul_add(-LN_2_LOW, n.mul_add(-LN_2_HIGH, x));
    let series = r.mul_add(1.0 / 5040.0, 1.0 / 720.0).mul_add(r, 1.0 / 120.0).mul_add(r, 1.0 / 24.0);
    let series = series.mul_add(r, 1.0 / 6.0).mul_add(r, 0.5);
    (rounded.to_bits().wrapping_sub(ROUNDING_BIAS.to_bits()) as i32, series.mul_add(r * r, r))
}

#[inline(always)]
pub fn exp(x: f32) -> f32 {
    let (n, excess) = split_exp(x.clamp(-105.0, 89.0));
    // Two factors reach both the subnormals and infinity.
    (1.0 + excess) * power_of_two(n >> 1) * power_of_two(n.wrapping_sub(n >> 1))
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    let (n, excess) = split_exp(2.0 * if x.abs() > 10.0 { 10.0 } else { x.abs() });
    let scale = power_of_two(n);
    let expm1 = scale.mul_add(excess, scale - 1.0);
    (expm1 / (expm1 + 2.0)).copysign(x)
}

#[inline(always)]
pub fn log(x: f32) -> f32 {
    let (normal, shift) = if x < f32::MIN_POSITIVE { (x * (1 << 23) as f32, 23.0) } else { (x, 0.0) };
    let exponent = normal.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let f = f32::from_bits(normal.to_bits().wrapping_sub((exponent as u32) << 23)) - 1.0;
    // log(1 + f) = 2 atanh(s) = f - s (f - tail), since 2 s = f - s f.
    let s = f / (2.0 + f);
    let z = s * s;
    let tail = z * z.mul_add(2.0 / 9.0, 2.0 / 7.0).mul_add(z, 2.0 / 5.0).mul_add(z, 2.0 / 3.0);
    let n = exponent as f32 - shift;
    let finite = n.mul_add(LN_2_HIGH, n.mul_add(LN_2_LOW, s.mul_add(tail - f, f)));
    let positive = if x < f32::INFINITY { finite } else { x };
    let otherwise = if x == 0.0 { f32::NEG_INFINITY } else { f32::NAN };
    if x > 0.0 { positive } else { otherwise }
}

/// The low 32 bits of an integer below 2^51.
#[inline(always)]
fn extract_low_bits(integer: f64) -> u32 {
    (integer + (3u64 << 51) as f64).to_bits() as u32
}

/// The bits of a saturating cast to a 32-bit integer.
#[inline(always)]
pub fn truncate(x: f64, min: f64, max: f64) -> u32 {
    extract_low_bits(if x.is_nan() { 0.0 } else { x.clamp(min, max).trunc() })
}

/// WGSL's division of 32-bit integers, which is exact in `f64`, where there is a vector instruction for it.
#[inline(always)]
pub fn divide_integers(a: f64, b: f64) -> u32 {
    extract_low_bits((a / if b == 0.0 { 1.0 } else { b }).trunc())
}

/// The remainder of [`divide_integers`].
#[inline(always)]
pub fn remainder(a: f64, b: f64) -> u32 {
    let b = if b == 0.0 { 1.0 } else { b };
    extract_low_bits(a - (a / b).trunc() * b)
}

/// Narrows so that rounding the result again, to `f16`, is the same as rounding `x` once.
pub fn round_to_odd(x: f64) -> f32 {
    let nearest = x as f32;
    if f64::from(nearest) == x || !nearest.is_finite() {
        return nearest;
    }
    f32::from_bits((nearest.to_bits() - u32::from(f64::from(nearest).abs() > x.abs())) | 1)
}

fn power_of_two_f64(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// A fraction of magnitude in `[0.5, 1)`, and the power of two that scales it to `x`.
pub fn frexp(x: f64) -> (f64, i32) {
    const EXPONENT: u64 = 0x7ff << 52;
    if x == 0.0 || !x.is_finite() {
        return (x, 0);
    }
    let shift = if x.is_subnormal() { 64 } else { 0 };
    let bits = (x * power_of_two_f64(shift)).to_bits();
    (f64::from_bits(bits & !EXPONENT | 0.5f64.to_bits()), ((bits & EXPONENT) >> 52) as i32 - 1022 - shift)
}

/// `x * 2^exponent`, rounded once.
pub fn ldexp(x: f64, exponent: i32) -> f64 {
    let (fraction, fraction_exponent) = frexp(x);
    let total = fraction_exponent.saturating_add(exponent).clamp(-1100, 1100);
    fraction * power_of_two_f64(total / 2) * power_of_two_f64(total - total / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measure_max_ulp_error(function: fn(f32) -> f32, reference: fn(f64) -> f64) -> f64 {
        let special = [0.0, -0.0, 1.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, f32::MAX, f32::from_bits(1)];
        let errors = (0..=u32::MAX).step_by(4099).map(f32::from_bits).chain(special).map(|x| {
            let (actual, exact) = (function(x), reference(x.into()));
            let nearest = exact as f32;
            if !nearest.is_finite() || exact == 0.0 {
                assert!(
                    actual.to_bits() == nearest.to_bits() || actual.is_nan() && exact.is_nan(),
                    "{x:e} gave {actual:e}"
                );
                return 0.0;
            }
            assert!(actual.is_finite(), "{x:e} gave {actual:e}");
            (f64::from(actual) - exact).abs() / f64::from(nearest.abs().next_up() - nearest.abs())
        });
        errors.fold(0.0, f64::max)
    }

    #[test]
    fn vector_functions_are_within_four_ulp() {
        let max_errors = [
            measure_max_ulp_error(exp, f64::exp),
            measure_max_ulp_error(log, f64::ln),
            measure_max_ulp_error(tanh, f64::tanh),
        ];
        assert!(max_errors.iter().all(|&ulps| ulps < 4.0), "{max_errors:?}");
    }

    #[test]
    fn exponents_reach_the_subnormals() {
        assert_eq!(frexp(f64::from_bits(1)), (0.5, -1073));
        assert_eq!(ldexp(0.5, -1073), f64::from_bits(1));
        assert_eq!(ldexp(f64::from_bits(1), 2097), 2f64.powi(1023));
        assert_eq!(ldexp(-3.0, i32::MAX), f64::NEG_INFINITY);
    }
}
