//! Pointers, loads, stores and atomics.
//!
//! A pointer is never materialized. It is represented as the C lvalue that it points to, plus the bounds checks of its
//! indices. Each access tests those checks: out of range, a read gives zero and a write is dropped.

use naga::{AddressSpace, ArraySize, AtomicFunction, Expression, Scalar, TypeInner};
use triga_core::{Result, error};

use super::{Evaluated, Expr, Writer};
use crate::constant::format_zero_initializer;
use crate::program::format_identifier;
use crate::scalar;
use crate::types::{COMPONENTS, format_member_name};

#[derive(Clone)]
pub struct Lvalue {
    /// An lvalue; for a runtime-sized array, a pointer to its first element.
    text: String,
    space: AddressSpace,
    /// The bounds checks, as C conditions.
    checks: Vec<String>,
    /// The length of the runtime-sized array in the same binding.
    length: String,
    /// The index and the vector size, if the lvalue is a dynamically indexed component of the vector `text`. Selecting
    /// instead of indexing keeps the vector in registers.
    component: Option<(String, usize)>,
    /// Whether other workgroups must see accesses at once.
    coherent: bool,
}

impl Lvalue {
    fn new(text: String, space: AddressSpace) -> Self {
        Self { text, space, checks: Vec::new(), length: String::new(), component: None, coherent: false }
    }

    /// Formats the pointer as an argument, which is null if a bounds check fails.
    pub fn format_address(&self) -> Result<String> {
        if self.component.is_some() {
            return Err(error!(Compile, "a pointer to a vector's component cannot be passed to a function"));
        }
        Ok(self.guard_value(format!("&{}", self.text), "0"))
    }

    fn guard_value(&self, value: String, otherwise: &str) -> String {
        if self.checks.is_empty() { value } else { format!("({} ? {value} : {otherwise})", self.checks.join(" && ")) }
    }

    fn guard_statement(&self, statement: &str) -> String {
        if self.checks.is_empty() { statement.into() } else { format!("if ({}) {statement}", self.checks.join(" && ")) }
    }

    /// Formats a call of the atomic helper for `operation` on this lvalue.
    fn format_atomic(&self, operation: &str, scalar: Scalar, operands: &[&str]) -> String {
        let space = if self.space == AddressSpace::WorkGroup { "workgroup" } else { "storage" };
        let address = format!("&{}", self.text);
        scalar::format_helper_call(
            &format!("atomic_{operation}_{space}"),
            scalar,
            &[&[address.as_str()], operands].concat(),
        )
    }
}

impl Writer<'_, '_> {
    /// Returns the lvalue that the pointer expression `handle` points to.
    pub(super) fn evaluate_pointer(&mut self, handle: Expr) -> Result<Lvalue> {
        Ok(match self.function.expressions[handle] {
            Expression::LocalVariable(local) => {
                let name = format_identifier("v", local.index(), &self.function.local_variables[local].name);
                Lvalue::new(name, AddressSpace::Function)
            }
            Expression::FunctionArgument(position) => {
                let name = self.format_argument_name(position as usize);
                let checks = Vec::from_iter(self.program.shader.checked.then(|| name.clone()));
                Lvalue { checks, ..Lvalue::new(format!("(*{name})"), AddressSpace::Function) }
            }
            Expression::GlobalVariable(global) => {
                let (variable, name) = (&self.module.global_variables[global], self.program.format_global_name(global));
                let is_array =
                    matches!(self.module.types[variable.ty].inner, TypeInner::Array { size: ArraySize::Dynamic, .. });
                let text =
                    if is_array || variable.space == AddressSpace::Immediate { name } else { format!("(*{name})") };
                let (length, coherent) =
                    (self.program.format_length_name(global), !variable.memory_decorations.is_empty());
                Lvalue { length, coherent, ..Lvalue::new(text, variable.space) }
            }
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => {
                let base_type = self
                    .get_type(base)
                    .pointer_base_type()
                    .ok_or_else(|| self.create_unsupported_error("arrays of bindings"))?;
                self.access_part(self.get_lvalue(base)?, base_type.inner_with(&self.module.types), handle)?
            }
            _ => return Err(self.create_unsupported_error("pointers of this kind")),
        })
    }

    fn get_lvalue(&self, pointer: Expr) -> Result<Lvalue> {
        match self.lookup(pointer)? {
            Evaluated::Lvalue(lvalue) => Ok(lvalue.clone()),
            Evaluated::Value(value) => Ok(Lvalue::new(value.clone(), AddressSpace::Function)),
        }
    }

