//! Turns `target[mask] = value` into a select, which needs no count of the mask and so does not wait.

use crate::ir::{NodeRef, Op, Operation, Shape, State};

/// The shape of what one element of the mask selects, if `value` is the same for all of them.
pub fn find_blend_shape<'a>(target: &'a NodeRef, mask: &NodeRef, value: &NodeRef) -> Option<&'a [usize]> {
    let trailing_shape = target.shape().strip_prefix(mask.shape())?;
    let is_uniform = value.shape().iter().rev().skip(trailing_shape.len()).all(|&extent| extent == 1);
    is_uniform.then_some(trailing_shape)
}

/// `value` where `mask`, which covers the leading axes, is true, and `target` elsewhere.
#[track_caller]
pub fn select_by_mask(target: &NodeRef, mask: &NodeRef, value: NodeRef) -> NodeRef {
    let (device, mut mask_shape) = (target.device(), Shape::from(mask.shape()));
    mask_shape.resize(target.shape().len(), 1);
    let mask = match super::simplify(mask, Operation::Reshape, &mask_shape) {
        Some(reshape) => NodeRef::new(device, mask.dtype(), mask_shape, State::Pending(reshape, [mask.into()].into())),
        None => mask.clone(),
    };
    let select = State::Pending(Operation::Map(Op::Where.into()), [mask.into(), value.into(), target.into()].into());
    NodeRef::new(device, target.dtype(), target.clone_shape(), select)
}
