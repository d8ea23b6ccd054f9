//! Loops that never evaluate give correct results, in bounded memory and with a fixed set of kernels.

use triga::{NewAxis, s};

use crate::prelude::*;

const STEPS: usize = 100_000;

pub fn checks(group: &mut Group) {
    group.add(a_stencil_loop_without_eval_is_bounded);
    group.add(a_sum_loop_without_eval_is_bounded);
    group.add(retained_operands_are_released);
    group.add(memory_retained_by_a_view_forces_no_evaluation);
    group.add(pairwise_broadcasts_are_never_materialized);
    group.add(algorithms_compute_only_the_part_they_read);
    group.add(nested_short_sums_are_planned_in_parts);
}

/// Calls `step` `steps` times. After the first tenth, no kernel may be compiled and the pool may not grow.
fn check_steady_state(cx: &Context, steps: usize, mut step: impl FnMut(usize) -> Outcome) -> Outcome {
    (0..steps / 10).try_for_each(&mut step)?;
    let after_warmup = cx.device.statistics();
    (steps / 10..steps).try_for_each(&mut step)?;
    let at_end = cx.device.statistics();
    cx.same("kernels compiled", at_end.kernels_compiled, after_warmup.kernels_compiled)?;
    verify!(
        at_end.pool.peak <= after_warmup.pool.peak,
        "the pool grew from {:?} to {:?}",
        after_warmup.pool,
        at_end.pool
    );
    Ok(())
}

fn a_stencil_loop_without_eval_is_bounded(cx: &Context) -> Outcome {
    let mut expected: Vec<u32> = cx.random().bits(24);
    let mut u = Array::from_slice(&cx.device, &expected)?;
    let before = cx.device.statistics().kernels_compiled;
    check_steady_state(cx, STEPS, |_| {
        u = u.roll(1, 0) * 3 + u.roll(-1, 0) - &u;
        expected = (0..24)
            .map(|i| {
                expected[(i + 23) % 24].wrapping_mul(3).wrapping_add(expected[(i + 1) % 24]).wrapping_sub(expected[i])
            })
            .collect();
        Ok(())
    })?;
    cx.equal("u", &u, expected)?;
    let kernels = cx.device.statistics().kernels_compiled - before;
    verify!(kernels <= 1, "the steps compiled {kernels} kernels");
    Ok(())
}

fn a_sum_loop_without_eval_is_bounded(cx: &Context) -> Outcome {
    let x = Array::from_slice(&cx.device, &[1u32, 2, 3])?;
    let mut total = x.zeros_like();
    check_steady_state(cx, STEPS, |step| {
        total += &x * step as u32;
        Ok(())
    })?;
    cx.equal("total", &total, [1, 2, 3].map(|x| (x * STEPS * (STEPS - 1) / 2) as u32))
}

fn retained_operands_are_released(cx: &Context) -> Outcome {
    const BYTES: u64 = 8 << 20;
    let ones = vec![1u32; BYTES as usize / 4];
    let before = cx.device.statistics().pool.in_use;
    let mut total = Array::from_slice(&cx.device, &ones)?;
    for _ in 0..20 {
        total += Array::from_slice(&cx.device, &ones)?;
        let retained = cx.device.statistics().pool.in_use - before;
        verify!(retained <= 10 * BYTES, "a sum of arrays of {BYTES} bytes retains {retained} bytes");
    }
    cx.equal("total", total.slice(s![-2..]), [21, 21])
}

fn memory_retained_by_a_view_forces_no_evaluation(cx: &Context) -> Outcome {
    let column = {
        let large = Array::<u32>::iota(&cx.device, [5, 1 << 22])?;
        large.eval()?;
        large.slice(s![.., 1])
    };
    let launches = cx.device.statistics().launches;
    let result = &column * 2 + 1;
    cx.same("launches", cx.device.statistics().launches, launches)?;
    cx.equal("result", result, [0, 1, 2, 3, 4].map(|row| (row << 23) + 3))
}

fn pairwise_broadcasts_are_never_materialized(cx: &Context) -> Outcome {
    const BODIES: usize = 600;
    let device = cx.fresh_device()?;
    let mut expected: Vec<u32> = cx.random().bits(BODIES);
    let mut x = Array::from_slice(&device, &expected)?;
    for _ in 0..5 {
        // A step is longer than half of the auto-evaluation depth, so some auto-evaluations occur inside one.
        let differences = x.slice(s![.., NewAxis]) ^ x.slice(s![NewAxis, ..]);
        x = (0..55).fold(differences, |pairs, _| pairs + 1).sum_axis(1);
        expected = expected
            .iter()
            .map(|a| expected.iter().fold(0u32, |sum, b| sum.wrapping_add((a ^ b).wrapping_add(55))))
            .collect();
    }
    cx.equal("x", &x, expected)?;
    let peak = device.statistics().pool.peak;
    verify!(peak < (BODIES * BODIES) as u64, "{BODIES} bodies used {peak} bytes");
    Ok(())
}

fn algorithms_compute_only_the_part_they_read(cx: &Context) -> Outcome {
    let ramp = Array::from_slice(&cx.device, &Vec::from_iter((0..4096).map(|index| index as f32)))?;
    let sums = ramp.slice(s![.., NewAxis]) + &ramp;
    let before = cx.device.statistics().pool.in_use;
    let product = sums.slice(s![..20, ..20]).matmul(&Array::eye(&cx.device, [20, 20], 0)?);
    cx.equal("a submatrix", product, Vec::from_iter((0..400).map(|index| (index / 20 + index % 20) as f32)))?;
    cx.equal("a column", ramp.searchsorted(&sums.slice(s![..3, 7]), Side::Left), [7, 8, 9])?;
    let retained = cx.device.statistics().pool.in_use.saturating_sub(before);
    verify!(retained < 1 << 20, "reading a few of {} elements allocated {retained} bytes", sums.len());
    Ok(())
}

fn nested_short_sums_are_planned_in_parts(cx: &Context) -> Outcome {
    // Unrolled into one kernel, `total` would have 2^26 terms to plan.
    let total = (0..13).fold(Array::<u32>::ones(&cx.device, [4; 13])?, |terms, _| terms.sum_axis(0));
    cx.equal("total", total, [1 << 26])
}
