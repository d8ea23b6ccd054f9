//! Batches small launches, so that a recurring sequence can run as a CUDA graph.
//!
//! A launch costs the host 3 us individually, and under 1 us in a graph. Loops repeat the same launches, so full
//! batches are counted by their kernels and grids, and a frequent batch gets a graph. Only the nodes whose arguments
//! have changed are updated before the graph runs.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rustc_hash::FxHashMap;
use triga_core::backend::{RawTimer, Span};
use triga_core::{Result, error};

use crate::context::ContextGuard;
use crate::graph::Graph;
use crate::graph_timer::{GraphTimer, MAX_TIMESTAMPS, TimedRun, TimestampInterval};
use crate::launch::{LaunchKey, LaunchPart};
use crate::timed_stream::TimedStream;

/// The number of launches in a full batch. Many loop periods divide it, so their batches all start in the same phase.
const BATCH_SIZE: usize = 24;
const _: () = assert!(BATCH_SIZE < MAX_TIMESTAMPS);

/// The number of consecutive launches that start immediately, so that batching adds no latency to a program that often
/// waits.
const UNBATCHED_LAUNCH_COUNT: usize = 16;
/// The maximum thread count of a batched launch. A larger launch is GPU-bound, and gains nothing.
const MAX_BATCHED_THREADS: u64 = 1 << 22;
/// The hit count at which a sequence gets a graph. Creating a graph costs as much as this many runs of it save.
const GRAPH_HIT_THRESHOLD: u32 = 6;
const MAX_SEQUENCES: usize = 64;

#[derive(Default)]
pub(crate) struct Batch {
    parts: Vec<LaunchPart>,
    /// One for each part, or none at all.
    timers: Vec<DeferredTimer>,
    /// The launches since the last [interruption](Self::interrupt).
    consecutive_launches: usize,
    /// Keyed by the launch keys, and by whether the launches are timed.
    sequences: FxHashMap<([LaunchKey; BATCH_SIZE], bool), Sequence>,
    graph_timer: Option<Arc<GraphTimer>>,
}

#[derive(Default)]
struct Sequence {
    hit_count: u32,
    graph: Option<Graph>,
}

/// The timer of a batched launch.
#[derive(Clone, Default)]
pub(crate) struct DeferredTimer(Arc<OnceLock<Box<dyn RawTimer>>>);

impl RawTimer for DeferredTimer {
    fn span(&self) -> Result<Span> {
        self.0
            .get()
            .ok_or_else(|| error!(Driver, "the launch has no timestamps, because it could not be started"))?
            .span()
    }

    fn get_error(&self) -> Duration {
        self.0.get().map_or(Duration::ZERO, |timer| timer.get_error())
    }
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// Records a command other than a launch, which ends the run of consecutive launches.
    pub fn interrupt(&mut self) {
        self.consecutive_launches = 0;
    }

    /// Counts a launch of `threads` threads, and returns whether to batch it.
    pub fn should_batch(&mut self, threads: u64) -> bool {
        self.consecutive_launches += 1;
        self.consecutive_launches > UNBATCHED_LAUNCH_COUNT && threads <= MAX_BATCHED_THREADS
    }

    /// Whether the batch must be submitted before it can accept a launch with this value of `timed`.
    pub fn must_submit_before(&self, timed: bool) -> bool {
        !self.is_empty() && timed == self.timers.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.parts.len() == BATCH_SIZE
    }

    pub fn push_launch(&mut self, part: LaunchPart, timer: Option<DeferredTimer>) {
        self.parts.push(part);
        self.timers.extend(timer);
    }

    /// Submits the batched launches. The batch is empty afterwards, even on failure.
    ///
    /// # Safety
    ///
    /// The launches' memory stays valid until they have run.
    pub unsafe fn submit(&mut self, stream: &mut TimedStream, current: &ContextGuard) -> Result<()> {
        // SAFETY: guaranteed by the caller.
        let result = unsafe {
            match self.is_full() {
                true => self.submit_full(stream, current),
                false => self.submit_individually(stream, current),
            }
        };
        self.parts.clear();
        self.timers.clear();
        result
    }

    unsafe fn submit_individually(&self, stream: &mut TimedStream, current: &ContextGuard) -> Result<()> {
        for (index, part) in self.parts.iter().enumerate() {
            // SAFETY: guaranteed by the caller.
            let launch = |stream| unsafe { part.launch(stream) };
            match self.timers.get(index) {
                Some(deferred) => _ = deferred.0.set(Box::new(stream.enqueue_timed(current, launch)?)),
                None => launch(stream.get_untimed_handle())?,
            }
        }
        Ok(())
    }

    /// Counts the sequence, and runs it as a graph from `GRAPH_HIT_THRESHOLD` hits on.
    unsafe fn submit_full(&mut self, stream: &mut TimedStream, current: &ContextGuard) -> Result<()> {
        let key = (std::array::from_fn(|index| self.parts[index].key()), !self.timers.is_empty());
        if self.sequences.len() == MAX_SEQUENCES && !self.sequences.contains_key(&key) {
            self.sequences.clear();
        }
        let sequence = self.sequences.entry(key).or_default();
        sequence.hit_count = sequence.hit_count.saturating_add(1);
        if sequence.hit_count < GRAPH_HIT_THRESHOLD {
            // SAFETY: guaranteed by the caller.
            return unsafe { self.submit_individually(stream, current) };
        }

        let context = &stream.stream.context;
        let (interleaved, buffer) = match &mut self.graph_timer {
            _ if self.timers.is_empty() => None,
            Some(graph_timer) => Some(graph_timer.interleave(&self.parts)?),
            none => Some(none.insert(GraphTimer::new(context)?).interleave(&self.parts)?),
        }
        .unzip();
        let parts = interleaved.as_ref().unwrap_or(&self.parts);
        let graph = match &mut sequence.graph {
            Some(graph) => graph,
            none => none.insert(Graph::new(context, parts.iter().cloned(), current)?),
        };
        parts.iter().enumerate().try_for_each(|(index, part)| graph.set_node(index, part, current))?;

        if let Some(buffer) = buffer {
            let (clock, start) = (stream.clock.clone(), stream.record_timestamp(current)?);
            let run = Arc::new(TimedRun { clock, start, buffer, first_timestamp: OnceLock::new() });
            for (index, deferred) in self.timers.iter().enumerate() {
                _ = deferred.0.set(Box::new(TimestampInterval { run: run.clone(), index }));
            }
        }
        // SAFETY: guaranteed by the caller.
        unsafe { graph.launch(stream.get_untimed_handle()) }
    }
}
