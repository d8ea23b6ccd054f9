//! Lowers nodes to a program, by recursively computing each node's element at a symbolic position.

use std::iter::repeat_n;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use triga_core::DType;

use super::fusion_graph::{FusionGraph, FusionNode, Input, NodeKind};
use super::index::{AffineIndex, Position};
use super::program::{AxisSet, Instruction, InstructionId, Output, Program, sort_descending};
use crate::ir::{Function, Op, Operation, Size};

/// Why some targets cannot be lowered to one program.
pub enum FusionBoundary {
    /// This node must be materialized first.
    Materialize(usize),
    /// A single operation exceeds the limits of a kernel.
    TooLarge,
    /// A single operation could exceed this limit of the device on loop iterations.
    TooManyIterations(u64),
}

pub type LowerResult<T> = Result<T, FusionBoundary>;

/// The program that computes `targets`, which are materialized nodes with the same extents, operands first.
pub fn lower_targets(graph: &FusionGraph<'_>, targets: &[usize]) -> LowerResult<Program> {
    let mut lowering = Lowering {
        graph,
        targets,
        program: Program::default(),
        output_index: AffineIndex::default(),
        output_axes: 0,
        elements: FxHashMap::default(),
        position_counts: FxHashMap::default(),
        context: 0,
        context_count: 0,
        stack: Vec::new(),
        visits: Vec::new(),
        pending_dependencies: Vec::new(),
        binds_index_log: false,
    };
    match graph.nodes[targets[0]].kind {
        NodeKind::Partial { .. } => lowering.lower_partial_outputs()?,
        _ => lowering.lower_outputs()?,
    }
    lowering.check_program_size()?;
    lowering.check_broadcasts()?;
    lowering.program.sort_item_axes();
    lowering.program.merge_axes();
    lowering.check_loop_iterations()?;
    let mut program = lowering.program;
    program.nodes = lowering.visits.iter().map(|visit| visit.node).collect();
    program.nodes.sort_unstable_by(|a, b| b.cmp(a));
    program.nodes.dedup();
    Ok(program)
}

pub(super) struct Lowering<'a> {
    pub graph: &'a FusionGraph<'a>,
    pub targets: &'a [usize],
    pub program: Program,
    /// The linear index of the current element in the targets, and the axes that iterate over them.
    pub output_index: AffineIndex,
    pub output_axes: AxisSet,
    /// The elements that have been lowered, by node and linear index.
    elements: FxHashMap<(usize, AffineIndex), InstructionId>,
    /// The number of positions at which each node has been computed in each context. Each term of an unrolled reduction
    /// is a separate context, since the positions of different terms never overlap.
    pub position_counts: FxHashMap<(usize, usize), usize>,
    pub context: usize,
    pub context_count: usize,
    /// The nodes that are being lowered, the target first.
    pub stack: Vec<usize>,
    pub visits: Vec<Visit>,
    /// Instructions that must stay live, such as index checks, and that no value depends on yet.
    pending_dependencies: Vec<InstructionId>,
    pub binds_index_log: bool,
}

/// The computation of a node at one position.
pub(super) struct Visit {
    pub node: usize,
    pub axes: AxisSet,
    pub first_instruction: InstructionId,
    /// 0 until the visit is complete.
    pub instruction_count: usize,
}

