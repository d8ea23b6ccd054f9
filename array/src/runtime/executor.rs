//! Evaluates graphs: finds each plan, and runs it.

use std::cell::Cell;
use std::iter::repeat_n;

use smallvec::SmallVec;
use triga_core::{Device, ErrorKind, LaunchMetadata, Result};

use super::device_state::{DeviceState, with_device_state};
use super::guard::check_all_indices;
use super::index_log::{self, Gather, IndexLog};
use super::launch::{Launch, Work, allocate};
use super::plan::{Buffer, Plan, is_fusion_enabled};
use super::plan_cache::CachedPlan;
use super::trace::{self, Variable};
use super::{boundary, captured, readers};
use crate::ir::{Constant, DeferredErrors, Flags, GraphLockGuard, NodeRef, SizeProgram, State, Storage};
use crate::schedule::{Extent, TopologicalOrder, create_placeholder_error, find_partly_checked_gathers};

thread_local! {
    /// The number of plans that this thread has made.
    pub static PLAN_COUNT: Cell<u64> = const { Cell::new(0) };
}

/// The gathers whose indices have all been checked ahead of their plan, each with the outcome.
type IndexChecks = Vec<(NodeRef, DeferredErrors)>;

type Results = SmallVec<(NodeRef, Storage), 2>;

/// The outcome of an attempt to evaluate some roots under the lock. All else is done with the lock released.
enum Progress {
    Evaluated { root_count: usize, allocated_bytes: u64 },
    NeedsBoundaries(SmallVec<NodeRef, 2>),
    NeedsKernels(Box<(Box<[u64]>, Plan, SizeProgram)>),
    NeedsIndexCheck(NodeRef),
    NeedsLogSlots,
}

impl NodeRef {
    /// Starts computing arrays of any devices, in kernels that they share where they can.
    pub fn eval_together(nodes: &[&Self]) -> Result<()> {
        for nodes in group_by_device(nodes) {
            Self::request_evaluation(&nodes)?;
            nodes[0].device().queue().start()?;
        }
        Ok(())
    }

    /// Starts computing it, without waiting.
    pub fn eval(&self) -> Result<()> {
        Self::request_evaluation(&[self])?;
        self.device().queue().start()
    }

    /// Evaluates arrays of one device: now, or in a traced function, at this point of each call.
    #[inline]
    pub fn request_evaluation(roots: &[&Self]) -> Result<()> {
        if trace::defer_evaluation(roots) { Ok(()) } else { Self::evaluate(roots) }
    }

    /// Materializes arrays of one device.
    pub fn evaluate(roots: &[&Self]) -> Result<()> {
        match run_plans(roots, Extent::Fused) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory && readers::release_all(roots[0].device()) => {
                run_plans(roots, Extent::Fused)
            }
            outcome => outcome,
        }
    }

    /// Evaluates it to packed storage, without resolving its deferred errors.
    pub fn materialize(&self) -> Result<Storage> {
        Self::evaluate(&[self])?;
        match self.state(&GraphLockGuard::acquire(self.device()).token) {
            State::Materialized(storage) => Ok(storage.clone()),
            // Its borrow has ended meanwhile.
            State::Failed(error) => Err(error.clone()),
            _ => unreachable!("evaluation materializes a node or fails"),
        }
    }
}

pub fn group_by_device<'a>(nodes: &[&'a NodeRef]) -> impl Iterator<Item = SmallVec<&'a NodeRef, 8>> {
    let mut rest = SmallVec::<&NodeRef, 8>::from(nodes);
    std::iter::from_fn(move || {
        let device = rest.first()?.device();
        let group;
        (group, rest) = rest.iter().copied().partition(|node| node.device() == device);
        Some(group)
    })
}

