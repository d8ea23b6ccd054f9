//! The structured IR of a kernel: declarations, and functions of statements over [expression trees](Expression).
//!
//! **Invariant:** a [`Module`] holds no size of an array, only the names of parameters. Its one route to text is
//! [`Module::write_wgsl`], and debug builds [verify](Module::verify) it first.

mod expression;
#[cfg(test)]
mod tests;
mod verify;
mod wgsl;

use std::sync::Arc;

use triga_core::DType;

pub use self::expression::{BufferElement, Callee, Expression, Intrinsic};
use crate::ir::{Atomic, Custom};
use crate::schedule::program::widen_to_word;

/// The function that the entry point calls in every thread. See [`FunctionDefinition::for_workgroup`].
const WORKGROUP_FUNCTION: &str = "run_workgroup";
/// The constant that holds [`Module::workgroup_size`].
pub const WORKGROUP_SIZE: &str = "WORKGROUP_SIZE";

/// One kernel.
pub struct Module {
    /// Whether [`Type::Index`] has 64 bits.
    pub is_index64: bool,
    pub workgroup_size: u64,
    /// The members of the struct of immediates, in memory order.
    pub parameters: Vec<(String, Type)>,
    /// Bindings are numbered in this order.
    pub declarations: Vec<Declaration>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// An unsigned integer that can index every array of the kernel.
    Index,
    /// The type in which elements of a dtype are computed.
    Element(DType),
    /// A vector whose component type is inferred.
    Vec4,
    Atomic(Box<Type>),
    /// An alias, or a struct of a template.
    Named(String),
}

impl Type {
    pub const U32: Self = Self::Element(DType::U32);

    pub fn from_name(name: impl Into<String>) -> Self {
        Self::Named(name.into())
    }

    /// The type that holds a `dtype` in immediates and workgroup memory.
    pub fn for_storage(dtype: DType) -> Self {
        Self::Element(widen_to_word(dtype))
    }

    pub fn into_atomic(self) -> Self {
        Self::Atomic(Box::new(self))
    }
}

#[derive(Debug, PartialEq)]
pub enum Declaration {
    /// A storage buffer.
    Binding {
        name: String,
        element: Type,
        is_writable: bool,
    },
    WorkgroupArray {
        name: String,
        element: Type,
        len: Expression,
    },
    Alias {
        name: String,
        target: Type,
    },
    Constant {
        name: &'static str,
        value: u32,
    },
    Function(FunctionDefinition),
    /// The text of a `.wgsl` file.
    Template(String),
    /// An elementwise function that was validated separately.
    Custom(Arc<Custom>),
}

#[derive(Debug, PartialEq)]
pub struct FunctionDefinition {
    pub name: String,
    pub arguments: Vec<(&'static str, Type)>,
    pub result: Option<Type>,
    pub body: Block,
}

impl FunctionDefinition {
    pub fn new(name: impl ToString, arguments: &[(&'static str, Type)], result: Option<Type>, body: Block) -> Self {
        Self { name: name.to_string(), arguments: arguments.to_vec(), result, body }
    }

    /// The function that every thread runs. Its arguments are `workgroup_index` and `thread_index`.
    pub fn for_workgroup(body: Block) -> Self {
        Self::new(WORKGROUP_FUNCTION, &[("workgroup_index", Type::Index), ("thread_index", Type::U32)], None, body)
    }
}

pub type Block = Vec<Statement>;

#[derive(Debug, PartialEq)]
pub enum Statement {
    Let {
        name: String,
        value: Expression,
    },
    Var {
        name: String,
        value: Expression,
    },
    Assign {
        variable: String,
        value: Expression,
    },
    /// Declares the tuple of accumulators that one pass over a row updates.
    Accumulators(Vec<Accumulator>),
    /// Combines `term` into an accumulator.
    Accumulate {
        accumulator: String,
        term: Expression,
    },
    /// Replaces the value of an accumulator.
    Reset {
        accumulator: String,
        value: Expression,
    },
    Scope(Block),
    If {
        condition: Expression,
        body: Block,
    },
    /// While `condition` holds, runs `body` and adds `step` to the variable `counter`.
    For {
        counter: String,
        condition: Expression,
        step: Expression,
        body: Block,
    },
    Loop(Block),
    Break,
    /// Synchronizes the workgroup and its memory.
    Barrier,
    Store {
        element: BufferElement,
        value: Expression,
    },
    Atomic {
        operator: AtomicOperator,
        element: BufferElement,
        value: Expression,
    },
    Call {
        callee: Callee,
        arguments: Vec<Expression>,
    },
    Return(Option<Expression>),
}

/// The running result of a reduction in one thread.
#[derive(Debug, PartialEq)]
pub struct Accumulator {
    pub name: String,
    /// The function from the accumulator and a term to the new accumulator.
    pub combine: String,
    pub initial: Expression,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AtomicOperator {
    Add,
    Max,
    Xor,
}

impl From<Atomic> for AtomicOperator {
    fn from(atomic: Atomic) -> Self {
        match atomic {
            Atomic::Add => Self::Add,
            Atomic::Max => Self::Max,
        }
    }
}
