//! Pointers, which exist only while lowering: a load or a store is given the whole path to its target.

use naga::{Scalar, ScalarKind, Span, TypeInner};
use smallvec::SmallVec;
use triga_core::Result;

use super::builder::RegisterKind;
use super::layout::{Leaf, Offset};
use super::{Lowering, Scalars};
use crate::program::{Access, Index, Instruction, Reg, Space, Width};

/// The storage that a pointer points into.
#[derive(Clone)]
pub enum Root {
    Registers(Scalars),
    Memory(Space),
}

/// The target of a pointer. `offset` and the strides count registers or bytes, depending on `root`.
#[derive(Clone)]
pub struct Lvalue<'a> {
    pub root: Root,
    pub name: &'a str,
    pub offset: u32,
    pub indices: SmallVec<Index, 1>,
}

impl<'a> Lvalue<'a> {
    pub fn new(root: Root, name: Option<&'a str>) -> Self {
        Self { root, name: name.unwrap_or_default(), offset: 0, indices: SmallVec::new() }
    }

    pub fn to_root_units(&self, offset: Offset) -> u32 {
        match self.root {
            Root::Registers(_) => offset.scalars,
            Root::Memory(_) => offset.bytes,
        }
    }

    /// The registers from `offset` on, if the lvalue is in registers and has no dynamic index.
    pub fn fixed_registers(&self) -> Option<&[Reg]> {
        match &self.root {
            Root::Registers(registers) if self.indices.is_empty() => Some(&registers[self.offset as usize..]),
            _ => None,
        }
    }
}

impl<'a> Lowering<'a> {
    /// Declares a private variable.
    pub(super) fn declare_variable(&mut self, ty: &TypeInner, name: Option<&'a str>, initial: &[Reg]) -> Lvalue<'a> {
        let registers = self.layout.scalar_types(ty).zip(initial).map(|(scalar, &value)| {
            let variable = self.builder.create_register(RegisterKind::Variable);
            self.builder.assign(variable, value, scalar);
            variable
        });
        Lvalue::new(Root::Registers(registers.collect()), name)
    }

    /// The number of elements in the array at `lvalue`, which runs to the end of its binding.
    pub(super) fn emit_runtime_length(&mut self, lvalue: &Lvalue<'a>, stride: u32) -> Reg {
        let Root::Memory(Space::Binding(binding)) = lvalue.root else {
            unreachable!("only a binding holds an array without a size")
        };
        *self.lengths.entry(binding).or_insert_with(|| {
            let out = self.builder.create_register(RegisterKind::Invariant);
            self.builder.program.setup.push(Instruction::Length { out, binding, start: lvalue.offset, stride });
            out
        })
    }

    /// Steps from the vector, matrix or array `ty` at `lvalue` to one of its elements.
    pub(super) fn index_element(
        &mut self,
        mut lvalue: Lvalue<'a>,
        ty: &TypeInner,
        value: Reg,
        scalar: Scalar,
    ) -> Lvalue<'a> {
        let (step, length) =
            self.layout.get_element_layout(ty).expect("validation allows a subscript only where there are elements");
        let stride = lvalue.to_root_units(step);
        let length = match (length, self.builder.get_constant(value)) {
            (Some(length), Some(index)) if index < length.into() => {
                lvalue.offset += index as u32 * stride;
                return lvalue;
            }
            (Some(length), _) => self.builder.intern_bits(Scalar::U64, length.into()),
            (None, _) => self.emit_runtime_length(&lvalue, stride),
        };
        let (width, signed) = (Width::from_size(scalar.width), scalar.kind == ScalarKind::Sint);
        lvalue.indices.push(Index { value, width, signed, stride, length });
        lvalue
    }

    /// Builds the access to `leaf` of `lvalue`, which starts after `scalar_offset` scalars.
    pub(super) fn build_access(
        &mut self,
        lvalue: &Lvalue<'a>,
        leaf: Leaf,
        scalar_offset: usize,
        values: &[Reg],
        span: Span,
    ) -> Access {
        let space = match &lvalue.root {
            Root::Memory(space) => *space,
            Root::Registers(registers) => {
                let entry = self.tables.entry(registers.as_ptr());
                Space::Table(entry.or_insert_with(|| (self.builder.add_table(registers), registers.clone())).0)
            }
        };
        Access {
            space,
            offset: lvalue.offset + lvalue.to_root_units(Offset { bytes: leaf.offset, scalars: scalar_offset as u32 }),
            indices: lvalue.indices.clone(),
            size: leaf.scalar.width,
            values: values.into(),
            atomic: false,
            site: self.builder.add_site(span, lvalue.name),
        }
    }

    pub(super) fn load(&mut self, lvalue: &Lvalue<'a>, ty: &TypeInner, span: Span) -> Result<Scalars> {
        self.check_value_size(ty, span)?;
        if let Some(registers) = lvalue.fixed_registers() {
            let copies = self.layout.scalar_types(ty).zip(registers).map(|(scalar, &source)| {
                self.builder.define(|out| Instruction::Copy { out, source, width: Width::from_size(scalar.width) })
            });
            return Ok(copies.collect());
        }
        let atomic = matches!(ty, TypeInner::Atomic(_));
        self.record_atomic_read(lvalue, atomic);
        let invariant = matches!(lvalue.root, Root::Memory(Space::Immediates)) && lvalue.indices.is_empty();
        let kind = if invariant { RegisterKind::Invariant } else { RegisterKind::Temporary };
        let mut scalars = Vec::new();
        for leaf in self.layout.flatten_leaves(ty) {
            let values: Vec<_> = (0..leaf.components).map(|_| self.builder.create_register(kind)).collect();
            let access = Access { atomic, ..self.build_access(lvalue, leaf, scalars.len(), &values, span) };
            let program = &mut self.builder.program;
            let section = if invariant { &mut program.setup } else { &mut program.code };
            section.push(Instruction::Load(Box::new(access)));
            scalars.extend(values.into_iter().map(|value| match lvalue.root {
                Root::Memory(_) => self.builder.decode_memory_bits(value, leaf.scalar),
                Root::Registers(_) => value,
            }));
        }
        Ok(scalars.into())
    }

    pub(super) fn store(&mut self, lvalue: &Lvalue<'a>, ty: &TypeInner, scalars: &[Reg], span: Span) {
        if let Some(registers) = lvalue.fixed_registers() {
            for ((scalar, &variable), &value) in self.layout.scalar_types(ty).zip(registers).zip(scalars) {
                self.builder.assign(variable, value, scalar);
            }
            return;
        }
        let mut scalar_offset = 0;
        for leaf in self.layout.flatten_leaves(ty) {
            let mut values = scalars[scalar_offset..][..leaf.components as usize].to_vec();
            if let Root::Memory(_) = lvalue.root {
                values.iter_mut().for_each(|value| *value = self.builder.encode_memory_bits(*value, leaf.scalar));
            }
            let atomic = matches!(ty, TypeInner::Atomic(_));
            let access = Access { atomic, ..self.build_access(lvalue, leaf, scalar_offset, &values, span) };
            self.builder.push(Instruction::Store(Box::new(access)));
            scalar_offset += values.len();
        }
    }

    pub(super) fn record_atomic_read(&mut self, lvalue: &Lvalue<'a>, atomic: bool) {
        self.builder.program.may_spin |=
            atomic && self.loops > 0 && matches!(lvalue.root, Root::Memory(Space::Binding(_)));
    }
}
