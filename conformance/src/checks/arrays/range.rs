//! Norms and products whose intermediate values would overflow or underflow, and integers at the ends of their range.

use super::reference::{compute_norm, get_epsilon};
use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add_as("norms<f32>", |cx| {
        check_norms::<f32>(cx, &[2.0, 1.0, 3.0, 100.0, 0.75, 0.25, -1.0, -0.5, f64::INFINITY])
    });
    group.add_as("norms<f64>", |cx| check_norms::<f64>(cx, &[2.0, 3.0, -2.0])).needs(DType::F64);
    group.add_as("norms<Complex32>", |cx| check_norms::<Complex32>(cx, &[2.0, 3.0]));
    group.add_as("norms<Complex64>", |cx| check_norms::<Complex64>(cx, &[2.0])).needs(DType::F64);
    group.add(norms_handle_special_values);
    group.add(norms_handle_subnormals).needs(Need::SUBNORMALS);
    group.add(real_products_avoid_intermediate_overflow::<f32>);
    group.add(real_products_avoid_intermediate_overflow::<f64>).needs(DType::F64);
    group.add(complex_products_avoid_intermediate_overflow);
    group.add(cumulative_products_avoid_intermediate_overflow);
    group.add(subword_integers_widen).needs(DType::I64);
    group.add(booleans_are_counted);
    group.add(signed_integers_compare_exactly_with_u64).needs(DType::I64);
    group.add(remainders_work_in_a_reduction).needs(DType::F64);
    group.add(remainders_work_in_a_long_chain).needs(DType::F64).thorough();
    group.add(remainders_work_in_a_scan_and_an_operator).needs(DType::F64);
}

/// Each row is the same vector times a power of two, from near the minimum normal value to near the maximum.
fn check_norms<T: Inexact<Part: Value> + Value>(cx: &Context, orders: &[f64]) -> Outcome {
    const ROW_LEN: usize = 37;
    let max_exponent = finfo(T::DTYPE)?.max.log2() as i32 - 2;
    let scales: Vec<f64> = (12 - max_exponent..max_exponent).step_by(3).map(|exponent| 2f64.powi(exponent)).collect();
    let row: Vec<Complex64> = cx.random().reals::<T>(ROW_LEN, 0.1..1.0).iter().map(|x| -x.to_complex()).collect();
    let elements = scales.iter().flat_map(|&scale| row.iter().map(move |x| T::from_complex(x * scale)));
    let x = Array::from_shape_slice(&cx.device, [scales.len(), ROW_LEN], &Vec::from_iter(elements))?;
    for &order in orders {
        let expected = Vec::from_iter(scales.iter().map(|scale| compute_norm(&row, order) * scale));
        let tolerance = get_epsilon::<T>() * if order == 2.0 { 2.0 } else { 6.0 / order.abs().min(1.0) };
        cx.close(format_args!("order {order}"), x.vector_norm(order, 1), expected, tolerance, 0.0)?;
    }
    Ok(())
}

fn norms_handle_special_values(cx: &Context) -> Outcome {
    let (inf, nan) = (f32::INFINITY, f32::NAN);
    let rows =
        [[3e20, 4e20], [3e-30, 4e-30], [1e30, 1e-30], [0.0, -0.0], [0.0, 2.0], [-inf, 2.0], [inf, nan], [nan, 0.0]];
    let x = Array::from_shape_slice(&cx.device, [rows.len(), 2], rows.as_flattened())?;
    let cube_root = 91f32.cbrt();
    for (order, expected) in [
        (2.0, [5e20, 5e-30, 1e30, 0.0, 2.0, inf, nan, nan]),
        (3.0, [cube_root * 1e20, cube_root * 1e-30, 1e30, 0.0, 2.0, inf, nan, nan]),
        (-2.0, [2.4e20, 2.4e-30, 1e-30, 0.0, 0.0, 2.0, nan, nan]),
    ] {
        cx.close(format_args!("order {order}"), x.vector_norm(order, 1), expected, 4.0 * get_epsilon::<f32>(), 0.0)?;
    }
    let empty = x.slice(s![..0, 0]);
    cx.equal("no elements", Array::stack([2.0, 3.0, -2.0].map(|order| empty.vector_norm(order, 0)), 0), [0.0, 0.0, inf])
}

