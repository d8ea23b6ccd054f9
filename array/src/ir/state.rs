//! The part of a node that evaluation changes.

use std::any::Any;
use std::cell::Cell;

use smallvec::SmallVec;
use triga_core::Error;

use super::{Barrier, Constant, Function, GraphLockGuard, NodeRef, Operands, Operation, Storage};

/// The part of a node that the device's lock guards.
pub struct Shared {
    pub state: State,
    /// Whether a kernel has computed it on the way to something else.
    pub used: Cell<bool>,
    /// The last traversal that reached it, and its index in that.
    pub visit: Cell<(u64, u32)>,
}

/// How far a node's evaluation has come.
pub enum State {
    Pending(Operation, Operands),
    Barrier(Box<Barrier>),
    /// An argument of a function that is being traced.
    Placeholder,
    Materialized(Storage),
    Failed(Error),
}

impl State {
    /// The state of a node whose elements all equal `constant`.
    pub fn from_constant(constant: Constant) -> Self {
        Self::Pending(Operation::Map(Function::Cast), [constant.into()].into())
    }

    pub fn storage(&self) -> Option<&Storage> {
        match self {
            Self::Materialized(storage) => Some(storage),
            _ => None,
        }
    }

    /// Whether it is evaluated by a plan of its own, before the nodes that read it.
    #[inline]
    pub fn is_boundary(&self) -> bool {
        match self {
            Self::Pending(operation, _) => operation.is_boundary(),
            state => matches!(state, Self::Barrier(_)),
        }
    }
}

/// The per-device graph state that the device's lock guards.
#[derive(Default)]
pub struct GraphState {
    traversal_count: u64,
    /// The runtime's state, whose type this layer does not know.
    extension: Option<Box<dyn Any + Send>>,
}

impl GraphState {
    /// An id that no earlier traversal has left on a node.
    pub fn next_traversal_id(&mut self) -> u64 {
        self.traversal_count += 1;
        self.traversal_count
    }

    #[inline]
    pub fn extension<T: Default + Send + 'static>(&mut self) -> &mut T {
        let extension = self.extension.get_or_insert_with(|| Box::new(T::default()));
        extension.downcast_mut().expect("there is one type of extension")
    }
}

/// The states that nodes had before [`GraphLockGuard::set_state`].
pub type Discarded = SmallVec<State, 2>;

impl GraphLockGuard<'_> {
    /// Sets a node's state to one that has no operands and represents the same elements.
    pub fn set_state(&mut self, node: &NodeRef, state: State) {
        node.stats.reset(&state, node.len());
        let previous = std::mem::replace(&mut node.shared.get_mut(&mut self.token).state, state);
        self.discarded.push(previous);
    }

    /// Replaces an operand of a pending node by one with the same elements.
    pub fn replace_operand(&mut self, node: &NodeRef, index: usize, operand: NodeRef) {
        if let State::Pending(_, operands) = &mut node.shared.get_mut(&mut self.token).state {
            let previous = std::mem::replace(&mut operands[index], operand.into());
            self.discarded.push(State::Pending(Operation::Reshape, [previous].into()));
        }
    }
}
