//! Translates a program's instructions to statements.
//!
//! An instruction that varies from item to item is defined once for each unroll index, as `v7_0`, `v7_1` and so on. Any
//! other is defined once, as `v7`.

use triga_core::{DType, Kind};

use super::builder::KernelBuilder;
use super::ir::{Block, Expression, Intrinsic, Statement, Type};
use crate::ir::{Function, Op, Size};
use crate::schedule::fusion_graph::FusionGraph;
use crate::schedule::index::AffineIndex;
use crate::schedule::launch_config::{LaunchConfig, LoopKind};
use crate::schedule::program::{Axis, Instruction, InstructionData, InstructionId, KernelKind, Program};

/// Builds the body of one function.
pub struct FunctionBuilder<'a, 'k> {
    pub kernel: &'a mut KernelBuilder<'k>,
    pub program: &'a Program,
    pub graph: &'a FusionGraph<'a>,
    pub config: &'a LaunchConfig,
    /// The innermost open block.
    block: Block,
    /// For each instruction, whether its value is in scope.
    is_defined: Vec<bool>,
}

/// Upper bounds on the indices and sizes in a program.
pub fn get_index_bounds(program: &Program, graph: &FusionGraph<'_>, config: &LaunchConfig) -> Vec<Size> {
    let mut bounds = vec![config.row_count, config.item_count, config.count_workgroups()];
    bounds.extend(program.iter_buffer_nodes().map(|node_index| graph.nodes[node_index].len));
    for (_, data) in program.iter_live() {
        match data.instruction {
            Instruction::Quotient { bound, .. }
            | Instruction::LessThan { end: bound, .. }
            | Instruction::Modulo { extent: bound, .. }
            | Instruction::Clamp { extent: bound, .. }
            | Instruction::Check { extent: bound, .. } => bounds.push(bound),
            Instruction::IndexToValue(index) => bounds.push(program.get_bounds(program.get_sum(index)).1),
            _ => {}
        }
    }
    bounds
}

impl<'a, 'k> FunctionBuilder<'a, 'k> {
    pub fn new(
        kernel: &'a mut KernelBuilder<'k>,
        program: &'a Program,
        graph: &'a FusionGraph<'a>,
        config: &'a LaunchConfig,
    ) -> Self {
        Self {
            kernel,
            program,
            graph,
            config,
            block: Block::new(),
            is_defined: vec![false; program.instructions.len()],
        }
    }

    pub fn finish(self) -> Block {
        self.block
    }

    pub fn push(&mut self, statement: Statement) {
        self.block.push(statement);
    }

    /// Adds `let name = value`, and returns the name.
    pub fn push_let(&mut self, name: impl Into<String>, value: impl Into<Expression>) -> Expression {
        let name = name.into();
        self.push(Statement::Let { name: name.clone(), value: value.into() });
        Expression::Name(name)
    }

    pub fn push_if(&mut self, condition: Expression, build_body: impl FnOnce(&mut Self)) {
        let body = self.build_block(build_body);
        self.push(Statement::If { condition, body });
    }

    /// The statements that `build` adds. The values that it defines go out of scope.
    pub fn build_block(&mut self, build: impl FnOnce(&mut Self)) -> Block {
        let (outer_block, was_defined) = (std::mem::take(&mut self.block), self.is_defined.clone());
        build(self);
        self.is_defined = was_defined;
        std::mem::replace(&mut self.block, outer_block)
    }

    pub fn varies_by_item(&self, id: InstructionId) -> bool {
        self.program.instructions[id].axes & self.config.item_axis_set != 0
    }

    fn format_value_name(&self, id: InstructionId, unroll_index: u64) -> String {
        if self.varies_by_item(id) { format!("v{id}_{unroll_index}") } else { format!("v{id}") }
    }

    /// The value of an instruction that has been defined.
    pub fn get_value(&self, id: InstructionId, unroll_index: u64) -> Expression {
        Expression::Name(self.format_value_name(id, unroll_index))
    }

    pub fn get_dtype(&self, id: InstructionId) -> DType {
        self.program.instructions[id].dtype.expect("the instruction's value is an element")
    }

    /// Defines instruction `id` as `value`.
    pub fn bind_value(&mut self, id: InstructionId, unroll_index: u64, value: Expression) {
        self.push_let(self.format_value_name(id, unroll_index), value);
        self.is_defined[id] = true;
    }

