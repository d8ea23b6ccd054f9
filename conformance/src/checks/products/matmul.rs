//! `matmul`, by each of its implementations.

use super::{Sample, check_result, decode_elements};
use crate::prelude::*;

pub fn checks(group: &mut Group) {
    for &dtype in DType::ALL {
        group
            .add_as(format!("matmul_{dtype}"), move |cx| check_matmul(cx, dtype, &[2, 19, 37], &[2, 37, 70]))
            .needs(dtype);
    }
    group.add(matmul_accepts_any_aspect_ratio);
    group.add(matmul_broadcasts);
    group.add(matmul_reads_views);
    group.add(matmul_by_a_tiny_matrix_fuses);
    group.add(matmul_fills_the_device::<f32>);
    group.add(matmul_fills_the_device::<i32>);
    group.add(matmul_keeps_full_precision);
    group.add(matmul_confines_special_values);
    group.add(matmul_promotes_and_wraps);
    group.add(matmul_rejects_shapes_that_do_not_fit);
}

fn check_matmul(cx: &Context, dtype: DType, left: &[usize], right: &[usize]) -> Outcome {
    check_sample_matmul(cx, &Sample::new(cx, dtype, left)?, &Sample::new(cx, dtype, right)?)
}

fn check_sample_matmul(cx: &Context, left: &Sample, right: &Sample) -> Outcome {
    let (a, b) = (left.array.shape(), right.array.shape());
    let batches = [a, b].map(|shape| &shape[..shape.len().saturating_sub(2)]);
    let (rows, columns) = (&a[batches[0].len()..a.len() - 1], &b[batches[1].len() + 1..]);
    let rank = batches[0].len().max(batches[1].len());
    let batches = batches.map(|batch| [&vec![1; rank - batch.len()], batch].concat());
    let batch: Vec<_> = (0..rank).map(|axis| batches[usize::from(batches[0][axis] == 1)][axis]).collect();
    let [m, k, n] = [rows.iter().product(), a[a.len() - 1], columns.iter().product()];

    let mut expected = Vec::new();
    for matrix_index in 0..batch.iter().product() {
        let matrix_in = |batch_shape: &[usize]| {
            let coordinate = |axis: usize| matrix_index / batch[axis + 1..].iter().product::<usize>() % batch[axis];
            (0..rank).fold(0, |matrix, axis| matrix * batch_shape[axis] + coordinate(axis) % batch_shape[axis])
        };
        let lefts = &left.elements[matrix_in(&batches[0]) * m * k..];
        let rights = &right.elements[matrix_in(&batches[1]) * k * n..];
        expected.extend(
            (0..m * n)
                .map(|index| (0..k).map(|i| lefts[index / n * k + i] * rights[i * n + index % n]).sum::<Complex64>()),
        );
    }
    let (dtype, shape) = (left.array.dtype(), [&batch, rows, columns].concat());
    check_result(cx, &format!("{a:?} @ {b:?} in {dtype}"), &left.array.matmul(&right.array)?, dtype, &shape, &expected)
}

fn matmul_accepts_any_aspect_ratio(cx: &Context) -> Outcome {
    let tiled = [[32, 32, 32], [65, 33, 63], [700, 20, 17], [17, 20, 700], [20, 1500, 20], [17, 1001, 18]];
    let fused = [[300, 70, 1], [1, 70, 300], [40, 1, 50], [3, 2, 3]];
    let empty = [[0, 20, 20], [20, 0, 20], [20, 20, 0]];
    [&tiled[..], &fused, &empty]
        .concat()
        .iter()
        .try_for_each(|&[m, k, n]| check_matmul(cx, DType::F32, &[m, k], &[k, n]))
}

fn matmul_broadcasts(cx: &Context) -> Outcome {
    let shapes: [(&[usize], &[usize]); 8] = [
        (&[3, 20, 24], &[24, 28]),
        (&[20, 24], &[3, 24, 28]),
        (&[2, 1, 20, 24], &[3, 24, 28]),
        (&[1, 20, 24], &[2, 1, 24, 28]),
        (&[0, 20, 24], &[24, 28]),
        (&[24], &[3, 24, 5]),
        (&[3, 5, 24], &[24]),
        (&[24], &[24]),
    ];
    shapes.iter().try_for_each(|(left, right)| check_matmul(cx, DType::F32, left, right))
}

fn matmul_reads_views(cx: &Context) -> Outcome {
    let (square, odd) = (Sample::new(cx, DType::F32, &[40, 40])?, Sample::new(cx, DType::F32, &[81, 45])?);
    let views = [
        square.apply_view(DynArray::matrix_transpose)?,
        odd.apply_view(|odd| odd.slice(s![3..43, 1..41]))?,
        odd.apply_view(|odd| odd.slice(s![1..;2, 5..])?.matrix_transpose())?,
        square.apply_view(|square| square.slice(s![..;-1, ..]))?,
        square.apply_view(|square| square.slice(s![.., ..;-1])?.matrix_transpose())?,
        square.apply_view(|square| square.slice(s![4, ..])?.broadcast_to([40, 40]))?,
    ];
    for (matrix_index, view) in views.iter().enumerate() {
        check_sample_matmul(cx, view, &square)?;
        check_sample_matmul(cx, &square, view)?;
        check_sample_matmul(cx, view, &views[(matrix_index + 1) % views.len()])?;
    }
    let tall = Sample::new(cx, DType::F32, &[2, 50, 38])?;
    let left = tall.apply_view(|tall| tall.slice(s![.., .., ..;2])?.matrix_transpose())?;
    check_sample_matmul(cx, &left, &tall.apply_view(|tall| tall.slice(s![.., .., 3..;2]))?)?;
    let complex = Sample::new(cx, DType::Complex32, &[24, 24])?.apply_view(DynArray::matrix_transpose)?;
    check_sample_matmul(cx, &complex, &complex)
}