fn norms_handle_subnormals(cx: &Context) -> Outcome {
    let rows = [[3, 4], [3 << 20, 4 << 20], [0, 1]].map(|row| row.map(f32::from_bits));
    let x = Array::from_shape_slice(&cx.device, [3, 2], rows.as_flattened())?;
    cx.equal("norms", x.norm_axis(1), [5, 5 << 20, 1].map(f32::from_bits))
}

fn real_products_avoid_intermediate_overflow<T: Float + Value>(cx: &Context) -> Outcome {
    const ROW_LEN: usize = 5000;
    type GetFactor = fn(usize) -> f64;
    let rows: [(GetFactor, f64); 7] = [
        (|index| index as f64, 0.0),
        (|index| [-4.0, 0.25][index % 2], 1.0),
        (|index| if index < ROW_LEN / 2 { 1024.0 } else { 1.0 / 1024.0 }, 1.0),
        (|index| [-3.0, 2.0][index.min(1)], f64::NEG_INFINITY),
        (|_| 0.5, 0.0),
        (|index| [f64::INFINITY, 0.5][index.min(1)], f64::INFINITY),
        (|index| [f64::INFINITY, 0.0, 1.0][index.min(2)], f64::NAN),
    ];
    let factors = Vec::from_iter(rows.iter().flat_map(|row| (0..ROW_LEN).map(row.0)).map(T::of));
    let x = Array::from_shape_slice(&cx.device, [rows.len(), ROW_LEN], &factors)?;
    cx.equal("products", x.prod_axis(1), rows.map(|row| T::of(row.1)))
}

fn complex_products_avoid_intermediate_overflow(cx: &Context) -> Outcome {
    const ROW_LEN: usize = 1001;
    let pair = [Complex32::new(8.0, 8.0), Complex32::new(0.0625, -0.0625)];
    let increasing = (0..ROW_LEN).map(|index| Complex32::new(index as f32, index as f32));
    let factors = Vec::from_iter((0..ROW_LEN).map(|index| pair[index % 2]).chain(increasing));
    let x = Array::from_shape_slice(&cx.device, [2, ROW_LEN], &factors)?;
    cx.close("products", x.prod_axis(1), [pair[0], Complex32::ZERO], 0.0, 0.0)
}

fn cumulative_products_avoid_intermediate_overflow(cx: &Context) -> Outcome {
    const ROW_LEN: usize = 40_000;
    // The second row's products oscillate between 2^-100 and 2^100, so the products of its subranges overflow.
    let oscillating = (0..ROW_LEN).map(|index| if (index + 5) / 10 % 2 == 0 { 2f32.powi(20) } else { 2f32.powi(-20) });
    let factors = Vec::from_iter((0..ROW_LEN).map(|index| index as f32).chain(oscillating));
    let multiply = |product: &mut f32, factor: &f32| Some((*product *= factor, *product).1);
    let expected = Vec::from_iter(factors.chunks(ROW_LEN).flat_map(|row| row.iter().scan(1.0, multiply)));
    cx.equal("products", Array::from_shape_slice(&cx.device, [2, ROW_LEN], &factors)?.cumulative_prod(1), expected)
}

fn subword_integers_widen(cx: &Context) -> Outcome {
    let bytes = Array::from_slice(&cx.device, &[200u8, 100, 3])?;
    cx.equal("a sum and a product", Array::stack([bytes.sum(), bytes.prod()], 0), [303u64, 60_000])?;
    cx.equal("a sum past 2^32", Array::full(&cx.device, 100_000, u16::MAX)?.sum(), [6_553_500_000u64])?;
    let signed = Array::from_slice(&cx.device, &[-128i8, -128, 127])?;
    cx.equal("cumulative sums", signed.cumulative_sum(0), [-128i64, -256, -129])?;
    cx.equal("cumulative products", signed.cumulative_prod(0), [-128i64, 16_384, 2_080_768])?;
    let bins = Array::from_slice(&cx.device, &[1u32, 1, 0])?;
    cx.equal("weighted counts", bins.bincount_weighted(&bytes, 0)?, [3u64, 300])
}

fn booleans_are_counted(cx: &Context) -> Outcome {
    let mask = Array::<u32>::iota(&cx.device, 1000)?.less(300);
    cx.equal("the sum", mask.sum(), [300u32])?;
    cx.equal("cumulative sums", mask.cumulative_sum(0), Vec::from_iter((1..=1000u32).map(|count| count.min(300))))
}

