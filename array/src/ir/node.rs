//! The graph's nodes, and the handles that share them.

use std::cell::Cell;
use std::ops::Deref;
use std::panic::Location;

use triga_core::{DType, Device, Error, Result, Scope, ensure, error};

use super::lock::Guarded;
use super::node_rc::{NodeRc, WeakNodeRc};
use super::stats::PendingGraphStats;
use super::{Flags, LockToken, Shape, Shared, State, Storage, element_count};

/// An immutable array, materialized or still to be computed. Clones share it.
#[derive(Clone)]
pub struct NodeRef(NodeRc);

/// A handle that keeps neither a node nor its operands alive.
pub struct WeakNodeRef(WeakNodeRc);

/// A graph node, referenced through [`NodeRef`].
pub struct Node {
    dtype: DType,
    shape: Shape,
    len: usize,
    /// Whether it is a gather whose indices may be out of range.
    pub checks_indices: bool,
    pub source_location: &'static Location<'static>,
    pub scope: Scope,
    pub stats: PendingGraphStats,
    pub(super) shared: Guarded<Shared>,
}

impl Node {
    pub fn device(&self) -> &Device {
        self.shared.device()
    }

    #[inline]
    pub fn shared<'a>(&'a self, token: &'a LockToken<'_>) -> &'a Shared {
        self.shared.get(token)
    }

    #[inline]
    pub fn state<'a>(&'a self, token: &'a LockToken<'_>) -> &'a State {
        &self.shared(token).state
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// A copy of its shape, made without a call to `memcpy` where that is short.
    #[inline]
    pub fn clone_shape(&self) -> Shape {
        match self.shape[..] {
            [a] => Shape::inline([a]),
            [a, b] => Shape::inline([a, b]),
            _ => self.shape.clone(),
        }
    }

    /// The number of its elements.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The bytes that it takes when it is materialized.
    pub fn bytes(&self) -> u64 {
        (self.len * self.dtype.size()) as u64
    }
}

impl Deref for NodeRef {
    type Target = Node;

    #[inline]
    fn deref(&self) -> &Node {
        &self.0
    }
}

impl NodeRef {
    pub const MAX_AXES: usize = 64;

    /// An array of elements that are already on the device, packed in row-major order.
    #[track_caller]
    pub fn from_storage(device: &Device, dtype: DType, shape: &[usize], storage: Storage) -> Self {
        Self::new(device, dtype, Shape::from(shape), State::Materialized(storage))
    }

    /// An array that could not be made. Whatever depends on it reports `error` when it is evaluated.
    #[track_caller]
    pub fn failed(device: &Device, dtype: DType, shape: &[usize], error: Error) -> Self {
        Self::new(device, dtype, Shape::from(shape), State::Failed(error))
    }

    /// Checks that an array of this type and shape can exist on `device`, and gives the number of its elements.
    pub fn validate_shape_and_dtype(device: &Device, dtype: DType, shape: &[usize]) -> Result<usize> {
        if shape.len() > Self::MAX_AXES {
            return Err(error!(Limit, "an array has at most {} axes, not {}", Self::MAX_AXES, shape.len()));
        }
        if !device.capabilities().supports(dtype) {
            return Err(error!(Unsupported, "{device} cannot compute in {dtype}; use a 32-bit type or another device"));
        }
        element_count(shape)
    }

    /// A node in `state`, or a failed one if its type or shape is not valid.
    #[track_caller]
    pub fn new(device: &Device, dtype: DType, shape: Shape, state: State) -> Self {
        let (len, state) = match Self::validate_shape_and_dtype(device, dtype, &shape) {
            Ok(len) => (len, state),
            Err(error) => (element_count(&shape).unwrap_or(0), State::Failed(error)),
        };
        Self::new_unvalidated(device.clone(), dtype, shape, len, state)
    }

    /// A node whose type and shape are known to be valid.
    #[track_caller]
    #[inline(always)]
    pub fn new_unvalidated(device: Device, dtype: DType, shape: Shape, len: usize, state: State) -> Self {
        let (source_location, scope, stats) =
            (Location::caller(), Scope::current(), PendingGraphStats::new(&state, len));
        Self(NodeRc::new(
            #[inline(always)]
            || Node {
                dtype,
                shape,
                len,
                checks_indices: false,
                source_location,
                scope,
                stats,
                shared: Guarded::new(device, Shared { state, used: Cell::new(false), visit: Cell::new((0, 0)) }),
            },
        ))
    }

    /// A new node with this one's type, shape, source location and scope.
    pub fn with_state(&self, state: impl Into<State>) -> Self {
        let mut node =
            Self::new_unvalidated(self.device().clone(), self.dtype, self.clone_shape(), self.len, state.into());
        node.copy_origin(self);
        if self.checks_indices {
            node.enable_index_checks(self.source_location);
        }
        node
    }

    /// Copies the source location and the scope of `other` to this new node.
    pub fn copy_origin(&mut self, other: &Node) {
        let node = self.0.get_mut().expect("the node is new");
        (node.source_location, node.scope) = (other.source_location, other.scope);
    }

    /// Makes this new gather report an index that is out of range as an error at `source_location`.
    pub fn enable_index_checks(&mut self, source_location: &'static Location<'static>) {
        let node = self.0.get_mut().expect("the node is new");
        (node.checks_indices, node.source_location) = (true, source_location);
        node.stats.add_flags(Flags::ERRORS);
    }

    /// Whether two handles share a node.
    pub fn is(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    /// The number of handles and edges that lead to the node.
    pub fn ref_count(&self) -> usize {
        self.0.strong_count()
    }

    pub fn downgrade(&self) -> WeakNodeRef {
        WeakNodeRef(self.0.downgrade())
    }
}

impl WeakNodeRef {
    pub fn upgrade(&self) -> Option<NodeRef> {
        self.0.upgrade().map(NodeRef)
    }

    pub fn is_dropped(&self) -> bool {
        self.0.is_dropped()
    }
}

/// Checks that two arrays can be operands of `operation`.
pub fn same_device(operation: &str, a: &Device, b: &Device) -> Result<()> {
    ensure!(
        a == b,
        Argument,
        "{operation}: one array is on device {}, {a}, and another on device {}, {b}; move one with `to_device`",
        a.id(),
        b.id()
    );
    Ok(())
}
