//! Copies a function, delegating each construct whose semantics must change to the module that lowers it.

use naga::valid::FunctionInfo;
use naga::{
    AtomicFunction, BinaryOperator, Block, Expression, Function, GatherMode, Handle, MathFunction, Scalar, ScalarKind,
    Statement, SwitchCase, Type, TypeInner, UnaryOperator,
};
use triga_core::shader::Shader;
use triga_core::{Error, Result, error};

use super::bounds::Index;
use super::builder::{Builder, Value};
use super::floats::{self, FloatGuard};
use super::{Globals, frexp, nesting};

/// An expression of the function being read.
pub type Source = Handle<Expression>;

pub struct Rewriter<'a> {
    pub out: Builder<'a>,
    shader: &'a Shader,
    pub source: &'a Function,
    info: &'a FunctionInfo,
    /// The rewritten value of each source expression.
    values: Vec<Option<Value>>,
    /// For each source pointer that may be out of range, whether it is in range.
    pub in_range: Vec<Option<Value>>,
    float_guard: Option<FloatGuard>,
    /// Within a `switch` of the innermost loop, the variable that a `continue` sets before it breaks.
    pub continue_flag: Option<Value>,
    uses_subgroups: bool,
}

impl<'a> Rewriter<'a> {
    pub fn new(
        shader: &'a Shader,
        globals: &'a Globals<'a>,
        module: &'a mut naga::Module,
        source: &'a Function,
        info: &'a FunctionInfo,
    ) -> Self {
        let function = Function {
            name: source.name.clone(),
            arguments: source.arguments.clone(),
            result: source.result.clone(),
            local_variables: source.local_variables.clone(),
            ..Function::default()
        };
        let mut out = Builder { globals, types: &mut module.types, variables: &mut module.global_variables, function };
        let float_guard = globals.target.guard_floats.then(|| FloatGuard::new(&mut out));
        let unset = vec![None; source.expressions.len()];
        let (values, in_range) = (unset.clone(), unset);
        Self { out, shader, source, info, values, in_range, float_guard, continue_flag: None, uses_subgroups: false }
    }

    /// Returns the new function, and sets `uses_subgroups` if it has a subgroup operation.
    pub fn rewrite(mut self, uses_subgroups: &mut bool) -> Result<Function> {
        for (handle, expression) in self.source.expressions.iter().filter(|(_, e)| e.needs_pre_emit()) {
            let mut value = self.out.emit(expression.clone());
            if *expression == Expression::GlobalVariable(self.out.globals.parameters) {
                value = self.out.emit_member(value, 0);
            }
            self.define(handle, value);
        }
        for (handle, local) in self.source.local_variables.iter() {
            self.out.function.local_variables[handle].init =
                local.init.map(|init| self.copy_constant(init)).transpose()?;
        }
        self.rewrite_statements(&self.source.body)?;
        *uses_subgroups |= self.uses_subgroups;
        Ok(self.out.function)
    }

    pub fn get_value(&self, source: Source) -> Value {
        self.values[source.index()].expect("validation puts an expression before its uses")
    }

    pub fn define(&mut self, source: Source, value: Value) {
        self.values[source.index()] = Some(value);
    }

