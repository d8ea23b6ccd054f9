//! Elementwise operations on [`DynArray`], which promote their operands.

use std::cmp::Ordering;

use triga_core::{DType, Device, Kind, Result, ensure, error};

use super::{DynOperand, Op, Scalar, can_cast, result_type};
use crate::DynArray;
use crate::ir::dtype::{default_real, iinfo, is_integer, round_to_constant};
use crate::ir::table::operations;
use crate::ir::{Constant, NodeRef, Operand, Operands};

macro_rules! define_methods {
    (
        regular { $(
            $(#[$doc:meta])*
            $op:ident $name:ident($($operand:ident),*): $domain:ident -> $output:ident $flags:tt $formulas:tt
        )* }
        irregular $rows:tt
    ) => {
        /// Elementwise operations. Operands broadcast and are promoted, as in [`apply`](Self::apply).
        impl DynArray {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name(&self $(, $operand: impl Into<DynOperand>)*) -> Result<Self> {
                Self::apply_to(Op::$op, [self.into() $(, $operand.into())*])
            }
        )*}
    };
}

operations!(define_methods);

impl DynArray {
    /// Applies `op` to operands of which at least one is an array.
    ///
    /// Arrays broadcast, and are promoted by [`result_type`]; scalars then join as [`Scalar::result_type`] says. A
    /// function that needs floats converts integers to them, as NumPy does, or to f32 on a device without f64.
    #[track_caller]
    pub fn apply(op: Op, operands: &[DynOperand]) -> Result<Self> {
        ensure!(operands.len() == op.arity(), Argument, "{op}: takes {} operands, not {}", op.arity(), operands.len());
        let device = find_device(op.name(), operands)?;
        let (condition, promoted) = operands.split_at(usize::from(op == Op::Where));
        let common = find_common_type(device, promoted);
        if let [a, b] = operands
            && let Some(result) = compare_unpromotable(op, a, b, common)
        {
            return result;
        }
        let dtype = match op.operand_type(common)? {
            DType::F64 if common.kind() < Kind::Real => default_real(device),
            dtype => dtype,
        };
        let mut inputs = Operands::new();
        for operand in condition {
            inputs.push(operand.to_input(op.name(), DType::Bool)?);
        }
        for operand in promoted {
            inputs.push(match operand {
                // A bound beyond the type's range has no effect.
                DynOperand::Scalar(Scalar::Int(bound)) if op == Op::Clip && is_integer(dtype) => {
                    let limits = iinfo(dtype)?;
                    Scalar::Int(*bound.clamp(&limits.min, &limits.max)).to_constant(op.name(), dtype)?.into()
                }
                _ => operand.to_input(op.name(), dtype)?,
            });
        }
        build_elementwise(op, dtype, inputs)?.check_complete()
    }

    /// As [`apply`](Self::apply), for owned operands. It is faster if no operand needs promotion.
    #[track_caller]
    #[inline]
    pub fn apply_to<const N: usize>(op: Op, operands: [DynOperand; N]) -> Result<Self> {
        let Some(dtype) = find_unpromoted_type(op, &operands) else { return Self::apply(op, &operands) };
        let mut inputs = Operands::new();
        for operand in operands {
            inputs.push(match operand {
                DynOperand::Array(array) => array.0.into(),
                DynOperand::Scalar(scalar) => scalar.to_constant(op.name(), dtype)?.into(),
            });
        }
        build_elementwise(op, dtype, inputs)?.check_complete()
    }

    /// Replaces this array by `op` of it and `other`, as `+=` does. Its shape and type stay: the result is converted
    /// if it is of the same kind or a lower one.
    #[track_caller]
    pub fn apply_in_place(&mut self, op: Op, other: impl Into<DynOperand>) -> Result<()> {
        let result = Self::apply_to(op, [self.clone().into(), other.into()])?;
        let (self_dtype, result_dtype) = (self.0.dtype(), result.0.dtype());
        ensure!(
            result_dtype.kind() <= self_dtype.kind(),
            Type,
            "{op}: the result is {result_dtype}, which an array of {self_dtype} cannot take in place; keep it as \
             a new array"
        );
        self.replace_with_result(op, Self(result.0.cast(self_dtype)))
    }

