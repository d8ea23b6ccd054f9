//! Reading and assigning through slices, integer arrays and masks.

use super::model::{Cases, Model, for_each_dtype, get_supported_dtypes, iterate_coordinates, make_real};
use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(ranges_have_python_semantics);
    for_each_dtype(group, "slices", &[DType::I32], check_slices);
    for_each_dtype(group, "index_arrays", &[DType::F32], check_index_arrays);
    for_each_dtype(group, "masks", &[DType::I16], check_masks);
    for_each_dtype(group, "assigning", &[DType::F32, DType::U8], check_assignment);
    for_each_dtype(group, "assigning_through_views", &[DType::I16], check_assignment_through_views);
    group.add(indices_work_for_every_dtype);
    group.add(column_assignment_works_for_every_dtype);
    group.add(an_update_reuses_its_buffer);
    group.add(a_repeated_index_stores_one_of_its_values);
    group.add(an_invalid_index_fails_dependent_arrays);
    group.add(an_invalid_index_fails_even_if_nothing_is_read);
    group.add(invalid_arguments_are_rejected);
}

fn ranges_have_python_semantics(cx: &Context) -> Outcome {
    let x = Array::from_slice(&cx.device, &[0, 1, 2, 3, 4, 5, 6])?;
    let table: [(_, &[i32]); _] = [
        (s![2..-2], &[2, 3, 4]),
        (s![-100..100;3], &[0, 3, 6]),
        (s![..;-3], &[6, 3, 0]),
        (s![5..1;-2], &[5, 3]),
        (s![100..-100;-5], &[6, 1]),
        (s![..2;-2], &[6, 4]),
        (s![-3..=-1], &[4, 5, 6]),
        (s![..=2], &[0, 1, 2]),
        (s![2..=0;-1], &[2, 1, 0]),
        (s![1..5;-1], &[]),
        (s![5..2], &[]),
        (s![7..], &[]),
        (s![-8..;-1], &[]),
        (s![isize::MIN..isize::MAX;isize::MAX], &[0]),
        (s![..;isize::MIN], &[6]),
    ];
    table.iter().try_for_each(|(list, expected)| cx.equal(format_args!("{list:?}"), x.slice(list), expected))
}

fn check_slices(cx: &Context, dtype: DType) -> Outcome {
    let (mut cases, model) = (Cases::default(), Model::from_full_width_values(dtype, &[3, 5, 7]));
    let x = model.upload(cx)?;
    cases.add_exact(x.slice(s![]), model.clone());
    cases.add_exact(x.slice(s![-1]), model.gather_with(&[5, 7], |index| [2, index[0], index[1]]));
    cases.add_exact(x.slice(s![1, -2, 3]), model.gather_with(&[], |_| [1, 3, 3]));
    cases.add_exact(x.slice(s![..., 2]), model.gather_with(&[3, 5], |index| [index[0], index[1], 2]));
    cases.add_exact(x.slice(s![.., 4, ..., 1..6]), model.gather_with(&[3, 5], |index| [index[0], 4, index[1] + 1]));
    let mixed = x.slice(s![NewAxis, ..;-1, 1..;2, NewAxis, 5..0;-2, NewAxis]);
    cases.add_exact(
        mixed,
        model.gather_with(&[1, 3, 2, 1, 3, 1], |index| [2 - index[1], 1 + 2 * index[2], 5 - 2 * index[4]]),
    );
    cases.add_exact(
        x.slice(s![1.., ..;-1])?.t().slice(s![2..;2, 0]),
        model.gather_with(&[3, 2], |index| [index[1] + 1, 4, 2 + 2 * index[0]]),
    );
    cases.add_exact(x.slice(s![.., 3..3, 0]), Model::from_small_values(dtype, &[3, 0]));
    cases.verify(cx)
}

