//! Hides integers from the tests for zero that a recent lavapipe gets wrong.
//!
//! Its LLVM turns `(x & 0x7fffffff) == 0`, and whatever simplifies to that, into a comparison of floats. Subnormals are
//! flushed, so every small `x` then passes. An operand that may be tested for zero is XORed with a run-time zero first.

use naga::{BinaryOperator, Expression, Literal, MathFunction, Scalar, ScalarKind};

use super::HiddenParameter;
use super::builder::Value;
use super::function::{Rewriter, Source};

impl Rewriter<'_> {
    /// The operands that `expression` may test for zero, if the driver has the bug.
    pub fn find_tested_operands(&self, expression: &Expression) -> Vec<Source> {
        use BinaryOperator::{Divide, Equal, Greater, GreaterEqual, Less, LessEqual, Modulo, NotEqual};
        use MathFunction::{
            Clamp, CountLeadingZeros, CountTrailingZeros, FirstLeadingBit, FirstTrailingBit, Max, Min, Sign,
        };
        // Comparisons with literals above 1 are unchanged, so that the driver can still unroll a counted loop.
        let is_above_one = |operand: Source| {
            matches!(self.source.expressions[operand], Expression::Literal(Literal::U32(2..) | Literal::I32(2..)))
        };
        match *expression {
            _ if !self.out.globals.target.has_zero_test_bug => Vec::new(),
            Expression::Binary { op: Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual, left, right }
            | Expression::Math { fun: Min | Max, arg: left, arg1: Some(right), .. }
                if !is_above_one(left) && !is_above_one(right) =>
            {
                vec![left, right]
            }
            Expression::Binary { op: Divide | Modulo, right: operand, .. }
            | Expression::As { expr: operand, target: Scalar::BOOL }
            | Expression::Math {
                fun: Clamp | Sign | CountLeadingZeros | CountTrailingZeros | FirstLeadingBit | FirstTrailingBit,
                arg: operand,
                ..
            } => vec![operand],
            _ => Vec::new(),
        }
    }

    /// The value of an operand that may be tested for zero.
    pub fn hide_tested_operand(&mut self, operand: Source) -> Value {
        let value = self.get_value(operand);
        match self.get_type_inner(operand).vector_size_and_scalar() {
            Some((lanes, scalar @ Scalar { kind: ScalarKind::Sint | ScalarKind::Uint, width: 4.. }))
                if self.out.globals.target.has_zero_test_bug
                    && !matches!(
                        self.source.expressions[operand],
                        Expression::Literal(_) | Expression::Constant(_)
                    ) =>
            {
                let zero = self.out.load_hidden(HiddenParameter::ZEROS, 0);
                let zero = self.out.convert(zero, scalar);
                let zeros = self.out.splat(lanes, zero);
                self.out.emit_binary(value, BinaryOperator::ExclusiveOr, zeros)
            }
            _ => value,
        }
    }
}
