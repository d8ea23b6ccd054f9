//! The operations and conversions that have one exact result, on every element type.

use super::column::{Format, Mismatches, download, make_all_pairs, to_complex, to_real, upload};
use crate::prelude::*;

pub fn checks(group: &mut Group) {
    for &dtype in DType::ALL {
        group.add_as(format!("operations<{dtype}>"), move |cx| check_operations(cx, dtype)).needs(dtype);
        group.add_as(format!("conversions<{dtype}>"), move |cx| check_conversions(cx, dtype)).needs(dtype);
    }
    for dtype in [DType::F32, DType::F64] {
        group
            .add_as(format!("exact_results_stay_exact<{dtype}>"), move |cx| check_exact_results(cx, dtype))
            .needs(dtype);
    }
}

/// The integer of type `dtype` with the same low bits.
fn wrap_integer(dtype: DType, value: i128) -> Scalar {
    let unused_bits = 128 - 8 * dtype.size();
    Scalar::Int(if dtype.kind() == Kind::Signed {
        value << unused_bits >> unused_bits
    } else {
        ((value as u128) << unused_bits >> unused_bits) as i128
    })
}

fn make_special_values(dtype: DType) -> Vec<Scalar> {
    let format = Format::from_dtype(dtype);
    match dtype.kind() {
        Kind::Bool => vec![false.into(), true.into()],
        Kind::Signed | Kind::Unsigned => {
            let top = 1 << (8 * dtype.size() - 1);
            let values = [0, 1, 2, 3, 4, 7, 8, 9, 15, 16, 31, 32, 33, 63, 64, 100, top - 1, top, (1 << 32) + 1];
            values.into_iter().flat_map(|value| [value, -value]).map(|value| wrap_integer(dtype, value)).collect()
        }
        Kind::Real => format.special_values().into_iter().map(Scalar::Real).collect(),
        Kind::Complex => {
            let (re, im) = make_all_pairs(&[0.0, -0.0, 1.5, -2.5, f64::INFINITY, f64::NAN]);
            re.into_iter().zip(im).map(|(re, im)| Complex64::new(re, im).into()).collect()
        }
    }
}

fn generate_value(random: &mut Random, dtype: DType) -> Scalar {
    let mut part = || Format::from_dtype(dtype).round((random.f64() - 0.5) * f64::from(random.i32(-4..70)).exp2());
    match dtype.kind() {
        Kind::Bool => random.bool().into(),
        Kind::Real => part().into(),
        Kind::Complex => Complex64::new(part() / 1e6, part() / 1e6).into(),
        _ => wrap_integer(dtype, random.i128(..) >> random.u32(64..128)),
    }
}

/// Returns three columns of operands: every pair of special values, then random values.
fn generate_operands(cx: &Context, dtype: DType) -> [Vec<Scalar>; 3] {
    let mut random = cx.random();
    let (mut a, mut b) = make_all_pairs(&make_special_values(dtype));
    for _ in 0..if cx.thorough { 100_001 } else { 1001 } {
        a.push(convert_scalar(generate_value(&mut random, dtype), dtype));
        b.push(convert_scalar(generate_value(&mut random, dtype), dtype));
    }
    let c = (0..a.len()).map(|_| a[random.usize(..a.len())]).collect();
    [a, b, c]
}

/// Records a mismatch unless `actual` has the bits of `expected`, or the device may have flushed a subnormal.
fn compare_result(
    cx: &Context,
    mismatches: &mut Mismatches,
    label: &str,
    dtypes: [DType; 2],
    inputs: &[Scalar],
    actual: Scalar,
    expected: Scalar,
) {
    let is_subnormal = |value| {
        dtypes
            .iter()
            .any(|&dtype| Format::from_dtype(dtype).has_subnormal(to_complex(value)) && dtype.kind() >= Kind::Real)
    };
    let is_match = match (actual, expected) {
        (Scalar::Int(actual), Scalar::Int(expected)) => actual == expected,
        _ => {
            std::mem::discriminant(&actual) == std::mem::discriminant(&expected)
                && to_complex(actual).to_canonical_bits() == to_complex(expected).to_canonical_bits()
        }
    };
    // IEEE 754 lets a device detect underflow before rounding, so the minimum normal number may be flushed too.
    let is_flushed_early = || {
        let min = Format::from_dtype(dtypes[1]).min_normal;
        matches!((actual, expected), (Scalar::Real(actual), Scalar::Real(expected)) if actual == 0.0 && expected.abs() == min)
    };
    let is_allowed_flush = || {
        let rounds = label == "multiply";
        !cx.capabilities().subnormals
            && (inputs.iter().copied().chain([expected]).any(is_subnormal) || rounds && is_flushed_early())
    };
    if !is_match && !is_allowed_flush() {
        mismatches.add(label, inputs, actual, format_args!("not {expected}"));
    }
}

