//! The layout of types in memory and in registers.

use naga::proc::{Alignment, IndexableLength};
use naga::{ArraySize, Module, Scalar, TypeInner};

/// A scalar or a vector within a larger value.
#[derive(Clone, Copy)]
pub struct Leaf {
    /// In bytes.
    pub offset: u32,
    pub scalar: Scalar,
    pub components: u32,
}

/// An offset within a value, in both units.
#[derive(Clone, Copy)]
pub struct Offset {
    pub bytes: u32,
    pub scalars: u32,
}

/// The types of a module.
pub struct Layout<'a> {
    module: &'a Module,
    /// The scalars in each of its types, saturating.
    counts: Vec<u32>,
}

impl<'a> Layout<'a> {
    pub fn new(module: &'a Module) -> Self {
        let mut layout = Self { module, counts: Vec::new() };
        for (_, ty) in module.types.iter() {
            layout.counts.push(layout.count_scalars(&ty.inner));
        }
        layout
    }

    fn array_length(&self, size: ArraySize) -> Option<u32> {
        match size.resolve(self.module.to_ctx()) {
            Ok(IndexableLength::Known(length)) => Some(length),
            _ => None,
        }
    }

    /// How many registers a value takes.
    pub fn count_scalars(&self, ty: &TypeInner) -> u32 {
        match ty {
            TypeInner::Struct { members, .. } => {
                members.iter().fold(0, |sum, member| sum.saturating_add(self.counts[member.ty.index()]))
            }
            _ => {
                self.get_element_layout(ty).map_or(1, |(step, length)| step.scalars.saturating_mul(length.unwrap_or(0)))
            }
        }
    }

    /// For an indexable type, returns the element stride and the length, which is `None` for a run-time sized array.
    pub fn get_element_layout(&self, ty: &TypeInner) -> Option<(Offset, Option<u32>)> {
        let (bytes, scalars, length) = match *ty {
            TypeInner::Vector { size, scalar } => (scalar.width.into(), 1, Some(size.into())),
            TypeInner::Matrix { columns, rows, scalar } => {
                (Alignment::from(rows) * u32::from(scalar.width), rows.into(), Some(columns.into()))
            }
            TypeInner::Array { base, size, stride } => (stride, self.counts[base.index()], self.array_length(size)),
            _ => return None,
        };
        Some((Offset { bytes, scalars }, length))
    }

    /// Returns the offset of member `index`, if `ty` is a struct.
    pub fn get_member_offset(&self, ty: &TypeInner, index: u32) -> Option<Offset> {
        let TypeInner::Struct { members, .. } = ty else { return None };
        let before = members[..index as usize].iter().map(|member| self.counts[member.ty.index()]);
        Some(Offset { bytes: members[index as usize].offset, scalars: before.fold(0, u32::saturating_add) })
    }

    /// The scalars and vectors of a value, in order.
    pub fn flatten_leaves(&self, ty: &TypeInner) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        self.collect_leaves(ty, 0, &mut leaves);
        leaves
    }

    fn collect_leaves(&self, ty: &TypeInner, offset: u32, leaves: &mut Vec<Leaf>) {
        let types = &self.module.types;
        let element = match *ty {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) | TypeInner::Vector { scalar, .. } => {
                return leaves.push(Leaf { offset, scalar, components: self.count_scalars(ty) });
            }
            TypeInner::Struct { ref members, .. } => {
                return members.iter().for_each(|m| self.collect_leaves(&types[m.ty].inner, offset + m.offset, leaves));
            }
            TypeInner::Matrix { rows, scalar, .. } => &TypeInner::Vector { size: rows, scalar },
            TypeInner::Array { base, .. } => &types[base].inner,
            _ => return,
        };
        if let Some((step, Some(length))) = self.get_element_layout(ty) {
            (0..length).for_each(|i| self.collect_leaves(element, offset + i * step.bytes, leaves));
        }
    }

    /// The type of each register of a value.
    pub fn scalar_types(&self, ty: &TypeInner) -> impl Iterator<Item = Scalar> + use<> {
        self.flatten_leaves(ty).into_iter().flat_map(|leaf| std::iter::repeat_n(leaf.scalar, leaf.components as usize))
    }
}
