//! Numbers that have a kind but no width, as Python's do.

use std::fmt;

use bytemuck::pod_read_unaligned;
use triga_core::{Complex32, Complex64, DType, Device, Element, Kind, Result, ensure};

use super::result_type;
use crate::ir::Constant;
use crate::ir::dtype::{default_dtype, iinfo, wrap_to_constant};

/// A single value that takes its width from the other operands, so that `0.5` never turns `f32` into `f64`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// A boolean.
    Bool(bool),
    /// An integer.
    Int(i128),
    /// A real number.
    Real(f64),
    /// A complex number.
    Complex(Complex64),
}

impl Scalar {
    /// The value of an element.
    pub fn from_element<T: Element>(value: T) -> Self {
        Self::from_bytes(T::DTYPE, bytemuck::bytes_of(&value))
    }

    /// The value of the element of type `dtype` that `bytes` start with.
    ///
    /// # Panics
    /// If `bytes` is shorter than an element.
    pub fn from_bytes(dtype: DType, bytes: &[u8]) -> Self {
        let bytes = &bytes[..dtype.size()];
        match dtype {
            DType::Bool => Self::Bool(bytes[0] != 0),
            DType::F32 => pod_read_unaligned::<f32>(bytes).into(),
            DType::F64 => pod_read_unaligned::<f64>(bytes).into(),
            DType::Complex32 => pod_read_unaligned::<Complex32>(bytes).into(),
            DType::Complex64 => pod_read_unaligned::<Complex64>(bytes).into(),
            _ => {
                let negative = dtype.kind() == Kind::Signed && bytes[bytes.len() - 1] >= 0x80;
                let mut extended = [if negative { 0xff } else { 0 }; 16];
                extended[..bytes.len()].copy_from_slice(bytes);
                Self::Int(i128::from_le_bytes(extended))
            }
        }
    }

    /// The kind of the value. An integer counts as signed.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Bool(_) => Kind::Bool,
            Self::Int(_) => Kind::Signed,
            Self::Real(_) => Kind::Real,
            Self::Complex(_) => Kind::Complex,
        }
    }

    pub(crate) fn to_complex(self) -> Complex64 {
        match self {
            Self::Bool(boolean) => f64::from(boolean).into(),
            Self::Int(integer) => (integer as f64).into(),
            Self::Real(real) => real.into(),
            Self::Complex(complex) => complex,
        }
    }

    pub(crate) fn to_integer(self) -> Option<i128> {
        match self {
            Self::Bool(boolean) => Some(boolean.into()),
            Self::Int(integer) => Some(integer),
            Self::Real(_) | Self::Complex(_) => None,
        }
    }

    /// The type that the scalar and an array of `dtype` promote to. That is `dtype`, unless the scalar is of a higher
    /// kind.
    pub fn result_type(self, dtype: DType, device: &Device) -> DType {
        match (self, dtype.kind()) {
            (Self::Complex(_), Kind::Real) => result_type(dtype, DType::Complex32),
            (Self::Int(_), Kind::Bool)
            | (Self::Real(_) | Self::Complex(_), Kind::Bool | Kind::Signed | Kind::Unsigned) => {
                default_dtype(device, self.kind())
            }
            _ => dtype,
        }
    }

    /// The bytes of `scalars` as packed elements of type `dtype`, which each must fit. Errors name `operation`.
    pub fn pack(operation: &str, scalars: &[Self], dtype: DType) -> Result<Vec<u8>> {
        let mut bytes = triga_core::host_memory::try_with_capacity(scalars.len() * dtype.size())?;
        for scalar in scalars {
            bytes.extend_from_slice(&scalar.to_constant(operation, dtype)?.immediate()[..dtype.size()]);
        }
        Ok(bytes)
    }

    /// Converts the scalar to an element of type `dtype`. A float is rounded; an integer type must hold the exact
    /// value.
    pub(crate) fn to_constant(self, operation: &str, dtype: DType) -> Result<Constant> {
        let value = self.to_complex();
        ensure!(
            value.im == 0.0 || matches!(dtype.kind(), Kind::Bool | Kind::Complex),
            Type,
            "{operation}: {self} is complex, but {dtype} is not; take its real part or use a complex type"
        );
        // Going through f64 would round a large integer twice.
        let real_f32 = if let Self::Int(integer) = self { integer as f32 } else { value.re as f32 };
        Ok(match dtype {
            DType::Bool => Constant::from_element(value != Complex64::ZERO),
            DType::F32 => Constant::from_element(real_f32),
            DType::F64 => Constant::from_element(value.re),
            DType::Complex32 => Constant::from_element(Complex32::new(real_f32, value.im as f32)),
            DType::Complex64 => Constant::from_element(value),
            _ => {
                let integer = if let Self::Int(integer) = self { integer } else { value.re as i128 };
                let range = iinfo(dtype).map(|limits| limits.min..=limits.max)?;
                ensure!(
                    value.re.fract() == 0.0 && range.contains(&integer),
                    Argument,
                    "{operation}: {self} does not fit in {dtype}, which holds the integers {range:?}; use another type"
                );
                wrap_to_constant(dtype, integer)
            }
        })
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(boolean) => boolean.fmt(f),
            Self::Int(integer) => integer.fmt(f),
            Self::Real(real) => write!(f, "{real:?}"),
            Self::Complex(complex) => write!(f, "{:?}{:+?}i", complex.re, complex.im),
        }
    }
}

macro_rules! scalars {
    ($($variant:ident as $wide:ty: $($rust:ty)*;)*) => {$($(
        impl From<$rust> for Scalar {
            fn from(value: $rust) -> Self {
                Self::$variant(value as $wide)
            }
        }
    )*)*};
}

scalars! {
    Bool as bool: bool;
    Int as i128: i8 i16 i32 i64 i128 isize u8 u16 u32 u64 usize;
    Real as f64: f32 f64;
    Complex as Complex64: Complex64;
}

impl From<Complex32> for Scalar {
    fn from(value: Complex32) -> Self {
        Self::Complex(Complex64::new(value.re.into(), value.im.into()))
    }
}
