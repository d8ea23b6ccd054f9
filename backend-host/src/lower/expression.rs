//! Expressions.

use naga::{BinaryOperator, Expression, Handle, Literal, RelationalFunction, Scalar, TypeInner};
use triga_core::Result;

use super::arithmetic::get_component;
use super::lvalue::{Lvalue, Root};
use super::{Frame, Lowering, Scalars, Value};
use crate::ops::Opcode;
use crate::program::Reg;

impl<'a> Lowering<'a> {
    pub(super) fn get_expression_type(&self, frame: &Frame<'a>, handle: Handle<Expression>) -> &'a TypeInner {
        let info = frame.info;
        info[handle].ty.inner_with(&self.module.types)
    }

    /// The type of a value, or of what a pointer points at.
    pub(super) fn get_target_type(&self, frame: &Frame<'a>, handle: Handle<Expression>) -> TypeInner {
        let ty = self.get_expression_type(frame, handle);
        ty.pointer_base_type().map_or_else(|| ty.clone(), |base| base.inner_with(&self.module.types).clone())
    }

    /// The type of the components of a scalar, a vector or a matrix.
    pub(super) fn get_scalar_type(&self, frame: &Frame<'a>, handle: Handle<Expression>) -> Scalar {
        self.get_expression_type(frame, handle).scalar().expect("validation allows only numbers here")
    }

    /// Returns the value of `handle`, emitting it first if naga needs no `Emit` for it.
    pub(super) fn get_value(&mut self, frame: &mut Frame<'a>, handle: Handle<Expression>) -> Result<Value<'a>> {
        if frame.values[handle.index()].is_none() {
            self.emit(frame, handle)?;
        }
        Ok(frame.values[handle.index()].clone().expect("the expression has been emitted"))
    }

    pub(super) fn get_scalars(&mut self, frame: &mut Frame<'a>, handle: Handle<Expression>) -> Result<Scalars> {
        match self.get_value(frame, handle)? {
            Value::Scalars(scalars) => Ok(scalars),
            Value::Pointer(_) => unreachable!("validation allows no pointer here"),
        }
    }

    pub(super) fn get_scalar(&mut self, frame: &mut Frame<'a>, handle: Handle<Expression>) -> Result<Reg> {
        Ok(self.get_scalars(frame, handle)?[0])
    }

    /// Returns the lvalue that a pointer points to, or the registers of a value as an lvalue.
    pub(super) fn get_lvalue(&mut self, frame: &mut Frame<'a>, handle: Handle<Expression>) -> Result<Lvalue<'a>> {
        let function = frame.function;
        Ok(match (self.get_value(frame, handle)?, &function.expressions[handle]) {
            (Value::Pointer(lvalue), _) => lvalue,
            (Value::Scalars(scalars), &Expression::Constant(constant)) => {
                Lvalue::new(Root::Registers(scalars), self.module.constants[constant].name.as_deref())
            }
            (Value::Scalars(scalars), _) => {
                Lvalue::new(Root::Registers(scalars), function.named_expressions.get(&handle).map(String::as_str))
            }
        })
    }

    pub(super) fn emit(&mut self, frame: &mut Frame<'a>, handle: Handle<Expression>) -> Result<()> {
        let function = frame.function;
        let span = function.expressions.get_span(handle);
        let value = match function.expressions[handle] {
            Expression::FunctionArgument(index) => frame.arguments[index as usize].clone(),
            Expression::GlobalVariable(global) => Value::Pointer(self.globals[global.index()].clone()),
            Expression::LocalVariable(local) => Value::Pointer(frame.locals[local.index()].clone()),
            Expression::Constant(constant) => {
                Value::Scalars(self.lower_constant(self.module.constants[constant].init)?)
            }
            Expression::ZeroValue(ty) => Value::Scalars(self.emit_zero(self.get_type(ty), span)?),
            Expression::Load { pointer } => {
                let lvalue = self.get_lvalue(frame, pointer)?;
                Value::Scalars(self.load(&lvalue, &self.get_target_type(frame, pointer), span)?)
            }
            Expression::Access { base, index } => {
                let (lvalue, subscript) = (self.get_lvalue(frame, base)?, self.get_scalar(frame, index)?);
                let lvalue = self.index_element(
                    lvalue,
                    &self.get_target_type(frame, base),
                    subscript,
                    self.get_scalar_type(frame, index),
                );
                self.finish_access(frame, handle, lvalue)?
            }
            Expression::AccessIndex { base, index } => {
                let mut lvalue = self.get_lvalue(frame, base)?;
                let base_type = match self.get_expression_type(frame, base) {
                    &TypeInner::Pointer { base, .. } => self.get_type(base),
                    other => other,
                };
                if let Some(start) = self.layout.get_member_offset(base_type, index) {
                    lvalue.offset += lvalue.to_root_units(start);
                } else {
                    let subscript = self.builder.intern_u32(index);
                    lvalue = self.index_element(lvalue, &self.get_target_type(frame, base), subscript, Scalar::U32);
                }
                self.finish_access(frame, handle, lvalue)?
            }
            _ => Value::Scalars(self.lower_computation(frame, handle)?.into()),
        };
        frame.values[handle.index()] = Some(value);
        Ok(())
    }

    /// Returns the value of the access expression `handle`, which resolved to `lvalue`.
    fn finish_access(
        &mut self,
        frame: &Frame<'a>,
        handle: Handle<Expression>,
        lvalue: Lvalue<'a>,
    ) -> Result<Value<'a>> {
        let (ty, span) = (self.get_expression_type(frame, handle), frame.function.expressions.get_span(handle));
        if ty.pointer_space().is_some() {
            return Ok(Value::Pointer(lvalue));
        }
        self.check_value_size(ty, span)?;
        Ok(Value::Scalars(match lvalue.fixed_registers() {
            Some(registers) => registers[..self.layout.count_scalars(ty) as usize].into(),
            None => self.load(&lvalue, ty, span)?,
        }))
    }

    fn lower_computation(&mut self, frame: &mut Frame<'a>, handle: Handle<Expression>) -> Result<Vec<Reg>> {
        let function = frame.function;
        let span = function.expressions.get_span(handle);
        Ok(match function.expressions[handle] {
            Expression::Literal(literal) => vec![self.lower_literal(literal)],
            Expression::Compose { ty, ref components } => {
                self.check_value_size(self.get_type(ty), span)?;
                components.iter().map(|&part| self.get_scalars(frame, part)).collect::<Result<Vec<_>>>()?.concat()
            }
            Expression::Splat { size, value } => vec![self.get_scalar(frame, value)?; size as usize],
            Expression::Swizzle { size, vector, pattern } => {
                let vector = self.get_scalars(frame, vector)?;
                pattern[..size as usize].iter().map(|&component| vector[component as usize]).collect()
            }
            Expression::Unary { op, expr } => {
                let scalar = self.get_scalar_type(frame, expr);
                self.get_scalars(frame, expr)?.iter().map(|&value| self.builder.emit_unary(op, scalar, value)).collect()
            }
            Expression::Binary { op, left, right } => self.lower_binary(frame, op, left, right)?,
            Expression::Select { condition, accept, reject } => {
                let types = self.layout.scalar_types(self.get_expression_type(frame, accept));
                let condition = self.get_scalars(frame, condition)?;
                let (accept, reject) = (self.get_scalars(frame, accept)?, self.get_scalars(frame, reject)?);
                let select =
                    |(i, scalar)| self.builder.select(scalar, get_component(&condition, i), accept[i], reject[i]);
                types.enumerate().map(select).collect()
            }
            Expression::Relational { fun, argument } => {
                let (scalar, values) = (self.get_scalar_type(frame, argument), self.get_scalars(frame, argument)?);
                match fun {
                    RelationalFunction::All => vec![self.builder.reduce_components(Opcode::And, scalar, &values)],
                    RelationalFunction::Any => vec![self.builder.reduce_components(Opcode::Or, scalar, &values)],
                    _ => Err(self.create_unsupported_error(&format!("the function {fun:?}"), span))?,
                }
            }
            Expression::Math { fun, arg, arg1, arg2, arg3 } => {
                let args = [Some(arg), arg1, arg2, arg3].into_iter().flatten().map(|arg| self.get_scalars(frame, arg));
                let args = args.collect::<Result<Vec<_>>>()?;
                let args: Vec<_> = args.iter().map(|arg| &arg[..]).collect();
                let (scalar, columns) =
                    (self.get_scalar_type(frame, arg), get_column_count(self.get_expression_type(frame, arg)));
                let result = self.builder.emit_math(fun, scalar, columns.unwrap_or(1), &args);
                result.ok_or_else(|| self.create_unsupported_error(&format!("the function {fun:?}"), span))?
            }
            Expression::As { expr, target } => {
                let source = self.get_scalar_type(frame, expr);
                self.get_scalars(frame, expr)?
                    .iter()
                    .map(|&value| self.builder.convert(value, source, target))
                    .collect()
            }
            Expression::Bitcast { expr, .. } => {
                let values = self.get_scalars(frame, expr)?;
                self.builder.bitcast(&values, self.get_scalar_type(frame, expr), self.get_scalar_type(frame, handle))
            }
            Expression::ArrayLength(array) => {
                let lvalue = self.get_lvalue(frame, array)?;
                let (step, _) =
                    self.layout.get_element_layout(&self.get_target_type(frame, array)).expect("it is an array");
                let length = self.emit_runtime_length(&lvalue, step.bytes);
                let length = self.builder.apply_constant(Opcode::Min, Scalar::U64, length, u32::MAX.into());
                vec![self.builder.convert(length, Scalar::U64, Scalar::U32)]
            }
            _ => Err(self.create_unsupported_error("a texture, a ray query or a cooperative matrix", span))?,
        })
    }

    fn lower_binary(
        &mut self,
        frame: &mut Frame<'a>,
        operator: BinaryOperator,
        left: Handle<Expression>,
        right: Handle<Expression>,
    ) -> Result<Vec<Reg>> {
        let [left_columns, right_columns] =
            [left, right].map(|side| get_column_count(self.get_expression_type(frame, side)));
        let scalar = self.get_scalar_type(frame, left);
        let (left, right) = (self.get_scalars(frame, left)?, self.get_scalars(frame, right)?);
        let has_matrix = left_columns.or(right_columns).is_some();
        if operator == BinaryOperator::Multiply && has_matrix && left.len() > 1 && right.len() > 1 {
            return Ok(self.builder.multiply_matrices(scalar, &left, &right, left_columns.unwrap_or(left.len())));
        }
        let lower_component =
            |i| self.builder.emit_binary(operator, scalar, get_component(&left, i), get_component(&right, i));
        Ok((0..left.len().max(right.len())).map(lower_component).collect())
    }

    fn lower_literal(&mut self, literal: Literal) -> Reg {
        let bits = match literal {
            Literal::F64(value) | Literal::AbstractFloat(value) => value.to_bits(),
            Literal::F32(value) => value.to_bits().into(),
            Literal::F16(value) => value.to_f32().to_bits().into(),
            Literal::U16(value) => value.into(),
            Literal::I16(value) => value as u64,
            Literal::U32(value) => value.into(),
            Literal::I32(value) => value as u64,
            Literal::U64(value) => value,
            Literal::I64(value) | Literal::AbstractInt(value) => value as u64,
            Literal::Bool(value) => value.into(),
        };
        self.builder.intern_bits(literal.scalar(), bits)
    }

    /// Lowers a global expression, which naga has evaluated.
    pub(super) fn lower_constant(&mut self, handle: Handle<Expression>) -> Result<Scalars> {
        if let Some(cached) = self.constants.get(&handle) {
            return Ok(cached.clone());
        }
        let module = self.module;
        let span = module.global_expressions.get_span(handle);
        let scalars: Scalars = match module.global_expressions[handle] {
            Expression::Literal(literal) => [self.lower_literal(literal)].into(),
            Expression::Constant(constant) => self.lower_constant(module.constants[constant].init)?,
            Expression::ZeroValue(ty) => self.emit_zero(self.get_type(ty), span)?,
            Expression::Splat { size, value } => self.lower_constant(value)?.repeat(size as usize).into(),
            Expression::Compose { ty, ref components } => {
                self.check_value_size(self.get_type(ty), span)?;
                components.iter().map(|&part| self.lower_constant(part)).collect::<Result<Vec<_>>>()?.concat().into()
            }
            _ => Err(self.create_unsupported_error("a constant that naga cannot evaluate", span))?,
        };
        self.constants.insert(handle, scalars.clone());
        Ok(scalars)
    }
}

fn get_column_count(ty: &TypeInner) -> Option<usize> {
    match *ty {
        TypeInner::Matrix { columns, .. } => Some(columns as usize),
        _ => None,
    }
}
