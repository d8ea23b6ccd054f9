//! The scheduler's copy of a graph, with symbolic shapes and cost estimates.

use smallvec::SmallVec;
use triga_core::{Capabilities, DType};

use super::TopologicalOrder;
use super::loop_limit::count_iterations;
use super::reduction_shape::{MAX_SERIAL_LIMIT, MIN_SERIAL_LIMIT, ReductionShape};
use super::shape::{ExtentInterner, SymbolicShape, infer_shape};
use super::tuning::TuningProfile;
use crate::ir::{Function, Operand, Operation, Size, is_broadcast_expansion};

/// The longest reduction that is unrolled inside its consumer.
pub const MAX_UNROLLED: usize = 4;
/// The largest size for 32-bit indices. With the top bit clear, a sum of two cannot overflow and a division takes one
/// multiplication.
pub const MAX_INDEX32: u64 = (1 << 31) - (1 << 20);
/// The estimated instructions for one element of a gather and of a scan, and for one item of a reduction.
const GATHER_COST: u64 = 8;
const SCAN_COST: u64 = 1024;
const REDUCTION_ITEM_COST: u64 = 2;

/// A graph's structure, operands first, with the choice of nodes to materialize.
pub struct FusionGraph<'a> {
    pub nodes: Vec<FusionNode>,
    pub capabilities: &'a Capabilities,
    pub tuning: TuningProfile,
    /// Whether any node is too long for 32-bit indices.
    pub needs_index64: bool,
}

/// A graph node, or one stage of it.
pub struct FusionNode {
    pub kind: NodeKind,
    pub dtype: DType,
    pub shape: SymbolicShape,
    pub len: Size,
    /// The offsets of a view or a roll, and the steps of a view. Their copies in `kind` are not recorded, and must not
    /// be read.
    pub offsets: SmallVec<Size, 4>,
    pub steps: SmallVec<Size, 4>,
    pub inputs: SmallVec<Input, 3>,
    /// The index of its graph node in the topological order.
    pub order_index: usize,
    /// Whether it has the value of its graph node, and is not an earlier stage.
    pub is_last_stage: bool,
    /// Whether an earlier evaluation has computed it.
    pub was_computed: bool,
    pub is_materialized: bool,
    /// The axis along which its sources are contiguous in memory.
    pub contiguous_axis: usize,
    /// The estimated instructions to compute one element from materialized nodes.
    pub cost: Size,
    /// The length of the largest materialized node that it is computed from.
    pub source_len: Size,
    /// The estimated loop iterations for one element. 0 if the device has no limit.
    loop_iterations: u64,
}

pub enum NodeKind {
    Input {
        is_foreign: bool,
    },
    Operation(Operation),
    /// The first stage of a reduction, which reduces each of several parts of every row.
    Partial {
        function: Function,
        axes: u64,
        shape: ReductionShape,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    Node(usize),
    /// One of the order's constants.
    Constant(usize, DType),
}

impl Input {
    pub fn as_node(&self) -> Option<usize> {
        match *self {
            Self::Node(node_index) => Some(node_index),
            Self::Constant(..) => None,
        }
    }
}

impl FusionNode {
    pub fn bytes(&self) -> Size {
        self.len * self.dtype.size()
    }

    pub fn is_input(&self) -> bool {
        matches!(self.kind, NodeKind::Input { .. })
    }

    /// The inputs that are nodes.
    pub fn operands(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().filter_map(Input::as_node)
    }

    /// Its first operand, which is the array that a view or a reduction reads.
    pub fn source(&self) -> usize {
        self.operands().next().expect("the node has an array operand")
    }

    /// Whether it is an operation that [has arithmetic](Operation::has_arithmetic).
    pub fn has_arithmetic(&self) -> bool {
        matches!(&self.kind, NodeKind::Operation(operation) if operation.has_arithmetic())
    }

    /// Whether it is so much larger than its sources that recomputing it is cheaper than materializing it.
    pub fn is_broadcast_expansion(&self) -> bool {
        is_broadcast_expansion(self.len, self.source_len)
    }

