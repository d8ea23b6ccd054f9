//! Reshaping, reordering, joining, repeating and padding.

use super::model::{Cases, Model, for_each_dtype, get_supported_dtypes, make_real};
use crate::prelude::*;

pub fn checks(group: &mut Group) {
    for_each_dtype(group, "reshaping", &[DType::I32], check_reshaping);
    for_each_dtype(group, "reordering", &[DType::F32], check_reordering);
    for_each_dtype(group, "joining", &[DType::U8], check_joining);
    for_each_dtype(group, "repeating", &[DType::I16], check_repeating);
    for_each_dtype(group, "padding", &[DType::F32], check_padding);
    group.add(chained_views_work_for_every_dtype);
    group.add(arrays_may_have_many_axes);
    group.add(views_accept_empty_and_0d_arrays);
    group.add(joining_promotes);
    group.add(invalid_arguments_are_rejected);
}

fn check_reshaping(cx: &Context, dtype: DType) -> Outcome {
    let (mut cases, model) = (Cases::default(), Model::from_full_width_values(dtype, &[3, 1, 10]));
    let x = model.upload(cx)?;
    cases.add_exact(x.reshape([5, -1]), model.with_shape(&[5, 6]));
    cases.add_exact(Ok(x.ravel()), model.with_shape(&[30]));
    cases.add_exact(x.expand_dims([-1, 0, 2]), model.with_shape(&[1, 3, 1, 1, 10, 1]));
    cases.add_exact(x.squeeze(-2), model.with_shape(&[3, 10]));
    cases.add_exact(
        x.t().reshape([6, 5]),
        model.gather_with(&[10, 3], |index| [index[1], 0, index[0]]).with_shape(&[6, 5]),
    );
    cases.add_exact(x.broadcast_to([2, 3, 4, 10]), model.gather_with(&[2, 3, 4, 10], |index| [index[1], 0, index[3]]));
    let column = Model::from_small_values(dtype, &[2, 1, 4, 1]);
    let both = DynArray::broadcast_arrays([x, column.upload(cx)?])?;
    cases.add_exact(Ok(both[1].clone()), column.gather_with(&[2, 3, 4, 10], |index| [index[0], 0, index[2], 0]));
    cases.verify(cx)
}

fn check_reordering(cx: &Context, dtype: DType) -> Outcome {
    let (mut cases, model) = (Cases::default(), Model::from_full_width_values(dtype, &[3, 5, 7]));
    let (x, same) = (model.upload(cx)?, &model.shape);
    cases.add_exact(Ok(x.t()), model.gather_with(&[7, 5, 3], |index| [index[2], index[1], index[0]]));
    cases.add_exact(x.swapaxes(0, -1), model.gather_with(&[7, 5, 3], |index| [index[2], index[1], index[0]]));
    cases.add_exact(x.permute_dims([-1, 0, 1]), model.gather_with(&[7, 3, 5], |index| [index[1], index[2], index[0]]));
    cases.add_exact(x.moveaxis(2, 0), model.gather_with(&[7, 3, 5], |index| [index[1], index[2], index[0]]));
    cases.add_exact(x.moveaxis([1, 0], [-1, 1]), model.gather_with(&[7, 3, 5], |index| [index[1], index[2], index[0]]));
    cases.add_exact(x.matrix_transpose(), model.gather_with(&[3, 7, 5], |index| [index[0], index[2], index[1]]));
    cases.add_exact(x.flip(..), model.gather_with(same, |index| [2 - index[0], 4 - index[1], 6 - index[2]]));
    cases.add_exact(x.flip(1), model.gather_with(same, |index| [index[0], 4 - index[1], index[2]]));
    cases.add_exact(x.roll(-16, -1), model.gather_with(same, |index| [index[0], index[1], (index[2] + 2) % 7]));
    cases.add_exact(
        x.roll(1, [0, 1]),
        model.gather_with(same, |index| [(index[0] + 2) % 3, (index[1] + 4) % 5, index[2]]),
    );
    cases.add_exact(x.roll([1, 2], [1, 1]), model.gather_with(same, |index| [index[0], (index[1] + 2) % 5, index[2]]));
    let rolled = model.with_shape(&[105]).gather_with(&[105], |index| [(index[0] + 96) % 105]);
    cases.add_exact(Ok(x.roll_flat(9)), rolled.with_shape(same));
    cases.verify(cx)
}

