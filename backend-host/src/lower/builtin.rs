//! WGSL's built-in functions, in terms of simpler operations.

use naga::{MathFunction as F, Scalar, ScalarKind, UnaryOperator};
use triga_core::shader::Intrinsic;

use super::arithmetic::{bit_count, get_component, get_register_type, transpose};
use super::builder::Builder;
use crate::ops::Opcode;
use crate::program::Reg;

/// The operation that can replace a function of the math prelude, and its type.
pub fn find_native_op(intrinsic: Intrinsic<'_>) -> Option<(Opcode, Scalar)> {
    let Intrinsic::Math { function, type_name } = intrinsic else { return None };
    let scalar = match type_name {
        "f32" => Scalar::F32,
        "f64" => Scalar::F64,
        _ => return None,
    };
    let code = match (function, scalar) {
        ("divide", _) => Opcode::Divide,
        ("sqrt", _) => Opcode::Sqrt,
        ("minimum", _) => Opcode::Minimum,
        ("maximum", _) => Opcode::Maximum,
        ("exp", Scalar::F32) => Opcode::Exp,
        ("log", Scalar::F32) => Opcode::Log,
        ("tanh", Scalar::F32) => Opcode::Tanh,
        _ => return None,
    };
    Some((code, scalar))
}

fn find_direct_code(function: F) -> Option<Opcode> {
    macro_rules! same_name {
        ($($name:ident)*) => { match function { $(F::$name => Some(Opcode::$name),)* _ => None } };
    }
    same_name!(Min Max Floor Ceil Round Trunc Sqrt Fma Ldexp Exp Exp2 Log Log2 Pow)
        .or(same_name!(Sin Cos Tan Asin Acos Atan Atan2 Sinh Cosh Tanh Asinh Acosh Atanh))
}

