//! The accuracy contract of sums, means, variances, scans and `add_at`, at up to 3e7 elements.
//!
//! Large arrays stay lazy, so that they fit every device. Their expected results have closed forms.

use super::reference::{compute_variance, get_epsilon, sum_exactly};
use crate::prelude::*;

/// Tolerances, in units of the type's epsilon. They are tighter than the contract's worst cases.
const SUM_TOLERANCE: f64 = 3.0;
const VARIANCE_TOLERANCE: f64 = 8.0;
const SCAN_TOLERANCE: f64 = 16.0;

const LEN: usize = 30_000_000;

/// Shapes with the axes to reduce: one row, few long rows, many rows and several axes, contiguous and strided.
const LAYOUTS: &[(&[usize], &[usize])] = &[
    (&[LEN], &[0]),
    (&[LEN / 3, 3], &[0]),
    (&[3, LEN / 3], &[1]),
    (&[5000, 6000], &[0]),
    (&[5000, 6000], &[1]),
    (&[200, 30_000], &[0]),
    (&[30_000, 200], &[1]),
    (&[300, 100, 1000], &[0, 2]),
];

pub fn checks(group: &mut Group) {
    group.add_as("constant_sums<f32>", |cx| check_constant_sums::<f32>(cx, LAYOUTS));
    group.add_as("constant_sums<f64>", |cx| check_constant_sums::<f64>(cx, select_layouts(cx, 2))).needs(DType::F64);
    group.add_as("constant_sums<Complex32>", |cx| check_constant_sums::<Complex32>(cx, select_layouts(cx, 1)));
    group
        .add_as("constant_sums<Complex64>", |cx| check_constant_sums::<Complex64>(cx, LAYOUTS))
        .needs(DType::F64)
        .thorough();
    group.add(materialized_sums_and_dot_products_are_accurate);
    group.add(random_sums_are_accurate::<f32>);
    group.add(random_sums_are_accurate::<Complex64>).needs(DType::F64);
    group.add(long_sums_keep_special_values);
    group.add_as("long_variances<f32>", |cx| check_long_variances::<f32>(cx, select_layouts(cx, 2)));
    group.add_as("long_variances<f64>", |cx| check_long_variances::<f64>(cx, LAYOUTS)).needs(DType::F64).thorough();
    group.add(variances_with_offsets_are_accurate::<f32>);
    group.add(variances_with_offsets_are_accurate::<f64>).needs(DType::F64);
    group.add(variances_with_offsets_are_accurate::<Complex32>);
    group.add(variance_of_one_outlier_is_accurate);
    group.add(variance_and_norm_add_no_launches);
    group.add(long_cumulative_sums_are_accurate);
    group.add(add_at_with_many_duplicates_is_accurate);
}

/// Returns the first `count` layouts, or all layouts in a thorough run.
fn select_layouts(cx: &Context, count: usize) -> &'static [(&'static [usize], &'static [usize])] {
    if cx.thorough { LAYOUTS } else { &LAYOUTS[..count] }
}

/// Returns `shape` with extent 1 along `axes`, and the number of elements reduced into each result.
fn split_shape(shape: &[usize], axes: &[usize]) -> (Vec<usize>, usize) {
    let kept = shape.iter().enumerate().map(|(axis, &extent)| if axes.contains(&axis) { 1 } else { extent });
    (kept.collect(), axes.iter().map(|&axis| shape[axis]).product())
}

/// Equal terms are the worst usual case for a sum, because their rounding errors do not cancel.
fn check_constant_sums<T: Inexact + Value>(cx: &Context, layouts: &[(&[usize], &[usize])]) -> Outcome {
    for &(shape, axes) in layouts {
        let (kept_shape, count) = split_shape(shape, axes);
        let mut terms: Vec<T> = cx.random().reals(kept_shape.iter().product(), 0.1..1.0);
        terms[0] = T::from_complex(Complex64::new(0.1, 0.7));
        let x = Array::<T>::zeros(&cx.device, shape)? + Array::from_shape_slice(&cx.device, &kept_shape[..], &terms)?;
        let (sums, means) = (x.sum_axis(axes), x.mean_axis(axes));
        eval((&sums, &means))?;
        let expected: Vec<_> = terms.iter().map(|term| term.to_complex() * count as f64).collect();
        let tolerance = SUM_TOLERANCE * get_epsilon::<T>();
        cx.close(format_args!("sums of {shape:?} along {axes:?}"), sums, expected, tolerance, 0.0)?;
        cx.close(format_args!("means of {shape:?} along {axes:?}"), means, terms, tolerance, 0.0)?;
    }
    Ok(())
}