fn check_joining(cx: &Context, dtype: DType) -> Outcome {
    let (mut cases, model) = (Cases::default(), Model::from_full_width_values(dtype, &[3, 11]));
    let x = model.upload(cx)?;
    let [left, empty, right] = &x.split_at([4, -7], 1)?[..] else { panic!("two split indices give three arrays") };
    cases.add_exact(
        DynArray::concat([right, empty, left], -1),
        model.gather_with(&[3, 11], |index| [index[0], (index[1] + 4) % 11]),
    );
    cases.add_exact(
        DynArray::concat([&x, &x.flip(0)?], 0),
        model.gather_with(&[6, 11], |index| [index[0].min(5 - index[0]), index[1]]),
    );
    let flat = [model.gather_with(&[3, 4], |index| [index[0], index[1]]).values, model.values.clone()].concat();
    cases.add_exact(DynArray::concat_flat([left, &x]), Model { dtype, shape: vec![45], values: flat });
    let mut columns = x.unstack(1)?;
    cases.add_exact(Ok(columns[9].clone()), model.gather_with(&[3], |index| [index[0], 9]));
    columns.reverse();
    cases.add_exact(DynArray::stack(&columns, -1), model.gather_with(&[3, 11], |index| [index[0], 10 - index[1]]));
    cases.add_exact(DynArray::stack(&columns[..2], 0), model.gather_with(&[2, 3], |index| [index[1], 10 - index[0]]));
    cases.verify(cx)
}

fn check_repeating(cx: &Context, dtype: DType) -> Outcome {
    let (mut cases, model) = (Cases::default(), Model::from_full_width_values(dtype, &[3, 5]));
    let x = model.upload(cx)?;
    cases.add_exact(x.tile(3), model.gather_with(&[3, 15], |index| [index[0], index[1] % 5]));
    cases.add_exact(x.repeat(3, -1), model.gather_with(&[3, 15], |index| [index[0], index[1] / 3]));
    cases.add_exact(x.tile([2, 3, 1]), model.gather_with(&[2, 9, 5], |index| [index[1] % 3, index[2]]));
    cases.add_exact(x.t().repeat(2, 0), model.gather_with(&[10, 3], |index| [index[1], index[0] / 2]));
    cases.add_exact(x.tile([]), model.clone());
    cases.add_exact(x.tile([0, 2]), Model::from_small_values(dtype, &[0, 10]));
    cases.add_exact(x.repeat(0, 1), Model::from_small_values(dtype, &[3, 0]));
    cases.verify(cx)
}

fn check_padding(cx: &Context, dtype: DType) -> Outcome {
    let (mut cases, model) = (Cases::default(), Model::from_full_width_values(dtype, &[2, 3]));
    let (x, widths, shape) = (model.upload(cx)?, [(1, 2), (5, 4)], [5, 12]);
    let inside = |index: &[usize]| (1..3).contains(&index[0]) && (5..8).contains(&index[1]);
    let padded = Model::from_fn(dtype, &shape, |index| {
        if inside(index) { model.get(&[index[0] - 1, index[1] - 5]) } else { make_real(1) }
    });
    cases.add_exact(x.pad(widths, 1), padded);
    for (border, rows, columns) in [
        (Border::Edge, [0, 0, 1, 1, 1], [0, 0, 0, 0, 0, 0, 1, 2, 2, 2, 2, 2]),
        (Border::Wrap, [1, 0, 1, 0, 1], [1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2, 0]),
        (Border::Reflect, [1, 0, 1, 0, 1], [1, 0, 1, 2, 1, 0, 1, 2, 1, 0, 1, 2]),
        (Border::Symmetric, [0, 0, 1, 1, 0], [1, 2, 2, 1, 0, 0, 1, 2, 2, 1, 0, 0]),
    ] {
        cases.add_exact(
            x.pad_with(widths, border),
            model.gather_with(&shape, |index| [rows[index[0]], columns[index[1]]]),
        );
    }
    let row = x.slice(s![..1])?.pad_with([(2, 0), (0, 0)], Border::Reflect);
    cases.add_exact(row, model.gather_with(&[3, 3], |index| [0, index[1]]));
    cases.verify(cx)
}

fn chained_views_work_for_every_dtype(cx: &Context) -> Outcome {
    let mut cases = Cases::default();
    for dtype in get_supported_dtypes(cx) {
        let model = Model::from_full_width_values(dtype, &[5, 9]);
        let x = model.upload(cx)?;
        let chained = DynArray::concat([x.t().roll(2, 0)?, x.reshape([9, 5])?.flip(1)?], 1)?.slice(s![.., 1..]);
        let element = |index: &[usize]| match index[1] + 1 {
            column @ ..5 => model.get(&[column, (index[0] + 7) % 9]),
            column => model.values[index[0] * 5 + 9 - column],
        };
        cases.add_exact(chained, Model::from_fn(dtype, &[9, 9], element));
    }
    cases.verify(cx)
}

fn arrays_may_have_many_axes(cx: &Context) -> Outcome {
    let (mut cases, model) = (Cases::default(), Model::from_small_values(DType::F32, &[2, 3, 2, 2, 3, 2, 2, 2, 3]));
    let x = model.upload(cx)?;
    let reversed =
        model.gather_with(&[3, 2, 2, 2, 3, 2, 2, 3, 2], |index| std::array::from_fn::<_, 9, _>(|axis| index[8 - axis]));
    let sums = reversed.reduce(DType::F32, &[0, 2, 4, 6, 8], |set| set.iter().sum());
    cases.add_exact(Ok(x.t()), reversed);
    cases.add_exact(x.t().sum_axis([0, 2, 4, 6, 8]), sums);
    cases.verify(cx)?;
    cx.same("the maximum rank", DynArray::ones(&cx.device, DType::U8, [1; 64])?.tile(2)?.to_bytes()?, [1, 1])
}