fn check_index_arrays(cx: &Context, dtype: DType) -> Outcome {
    let (mut cases, model) = (Cases::default(), Model::from_full_width_values(dtype, &[3, 5, 7]));
    let x = model.upload(cx)?;
    let (vector, i) = (DynArray::from_slice(&cx.device, &[2, -3, 1, 2])?, [2, 0, 1, 2]);
    let (column, j) = (DynArray::from_slice(&cx.device, &[4u32, 0])?.expand_dims(1)?, [4, 0]);
    cases.add_exact(x.gather(&vector), model.gather_with(&[4, 5, 7], |index| [i[index[0]], index[1], index[2]]));
    cases.add_exact(x.take(&column, -1), model.gather_with(&[3, 5, 2, 1], |index| [index[0], index[1], j[index[2]]]));
    cases.add_exact(
        x.slice(s![&vector, &column, -1]),
        model.gather_with(&[2, 4], |index| [i[index[1]], j[index[0]], 6]),
    );
    cases
        .add_exact(x.slice(s![1.., &column, 3]), model.gather_with(&[2, 2, 1], |index| [index[0] + 1, j[index[1]], 3]));
    // Where a range or a new axis separates them, the axes of the indices come first.
    cases.add_exact(
        x.slice(s![&vector, ..;2, &column]),
        model.gather_with(&[2, 4, 3], |index| [i[index[1]], 2 * index[2], j[index[0]]]),
    );
    cases.add_exact(x.slice(s![1, .., &column]), model.gather_with(&[2, 1, 5], |index| [1, index[2], j[index[0]]]));
    cases.add_exact(
        x.slice(s![.., 2, NewAxis, &column]),
        model.gather_with(&[2, 1, 3, 1], |index| [index[2], 2, j[index[0]]]),
    );
    cases.add_exact(x.slice(s![.., vector.slice(s![0])?]), model.gather_with(&[3, 7], |index| [index[0], 2, index[1]]));
    cases.add_exact(x.take(&vector.slice(s![..0])?, 1), Model::from_small_values(dtype, &[3, 0, 7]));
    let along = |index: &[usize]| (index[1] * 3 + index[2]) % 5;
    let indices = Model::from_fn(DType::I32, &[1, 2, 7], |index| make_real(along(index) as i32 - 5)).upload(cx)?;
    cases.add_exact(
        x.take_along_axis(&indices, 1),
        model.gather_with(&[3, 2, 7], |index| [index[0], along(index), index[2]]),
    );
    cases.verify(cx)
}

/// Returns a mask of `shape`, and the coordinates of its true elements.
fn make_mask(cx: &Context, shape: &[usize]) -> Result<(DynArray, Vec<Vec<usize>>)> {
    let model = Model::from_small_values(DType::Bool, shape);
    Ok((model.upload(cx)?, iterate_coordinates(shape).filter(|index| model.get(index) == make_real(1)).collect()))
}

fn check_masks(cx: &Context, dtype: DType) -> Outcome {
    let (mut cases, model) = (Cases::default(), Model::from_full_width_values(dtype, &[3, 5, 7]));
    let x = model.upload(cx)?;
    let (mask, true_indices) = make_mask(cx, &[3, 5, 7])?;
    cases.add_exact(
        x.slice(s![&mask]),
        Model::from_fn(dtype, &[true_indices.len()], |index| model.get(&true_indices[index[0]])),
    );
    cases.add_exact(x.slice(s![mask.zeros_like()]), Model::from_small_values(dtype, &[0]));
    let (mask, true_indices) = make_mask(cx, &[3, 5])?;
    cases.add_exact(
        x.slice(s![&mask]),
        model.gather_with(&[true_indices.len(), 7], |index| {
            [true_indices[index[0]][0], true_indices[index[0]][1], index[1]]
        }),
    );
    let (mask, true_indices) = make_mask(cx, &[5, 7])?;
    cases.add_exact(
        x.slice(s![1.., &mask]),
        model.gather_with(&[2, true_indices.len()], |index| {
            [index[0] + 1, true_indices[index[1]][0], true_indices[index[1]][1]]
        }),
    );
    let scalar_mask = DynArray::ones(&cx.device, DType::Bool, [])?;
    cases.add_exact(x.slice(s![&scalar_mask]), model.with_shape(&[1, 3, 5, 7]));
    cases.add_exact(x.slice(s![scalar_mask.zeros_like()]), Model::from_small_values(dtype, &[0, 3, 5, 7]));
    cases.add_exact(x.slice(s![scalar_mask.broadcast_to([3, 0])?]), Model::from_small_values(dtype, &[0, 7]));
    cases.verify(cx)
}

fn check_assignment(cx: &Context, dtype: DType) -> Outcome {
    let (mut cases, mut model) = (Cases::default(), Model::from_full_width_values(dtype, &[5, 7]));
    let (mut x, row) = (model.upload(cx)?, Model::from_small_values(dtype, &[7]));
    let values = row.upload(cx)?;

    x.set(s![-1, 2], 1)?;
    model.set(&[4, 2], make_real(1));
    x.slice_mut(s![..;2, ..;-1]).assign(values.reshape([1, 1, 7])?)?;
    iterate_coordinates(&[3, 7]).for_each(|index| model.set(&[2 * index[0], 6 - index[1]], row.get(&index[1..])));
    x.set(s![3..3], 0)?;
    cases.add_exact(Ok(x.clone()), model.clone());

    x.set(s![1..4, DynArray::from_slice(&cx.device, &[-1, 3])?], values.slice(s![..2])?)?;
    iterate_coordinates(&[3, 2]).for_each(|index| model.set(&[index[0] + 1, [6, 3][index[1]]], row.get(&index[1..])));
    cases.add_exact(Ok(x.clone()), model.clone());

    let (mask, true_indices) = make_mask(cx, &[5, 7])?;
    let updates = Model::from_small_values(dtype, &[true_indices.len()]);
    x.set(s![&mask], updates.upload(cx)?)?;
    true_indices.iter().zip(&updates.values).for_each(|(index, &value)| model.set(index, value));
    cases.add_exact(Ok(x.clone()), model.clone());

    x.set(s![&mask], 0)?;
    true_indices.iter().for_each(|index| model.set(index, make_real(0)));
    x.set(s![DynArray::from_slice(&cx.device, &[false, true, false, false, true])?], &values)?;
    iterate_coordinates(&[2, 7]).for_each(|index| model.set(&[1 + 3 * index[0], index[1]], row.get(&index[1..])));
    cases.add_exact(Ok(x.clone()), model);

    x.set(s![NewAxis, ...], &values)?;
    cases.add_exact(Ok(x), row.gather_with(&[5, 7], |index| [index[1]]));
    cases.verify(cx)
}

