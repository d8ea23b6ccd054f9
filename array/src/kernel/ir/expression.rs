//! Expression trees, which are built with Rust's operators. A string converts to a name and an integer to a literal.

use std::ops;

use triga_core::DType;

use super::Type;
use crate::ir::Function;

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Bool(bool),
    /// A literal that takes the type of the other operand.
    Integer(i32),
    U32(u32),
    /// A `u32` that is written in hexadecimal.
    Mask(u32),
    /// A local, an argument or a constant.
    Name(String),
    /// A member of the struct of immediates.
    Parameter(String),
    LogicalNot(Box<Self>),
    BitwiseNot(Box<Self>),
    Binary(BinaryOperator, Box<[Self; 2]>),
    /// A conversion or a constructor.
    Construct(Type, Vec<Self>),
    /// A component of a vector.
    Component(Box<Self>, u64),
    Load(Box<BufferElement>),
    AtomicLoad(Box<BufferElement>),
    /// Whether a weak compare-and-exchange from the first value to the second succeeded.
    CompareExchange(Box<BufferElement>, Box<[Self; 2]>),
    Call(Callee, Vec<Self>),
    /// An elementwise function of named values, since its formula may repeat them. The last has type `operand`.
    Apply {
        function: Function,
        operand: DType,
        result: DType,
        arguments: Vec<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BinaryOperator {
    Add,
    Subtract,
    Multiply,
    Divide,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Less,
    Greater,
    Equal,
    NotEqual,
}

/// `binding[index]`.
#[derive(Clone, Debug, PartialEq)]
pub struct BufferElement {
    pub binding: String,
    pub index: Expression,
}

impl BufferElement {
    pub fn new(binding: &str, index: Expression) -> Self {
        Self { binding: binding.into(), index }
    }

    pub fn load(self) -> Expression {
        Expression::Load(Box::new(self))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Callee {
    Intrinsic(Intrinsic),
    /// A function of the module or of one of its templates.
    Function(String),
}

/// A function that WGSL, the math prelude or the backend provides.
#[derive(Clone, Debug, PartialEq)]
pub enum Intrinsic {
    Min,
    Select,
    /// Correctly rounded operations on `vec4<f32>`, which are cheaper than four scalar ones.
    DivideVec4,
    SqrtVec4,
    /// Accesses to `bit_count` bits of `binding`. The module defines them portably, and a backend with
    /// `Capabilities::narrow_access` replaces them.
    SubwordLoad {
        bit_count: u32,
        binding: String,
    },
    SubwordStore {
        bit_count: u32,
        binding: String,
    },
}

impl Intrinsic {
    pub fn argument_count(&self) -> usize {
        match self {
            Self::SqrtVec4 | Self::SubwordLoad { .. } => 1,
            Self::Min | Self::DivideVec4 | Self::SubwordStore { .. } => 2,
            Self::Select => 3,
        }
    }

    pub fn call(self, arguments: impl Into<Vec<Expression>>) -> Expression {
        Expression::Call(Callee::Intrinsic(self), arguments.into())
    }
}

impl Expression {
    pub fn from_name(name: impl Into<String>) -> Self {
        Self::Name(name.into())
    }

    pub fn call(function: impl Into<String>, arguments: impl Into<Vec<Self>>) -> Self {
        Self::Call(Callee::Function(function.into()), arguments.into())
    }

    pub fn convert_to(self, dtype: DType) -> Self {
        Self::Construct(Type::Element(dtype), vec![self])
    }

    pub fn into_index(self) -> Self {
        Self::Construct(Type::Index, vec![self])
    }

    pub fn min(self, other: impl Into<Self>) -> Self {
        Intrinsic::Min.call([self, other.into()])
    }

    pub fn less_than(self, other: impl Into<Self>) -> Self {
        self.combine(BinaryOperator::Less, other)
    }

    pub fn greater_than(self, other: impl Into<Self>) -> Self {
        self.combine(BinaryOperator::Greater, other)
    }

    pub fn equal_to(self, other: impl Into<Self>) -> Self {
        self.combine(BinaryOperator::Equal, other)
    }

    pub fn not_equal_to(self, other: impl Into<Self>) -> Self {
        self.combine(BinaryOperator::NotEqual, other)
    }

    fn combine(self, operator: BinaryOperator, other: impl Into<Self>) -> Self {
        Self::Binary(operator, Box::new([self, other.into()]))
    }
}

macro_rules! define_conversions {
    ($($source:ty => $variant:ident,)*) => {$(
        impl From<$source> for Expression {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
define_conversions! { bool => Bool, i32 => Integer, u32 => U32, &str => Name, String => Name, }

macro_rules! define_operators {
    ($($trait:ident $method:ident => $operator:ident,)*) => {$(
        impl<T: Into<Self>> ops::$trait<T> for Expression {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.combine(BinaryOperator::$operator, other)
            }
        }
    )*};
}
define_operators! {
    Add add => Add, Sub sub => Subtract, Mul mul => Multiply, Div div => Divide,
    BitAnd bitand => And, BitOr bitor => Or, BitXor bitxor => Xor, Shl shl => ShiftLeft, Shr shr => ShiftRight,
}
