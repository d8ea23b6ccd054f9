//! Updates at indices that repeat, and counting.

use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(put_keeps_the_last_duplicate::<f32>);
    group.add(put_keeps_the_last_duplicate::<u8>);
    group.add(add_at_adds_every_duplicate);
    group.add(integers_add_with_every_method::<i32>);
    group.add(integers_add_with_every_method::<i64>).needs(DType::I64);
    group.add(integers_add_with_every_method::<u8>).needs(DType::U64).thorough();
    group.add(floats_add_with_every_method::<f32>);
    group.add(floats_add_with_every_method::<f64>).needs(DType::F64);
    group.add(special_values_add::<f32>);
    group.add(special_values_add::<f64>).needs(DType::F64);
    group.add(an_update_preserves_other_arrays);
    group.add(segment_sums_are_deterministic::<f32>);
    group.add(segment_sums_are_deterministic::<f64>).needs(DType::F64);
    group.add(bincount_counts_each_value);
    group.add(repeat_each_applies_each_count);
    group.add(empty_inputs_are_accepted);
    group.add(invalid_arguments_are_rejected);
}

fn put_keeps_the_last_duplicate<T: Real + Value>(cx: &Context) -> Outcome {
    let mut random = cx.random();
    let (indices, values) = (random.integers::<i32>(5000, -2400..2400), random.integers::<T>(5000, 1..200));
    let mut expected = vec![T::zero(); 2400];
    indices.iter().zip(&values).for_each(|(index, &value)| expected[index.rem_euclid(2400) as usize] = value);
    let mut array = Array::<T>::zeros(&cx.device, [40, 60])?;
    array.put(&Array::from_slice(&cx.device, &indices)?, Array::from_slice(&cx.device, &values)?)?;
    cx.same("shape", array.shape(), [40, 60])?;
    cx.equal("put", array, expected)
}

fn add_at_adds_every_duplicate(cx: &Context) -> Outcome {
    let mut random = cx.random();
    let (indices, values) = (random.integers::<i32>(5000, -700..700), random.bits::<i32>(3 * 5000));
    let mut expected = random.bits::<i32>(3 * 700);
    let mut array = Array::from_shape_slice(&cx.device, [700, 3], &expected)?;
    for (i, value) in values.iter().enumerate() {
        let sum = &mut expected[3 * indices[i / 3].rem_euclid(700) as usize + i % 3];
        *sum = sum.wrapping_add(*value);
    }
    let indices = Array::from_shape_slice(&cx.device, [50, 100], &indices)?;
    array.add_at(&indices, Array::from_shape_slice(&cx.device, [50, 100, 3], &values)?)?;
    cx.equal("add_at", array, expected)
}

/// Pairs of target and value counts: few of both, many of both, many targets per value, and many values per target.
/// Each selects a different method.
const SIZES: [(usize, usize); 4] = [(17, 50), (20_000, 30_000), (300_000, 300), (400, 100_000)];

fn integers_add_with_every_method<T: Integer + Value>(cx: &Context) -> Outcome {
    let mut random = cx.random();
    for (entries, count) in SIZES {
        let (indices, values) = (random.integers::<u32>(count, 0..entries as i64), random.bits::<T>(count));
        let mut expected = vec![0u128; entries];
        for (&index, value) in indices.iter().zip(&values) {
            expected[index as usize] = expected[index as usize].wrapping_add(value.to_canonical_bits());
        }
        let indices = Array::from_slice(&cx.device, &indices)?;
        // `segment_sum` widens 8-bit and 16-bit integers. The cast wraps, as `expected` does.
        let mut sums = Array::from_slice(&cx.device, &values)?.segment_sum(&indices, entries)?.cast::<T>();
        // Both the index and the value are constant here.
        sums.add_at(&Array::full(&cx.device, count, -1)?, T::one())?;
        expected[entries - 1] = expected[entries - 1].wrapping_add(count as u128);
        cx.equal(
            format_args!("{count} into {entries}"),
            sums,
            Vec::from_iter(expected.into_iter().map(T::from_pattern)),
        )?;
    }
    Ok(())
}

