//! Hides float arithmetic from an optimiser that would contract it, reassociate it or assume that it is finite.
//!
//! Operands and results are XORed with a run-time zero. The two operands use different zeros, or `x - x` would still
//! fold.

use naga::{BinaryOperator, Expression, Literal, MathFunction, Scalar, UnaryOperator};
use rustc_hash::FxHashSet;

use super::HiddenParameter;
use super::builder::{Builder, Value, VectorWidth};

pub struct FloatGuard {
    zeros: [Value; 2],
    /// The values that have already been XORed with `zeros[0]`.
    results: FxHashSet<Value>,
}

impl FloatGuard {
    pub fn new(out: &mut Builder<'_>) -> Self {
        Self {
            zeros: [0, 1].map(|index| out.load_hidden(HiddenParameter::ZEROS, index)),
            results: FxHashSet::default(),
        }
    }

    /// Emits `left op right` with IEEE 754 semantics.
    pub fn emit_arithmetic(
        &mut self,
        out: &mut Builder<'_>,
        (mut left, left_lanes): (Value, VectorWidth),
        op: BinaryOperator,
        (right, right_lanes): (Value, VectorWidth),
        lanes: VectorWidth,
        scalar: Scalar,
    ) -> Value {
        if !self.results.contains(&left) {
            left = make_opaque(out, left, left_lanes, scalar, self.zeros[0]);
        }
        let right = make_opaque(out, right, right_lanes, scalar, self.zeros[1]);
        let result = out.emit_binary(left, op, right);
        let result = make_opaque(out, result, lanes, scalar, self.zeros[0]);
        self.results.insert(result);
        result
    }

    /// Rounds to the nearest integer, with ties to even, by adding 2^52. lavapipe's own `round` truncates some `f64`.
    pub fn round_f64(&mut self, out: &mut Builder<'_>, value: Value, lanes: VectorWidth) -> Value {
        use BinaryOperator::{Add, Less, Subtract};
        let large = emit_f64(out, lanes, 1.0 / f64::EPSILON);
        let magnitude = out.emit_math(MathFunction::Abs, value, None);
        let sum = self.emit_arithmetic(out, (magnitude, lanes), Add, (large, lanes), lanes, Scalar::F64);
        let rounded = self.emit_arithmetic(out, (sum, lanes), Subtract, (large, lanes), lanes, Scalar::F64);
        let (rounded, has_fraction) = (copy_sign(out, rounded, value, lanes), out.emit_binary(magnitude, Less, large));
        out.select(has_fraction, rounded, value)
    }
}

/// Rounds towards zero. lavapipe's own `trunc` of an `f64` loses the sign of zero, and is wrong just below 2^52.
pub fn trunc_f64(out: &mut Builder<'_>, value: Value, lanes: VectorWidth) -> Value {
    let magnitude = out.emit_math(MathFunction::Abs, value, None);
    let integer_part = out.emit_math(MathFunction::Floor, magnitude, None);
    copy_sign(out, integer_part, value, lanes)
}

/// Returns `magnitude` with the sign of `value`, or `value` itself if that is a zero or NaN.
fn copy_sign(out: &mut Builder<'_>, magnitude: Value, value: Value, lanes: VectorWidth) -> Value {
    let zero = emit_f64(out, lanes, 0.0);
    let negated = out.emit(Expression::Unary { op: UnaryOperator::Negate, expr: magnitude });
    [(zero, value, magnitude), (value, zero, negated)].into_iter().fold(value, |otherwise, (low, high, result)| {
        let is_less = out.emit_binary(low, BinaryOperator::Less, high);
        out.select(is_less, result, otherwise)
    })
}

fn emit_f64(out: &mut Builder<'_>, lanes: VectorWidth, constant: f64) -> Value {
    let constant = out.emit(Expression::Literal(Literal::F64(constant)));
    out.splat(lanes, constant)
}

fn make_opaque(out: &mut Builder<'_>, value: Value, lanes: VectorWidth, scalar: Scalar, zero: Value) -> Value {
    let unsigned = match scalar.width {
        4 => Some(Scalar::U32),
        8 if out.globals.target.int64 => Some(Scalar::U64),
        _ => None,
    };
    let mask = out.convert(zero, unsigned.unwrap_or(scalar));
    let mask = out.splat(lanes, mask);
    match unsigned {
        Some(unsigned) => {
            let bits = out.bitcast(value, lanes, unsigned);
            let bits = out.emit_binary(bits, BinaryOperator::ExclusiveOr, mask);
            out.bitcast(bits, lanes, scalar)
        }
        // Without an integer type of this width, fall back to a `select` whose condition is always false.
        None => {
            let always_false = out.convert(zero, Scalar::BOOL);
            out.select(always_false, mask, value)
        }
    }
}