impl Builder {
    /// Calls a built-in function whose first argument is made of `scalar` and, if a matrix, has `columns` columns.
    /// `None` for the few functions that WGSL has no name for.
    pub fn emit_math(&mut self, function: F, scalar: Scalar, columns: usize, args: &[&[Reg]]) -> Option<Vec<Reg>> {
        let x = args[0];
        Some(match function {
            F::Dot => vec![self.emit_dot(scalar, x, args[1])],
            F::Length => vec![self.emit_length(scalar, x)],
            F::Distance => {
                let difference = self.apply_componentwise(Opcode::Subtract, scalar, x, args[1]);
                vec![self.emit_length(scalar, &difference)]
            }
            F::Normalize => {
                let length = self.emit_length(scalar, x);
                self.apply_componentwise(Opcode::Divide, scalar, x, &[length])
            }
            F::Cross => {
                let y = args[1];
                [(1, 2), (2, 0), (0, 1)].map(|(i, j)| self.emit_determinant(scalar, &[x[i], x[j], y[i], y[j]])).into()
            }
            F::FaceForward => {
                let facing = self.emit_dot(scalar, args[1], args[2]);
                let faces_away = self.compare_constant(Opcode::Less, scalar, facing, 0.0);
                let flipped = x.iter().map(|&x| {
                    let negated = self.emit_unary(UnaryOperator::Negate, scalar, x);
                    self.select(scalar, faces_away, x, negated)
                });
                flipped.collect()
            }
            F::Reflect => {
                let projection = self.emit_dot(scalar, args[1], x);
                let twice = self.apply_constant(Opcode::Multiply, scalar, projection, 2.0);
                let change = self.apply_componentwise(Opcode::Multiply, scalar, &[twice], args[1]);
                self.apply_componentwise(Opcode::Subtract, scalar, x, &change)
            }
            F::Refract => self.refract(scalar, x, args[1], args[2][0]),
            F::Transpose => transpose(x, columns),
            F::Determinant => vec![self.emit_determinant(scalar, x)],
            F::Modf => {
                let integer_part: Vec<_> =
                    x.iter().map(|&x| self.apply_unnarrowed(Opcode::Trunc, scalar, &[x])).collect();
                [self.apply_componentwise(Opcode::Subtract, scalar, x, &integer_part), integer_part].concat()
            }
            F::Frexp => {
                // naga gives the exponent the width of the float.
                let fractions: Vec<_> =
                    x.iter().map(|&x| self.apply_unnarrowed(Opcode::Fraction, scalar, &[x])).collect();
                let exponents = x.iter().map(|&x| {
                    let exponent = self.apply_unnarrowed(Opcode::Exponent, scalar, &[x]);
                    self.convert(exponent, Scalar::I32, Scalar { kind: ScalarKind::Sint, ..scalar })
                });
                fractions.into_iter().chain(exponents).collect()
            }
            F::Dot4I8Packed | F::Dot4U8Packed => {
                let scalar = if function == F::Dot4I8Packed { Scalar::I32 } else { Scalar::U32 };
                let [left, right] = [x[0], args[1][0]].map(|word| self.unpack_fields(scalar, word, 8));
                vec![self.emit_dot(scalar, &left, &right)]
            }
            F::Pack4x8snorm => self.pack_normalized(x, -1.0, 127.0),
            F::Pack4x8unorm => self.pack_normalized(x, 0.0, 255.0),
            F::Pack2x16snorm => self.pack_normalized(x, -1.0, 32767.0),
            F::Pack2x16unorm => self.pack_normalized(x, 0.0, 65535.0),
            F::Pack2x16float => self.bitcast(x, Scalar::F16, Scalar::U32),
            F::Pack4xI8 | F::Pack4xU8 => self.pack(x),
            F::Pack4xI8Clamp | F::Pack4xU8Clamp => {
                let (low, high) = if function == F::Pack4xI8Clamp { (-128.0, 127.0) } else { (0.0, 255.0) };
                let clamped: Vec<_> = x.iter().map(|&x| self.emit_clamp(scalar, x, low, high)).collect();
                self.pack(&clamped)
            }
            F::Unpack4x8snorm => self.unpack_normalized(Scalar::I32, x[0], 8, 127.0),
            F::Unpack4x8unorm => self.unpack_normalized(Scalar::U32, x[0], 8, 255.0),
            F::Unpack2x16snorm => self.unpack_normalized(Scalar::I32, x[0], 16, 32767.0),
            F::Unpack2x16unorm => self.unpack_normalized(Scalar::U32, x[0], 16, 65535.0),
            F::Unpack2x16float => self.bitcast(x, Scalar::U32, Scalar::F16),
            F::Unpack4xI8 => self.unpack_fields(Scalar::I32, x[0], 8),
            F::Unpack4xU8 => self.unpack_fields(Scalar::U32, x[0], 8),
            _ => {
                let results = (0..x.len()).map(|i| {
                    let args: Vec<_> = args.iter().map(|arg| get_component(arg, i)).collect();
                    self.emit_componentwise(function, scalar, &args)
                });
                results.collect::<Option<_>>()?
            }
        })
    }

