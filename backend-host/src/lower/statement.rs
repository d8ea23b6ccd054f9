//! Statements and calls.

use naga::valid::FunctionInfo;
use naga::{AtomicFunction, Barrier, Block, Expression, Function, Handle, Scalar, Span, Statement};
use naga::{SwitchCase, SwitchValue};
use triga_core::Result;

use super::builder::{RegisterKind, find_op};
use super::layout::Leaf;
use super::{Frame, Lowering, Scalars, Value, builtin};
use crate::ops::Opcode;
use crate::program::{Access, Atomic, Instruction, Reg, Target, Update};

impl<'a> Frame<'a> {
    pub(super) fn set_value(&mut self, result: Handle<Expression>, scalars: impl Into<Scalars>) {
        self.values[result.index()] = Some(Value::Scalars(scalars.into()));
    }

    /// Returns the jump target of a `block` that contains only a jump.
    fn get_sole_jump_target(&self, block: &Block) -> Option<Target> {
        match block[..] {
            [Statement::Break] => self.break_to,
            [Statement::Continue] => self.continue_to,
            [Statement::Return { value: None }] => self.end,
            [Statement::Block(ref inner)] => self.get_sole_jump_target(inner),
            _ => None,
        }
    }
}

fn contains_return(statements: &[Statement]) -> bool {
    statements.iter().any(|statement| match statement {
        Statement::Return { .. } => true,
        Statement::Block(block) | Statement::Loop { body: block, .. } => contains_return(block),
        Statement::If { accept, reject, .. } => contains_return(accept) || contains_return(reject),
        Statement::Switch { cases, .. } => cases.iter().any(|case| contains_return(&case.body)),
        _ => false,
    })
}

impl<'a> Lowering<'a> {
    /// Inlines the body of `function`, and returns its result.
    pub(super) fn inline_function(
        &mut self,
        function: &'a Function,
        info: &'a FunctionInfo,
        arguments: Vec<Value<'a>>,
    ) -> Result<Option<Scalars>> {
        // The first statement checks the total against the size limit.
        self.steps += function.expressions.len();
        let frame = &mut Frame {
            function,
            info,
            arguments,
            locals: Vec::new(),
            values: vec![None; function.expressions.len()],
            end: None,
            result: None,
            break_to: None,
            continue_to: None,
        };
        for (handle, local) in function.local_variables.iter() {
            let initial = match local.init {
                Some(init) => self.get_scalars(frame, init)?,
                None => self.emit_zero(self.get_type(local.ty), function.local_variables.get_span(handle))?,
            };
            frame.locals.push(self.declare_variable(self.get_type(local.ty), local.name.as_deref(), &initial));
        }
        if let [ref before @ .., Statement::Return { value }] = function.body[..]
            && !contains_return(before)
        {
            self.lower_block(frame, &function.body)?;
            return value.map(|value| self.get_scalars(frame, value)).transpose();
        }
        let ty = function.result.as_ref().map(|result| self.get_type(result.ty));
        if let Some(ty) = ty {
            let zero = self.emit_zero(ty, Span::UNDEFINED)?;
            frame.result = Some(self.declare_variable(ty, None, &zero));
        }
        let end = *frame.end.insert(self.builder.create_label());
        self.lower_block(frame, &function.body)?;
        self.builder.bind_label(end);
        frame.result.as_ref().zip(ty).map(|(result, ty)| self.load(result, ty, Span::UNDEFINED)).transpose()
    }

    fn lower_block(&mut self, frame: &mut Frame<'a>, block: &'a Block) -> Result<()> {
        self.depth += 1;
        for (statement, &span) in block.span_iter() {
            self.check_size_limit(1, span)?;
            match *statement {
                Statement::Block(ref block) => self.lower_block(frame, block),
                Statement::If { condition, ref accept, ref reject } => {
                    self.lower_branch(frame, condition, accept, reject)
                }
                Statement::Switch { selector, ref cases } => self.lower_switch(frame, selector, cases),
                Statement::Loop { ref body, ref continuing, break_if } => {
                    self.lower_loop(frame, body, continuing, break_if)
                }
                Statement::Call { function, ref arguments, result } => {
                    self.lower_call(frame, function, arguments, result)
                }
                _ => self.lower_simple_statement(frame, statement, span),
            }?;
        }
        self.depth -= 1;
        Ok(())
    }

