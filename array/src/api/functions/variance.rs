//! The corrected two-pass variance (Chan, Golub and LeVeque, 1983), on scaled elements.
//!
//! The first pass finds the mean relative to the first element, so that an offset loses no precision, and the largest
//! magnitude. The second sums the deviations and their squares, scaled by a power of two so that no square overflows or
//! underflows. The sum of the deviations cancels the rounding of the mean.

use triga_core::{Kind, Result};

use super::ReductionAxes;
use super::template::Template;
use super::template::ValueKind::Real;
use crate::ir::NodeRef;
use crate::ir::Op;
use crate::ir::dtype::round_to_constant;
use crate::runtime::disable_auto_evaluation;

/// `scale` is a power of two, so the product is exact whether or not the device fuses it.
static SHIFT: Template =
    Template::new("shift", &[("x", Real), ("scale", Real), ("offset", Real)], Real, "return fma(x, scale, offset);");

static SCALE: Template = Template::new(
    "scale",
    &[("largest", Real)],
    Real,
    "return triga_power_of_two_F(-min(triga_exponent_F(largest), triga_bias_F - 1));",
);

/// The negated mean times `scale`, from the `sum` of `(x - first) / headroom`.
static CENTER: Template = Template::new(
    "center",
    &[("sum", Real), ("first", Real), ("scale", Real), ("headroom_per_element", Real)],
    Real,
    "return -(first * scale + sum * scale * headroom_per_element);",
);

static VARIANCE: Template = Template::new(
    "variance",
    &[("squares", Real), ("sum", Real), ("inverse_count", Real), ("divisor", Real)],
    Real,
    "return triga_divide_F(triga_maximum_F(squares - sum * inverse_count * sum, 0.0), divisor);",
);

/// A measure of dispersion.
#[derive(Clone, Copy)]
pub(super) enum Dispersion {
    Variance,
    StandardDeviation,
}

impl Dispersion {
    /// The measure of real or complex elements along `reduction.axes`, with the divisor `reduction.count - correction`.
    #[track_caller]
    pub fn compute(self, node: &NodeRef, reduction: &ReductionAxes, correction: f64) -> Result<NodeRef> {
        let divisor = Some(reduction.count as f64 - correction).filter(|&divisor| divisor > 0.0).unwrap_or(f64::NAN);
        if node.dtype().kind() != Kind::Complex {
            return self.compute_real(node, reduction, divisor);
        }
        // Each part has an offset and a scale of its own.
        let guard = disable_auto_evaluation();
        let real = self.compute_real(&node.apply_unary(Op::Real)?, reduction, divisor)?;
        let imaginary = self.compute_real(&node.apply_unary(Op::Imag)?, reduction, divisor)?;
        drop(guard);
        real.apply_binary(if let Self::Variance = self { Op::Add } else { Op::Hypot }, imaginary)
    }

    #[track_caller]
    fn compute_real(self, node: &NodeRef, reduction: &ReductionAxes, divisor: f64) -> Result<NodeRef> {
        let constant = |number| round_to_constant(node.dtype(), number);
        if node.is_empty() {
            return reduction.sum(node).apply_binary(Op::Divide, constant(divisor));
        }
        // Auto-evaluation between two reductions of one pass would give each a separate pass.
        let guard = disable_auto_evaluation();
        let mut first = node.clone();
        for &axis in &reduction.axes {
            first = first.slice_axis(axis, 0, 1);
        }
        // Divided by this power of two, the differences from `first` cannot overflow when summed.
        let headroom = 2.0 * (reduction.count as f64).log2().ceil().exp2();
        let inverse_count = constant((reduction.count as f64).recip());
        let offset = first.apply_binary(Op::Multiply, constant(-headroom.recip()))?;
        let differences = SHIFT.apply(node, [constant(headroom.recip()).into(), offset.into()])?;
        let largest = node.apply_unary(Op::Abs)?.reduce(Op::Maximum, constant(0.0), &reduction.axes);
        let scale = SCALE.apply(&largest, [])?;
        let parameters = [first.into(), (&scale).into(), constant(headroom / reduction.count as f64).into()];
        let center = CENTER.apply(&reduction.sum(&differences), parameters)?;

        let deviations = SHIFT.apply(node, [(&scale).into(), center.into()])?;
        let parameters = [reduction.sum(&deviations).into(), inverse_count.into(), constant(divisor).into()];
        let scaled = VARIANCE.apply(&reduction.sum(&deviations.apply_unary(Op::Square)?), parameters)?;
        let result = match self {
            Self::Variance => scaled.apply_binary(Op::Divide, &scale)?,
            Self::StandardDeviation => scaled.apply_unary(Op::Sqrt)?,
        };
        drop(guard);
        result.apply_binary(Op::Divide, scale)
    }
}
