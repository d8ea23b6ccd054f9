//! Kernel fusion, and the number of kernels that a program needs.

use triga::{NewAxis, keepdims, s};

use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(index_arithmetic_takes_no_kernel);
    group.add(reductions_fuse_with_producers_and_consumers);
    group.add(rows_stay_on_chip);
    group.add(short_axes_are_reduced_inside_their_consumer);
    group.add(arrays_evaluated_together_share_a_kernel);
    group.add(stencil_sources_are_materialized);
    group.add(a_column_that_every_row_reads_is_materialized);
    group.add(shared_nodes_are_materialized_on_their_second_use);
    group.add(inputs_may_exceed_the_binding_limit);
    group.add(large_transposes_take_one_kernel);
    group.add(long_scans_are_deterministic);
    group.add(invalid_indices_fail_only_their_dependents);
}

/// Returns small random integers, whose sums are exact in any order, on the host and on the device.
fn make_integers(cx: &Context, shape: &[usize]) -> triga::Result<(Vec<f32>, Array<f32>)> {
    let data: Vec<f32> =
        cx.random().integers::<i32>(shape.iter().product(), -8..9).into_iter().map(|n| n as f32).collect();
    let array = Array::from_slice(&cx.device, &data)?.reshape(shape);
    array.eval()?;
    Ok((data, array))
}

fn check_kernel_count(cx: &Context, kernels: usize, arrays: &impl Arrays) -> Outcome {
    let explanation = Arrays::explain(arrays)?;
    verify!(explanation.kernels().len() == kernels, "expected {kernels} kernels, not\n{explanation}");
    let before = cx.device.statistics().launches;
    triga::eval(arrays)?;
    cx.same("launches", cx.device.statistics().launches - before, kernels as u64)
}

fn index_arithmetic_takes_no_kernel(cx: &Context) -> Outcome {
    let (data, a) = make_integers(cx, &[5, 7])?;
    let rows = Array::from_slice(&cx.device, &[13i32, -14, 6])?;
    let result =
        Array::concat([a.t(), a.roll(2, 1).t() * 2.0], 0).take(&rows, 0).slice(s![.., 1..]) + a.slice(s![1.., 0]);
    check_kernel_count(cx, 1, &result)?;
    let joined = |row: usize, i: usize| if row < 7 { data[i * 7 + row] } else { 2.0 * data[i * 7 + (row - 2) % 7] };
    let expected: Vec<f32> = [13, 0, 6]
        .iter()
        .flat_map(|&row| (1..5).map(move |i| (row, i)))
        .map(|(row, i)| joined(row, i) + data[i * 7])
        .collect();
    cx.equal("result", &result, expected)
}

fn a_column_that_every_row_reads_is_materialized(cx: &Context) -> Outcome {
    let (len, rows) = (4096, 8 * cx.capabilities().compute_units as usize);
    let ((matrix, a), (weights, w)) = (make_integers(cx, &[len, 16])?, make_integers(cx, &[rows, 1])?);
    check_kernel_count(cx, 1, &(w.slice(s![..2]) * a.slice(s![.., 3])))?;
    let products = w * a.slice(s![.., 3]);
    check_kernel_count(cx, 2, &products)?;
    let expected = weights.iter().flat_map(|weight| matrix.chunks(16).map(move |row| weight * row[3]));
    cx.equal("products", &products, Vec::from_iter(expected))
}

fn reductions_fuse_with_producers_and_consumers(cx: &Context) -> Outcome {
    let (data, x) = make_integers(cx, &[61])?;
    let (total, running) = ((&x * &x).sum() + 1.0, (&x * &x).cumulative_sum(0) - &x);
    check_kernel_count(cx, 1, &total)?;
    check_kernel_count(cx, 1, &running)?;
    let squares = |end: usize| data[..end].iter().map(|x| x * x).sum::<f32>();
    cx.equal("total", &total, [squares(61) + 1.0])?;
    cx.equal("running", &running, (0..61).map(|i| squares(i + 1) - data[i]).collect::<Vec<_>>())
}

fn rows_stay_on_chip(cx: &Context) -> Outcome {
    for (rows, columns) in [(37, 53), (3, 1500), (130, 5000)] {
        let (data, a) = make_integers(cx, &[rows, columns])?;
        let shifted = &a - a.max_axis(keepdims(1));
        let result = &shifted * shifted.sum_axis(keepdims(1));
        check_kernel_count(cx, 1, &result)?;
        let expected = data.chunks(columns).flat_map(|row| {
            let max = row.iter().copied().fold(f32::MIN, f32::max);
            let sum: f32 = row.iter().map(|x| x - max).sum();
            row.iter().map(move |x| (x - max) * sum)
        });
        cx.equal(format_args!("{rows} x {columns}"), &result, expected.collect::<Vec<_>>())?;
    }
    let (data, a) = make_integers(cx, &[201, 45])?;
    let result = &a - a.sum_axis(keepdims(0));
    check_kernel_count(cx, 1, &result)?;
    let column = |i: usize| data[i % 45..].iter().step_by(45).sum::<f32>();
    cx.equal("columns", &result, (0..data.len()).map(|i| data[i] - column(i)).collect::<Vec<_>>())
}