    /// Returns the member or element of `lvalue`, of type `base_type`, that the expression `access` selects.
    fn access_part(&mut self, mut lvalue: Lvalue, base_type: &TypeInner, access: Expr) -> Result<Lvalue> {
        let (index, constant_index, width) = match self.function.expressions[access] {
            Expression::Access { index, .. } => (self.get_value(index)?, None, self.get_scalar_type(index)?.width),
            Expression::AccessIndex { index, .. } => (format!("{index}u"), Some(index), 4),
            _ => return Err(self.create_unsupported_error("access of this kind")),
        };
        let count = match (base_type, constant_index) {
            (TypeInner::Struct { members, .. }, Some(position)) => {
                let member = &members[position as usize];
                lvalue.text = match self.module.types[member.ty].inner {
                    ref array @ TypeInner::Array { size: ArraySize::Dynamic, .. } => {
                        let element =
                            self.program.types.declare_element_type(&self.program.types.get_elements(array)?)?;
                        let qualifiers = self.program.format_qualifiers(lvalue.space);
                        format!("(({qualifiers}{element}*)(({qualifiers}char*)&{} + {}))", lvalue.text, member.offset)
                    }
                    _ => format!("{}.{}", lvalue.text, format_member_name(members, position as usize)),
                };
                return Ok(lvalue);
            }
            (&TypeInner::Vector { size, scalar }, _) => {
                match (lvalue.space, constant_index) {
                    // OpenCL C may write `v.x` by rewriting all of `v`, over what other invocations write.
                    (AddressSpace::Storage { .. } | AddressSpace::Uniform | AddressSpace::WorkGroup, _) => {
                        lvalue.text = format!("{}[{index}]", self.format_component_pointer(&lvalue, scalar));
                    }
                    (_, Some(position)) => lvalue.text = format!("{}.{}", lvalue.text, COMPONENTS[position as usize]),
                    (_, None) => lvalue.component = Some((index.clone(), size as usize)),
                }
                Some(size.into())
            }
            _ => {
                let elements = self.program.types.get_elements(base_type)?;
                lvalue.text = elements.format_element(&lvalue.text, &index);
                elements.count
            }
        };
        if self.program.shader.checked {
            // As an unsigned number, a negative index is out of range too.
            match count {
                Some(count) if constant_index.is_some_and(|constant_index| constant_index < count) => {}
                Some(count) => lvalue.checks.push(format!("(u{}){index} < {count}u", 8 * width.max(4))),
                None => lvalue.checks.push(format!("(u64){index} < {}", lvalue.length)),
            }
        }
        Ok(lvalue)
    }

    /// A pointer to the first component of a vector in shared memory.
    fn format_component_pointer(&self, vector: &Lvalue, scalar: Scalar) -> String {
        format!("(({}{}*)&{})", self.program.format_qualifiers(vector.space), scalar::get_name(scalar), vector.text)
    }

    /// Extracts a member or element of the value `base`.
    pub(super) fn extract_part(&mut self, handle: Expr, base: Expr) -> Result<()> {
        let lvalue = self.access_part(self.get_lvalue(base)?, self.get_type(base), handle)?;
        if lvalue.checks.is_empty() && matches!(self.function.expressions[handle], Expression::AccessIndex { .. }) {
            return self.bind_alias(handle, lvalue.text);
        }
        self.write_read(handle, &lvalue)
    }

    pub(super) fn write_load(&mut self, handle: Expr, pointer: Expr) -> Result<()> {
        let lvalue = self.get_lvalue(pointer)?;
        let Some((scalar, scalars)) = self.split_volatile_access(&lvalue, pointer, handle)? else {
            return self.write_read(handle, &lvalue);
        };
        let loads = scalars.iter().map(|element| {
            element.guard_value(element.format_atomic("load", scalar, &[]), &scalar::format_zero(scalar))
        });
        self.define_components(handle, loads.collect())
    }

    fn write_read(&mut self, handle: Expr, lvalue: &Lvalue) -> Result<()> {
        let ty = self.get_type(handle);
        let text = &lvalue.text;
        let value = match &lvalue.component {
            Some((index, size)) => (0..size - 1).rfold(format!("{text}.{}", COMPONENTS[size - 1]), |others, i| {
                format!("({index} == {i} ? {text}.{} : {others})", COMPONENTS[i])
            }),
            None => text.clone(),
        };
        if lvalue.checks.is_empty() || matches!(ty, TypeInner::Scalar(_)) {
            return self.define(handle, &lvalue.guard_value(value, &format_zero_initializer(ty))).map(drop);
        }
        let name = self.define(handle, &format_zero_initializer(ty))?;
        self.write_line(&lvalue.guard_statement(&format!("{name} = {value};")));
        Ok(())
    }

