//! A plan: the launches and buffers that evaluate any graph of one structure.

use std::cell::Cell;
use std::iter::repeat_n;
use std::panic::Location;
use std::sync::LazyLock;

use smallvec::SmallVec;
use triga_core::{Capabilities, Device, Kernel, Result, ensure};

use crate::ir::{Constant, Size, SizeIndex, SizeProgram};
use crate::kernel::{self, Binding, Patch};
use crate::schedule::fusion_graph::{FusionGraph, NodeKind};
use crate::schedule::program::Program;
use crate::schedule::{BufferLifetimes, TopologicalOrder, find_lifetimes, fusion};

static IS_FUSION_ENABLED: LazyLock<bool> = LazyLock::new(|| {
    let setting = std::env::var("TRIGA_FUSE").unwrap_or_default();
    !matches!(setting.trim().to_lowercase().as_str(), "0" | "false" | "no" | "off")
});

thread_local! {
    static IS_FUSION_SUSPENDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `body` as `TRIGA_FUSE=0` would: what this thread evaluates meanwhile takes a kernel for each operation.
pub fn without_fusion<R>(body: impl FnOnce() -> R) -> R {
    let _guard = super::set_flag_scoped(&IS_FUSION_SUSPENDED);
    body()
}

pub fn is_fusion_enabled() -> bool {
    *IS_FUSION_ENABLED && !IS_FUSION_SUSPENDED.get()
}

/// The launches for the roots of an order. It refers to nodes by their indices in the order, and to sizes by their
/// indices among the outputs of its [`SizeProgram`].
#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The bytes in each temporary buffer.
    pub temporary_sizes: Vec<SizeIndex>,
    /// The nodes whose elements end up in memory, and where.
    pub results: Vec<(usize, Buffer)>,
}

/// Memory that a plan uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffer {
    /// The buffer of a materialized node.
    Input(usize),
    /// One that the plan allocates.
    Temporary(usize),
    IndexLog,
}

/// One launch.
pub struct Step {
    pub name: String,
    /// Empty once the plan is compiled.
    pub source: String,
    pub buffers: Vec<Buffer>,
    pub patches: Vec<Patch>,
    pub workgroups: [SizeIndex; 3],
    /// The minimum number of bytes that it moves through memory.
    pub bytes: SizeIndex,
    /// The last node that it computes.
    pub root: usize,
    pub lifetimes: BufferLifetimes,
    nodes: Vec<usize>,
    immediate_size: usize,
    /// The offset and the width of each size in the immediates.
    parameters: Vec<(usize, usize, SizeIndex)>,
}

impl Step {
    #[inline]
    pub fn encode_immediates(&self, sizes: &SizeProgram, constants: &[Constant]) -> SmallVec<u8, 256> {
        let mut immediates = SmallVec::from_iter(repeat_n(0, self.immediate_size));
        let bytes = &mut immediates[..];
        for &(offset, width, size) in &self.parameters {
            let value = sizes.get(size);
            // A constant length needs no call to `memcpy`.
            match width {
                4 => bytes[offset..][..4].copy_from_slice(&(value as u32).to_le_bytes()),
                _ => bytes[offset..][..8].copy_from_slice(&value.to_le_bytes()),
            }
        }
        for patch in &self.patches {
            let constant = constants[patch.constant].immediate();
            bytes[patch.offset..][..constant.len()].copy_from_slice(constant);
        }
        immediates
    }

    /// The lines of Rust that built its nodes.
    pub fn find_source_locations(&self, order: &TopologicalOrder<'_>) -> Vec<&'static Location<'static>> {
        let mut locations: Vec<_> = self.nodes.iter().map(|&index| order.nodes[index].node.source_location).collect();
        locations.sort_by_key(|location| (location.file(), location.line()));
        locations.dedup_by_key(|location| (location.file(), location.line()));
        locations
    }
}

impl Plan {
    /// Plans `order`, and records how the plan depends on the order's sizes.
    #[cold]
    pub fn record(order: &TopologicalOrder<'_>, capabilities: &Capabilities) -> Result<(Self, SizeProgram)> {
        let (plan, sizes) = SizeProgram::record(|| Self::new(order, capabilities));
        Ok((plan?, sizes))
    }

