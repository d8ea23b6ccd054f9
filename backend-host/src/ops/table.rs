//! The definition of every operation.

use half::f16;

use super::{Lane, Op, Opcode, Operand, Type, elementary};
use crate::program::CHUNK;

/// Looks `$code` up among rows of the form `vector|scalar Opcode(arguments) -> Result = body;`.
macro_rules! ops {
    ($code:ident in $ty:ident: $($how:ident $name:ident($($arg:ident: $Arg:ty),+) -> $Out:ty = $body:expr;)*) => {
        match $code {
            $(Opcode::$name => {
                fn scalar(first: u64, second: u64, third: u64) -> u64 {
                    let [$($arg,)+ ..] = [first, second, third];
                    $(let $arg = <$Arg>::decode($arg);)+
                    <$Out>::encode($body)
                }
                static OP: Op = Op {
                    code: Opcode::$name,
                    ty: Type::$ty,
                    args: &[$(<$Arg>::WIDTH),+],
                    out: <$Out>::WIDTH,
                    scalar,
                    vector: ops!(@$how ($($arg: $Arg),+) -> $Out = $body),
                };
                Some(&OP)
            })*
            _ => None,
        }
    };
    (@scalar $($row:tt)*) => { None };
    (@vector ($($arg:ident: $Arg:ty),+) -> $Out:ty = $body:expr) => {{
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
        unsafe fn vector(out: *mut u8, &[$($arg,)+ ..]: &[Operand; 3], chunks: usize) {
            let mut chunk = 0;
            while chunk < chunks {
                // SAFETY: `Op::apply`'s caller guarantees this chunk of each argument.
                let ($($arg,)+) = unsafe { ($(&*$arg.first.add(chunk * $arg.step).cast::<[$Arg; CHUNK]>(),)+) };
                // With every load before the first store, the compiler need not prove that nothing overlaps.
                let mut results = [0 as $Out; CHUNK];
                let mut lane = 0;
                while lane < CHUNK {
                    $(let $arg = $arg[lane];)+
                    results[lane] = $body;
                    lane += 1;
                }
                // SAFETY: the caller also guarantees this chunk of the result.
                unsafe { *out.cast::<[$Out; CHUNK]>().add(chunk) = results };
                // Vectorising this loop too would only multiply the code.
                std::hint::black_box(());
                chunk += 1;
            }
        }
        Some(vector)
    }};
}

macro_rules! float_ops {
    ($code:ident in $ty:ident, $F:ident) => {
        ops! { $code in $ty:
            vector Add(a: $F, b: $F) -> $F = a + b;
            vector Subtract(a: $F, b: $F) -> $F = a - b;
            vector Multiply(a: $F, b: $F) -> $F = a * b;
            vector Divide(a: $F, b: $F) -> $F = a / b;
            scalar Remainder(a: $F, b: $F) -> $F = a % b;
            vector Min(a: $F, b: $F) -> $F = if b < a || a.is_nan() { b } else { a };
            vector Max(a: $F, b: $F) -> $F = if b > a || a.is_nan() { b } else { a };
            vector Minimum(a: $F, b: $F) -> $F = if a < b || a.is_nan() { a } else { b };
            vector Maximum(a: $F, b: $F) -> $F = if a > b || a.is_nan() { a } else { b };
            vector Equal(a: $F, b: $F) -> u32 = (a == b) as u32;
            vector NotEqual(a: $F, b: $F) -> u32 = (a != b) as u32;
            vector Less(a: $F, b: $F) -> u32 = (a < b) as u32;
            vector LessEqual(a: $F, b: $F) -> u32 = (a <= b) as u32;
            vector Floor(a: $F) -> $F = a.floor();
            vector Ceil(a: $F) -> $F = a.ceil();
            vector Round(a: $F) -> $F = a.round_ties_even();
            vector Trunc(a: $F) -> $F = a.trunc();
            vector Sqrt(a: $F) -> $F = a.sqrt();
            vector Fma(a: $F, b: $F, c: $F) -> $F = a.mul_add(b, c);
            scalar Ldexp(a: $F, b: i32) -> $F = elementary::ldexp(a as f64, b) as $F;
            scalar Fraction(a: $F) -> $F = elementary::frexp(a as f64).0 as $F;
            scalar Exponent(a: $F) -> i32 = elementary::frexp(a as f64).1;
            scalar Exp(a: $F) -> $F = a.exp();
            scalar Exp2(a: $F) -> $F = a.exp2();
            scalar Log(a: $F) -> $F = a.ln();
            scalar Log2(a: $F) -> $F = a.log2();
            scalar Pow(a: $F, b: $F) -> $F = a.powf(b);
            scalar Sin(a: $F) -> $F = a.sin();
            scalar Cos(a: $F) -> $F = a.cos();
            scalar Tan(a: $F) -> $F = a.tan();
            scalar Asin(a: $F) -> $F = a.asin();
            scalar Acos(a: $F) -> $F = a.acos();
            scalar Atan(a: $F) -> $F = a.atan();
            scalar Atan2(a: $F, b: $F) -> $F = a.atan2(b);
            scalar Sinh(a: $F) -> $F = a.sinh();
            scalar Cosh(a: $F) -> $F = a.cosh();
            scalar Tanh(a: $F) -> $F = a.tanh();
            scalar Asinh(a: $F) -> $F = (a as f64).asinh() as $F;
            scalar Acosh(a: $F) -> $F = (a as f64).acosh() as $F;
            scalar Atanh(a: $F) -> $F = (a as f64).atanh() as $F;
            vector ToI32(a: $F) -> i32 = elementary::truncate(a as f64, i32::MIN as f64, i32::MAX as f64) as i32;
            vector ToU32(a: $F) -> u32 = elementary::truncate(a as f64, 0.0, u32::MAX as f64);
            scalar ToI64(a: $F) -> i64 = a as i64;
            scalar ToU64(a: $F) -> u64 = a as u64;
        }
    };
}

