//! Operators and conversions.

use naga::{BinaryOperator, Scalar, ScalarKind, UnaryOperator};

use super::builder::Builder;
use crate::ops::Opcode;
use crate::program::Reg;

/// The unsigned type of the register that holds `scalar`.
pub fn get_register_type(scalar: Scalar) -> Scalar {
    if scalar.width == 8 { Scalar::U64 } else { Scalar::U32 }
}

pub fn bit_count(scalar: Scalar) -> u32 {
    u32::from(scalar.width) * 8
}

/// The minimum and the maximum value of an integer type, sign-extended to 64 bits.
pub fn get_integer_range(scalar: Scalar) -> (u64, u64) {
    let ones = u64::MAX >> (64 - bit_count(scalar));
    if scalar.kind == ScalarKind::Sint { (!(ones >> 1), ones >> 1) } else { (0, ones) }
}

/// Component `i` of a vector, or `value[0]` if `value` is a scalar.
pub fn get_component(value: &[Reg], i: usize) -> Reg {
    value[if value.len() == 1 { 0 } else { i }]
}

impl Builder {
    pub fn emit_unary(&mut self, operator: UnaryOperator, scalar: Scalar, value: Reg) -> Reg {
        match operator {
            UnaryOperator::Negate if scalar.kind == ScalarKind::Float => {
                let sign = self.intern_number(scalar, -0.0);
                self.apply_unnarrowed(Opcode::Xor, scalar, &[value, sign])
            }
            UnaryOperator::Negate => {
                let zero = self.intern_number(scalar, 0.0);
                self.apply(Opcode::Subtract, scalar, &[zero, value])
            }
            UnaryOperator::LogicalNot => self.apply_constant(Opcode::Xor, scalar, value, 1.0),
            UnaryOperator::BitwiseNot => self.apply_constant(Opcode::Xor, scalar, value, -1.0),
        }
    }

    pub fn emit_binary(&mut self, operator: BinaryOperator, scalar: Scalar, left: Reg, mut right: Reg) -> Reg {
        use BinaryOperator as B;
        if matches!(operator, B::ShiftLeft | B::ShiftRight) && scalar.width == 2 {
            right = self.apply_constant(Opcode::And, Scalar::U32, right, 15.0);
        }
        let code = match operator {
            B::Equal => return self.apply_unnarrowed(Opcode::Equal, scalar, &[left, right]),
            B::NotEqual => return self.apply_unnarrowed(Opcode::NotEqual, scalar, &[left, right]),
            B::Less => return self.apply_unnarrowed(Opcode::Less, scalar, &[left, right]),
            B::LessEqual => return self.apply_unnarrowed(Opcode::LessEqual, scalar, &[left, right]),
            B::Greater => return self.apply_unnarrowed(Opcode::Less, scalar, &[right, left]),
            B::GreaterEqual => return self.apply_unnarrowed(Opcode::LessEqual, scalar, &[right, left]),
            B::Add => Opcode::Add,
            B::Subtract => Opcode::Subtract,
            B::Multiply => Opcode::Multiply,
            B::Divide => Opcode::Divide,
            B::Modulo => Opcode::Remainder,
            B::And | B::LogicalAnd => Opcode::And,
            B::InclusiveOr | B::LogicalOr => Opcode::Or,
            B::ExclusiveOr => Opcode::Xor,
            B::ShiftLeft => Opcode::ShiftLeft,
            B::ShiftRight => Opcode::ShiftRight,
        };
        self.apply(code, scalar, &[left, right])
    }

    /// Applies an operation to each pair of components.
    pub fn apply_componentwise(&mut self, code: Opcode, scalar: Scalar, left: &[Reg], right: &[Reg]) -> Vec<Reg> {
        let count = left.len().max(right.len());
        (0..count).map(|i| self.apply(code, scalar, &[get_component(left, i), get_component(right, i)])).collect()
    }

    /// Combines components from left to right.
    pub fn reduce_components(&mut self, code: Opcode, scalar: Scalar, values: &[Reg]) -> Reg {
        values[1..].iter().fold(values[0], |total, &value| self.apply(code, scalar, &[total, value]))
    }

    pub fn emit_dot(&mut self, scalar: Scalar, left: &[Reg], right: &[Reg]) -> Reg {
        let products = self.apply_componentwise(Opcode::Multiply, scalar, left, right);
        self.reduce_components(Opcode::Add, scalar, &products)
    }

    /// Multiplies column-major matrices. `left` has `inner_size` columns.
    pub fn multiply_matrices(&mut self, scalar: Scalar, left: &[Reg], right: &[Reg], inner_size: usize) -> Vec<Reg> {
        let rows = transpose(left, inner_size);
        let pairs = right.chunks(inner_size).flat_map(|column| rows.chunks(inner_size).map(move |row| (row, column)));
        pairs.map(|(row, column)| self.emit_dot(scalar, row, column)).collect()
    }

