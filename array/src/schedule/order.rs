//! One traversal of a graph, which numbers its nodes and encodes the key of its plan.

use smallvec::SmallVec;
use triga_core::{Result, error};

use crate::ir::{
    Constant, GraphLockGuard, LockToken, NodeRef, Operand, Operands, Operation, Shared, Size, State, Storage,
    UNUSED_SLOT,
};

/// Roots join an order until it has this many nodes, which bounds the size of a plan.
const MAX_NODES: usize = 512;

/// How far a traversal goes. It always stops at materialized nodes and at barriers.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// To the [boundaries](State::is_boundary): the nodes that one plan can compute.
    Fused,
    /// The same, starting behind its one root, which is an update.
    Update,
    /// Through primitives and updates, and to the arguments of a traced function.
    Whole,
}

/// The nodes that some roots depend on, operands first.
pub struct TopologicalOrder<'a> {
    pub nodes: SmallVec<Visited<'a>, 32>,
    /// The indices of the first roots; any others are left for another order.
    pub roots: SmallVec<usize, 4>,
    /// Every constant operand in the order of the nodes. A gather has one more, for its slot in the index log.
    pub constants: SmallVec<Constant, 16>,
    /// Each checked gather's index, and that of its slot among the constants.
    pub gathers: SmallVec<(usize, usize), 2>,
    /// Whether there is a gather, checked or not.
    pub binds_index_log: bool,
    /// The indices of the boundaries at which it stopped. No plan can run while there is one.
    pub boundaries: SmallVec<usize, 2>,
    /// The structure of the graph, which leaves out the values of sizes and constants.
    pub key: SmallVec<u64, 96>,
    /// The extents, offsets and steps from which all other sizes follow.
    pub sizes: SmallVec<i64, 32>,
    id: u64,
    extent: Extent,
    token: &'a LockToken<'a>,
}

/// A node in an order.
pub struct Visited<'a> {
    pub node: &'a NodeRef,
    pub shared: &'a Shared,
    /// Whether the traversal went on to its operands.
    is_expanded: bool,
    edge_count: u32,
    /// The end of its sizes in those of the order.
    sizes_end: u32,
}

impl<'a> Visited<'a> {
    pub fn storage(&self) -> Option<&'a Storage> {
        self.shared.state.storage()
    }

    /// Its operation and operands, unless it is an input of the order.
    pub fn as_pending(&self) -> Option<(&'a Operation, &'a Operands)> {
        match &self.shared.state {
            State::Pending(operation, operands) if self.is_expanded => Some((operation, operands)),
            _ => None,
        }
    }

    pub fn is_foreign(&self) -> bool {
        self.storage().is_some_and(|storage| storage.memory().is_foreign())
    }

    /// Whether anything but the order's own nodes refers to it.
    pub fn has_external_refs(&self) -> bool {
        self.node.ref_count() > self.edge_count as usize
    }
}

impl<'a> TopologicalOrder<'a> {
    /// An empty order. `id` comes from the state that `token`'s lock guards.
    #[inline(always)]
    pub fn new(extent: Extent, id: u64, token: &'a LockToken<'a>) -> Self {
        Self {
            nodes: SmallVec::new(),
            roots: SmallVec::new(),
            constants: SmallVec::new(),
            gathers: SmallVec::new(),
            binds_index_log: false,
            boundaries: SmallVec::new(),
            key: SmallVec::new(),
            sizes: SmallVec::new(),
            id,
            extent,
            token,
        }
    }

