//! Sorting and binary search.

use std::cmp::Ordering;

use SortOrder::{Ascending, Descending};

use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(rows_of_every_length_are_sorted);
    group.add(special_values_are_sorted::<f32>);
    group.add(special_values_are_sorted::<f64>).needs(DType::F64);
    group.add(clusters_and_outliers_are_sorted::<f32>);
    group.add(clusters_and_outliers_are_sorted::<f64>).needs(DType::F64);
    group.add(random_bits_are_sorted::<i8>);
    group.add(random_bits_are_sorted::<u16>);
    group.add(random_bits_are_sorted::<i32>);
    group.add(random_bits_are_sorted::<i64>).needs(DType::I64);
    group.add(random_bits_are_sorted::<u8>).thorough();
    group.add(random_bits_are_sorted::<i16>).thorough();
    group.add(random_bits_are_sorted::<u32>).thorough();
    group.add(random_bits_are_sorted::<u64>).needs(DType::U64).thorough();
    group.add(booleans_are_sorted);
    group.add(patterns_that_fill_the_device_are_sorted);
    group.add(millions_of_keys_are_sorted).thorough().alone();
    group.add(views_are_sorted_along_each_axis);
    group.add(sort_by_key_permutes_values);
    group.add(empty_and_single_rows_are_accepted);
    group.add(searchsorted_matches_the_host::<f32>);
    group.add(searchsorted_matches_the_host::<i64>).needs(DType::I64);
    group.add(searchsorted_reads_views);
    group.add(invalid_arguments_are_rejected);
}

/// NumPy's order, in which the two zeros are equal and NaN is last.
fn compare_keys<T: PartialOrd>(a: &T, b: &T, order: SortOrder) -> Ordering {
    let is_nan = |value: &T| value.partial_cmp(value).is_none();
    let ordering = if order == Ascending { a.partial_cmp(b) } else { b.partial_cmp(a) };
    ordering.unwrap_or_else(|| is_nan(a).cmp(&is_nan(b)))
}

/// Returns the stable argsort of each row, and the sorted rows.
fn sort_rows_on_host<T: PartialOrd + Copy>(values: &[T], len: usize, order: SortOrder) -> (Vec<u32>, Vec<T>) {
    let sorted_row = |row: &[T]| {
        let mut pairs: Vec<_> = (0..).zip(row.iter().copied()).collect();
        pairs.sort_by(|a, b| compare_keys(&a.1, &b.1, order));
        pairs
    };
    values.chunks(len).flat_map(sorted_row).unzip()
}

fn check_sorted_rows<T: Real + Value>(cx: &Context, values: &[T], len: usize, order: SortOrder) -> Outcome {
    let array = Array::from_shape_slice(&cx.device, [values.len() / len, len], values)?;
    let (indices, sorted) = sort_rows_on_host(values, len, order);
    cx.equal(format_args!("{order:?} sort of {:?}", array.shape()), array.sort_axis(1, order), sorted)?;
    cx.equal(format_args!("{order:?} argsort of {:?}", array.shape()), array.argsort_axis(1, order), indices)
}

/// The lengths surround each threshold between methods, and the tile boundaries.
fn rows_of_every_length_are_sorted(cx: &Context) -> Outcome {
    let mut random = cx.random();
    let short = [(300, 2), (100, 3), (9, 33), (3, 255), (2, 256), (3, 257), (1, 1024), (2, 1025), (1, 2048)];
    for (rows, len) in short.into_iter().chain([(1, 2049), (2, 4096), (3, 4097), (1, 8192), (2, 12_289)]) {
        check_sorted_rows(cx, &random.reals::<f32>(rows * len, -1e3..1e3), len, Ascending)?;
    }
    Ok(())
}

fn special_values_are_sorted<T: Float + Value>(cx: &Context) -> Outcome {
    let mut random = cx.random();
    let magnitudes = [T::zero(), T::from_pattern(1), T::one(), T::max_value(), T::infinity(), T::nan()];
    for len in [200, 5000] {
        let mut values = random.bits::<T>(len);
        for value in values.iter_mut().step_by(2) {
            *value = magnitudes[random.usize(..magnitudes.len())].copysign(*value);
        }
        check_sorted_rows(cx, &values, len, Ascending)?;
        check_sorted_rows(cx, &values, len, Descending)?;
    }
    Ok(())
}

