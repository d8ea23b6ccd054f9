//! Element types, as values and as Rust types.

use std::fmt;

use num_complex::{Complex32, Complex64};

/// A category of element types, in NumPy's promotion order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// `bool`.
    Bool,
    /// `u8` to `u64`.
    Unsigned,
    /// `i8` to `i64`.
    Signed,
    /// `f32` and `f64`.
    Real,
    /// Pairs of `f32` or of `f64`.
    Complex,
}

/// How the elements of a [`DType`] are stored in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StorageType {
    /// As values of their compute type.
    Native,
    /// As fields in `u32` words, from the low bits up.
    Packed {
        /// The width of a field.
        bits: u32,
    },
}

/// A Rust type that arrays can hold.
pub trait Element:
    sealed::Sealed + bytemuck::NoUninit + bytemuck::CheckedBitPattern + Default + PartialEq + fmt::Debug + Send + Sync
{
    /// The run-time value for this type.
    const DTYPE: DType;
}

/// Device bytes are reinterpreted as `T` based on `T::DTYPE`, so no other type may implement `Element`.
mod sealed {
    pub trait Sealed {}
}

macro_rules! dtypes {
    ($($variant:ident $rust:ident $kind:ident $name:literal,)*) => {
        /// An element type of the Python Array API standard.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum DType {
            $(#[doc = concat!("`", stringify!($rust), "`, NumPy's `", $name, "`.")] $variant,)*
        }

        impl DType {
            /// Every element type.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The size of one element in bytes.
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$rust>(),)* }
            }

            /// The type's category.
            pub const fn kind(self) -> Kind {
                match self { $(Self::$variant => Kind::$kind,)* }
            }

            /// The type's name in NumPy. `Display` gives the Rust name.
            pub const fn numpy_name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }

        impl fmt::Display for DType {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => stringify!($rust),)* })
            }
        }

        $(impl sealed::Sealed for $rust {})*

        $(impl Element for $rust {
            const DTYPE: DType = DType::$variant;
        })*
    };
}

dtypes! {
    Bool bool Bool "bool",
    I8 i8 Signed "int8",
    I16 i16 Signed "int16",
    I32 i32 Signed "int32",
    I64 i64 Signed "int64",
    U8 u8 Unsigned "uint8",
    U16 u16 Unsigned "uint16",
    U32 u32 Unsigned "uint32",
    U64 u64 Unsigned "uint64",
    F32 f32 Real "float32",
    F64 f64 Real "float64",
    Complex32 Complex32 Complex "complex64",
    Complex64 Complex64 Complex "complex128",
}

impl DType {
    /// The component type of a complex type, or `self` for any other type.
    pub const fn real(self) -> Self {
        match self {
            Self::Complex32 => Self::F32,
            Self::Complex64 => Self::F64,
            other => other,
        }
    }

    /// The type's representation in a buffer.
    pub const fn storage(self) -> StorageType {
        match self {
            Self::Bool | Self::I8 | Self::U8 => StorageType::Packed { bits: 8 },
            Self::I16 | Self::U16 => StorageType::Packed { bits: 16 },
            Self::I32
            | Self::U32
            | Self::F32
            | Self::I64
            | Self::U64
            | Self::F64
            | Self::Complex32
            | Self::Complex64 => StorageType::Native,
        }
    }

    /// The type that a kernel uses for arithmetic on this type.
    pub const fn compute(self) -> Self {
        match self {
            Self::I8 | Self::I16 | Self::I32 => Self::I32,
            Self::U8 | Self::U16 | Self::U32 => Self::U32,
            Self::Bool | Self::I64 | Self::U64 | Self::F32 | Self::F64 | Self::Complex32 | Self::Complex64 => self,
        }
    }

    /// The type in which sums of products are accumulated before they are converted back. Subword integers wrap to the
    /// same low bits in `u32`, and `bool` counts.
    pub const fn accumulator(self) -> Self {
        match self {
            Self::Bool | Self::I8 | Self::I16 | Self::U8 | Self::U16 => Self::U32,
            Self::I32
            | Self::U32
            | Self::I64
            | Self::U64
            | Self::F32
            | Self::F64
            | Self::Complex32
            | Self::Complex64 => self,
        }
    }

    /// Whether several elements share a word in a buffer.
    pub const fn is_packed(self) -> bool {
        matches!(self.storage(), StorageType::Packed { .. })
    }

    /// The WGSL type of a loaded value. 8- and 16-bit integers are widened, and a complex number is a vector.
    pub const fn wgsl(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I8 | Self::I16 | Self::I32 => "i32",
            Self::U8 | Self::U16 | Self::U32 => "u32",
            Self::I64 => "i64",
            Self::U64 => "u64",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::Complex32 => "vec2<f32>",
            Self::Complex64 => "vec2<f64>",
        }
    }
}
