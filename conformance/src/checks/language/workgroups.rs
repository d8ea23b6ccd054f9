//! Cooperation between invocations: workgroup memory, barriers and atomics.

use std::ops::BitXor;

use super::probe::{self, WORKGROUP_SIZE};
use crate::prelude::*;

const PROBES: &str = include_str!("workgroups.wgsl");

pub fn checks(group: &mut Group) {
    group.add(workgroup_memory_starts_at_zero);
    group.add(barriers_order_workgroup_memory);
    group.add(barriers_order_storage);
    group.add(workgroup_memory_holds_flags);
    group.add(components_are_written_independently);
    group.add(buffers_and_workgroup_memory_are_passed_by_pointer);
    group.add(an_atomic_out_of_range_holds_zero);
    group.add(many_small_arrays_outlive_a_barrier);
    group.add(integer_atomics_match_the_host::<u32>);
    group.add(integer_atomics_match_the_host::<i32>);
    group.add(integer_atomics_match_the_host::<u64>).needs(Need::INT64_ATOMICS);
    group.add(integer_atomics_match_the_host::<i64>).needs(Need::INT64_ATOMICS);
    group.add(atomics_carry_values_between_workgroups).needs(Need::FORWARD_PROGRESS);
    group.add(float_atomics_match_the_host).needs(Need::F32_ATOMICS);
}

fn workgroup_memory_starts_at_zero(cx: &Context) -> Outcome {
    // Enough workgroups that a CPU's threads each run several.
    probe::check_outputs(cx, PROBES, "workgroup_memory_starts_at_zero", &vec![[0; 8]; 64 * WORKGROUP_SIZE], &|_, _| {
        vec![0, 0]
    })
}

fn barriers_order_workgroup_memory(cx: &Context) -> Outcome {
    let rows = probe::generate_rows(cx, 1000);
    probe::check_outputs(cx, PROBES, "barriers_order_workgroup_memory", &rows, &|i, _| {
        vec![rows[i - i % WORKGROUP_SIZE..=i].iter().map(|row| row[0]).sum()]
    })
}

fn barriers_order_storage(cx: &Context) -> Outcome {
    let rows = probe::generate_rows(cx, 1000);
    probe::check_outputs(cx, PROBES, "barriers_order_storage", &rows, &|i, row| vec![row[0], rows[i ^ 63][0]])
}

fn workgroup_memory_holds_flags(cx: &Context) -> Outcome {
    let rows = probe::generate_rows(cx, 100);
    probe::check_outputs(cx, PROBES, "workgroup_memory_holds_flags", &rows, &|i, _| {
        let (group, [_, a, b, c, ..]) = (&rows[i - i % WORKGROUP_SIZE..][..WORKGROUP_SIZE], rows[i ^ 63]);
        let any = group.iter().any(|row| row[0] < 4);
        let flags = [any, a < 50, b < 50, c < 50, b < 50, group[1][2] < 50, group[1][3] < 50];
        flags.map(u32::from).into_iter().chain([a]).collect()
    })
}

fn components_are_written_independently(cx: &Context) -> Outcome {
    let rows = probe::generate_rows(cx, 10);
    probe::check_outputs(cx, PROBES, "components_are_written_independently", &rows, &|i, _| {
        vec![rows[i - i % 4..][..4].iter().rev().fold(0, |sum, row| 10 * sum + row[0])]
    })
}

fn buffers_and_workgroup_memory_are_passed_by_pointer(cx: &Context) -> Outcome {
    let rows = probe::generate_rows(cx, 1000);
    probe::check_outputs(cx, PROBES, "buffers_and_workgroup_memory_are_passed_by_pointer", &rows, &|i, _| {
        vec![rows[i ^ 1][0], rows[i ^ 2][1], rows[i][1] + rows.len() as u32]
    })
}

/// Otherwise an out-of-range invocation that retries an exchange would never terminate.
fn an_atomic_out_of_range_holds_zero(cx: &Context) -> Outcome {
    probe::check_outputs(
        cx,
        PROBES,
        "an_atomic_out_of_range_holds_zero",
        &probe::generate_rows(cx, 2),
        &|_, [x, ..]| vec![0, 0, 0, (x == 0).into()],
    )
}

