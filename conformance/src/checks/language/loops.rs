//! Values that outlive a divergent loop, and loops that are longer than a driver allows.

use super::probe::{self, Row};
use crate::prelude::*;

const PROBES: &str = include_str!("loops.wgsl");

pub fn checks(group: &mut Group) {
    group.add(loads_outlive_divergent_loops);
    group.add(small_integers_from_a_loop_are_not_zero);
    group.add(long_loops_finish_or_fail);
}

fn loads_outlive_divergent_loops(cx: &Context) -> Outcome {
    let mut rows = probe::generate_rows(cx, 12);
    rows.iter_mut().for_each(|row| row[7] = 1);
    probe::check_outputs(cx, PROBES, "loads_outlive_divergent_loops", &rows, &|_, row| {
        let column = row.iter().take_while(|&&x| x >= 3).count();
        vec![row[column], row[column], row[column], 100 * column as u32 + row[column]]
    })
}

/// Interpreted as floats, these integers would be subnormal.
fn small_integers_from_a_loop_are_not_zero(cx: &Context) -> Outcome {
    probe::check_outputs(cx, PROBES, "small_integers_from_a_loop", &probe::generate_rows(cx, 4), &|_,
                                                                                                   [
        count,
        mut x,
        ..,
    ]| {
        x += (0..count).sum::<u32>();
        let (doubled, is_set) = (2 * x, u32::from(x != 0));
        let quotient = 100_u32.checked_div(doubled).unwrap_or(100);
        vec![1 - is_set, 1 - is_set, is_set, is_set, is_set, quotient, doubled.leading_zeros(), is_set]
    })
}

fn hash_counters([count, ..]: Row) -> u32 {
    (0..count).fold(0, |x: u32, i| x.wrapping_mul(3).wrapping_add(i))
}

fn sum_remainders([count, first_divisor, ..]: Row) -> u32 {
    let remainders = (0..count).step_by(25).map(|i| 2f64.powi(200) % f64::from(first_divisor + i));
    remainders.sum::<f64>() as u32
}

/// Past the device's iteration limit, the error names the kernel, and the device stays usable.
fn long_loops_finish_or_fail(cx: &Context) -> Outcome {
    type ComputeExpected = fn(Row) -> u32;
    let probes: [(_, ComputeExpected); 3] =
        [("one_long_loop", hash_counters), ("nested_loops", hash_counters), ("loops_in_the_prelude", sum_remainders)];
    for (name, compute_expected) in probes {
        for count in [100_000, 50_000] {
            // Only one invocation runs long.
            let mut rows = vec![[100, 3, 0, 0, 0, 0, 0, 0]; probe::WORKGROUP_SIZE];
            rows[37][0] = count;
            let limit = cx.capabilities().limits.loop_iterations.filter(|&limit| count > limit);
            match probe::check_outputs(cx, PROBES, name, &rows, &|_, row| vec![compute_expected(row)]) {
                Err(failure) if let Some(limit) = limit => {
                    let expected = format!("`main` ran more than {limit} loop iterations");
                    verify!(failure.message().contains(&expected), "{failure}");
                }
                outcome => outcome?,
            }
        }
    }
    Ok(())
}