    pub(super) fn write_store(&mut self, pointer: Expr, value: Expr) -> Result<()> {
        let (lvalue, x) = (self.get_lvalue(pointer)?, self.get_value(value)?);
        let statements = if let Some((scalar, scalars)) = self.split_volatile_access(&lvalue, pointer, value)? {
            scalars
                .iter()
                .zip(self.get_components(value)?)
                .map(|(element, x)| element.format_atomic("store", scalar, &[&x]) + ";")
                .collect()
        } else if let Some((index, size)) = &lvalue.component {
            let components = COMPONENTS[..*size].iter().map(|c| format!("{}.{c}", lvalue.text));
            components.enumerate().map(|(i, old)| format!("{old} = {index} == {i} ? {x} : {old};")).collect()
        } else if let AddressSpace::Storage { .. } = lvalue.space {
            vec![self.program.types.format_store(self.get_type_resolution(value), &lvalue.text, &x)?]
        } else {
            vec![format!("{} = {x};", lvalue.text)]
        };
        statements.iter().for_each(|statement| self.write_line(&lvalue.guard_statement(statement)));
        Ok(())
    }

    /// If accessing `value` through `pointer` must bypass the caches, splits `lvalue` into scalar lvalues.
    fn split_volatile_access(
        &self,
        lvalue: &Lvalue,
        pointer: Expr,
        value: Expr,
    ) -> Result<Option<(Scalar, Vec<Lvalue>)>> {
        if !lvalue.coherent && !self.get_type(pointer).is_atomic_pointer(&self.module.types) {
            return Ok(None);
        }
        Ok(Some(match *self.get_type(value) {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => (scalar, vec![lvalue.clone()]),
            TypeInner::Vector { size, scalar } => {
                let first = self.format_component_pointer(lvalue, scalar);
                (scalar, (0..size as u8).map(|i| Lvalue { text: format!("{first}[{i}]"), ..lvalue.clone() }).collect())
            }
            _ => {
                let feature = "coherent or volatile access to a whole struct, array or matrix; access its parts";
                return Err(self.create_unsupported_error(feature));
            }
        }))
    }

    pub(super) fn write_array_length(&mut self, handle: Expr, array: Expr) -> Result<()> {
        self.define(handle, &format!("(u32)wgsl_min_u64({}, 0xffffffffu)", self.get_lvalue(array)?.length)).map(drop)
    }

    pub(super) fn write_atomic(
        &mut self,
        pointer: Expr,
        function: AtomicFunction,
        value: Expr,
        result: Option<Expr>,
    ) -> Result<()> {
        let (lvalue, scalar, x) = (self.get_lvalue(pointer)?, self.get_scalar_type(value)?, self.get_value(value)?);
        let operation = match function {
            AtomicFunction::Add => "add",
            AtomicFunction::Subtract => "subtract",
            AtomicFunction::And => "and",
            AtomicFunction::ExclusiveOr => "xor",
            AtomicFunction::InclusiveOr => "or",
            AtomicFunction::Min => "min",
            AtomicFunction::Max => "max",
            AtomicFunction::Exchange { compare: None } => "exchange",
            AtomicFunction::Exchange { compare: Some(expected) } => {
                let expected = self.get_value(expected)?;
                let replace = lvalue.format_atomic("replace", scalar, &[&expected, &x]);
                let old = self.declare_temporary(scalar, &lvalue.guard_value(replace, &scalar::format_zero(scalar)));
                // Out of range, behave as if the element were zero, so that a retry loop terminates.
                let Some(result) = result else { return Ok(()) };
                let outcome = self
                    .program
                    .format_aggregate(self.get_type(result), vec![old.clone(), format!("{old} == {expected}")])?;
                return self.define(result, &outcome).map(drop);
            }
        };
        let call = lvalue.format_atomic(operation, scalar, &[&x]);
        match result {
            Some(result) => drop(self.define(result, &lvalue.guard_value(call, &scalar::format_zero(scalar)))?),
            None => self.write_line(&lvalue.guard_statement(&format!("{call};"))),
        }
        Ok(())
    }
}
