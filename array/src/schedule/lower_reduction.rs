//! Lowers reductions and scans, which determine a kernel's rows and items.

use super::fusion_graph::{FusionNode, MAX_UNROLLED, NodeKind};
use super::index::{AffineIndex, Position};
use super::lower::{FusionBoundary, LowerResult, Lowering, Visit};
use super::program::{Instruction, InstructionId, KernelKind, Output};
use crate::ir::{Function, Operation, Size};

impl Lowering<'_> {
    pub fn lower_reduction(
        &mut self,
        node: &FusionNode,
        function: &Function,
        axes: u64,
        position: &[AffineIndex],
    ) -> LowerResult<InstructionId> {
        let source = self.get_node(node.source());
        let (extents, mut shape) = (source.get_extents(axes), source.get_reduction_shape(axes));
        if shape.item_count <= MAX_UNROLLED {
            return self.unroll_reduction(node, function, axes, position);
        }

        // One thread group reduces each row once, so the kernel may not have more rows than the node has elements.
        let program = &mut self.program;
        let row_axes = program.get_axes(&AffineIndex::ravel(position, &node.shape));
        if program.kind == KernelKind::Map {
            program.item_axes = if program.count_points(self.output_axes) <= node.len {
                program.add_loop_axes(&extents);
                program.all_axes() & !self.output_axes
            } else {
                self.output_axes & !row_axes
            };
            shape.row_count = program.count_points(!program.item_axes);
            program.kind = KernelKind::Reduce(shape);
        }
        let item_axes: Vec<_> = program.iter_axes(program.item_axes).collect();
        let matches_kernel = matches!(program.kind, KernelKind::Reduce(_))
            && row_axes & program.item_axes == 0
            && program.count_points(!program.item_axes) <= node.len
            && item_axes.iter().map(|axis| axis.extent).eq(extents.iter().copied());
        if !matches_kernel {
            return Err(FusionBoundary::Materialize(self.find_epilogue_end()));
        }
        let item_indices = item_axes.iter().map(|axis| AffineIndex::from_instruction(axis.id));
        self.reduce_row(node, function, &replace_indices(position, axes, item_indices))
    }

    fn reduce_row(
        &mut self,
        node: &FusionNode,
        function: &Function,
        position: &[AffineIndex],
    ) -> LowerResult<InstructionId> {
        let (value, identity) = (self.lower_input(node.inputs[0], position)?, self.lower_input(node.inputs[1], &[])?);
        Ok(self.program.push_element(Instruction::Reduce { function: function.clone(), identity, value }, node.dtype))
    }

    fn unroll_reduction(
        &mut self,
        node: &FusionNode,
        function: &Function,
        axes: u64,
        position: &[AffineIndex],
    ) -> LowerResult<InstructionId> {
        let mut extents = self.get_node(node.source()).get_extents(axes);
        for extent in &mut extents {
            *extent = Size::constant(extent.specialize());
        }
        let (outer_context, mut total) = (self.context, None);
        for item in 0..extents.iter().copied().product::<Size>().specialize() {
            self.context_count += 1;
            self.context = self.context_count;
            let item_indices = self.program.unravel(AffineIndex::from_constant(item.into()), &extents);
            let mut value = self.lower_input(node.inputs[0], &replace_indices(position, axes, item_indices))?;
            if let Some(total) = total {
                let apply = Instruction::Apply { function: function.clone(), arguments: [total, value].into() };
                value = self.program.push_element(apply, node.dtype);
            }
            total = Some(value);
        }
        self.context = outer_context;
        Ok(total.expect("a reduction has at least one item"))
    }

    /// The last elementwise consumer of the current node before its value is broadcast, or else the node itself.
    fn find_epilogue_end(&self) -> usize {
        let (&reduction, consumers) = self.stack.split_last().expect("a node is being lowered");
        let (len, mut end) = (self.get_node(reduction).len, reduction);
        for &consumer in consumers.iter().rev() {
            let node = self.get_node(consumer);
            let is_epilogue = matches!(node.kind, NodeKind::Operation(Operation::Map(_) | Operation::Reshape))
                && !self.targets.contains(&consumer)
                && node.len == len
                && len < self.program.count_points(self.program.all_axes());
            if !is_epilogue {
                break;
            }
            end = consumer;
        }
        end
    }

    /// A scan fuses only with consumers that read each of its elements at the index of their output.
    pub fn lower_scan(
        &mut self,
        node: &FusionNode,
        function: &Function,
        axis: usize,
        position: &[AffineIndex],
    ) -> LowerResult<InstructionId> {
        let can_fuse = self.program.kind == KernelKind::Map
            && AffineIndex::ravel(position, &node.shape) == self.output_index
            && node.squeeze_shape() == self.get_node(self.targets[0]).squeeze_shape();
        if !can_fuse {
            return Err(FusionBoundary::Materialize(*self.stack.last().expect("a node is being lowered")));
        }
        self.program.item_axes = self.program.get_axes(&position[axis]);
        self.program.kind = KernelKind::Scan(node.get_reduction_shape(1 << axis));
        let (value, identity) = (self.lower_input(node.inputs[0], position)?, self.lower_input(node.inputs[1], &[])?);
        let head = node.inputs.get(2).map(|&heads| self.lower_input(heads, position)).transpose()?;
        Ok(self
            .program
            .push_element(Instruction::Scan { function: function.clone(), identity, value, head }, node.dtype))
    }

    /// Lowers targets that are first stages of reductions, all along the same axes of one shape.
    pub fn lower_partial_outputs(&mut self) -> LowerResult<()> {
        let first = self.get_node(self.targets[0]);
        let NodeKind::Partial { axes, shape, .. } = first.kind else {
            unreachable!("the targets are partial reductions")
        };
        let source_shape = &self.get_node(first.source()).shape;
        let position = self.program.add_loop_axes(source_shape);
        let (mut row, mut stride) = (AffineIndex::default(), Size::ONE);
        for (axis, index) in position.iter().enumerate().rev() {
            if axes >> axis & 1 == 1 {
                self.program.item_axes |= self.program.get_axes(index);
            } else {
                row.add_scaled(index, stride);
                stride = stride * source_shape[axis];
            }
        }
        (self.output_axes, self.program.kind) = (!self.program.item_axes, KernelKind::Partial(shape));
        let part = self.program.push_index(Instruction::Part, first.shape[usize::from(!shape.is_strided)]);
        let output_position = if shape.is_strided { [part, row] } else { [row, part] };
        let offset = self.program.push_sum(&AffineIndex::ravel(&output_position, &first.shape));
        for &target in self.targets {
            let NodeKind::Partial { function, .. } = &self.get_node(target).kind else {
                unreachable!("a partial reduction shares a kernel only with other partial reductions")
            };
            self.visits.push(Visit { node: target, axes: 0, first_instruction: 0, instruction_count: 0 });
            let value = self.reduce_row(self.get_node(target), function, &position)?;
            let output = Output { node: target, offset, value, covers_buffer: false, condition: None, atomic: None };
            self.program.outputs.push(output);
        }
        Ok(())
    }
}

/// A copy of `position` with `indices` along `axes`, which has one bit for each axis.
fn replace_indices(position: &[AffineIndex], axes: u64, indices: impl IntoIterator<Item = AffineIndex>) -> Position {
    let mut result = Position::from(position);
    for (axis, index) in (0..position.len()).filter(|axis| axes >> axis & 1 == 1).zip(indices) {
        result[axis] = index;
    }
    result
}
