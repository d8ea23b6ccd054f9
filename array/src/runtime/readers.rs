//! Pending results that are cheaper to evaluate than what they read is to keep or to copy.
//!
//! Edges point only from a node to its operands. So each device also lists, weakly, the results that are much smaller
//! than their source, and the primitives and updates, which take a launch of their own in any case.

use std::cell::Cell;
use std::collections::VecDeque;

use smallvec::SmallVec;
use triga_core::Device;
use triga_core::fork::ExtensionLock;

use super::boundary::{Boundary, NodeList};
use super::update::UpdateParts;
use super::{set_flag_scoped, trace};
use crate::ir::{GraphLockGuard, NodeRef, Operation, WeakNodeRef};
use crate::schedule::{Extent, TopologicalOrder, inspect};

/// Keeping or copying a smaller buffer than this costs about as much as a launch.
const MIN_SOURCE_BYTES: u64 = 64 << 10;
/// A result is small if its source is at least this many times as large.
const MIN_SHRINK_FACTOR: u64 = 4;
/// A reader whose source is still in use after this many allocations is checked less often.
const MAX_YOUNG_AGE: u32 = 4;
/// The old readers that each allocation checks.
const OLD_CHECKS: usize = 4;
/// An update searches this many readers, and one more for each `BYTES_PER_SEARCHED_READER` that a copy would move.
const MIN_SEARCHED_READERS: usize = 16;
const BYTES_PER_SEARCHED_READER: u64 = 64 << 10;

thread_local! {
    static IS_RELEASING: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
struct Readers {
    /// Each with the number of allocations that it has outlived, the newest last.
    young: Vec<(WeakNodeRef, u32)>,
    old: VecDeque<WeakNodeRef>,
    /// The length of `young` at which it is next pruned.
    prune_at: usize,
}

fn get_readers(device: &Device) -> &ExtensionLock<Readers> {
    device.extension()
}

/// The node, if it is alive and has not been evaluated.
fn upgrade_pending(reader: &WeakNodeRef) -> Option<NodeRef> {
    reader.upgrade().filter(|node| node.stats.depth() > 0)
}

impl NodeRef {
    /// Lists this new node if it is much smaller than `source`, and keeps a large buffer alive.
    #[inline]
    pub(super) fn register_if_small(&self, source: &Self) {
        let source_bytes = self.stats.retained_bytes().min(source.bytes());
        if source_bytes >= MIN_SOURCE_BYTES && self.bytes() <= source_bytes / MIN_SHRINK_FACTOR {
            self.register_reader();
        }
    }

    pub(super) fn register_reader(&self) {
        let readers = &mut *get_readers(self.device()).lock();
        while readers.young.pop_if(|(reader, _)| reader.is_dropped()).is_some() {}
        if readers.young.len() >= readers.prune_at {
            readers.young.retain(|(reader, _)| !reader.is_dropped());
            readers.old.retain(|reader| !reader.is_dropped());
            readers.prune_at = 2 * readers.young.len() + readers.old.len() + 64;
        }
        readers.young.push((self.downgrade(), 0));
    }
}

/// The newest `count` readers that are still pending, the newest first.
fn list_readers(device: &Device, count: usize) -> Vec<NodeRef> {
    let alive: Vec<NodeRef> = {
        let readers = get_readers(device).lock();
        let all = readers.young.iter().rev().map(|(reader, _)| reader).chain(readers.old.iter().rev());
        all.filter_map(WeakNodeRef::upgrade).take(count).collect()
    };
    // Dropping a node may run foreign code, so it is done without the lock.
    alive.into_iter().filter(|node| node.stats.depth() > 0).collect()
}

/// Evaluates the listed readers of `source`, which is materialized, unless that moves more memory than copying it.
pub fn evaluate_readers_of(source: &NodeRef) {
    if trace::is_tracing() {
        return;
    }
    let count = MIN_SEARCHED_READERS + (source.bytes() / BYTES_PER_SEARCHED_READER) as usize;
    let (mut roots, mut small_bytes) = (Vec::new(), 0);
    for reader in list_readers(source.device(), count) {
        let (candidates, is_small) = match Boundary::from_node(&reader) {
            None => ([reader.clone()].into(), true),
            Some(Boundary::Update) => {
                let lock = GraphLockGuard::acquire(source.device());
                let inputs = UpdateParts::from_node(&reader, &lock.token).map(|parts| parts.inputs).unwrap_or_default();
                (inputs.into_iter().cloned().collect(), false)
            }
            Some(boundary) => (NodeList::from(boundary.inputs()), false),
        };
        let reads_source = |order: &TopologicalOrder<'_>| {
            // Behind a boundary there may be the update that is waiting for this.
            order.boundaries.is_empty().then(|| order.nodes.iter().any(|visited| visited.node.is(source)))
        };
        let outcomes: Option<SmallVec<bool, 4>> =
            candidates.iter().map(|candidate| inspect(&[candidate], Extent::Fused, reads_source).ok()?).collect();
        let Some(outcomes) = outcomes.filter(|outcomes| outcomes.contains(&true)) else { continue };
        if let Some(Boundary::Update) = Boundary::from_node(&reader) {
            roots.extend(candidates.into_iter().zip(outcomes).filter(|(_, reads)| *reads).map(|(input, _)| input));
        } else {
            small_bytes += if is_small { reader.bytes() } else { 0 };
            roots.push(reader);
        }
    }
    if small_bytes <= source.bytes() {
        // A reader that fails stays pending, and reports that when it is read.
        roots.iter().for_each(|root| drop(NodeRef::evaluate(&[root])));
    }
}