/// Models a finite-element operator applied to every element. Such a product would fill little of any tile.
fn matmul_by_a_tiny_matrix_fuses(cx: &Context) -> Outcome {
    let (long, tiny) = (Sample::new(cx, DType::F32, &[3000, 4])?, Sample::new(cx, DType::F32, &[4, 4])?);
    let before = cx.device.statistics().launches;
    let plan = long.array.matmul(&tiny.array)?.add(&long.array)?.explain()?;
    let launched = cx.device.statistics().launches - before;
    verify!(launched == 0 && plan.kernels()[0].name.contains("sum"), "after {launched} launches, the plan is\n{plan}");
    cx.same("kernels", plan.kernels().len(), 1)?;
    check_sample_matmul(cx, &long, &tiny)
}

/// Products with enough tiles for the largest tile size, and for a vendor library. Each row is checked by a weighted
/// sum.
fn matmul_fills_the_device<T: Element>(cx: &Context) -> Outcome {
    let tiles_down = cx.capabilities().compute_units.div_ceil(2) as usize;
    for [rows, k, columns] in [[128 * tiles_down, 72, 256], [128 * tiles_down - 5, 75, 251]] {
        let (left, right) = (Sample::new(cx, T::DTYPE, &[rows, k])?, Sample::new(cx, T::DTYPE, &[k, columns])?);
        let product = decode_elements(T::DTYPE, &left.array.matmul(&right.array)?.to_bytes()?);
        let matvec = |matrix: &[Complex64], vector: &[f64]| -> Vec<f64> {
            matrix
                .chunks(vector.len())
                .map(|row| row.iter().zip(vector).map(|(a, b)| a.re * b).sum::<f64>() + 0.0)
                .collect()
        };
        let weights = cx.random().integers(columns, 1..1000);
        let expected = matvec(&left.elements, &matvec(&right.elements, &weights));
        cx.equal(format_args!("the weighted rows of {rows} x {k} x {columns}"), matvec(&product, &weights), expected)?;
    }
    Ok(())
}

fn matmul_keeps_full_precision(cx: &Context) -> Outcome {
    // Reduced formats lose the last bit.
    let almost_one = 1.0 + f32::EPSILON;
    let product = Array::full(&cx.device, [256, 256], almost_one)?.matmul(&Array::eye(&cx.device, [256, 256], 0)?);
    cx.equal("times the identity", &product, vec![almost_one; 256 * 256])?;

    // Longer than a driver's loop limit, and than a sequential sum stays accurate.
    let k = 200_001;
    let tenths = Array::full(&cx.device, [17, k], 0.1f32)?;
    let sums = tenths.matmul(&Array::ones(&cx.device, [k, 17])?);
    cx.close("long sums", &sums, [f64::from(0.1f32) * k as f64; 17 * 17], 2e-4, 0.0)?;

    let a = Array::<f32>::from_shape_slice(&cx.device, [24, 3000], &cx.random().reals(72_000, -1.0..1.0))?;
    cx.equal("the same product again", a.matmul(&a.t()), a.matmul(&a.t()).to_vec()?)
}

fn matmul_confines_special_values(cx: &Context) -> Outcome {
    let mut elements = vec![1.0f32; 21 * 21];
    (elements[20], elements[2 * 21]) = (f32::INFINITY, f32::NAN);
    let product = Array::from_shape_slice(&cx.device, [21, 21], &elements)?.matmul(&Array::ones(&cx.device, [21, 21])?);
    let row = |row: usize| [f32::INFINITY, 21.0, f32::NAN].get(row).copied().unwrap_or(21.0);
    cx.equal("the product", &product, Vec::from_iter((0..21 * 21).map(|index| row(index / 21))))
}

fn matmul_promotes_and_wraps(cx: &Context) -> Outcome {
    let bytes = Array::full(&cx.device, [21, 21], 200u8)?;
    let negative = Array::full(&cx.device, [21, 21], -100i8)?;
    cx.equal("u8 by u8", bytes.matmul(&(&bytes + 1u8)), [(21 * 200 * 201) as u8; 441])?;
    cx.equal("u8 by i8", &bytes.as_dyn().matmul(negative.as_dyn())?.typed::<i16>()?, [(21 * 200 * -100) as i16; 441])
}

fn matmul_rejects_shapes_that_do_not_fit(cx: &Context) -> Outcome {
    let zeros = |shape: &[usize]| DynArray::zeros(&cx.device, DType::F32, shape);
    cx.refuses(zeros(&[2, 3])?.matmul(&zeros(&[1, 3])?), ErrorKind::Shape, &["matmul", "[2, 3]", "[1, 3]", "columns"])?;
    cx.refuses(zeros(&[2, 4, 3])?.matmul(&zeros(&[3, 3, 4])?), ErrorKind::Shape, &["matmul", "broadcast"])?;
    cx.refuses(zeros(&[])?.matmul(&zeros(&[1])?), ErrorKind::Shape, &["matmul", "0-d"])?;
    let vector = Array::<f32>::zeros(&cx.device, 3)?;
    cx.panics(|| vector.matmul(&vector.slice(s![..2])), &["matmul", "[3]", "[2]"])
}
