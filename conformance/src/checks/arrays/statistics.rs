//! Sums, moments, extremes and truth tests.

use super::model::{Cases, Model, for_each_dtype, get_supported_dtypes, make_real};
use crate::prelude::*;

pub fn checks(group: &mut Group) {
    for_each_dtype(group, "every_reduction", &[DType::F32, DType::I8], check_every_reduction);
    group.add(sums_work_for_every_dtype);
    group.add(reductions_accept_every_set_of_axes);
    group.add(reductions_accept_odd_sizes);
    group.add(arg_reductions_return_the_first_extremum);
    group.add(extrema_work_for_64_bit_dtypes).needs(DType::F64);
    group.add(untyped_sums_widen_or_take_a_dtype);
    group.add(a_large_mean_preserves_a_small_variance);
    group.add(reductions_accept_empty_arrays);
    group.add(reductions_propagate_special_values);
    group.add(invalid_arguments_are_rejected);
}

fn sum_elements(set: &[Complex64]) -> Complex64 {
    set.iter().sum()
}

fn compute_variance(set: &[Complex64], correction: f64) -> f64 {
    let mean = sum_elements(set) / set.len() as f64;
    set.iter().map(|value| (value - mean).norm_sqr()).sum::<f64>() / (set.len() as f64 - correction)
}

/// Returns the index of the first element whose product with `sign` is the maximum.
fn find_extremum(set: &[Complex64], sign: f64) -> usize {
    (0..set.len()).fold(0, |best, index| if sign * set[index].re > sign * set[best].re { index } else { best })
}

/// Returns the dtype of the sums of a `DynArray` of `dtype`.
pub(super) fn get_sum_dtype(cx: &Context, dtype: DType) -> DType {
    match (dtype.kind(), cx.capabilities().int64) {
        (Kind::Bool | Kind::Signed, true) => DType::I64,
        (Kind::Bool | Kind::Signed, false) => DType::I32,
        (Kind::Unsigned, true) => DType::U64,
        (Kind::Unsigned, false) => DType::U32,
        _ => dtype,
    }
}

fn check_every_reduction(cx: &Context, dtype: DType) -> Outcome {
    let (mut cases, stored) = (Cases::default(), Model::from_small_values(dtype, &[141, 6]));
    let (x, model) =
        (stored.upload(cx)?.t().slice(s![1..])?, stored.gather_with(&[5, 141], |index| [index[1], index[0] + 1]));
    let (total, index_dtype) = (get_sum_dtype(cx, dtype), get_sum_dtype(cx, DType::I32));
    let inexact = if dtype.kind() < Kind::Real { default_real(&cx.device) } else { dtype };
    let rows = |dtype, f: &dyn Fn(&[Complex64]) -> Complex64| model.reduce(dtype, &[1], f);
    let nonzero = |set: &[Complex64]| set.iter().filter(|&&value| value != make_real(0)).count();
    cases.add_exact(x.sum_axis(1), rows(total, &sum_elements));
    cases.add_approximate(x.mean_axis(1), rows(inexact, &|set| sum_elements(set) / 141.0), 4.0);
    cases.add_approximate(x.var_axis(1, 0.0), rows(inexact.real(), &|set| make_real(compute_variance(set, 0.0))), 32.0);
    cases.add_approximate(
        x.std_axis(1, 1.0),
        rows(inexact.real(), &|set| make_real(compute_variance(set, 1.0).sqrt())),
        32.0,
    );
    cases.add_exact(x.count_nonzero_axis(1), rows(index_dtype, &|set| make_real(nonzero(set) as f64)));
    let (first_rows, first_rows_model) =
        (x.slice(s![..3])?, model.gather_with(&[3, 141], |index| [index[0], index[1]]));
    cases.add_exact(first_rows.prod_axis(0), first_rows_model.reduce(total, &[0], |set| set.iter().product()));
    cases.add_exact(
        first_rows.all_axis(0),
        first_rows_model.reduce(DType::Bool, &[0], |set| make_real(nonzero(set) == 3)),
    );
    cases.add_exact(
        first_rows.any_axis(0),
        first_rows_model.reduce(DType::Bool, &[0], |set| make_real(nonzero(set) > 0)),
    );
    if dtype.kind() != Kind::Complex {
        cases.add_exact(
            first_rows.min_axis(0),
            first_rows_model.reduce(dtype, &[0], |set| set[find_extremum(set, -1.0)]),
        );
        cases.add_exact(
            first_rows.max_axis(0),
            first_rows_model.reduce(dtype, &[0], |set| set[find_extremum(set, 1.0)]),
        );
        cases.add_exact(x.argmin_axis(1), rows(index_dtype, &|set| make_real(find_extremum(set, -1.0) as f64)));
        cases.add_exact(x.argmax_axis(1), rows(index_dtype, &|set| make_real(find_extremum(set, 1.0) as f64)));
    }
    cases.verify(cx)
}

