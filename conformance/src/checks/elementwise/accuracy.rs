//! The errors of inexact functions against reference values.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::column::{Format, Mismatches, download, to_complex, upload};
use super::precise::ReferenceValue;
use super::{complex as complex_functions, real as real_functions, special};
use crate::prelude::*;

const INEXACT: [DType; 4] = [DType::F32, DType::F64, DType::Complex32, DType::Complex64];

/// The number of samples in a sweep.
const SWEEP_SAMPLE_COUNT: usize = 16;

/// Operands, and each function's expected result for each pair of operands.
pub struct Sample {
    pub operands: [Vec<Scalar>; 2],
    pub functions: Vec<(Op, Vec<Option<Case>>)>,
}

/// A reference result, and the unit in which errors are measured.
pub struct Case {
    pub parts: [ReferenceValue; 2],
    pub unit: f64,
}

pub fn checks(group: &mut Group) {
    for dtype in INEXACT {
        // Reference values take longer to compute than device results, so all devices share them.
        let cached_sample = OnceLock::new();
        let quick = move |cx: &Context| {
            measure_errors(cx, dtype, [cached_sample.get_or_init(|| generate_sample(dtype, &mut Random::new(0), true))])
        };
        group.add_as(format!("worst_ulp<{dtype}>"), quick).needs(dtype);
    }
    for dtype in [DType::Complex32, DType::Complex64] {
        group
            .add_as(format!("special_values<{dtype}>"), move |cx| special::check_special_values(cx, dtype))
            .needs(dtype);
    }
}

pub fn exhaustive_checks(group: &mut Group) {
    for dtype in INEXACT {
        let sweep = move |cx: &Context| {
            measure_errors(cx, dtype, (0..SWEEP_SAMPLE_COUNT).map(|_| generate_sample(dtype, &mut cx.random(), false)))
        };
        group.add_as(format!("worst_ulp<{dtype}>"), sweep).needs(dtype).thorough();
    }
}

fn generate_sample(dtype: DType, random: &mut Random, with_special_values: bool) -> Sample {
    let draw = if dtype.kind() == Kind::Complex {
        complex_functions::generate_sample
    } else {
        real_functions::generate_sample
    };
    draw(dtype, random, with_special_values)
}

/// Returns the contract's error bound for `op`, in ulp.
fn get_ulp_bound(op: Op, dtype: DType) -> f64 {
    match op {
        _ if dtype.kind() == Kind::Complex => 8.0,
        Op::Divide | Op::Reciprocal | Op::Sqrt => 1.0,
        _ => 4.0,
    }
}

/// Applies all of `ops` to `operands` in one evaluation.
pub fn evaluate_operations(
    cx: &Context,
    dtype: DType,
    operands: &[Vec<Scalar>; 2],
    ops: &[Op],
) -> Result<Vec<Vec<Scalar>>> {
    let [a, b] = operands.each_ref().map(|column| upload(cx, dtype, column.iter().copied()));
    let arrays = [a?.into(), b?.into()];
    download(cx, &ops.iter().map(|&op| DynArray::apply(op, &arrays[..op.arity()])).collect::<Result<Vec<_>>>()?)
}

fn measure_errors(cx: &Context, dtype: DType, samples: impl IntoIterator<Item = impl Borrow<Sample>>) -> Outcome {
    let (format, may_flush) = (Format::from_dtype(dtype), !cx.capabilities().subnormals);
    let (mut mismatches, mut max_error) = (Mismatches::default(), BTreeMap::<&str, f64>::new());
    for sample in samples {
        let Sample { operands, functions } = sample.borrow();
        let ops: Vec<Op> = functions.iter().map(|(op, _)| *op).collect();
        for ((op, cases), results) in functions.iter().zip(evaluate_operations(cx, dtype, operands, &ops)?) {
            let max_error = max_error.entry(op.name()).or_default();
            for (i, (case, actual)) in cases.iter().zip(results).enumerate() {
                let inputs = &[operands[0][i], operands[1][i]][..op.arity()];
                let is_flushed = may_flush && inputs.iter().any(|&input| format.has_subnormal(to_complex(input)));
                let Some(case) = case.as_ref().filter(|_| !is_flushed) else { continue };
                let error = case.compute_error(format, actual, may_flush);
                *max_error = max_error.max((100.0 * error).round() / 100.0);
                if error > get_ulp_bound(*op, dtype) {
                    let expected = Scalar::from(Complex64::new(case.parts[0].nearest, case.parts[1].nearest));
                    mismatches.add(op, inputs, actual, format_args!("{error:.2} ulp from {expected}"));
                }
            }
        }
    }
    cx.note("worst ulp", max_error);
    mismatches.into_outcome()
}

impl Case {
    /// Returns the error of `actual` in units of `self.unit`. A real NaN, infinity or zero has error 0 if it matches,
    /// and otherwise infinity.
    fn compute_error(&self, format: Format, actual: Scalar, may_flush: bool) -> f64 {
        let is_real = matches!(actual, Scalar::Real(_));
        let part = |actual: f64, ReferenceValue { nearest, relative_residual }: ReferenceValue| {
            let rounded = format.round(nearest);
            if !actual.is_finite() || !nearest.is_finite() || is_real && actual == 0.0 && rounded == 0.0 {
                if actual.to_canonical_bits() == rounded.to_canonical_bits() { 0.0 } else { f64::INFINITY }
            } else if may_flush && actual == 0.0 && nearest.abs() < format.min_normal * (1.0 + format.epsilon) {
                0.0
            } else {
                (actual - nearest) / self.unit - nearest / self.unit * relative_residual
            }
        };
        let actual = to_complex(actual);
        part(actual.re, self.parts[0]).hypot(part(actual.im, self.parts[1]))
    }
}