fn signed_integers_compare_exactly_with_u64(cx: &Context) -> Outcome {
    const BASE: i64 = 1 << 53;
    let signed = [i64::MIN, -1, 0, BASE, BASE + 1, BASE + 3, i64::MAX];
    let unsigned = [0, BASE as u64, BASE as u64 + 2, BASE as u64 + 4, 1 << 63, u64::MAX];
    let upload_signed = Array::from_slice(&cx.device, &signed)?;
    let upload_unsigned = Array::from_slice(&cx.device, &unsigned)?;
    let signed = (upload_signed.as_dyn(), signed.map(i128::from).to_vec());
    let unsigned = (upload_unsigned.as_dyn(), unsigned.map(i128::from).to_vec());
    for ((array, elements), (other, other_elements)) in [(&signed, &unsigned), (&unsigned, &signed)] {
        let expected = Vec::from_iter(elements.iter().map(|x| other_elements.contains(x)));
        cx.equal("isin a short set", array.isin(other)?.typed::<bool>()?, &expected)?;
        cx.equal("isin a long set", array.isin(&other.tile([3])?)?.typed::<bool>()?, &expected)?;
        for side in [Side::Left, Side::Right] {
            let search = |x: &i128| other_elements.partition_point(|y| y < x || side == Side::Right && y == x) as i64;
            let indices = other.searchsorted(array, side)?.typed::<i64>()?;
            cx.equal("searchsorted", indices, Vec::from_iter(elements.iter().map(search)))?;
        }
        let (low, high) = (other.slice(s![1])?, other.slice(s![-1])?);
        let clipped = array.clip_between(Some(low.into()), Some(high.into()))?;
        let clip = |&x: &i128| Scalar::Int(x.clamp(other_elements[1], other_elements[other_elements.len() - 1]));
        cx.same("clip", clipped.to_scalars()?, Vec::from_iter(elements.iter().map(clip)))?;
    }
    Ok(())
}

/// Each remainder takes 182 loop iterations, and lavapipe allows 65,535 per invocation.
fn remainders_work_in_a_reduction(cx: &Context) -> Outcome {
    let x = Array::full(&cx.device, [256, 4096], 1e300f64)?;
    let expected = 256.0 * (1e300 % 3e-300 + 1e300 % 7e-300);
    cx.close("sums", (&x % 3e-300 + &x % 7e-300).sum_axis(0), [expected; 4096], 1e-15, 0.0)
}

fn remainders_work_in_a_long_chain(cx: &Context) -> Outcome {
    let x = Array::full(&cx.device, [4, 64], 1e300f64)?;
    let divisors = (0..100).map(|index| f64::from(2 * index + 3) * 1e-300);
    let terms = divisors.clone().fold(x.zeros_like(), |sum, divisor| sum + &x % divisor);
    let expected = 4.0 * divisors.map(|divisor| 1e300 % divisor).sum::<f64>();
    cx.close("sums", terms.sum_axis(0), [expected; 64], 1e-15, 0.0)
}

fn remainders_work_in_a_scan_and_an_operator(cx: &Context) -> Outcome {
    let x = Array::full(&cx.device, [64, 40], 1e300f64)?;
    let divisors = [3e-300, 7e-300, 11e-300, 13e-300, 17e-300, 19e-300];
    let terms = divisors.iter().fold(x.zeros_like(), |sum, &divisor| sum + &x % divisor);
    let expected = 64.0 * divisors.iter().map(|divisor| 1e300 % divisor).sum::<f64>();
    cx.close("a scan", terms.cumulative_sum(0).slice(s![-1]), [expected; 40], 1e-14, 0.0)?;

    // The remainders are below 1e-299, so they cost iterations and leave the sum unchanged.
    let text = "a + b + triga_fmod_T(1e300 * (a + b), 3e-300) + triga_fmod_T(1e299 * (a + b), 7e-300)";
    let ones = Array::<f64>::ones(&cx.device, [256, 300])?;
    cx.close("a reduction", ones.reduce(&Formula::new("add", ["a", "b"], text)?, 0.0, 0)?, [256.0; 300], 1e-15, 0.0)
}
