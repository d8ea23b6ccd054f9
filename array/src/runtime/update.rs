//! Updates: nodes that reuse their target's buffer where nobody could tell.

use smallvec::SmallVec;
use triga_core::{Error, Result, ensure};

use super::auto_evaluation::disable_auto_evaluation;
use super::boundary::NodeList;
use super::executor::run_plans;
use super::{readers, trace};
use crate::ir::{
    Atomic, Barrier, Flags, GraphLockGuard, LockToken, NodeRef, Operand, Operation, State, Storage, broadcast_shapes,
    same_device,
};
use crate::schedule::{Extent, inspect};
use crate::transform::select_by_mask;

impl NodeRef {
    /// This array with `value`, of the same type, in the elements that `select` picks with views, reshapes, rolls and
    /// gathers, where any `mask` is true. Both broadcast. Only a gather may pick an element twice, and then either value
    /// may win, unless they are integers and `atomic` combines them all with the old element.
    #[track_caller]
    pub fn update(
        &self,
        value: &Self,
        mask: Option<&Self>,
        atomic: Option<Atomic>,
        select: impl FnOnce(&Self) -> Result<Self>,
    ) -> Result<Self> {
        same_device("assign", self.device(), value.device())?;
        // Earlier updates run first, so that the device works while a loop builds the next.
        for operand in [value].into_iter().chain(mask).filter(|operand| operand.may_depend_on(Flags::UPDATE)) {
            operand.evaluate_updates();
        }
        let update = self.prepare_target().build_update(value, mask, atomic, select)?;
        update.enforce_limits();
        update.register_reader();
        Ok(update)
    }

    /// Replaces this array by its [`update`](Self::update).
    #[track_caller]
    pub fn assign(&mut self, value: &Self, select: impl FnOnce(&Self) -> Result<Self>) -> Result<()> {
        self.replace_by_update(self.update(value, None, None, select)?);
        Ok(())
    }

    /// Takes the elements of `updated`. Unlike `=`, this reads any foreign memory now, before its owner can change it.
    #[inline]
    pub fn replace_by_update(&mut self, updated: Self) {
        *self = updated;
        self.evaluate_if_foreign();
    }

    #[inline]
    pub(super) fn evaluate_if_foreign(&self) {
        if self.may_depend_on(Flags::FOREIGN) && !trace::is_tracing() {
            self.evaluate_or_postpone();
        }
    }

    /// This array with `value` where `mask`, which covers its leading axes, is true.
    #[track_caller]
    pub fn update_by_mask(&self, mask: &Self, value: Self) -> Result<Self> {
        same_device("assign", self.device(), mask.device())?;
        let updated = select_by_mask(self, mask, value);
        updated.enforce_limits();
        Ok(updated)
    }

    fn evaluate_updates(&self) {
        // A failure is reported by the update that reads this.
        for boundary in inspect(&[self], Extent::Whole, |order| {
            let is_update = |state: &State| match state {
                State::Pending(operation, _) => matches!(operation, Operation::Write(_)),
                state => matches!(state, State::Barrier(barrier) if barrier.is_update),
            };
            let updates = order.nodes.iter().filter(|visited| is_update(&visited.shared.state));
            updates.map(|visited| visited.node.clone()).collect::<NodeList>()
        })
        .unwrap_or_default()
        {
            boundary.evaluate_or_postpone();
        }
    }

    /// A node with the same elements that is not pending, so that a chain of views ends at it.
    fn prepare_target(&self) -> Self {
        if trace::is_tracing() && !self.may_depend_on(Flags::VARYING) {
            // Each replay fills a buffer of its own, where a constant would have to be copied.
            return self.with_state(Barrier::new(self.clone()));
        }
        self.evaluate_or_postpone();
        self.clone()
    }

    #[track_caller]
    fn build_update(
        &self,
        value: &Self,
        mask: Option<&Self>,
        atomic: Option<Atomic>,
        select: impl FnOnce(&Self) -> Result<Self>,
    ) -> Result<Self> {
        let selected = {
            let _guard = disable_auto_evaluation();
            select(self)?
        };
        ensure!(
            broadcast_shapes(value.shape(), selected.shape()).is_some_and(|shape| shape[..] == *selected.shape()),
            Shape,
            "assign: a value of shape {:?} does not broadcast to the target's shape {:?}",
            value.shape(),
            selected.shape()
        );
        let operands = [value.into(), selected.into()].into_iter().chain(mask.map(Into::into)).collect();
        Ok(Self::new(
            self.device(),
            self.dtype(),
            self.clone_shape(),
            State::Pending(Operation::Write(atomic), operands),
        ))
    }

    /// As [`export_storage`](Self::export_storage), for writing: no other array shares the memory.
    #[track_caller]
    pub fn export_storage_mut(&mut self) -> Result<Storage> {
        trace::forbid_escape()?;
        Self::evaluate(&[self])?;
        let is_exclusive = || is_reusable(self, &GraphLockGuard::acquire(self.device()).token);
        if !is_exclusive() {
            readers::evaluate_readers_of(self);
            if !is_exclusive() {
                let copy = self.copy();
                Self::evaluate(&[&copy])?;
                *self = copy;
            }
        }
        self.export_storage()
    }