    fn emit_componentwise(&mut self, function: F, scalar: Scalar, args: &[Reg]) -> Option<Reg> {
        if let Some(code) = find_direct_code(function) {
            return Some(self.apply(code, scalar, args));
        }
        let x = args[0];
        let [zero, one] = [0.0, 1.0].map(|number| self.intern_number(scalar, number));
        Some(match function {
            F::Abs => self.emit_abs(scalar, x),
            F::Clamp => {
                let raised = self.apply_unnarrowed(Opcode::Max, scalar, &[x, args[1]]);
                self.apply_unnarrowed(Opcode::Min, scalar, &[raised, args[2]])
            }
            F::Saturate => self.emit_clamp(scalar, x, 0.0, 1.0),
            F::Radians => self.apply_constant(Opcode::Multiply, scalar, x, 1f64.to_radians()),
            F::Degrees => self.apply_constant(Opcode::Multiply, scalar, x, 1f64.to_degrees()),
            F::Fract => {
                let floor = self.apply_unnarrowed(Opcode::Floor, scalar, &[x]);
                self.apply(Opcode::Subtract, scalar, &[x, floor])
            }
            F::Sign => {
                let minus_one = self.intern_number(scalar, -1.0);
                let [negative, positive] =
                    [[x, zero], [zero, x]].map(|args| self.apply_unnarrowed(Opcode::Less, scalar, &args));
                let rest = self.select(scalar, negative, minus_one, x);
                self.select(scalar, positive, one, rest)
            }
            F::Mix => {
                let rest = self.apply(Opcode::Subtract, scalar, &[one, args[2]]);
                self.emit_dot(scalar, &[x, args[1]], &[rest, args[2]])
            }
            F::Step => {
                let reached = self.apply_unnarrowed(Opcode::LessEqual, scalar, args);
                self.select(scalar, reached, one, zero)
            }
            F::SmoothStep => {
                let numerator_and_denominator =
                    self.apply_componentwise(Opcode::Subtract, scalar, &[args[2], args[1]], &[x]);
                let ratio = self.apply(Opcode::Divide, scalar, &numerator_and_denominator);
                let t = self.emit_clamp(scalar, ratio, 0.0, 1.0);
                let falling = self.apply_constant(Opcode::Multiply, scalar, t, -2.0);
                let factor = self.apply_constant(Opcode::Add, scalar, falling, 3.0);
                self.reduce_components(Opcode::Multiply, scalar, &[t, t, factor])
            }
            F::InverseSqrt => {
                let root = self.apply_unnarrowed(Opcode::Sqrt, scalar, &[x]);
                self.apply(Opcode::Divide, scalar, &[one, root])
            }
            F::QuantizeToF16 => self.narrow(x, Scalar::F16),
            _ => return self.emit_bitwise(function, scalar, args),
        })
    }

    fn emit_bitwise(&mut self, function: F, scalar: Scalar, args: &[Reg]) -> Option<Reg> {
        let (x, wide) = (args[0], get_register_type(scalar));
        let (bits, padding_bits) = (f64::from(bit_count(scalar)), f64::from(bit_count(wide) - bit_count(scalar)));
        let stored = self.encode_memory_bits(x, scalar);
        let result = match function {
            F::CountOneBits => self.apply_unnarrowed(Opcode::CountOnes, wide, &[stored]),
            F::CountLeadingZeros => {
                let zeros = self.apply_unnarrowed(Opcode::LeadingZeros, wide, &[stored]);
                self.apply_constant(Opcode::Subtract, wide, zeros, padding_bits)
            }
            F::CountTrailingZeros => {
                let zeros = self.apply_unnarrowed(Opcode::TrailingZeros, wide, &[x]);
                self.apply_constant(Opcode::Min, wide, zeros, bits)
            }
            F::ReverseBits => {
                let reversed = self.apply_unnarrowed(Opcode::ReverseBits, wide, &[x]);
                self.apply_constant(Opcode::ShiftRight, wide, reversed, padding_bits)
            }
            F::FirstTrailingBit => {
                let zeros = self.apply_unnarrowed(Opcode::TrailingZeros, wide, &[x]);
                let (empty, none) =
                    (self.compare_constant(Opcode::Equal, wide, x, 0.0), self.intern_number(wide, -1.0));
                self.select(wide, empty, none, zeros)
            }
            F::FirstLeadingBit => {
                let mut magnitude_bits = x;
                if scalar.kind == ScalarKind::Sint {
                    let sign = self.apply_constant(Opcode::ShiftRight, scalar, x, bits - 1.0);
                    magnitude_bits = self.apply_unnarrowed(Opcode::Xor, wide, &[x, sign]);
                }
                let zeros = self.apply_unnarrowed(Opcode::LeadingZeros, wide, &[magnitude_bits]);
                let top = self.intern_number(wide, bits + padding_bits - 1.0);
                self.apply_unnarrowed(Opcode::Subtract, wide, &[top, zeros])
            }
            F::ExtractBits => {
                let (offset, count) = self.clamp_bit_field(bits, args[1], args[2]);
                let all = self.intern_number(Scalar::U32, bits + padding_bits);
                let [above, unused] = [&[all, count, offset][..], &[all, count]]
                    .map(|v| self.reduce_components(Opcode::Subtract, Scalar::U32, v));
                let raised = self.apply_unnarrowed(Opcode::ShiftLeft, wide, &[x, above]);
                let field = self.apply_unnarrowed(Opcode::ShiftRight, scalar, &[raised, unused]);
                let (empty, zero) =
                    (self.compare_constant(Opcode::Equal, Scalar::U32, count, 0.0), self.intern_number(wide, 0.0));
                self.select(wide, empty, zero, field)
            }
            F::InsertBits => {
                let (offset, count) = self.clamp_bit_field(bits, args[2], args[3]);
                let (all, ones) =
                    (self.intern_number(Scalar::U32, bits + padding_bits), self.intern_number(wide, -1.0));
                let unused = self.apply_unnarrowed(Opcode::Subtract, Scalar::U32, &[all, count]);
                let low = self.apply_unnarrowed(Opcode::ShiftRight, wide, &[ones, unused]);
                let [mask, new] =
                    [low, args[1]].map(|value| self.apply_unnarrowed(Opcode::ShiftLeft, wide, &[value, offset]));
                let changes = self.apply_unnarrowed(Opcode::Xor, wide, &[x, new]);
                let changes = self.apply_unnarrowed(Opcode::And, wide, &[changes, mask]);
                let inserted = self.apply_unnarrowed(Opcode::Xor, wide, &[x, changes]);
                let empty = self.compare_constant(Opcode::Equal, Scalar::U32, count, 0.0);
                self.select(wide, empty, x, inserted)
            }
            _ => return None,
        };
        Some(self.narrow(result, scalar))
    }

