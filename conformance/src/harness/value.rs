//! The value types that checks compare.

use std::borrow::Cow;
use std::fmt::Debug;

use half::f16;
use triga::{Array, Buffer, Complex, Complex64, Element, Result};

/// A number or a `bool`.
pub trait Value: Copy + Debug + 'static {
    /// The bits of precision, and the exponent of the smallest normal number. An integer's ulp is 1.
    const FLOAT_FORMAT: Option<(i32, i32)> = None;

    /// Returns the bit pattern, with one canonical pattern for every NaN.
    fn to_canonical_bits(self) -> u128;

    /// Converts to a complex number with `f64` precision.
    fn to_complex(self) -> Complex64;

    /// Converts to the nearest value. A non-complex type takes the real part.
    fn from_complex(value: Complex64) -> Self;

    /// Converts `value` as `as` does.
    fn from_integer(value: i64) -> Self {
        Self::from_complex((value as f64).into())
    }

    /// Reinterprets the low bits of `bits`.
    fn from_pattern(bits: u128) -> Self;
}

macro_rules! impl_integer_value {
    ($($integer:ty)*) => {$(
        impl Value for $integer {
            fn to_canonical_bits(self) -> u128 { self as u128 }
            fn to_complex(self) -> Complex64 { (self as f64).into() }
            fn from_complex(value: Complex64) -> Self { value.re as Self }
            fn from_integer(value: i64) -> Self { value as Self }
            fn from_pattern(bits: u128) -> Self { bits as Self }
        }
    )*};
}
impl_integer_value!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

macro_rules! impl_float_value {
    ($($float:ident $nearest:expr,)*) => {$(
        impl Value for $float {
            const FLOAT_FORMAT: Option<(i32, i32)> = Some((Self::MANTISSA_DIGITS as i32, Self::MIN_EXP - 1));
            fn to_canonical_bits(self) -> u128 { if self.is_nan() { Self::NAN } else { self }.to_bits().into() }
            fn to_complex(self) -> Complex64 { f64::from(self).into() }
            fn from_complex(value: Complex64) -> Self { $nearest(value.re) }
            fn from_pattern(bits: u128) -> Self { Self::from_bits(bits as _) }
        }
    )*};
}
impl_float_value!(f16 f16::from_f64, f32 |value| value as f32, f64 f64::from,);

impl Value for bool {
    fn to_canonical_bits(self) -> u128 {
        self.into()
    }

    fn to_complex(self) -> Complex64 {
        f64::from(self).into()
    }

    fn from_complex(value: Complex64) -> Self {
        value.re != 0.0
    }

    fn from_pattern(bits: u128) -> Self {
        bits & 1 == 1
    }
}

impl<T: Value> Value for Complex<T> {
    const FLOAT_FORMAT: Option<(i32, i32)> = T::FLOAT_FORMAT;

    fn to_canonical_bits(self) -> u128 {
        self.re.to_canonical_bits() << 64 | self.im.to_canonical_bits()
    }

    fn to_complex(self) -> Complex64 {
        Complex::new(self.re.to_complex().re, self.im.to_complex().re)
    }

    fn from_complex(value: Complex64) -> Self {
        Complex::new(T::from_complex(value.re.into()), T::from_complex(value.im.into()))
    }

    fn from_pattern(bits: u128) -> Self {
        Complex::new(T::from_pattern(bits >> 64), T::from_pattern(bits))
    }
}

/// Values on the host or on a device.
pub trait Values<T: Clone> {
    /// Returns the values, downloading them if they are on a device.
    fn values(&self) -> Result<Cow<'_, [T]>>;
}

impl<T: Clone> Values<T> for [T] {
    fn values(&self) -> Result<Cow<'_, [T]>> {
        Ok(self.into())
    }
}

impl<T: Clone, const N: usize> Values<T> for [T; N] {
    fn values(&self) -> Result<Cow<'_, [T]>> {
        Ok(self.into())
    }
}

impl<T: Clone> Values<T> for Vec<T> {
    fn values(&self) -> Result<Cow<'_, [T]>> {
        Ok(self.into())
    }
}

impl<T: bytemuck::Pod> Values<T> for Buffer<T> {
    fn values(&self) -> Result<Cow<'_, [T]>> {
        Ok(self.to_vec()?.into())
    }
}

impl<T: Element> Values<T> for Array<T> {
    fn values(&self) -> Result<Cow<'_, [T]>> {
        Ok(self.to_vec()?.into())
    }
}

impl<T: Clone, V: Values<T> + ?Sized> Values<T> for &V {
    fn values(&self) -> Result<Cow<'_, [T]>> {
        (**self).values()
    }
}
