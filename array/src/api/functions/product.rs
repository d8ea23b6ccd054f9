//! Products of floats that store their exponent separately from their significand.
//!
//! A parallel product multiplies subsets of the factors first. One of those can overflow and another be zero where a
//! product from left to right stays in range, as in that of 0, 1, 2, ..., 200.
//!
//! An extended float is held in a complex number: `x` is the significand, and `y` has the bits of 2.0 plus the exponent,
//! which are those of a normal float while the exponent is clamped to 2^29.

use triga_core::{Complex32, Complex64, DType, Kind, Result};

use super::template::Template;
use super::template::ValueKind::{Complex, Real};
use crate::ir::Op;
use crate::ir::dtype::round_to_constant;
use crate::ir::{Constant, Function, NodeRef};
use crate::runtime::disable_auto_evaluation;
use crate::schedule::fusion_graph::MAX_UNROLLED;

static EXTEND: Template = Template::new(
    "extend",
    &[("x", Real)],
    Complex,
    "let exponent = min(triga_exponent_F(x), triga_bias_F - 1);
    return C(x * triga_power_of_two_F(-exponent), bitcast<F>(bitcast<I>(F(2.0)) + I(exponent)));",
);

static MULTIPLY_EXTENDED: Template = Template::new(
    "multiply",
    &[("a", Complex), ("b", Complex)],
    Complex,
    "let base = bitcast<I>(F(2.0));
    let product = a.x * b.x;
    let carry = min(triga_exponent_F(product), triga_bias_F - 1);
    let exponent = clamp(i32(bitcast<I>(a.y) - base) + i32(bitcast<I>(b.y) - base) + carry, -0x20000000, 0x20000000);
    return C(product * triga_power_of_two_F(-carry), bitcast<F>(base + I(exponent)));",
);

static ROUND_EXTENDED: Template = Template::new(
    "round",
    &[("a", Complex)],
    Real,
    "let exponent = i32(bitcast<I>(a.y) - bitcast<I>(F(2.0)));
    return triga_scale_F(a.x, clamp(exponent, -2 * triga_bias_F, 2 * triga_bias_F));",
);

/// Scales a complex number by the power of two that brings its larger part near 1.
static NORMALIZE: Template = Template::new(
    "normalize",
    &[("z", Complex)],
    Complex,
    "return z * triga_power_of_two_F(-min(triga_exponent_F(triga_larger_part_C(z)), triga_bias_F - 1));",
);

static MULTIPLY_NORMALIZED: Template = Template::new(
    "multiply",
    &[("a", Complex), ("b", Complex)],
    Complex,
    "let z = triga_multiply_C(a, b);
    return z * triga_power_of_two_F(-min(triga_exponent_F(triga_larger_part_C(z)), triga_bias_F - 1));",
);

static EXTEND_MODULUS: Template = Template::new(
    "extend",
    &[("z", Complex), ("normalized", Complex)],
    Complex,
    "let exponent = min(triga_exponent_F(triga_larger_part_C(z)), triga_bias_F - 1);
    return C(triga_abs_C(normalized), bitcast<F>(bitcast<I>(F(2.0)) + I(exponent)));",
);

/// Scales `z` by the power of two that brings its modulus nearest to the extended float `modulus`.
static DENORMALIZE: Template = Template::new(
    "denormalize",
    &[("z", Complex), ("modulus", Complex)],
    Complex,
    "let carry = triga_exponent_F(triga_divide_F(1.4142135 * modulus.x, triga_abs_C(z)));
    let exponent = i32(bitcast<I>(modulus.y) - bitcast<I>(F(2.0))) + carry;
    let clamped = clamp(exponent, -2 * triga_bias_F, 2 * triga_bias_F);
    return C(triga_scale_F(z.x, clamped), triga_scale_F(z.y, clamped));",
);

/// Which products of an array to compute.
#[derive(Clone, Copy)]
pub(super) enum Products<'a> {
    Total { axes: &'a [usize] },
    Cumulative { axis: usize, heads: Option<&'a NodeRef> },
}

impl Products<'_> {
    /// The products of `factors`, which may have any type.
    #[track_caller]
    pub fn compute(self, factors: &NodeRef) -> Result<NodeRef> {
        let (dtype, shape) = (factors.dtype(), factors.shape());
        let factor_count = match self {
            Self::Total { axes } => axes.iter().fold(1, |count: usize, &axis| count.saturating_mul(shape[axis])),
            Self::Cumulative { axis, .. } => shape[axis],
        };
        // An unrolled reduction already multiplies from left to right.
        if dtype.kind() < Kind::Real || factor_count <= MAX_UNROLLED {
            return Ok(self.combine(factors, Op::Multiply.into(), round_to_constant(dtype, 1.0)));
        }
        if dtype.kind() == Kind::Real {
            return ROUND_EXTENDED.apply(&self.multiply_extended(&EXTEND.apply(factors, [])?), []);
        }
        // No type can hold two parts and an exponent, so the product of the moduli supplies the exponent.
        let guard = disable_auto_evaluation();
        let normalized = NORMALIZE.apply(factors, [])?;
        let modulus = self.multiply_extended(&EXTEND_MODULUS.apply(factors, [(&normalized).into()])?);
        let product =
            self.combine(&normalized, MULTIPLY_NORMALIZED.instantiate(dtype).into(), round_to_constant(dtype, 1.0));
        drop(guard);
        DENORMALIZE.apply(&product, [modulus.into()])
    }

    #[track_caller]
    fn multiply_extended(self, factors: &NodeRef) -> NodeRef {
        let one = match factors.dtype() {
            DType::Complex32 => Constant::from_element(Complex32::new(1.0, 2.0)),
            _ => Constant::from_element(Complex64::new(1.0, 2.0)),
        };
        self.combine(factors, MULTIPLY_EXTENDED.instantiate(factors.dtype()).into(), one)
    }

    #[track_caller]
    fn combine(self, factors: &NodeRef, function: Function, identity: Constant) -> NodeRef {
        match self {
            Self::Total { axes } => factors.reduce(function, identity, axes),
            Self::Cumulative { axis, heads } => factors.scan(function, identity, axis, heads),
        }
    }
}