    // If inlined, this function's locals would be on the stack once for each level of nesting.
    #[inline(never)]
    fn lower_simple_statement(&mut self, frame: &mut Frame<'a>, statement: &'a Statement, span: Span) -> Result<()> {
        match *statement {
            Statement::Emit(ref range) => range.clone().try_for_each(|handle| self.emit(frame, handle))?,
            Statement::Break => self.emit_jump(frame.break_to),
            Statement::Continue => self.emit_jump(frame.continue_to),
            Statement::Return { value } => {
                if let (Some(value), Some(result)) = (value, frame.result.clone()) {
                    let scalars = self.get_scalars(frame, value)?;
                    self.store(&result, self.get_expression_type(frame, value), &scalars, span);
                }
                self.emit_jump(frame.end);
            }
            Statement::Store { pointer, value } => {
                let (lvalue, scalars) = (self.get_lvalue(frame, pointer)?, self.get_scalars(frame, value)?);
                self.check_size_limit(scalars.len(), span)?;
                self.store(&lvalue, &self.get_target_type(frame, pointer), &scalars, span);
            }
            Statement::ControlBarrier(orders) | Statement::MemoryBarrier(orders) => self.emit_barrier(orders, span),
            Statement::WorkGroupUniformLoad { pointer, result } => {
                let lvalue = self.get_lvalue(frame, pointer)?;
                self.emit_barrier(Barrier::WORK_GROUP, span);
                let scalars = self.load(&lvalue, &self.get_target_type(frame, pointer), span)?;
                self.emit_barrier(Barrier::WORK_GROUP, span);
                frame.set_value(result, scalars);
            }
            Statement::Atomic { pointer, fun, value, result } => {
                let scalars = self.lower_atomic(frame, pointer, fun, value, span)?;
                if let Some(result) = result {
                    let lvalue = self.get_lvalue(frame, pointer)?;
                    self.record_atomic_read(&lvalue, frame.info[result].ref_count > 0);
                    frame.set_value(result, scalars);
                }
            }
            _ => self.lower_subgroup_statement(frame, statement, span)?,
        }
        Ok(())
    }

    fn emit_jump(&mut self, target: Option<Target>) {
        if let Some(target) = target {
            self.builder.push(Instruction::Jump(target));
        }
    }

    fn emit_jump_if(&mut self, condition: Reg, when: bool, target: Target) {
        self.builder.push(Instruction::Branch { condition, when, target });
    }

    fn emit_barrier(&mut self, orders: Barrier, span: Span) {
        let site = self.builder.add_site(span, "");
        self.builder.push(Instruction::Barrier { orders, site });
    }

    fn lower_branch(
        &mut self,
        frame: &mut Frame<'a>,
        condition: Handle<Expression>,
        accept: &'a Block,
        reject: &'a Block,
    ) -> Result<()> {
        let condition = self.get_scalar(frame, condition)?;
        if let Some(known) = self.builder.get_constant(condition) {
            return self.lower_block(frame, if known != 0 { accept } else { reject });
        }
        let (when, first, second) = if accept.is_empty() { (false, reject, accept) } else { (true, accept, reject) };
        if let Some(target) = frame.get_sole_jump_target(first) {
            self.emit_jump_if(condition, when, target);
            return self.lower_block(frame, second);
        }
        let mut end = self.builder.create_label();
        self.emit_jump_if(condition, !when, end);
        self.lower_block(frame, first)?;
        if !second.is_empty() {
            let otherwise = std::mem::replace(&mut end, self.builder.create_label());
            self.emit_jump(Some(end));
            self.builder.bind_label(otherwise);
            self.lower_block(frame, second)?;
        }
        self.builder.bind_label(end);
        Ok(())
    }

    fn lower_switch(
        &mut self,
        frame: &mut Frame<'a>,
        selector: Handle<Expression>,
        cases: &'a [SwitchCase],
    ) -> Result<()> {
        let selector = self.get_scalar(frame, selector)?;
        let labels: Vec<_> = cases.iter().map(|_| self.builder.create_label()).collect();
        let end = self.builder.create_label();
        let mut default = end;
        for (case, &label) in cases.iter().zip(&labels) {
            let value = match case.value {
                SwitchValue::I32(value) => value.into(),
                SwitchValue::U32(value) => value.into(),
                SwitchValue::Default => {
                    default = label;
                    continue;
                }
            };
            let matches = self.builder.compare_constant(Opcode::Equal, Scalar::U32, selector, value);
            self.emit_jump_if(matches, true, label);
        }
        self.emit_jump(Some(default));
        let outer = frame.break_to.replace(end);
        for (case, label) in cases.iter().zip(labels) {
            self.builder.bind_label(label);
            self.lower_block(frame, &case.body)?;
            self.emit_jump((!case.fall_through).then_some(end));
        }
        frame.break_to = outer;
        self.builder.bind_label(end);
        Ok(())
    }

