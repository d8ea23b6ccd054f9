//! Keeps the target of an update valid when an index that the update depends on is out of range.

use std::panic::Location;

use triga_core::{DType, Kind, Result};

use super::device_state::with_device_state;
use super::{index_log, trace};
use crate::ir::{Barrier, Constant, DeferredErrors, Flags, GraphLockGuard, NodeRef, Op, Operand, SlotSet, State};
use crate::schedule::{Extent, inspect};

/// An update in progress, whose index errors will count as a skipped update and not as fatal.
///
/// So the update must write nothing unless [`condition`](Self::condition) holds, nor an element whose own index is out of
/// range.
#[must_use = "the errors stay fatal until the update is finished"]
pub struct UpdateGuard {
    /// The target's errors before the update. `None` in a trace, where an index error fails all of the results.
    previous_errors: Option<DeferredErrors>,
    condition: Option<NodeRef>,
}

impl UpdateGuard {
    /// A bool that is false if an input holds made-up elements. `None` if none can.
    pub fn condition(&self) -> Option<NodeRef> {
        self.condition.clone()
    }

    /// The array that replaces the target.
    pub fn finish(self, updated: NodeRef) -> NodeRef {
        let Some(previous_errors) = self.previous_errors.filter(|_| updated.may_depend_on(Flags::ERRORS)) else {
            return updated;
        };
        let mut barrier = Barrier::new(updated.clone());
        (barrier.is_update, barrier.errors) = (true, previous_errors);
        updated.with_state(barrier)
    }
}

/// Checks all the indices of a pending gather, without reading its source.
pub fn check_all_indices(gather: &NodeRef) -> Result<DeferredErrors> {
    let operands: Vec<NodeRef> = match gather.state(&GraphLockGuard::acquire(gather.device()).token) {
        State::Pending(_, operands) => operands.iter().filter_map(Operand::node).cloned().collect(),
        // Another thread has evaluated it.
        _ => return Ok(DeferredErrors::default()),
    };
    let (indexed_shape, zero) = (&operands[0].shape()[..operands.len() - 1], Constant::from_element(0u32));
    let _guard = super::disable_auto_evaluation();
    let zeros = NodeRef::full(gather.device(), indexed_shape, zero);
    let zeros = zeros.build_gather(&operands[1..], Some(gather.source_location))?;
    let axes: Vec<usize> = (0..zeros.shape().len()).collect();
    Ok(zeros.reduce(Op::Maximum, zero, &axes).materialize()?.errors)
}

impl NodeRef {
    /// Begins an update of this array that reads `inputs`. Fails if one of them is already known to be invalid.
    #[track_caller]
    pub fn guard_update(&self, inputs: &[&Self]) -> Result<UpdateGuard> {
        if trace::is_tracing() {
            return Ok(UpdateGuard { previous_errors: None, condition: None });
        }
        let errors =
            if self.may_depend_on(Flags::ERRORS) { self.materialize()?.errors } else { DeferredErrors::default() };
        Ok(UpdateGuard { condition: self.find_validity(inputs, &errors)?, previous_errors: Some(errors) })
    }

    /// A bool that is true if no input holds made-up elements, unless this array with `own_errors` would fail anyway.
    #[track_caller]
    fn find_validity(&self, inputs: &[&Self], own_errors: &DeferredErrors) -> Result<Option<Self>> {
        let (device, mut input_errors) = (self.device(), Vec::new());
        for input in inputs.iter().filter(|input| input.may_depend_on(Flags::ERRORS)) {
            input_errors.extend(input.launch_index_checks()?);
        }
        if input_errors.iter().all(|errors| errors.fatal_slots_beyond(own_errors) == SlotSet::EMPTY) {
            return input_errors.iter().try_for_each(DeferredErrors::check_known_fatal).map(|()| None);
        }
        let (kernel, location) =
            (device.library_kernel("validity", include_str!("validity.wgsl"))?, Location::caller());
        let flag = with_device_state(device, |state| {
            let log = &mut state.index_log;
            let errors = input_errors.iter().fold(DeferredErrors::default(), |all, errors| log.join(&all, errors));
            errors.check_known_fatal()?;
            let slots = errors.fatal_slots_beyond(own_errors);
            (slots != SlotSet::EMPTY).then(|| log.validity_flag(device, &kernel, &slots, location)).transpose()
        });
        Ok(flag?.map(|flag| Self::from_storage(device, DType::Bool, &[], flag)))
    }

    /// The errors that it depends on. It is evaluated only if it has indices that no kernel has checked yet.
    fn launch_index_checks(&self) -> Result<Vec<DeferredErrors>> {
        let inherited = inspect(&[self], Extent::Whole, |order| {
            let errors = order.nodes.iter().filter_map(|node| Some(node.storage()?.errors.refresh()));
            let is_complete = order.gathers.is_empty() && order.boundaries.is_empty();
            is_complete.then(|| errors.filter(|errors| !errors.is_empty()).collect())
        })?;
        inherited.map_or_else(|| Ok(vec![self.materialize()?.errors]), Ok)
    }

    /// Waits for the index checks that it depends on, if there are any, and reports their outcome.
    pub fn resolve_errors(&self) -> Result<()> {
        if self.may_depend_on(Flags::ERRORS) {
            for errors in self.launch_index_checks()? {
                index_log::resolve(self.device(), &errors)?;
            }
        }
        Ok(())
    }

    /// Whether each of these integers is a valid index, perhaps from the end, for an axis of `extent`.
    #[track_caller]
    pub fn is_index_within(&self, extent: usize) -> Result<Self> {
        let is_signed = self.dtype().kind() == Kind::Signed;
        let (end, start) = match (i32::try_from(extent), self.dtype().size() <= 4, is_signed) {
            (Ok(extent), true, true) => (Constant::from_element(extent), Some(Constant::from_element(-extent))),
            (Ok(extent), true, false) => (Constant::from_element(extent as u32), None),
            (_, _, true) => (Constant::from_element(extent as i64), Some(Constant::from_element(-(extent as i64)))),
            (_, _, false) => (Constant::from_element(extent as u64), None),
        };
        let indices = self.cast(end.dtype());
        let is_below_end = indices.apply_binary(Op::Less, end)?;
        let is_from_start = start.map(|start| indices.apply_binary(Op::GreaterEqual, start)).transpose()?;
        is_below_end.and_optional(is_from_start)
    }

    /// These bools, and those of `other` too if there are any.
    #[track_caller]
    pub fn and_optional(self, other: Option<Self>) -> Result<Self> {
        match other {
            Some(other) => self.apply_binary(Op::LogicalAnd, other),
            None => Ok(self),
        }
    }
}
