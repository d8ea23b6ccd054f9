//! Evaluates the nodes at which fusion ends: primitives, updates and barriers.

use std::sync::Arc;

use smallvec::SmallVec;
use triga_core::Result;

use super::device_state::DeviceState;
use super::executor::set_materialized;
use super::{primitive, trace, update};
use crate::ir::{Barrier, DeferredErrors, Flags, GraphLockGuard, NodeRef, Operand, Operation, PrimitiveCall, State};
use crate::schedule::{Extent, inspect};

pub type NodeList = SmallVec<NodeRef, 2>;

/// A boundary that has not been evaluated.
pub enum Boundary {
    Primitive(Arc<PrimitiveCall>, NodeList),
    /// Holds the primitive's node.
    SecondaryOutput(NodeRef),
    Update,
    Barrier(Barrier),
}

impl Boundary {
    /// `None` if `node` is no boundary, as after it has been evaluated.
    pub fn from_node(node: &NodeRef) -> Option<Self> {
        Some(match node.state(&GraphLockGuard::acquire(node.device()).token) {
            State::Pending(Operation::Primitive(call), operands) => {
                Self::Primitive(call.clone(), operands.iter().filter_map(Operand::node).cloned().collect())
            }
            State::Pending(Operation::SecondaryOutput, operands) => Self::SecondaryOutput(operands[0].node()?.clone()),
            State::Pending(Operation::Write(_), _) => Self::Update,
            State::Barrier(barrier) => Self::Barrier(Barrier::clone(barrier)),
            _ => return None,
        })
    }

    /// The nodes that must be materialized first. An update's operands are part of its own plan.
    pub fn inputs(&self) -> &[NodeRef] {
        match self {
            Self::Primitive(_, inputs) => inputs,
            Self::SecondaryOutput(first) => std::slice::from_ref(first),
            Self::Update => &[],
            Self::Barrier(barrier) => &barrier.inputs,
        }
    }

    /// The nearest boundaries that `node`, which this stands for, depends on.
    pub fn find_dependencies(&self, node: &NodeRef) -> Result<NodeList> {
        if let Self::Update = self {
            let may_have_boundary = match node.state(&GraphLockGuard::acquire(node.device()).token) {
                State::Pending(_, operands) => {
                    operands.iter().filter_map(Operand::node).any(|operand| operand.may_depend_on(Flags::BOUNDARY))
                }
                _ => false,
            };
            if may_have_boundary {
                return inspect(&[node], Extent::Update, |order| order.clone_boundaries());
            }
        }
        let mut dependencies = NodeList::new();
        for input in self.inputs().iter().filter(|input| input.may_depend_on(Flags::BOUNDARY)) {
            dependencies.extend(inspect(&[input], Extent::Fused, |order| order.clone_boundaries())?);
        }
        Ok(dependencies)
    }
}

/// Evaluates `boundaries` in order, each after those that it depends on. A chain of any length takes no recursion.
pub fn evaluate_boundaries(boundaries: NodeList) -> Result<()> {
    let mut stack: SmallVec<NodeRef, 8> = boundaries.into_iter().rev().collect();
    while let Some(node) = stack.last() {
        if let Some(boundary) = Boundary::from_node(node) {
            let dependencies = boundary.find_dependencies(node)?;
            if !dependencies.is_empty() {
                stack.extend(dependencies.into_iter().rev());
                continue;
            }
            match boundary {
                Boundary::Primitive(call, inputs) if !inputs.is_empty() && !node.may_depend_on(Flags::VARYING) => {
                    trace::without_recording(|| primitive::evaluate(node, &call, &inputs))?;
                }
                Boundary::Primitive(call, inputs) => primitive::evaluate(node, &call, &inputs)?,
                // The primitive has been evaluated by another thread, or has failed.
                Boundary::SecondaryOutput(first) => NodeRef::evaluate(&[&first])?,
                Boundary::Update => update::evaluate(node)?,
                Boundary::Barrier(barrier) => evaluate_barrier(node, &barrier)?,
            }
        }
        stack.pop();
    }
    Ok(())
}

fn evaluate_barrier(node: &NodeRef, barrier: &Barrier) -> Result<()> {
    let mut inputs = barrier.inputs.iter().map(NodeRef::materialize).collect::<Result<SmallVec<_, 2>>>()?;
    if inputs[0].memory().is_foreign() {
        // Only a borrow's own node may refer to foreign memory.
        inputs[0] = barrier.inputs[0].copy().materialize()?;
    }
    let mut lock = GraphLockGuard::acquire(node.device());
    if let State::Barrier(_) = node.state(&lock.token) {
        let log = &lock.state.extension::<DeviceState>().index_log;
        let inherited = inputs.iter().fold(DeferredErrors::default(), |all, input| log.join(&all, &input.errors));
        let errors = log.join(&barrier.errors, &if barrier.is_update { inherited.to_skipped() } else { inherited });
        set_materialized(&mut lock, node, inputs.swap_remove(0).with_errors(errors));
    }
    Ok(())
}

impl NodeRef {
    /// Moves a pending node's operation behind a barrier. Returns the node that now has it.
    pub(super) fn insert_barrier(&self, postponed_count: u32) -> Option<Self> {
        let mut lock = GraphLockGuard::acquire(self.device());
        let State::Pending(operation, operands) = self.state(&lock.token) else { return None };
        if let Operation::SecondaryOutput = operation {
            // The primitive finds this node by its address, so the barrier goes before the primitive.
            let first = operands[0].node()?.clone();
            drop(lock);
            self.stats.set(1, 1, 0);
            return first.insert_barrier(postponed_count);
        }
        let inner = self.with_state(State::Pending(operation.clone(), operands.clone()));
        inner.shared(&lock.token).used.set(self.shared(&lock.token).used.get());
        let mut barrier = Barrier::new(inner.clone());
        barrier.postponed_count = postponed_count;
        lock.set_state(self, barrier.into());
        Some(inner)
    }

    /// The same elements, with the failure and the deferred errors of `source` too.
    pub fn with_errors_from(&self, source: &Self) -> Self {
        let mut barrier = Barrier::new(self.clone());
        barrier.inputs.push(source.clone());
        self.with_state(barrier)
    }
}