    fn lower_loop(
        &mut self,
        frame: &mut Frame<'a>,
        body: &'a Block,
        continuing: &'a Block,
        break_if: Option<Handle<Expression>>,
    ) -> Result<()> {
        let [start, next, end] = [(); 3].map(|()| self.builder.create_label());
        let outer = (frame.break_to.replace(end), frame.continue_to.replace(next));
        self.loops += 1;
        self.builder.bind_label(start);
        self.lower_block(frame, body)?;
        self.builder.bind_label(next);
        self.lower_block(frame, continuing)?;
        if let Some(condition) = break_if {
            let condition = self.get_scalar(frame, condition)?;
            self.emit_jump_if(condition, true, end);
        }
        self.builder.push(Instruction::Repeat(start));
        self.builder.bind_label(end);
        self.loops -= 1;
        (frame.break_to, frame.continue_to) = outer;
        Ok(())
    }

    fn lower_call(
        &mut self,
        frame: &mut Frame<'a>,
        handle: Handle<Function>,
        arguments: &[Handle<Expression>],
        result: Option<Handle<Expression>>,
    ) -> Result<()> {
        let (function, shader) = (&self.module.functions[handle], self.shader);
        let returned = if let Some((code, scalar)) = self.find_native_op(handle) {
            let arguments =
                arguments.iter().map(|&argument| self.get_scalar(frame, argument)).collect::<Result<Vec<_>>>()?;
            Some([self.builder.apply_unnarrowed(code, scalar, &arguments)].into())
        } else if let Some(accessor) = self.find_accessor(handle) {
            self.access_narrow(frame, accessor, arguments)?
        } else {
            let arguments = arguments.iter().map(|&argument| self.get_value(frame, argument)).collect::<Result<_>>()?;
            self.inline_function(function, &shader.info[handle], arguments)?
        };
        if let Some((result, scalars)) = result.zip(returned) {
            frame.set_value(result, scalars);
        }
        Ok(())
    }

    /// The operation that replaces a function of the math prelude. An emulated GPU runs the prelude.
    fn find_native_op(&self, handle: Handle<Function>) -> Option<(Opcode, Scalar)> {
        builtin::find_native_op(self.shader.find_intrinsic(handle)?).filter(|_| self.capabilities.cpu_like)
    }

    fn lower_atomic(
        &mut self,
        frame: &mut Frame<'a>,
        pointer: Handle<Expression>,
        function: AtomicFunction,
        value: Handle<Expression>,
        span: Span,
    ) -> Result<Vec<Reg>> {
        let scalar = self.get_scalar_type(frame, value);
        let combine = |code| Update::Combine(find_op(code, scalar));
        let update = match function {
            AtomicFunction::Add => combine(Opcode::Add),
            AtomicFunction::Subtract => combine(Opcode::Subtract),
            AtomicFunction::And => combine(Opcode::And),
            AtomicFunction::ExclusiveOr => combine(Opcode::Xor),
            AtomicFunction::InclusiveOr => combine(Opcode::Or),
            AtomicFunction::Min => combine(Opcode::Min),
            AtomicFunction::Max => combine(Opcode::Max),
            AtomicFunction::Exchange { compare: None } => Update::Exchange,
            AtomicFunction::Exchange { compare: Some(compare) } => {
                Update::ExchangeIfEqual(self.get_scalar(frame, compare)?)
            }
        };
        let (lvalue, value) = (self.get_lvalue(frame, pointer)?, self.get_scalar(frame, value)?);
        let leaf = Leaf { offset: 0, scalar, components: 1 };
        let access = Access { atomic: true, ..self.build_access(&lvalue, leaf, 0, &[value], span) };
        let old = self.builder.create_register(RegisterKind::Temporary);
        self.builder.push(Instruction::Atomic(Box::new(Atomic { access, update, old })));
        Ok(match update {
            Update::ExchangeIfEqual(expected) => {
                vec![old, self.builder.apply_unnarrowed(Opcode::Equal, scalar, &[old, expected])]
            }
            _ => vec![old],
        })
    }
}
