//! The special values of complex functions.

use std::f64::consts::PI;

use super::accuracy::evaluate_operations;
use super::column::{Mismatches, to_complex};
use crate::prelude::*;

/// Arguments and results, each as a real and an imaginary part. `x` is a positive finite number whose sine and cosine
/// are positive, `±` leaves a sign unspecified, and `pi4` is π/4. The conjugate of each argument is tested too.
#[rustfmt::skip]
const CASES: &[(Op, &str)] = &[
    (Op::Abs, "inf nan: inf 0, nan inf: inf 0, -inf x: inf 0, nan x: nan 0, x nan: nan 0, -0 0: 0 0, 0 x: x 0"),
    (Op::Sign, "0 0: 0 ±0, -0 0: 0 ±0, nan 0: nan nan, x nan: nan nan, inf nan: nan nan, -x 0: -1 0"),
    (Op::Reciprocal, "inf x: 0 ±0, nan nan: nan nan, 0 0: inf nan"),
    (Op::Sqrt, "0 0: 0 0, -0 0: 0 0, x inf: inf inf, nan inf: inf inf, -inf inf: inf inf, x nan: nan nan,
        -inf x: 0 inf, inf x: inf 0, -inf nan: nan ±inf, inf nan: inf nan, nan x: nan nan, nan 0: nan nan,
        nan nan: nan nan, -1 0: 0 1"),
    (Op::Exp, "0 0: 1 0, -0 0: 1 0, x inf: nan nan, x nan: nan nan, inf 0: inf 0, -inf x: 0 0, -inf 0: 0 0,
        inf x: inf inf, -inf inf: ±0 ±0, inf inf: ±inf nan, -inf nan: ±0 ±0, inf nan: ±inf nan, nan 0: nan 0,
        nan x: nan nan, nan nan: nan nan, inf 3: -inf inf, -inf 3: -0 0, 1e30 x: inf inf, -1e30 x: 0 0"),
    (Op::Expm1, "0 0: 0 0, -0 0: 0 0, x inf: nan nan, x nan: nan nan, inf 0: inf 0, -inf x: -1 0, inf x: inf inf,
        -inf inf: -1 ±0, inf inf: ±inf nan, -inf nan: -1 ±0, inf nan: ±inf nan, nan 0: nan 0, nan x: nan nan"),
    (Op::Log, "-0 0: -inf pi, 0 0: -inf 0, x inf: inf pi2, x nan: nan nan, -inf x: inf pi, inf x: inf 0,
        -inf inf: inf 3pi4, inf inf: inf pi4, -inf nan: inf nan, nan x: nan nan, nan inf: inf nan, 1 0: 0 0,
        -1 0: 0 pi"),
    (Op::Log1p, "-1 0: -inf 0, x inf: inf pi2, x nan: nan nan, -inf x: inf pi, inf x: inf 0, -inf inf: inf 3pi4,
        inf inf: inf pi4, inf nan: inf nan, nan x: nan nan, nan inf: inf nan, nan nan: nan nan, 0 0: 0 0"),
    (Op::Log2, "0 0: -inf 0, inf x: inf 0, nan inf: inf nan"),
    (Op::Log10, "0 0: -inf 0, inf x: inf 0, nan inf: inf nan"),
    (Op::Sinh, "0 0: 0 0, 0 inf: ±0 nan, 0 nan: ±0 nan, x inf: nan nan, x nan: nan nan, inf 0: inf 0, inf x: inf inf,
        inf inf: ±inf nan, inf nan: ±inf nan, nan 0: nan 0, nan x: nan nan, nan nan: nan nan, -inf x: -inf inf,
        1e30 inf: nan nan, 1e30 0: inf 0"),
    (Op::Cosh, "0 0: 1 0, 0 inf: nan ±0, 0 nan: nan ±0, x inf: nan nan, x nan: nan nan, inf 0: inf 0, inf x: inf inf,
        inf inf: ±inf nan, inf nan: inf nan, nan 0: nan ±0, nan x: nan nan, nan nan: nan nan, -inf x: inf -inf"),
    (Op::Tanh, "0 0: 0 0, x inf: nan nan, 0 inf: 0 nan, x nan: nan nan, 0 nan: 0 nan, inf x: 1 0, inf 3: 1 0,
        inf inf: 1 ±0, inf nan: 1 ±0, nan 0: nan 0, nan x: nan nan, nan nan: nan nan, 1e30 inf: nan nan,
        -1e30 x: -1 0"),
    (Op::Asinh, "0 0: 0 0, x inf: inf pi2, x nan: nan nan, 0 nan: nan nan, inf x: inf 0, inf inf: inf pi4,
        nan 0: nan 0, nan x: nan nan, nan inf: ±inf nan, nan nan: nan nan, inf nan: inf nan, 0 1: 0 pi2"),
    (Op::Acosh, "0 0: 0 pi2, -0 0: 0 pi2, x inf: inf pi2, 0 inf: inf pi2, x nan: nan nan, 0 nan: nan ±pi2,
        -inf x: inf pi, inf x: inf 0, -inf inf: inf 3pi4, inf inf: inf pi4, -inf nan: inf nan, nan x: nan nan,
        nan inf: inf nan, 1 0: 0 0"),
    (Op::Atanh, "0 0: 0 0, 0 nan: 0 nan, 1 0: inf 0, x inf: 0 pi2, x nan: nan nan, inf x: 0 pi2, inf inf: 0 pi2,
        inf nan: 0 nan, nan x: nan nan, nan 0: nan nan, nan inf: ±0 pi2, nan nan: nan nan, 1e30 nan: nan nan,
        nan 1e30: nan nan, -1 0: -inf 0"),
    (Op::Acos, "0 0: pi2 -0, -0 0: pi2 -0, 0 nan: pi2 nan, x inf: pi2 -inf, x nan: nan nan, -inf x: pi -inf,
        inf x: 0 -inf, -inf inf: 3pi4 -inf, inf inf: pi4 -inf, inf nan: nan ±inf, nan x: nan nan, nan inf: nan -inf,
        1 0: 0 -0, -1 0: pi -0"),
    (Op::Sin, "0 0: 0 0, -0 0: -0 0, 0 inf: 0 inf, inf 0: nan ±0, 0 nan: 0 nan"),
    (Op::Cos, "0 0: 1 -0, 0 inf: inf -0, inf 0: nan ±0, x inf: inf -inf"),
    (Op::Tan, "0 0: 0 0, x inf: 0 1, inf 0: nan 0, 0 nan: 0 nan"),
    (Op::Asin, "0 0: 0 0, -0 0: -0 0, inf x: pi2 inf, 0 nan: 0 nan, 1 0: pi2 0"),
    (Op::Atan, "0 0: 0 0, 0 1: 0 inf, inf x: pi2 0, nan 0: nan 0"),
    // The exponent is 2.
    (Op::Pow, "0 1: -1 0, 0 0: 0 ±0, nan nan: nan nan"),
    // The divisor is 2.
    (Op::Divide, "0 0: 0 ±0, nan nan: nan nan"),
];

/// Parses `word` into a real or imaginary part, and whether its sign is unspecified.
fn parse_part(word: &str) -> (f64, bool) {
    let name = word.trim_start_matches(['-', '±']);
    let magnitude = match name {
        "x" => 0.75,
        "pi" => PI,
        "pi2" => PI / 2.0,
        "pi4" => PI / 4.0,
        "3pi4" => 0.75 * PI,
        number => number.parse().expect("the table holds numbers"),
    };
    (if word.starts_with('-') { -magnitude } else { magnitude }, word.starts_with('±'))
}

fn is_match(actual: f64, (expected, is_sign_unspecified): (f64, bool)) -> bool {
    let actual = if is_sign_unspecified { actual.copysign(expected) } else { actual };
    let is_angle = expected.is_finite() && expected.abs() > 0.75 && expected.abs() != 1.0;
    actual.to_canonical_bits() == expected.to_canonical_bits() || is_angle && (actual - expected).abs() < 4e-7
}

pub fn check_special_values(cx: &Context, dtype: DType) -> Outcome {
    let (mut arguments, mut expectations) = (Vec::new(), Vec::new());
    for &(op, cases) in CASES {
        for case in cases.split(',') {
            let parts: Vec<_> = case.split([' ', ':', '\n']).filter(|word| !word.is_empty()).map(parse_part).collect();
            for sign in [1.0, -1.0] {
                arguments.push(Scalar::from(Complex64::new(parts[0].0, sign * parts[1].0)));
                expectations.push((op, parts[2], (sign * parts[3].0, parts[3].1 || op == Op::Abs)));
            }
        }
    }
    // Use the order of the accuracy check, so that its kernels are reused.
    let ops = super::complex::list_operations();
    let operands = [arguments, vec![Scalar::Real(2.0); expectations.len()]];
    let results = evaluate_operations(cx, dtype, &operands, &ops)?;

    let mut mismatches = Mismatches::default();
    for (&op, results) in ops.iter().zip(&results) {
        for (i, &(_, re, im)) in expectations.iter().enumerate().filter(|(_, case)| case.0 == op) {
            let actual = to_complex(results[i]);
            if !is_match(actual.re, re) || !is_match(actual.im, im) {
                let expected = Scalar::from(Complex64::new(re.0, im.0));
                mismatches.add(op, &[operands[0][i]], results[i], format_args!("not {expected}"));
            }
        }
    }
    mismatches.into_outcome()
}