fn views_accept_empty_and_0d_arrays(cx: &Context) -> Outcome {
    let (mut cases, empty) = (Cases::default(), |shape: &[usize]| Model::from_small_values(DType::I32, shape));
    let (x, single) = (empty(&[0, 3]).upload(cx)?, Model::from_small_values(DType::I32, &[]));
    cases.add_exact(x.reshape([2, -1]), empty(&[2, 0]));
    cases.add_exact(x.t().flip(..)?.roll(1, [0, 1]), empty(&[3, 0]));
    cases.add_exact(DynArray::stack([&x, &x], 1), empty(&[0, 2, 3]));
    cases.add_exact(DynArray::concat([&x, &x], 1), empty(&[0, 6]));
    cases.add_exact(x.pad((1, 0), 0), Model::from_fn(DType::I32, &[1, 4], |_| make_real(0)));
    let y = single.upload(cx)?;
    cases.add_exact(y.t().flip(..)?.roll_flat(3).permute_dims(()), single.clone());
    cases.add_exact(y.reshape([1, 1])?.reshape(()), single.clone());
    cases.add_exact(y.broadcast_to([0, 2]), empty(&[0, 2]));
    cases.add_exact(DynArray::stack([&y, &y], -1), single.gather_with(&[2], |_| []));
    cx.same("unstack of an empty axis", x.unstack(0)?.len(), 0)?;
    cases.verify(cx)
}

fn joining_promotes(cx: &Context) -> Outcome {
    let parts = [DynArray::from_slice(&cx.device, &[200u8])?, DynArray::from_slice(&cx.device, &[-100i8, 1])?];
    cx.equal("u8 with i8", DynArray::concat(&parts, 0)?.typed::<i16>()?, [200, -100, 1])
}

fn invalid_arguments_are_rejected(cx: &Context) -> Outcome {
    use ErrorKind::{Argument, Index, Limit, Shape};
    let x = DynArray::zeros(&cx.device, DType::F32, [2, 3])?;
    cx.refuses(x.reshape([4, -1]), Shape, &["reshape", "[2, 3]", "[4, -1]"])?;
    cx.refuses(x.reshape([-1, -1]), Shape, &["reshape", "one extent"])?;
    cx.refuses(x.reshape([-2, -3]), Shape, &["reshape", "negative"])?;
    cx.refuses(x.slice(s![..0])?.reshape([0, -1]), Shape, &["reshape", "-1"])?;
    cx.refuses(x.reshape([1usize << 40; 2]), Limit, &["too large"])?;
    cx.refuses(x.expand_dims(3), Index, &["expand_dims", "axis 3"])?;
    cx.refuses(x.squeeze(0), Shape, &["squeeze", "[2, 3]"])?;
    cx.refuses(x.broadcast_to([3]), Shape, &["broadcast_to", "[2, 3]", "[3]"])?;
    cx.refuses(x.permute_dims([0, 0]), Shape, &["permute_dims", "twice"])?;
    cx.refuses(x.permute_dims(1), Shape, &["permute_dims", "every axis"])?;
    cx.refuses(x.moveaxis([0, 1], 0), Shape, &["moveaxis"])?;
    cx.refuses(x.roll([1, 2, 3], [0, 1]), Shape, &["roll", "[1, 2, 3]"])?;
    cx.refuses(x.tile(usize::MAX), Limit, &["too large"])?;
    cx.refuses(x.pad(usize::MAX, 0), Limit, &["too large"])?;
    cx.refuses(x.slice(s![..0])?.pad_with(1, Border::Wrap), Shape, &["pad", "axis 0"])?;
    cx.refuses(x.split_at([2, 1], 1), Index, &["split_at", "ascend"])?;
    cx.refuses(DynArray::concat([&x, &x.t()], 0), Shape, &["concat", "[2, 3]", "[3, 2]"])?;
    cx.refuses(DynArray::concat([&x, &x.ravel()], 1), Shape, &["concat", "[6]"])?;
    cx.refuses(DynArray::stack([&x, &x.t()], 0), Shape, &["stack", "[3, 2]"])?;
    cx.refuses(DynArray::stack([&x; 0], 0), Argument, &["stack", "at least one"])?;
    cx.refuses(broadcast_shapes([[2, 1], [1, 3], [3, 3]]), Shape, &["[2, 3]", "[3, 3]"])?;
    let typed = x.typed::<f32>()?;
    cx.panics(|| typed.reshape([5]), &["reshape", "[2, 3]", "[5]"])
}
