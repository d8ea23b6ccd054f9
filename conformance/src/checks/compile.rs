//! Traced functions and their replays.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use triga::profile::Work;
use triga::s;

use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(replays_use_new_arguments);
    group.add(arguments_and_results_may_alias);
    group.add(updates_and_algorithms_replay);
    group.add(a_tiled_product_replays);
    group.add(replays_use_new_random_keys);
    group.add(a_constant_key_is_rejected);
    group.add(captured_expressions_are_evaluated_once);
    group.add(a_replay_reports_invalid_indices);
    group.add(a_profile_shows_each_kernel);
    group.add(a_trace_cannot_read_an_array);
    group.add(a_trace_rejects_evaluation_on_another_thread);
    group.add(a_scalar_retained_from_a_trace_is_constant);
}

fn apply_stencil(u: Array<i32>, weight: &Array<i32>, steps: usize) -> Array<i32> {
    (0..steps).fold(u, |u, _| u.roll(1, 0) * weight - u.roll(-1, 0))
}

fn replays_use_new_arguments(cx: &Context) -> Outcome {
    let trace_count = AtomicUsize::new(0);
    let steps = triga::compile(|u: Array<i32>, weight: Array<i32>| {
        trace_count.fetch_add(1, Relaxed);
        apply_stencil(u, &weight, 7)
    });
    let (mut results, mut compiled) = (Vec::new(), 0);
    for (call, len) in [30, 30, 17, 30, 30, 17].into_iter().enumerate() {
        let (mut expected, weight): (Vec<i32>, _) =
            ((0..len as i32).map(|i| i * i + call as i32).collect(), call as i32 - 2);
        let result = steps.call((&Array::from_slice(&cx.device, &expected)?, weight))?;
        for _ in 0..7 {
            expected = (0..len).map(|i| expected[(i + len - 1) % len] * weight - expected[(i + 1) % len]).collect();
        }
        results.push((result, expected));
        if call == 0 {
            compiled = cx.device.statistics().kernels_compiled;
        }
    }
    results
        .iter()
        .enumerate()
        .try_for_each(|(call, (actual, expected))| cx.equal(format_args!("call {call}"), actual, expected))?;
    cx.same("traces", trace_count.into_inner(), 2)?;
    cx.same("kernels compiled", cx.device.statistics().kernels_compiled, compiled)
}

fn arguments_and_results_may_alias(cx: &Context) -> Outcome {
    let (a, b) = (Array::from_slice(&cx.device, &[1, 2])?, Array::from_slice(&cx.device, &[10, 20])?);
    let inner = triga::compile(|x: Array<i32>| &x + &a);
    let outer = triga::compile(|(x, y): (Array<i32>, Array<i32>)| {
        let sum = inner.call(&(&x - &y))?;
        Ok((sum.clone(), sum, y))
    });
    outer.call(&(a.clone(), a.clone()))?;
    let (mut sum, alias, argument) = outer.call(&(b.clone(), &b * 3))?;
    sum.slice_mut(s![0]).assign(0);
    cx.equal("sum", &sum, [0, -38])?;
    cx.equal("its alias", &alias, [-19, -38])?;
    cx.equal("the argument", &argument, [30, 60])
}

fn updates_and_algorithms_replay(cx: &Context) -> Outcome {
    let squared = triga::compile(|mut x: Array<f32>| {
        x.slice_mut(s![0]).assign(1.0);
        let square = x.sort().reshape([2, 2]);
        square.matmul(&square)
    });
    for (values, expected) in
        [([9.0, 4.0, 3.0, 2.0], [7.0, 10.0, 15.0, 22.0]), ([9.0, 0.0, 5.0, 2.0], [2.0, 5.0, 10.0, 27.0])]
    {
        let x = Array::from_slice(&cx.device, &values)?;
        cx.equal("the result", squared.call(&x)?, expected)?;
        cx.equal("the argument", &x, values)?;
    }
    Ok(())
}

fn a_tiled_product_replays(cx: &Context) -> Outcome {
    let [rows, inner, columns] = [150, 70, 131];
    let product = triga::compile(|a: Array<f32>, b: Array<f32>| a.matmul(&b.t()));
    for call in 0..3 {
        let [a, b] = [rows, columns].map(|len| Vec::from_iter((0..len * inner).map(|i| ((i * i + call) % 7) as f32)));
        let dot = |i: usize| (0..inner).map(|k| a[i / columns * inner + k] * b[i % columns * inner + k]).sum::<f32>();
        let left = Array::from_shape_slice(&cx.device, [rows, inner], &a)?;
        let right = Array::from_shape_slice(&cx.device, [columns, inner], &b)?;
        let (actual, profile) = cx.device.profile(|| product.call((&left, &right)))?;
        cx.equal(format_args!("call {call}"), actual?, Vec::from_iter((0..rows * columns).map(dot)))?;
        let names = Vec::from_iter(profile.records.iter().map(|record| record.work.name()));
        verify!(names.iter().any(|name| name.contains("matmul")), "no tiled product is among {names:?}");
    }
    Ok(())
}