fn check_assignment_through_views(cx: &Context, dtype: DType) -> Outcome {
    let (mut cases, mut model) = (Cases::default(), Model::from_full_width_values(dtype, &[5, 7]));
    let (mut x, vector) = (model.upload(cx)?, Model::from_small_values(dtype, &[3]));
    let earlier = x.clone();
    cases.add_exact(Ok(earlier), model.clone());

    let flattened = [View::Permute(vec![1, 0]), View::Flip(0.into()), View::Reshape(vec![-1])];
    x.set_through(&flattened, s![4..7], vector.upload(cx)?)?;
    [[4, 6], [0, 5], [1, 5]].iter().zip(&vector.values).for_each(|(index, &value)| model.set(index, value));
    cases.add_exact(x.apply_views(&flattened), model.gather_with(&[35], |index| [index[0] % 5, 6 - index[0] / 5]));

    let column = DynArray::full(&cx.device, DType::I32, [], -2)?;
    let selected = [View::MoveAxes(vec![0], vec![1]), View::Slice(s![column].into())];
    x.set_through(&selected, s![DynArray::from_slice(&cx.device, &[false, false, true, true, false])?], 1)?;
    [[2, 5], [3, 5]].iter().for_each(|index| model.set(index, make_real(1)));
    cases.add_exact(Ok(x.clone()), model);

    cx.refuses(x.set_through(&flattened, s![35], 0), ErrorKind::Index, &["35"])?;
    cases.verify(cx)
}

fn indices_work_for_every_dtype(cx: &Context) -> Outcome {
    let (mut cases, model) = (Cases::default(), Model::from_full_width_values(DType::I32, &[300]));
    let x = model.upload(cx)?;
    for dtype in get_supported_dtypes(cx).filter(|dtype| matches!(dtype.kind(), Kind::Signed | Kind::Unsigned)) {
        let (raw_index, resolved_index) = if dtype.kind() == Kind::Signed { (-128, 172) } else { (255, 255) };
        let indices = DynArray::from_scalars(&cx.device, dtype, 3, &[127.into(), raw_index.into(), 0.into()])?;
        cases.add_exact(x.gather(&indices), model.gather_with(&[3], |index| [[127, resolved_index, 0][index[0]]]));
    }
    cases.verify(cx)
}

fn column_assignment_works_for_every_dtype(cx: &Context) -> Outcome {
    let mut cases = Cases::default();
    for dtype in get_supported_dtypes(cx) {
        let (mut model, column) =
            (Model::from_full_width_values(dtype, &[301, 3]), Model::from_full_width_values(dtype, &[301]));
        let mut x = model.upload(cx)?;
        x.set(s![.., 1], column.upload(cx)?)?;
        (0..301).for_each(|row| model.set(&[row, 1], column.values[row]));
        cases.add_exact(Ok(x), model);
    }
    cases.verify(cx)
}

fn a_repeated_index_stores_one_of_its_values(cx: &Context) -> Outcome {
    let indices = Array::from_slice(&cx.device, &Vec::from_iter((0..1024).map(|n| n / 8 % 64)))?;
    let single_bits = Array::from_slice(&cx.device, &Vec::from_iter((0..1024).map(|n| 1u8 << (n % 8))))?;
    let mut x = Array::from_slice(&cx.device, &[0u8; 64])?;
    x.set(s![&indices], &single_bits);
    cx.equal("bits set", Vec::from_iter(x.to_vec()?.iter().map(|byte| byte.count_ones())), [1; 64])
}

