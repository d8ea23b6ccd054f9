//! A failure propagates to every result that depends on it, and leaves the operands readable.

use triga::{NewAxis, s};

use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(an_unused_invalid_index_is_reported);
    group.add(used_indices_take_no_second_launch);
    group.add(an_invalid_index_skips_its_write);
    group.add(an_invalid_index_leaves_a_scatter_target_valid);
    group.add(an_invalid_value_is_not_written);
    group.add(out_of_memory_fails_an_untyped_operation);
    group.add(out_of_memory_postpones_typed_operations);
    group.add(out_of_memory_postpones_a_write);
}

const INDEX_ERROR_TEXT: &[&str] = &["index 99"];

fn an_unused_invalid_index_is_reported(cx: &Context) -> Outcome {
    let x = Array::from_slice(&cx.device, &[10, 20, 30, 40, 50, 60])?.reshape([3, 2]);
    let zero = Array::from_slice(&cx.device, &[0])?;
    let select_parts = |indices: &Array<i32>| {
        let rows = || x.gather(indices);
        [
            rows().slice(s![0]),
            (rows() + 1).t().slice(s![.., ..1]),
            rows().reshape([6]).slice(s![..2]),
            rows().gather(&zero),
            rows().diagonal(0),
            Array::concat([&x, &rows()], 0).slice(s![0]),
            rows().slice(s![..0]),
            x.gather(&(x.gather(indices).slice(s![0]).floor_divide(40))),
        ]
    };
    let valid = select_parts(&Array::from_slice(&cx.device, &[1, 2, 0])?);
    let invalid = select_parts(&Array::from_slice(&cx.device, &[1, 2, 99])?);
    let expected: [&[i32]; 8] =
        [&[30, 40], &[31, 41], &[30, 40], &[30, 40], &[30, 60], &[10, 20], &[], &[10, 20, 30, 40]];
    for (case, ((valid, invalid), expected)) in valid.iter().zip(&invalid).zip(expected).enumerate() {
        cx.equal(format_args!("case {case}"), valid, expected)?;
        cx.refuses(invalid.to_vec(), ErrorKind::Index, INDEX_ERROR_TEXT)
            .map_err(|failure| failure.with_context(case))?;
    }
    let first = triga::compile(|indices: Array<i32>| x.gather(&indices).slice(s![0]));
    cx.equal("a trace", first.call(&Array::from_slice(&cx.device, &[1, 2])?)?, [30, 40])?;
    cx.refuses(first.call(&Array::from_slice(&cx.device, &[1, 99])?)?.to_vec(), ErrorKind::Index, INDEX_ERROR_TEXT)
}

fn used_indices_take_no_second_launch(cx: &Context) -> Outcome {
    let x = Array::from_slice(&cx.device, &[10, 20, 30, 40, 50, 60])?.reshape([3, 2]);
    let indices = Array::from_slice(&cx.device, &[2, 0])?;
    let launches = cx.device.statistics().launches;
    cx.equal("a column", x.gather(&indices).slice(s![.., 1]), [60, 20])?;
    cx.equal("a reshaped column", x.gather(&indices).reshape([1, 2, 2]).slice(s![0, ..;-1, 0, NewAxis]), [10, 50])?;
    cx.equal("a part of a border", x.pad_with(1, Border::Edge).slice(s![0, ..2]), [10, 10])?;
    cx.same("launches", cx.device.statistics().launches - launches, 3)
}

/// Checks that the first read of `array` is an index error, and that the second returns `expected`.
fn expect_skipped_update<T: Element + Value>(cx: &Context, case: &str, array: &Array<T>, expected: &[T]) -> Outcome {
    cx.refuses(array.to_vec(), ErrorKind::Index, INDEX_ERROR_TEXT).map_err(|failure| failure.with_context(case))?;
    cx.equal(case, array, expected)
}

fn an_invalid_index_skips_its_write(cx: &Context) -> Outcome {
    let invalid = Array::from_slice(&cx.device, &[1, 99])?;
    let mut x = Array::from_slice(&cx.device, &[1u8, 2, 3])?;
    x.set(s![&invalid], 7);
    expect_skipped_update(cx, "bytes", &x, &[1, 7, 3])?;

    let mut matrix = Array::<i32>::iota(&cx.device, [2, 3])?;
    matrix.set(s![.., invalid.cast::<u8>()], -1);
    matrix += 10;
    cx.refuses(pollster::block_on(matrix.sum().item_async()), ErrorKind::Index, INDEX_ERROR_TEXT)?;
    cx.equal("after an error from a later result", &matrix, [10, 9, 12, 13, 9, 15])?;
    matrix.set(s![&invalid, Array::from_slice(&cx.device, &[0, 1])?], 0);
    expect_skipped_update(cx, "two index arrays", &matrix, &[10, 9, 12, 0, 9, 15])
}

