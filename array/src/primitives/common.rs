//! Helpers that several algorithms share. Indices and counts are `u32`.

use std::mem::MaybeUninit;

use triga_core::{DType, Result, ensure};

use crate::ir::dtype::wrap_to_constant;
use crate::ir::{AffineIndexMap, Constant, Custom, NodeRef, Op};

/// The sentinel for a count that is negative or too large.
pub const INVALID_COUNT: usize = u32::MAX as usize;

/// The maximum element count of a kernel with `u32` indices, with a margin for rounding up the grid.
pub const MAX_U32_COUNT: usize = u32::MAX as usize - (1 << 16);

/// Converts `len` to `u32`, or fails if it exceeds [`MAX_U32_COUNT`].
pub fn to_u32_count(operation: &str, len: usize) -> Result<u32> {
    ensure!(
        len <= MAX_U32_COUNT,
        Limit,
        "{operation}: takes at most {MAX_U32_COUNT} elements, not {len}; work in parts"
    );
    Ok(len as u32)
}

/// Checks that `node`, the argument `argument_name`, has one axis.
pub fn require_vector(operation: &str, argument_name: &str, node: &NodeRef) -> Result<()> {
    let shape = node.shape();
    ensure!(
        shape.len() == 1,
        Shape,
        "{operation}: {argument_name} must have one axis, not the shape {shape:?}; try `ravel`"
    );
    Ok(())
}

/// Reshapes `node` to one axis.
#[track_caller]
pub fn flatten(node: &NodeRef) -> NodeRef {
    node.reshape(&[node.len()])
}

/// The inclusive prefix sums of `vector`.
#[track_caller]
pub fn compute_prefix_sums(vector: &NodeRef) -> NodeRef {
    vector.scan(Op::Add, wrap_to_constant(vector.dtype(), 0), 0, None)
}

/// The last element of a vector, with no axes.
#[track_caller]
pub fn get_last_element(vector: &NodeRef) -> NodeRef {
    vector.view(AffineIndexMap::new(1).with_offset(0, vector.len() - 1))
}

/// True where a run of equal elements starts in a vector. Each NaN is a run of its own.
#[track_caller]
pub fn mark_run_starts(vector: &NodeRef) -> Result<NodeRef> {
    let is_first = NodeRef::indices(vector.device(), DType::U32, vector.shape())
        .apply_binary(Op::Equal, Constant::from_element(0u32))?;
    is_first.apply_binary(Op::LogicalOr, vector.apply_binary(Op::NotEqual, vector.roll(0, 1))?)
}

/// True where an integer is from 0 to `i64::MAX`, and so has the same value as an `i64` and as a `u64`.
#[track_caller]
pub fn fits_i64_and_u64(integers: &NodeRef) -> Result<NodeRef> {
    integers.cast(DType::I64).apply_binary(Op::GreaterEqual, Constant::from_element(0i64))
}

/// Waits for a single `u32` or `u64`. This is how a size that depends on data reaches the host.
pub fn read_count(count: NodeRef) -> Result<usize> {
    let mut bytes = [MaybeUninit::new(0); 8];
    count.read_into(&mut bytes[..count.dtype().size()])?;
    // SAFETY: `bytes` is zero-initialized, and a read writes only initialized bytes.
    Ok(u64::from_le_bytes(bytes.map(|byte| unsafe { byte.assume_init() })) as usize)
}

/// Integers of any type as counts, with [`INVALID_COUNT`] for those that do not fit.
#[track_caller]
pub fn convert_to_counts(integers: &NodeRef) -> Result<NodeRef> {
    let dtype = integers.dtype();
    let body = format!("return select(u32(n), {INVALID_COUNT}u, n < 0 || {}(u32(n)) != n);", dtype.wgsl());
    NodeRef::map(&Custom::new("as_count", &[("n", dtype)], DType::U32, &body), DType::U32, [integers.into()])
}
