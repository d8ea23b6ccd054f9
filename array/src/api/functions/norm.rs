//! Vector norms.

use triga_core::{DType, Kind, Result, ensure};

use crate::api::functions::ReductionAxes;
use crate::api::functions::template::Template;
use crate::api::functions::template::ValueKind::{Complex, Real};
use crate::api::ops::{Op, result_type};
use crate::ir::NodeRef;
use crate::ir::dtype::round_to_constant;
use crate::runtime::disable_auto_evaluation;
use crate::schedule::TuningProfile;
use crate::{Array, Axes, DynArray, Inexact};

/// The squared magnitudes of real and of complex elements: unscaled, scaled up and scaled down. The addend keeps the last
/// from being subnormal, which many processors compute slowly; it is negligible wherever that sum is used.
static SQUARES: [[Template; 3]; 2] = [
    [
        Template::new("square", &[("x", Real)], Real, "return x * x;"),
        Template::new("square", &[("x", Real)], Real, "let y = x * triga_norm_up_F; return y * y;"),
        Template::new(
            "square",
            &[("x", Real)],
            Real,
            "let y = x * triga_norm_down_F; return fma(y, y, triga_min_normal_F);",
        ),
    ],
    [
        Template::new("square", &[("z", Complex)], Real, "return z.x * z.x + z.y * z.y;"),
        Template::new("square", &[("z", Complex)], Real, "let w = z * triga_norm_up_F; return w.x * w.x + w.y * w.y;"),
        Template::new(
            "square",
            &[("z", Complex)],
            Real,
            "let w = z * triga_norm_down_F; return fma(w.x, w.x, fma(w.y, w.y, triga_min_normal_F));",
        ),
    ],
];

static EUCLIDEAN_ROOT: Template = Template::new(
    "sqrt",
    &[("plain", Real), ("small", Real), ("large", Real)],
    Real,
    "let overflows = triga_isinf_F(plain);
    let underflows = plain < 1.0 / triga_large_F;
    let scale = select(select(F(1.0), 1.0 / triga_norm_up_F, underflows), 1.0 / triga_norm_down_F, overflows);
    return triga_sqrt_F(select(select(plain, small, underflows), large, overflows)) * scale;",
);

/// A dominant magnitude that is zero, infinite or NaN is the norm.
static ROOT: Template = Template::new(
    "root",
    &[("sum", Real), ("dominant", Real), ("exponent", Real)],
    Real,
    "return select(dominant, dominant * triga_pow_F(sum, exponent), (dominant > 0.0) & triga_isfinite_F(dominant));",
);

/// As `ROOT` with four times `exponent`, for a power that may be out of range by itself.
static ROOT_IN_STEPS: Template = Template::new(
    "root",
    &[("sum", Real), ("dominant", Real), ("exponent", Real)],
    Real,
    "let factor = triga_pow_F(sum, exponent);
    let norm = dominant * factor * factor * factor * factor;
    return select(dominant, norm, (dominant > 0.0) & triga_isfinite_F(dominant));",
);

impl DynArray {
    /// As [`Array::norm`]. Integers and booleans become the device's default real type first.
    #[track_caller]
    pub fn norm(&self) -> Result<Self> {
        self.vector_norm(2.0, ..)
    }

    /// As [`Array::norm_axis`], with the types of [`norm`](Self::norm).
    #[track_caller]
    pub fn norm_axis(&self, axes: impl Into<Axes>) -> Result<Self> {
        self.vector_norm(2.0, axes)
    }

    /// As [`Array::vector_norm`], with the types of [`norm`](Self::norm).
    #[track_caller]
    pub fn vector_norm(&self, order: f64, axes: impl Into<Axes>) -> Result<Self> {
        ensure!(!order.is_nan(), Argument, "norm: the order is NaN; use a number or an infinity");
        let reduction = ReductionAxes::new("norm", self, &axes.into())?;
        Ok(reduction.finish(compute_norm(&self.cast_to_inexact(), order, &reduction)?))
    }
}

