//! Elementwise methods and operators of [`Array`].

use std::ops;

use triga_core::{Complex32, Complex64, Element};

use super::dynamic::build_elementwise;
use super::{Bits, Float, Inexact, Integer, Logical, Number, Op, Operand, Real};
use crate::Array;
use crate::api::typed::unwrap_or_panic;
use crate::ir::table::operations;

/// The element type of each kind of result.
#[rustfmt::skip]
macro_rules! output {
    (Same) => { T };
    (Part) => { T::Part };
    (Bool) => { bool };
}

macro_rules! define_methods {
    (
        regular { $(
            $(#[$doc:meta])*
            $op:ident $name:ident($($operand:ident),*): $domain:ident -> $output:ident $flags:tt $formulas:tt
        )* }
        irregular $rows:tt
    ) => {$(
        impl<T: $domain> Array<T> {
            $(#[$doc])*
            #[track_caller]
            pub fn $name(&self $(, $operand: impl Operand<T>)*) -> Array<output!($output)> {
                let operands = [self.into_input() $(, $operand.into_input())*].into();
                Array::from_result_or_panic(build_elementwise(Op::$op, T::DTYPE, operands))
            }
        }
    )*};
}

operations!(define_methods);

impl Array<bool> {
    /// The standard's `where`: `yes` where this array is true, and `no` elsewhere.
    #[doc(alias = "where")]
    #[track_caller]
    pub fn select<T: Element>(&self, yes: impl Operand<T>, no: impl Operand<T>) -> Array<T> {
        Array::from_result_or_panic(build_elementwise(
            Op::Where,
            T::DTYPE,
            [self.into_input(), yes.into_input(), no.into_input()].into(),
        ))
    }
}

#[track_caller]
#[inline]
fn apply_binary<T: Element>(op: Op, a: impl Operand<T>, b: impl Operand<T>) -> Array<T> {
    Array::from_result_or_panic(build_elementwise(op, T::DTYPE, [a.into_input(), b.into_input()].into()))
}

macro_rules! unary_operators {
    ($($trait:ident $method:ident = $op:ident for $domain:ident;)*) => {$(
        unary_operators!($trait $method $op $domain Array<T>);
        unary_operators!($trait $method $op $domain &Array<T>);
    )*};
    ($trait:ident $method:ident $op:ident $domain:ident $array:ty) => {
        impl<T: $domain> ops::$trait for $array {
            type Output = Array<T>;

            #[track_caller]
            fn $method(self) -> Array<T> {
                Array::from_result_or_panic(build_elementwise(Op::$op, T::DTYPE, [self.into_input()].into()))
            }
        }
    };
}

unary_operators! {
    Neg neg = Negative for Number;
    Not not = BitwiseInvert for Bits;
}

/// Implements one operator for one pair of operand types.
macro_rules! operator {
    ([$($generics:tt)*] $trait:ident $method:ident $op:ident: $left:ty, $right:ty => $element:ty) => {
        impl<$($generics)*> ops::$trait<$right> for $left {
            type Output = Array<$element>;

            #[track_caller]
            #[inline]
            fn $method(self, other: $right) -> Array<$element> {
                apply_binary(Op::$op, self, other)
            }
        }
    };
}

/// Implements an operator with a scalar on its left, which Rust allows only one type at a time.
macro_rules! scalar_operators {
    (Number $($operator:tt)*) => {
        scalar_operators!(Integer $($operator)*);
        scalar_operators!(Inexact $($operator)*);
    };
    (Real $($operator:tt)*) => {
        scalar_operators!(Integer $($operator)*);
        scalar_operators!([f32 f32, f64 f64] $($operator)*);
    };
    (Bits $($operator:tt)*) => {
        scalar_operators!(Integer $($operator)*);
        scalar_operators!([bool bool] $($operator)*);
    };
    (Integer $($operator:tt)*) => {
        scalar_operators!([i8 i8, i16 i16, i32 i32, i64 i64, u8 u8, u16 u16, u32 u32, u64 u64] $($operator)*);
    };
    (Inexact $($operator:tt)*) => {
        scalar_operators!([f32 f32, f32 Complex32, Complex32 Complex32] $($operator)*);
        scalar_operators!([f64 f64, f64 Complex64, Complex64 Complex64] $($operator)*);
    };
    ([$($scalar:ident $element:ident),*] $trait:ident $method:ident $op:ident) => {$(
        operator!([] $trait $method $op: $scalar, Array<$element> => $element);
        operator!([] $trait $method $op: $scalar, &Array<$element> => $element);
    )*};
}

macro_rules! binary_operators {
    ($($trait:ident $method:ident, $assign_trait:ident $assign:ident = $op:ident for $domain:ident;)*) => {$(
        operator!([T: $domain, R: Operand<T>] $trait $method $op: Array<T>, R => T);
        operator!([T: $domain, R: Operand<T>] $trait $method $op: &Array<T>, R => T);
        scalar_operators!($domain $trait $method $op);

        impl<T: $domain, R: Operand<T>> ops::$assign_trait<R> for Array<T> {
            #[track_caller]
            fn $assign(&mut self, other: R) {
                let result = apply_binary(Op::$op, &*self, other);
                unwrap_or_panic(self.0.replace_with_result(Op::$op, result.0));
            }
        }
    )*};
}

binary_operators! {
    Add add, AddAssign add_assign = Add for Number;
    Sub sub, SubAssign sub_assign = Subtract for Number;
    Mul mul, MulAssign mul_assign = Multiply for Number;
    Div div, DivAssign div_assign = Divide for Inexact;
    Rem rem, RemAssign rem_assign = Remainder for Real;
    BitAnd bitand, BitAndAssign bitand_assign = BitwiseAnd for Bits;
    BitOr bitor, BitOrAssign bitor_assign = BitwiseOr for Bits;
    BitXor bitxor, BitXorAssign bitxor_assign = BitwiseXor for Bits;
    Shl shl, ShlAssign shl_assign = BitwiseLeftShift for Integer;
    Shr shr, ShrAssign shr_assign = BitwiseRightShift for Integer;
}
