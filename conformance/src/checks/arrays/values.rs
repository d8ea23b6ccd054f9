//! Uploads and downloads of arrays, and arrays as arguments of user kernels.

use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(round_trips_preserve_every_bit);
    group.add(any_byte_is_a_bool);
    group.add(reads_can_be_awaited);
    group.add(casts_convert_as_rust_does);
    group.add(arrays_move_between_devices);
    group.add(kernels_take_arrays);
    group.add(profiles_name_the_callers_lines);
    group.add(invalid_arguments_are_rejected);
}

fn round_trips_preserve_every_bit(cx: &Context) -> Outcome {
    for dtype in super::model::get_supported_dtypes(cx).filter(|&dtype| dtype != DType::Bool) {
        for len in [0, 1, 7, 1001] {
            let bytes: Vec<u8> = cx.random().bits(len * dtype.size());
            let x = DynArray::from_bytes(&cx.device, dtype, len, &bytes)?;
            cx.equal(format_args!("{len} of {dtype}"), x.to_bytes()?, bytes)?;
        }
    }
    Ok(())
}

fn any_byte_is_a_bool(cx: &Context) -> Outcome {
    let x = DynArray::from_bytes(&cx.device, DType::Bool, 5, &[0, 1, 2, 255, 0])?.typed::<bool>()?;
    cx.equal("their count", x.count_nonzero(), [3])?;
    cx.same("their bytes", x.as_dyn().to_bytes()?, [0, 1, 1, 1, 0])
}

fn reads_can_be_awaited(cx: &Context) -> Outcome {
    let mut x = Array::from_slice(&cx.device, &[1i16, -2, 3])?;
    let (doubled, last, signs) = ((&x * 2).to_vec_async(), x.slice(s![-1]).item_async(), x.less(0).to_vec_async());
    let unchanged = x.to_vec_async();
    x.set(s![1..], 0);
    let worker = std::thread::spawn(|| pollster::block_on(doubled));
    cx.equal("on another thread", worker.join().expect("the read does not panic")?, [2, -4, 6])?;
    cx.same("one element", pollster::block_on(last)?, 3)?;
    cx.equal("booleans", pollster::block_on(signs)?, [false, true, false])?;
    cx.equal("started before a write", pollster::block_on(unchanged)?, [1, -2, 3])
}

fn casts_convert_as_rust_does(cx: &Context) -> Outcome {
    let values = [-300.7f32, -0.0, 0.9, 255.5, 3e9, f32::NAN];
    let x = Array::from_slice(&cx.device, &values)?;
    let (integers, bytes, booleans) = (x.cast::<i32>(), x.as_dyn().astype(DType::U8)?, x.cast::<bool>());
    eval((&integers, &bytes, &booleans))?;
    cx.equal("to i32", integers, values.map(|value| value as i32))?;
    cx.equal("to u8", bytes.to_vec::<u8>()?, values.map(|value| value as u8))?;
    cx.equal("to bool", booleans, values.map(|value| value != 0.0))
}

fn arrays_move_between_devices(cx: &Context) -> Outcome {
    let (other, x) = (cx.fresh_device()?, Array::from_shape_slice(&cx.device, [2, 2], &[1u8, 2, 3, 4])?);
    let mut moved = x.t().to_device(&other)?;
    verify!(moved.device() == &other && moved.shape() == [2, 2], "the moved array is {moved:?} on {}", moved.device());
    cx.equal("its elements", &moved, [1, 3, 2, 4])?;
    cx.refuses(DynArray::concat([&x, &moved], 0), ErrorKind::Argument, &["to_device"])?;
    cx.refuses(x.as_dyn().gather(moved.as_dyn()), ErrorKind::Argument, &["to_device"])?;
    cx.panics(|| moved.set(s![..], &x), &["to_device"])
}

fn kernels_take_arrays(cx: &Context) -> Outcome {
    let kernel = cx.device.kernel(include_str!("accumulate.wgsl"), "main")?;
    let x = Array::from_shape_slice(&cx.device, [2, 2], &[1.0f32, 2.0, 3.0, 4.0])?;
    let mut y = x.clone();
    let earlier = &y * 10.0;
    cx.device.queue().launch(&kernel).bind("x", &x.t()).bind("y", &mut y).threads([4]).submit()?;
    cx.equal("the written array", &y, [2.0, 5.0, 5.0, 8.0])?;
    cx.equal("its former clone", &x, [1.0, 2.0, 3.0, 4.0])?;
    cx.equal("an expression from before", earlier, [10.0, 20.0, 30.0, 40.0])?;
    let wrong = cx.device.queue().launch(&kernel).bind("x", &x.cast::<i32>()).bind("y", &mut y).threads([4]).submit();
    cx.refuses(wrong, ErrorKind::Type, &["x", "i32", "f32"])
}

fn profiles_name_the_callers_lines(cx: &Context) -> Outcome {
    let mut x = Array::<f32>::linspace(&cx.device, 0, 1, 12)?.reshape([3, 4]);
    let (_, profile) = cx.device.profile(|| {
        x.set(s![1.., x.argmax_axis(1).slice(s![..1])], 2.0);
        let padded = x.tril(0).pad_with(1, Border::Wrap).tile(2).diff(1, 0);
        (padded.std_axis(0, 0.0), padded.cumulative_sum(Along::axis(1).exclusive())).scaled(2.0)
    })?;
    let lines: Vec<_> = profile.records.iter().flat_map(|record| record.work.lines()).collect();
    verify!(!lines.is_empty() && lines.iter().all(|line| line.file() == file!()), "the lines are {lines:?}");
    Ok(())
}

fn invalid_arguments_are_rejected(cx: &Context) -> Outcome {
    use ErrorKind::{Shape, Type};
    cx.refuses(Array::from_shape_slice(&cx.device, [2, 2], &[1, 2, 3]), Shape, &["[2, 2]", "4", "3"])?;
    cx.refuses(DynArray::from_bytes(&cx.device, DType::I32, 1, &[0; 6]), Shape, &["from_bytes", "1.5"])?;
    let x = DynArray::zeros(&cx.device, DType::Complex32, 2)?;
    cx.refuses(x.item(), Shape, &["item", "[2]"])?;
    cx.refuses(x.to_vec::<f32>(), Type, &["to_vec", "Complex32", "f32"])?;
    cx.refuses(x.astype(DType::F32), Type, &["astype", "imaginary"])?;
    cx.refuses(x.typed::<i32>(), Type, &["typed", "i32"])
}