fn check_operations(cx: &Context, dtype: DType) -> Outcome {
    let columns = generate_operands(cx, dtype);
    let row = |i: usize| [columns[0][i], columns[1][i], columns[2][i]];
    let mut arrays = Vec::new();
    for column in &columns {
        arrays.push(DynOperand::from(upload(cx, dtype, column.iter().copied())?));
    }
    let is_exact =
        |op: &&Op| op.accepts(dtype) && (0..columns[0].len()).any(|i| compute_expected(**op, dtype, row(i)).is_some());
    let ops: Vec<Op> = Op::ALL.iter().filter(is_exact).copied().collect();
    let results = ops.iter().map(|&op| DynArray::apply(op, &arrays[..op.arity()])).collect::<Result<Vec<_>>>()?;

    let mut mismatches = Mismatches::default();
    for (&op, results) in ops.iter().zip(download(cx, &results)?) {
        for (i, actual) in results.into_iter().enumerate() {
            if let Some(expected) = compute_expected(op, dtype, row(i)) {
                compare_result(cx, &mut mismatches, op.name(), [dtype; 2], &row(i)[..op.arity()], actual, expected);
            }
        }
    }
    mismatches.into_outcome()
}

/// Returns the expected result of `op`, or `None` if more than one result is valid.
fn compute_expected(op: Op, dtype: DType, [a, b, c]: [Scalar; 3]) -> Option<Scalar> {
    Some(match (a, b, c) {
        _ if op == Op::Where => {
            if to_complex(a) == Complex64::ZERO {
                c
            } else {
                b
            }
        }
        (Scalar::Int(a), Scalar::Int(b), Scalar::Int(c)) => {
            convert_scalar(compute_expected_integer(op, dtype, a, b, c), op.output(dtype))
        }
        (Scalar::Bool(a), Scalar::Bool(b), Scalar::Bool(c)) => match op {
            Op::BitwiseInvert | Op::LogicalNot => (!a).into(),
            _ => convert_scalar(compute_expected_integer(op, DType::U8, a.into(), b.into(), c.into()), DType::Bool),
        },
        (Scalar::Complex(a), Scalar::Complex(b), _) => {
            convert_scalar(compute_expected_complex(op, Format::from_dtype(dtype), a, b)?, op.output(dtype))
        }
        _ => convert_scalar(
            compute_expected_real(op, Format::from_dtype(dtype), to_real(a), to_real(b), to_real(c))?,
            op.output(dtype),
        ),
    })
}

fn compute_comparison<T: PartialOrd>(op: Op, a: T, b: T) -> Option<Scalar> {
    Some(Scalar::Bool(match op {
        Op::Equal => a == b,
        Op::NotEqual => a != b,
        Op::Less => a < b,
        Op::LessEqual => a <= b,
        Op::Greater => a > b,
        Op::GreaterEqual => a >= b,
        _ => return None,
    }))
}

fn compute_expected_integer(op: Op, dtype: DType, a: i128, b: i128, c: i128) -> Scalar {
    let floor = if b == 0 { 0 } else { (a * b.signum()).div_euclid(b.abs()) };
    let shift = if (0..8 * dtype.size() as i128).contains(&b) { b } else { 64 };
    Scalar::Int(match op {
        Op::Add => a + b,
        Op::Subtract => a - b,
        Op::Multiply => a.wrapping_mul(b),
        Op::FloorDivide => floor,
        Op::Remainder => {
            if b == 0 {
                0
            } else {
                a - floor * b
            }
        }
        Op::Pow if b < 0 && a.abs() != 1 => 0,
        Op::Pow => (0..64).rev().fold(1, |power: i128, bit| {
            power.wrapping_pow(2).wrapping_mul(if b.abs() >> bit & 1 == 1 { a } else { 1 })
        }),
        Op::Negative => -a,
        Op::Square => a.wrapping_mul(a),
        Op::Abs => a.abs(),
        Op::Sign => a.signum(),
        Op::Minimum => a.min(b),
        Op::Maximum => a.max(b),
        Op::Clip => a.max(b).min(c),
        Op::Positive | Op::Ceil | Op::Floor | Op::Trunc | Op::Round | Op::Real | Op::Conj => a,
        Op::Imag | Op::IsNan | Op::IsInf => 0,
        Op::IsFinite => 1,
        Op::Signbit => (a < 0).into(),
        Op::BitwiseAnd | Op::LogicalAnd => a & b,
        Op::BitwiseOr | Op::LogicalOr => a | b,
        Op::BitwiseXor | Op::LogicalXor => a ^ b,
        Op::BitwiseInvert => !a,
        Op::BitwiseLeftShift => a << shift,
        Op::BitwiseRightShift => a >> shift,
        _ => return compute_comparison(op, a, b).unwrap_or_else(|| panic!("{op} has no reference for integers")),
    })
}

