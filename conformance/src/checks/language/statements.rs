//! Control flow, variables, pointers and values, in one invocation at a time.

use half::f16;

use super::probe::{self, Row};
use crate::prelude::*;

const PROBES: &str = include_str!("statements.wgsl");

/// Computes a probe's expected outputs from its invocation index and its row of numbers below 8.
type Expected = fn(usize, Row) -> Vec<u32>;

macro_rules! by_name {
    ($($expected:ident,)*) => { [$((stringify!($expected), $expected as Expected)),*] };
}

pub fn checks(group: &mut Group) {
    let probes = by_name![
        the_first_true_branch_is_taken,
        switch_clauses_do_not_fall_through,
        continue_runs_the_continuing_block,
        jumps_find_the_innermost_target,
        a_function_may_end_in_a_loop,
        only_logical_operators_short_circuit,
        expressions_are_evaluated_in_order,
        variables_start_at_zero,
        private_variables_belong_to_one_invocation,
        values_are_copied_and_pointers_are_not,
        a_column_can_be_passed_by_pointer,
        constants_can_be_indexed,
        local_indices_out_of_range_are_harmless,
        vectors_work_by_component,
        names_from_c_are_only_names,
        literals_keep_their_bits,
        bits_pack_and_unpack,
        floats_pack_and_unpack,
    ];
    for (name, expected) in probes {
        group.add_as(name, move |cx| probe::check_outputs(cx, PROBES, name, &probe::generate_rows(cx, 8), &expected));
    }
    group.add(long_else_if_chains_compile);
    group.add(long_switches_select_the_right_clause);
    group.add(many_early_exits_run_or_are_rejected);
    group.add(floats_saturate_into_integers);
    group.add(arithmetic_is_not_contracted_or_reordered);
    group.add(fma_rounds_once).needs(Need::FUSED_MULTIPLY_ADD);
}

fn the_first_true_branch_is_taken(_: usize, [x, ..]: Row) -> Vec<u32> {
    let first = [10, 10, 20, 20, 30, 40, 30, 40][x as usize];
    if x > 5 { vec![first] } else { vec![first, 50] }
}

fn switch_clauses_do_not_fall_through(_: usize, [x, y, ..]: Row) -> Vec<u32> {
    let first = match x as i32 - 3 {
        -3 | 1 => Some(1),
        -1 => (y >= 4).then_some(3),
        0 => None,
        _ => Some(2),
    };
    first.into_iter().chain([if x == 0 { 4 } else { 5 }]).collect()
}

fn continue_runs_the_continuing_block(_: usize, [skipped, last, ..]: Row) -> Vec<u32> {
    (0..=last).filter(|&i| i != skipped).map(|i| i * 10).chain([last + 1]).collect()
}

fn jumps_find_the_innermost_target(_: usize, row: Row) -> Vec<u32> {
    let mut outputs = Vec::new();
    for i in 0..3 {
        for j in 1..=4 {
            match row[i as usize] + j {
                2 | 5 => continue,
                3 => {}
                9 => return outputs,
                _ => outputs.push(100),
            }
            if j == row[3] {
                break;
            }
            outputs.push(10 * i + j);
        }
        outputs.extend((i != row[4]).then_some(i));
    }
    outputs
}

fn a_function_may_end_in_a_loop(_: usize, [x, ..]: Row) -> Vec<u32> {
    vec![10u32.next_multiple_of(x + 1)]
}

fn only_logical_operators_short_circuit(_: usize, [a, b, c, d, e, f, g, h]: Row) -> Vec<u32> {
    let small = |x: u32| u32::from(x < 4);
    let and = if a < 4 { vec![a, b, small(b)] } else { vec![a, 0] };
    let or = if c < 4 { vec![c, 1] } else { vec![c, d, small(d)] };
    [and, or, vec![e, f, small(e) & small(f), g, h, small(if a < 4 { h } else { g })]].concat()
}

fn expressions_are_evaluated_in_order(_: usize, [x, y, ..]: Row) -> Vec<u32> {
    vec![20201 * x, x, 1 + y % 2, if y % 2 == 0 { 30250 } else { 45001 }]
}

fn variables_start_at_zero(_: usize, _: Row) -> Vec<u32> {
    vec![0; 4]
}

fn private_variables_belong_to_one_invocation(invocation: usize, [x, ..]: Row) -> Vec<u32> {
    let mut raised = vec![2, 4];
    raised[x as usize % 2] += invocation as u32;
    raised
}

fn values_are_copied_and_pointers_are_not(_: usize, [a, b, c, ..]: Row) -> Vec<u32> {
    vec![a, a, b, b, u32::MAX, c, c, c, a]
}

fn a_column_can_be_passed_by_pointer(_: usize, [x, y, ..]: Row) -> Vec<u32> {
    let mut seconds = [2 + y, 4];
    seconds[x as usize % 2] += 10;
    seconds.into()
}

