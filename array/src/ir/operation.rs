//! The operations and operands of pending nodes.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{AffineIndexMap, Constant, Function, NodeRef, PrimitiveCall};

/// How a node's elements follow from its operands'.
#[derive(Clone, Debug)]
pub enum Operation {
    /// The function of the operands, broadcast to the node's shape.
    Map(Function),
    /// Each element's index in row-major order.
    Indices,
    View(Box<AffineIndexMap>),
    Reshape,
    /// Element `i` along the axis is the operand's element `(i + offset) % extent`.
    Roll {
        axis: usize,
        offset: usize,
    },
    Concat {
        axis: usize,
    },
    /// The first operand, with its leading axes indexed by the others.
    Gather,
    /// Reduces the first operand over a set of axes, one bit each. The second is the function's identity.
    Reduce {
        function: Function,
        axes: u64,
    },
    /// As `Reduce`, keeping every partial result. A third operand is true where a segment starts.
    Scan {
        function: Function,
        axis: usize,
    },
    /// An update. The second operand is a chain of views and gathers, and the node is the target at the end of that
    /// chain, with the first operand written to the selected elements, where any third is true. An atomic operation
    /// combines the two instead.
    Write(Option<Atomic>),
    /// The first output of a primitive.
    Primitive(Arc<PrimitiveCall>),
    /// A further output of the primitive that is its operand.
    SecondaryOutput,
}

/// How integers from any number of threads are combined with one in memory, under WGSL's name for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomic {
    Add,
    Max,
}

impl Operation {
    /// Whether the operation does arithmetic, which materializing its result would save.
    pub fn has_arithmetic(&self) -> bool {
        match self {
            Self::Map(function) => function.cost() > 0,
            _ => matches!(self, Self::Reduce { .. } | Self::Scan { .. } | Self::Gather),
        }
    }

    /// Whether it is evaluated by a plan of its own, before the nodes that read it.
    #[inline]
    pub fn is_boundary(&self) -> bool {
        matches!(self, Self::Write(_) | Self::Primitive(_) | Self::SecondaryOutput)
    }
}

/// The inputs of an operation.
pub type Operands = SmallVec<Operand, 2>;

/// An input of an operation.
#[derive(Clone)]
pub enum Operand {
    Node(NodeRef),
    /// One element, which needs no node of its own.
    Constant(Constant),
}

impl From<NodeRef> for Operand {
    #[inline]
    fn from(node: NodeRef) -> Self {
        Self::Node(node)
    }
}

impl From<&NodeRef> for Operand {
    #[inline]
    fn from(node: &NodeRef) -> Self {
        Self::Node(node.clone())
    }
}

impl From<Constant> for Operand {
    #[inline]
    fn from(constant: Constant) -> Self {
        Self::Constant(constant)
    }
}

impl Operand {
    /// The array, unless it is a constant. Users can hold an operand, so this must not be public.
    #[inline]
    pub(crate) fn node(&self) -> Option<&NodeRef> {
        match self {
            Self::Node(node) => Some(node),
            Self::Constant(_) => None,
        }
    }
}
