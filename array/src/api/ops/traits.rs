//! Marker traits for element types, and the operand types of typed arrays.

use std::fmt::Display;
use std::ops::{Add, Div, Mul, Neg, Sub};

use num_traits::{NumAssign, PrimInt};
use triga_core::{Complex32, Complex64, Element};

use super::Scalar;
use crate::ir::{self, Constant};
use crate::{Array, DynArray};

/// An element type, with the type of its sums and products. Every element type is one.
///
/// | Elements | `Total` |
/// |---|---|
/// | `bool` | `u32`, a count |
/// | `u8`, `u16` | `u64` |
/// | `i8`, `i16` | `i64` |
/// | Any other | The same type |
///
/// ```
/// use triga::{Array, Inexact, Number};
///
/// let pixels = Array::from_slice(&triga::best()?, &[200u8, 100, 3])?;
/// assert_eq!(pixels.sum().item()?, 303u64);
/// assert_eq!(pixels.greater(50).sum().item()?, 2u32);
///
/// fn sum_magnitudes<T: Inexact>(x: &Array<T>) -> Array<T::Part> {
///     x.abs().sum()
/// }
///
/// fn sum_rows<T: Number>(x: &Array<T>) -> Array<T::Total> {
///     x.sum_axis(-1)
/// }
/// # Ok::<(), triga::Error>(())
/// ```
pub trait Summable: Element {
    /// The type of `sum`, `prod`, `cumulative_sum` and `cumulative_prod`.
    type Total: Number + Summable<Total = Self::Total>;
}

macro_rules! totals {
    ($($($element:ty),+ => $total:ty;)*) => {$($(impl Summable for $element { type Total = $total; })+)*};
}

totals! {
    bool, u32 => u32;
    u8, u16, u64 => u64;
    i32 => i32;
    i8, i16, i64 => i64;
    f32 => f32;
    f64 => f64;
    Complex32 => Complex32;
    Complex64 => Complex64;
}

/// An element type other than `bool`.
pub trait Number:
    Summable
    + NumAssign
    + Display
    + Add<Array<Self>, Output = Array<Self>>
    + Sub<Array<Self>, Output = Array<Self>>
    + Mul<Array<Self>, Output = Array<Self>>
    + for<'a> Add<&'a Array<Self>, Output = Array<Self>>
    + for<'a> Sub<&'a Array<Self>, Output = Array<Self>>
    + for<'a> Mul<&'a Array<Self>, Output = Array<Self>>
{
    /// The type of a complex number's parts. Any other type is its own.
    type Part: Real;
}

/// An integer or a [`Float`]: a number that has an order.
pub trait Real: Number<Part = Self> + PartialOrd {}

/// A signed or unsigned integer.
pub trait Integer: Real + Bits + PrimInt + Into<i128> {}

/// A [`Float`] or a complex number.
pub trait Inexact:
    Number<Part: Summable<Total = <Self as Number>::Part>>
    + Summable<Total = Self>
    + Takes<f64>
    + Neg<Output = Self>
    + Div<Array<Self>, Output = Array<Self>>
    + for<'a> Div<&'a Array<Self>, Output = Array<Self>>
{
    /// The value nearest to `value`.
    fn of(value: f64) -> Self;
}

/// `f32` or `f64`.
///
/// Generic code takes literals as they are, except on the left of an operator. Rust can infer the result only if a
/// single float type is allowed there, and that type is `T`.
///
/// ```
/// use triga_array::{Array, Float};
///
/// fn logistic<T: Float>(x: &Array<T>, gain: T) -> Array<T> {
///     let curve = (gain * x * 0.5).tanh() + 1.0;
///     T::of(0.5) * curve.clip(0.0, 1.99)
/// }
///
/// fn saxpy(a: f32, x: &Array<f32>, y: &Array<f32>) -> Array<f32> {
///     (2.0 * x).sin() + a * logistic(y, a) - 1.0
/// }
/// ```
pub trait Float: Real + Inexact + num_traits::Float + Into<f64> {}

/// An integer or `bool`.
pub trait Bits: Element {}

/// `bool`.
pub trait Logical: Bits {}

