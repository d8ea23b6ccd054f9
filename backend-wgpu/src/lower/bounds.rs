//! Makes out-of-range reads return zero and drops out-of-range writes, where wgpu would clamp the index.
//!
//! An out-of-range index is replaced by 0, so every pointer is safe to dereference: even an empty array is bound with
//! space for one element. Each pointer has an `in_range` flag that predicates its loads and stores.

use naga::{
    AddressSpace, ArraySize, AtomicFunction, BinaryOperator, Expression, Function, Handle, Scalar, Statement, Type,
    TypeInner,
};

use super::HiddenParameter;
use super::builder::Value;
use super::function::{Rewriter, Source};

/// The index of an access.
#[derive(Clone, Copy)]
pub enum Index {
    Computed(Source),
    Constant(u32),
}

impl Rewriter<'_> {
    /// The logical length of a run-time sized array, which may be less than what is bound.
    pub fn emit_array_length(&mut self, mut pointer: Source) -> Value {
        while let Expression::AccessIndex { base, .. } = self.source.expressions[pointer] {
            pointer = base;
        }
        let mut variables = self.out.globals.unsized_variables.iter();
        let index = variables.position(|&v| self.source.expressions[pointer] == Expression::GlobalVariable(v));
        self.out
            .load_hidden(HiddenParameter::LENGTHS, index.expect("only a binding holds a run-time sized array") as u32)
    }

    /// `base[index]`, or `None` if it needs no check.
    pub fn emit_checked_access(&mut self, handle: Source, base: Source, index: Index) -> Option<Value> {
        if !self.out.globals.checked {
            return None;
        }
        let outer = self.in_range[base.index()];
        self.in_range[handle.index()] = outer;
        let container = match *self.get_type_inner(base) {
            TypeInner::Pointer { base, .. } => self.source_type(base),
            ref value => value,
        };
        let length = match *container {
            TypeInner::Array { size: ArraySize::Dynamic, .. } => self.emit_array_length(base),
            _ if matches!(index, Index::Constant(_)) => return None,
            TypeInner::Array { size: ArraySize::Constant(length), .. } => self.out.emit_u32(length.get()),
            TypeInner::Vector { size, .. }
            | TypeInner::Matrix { columns: size, .. }
            | TypeInner::ValuePointer { size: Some(size), .. } => self.out.emit_u32(size.into()),
            _ => return None,
        };
        let (index, in_range) = self.check_index(index, length);
        let element = self.out.emit(Expression::Access { base: self.get_value(base), index });
        if self.get_type_inner(base).pointer_space().is_none() {
            let ty = self.intern_type_of(handle);
            return Some(self.zero_if_out_of_range(element, ty, Some(in_range)));
        }
        let both = outer.map_or(in_range, |outer| self.out.emit_binary(outer, BinaryOperator::LogicalAnd, in_range));
        self.in_range[handle.index()] = Some(both);
        Some(element)
    }

    /// Returns `index` as a `u32`, or 0 if `index >= length`, and the condition `index < length`.
    fn check_index(&mut self, index: Index, mut length: Value) -> (Value, Value) {
        let (mut index, width) = match index {
            Index::Computed(index) => (self.get_value(index), self.get_type_inner(index).scalar_width()),
            Index::Constant(constant) => (self.out.emit_u32(constant), Some(4)),
        };
        if width == Some(8) {
            index = self.out.convert(index, Scalar::U64);
            length = self.out.convert(length, Scalar::U64);
        } else {
            index = self.out.convert(index, Scalar::U32);
        }
        let in_range = self.out.emit_binary(index, BinaryOperator::Less, length);
        let (word, zero) = (self.out.convert(index, Scalar::U32), self.out.emit_u32(0));
        (self.out.select(in_range, word, zero), in_range)
    }

    fn zero_if_out_of_range(&mut self, value: Value, ty: Handle<Type>, in_range: Option<Value>) -> Value {
        let Some(condition) = in_range else { return value };
        let zero = self.out.emit_zero(ty);
        if self.out.types[ty].inner.vector_size_and_scalar().is_some() {
            return self.out.select(condition, value, zero);
        }
        let pointer = self.out.declare_variable(AddressSpace::Function, ty, zero);
        self.out.emit_if(in_range, |out| out.push(Statement::Store { pointer, value }));
        self.out.load(pointer)
    }

    /// Converts each `bool` in `value` to `flag` if `pointer` points to workgroup memory.
    fn convert_workgroup_bools(&mut self, pointer: Source, flag: Scalar, value: Value) -> Value {
        let pointer = self.get_type_inner(pointer);
        let is_shared = pointer.pointer_space() == Some(AddressSpace::WorkGroup);
        let Some(target) = pointer.pointer_base_type().filter(|_| is_shared) else { return value };
        let ty = self.out.intern_resolution(&target);
        self.out.convert_bools(flag, value, ty)
    }

    pub fn emit_checked_load(&mut self, pointer: Source, ty: Handle<Type>) -> Value {
        let value = self.out.load(self.get_value(pointer));
        let value = self.convert_workgroup_bools(pointer, Scalar::BOOL, value);
        self.zero_if_out_of_range(value, ty, self.in_range[pointer.index()])
    }

    pub fn emit_checked_store(&mut self, pointer: Source, value: Value) {
        let value = self.convert_workgroup_bools(pointer, Scalar::U32, value);
        let store = Statement::Store { pointer: self.get_value(pointer), value };
        self.out.emit_if(self.in_range[pointer.index()], |out| out.push(store));
    }

    pub fn emit_checked_uniform_load(&mut self, pointer: Source, result: Source) {
        let ty = self.intern_type_of(result);
        let stored = self.out.get_storage_type(ty);
        let value = self.out.declare(Expression::WorkGroupUniformLoadResult { ty: stored });
        self.out.push(Statement::WorkGroupUniformLoad { pointer: self.get_value(pointer), result: value });
        let value = self.convert_workgroup_bools(pointer, Scalar::BOOL, value);
        let value = self.zero_if_out_of_range(value, ty, self.in_range[pointer.index()]);
        self.define(result, value);
    }

    pub fn emit_checked_atomic(
        &mut self,
        pointer: Source,
        fun: AtomicFunction,
        operand: Source,
        result: Option<Source>,
    ) {
        let (in_range, value) = (self.in_range[pointer.index()], self.get_value(operand));
        let old = result.map(|result| self.declare_result(result));
        let atomic = Statement::Atomic { pointer: self.get_value(pointer), fun, value, result: old };
        let (Some(result), Some(old), Some(_)) = (result, old, in_range) else {
            return self.out.emit_if(in_range, |out| out.push(atomic));
        };
        let ty = self.intern_type_of(result);
        let out_of_range = match fun {
            // Behave as if the element were zero, so that a retry loop terminates.
            AtomicFunction::Exchange { compare: Some(expected) } => {
                let element_type = self.intern_type_of(operand);
                let zero = self.out.emit_zero(element_type);
                let exchanged = self.out.emit_binary(zero, BinaryOperator::Equal, expected);
                self.out.emit(Expression::Compose { ty, components: vec![zero, exchanged] })
            }
            _ => self.out.emit_zero(ty),
        };
        let result_variable = self.out.declare_variable(AddressSpace::Function, ty, out_of_range);
        self.out.emit_if(in_range, |out| {
            out.push(atomic);
            out.push(Statement::Store { pointer: result_variable, value: old });
        });
        let value = self.out.load(result_variable);
        self.define(result, value);
    }

    /// Passes a pointer to part of a variable by copy-in, copy-out, since the callee has no `in_range` flag and SPIR-V
    /// passes only whole variables.
    pub fn emit_checked_call(&mut self, function: Handle<Function>, sources: &[Source], result: Option<Source>) {
        let mut arguments: Vec<_> = sources.iter().map(|&source| self.get_value(source)).collect();
        let mut copies = Vec::new();
        for (&source, argument) in sources.iter().zip(&mut arguments) {
            if let Expression::Access { .. } | Expression::AccessIndex { .. } = self.source.expressions[source]
                && let Some((target, space)) =
                    self.get_type_inner(source).pointer_base_type().zip(self.get_type_inner(source).pointer_space())
            {
                let base = self.out.intern_resolution(&target);
                let value = self.emit_checked_load(source, base);
                *argument = self.out.declare_variable(space, base, value);
                copies.push((source, *argument));
            }
        }
        let result = result.map(|result| self.declare_result(result));
        self.out.push(Statement::Call { function, arguments, result });
        for (source, copy) in copies {
            let value = self.out.load(copy);
            self.emit_checked_store(source, value);
        }
    }
}