    /// Replaces this array by `result` of the in-place `op`. The shape must not change.
    pub(super) fn replace_with_result(&mut self, op: Op, result: Self) -> Result<()> {
        let (shape, result_shape) = (self.0.shape(), result.0.shape());
        ensure!(
            result_shape == shape,
            Shape,
            "{op}: the result has shape {result_shape:?}, which an array of shape {shape:?} cannot take in place; \
             keep it as a new array"
        );
        *self = result;
        Ok(())
    }

    /// The standard's `clip`: either bound may be missing, and the result keeps this array's type, unless a bound is of
    /// a higher kind.
    #[track_caller]
    pub fn clip_between(&self, min: Option<DynOperand>, max: Option<DynOperand>) -> Result<Self> {
        let self_dtype = self.dtype();
        let mut bounds = [min, max];
        let kind = bounds.iter().flatten().map(DynOperand::kind).fold(self_dtype.kind(), Kind::max);
        let keeps_type = kind == self_dtype.kind() || is_integer(self_dtype) && kind < Kind::Real;
        for bound in &mut bounds {
            if let Some(DynOperand::Array(array)) = bound
                && is_integer(self_dtype)
                && keeps_type
            {
                *array = array.cast_saturating(self_dtype)?;
            }
        }
        let get_limit = |limit: f64| match kind {
            _ if keeps_type => Scalar::from_bytes(self_dtype, round_to_constant(self_dtype, limit).immediate()),
            Kind::Signed | Kind::Unsigned => Scalar::Int(limit as i128),
            _ => Scalar::Real(limit),
        };
        let [min, max] = bounds;
        let min = min.unwrap_or(get_limit(f64::NEG_INFINITY).into());
        let clipped = self.clip(min, max.unwrap_or(get_limit(f64::INFINITY).into()))?;
        Ok(if keeps_type { Self(clipped.0.cast(self_dtype)) } else { clipped })
    }

    /// Converts integers or booleans to the nearest values of the integer type `dtype`.
    #[track_caller]
    fn cast_saturating(&self, dtype: DType) -> Result<Self> {
        let limits = iinfo(dtype)?;
        let in_range = if can_cast(self.dtype(), dtype) { self.clone() } else { self.clip(limits.min, limits.max)? };
        Ok(Self(in_range.0.cast(dtype)))
    }

    /// The standard's `where`: `yes` where this array is true, and `no` elsewhere.
    #[doc(alias = "where")]
    #[track_caller]
    pub fn select(&self, yes: impl Into<DynOperand>, no: impl Into<DynOperand>) -> Result<Self> {
        Self::apply(Op::Where, &[self.into(), yes.into(), no.into()])
    }
}

impl DynOperand {
    pub(super) fn node(&self) -> Option<&NodeRef> {
        match self {
            Self::Array(array) => Some(&array.0),
            Self::Scalar(_) => None,
        }
    }

    fn kind(&self) -> Kind {
        match self {
            Self::Array(array) => array.dtype().kind(),
            Self::Scalar(scalar) => scalar.kind(),
        }
    }

    /// Converts the operand to an input of type `dtype` for `operation`.
    #[track_caller]
    pub(crate) fn to_input(&self, operation: &str, dtype: DType) -> Result<Operand> {
        Ok(match self {
            Self::Array(array) => {
                array.check_conversion(operation, dtype)?;
                array.0.cast(dtype).into()
            }
            Self::Scalar(scalar) => scalar.to_constant(operation, dtype)?.into(),
        })
    }
}

/// Makes the node for `op` of inputs that have the type `dtype` already.
#[track_caller]
pub(super) fn build_elementwise(op: Op, dtype: DType, mut inputs: Operands) -> Result<DynArray> {
    if op == Op::Pow
        && let Operand::Constant(exponent) = &inputs[1]
        && exponent.parameter().is_none()
    {
        match Scalar::from_bytes(dtype, exponent.immediate()) {
            Scalar::Int(2) | Scalar::Real(2.0) => {
                inputs.pop();
                return build_elementwise(Op::Square, dtype, inputs);
            }
            Scalar::Int(power @ ..0) => {
                return Err(error!(
                    Argument,
                    "pow: {dtype} cannot hold powers of {power}; convert the base to a float"
                ));
            }
            _ => {}
        }
    }
    NodeRef::map_inline(op.into(), op.output(dtype), inputs).map(DynArray)
}

