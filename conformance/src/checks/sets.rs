//! Compaction, distinct elements and membership.

use std::collections::BTreeMap;

use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(nonzero_works_at_every_density);
    group.add(nonzero_returns_rows_and_columns);
    group.add(partition_is_stable);
    group.add(unique_works_for_integers::<i32>);
    group.add(unique_works_for_integers::<u8>).thorough();
    group.add(unique_works_for_integers::<i64>).needs(DType::I64).thorough();
    group.add(unique_merges_zeros_but_not_nan);
    group.add(unique_and_isin_accept_complex_numbers);
    group.add_as("isin_a_few", |cx| check_isin(cx, &[7.0, -3.0, 250.0, 9.0, -0.0]));
    group.add_as("isin_a_few_with_nan_first", |cx| check_isin(cx, &[f32::NAN, -3.0, 250.0, 9.0, -0.0]));
    group.add_as("isin_a_few_with_nan_last", |cx| check_isin(cx, &[7.0, -3.0, 250.0, -0.0, f32::NAN]));
    group.add_as("isin_many", |cx| {
        check_isin(cx, &[cx.random().integers(400, -400..400), vec![-0.0, f32::NAN]].concat())
    });
    group.add(empty_inputs_are_accepted);
    group.add(invalid_arguments_are_rejected);
}

fn nonzero_works_at_every_density(cx: &Context) -> Outcome {
    let mut random = cx.random();
    for (len, density) in [(4, 0.0), (31, 0.5), (33, 1.0), (1024, 0.5), (70_001, 0.01), (70_001, 0.9)] {
        let mask: Vec<_> = (0..len).map(|_| random.f64() < density).collect();
        let expected: Vec<_> = (0..len as u32).filter(|&i| mask[i as usize]).collect();
        let found = Array::from_slice(&cx.device, &mask)?.nonzero()?;
        cx.same("shapes", Vec::from_iter(found.iter().map(Array::shape)), [[expected.len()]])?;
        cx.equal(format_args!("{density} of {len}"), &found[0], expected)?;
    }
    Ok(())
}

fn nonzero_returns_rows_and_columns(cx: &Context) -> Outcome {
    let matrix = Array::from_shape_slice(&cx.device, [3, 2], &[0.0, 1.0, f32::NAN, -0.0, -2.0, 3.0])?;
    let found = matrix.t().nonzero()?;
    cx.equal("rows", &found[0], [0, 0, 1, 1])?;
    cx.equal("columns", &found[1], [1, 2, 0, 2])
}

fn partition_is_stable(cx: &Context) -> Outcome {
    let mask = cx.random().bits::<bool>(3001);
    let (mut order, rest): (Vec<u32>, Vec<u32>) = (0..3001).partition(|&i| mask[i as usize]);
    let count = order.len() as u32;
    order.extend(rest);
    let pairs = Array::from_shape_slice(&cx.device, [3001, 2], &Vec::from_iter(0..6002u32))?;
    let (moved, found) = pairs.partition(&Array::from_slice(&cx.device, &mask)?);
    cx.equal("count", found, [count])?;
    cx.equal("rows", moved, Vec::from_iter(order.iter().flat_map(|row| [2 * row, 2 * row + 1])))
}

fn unique_works_for_integers<T: Integer + Value>(cx: &Context) -> Outcome {
    for range in [7..8, -60..60, -100_000..100_000] {
        let values = cx.random().integers::<T>(5000, range);
        let mut indices = BTreeMap::<T, Vec<u32>>::new();
        values.iter().zip(0..).for_each(|(&value, index)| indices.entry(value).or_default().push(index));
        let distinct = Vec::from_iter(indices.keys().copied());
        let counts = Vec::from_iter(indices.values().map(|indices| indices.len() as u32));
        let inverse =
            Vec::from_iter(values.iter().map(|value| distinct.partition_point(|element| element < value) as u32));

        let array = Array::from_shape_slice(&cx.device, [50, 100], &values)?;
        let unique = array.unique_all()?;
        cx.equal("values", unique.values, &distinct)?;
        cx.equal("indices", unique.indices, Vec::from_iter(indices.values().map(|indices| indices[0])))?;
        cx.equal("counts", unique.counts, &counts)?;
        cx.equal("inverse", &unique.inverse_indices, &inverse)?;
        cx.same("shape of the inverse", unique.inverse_indices.shape(), [50, 100])?;
        cx.equal("unique_values", array.unique_values()?, distinct)?;
        cx.equal("unique_counts", array.unique_counts()?.1, counts)?;
        cx.equal("unique_inverse", array.unique_inverse()?.1, inverse)?;
    }
    Ok(())
}

fn unique_merges_zeros_but_not_nan(cx: &Context) -> Outcome {
    let (values, counts) =
        Array::from_slice(&cx.device, &[f32::NAN, -0.0, 2.0, 0.0, f32::NAN, 2.0])?.unique_counts()?;
    cx.equal("values", values, [-0.0, 2.0, f32::NAN, f32::NAN])?;
    cx.equal("counts", counts, [2, 2, 1, 1])
}

fn unique_and_isin_accept_complex_numbers(cx: &Context) -> Outcome {
    let numbers = |parts: &[(f32, f32)]| Vec::from_iter(parts.iter().map(|&(re, im)| Complex32::new(re, im)));
    let array = Array::from_slice(&cx.device, &numbers(&[(1.0, 2.0), (1.0, -1.0), (0.0, 9.0), (1.0, 2.0)]))?;
    cx.equal("unique", array.unique_values()?, numbers(&[(0.0, 9.0), (1.0, -1.0), (1.0, 2.0)]))?;
    let set = Array::from_slice(&cx.device, &numbers(&Vec::from_iter((0..12).map(|im| (1.0, im as f32)))))?;
    cx.equal("isin", array.isin(&set), [true, false, false, true])
}

fn check_isin(cx: &Context, set: &[f32]) -> Outcome {
    let values = Vec::from_iter((-500..500).map(|n| n as f32).chain([f32::NAN, -0.0, f32::INFINITY]));
    let found = Array::from_slice(&cx.device, &values)?.isin(&Array::from_slice(&cx.device, set)?);
    cx.equal("isin of -500..500, NaN, -0, inf", found, Vec::from_iter(values.iter().map(|value| set.contains(value))))
}

fn empty_inputs_are_accepted(cx: &Context) -> Outcome {
    let none = Array::<i32>::zeros(&cx.device, [0, 3])?;
    let unique = none.unique_all()?;
    cx.equal("values", unique.values, [])?;
    cx.equal("counts", unique.counts, [])?;
    cx.same("shape of the inverse", unique.inverse_indices.shape(), [0, 3])?;
    cx.equal("nonzero", &none.t().nonzero()?[0], [])?;
    cx.equal("partition", none.partition(&Array::zeros(&cx.device, 0)?).1, [0])?;
    cx.equal("in no set", Array::from_slice(&cx.device, &[1, 2])?.isin(&none), [false, false])
}

fn invalid_arguments_are_rejected(cx: &Context) -> Outcome {
    let (single, mask) = (Array::<f32>::zeros(&cx.device, [])?, Array::<bool>::zeros(&cx.device, 2)?);
    cx.refuses(single.nonzero(), ErrorKind::Shape, &["nonzero", "no axes"])?;
    cx.panics(|| single.reshape(1).partition(&mask), &["partition", "[2]", "[1]"])
}