fn constants_can_be_indexed(_: usize, row: Row) -> Vec<u32> {
    let [a, b, c, d, e, f, ..] = row.map(|x| x as usize);
    let matrix = [[1f32, 2.0], [3.0, 4.0]][e % 2][f % 2];
    vec![[2, 3, 5, 7][a % 4], [[1, 2, 3], [4, 4, 6]][b % 2][c % 3], [7, 8, 9][d % 3], matrix.to_bits()]
}

fn local_indices_out_of_range_are_harmless(_: usize, [x, ..]: Row) -> Vec<u32> {
    let i = x.wrapping_sub(2) as usize;
    let read = |values: &[u32]| values.get(i).copied().unwrap_or(0);
    let overwritten = |values: &[u32]| values.iter().sum::<u32>() + values.get(i).map_or(0, |old| 100 - old);
    let (first, vector) = ([1, 2, 3], [7, 8, 9]);
    let reads = [read(&first), read(&vector), read(&vector), read(&[2, 3, 5, 7])];
    let sums = [overwritten(&first) + read(&[1000]), 15 + read(&[0, 1000]), overwritten(&vector)];
    [&reads[..], &sums].concat()
}

fn vectors_work_by_component(_: usize, [a, b, c, d, e, f, ..]: Row) -> Vec<u32> {
    let v = [a, b, c, d];
    let mut w = [d, c, b, a].map(|x| 3 * x + e);
    w[1] = w[f as usize % 4];
    let w = [0, 1, 2, 3].map(|i| (if v[i] > 3 { w[i] << v[i] } else { w[i] }) / v[i & 2].max(1));
    let tests = u32::from(a * b * c != 0) + 2 * u32::from(v.contains(&7));
    [&w[..], &[(0..4).map(|i| v[i] * w[i]).sum(), tests, (a * c.min(1) + b * d.min(1)).wrapping_neg()]].concat()
}

fn names_from_c_are_only_names(_: usize, [a, b, ..]: Row) -> Vec<u32> {
    vec![(a + b + 3) * b + 6]
}

fn literals_keep_their_bits(_: usize, [x, ..]: Row) -> Vec<u32> {
    let floats = [0.1, f32::MAX, f32::MIN_POSITIVE, -16777216.0, 1e21, 1f32.next_down()];
    vec![((i32::MIN + x as i32) / 2) as u32, x + 1, !x, floats[x as usize % 6].to_bits()]
}

/// Packs `fields` into one word, with equal widths and the first field in the lowest bits.
fn pack_fields(fields: &[i32]) -> u32 {
    let bits = 32 / fields.len();
    fields.iter().rev().fold(0, |word, &field| word << bits | field as u32 & ((1 << bits) - 1))
}

/// The sum of the fields, each times its position counted from 1.
fn compute_weighted_sum(fields: impl IntoIterator<Item = i32>) -> u32 {
    fields.into_iter().zip(1..).map(|(field, weight)| field * weight).sum::<i32>() as u32
}

fn bits_pack_and_unpack(_: usize, [a, b, c, d, ..]: Row) -> Vec<u32> {
    let bytes = [a, b, c, d].map(|x| 50 * x as i32);
    let signed = bytes.map(|x| x - 170);
    let (low, extended) = (bytes.map(|x| i32::from(x as u8)), bytes.map(|x| i32::from(x as i8)));
    let dot = |[a, b, c, d]: [i32; 4], last: i32| (4 * a + 3 * b + 2 * c + last * d) as u32;
    let clamped = [pack_fields(&bytes.map(|x| x.min(255))), pack_fields(&signed.map(|x| x.clamp(-128, 127)))];
    [
        [pack_fields(&bytes), pack_fields(&signed)],
        clamped,
        [compute_weighted_sum(low), compute_weighted_sum(extended)],
        [dot(low, 255), dot(extended, -1)],
    ]
    .concat()
}

fn floats_pack_and_unpack(_: usize, [a, b, c, d, e, f, ..]: Row) -> Vec<u32> {
    let x = [a, b, c, d].map(|x| (x as f32 - 3.0) * 0.375);
    let scaled = |low: f32, scale: f32| x.map(|x| (0.5 + scale * x.clamp(low, 1.0)).floor() as i32);
    let word = 0x8000_3c80 + e * 0x0011_2233;
    let (bytes, shorts) = (word.to_le_bytes(), [word as u16, (word >> 16) as u16]);
    let widened = |bits: u32| f16::from_bits(bits as u16).to_f32().to_bits();
    vec![
        pack_fields(&scaled(-1.0, 127.0)),
        pack_fields(&scaled(0.0, 255.0)),
        pack_fields(&scaled(-1.0, 32767.0)[..2]),
        pack_fields(&scaled(0.0, 65535.0)[2..]),
        pack_fields(&[x[0], x[3]].map(|x| f16::from_f32(x).to_bits().into())),
        compute_weighted_sum(bytes.map(|x| (x as i8).max(-127).into())),
        compute_weighted_sum(bytes.map(i32::from)),
        compute_weighted_sum(shorts.map(|x| (x as i16).max(-32767).into())),
        compute_weighted_sum(shorts.map(i32::from)),
        widened(0x3c00 + e * 0x33),
        widened(0xc000 + e * 0x11),
        (f as f32 + 1.0).to_bits(),
    ]
}

