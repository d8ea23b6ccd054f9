//! Writes the expressions and statements of a function.

use std::mem;

use naga::proc::TypeResolution;
use naga::{
    AddressSpace, Arena, BinaryOperator, Block, Expression, Function, GlobalVariable, Handle, Literal, LocalVariable,
    MathFunction, Range, Scalar, Span, Statement, Type, TypeInner, UniqueArena, VectorSize,
};

use super::{Globals, HiddenParameter};

/// An expression of the function being written.
pub type Value = Handle<Expression>;

/// The size of a vector, or `None` for a scalar.
pub type VectorWidth = Option<VectorSize>;

pub struct Builder<'a> {
    pub globals: &'a Globals<'a>,
    pub types: &'a mut UniqueArena<Type>,
    pub variables: &'a mut Arena<GlobalVariable>,
    /// `function.body` is the current block.
    pub function: Function,
}

impl Builder<'_> {
    /// Adds an expression that a statement or an initialiser evaluates.
    pub fn declare(&mut self, expression: Expression) -> Value {
        self.function.expressions.append(expression, Span::UNDEFINED)
    }

    /// Evaluates `expression` at the end of the current block.
    pub fn emit(&mut self, expression: Expression) -> Value {
        let implicit = expression.needs_pre_emit();
        let value = self.declare(expression);
        if !implicit {
            self.push(Statement::Emit(Range::new_from_bounds(value, value)));
        }
        value
    }

    pub fn push(&mut self, statement: Statement) {
        self.function.body.push(statement, Span::UNDEFINED);
    }

    /// Starts another block, and returns the one that was being written.
    pub fn swap_block(&mut self, block: Block) -> Block {
        mem::replace(&mut self.function.body, block)
    }

    /// Emits the statements of `write` under `condition`, or unconditionally if that is `None`.
    pub fn emit_if(&mut self, condition: Option<Value>, write: impl FnOnce(&mut Self)) {
        let Some(condition) = condition else { return write(self) };
        let outer = self.swap_block(Block::new());
        write(self);
        let accept = self.swap_block(outer);
        self.push(Statement::If { condition, accept, reject: Block::new() });
    }

    pub fn intern_type(&mut self, inner: TypeInner) -> Handle<Type> {
        self.types.insert(Type { name: None, inner }, Span::UNDEFINED)
    }

    pub fn intern_resolution(&mut self, resolution: &TypeResolution) -> Handle<Type> {
        match resolution {
            TypeResolution::Handle(handle) => *handle,
            TypeResolution::Value(inner) => self.intern_type(inner.clone()),
        }
    }

    pub fn intern_numeric_type(&mut self, lanes: VectorWidth, scalar: Scalar) -> Handle<Type> {
        self.intern_type(lanes.map_or(TypeInner::Scalar(scalar), |size| TypeInner::Vector { size, scalar }))
    }

    /// A pointer to a new variable that holds `value`.
    pub fn declare_variable(&mut self, space: AddressSpace, ty: Handle<Type>, value: Value) -> Value {
        let variable = if space == AddressSpace::Function {
            let local = LocalVariable { name: None, ty, init: None };
            Expression::LocalVariable(self.function.local_variables.append(local, Span::UNDEFINED))
        } else {
            let memory_decorations = naga::MemoryDecorations::empty();
            let global = GlobalVariable { name: None, space, binding: None, ty, init: None, memory_decorations };
            Expression::GlobalVariable(self.variables.append(global, Span::UNDEFINED))
        };
        let pointer = self.emit(variable);
        self.push(Statement::Store { pointer, value });
        pointer
    }

    pub fn load(&mut self, pointer: Value) -> Value {
        self.emit(Expression::Load { pointer })
    }

    pub fn emit_member(&mut self, base: Value, index: u32) -> Value {
        self.emit(Expression::AccessIndex { base, index })
    }

    /// Loads the hidden parameter at index `word + offset`.
    pub fn load_hidden(&mut self, word: HiddenParameter, offset: u32) -> Value {
        let parameters = self.emit(Expression::GlobalVariable(self.globals.parameters));
        let pointer = self.emit_member(parameters, self.globals.first_hidden + word.0 + offset);
        self.load(pointer)
    }

    pub fn splat(&mut self, lanes: VectorWidth, value: Value) -> Value {
        lanes.map_or(value, |size| self.emit(Expression::Splat { size, value }))
    }

    pub fn emit_u32(&mut self, value: u32) -> Value {
        self.emit(Expression::Literal(Literal::U32(value)))
    }

    pub fn splat_u32(&mut self, lanes: VectorWidth, value: u32) -> Value {
        let word = self.emit_u32(value);
        self.splat(lanes, word)
    }

    pub fn emit_zero(&mut self, ty: Handle<Type>) -> Value {
        self.emit(Expression::ZeroValue(ty))
    }

    pub fn emit_binary(&mut self, left: Value, op: BinaryOperator, right: Value) -> Value {
        self.emit(Expression::Binary { op, left, right })
    }

    pub fn emit_math(&mut self, fun: MathFunction, arg: Value, arg1: Option<Value>) -> Value {
        self.emit(Expression::Math { fun, arg, arg1, arg2: None, arg3: None })
    }

    pub fn select(&mut self, condition: Value, accept: Value, reject: Value) -> Value {
        self.emit(Expression::Select { condition, accept, reject })
    }

    pub fn convert(&mut self, expr: Value, target: Scalar) -> Value {
        self.emit(Expression::As { expr, target })
    }

    pub fn bitcast(&mut self, expr: Value, lanes: VectorWidth, scalar: Scalar) -> Value {
        let ty = self.intern_numeric_type(lanes, scalar);
        self.emit(Expression::Bitcast { expr, ty })
    }
}