fn floats_add_with_every_method<T: Float + Value>(cx: &Context) -> Outcome {
    let mut random = cx.random();
    for (entries, count) in SIZES {
        let indices = random.integers::<u32>(count, 0..entries as i64);
        // Integers of many magnitudes, which add exactly, scaled by a unit that differs between elements.
        let unit = |element: usize| 2f64.powi((element % 150) as i32 - 100);
        let mut sums = vec![(0i128, 0i128); 2 * entries];
        let values = Vec::from_iter((0..2 * count).map(|number| {
            let element = 2 * indices[number / 2] as usize + number % 2;
            let integer = T::of((random.i64(..) >> random.u32(..64)) as f64).into() as i128;
            sums[element] = (sums[element].0 + integer, sums[element].1 + integer.abs());
            T::of(integer as f64 * unit(element))
        }));
        let (indices, values) =
            (Array::from_slice(&cx.device, &indices)?, Array::from_shape_slice(&cx.device, [count, 2], &values)?);
        let actual = values.segment_sum(&indices, entries)?.to_vec()?;
        for (element, (&actual, (sum, magnitudes))) in actual.iter().zip(sums).enumerate() {
            let error = (actual.into() / unit(element) - sum as f64).abs();
            let bound = 4.0 * T::epsilon().into() * magnitudes as f64;
            verify!(error <= bound, "{count} into {entries}: element {element} is {error:e} units from {sum}");
        }
        cx.equal("a second run", values.segment_sum(&indices, entries)?, actual)?;
    }
    Ok(())
}

fn special_values_add<T: Float + Value>(cx: &Context) -> Outcome {
    let (one, max, infinity, nan) = (T::one(), T::max_value(), T::infinity(), T::nan());
    let (min, subnormal) = (T::min_positive_value(), T::from_pattern(1));
    let mut cases = vec![
        ([one, infinity], infinity),
        ([-infinity, max], -infinity),
        ([infinity, -infinity], nan),
        ([nan, one], nan),
        ([max, max], infinity),
        ([max, -max], T::zero()),
        ([max, one], max),
        ([T::neg_zero(); 2], T::neg_zero()),
        ([T::neg_zero(), T::zero()], T::zero()),
        ([min, min], min + min),
        ([one + T::epsilon(), -one], T::epsilon()),
    ];
    cases.extend(cx.capabilities().subnormals.then_some(([subnormal; 2], subnormal + subnormal)));
    for (entries, count) in SIZES {
        let (mut indices, mut values) = (vec![entries as u32 - 1; count], vec![T::zero(); count]);
        let mut old = vec![T::neg_zero(); entries];
        old[entries - 1] = T::zero();
        // No index refers to this element.
        old[entries - 2] = subnormal;
        let mut expected = old.clone();
        for (index, (pair, sum)) in cases.iter().enumerate() {
            indices[2 * index..][..2].fill(index as u32);
            values[2 * index..][..2].copy_from_slice(pair);
            expected[index] = *sum;
        }
        let mut array = Array::from_slice(&cx.device, &old)?;
        array.add_at(&Array::from_slice(&cx.device, &indices)?, Array::from_slice(&cx.device, &values)?)?;
        cx.equal(format_args!("{count} into {entries}"), &array, expected)?;

        indices[count / 2] = entries as u32;
        array.add_at(&Array::from_slice(&cx.device, &indices)?, Array::from_slice(&cx.device, &values)?)?;
        cx.refuses(array.to_vec(), ErrorKind::Index, &[&format!("index {entries}")])?;
    }
    Ok(())
}

fn an_update_preserves_other_arrays(cx: &Context) -> Outcome {
    let mut array = Array::from_slice(&cx.device, &[1, 2, 0])?;
    let before = array.clone();
    array.add_at(&before, &before)?;
    cx.equal("its own indices and values", &array, [1, 3, 2])?;
    array.add_at(&Array::from_slice(&cx.device, &[2, 2, -1])?, 10)?;
    cx.equal("a scalar", array, [1, 3, 32])?;
    cx.equal("the clone", before, [1, 2, 0])
}

