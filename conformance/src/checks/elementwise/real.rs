//! Real functions: sample arguments and reference values.

use std::f64::consts::{FRAC_PI_2, LN_2};

use super::accuracy::{Case, Sample};
use super::column::{Format, make_all_pairs};
use super::precise::{Precise, ReferenceValue};
use crate::prelude::*;

/// An operation, its `f64` reference, which defines special values and is accurate enough for `f32`, and its
/// arbitrary-precision reference.
type References = (Op, fn(f64, f64) -> f64, fn(&Precise, &Precise) -> Precise);

const FUNCTIONS: &[References] = &[
    (Op::Divide, |a, b| a / b, |a, b| a / b),
    (Op::FloorDivide, floor_divide, |a, b| (a / b).floor()),
    (Op::Reciprocal, |x, _| 1.0 / x, |x, _| x.convert_with_same_precision(1.0) / x),
    (Op::Sqrt, |x, _| x.sqrt(), |x, _| x.sqrt()),
    (Op::Hypot, libm::hypot, Precise::hypot),
    (Op::Pow, libm::pow, |x, y| (x.abs().ln() * y).exp()),
    (Op::Exp, |x, _| libm::exp(x), |x, _| x.exp()),
    (Op::Expm1, |x, _| libm::expm1(x), |x, _| x.exp() - &x.convert_with_same_precision(1.0)),
    (Op::Log, |x, _| libm::log(x), |x, _| x.ln()),
    (Op::Log1p, |x, _| libm::log1p(x), |x, _| (x.convert_with_same_precision(1.0) + x).ln()),
    (Op::Log2, |x, _| libm::log2(x), |x, _| x.ln() / &x.convert_with_same_precision(2.0).ln()),
    (Op::Log10, |x, _| libm::log10(x), |x, _| x.ln() / &x.convert_with_same_precision(10.0).ln()),
    (Op::Logaddexp, logaddexp, precise_logaddexp),
    (Op::Sin, |x, _| libm::sin(x), |x, _| x.sin()),
    (Op::Cos, |x, _| libm::cos(x), |x, _| x.cos()),
    (Op::Tan, |x, _| libm::tan(x), |x, _| x.tan()),
    (Op::Asin, |x, _| libm::asin(x), |x, _| x.asin()),
    (Op::Acos, |x, _| libm::acos(x), |x, _| x.acos()),
    (Op::Atan, |x, _| libm::atan(x), |x, _| x.atan()),
    (Op::Atan2, libm::atan2, Precise::atan2),
    (Op::Sinh, |x, _| libm::sinh(x), |x, _| x.sinh()),
    (Op::Cosh, |x, _| libm::cosh(x), |x, _| x.cosh()),
    (Op::Tanh, |x, _| libm::tanh(x), |x, _| x.tanh()),
    (Op::Asinh, |x, _| libm::asinh(x), |x, _| x.asinh()),
    (Op::Acosh, |x, _| if x < 1.0 { f64::NAN } else { libm::acosh(x) }, |x, _| x.acosh()),
    (Op::Atanh, |x, _| libm::atanh(x), |x, _| x.atanh()),
    (Op::Erf, |x, _| libm::erf(x), |x, _| x.erf()),
];

fn floor_divide(a: f64, b: f64) -> f64 {
    let underflows = a / b == 0.0 && a != 0.0 && b.is_finite();
    if underflows && (a < 0.0) != (b < 0.0) { -1.0 } else { (a / b).floor() }
}

fn logaddexp(a: f64, b: f64) -> f64 {
    if a == b { a + LN_2 } else { a.max(b) + libm::log1p(libm::exp(-(a - b).abs())) }
}

fn precise_logaddexp(a: &Precise, b: &Precise) -> Precise {
    let gap = a - b;
    let high = if gap.is_negative() { b } else { a };
    match gap.abs().to_reference_value().nearest {
        800.0.. => high.clone(),
        50.0.. => high + &(-&gap.abs()).exp(),
        _ => high + &((-&gap.abs()).exp() + &a.convert_with_same_precision(1.0)).ln(),
    }
}