fn sums_work_for_every_dtype(cx: &Context) -> Outcome {
    let mut cases = Cases::default();
    for dtype in get_supported_dtypes(cx) {
        let model = Model::from_small_values(dtype, &[1001]);
        cases.add_exact(model.upload(cx)?.sum(), model.reduce(get_sum_dtype(cx, dtype), &[0], sum_elements));
    }
    cases.verify(cx)
}

fn reductions_accept_every_set_of_axes(cx: &Context) -> Outcome {
    let (mut cases, model) = (Cases::default(), Model::from_small_values(DType::F32, &[3, 35, 7]));
    let x = model.upload(cx)?;
    for set in 0..8 {
        let axes: Vec<usize> = (0..3).filter(|axis| set >> axis & 1 == 1).collect();
        let kept: Vec<_> = (0..3).map(|axis| if axes.contains(&axis) { 1 } else { model.shape[axis] }).collect();
        cases.add_exact(x.sum_axis(&axes), model.reduce(DType::F32, &axes, sum_elements));
        cx.same("the shape with its axes kept", x.max_axis(keepdims(&axes))?.shape(), &kept[..])?;
    }
    let positions =
        model.reduce(get_sum_dtype(cx, DType::I32), &[0, 2], |set| make_real(find_extremum(set, 1.0) as f64));
    cases.add_exact(x.argmax_axis(keepdims([-1, 0])), positions.with_shape(&[1, 35, 1]));
    cases.verify(cx)
}

fn reductions_accept_odd_sizes(cx: &Context) -> Outcome {
    for len in [1, 2, 33, 1025, 70_001] {
        let values: Vec<i32> = cx.random().integers(len, -1000..1000);
        let (x, max) = (Array::from_slice(&cx.device, &values)?, values.iter().max());
        let first = values.iter().position(|value| Some(value) == max).expect("there is an element");
        cx.equal(format_args!("the sum of {len}"), x.sum(), [values.iter().sum()])?;
        cx.equal(format_args!("the argmax of {len}"), x.argmax(), [first as u32])?;
    }
    Ok(())
}

fn arg_reductions_return_the_first_extremum(cx: &Context) -> Outcome {
    let (inf, nan) = (f32::INFINITY, f32::NAN);
    let rows = [[0.0, -0.0, 0.0], [-0.0, 0.0, -0.0], [-inf; 3], [1.0, inf, inf], [inf, -nan, nan], [-1.0, -2.0, -2.0]];
    let x = Array::from_shape_slice(&cx.device, [6, 3], rows.as_flattened())?;
    cx.equal("argmax", x.argmax_axis(1), [0, 0, 0, 1, 1, 0])?;
    cx.equal("argmin", x.argmin_axis(1), [0, 0, 0, 0, 1, 1])?;
    let signed = Array::from_slice(&cx.device, &[0, i32::MAX, i32::MIN, i32::MAX, i32::MIN])?;
    let unsigned = signed.cast::<u32>();
    cx.equal("integers", Array::stack([signed.argmax(), signed.argmin(), unsigned.argmax()], 0), [1, 2, 2])
}

fn extrema_work_for_64_bit_dtypes(cx: &Context) -> Outcome {
    let x = Array::from_shape_slice(&cx.device, [2, 3], &[1.0, 1.0 + f64::EPSILON, 1.0, 9.0, f64::NAN, f64::NAN])?;
    cx.equal("argmax of f64", x.argmax_axis(1), [1, 1])?;
    let ends = [0.0, -0.0, 5e-324, f64::NEG_INFINITY, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, f64::INFINITY];
    let (ends, signed) =
        (Array::from_slice(&cx.device, &ends)?, Array::from_slice(&cx.device, &[0, -1, i64::MIN, i64::MAX, i64::MIN])?);
    cx.equal(
        "the first wins",
        Array::stack([ends.argmin(), ends.argmax(), signed.argmin(), signed.argmax()], 0),
        [3, 5, 2, 3],
    )?;
    let top = Array::from_slice(&cx.device, &[u64::MAX, u64::MAX - 1, u64::MAX - 1])?;
    cx.equal("min of u64", top.min(), [u64::MAX - 1])?;
    cx.equal("argmin of u64", top.argmin(), [1])?;
    cx.equal("max of i64", Array::from_slice(&cx.device, &[i64::MIN; 3])?.max(), [i64::MIN])
}

