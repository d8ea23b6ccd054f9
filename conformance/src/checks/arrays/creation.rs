//! Constant arrays, ranges, grids and triangles.

use super::model::{Cases, Model, for_each_dtype, get_supported_dtypes, make_real};
use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(constants_work_for_every_dtype);
    for_each_dtype(group, "matrices", &[DType::F32], check_matrices);
    group.add(ranges_work_for_every_dtype);
    group.add(ranges_reach_the_ends_of_their_type);
    group.add(long_integer_ranges_are_exact).needs(DType::I64);
    group.add(linspace_includes_both_endpoints);
    group.add(meshgrid_broadcasts_each_input);
    group.add(default_dtypes_depend_on_the_device);
    group.add(invalid_arguments_are_rejected);
}

fn constants_work_for_every_dtype(cx: &Context) -> Outcome {
    let mut cases = Cases::default();
    for dtype in get_supported_dtypes(cx) {
        let filled = |value: i32| Model::from_fn(dtype, &[3, 7], |_| make_real(value));
        let seven = if dtype == DType::Bool { 1 } else { 7 };
        let zeros = DynArray::zeros(&cx.device, dtype, [3, 7])?;
        cases.add_exact(Ok(zeros.ones_like()), filled(1));
        cases.add_exact(DynArray::full(&cx.device, dtype, [3, 7], 7), filled(seven));
        cases.add_exact(Ok(zeros), filled(0));
        cases.add_exact(DynArray::ones(&cx.device, dtype, [2, 0]), Model::from_small_values(dtype, &[2, 0]));
    }
    cases.verify(cx)?;
    let x = Array::full(&cx.device, [], -0.0f32)?;
    let constants =
        [Array::ones(&cx.device, [])?, Array::empty(&cx.device, [])?, x.full_like(f32::NAN), x.zeros_like()];
    cx.equal("0-d constants", Array::stack(constants, 0), [1.0, 0.0, f32::NAN, 0.0])?;
    cx.equal("a negative zero", x, [-0.0])
}

fn check_matrices(cx: &Context, dtype: DType) -> Outcome {
    let (mut cases, model) = (Cases::default(), Model::from_full_width_values(dtype, &[2, 3, 5]));
    let x = model.upload(cx)?;
    for k in [isize::MIN, -2, 0, 1, 5, isize::MAX] {
        let diagonal = |index: &[usize]| index[index.len() - 1] as isize - index[index.len() - 2] as isize;
        let kept = |keep: bool, index: &[usize]| if keep { model.get(index) } else { make_real(0) };
        let ones = Model::from_fn(dtype, &[3, 5], |index| make_real(diagonal(index) == k));
        cases.add_exact(DynArray::eye(&cx.device, dtype, [3, 5], k), ones);
        cases.add_exact(x.tril(k), Model::from_fn(dtype, &model.shape, |index| kept(diagonal(index) <= k, index)));
        cases.add_exact(x.triu(k), Model::from_fn(dtype, &model.shape, |index| kept(diagonal(index) >= k, index)));
    }
    cases.add_exact(x.diagonal(3), model.gather_with(&[2, 2], |index| [index[0], index[1], index[1] + 3]));
    cases.add_exact(x.diagonal(-1), model.gather_with(&[2, 2], |index| [index[0], index[1] + 1, index[1]]));
    cases.add_exact(x.diagonal(isize::MIN), Model::from_small_values(dtype, &[2, 0]));
    cases.verify(cx)
}

fn ranges_work_for_every_dtype(cx: &Context) -> Outcome {
    let mut cases = Cases::default();
    for dtype in get_supported_dtypes(cx).filter(|dtype| !matches!(dtype.kind(), Kind::Bool | Kind::Complex)) {
        let counting = |start: i32, step: i32, len| {
            Model::from_fn(dtype, &[len], |index| make_real(start + step * index[0] as i32))
        };
        cases.add_exact(DynArray::iota(&cx.device, dtype, 33), counting(0, 1, 33));
        cases.add_exact(DynArray::arange(&cx.device, dtype, 100, 3, -3), counting(100, -3, 33));
        cases.add_exact(DynArray::arange(&cx.device, dtype, 5, 5, -1), counting(0, 0, 0));
        cases.add_exact(DynArray::arange(&cx.device, dtype, 5, 2, 1), counting(0, 0, 0));
    }
    cases.verify(cx)
}

fn ranges_reach_the_ends_of_their_type(cx: &Context) -> Outcome {
    let device = &cx.device;
    cx.equal("all of i8", Array::<i8>::arange(device, -128, 128, 1)?, Vec::from_iter(i8::MIN..=i8::MAX))?;
    cx.equal("i32 downward", Array::<i32>::arange(device, i32::MAX, i32::MIN, -i32::MAX)?, [i32::MAX, 0, -i32::MAX])?;
    cx.equal("quarters", Array::<f32>::arange(device, -0.5, 0.3, 0.25)?, [-0.5, -0.25, 0.0, 0.25])?;
    cx.equal("a step beyond f32", Array::<f32>::arange(device, 0.0, 1e-300, 1e300)?, [0.0])?;
    cx.same("tenths", Array::<f32>::arange(device, 0.0, 0.3, 0.1)?.len(), 3)
}

