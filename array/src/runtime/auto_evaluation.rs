//! Keeps laziness bounded: a graph that grows too deep, too large or too heavy is evaluated as it is built.
//!
//! The rules look only at the graph's structure, so a loop is always evaluated at the same operations, and needs a fixed
//! set of kernels. They also bound the depth of every recursion over a graph, dropping it included.

use std::cell::Cell;

use triga_core::{Error, ErrorKind, Result};

use super::boundary::evaluate_boundaries;
use super::executor::PLAN_COUNT;
use super::{set_flag_scoped, trace};
use crate::ir::{Barrier, DeferredErrors, Flags, GraphLockGuard, NodeRef, Operation, State};
use crate::schedule::{Extent, TopologicalOrder, inspect};

const MAX_DEPTH: u32 = 96;
/// The most paths through a graph before its nodes are counted, and the most nodes that the count may find.
const MAX_PATHS: u32 = 1024;
const MAX_NODES: usize = 256;
const MAX_RETAINED_BYTES: u64 = 64 << 20;

thread_local! {
    static IS_DISABLED: Cell<bool> = const { Cell::new(false) };
    static DEPTH_LIMIT: Cell<DepthLimit> = const { Cell::new(DepthLimit::INITIAL) };
}

/// The depth at which this thread's graphs are evaluated automatically.
///
/// A loop that never repeats would compile a kernel per evaluation. Shallow graphs have few structures, so the
/// limit is halved while evaluations miss the plan cache, and doubled again, with backoff, while they hit.
#[derive(Clone, Copy)]
struct DepthLimit {
    depth: u32,
    /// Rises with each evaluation that needs a new plan, and falls with each that does not.
    miss_score: u32,
    hit_count: u32,
    hits_to_double: u32,
}

impl DepthLimit {
    const INITIAL: Self = Self { depth: MAX_DEPTH, miss_score: 0, hit_count: 0, hits_to_double: 64 };
    const MIN_DEPTH: u32 = 3;
    const MAX_MISS_SCORE: u32 = 24;

    fn record_evaluation(mut self, is_miss: bool) -> Self {
        if is_miss {
            (self.miss_score, self.hit_count) = (self.miss_score + 1, 0);
        } else {
            (self.miss_score, self.hit_count) = (self.miss_score.saturating_sub(1), self.hit_count.saturating_add(1));
        }
        if self.miss_score >= Self::MAX_MISS_SCORE && self.depth > Self::MIN_DEPTH {
            (self.depth, self.miss_score) = (self.depth / 2, 0);
            self.hits_to_double = self.hits_to_double.saturating_mul(2);
        } else if self.hit_count >= self.hits_to_double && self.depth < MAX_DEPTH {
            (self.depth, self.hit_count) = (self.depth * 2, 0);
        }
        self
    }
}

/// Until the result is dropped, this thread's new nodes are not evaluated automatically.
pub fn disable_auto_evaluation() -> impl Drop {
    set_flag_scoped(&IS_DISABLED)
}

pub fn is_auto_evaluation_enabled() -> bool {
    !IS_DISABLED.get()
}

/// Whether the same evaluation may succeed later.
fn is_transient(error: &Error) -> bool {
    use ErrorKind::{Argument, Check, Compile, DeviceLost, Limit, Unsupported};
    !matches!(error.kind(), Argument | Check | Compile | DeviceLost | Limit | Unsupported)
}

impl NodeRef {
    /// Evaluates this new node if its graph exceeds a limit.
    #[inline]
    pub(super) fn enforce_limits(&self) {
        let (stats, max_depth) = (&self.stats, DEPTH_LIMIT.get().depth);
        if stats.depth() > max_depth {
            self.force_evaluation(max_depth / 2);
        } else if stats.path_count() > MAX_PATHS || stats.retained_bytes() > self.max_retained_bytes() {
            self.force_evaluation(max_depth);
        }
    }

    /// Evaluates early before a view: a stencil's or a gather's source is materialized anyway, so a loop
    /// is evaluated between its steps.
    pub(super) fn evaluate_if_deep(&self) {
        if self.stats.depth() > MAX_DEPTH / 2 && !self.is_broadcast_expansion() {
            self.force_evaluation(MAX_DEPTH / 2);
        }
    }

    /// Fusion is meant to keep a few arrays alive for one result.
    fn max_retained_bytes(&self) -> u64 {
        MAX_RETAINED_BYTES.max(self.bytes().saturating_mul(4))
    }

    #[cold]
    fn force_evaluation(&self, max_depth: u32) {
        if IS_DISABLED.get() {
            return;
        }
        let Some(sources) = self.recompute_stats(max_depth) else { return };
        if self.is_broadcast_expansion() && !sources.is_empty() {
            // An error here recurs in `recompute_stats`, or below.
            let _ = Self::request_evaluation(&sources.iter().collect::<Vec<_>>());
            if self.recompute_stats(max_depth).is_none() {
                return;
            }
        }
        // A graph with a boundary takes several plans, and a lower limit would not make those repeat.
        let is_measured = !self.may_depend_on(Flags::BOUNDARY) && !trace::is_tracing();
        let plan_count = PLAN_COUNT.get();
        self.evaluate_or_postpone();
        if is_measured {
            DEPTH_LIMIT.set(DEPTH_LIMIT.get().record_evaluation(PLAN_COUNT.get() > plan_count));
        }
    }

