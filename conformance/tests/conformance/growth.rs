//! Ten times the graph, trace or profile takes about ten times the memory and the work.
//!
//! The bytes that a thread allocates approximate both, and do not depend on the machine's load. A thorough run also
//! compares times.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Instant;

use triga_conformance::prelude::*;

/// Far above the factor 10 of linear growth, and far below the factor 100 of quadratic growth.
const MAX_GROWTH: f64 = 25.0;

/// A workload that takes a small array and a size.
type Work = fn(&Array<u32>, u32) -> Outcome;

pub fn checks(group: &mut Group) {
    let cases: [(_, u32, Work); 7] = [
        ("a_chain", 2000, build_chain),
        ("a_tree", 200, build_tree),
        ("arrays_evaluated_together", 100, evaluate_together),
        ("parts_joined", 100, concatenate_parts),
        ("gathers_never_read", 300, chain_unread_gathers),
        ("a_traced_function", 100, trace_function),
        ("a_profile", 1000, record_profile),
    ];
    for (name, size, work) in cases {
        group.add_as(name, move |cx| check_linear_growth(cx, size, work));
        group.add_as(format!("{name}_timed"), move |cx| check_linear_growth(cx, size, work)).thorough().alone();
    }
}

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

// SAFETY: every call is forwarded to `System`.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller upholds the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller upholds the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn check_linear_growth(cx: &Context, size: u32, work: Work) -> Outcome {
    let x = Array::from_slice(&cx.device, &[1u32, 0])?;
    let measure = |size| -> Outcome<[f64; 2]> {
        // The first run compiles kernels, which would dominate the measurement.
        work(&x, size)?;
        let (bytes, started) = (ALLOCATED.get(), Instant::now());
        work(&x, size)?;
        Ok([(ALLOCATED.get() - bytes) as f64, started.elapsed().as_secs_f64()])
    };
    let (small, large) = (measure(size)?, measure(10 * size)?);
    let [bytes, time] = [0, 1].map(|i| large[i] / small[i]);
    verify!(bytes <= MAX_GROWTH, "ten times {size} allocates {bytes:.1} times the bytes");
    verify!(!cx.thorough || time <= MAX_GROWTH, "ten times {size} takes {time:.1} times as long: {small:?}, {large:?}");
    Ok(())
}

fn check_first_element(array: &Array<u32>, expected: u32) -> Outcome {
    let first = array.to_vec()?[0];
    verify!(first == expected, "the first element is {first}, expected {expected}");
    Ok(())
}

fn build_chain(x: &Array<u32>, size: u32) -> Outcome {
    check_first_element(&(0..size).fold(x.clone(), |sum, _| sum + 1), size + 1)
}

fn build_tree(x: &Array<u32>, size: u32) -> Outcome {
    fn sum_leaves(x: &Array<u32>, leaves: u32) -> Array<u32> {
        if leaves == 1 { x * 2 } else { sum_leaves(x, leaves / 2) + sum_leaves(x, leaves - leaves / 2) }
    }
    check_first_element(&sum_leaves(x, size), 2 * size)
}

fn evaluate_together(x: &Array<u32>, size: u32) -> Outcome {
    let arrays = Vec::from_iter((0..size).map(|n| x + n));
    eval(&arrays)?;
    check_first_element(&arrays[size as usize - 1], size)
}

fn concatenate_parts(x: &Array<u32>, size: u32) -> Outcome {
    check_first_element(&Array::concat((0..size).map(|n| x + n), 0).sum(), size * size)
}

fn chain_unread_gathers(x: &Array<u32>, size: u32) -> Outcome {
    check_first_element(&(0..2 * size).fold(x.clone(), |swapped, _| swapped.take(x, 0)), 1)
}

fn trace_function(x: &Array<u32>, size: u32) -> Outcome {
    let steps = compile(|x: Array<u32>| (0..size).fold(x, |x, _| x.roll(1, 0) + x.roll(-1, 0) - x.roll(1, 0) + 1));
    check_first_element(&steps.call(&steps.call(x)?)?, 2 * size + 1)
}

fn record_profile(x: &Array<u32>, size: u32) -> Outcome {
    let (evaluated, profile) = x.device().profile(|| (0..size).try_for_each(|n| (x + n).eval()))?;
    evaluated?;
    profile.validate()?;
    profile.write_perfetto(tempfile::tempdir()?.path().join("trace.json"))?;
    verify!(profile.to_string().contains(&size.to_string()), "the table does not count {size} calls:\n{profile}");
    Ok(())
}