/// The device of the first array.
pub(super) fn find_device<'a>(operation: &str, operands: &'a [DynOperand]) -> Result<&'a Device> {
    let first = operands.iter().find_map(DynOperand::node);
    first.map(|node| node.device()).ok_or_else(|| error!(Type, "{operation}: at least one operand must be an array"))
}

/// The type of all the arrays, if `op` works in it and any scalars are merely rounded to it.
#[inline]
fn find_unpromoted_type(op: Op, operands: &[DynOperand]) -> Option<DType> {
    let dtype = operands.iter().find_map(DynOperand::node)?.dtype();
    let fits = |operand: &DynOperand| match operand {
        DynOperand::Array(array) => array.dtype() == dtype,
        DynOperand::Scalar(scalar) => dtype.kind() >= scalar.kind().max(Kind::Real),
    };
    (op != Op::Where && op.arity() == operands.len() && op.accepts(dtype) && operands.iter().all(fits)).then_some(dtype)
}

/// The type that all the operands promote to.
pub(super) fn find_common_type(device: &Device, operands: &[DynOperand]) -> DType {
    let arrays = operands.iter().filter_map(DynOperand::node).map(|node| node.dtype());
    operands.iter().fold(arrays.fold(DType::Bool, result_type), |dtype, operand| match operand {
        DynOperand::Array(_) => dtype,
        DynOperand::Scalar(scalar) => scalar.result_type(dtype, device),
    })
}

/// Compares exactly two integer operands that no single type can hold. Returns `None` for other operands.
#[track_caller]
fn compare_unpromotable(op: Op, a: &DynOperand, b: &DynOperand, common: DType) -> Option<Result<DynArray>> {
    let predicate: fn(Ordering) -> bool = match op {
        Op::Equal => Ordering::is_eq,
        Op::NotEqual => Ordering::is_ne,
        Op::Less => Ordering::is_lt,
        Op::LessEqual => Ordering::is_le,
        Op::Greater => Ordering::is_gt,
        Op::GreaterEqual => Ordering::is_ge,
        _ => return None,
    };
    // `ordering_if_less` is how `a` compares to `b` if `first` is the smaller.
    for (first, other, ordering_if_less) in [(a, b, Ordering::Less), (b, a, Ordering::Greater)] {
        match (first, other) {
            (DynOperand::Scalar(Scalar::Int(integer)), DynOperand::Array(array))
                if is_integer(common)
                    && iinfo(common).is_ok_and(|limits| !(limits.min..=limits.max).contains(integer)) =>
            {
                let result = Constant::from_element(predicate(if *integer < 0 {
                    ordering_if_less
                } else {
                    ordering_if_less.reverse()
                }));
                // The array stays an input, so that its failure is not lost.
                let inputs = [array.0.cast(DType::Bool).into(), result.into(), result.into()];
                return Some(NodeRef::map(Op::Where, DType::Bool, inputs).map(DynArray));
            }
            (DynOperand::Array(signed), DynOperand::Array(unsigned))
                if signed.0.dtype().kind() == Kind::Signed && unsigned.0.dtype() == DType::U64 =>
            {
                return Some(compare_signed_with_u64(op, [a, b], signed, predicate(ordering_if_less)));
            }
            _ => {}
        }
    }
    None
}

#[track_caller]
fn compare_signed_with_u64(
    op: Op,
    operands: [&DynOperand; 2],
    signed: &DynArray,
    if_negative: bool,
) -> Result<DynArray> {
    let inputs = [operands[0].to_input(op.name(), DType::U64)?, operands[1].to_input(op.name(), DType::U64)?];
    signed.less(0)?.select(if_negative, build_elementwise(op, DType::U64, inputs.into())?)
}