fn compute_reference(format: Format, &(op, approximate, precise): &References, a: f64, b: f64) -> ReferenceValue {
    let estimate = approximate(a, b);
    let is_ordinary = |value: f64| value.is_finite() && value != 0.0;
    // Where a function has converged to its argument or its limit, more precision would only cost time.
    let has_converged = match op {
        Op::Tanh | Op::Erf | Op::Expm1 if estimate.abs() == 1.0 && a.abs() > 1.0 => true,
        _ => op.arity() == 1 && a.abs() < 1e-20 && (estimate == a || estimate == 1.0),
    };
    if format.is_f32 || has_converged || ![estimate, a, b][..=op.arity()].iter().copied().all(is_ordinary) {
        return estimate.into();
    }
    let bits = if matches!(op, Op::Expm1 | Op::Log1p | Op::Logaddexp) { 192 } else { 128 };
    let reference = precise(&Precise::new(a, bits), &Precise::new(if op.arity() == 2 { b } else { 0.0 }, bits))
        .to_reference_value();
    // The precise reference computes the power of the base's magnitude.
    if op == Op::Pow {
        ReferenceValue { nearest: reference.nearest.copysign(estimate), ..reference }
    } else {
        reference
    }
}

/// Returns a random value from a range in which some function changes its method or is ill-conditioned.
pub fn generate_argument(random: &mut Random, format: Format) -> f64 {
    let scaled = |random: &mut Random, exponents| (1.0 + random.f64()) * f64::from(random.i32(exponents)).exp2();
    let magnitude = match random.u32(..10) {
        0 | 1 => random.f64(),
        2 => 4.0 * random.f64(),
        3 => 25.0 * random.f64(),
        4 => 1.2 * format.max.ln() * random.f64(),
        5 | 6 => scaled(random, -30..30),
        7 => 1.0 + scaled(random, format.epsilon.log2() as i32..-1) * if random.bool() { 1.0 } else { -1.0 },
        8 => scaled(random, 0..24).round() * FRAC_PI_2,
        _ if format.is_f32 => f32::from_bits(random.u32(..f32::INFINITY.to_bits())).into(),
        _ => f64::from_bits(random.u64(..f64::INFINITY.to_bits())),
    };
    format.round(if random.u32(..3) == 0 { -magnitude } else { magnitude })
}

/// Returns the arguments closest to a multiple of π/2, and the overflow and underflow thresholds.
fn make_hard_arguments(format: Format) -> Vec<f64> {
    let edges =
        [format.max.ln(), format.max.ln() + LN_2, format.min_normal.ln()].map(|edge| [edge - 1e-3, edge + 1e-3]);
    let angles = match format.is_f32 {
        true => [252.89821, 16367173.0 * 2f64.powi(72), 4046.3713],
        false => [45.553093477052, 6381956970095103.0 * 2f64.powi(797), 321307.9594422229],
    };
    edges.into_iter().flatten().chain(angles).map(|value| format.round(value)).collect()
}

pub fn generate_sample(dtype: DType, random: &mut Random, with_special_values: bool) -> Sample {
    let format = Format::from_dtype(dtype);
    let (mut a, mut b) = make_all_pairs(&if with_special_values { format.special_values() } else { Vec::new() });
    a.extend(make_hard_arguments(format));
    b.resize(a.len(), 3.0);
    while a.len() < if format.is_f32 { 1 << 15 } else { 3 << 10 } {
        let x = generate_argument(random, format);
        let y = match random.u32(..4) {
            // An exponent that takes `x` anywhere in the type's range.
            0 => (2.0 * random.f64() - 1.0) * format.max.ln() / x.abs().ln(),
            1 => x * (4.0 * random.f64() - 2.0),
            _ => generate_argument(random, format),
        };
        a.push(x);
        b.push(format.round(if x < 0.0 && random.bool() { y.round() } else { y }));
    }
    let cases = |function: &References| {
        let case = |(&a, &b): (&f64, &f64)| {
            let reference = compute_reference(format, function, a, b);
            // Where the two terms of this sum cancel, its error is that of the terms.
            let scale = if function.0 == Op::Logaddexp && a.max(b).is_finite() { a.max(b).abs() } else { 0.0 };
            Some(Case { parts: [reference, 0.0.into()], unit: format.ulp(reference.nearest.abs().max(scale)) })
        };
        (function.0, a.iter().zip(&b).map(case).collect())
    };
    let functions = FUNCTIONS.iter().map(cases).collect();
    Sample { operands: [a, b].map(|column| column.into_iter().map(Scalar::Real).collect()), functions }
}