fn an_invalid_index_leaves_a_scatter_target_valid(cx: &Context) -> Outcome {
    let invalid = Array::from_slice(&cx.device, &[1, 99])?;
    let mut integers = Array::from_slice(&cx.device, &[1, 2, 3])?;
    integers.add_at(&invalid, 10)?;
    expect_skipped_update(cx, "atomic sums", &integers, &[1, 12, 3])?;
    integers.put(&invalid, 0)?;
    expect_skipped_update(cx, "put", &integers, &[1, 12, 3])?;
    // The lengths select comparison, fixed point where there are 64-bit atomics, and sorting.
    for (len, count) in [(3, 2), (90, 5000), (90, 200_000)] {
        let mut indices = vec![1; count];
        indices[count / 2] = 99;
        let mut floats = Array::<f32>::ones(&cx.device, [len, 2])?;
        floats.add_at(&Array::from_slice(&cx.device, &indices)?, 1.0)?;
        expect_skipped_update(cx, &format!("{count} floats"), &floats, &vec![1.0; 2 * len])?;
    }
    let sums = integers.slice(s![..2]).segment_sum(&invalid, 3)?;
    (0..2).try_for_each(|_| cx.refuses(sums.to_vec(), ErrorKind::Index, INDEX_ERROR_TEXT))
}

fn an_invalid_value_is_not_written(cx: &Context) -> Outcome {
    let (valid, invalid) = (Array::from_slice(&cx.device, &[1, 0])?, Array::from_slice(&cx.device, &[1, 99])?);
    let source = Array::from_slice(&cx.device, &[2, 0])?;
    let mut x = Array::from_slice(&cx.device, &[1, 2, 3])?;
    x.slice_mut(s![&invalid]).update(|old| old + 1);
    expect_skipped_update(cx, "an update at an invalid index", &x, &[1, 2, 3])?;
    x.set(s![..2], source.gather(&invalid));
    expect_skipped_update(cx, "a pending value", &x, &[1, 2, 3])?;
    x.set(s![source.gather(&invalid)], 0);
    expect_skipped_update(cx, "invalid indices", &x, &[1, 2, 3])?;

    // The checks of `failed` span several words of its slot bitset, and the failing check is not in the last word.
    let mut failed = source.gather(&invalid);
    for _ in 0..150 {
        failed = failed.gather(&valid);
        failed.eval()?;
    }
    x.add_at(&valid, &failed)?;
    expect_skipped_update(cx, "a materialized value", &x, &[1, 2, 3])?;
    cx.refuses(x.put(&valid, &failed), ErrorKind::Index, INDEX_ERROR_TEXT)?;
    x.set(s![1..], source.gather(&valid));
    cx.equal("after a valid write", &x, [1, 0, 2])
}

const LEN: usize = 1 << 18;

/// Returns `LEN` zeros on a new device, whose pool limit is too low for a second array of that size.
fn fill_pool(cx: &Context) -> Outcome<Array<i32>> {
    let device = cx.fresh_device()?;
    device.set_pool_limit(Some(5 * LEN as u64));
    Ok(Array::from_slice(&device, &vec![0; LEN])?)
}

fn out_of_memory_fails_an_untyped_operation(cx: &Context) -> Outcome {
    let (mut x, mut count) = (fill_pool(cx)?.into_dyn(), 0);
    let outcome = (0..1000).try_for_each(|_| x.apply_in_place(Op::Add, 1).map(|()| count += 1));
    cx.refuses(outcome, ErrorKind::OutOfMemory, &[])?;
    cx.refuses(x.sort()?.to_bytes(), ErrorKind::OutOfMemory, &[])?;
    cx.refuses(x.to_bytes(), ErrorKind::OutOfMemory, &[])?;
    x.device().set_pool_limit(None);
    cx.equal("x", x.typed::<i32>()?, vec![count; LEN])
}

fn out_of_memory_postpones_typed_operations(cx: &Context) -> Outcome {
    let start = fill_pool(cx)?;
    let add_ones = |count| (0..count).fold(start.clone(), |x, _| x + 1);
    // A recursive traversal of a graph this deep would overflow the stack.
    drop(add_ones(200_000));
    let x = add_ones(1000);
    cx.refuses(x.to_vec(), ErrorKind::OutOfMemory, &[])?;
    x.device().set_pool_limit(None);
    cx.equal("x", x, vec![1000; LEN])
}

fn out_of_memory_postpones_a_write(cx: &Context) -> Outcome {
    let original = fill_pool(cx)?;
    let mut x = original.clone();
    x.set(s![0], 1);
    cx.refuses(x.to_vec(), ErrorKind::OutOfMemory, &[])?;
    x.set(s![1], 2);
    x.device().set_pool_limit(None);
    cx.equal("x", x.slice(s![..3]), [1, 2, 0])?;
    cx.equal("the original", original.slice(s![..3]), [0; 3])
}
