//! The safe launch API: arguments, grids and errors.

use bytemuck::{Pod, Zeroable};

use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(values_are_set_by_name);
    group.add(a_uniform_is_set_or_bound);
    group.add(out_of_range_reads_give_zero_and_writes_are_dropped);
    group.add(empty_buffers_and_grids_work);
    group.add(structs_and_bytes_are_bound);
    group.add(a_grid_beyond_the_drivers_limit_runs);
    group.add(invalid_arguments_are_rejected);
    group.add(another_devices_handles_are_rejected);
    group.add(a_kernel_is_compiled_once);
    group.add(a_kernel_is_generic::<f32>);
    group.add(a_kernel_is_generic::<f64>).needs(DType::F64);
}

const SOURCE: &str = include_str!("launch.wgsl");

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Window {
    first: u32,
    gain: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Particle {
    position: [f32; 3],
    id: u32,
}

/// Builds a launch that computes `y = 3 x` if `window.gain` is 1.
fn build_triple_launch<'a>(
    queue: &'a Queue,
    scale: &'a Kernel,
    x: &'a Buffer<f32>,
    y: &'a mut Buffer<f32>,
) -> LaunchBuilder<'a> {
    queue.launch(scale).bind("x", x).bind("also", x).bind("y", y).set("factor", 2.0f32).set("offset", [0.0f32; 2])
}

fn values_are_set_by_name(cx: &Context) -> Outcome {
    let (device, scale) = (&cx.device, cx.device.kernel(SOURCE, "scale")?);
    let (x, also) = (Buffer::from_slice(device, &[1.0f32, 2.0, 3.0])?, Buffer::from_slice(device, &[0.5f32; 3])?);
    let (mut y, other) = (Buffer::<f32>::zeros(device, 3)?, Buffer::<u32>::zeros(device, 1)?);
    let launch = device.queue().launch(&scale).threads([3]).bind("y", &mut y).bind("also", &also).bind("x", &x);
    let launch = launch.set("shift.offset", [100.0f32, 200.0]).set("factor", 10.0f32);
    // `bytes` belongs to another entry point and is ignored, so one argument list can serve a whole shader.
    launch.set("gain", 2.0f32).set("window.first", 0u32).bind("bytes", &other).submit()?;
    cx.equal("y", &y, [121.0, 241.0, 161.0])
}

fn a_uniform_is_set_or_bound(cx: &Context) -> Outcome {
    let (device, scale) = (&cx.device, cx.device.kernel(SOURCE, "scale")?);
    let x = Buffer::from_slice(device, &[1.0f32, 2.0, 3.0])?;
    let mut outputs = Vec::new();
    // Each launch keeps its own value, though they share a pooled buffer and perhaps a batch.
    for gain in 1..=4 {
        let (window, mut y) = (Window { first: 1, gain: gain as f32 }, Buffer::zeros(device, 2)?);
        let bound = Buffer::from_slice(device, &[window])?;
        let launch = build_triple_launch(device.queue(), &scale, &x, &mut y).threads([2]);
        if gain == 4 { launch.bind("window", &bound) } else { launch.set("window", window) }.submit()?;
        outputs.push((window.gain, y));
    }
    outputs.iter().try_for_each(|(gain, y)| cx.equal(format_args!("gain {gain}"), y, [6.0 * gain, 9.0 * gain]))
}

fn out_of_range_reads_give_zero_and_writes_are_dropped(cx: &Context) -> Outcome {
    let (device, scale) = (&cx.device, cx.device.kernel(SOURCE, "scale")?);
    // The pool reuses this block, so the memory past the logical length is not zero.
    drop(Buffer::from_slice(device, &[7.0f32; 64])?);
    let (x, mut y) = (Buffer::from_slice(device, &[1.0f32, 2.0, 3.0])?, Buffer::from_slice(device, &[9.0f32; 5])?);
    for (first, expected) in
        [(0, [3.0, 6.0, 9.0, 0.0, 0.0]), (1 << 30, [0.0; 5]), (u32::MAX, [0.0, 3.0, 6.0, 9.0, 0.0])]
    {
        let launch = build_triple_launch(device.queue(), &scale, &x, &mut y).set("window", Window { first, gain: 1.0 });
        match launch.threads([1000]).submit().and_then(|_| y.to_vec()) {
            // A device in checking mode reports the out-of-range access as an error.
            Err(error) if error.kind() == ErrorKind::Check => {
                return cx.refuses::<()>(Err(error), ErrorKind::Check, &["`scale`"]);
            }
            values => cx.equal(format_args!("reading from {first}"), values?, expected)?,
        }
    }
    let (mut empty, window) = (Buffer::zeros(device, 0)?, Window { first: 0, gain: 1.0 });
    build_triple_launch(device.queue(), &scale, &x, &mut empty).set("window", window).threads([5]).submit()?;
    build_triple_launch(device.queue(), &scale, &empty, &mut y).set("window", window).threads([5]).submit()?;
    cx.equal("reading an empty buffer", &y, [0.0; 5])
}

