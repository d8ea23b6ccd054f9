//! Repeated launches of the same kernels, as a graph if the driver supports graphs.

use std::sync::Arc;

use smallvec::SmallVec;

use super::dispatch::PackedArguments;
use crate::backend::{Command, RawGraph};
use crate::context::Context;
use crate::queue::{AccessMode, SubmitOptions, UsageTracker};
use crate::{Dispatch, Kernel, Queue, Result};

/// For libraries built on Triga: the state that [`Queue::replay`] keeps between calls.
#[derive(Default)]
pub struct Replay {
    graph: Option<Graph>,
    /// The driver has reported that it does not support graphs.
    is_unsupported: bool,
}

struct Graph {
    raw: Option<Box<dyn RawGraph>>,
    launches: Vec<RecordedLaunch>,
    uses: UsageTracker,
    context: Arc<Context>,
}

struct RecordedLaunch {
    kernel: Kernel,
    workgroups: [u32; 3],
    /// The id and size of each buffer.
    buffers: SmallVec<(u64, u64), 4>,
    immediates: Vec<u8>,
}

impl RecordedLaunch {
    fn new(dispatch: &Dispatch<'_>) -> Self {
        let (kernel, workgroups) = (dispatch.kernel.clone(), dispatch.workgroups);
        let mut recorded = Self { kernel, workgroups, buffers: SmallVec::new(), immediates: Vec::new() };
        recorded.store_arguments(dispatch);
        recorded
    }

    fn store_arguments(&mut self, dispatch: &Dispatch<'_>) {
        self.buffers = dispatch.used_bindings().map(|(memory, _)| (memory.id(), memory.size())).collect();
        dispatch.immediates.clone_into(&mut self.immediates);
    }

    fn has_arguments_of(&self, dispatch: &Dispatch<'_>) -> bool {
        dispatch.used_bindings().zip(&self.buffers).all(|((memory, _), &buffer)| (memory.id(), memory.size()) == buffer)
            && self.immediates == dispatch.immediates
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        self.context.retire(Box::new(self.raw.take()), self.uses.last_uses());
    }
}

impl Queue {
    /// For libraries built on Triga: [dispatches](Self::dispatch) a list that changes little between calls.
    ///
    /// The first call records the list, and later calls update only the launches whose memory or immediates have
    /// changed. Different kernels or grids are recorded again. Without graphs, or under a profile, each launch is
    /// dispatched separately.
    ///
    /// # Safety
    ///
    /// As for `dispatch`, for each element of `dispatches`.
    pub unsafe fn replay(&self, replay: &mut Replay, dispatches: &[Dispatch<'_>]) -> Result<()> {
        let launches = || dispatches.iter().filter(|dispatch| !dispatch.is_empty());
        let should_use_graph =
            !replay.is_unsupported && !self.context().recorder.is_enabled() && launches().nth(1).is_some();
        // SAFETY: guaranteed by the caller.
        let graph = if should_use_graph { unsafe { replay.prepare_graph(self.context(), launches) }? } else { None };
        let Some(Graph { raw: Some(raw), launches: recorded, uses, .. }) = graph else {
            // SAFETY: guaranteed by the caller.
            return dispatches.iter().try_for_each(|dispatch| unsafe { self.dispatch(dispatch) });
        };
        let mut accesses = Vec::with_capacity(1 + 4 * recorded.len());
        accesses.push(uses.access(AccessMode::Overwrite));
        launches().flat_map(Dispatch::used_bindings).for_each(|(memory, mode)| accesses.push(memory.access(mode)));
        let command = Command::Replay(&**raw);
        // SAFETY: the graph contains exactly these launches, whose safety the caller guarantees.
        unsafe {
            self.enqueue(&command, &accesses, SubmitOptions::UNRECORDED, &|| {
                unreachable!("the command is not recorded")
            })
        }?;
        let mut state = self.timeline().state.lock();
        state.launches += recorded.len() as u64;
        Ok(())
    }
}

impl Replay {
    /// Updates the graph to match `launches`, or records a new one.
    ///
    /// # Safety
    ///
    /// As for [`Queue::dispatch`], for each of the launches.
    unsafe fn prepare_graph<'a, 'b: 'a, I>(
        &mut self,
        context: &Arc<Context>,
        launches: impl Fn() -> I,
    ) -> Result<Option<&Graph>>
    where
        I: Iterator<Item = &'a Dispatch<'b>>,
    {
        let is_same_work = |graph: &Graph| {
            let recorded = graph.launches.iter().map(|recorded| (&recorded.kernel, recorded.workgroups));
            launches().map(|dispatch| (dispatch.kernel, dispatch.workgroups)).eq(recorded)
        };
        // A failure leaves no graph, so that a partially updated graph is never replayed.
        if let Some(mut graph) = self.graph.take().filter(is_same_work) {
            let raw = graph.raw.as_mut().expect("`raw` is set until the graph is dropped");
            for (index, (recorded, dispatch)) in graph.launches.iter_mut().zip(launches()).enumerate() {
                if !recorded.has_arguments_of(dispatch) {
                    let mut packed = PackedArguments::default();
                    dispatch.pack_arguments(&mut packed);
                    // SAFETY: guaranteed by the caller.
                    unsafe { raw.update(index, &dispatch.as_launch(&packed)) }?;
                    recorded.store_arguments(dispatch);
                }
            }
            return Ok(Some(self.graph.insert(graph)));
        }
        let mut packed: Vec<_> = launches().map(|_| PackedArguments::default()).collect();
        launches().zip(&mut packed).for_each(|(dispatch, packed)| dispatch.pack_arguments(packed));
        let raw_launches: Vec<_> =
            launches().zip(&packed).map(|(dispatch, packed)| dispatch.as_launch(packed)).collect();
        // SAFETY: guaranteed by the caller, for every replay.
        let raw = unsafe { context.raw.record(&raw_launches) }?;
        self.is_unsupported = raw.is_none();
        self.graph = raw.is_some().then(|| {
            let launches = launches().map(RecordedLaunch::new).collect();
            Graph { raw, launches, uses: UsageTracker::default(), context: context.clone() }
        });
        Ok(self.graph.as_ref())
    }
}
