//! Appends instructions, folding constants and hoisting launch-invariant values into the setup code.

use half::f16;
use naga::{Scalar, ScalarKind, Span};
use rustc_hash::FxHashMap;

use crate::ops::{Op, Opcode, Type};
use crate::program::{Instruction, Program, Reg, Site, Table, Target, Width};

/// How often a register changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RegisterKind {
    Constant(u64),
    /// Set once in a launch.
    Invariant,
    /// Set by one instruction.
    Temporary,
    /// Set by assignments, the first of which initialises it.
    Variable,
}

impl RegisterKind {
    pub fn is_invariant(self) -> bool {
        matches!(self, Self::Constant(_) | Self::Invariant)
    }
}

/// Builds a program with one virtual register per value.
#[derive(Default)]
pub struct Builder {
    pub program: Program,
    pub kinds: Vec<RegisterKind>,
    pub labels: u32,
    constants: FxHashMap<(u64, Width), Reg>,
    /// Common subexpressions: each result, with the index of the label-delimited block that computed it.
    computed: FxHashMap<(*const Op, [Reg; 3]), (Reg, u32)>,
    block_index: u32,
    /// How each result was computed.
    origins: FxHashMap<Reg, (&'static Op, [Reg; 3])>,
}

/// Looks up the operation for `code` on `scalar`. A 16-bit result still has to be narrowed.
pub fn find_op(code: Opcode, scalar: Scalar) -> &'static Op {
    let ty = match (scalar.kind, scalar.width) {
        (ScalarKind::Float | ScalarKind::AbstractFloat, 8) => Type::F64,
        (ScalarKind::Float, _) => Type::F32,
        (ScalarKind::Sint | ScalarKind::AbstractInt, 8) => Type::I64,
        (ScalarKind::Sint, _) => Type::I32,
        (_, 8) => Type::U64,
        _ => Type::U32,
    };
    Op::find(code, ty).expect("validation allows an operator only on the types that have it")
}

impl Builder {
    pub fn create_register(&mut self, kind: RegisterKind) -> Reg {
        self.kinds.push(kind);
        Reg(self.kinds.len() as u32 - 1)
    }

    pub fn push(&mut self, instruction: Instruction) {
        self.program.code.push(instruction);
    }

    /// Appends an instruction that makes one value.
    pub fn define(&mut self, instruction: impl FnOnce(Reg) -> Instruction) -> Reg {
        let out = self.create_register(RegisterKind::Temporary);
        self.push(instruction(out));
        out
    }

    pub fn create_label(&mut self) -> Target {
        self.labels += 1;
        self.labels - 1
    }

    pub fn bind_label(&mut self, label: Target) {
        self.block_index += 1;
        self.push(Instruction::Label(label));
    }

    pub fn add_site(&mut self, span: Span, variable: &str) -> u32 {
        self.program.sites.push(Site { span, variable: variable.into() });
        self.program.sites.len() as u32 - 1
    }

    pub fn add_table(&mut self, registers: &[Reg]) -> u32 {
        self.program.tables.push(Table { registers: registers.into(), until: 0 });
        self.program.tables.len() as u32 - 1
    }

    pub fn assign(&mut self, variable: Reg, value: Reg, scalar: Scalar) {
        let width = Width::from_size(scalar.width);
        self.push(Instruction::Assign { variable, value, width, until: 0, last_use: false });
    }

