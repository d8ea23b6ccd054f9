//! Random graphs of array operations give the same elements fused, unfused, compiled and in plain Rust.

mod algorithms;
mod generator;
mod model;

use std::ops::Range;

use self::generator::{Graph, Specification};
use crate::prelude::*;

type Comparison = fn(&Context, Specification) -> Outcome;

pub fn checks(group: &mut Group) {
    group.add_as("small", |cx| compare_graphs(cx, compare_fused_and_unfused, 0..4, 14, 3_000));
    group.add_as("compiled", |cx| compare_graphs(cx, compare_replays, 30_000..30_002, 14, 3_000));
    group.add_as("large", |cx| compare_graphs(cx, compare_fused_and_unfused, 10_000..10_001, 8, 1_500_000));
    group.add_as("long", |cx| compare_graphs(cx, compare_fused_and_unfused, 20_000..20_002, 150, 300)).thorough();
}

fn compare_graphs(
    cx: &Context,
    compare: Comparison,
    seeds: Range<u64>,
    step_count: usize,
    max_elements: usize,
) -> Outcome {
    // The host compiles a kernel in a millisecond, where a driver may take a second.
    let compiles_quickly = cx.device.info().backend == "host";
    let factor = if compiles_quickly && max_elements < 10_000 { 30 } else { 1 } * if cx.thorough { 12 } else { 1 };
    (seeds.start..seeds.start + (seeds.end - seeds.start) * factor)
        .try_for_each(|seed| compare(cx, Specification { seed, data_seed: seed, step_count, max_elements }))
}

/// The last three arrays, and an earlier one, which is a second use if it is read after them.
fn select_outputs(graph: &Graph<'_>) -> [usize; 4] {
    let count = graph.pairs.len();
    [count - 3, count - 2, count - 1, count / 2]
}

fn compare_output(cx: &Context, context: &str, graph: &Graph<'_>, index: usize, actual: &DynArray) -> Outcome {
    // Adding zero removes its sign, which `maximum` and sums are free to choose.
    let to_f64 = |scalar| match scalar {
        Scalar::Int(value) => value as f64,
        Scalar::Real(value) => value + 0.0,
        other => unreachable!("a graph holds no {other:?}"),
    };
    let expected = Vec::from_iter(graph.pairs[index].model.elements.iter().map(|element| element + 0.0));
    let actual = Vec::from_iter(actual.to_scalars()?.into_iter().map(to_f64));
    cx.equal(format_args!("{context}, #{index} of{}", graph.operation_log), actual, expected)
}

fn compare_fused_and_unfused(cx: &Context, specification: Specification) -> Outcome {
    let compare = |mode: &str| -> Outcome {
        let graph = Graph::generate(&cx.device, specification, Vec::new())?;
        let (outputs, context) = (select_outputs(&graph), format!("{mode}, seed {}", specification.seed));
        triga::eval(Vec::from_iter(outputs[..3].iter().map(|&index| &graph.pairs[index].array)))?;
        outputs.into_iter().try_for_each(|index| compare_output(cx, &context, &graph, index, &graph.pairs[index].array))
    };
    compare("fused")?;
    triga::without_fusion(|| compare("unfused"))
}

fn compare_replays(cx: &Context, specification: Specification) -> Outcome {
    let compiled = triga::compile(|inputs: Vec<DynArray>| {
        let graph = Graph::generate(&cx.device, specification, inputs)?;
        Ok(select_outputs(&graph).map(|index| graph.pairs[index].array.clone()))
    });
    for data_seed in 0..3 {
        let graph = Graph::generate(&cx.device, Specification { data_seed, ..specification }, Vec::new())?;
        let context = format!("call {data_seed}, seed {}", specification.seed);
        for (index, actual) in select_outputs(&graph).into_iter().zip(compiled.call(&graph.inputs)?) {
            compare_output(cx, &context, &graph, index, &actual)?;
        }
    }
    Ok(())
}
