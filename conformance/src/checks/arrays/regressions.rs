//! Regression checks for bugs that users of other GPU array libraries have encountered.

use std::thread;

use crate::adopted::submit_slow_work;
use crate::prelude::*;

const GPU: Need = Need::new("a GPU", |capabilities| !capabilities.cpu_like);
/// A CPU is slow on 2 GiB, unless its buffer limit rejects the allocation.
const GPU_OR_LIMIT: Need =
    Need::new("a GPU", |capabilities| !capabilities.cpu_like || capabilities.limits.buffer_size <= 1 << 31);

pub fn checks(group: &mut Group) {
    group.add(nan_is_not_skipped);
    group.add(max_has_no_finite_initial_value);
    group.add(empty_arrays_keep_their_shape);
    group.add(sizes_do_not_wrap);
    group.add(indices_may_exceed_31_bits).needs(GPU_OR_LIMIT);
    group.add_as("indices_past_31_bits_on_any_device", indices_may_exceed_31_bits).thorough();
    group.add(indices_may_exceed_32_bits).needs(GPU).needs(Need::WIDE_INDICES).needs(Need::buffer(5 << 30));
    group.add(views_keep_their_strides);
    group.add(a_source_may_overlap_its_target);
    group.add(no_expression_sees_a_later_write);
    group.add(division_rounds_down);
    group.add(sums_do_not_drift);
    group.add(deep_graphs_fit_a_small_stack);
    group.add(scalars_and_sizes_do_not_recompile);
    group.add(a_gather_out_of_range_is_an_error);
    group.add(a_scalar_does_not_promote_to_f64);
    group.add(one_buffer_is_read_and_written);
    group.add(the_buffer_limit_is_named);
    group.add(threads_share_a_lazy_array);
    group.add(an_upload_reads_its_source_before_returning);
}

fn nan_is_not_skipped(cx: &Context) -> Outcome {
    let x = Array::from_slice(&cx.device, &[2.0, f32::NAN, 7.0, f32::NAN, -1.0])?;
    cx.equal("max and min", Array::stack([x.max(), x.min()], 0), [f32::NAN; 2])?;
    cx.equal("argmax and argmin", Array::stack([x.argmax(), x.argmin()], 0), [1, 1])
}

fn max_has_no_finite_initial_value(cx: &Context) -> Outcome {
    cx.equal("large negative values", Array::from_slice(&cx.device, &[-9e4f32, -5e4, -7e4])?.max(), [-5e4])?;
    cx.equal("negative infinity", Array::from_slice(&cx.device, &[f32::NEG_INFINITY; 2])?.max(), [f32::NEG_INFINITY])
}

fn empty_arrays_keep_their_shape(cx: &Context) -> Outcome {
    let sum = Array::<f32>::zeros(&cx.device, [0, 3])? + 1.0;
    cx.same("a sum", (sum.shape(), sum.to_vec()?.len()), (&[0, 3][..], 0))?;
    let found = DynArray::from_slice(&cx.device, &[false; 4])?.nonzero()?;
    cx.same("nonzero", (found.len(), found[0].shape(), found[0].to_bytes()?.len()), (1, &[0][..], 0))
}

fn sizes_do_not_wrap(cx: &Context) -> Outcome {
    cx.refuses(Array::<u8>::zeros(&cx.device, [1 << 32, 1 << 32]), ErrorKind::Limit, &["4294967296", "too large"])?;
    let (row, column) = (Array::<u32>::zeros(&cx.device, 1 << 32)?, Array::<u32>::zeros(&cx.device, [1 << 32, 1])?);
    cx.refuses((row + column).sum().item(), ErrorKind::Limit, &["4294967296", "too large"])
}

fn indices_may_exceed_31_bits(cx: &Context) -> Outcome {
    const LEN: usize = (1 << 31) + 8;
    let mut x = Array::<u8>::zeros(&cx.device, LEN)?;
    x.set(s![LEN - 3], 9);
    if LEN as u64 > cx.capabilities().limits.buffer_size {
        return cx.refuses(x.argmax().item(), ErrorKind::Limit, &[&cx.capabilities().limits.buffer_size.to_string()]);
    }
    cx.equal("argmax", x.argmax(), [2_147_483_653])
}

