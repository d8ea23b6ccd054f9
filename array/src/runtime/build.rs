//! The constructors that every array function is composed of. Each simplifies its node, and enforces the graph's limits.
//!
//! They trust their arguments: axes exist, element types match, and shapes fit unless a `Result` says otherwise.

use std::iter::repeat_n;
use std::panic::Location;

use triga_core::{DType, Device, Result, ensure, error};

use super::auto_evaluation::is_auto_evaluation_enabled;
use crate::ir::{
    AffineIndexMap, Constant, Function, NodeRef, Op, Operand, Operands, Operation, Shape, State, broadcast_shapes,
    same_device,
};
use crate::transform::simplify;

/// A kernel computes every part of a fused concatenation for each element, so longer ones are written part by part.
const MAX_FUSED_PARTS: usize = 4;

impl NodeRef {
    /// An array that holds `constant` everywhere.
    #[track_caller]
    pub fn full(device: &Device, shape: &[usize], constant: Constant) -> Self {
        Self::new(device, constant.dtype(), shape.into(), State::from_constant(constant))
    }

    /// The numbers from 0 up, in row-major order, in a real or integer type.
    #[track_caller]
    pub fn indices(device: &Device, dtype: DType, shape: &[usize]) -> Self {
        Self::new(device, dtype, shape.into(), State::Pending(Operation::Indices, Operands::new()))
    }

    /// Each element's coordinate along `axis`, in a shape that broadcasts to `shape`.
    #[track_caller]
    pub fn coordinates(device: &Device, dtype: DType, shape: &[usize], axis: usize) -> Self {
        let mut vector_shape = Shape::from_iter(repeat_n(1, shape.len() - axis));
        vector_shape[0] = shape[axis];
        Self::indices(device, dtype, &vector_shape)
    }

    /// Applies `function`, which gives a `dtype`, to operands that have the types it takes. At least one is an array.
    ///
    /// Fails if they do not broadcast, or are on different devices.
    #[track_caller]
    #[inline]
    pub fn map(
        function: impl Into<Function>,
        dtype: DType,
        operands: impl IntoIterator<Item = Operand>,
    ) -> Result<Self> {
        Self::map_operands(function.into(), dtype, operands.into_iter().collect())
    }

    /// As [`map`](Self::map), with a fast path that builds the node in its caller's frame.
    #[track_caller]
    #[inline(always)]
    pub fn map_inline(function: Function, dtype: DType, operands: Operands) -> Result<Self> {
        // Nearly always, the result has the type and shape of the first array, which are known to be valid.
        let mut arrays = operands.iter().filter_map(Operand::node);
        if let Some(first) = arrays.next()
            && first.dtype() == dtype
            && arrays.all(|other| other.device() == first.device() && other.shape().iter().eq(first.shape()))
        {
            let (device, shape, len) = (first.device().clone(), first.clone_shape(), first.len());
            let node =
                Self::new_unvalidated(device, dtype, shape, len, State::Pending(Operation::Map(function), operands));
            node.enforce_limits();
            return Ok(node);
        }
        Self::map_operands(function, dtype, operands)
    }

    #[track_caller]
    fn map_operands(function: Function, dtype: DType, operands: Operands) -> Result<Self> {
        let (device, shape) = find_common_domain(function.name(), operands.iter().filter_map(Operand::node))?;
        Ok(Self::pending(&device.clone(), dtype, shape, Operation::Map(function), operands))
    }

    /// Applies a binary operation to this array and an operand of the same type.
    #[track_caller]
    pub fn apply_binary(&self, op: Op, other: impl Into<Operand>) -> Result<Self> {
        Self::map(op, op.output(self.dtype()), [self.into(), other.into()])
    }

    #[track_caller]
    pub fn apply_unary(&self, op: Op) -> Result<Self> {
        Self::map(op, op.output(self.dtype()), [self.into()])
    }

    /// This array where `condition` is true, and `other` elsewhere.
    #[track_caller]
    pub fn select_where(&self, condition: &Self, other: impl Into<Operand>) -> Result<Self> {
        Self::map(Op::Where, self.dtype(), [condition.into(), self.into(), other.into()])
    }

