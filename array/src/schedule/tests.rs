//! Which nodes are materialized, which share a kernel, and how work is mapped to threads.

use triga::host::Options;
use triga_core::{Capabilities, Device};

use super::fusion::schedule_programs;
use super::fusion_graph::FusionGraph;
use super::launch_config::{LaunchConfig, LoopKind};
use super::program::{Instruction, KernelKind, Program};
use super::{Extent, inspect};
use crate::ir::{NodeRef, SizeProgram};
use crate::{Array, keepdims};

/// Materialized arrays of one device.
fn create_inputs<const N: usize>(shapes: [&[usize]; N]) -> [Array<f32>; N] {
    let device = Device::new(Options::default().open().unwrap());
    shapes.map(|shape| {
        let array = Array::ones(&device, shape).unwrap();
        array.eval().unwrap();
        array
    })
}

/// Calls `inspector` on each program that computes `roots` on a device with `capabilities`.
fn map_programs<R>(
    roots: &[&Array<f32>],
    capabilities: &Capabilities,
    is_fusion_enabled: bool,
    inspector: impl Fn(&Program, &FusionGraph<'_>) -> R,
) -> Vec<R> {
    let roots: Vec<&NodeRef> = roots.iter().map(|root| &root.as_dyn().0).collect();
    let results = inspect(&roots, Extent::Fused, |order| {
        let mut graph = FusionGraph::from_order(order, capabilities);
        let programs = schedule_programs(&mut graph, is_fusion_enabled).unwrap();
        programs.iter().map(|program| inspector(program, &graph)).collect()
    });
    results.unwrap()
}

/// The kind of a program, and the length of each buffer that it writes.
fn describe_program(program: &Program, graph: &FusionGraph<'_>) -> String {
    let kind = match program.kind {
        KernelKind::Map => "map",
        KernelKind::Reduce(_) => "reduce",
        KernelKind::Partial(_) => "partial",
        KernelKind::Scan(_) => "scan",
    };
    format!("{kind} {:?}", Vec::from_iter(program.outputs.iter().map(|output| graph.nodes[output.node].len)))
}

fn describe_gpu_schedule(roots: &[&Array<f32>]) -> Vec<String> {
    map_programs(roots, &Options::gpu().capabilities, true, describe_program)
}

fn get_launch_config(root: &Array<f32>, options: Options) -> LaunchConfig {
    map_programs(&[root], &options.capabilities, true, LaunchConfig::new).remove(0)
}

#[test]
fn elementwise_operations_and_views_fuse() {
    let [x] = create_inputs([&[30, 40]]);
    let result = (x.roll(1, 0) * 2.0 + &x).t().sqrt();
    assert_eq!(describe_gpu_schedule(&[&result]), ["map [1200]"]);
    assert_eq!(map_programs(&[&result], &Options::gpu().capabilities, false, describe_program), ["map [1200]"; 5]);
}

#[test]
fn only_roots_with_the_same_domain_share_a_kernel() {
    let [x, y] = create_inputs([&[30, 40], &[50]]);
    assert_eq!(describe_gpu_schedule(&[&x.sin(), &y.sin(), &x.cos()]), ["map [1200, 1200]", "map [50]"]);
}

#[test]
fn a_stencil_materializes_arithmetic_but_not_views() {
    let [x] = create_inputs([&[30, 40]]);
    let add_neighbors = |array: Array<f32>| array.roll(1, 0) + array.roll(-1, 0);
    assert_eq!(describe_gpu_schedule(&[&add_neighbors(x.exp())]), ["map [1200]"; 2]);
    assert_eq!(describe_gpu_schedule(&[&add_neighbors(x.t())]), ["map [1200]"]);
}

#[test]
fn a_broadcast_operand_is_materialized_only_if_that_saves_more_than_a_launch() {
    let [row, few_rows, many_rows] = create_inputs([&[1000], &[4, 1], &[4000, 1]]);
    assert_eq!(describe_gpu_schedule(&[&(row.exp() + &few_rows)]), ["map [4000]"]);
    assert_eq!(describe_gpu_schedule(&[&(row.exp() + &many_rows)]), ["map [1000]", "map [4000000]"]);
}

#[test]
fn a_node_that_an_earlier_evaluation_computed_is_materialized() {
    let [x] = create_inputs([&[100]]);
    let shared = x.exp();
    assert_eq!(describe_gpu_schedule(&[&(&shared + 1.0)]), ["map [100]"]);
    (&shared + 1.0).eval().unwrap();
    assert_eq!(describe_gpu_schedule(&[&(&shared + 2.0)]), ["map [100, 100]"]);
}

#[test]
fn reductions_along_one_axis_fuse_with_their_consumers() {
    let [x] = create_inputs([&[30, 40]]);
    let exponentials = (&x - x.max_axis(keepdims(1))).exp();
    assert_eq!(describe_gpu_schedule(&[&(&exponentials / exponentials.sum_axis(keepdims(1)))]), ["reduce [1200]"]);
    let both_axes = x.sum_axis(keepdims(0)) + x.sum_axis(keepdims(1));
    assert_eq!(describe_gpu_schedule(&[&both_axes]).len(), 2);
}

#[test]
fn a_reduction_is_unrolled_or_split_by_its_length() {
    let [short, medium, long] = create_inputs([&[100, 4], &[100, 5], &[1 << 20]]);
    assert_eq!(describe_gpu_schedule(&[&short.sum_axis(1)]), ["map [100]"]);
    assert_eq!(describe_gpu_schedule(&[&medium.sum_axis(1)]), ["reduce [100]"]);
    assert_eq!(describe_gpu_schedule(&[&long.sum(), &long.max()]), ["partial [256, 256]", "reduce [1, 1]"]);
}

#[test]
fn a_scan_fuses_only_with_consumers_at_the_same_index() {
    let [x] = create_inputs([&[100]]);
    assert_eq!(describe_gpu_schedule(&[&(x.abs().cumulative_sum(0) * 2.0)]), ["scan [100]"]);
    assert_eq!(describe_gpu_schedule(&[&x.cumulative_sum(0).roll(1, 0)]), ["scan [100]", "map [100]"]);
}

#[test]
fn programs_stay_within_the_binding_limit() {
    let inputs = create_inputs([&[100][..]; 10]);
    let sum = inputs[1..].iter().fold(inputs[0].clone(), |sum, input| sum + input);
    let mut capabilities = Options::gpu().capabilities;
    capabilities.limits.bindings = 4;
    let binding_counts = map_programs(&[&sum], &capabilities, true, |program, _| program.iter_buffer_nodes().count());
    assert!(binding_counts.len() >= 5 && binding_counts.iter().all(|&count| count <= 4), "{binding_counts:?}");
}

#[test]
fn reshapes_cancel_and_contiguous_axes_merge() {
    let [x] = create_inputs([&[6, 35]]);
    let result = ((x.reshape([10, 21]) + 1.0).reshape([14, 15]) * 2.0).reshape([6, 35]) + &x;
    let counts = map_programs(&[&result], &Options::gpu().capabilities, true, |program, _| {
        let quotients =
            program.iter_live().filter(|(_, data)| matches!(data.instruction, Instruction::Quotient { .. }));
        (quotients.count(), program.iter_axes(program.all_axes()).count())
    });
    assert_eq!(counts, [(0, 1)]);
}

#[test]
fn the_tuning_profile_selects_the_launch_configuration() {
    let [x] = create_inputs([&[512, 512]]);
    let summarize = |config: LaunchConfig| (config.loop_kind, config.unroll_factor, config.group.size);
    assert_eq!(summarize(get_launch_config(&x.abs(), Options::gpu())), (LoopKind::Unrolled, 4, 256));
    assert_eq!(summarize(get_launch_config(&x.abs(), Options::default())), (LoopKind::Looped, 1, 256));
    // A transposed operand gives tiles of 32 by 32 elements.
    assert_eq!(summarize(get_launch_config(&(x.t() + &x), Options::gpu())), (LoopKind::Unrolled, 4, 8));
}

#[test]
fn guards_reject_sizes_that_change_the_schedule() {
    let [x, y] = create_inputs([&[100], &[100]]);
    let capabilities = Options::gpu().capabilities;
    let (_, mut sizes) =
        SizeProgram::record(|| map_programs(&[&(&x + &y).sum()], &capabilities, true, describe_program));
    for extents in [[100, 100], [120, 120]] {
        assert!(sizes.run(&extents), "{extents:?}");
    }
    // An empty array, an unrolled reduction, a split reduction and a broadcast.
    for extents in [[0, 0], [4, 4], [1 << 20, 1 << 20], [100, 1]] {
        assert!(!sizes.run(&extents), "{extents:?}");
    }
}