fn materialized_sums_and_dot_products_are_accurate(cx: &Context) -> Outcome {
    let x = Array::full(&cx.device, LEN, 0.1f32)?;
    x.eval()?;
    let (term, tolerance) = (f64::from(0.1f32), SUM_TOLERANCE * get_epsilon::<f32>());
    cx.close("the sum of 2e7", x.slice(s![..20_000_000]).sum(), [term * 2e7], get_epsilon::<f32>(), 0.0)?;
    cx.close("a strided sum", x.slice(s![..;3]).sum(), [term * 1e7], tolerance, 0.0)?;
    cx.close("dot", x.dot(&x), [term * term * 3e7], tolerance, 0.0)?;
    cx.close("the norm", x.norm(), [term * 3e7f64.sqrt()], tolerance, 0.0)?;
    let columns = x.reshape([LEN / 3, 3]);
    cx.close("vecdot", columns.vecdot(&columns, 0), [term * term * 1e7; 3], tolerance, 0.0)?;
    cx.close("einsum", Array::einsum("ij,ij->j", [&columns, &columns]), [term * term * 1e7; 3], tolerance, 0.0)
}

fn random_sums_are_accurate<T: Inexact + Value>(cx: &Context) -> Outcome {
    const ROW_COUNT: usize = 7;
    let terms: Vec<T> = cx.random().reals(ROW_COUNT * 50_021, 0.0..1.0);
    let sums = Array::from_slice(&cx.device, &terms)?.reshape((ROW_COUNT, -1)).sum_axis(1);
    let expected: Vec<_> = terms.chunks(50_021).map(|row| sum_exactly(row.iter().map(|x| x.to_complex()))).collect();
    cx.close("sums", sums, expected, SUM_TOLERANCE * get_epsilon::<T>(), 0.0)
}

fn long_sums_keep_special_values(cx: &Context) -> Outcome {
    const ROW_LEN: usize = 20_000;
    let (inf, nan) = (f32::INFINITY, f32::NAN);
    let mut terms = vec![0.5; 5 * ROW_LEN];
    for (row, pair) in [[inf, 1.0], [1.0, -inf], [inf, -inf], [nan, 1.0], [f32::MAX; 2]].into_iter().enumerate() {
        [terms[row * ROW_LEN + 3], terms[row * ROW_LEN + 9003]] = pair;
    }
    let x = Array::from_shape_slice(&cx.device, [5, ROW_LEN], &terms)?;
    cx.equal("sums", x.sum_axis(1), [inf, -inf, nan, nan, inf])
}

/// Half of the elements are the offset, and half are one ulp above it.
fn check_long_variances<T: Float + Value>(cx: &Context, layouts: &[(&[usize], &[usize])]) -> Outcome {
    let offset = 1.3 / get_epsilon::<T>();
    for &(shape, axes) in layouts {
        let mut line_shape = vec![1; shape.len()];
        line_shape[axes[0]] = shape[axes[0]];
        let steps = (Array::<u32>::iota(&cx.device, &line_shape[..])? & 1).cast::<T>();
        let x = Array::<T>::full(&cx.device, shape, T::of(offset))? + steps;
        let expected = vec![0.25; split_shape(shape, axes).0.iter().product()];
        let tolerance = VARIANCE_TOLERANCE * get_epsilon::<T>();
        cx.close(format_args!("{shape:?} along {axes:?}"), x.var_axis(axes, 0.0), expected, tolerance, 0.0)?;
    }
    Ok(())
}

fn variances_with_offsets_are_accurate<T: Inexact<Part: Value> + Value>(cx: &Context) -> Outcome {
    const ROW_LEN: usize = 1000;
    let (epsilon, max) = (get_epsilon::<T>(), finfo(T::DTYPE)?.max);
    // Pairs of an offset and a spread. From the fourth on, sums or squares of the elements are out of range.
    let rows = [
        (0.0, 1.0),
        (1e6, 1.0),
        (-1.0 / epsilon, 3.0),
        (max / 2.0, 0.0),
        (0.0, max.sqrt()),
        (max / 2.0, max / 1e4),
        (-0.4 * max, 0.9 * max),
        (max.powf(-0.7), max.powf(-0.72)),
        (max.powf(-0.92), max.powf(-0.94)),
    ];
    let mut random = cx.random();
    let elements: Vec<T> =
        rows.iter().flat_map(|&(offset, spread)| random.reals(ROW_LEN, offset..offset + spread)).collect();
    let x = Array::from_shape_slice(&cx.device, [rows.len(), ROW_LEN], &elements)?;
    let (variances, deviations) = (x.var_axis(1, 1.0), x.std_axis(1, 1.0));
    eval((&variances, &deviations))?;
    let expected: Vec<(f64, f64)> = elements.chunks(ROW_LEN).map(|row| compute_variance(row, 1.0)).collect();
    let tolerance = VARIANCE_TOLERANCE * epsilon;
    let expected_variances = Vec::from_iter(expected.iter().map(|(variance, scale)| variance * scale * scale));
    cx.close("variances", variances, expected_variances, tolerance, finfo(T::DTYPE)?.smallest_normal)?;
    let expected_deviations = Vec::from_iter(expected.iter().map(|(variance, scale)| variance.sqrt() * scale));
    cx.close("standard deviations", deviations, expected_deviations, tolerance, 0.0)
}

