//! Operations on scalars. Each is written once, and compiled both for one value and for a run of lanes.

mod elementary;
mod table;

use crate::program::{CHUNK, Width};

/// An opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Opcode {
    Add, Subtract, Multiply, Divide, Remainder, Min, Max, Minimum, Maximum, MultiplyShift,
    Equal, NotEqual, Less, LessEqual, Select,
    And, Or, Xor, ShiftLeft, ShiftRight, LeadingZeros, TrailingZeros, CountOnes, ReverseBits,
    Floor, Ceil, Round, Trunc, Sqrt, Fma, Ldexp, Fraction, Exponent,
    Exp, Exp2, Log, Log2, Pow, Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
    ToF32, ToF64, ToI32, ToU32, ToI64, ToU64, ToHalfBits, FromHalfBits,
}

/// The types that operations work in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    F32,
    F64,
    I32,
    U32,
    I64,
    U64,
}

/// An operation in one type.
#[derive(Debug)]
pub struct Op {
    pub code: Opcode,
    pub ty: Type,
    pub args: &'static [Width],
    pub out: Width,
    /// Computes one value, from bits to bits.
    pub scalar: fn(u64, u64, u64) -> u64,
    /// Computes chunks of lanes, where [`has_vector_units`]. Calls into the math library gain nothing from a vector
    /// loop.
    vector: Option<unsafe fn(*mut u8, &[Operand; 3], usize)>,
}

/// The lanes of an argument.
#[derive(Clone, Copy)]
pub struct Operand {
    pub first: *const u8,
    /// The bytes from one chunk to the next: 0 if one chunk is broadcast.
    pub step: usize,
}

impl Operand {
    /// The same lanes, from a later chunk on.
    pub fn skip(self, chunks: usize) -> Self {
        Self { first: self.first.wrapping_add(chunks * self.step), ..self }
    }
}

impl Op {
    /// The operation `code` in `ty`, if there is one.
    pub fn find(code: Opcode, ty: Type) -> Option<&'static Self> {
        table::find(code, ty)
    }

    /// Computes `chunks` chunks of lanes.
    ///
    /// # Safety
    ///
    /// `out` and the arguments have that many chunks of the operation's widths, aligned to those widths.
    #[inline]
    pub unsafe fn apply(&self, out: *mut u8, args: &[Operand; 3], chunks: usize) {
        // SAFETY: the caller guarantees the memory, and the CPU features have just been checked.
        unsafe {
            match self.vector {
                Some(vector) if has_vector_units() => vector(out, args, chunks),
                _ => self.apply_scalar(out, args, chunks),
            }
        }
    }

    unsafe fn apply_scalar(&self, out: *mut u8, args: &[Operand; 3], chunks: usize) {
        for lane in 0..chunks * CHUNK {
            let mut bits = [0; 3];
            // SAFETY: as for `apply`.
            unsafe {
                for ((bits, arg), &width) in bits.iter_mut().zip(args).zip(self.args) {
                    *bits = read_lane(arg.skip(lane / CHUNK).first, lane % CHUNK, width);
                }
                write_lane(out, lane, self.out, (self.scalar)(bits[0], bits[1], bits[2]));
            }
        }
    }
}

/// Reads one of `lanes`.
///
/// # Safety
///
/// The lane exists, and is aligned.
#[inline(always)]
pub unsafe fn read_lane(lanes: *const u8, lane: usize, width: Width) -> u64 {
    // SAFETY: guaranteed by the caller.
    unsafe {
        match width {
            Width::Single => (*lanes.cast::<u32>().add(lane)).into(),
            Width::Double => *lanes.cast::<u64>().add(lane),
        }
    }
}

/// Writes one of `lanes`.
///
/// # Safety
///
/// The lane exists, and is aligned.
#[inline(always)]
pub unsafe fn write_lane(lanes: *mut u8, lane: usize, width: Width, bits: u64) {
    // SAFETY: guaranteed by the caller.
    unsafe {
        match width {
            Width::Single => *lanes.cast::<u32>().add(lane) = bits as u32,
            Width::Double => *lanes.cast::<u64>().add(lane) = bits,
        }
    }
}

/// Whether the processor has the instructions that vector loops are compiled for: AVX2 and FMA on x86-64, and
/// elsewhere those that every processor of the target has.
#[inline(always)]
pub fn has_vector_units() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    true
}

/// Runs a closure, which should be `#[inline(always)]`, compiled for the vector units if there are any.
#[inline(always)]
pub fn run_vectorized<R>(work: impl FnOnce() -> R) -> R {
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    unsafe fn with_vector_units<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    // SAFETY: the CPU features have just been checked.
    if has_vector_units() { unsafe { with_vector_units(work) } } else { work() }
}

/// A type that a lane can hold.
pub trait Lane: bytemuck::Pod + PartialEq {
    const WIDTH: Width;
    fn decode(bits: u64) -> Self;
    fn encode(self) -> u64;
}

macro_rules! lanes {
    ($($ty:ty as $bits:ty: $width:ident),*) => {$(
        impl Lane for $ty {
            const WIDTH: Width = Width::$width;

            #[inline(always)]
            fn decode(bits: u64) -> Self {
                Self::from_ne_bytes((bits as $bits).to_ne_bytes())
            }

            #[inline(always)]
            fn encode(self) -> u64 {
                <$bits>::from_ne_bytes(self.to_ne_bytes()).into()
            }
        }
    )*};
}

lanes!(f32 as u32: Single, i32 as u32: Single, u32 as u32: Single);
lanes!(f64 as u64: Double, i64 as u64: Double, u64 as u64: Double);