fn empty_buffers_and_grids_work(cx: &Context) -> Outcome {
    let (device, scale) = (&cx.device, cx.device.kernel(SOURCE, "scale")?);
    let (mut empty, mut y) = (Buffer::zeros(device, 0)?, Buffer::from_slice(device, &[9.0f32; 2])?);
    let window = Window { first: 0, gain: 1.0 };
    build_triple_launch(device.queue(), &scale, &empty, &mut y)
        .set("window", window)
        .threads([5, 0])
        .submit_timed()?
        .duration()?;
    cx.equal("after an empty grid", &y, [9.0; 2])?;
    build_triple_launch(device.queue(), &scale, &y, &mut empty).set("window", window).threads([0]).submit()?.wait()?;
    cx.equal("an empty buffer", &empty, [])
}

fn structs_and_bytes_are_bound(cx: &Context) -> Outcome {
    let (device, tag) = (&cx.device, cx.device.kernel(SOURCE, "tag")?);
    let particle = |index: u8, z, id| Particle { position: [index.into(), -1.0, z], id };
    let mut particles = Buffer::from_slice(device, &[0, 1, 2, 3].map(|index| particle(index, 0.5, 100)))?;
    let (bytes, mut lengths) = (Buffer::from_slice(device, &[5u8, 6, 7, 8, 9])?, Buffer::<u32>::zeros(device, 2)?);
    let launch = device.queue().launch(&tag).bind("particles", &mut particles).bind("bytes", &bytes);
    launch.bind("lengths", &mut lengths).workgroups([1]).submit()?;
    cx.same(
        "particles",
        particles.to_vec()?,
        [0, 1, 2, 3].map(|index| particle(index, index.into(), 105 + u32::from(index))),
    )?;
    cx.equal("lengths", &lengths, [4, 2])?;

    let (mut unpadded, mut short) = (Buffer::<[f32; 3]>::zeros(device, 4)?, Buffer::<u32>::zeros(device, 1)?);
    let launch = || device.queue().launch(&tag).workgroups([1]);
    cx.refuses(launch().bind("particles", &mut unpadded).submit(), ErrorKind::Type, &["`particles", "16", "12"])?;
    cx.refuses(launch().bind("lengths", &mut short).submit(), ErrorKind::Argument, &["`lengths", "8 bytes", "has 4"])
}

fn a_grid_beyond_the_drivers_limit_runs(cx: &Context) -> Outcome {
    let (device, visit) = (&cx.device, cx.device.kernel(SOURCE, "visit")?);
    for grid in [[70_000, 1, 1], [1, 70_000, 1], [1, 1, 70_000], [3, 5, 7]] {
        let count = 2 * grid.iter().product::<usize>();
        let mut visits = Buffer::<u32>::zeros(device, count)?;
        device.queue().launch(&visit).bind("visits", &mut visits).workgroups(grid).submit()?;
        cx.equal(format_args!("visits in {grid:?}"), &visits, vec![1; count])?;
    }
    Ok(())
}

