//! Arbitrary-precision numbers for reference values, without overflow or underflow.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use astro_float_num::{BigFloat, Consts, RoundingMode};

/// Correct rounding would only cost time.
const ROUNDING: RoundingMode = RoundingMode::None;

thread_local! {
    static CONSTANTS: RefCell<Consts> = RefCell::new(Consts::new().expect("there is memory for a few constants"));
}

/// A reference value, as the nearest `f64` and the residual relative to that `f64`.
#[derive(Clone, Copy, Debug)]
pub struct ReferenceValue {
    pub nearest: f64,
    pub relative_residual: f64,
}

impl From<f64> for ReferenceValue {
    fn from(nearest: f64) -> Self {
        Self { nearest, relative_residual: 0.0 }
    }
}

/// A finite number, and the precision in bits of calculations with it.
#[derive(Clone)]
pub struct Precise(BigFloat, usize);

macro_rules! impl_functions {
    ($($name:ident)*) => {$(
        pub fn $name(&self) -> Self {
            Self(CONSTANTS.with_borrow_mut(|constants| self.0.$name(self.1, ROUNDING, constants)), self.1)
        }
    )*};
}

impl Precise {
    pub fn new(value: f64, bits: usize) -> Self {
        let (fraction, exponent) = libm::frexp(value);
        Self(BigFloat::from_f64(fraction, bits), bits).scaled(exponent)
    }

    /// Converts `value` with the precision of `self`.
    pub fn convert_with_same_precision(&self, value: f64) -> Self {
        Self::new(value, self.1)
    }

    /// Multiplies by `2^exponent`.
    pub fn scaled(mut self, exponent: i32) -> Self {
        if let Some(current_exponent) = self.0.exponent().filter(|_| !self.0.is_zero()) {
            self.0.set_exponent(current_exponent + exponent);
        }
        self
    }

    pub fn pi(&self) -> Self {
        Self(CONSTANTS.with_borrow_mut(|constants| constants.pi(self.1, ROUNDING)), self.1)
    }

    pub fn is_negative(&self) -> bool {
        self.0.is_negative() && !self.0.is_zero()
    }

    pub fn abs(&self) -> Self {
        Self(self.0.abs(), self.1)
    }

    pub fn floor(&self) -> Self {
        Self(self.0.floor(), self.1)
    }

    pub fn sqrt(&self) -> Self {
        Self(self.0.sqrt(self.1, ROUNDING), self.1)
    }

    impl_functions!(exp ln sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh);

    pub fn hypot(&self, other: &Self) -> Self {
        (self * self + &(other * other)).sqrt()
    }

    /// The angle of the point `(x, self)`, where `x` is not zero.
    pub fn atan2(&self, x: &Self) -> Self {
        let angle = (self / x).atan();
        match (x.is_negative(), self.is_negative()) {
            (false, _) => angle,
            (true, false) => angle + &self.pi(),
            (true, true) => angle - &self.pi(),
        }
    }

    /// Sums the series whose terms all have the same sign.
    pub fn erf(&self) -> Self {
        let square = self * self;
        let (mut term, mut sum, mut odd) = (self.clone(), self.clone(), 1.0);
        while (&term / &sum).to_reference_value().nearest > 1e-24 {
            odd += 2.0;
            term = (term * &square).scaled(1) / &self.convert_with_same_precision(odd);
            sum = sum + &term;
        }
        sum.scaled(1) * &(-&square).exp() / &self.pi().sqrt()
    }

    pub fn to_reference_value(&self) -> ReferenceValue {
        let (words, _, sign, exponent, _) = self.0.as_raw_parts().expect("a reference value is finite");
        let [.., low, high] = *words else { return 0.0.into() };
        if high == 0 {
            return 0.0.into();
        }
        let digits = (u128::from(high) << 64 | u128::from(low)) >> 2;
        let nearest = libm::scalbn(digits as f64, exponent - 126);
        // Scaling back reveals the bits that a subnormal has lost.
        let kept = libm::scalbn(nearest, 126 - exponent);
        let relative_residual = if kept.is_normal() { (digits as i128 - kept as i128) as f64 / kept } else { 0.0 };
        ReferenceValue { nearest: nearest * f64::from(sign.to_int()), relative_residual }
    }
}

impl Neg for &Precise {
    type Output = Precise;

    fn neg(self) -> Precise {
        Precise(BigFloat::neg(&self.0), self.1)
    }
}

macro_rules! impl_operators {
    ($($trait:ident $method:ident)*) => {$(
        impl $trait for &Precise {
            type Output = Precise;

            fn $method(self, other: Self) -> Precise {
                Precise(BigFloat::$method(&self.0, &other.0, self.1, ROUNDING), self.1)
            }
        }

        impl $trait<&Precise> for Precise {
            type Output = Self;

            fn $method(self, other: &Self) -> Self {
                (&self).$method(other)
            }
        }
    )*};
}

impl_operators!(Add add Sub sub Mul mul Div div);