/// An OpenCL CPU device keeps all the arrays on one thread's stack, so the kernel must be rejected before the stack
/// overflows.
fn many_small_arrays_outlive_a_barrier(cx: &Context) -> Outcome {
    let invocations = cx.capabilities().limits.workgroup_invocations.min(cx.capabilities().limits.workgroup_size[0]);
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
        fn exchange(i: u32) -> u32 {{ var a: array<u32, 64>; a[x[i] % 64] = i; workgroupBarrier(); return a[i % 64]; }}
        @compute @workgroup_size({invocations})
        fn main(@builtin(local_invocation_index) i: u32) {{ x[i] = 0u{}; }}",
        " + exchange(i)".repeat(10)
    );
    let kernel = match cx.device.kernel(&source, "main") {
        Err(error) if cx.capabilities().cpu_like => {
            return cx.refuses(Err::<(), _>(error), ErrorKind::Limit, &["workgroup"]);
        }
        kernel => kernel?,
    };
    let mut x = Buffer::from_slice(&cx.device, &Vec::from_iter(0..invocations))?;
    cx.device.queue().launch(&kernel).bind("x", &mut x).workgroups([1]).submit()?;
    cx.equal("x", &x, Vec::from_iter((0..invocations).map(|i| 10 * i)))
}

fn integer_atomics_match_the_host<T: Value + bytemuck::Pod + Ord + Into<i128>>(cx: &Context) -> Outcome {
    let count = 8 * WORKGROUP_SIZE;
    let operands: Vec<T> = cx.random().bits(count);
    let truncate = |x: i128| T::from_pattern(x as u128);
    let first = operands[0].into();
    let source = format!("alias T = {};\n{}", std::any::type_name::<T>(), include_str!("atomics.wgsl"));
    let kernel = cx.device.kernel(&source, "main")?;
    let inputs = Buffer::from_slice(&cx.device, &operands)?;
    let mut cells = Buffer::from_slice(&cx.device, &[0, 0, first, first, -1, 0, 0, 0, 0].map(truncate))?;
    let mut tickets = Buffer::from_slice(&cx.device, &operands)?;
    let launch = cx.device.queue().launch(&kernel).bind("operands", &inputs).bind("cells", &mut cells);
    launch.bind("tickets", &mut tickets).threads([count]).submit()?;

    let fold = |start, step: fn(i128, i128) -> i128| truncate(operands.iter().map(|&x| x.into()).fold(start, step));
    let sum = fold(0, |sum, x| sum + x);
    let (and, or) = (fold(-1, |bits, x| bits & (x | 0x0f0f)), fold(0, |bits, x| bits | x & 0x0ff0));
    let expected = [sum, sum, fold(first, i128::min), fold(first, i128::max), and, or, fold(0, i128::bitxor), sum];
    let cells = cells.to_vec()?;
    cx.equal("add, subtract, min, max, and, or, xor, compare and exchange", &cells[..8], expected)?;
    let mut exchanged = [tickets.to_vec()?, vec![cells[8]]].concat();
    exchanged.sort();
    cx.equal("exchanged values, sorted", exchanged, (0..=count as i128).map(truncate).collect::<Vec<_>>())
}

fn atomics_carry_values_between_workgroups(cx: &Context) -> Outcome {
    let kernel = cx.device.kernel(include_str!("chain.wgsl"), "main")?;
    let (mut started, mut totals) = (Buffer::<u32>::zeros(&cx.device, 1)?, Buffer::<u32>::zeros(&cx.device, 500)?);
    let launch = cx.device.queue().launch(&kernel).bind("started", &mut started).bind("totals", &mut totals);
    launch.workgroups([500]).submit()?;
    cx.equal("running totals", &totals, (1..=500).map(|n| n * (n + 1) / 2).collect::<Vec<_>>())
}

fn float_atomics_match_the_host(cx: &Context) -> Outcome {
    let kernel = cx.device.kernel(include_str!("float_atomics.wgsl"), "main")?;
    let mut cells = Buffer::from_slice(&cx.device, &[1f32; 2 + 512])?;
    cx.device.queue().launch(&kernel).bind("cells", &mut cells).threads([512]).submit()?;
    cx.equal("cells", &cells, [&[1.0 + 511.0 * 256.0, -127.0][..], &[1.5; 512]].concat())
}