    /// Defines the row axes from the local `row`.
    pub fn define_row_axes(&mut self) {
        self.define_axes(&self.config.row_axes, "row".into(), 0);
    }

    /// Defines the item axes from the locals `item_0`, `item_1` and so on.
    pub fn define_item_axes(&mut self, unroll_factor: u64) {
        for unroll_index in 0..unroll_factor {
            self.define_axes(&self.config.item_axes, format!("item_{unroll_index}").into(), unroll_index);
        }
    }

    fn define_axes(&mut self, axes: &[Axis], mut linear_index: Expression, unroll_index: u64) {
        let Some((outermost, inner_axes)) = axes.split_first() else { return };
        for &Axis { id, extent } in inner_axes.iter().rev() {
            let parameter_name = format!("extent{id}");
            let quotient = self.kernel.divide_index(linear_index.clone(), &parameter_name, extent);
            let quotient = self.push_let(format!("quotient_{}", self.format_value_name(id, unroll_index)), quotient);
            let remainder = linear_index - quotient.clone() * self.kernel.add_index_parameter(&parameter_name, extent);
            self.bind_value(id, unroll_index, remainder);
            linear_index = quotient;
        }
        self.bind_value(outermost.id, unroll_index, linear_index);
    }

    /// `roots` and their transitive operands, without those that are in scope.
    fn find_undefined(&self, roots: &[InstructionId]) -> Vec<InstructionId> {
        let is_needed = self.program.find_dependencies(roots.iter().copied(), |id| self.is_defined[id]);
        (0..is_needed.len()).filter(|&id| is_needed[id] && !self.is_defined[id]).collect()
    }

    /// Defines the dependencies of `roots` that are the same for all items of the row.
    pub fn hoist_invariants(&mut self, roots: &[InstructionId]) {
        let mut invariants = self.find_undefined(roots);
        invariants.retain(|&id| !self.varies_by_item(id));
        self.define_values(&invariants, 1);
    }

    /// Defines `roots` and their dependencies. Loads go first, so that no branch in the arithmetic delays one.
    pub fn define_values(&mut self, roots: &[InstructionId], unroll_factor: u64) {
        let mut loads = self.find_undefined(roots);
        loads.retain(|&id| matches!(self.program.instructions[id].instruction, Instruction::Load { .. }));
        for roots in [&loads[..], roots] {
            for id in self.find_undefined(roots) {
                self.define_value(id, if self.varies_by_item(id) { unroll_factor } else { 1 });
            }
        }
    }

    fn define_value(&mut self, id: InstructionId, copy_count: u64) {
        if copy_count.is_multiple_of(4)
            && let Some(intrinsic) = self.find_vec4_intrinsic(id)
        {
            for first_index in (0..copy_count).step_by(4) {
                self.define_vec4(id, intrinsic.clone(), first_index);
            }
            return;
        }
        for unroll_index in 0..copy_count {
            let value = self.translate_instruction(id, unroll_index);
            self.bind_value(id, unroll_index, value);
        }
    }

    /// The intrinsic that computes instruction `id` for four items, if that is cheaper than four scalar operations.
    fn find_vec4_intrinsic(&self, id: InstructionId) -> Option<Intrinsic> {
        let intrinsic = match self.program.instructions[id].instruction {
            Instruction::Apply { function: Function::Op(Op::Divide), .. } => Intrinsic::DivideVec4,
            Instruction::Apply { function: Function::Op(Op::Sqrt), .. } => Intrinsic::SqrtVec4,
            _ => return None,
        };
        // A row that is resident between reductions leaves no free registers.
        let is_resident = self.program.kind != KernelKind::Map && self.config.loop_kind == LoopKind::Unrolled;
        (self.get_dtype(id) == DType::F32 && self.kernel.capabilities.fused_multiply_add && !is_resident)
            .then_some(intrinsic)
    }

    fn define_vec4(&mut self, id: InstructionId, intrinsic: Intrinsic, first_index: u64) {
        let mut arguments = Vec::new();
        for operand in self.program.instructions[id].instruction.operands() {
            let components = (first_index..first_index + 4).map(|unroll_index| self.get_value(operand, unroll_index));
            arguments.push(Expression::Construct(Type::Vec4, components.collect()));
        }
        let vector = self.push_let(format!("vector{id}_{first_index}"), intrinsic.call(arguments));
        for component in 0..4 {
            self.bind_value(id, first_index + component, Expression::Component(Box::new(vector.clone()), component));
        }
    }