    pub fn get_type_inner(&self, source: Source) -> &'a TypeInner {
        self.info[source].ty.inner_with(&self.shader.module.types)
    }

    pub fn source_type(&self, ty: Handle<Type>) -> &'a TypeInner {
        &self.shader.module.types[ty].inner
    }

    pub fn intern_type_of(&mut self, source: Source) -> Handle<Type> {
        self.out.intern_resolution(&self.info[source].ty)
    }

    /// Declares the result expression of a statement.
    pub fn declare_result(&mut self, source: Source) -> Value {
        let value = self.out.declare(self.source.expressions[source].clone());
        self.define(source, value);
        value
    }

    fn create_unsupported_error(&self) -> Error {
        error!(Unsupported, "`{}` uses textures, ray tracing or another feature beyond compute WGSL", self.shader.name)
    }

    /// Copies an initialiser, which has to stay constant.
    fn copy_constant(&mut self, source: Source) -> Result<Value> {
        let mut expression = self.source.expressions[source].clone();
        for operand in operands_mut(&mut expression).ok_or_else(|| self.create_unsupported_error())? {
            *operand = self.copy_constant(*operand)?;
        }
        Ok(self.out.declare(expression))
    }

    fn rewrite_expression(&mut self, handle: Source) -> Result<Value> {
        let source = &self.source.expressions[handle];
        let mut copy = source.clone();
        let tested = self.find_tested_operands(source);
        for operand in operands_mut(&mut copy).ok_or_else(|| self.create_unsupported_error())? {
            *operand =
                if tested.contains(operand) { self.hide_tested_operand(*operand) } else { self.get_value(*operand) };
        }
        let lowered = match *source {
            Expression::Access { base, index } => self.emit_checked_access(handle, base, Index::Computed(index)),
            Expression::AccessIndex { base, index } => self.emit_checked_access(handle, base, Index::Constant(index)),
            Expression::Load { pointer } => {
                let ty = self.intern_type_of(handle);
                Some(self.emit_checked_load(pointer, ty))
            }
            Expression::ArrayLength(array) => Some(self.emit_array_length(array)),
            Expression::Binary { op, left, right } => self.lower_binary(handle, left, op, right),
            Expression::As { expr, target } => self.widen_integer(expr, target),
            Expression::Math { fun, arg, .. } => self.lower_math(handle, fun, arg, &copy),
            _ => None,
        };
        Ok(lowered.unwrap_or_else(|| self.out.emit(copy)))
    }

    fn lower_math(&mut self, handle: Source, fun: MathFunction, arg: Source, call: &Expression) -> Option<Value> {
        let ((lanes, scalar), value) = (self.get_type_inner(arg).vector_size_and_scalar()?, self.get_value(arg));
        match (fun, scalar, &mut self.float_guard) {
            (MathFunction::Round, Scalar::F64, Some(guard)) => Some(guard.round_f64(&mut self.out, value, lanes)),
            (MathFunction::Trunc, Scalar::F64, Some(_)) => Some(floats::trunc_f64(&mut self.out, value, lanes)),
            (MathFunction::Frexp, Scalar::F16 | Scalar::F64, _) => {
                let ty = self.intern_type_of(handle);
                Some(frexp::emit_call(&mut self.out, call, scalar, ty))
            }
            _ => self.out.lower_bit_function(call, lanes, scalar),
        }
    }

    /// naga extends an integer by the sign of the target's type, so the width has to change before the signedness.
    fn widen_integer(&mut self, integer: Source, target: Scalar) -> Option<Value> {
        use ScalarKind::{Sint, Uint};
        let source_scalar = self.get_type_inner(integer).scalar()?;
        (matches!((source_scalar.kind, target.kind), (Sint, Uint) | (Uint, Sint)) && source_scalar.width < target.width)
            .then(|| {
                let wide = self.out.convert(self.get_value(integer), Scalar { kind: source_scalar.kind, ..target });
                self.out.convert(wide, target)
            })
    }

    fn lower_binary(&mut self, handle: Source, left: Source, op: BinaryOperator, right: Source) -> Option<Value> {
        use BinaryOperator::{Add, And, Divide, Equal, Multiply, NotEqual, ShiftLeft, ShiftRight, Subtract};
        let (left_type, right_type) = (self.get_type_inner(left), self.get_type_inner(right));
        let (lanes, scalar) = left_type.vector_size_and_scalar()?;
        let (left, right) = (self.get_value(left), self.get_value(right));
        match (op, scalar.kind) {
            // SPIR-V leaves a shift by the width or more undefined.
            (ShiftLeft | ShiftRight, _) => {
                let mask = self.out.splat_u32(lanes, u32::from(scalar.width) * 8 - 1);
                let count = self.out.emit_binary(right, And, mask);
                Some(self.out.emit_binary(left, op, count))
            }
            // naga writes an ordered comparison, which is false for NaN.
            (NotEqual, ScalarKind::Float) => {
                let expr = self.out.emit_binary(left, Equal, right);
                Some(self.out.emit(Expression::Unary { op: UnaryOperator::LogicalNot, expr }))
            }
            (Add | Subtract | Multiply | Divide, ScalarKind::Float) => {
                let (right_lanes, _) = right_type.vector_size_and_scalar()?;
                let (result_lanes, _) = self.get_type_inner(handle).vector_size_and_scalar()?;
                let guard = self.float_guard.as_mut()?;
                Some(guard.emit_arithmetic(
                    &mut self.out,
                    (left, lanes),
                    op,
                    (right, right_lanes),
                    result_lanes,
                    scalar,
                ))
            }
            _ => None,
        }
    }

    fn rewrite_block(&mut self, source: &Block) -> Result<Block> {
        let outer = self.out.swap_block(Block::new());
        self.rewrite_statements(source)?;
        Ok(self.out.swap_block(outer))
    }

    pub fn rewrite_statements(&mut self, source: &[Statement]) -> Result<()> {
        source.iter().try_for_each(|statement| self.rewrite_statement(statement))
    }

    fn rewrite_statement(&mut self, source: &Statement) -> Result<()> {
        match *source {
            Statement::Emit(ref range) => {
                for handle in range.clone() {
                    let value = self.rewrite_expression(handle)?;
                    self.define(handle, value);
                }
            }
            Statement::Store { pointer, value } => self.emit_checked_store(pointer, self.get_value(value)),
            Statement::Atomic { pointer, mut fun, value, result } => {
                if let AtomicFunction::Exchange { compare: Some(compare) } = &mut fun {
                    *compare = self.get_value(*compare);
                }
                self.emit_checked_atomic(pointer, fun, value, result);
            }
            Statement::WorkGroupUniformLoad { pointer, result } => self.emit_checked_uniform_load(pointer, result),
            Statement::Call { function, ref arguments, result } => self.emit_checked_call(function, arguments, result),
            Statement::If { .. }
                if self.out.globals.target.max_branch_depth.is_some() && self.flatten_if_chain(source)? => {}
            Statement::Switch { .. } => self.forward_continues(source, |this| {
                match this.copy_statement(source)? {
                    Statement::Switch { selector, cases } if this.out.globals.target.max_branch_depth.is_some() => {
                        nesting::emit_switch(&mut this.out, selector, cases);
                    }
                    statement => this.out.push(statement),
                }
                Ok(())
            })?,
            _ => {
                let statement = self.copy_statement(source)?;
                self.out.push(statement);
            }
        }
        Ok(())
    }

    /// Copies a statement that touches no memory.
    fn copy_statement(&mut self, source: &Statement) -> Result<Statement> {
        Ok(match *source {
            Statement::Block(ref block) => Statement::Block(self.rewrite_block(block)?),
            Statement::If { condition, ref accept, ref reject } => {
                let condition = self.get_value(condition);
                Statement::If { condition, accept: self.rewrite_block(accept)?, reject: self.rewrite_block(reject)? }
            }
            Statement::Switch { selector, ref cases } => {
                let cases = cases.iter().map(|case| Ok(SwitchCase { body: self.rewrite_block(&case.body)?, ..*case }));
                Statement::Switch { cases: cases.collect::<Result<_>>()?, selector: self.hide_tested_operand(selector) }
            }
            Statement::Loop { ref body, ref continuing, break_if } => {
                let outer = self.out.swap_block(Block::new());
                self.guard_loop(body, break_if.is_some());
                let outer_flag = self.continue_flag.take();
                self.rewrite_statements(body)?;
                let continuing = self.rewrite_block(continuing)?;
                self.continue_flag = outer_flag;
                Statement::Loop {
                    body: self.out.swap_block(outer),
                    continuing,
                    break_if: break_if.map(|condition| self.get_value(condition)),
                }
            }
            Statement::Return { value } => Statement::Return { value: value.map(|value| self.get_value(value)) },
            Statement::Continue => self.replace_continue(),
            Statement::Break | Statement::ControlBarrier(_) | Statement::MemoryBarrier(_) => source.clone(),
            _ => self.rewrite_subgroup_statement(source.clone())?,
        })
    }

    fn rewrite_subgroup_statement(&mut self, mut statement: Statement) -> Result<Statement> {
        use GatherMode::{Broadcast, QuadBroadcast, Shuffle, ShuffleDown, ShuffleUp, ShuffleXor};
        let (operands, result) = match &mut statement {
            Statement::SubgroupBallot { result, predicate } => ([predicate.as_mut(), None], result),
            Statement::SubgroupGather { mode, argument, result } => match mode {
                Broadcast(lane) | Shuffle(lane) | ShuffleDown(lane) | ShuffleUp(lane) | ShuffleXor(lane)
                | QuadBroadcast(lane) => ([Some(argument), Some(lane)], result),
                GatherMode::BroadcastFirst | GatherMode::QuadSwap(_) => ([Some(argument), None], result),
            },
            Statement::SubgroupCollectiveOperation { argument, result, .. }
            | Statement::SubgroupBallotFindBit { argument, result, .. } => ([Some(argument), None], result),
            _ => return Err(self.create_unsupported_error()),
        };
        for operand in operands.into_iter().flatten() {
            *operand = self.get_value(*operand);
        }
        *result = self.declare_result(*result);
        self.uses_subgroups = true;
        Ok(statement)
    }
}

