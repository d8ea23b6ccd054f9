//! Finds the gathers whose indices a plan would check only in part.
//!
//! A fused kernel checks the indices that it uses, so `x[indices][0]` would check just one. Such a gather gets a
//! reduction of its own over all its indices.

use rustc_hash::FxHashSet;

use super::{TopologicalOrder, Visited};
use crate::ir::{AffineIndexMap, NodeRef, Operand, Operation, packed_strides};

/// Axes along which every coordinate is computed, for some coordinates along the others. One bit for each.
type AxisSet = u64;

/// The checked gathers of `order` for which computing all elements of the `stored` nodes leaves out some index.
pub fn find_partly_checked_gathers(order: &TopologicalOrder<'_>, stored: impl Iterator<Item = usize>) -> Vec<usize> {
    let may_select_part = |(index, visited): (usize, &Visited<'_>)| match visited.as_pending() {
        Some((Operation::View(_), _)) => true,
        Some((Operation::Gather, _))
            if order.operands(index).take(1).any(|source| order.operands(source).count() > 0) =>
        {
            true
        }
        _ => visited.node.is_empty(),
    };
    if !order.nodes.iter().enumerate().any(may_select_part) {
        return Vec::new();
    }
    let has_indices = |&node: &usize| order.operands(node).skip(1).all(|indices| !order.nodes[indices].node.is_empty());
    let mut unchecked: Vec<usize> = order.gathers.iter().map(|&(node, _)| node).filter(has_indices).collect();
    let mut stack: Vec<(usize, AxisSet)> = stored.map(|node| (node, AxisSet::MAX)).collect();
    let mut visited = FxHashSet::default();
    while !unchecked.is_empty()
        && let Some((node, axes)) = stack.pop()
    {
        let (array, shape) = (order.nodes[node].node, order.nodes[node].node.shape());
        let Some((operation, operands)) = order.nodes[node].as_pending() else { continue };
        let axes = select_axes(shape.len(), |axis| contains(axes, axis) || shape[axis] == 1);
        if array.is_empty() || !visited.insert((node, axes)) {
            continue;
        }
        // The axes of an operand whose last one is aligned with axis `end - 1` of this node.
        let align = |operand: &NodeRef, end: usize| {
            let rank = operand.shape().len();
            select_axes(rank, |axis| contains(axes, axis + end - rank))
        };
        let arrays = || operands.iter().filter_map(Operand::node);
        let mut push = |operand: &NodeRef, axes| stack.push((order.index_of(operand), axes));
        match operation {
            Operation::View(map) => arrays().for_each(|source| push(source, map_view_axes(map, source, axes))),
            Operation::Reshape => arrays().for_each(|source| push(source, map_reshape_axes(array, source, axes))),
            Operation::Concat { axis } if !contains(axes, *axis) => {}
            Operation::Reduce { axes: reduced, .. } => arrays().for_each(|source| push(source, axes | reduced)),
            // An update's kernel covers its selection, which its other operands broadcast to.
            Operation::Write(_) if arrays().any(|operand| operand.is_empty()) => {}
            Operation::Write(_) => arrays().for_each(|operand| push(operand, AxisSet::MAX)),
            Operation::Gather => {
                let source = arrays().next().expect("a gather has a source");
                let (indexed_rank, rank) = (operands.len() - 1, source.shape().len());
                let index_rank = shape.len() + indexed_rank - rank;
                if (0..index_rank).all(|axis| contains(axes, axis)) {
                    unchecked.retain(|&other| other != node);
                }
                let is_covered = |axis| axis >= indexed_rank && contains(axes, axis + index_rank - indexed_rank);
                push(source, select_axes(rank, is_covered));
                arrays().skip(1).for_each(|indices| push(indices, align(indices, index_rank)));
            }
            _ => arrays().for_each(|operand| push(operand, align(operand, shape.len()))),
        }
    }
    unchecked
}

fn contains(axes: AxisSet, axis: usize) -> bool {
    axes >> axis & 1 == 1
}

fn select_axes(rank: usize, is_selected: impl Fn(usize) -> bool) -> AxisSet {
    (0..rank).filter(|&axis| is_selected(axis)).fold(0, |axes, axis| axes | 1 << axis)
}

fn map_view_axes(map: &AffineIndexMap, source: &NodeRef, axes: AxisSet) -> AxisSet {
    select_axes(source.shape().len(), |axis| {
        map.axis_strides.iter().any(|link| {
            let is_diagonal = map.axis_strides.iter().any(|other| other.view_axis == link.view_axis && other != link);
            let is_whole = link.source_axis == axis && map.shape[link.view_axis] == source.shape()[axis];
            is_whole && !is_diagonal && contains(axes, link.view_axis)
        })
    })
}

/// An axis of the source is covered if it divides a run of covered axes of the reshape.
fn map_reshape_axes(reshape: &NodeRef, source: &NodeRef, axes: AxisSet) -> AxisSet {
    let (strides, source_strides) = (packed_strides(reshape.shape()), packed_strides(source.shape()));
    select_axes(source.shape().len(), |axis| {
        let (low, high) = (source_strides[axis], source_strides[axis] * source.shape()[axis] as i64);
        let spans = |last: usize| {
            let mut run = (0..=last).rev().take_while(|&own| contains(axes, own));
            low % strides[last] == 0 && run.any(|first| strides[first] * reshape.shape()[first] as i64 % high == 0)
        };
        (0..strides.len()).any(spans)
    })
}