    /// Whether materializing it saves arithmetic without using much more memory than its sources.
    pub fn is_worth_materializing(&self) -> bool {
        // A reduction ends in a reshape if it drops axes or has two stages.
        let saves_arithmetic = self.has_arithmetic() || matches!(self.kind, NodeKind::Operation(Operation::Reshape));
        saves_arithmetic && !self.is_broadcast_expansion()
    }

    /// The node's extents that are greater than 1.
    pub fn squeeze_shape(&self) -> SymbolicShape {
        self.shape.iter().copied().filter(|&extent| extent > 1).collect()
    }

    /// Its extents along `axes`, which has one bit for each axis.
    pub fn get_extents(&self, axes: u64) -> SymbolicShape {
        (0..self.shape.len()).filter(|axis| axes >> axis & 1 == 1).map(|axis| self.shape[axis]).collect()
    }

    /// The problem size of reducing it along `axes`.
    pub fn get_reduction_shape(&self, axes: u64) -> ReductionShape {
        let [item_count, row_count] = [axes, !axes].map(|axes| self.get_extents(axes).into_iter().product::<Size>());
        let is_strided = axes >> self.contiguous_axis & 1 == 0 && row_count > 1;
        ReductionShape { row_count, item_count, is_strided, serial_limit: MAX_SERIAL_LIMIT }
    }
}

impl<'a> FusionGraph<'a> {
    /// Copies `order`, and marks its roots as materialized. Sizes come only from [`TopologicalOrder::get_sizes`].
    pub fn from_order(order: &TopologicalOrder<'_>, capabilities: &'a Capabilities) -> Self {
        let (nodes, tuning) = (Vec::with_capacity(order.nodes.len()), TuningProfile::new(capabilities));
        let mut graph = Self { nodes, capabilities, tuning, needs_index64: false };
        let mut interner = ExtentInterner::default();
        let (mut node_indices, mut constant_count) = (Vec::with_capacity(order.nodes.len()), 0);
        let mut add_constant = |dtype| {
            constant_count += 1;
            Input::Constant(constant_count - 1, dtype)
        };
        for (order_index, visited) in order.nodes.iter().enumerate() {
            let (dtype, rank) = (visited.node.dtype(), visited.node.shape().len());
            let mut sizes = order.get_sizes(order_index);
            let node_index = if let Some((operation, operands)) = visited.as_pending() {
                let mut inputs: SmallVec<Input, 3> = SmallVec::new();
                for operand in operands {
                    inputs.push(match operand {
                        Operand::Node(node) => Input::Node(node_indices[order.index_of(node)]),
                        Operand::Constant(constant) => add_constant(constant.dtype()),
                    });
                }
                if let Operation::Gather = operation {
                    inputs.push(add_constant(DType::U32));
                }
                let input_shapes: Vec<_> =
                    inputs.iter().map(|input| Some(&graph.nodes[input.as_node()?].shape)).collect();
                let shape = infer_shape(operation, &input_shapes)
                    .unwrap_or_else(|| interner.intern_shape(sizes.by_ref().take(rank)));
                debug_assert!(
                    matches!(operation, Operation::Write(_))
                        || shape.iter().map(|extent| extent.peek() as usize).eq(visited.node.shape().iter().copied()),
                    "inferred shape {shape:?}, expected {:?}",
                    visited.node.shape()
                );
                let node_index = graph.push_operation(order_index, operation.clone(), dtype, &shape, inputs);
                let offset_count = if let Operation::View(mapping) = operation { mapping.starts.len() } else { 1 };
                let node = &mut graph.nodes[node_index];
                node.offsets = sizes.by_ref().take(offset_count).collect();
                node.steps = sizes.map(|step| if step == 1 { Size::ONE } else { step }).collect();
                node_index
            } else {
                let is_foreign = visited.is_foreign();
                let shape = interner.intern_shape(sizes);
                graph.push_node(order_index, NodeKind::Input { is_foreign }, dtype, &shape, SmallVec::new())
            };
            let node = &mut graph.nodes[node_index];
            (node.is_last_stage, node.was_computed) = (true, visited.shared.used.get());
            node_indices.push(node_index);
        }
        for &root in &order.roots {
            graph.mark_materialized(node_indices[root]);
        }
        graph.needs_index64 = graph.nodes.iter().any(|node| node.len > MAX_INDEX32);
        graph.update_costs();
        graph
    }