    pub fn convert(&mut self, value: Reg, from: Scalar, to: Scalar) -> Reg {
        match (from.kind, to.kind) {
            _ if from == to => value,
            (_, ScalarKind::Bool) => self.compare_constant(Opcode::NotEqual, from, value, 0.0),
            (_, ScalarKind::Float) => match (from, to) {
                (Scalar::F16, Scalar::F32) => value,
                (Scalar::F32 | Scalar::F64, Scalar::F16) => {
                    let bits = self.apply_unnarrowed(Opcode::ToHalfBits, from, &[value]);
                    self.decode_memory_bits(bits, to)
                }
                _ => {
                    let wide = self.apply_unnarrowed(
                        if to.width == 8 { Opcode::ToF64 } else { Opcode::ToF32 },
                        from,
                        &[value],
                    );
                    self.narrow(wide, to)
                }
            },
            (ScalarKind::Float, _) => self.float_to_integer(value, from, to),
            _ => {
                let resized = match (from.width == 8, to.width == 8) {
                    (false, true) => self.apply_unnarrowed(Opcode::ToU64, from, &[value]),
                    (true, false) => self.apply_unnarrowed(Opcode::ToU32, from, &[value]),
                    _ => value,
                };
                self.narrow(resized, to)
            }
        }
    }

    /// WGSL saturates at the last integers that the float's type holds exactly.
    fn float_to_integer(&mut self, value: Reg, from: Scalar, to: Scalar) -> Reg {
        let code = match to {
            Scalar::I64 => Opcode::ToI64,
            Scalar::U64 => Opcode::ToU64,
            Scalar::I32 | Scalar::I16 => Opcode::ToI32,
            _ => Opcode::ToU32,
        };
        let (digits, largest) = match from {
            Scalar::F16 => (11, 65504),
            Scalar::F32 => (f32::MANTISSA_DIGITS, u64::MAX),
            _ => (f64::MANTISSA_DIGITS, u64::MAX),
        };
        let (min, max) = get_integer_range(to);
        let inexact = max.count_ones().saturating_sub(digits);
        let max = self.intern_bits(to, (max >> inexact << inexact).min(largest));
        let value_bits = self.apply_unnarrowed(code, from, &[value]);
        let capped = self.apply_unnarrowed(Opcode::Min, to, &[value_bits, max]);
        if from.width != 2 && to.width != 2 {
            return capped;
        }
        let min = self.intern_bits(to, (min as i64).max(-65504) as u64);
        self.apply_unnarrowed(Opcode::Max, to, &[capped, min])
    }

    /// Reinterprets components as if through memory.
    pub fn bitcast(&mut self, values: &[Reg], from: Scalar, to: Scalar) -> Vec<Reg> {
        let bits: Vec<_> = values.iter().map(|&value| self.encode_memory_bits(value, from)).collect();
        let unsigned = |scalar| Scalar { kind: ScalarKind::Uint, ..scalar };
        let (source, target) = (unsigned(from), unsigned(to));
        let mut results = Vec::new();
        if from.width <= to.width {
            for parts in bits.chunks((to.width / from.width).into()) {
                let parts: Vec<_> = parts.iter().map(|&part| self.convert(part, source, target)).collect();
                results.push(self.pack_fields(target, &parts, bit_count(from)));
            }
        } else {
            for value_bits in bits {
                for shift in (0..bit_count(from)).step_by(bit_count(to) as usize) {
                    let part = self.apply_constant(Opcode::ShiftRight, source, value_bits, shift.into());
                    results.push(self.convert(part, source, target));
                }
            }
        }
        results.into_iter().map(|bits| self.decode_memory_bits(bits, to)).collect()
    }

    /// Packs fields of `bits` bits each, the first lowest.
    pub fn pack_fields(&mut self, scalar: Scalar, fields: &[Reg], bits: u32) -> Reg {
        let shifted = fields
            .iter()
            .zip(0..)
            .map(|(&field, i)| self.apply_constant(Opcode::ShiftLeft, scalar, field, (i * bits).into()));
        let shifted: Vec<_> = shifted.collect();
        self.reduce_components(Opcode::Or, scalar, &shifted)
    }
}

/// The transpose of a matrix of `columns` columns.
pub fn transpose(matrix: &[Reg], columns: usize) -> Vec<Reg> {
    let rows = matrix.len() / columns;
    (0..matrix.len()).map(|i| matrix[i % columns * rows + i / columns]).collect()
}