impl<'a> Lowering<'a> {
    pub fn get_node(&self, node_index: usize) -> &'a FusionNode {
        &self.graph.nodes[node_index]
    }

    fn lower_outputs(&mut self) -> LowerResult<()> {
        let extents = self.get_node(self.targets[0]).squeeze_shape();
        self.output_index = AffineIndex::ravel(&self.program.add_loop_axes(&extents), &extents);
        self.output_axes = self.program.all_axes();
        for &target in self.targets {
            let node = self.get_node(target);
            let position = self.program.unravel(self.output_index.clone(), &node.shape);
            let value = self.compute_element(target, &position, self.output_index.clone())?;
            let output = if let NodeKind::Operation(Operation::Write(_)) = node.kind {
                self.lower_write(node, value, position)?
            } else {
                let offset = self.program.push_sum(&self.output_index);
                Output { node: target, offset, value, covers_buffer: true, condition: None, atomic: None }
            };
            self.program.outputs.push(output);
        }
        Ok(())
    }

    /// The output that stores `value` at `position` of the target view of `write`.
    fn lower_write(&mut self, write: &FusionNode, value: InstructionId, mut position: Position) -> LowerResult<Output> {
        let (&NodeKind::Operation(Operation::Write(atomic)), Input::Node(mut target)) = (&write.kind, write.inputs[1])
        else {
            unreachable!("the second input of a write is a node")
        };
        let condition = write.inputs.get(2).map(|&mask| self.lower_input(mask, &position)).transpose()?;
        let first_dependency = self.pending_dependencies.len();
        if atomic.is_some() {
            // Every point of the domain contributes, even along an axis where neither the value nor the offset varies.
            self.pending_dependencies.push(self.program.push_sum(&self.output_index));
        }
        while !self.get_node(target).is_input() {
            position = self.get_source_position(target, &position)?;
            target = self.get_node(target).source();
        }
        let offset = self.program.push_sum(&AffineIndex::ravel(&position, &self.get_node(target).shape));
        let value = self.attach_dependencies(value, first_dependency);
        Ok(Output { node: target, offset, value, covers_buffer: false, condition, atomic })
    }

    /// The element of `input` at `position`, which is in the shape of a consumer that `input` is broadcast to.
    pub fn lower_input(&mut self, input: Input, position: &[AffineIndex]) -> LowerResult<InstructionId> {
        match input {
            Input::Constant(constant, dtype) => Ok(self.program.push_element(Instruction::Constant(constant), dtype)),
            Input::Node(node_index) => {
                let shape = &self.get_node(node_index).shape;
                let mut input_position = Position::from(&position[position.len() - shape.len()..]);
                for (index, &extent) in input_position.iter_mut().zip(shape) {
                    if extent <= 1 {
                        *index = AffineIndex::default();
                    }
                }
                self.lower_element(node_index, &input_position)
            }
        }
    }

    /// Reuses, loads or computes the element of a node at `position`.
    fn lower_element(&mut self, node_index: usize, position: &[AffineIndex]) -> LowerResult<InstructionId> {
        let node = self.get_node(node_index);
        let key = (node_index, AffineIndex::ravel(position, &node.shape));
        if let Some(&id) = self.elements.get(&key) {
            return Ok(id);
        }
        if self.targets.contains(&node_index) {
            // Another thread may not have stored that element yet.
            return Err(FusionBoundary::Materialize(node_index));
        }
        if !node.is_materialized {
            self.check_recomputation(node_index, &key.1)?;
            return self.compute_element(node_index, position, key.1);
        }
        let sources = &mut self.program.sources;
        let source = sources.iter().position(|&source| source == node_index).unwrap_or_else(|| {
            sources.push(node_index);
            sources.len() - 1
        });
        let offset = self.program.push_sum(&key.1);
        let id = self.program.push_element(Instruction::Load { source, offset }, node.dtype);
        self.elements.insert(key, id);
        self.check_program_size()?;
        Ok(id)
    }

    fn compute_element(
        &mut self,
        node_index: usize,
        position: &[AffineIndex],
        linear_index: AffineIndex,
    ) -> LowerResult<InstructionId> {
        let node = self.get_node(node_index);
        let (visit_index, first_instruction) = (self.visits.len(), self.program.instructions.len());
        let axes = self.program.get_axes(&linear_index);
        self.visits.push(Visit { node: node_index, axes, first_instruction, instruction_count: 0 });
        self.stack.push(node_index);
        let NodeKind::Operation(operation) = &node.kind else {
            unreachable!("inputs and partial reductions are materialized")
        };
        let id = match operation {
            Operation::Map(function) => self.lower_map(node, function, position)?,
            Operation::Indices => {
                let index = self.program.push_sum(&linear_index);
                self.program.push_element(Instruction::IndexToValue(index), node.dtype)
            }
            Operation::View(_) | Operation::Reshape | Operation::Roll { .. } | Operation::Gather => {
                let first_dependency = self.pending_dependencies.len();
                let source_position = self.get_source_position(node_index, position)?;
                let element = self.lower_element(node.source(), &source_position)?;
                self.attach_dependencies(element, first_dependency)
            }
            Operation::Concat { axis } => self.lower_concat(node, *axis, position)?,
            Operation::Reduce { function, axes } => self.lower_reduction(node, function, *axes, position)?,
            Operation::Scan { function, axis } => self.lower_scan(node, function, *axis, position)?,
            Operation::Write(_) => self.lower_input(node.inputs[0], position)?,
            Operation::Primitive(_) | Operation::SecondaryOutput => unreachable!("a primitive is an input of a plan"),
        };
        self.check_program_size()?;
        self.stack.pop();
        self.visits[visit_index].instruction_count = self.program.instructions.len() - first_instruction;
        self.elements.insert((node_index, linear_index), id);
        Ok(id)
    }

    fn lower_map(
        &mut self,
        node: &FusionNode,
        function: &Function,
        position: &[AffineIndex],
    ) -> LowerResult<InstructionId> {
        // The costliest operand goes first, so that a program that grows too large has a large subgraph to materialize.
        let mut input_indices: SmallVec<usize, 3> = (0..node.inputs.len()).collect();
        sort_descending(&mut input_indices, |&input_index| match node.inputs[input_index] {
            Input::Node(operand) if !self.get_node(operand).is_materialized => self.get_node(operand).cost,
            _ => Size::constant(-1),
        });
        let mut arguments: SmallVec<InstructionId, 3> = repeat_n(0, input_indices.len()).collect();
        for input_index in input_indices {
            arguments[input_index] = self.lower_input(node.inputs[input_index], position)?;
        }
        if *function == Function::Cast && self.program.instructions[arguments[0]].dtype == Some(node.dtype) {
            return Ok(arguments[0]);
        }
        Ok(self.program.push_element(Instruction::Apply { function: function.clone(), arguments }, node.dtype))
    }

    /// Maps `position` in a view, a reshape, a roll or a gather to the position in its source.
    fn get_source_position(&mut self, node_index: usize, position: &[AffineIndex]) -> LowerResult<Position> {
        let node = self.get_node(node_index);
        let source = self.get_node(node.source());
        Ok(match &node.kind {
            NodeKind::Operation(Operation::View(mapping)) => {
                let mut source_position: Position =
                    node.offsets.iter().copied().map(AffineIndex::from_constant).collect();
                for (link, &step) in mapping.axis_strides.iter().zip(&node.steps) {
                    source_position[link.source_axis].add_scaled(&position[link.view_axis], step);
                }
                source_position
            }
            NodeKind::Operation(Operation::Reshape) => {
                self.program.unravel(AffineIndex::ravel(position, &node.shape), &source.shape)
            }
            &NodeKind::Operation(Operation::Roll { axis, .. }) => {
                let (index, extent) =
                    (self.program.push_sum(&position[axis].with_offset(node.offsets[0])), node.shape[axis]);
                let mut source_position = Position::from(position);
                source_position[axis] = self.program.push_index(Instruction::Modulo { index, extent }, extent);
                source_position
            }
            NodeKind::Operation(Operation::Gather) => self.lower_gather_indices(node, source, position)?,
            _ => unreachable!("node {node_index} does not select elements of its source"),
        })
    }

    fn lower_gather_indices(
        &mut self,
        gather: &FusionNode,
        source: &FusionNode,
        position: &[AffineIndex],
    ) -> LowerResult<Position> {
        let [_, index_inputs @ .., slot] = &gather.inputs[..] else { unreachable!("a gather has a source and a slot") };
        let (leading, trailing) = position.split_at(position.len() - (source.shape.len() - index_inputs.len()));
        let slot = self.lower_input(*slot, &[])?;
        self.binds_index_log = true;
        let mut source_position = Position::new();
        for (axis, &input) in index_inputs.iter().enumerate() {
            let (element, extent) = (self.lower_input(input, leading)?, source.shape[axis]);
            source_position.push(self.program.push_index(Instruction::Check { element, extent, axis, slot }, extent));
        }
        self.pending_dependencies.extend(source_position.iter().map(|index| index.terms[0].0));
        source_position.extend(trailing.iter().cloned());
        Ok(source_position)
    }

    /// Makes `value` depend on the pending dependencies from index `first_dependency` on.
    fn attach_dependencies(&mut self, mut value: InstructionId, first_dependency: usize) -> InstructionId {
        let dtype = self.program.instructions[value].dtype.expect("an element has a dtype");
        for dependency in self.pending_dependencies.drain(first_dependency..) {
            value = self.program.push_element(Instruction::After { value, dependency }, dtype);
        }
        value
    }

    /// Computes every operand that `position` may fall in, and selects one. With no branch, all the loads overlap.
    fn lower_concat(&mut self, node: &FusionNode, axis: usize, position: &[AffineIndex]) -> LowerResult<InstructionId> {
        let (min, max) = self.program.get_bounds(&position[axis]);
        let (mut start, mut selected) = (Size::ZERO, None);
        for operand in node.operands() {
            let extent = self.get_node(operand).shape[axis];
            let end = start + extent;
            if min < end && max >= start {
                let mut operand_position = Position::from(position);
                operand_position[axis] = position[axis].with_offset(-start);
                if min < start || max >= end {
                    let index = self.program.push_sum(&operand_position[axis]);
                    operand_position[axis] = self.program.push_index(Instruction::Clamp { index, extent }, extent);
                }
                let mut element = self.lower_element(operand, &operand_position)?;
                if let Some(previous) = selected {
                    let index = self.program.push_sum(&position[axis]);
                    let is_before = self.program.push_element(Instruction::LessThan { index, end: start }, DType::Bool);
                    let (function, arguments) = (Op::Where.into(), [is_before, previous, element].into());
                    element = self.program.push_element(Instruction::Apply { function, arguments }, node.dtype);
                }
                selected = Some(element);
            }
            start = end;
        }
        Ok(selected.expect("every position is in some operand"))
    }
}
