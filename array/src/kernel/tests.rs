//! A recorded plan, run on other sizes, must equal the plan that is made for those sizes.

use triga::host::Options;
use triga_core::{Capabilities, DType, Device};

use crate::ir::{AffineIndexMap, Constant, NodeRef, Op, Size, SizeIndex, SizeProgram};
use crate::schedule::fusion_graph::FusionGraph;
use crate::schedule::{Extent, TopologicalOrder, fusion, inspect};

const EXTENT: usize = 1000;

/// The text of the kernels of `order`, and every size that their launches take.
fn plan_kernels(order: &TopologicalOrder<'_>, capabilities: &Capabilities) -> (String, Vec<Size>) {
    let mut graph = FusionGraph::from_order(order, capabilities);
    let (mut text, mut sizes) = (String::new(), Vec::new());
    for program in fusion::schedule_programs(&mut graph, true).unwrap() {
        let sequence = super::generate_kernels(&program, &graph).unwrap();
        sizes.extend(sequence.scratch_sizes);
        for kernel in sequence.kernels {
            text += &kernel.source;
            sizes.extend(kernel.parameters.iter().map(|parameter| parameter.value));
            sizes.extend(kernel.workgroups.into_iter().chain([kernel.bytes]));
        }
    }
    sizes.extend(graph.nodes.iter().filter(|node| node.is_materialized).map(|node| node.bytes()));
    (text, sizes)
}

/// Plans `build(matrix, index)` for many values of `index` in `2..EXTENT`, on a CPU and on a GPU, and checks every
/// reuse of a plan.
fn check_plan_reuse(max_plan_count: usize, build: impl Fn(&NodeRef, usize) -> NodeRef) {
    let device = Device::new(Options::default().open().unwrap());
    let matrix = NodeRef::full(&device, &[EXTENT, EXTENT], Constant::from_element(1.0f32));
    matrix.eval().unwrap();
    for capabilities in [Options::default().capabilities, Options::gpu().capabilities] {
        let mut plans: Vec<(String, Vec<SizeIndex>, SizeProgram)> = Vec::new();
        for index in (2..40).chain((40..EXTENT).step_by(7)) {
            let check = |order: &TopologicalOrder<'_>| {
                let position = plans.iter_mut().position(|plan| plan.2.run(&order.sizes)).unwrap_or_else(|| {
                    let ((text, outputs), mut program) = SizeProgram::record(|| {
                        let (text, sizes) = plan_kernels(order, &capabilities);
                        (text, sizes.into_iter().map(Size::export).collect())
                    });
                    assert!(program.run(&order.sizes));
                    plans.push((text, outputs, program));
                    plans.len() - 1
                });
                let (text, outputs, program) = &plans[position];
                let (expected_text, expected_sizes) = plan_kernels(order, &capabilities);
                assert_eq!(*text, expected_text, "index {index}");
                let actual_sizes: Vec<Size> = outputs.iter().map(|&output| program.get(output).into()).collect();
                assert_eq!(actual_sizes, expected_sizes, "index {index}");
            };
            inspect(&[&build(&matrix, index)], Extent::Fused, check).unwrap();
        }
        assert!(plans.len() <= max_plan_count, "{} plans", plans.len());
    }
}

/// `matrix[..row_count, column]`.
fn slice_column(matrix: &NodeRef, row_count: usize, column: usize) -> NodeRef {
    matrix.view(AffineIndexMap::new(2).with_axis(row_count).with_stride(0, 1).with_offset(1, column))
}

fn multiply_nodes(a: &NodeRef, b: &NodeRef) -> NodeRef {
    NodeRef::map(Op::Multiply, DType::F32, [a.into(), b.into()]).unwrap()
}

#[test]
fn one_plan_serves_every_offset() {
    check_plan_reuse(1, |matrix, index| {
        let row = matrix.view(AffineIndexMap::new(2).with_axis(EXTENT).with_stride(1, 1).with_offset(0, index));
        multiply_nodes(&row, &row.roll(0, index as isize))
    });
}

#[test]
fn a_dot_product_has_a_plan_for_each_size_class() {
    check_plan_reuse(16, |matrix, index| {
        let products = multiply_nodes(&slice_column(matrix, index, 1), &slice_column(matrix, index, 2));
        products.reduce(Op::Add, Constant::from_element(0.0f32), &[0])
    });
}

#[test]
fn reductions_of_columns_reuse_plans() {
    check_plan_reuse(24, |matrix, index| {
        let rows = matrix.view(AffineIndexMap::range(matrix.shape(), 0, 0, index));
        multiply_nodes(&rows, &rows.reduce(Op::Add, Constant::from_element(0.0f32), &[0]))
    });
}

#[test]
fn reshapes_concatenations_and_scans_reuse_plans() {
    check_plan_reuse(16, |matrix, index| {
        let columns = matrix.view(AffineIndexMap::range(matrix.shape(), 1, 0, index)).reshape(&[EXTENT * index]);
        let joined = NodeRef::concat(&[columns, slice_column(matrix, index, 0)], 0).unwrap();
        joined.scan(Op::Add, Constant::from_element(0.0f32), 0, None)
    });
}