#[track_caller]
fn compute_norm(node: &NodeRef, order: f64, reduction: &ReductionAxes) -> Result<NodeRef> {
    if order == 2.0 {
        return compute_euclidean_norm(node, reduction);
    }
    let (real, magnitudes) = (node.dtype().real(), node.apply_unary(Op::Abs)?);
    let constant = |number| round_to_constant(real, number);
    if order == 0.0 {
        return Ok(reduction.sum(&magnitudes.apply_binary(Op::NotEqual, constant(0.0))?.cast(real)));
    }
    if order == 1.0 {
        return Ok(reduction.sum(&magnitudes));
    }
    let guard = order.is_finite().then(disable_auto_evaluation);
    // The magnitude with the largest power. Powers relative to that one add up to between 1 and their count.
    let dominant = match order > 0.0 {
        true => magnitudes.reduce(Op::Maximum, constant(0.0), &reduction.axes),
        false => magnitudes.reduce(Op::Minimum, constant(f64::INFINITY), &reduction.axes),
    };
    if order.is_infinite() {
        return Ok(dominant);
    }
    if order.abs() > 0.5 {
        let sum =
            reduction.sum(&magnitudes.apply_binary(Op::Divide, &dominant)?.apply_binary(Op::Pow, constant(order))?);
        drop(guard);
        return ROOT.apply(&sum, [dominant.into(), constant(order.recip()).into()]);
    }
    // Low powers are in range unscaled, whereas a quotient could underflow although its power is significant.
    let sum = reduction.sum(&magnitudes.apply_binary(Op::Pow, constant(order))?);
    let sum = sum.apply_binary(Op::Divide, dominant.apply_binary(Op::Pow, constant(order))?)?;
    drop(guard);
    ROOT_IN_STEPS.apply(&sum, [dominant.into(), constant(0.25 / order).into()])
}

/// Sums the squares at three scales in one pass, and takes the sum that is in range (after Blue, 1978).
#[track_caller]
fn compute_euclidean_norm(node: &NodeRef, reduction: &ReductionAxes) -> Result<NodeRef> {
    let capabilities = node.device().capabilities();
    let [unscaled, small, large] = &SQUARES[usize::from(node.dtype().kind() == Kind::Complex)];
    if node.dtype().real() == DType::F32 && TuningProfile::new(capabilities).primitives.sums_squares_in_f64 {
        // The square of every f32 is a normal f64, and on a CPU one f64 sum is faster than three f32 sums.
        let squares = unscaled.apply(&node.cast(result_type(node.dtype(), DType::F64)), [])?;
        return Ok(reduction.sum(&squares).apply_unary(Op::Sqrt)?.cast(DType::F32));
    }
    // Auto-evaluation between the sums would give each sum a separate pass.
    let guard = disable_auto_evaluation();
    let unscaled = reduction.sum(&unscaled.apply(node, [])?);
    let (small, large) = (reduction.sum(&small.apply(node, [])?), reduction.sum(&large.apply(node, [])?));
    drop(guard);
    EUCLIDEAN_ROOT.apply(&unscaled, [small.into(), large.into()])
}

impl<T: Inexact> Array<T> {
    /// The Euclidean length of all elements, which for a matrix is its Frobenius norm. It overflows or underflows
    /// only if the result does.
    ///
    /// ```
    /// let x = triga::Array::from_slice(&triga::best()?, &[3.0f32, -4.0])?;
    /// assert_eq!(x.norm().item()?, 5.0);
    /// assert_eq!(x.vector_norm(f64::INFINITY, ..).item()?, 4.0);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn norm(&self) -> Array<T::Part> {
        Array::from_result_or_panic(self.0.norm())
    }

    /// The Euclidean lengths along some axes.
    #[track_caller]
    pub fn norm_axis(&self, axes: impl Into<Axes>) -> Array<T::Part> {
        Array::from_result_or_panic(self.0.norm_axis(axes))
    }

    /// `sum(abs(x)^order)^(1 / order)` along some axes. The infinities give the largest and the smallest magnitude, and
    /// 0 counts the elements that are not zero.
    #[track_caller]
    pub fn vector_norm(&self, order: f64, axes: impl Into<Axes>) -> Array<T::Part> {
        Array::from_result_or_panic(self.0.vector_norm(order, axes))
    }
}
