//! Times the launches of a graph by inserting a timestamp kernel between them.
//!
//! An event costs the host two driver calls, several times the cost of a launch in a graph.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use triga_core::Result;
use triga_core::backend::{RawPinned, RawTimer, Span};

use crate::calibration::{Estimate, tighten_lower_bound};
use crate::clock::{Clock, Timestamp};
use crate::context::{Context, Handle};
use crate::kernel::Function;
use crate::launch::LaunchPart;
use crate::memory::Pinned;

const PTX: &str = concat!(include_str!("write_timestamp.ptx"), "\0");

/// The maximum number of timestamps in one run.
pub(crate) const MAX_TIMESTAMPS: usize = 32;

/// The number of timestamp buffers in one pinned allocation.
const BUFFERS_PER_ALLOCATION: usize = 128;

type Timestamps = [u64; MAX_TIMESTAMPS];

/// One queue's timestamp kernel and pool of timestamp buffers.
pub(crate) struct GraphTimer {
    context: Arc<Context>,
    timestamp_kernel: Arc<Function>,
    pinned: Mutex<Vec<Pinned>>,
    free_buffers: Mutex<Vec<Handle<*mut Timestamps>>>,
    /// The host time and the value of the first timestamp of the run that was located last.
    last_located: Mutex<Option<(Estimate, u64)>>,
}

impl GraphTimer {
    pub fn new(context: &Arc<Context>) -> Result<Arc<Self>> {
        let timestamp_kernel = Function::load(context, PTX.as_bytes(), "write_timestamp")?;
        let (pinned, free_buffers, last_located) = Default::default();
        Ok(Arc::new(Self { context: context.clone(), timestamp_kernel, pinned, free_buffers, last_located }))
    }

    /// Returns `parts` with a timestamp kernel before and after each, and the buffer that receives the timestamps.
    pub fn interleave(self: &Arc<Self>, parts: &[LaunchPart]) -> Result<(Vec<LaunchPart>, TimestampBuffer)> {
        let buffer = self.acquire_buffer()?;
        let create_timestamp_part = |index: usize| {
            let mut part = LaunchPart::new(&self.timestamp_kernel, [1; 3], [parts.len() as u32 + 1, 1, 1]);
            let out = if index == parts.len() { buffer.timestamps.0.addr() } else { 0 };
            [index, out].iter().for_each(|&argument| part.add_argument(&(argument as u64).to_ne_bytes()));
            part
        };
        let pairs = parts.iter().enumerate().flat_map(|(index, part)| [create_timestamp_part(index), part.clone()]);
        Ok((pairs.chain([create_timestamp_part(parts.len())]).collect(), buffer))
    }

    fn acquire_buffer(self: &Arc<Self>) -> Result<TimestampBuffer> {
        let mut free_buffers = self.free_buffers.lock();
        if free_buffers.is_empty() {
            let allocation = Pinned::allocate(&self.context, BUFFERS_PER_ALLOCATION * size_of::<Timestamps>())?;
            let first = allocation.address().as_ptr().cast::<Timestamps>();
            free_buffers.extend((0..BUFFERS_PER_ALLOCATION).map(|index| Handle(first.wrapping_add(index))));
            self.pinned.lock().push(allocation);
        }
        Ok(TimestampBuffer {
            graph_timer: self.clone(),
            timestamps: free_buffers.pop().expect("the free list was just refilled"),
        })
    }
}

/// Pinned memory for one run's timestamps. Dropping it early is safe: the queue's later runs write to it in stream
/// order.
pub(crate) struct TimestampBuffer {
    graph_timer: Arc<GraphTimer>,
    timestamps: Handle<*mut Timestamps>,
}

impl Drop for TimestampBuffer {
    fn drop(&mut self) {
        self.graph_timer.free_buffers.lock().push(self.timestamps);
    }
}

/// One timed run of a graph.
pub(crate) struct TimedRun {
    pub clock: Arc<Clock>,
    /// An event recorded before the first timestamp.
    pub start: Arc<Timestamp>,
    pub buffer: TimestampBuffer,
    pub first_timestamp: OnceLock<Estimate>,
}

impl TimedRun {
    fn read_timestamp(&self, index: usize) -> u64 {
        // SAFETY: the buffer is valid. The read is volatile, since the GPU writes there until the run has finished.
        unsafe { (&raw const (*self.buffer.timestamps.0)[index]).read_volatile() }
    }

    fn locate_first_timestamp(&self) -> Result<Estimate> {
        if let Some(&estimate) = self.first_timestamp.get() {
            return Ok(estimate);
        }
        let (earliest, nanoseconds) = (self.clock.locate_timestamp(&self.start)?, self.read_timestamp(0));
        let mut last_located = self.buffer.graph_timer.last_located.lock();
        let estimate = last_located.map_or(earliest, |other| tighten_lower_bound(earliest, nanoseconds, other));
        *last_located = Some((estimate, nanoseconds));
        Ok(*self.first_timestamp.get_or_init(|| estimate))
    }
}

/// The time from one of a run's timestamps to the next.
pub(crate) struct TimestampInterval {
    pub run: Arc<TimedRun>,
    pub index: usize,
}

impl RawTimer for TimestampInterval {
    fn span(&self) -> Result<Span> {
        let run = &*self.run;
        let duration_between =
            |from, to| Duration::from_nanos(run.read_timestamp(to).saturating_sub(run.read_timestamp(from)));
        Ok(Span {
            start: run.locate_first_timestamp()?.time + duration_between(0, self.index),
            duration: duration_between(self.index, self.index + 1),
        })
    }

    fn get_error(&self) -> Duration {
        self.run.first_timestamp.get().map_or(Duration::ZERO, |estimate| estimate.error)
    }
}