fn segment_sums_are_deterministic<T: Float + Value>(cx: &Context) -> Outcome {
    const LEN: usize = 30_001;
    let values = cx.random().reals::<T>(LEN, 0.0..1.0);
    let array = Array::from_slice(&cx.device, &values)?;
    for used in [0..300, 7..8] {
        let segments = cx.random().integers::<u32>(LEN, used.clone());
        // Use Kahan summation, since a naive sum in f64 is less accurate than the device's.
        let mut sums = vec![(0.0, 0.0); 301];
        for (&segment, &value) in segments.iter().zip(&values) {
            let (sum, compensation) = sums[segment as usize];
            let addend: f64 = value.into() - compensation;
            sums[segment as usize] = (sum + addend, (sum + addend - sum) - addend);
        }
        let segments = Array::from_slice(&cx.device, &segments)?;
        let first = array.segment_sum(&segments, 301)?.to_vec()?;
        cx.within_ulp(format_args!("segments {used:?}"), &first, Vec::from_iter(sums.iter().map(|sum| sum.0)), 16.0)?;
        cx.equal("a second run", array.segment_sum(&segments, 301)?, first)?;
    }
    Ok(())
}

fn bincount_counts_each_value(cx: &Context) -> Outcome {
    for (used, min_bins) in [(0..5000, 0), (3..4, 10)] {
        let numbers = cx.random().integers::<i32>(20_001, used);
        let mut expected = vec![0; numbers.iter().map(|&number| number as usize + 1).fold(min_bins, usize::max)];
        numbers.iter().for_each(|&number| expected[number as usize] += 1);
        cx.equal("counts", Array::from_slice(&cx.device, &numbers)?.bincount(min_bins)?, expected)?;
    }
    let weights = Array::from_slice(&cx.device, &[0.5f32, 1.0, 0.25])?;
    cx.equal("weights", Array::from_slice(&cx.device, &[2, 0, 2])?.bincount_weighted(&weights, 0)?, [1.0, 0.0, 0.75])
}

fn repeat_each_applies_each_count(cx: &Context) -> Outcome {
    let mut counts = cx.random().integers::<i32>(1000, 0..4);
    counts[500] = 9000;
    let values = Vec::from_iter(0..2000u32);
    let expected = values.iter().flat_map(|&value| std::iter::repeat_n(value, counts[value as usize % 1000] as usize));
    let array = Array::from_shape_slice(&cx.device, [2, 1000], &values)?;
    cx.equal("along rows", array.repeat_each(&Array::from_slice(&cx.device, &counts)?, -1)?, Vec::from_iter(expected))?;
    let pair = Array::from_slice(&cx.device, &[5u32, 6])?;
    cx.equal("one count for all", pair.repeat_each(&Array::from_slice(&cx.device, &[2])?, 0)?, [5, 5, 6, 6])
}

fn empty_inputs_are_accepted(cx: &Context) -> Outcome {
    let (none, mut pair) = (Array::<i32>::zeros(&cx.device, 0)?, Array::from_slice(&cx.device, &[5, 6])?);
    pair.put(&none, 1)?;
    pair.add_at(&none, &none)?;
    cx.equal("no indices", &pair, [5, 6])?;
    cx.equal("no numbers", none.bincount(2)?, [0, 0])?;
    cx.equal("no bins", none.bincount(0)?, [])?;
    cx.equal("no repeats", pair.repeat_each(&Array::from_slice(&cx.device, &[0, 0])?, 0)?, [])
}

fn invalid_arguments_are_rejected(cx: &Context) -> Outcome {
    let integers = |values: &[i32]| Array::from_slice(&cx.device, values);
    let mut array = integers(&[1, 2, 3])?;
    cx.refuses(array.put(&integers(&[0, 1])?, integers(&[1, 2, 3])?), ErrorKind::Shape, &["put", "[3]", "[2]"])?;
    cx.refuses(integers(&[4, -7, 1])?.bincount(0), ErrorKind::Argument, &["bincount", "-7"])?;
    cx.refuses(array.repeat_each(&integers(&[1, -2, 1])?, 0), ErrorKind::Argument, &["repeat_each", "-2"])?;
    cx.refuses(array.repeat_each(&integers(&[i32::MAX; 3])?, 0), ErrorKind::Argument, &["2^32"])?;
    cx.refuses(array.repeat_each(&integers(&[1, 2])?, 0), ErrorKind::Shape, &["[2]", "3 entries"])?;
    let complex = DynArray::ones(&cx.device, DType::Complex32, 1)?;
    cx.refuses(array.as_dyn().clone().put(integers(&[0])?.as_dyn(), complex), ErrorKind::Type, &["put", "imaginary"])?;
    array.add_at(&integers(&[0, 3, 0])?, 1)?;
    cx.refuses(array.to_vec(), ErrorKind::Index, &["index 3"])
}