fn replays_use_new_random_keys(cx: &Context) -> Outcome {
    let device = &cx.device;
    let step = triga::compile(|x: Array<f32>, key: Array<i32>| Ok(x + Array::random_uniform(device, 5, &key)?));
    let zeros = Array::<f32>::zeros(device, 5)?;
    for key in [3, 4, -1] {
        let expected = Array::<f32>::random_uniform(device, 5, key as u64)?.to_vec()?;
        cx.equal(format_args!("key {key}"), step.call((&zeros, key))?, expected)?;
    }
    if cx.capabilities().supports(DType::U64) {
        let key = 5 << 40 | 6;
        let expected = Array::<u32>::random_integers(device, 5, .., key)?.to_vec()?;
        cx.equal(
            "a 64-bit key",
            Array::<u32>::random_integers(device, 5, .., Array::from_slice(device, &[key])?)?,
            expected,
        )?;
    }
    cx.refuses(
        Array::<f32>::random_normal(device, 5, Array::<u32>::zeros(device, 2)?),
        ErrorKind::Shape,
        &["key", "[2]"],
    )
}

fn a_constant_key_is_rejected(cx: &Context) -> Outcome {
    let (device, counter) = (&cx.device, AtomicU64::new(0));
    let next_key = || counter.fetch_add(1, Relaxed);
    let x = Array::<f32>::zeros(device, 5)?;
    let with_scalar_key = triga::compile(|x: Array<f32>| Ok(x + Array::random_normal(device, 5, next_key())?));
    cx.refuses(with_scalar_key.call(&x), ErrorKind::Argument, &["random_normal", "constant", "parameter"])?;
    let with_array_key = triga::compile(|x: Array<f32>| {
        let key = Array::from_slice(device, &[next_key() as u32])?;
        Ok(x + Array::random_normal(device, 5, key + 1)?)
    });
    cx.refuses(with_array_key.call(&x), ErrorKind::Argument, &["constant"])
}

fn captured_expressions_are_evaluated_once(cx: &Context) -> Outcome {
    let x = Array::from_slice(&cx.device, &[1, -2, 3])?;
    let weights = x.abs();
    let weighted = triga::compile(|y: Array<i32>| &weights * y);
    cx.equal("traced", weighted.call(&x)?, [1, -4, 9])?;
    let (replayed, profile) = cx.device.profile(|| weighted.call(&x))?;
    cx.equal("replayed", replayed?, [1, -4, 9])?;
    cx.same("kernels", Vec::from_iter(profile.records.iter().map(|record| record.work.name())), ["multiply"])
}

fn a_replay_reports_invalid_indices(cx: &Context) -> Outcome {
    let x = Array::from_slice(&cx.device, &[10, 20, 30])?;
    let take_element = triga::compile(|x: Array<i32>, index: Array<i32>| x.take(&index.reshape([1]), 0));
    let [first, invalid, valid] =
        [take_element.call((&x, 0))?, take_element.call((&x, 3))?, take_element.call((&x, -1))?];
    cx.equal("a valid index", &valid, [30])?;
    cx.refuses(invalid.to_vec(), ErrorKind::Index, &["index 3"])?;
    cx.equal("first", &first, [10])
}

fn a_profile_shows_each_kernel(cx: &Context) -> Outcome {
    let steps = triga::compile(|u: Array<i32>, weight: Array<i32>| apply_stencil(u, &weight, 7));
    let u = steps.call((&Array::from_slice(&cx.device, &[1, 2, 3])?, 1))?;
    let u = steps.call((&u, 1))?;
    let (_, profile) = cx.device.profile(|| steps.call((&u, 2)))?;
    cx.same("records", profile.records.iter().filter(|record| matches!(record.work, Work::Kernel { .. })).count(), 7)
}

fn a_trace_cannot_read_an_array(cx: &Context) -> Outcome {
    let normalize = triga::compile(|x: Array<f32>| Ok(&x / x.sum().item()?));
    let x = Array::from_slice(&cx.device, &[1.0f32, 3.0])?;
    cx.refuses(normalize.call(&x), ErrorKind::Argument, &["cannot read", "outside `compile`"])?;
    cx.equal("after the error", &x, [1.0, 3.0])
}

fn a_trace_rejects_evaluation_on_another_thread(cx: &Context) -> Outcome {
    let evaluate_on_thread = |x: Array<i32>| std::thread::spawn(move || x.eval().map(|()| x)).join().expect("no panic");
    let x = Array::from_slice(&cx.device, &[1, 2])?;
    let send_result = |x: Array<i32>| {
        let sum = &x + &x;
        sum.eval().and_then(|()| evaluate_on_thread(sum))
    };
    for result in [
        triga::compile(|x: Array<i32>| evaluate_on_thread(&x + &x)).call(&x),
        triga::compile(|_: Array<i32>, scalar: Array<i32>| evaluate_on_thread(scalar)).call((&x, 1)),
        triga::compile(send_result).call(&x),
    ] {
        cx.refuses(result, ErrorKind::Argument, &["another thread"])?;
    }
    let captured = &x + &x;
    let uses_captured = triga::compile(|y: Array<i32>| {
        captured.eval()?;
        Ok(y + evaluate_on_thread(captured.clone())?)
    });
    cx.equal("a captured array on another thread", evaluate_on_thread(uses_captured.call(&x)?)?, [3, 6])
}

fn a_scalar_retained_from_a_trace_is_constant(cx: &Context) -> Outcome {
    let (x, retained) = (Array::from_slice(&cx.device, &[1, 2])?, OnceLock::new());
    let add_first = |x: Array<i32>, scalar: Array<i32>| x + retained.get_or_init(|| scalar);
    triga::compile(add_first).call((&x, 10))?;
    let retraced = triga::compile(add_first);
    cx.equal("traced", retraced.call((&x, 20))?, [11, 12])?;
    cx.equal("replayed", retraced.call((&x, 30))?, [11, 12])
}