/// More arms than a C compiler allows nested braces.
fn long_else_if_chains_compile(cx: &Context) -> Outcome {
    let arms: String = (0..270).map(|i| format!("if row[0] <= {i}u {{ found = {}u; }} else ", i * i)).collect();
    let shader = format!("fn probe_chain() {{ var found: u32; {arms} {{ found = 7u; }} put(found); }}");
    probe::check_outputs(cx, &shader, "chain", &probe::generate_rows(cx, 300), &|_, [x, ..]| {
        vec![if x < 270 { x * x } else { 7 }]
    })
}

/// More clauses than lavapipe compiles correctly without a workaround. Each writes, so that it cannot become a
/// `select`.
fn long_switches_select_the_right_clause(cx: &Context) -> Outcome {
    let clause = |i: u32| match i {
        7 => "case 7u: { return; }".into(),
        20 => "case 20u, default: { put(2u); }".into(),
        30 => "case 30u, 130u: { if row[1] < 70u { break; } put(3u); }".into(),
        _ => format!("case {i}u: {{ put({}u); }}", i * i),
    };
    let shader =
        format!("fn probe_switch() {{ switch row[0] {{ {} }} put(1u); }}", (0..120).map(clause).collect::<String>());
    let rows: Vec<Row> = (0..280).map(|i| [i % 140, i / 2, 0, 0, 0, 0, 0, 0]).collect();
    probe::check_outputs(cx, &shader, "switch", &rows, &|_, [x, y, ..]| match x {
        7 => vec![],
        30 | 130 if y < 70 => vec![1],
        30 | 130 => vec![3, 1],
        20 | 120.. => vec![2, 1],
        _ => vec![x * x, 1],
    })
}

/// A driver may nest the code after each early exit, beyond the depth that it supports.
fn many_early_exits_run_or_are_rejected(cx: &Context) -> Outcome {
    let rows = probe::generate_rows(cx, 100);
    for (exit, around) in [
        ("continue", "loop { @ continuing { break if row[1] < 100u; } }"),
        ("break", "switch row[1] { default: { @ } }"),
    ] {
        let steps: String = (0..90).map(|i| format!("if row[0] == {i}u {{ put({i}u); {exit}; }}")).collect();
        let shader = format!("fn probe_exits() {{ {} }}", around.replace('@', &(steps + "put(90u);")));
        match probe::compile_probes(cx, &shader) {
            Ok(_) => probe::check_outputs(cx, &shader, "exits", &rows, &|_, [x, ..]| vec![x.min(90)])?,
            refused => cx.refuses(refused, ErrorKind::Limit, &["nests branches"])?,
        }
    }
    Ok(())
}

fn floats_saturate_into_integers(cx: &Context) -> Outcome {
    let floats =
        [0.0, -0.0, 0.9, -0.9, 2.5, -2.5, 2147483520.0, 2147483648.0, -3e9, 4294967040.0, 5e9, f32::MAX, f32::MIN];
    let integers = [0, 1, 1 << 24, 1 << 31, 0xffff_ff00];
    let rows = floats.iter().zip(integers.iter().cycle()).map(|(x, &n)| [x.to_bits(), n, 0, 0, 0, 0, 0, 0]);
    probe::check_outputs(cx, PROBES, "floats_saturate_into_integers", &rows.collect::<Vec<_>>(), &|_, [x, n, ..]| {
        // The limit is the last integer that is also an `f32`.
        let x = f32::from_bits(x);
        let (signed, unsigned) = (x.min(2147483520.0) as i32, x.min(4294967040.0) as u32);
        vec![signed as u32, unsigned, (x != 0.0).into(), (n as f32).to_bits(), (n as i32 as f32).to_bits()]
    })
}

/// Rows of `a`, `b`, `c` and `large`, where `a * b` needs rounding and `c` nearly cancels it.
fn generate_cancelling_rows(cx: &Context) -> Vec<Row> {
    let factors = cx.random().reals::<f32>(128, 1.0..2.0);
    factors
        .chunks(2)
        .map(|x| [x[0], x[1], 1e-5 - x[0] * x[1], 8388608.0, 0.0, 0.0, 0.0, 0.0].map(f32::to_bits))
        .collect()
}

fn arithmetic_is_not_contracted_or_reordered(cx: &Context) -> Outcome {
    probe::check_outputs(
        cx,
        PROBES,
        "arithmetic_is_not_contracted_or_reordered",
        &generate_cancelling_rows(cx),
        &|_, row| {
            let [a, b, c, large, ..] = row.map(f32::from_bits);
            vec![(a * b + c).to_bits(), ((a + large) - large).to_bits()]
        },
    )
}

fn fma_rounds_once(cx: &Context) -> Outcome {
    probe::check_outputs(cx, PROBES, "fma_rounds_once", &generate_cancelling_rows(cx), &|_, row| {
        let [a, b, c, ..] = row.map(f32::from_bits);
        vec![a.mul_add(b, c).to_bits()]
    })
}
