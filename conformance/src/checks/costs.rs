//! Costs grow with the work, and not with the arrays that it touches. Each check counts at one size and at ten times it.

use triga::{plan_statistics, s};

use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(small_results_release_their_sources);
    group.add(an_update_from_a_named_slice_copies_nothing);
    group.add(a_swap_copies_nothing);
    group.add(new_offsets_and_extents_reuse_plans);
    group.add(irregular_loops_compile_a_bounded_set_of_kernels);
}

/// The counters of a fresh device after a workload.
#[derive(Debug)]
struct Costs {
    peak_bytes: u64,
    launches: u64,
    kernels: u64,
    plans: u64,
}

/// Runs `workload` with `size`, and with ten times `size`.
fn measure_costs(cx: &Context, size: usize, workload: impl Fn(&Device, usize) -> Outcome) -> Outcome<[Costs; 2]> {
    let measure = |size| -> Outcome<Costs> {
        let device = cx.fresh_device()?;
        workload(&device, size)?;
        let (statistics, plans) = (device.statistics(), plan_statistics(&device).created);
        let (launches, kernels) = (statistics.launches, statistics.kernels_compiled);
        Ok(Costs { peak_bytes: statistics.pool.peak, launches, kernels, plans })
    };
    Ok([measure(size)?, measure(10 * size)?])
}

fn small_results_release_their_sources(cx: &Context) -> Outcome {
    const EXTENT: usize = 512;
    const BYTES: u64 = (4 * EXTENT * EXTENT) as u64;
    type Summary = (fn(&Array<u32>) -> Array<u32>, usize);
    let summaries: [Summary; 2] = [(|u| u.sum(), EXTENT * EXTENT), (|u| u.slice(s![100, 100]), 1)];
    for (summarize, term_count) in summaries {
        let costs = measure_costs(cx, 10, |device, step_count| {
            let (mut u, mut history) = (Array::<u32>::zeros(device, [EXTENT, EXTENT])?, Vec::new());
            for _ in 0..step_count {
                u = &u + 1;
                u.eval()?;
                history.push(summarize(&u));
            }
            cx.equal(
                "history",
                Array::stack(&history, 0),
                Vec::from_iter((1..=step_count).map(|step| (step * term_count) as u32)),
            )
        })?;
        verify!(costs.iter().all(|costs| costs.peak_bytes <= 5 * BYTES), "arrays of {BYTES} bytes cost {costs:?}");
    }
    Ok(())
}

/// Requires `update` to launch as much on a matrix of ten times the rows, and never to allocate a second matrix.
fn check_update_in_place(cx: &Context, update: impl Fn(&mut Array<u32>) -> Outcome) -> Outcome {
    const ROWS: usize = 256;
    const ROW_BYTES: u64 = 1024;
    let costs = measure_costs(cx, ROWS, |device, row_count| {
        let mut matrix = Array::<u32>::iota(device, [row_count, ROW_BYTES as usize / 4])?;
        matrix.eval()?;
        update(&mut matrix)
    })?;
    cx.same("launches", costs[1].launches, costs[0].launches)?;
    for (costs, row_count) in costs.iter().zip([ROWS, 10 * ROWS]) {
        let bytes = row_count as u64 * ROW_BYTES;
        verify!(costs.peak_bytes < 2 * bytes, "updates of {bytes} bytes cost {costs:?}");
    }
    Ok(())
}

fn an_update_from_a_named_slice_copies_nothing(cx: &Context) -> Outcome {
    check_update_in_place(cx, |matrix| {
        for row in 1..20 {
            let (previous, current) = (matrix.slice(s![row - 1]), matrix.slice(s![row]));
            matrix.set(s![row], &current + &previous * 2);
            matrix.eval()?;
            cx.equal("the named slice", current.slice(s![0]), [256 * row as u32])?;
        }
        cx.equal("column 0", matrix.slice(s![..4, 0]), [0, 256, 1024, 2816])
    })
}

fn a_swap_copies_nothing(cx: &Context) -> Outcome {
    check_update_in_place(cx, |matrix| {
        for row in 0..20 {
            let (first, second) = (matrix.slice(s![row, 0]), matrix.slice(s![row + 1, 0]));
            matrix.set(s![row, 0], second);
            matrix.set(s![row + 1, 0], first);
        }
        cx.equal("column 0", matrix.slice(s![18..22, 0]), [19 * 256, 20 * 256, 0, 21 * 256])
    })
}

fn new_offsets_and_extents_reuse_plans(cx: &Context) -> Outcome {
    let [few, many] = measure_costs(cx, 40, |device, row_count| {
        let mut matrix = Array::<u32>::ones(device, [row_count, 3])?;
        for row in 0..row_count {
            matrix.set(s![row, ..], matrix.slice(s![row, ..]) * 2 + 1);
        }
        cx.equal("the matrix", &matrix, vec![3; 3 * row_count])
    })?;
    cx.same("plans for new offsets", many.plans, few.plans)?;

    let [few, many] = measure_costs(cx, 40, |device, row_count| {
        let mut matrix = Array::<u32>::ones(device, [row_count, 3])?;
        for row in 0..row_count {
            let product = matrix.slice(s![..row, 1]).matmul(&matrix.slice(s![..row, 2]));
            matrix.set(s![row, 0], matrix.slice(s![row, 0]) + product);
        }
        cx.equal("column 0", matrix.slice(s![.., 0]), Vec::from_iter(1..=row_count as u32))
    })?;
    verify!(many.plans <= 2 * few.plans, "new extents cost {few:?}, and ten times as many {many:?}");
    Ok(())
}

fn irregular_loops_compile_a_bounded_set_of_kernels(cx: &Context) -> Outcome {
    let [few, many] = measure_costs(cx, 10_000, |device, step_count| {
        let (mut x, mut expected) = (Array::from_slice(device, &[1u32])?, 1u32);
        for choice in cx.random().bits::<u32>(step_count) {
            (x, expected) = match choice % 3 {
                0 => (x + choice, expected.wrapping_add(choice)),
                1 => (x * (choice | 1), expected.wrapping_mul(choice | 1)),
                _ => (x ^ choice, expected ^ choice),
            };
        }
        cx.equal("x", x, [expected])
    })?;
    verify!(many.kernels <= 2 * few.kernels, "random operations cost {few:?}, and ten times as many {many:?}");
    Ok(())
}