    /// Replaces the estimates by exact values. If those still exceed a limit, returns the nearest pending nodes that are
    /// not broadcast expansions.
    fn recompute_stats(&self, max_depth: u32) -> Option<Vec<Self>> {
        let recounted = inspect(&[self], Extent::Whole, |order| {
            let is_external = find_external_nodes(order);
            let mut depths = Vec::with_capacity(order.nodes.len());
            let (mut pending_count, mut retained_bytes, mut exclusive_bytes) = (0, 0, 0);
            for (index, visited) in order.nodes.iter().enumerate() {
                if visited.as_pending().is_some() {
                    pending_count += 1;
                    depths.push(1 + order.operands(index).map(|operand| depths[operand]).max().unwrap_or(0));
                    continue;
                }
                depths.push(0);
                if visited.storage().is_some() {
                    retained_bytes += visited.node.bytes();
                    exclusive_bytes += if is_external[index] { 0 } else { visited.node.bytes() };
                }
            }
            let depth = depths[depths.len() - 1];
            self.stats.set(depth, pending_count as u32, retained_bytes);
            let fits = depth <= max_depth && pending_count <= MAX_NODES && exclusive_bytes <= self.max_retained_bytes();
            (!fits).then(|| find_compact_sources(order, &depths))
        });
        recounted.unwrap_or(Some(Vec::new()))
    }

    /// Evaluates it on the runtime's own initiative. If that fails for a transient reason, no element is lost.
    pub(super) fn evaluate_or_postpone(&self) {
        let postponed_count = if self.may_depend_on(Flags::POSTPONED) { self.count_postponed() } else { 0 };
        // Each attempt goes down the whole chain of barriers, so attempts get rarer as it grows.
        let outcome = (postponed_count + 1).is_power_of_two().then(|| Self::request_evaluation(&[self]));
        let error = match outcome {
            Some(Ok(())) => return,
            outcome => outcome.and_then(Result::err).filter(|error| !is_transient(error)),
        };
        let find_poison =
            |order: &TopologicalOrder<'_>| order.nodes.iter().find_map(|visited| visited.storage()?.memory().failure());
        match error.or_else(|| inspect(&[self], Extent::Whole, find_poison).unwrap_or_else(Some)) {
            None => drop(self.insert_barrier(postponed_count + 1)),
            Some(error) => {
                let mut lock = GraphLockGuard::acquire(self.device());
                if let State::Pending(..) | State::Barrier(_) = self.state(&lock.token) {
                    lock.set_state(self, State::Failed(error));
                }
            }
        }
    }

    fn count_postponed(&self) -> u32 {
        let count = inspect(&[self], Extent::Whole, |order| {
            let counts = order.boundaries.iter().filter_map(|&index| match &order.nodes[index].shared.state {
                State::Barrier(barrier) => Some(barrier.postponed_count),
                _ => None,
            });
            counts.max()
        });
        count.ok().flatten().unwrap_or(0)
    }

    /// Retries an evaluation that was postponed while this array was built, so that the caller hears of a shortage of
    /// memory at once.
    #[inline]
    pub fn retry_postponed(&self) -> Result<()> {
        if !self.may_depend_on(Flags::POSTPONED) || trace::is_tracing() {
            return Ok(());
        }
        evaluate_boundaries(inspect(&[self], Extent::Whole, |order| order.clone_boundaries())?)
    }

    /// The same elements, of which the next read reports `error` as the cause of an update that did not happen.
    pub fn with_skipped_update(&self, error: Error) -> Self {
        let mut barrier = Barrier::new(self.clone());
        barrier.errors = DeferredErrors::from_skipped_update(error);
        self.with_state(barrier)
    }
}

/// For each node, whether it would outlive the order's root: something else refers to it, or to a view of it.
fn find_external_nodes(order: &TopologicalOrder<'_>) -> Vec<bool> {
    let mut is_external: Vec<bool> = order.nodes.iter().map(|visited| visited.has_external_refs()).collect();
    for (index, visited) in order.nodes.iter().enumerate().rev() {
        if is_external[index] && matches!(visited.as_pending(), Some((Operation::View(_) | Operation::Reshape, _))) {
            order.operands(index).for_each(|source| is_external[source] = true);
        }
    }
    is_external
}

/// The pending nodes nearest to the order's root that are not broadcast expansions.
fn find_compact_sources(order: &TopologicalOrder<'_>, depths: &[u32]) -> Vec<NodeRef> {
    let (mut is_reached, mut sources) = (vec![false; order.nodes.len()], Vec::new());
    for (index, visited) in order.nodes.iter().enumerate().rev() {
        if index == order.roots[0] || is_reached[index] && visited.node.is_broadcast_expansion() {
            order.operands(index).for_each(|operand| is_reached[operand] = true);
        } else if is_reached[index] && depths[index] > 1 {
            sources.push(visited.node.clone());
        }
    }
    sources
}