fn short_axes_are_reduced_inside_their_consumer(cx: &Context) -> Outcome {
    let (data, points) = make_integers(cx, &[90, 3])?;
    let differences = points.slice(s![.., NewAxis, ..]) - points.slice(s![NewAxis, .., ..]);
    let forces = (&differences * (&differences * &differences).sum_axis(keepdims(2))).sum_axis(1);
    check_kernel_count(cx, 1, &forces)?;
    let difference = |i: usize, j: usize, k: usize| data[3 * i + k] - data[3 * j + k];
    let expected = |i, k| {
        (0..90).map(|j| difference(i, j, k) * (0..3).map(|l| difference(i, j, l).powi(2)).sum::<f32>()).sum::<f32>()
            + 0.0
    };
    cx.equal("forces", &forces, (0..270).map(|index| expected(index / 3, index % 3)).collect::<Vec<_>>())
}

fn arrays_evaluated_together_share_a_kernel(cx: &Context) -> Outcome {
    let (data, x) = make_integers(cx, &[500])?;
    let square = &x * &x;
    let maps = (&square + 1.0, &square - &x, square.greater(9.0));
    check_kernel_count(cx, 1, &maps)?;
    let reductions = (x.sum(), x.max());
    check_kernel_count(cx, 1, &reductions)?;
    cx.equal("difference", &maps.1, data.iter().map(|x| x * x - x).collect::<Vec<_>>())?;
    cx.equal("mask", &maps.2, data.iter().map(|x| x * x > 9.0).collect::<Vec<_>>())?;
    cx.equal("sum", &reductions.0, [data.iter().sum::<f32>()])
}

fn stencil_sources_are_materialized(cx: &Context) -> Outcome {
    let (mut expected, mut u) = make_integers(cx, &[100])?;
    for _ in 0..5 {
        u = u.roll(1, 0) + u.roll(-1, 0) - &u;
        expected = (0..100).map(|i| expected[(i + 99) % 100] + expected[(i + 1) % 100] - expected[i]).collect();
    }
    check_kernel_count(cx, 5, &u)?;
    cx.equal("u", &u, expected)
}

fn shared_nodes_are_materialized_on_their_second_use(cx: &Context) -> Outcome {
    let (data, x) = make_integers(cx, &[100])?;
    let shared = &x * &x + 1.0;
    check_kernel_count(cx, 1, &(&shared + 1.0))?;
    verify!(shared.explain()?.kernels().len() == 1, "one use materializes nothing");
    check_kernel_count(cx, 1, &(&shared + 2.0))?;
    check_kernel_count(cx, 0, &shared)?;
    cx.equal("shared", &shared, data.iter().map(|x| x * x + 1.0).collect::<Vec<_>>())
}

fn inputs_may_exceed_the_binding_limit(cx: &Context) -> Outcome {
    let count = cx.capabilities().limits.bindings.min(200) as usize + 5;
    let mut terms =
        (0..count).map(|n| Array::from_slice(&cx.device, &[n as i32, 1])).collect::<triga::Result<Vec<_>>>()?;
    while terms.len() > 1 {
        terms = terms.chunks(2).map(|pair| pair[1..].iter().fold(pair[0].clone(), |sum, term| sum + term)).collect();
    }
    cx.equal("sum", &terms[0], [(count * (count - 1) / 2) as i32, count as i32])
}

fn large_transposes_take_one_kernel(cx: &Context) -> Outcome {
    let (rows, columns) = (733, 1021);
    let (data, a) = make_integers(cx, &[rows, columns])?;
    let result = a.t() + a.reshape([columns, rows]);
    check_kernel_count(cx, 1, &result)?;
    let transposed = Vec::from_iter((0..data.len()).map(|i| data[i % rows * columns + i / rows]));
    cx.equal("sum", &result, Vec::from_iter(transposed.iter().zip(&data).map(|(a, b)| a + b)))?;
    cx.equal("signs", a.t().less(0.0), Vec::from_iter(transposed.iter().map(|&x| x < 0.0)))?;
    // The items are visited in memory order, but indexed in the order of the transpose.
    let first_min = transposed.iter().position(|&x| x == -8.0).expect("the minimum occurs") as u32;
    cx.equal("argmin", a.t().argmin(), [first_min])
}

fn long_scans_are_deterministic(cx: &Context) -> Outcome {
    let data: Vec<f32> = cx.random().reals(1_200_007, 0.0..1.0);
    let x = Array::from_slice(&cx.device, &data)?;
    let first = x.cumulative_sum(0).to_vec()?;
    let expected = data.iter().scan(0.0, |sum, &x| Some((*sum += f64::from(x), *sum).1));
    cx.close("sums", &first, expected.collect::<Vec<_>>(), 1e-6, 0.0)?;
    (0..3).try_for_each(|_| cx.equal("again", x.cumulative_sum(0), &first))
}

fn invalid_indices_fail_only_their_dependents(cx: &Context) -> Outcome {
    let x = Array::from_slice(&cx.device, &[10, 20, 30])?;
    let [good, bad] = [[2, -3], [1, 7]].map(|indices: [i32; 2]| Array::from_slice(&cx.device, &indices));
    let (good, bad) = (x.take(&good?, 0), bad?);
    let (mut poisoned, constant) = (x.take(&bad, 0), x.zeros_like().take(&bad, 0));
    triga::eval((&good, &poisoned, &constant))?;
    // More gathers than the index error buffer has slots.
    let (mut valid, swap) = (good.clone(), Array::from_slice(&cx.device, &[1, 0])?);
    for _ in 0..1100 {
        (valid, poisoned) = (valid.take(&swap, 0), poisoned.take(&swap, 0));
        triga::eval((&valid, &poisoned))?;
    }
    cx.equal("valid", &valid, [30, 10])?;
    cx.refuses(poisoned.sum().item(), ErrorKind::Index, &["index 7", "length 3"])?;
    cx.refuses(constant.to_vec(), ErrorKind::Index, &["index 7"])
}