    fn new(order: &TopologicalOrder<'_>, capabilities: &Capabilities) -> Result<Self> {
        let mut graph = FusionGraph::from_order(order, capabilities);
        let programs = fusion::schedule_programs(&mut graph, is_fusion_enabled())?;

        let mut plan = Self::default();
        let mut assignment: Vec<Option<Buffer>> = Vec::with_capacity(graph.nodes.len());
        for (index, node) in graph.nodes.iter().enumerate() {
            let buffer = match node.kind {
                NodeKind::Input { .. } => Some(Buffer::Input(node.order_index)),
                _ if let Some(owner) = graph.find_buffer_owner(index) => assignment[owner],
                _ if node.is_materialized => Some(plan.add_temporary(node.bytes(), &node.shape, capabilities)?),
                _ => None,
            };
            if let Some(buffer) = buffer.filter(|_| node.is_last_stage && !node.is_input()) {
                plan.results.push((node.order_index, buffer));
            }
            assignment.push(buffer);
        }
        for program in &programs {
            plan.add_steps(program, &graph, &assignment)?;
        }
        let as_temporary = |buffer: &Buffer| if let Buffer::Temporary(index) = *buffer { Some(index) } else { None };
        let uses = plan.steps.iter().map(|step| step.buffers.iter().filter_map(as_temporary));
        let lifetimes = find_lifetimes(plan.temporary_sizes.len(), uses);
        plan.steps.iter_mut().zip(lifetimes).for_each(|(step, lifetimes)| step.lifetimes = lifetimes);
        Ok(plan)
    }

    fn add_temporary(&mut self, bytes: Size, shape: &[Size], capabilities: &Capabilities) -> Result<Buffer> {
        let limit = capabilities.limits.buffer_size;
        ensure!(
            bytes <= limit,
            Limit,
            "an array of shape {shape:?} takes {bytes:?} bytes, over the device's limit of {limit} bytes for a buffer; \
             work on it in parts"
        );
        self.temporary_sizes.push(bytes.export());
        Ok(Buffer::Temporary(self.temporary_sizes.len() - 1))
    }

    fn add_steps(&mut self, program: &Program, graph: &FusionGraph<'_>, assignment: &[Option<Buffer>]) -> Result<()> {
        let sequence = kernel::generate_kernels(program, graph)?;
        let first_scratch = self.temporary_sizes.len();
        self.temporary_sizes.extend(sequence.scratch_sizes.into_iter().map(Size::export));
        let nodes: Vec<usize> = program.nodes.iter().map(|&node| graph.nodes[node].order_index).collect();
        for kernel in sequence.kernels {
            let buffers = kernel.bindings.iter().map(|binding| match *binding {
                Binding::Node(node) => assignment[node].expect("a program binds only stored nodes"),
                Binding::Scratch(scratch) => Buffer::Temporary(first_scratch + scratch),
                Binding::IndexLog => Buffer::IndexLog,
            });
            let parameters = kernel.parameters.iter().map(|size| (size.offset, size.width, size.value.export()));
            self.steps.push(Step {
                name: kernel.name,
                source: kernel.source,
                buffers: buffers.collect(),
                patches: kernel.patches,
                workgroups: kernel.workgroups.map(Size::export),
                bytes: kernel.bytes.export(),
                root: nodes.iter().copied().max().expect("a program computes a node"),
                lifetimes: BufferLifetimes::default(),
                nodes: nodes.clone(),
                immediate_size: kernel.immediate_size,
                parameters: parameters.collect(),
            });
        }
        Ok(())
    }

    /// The kernel of each step.
    pub fn compile(&mut self, device: &Device) -> Result<Vec<Kernel>> {
        self.steps.iter_mut().map(|step| device.library_kernel(&step.name, &std::mem::take(&mut step.source))).collect()
    }

    /// For each temporary, whether a node in it can still be reached once the plan has run.
    pub fn find_kept_buffers(&self, order: &TopologicalOrder<'_>) -> SmallVec<bool, 16> {
        let mut is_kept = SmallVec::from_iter(repeat_n(false, self.temporary_sizes.len()));
        let mut is_reached: SmallVec<bool, 64> = order.nodes.iter().map(|node| node.has_external_refs()).collect();
        order.roots.iter().for_each(|&root| is_reached[root] = true);
        let mut results = self.results.iter().rev().peekable();
        for node in (0..order.nodes.len()).rev() {
            match results.next_if(|(result, _)| *result == node) {
                Some(&(_, Buffer::Temporary(buffer))) => is_kept[buffer] |= is_reached[node],
                None if is_reached[node] => order.operands(node).for_each(|operand| is_reached[operand] = true),
                _ => {}
            }
        }
        is_kept
    }
}