    /// The value of a register, if it is a constant.
    pub fn get_constant(&self, reg: Reg) -> Option<u64> {
        match self.kinds[reg.index()] {
            RegisterKind::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    fn intern_constant(&mut self, bits: u64, width: Width) -> Reg {
        let bits = if width == Width::Single { bits & u64::from(u32::MAX) } else { bits };
        if let Some(&reg) = self.constants.get(&(bits, width)) {
            return reg;
        }
        let reg = self.create_register(RegisterKind::Constant(bits));
        self.constants.insert((bits, width), reg);
        reg
    }

    /// A constant from its bits, as a register of `scalar` holds them.
    pub fn intern_bits(&mut self, scalar: Scalar, bits: u64) -> Reg {
        self.intern_constant(bits, Width::from_size(scalar.width))
    }

    pub fn intern_u32(&mut self, value: u32) -> Reg {
        self.intern_bits(Scalar::U32, value.into())
    }

    /// A constant of any type, wrapped or rounded into it.
    pub fn intern_number(&mut self, scalar: Scalar, value: f64) -> Reg {
        let bits = match scalar {
            Scalar::F64 => value.to_bits(),
            Scalar::F32 => (value as f32).to_bits().into(),
            Scalar::F16 => f16::from_f64(value).to_f32().to_bits().into(),
            Scalar::U16 => (value as i64 as u16).into(),
            _ => value as i64 as u64,
        };
        self.intern_bits(scalar, bits)
    }

    /// Applies `code` in the register type of `scalar`, without narrowing the result.
    pub fn apply_unnarrowed(&mut self, code: Opcode, scalar: Scalar, args: &[Reg]) -> Reg {
        if let Some(simplified) = self.simplify(code, scalar, args) {
            return simplified;
        }
        let op = find_op(code, scalar);
        let args = [0, 1, 2].map(|i| *args.get(i).unwrap_or(&args[0]));
        if let [Some(a), Some(b), Some(c)] = args.map(|arg| self.get_constant(arg)) {
            return self.intern_constant((op.scalar)(a, b, c), op.out);
        }
        let invariant = args.iter().all(|arg| self.kinds[arg.index()].is_invariant());
        let key = (std::ptr::from_ref(op), args);
        if let Some(&(out, block_index)) = self.computed.get(&key)
            && (invariant || block_index == self.block_index)
        {
            return out;
        }
        let out = self.create_register(if invariant { RegisterKind::Invariant } else { RegisterKind::Temporary });
        let section = if invariant { &mut self.program.setup } else { &mut self.program.code };
        section.push(Instruction::Compute { op, out, args });
        self.computed.insert(key, (out, self.block_index));
        self.origins.insert(out, (op, args));
        out
    }

    fn simplify(&mut self, code: Opcode, scalar: Scalar, args: &[Reg]) -> Option<Reg> {
        if code == Opcode::Select {
            return self.get_constant(args[0]).map(|condition| args[if condition != 0 { 1 } else { 2 }]);
        }
        if (code, scalar) == (Opcode::ToU32, Scalar::U64) {
            return self.fuse_multiply_shift(args[0]);
        }
        let (&[left, right], false) = (args, scalar.kind == ScalarKind::Float) else { return None };
        let is_shift_divisor = |divisor: u64| scalar.kind == ScalarKind::Uint && divisor.is_power_of_two();
        match (code, self.get_constant(left), self.get_constant(right)) {
            (Opcode::Add | Opcode::Or | Opcode::Xor, Some(0), _) | (Opcode::Multiply, Some(1), _) => Some(right),
            (
                Opcode::Add | Opcode::Subtract | Opcode::Or | Opcode::Xor | Opcode::ShiftLeft | Opcode::ShiftRight,
                _,
                Some(0),
            )
            | (Opcode::Multiply | Opcode::Divide, _, Some(1)) => Some(left),
            (Opcode::Divide, _, Some(divisor)) if is_shift_divisor(divisor) => {
                let shift = self.intern_u32(divisor.ilog2());
                Some(self.apply_unnarrowed(Opcode::ShiftRight, scalar, &[left, shift]))
            }
            (Opcode::Remainder, _, Some(divisor)) if is_shift_divisor(divisor) => {
                let mask = self.intern_bits(scalar, divisor - 1);
                Some(self.apply_unnarrowed(Opcode::And, scalar, &[left, mask]))
            }
            _ => None,
        }
    }

    /// Fuses `u32((u64(a) * u64(b)) >> shift)`, which kernels use to divide by a reciprocal, into one operation.
    fn fuse_multiply_shift(&mut self, wide: Reg) -> Option<Reg> {
        let from = |reg, code, ty| self.origins.get(&reg).filter(|(op, _)| (op.code, op.ty) == (code, ty)).map(|o| o.1);
        let [product, shift, _] = from(wide, Opcode::ShiftRight, Type::U64)?;
        let [a, b, _] = from(product, Opcode::Multiply, Type::U64)?;
        let (a, b) = (from(a, Opcode::ToU64, Type::U32)?[0], from(b, Opcode::ToU64, Type::U32)?[0]);
        Some(self.apply_unnarrowed(Opcode::MultiplyShift, Scalar::U32, &[a, b, shift]))
    }

    /// Applies an operation whose result is a `scalar`.
    pub fn apply(&mut self, code: Opcode, scalar: Scalar, args: &[Reg]) -> Reg {
        let wide = self.apply_unnarrowed(code, scalar, args);
        self.narrow(wide, scalar)
    }

    /// Applies `code` to the register `left` and the constant `right`.
    pub fn apply_constant(&mut self, code: Opcode, scalar: Scalar, left: Reg, right: f64) -> Reg {
        let shifts = matches!(code, Opcode::ShiftLeft | Opcode::ShiftRight);
        let right = self.intern_number(if shifts { Scalar::U32 } else { scalar }, right);
        self.apply(code, scalar, &[left, right])
    }

    /// Compares the register `left` with the constant `right`.
    pub fn compare_constant(&mut self, code: Opcode, scalar: Scalar, left: Reg, right: f64) -> Reg {
        let right = self.intern_number(scalar, right);
        self.apply_unnarrowed(code, scalar, &[left, right])
    }

    pub fn select(&mut self, scalar: Scalar, condition: Reg, accept: Reg, reject: Reg) -> Reg {
        self.apply_unnarrowed(Opcode::Select, scalar, &[condition, accept, reject])
    }

    /// Rounds or wraps a 32-bit result into a 16-bit type.
    pub fn narrow(&mut self, wide: Reg, scalar: Scalar) -> Reg {
        if scalar.width != 2 {
            return wide;
        }
        let stored = self.encode_memory_bits(wide, scalar);
        self.decode_memory_bits(stored, scalar)
    }

    /// Converts `value` to its zero-extended in-memory bits.
    pub fn encode_memory_bits(&mut self, value: Reg, scalar: Scalar) -> Reg {
        match scalar {
            Scalar::F16 => self.apply_unnarrowed(Opcode::ToHalfBits, Scalar::F32, &[value]),
            Scalar::I16 | Scalar::U16 => self.apply_constant(Opcode::And, Scalar::U32, value, 65535.0),
            _ => value,
        }
    }

    /// The inverse of [`encode_memory_bits`](Self::encode_memory_bits).
    pub fn decode_memory_bits(&mut self, bits: Reg, scalar: Scalar) -> Reg {
        match scalar {
            Scalar::F16 => self.apply_unnarrowed(Opcode::FromHalfBits, Scalar::U32, &[bits]),
            Scalar::I16 => {
                let high = self.apply_constant(Opcode::ShiftLeft, Scalar::U32, bits, 16.0);
                self.apply_constant(Opcode::ShiftRight, Scalar::I32, high, 16.0)
            }
            _ => bits,
        }
    }
}
