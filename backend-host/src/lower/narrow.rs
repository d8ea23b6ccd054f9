//! Loads and stores of 8 and 16 bits, which WGSL can only express as operations on the containing word.

use naga::{Expression, Function, Handle, Scalar, Span, TypeInner};
use triga_core::Result;
use triga_core::shader::Intrinsic;

use super::builder::RegisterKind;
use super::{Frame, Lowering, Scalars};
use crate::program::{Access, Index, Instruction, Space, Width};

/// A function that [`narrow_access`](triga_core::Capabilities::narrow_access) describes.
#[derive(Clone, Copy)]
pub struct Accessor {
    binding: u32,
    bytes: u8,
}

impl<'a> Lowering<'a> {
    pub(super) fn find_accessor(&self, handle: Handle<Function>) -> Option<Accessor> {
        let intrinsic = self.shader.find_intrinsic(handle).filter(|_| self.capabilities.narrow_access)?;
        let Intrinsic::Subword { is_store, bit_count, binding: name } = intrinsic else { return None };
        let binding = self.shader.bindings.iter().position(|binding| binding.name == name)?;
        let is_word = |ty| *self.get_type(ty) == TypeInner::Scalar(Scalar::U32);
        let (function, bytes) = (&self.module.functions[handle], (bit_count / 8) as u8);
        let index = match (&function.arguments[..], &function.result) {
            ([index], Some(result)) if !is_store && is_word(result.ty) => index,
            ([index, value], None) if is_store && is_word(value.ty) && self.shader.bindings[binding].writable => index,
            _ => return None,
        };
        matches!(self.get_type(index.ty), TypeInner::Scalar(Scalar::U32 | Scalar::U64))
            .then_some(Accessor { binding: binding as u32, bytes })
    }

    /// Lowers a call of an accessor, and returns its result.
    pub(super) fn access_narrow(
        &mut self,
        frame: &mut Frame<'a>,
        Accessor { binding, bytes }: Accessor,
        arguments: &[Handle<Expression>],
    ) -> Result<Option<Scalars>> {
        let (value, width) = (self.get_scalar(frame, arguments[0])?, self.get_scalar_type(frame, arguments[0]).width);
        let (stride, length) = (bytes.into(), self.builder.create_register(RegisterKind::Invariant));
        self.builder.program.setup.push(Instruction::Length { out: length, binding, start: 0, stride });
        let index = Index { value, width: Width::from_size(width), signed: false, stride, length };
        let (space, site) = (Space::Binding(binding), self.builder.add_site(Span::UNDEFINED, ""));
        let access = |value| {
            let (indices, values) = ([index].into(), [value].into());
            Box::new(Access { space, offset: 0, indices, size: bytes, values, atomic: false, site })
        };
        let Some(&stored) = arguments.get(1) else {
            return Ok(Some([self.builder.define(|out| Instruction::Load(access(out)))].into()));
        };
        let stored = self.get_scalar(frame, stored)?;
        self.builder.push(Instruction::Store(access(stored)));
        Ok(None)
    }
}