/// Rounding the `f64` result of one operation to `f32` gives the correctly rounded `f32`.
fn compute_expected_real(op: Op, format: Format, a: f64, b: f64, c: f64) -> Option<Scalar> {
    let unless_nan = |value: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { value };
    let signs_differ = a % b != 0.0 && (a < 0.0) != (b < 0.0);
    Some(Scalar::Real(match op {
        // The standard leaves the order of the zeros unspecified.
        Op::Minimum | Op::Maximum if a == 0.0 && b == 0.0 => return None,
        Op::Clip if [a, b, c].iter().filter(|value| **value == 0.0).count() > 1 => return None,
        Op::Add => a + b,
        Op::Subtract => a - b,
        Op::Multiply => a * b,
        Op::FloorDivide if !(a / b).is_finite() || b.is_infinite() || a == 0.0 => a / b,
        // Quotients this large are not all integers of the type; `accuracy` bounds their error.
        Op::FloorDivide if (a / b).abs() > if format.is_f32 { 1.6e7 } else { 1e15 } => return None,
        Op::FloorDivide => ((a - a % b) / b).round() - f64::from(signs_differ) + 0.0,
        Op::Remainder if a % b == 0.0 => 0f64.copysign(b),
        Op::Remainder => {
            if signs_differ {
                a % b + b
            } else {
                a % b
            }
        }
        Op::Negative => -a,
        Op::Positive | Op::Real | Op::Conj => a,
        Op::Imag => 0.0,
        Op::Square => a * a,
        Op::Abs => a.abs(),
        Op::Sign => {
            if a == 0.0 {
                0.0
            } else {
                a.signum()
            }
        }
        Op::Minimum => unless_nan(a.min(b)),
        Op::Maximum => unless_nan(a.max(b)),
        Op::Clip => {
            if c.is_nan() {
                c
            } else {
                unless_nan(a.max(b).min(c))
            }
        }
        Op::Ceil => a.ceil(),
        Op::Floor => a.floor(),
        Op::Trunc => a.trunc(),
        Op::Round => a.round_ties_even(),
        Op::Copysign => a.copysign(b),
        Op::Nextafter if format.is_f32 => libm::nextafterf(a as f32, b as f32).into(),
        Op::Nextafter => libm::nextafter(a, b),
        Op::IsNan => a.is_nan().into(),
        Op::IsInf => a.is_infinite().into(),
        Op::IsFinite => a.is_finite().into(),
        Op::Signbit => a.is_sign_negative().into(),
        _ => return compute_comparison(op, a, b),
    }))
}

fn compute_expected_complex(op: Op, format: Format, a: Complex64, b: Complex64) -> Option<Scalar> {
    let product = |b: Complex64| {
        let [xx, yy, xy, yx] = [a.re * b.re, a.im * b.im, a.re * b.im, a.im * b.re].map(|part| format.round(part));
        Complex64::new(xx - yy, xy + yx)
    };
    Some(match op {
        Op::Add => (a + b).into(),
        Op::Subtract => (a - b).into(),
        Op::Multiply => product(b).into(),
        Op::Square => product(a).into(),
        Op::Negative => (-a).into(),
        Op::Positive => a.into(),
        Op::Round => Complex64::new(a.re.round_ties_even(), a.im.round_ties_even()).into(),
        Op::Real => a.re.into(),
        Op::Imag => a.im.into(),
        Op::Conj => a.conj().into(),
        Op::Equal => (a == b).into(),
        Op::NotEqual => (a != b).into(),
        Op::IsNan => a.is_nan().into(),
        Op::IsInf => (a.re.is_infinite() || a.im.is_infinite()).into(),
        Op::IsFinite => a.is_finite().into(),
        _ => return None,
    })
}