fn long_integer_ranges_are_exact(cx: &Context) -> Outcome {
    let top = Array::<u64>::arange(&cx.device, u64::MAX, u64::MAX - 5, -2)?;
    cx.equal("the top of u64", top, [u64::MAX, u64::MAX - 2, u64::MAX - 4])?;
    cx.same("no steps at the top", Array::<u64>::arange(&cx.device, u64::MAX - 1, u64::MAX, -1)?.len(), 0)
}

fn linspace_includes_both_endpoints(cx: &Context) -> Outcome {
    let device = &cx.device;
    let points = Array::<f32>::linspace(device, 0.1, 7.3, 50)?.to_vec()?;
    cx.equal("the ends", [points[0], points[49]], [0.1, 7.3])?;
    cx.within_ulp("the points", &points, Vec::from_iter((0..50).map(|i| 0.1 + 7.2 * f64::from(i) / 49.0)), 2.0)?;
    cx.equal("without the endpoint", Array::<f32>::linspace_open(device, 0.1, 7.3, 49)?, &points[..49])?;
    cx.equal("the whole range", Array::<f32>::linspace(device, f32::MIN, f32::MAX, 3)?, [f32::MIN, 0.0, f32::MAX])?;
    cx.equal("two points", Array::<f32>::linspace(device, f32::MIN, f32::MAX, 2)?, [f32::MIN, f32::MAX])?;
    cx.equal("one point", Array::<f32>::linspace(device, 2, 9, 1)?, [2.0])?;
    cx.equal("no points", Array::<f32>::linspace(device, 2, 9, 0)?, [])?;
    let vector = Array::<Complex32>::linspace(device, 1, Complex64::new(3.0, -1.0), 3)?;
    cx.equal("complex", vector, [(1.0, 0.0), (2.0, -0.5), (3.0, -1.0)].map(|(re, im)| Complex32::new(re, im)))
}

fn meshgrid_broadcasts_each_input(cx: &Context) -> Outcome {
    let models = [2, 3, 4].map(|len| Model::from_full_width_values(DType::I32, &[len]));
    let vectors = [models[0].upload(cx)?, models[1].upload(cx)?, models[2].upload(cx)?];
    let (xy, ij, mut cases) = (DynArray::meshgrid(&vectors)?, DynArray::meshgrid_ij(&vectors)?, Cases::default());
    for (input, xy_axis) in [1, 0, 2].into_iter().enumerate() {
        cases.add_exact(Ok(xy[input].clone()), models[input].gather_with(&[3, 2, 4], |index| [index[xy_axis]]));
        cases.add_exact(Ok(ij[input].clone()), models[input].gather_with(&[2, 3, 4], |index| [index[input]]));
    }
    cases.verify(cx)
}

fn default_dtypes_depend_on_the_device(cx: &Context) -> Outcome {
    let device = &cx.device;
    let integer = if cx.capabilities().int64 { DType::I64 } else { DType::I32 };
    let float = if cx.capabilities().supports(DType::F64) { DType::F64 } else { DType::F32 };
    cx.same("an integer range", DynArray::arange(device, None, 0, 3, 1)?.dtype(), integer)?;
    cx.same("a real range", DynArray::arange(device, None, 0, 3.0, 1)?.dtype(), float)?;
    cx.same("linspace", DynArray::linspace(device, None, 0, 1, 3, true)?.dtype(), float)?;
    let inferred = |scalars: &[Scalar]| DynArray::from_scalars(device, None, scalars.len(), scalars).map(|x| x.dtype());
    cx.same("booleans", inferred(&[true.into()])?, DType::Bool)?;
    cx.same("booleans and integers", inferred(&[true.into(), 2.into()])?, integer)?;
    cx.same("no numbers", inferred(&[])?, float)
}

fn invalid_arguments_are_rejected(cx: &Context) -> Outcome {
    use ErrorKind::{Argument, Limit, Shape, Type};
    let device = &cx.device;
    cx.refuses(DynArray::full(device, DType::U8, 2, 256), Argument, &["full", "256", "u8"])?;
    cx.refuses(Array::<f32>::zeros(device, [1; 65]), Limit, &["64", "65"])?;
    cx.refuses(Array::<u8>::iota(device, 257), Argument, &["iota", "u8", "256"])?;
    cx.refuses(Array::<u8>::arange(device, 3, -3, -1), Argument, &["arange", "u8", "-2"])?;
    cx.refuses(Array::<i32>::arange(device, 0, 1, 0.5), Type, &["arange", "0.5"])?;
    cx.refuses(Array::<f32>::arange(device, 0, 1, 0), Argument, &["arange", "zero"])?;
    cx.refuses(Array::<f32>::arange(device, 0, f64::NAN, 1), Argument, &["arange", "NaN"])?;
    cx.refuses(Array::<f32>::arange(device, 0, 1e300, 1), Limit, &["too large"])?;
    cx.refuses(DynArray::linspace(device, DType::I32, 0, 1, 3, true), Type, &["linspace", "i32"])?;
    let vector = DynArray::zeros(device, DType::F32, 3)?;
    cx.refuses(vector.tril(0), Shape, &["tril", "[3]"])?;
    cx.refuses(DynArray::meshgrid([vector.expand_dims(0)?]), Shape, &["meshgrid", "[1, 3]"])
}
