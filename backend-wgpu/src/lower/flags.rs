//! Keeps `bool` in workgroup memory as `u32`, since NVIDIA's Vulkan driver loses what is stored there as `bool`.

use std::collections::HashMap;

use naga::proc::Layouter;
use naga::{AddressSpace, ArraySize, Expression, Handle, Module, Scalar, Span, Type, TypeInner};

use super::builder::{Builder, Value};

/// Maps each workgroup memory type that contains a `bool` to its storage type.
#[derive(Default)]
pub struct StoredTypes(HashMap<Handle<Type>, Handle<Type>>);

impl StoredTypes {
    /// Changes the types of the module's workgroup variables.
    pub fn declare(module: &mut Module) -> Self {
        let (mut stored, mut layouter) = (Self::default(), Layouter::default());
        let shared = module.global_variables.iter().filter(|(_, global)| global.space == AddressSpace::WorkGroup);
        for (variable, ty) in shared.map(|(variable, global)| (variable, global.ty)).collect::<Vec<_>>() {
            module.global_variables[variable].ty = stored.widen_bools(module, &mut layouter, ty);
        }
        stored
    }

    fn widen_bools(&mut self, module: &mut Module, layouter: &mut Layouter, ty: Handle<Type>) -> Handle<Type> {
        let mut widened_type = module.types[ty].clone();
        let mut has_changed = false;
        let mut widen_part = |part: &mut Handle<Type>| {
            let original = std::mem::replace(part, self.widen_bools(module, layouter, *part));
            has_changed |= original != *part;
            layouter.update(module.to_ctx()).expect("workgroup memory is small enough to lay out");
            layouter[*part]
        };
        match &mut widened_type.inner {
            TypeInner::Scalar(scalar @ Scalar::BOOL) | TypeInner::Vector { scalar: scalar @ Scalar::BOOL, .. } => {
                (*scalar, has_changed) = (Scalar::U32, true);
            }
            TypeInner::Array { base, stride, .. } => *stride = widen_part(base).to_stride(),
            TypeInner::Struct { members, span } => {
                let (mut end, mut alignment) = (0, naga::proc::Alignment::ONE);
                for member in members {
                    let layout = widen_part(&mut member.ty);
                    member.offset = layout.alignment.round_up(end);
                    (end, alignment) = (member.offset + layout.size, alignment.max(layout.alignment));
                }
                *span = alignment.round_up(end);
            }
            _ => {}
        }
        if has_changed {
            *self.0.entry(ty).or_insert_with(|| module.types.insert(widened_type, Span::UNDEFINED))
        } else {
            ty
        }
    }
}

impl Builder<'_> {
    /// The storage type of `ty` in workgroup memory.
    pub fn get_storage_type(&mut self, ty: Handle<Type>) -> Handle<Type> {
        match self.types[ty].inner {
            // `ty` may be a vector's component type, which has no entry.
            TypeInner::Scalar(Scalar::BOOL) => self.intern_numeric_type(None, Scalar::U32),
            _ => self.globals.stored_types.0.get(&ty).copied().unwrap_or(ty),
        }
    }

    /// Converts `value` of type `ty` to its workgroup storage type if `flag` is `u32`, and back if `flag` is `bool`.
    pub fn convert_bools(&mut self, flag: Scalar, value: Value, ty: Handle<Type>) -> Value {
        let stored = self.get_storage_type(ty);
        let parts = match self.types[ty].inner {
            ref leaf if leaf.scalar() == Some(Scalar::BOOL) => return self.convert(value, flag),
            TypeInner::Array { base, size: ArraySize::Constant(length), .. } if stored != ty => {
                vec![base; length.get() as usize]
            }
            TypeInner::Struct { ref members, .. } if stored != ty => members.iter().map(|member| member.ty).collect(),
            _ => return value,
        };
        let components = parts.into_iter().zip(0..).map(|(part, index)| {
            let component = self.emit_member(value, index);
            self.convert_bools(flag, component, part)
        });
        let components = components.collect();
        self.emit(Expression::Compose { ty: if flag == Scalar::BOOL { ty } else { stored }, components })
    }
}