/// The integer operations that depend on signedness.
macro_rules! integer_ops {
    ($code:ident in $ty:ident, $I:ident) => {
        ops! { $code in $ty:
            scalar Divide(a: $I, b: $I) -> $I = a.checked_div(b).unwrap_or(a);
            scalar Remainder(a: $I, b: $I) -> $I = a.checked_rem(b).unwrap_or(0);
            vector Min(a: $I, b: $I) -> $I = if b < a { b } else { a };
            vector Max(a: $I, b: $I) -> $I = if b > a { b } else { a };
            vector Less(a: $I, b: $I) -> u32 = (a < b) as u32;
            vector LessEqual(a: $I, b: $I) -> u32 = (a <= b) as u32;
            vector ShiftRight(a: $I, b: u32) -> $I = a.wrapping_shr(b);
            vector ToF32(a: $I) -> f32 = a as f32;
            vector ToF64(a: $I) -> f64 = a as f64;
        }
    };
}

/// The integer operations that do not depend on signedness.
macro_rules! bit_ops {
    ($code:ident in $ty:ident, $U:ident) => {
        ops! { $code in $ty:
            vector Add(a: $U, b: $U) -> $U = a.wrapping_add(b);
            vector Subtract(a: $U, b: $U) -> $U = a.wrapping_sub(b);
            vector Multiply(a: $U, b: $U) -> $U = a.wrapping_mul(b);
            vector Equal(a: $U, b: $U) -> u32 = (a == b) as u32;
            vector NotEqual(a: $U, b: $U) -> u32 = (a != b) as u32;
            vector Select(condition: u32, a: $U, b: $U) -> $U = b ^ (a ^ b) & (condition as $U).wrapping_neg();
            vector And(a: $U, b: $U) -> $U = a & b;
            vector Or(a: $U, b: $U) -> $U = a | b;
            vector Xor(a: $U, b: $U) -> $U = a ^ b;
            vector ShiftLeft(a: $U, b: u32) -> $U = a.wrapping_shl(b);
            vector LeadingZeros(a: $U) -> $U = a.leading_zeros() as $U;
            vector TrailingZeros(a: $U) -> $U = a.trailing_zeros() as $U;
            vector CountOnes(a: $U) -> $U = a.count_ones() as $U;
            scalar ReverseBits(a: $U) -> $U = a.reverse_bits();
        }
    };
}

/// Looks up `code` for `ty`. Type-specific rows take precedence over shared rows.
pub fn find(code: Opcode, ty: Type) -> Option<&'static Op> {
    match ty {
        Type::F32 => ops! { code in F32:
            vector Exp(a: f32) -> f32 = elementary::exp(a);
            vector Log(a: f32) -> f32 = elementary::log(a);
            vector Tanh(a: f32) -> f32 = elementary::tanh(a);
            vector ToF64(a: f32) -> f64 = a as f64;
            scalar ToHalfBits(a: f32) -> u32 = f16::from_f32(a).to_bits().into();
        }
        .or(float_ops!(code in F32, f32))
        .or_else(|| find(code, Type::U32)),
        Type::F64 => ops! { code in F64:
            vector ToF32(a: f64) -> f32 = a as f32;
            scalar ToHalfBits(a: f64) -> u32 = f16::from_f32(elementary::round_to_odd(a)).to_bits().into();
        }
        .or(float_ops!(code in F64, f64))
        .or_else(|| find(code, Type::U64)),
        Type::I32 => ops! { code in I32:
            vector Divide(a: i32, b: i32) -> i32 = elementary::divide_integers(a as f64, b as f64) as i32;
            vector Remainder(a: i32, b: i32) -> i32 = elementary::remainder(a as f64, b as f64) as i32;
            vector ToU64(a: i32) -> u64 = a as u64;
        }
        .or(integer_ops!(code in I32, i32))
        .or_else(|| find(code, Type::U32)),
        Type::U32 => ops! { code in U32:
            vector Divide(a: u32, b: u32) -> u32 = elementary::divide_integers(a as f64, b as f64);
            vector Remainder(a: u32, b: u32) -> u32 = elementary::remainder(a as f64, b as f64);
            vector MultiplyShift(a: u32, b: u32, shift: u32) -> u32 = (a as u64 * b as u64).wrapping_shr(shift) as u32;
            vector ToU64(a: u32) -> u64 = a as u64;
            scalar FromHalfBits(a: u32) -> f32 = f16::from_bits(a as u16).to_f32();
        }
        .or(integer_ops!(code in U32, u32))
        .or(bit_ops!(code in U32, u32)),
        Type::I64 => integer_ops!(code in I64, i64).or_else(|| find(code, Type::U64)),
        Type::U64 => ops! { code in U64:
            vector ToU32(a: u64) -> u32 = a as u32;
        }
        .or(integer_ops!(code in U64, u64))
        .or(bit_ops!(code in U64, u64)),
    }
}