    /// Converts its elements to `dtype`.
    #[track_caller]
    pub fn cast(&self, dtype: DType) -> Self {
        if dtype == self.dtype() {
            return self.clone();
        }
        Self::pending(self.device(), dtype, self.clone_shape(), Operation::Map(Function::Cast), [self.into()].into())
    }

    /// A node with the same elements, which evaluation gives new memory.
    #[track_caller]
    pub fn copy(&self) -> Self {
        let state = State::Pending(Operation::Map(Function::Cast), [self.into()].into());
        Self::new(self.device(), self.dtype(), self.clone_shape(), state)
    }

    /// The view that `map` describes. It must stay inside this array, unless it is empty.
    #[track_caller]
    pub fn view(&self, map: AffineIndexMap) -> Self {
        self.rearrange(map.shape.clone(), Operation::View(Box::new(map)))
    }

    /// The view whose axis `i` is this array's axis `order[i]`.
    #[track_caller]
    pub fn permute_axes(&self, order: &[usize]) -> Self {
        self.view(AffineIndexMap::permutation(self.shape(), order))
    }

    /// This array in `shape`, which it must broadcast to.
    #[track_caller]
    pub fn broadcast(&self, shape: &[usize]) -> Self {
        if shape == self.shape() { self.clone() } else { self.view(AffineIndexMap::broadcast(self.shape(), shape)) }
    }

    /// The same elements in the same order, in a shape with as many.
    #[track_caller]
    pub fn reshape(&self, shape: &[usize]) -> Self {
        self.rearrange(shape.into(), Operation::Reshape)
    }

    /// Moves elements up by `shift` along `axis`, wrapping around.
    #[track_caller]
    pub fn roll(&self, axis: usize, shift: isize) -> Self {
        let extent = self.shape()[axis].max(1);
        let offset = (extent - shift.rem_euclid(extent as isize) as usize) % extent;
        self.rearrange(self.clone_shape(), Operation::Roll { axis, offset })
    }

    /// Joins one or more parts of one type whose shapes differ only along `axis`.
    ///
    /// Fails if they are on different devices.
    #[track_caller]
    pub fn concat(parts: &[Self], axis: usize) -> Result<Self> {
        let (first, mut shape) = (&parts[0], Shape::from(parts[0].shape()));
        parts.iter().try_for_each(|part| same_device("concat", first.device(), part.device()))?;
        shape[axis] = parts.iter().fold(0, |extent: usize, part| extent.saturating_add(part.shape()[axis]));
        let parts: Vec<Self> = parts.iter().filter(|part| part.shape()[axis] > 0).cloned().collect();
        match &parts[..] {
            [] => return Ok(first.clone()),
            [only] => return Ok(only.clone()),
            _ if parts.len() <= MAX_FUSED_PARTS => {
                let operands = parts.into_iter().map(Operand::Node).collect();
                return Ok(Self::pending(first.device(), first.dtype(), shape, Operation::Concat { axis }, operands));
            }
            _ => {}
        }
        let (mut whole, mut start) = (Self::uninitialized(first.device(), first.dtype(), &shape), 0);
        if Self::validate_shape_and_dtype(first.device(), first.dtype(), &shape).is_err() {
            return Ok(whole);
        }
        for chunk in parts.chunks(MAX_FUSED_PARTS) {
            let joined = Self::concat(chunk, axis)?;
            let len = joined.shape()[axis];
            whole.assign(&joined, |whole| Ok(whole.view(AffineIndexMap::range(&shape, axis, start, len))))?;
            start += len;
        }
        Ok(whole)
    }

    /// NumPy's `self[indices[0], indices[1], ...]`: integer arrays that broadcast together index the leading axes, and
    /// the other axes follow theirs. A negative index counts from the end. The indices are known to be in range.
    ///
    /// Fails if the indices do not broadcast, are on another device, or index an empty axis.
    #[track_caller]
    pub fn gather(&self, indices: &[Self]) -> Result<Self> {
        self.build_gather(indices, None)
    }

    /// As [`gather`](Self::gather), for a user's indices: one out of range is an error when a dependent array is read.
    #[track_caller]
    pub fn gather_checked(&self, indices: &[Self]) -> Result<Self> {
        self.build_gather(indices, Some(Location::caller()))
    }