fn an_update_reuses_its_buffer(cx: &Context) -> Outcome {
    let mut x = Array::from_slice(&cx.device, &vec![1.0f32; 100_000])?;
    let ((), profile) = cx.device.profile(|| {
        x.slice_mut(s![7]).assign(5.0);
        x.slice_mut(s![..8]).update(|old| old * 2.0);
    })?;
    let moved: u64 = profile.records.iter().map(|record| record.work.bytes()).sum();
    verify!(moved < 1000, "changing nine elements moved {moved} bytes");
    cx.equal("the changed end", &x.to_vec()?[5..9], [2.0, 2.0, 10.0, 1.0])
}

fn an_invalid_index_fails_dependent_arrays(cx: &Context) -> Outcome {
    let x = Array::from_slice(&cx.device, &[10, 20, 30])?;
    let bad = Array::from_slice(&cx.device, &[1, -4])?;
    cx.refuses(x.gather(&bad).sum().item(), ErrorKind::Index, &["-4"])?;
    cx.refuses(pollster::block_on(x.gather(&bad).to_vec_async()), ErrorKind::Index, &["-4"])?;
    cx.refuses(bad.slice(s![x.gather(&bad).greater(0)]).to_vec(), ErrorKind::Index, &["-4"])?;
    verify!(x.gather(&bad).to_string().starts_with("<failed array of i32"), "a failed array must print as one");
    let mut target = x.clone();
    target.set(s![&bad], 0);
    cx.refuses(target.to_vec(), ErrorKind::Index, &["-4"])?;
    cx.equal("the source afterwards", x, [10, 20, 30])
}

fn an_invalid_index_fails_even_if_nothing_is_read(cx: &Context) -> Outcome {
    let (good, bad) = (Array::from_slice(&cx.device, &[1, -3])?, Array::from_slice(&cx.device, &[1, -4])?);
    let (x, empty) = (Array::from_slice(&cx.device, &[10, 20, 30])?, Array::<i32>::zeros(&cx.device, [3, 0])?);
    let results = |indices: &Array<i32>| {
        let (mut assigned, mut added) = (x.reshape([3, 1]), empty.clone());
        assigned.set(s![indices, ..0], 0);
        added.add_at(indices, 1)?;
        let order = x.gather(indices).reshape([2, 1]).argsort().cast();
        Ok::<_, Error>([empty.gather(indices), empty.gather(indices).sum(), assigned, added, order])
    };
    let expected: [&[i32]; 5] = [&[], &[0], &[10, 20, 30], &[], &[0, 0]];
    for ((right, wrong), expected) in results(&good)?.iter().zip(results(&bad)?).zip(expected) {
        cx.equal("with good indices", right, expected)?;
        cx.refuses(wrong.to_vec(), ErrorKind::Index, &["-4"])?;
    }
    Ok(())
}

fn invalid_arguments_are_rejected(cx: &Context) -> Outcome {
    use ErrorKind::{Argument, Index, Shape, Type};
    let mut x = DynArray::from_bytes(&cx.device, DType::U8, [2, 3], &[1; 6])?;
    let zeros = |dtype, len: usize| DynArray::zeros(&cx.device, dtype, len);
    cx.refuses(x.slice(s![0, 3]), Index, &["index 3", "axis 1", "extent 3"])?;
    cx.refuses(x.slice(s![-3]), Index, &["index -3"])?;
    cx.refuses(x.slice(s![0, 0, 0]), Index, &["3 axes", "[2, 3]"])?;
    cx.refuses(x.slice(s![..., 0, ...]), Index, &["ellipses"])?;
    cx.refuses(x.slice(s![..;0]), Argument, &["step"])?;
    cx.refuses(x.slice(s![zeros(DType::F32, 2)?]), Index, &["f32"])?;
    cx.refuses(x.slice(s![zeros(DType::Bool, 3)?]), Index, &["mask", "[3]", "[2]"])?;
    cx.refuses(x.slice(s![zeros(DType::I32, 2)?, zeros(DType::I32, 3)?]), Index, &["[2]", "[3]", "broadcast"])?;
    cx.refuses(x.slice(s![..0])?.gather(&zeros(DType::I32, 1)?), Index, &["empty axis"])?;
    cx.refuses(x.take(&zeros(DType::Bool, 2)?, 0), Type, &["take", "bool"])?;
    cx.refuses(x.take_along_axis(&zeros(DType::I32, 2)?, 0), Shape, &["take_along_axis", "[2]", "[2, 3]"])?;
    cx.refuses(x.set(s![0], zeros(DType::U8, 2)?), Shape, &["assign", "[2]", "[3]"])?;
    cx.refuses(x.set(s![0], zeros(DType::F32, 3)?), Type, &["assign", "u8", "f32"])?;
    cx.refuses(x.set(s![0], 300), Argument, &["assign", "300"])?;
    cx.same("the array after refused writes", x.to_bytes()?, [1; 6])?;
    let mut typed = x.typed::<u8>()?;
    cx.panics(|| typed.slice_mut(s![2]).assign(0), &["index 2"])
}