/// The operands of an expression, or `None` if compute WGSL has no such expression.
fn operands_mut(expression: &mut Expression) -> Option<impl Iterator<Item = &mut Handle<Expression>>> {
    use Expression as E;
    let (fixed, list): (_, &mut [_]) = match expression {
        E::Literal(_) | E::Constant(_) | E::ZeroValue(_) => ([None, None, None, None], &mut []),
        E::Compose { components, .. } => ([None, None, None, None], components),
        E::AccessIndex { base: a, .. }
        | E::Splat { value: a, .. }
        | E::Swizzle { vector: a, .. }
        | E::Load { pointer: a }
        | E::Unary { expr: a, .. }
        | E::Relational { argument: a, .. }
        | E::As { expr: a, .. }
        | E::Bitcast { expr: a, .. }
        | E::ArrayLength(a) => ([Some(a), None, None, None], &mut []),
        E::Access { base: a, index: b } | E::Binary { left: a, right: b, .. } => {
            ([Some(a), Some(b), None, None], &mut [])
        }
        E::Select { condition, accept, reject } => ([Some(condition), Some(accept), Some(reject), None], &mut []),
        E::Math { arg, arg1, arg2, arg3, .. } => ([Some(arg), arg1.as_mut(), arg2.as_mut(), arg3.as_mut()], &mut []),
        _ => return None,
    };
    Some(fixed.into_iter().flatten().chain(list))
}
