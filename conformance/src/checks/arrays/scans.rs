//! Cumulative sums and products, user-defined operators, and differences.

use super::model::{Cases, Model, for_each_dtype, make_real};
use super::statistics::get_sum_dtype;
use crate::prelude::*;

pub fn checks(group: &mut Group) {
    for_each_dtype(group, "along_each_axis", &[DType::F32, DType::U8], check_each_axis);
    for_each_dtype(group, "differences", &[DType::Bool], check_differences);
    group.add(scans_accept_odd_sizes);
    group.add(scans_restart_at_segments);
    group.add(scans_accept_a_noncommutative_operator);
    group.add(reductions_accept_a_formula);
    group.add(scans_propagate_special_values);
    group.add(invalid_arguments_are_rejected);
}

fn check_each_axis(cx: &Context, dtype: DType) -> Outcome {
    let (mut cases, model) = (Cases::default(), Model::from_small_values(dtype, &[3, 131]));
    let (x, total) = (model.upload(cx)?, get_sum_dtype(cx, dtype));
    let row_sum = |row, len| (0..len).map(|column| model.get(&[row, column])).sum();
    let column_product = |column, len| (0..len).map(|row| model.get(&[row, column])).product();
    cases.add_exact(x.cumulative_sum(-1), Model::from_fn(total, &[3, 131], |index| row_sum(index[0], index[1] + 1)));
    let down = x.t().cumulative_sum(Along::axis(0).include_initial());
    cases.add_exact(down, Model::from_fn(total, &[132, 3], |index| row_sum(index[1], index[0])));
    cases.add_exact(
        x.cumulative_prod(0),
        Model::from_fn(total, &[3, 131], |index| column_product(index[1], index[0] + 1)),
    );
    let exclusive = x.cumulative_prod(Along::axis(0).exclusive());
    cases.add_exact(exclusive, Model::from_fn(total, &[3, 131], |index| column_product(index[1], index[0])));
    cases.verify(cx)
}

fn check_differences(cx: &Context, dtype: DType) -> Outcome {
    let (mut cases, model) = (Cases::default(), Model::from_small_values(dtype, &[4, 9]));
    // The differences of squares increase, so no difference of an unsigned type wraps.
    let increasing = Model::from_fn(dtype, &[4, 9], |index| make_real(((index[0] + index[1]).pow(2)) as f64));
    let model = if dtype.kind() == Kind::Unsigned { increasing } else { model.map(dtype, |v| make_real(v.re % 31.0)) };
    let step =
        |later: Complex64, earlier| if dtype == DType::Bool { make_real(later != earlier) } else { later - earlier };
    let diff_columns = |source: &Model| {
        Model::from_fn(dtype, &[4, source.shape[1] - 1], |index| {
            step(source.get(&[index[0], index[1] + 1]), source.get(index))
        })
    };
    let x = model.upload(cx)?;
    cases.add_exact(x.diff(0, 0), model.clone());
    cases.add_exact(
        x.diff(1, 0),
        Model::from_fn(dtype, &[3, 9], |index| step(model.get(&[index[0] + 1, index[1]]), model.get(index))),
    );
    cases.add_exact(x.diff(3, -1), diff_columns(&diff_columns(&diff_columns(&model))));
    cases.add_exact(x.diff(usize::MAX, 0), Model::from_small_values(dtype, &[0, 9]));
    let parts = x.split_at([1, 6], 1)?;
    cases.add_exact(parts[1].diff_between(Some(&parts[0]), Some(&parts[2]), 1, 1), diff_columns(&model));
    cases.verify(cx)
}

fn scan_on_host<T: Copy>(values: &[T], combine: impl Fn(usize, T, T) -> T) -> Vec<T> {
    let mut totals = values.to_vec();
    (1..totals.len()).for_each(|index| totals[index] = combine(index, totals[index - 1], values[index]));
    totals
}