/// The variance is far below the square of the mean's rounding error, or the first element is far from the mean.
fn variance_of_one_outlier_is_accurate(cx: &Context) -> Outcome {
    let (offset, count) = (11_184_811.0f32, LEN as f64);
    for (index, distance) in [(12_345, 1.0f32), (0, 4096.0)] {
        let x = Array::<u32>::iota(&cx.device, LEN)?.equal(index).select::<f32>(offset + distance, offset);
        let expected = f64::from(distance).powi(2) * (count - 1.0) / (count * count);
        let tolerance = VARIANCE_TOLERANCE * get_epsilon::<f32>();
        cx.close(format_args!("an outlier at {index}"), x.var(0.0), [expected], tolerance, 0.0)?;
    }
    Ok(())
}

fn variance_and_norm_add_no_launches(cx: &Context) -> Outcome {
    let count_launches = |x: Array<f32>| Ok::<_, Error>(x.explain()?.kernels().len());
    for (shape, axis) in [([32, 32], 0), ([32, 32], 1), ([1, 1 << 20], 1), ([1 << 16, 16], 0), ([1000, 3], 1)] {
        let materialized = Array::from_shape_slice(&cx.device, shape, &vec![1.0f32; shape[0] * shape[1]])?;
        let x = &materialized * 2.0;
        let two_passes = (&x - x.mean_axis(keepdims(axis))).square().mean_axis(axis);
        let (variance, norm) = (count_launches(x.var_axis(axis, 0.0))?, count_launches(x.norm_axis(axis))?);
        cx.same(format_args!("the variance of {shape:?} along {axis}"), variance, count_launches(two_passes)?)?;
        cx.same(format_args!("the norm of {shape:?} along {axis}"), norm, count_launches(x.sum_axis(axis))?)?;
    }
    Ok(())
}

fn long_cumulative_sums_are_accurate(cx: &Context) -> Outcome {
    const STEP: usize = 9973;
    let tolerance = SCAN_TOLERANCE * get_epsilon::<f32>();
    for shape in [[LEN, 1], [100_000, 40]] {
        let terms: Vec<f32> = [vec![0.1], cx.random().reals(shape[1] - 1, 0.1..1.0)].concat();
        let x = Array::<f32>::zeros(&cx.device, shape)? + Array::from_slice(&cx.device, &terms)?;
        let counts = (1..=shape[0]).step_by(STEP);
        let expected = counts.flat_map(|count| terms.iter().map(move |&term| f64::from(term) * count as f64));
        let samples = x.cumulative_sum(0).slice(s![..;STEP]);
        cx.close(format_args!("{shape:?}"), samples, Vec::from_iter(expected), tolerance, 0.0)?;
    }
    Ok(())
}

/// The three sizes select summation by comparison, in fixed point and by sorting, where the device has those methods.
fn add_at_with_many_duplicates_is_accurate(cx: &Context) -> Outcome {
    for (bin_count, duplicate_count) in [(2, 3000), (4096, 60), (4096, 250)] {
        let indices = Array::<u32>::iota(&cx.device, bin_count * duplicate_count)? & (bin_count as u32 - 1);
        let terms: Vec<f32> = cx.random().reals(bin_count, 0.1..1.0);
        let mut totals = Array::<f32>::ones(&cx.device, bin_count)?;
        totals.add_at(&indices, Array::from_slice(&cx.device, &terms)?.gather(&indices))?;
        let expected = Vec::from_iter(terms.iter().map(|&term| 1.0 + f64::from(term) * duplicate_count as f64));
        let tolerance = SCAN_TOLERANCE * get_epsilon::<f32>();
        cx.close(format_args!("{duplicate_count} terms in each of {bin_count}"), totals, expected, tolerance, 0.0)?;
    }
    Ok(())
}