fn indices_may_exceed_32_bits(cx: &Context) -> Outcome {
    const LEN: usize = (1 << 32) + 8;
    let mut x = Array::<u8>::ones(&cx.device, LEN)?;
    x.set(s![-3], 9);
    cx.equal("the end", x.slice(s![-4..]), [1, 9, 1, 1])?;
    cx.same("argmax", x.as_dyn().argmax()?.item()?, (LEN - 3).into())?;
    cx.same("the sum", x.as_dyn().sum()?.item()?, (LEN + 8).into())?;
    cx.panics(|| x.argmax(), &["argmax", "u32", "as_dyn"])
}

fn views_keep_their_strides(cx: &Context) -> Outcome {
    let numbers = Array::from_slice(&cx.device, &[0, 1, 2, 3, 4, 5])?;
    let a = numbers.reshape([2, 3]);
    cx.equal("a sum with a transpose", &a + numbers.reshape([3, 2]).t(), [0, 3, 6, 4, 7, 10])?;
    cx.equal("a flattened transpose", a.t().reshape(-1), [0, 3, 1, 4, 2, 5])
}

fn a_source_may_overlap_its_target(cx: &Context) -> Outcome {
    let mut x = Array::from_shape_slice(&cx.device, [2, 2], &[1, 5, 2, 7])?;
    x += x.t();
    cx.equal("x += x.T", x, [2, 7, 7, 14])?;
    let mut y = Array::from_slice(&cx.device, &vec![1; 100_000])?;
    let before = y.slice(s![..-1]);
    y.slice_mut(s![1..]).update(|old| old + before);
    cx.equal("y[1:] += y[:-1]", y, Vec::from_iter((0..100_000).map(|index| if index == 0 { 1 } else { 2 })))
}

fn no_expression_sees_a_later_write(cx: &Context) -> Outcome {
    let mut x = Array::from_slice(&cx.device, &[4, 5, 6])?;
    let y = &x * 2;
    x.slice_mut(s![0]).assign(100);
    cx.equal("the written array", x, [100, 5, 6])?;
    cx.equal("the expression", y, [8, 10, 12])
}

fn division_rounds_down(cx: &Context) -> Outcome {
    let (a, b) = (Array::from_slice(&cx.device, &[-9, 9, -9, 9])?, Array::from_slice(&cx.device, &[4, -4, -4, 4])?);
    cx.equal("quotients and remainders", Array::concat([a.floor_divide(&b), &a % &b], 0), [-3, -3, 2, 2, 3, -3, -1, 1])
}

fn sums_do_not_drift(cx: &Context) -> Outcome {
    const LEN: usize = 20_000_000;
    let ones = Array::<f32>::ones(&cx.device, LEN)?;
    ones.eval()?;
    cx.equal("of all", ones.sum(), [2e7])?;
    cx.equal("along rows", ones.broadcast_to([2, LEN]).sum_axis(1), [2e7; 2])?;
    cx.equal("along columns", ones.expand_dims(1).broadcast_to([LEN, 2]).sum_axis(0), [2e7; 2])?;
    let values: Vec<f32> = cx.random().reals(1_000_003, 0.0..1.0);
    let exact: f64 = values.iter().map(|&value| f64::from(value)).sum();
    cx.close("of fractions", Array::from_slice(&cx.device, &values)?.sum(), [exact], 1e-6, 0.0)
}

fn deep_graphs_fit_a_small_stack(cx: &Context) -> Outcome {
    let start = Array::from_slice(&cx.device, &[0])?;
    let count = move || {
        let chain = || (0..200_000).fold(start.clone(), |x, _| x + 1);
        drop(chain());
        chain().item()
    };
    let worker = thread::Builder::new().stack_size(2 << 20).spawn(count).expect("a thread starts");
    cx.same("the count", worker.join().expect("the chain does not panic")?, 200_000)
}