    /// The offset and count of a bit field, clamped to `bits` bits.
    fn clamp_bit_field(&mut self, bits: f64, offset: Reg, count: Reg) -> (Reg, Reg) {
        let bits = self.intern_number(Scalar::U32, bits);
        let offset = self.apply_unnarrowed(Opcode::Min, Scalar::U32, &[offset, bits]);
        let available_bits = self.apply_unnarrowed(Opcode::Subtract, Scalar::U32, &[bits, offset]);
        (offset, self.apply_unnarrowed(Opcode::Min, Scalar::U32, &[count, available_bits]))
    }

    pub fn emit_abs(&mut self, scalar: Scalar, x: Reg) -> Reg {
        match scalar.kind {
            ScalarKind::Float => {
                let magnitude = self.intern_bits(scalar, u64::MAX >> (65 - bit_count(get_register_type(scalar))));
                self.apply_unnarrowed(Opcode::And, scalar, &[x, magnitude])
            }
            ScalarKind::Sint => {
                let negated = self.emit_unary(UnaryOperator::Negate, scalar, x);
                self.apply_unnarrowed(Opcode::Max, scalar, &[x, negated])
            }
            _ => x,
        }
    }

    fn emit_clamp(&mut self, scalar: Scalar, x: Reg, low: f64, high: f64) -> Reg {
        let raised = self.apply_constant(Opcode::Max, scalar, x, low);
        self.apply_constant(Opcode::Min, scalar, raised, high)
    }

    fn emit_length(&mut self, scalar: Scalar, x: &[Reg]) -> Reg {
        if let [x] = *x {
            return self.emit_abs(scalar, x);
        }
        let square = self.emit_dot(scalar, x, x);
        self.apply(Opcode::Sqrt, scalar, &[square])
    }