    fn translate_instruction(&mut self, id: InstructionId, unroll_index: u64) -> Expression {
        let instruction = &self.program.instructions[id].instruction;
        let operands: Vec<String> =
            instruction.operands().iter().map(|&operand| self.format_value_name(operand, unroll_index)).collect();
        let get_operand = |index: usize| Expression::from_name(&operands[index]);
        let size_name = format!("size{id}");
        let mut add_size = |size: Size| self.kernel.add_index_parameter(&size_name, size);
        match *instruction {
            Instruction::Part => "part".into(),
            Instruction::Sum(ref index) => self.translate_sum(id, index, unroll_index),
            Instruction::Quotient { divisor, .. } => self.kernel.divide_index(get_operand(0), &size_name, divisor),
            // A negative index wraps to a large unsigned one.
            Instruction::Modulo { extent, .. } => get_operand(0).min(get_operand(0) - add_size(extent)),
            Instruction::Clamp { extent, .. } => get_operand(0).min(add_size(extent - 1)),
            Instruction::LessThan { end, .. } => get_operand(0).less_than(add_size(end)),
            Instruction::Check { element, extent, axis, .. } => {
                let extent = add_size(extent);
                self.translate_check(get_operand(0), self.get_dtype(element), extent, axis, get_operand(1))
            }
            Instruction::After { .. } => get_operand(0),
            Instruction::IndexToValue(_) => {
                let index_dtype = if self.kernel.is_index64() { DType::U64 } else { DType::U32 };
                self.kernel.apply_function(&Function::Cast, index_dtype, self.get_dtype(id), operands)
            }
            Instruction::Constant(constant) => {
                self.kernel.add_constant_parameter(&format!("constant{id}"), constant, self.get_dtype(id))
            }
            Instruction::Load { source, offset } => self.load_element(source, offset, unroll_index, self.get_dtype(id)),
            Instruction::Apply { ref function, ref arguments } => {
                let result = self.get_dtype(id);
                let operand = arguments.last().map_or(result, |&argument| self.get_dtype(argument));
                self.kernel.apply_function(function, operand, result, operands)
            }
            Instruction::Axis(_) | Instruction::Reduce { .. } | Instruction::Scan { .. } => {
                unreachable!("{instruction:?} is bound before it is used")
            }
        }
    }

    fn translate_check(
        &mut self,
        element: Expression,
        dtype: DType,
        extent: Expression,
        axis: usize,
        slot: Expression,
    ) -> Expression {
        let (function, template, signed_dtype, unsigned_dtype) =
            if matches!(dtype, DType::I64 | DType::U64) || self.kernel.is_index64() {
                ("check_index_64", include_str!("check_index_64.wgsl"), DType::I64, DType::U64)
            } else {
                ("check_index_32", include_str!("check_index_32.wgsl"), DType::I32, DType::U32)
            };
        self.kernel.declare_template(template);
        let is_signed = dtype.kind() == Kind::Signed;
        let extended = if is_signed { element.convert_to(signed_dtype) } else { element };
        Expression::call(
            function,
            [extended.convert_to(unsigned_dtype), is_signed.into(), extent, (axis as u32).into(), slot],
        )
    }

    fn translate_sum(&mut self, id: InstructionId, index: &AffineIndex, unroll_index: u64) -> Expression {
        // The invariant terms are added first, so that all unroll indices share their sum.
        let (mut invariant_terms, mut varying_terms) = (Vec::new(), Vec::new());
        for &(term_id, coefficient) in &index.terms {
            let mut term = self.get_value(term_id, unroll_index);
            if coefficient != 1 {
                // Sums with an equal term share its parameter, so that the compiler can share the product.
                let has_term = |data: &InstructionData| match &data.instruction {
                    Instruction::Sum(sum) => sum.terms.contains(&(term_id, coefficient)),
                    _ => false,
                };
                let first_user = self.program.instructions[..id].iter().position(has_term).unwrap_or(id);
                term = term * self.kernel.add_index_parameter(&format!("stride{first_user}_{term_id}"), coefficient);
            }
            if self.varies_by_item(term_id) { varying_terms.push(term) } else { invariant_terms.push(term) }
        }
        if index.constant != 0 {
            invariant_terms.push(self.kernel.add_index_parameter(&format!("offset{id}"), index.constant));
        }
        let sum = invariant_terms.into_iter().chain(varying_terms).reduce(|sum, term| sum + term);
        sum.unwrap_or_else(|| Expression::Integer(0).into_index())
    }
}
