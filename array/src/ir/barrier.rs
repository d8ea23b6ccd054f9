//! Nodes at which a traversal stops, so that no recursion is deeper than the graph between two of them.

use std::cell::RefCell;

use smallvec::SmallVec;

use super::{DeferredErrors, NodeRef, State};

thread_local! {
    /// While a chain of barriers is being dropped, the nodes that are still to go.
    static DROP_QUEUE: RefCell<Option<Vec<NodeRef>>> = const { RefCell::new(None) };
}

/// The state of a node that has the elements of another, once that has been materialized.
///
/// A barrier stands for an evaluation that could not run yet: in a trace, or for lack of memory. It can also change the
/// deferred errors that the elements come with.
#[derive(Clone)]
pub struct Barrier {
    /// The node with the elements, and then any whose errors the result inherits.
    pub inputs: SmallVec<NodeRef, 1>,
    /// Whether the errors of `inputs` only mean that an update was skipped.
    pub is_update: bool,
    /// Further errors of the result.
    pub errors: DeferredErrors,
    /// How many evaluations in a row have been postponed up to this one.
    pub postponed_count: u32,
}

impl Barrier {
    pub fn new(node: NodeRef) -> Self {
        Self { inputs: [node].into(), is_update: false, errors: DeferredErrors::default(), postponed_count: 0 }
    }
}

impl From<Barrier> for State {
    fn from(barrier: Barrier) -> Self {
        Self::Barrier(Box::new(barrier))
    }
}

impl Drop for Barrier {
    fn drop(&mut self) {
        let is_outermost = DROP_QUEUE.try_with(|queue| {
            let queue = &mut *queue.borrow_mut();
            let is_outermost = queue.is_none();
            queue.get_or_insert_default().extend(self.inputs.drain(..));
            is_outermost
        });
        if is_outermost == Ok(true) {
            while let Some(node) = DROP_QUEUE.with_borrow_mut(|queue| queue.as_mut()?.pop()) {
                drop(node);
            }
            DROP_QUEUE.set(None);
        }
    }
}