fn untyped_sums_widen_or_take_a_dtype(cx: &Context) -> Outcome {
    let x = Array::from_slice(&cx.device, &[200u8, 100, 3])?;
    cx.equal("a sum in u8", x.as_dyn().sum_as(DType::U8, ..)?.typed::<u8>()?, [47])?;
    cx.same("an untyped product", x.as_dyn().prod()?.item()?, Scalar::Int(60_000))?;
    cx.equal("a sum in f32", x.as_dyn().sum_as(DType::F32, ..)?.typed::<f32>()?, [303.0])
}

fn a_large_mean_preserves_a_small_variance(cx: &Context) -> Outcome {
    let values: Vec<f32> = (0..1024).map(|i| 8192.0 + (i % 2) as f32).collect();
    cx.close("the variance", Array::from_slice(&cx.device, &values)?.var(0.0), [0.25], 1e-6, 0.0)
}

fn reductions_accept_empty_arrays(cx: &Context) -> Outcome {
    let (x, nan) = (Array::<f32>::zeros(&cx.device, [0, 2])?, f32::NAN);
    let totals = [x.sum_axis(0), x.prod_axis(0), x.mean_axis(0), x.var_axis(0, 0.0)];
    cx.equal("sum, product, mean and variance", Array::concat(totals, 0), [0.0, 0.0, 1.0, 1.0, nan, nan, nan, nan])?;
    cx.equal("all and any", Array::stack([x.all(), x.any()], 0), [true, false])?;
    cx.equal("the count", x.count_nonzero(), [0])?;
    cx.same("extremes of no rows", (x.max_axis(1).shape(), x.argmin_axis(1).shape()), (&[0][..], &[0][..]))?;
    let single = Array::full(&cx.device, [], 4.0f32)?;
    cx.equal(
        "of a 0-d array",
        Array::stack([single.sum(), single.min(), single.var(0.0), single.var(1.0)], 0),
        [4.0, 4.0, 0.0, nan],
    )?;
    cx.equal("its argmax", single.argmax(), [0])
}

fn reductions_propagate_special_values(cx: &Context) -> Outcome {
    let (inf, nan) = (f32::INFINITY, f32::NAN);
    let x = Array::from_shape_slice(&cx.device, [4, 2], &[inf, 1.0, inf, -inf, nan, 1.0, -0.0, 0.0])?;
    let (sums, deviations, any) = (x.sum_axis(1), x.std_axis(1, 0.0), x.any_axis(1));
    let counts = x.count_nonzero_axis(1);
    eval((&sums, &deviations, &any, &counts))?;
    cx.equal("sums", sums, [inf, nan, nan, 0.0])?;
    cx.equal("deviations", deviations, [nan, nan, nan, 0.0])?;
    cx.equal("any", any, [true, true, true, false])?;
    cx.equal("counts", counts, [2, 2, 2, 0])?;
    let z = Array::from_slice(&cx.device, &[Complex32::new(nan, 1.0), Complex32::new(0.0, 2.0)])?;
    cx.equal("a complex mean", z.mean(), [Complex32::new(nan, 1.5)])
}

fn invalid_arguments_are_rejected(cx: &Context) -> Outcome {
    let x = DynArray::zeros(&cx.device, DType::F32, [0, 3])?;
    cx.refuses(x.sum_axis(2), ErrorKind::Index, &["sum", "axis 2", "-2 to 1"])?;
    cx.refuses(x.mean_axis([0, -2]), ErrorKind::Shape, &["mean", "twice"])?;
    cx.refuses(x.max(), ErrorKind::Shape, &["max", "[0, 3]"])?;
    cx.refuses(x.argmin_axis(0), ErrorKind::Shape, &["argmin", "[0, 3]"])?;
    let z = DynArray::zeros(&cx.device, DType::Complex32, 3)?;
    cx.refuses(z.min(), ErrorKind::Type, &["min", "no order"])?;
    cx.refuses(z.sum_as(DType::F32, ..), ErrorKind::Type, &["imaginary"])
}