    /// Fills it in place, since it is too large to move cheaply. Fails with the error of any failed node on the way.
    pub fn traverse(&mut self, roots: &[&'a NodeRef]) -> Result<()> {
        for root in roots {
            if self.nodes.len() > MAX_NODES {
                break;
            }
            let root = self.visit(root, self.extent != Extent::Fused)?;
            self.roots.push(root);
        }
        self.key.extend(self.roots.iter().map(|&root| root as u64));
        self.key.push(self.roots.len() as u64);
        Ok(())
    }

    /// The index of one of its nodes.
    pub fn index_of(&self, node: &NodeRef) -> usize {
        node.shared(self.token).visit.get().1 as usize
    }

    /// The indices of a node's operands.
    pub fn operands(&self, index: usize) -> impl Iterator<Item = usize> {
        let operands = self.nodes[index].as_pending().map_or(&[][..], |(_, operands)| operands);
        operands.iter().filter_map(Operand::node).map(|operand| self.index_of(operand))
    }

    /// The sizes that a node adds, as inputs of the plan.
    ///
    /// They are the shape of an input, of `Indices`, of a reshape and of a map of one constant; the shape, the offsets and
    /// the steps of a view; and the offset of a roll. Other nodes add none.
    pub fn get_sizes(&self, index: usize) -> impl Iterator<Item = Size> {
        let start = index.checked_sub(1).map_or(0, |previous| self.nodes[previous].sizes_end);
        (start as usize..self.nodes[index].sizes_end as usize).map(|input| Size::input(input, self.sizes[input]))
    }

    pub fn clone_boundaries(&self) -> SmallVec<NodeRef, 2> {
        self.boundaries.iter().map(|&index| self.nodes[index].node.clone()).collect()
    }

    fn visit(&mut self, node: &'a NodeRef, expands_boundary: bool) -> Result<usize> {
        let shared = node.shared(self.token);
        let (last_id, index) = shared.visit.get();
        if last_id == self.id {
            return Ok(index as usize);
        }
        let header = |tag: u64, detail: u64| tag | (node.dtype() as u64) << 8 | detail << 16;
        let mut is_expanded = false;
        match &shared.state {
            State::Pending(operation, operands) if expands_boundary || !operation.is_boundary() => {
                for operand in operands.iter().filter_map(Operand::node) {
                    let operand = self.visit(operand, self.extent == Extent::Whole)?;
                    self.nodes[operand].edge_count += 1;
                }
                self.key.push(header(get_tag(operation), (operands.len() as u64) << 1 | u64::from(shared.used.get())));
                self.encode_operands(operands);
                self.encode_operation(node, operation, operands);
                is_expanded = true;
            }
            State::Materialized(storage) => {
                self.key.push(header(0, storage.memory().is_foreign().into()));
                self.encode_sizes(node.shape());
            }
            State::Pending(..) | State::Barrier(_) => {
                self.boundaries.push(self.nodes.len());
                self.encode_sizes(node.shape());
            }
            State::Placeholder if self.extent == Extent::Whole => {}
            State::Placeholder => return Err(create_placeholder_error()),
            State::Failed(error) => return Err(error.clone()),
        }
        shared.visit.set((self.id, self.nodes.len() as u32));
        self.nodes.push(Visited { node, shared, is_expanded, edge_count: 0, sizes_end: self.sizes.len() as u32 });
        Ok(self.nodes.len() - 1)
    }

    #[inline(always)]
    fn encode_operands(&mut self, operands: &[Operand]) {
        for operand in operands {
            let word = match operand {
                Operand::Node(node) => self.index_of(node) as u64,
                Operand::Constant(constant) => {
                    self.constants.push(*constant);
                    u64::MAX - constant.dtype() as u64
                }
            };
            self.key.push(word);
        }
    }

    #[inline(always)]
    fn encode_operation(&mut self, node: &NodeRef, operation: &Operation, operands: &[Operand]) {
        match operation {
            Operation::Map(function) => {
                self.key.push(function.key());
                if let [Operand::Constant(_)] = operands {
                    self.encode_sizes(node.shape());
                }
            }
            Operation::Indices | Operation::Reshape => self.encode_sizes(node.shape()),
            Operation::View(map) => {
                self.encode_sizes(&map.shape);
                self.encode_sizes(&map.starts);
                self.key.push(map.axis_strides.len() as u64);
                for stride in &map.axis_strides {
                    self.key.push((stride.view_axis << 8 | stride.source_axis) as u64);
                    self.sizes.push(stride.step as i64);
                }
            }
            Operation::Roll { axis, offset } => {
                self.key.push(*axis as u64);
                self.sizes.push(*offset as i64);
            }
            Operation::Concat { axis } => self.key.push(*axis as u64),
            Operation::Gather => {
                if node.checks_indices {
                    self.gathers.push((self.nodes.len(), self.constants.len()));
                }
                self.binds_index_log = true;
                self.constants.push(Constant::from_element(UNUSED_SLOT));
            }
            Operation::Reduce { function, axes } => self.key.extend([function.key(), *axes]),
            Operation::Scan { function, axis } => self.key.extend([function.key(), *axis as u64]),
            Operation::Write(atomic) => self.key.push(atomic.map_or(0, |atomic| 1 + atomic as u64)),
            Operation::Primitive(_) | Operation::SecondaryOutput => {}
        }
    }

    fn encode_sizes(&mut self, sizes: &[usize]) {
        self.key.push(sizes.len() as u64);
        for &size in sizes {
            self.sizes.push(size as i64);
        }
    }
}

/// Calls `inspector` on the graph behind `roots`, which are of one device, under that device's lock.
pub fn inspect<R>(roots: &[&NodeRef], extent: Extent, inspector: impl FnOnce(&TopologicalOrder<'_>) -> R) -> Result<R> {
    let mut lock = GraphLockGuard::acquire(roots[0].device());
    let mut order = TopologicalOrder::new(extent, lock.state.next_traversal_id(), &lock.token);
    order.traverse(roots).map(|()| inspector(&order))
}

/// The thread that traces a function never evaluates its arguments, so it is another that has met one.
pub fn create_placeholder_error() -> triga_core::Error {
    error!(
        Argument,
        "the arrays of a compiled function have no elements until it returns, so it cannot explain them, or have \
         another thread evaluate them; do that outside `compile`"
    )
}

fn get_tag(operation: &Operation) -> u64 {
    match operation {
        Operation::Map(_) => 1,
        Operation::Indices => 2,
        Operation::View(_) => 3,
        Operation::Reshape => 4,
        Operation::Roll { .. } => 5,
        Operation::Concat { .. } => 6,
        Operation::Gather => 7,
        Operation::Reduce { .. } => 8,
        Operation::Scan { .. } => 9,
        Operation::Write(_) => 10,
        Operation::Primitive(_) | Operation::SecondaryOutput => 11,
    }
}