fn scalars_and_sizes_do_not_recompile(cx: &Context) -> Outcome {
    let device = cx.fresh_device()?;
    let x = Array::from_slice(&device, &[1.0f32, 2.0])?;
    for k in (1..1000).map(|k| k as f32) {
        cx.equal("a product", &x * k, [k, 2.0 * k])?;
    }
    cx.same("kernels for 999 factors", device.statistics().kernels_compiled, 1)?;
    for len in 1..200 {
        cx.equal("a sum", (Array::<f32>::ones(&device, len)? * 2.0).sum(), [2.0 * len as f32])?;
    }
    let kernels = device.statistics().kernels_compiled - 1;
    verify!(kernels <= 8, "199 sizes took {kernels} kernels");
    Ok(())
}

fn a_gather_out_of_range_is_an_error(cx: &Context) -> Outcome {
    let x = Array::from_slice(&cx.device, &[10, 20, 30])?;
    let take = |indices: &[i32]| x.take(&Array::from_slice(&cx.device, indices)?, 0).to_vec();
    cx.equal("from the end", take(&[-1, 0])?, [30, 10])?;
    cx.refuses(take(&[3]), ErrorKind::Index, &["3"])?;
    cx.equal("afterwards", take(&[1, 1])?, [20, 20])
}

fn a_scalar_does_not_promote_to_f64(cx: &Context) -> Outcome {
    let x = DynArray::from_slice(&cx.device, &[1.0f32, 2.0])?;
    let halves = x.multiply(0.5f64)?.typed::<f32>()?;
    cx.equal("halves", &halves, [0.5, 1.0])?;
    if !cx.capabilities().supports(DType::F64) {
        cx.refuses(Array::from_slice(&cx.device, &[1.0f64]), ErrorKind::Unsupported, &["f64"])?;
        cx.refuses(x.astype(DType::F64), ErrorKind::Unsupported, &["f64"])?;
        cx.refuses(halves.cast::<f64>().mean().cast::<f32>().item(), ErrorKind::Unsupported, &["f64"])?;
    }
    Ok(())
}

fn one_buffer_is_read_and_written(cx: &Context) -> Outcome {
    let mut x = Array::from_slice(&cx.device, &[1, 2, 3, 4])?;
    x.set(s![2..], x.slice(s![..2]) * 10);
    cx.equal("x[2:] = x[:2] * 10", x, [1, 2, 10, 20])
}

fn the_buffer_limit_is_named(cx: &Context) -> Outcome {
    let limit = cx.capabilities().limits.buffer_size;
    let len = limit / 4 + 1;
    let stored = Array::<f32>::ones(&cx.device, len as usize)?.eval();
    cx.refuses(stored, ErrorKind::Limit, &[&(len * 4).to_string(), &limit.to_string()])?;
    cx.equal("afterwards", Array::<f32>::ones(&cx.device, 2)?, [1.0; 2])
}

fn threads_share_a_lazy_array(cx: &Context) -> Outcome {
    let x = Array::<i32>::iota(&cx.device, 100)? * 2;
    let spawn = |t: i32| {
        let x = x.clone();
        thread::spawn(move || (0..1000).map(|_| (&x + t).sum().item()).collect::<Result<Vec<_>>>())
    };
    let workers: Vec<_> = (0..8).map(spawn).collect();
    drop(x);
    for (t, worker) in (0..).zip(workers) {
        cx.equal(format_args!("thread {t}"), worker.join().expect("no read panics")?, [9900 + 100 * t; 1000])?;
    }
    Ok(())
}

fn an_upload_reads_its_source_before_returning(cx: &Context) -> Outcome {
    submit_slow_work(&cx.device)?;
    let mut host = vec![1, 2];
    let x = Array::from_slice(&cx.device, &host)?;
    std::hint::black_box(&mut host).fill(0);
    cx.equal("the upload", x, [1, 2])
}
