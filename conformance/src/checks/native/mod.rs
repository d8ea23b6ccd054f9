//! Kernels in a backend's own language.

use crate::adopted::make_ramp;
use crate::prelude::*;

pub fn checks(group: &mut Group) {
    let mut add =
        |name, body: fn(&Context, &str) -> Outcome| _ = group.add_as(name, move |cx| run_with_source(cx, body));
    add("kernels_take_buffers_and_values", kernels_take_buffers_and_values);
    add("compile_errors_name_their_cause", compile_errors_name_their_cause);
}

/// Runs `body` with the kernel `scale` in the device's native language. A device without one must return `Unsupported`.
fn run_with_source(cx: &Context, body: fn(&Context, &str) -> Outcome) -> Outcome {
    match cx.device.info().backend {
        "cuda" => body(cx, include_str!("scale.cu")),
        "opencl" => body(cx, include_str!("scale.cl")),
        _ => cx.refuses(cx.device.native_kernel("", "scale"), ErrorKind::Unsupported, &["native"]),
    }
}

fn kernels_take_buffers_and_values(cx: &Context, source: &str) -> Outcome {
    let (device, count) = (&cx.device, 1000);
    let scale = device.native_kernel(source, "scale")?;
    let (input, mut output) =
        (Buffer::from_slice(device, &make_ramp(0.0, count + 3))?, Buffer::<f32>::zeros(device, count + 1)?);
    for (skip, factor) in [(3u8, 2.0f32), (0, -0.5)] {
        let launch = device.queue().launch_native(&scale, [64]).buffer(&mut output).buffer(&input);
        let start = std::time::Instant::now();
        // SAFETY: the arguments match, and the buffers hold `count` elements after `skip`.
        let event = unsafe { launch.value(skip).value(factor).value(count as u64).threads([count]).submit_timed() }?;
        let (duration, wall) = (event.duration()?, start.elapsed());
        verify!(!duration.is_zero() && duration <= wall, "the kernel took {duration:?} of {wall:?}");
        let expected: Vec<_> = make_ramp(skip.into(), count).iter().map(|value| factor * value).chain([0.0]).collect();
        cx.equal(format_args!("scaled by {factor}"), &output, expected)?;
    }
    Ok(())
}

fn compile_errors_name_their_cause(cx: &Context, source: &str) -> Outcome {
    let misspelt = source.replace("factor * ", "fcator * ");
    cx.refuses(cx.device.native_kernel(&misspelt, "scale"), ErrorKind::Compile, &["`scale`", "fcator", "3"])?;
    cx.refuses(cx.device.native_kernel(source, "shift"), ErrorKind::Compile, &["no kernel `shift`"])
}
