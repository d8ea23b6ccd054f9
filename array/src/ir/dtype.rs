//! The standard's data type functions.

use triga_core::{Complex32, Complex64, DType, Device, Kind, Result, ensure, error};

use crate::ir::Constant;

/// The type of indices, counts and integer sums on a [`DynArray`](crate::DynArray): i64, or i32 on a device without it.
pub fn default_integer(device: &Device) -> DType {
    if device.capabilities().supports(DType::I64) { DType::I64 } else { DType::I32 }
}

/// The type that real numbers get when none is named: f64, or f32 on a device without it.
pub fn default_real(device: &Device) -> DType {
    if device.capabilities().supports(DType::F64) { DType::F64 } else { DType::F32 }
}

/// The type that values of `kind` get on `device` when none is named.
pub fn default_dtype(device: &Device, kind: Kind) -> DType {
    match kind {
        Kind::Bool => DType::Bool,
        Kind::Unsigned if default_integer(device) == DType::I64 => DType::U64,
        Kind::Unsigned => DType::U32,
        Kind::Signed => default_integer(device),
        Kind::Real => default_real(device),
        Kind::Complex if default_real(device) == DType::F64 => DType::Complex64,
        Kind::Complex => DType::Complex32,
    }
}

/// Whether `dtype` is of one of the standard's kinds: `"bool"`, `"signed integer"`, `"unsigned integer"`,
/// `"integral"`, `"real floating"`, `"complex floating"` or `"numeric"`.
pub fn isdtype(dtype: DType, kind: &str) -> Result<bool> {
    const KINDS: [(&str, &[Kind]); 7] = [
        ("bool", &[Kind::Bool]),
        ("signed integer", &[Kind::Signed]),
        ("unsigned integer", &[Kind::Unsigned]),
        ("integral", &[Kind::Signed, Kind::Unsigned]),
        ("real floating", &[Kind::Real]),
        ("complex floating", &[Kind::Complex]),
        ("numeric", &[Kind::Signed, Kind::Unsigned, Kind::Real, Kind::Complex]),
    ];
    match KINDS.iter().find(|(name, _)| name.eq_ignore_ascii_case(kind.trim())) {
        Some((_, members)) => Ok(members.contains(&dtype.kind())),
        None => Err(error!(Argument, "isdtype: {kind:?} is not a kind; use one of {:?}", KINDS.map(|(name, _)| name))),
    }
}

/// The limits of a floating-point type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FloatInfo {
    /// The real type that is described.
    pub dtype: DType,
    /// The width in bits.
    pub bits: u32,
    /// The distance from 1 to the next number above.
    pub eps: f64,
    /// The lowest finite number.
    pub min: f64,
    /// The highest finite number.
    pub max: f64,
    /// The smallest positive number that has full precision.
    pub smallest_normal: f64,
}

/// The limits of a real type, or of a complex type's parts.
pub fn finfo(dtype: DType) -> Result<FloatInfo> {
    let (bits, [eps, max, smallest_normal]) = match dtype.real() {
        DType::F32 => (32, [f32::EPSILON, f32::MAX, f32::MIN_POSITIVE].map(f64::from)),
        DType::F64 => (64, [f64::EPSILON, f64::MAX, f64::MIN_POSITIVE]),
        _ => return Err(error!(Type, "finfo: {dtype} is not a floating-point type; integers have `iinfo`")),
    };
    Ok(FloatInfo { dtype: dtype.real(), bits, eps, min: -max, max, smallest_normal })
}

/// The limits of an integer type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntegerInfo {
    /// The type that is described.
    pub dtype: DType,
    /// The width in bits.
    pub bits: u32,
    /// The lowest number.
    pub min: i128,
    /// The highest number.
    pub max: i128,
}

/// The limits of an integer type.
pub fn iinfo(dtype: DType) -> Result<IntegerInfo> {
    ensure!(is_integer(dtype), Type, "iinfo: {dtype} is not an integer type; floating-point types have `finfo`");
    let bits = 8 * dtype.size() as u32;
    let min = if dtype.kind() == Kind::Signed { -1 << (bits - 1) } else { 0 };
    Ok(IntegerInfo { dtype, bits, min, max: min + (1 << bits) - 1 })
}

pub(crate) fn is_integer(dtype: DType) -> bool {
    matches!(dtype.kind(), Kind::Signed | Kind::Unsigned)
}

/// Checks that `dtype`, the type of the argument `argument_name`, is an integer type.
pub(crate) fn require_integers(operation: &str, argument_name: &str, dtype: DType) -> Result<()> {
    ensure!(
        is_integer(dtype),
        Type,
        "{operation}: {argument_name} must be integers, not {dtype}; convert them with `astype`"
    );
    Ok(())
}

pub(crate) fn require_order(operation: &str, dtype: DType) -> Result<()> {
    ensure!(dtype.kind() != Kind::Complex, Type, "{operation}: {dtype} has no order; use `real`, `imag` or `abs`");
    Ok(())
}

/// Checks that the integer type `index_dtype` can hold `count`.
pub(crate) fn check_count_fits(operation: &str, count: usize, index_dtype: DType) -> Result<()> {
    ensure!(
        count as i128 <= iinfo(index_dtype)?.max,
        Limit,
        "{operation}: {index_dtype} cannot count {count} elements; on a device with 64-bit integers, call it \
         on `as_dyn()`"
    );
    Ok(())
}

/// `i32`, or `i64` if that is needed to hold `max_index`.
pub(crate) fn choose_index_dtype(max_index: usize) -> DType {
    if i32::try_from(max_index).is_ok() { DType::I32 } else { DType::I64 }
}

/// The element of an integer type that has the low bits of `value`.
pub(crate) fn wrap_to_constant(dtype: DType, value: i128) -> Constant {
    Constant::from_bytes(dtype, &value.to_le_bytes()[..dtype.size()])
}

/// The element of any type that is nearest to `value`, so that the infinities give the type's minimum and maximum.
pub(crate) fn round_to_constant(dtype: DType, value: f64) -> Constant {
    match dtype {
        DType::Bool => Constant::from_element(value > 0.0),
        DType::F32 => Constant::from_element(value as f32),
        DType::F64 => Constant::from_element(value),
        DType::Complex32 => Constant::from_element(Complex32::from(value as f32)),
        DType::Complex64 => Constant::from_element(Complex64::from(value)),
        _ => {
            let range = iinfo(dtype).expect("the other types are integers");
            wrap_to_constant(dtype, (value as i128).clamp(range.min, range.max))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_match_rust() {
        let range = |dtype| iinfo(dtype).map(|info| (info.min, info.max)).unwrap();
        assert_eq!(range(DType::I8), (-128, 127));
        assert_eq!(range(DType::I64), (i64::MIN.into(), i64::MAX.into()));
        assert_eq!(range(DType::U64), (0, u64::MAX.into()));
        assert_eq!(finfo(DType::Complex32).unwrap(), finfo(DType::F32).unwrap());
        assert_eq!(finfo(DType::F64).unwrap().min, f64::MIN);
        assert!(finfo(DType::I32).is_err() && iinfo(DType::Bool).is_err());
    }

    #[test]
    fn kinds_match_the_standard() {
        let count = |kind| DType::ALL.iter().filter(|&&dtype| isdtype(dtype, kind).unwrap()).count();
        assert_eq!(["bool", "integral", " Real Floating", "numeric"].map(count), [1, 8, 2, 12]);
        assert!(isdtype(DType::F32, "float").unwrap_err().to_string().contains("real floating"));
    }
}
