//! Which type an operation on mixed types works in: the standard's rules, and NumPy's where it has none.

use triga_core::{DType, Kind, Result, error};

use super::Op;
use crate::ir::op::Domain;

/// The smallest type that both promote to.
///
/// ```
/// use triga_array::ops::result_type;
/// use triga_core::DType;
///
/// assert_eq!(result_type(DType::U8, DType::I8), DType::I16);
/// assert_eq!(result_type(DType::I32, DType::F32), DType::F64);
/// ```
pub fn result_type(a: DType, b: DType) -> DType {
    let (low, high) = if (a.kind(), a.size()) <= (b.kind(), b.size()) { (a, b) } else { (b, a) };
    match (low.kind(), high.kind()) {
        (Kind::Bool, _) => high,
        (low_kind, high_kind) if low_kind == high_kind => high,
        (_, Kind::Signed) => match low {
            _ if low.size() < high.size() => high,
            DType::U8 => DType::I16,
            DType::U16 => DType::I32,
            DType::U32 => DType::I64,
            _ => DType::F64,
        },
        _ if get_inexact_type(low) == DType::F32 => high,
        (_, Kind::Real) => DType::F64,
        _ => DType::Complex64,
    }
}

/// Whether one type is signed and the other is `u64`, so that they promote to `f64`, which holds neither exactly.
pub(crate) fn is_signed_with_u64(a: DType, b: DType) -> bool {
    [(a, b), (b, a)].iter().any(|(signed, unsigned)| signed.kind() == Kind::Signed && *unsigned == DType::U64)
}

/// Whether promotion leads from one type to the other, which NumPy calls a safe cast.
pub fn can_cast(from: DType, to: DType) -> bool {
    result_type(from, to) == to
}

/// The floating-point type in which functions such as `sin` work on values of `dtype`.
fn get_inexact_type(dtype: DType) -> DType {
    match dtype.kind() {
        Kind::Real | Kind::Complex => dtype,
        _ if dtype.size() <= 2 => DType::F32,
        _ => DType::F64,
    }
}

impl Op {
    /// The type that operands are converted to, given the type that they promote to.
    pub fn operand_type(self, common: DType) -> Result<DType> {
        if self.accepts(common) {
            return Ok(common);
        }
        let required = match self.domain() {
            Domain::Logical => return Ok(DType::Bool),
            Domain::Inexact if self == Self::Divide => return Ok(DType::F64),
            Domain::Inexact | Domain::Float if common.kind() < Kind::Real => return Ok(get_inexact_type(common)),
            Domain::Element | Domain::Number | Domain::Inexact => "numbers",
            Domain::Real | Domain::Float => "real numbers",
            Domain::Integer => "integers",
            Domain::Bits => "integers or booleans",
        };
        Err(error!(Type, "{self}: takes {required}, but its operands promote to {common}; convert them with `astype`"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn promotion_matches_numpy() {
        // `numpy.result_type` of every pair, as hexadecimal indices in `DType::ALL`.
        let table = "0123456789abc 11234234a9abc 22234234a9abc 33334334aaacc 44444444aaacc 5223456789abc 6333466789abc \
                     744447778aacc 8aaaa8888aacc 999aa99aa9abc aaaaaaaaaaacc bbbccbbccbcbc ccccccccccccc";
        for (row, &a) in table.split(' ').zip(DType::ALL) {
            let actual: Vec<_> = DType::ALL.iter().map(|&b| result_type(a, b)).collect();
            let expected: Vec<_> = row.chars().map(|digit| DType::ALL[digit.to_digit(16).unwrap() as usize]).collect();
            assert_eq!(actual, expected, "{a}");
        }
    }

    #[test]
    fn converted_operands_are_accepted() {
        for (&op, &dtype) in Op::ALL.iter().flat_map(|op| DType::ALL.iter().map(move |dtype| (op, dtype))) {
            assert!(op.operand_type(dtype).into_iter().all(|operand| op.accepts(operand)), "{op} of {dtype}");
        }
    }
}
