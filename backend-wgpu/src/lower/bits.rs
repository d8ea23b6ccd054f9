//! Emulates the bit functions on 16- and 64-bit integers. Vulkan supports only 32 bits: naga panics on some of the
//! others, and lavapipe aborts on some.

use naga::BinaryOperator::{Add, And, Equal, ExclusiveOr, InclusiveOr, ShiftLeft, ShiftRight, Subtract};
use naga::MathFunction::{self, *};
use naga::{Expression, Scalar, ScalarKind, UnaryOperator};

use super::builder::{Builder, Value, VectorWidth};

impl Builder<'_> {
    /// Evaluates `call`, if it is a bit function of integers that are not 32 bits wide.
    pub fn lower_bit_function(&mut self, call: &Expression, lanes: VectorWidth, scalar: Scalar) -> Option<Value> {
        let &Expression::Math { fun, arg, arg1, arg2, arg3 } = call else { return None };
        if scalar.width == 4 {
            return None;
        }
        let unsigned = Scalar { kind: ScalarKind::Uint, ..scalar };
        let mut integers = BitOpBuilder { out: self, lanes, scalar, unsigned, bits: u32::from(scalar.width) * 8 };
        let result = match fun {
            CountOneBits | CountLeadingZeros | CountTrailingZeros => integers.count_bits(fun, arg),
            FirstLeadingBit => integers.find_first_leading_bit(arg),
            FirstTrailingBit => integers.find_first_trailing_bit(arg),
            ReverseBits => integers.reverse_bits(arg),
            ExtractBits => return Some(integers.extract_bits(arg, arg1?, arg2?)),
            InsertBits => integers.insert_bits(arg, arg1?, arg2?, arg3?),
            _ => return None,
        };
        Some(self.convert(result, scalar))
    }
}

/// Emits bit operations for one integer type. Results are unsigned unless documented otherwise.
struct BitOpBuilder<'a, 'b> {
    out: &'a mut Builder<'b>,
    lanes: VectorWidth,
    scalar: Scalar,
    unsigned: Scalar,
    bits: u32,
}

impl BitOpBuilder<'_, '_> {
    fn emit_constant(&mut self, value: u32) -> Value {
        let words = self.out.splat_u32(self.lanes, value);
        self.out.convert(words, self.unsigned)
    }

    fn emit_all_ones(&mut self) -> Value {
        let expr = self.emit_constant(0);
        self.out.emit(Expression::Unary { op: UnaryOperator::BitwiseNot, expr })
    }

    /// Applies `fun` to the low 32 bits of `value`, and to the high 32 bits of a 64-bit value.
    fn apply_to_words(&mut self, fun: MathFunction, value: Value) -> (Value, Option<Value>) {
        let value = self.out.convert(value, self.unsigned);
        let shift = self.out.splat_u32(self.lanes, 32);
        let high = (self.bits == 64).then(|| self.out.emit_binary(value, ShiftRight, shift));
        let mut apply = |value| {
            let word = self.out.convert(value, Scalar::U32);
            self.out.emit_math(fun, word, None)
        };
        (apply(value), high.map(apply))
    }

    fn count_bits(&mut self, fun: MathFunction, value: Value) -> Value {
        let (low, high) = self.apply_to_words(fun, value);
        let [sixteen, thirty_two] = [16, 32].map(|bits| self.out.splat_u32(self.lanes, bits));
        let count = match (fun, high) {
            (CountLeadingZeros, None) => self.out.emit_binary(low, Subtract, sixteen),
            (CountTrailingZeros, None) => self.out.emit_math(Min, low, Some(sixteen)),
            (_, None) => low,
            (CountOneBits, Some(high)) => self.out.emit_binary(low, Add, high),
            (_, Some(high)) => {
                let first = if fun == CountLeadingZeros { high } else { low };
                let (both, is_empty) =
                    (self.out.emit_binary(low, Add, high), self.out.emit_binary(first, Equal, thirty_two));
                self.out.select(is_empty, both, first)
            }
        };
        self.out.convert(count, self.unsigned)
    }

    fn find_first_leading_bit(&mut self, mut value: Value) -> Value {
        if self.scalar.kind == ScalarKind::Sint {
            let shift = self.out.splat_u32(self.lanes, self.bits - 1);
            let sign = self.out.emit_binary(value, ShiftRight, shift);
            value = self.out.emit_binary(value, ExclusiveOr, sign);
        }
        let (top, zeros) = (self.emit_constant(self.bits - 1), self.count_bits(CountLeadingZeros, value));
        self.out.emit_binary(top, Subtract, zeros)
    }

    fn find_first_trailing_bit(&mut self, value: Value) -> Value {
        let (zeros, bits, ones) =
            (self.count_bits(CountTrailingZeros, value), self.emit_constant(self.bits), self.emit_all_ones());
        let is_zero = self.out.emit_binary(zeros, Equal, bits);
        self.out.select(is_zero, ones, zeros)
    }

    fn reverse_bits(&mut self, value: Value) -> Value {
        let (low, high) = self.apply_to_words(ReverseBits, value);
        let shift = self.out.splat_u32(self.lanes, self.bits.abs_diff(32));
        let Some(high) = high else {
            let reversed = self.out.emit_binary(low, ShiftRight, shift);
            return self.out.convert(reversed, self.unsigned);
        };
        let [low, high] = [low, high].map(|word| self.out.convert(word, self.unsigned));
        let low = self.out.emit_binary(low, ShiftLeft, shift);
        self.out.emit_binary(low, InclusiveOr, high)
    }

    /// Clamps a bit field to the integer's width. Returns its offset, the number of bits outside it, and whether it is
    /// empty.
    fn clamp_field(&mut self, offset: Value, count: Value) -> [Value; 3] {
        let (bits, zero) = (self.out.emit_u32(self.bits), self.out.emit_u32(0));
        let offset = self.out.emit_math(Min, offset, Some(bits));
        let available_bits = self.out.emit_binary(bits, Subtract, offset);
        let count = self.out.emit_math(Min, count, Some(available_bits));
        let outside = self.out.emit_binary(bits, Subtract, count);
        [
            self.out.splat(self.lanes, offset),
            self.out.splat(self.lanes, outside),
            self.out.emit_binary(count, Equal, zero),
        ]
    }

    /// The result has the type of `value`, so that its sign is extended.
    fn extract_bits(&mut self, value: Value, offset: Value, count: Value) -> Value {
        let [offset, outside, is_empty] = self.clamp_field(offset, count);
        let above = self.out.emit_binary(outside, Subtract, offset);
        let at_top = self.out.emit_binary(value, ShiftLeft, above);
        let field = self.out.emit_binary(at_top, ShiftRight, outside);
        let ty = self.out.intern_numeric_type(self.lanes, self.scalar);
        let zero = self.out.emit_zero(ty);
        self.out.select(is_empty, zero, field)
    }

    fn insert_bits(&mut self, value: Value, field: Value, offset: Value, count: Value) -> Value {
        let [offset, outside, is_empty] = self.clamp_field(offset, count);
        let [value, field] = [value, field].map(|operand| self.out.convert(operand, self.unsigned));
        let ones = self.emit_all_ones();
        let mask = self.out.emit_binary(ones, ShiftRight, outside);
        let [mask, field] = [mask, field].map(|bits| self.out.emit_binary(bits, ShiftLeft, offset));
        let changes = self.out.emit_binary(value, ExclusiveOr, field);
        let changes = self.out.emit_binary(changes, And, mask);
        let inserted = self.out.emit_binary(value, ExclusiveOr, changes);
        self.out.select(is_empty, value, inserted)
    }
}
