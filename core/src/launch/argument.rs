//! Kernel argument types.

use std::any::{TypeId, type_name};
use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;
use naga::{Scalar, ScalarKind};

use crate::{Complex, DType, Kind, Memory, Result, ensure};

/// A value that a kernel can bind: a buffer or an array.
pub trait Bindable {
    /// The elements, contiguous at the start of a memory block.
    fn readable(&self) -> Result<Contents<'_>>;

    /// As [`readable`](Self::readable), in exclusively owned memory, so that a kernel may write it.
    fn writable(&mut self) -> Result<Contents<'_>>;
}

/// `&x` for a binding that is read, and `&mut x` for one that is written.
pub trait Argument<'a> {
    /// The elements to bind.
    fn into_contents(self) -> Result<Contents<'a>>;
}

impl<'a, B: Bindable + ?Sized> Argument<'a> for &'a B {
    fn into_contents(self) -> Result<Contents<'a>> {
        Ok(Contents { is_exclusive: false, ..self.readable()? })
    }
}

impl<'a, B: Bindable + ?Sized> Argument<'a> for &'a mut B {
    fn into_contents(self) -> Result<Contents<'a>> {
        self.writable()
    }
}

/// For libraries built on Triga: the elements of a [`Bindable`], contiguous at the start of a memory block.
///
/// They are read-only unless they are [exclusive](Self::assume_exclusive).
pub struct Contents<'a> {
    memory: MemoryRef<'a>,
    /// The memory's [version](Memory::invalidate_bindings) when this value was created.
    version: u64,
    is_exclusive: bool,
    pub(super) element: ValueType,
    pub(super) len: u64,
}

enum MemoryRef<'a> {
    Borrowed(&'a Memory),
    Shared(Arc<Memory>),
}

impl<'a> Contents<'a> {
    /// The first `len` elements of `memory`.
    pub fn new(memory: &'a Memory, dtype: DType, len: u64) -> Self {
        Self::from_values(memory, ValueType::from_dtype(dtype), len)
    }

    /// As [`new`](Self::new), keeping `memory` alive.
    pub fn shared(memory: Arc<Memory>, dtype: DType, len: u64) -> Self {
        let (version, element) = (memory.version(), ValueType::from_dtype(dtype));
        Self { memory: MemoryRef::Shared(memory), version, is_exclusive: false, element, len }
    }

    pub(crate) fn from_values(memory: &'a Memory, element: ValueType, len: u64) -> Self {
        Self { memory: MemoryRef::Borrowed(memory), version: memory.version(), is_exclusive: false, element, len }
    }

    /// Lets a kernel write the values, unless the memory was borrowed for reading.
    ///
    /// # Safety
    ///
    /// During `'a`, no array and no other work relies on the memory staying unchanged.
    pub unsafe fn assume_exclusive(self) -> Self {
        Self { is_exclusive: true, ..self }
    }

    pub(super) fn is_writable(&self) -> bool {
        self.is_exclusive && self.memory().is_writable()
    }

    /// Fails if borrowed memory has been written through its borrow since it was bound as `name`.
    pub(super) fn check_current(&self, name: impl fmt::Display) -> Result<()> {
        ensure!(
            self.version == self.memory().version(),
            Argument,
            "the borrowed memory of {name} was written after it was bound; submit the launch first, or bind it again"
        );
        Ok(())
    }

    pub(super) fn memory(&self) -> &Memory {
        match &self.memory {
            MemoryRef::Borrowed(memory) => memory,
            MemoryRef::Shared(memory) => memory,
        }
    }

    pub(super) fn size(&self) -> u64 {
        self.len.saturating_mul(self.element.size).min(self.memory().size())
    }
}

/// A description of a Rust type that is passed to a kernel.
#[derive(Clone, Copy)]
pub(crate) struct ValueType {
    /// The scalar type of a number or a short array of numbers. Other types are checked by size only.
    pub(super) scalar: Option<Scalar>,
    pub(super) size: u64,
    name: Name,
}

#[derive(Clone, Copy)]
enum Name {
    Element(DType),
    Rust(&'static str),
}

impl ValueType {
    pub fn from_type<T: Pod>() -> Self {
        fn has_scalar_type<T: 'static, S: 'static>() -> bool {
            let (scalar_id, complex) = (TypeId::of::<S>(), TypeId::of::<Complex<S>>());
            [scalar_id, complex, TypeId::of::<[S; 2]>(), TypeId::of::<[S; 3]>(), TypeId::of::<[S; 4]>()]
                .contains(&TypeId::of::<T>())
        }
        macro_rules! find_scalar {
            ($($kind:ident: $($scalar:ty),*;)*) => {
                $($(if has_scalar_type::<T, $scalar>() {
                    Some(Scalar { kind: ScalarKind::$kind, width: size_of::<$scalar>() as u8 })
                } else)*)* { None }
            };
        }
        let scalar =
            find_scalar!(Float: f32, f64, half::f16; Uint: u32, u64, usize, u16, u8; Sint: i32, i64, isize, i16, i8;);
        Self { scalar, size: size_of::<T>() as u64, name: Name::Rust(type_name::<T>()) }
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Self {
        Self { scalar: None, size: bytes.len() as u64, name: Name::Rust("[u8]") }
    }

    pub(super) fn from_dtype(dtype: DType) -> Self {
        let kind = match dtype.kind() {
            Kind::Bool => ScalarKind::Bool,
            Kind::Unsigned => ScalarKind::Uint,
            Kind::Signed => ScalarKind::Sint,
            Kind::Real | Kind::Complex => ScalarKind::Float,
        };
        let scalar = Some(Scalar { kind, width: dtype.real().size() as u8 });
        Self { scalar, size: dtype.size() as u64, name: Name::Element(dtype) }
    }

    /// Whether the scalar type is smaller than 4 bytes, so that WGSL reads it packed in words.
    pub(super) fn is_subword(&self) -> bool {
        self.scalar.is_some_and(|scalar| scalar.width < 4)
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name {
            Name::Element(dtype) => dtype.fmt(f),
            Name::Rust(name) => f.write_str(name),
        }
    }
}