fn scans_accept_odd_sizes(cx: &Context) -> Outcome {
    for len in [0, 1, 2, 257, 4097, 300_007] {
        let values: Vec<i32> = cx.random().bits(len);
        let sums = Array::from_slice(&cx.device, &values)?.cumulative_sum(0);
        cx.equal(format_args!("{len} sums"), sums, scan_on_host(&values, |_, a, b| a.wrapping_add(b)))?;
    }
    Ok(())
}

fn scans_restart_at_segments(cx: &Context) -> Outcome {
    const LEN: usize = 30_011;
    let (values, mut random): (Vec<i32>, _) = (cx.random().integers(2 * LEN, -9..9), cx.random());
    // Short segments, then one that spans many workgroups.
    let starts: Vec<bool> = (0..LEN).map(|index| index < 5000 && random.u8(..20) == 0).collect();
    let expected = scan_on_host(
        &values,
        |index, total, value| if starts[index % LEN] || index == LEN { value } else { total + value },
    );
    let x = Array::from_shape_slice(&cx.device, [2, LEN], &values)?;
    let along = Along::axis(1).segments(Array::from_slice(&cx.device, &starts)?);
    cx.equal("inclusive", x.cumulative_sum(along.clone()), &expected)?;
    let before: Vec<_> = expected.iter().zip(&values).map(|(total, value)| total - value).collect();
    cx.equal("exclusive", x.cumulative_sum(along.exclusive()), before)
}

fn scans_accept_a_noncommutative_operator(cx: &Context) -> Outcome {
    // A word is the map x -> low * x + high, modulo 2^16.
    let text = "((f * g) & 0xffff) | (((f >> 16) * g + (g >> 16)) << 16)";
    let compose =
        |_, f: u32, g: u32| f.wrapping_mul(g) & 0xffff | (f >> 16).wrapping_mul(g).wrapping_add(g >> 16) << 16;
    let maps: Vec<u32> = cx.random().bits::<u32>(50_021).iter().map(|map| map | 1).collect();
    let composed = Array::from_slice(&cx.device, &maps)?.scan(&Formula::new("compose", ["f", "g"], text)?, 1, 0)?;
    cx.equal("composed maps", composed, scan_on_host(&maps, compose))
}

fn reductions_accept_a_formula(cx: &Context) -> Outcome {
    let words: Vec<u32> = cx.random().bits(3 * 1001);
    let x = Array::from_shape_slice(&cx.device, [3, 1001], &words)?;
    let expected: Vec<_> = words.chunks(1001).map(|row| row.iter().fold(0, |a, b| a ^ b)).collect();
    cx.equal("parities", x.reduce(&Formula::new("xor", ["a", "b"], "a ^ b")?, 0, 1)?, expected)
}

fn scans_propagate_special_values(cx: &Context) -> Outcome {
    let (inf, nan) = (f32::INFINITY, f32::NAN);
    let x = Array::from_slice(&cx.device, &[1.0, inf, 2.0, -inf, 3.0])?;
    cx.equal("sums", x.cumulative_sum(Along::axis(0).include_initial()), [0.0, 1.0, inf, inf, nan, nan])?;
    cx.equal("differences", x.diff(1, 0), [inf, -inf, -inf, inf])?;
    cx.equal("of nothing", x.slice(s![..0]).cumulative_prod(Along::axis(0).include_initial()), [1.0])
}

fn invalid_arguments_are_rejected(cx: &Context) -> Outcome {
    let x = DynArray::zeros(&cx.device, DType::F32, [2, 3])?;
    cx.refuses(x.cumulative_sum(None::<isize>), ErrorKind::Shape, &["cumulative_sum", "name an axis"])?;
    cx.refuses(x.cumulative_prod(-3), ErrorKind::Index, &["cumulative_prod", "axis -3"])?;
    cx.refuses(x.cumulative_sum(Along::axis(0).segments(&x)), ErrorKind::Type, &["segments", "bool"])?;
    cx.refuses(x.scan(&Formula::new("xor", ["a", "b"], "a ^ b")?, 0, 0), ErrorKind::Compile, &["xor"])?;
    cx.refuses(x.diff_between(Some(&x.t()), None, 1, 1), ErrorKind::Shape, &["diff", "[3, 2]"])
}