    /// As [`assign`](Self::assign), but at once, and always into the foreign memory that this array is stored in, which
    /// neither `value` nor any other array reads.
    #[track_caller]
    pub fn write_through(&mut self, value: &Self, select: impl FnOnce(&Self) -> Result<Self>) -> Result<()> {
        let update = self.build_update(value, None, None, select)?;
        run_plans(&[&update], Extent::Update)?;
        *self = update;
        Ok(())
    }

    /// Makes whatever else still refers to this array independent of its foreign memory, which may then change or go
    /// away. If that fails, no array has lost its elements.
    #[track_caller]
    pub fn release_readers(&mut self) -> Result<()> {
        if self.ref_count() > 1 {
            readers::evaluate_readers_of(self);
        }
        if self.ref_count() == 1 {
            return Ok(());
        }
        let own = Self::from_storage(self.device(), self.dtype(), self.shape(), self.materialize()?);
        // Copy outside the trace, so that replays do not read the foreign memory.
        let copy = trace::without_recording(|| own.copy().materialize())?;
        GraphLockGuard::acquire(self.device()).set_state(self, State::Materialized(copy));
        *self = own;
        Ok(())
    }

    /// Takes its memory from whatever else still refers to this array, and leaves that with `error`.
    pub fn fail_readers(self, error: Error) {
        GraphLockGuard::acquire(self.device()).set_state(&self, State::Failed(error));
    }
}

/// Whether the one reference to `target` is the only way to its memory.
fn is_reusable(target: &NodeRef, token: &LockToken<'_>) -> bool {
    target.ref_count() == 1 && target.state(token).storage().is_some_and(is_writable)
}

fn is_writable(storage: &Storage) -> bool {
    storage.is_exclusive() && trace::may_overwrite(storage)
}

/// The operands of a pending update.
pub struct UpdateParts<'a> {
    /// The end of the chain of views.
    pub target: &'a NodeRef,
    /// The node whose operand `target` is, and the index of that operand.
    edge: (&'a NodeRef, usize),
    /// The value, the mask and the index arrays.
    pub inputs: SmallVec<&'a NodeRef, 4>,
}

impl<'a> UpdateParts<'a> {
    /// `None` unless `update` is a pending update.
    pub fn from_node(update: &'a NodeRef, token: &'a LockToken<'_>) -> Option<Self> {
        let State::Pending(Operation::Write(_), operands) = update.state(token) else { return None };
        let inputs = operands[..1].iter().chain(&operands[2..]).filter_map(Operand::node).collect();
        let mut parts = Self { target: operands[1].node()?, edge: (update, 1), inputs };
        while let State::Pending(operation, operands) = parts.target.state(token)
            && !operation.is_boundary()
        {
            parts.inputs.extend(operands[1..].iter().filter_map(Operand::node));
            (parts.edge, parts.target) = ((parts.target, 0), operands[0].node()?);
        }
        Some(parts)
    }
}

/// Runs an update that depends on no pending boundary, in place if that is possible, and otherwise on a copy.
pub fn evaluate(update: &NodeRef) -> Result<()> {
    // Each step below ends once the target's buffer can be reused, or another thread has evaluated the update.
    let find_obstacle = || {
        let lock = GraphLockGuard::acquire(update.device());
        let parts =
            UpdateParts::from_node(update, &lock.token).filter(|parts| !is_reusable(parts.target, &lock.token))?;
        let can_be_freed = parts.target.state(&lock.token).storage().is_some_and(is_writable);
        Some((parts.target.clone(), parts.inputs.into_iter().cloned().collect::<NodeList>(), can_be_freed))
    };
    if let Some((target, inputs, true)) = find_obstacle() {
        // Storing the inputs that read the target costs no more than the update.
        let mut readers = SmallVec::<&NodeRef, 4>::new();
        for input in &inputs {
            if inspect(&[input], Extent::Fused, |order| order.nodes.iter().any(|visited| visited.node.is(&target)))? {
                readers.push(input);
            }
        }
        NodeRef::evaluate(&readers)?;
        if target.ref_count() > 2 {
            readers::evaluate_readers_of(&target);
        }
    }
    if let Some((target, ..)) = find_obstacle() {
        let mut copy = target.copy();
        copy.copy_origin(update);
        NodeRef::evaluate(&[&copy])?;
        let mut lock = GraphLockGuard::acquire(update.device());
        if let Some((node, index)) =
            UpdateParts::from_node(update, &lock.token).map(|parts| (parts.edge.0.clone(), parts.edge.1))
        {
            lock.replace_operand(&node, index, copy);
        }
    }
    run_plans(&[update], Extent::Update)
}