/// Converts `value` to `dtype` as Rust's `as` does.
fn convert_scalar(value: Scalar, dtype: DType) -> Scalar {
    let format = Format::from_dtype(dtype);
    let Complex { re, im } = to_complex(value);
    let rounded = match value {
        Scalar::Int(integer) if format.is_f32 => (integer as f32).into(),
        _ => format.round(re),
    };
    match (dtype.kind(), value) {
        (Kind::Bool, _) => (re != 0.0 || im != 0.0).into(),
        (Kind::Real, _) => rounded.into(),
        (Kind::Complex, _) => Complex64::new(rounded, format.round(im)).into(),
        (_, Scalar::Int(integer)) => wrap_integer(dtype, integer),
        (kind, _) => {
            let count = 1 << (8 * dtype.size());
            let min = if kind == Kind::Signed { -count / 2 } else { 0 };
            Scalar::Int((re as i128).clamp(min, min + count - 1))
        }
    }
}

fn check_conversions(cx: &Context, from: DType) -> Outcome {
    let [mut values, ..] = generate_operands(cx, from);
    values
        .extend((0..=64).flat_map(|bits| [1i128 << bits, -1 << bits]).map(|power| convert_scalar(power.into(), from)));
    let array = upload(cx, from, values.iter().copied())?;
    // The standard has no conversion that would drop an imaginary part.
    let is_supported = |to: &&DType| from.kind() != Kind::Complex || matches!(to.kind(), Kind::Bool | Kind::Complex);
    let targets = DType::ALL.iter().filter(is_supported).filter(|&&to| cx.capabilities().supports(to));
    let results = targets.map(|&to| array.astype(to)).collect::<Result<Vec<_>>>()?;

    let mut mismatches = Mismatches::default();
    for (to, results) in results.iter().map(DynArray::dtype).zip(download(cx, &results)?) {
        let label = format!("to {to}");
        for (&value, actual) in values.iter().zip(results) {
            compare_result(cx, &mut mismatches, &label, [from, to], &[value], actual, convert_scalar(value, to));
        }
    }
    mismatches.into_outcome()
}

/// Checks quotients, roots, powers and logarithms that are representable in `dtype`, over its whole range.
fn check_exact_results(cx: &Context, dtype: DType) -> Outcome {
    let format = Format::from_dtype(dtype);
    let (digits, max_exponent) = if format.is_f32 { (12, 50) } else { (26, 480) };
    let mut random = cx.random();
    let mut factor = |i: i32| match i {
        ..200 => f64::from(i + 1),
        _ => f64::from(random.u32(1..1 << digits)) * f64::from(random.i32(-max_exponent - 12..max_exponent)).exp2(),
    };
    let (a, b): (Vec<f64>, Vec<f64>) = (0..4000).map(|i| (factor(i), factor(i))).unzip();
    let small: Vec<f64> = (0..4000).map(|i| f64::from(i % 31 - 15)).collect();
    let power: Vec<f64> = (0..4000).map(|i| f64::from(i % 7)).collect();
    let column = |values: &[f64]| upload(cx, dtype, values.iter().map(|&value| value.into()));
    let (x, y, base, exponent) = (column(&a)?, column(&b)?, column(&small)?, column(&power)?);
    let powers_of = |base: f64| column(&power.iter().map(|&power| base.powi(power as i32)).collect::<Vec<_>>());

    let cases: [(&str, DynArray, Vec<f64>); 7] = [
        ("a * b / b", x.multiply(&y)?.divide(&y)?, a.clone()),
        ("b / b", y.divide(&y)?, vec![1.0; a.len()]),
        ("sqrt(a * a)", x.square()?.sqrt()?, a.clone()),
        ("hypot(a, 0)", x.hypot(0.0)?, a.clone()),
        ("pow", base.pow(&exponent)?, small.iter().zip(&power).map(|(base, &power)| base.powi(power as i32)).collect()),
        ("log2", powers_of(2.0)?.log2()?, power.clone()),
        ("log10", powers_of(10.0)?.log10()?, power.clone()),
    ];
    let results = download(cx, &cases.each_ref().map(|(_, array, _)| array.clone()))?;
    for ((label, _, expected), actual) in cases.iter().zip(results) {
        cx.equal(label, actual.into_iter().map(to_real).collect::<Vec<_>>(), expected)?;
    }
    Ok(())
}