/// Runs plans, and whatever they need first, until all of `roots` are materialized.
pub fn run_plans(mut roots: &[&NodeRef], extent: Extent) -> Result<()> {
    let mut checks = IndexChecks::new();
    while let Some(first) = roots.first() {
        let device = first.device();
        if trace::is_recording() {
            captured::evaluate_captured(roots, extent)?;
        }
        let progress = try_run_plan(&mut GraphLockGuard::acquire(device), roots, extent, &checks)?;
        match progress {
            Progress::Evaluated { root_count, allocated_bytes } => {
                roots = &roots[root_count..];
                readers::release_after_allocation(device, allocated_bytes);
            }
            Progress::NeedsBoundaries(boundaries) => boundary::evaluate_boundaries(boundaries)?,
            Progress::NeedsKernels(planned) => {
                let (key, mut plan, sizes) = *planned;
                let kernels = plan.compile(device)?;
                with_device_state(device, |state| state.plans.insert(key, plan, kernels, sizes));
                PLAN_COUNT.set(PLAN_COUNT.get() + 1);
            }
            Progress::NeedsIndexCheck(gather) => {
                let errors = check_all_indices(&gather)?;
                checks.push((gather, errors));
            }
            Progress::NeedsLogSlots => index_log::read_log(device)?,
        }
    }
    Ok(())
}

/// Evaluates as many of the first roots as fit in one plan, unless something else must be done first.
fn try_run_plan(
    lock: &mut GraphLockGuard<'_>,
    roots: &[&NodeRef],
    extent: Extent,
    checks: &IndexChecks,
) -> Result<Progress> {
    let root_count = roots.iter().take_while(|root| root.state(&lock.token).storage().is_some()).count();
    if root_count > 0 {
        return Ok(Progress::Evaluated { root_count, allocated_bytes: 0 });
    }
    let (device, id) = (lock.device(), lock.state.next_traversal_id());
    let DeviceState { plans, index_log, recording_count, .. } = lock.state.extension();
    if *recording_count > 0 && !trace::is_recording() && roots.iter().any(|root| root.may_depend_on(Flags::ARGUMENT)) {
        return Err(create_placeholder_error());
    }
    let (progress, results) = {
        let mut order = TopologicalOrder::new(extent, id, &lock.token);
        order.traverse(roots)?;
        if !order.boundaries.is_empty() {
            return Ok(Progress::NeedsBoundaries(order.clone_boundaries()));
        }
        order.key.push(is_fusion_enabled().into());
        let Some(cached) = plans.get(&order.key, &order.sizes) else {
            let (plan, sizes) = Plan::record(&order, device.capabilities())?;
            return Ok(Progress::NeedsKernels(Box::new((order.key[..].into(), plan, sizes))));
        };
        if !order.gathers.is_empty() {
            for gather in find_partly_checked_gathers(&order, cached.plan.results.iter().map(|&(index, _)| index)) {
                if !checks.iter().any(|(checked, _)| checked.is(order.nodes[gather].node)) {
                    return Ok(Progress::NeedsIndexCheck(order.nodes[gather].node.clone()));
                }
            }
        }
        let log = match order.binds_index_log.then(|| index_log.reserve(device, order.gathers.len())).transpose()? {
            Some(None) => return Ok(Progress::NeedsLogSlots),
            log => log.flatten(),
        };
        trace::record_inputs(order.nodes.iter().filter_map(|visited| Some((visited.storage()?, visited.node))));
        let errors = propagate_errors(index_log, &mut order, checks);
        let (results, allocated_bytes) = launch_steps(cached, device, &order, log.as_ref(), &errors)?;
        (Progress::Evaluated { root_count: order.roots.len(), allocated_bytes }, results)
    };
    for (node, storage) in results {
        set_materialized(lock, &node, storage);
    }
    Ok(progress)
}

/// Stores the result of its evaluation in a node.
#[inline]
pub fn set_materialized(lock: &mut GraphLockGuard<'_>, node: &NodeRef, storage: Storage) {
    // In a replay, what was computed from foreign memory is computed again.
    let stays_varying = node.may_depend_on(Flags::FOREIGN) && trace::is_recording();
    lock.set_state(node, State::Materialized(storage));
    if stays_varying {
        node.stats.add_flags(Flags::FOREIGN);
    }
}