/// Most keys differ only in their low bits, so an MSD sort must continue within its buckets.
fn clusters_and_outliers_are_sorted<T: Float + Value>(cx: &Context) -> Outcome {
    let mut random = cx.random();
    for (rows, len, order) in [(300, 49, Ascending), (2, 3001, Descending), (1, 80_001, Descending)] {
        let mut values = random.bits::<T>(rows * len);
        for value in &mut values {
            *value = match random.u32(..32) {
                0 => *value,
                1 => T::zero().copysign(*value),
                2 => T::nan().copysign(*value),
                _ => T::one() + T::epsilon() * T::from_integer(random.i64(0..5000)),
            };
        }
        check_sorted_rows(cx, &values, len, order)?;
    }
    Ok(())
}

fn random_bits_are_sorted<T: Integer + Value>(cx: &Context) -> Outcome {
    for len in [200, 5000] {
        let mut values = cx.random().bits::<T>(len);
        values[..6].copy_from_slice(&[T::max_value(), T::min_value(), T::zero()].repeat(2));
        check_sorted_rows(cx, &values, len, Ascending)?;
        check_sorted_rows(cx, &values, len, Descending)?;
    }
    Ok(())
}

fn booleans_are_sorted(cx: &Context) -> Outcome {
    let array = Array::from_slice(&cx.device, &[true, false, true, false, false])?;
    cx.equal("sort", array.as_dyn().sort()?.typed::<bool>()?, [false, false, false, true, true])
}

/// Uses several tiles per compute unit, so that tiles wait for each other.
fn patterns_that_fill_the_device_are_sorted(cx: &Context) -> Outcome {
    let len = cx.capabilities().compute_units as usize * 2 * 4096 + 77;
    let mut random = cx.random();
    let patterns: [(_, Vec<i32>); 4] = [
        ("any bits", random.bits(len)),
        ("three values", random.integers(len, -1..2)),
        ("the largest value", vec![i32::MAX; len]),
        ("descending", (0..len as i32).rev().collect()),
    ];
    patterns
        .iter()
        .try_for_each(|(name, values)| check_sorted_rows(cx, values, len, Ascending).map_err(|f| f.with_context(name)))
}

fn millions_of_keys_are_sorted(cx: &Context) -> Outcome {
    let len = (1 << 24) + 3;
    check_sorted_rows(cx, &cx.random().reals::<f32>(len, -1.0..1.0), len, Ascending)
}

fn views_are_sorted_along_each_axis(cx: &Context) -> Outcome {
    let (rows, columns) = (5, 300);
    let values = cx.random().integers::<f32>(rows * columns, -20..20);
    let view = Array::from_shape_slice(&cx.device, [rows, columns], &values)?.t();
    let (indices, sorted) = sort_rows_on_host(&values, columns, Descending);
    cx.equal("sort along axis 0", view.sort_axis(0, Descending).t(), sorted)?;
    cx.equal("argsort along axis -2", view.argsort_axis(-2, Descending).t(), indices)?;
    let transposed: Vec<_> = (0..values.len()).map(|i| values[i % rows * columns + i / rows]).collect();
    cx.same("shape", view.sort().shape(), [columns, rows])?;
    cx.equal("sort along the last axis", view.sort(), sort_rows_on_host(&transposed, rows, Ascending).1)
}

fn sort_by_key_permutes_values(cx: &Context) -> Outcome {
    let keys = Array::from_slice(&cx.device, &[2.0f32, 0.0, 2.0, -0.0])?;
    let points = Array::from_shape_slice(&cx.device, [4, 2], &[0u8, 1, 10, 11, 20, 21, 30, 31])?;
    let (sorted, moved) = keys.sort_by_key(&points);
    cx.equal("keys", sorted, [0.0, -0.0, 2.0, 2.0])?;
    cx.equal("values with a further axis", moved, [10, 11, 30, 31, 0, 1, 20, 21])?;
    let keys = Array::from_shape_slice(&cx.device, [2, 2], &[1.0f32, 4.0, 3.0, 2.0])?;
    let (sorted, moved) = keys.sort_by_key_axis(&(&keys * 10.0), 0, Descending);
    cx.equal("keys along axis 0", sorted, [3.0, 4.0, 1.0, 2.0])?;
    cx.equal("values along axis 0", moved, [30.0, 40.0, 10.0, 20.0])
}