fn invalid_arguments_are_rejected(cx: &Context) -> Outcome {
    use ErrorKind::{Argument, Limit, Type};
    let (device, queue, scale) = (&cx.device, cx.device.queue(), cx.device.kernel(SOURCE, "scale")?);
    let (x, integers) = (Buffer::from_slice(device, &[1.0f32; 64])?, Buffer::<i32>::zeros(device, 64)?);
    let (mut y, window) = (Buffer::from_slice(device, &[9.0f32; 64])?, Window { first: 0, gain: 1.0 });
    let launch = || queue.launch(&scale).threads([64]);
    let launches = device.statistics().launches;
    for (launch, kind, words) in [
        (launch().bind("z", &x), Argument, &["`scale`", "`z`", "`x`", "`y`"][..]),
        (launch().set("fcator", 1.0f32), Argument, &["`fcator`", "`shift.factor`"]),
        (launch().bind("x", &integers), Type, &["`x`", "array<f32>", "i32"]),
        (launch().bind("y", &x), Argument, &["`y`", "read_write", "&mut"]),
        (launch().bind("x", &x).bind("x", &x), Argument, &["`x`", "twice"]),
        (launch().bind("factor", &x), Argument, &["`factor`", ".set"]),
        (launch().set("x", 1.0f32), Argument, &["`x`", ".bind"]),
        (launch().set("factor", 1.0f64), Type, &["`shift.factor`", "f32", "f64"]),
        (launch().set("first", 1), Type, &["`window.first`", "u32", "i32"]),
        (launch().set("offset", [0.0f32; 3]), Type, &["`shift.offset", "8 bytes", "12"]),
        (launch().set("window", window).set("gain", 1.0f32), Argument, &["`window.gain`", "twice"]),
        (launch(), Argument, &["missing"]),
    ] {
        cx.refuses(launch.submit(), kind, words)?;
    }
    let partial = build_triple_launch(queue, &scale, &x, &mut y).set("gain", 1.0f32).threads([64]);
    cx.refuses(partial.submit(), Argument, &["`window.first: u32`", "missing"])?;
    cx.refuses(build_triple_launch(queue, &scale, &x, &mut y).set("window", window).submit(), Argument, &["threads"])?;
    let oversized = build_triple_launch(queue, &scale, &x, &mut y).set("window", window).threads([(1 << 32) + 1]);
    cx.refuses(oversized.submit(), Limit, &["4294967297", "32-bit"])?;
    cx.same("launches", device.statistics().launches, launches)?;
    cx.equal("y", &y, [9.0; 64])
}

fn another_devices_handles_are_rejected(cx: &Context) -> Outcome {
    let (other, scale) = (cx.fresh_device()?, cx.device.kernel(SOURCE, "scale")?);
    let (mut foreign, mut local) = (Buffer::<f32>::zeros(&other, 4)?, Buffer::<f32>::zeros(&cx.device, 4)?);
    let (queue, host) = (cx.device.queue(), HostBuffer::zeros(&other, 4)?);
    for result in [
        other.queue().launch(&scale).submit(),
        queue.launch(&scale).bind("x", &foreign).submit(),
        queue.copy(&foreign, &mut local).submit(),
        queue.fill(&mut foreign, 1.0).submit(),
        queue.upload(&host, &mut local).submit(),
    ] {
        cx.refuses(result, ErrorKind::Argument, &["another device"])?;
    }
    Ok(())
}

fn a_kernel_is_compiled_once(cx: &Context) -> Outcome {
    let device = cx.fresh_device()?;
    let kernels = std::thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(|| device.kernel(SOURCE, "visit")));
        threads.into_iter().map(|thread| thread.join().expect("compiling does not panic")).collect::<Result<Vec<_>>>()
    })?;
    verify!(kernels.iter().all(|kernel| *kernel == kernels[0]), "the threads received different kernels");
    cx.refuses(device.kernel(SOURCE, "main"), ErrorKind::Compile, &["`main`", "`scale`"])?;
    cx.same("kernels compiled", device.statistics().kernels_compiled, 1)
}

fn a_kernel_is_generic<T: Element + Value + Pod>(cx: &Context) -> Outcome {
    let source = include_wgsl!("generic.wgsl").with_type::<T>("T").constant("RUN", 3).constant("WIDTH", 2);
    let (device, kernel) = (&cx.device, cx.device.kernel(source, "main")?);
    cx.same(
        "name and size",
        (kernel.name(), kernel.workgroup_size()),
        (&*format!("generic<{}>", T::DTYPE), [2, 1, 1]),
    )?;
    let values = Buffer::from_slice(device, &[1, 1, 0, 2, 3, 4].map(T::from_integer))?;
    let mut roots = Buffer::<T>::zeros(device, 2)?;
    device.queue().launch(&kernel).bind("values", &values).bind("roots", &mut roots).threads([2]).submit()?;
    cx.within_ulp("roots", &roots, [2f64.sqrt(), 3.0], 1.0).map(drop)
}