    /// Adds an operation. A reduction is split into stages if one workgroup for each row would be slow or inaccurate.
    fn push_operation(
        &mut self,
        order_index: usize,
        operation: Operation,
        dtype: DType,
        shape: &[Size],
        inputs: SmallVec<Input, 3>,
    ) -> usize {
        let (Operation::Reduce { function, axes }, &[Input::Node(source), identity]) = (&operation, &inputs[..]) else {
            return self.push_node(order_index, NodeKind::Operation(operation), dtype, shape, inputs);
        };
        let reduction = self.get_limited_reduction_shape(&self.nodes[source], function, *axes);
        let part_count = reduction.count_parts(self);
        if part_count <= 1 {
            return self.push_node(order_index, NodeKind::Operation(operation), dtype, shape, inputs);
        }
        // The parts of a row have the layout of its items, so that both stages coalesce their loads.
        let part_axis = usize::from(!reduction.is_strided);
        let mut stage_shape = [reduction.row_count; 2];
        stage_shape[part_axis] = part_count;
        let kind = NodeKind::Partial { function: function.clone(), axes: *axes, shape: reduction };
        let partial = self.push_node(order_index, kind, dtype, &stage_shape, inputs);
        self.nodes[partial].is_materialized = true;

        stage_shape[part_axis] = Size::ONE;
        let reduce = Operation::Reduce { function: function.clone(), axes: 1 << part_axis };
        let total =
            self.push_operation(order_index, reduce, dtype, &stage_shape, [Input::Node(partial), identity].into());
        self.push_node(order_index, NodeKind::Operation(Operation::Reshape), dtype, shape, [Input::Node(total)].into())
    }

    /// The problem size of reducing `source` along `axes`, with a serial limit that respects `Limits::loop_iterations`.
    fn get_limited_reduction_shape(&self, source: &FusionNode, function: &Function, axes: u64) -> ReductionShape {
        let mut shape = source.get_reduction_shape(axes);
        if let Some(limit) = self.capabilities.limits.loop_iterations {
            let iterations_per_item =
                source.loop_iterations.saturating_add(count_iterations(function, source.dtype) + 1);
            shape.serial_limit = (u64::from(limit / 2) / iterations_per_item).clamp(MIN_SERIAL_LIMIT, MAX_SERIAL_LIMIT);
        }
        shape
    }

    fn estimate_loop_iterations(&self, node: &FusionNode) -> u64 {
        if self.capabilities.limits.loop_iterations.is_none() {
            return 0;
        }
        let operand_iterations =
            node.operands().map(|operand| self.nodes[operand].loop_iterations).fold(0, u64::saturating_add);
        match &node.kind {
            NodeKind::Operation(Operation::Map(function)) => {
                operand_iterations.saturating_add(count_iterations(function, node.dtype))
            }
            NodeKind::Operation(Operation::Reduce { .. }) => operand_iterations.saturating_mul(MAX_UNROLLED as u64),
            NodeKind::Operation(Operation::Scan { .. }) | NodeKind::Partial { .. } => 0,
            _ => operand_iterations,
        }
    }