fn empty_and_single_rows_are_accepted(cx: &Context) -> Outcome {
    for shape in [[0, 3], [3, 0], [3, 1]] {
        let values = &[3.0f32, 2.0, 1.0][..shape[0] * shape[1]];
        let array = Array::from_shape_slice(&cx.device, shape, values)?;
        cx.same("shapes", [array.sort().shape(), array.argsort().shape()], [&shape[..]; 2])?;
        cx.equal("sort", array.sort(), values)?;
        cx.equal("argsort", array.argsort(), vec![0; values.len()])?;
    }
    let (none, some) = (Array::<f32>::from_slice(&cx.device, &[])?, Array::from_slice(&cx.device, &[1.0, 2.0])?);
    cx.equal("search in nothing", none.searchsorted(&some, Side::Right), [0, 0])?;
    cx.equal("search for nothing", some.searchsorted(&none, Side::Left), [])
}

fn searchsorted_matches_the_host<T: Real + Value>(cx: &Context) -> Outcome {
    let special = [f64::NAN, -0.0, f64::INFINITY, f64::NEG_INFINITY].map(|value| T::from_complex(value.into()));
    let queries: Vec<T> = (-42..42).map(T::from_integer).chain(special).collect();
    for len in [1, 2, 7, 300] {
        let mut sorted = cx.random().integers::<T>(len, -40..40);
        sorted.extend(special.iter().take(len - 1));
        sorted.sort_by(|a, b| compare_keys(a, b, Ascending));
        let array = Array::from_slice(&cx.device, &sorted)?;
        for (side, max_ordering) in [(Side::Left, Ordering::Less), (Side::Right, Ordering::Equal)] {
            let index = |value| {
                sorted.partition_point(|element| compare_keys(element, value, Ascending) <= max_ordering) as u32
            };
            let indices = array.searchsorted(&Array::from_slice(&cx.device, &queries)?, side);
            cx.equal(format_args!("{side:?} among {sorted:?}"), indices, Vec::from_iter(queries.iter().map(index)))?;
        }
    }
    Ok(())
}

fn searchsorted_reads_views(cx: &Context) -> Outcome {
    let evens = Array::from_slice(&cx.device, &Vec::from_iter((0..300).map(|half| 2.0 * half as f32)))?;
    let numbers =
        Array::from_slice(&cx.device, &Vec::from_iter((0..600).map(|number| number as f32)))?.reshape([30, 20]);
    let grid = |rows: usize, columns: usize, get_value: fn(usize, usize) -> usize| {
        Vec::from_iter((0..rows * columns).map(|index| get_value(index / columns, index % columns).div_ceil(2) as u32))
    };
    let cases = [
        ("every other column", numbers.slice(s![.., 1..;2]), grid(30, 10, |i, j| 20 * i + 1 + 2 * j), 1),
        ("a column", numbers.slice(s![2.., 7..8]), grid(28, 1, |i, _| 20 * i + 47), 1),
        ("backwards", numbers.slice(s![..;-1, ..;-1]), grid(30, 20, |i, j| 599 - 20 * i - j), 1),
        ("one element, repeated", numbers.slice(s![1, 3]).broadcast_to([4, 5]), grid(4, 5, |_, _| 23), 1),
        ("uneven steps", numbers.slice(s![.., ..3]), grid(30, 3, |i, j| 20 * i + j), 2),
    ];
    for (name, values, expected, launches) in cases {
        let before = cx.device.statistics().launches;
        let indices = evens.searchsorted(&values, Side::Left);
        indices.eval()?;
        cx.same(format_args!("launches for {name}"), cx.device.statistics().launches - before, launches)?;
        cx.equal(name, indices, expected)?;
    }
    Ok(())
}

fn invalid_arguments_are_rejected(cx: &Context) -> Outcome {
    let matrix = Array::<f32>::zeros(&cx.device, [2, 3])?;
    let complex = DynArray::zeros(&cx.device, DType::Complex32, 3)?;
    cx.panics(|| matrix.sort_axis(2, Ascending), &["sort", "axis 2"])?;
    cx.panics(|| matrix.sort_by_key(&matrix.t()), &["sort_by_key", "[3, 2]", "[2, 3]"])?;
    cx.panics(|| matrix.searchsorted(&matrix, Side::Left), &["searchsorted", "one axis", "[2, 3]"])?;
    cx.refuses(complex.argsort(), ErrorKind::Type, &["argsort", "no order"])?;
    let bad = Array::from_slice(&cx.device, &[1.0f32, 2.0])?.take(&Array::from_slice(&cx.device, &[0, 5])?, 0);
    cx.refuses(bad.sort().to_vec(), ErrorKind::Index, &["5"])
}