    fn refract(&mut self, scalar: Scalar, incident: &[Reg], normal: &[Reg], ratio: Reg) -> Vec<Reg> {
        let [zero, one] = [0.0, 1.0].map(|number| self.intern_number(scalar, number));
        let cosine = self.emit_dot(scalar, normal, incident);
        let sine_squared = self.emit_determinant(scalar, &[one, cosine, cosine, one]);
        let refracted_sine_squared = self.reduce_components(Opcode::Multiply, scalar, &[ratio, ratio, sine_squared]);
        let k = self.apply(Opcode::Subtract, scalar, &[one, refracted_sine_squared]);
        let root = self.apply(Opcode::Sqrt, scalar, &[k]);
        let along_normal = self.emit_dot(scalar, &[ratio, one], &[cosine, root]);
        let reflected = self.compare_constant(Opcode::Less, scalar, k, 0.0);
        let components = incident.iter().zip(normal).map(|(&incident, &normal)| {
            let refracted = self.emit_determinant(scalar, &[ratio, along_normal, normal, incident]);
            self.select(scalar, reflected, zero, refracted)
        });
        components.collect()
    }

    /// Expands along the first column.
    fn emit_determinant(&mut self, scalar: Scalar, matrix: &[Reg]) -> Reg {
        let side = matrix.len().isqrt();
        if side == 1 {
            return matrix[0];
        }
        let mut total = None;
        for row in 0..side {
            let minor: Vec<_> = (side..matrix.len()).filter(|i| i % side != row).map(|i| matrix[i]).collect();
            let minor = self.emit_determinant(scalar, &minor);
            let term = self.apply(Opcode::Multiply, scalar, &[matrix[row], minor]);
            let code = if row % 2 == 0 { Opcode::Add } else { Opcode::Subtract };
            total = Some(total.map_or(term, |total| self.apply(code, scalar, &[total, term])));
        }
        total.expect("a matrix has rows")
    }

    /// Splits `word` into fields of `bits` bits, extended according to the signedness of `scalar`.
    fn unpack_fields(&mut self, scalar: Scalar, word: Reg, bits: u32) -> Vec<Reg> {
        let fields = (1..=32 / bits).map(|i| {
            let raised = self.apply_constant(Opcode::ShiftLeft, scalar, word, (32 - i * bits).into());
            self.apply_constant(Opcode::ShiftRight, scalar, raised, (32 - bits).into())
        });
        fields.collect()
    }

    fn pack(&mut self, values: &[Reg]) -> Vec<Reg> {
        let bits = 32 / values.len() as u32;
        let mask = self.intern_u32((1 << bits) - 1);
        let fields = self.apply_componentwise(Opcode::And, Scalar::U32, values, &[mask]);
        vec![self.pack_fields(Scalar::U32, &fields, bits)]
    }

    fn pack_normalized(&mut self, values: &[Reg], low: f64, scale: f64) -> Vec<Reg> {
        let fields = values.iter().map(|&value| {
            let clamped = self.emit_clamp(Scalar::F32, value, low, 1.0);
            let scaled = self.apply_constant(Opcode::Multiply, Scalar::F32, clamped, scale);
            let raised = self.apply_constant(Opcode::Add, Scalar::F32, scaled, 0.5);
            let rounded = self.apply_unnarrowed(Opcode::Floor, Scalar::F32, &[raised]);
            self.apply_unnarrowed(Opcode::ToI32, Scalar::F32, &[rounded])
        });
        let fields: Vec<_> = fields.collect();
        self.pack(&fields)
    }

    fn unpack_normalized(&mut self, scalar: Scalar, word: Reg, bits: u32, scale: f64) -> Vec<Reg> {
        let values = self.unpack_fields(scalar, word, bits).into_iter().map(|field| {
            let integer_part = self.apply_unnarrowed(Opcode::ToF32, scalar, &[field]);
            let scaled = self.apply_constant(Opcode::Divide, Scalar::F32, integer_part, scale);
            self.apply_constant(Opcode::Max, Scalar::F32, scaled, -1.0)
        });
        values.collect()
    }
}
