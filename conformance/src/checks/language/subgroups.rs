//! Subgroup operations, with all lanes active and under divergence.

use super::probe::{self, Row};
use crate::prelude::*;

/// Computes a probe's expected outputs from its invocation index and the rows of its subgroup.
type Expected = fn(usize, &[Row]) -> Vec<u32>;

pub fn checks(group: &mut Group) {
    let probes: [(_, Expected); 5] = [
        ("subgroups_reduce_and_scan", reduce_and_scan),
        ("subgroups_exchange_values", exchange_values),
        ("subgroups_follow_branches", follow_branches),
        ("subgroups_follow_loops", follow_loops),
        ("subgroup_results_outlive_loops", outlive_loops),
    ];
    for (name, expected) in probes {
        group.add_as(name, move |cx| run_subgroup_probe(cx, name, expected)).needs(Need::SUBGROUPS);
    }
    group.add(subgroup_builtins_are_correct).needs(Need::SUBGROUPS);
}

fn get_subgroup_size(cx: &Context) -> usize {
    cx.capabilities().subgroup_size.expect("the check needs subgroups") as usize
}

fn run_subgroup_probe(cx: &Context, name: &str, expected: Expected) -> Outcome {
    let (rows, size) = (probe::generate_rows(cx, 8), get_subgroup_size(cx).min(probe::WORKGROUP_SIZE));
    probe::check_outputs(cx, include_str!("subgroups.wgsl"), name, &rows, &|i, _| {
        expected(i, &rows[i - i % size..][..size])
    })
}

fn get_first_column(rows: &[Row]) -> Vec<u32> {
    rows.iter().map(|row| row[0]).collect()
}

fn reduce_and_scan(invocation: usize, rows: &[Row]) -> Vec<u32> {
    let (x, lane) = (get_first_column(rows), invocation % rows.len());
    let ranges = [&x[..], &x[..=lane], &x[..lane]];
    let sums = ranges.map(|x| x.iter().sum());
    let products = ranges.map(|x| x.iter().fold(1, |product: u32, x| product.wrapping_mul(x | 1)));
    let [min, max] = [x.iter().min(), x.iter().max()].map(|x| x.map_or(0, |x| x.wrapping_sub(4)));
    let or = (0..x.len()).fold(0, |bits, i| bits | 1 << ((invocation - lane + i) % 7));
    let (xor, votes) =
        (x.iter().fold(0, |bits, x| bits ^ x), u32::from(!x.contains(&0)) + 2 * u32::from(x.contains(&7)));
    [&sums[..], &products, &[min, max, !or, or, xor, votes, sums[0], sums[2], max]].concat()
}

fn exchange_values(invocation: usize, rows: &[Row]) -> Vec<u32> {
    let (x, lane) = (get_first_column(rows), invocation % rows.len());
    let or_zero = |lane: usize| x.get(lane).copied().unwrap_or(0);
    let shuffled = [x[rows[lane][1] as usize % x.len()], x[lane ^ 3], or_zero(lane.wrapping_sub(2)), or_zero(lane + 1)];
    let quads = [x[lane & !3 | 2], x[lane ^ 1] + 10 * x[lane ^ 2] + 100 * x[lane ^ 3]];
    let ballot = x.iter().take(32).rev().fold(0, |bits, &x| bits << 1 | u32::from(x < 4));
    [&[x[3], x[0]][..], &shuffled, &quads, &[ballot]].concat()
}

fn follow_branches(invocation: usize, rows: &[Row]) -> Vec<u32> {
    let (all, lane) = (get_first_column(rows), invocation % rows.len());
    let sum = |x: &[u32], is_active: fn(u32) -> bool| x.iter().copied().filter(|&x| is_active(x)).sum();
    let count_except = |absent| all.iter().filter(|&&x| x != absent).count() as u32;
    let x = all[lane];
    let branch = if x < 3 { sum(&all, |x| x < 3) } else { sum(&all[..lane], |x| x >= 3) };
    let clause = match x {
        1 | 2 => (invocation - lane + all.iter().take_while(|x| !matches!(x, 1 | 2)).count()) as u32,
        5 => 0,
        _ => sum(&all[..=lane], |x| !matches!(x, 1 | 2 | 5)),
    };
    let elected = all.iter().position(|&x| x > 3) == Some(lane);
    let mut outputs = vec![branch, clause, elected.into(), if x == 4 { 0 } else { count_except(4) }, all.len() as u32];
    outputs.extend((x != 6).then(|| count_except(6)));
    outputs
}

fn follow_loops(invocation: usize, rows: &[Row]) -> Vec<u32> {
    let in_continuing = |row: &Row, i: u32| i < row[0] && i <= row[2];
    let in_body = |row: &Row, i: u32| in_continuing(row, i) && i != row[1];
    let total = |runs: &dyn Fn(&Row, u32) -> bool| {
        let iterations = (0..8).filter(|&i| runs(&rows[invocation % rows.len()], i));
        iterations.map(|i| rows.iter().filter(|row| runs(row, i)).count() as u32).sum()
    };
    vec![total(&in_body), total(&in_continuing), rows.len() as u32]
}

fn outlive_loops(invocation: usize, rows: &[Row]) -> Vec<u32> {
    let (all, lane) = (get_first_column(rows), invocation % rows.len());
    let remaining = || all.iter().copied().filter(|&x| x <= all[lane]);
    let count = remaining().count() as u32;
    let ballot = all.iter().take(32).rev().fold(0, |bits, &x| bits << 1 | u32::from(x <= all[lane]));
    vec![count, ballot, remaining().sum(), remaining().next().unwrap_or(0)]
}

fn subgroup_builtins_are_correct(cx: &Context) -> Outcome {
    let kernel = cx.device.kernel(include_str!("subgroup_inputs.wgsl"), "main")?;
    let mut outputs = Buffer::from_slice(&cx.device, &[0u32; 5 * 67])?;
    cx.device.queue().launch(&kernel).bind("outputs", &mut outputs).threads([67]).submit()?;
    let size = get_subgroup_size(cx) as u32;
    let expected =
        (0..67).flat_map(|i| [size, i % size, i / size, 67u32.div_ceil(size), size.min(67 - i / size * size)]);
    cx.equal("size, lane, subgroup, subgroups and lanes present", &outputs, expected.collect::<Vec<_>>())
}