/// Assigns each checked gather a slot in the index log, and returns each node's errors if there are any.
fn propagate_errors(log: &mut IndexLog, order: &mut TopologicalOrder<'_>, checks: &IndexChecks) -> Vec<DeferredErrors> {
    if order.gathers.is_empty() && !order.nodes.iter().filter_map(|node| node.storage()).any(Storage::has_errors) {
        return Vec::new();
    }
    let inherited = order.nodes.iter().map(|node| node.storage().map(|storage| storage.errors.refresh()));
    let mut errors: Vec<DeferredErrors> = inherited.map(Option::unwrap_or_default).collect();
    for (index, constant) in order.gathers.clone() {
        let slot;
        (slot, errors[index]) = log.add_gather(Gather::new(order, index));
        order.constants[constant] = Constant::from_element(slot);
        if let Some((_, checked)) = checks.iter().find(|(gather, _)| gather.is(order.nodes[index].node)) {
            errors[index] = log.join(&errors[index], checked);
        }
    }
    for index in 0..order.nodes.len() {
        for operand in order.operands(index) {
            errors[index] = log.join(&errors[index], &errors[operand]);
        }
    }
    errors
}

/// Launches every step. Gives the nodes that now have memory, and the bytes that were allocated.
fn launch_steps(
    CachedPlan { plan, kernels, sizes, .. }: &CachedPlan,
    device: &Device,
    order: &TopologicalOrder<'_>,
    log: Option<&Storage>,
    errors: &[DeferredErrors],
) -> Result<(Results, u64)> {
    let is_kept = if plan.steps.len() > 1 { plan.find_kept_buffers(order) } else { SmallVec::new() };
    let mut temporaries: SmallVec<Option<Storage>, 4> = repeat_n(None, plan.temporary_sizes.len()).collect();
    let mut allocated_bytes = 0;
    for (step, kernel) in plan.steps.iter().zip(kernels) {
        for &buffer in &step.lifetimes.allocates {
            let bytes = sizes.get(plan.temporary_sizes[buffer]) as u64;
            temporaries[buffer] = Some(allocate(device, bytes)?);
            allocated_bytes += bytes;
        }
        {
            let immediates = step.encode_immediates(sizes, &order.constants);
            let find = |&buffer| find_storage(buffer, order, &temporaries, log).expect("a step's buffers are live");
            let buffers: SmallVec<&Storage, 16> = step.buffers.iter().map(find).collect();
            let workgroups = step.workgroups.map(|count| sizes.get(count) as u32);
            let launch = Launch {
                work: Work::Kernel { kernel, immediates: &immediates, workgroups },
                buffers: &buffers,
                origin: &|| LaunchMetadata {
                    bytes: sizes.get(step.bytes) as u64,
                    lines: step.find_source_locations(order),
                    scope: order.nodes[step.root].node.scope,
                },
                variables: &|| step.patches.iter().filter_map(|patch| Variable::from_patch(patch, order)).collect(),
            };
            // SAFETY: the planner derives every offset from the nodes' shapes, and writes only to new memory or to the
            // target of an update, which nothing else reads.
            unsafe { launch.submit(device)? };
        }
        for &buffer in &step.lifetimes.releases {
            if is_kept.get(buffer) == Some(&false) {
                temporaries[buffer] = None;
            }
        }
    }

    let mut results = Results::new();
    for &(index, buffer) in &plan.results {
        // No step writes an empty array.
        if let Buffer::Temporary(empty) = buffer
            && sizes.get(plan.temporary_sizes[empty]) == 0
        {
            temporaries[empty] = Some(allocate(device, 0)?);
        }
        if let Some(storage) = find_storage(buffer, order, &temporaries, log) {
            let errors = errors.get(index).cloned().unwrap_or_default();
            results.push((order.nodes[index].node.clone(), storage.clone().with_errors(errors)));
        }
    }
    for visited in &order.nodes {
        visited.shared.used.set(true);
    }
    Ok((results, allocated_bytes))
}

fn find_storage<'a>(
    buffer: Buffer,
    order: &'a TopologicalOrder<'_>,
    temporaries: &'a [Option<Storage>],
    log: Option<&'a Storage>,
) -> Option<&'a Storage> {
    match buffer {
        Buffer::Input(index) => order.nodes[index].storage(),
        Buffer::Temporary(index) => temporaries[index].as_ref(),
        Buffer::IndexLog => log,
    }
}