    fn push_node(
        &mut self,
        order_index: usize,
        kind: NodeKind,
        dtype: DType,
        shape: &[Size],
        inputs: SmallVec<Input, 3>,
    ) -> usize {
        let mut node = FusionNode {
            is_materialized: matches!(kind, NodeKind::Input { .. }),
            kind,
            dtype,
            shape: shape.into(),
            len: shape.iter().copied().product(),
            offsets: SmallVec::new(),
            steps: SmallVec::new(),
            inputs,
            order_index,
            is_last_stage: false,
            was_computed: false,
            contiguous_axis: 0,
            cost: Size::ZERO,
            source_len: Size::ZERO,
            loop_iterations: 0,
        };
        node.loop_iterations = self.estimate_loop_iterations(&node);
        node.contiguous_axis = match self.inherit_contiguous_axis(&node) {
            Some(axis) if shape[axis] > 1 => axis,
            _ => shape.iter().rposition(|&extent| extent > 1).unwrap_or(0),
        };
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn inherit_contiguous_axis(&self, node: &FusionNode) -> Option<usize> {
        match &node.kind {
            NodeKind::Operation(Operation::View(mapping)) => {
                let source_axis = self.nodes[node.source()].contiguous_axis;
                mapping.axis_strides.iter().rfind(|link| link.source_axis == source_axis).map(|link| link.view_axis)
            }
            NodeKind::Operation(Operation::Map(_) | Operation::Roll { .. }) => {
                let operands = node.operands().map(|operand| &self.nodes[operand]);
                let unbroadcast = operands.filter(|operand| operand.shape == node.shape && operand.len > 1);
                unbroadcast.map(|operand| operand.contiguous_axis).max()
            }
            _ => None,
        }
    }

    /// Materializes a node, or the source of a reshape. The caller must then call [`update_costs`](Self::update_costs).
    pub fn mark_materialized(&mut self, node_index: usize) {
        let node_index = self.skip_reshapes(node_index);
        self.nodes[node_index].is_materialized = true;
    }

    /// The first node in the chain of reshapes that ends at `node_index`.
    pub fn skip_reshapes(&self, node_index: usize) -> usize {
        self.get_reshape_source(node_index).map_or(node_index, |source| self.skip_reshapes(source))
    }

    /// Whether a node is materialized, or is a reshape of one that is.
    pub fn has_buffer(&self, node_index: usize) -> bool {
        self.nodes[self.skip_reshapes(node_index)].is_materialized
    }

    /// The node whose buffer this one shares: the source of a reshape, or the target of a write.
    pub fn find_buffer_owner(&self, node_index: usize) -> Option<usize> {
        let node = &self.nodes[node_index];
        let NodeKind::Operation(Operation::Write(_)) = node.kind else { return self.get_reshape_source(node_index) };
        std::iter::successors(node.inputs[1].as_node(), |&view| self.nodes[view].operands().next()).last()
    }

    /// The source of a reshape, unless that is foreign memory, which no other array may alias.
    fn get_reshape_source(&self, node_index: usize) -> Option<usize> {
        let NodeKind::Operation(Operation::Reshape) = self.nodes[node_index].kind else { return None };
        let source = self.nodes[node_index].source();
        (!matches!(self.nodes[source].kind, NodeKind::Input { is_foreign: true })).then_some(source)
    }

    /// Recomputes every node's `cost` and `source_len` for the current set of materialized nodes.
    pub fn update_costs(&mut self) {
        for node_index in 0..self.nodes.len() {
            let node = &self.nodes[node_index];
            let (mut cost, mut source_len) = (Size::ZERO, Size::ZERO);
            for operand in node.operands().map(|operand| &self.nodes[operand]) {
                if operand.is_materialized {
                    source_len = source_len.max(operand.len);
                } else {
                    (cost, source_len) = (cost + operand.cost, source_len.max(operand.source_len));
                }
            }
            match &node.kind {
                NodeKind::Operation(Operation::Map(function)) => cost = cost + function.cost(),
                NodeKind::Operation(Operation::Gather) => cost = cost + GATHER_COST,
                NodeKind::Operation(Operation::Scan { .. }) => cost = cost + SCAN_COST,
                NodeKind::Operation(Operation::Reduce { axes, .. }) => {
                    let item_count: Size = self.nodes[node.source()].get_extents(*axes).into_iter().product();
                    (cost, source_len) = ((cost + REDUCTION_ITEM_COST) * item_count, node.len);
                }
                _ => {}
            }
            (self.nodes[node_index].cost, self.nodes[node_index].source_len) = (cost, source_len);
        }
    }
}