/// After `bytes` have been allocated, evaluates the readers that alone keep a large buffer alive.
#[inline]
pub fn release_after_allocation(device: &Device, bytes: u64) {
    if bytes >= MIN_SOURCE_BYTES {
        release_due_readers(device);
    }
}

fn release_due_readers(device: &Device) {
    if IS_RELEASING.get() || trace::is_tracing() || trace::is_recording() {
        return;
    }
    let mut due = {
        let readers = &mut *get_readers(device).lock();
        let old_count = readers.old.len().min(OLD_CHECKS);
        let mut due = std::mem::take(&mut readers.young);
        due.extend(readers.old.drain(..old_count).map(|reader| (reader, MAX_YOUNG_AGE)));
        due
    };
    if due.is_empty() {
        return;
    }
    evaluate_sole_owners(&due.iter().filter_map(|(reader, _)| upgrade_pending(reader)).collect::<Vec<_>>());
    due.retain(|(reader, _)| upgrade_pending(reader).is_some());
    let readers = &mut *get_readers(device).lock();
    for (reader, age) in due {
        if age < MAX_YOUNG_AGE { readers.young.push((reader, age + 1)) } else { readers.old.push_back(reader) }
    }
}

/// Evaluates every reader that alone keeps a large buffer alive, and says whether there was one.
pub fn release_all(device: &Device) -> bool {
    let is_allowed = !IS_RELEASING.get() && !trace::is_tracing() && !trace::is_recording();
    is_allowed && evaluate_sole_owners(&list_readers(device, usize::MAX))
}

fn evaluate_sole_owners(readers: &[NodeRef]) -> bool {
    let _guard = set_flag_scoped(&IS_RELEASING);
    let (readers, mut has_released) = (readers.iter().collect::<Vec<_>>(), false);
    let mut rest = &readers[..];
    while !rest.is_empty() {
        // If a graph has failed, the first reader is skipped, until that one is.
        let (count, owners) = inspect(rest, Extent::Whole, |order| (order.roots.len(), find_sole_owners(order)))
            .unwrap_or((1, NodeList::new()));
        if !owners.is_empty() {
            has_released |= NodeRef::evaluate(&owners.iter().collect::<Vec<_>>()).is_ok();
        }
        rest = &rest[count..];
    }
    has_released
}

/// The roots that read a much larger buffer to which nothing but roots leads.
fn find_sole_owners(order: &TopologicalOrder<'_>) -> NodeList {
    let mut is_needed: Vec<bool> = order.nodes.iter().map(|visited| visited.has_external_refs()).collect();
    let mut is_root = vec![false; order.nodes.len()];
    order.roots.iter().for_each(|&root| is_root[root] = true);
    for index in (0..order.nodes.len()).rev() {
        if is_needed[index] && !is_root[index] {
            order.operands(index).for_each(|operand| is_needed[operand] = true);
        }
    }
    let (mut freed_bytes, mut owners) = (Vec::<u64>::with_capacity(order.nodes.len()), NodeList::new());
    for (index, visited) in order.nodes.iter().enumerate() {
        let mut bytes = match visited.storage() {
            Some(storage) if !is_needed[index] && !visited.is_foreign() => storage.memory().size(),
            _ => order.operands(index).map(|operand| freed_bytes[operand]).max().unwrap_or(0),
        };
        if let Some((Operation::Write(_), _)) = visited.as_pending() {
            // An update reuses its target's buffer, and so frees none.
            bytes = 0;
        } else if is_root[index] && bytes >= MIN_SOURCE_BYTES.max(visited.node.bytes() * MIN_SHRINK_FACTOR) {
            owners.push(visited.node.clone());
            bytes = 0;
        }
        freed_bytes.push(bytes);
    }
    owners
}