/// An element type that a scalar of type `S` is converted to. Each takes itself, and floating-point types take `f64`.
#[diagnostic::on_unimplemented(message = "a scalar of type `{S}` cannot be combined with an array of `{Self}`")]
pub trait Takes<S: Element>: Element {
    /// The scalar as an element.
    fn take(scalar: S) -> Self;
}

impl<T: Element> Takes<T> for T {
    #[inline]
    fn take(scalar: T) -> T {
        scalar
    }
}

macro_rules! conversions {
    ($($scalar:ty => $element:ty as $part:ty,)*) => {$(
        impl Takes<$scalar> for $element {
            #[inline]
            fn take(scalar: $scalar) -> Self {
                Self::from(scalar as $part)
            }
        }
    )*};
}

conversions! {
    f64 => f32 as f32,
    f32 => Complex32 as f32,
    f64 => Complex32 as f32,
    f64 => Complex64 as f64,
}

macro_rules! impl_element_traits {
    (integers: $($integer:ty)*; floats: $($float:ty, $complex:ty;)*) => {
        $(
            impl Number for $integer { type Part = Self; }
            impl Real for $integer {}
            impl Integer for $integer {}
            impl Bits for $integer {}
        )*
        $(
            impl Number for $float { type Part = Self; }
            impl Real for $float {}
            impl Float for $float {}
            impl Inexact for $float { fn of(value: f64) -> Self { Takes::take(value) } }
            impl Number for $complex { type Part = $float; }
            impl Inexact for $complex { fn of(value: f64) -> Self { Takes::take(value) } }
        )*
    };
}

impl_element_traits! { integers: i8 i16 i32 i64 u8 u16 u32 u64; floats: f32, Complex32; f64, Complex64; }

impl Bits for bool {}
impl Logical for bool {}

/// An `Array<T>`, a reference to one, or a scalar that converts to `T`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither an array of `{T}` nor a scalar for one",
    note = "typed arrays are never promoted: convert one with `cast`, or use `DynArray`"
)]
pub trait Operand<T: Element>: sealed::Sealed<T> {
    #[doc(hidden)]
    fn into_input(self) -> ir::Operand;
}

/// Unchecked kernels assume that an operand holds `T`, so no other type may implement `Operand`.
mod sealed {
    use super::{Array, Element, Takes};

    pub trait Sealed<T> {}

    impl<T: Element> Sealed<T> for Array<T> {}
    impl<T: Element> Sealed<T> for &Array<T> {}
    impl<S: Element, T: Takes<S>> Sealed<T> for S {}
}

impl<T: Element> Operand<T> for Array<T> {
    #[inline]
    fn into_input(self) -> ir::Operand {
        self.0.0.into()
    }
}

impl<T: Element> Operand<T> for &Array<T> {
    #[inline]
    fn into_input(self) -> ir::Operand {
        (&self.0.0).into()
    }
}

impl<S: Element, T: Takes<S>> Operand<T> for S {
    #[inline]
    fn into_input(self) -> ir::Operand {
        Constant::from_element(T::take(self)).into()
    }
}

/// An array or a scalar, of any type. Arrays, references to them and Rust's numbers convert into it.
#[derive(Clone)]
pub enum DynOperand {
    /// An array.
    Array(DynArray),
    /// A scalar, which takes its type from the other operands.
    Scalar(Scalar),
}

impl From<DynArray> for DynOperand {
    fn from(array: DynArray) -> Self {
        Self::Array(array)
    }
}

impl From<&DynArray> for DynOperand {
    fn from(array: &DynArray) -> Self {
        Self::Array(array.clone())
    }
}

impl<T: Element> From<Array<T>> for DynOperand {
    fn from(array: Array<T>) -> Self {
        Self::Array(array.0)
    }
}

impl<T: Element> From<&Array<T>> for DynOperand {
    fn from(array: &Array<T>) -> Self {
        Self::Array(array.0.clone())
    }
}

impl<S: Into<Scalar>> From<S> for DynOperand {
    fn from(scalar: S) -> Self {
        Self::Scalar(scalar.into())
    }
}