    /// A gather that is checked if there is an `error_location` to report.
    #[track_caller]
    pub(super) fn build_gather(
        &self,
        indices: &[Self],
        error_location: Option<&'static Location<'static>>,
    ) -> Result<Self> {
        let (device, mut shape) = find_common_domain("indexing", indices.iter())?;
        same_device("indexing", self.device(), device)?;
        let (indexed, rest) = self.shape().split_at(indices.len());
        ensure!(
            shape.contains(&0) || !indexed.contains(&0),
            Index,
            "every index is out of range for the empty axis of an array of shape {:?}",
            self.shape()
        );
        shape.extend_from_slice_copy(rest);
        self.evaluate_if_deep();
        let operands = std::iter::once(self).chain(indices).map(Operand::from).collect();
        let mut gather = Self::new(device, self.dtype(), shape, State::Pending(Operation::Gather, operands));
        if let Some(location) = error_location {
            gather.enable_index_checks(location);
        }
        gather.enforce_limits();
        Ok(gather.register_as_part_of(self))
    }

    /// Reduces `axes` with an associative and commutative `function`, leaving each with extent 1.
    #[track_caller]
    pub fn reduce(&self, function: impl Into<Function>, identity: Constant, axes: &[usize]) -> Self {
        let mut shape = self.clone_shape();
        axes.iter().for_each(|&axis| shape[axis] = 1);
        if self.is_empty() || shape.len() > Self::MAX_AXES {
            // A shape that was rejected must not pass for an empty one.
            return Self::full(self.device(), &shape, identity).with_errors_from(self);
        }
        let axes = axes.iter().fold(0, |set, axis| set | 1 << axis);
        let Some(reduce) = simplify(self, Operation::Reduce { function: function.into(), axes }, &shape) else {
            return self.clone();
        };
        Self::pending(self.device(), self.dtype(), shape, reduce, [self.into(), identity.into()].into())
            .register_as_part_of(self)
    }

    /// The inclusive scan along `axis` with an associative `function`. It restarts wherever `heads`, a bool array of the
    /// same shape and device, is true.
    #[track_caller]
    pub fn scan(&self, function: impl Into<Function>, identity: Constant, axis: usize, heads: Option<&Self>) -> Self {
        let Some(scan) = simplify(self, Operation::Scan { function: function.into(), axis }, self.shape()) else {
            return self.clone();
        };
        let operands = [self.into(), identity.into()].into_iter().chain(heads.map(Operand::from)).collect();
        Self::pending(self.device(), self.dtype(), self.clone_shape(), scan, operands)
    }

    #[track_caller]
    fn rearrange(&self, shape: Shape, operation: Operation) -> Self {
        let Some(operation) = simplify(self, operation, &shape) else { return self.clone() };
        self.evaluate_if_deep();
        Self::pending(self.device(), self.dtype(), shape, operation, [self.into()].into()).register_as_part_of(self)
    }

    #[inline]
    fn register_as_part_of(self, source: &Self) -> Self {
        if is_auto_evaluation_enabled() {
            self.register_if_small(source);
        }
        self
    }

    #[track_caller]
    #[inline]
    fn pending(device: &Device, dtype: DType, shape: Shape, operation: Operation, operands: Operands) -> Self {
        let node = Self::new(device, dtype, shape, State::Pending(operation, operands));
        node.enforce_limits();
        node
    }
}

impl Operand {
    /// The array, or the constant as one with no axes.
    #[track_caller]
    pub(crate) fn into_node(self, device: &Device) -> NodeRef {
        match self {
            Self::Node(node) => node,
            Self::Constant(constant) => NodeRef::full(device, &[], constant),
        }
    }
}

/// The device that `arrays` are on, and the shape that they broadcast to.
fn find_common_domain<'a>(
    operation: &str,
    mut arrays: impl Iterator<Item = &'a NodeRef>,
) -> Result<(&'a Device, Shape)> {
    let first = arrays.next().expect("an operation has an array among its operands");
    let mut shape = Shape::from(first.shape());
    for array in arrays {
        same_device(operation, first.device(), array.device())?;
        if array.shape() != &shape[..] {
            shape = broadcast_shapes(&shape, array.shape()).ok_or_else(|| {
                error!(
                    Shape,
                    "{operation}: shapes {shape:?} and {:?} do not broadcast; from the last axis on, extents must be \
                     equal or 1",
                    array.shape()
                )
            })?;
        }
    }
    Ok((first.device(), shape))
}
