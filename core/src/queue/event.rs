//! Events and timers.

use std::fmt;
use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Queue, Submission, Timing, wake};
use crate::backend::{RawFence, Span};
use crate::{Device, Result};

/// A position in a queue, which is complete when all work before it has finished.
///
/// No fence is created until the event is queried. It can be awaited under any executor.
#[derive(Clone)]
pub struct Event {
    position: Position,
    queue: Queue,
}

#[derive(Clone)]
enum Position {
    Sequence(u64),
    Foreign(Arc<dyn RawFence>),
}

impl Event {
    pub(crate) fn new(queue: &Queue, sequence: u64) -> Self {
        Self { position: Position::Sequence(sequence), queue: queue.clone() }
    }

    /// Whether the work has finished. This starts any batched work, and never blocks.
    pub fn is_complete(&self) -> Result<bool> {
        match self.position {
            Position::Foreign(ref fence) => fence.is_reached(),
            Position::Sequence(sequence) => {
                let (context, timeline) = (self.queue.context(), self.queue.timeline());
                let is_complete = context.poll(timeline, sequence)?;
                context.failures.check_status(timeline.stamp(sequence)).map(|()| is_complete)
            }
        }
    }

    /// Blocks until the work has finished.
    pub fn wait(&self) -> Result<()> {
        match self.position {
            Position::Foreign(ref fence) => self.queue.wait_for_foreign_fence(&**fence),
            Position::Sequence(sequence) => self.queue.wait_for_command(sequence),
        }
    }

    /// For backends: creates an event from a fence that external work signals.
    ///
    /// # Safety
    ///
    /// The queues of `device` can [wait for](crate::backend::RawQueue::wait_for) the fence.
    pub unsafe fn from_raw(device: &Device, fence: Arc<dyn RawFence>) -> Self {
        Self { position: Position::Foreign(fence), queue: device.queue().clone() }
    }

    /// For backends: a fence that is reached no sooner than this event.
    pub fn raw(&self) -> Result<Arc<dyn RawFence>> {
        let (context, timeline) = (self.queue.context(), self.queue.timeline());
        let mut sequence = match self.position {
            Position::Foreign(ref fence) => return Ok(fence.clone()),
            Position::Sequence(sequence) => sequence,
        };
        context.failures.check_status(timeline.stamp(sequence))?;
        loop {
            match context.fence(timeline, sequence)? {
                Some(fence) => return Ok(fence.raw),
                // The fence for `sequence` has been reached and released.
                None => sequence = timeline.insert_marker().sequence,
            }
        }
    }

    /// Makes the later commands of `queue` wait until this event is complete.
    pub(super) fn enqueue_wait(&self, queue: &Queue) -> Result<()> {
        let context = queue.context();
        if !Arc::ptr_eq(context, self.queue.context()) {
            return self.wait();
        }
        match self.position {
            Position::Foreign(ref fence) => queue.timeline().state.lock().raw().wait_for(fence),
            Position::Sequence(sequence) => {
                let stamp = self.queue.timeline().stamp(sequence);
                context.failures.check_status(stamp)?;
                context.order_after(queue.timeline(), stamp)
            }
        }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Position::Sequence(sequence) => write!(f, "Event(queue {}, command {sequence})", self.queue.id()),
            Position::Foreign(_) => f.write_str("Event(foreign)"),
        }
    }
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        Completion { event: self, waker: None }
    }
}

/// The future of an [`Event`].
#[must_use = "a future does nothing until it is awaited"]
pub struct Completion {
    event: Event,
    /// The waker for the thread that waits on a foreign fence. That thread takes it when the fence is reached.
    waker: Option<Arc<Mutex<Option<task::Waker>>>>,
}

impl Future for Completion {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Result<()>> {
        if self.event.is_complete()? {
            return Poll::Ready(Ok(()));
        }
        match (&self.event.position, &self.waker) {
            (Position::Sequence(sequence), _) => self.event.queue.wake_after(*sequence, task.waker())?,
            (Position::Foreign(_), Some(waker)) => {
                if waker.lock().replace(task.waker().clone()).is_none() {
                    return Poll::Ready(self.event.wait());
                }
            }
            (Position::Foreign(_), None) => {
                let event = self.event.clone();
                let waker = self.waker.insert(Arc::new(Mutex::new(Some(task.waker().clone())))).clone();
                wake::spawn(move || {
                    // The future polls again, and reports any error then.
                    let _ = event.wait();
                    drop(event);
                    let waker = waker.lock().take();
                    waker.into_iter().for_each(task::Waker::wake);
                })?;
            }
        }
        Poll::Pending
    }
}

/// An [`Event`] that also has the timestamps of its work.
#[derive(Clone)]
pub struct TimedEvent {
    timing: Timing,
    event: Event,
}

impl TimedEvent {
    pub(crate) fn new(queue: &Queue, submission: Submission) -> Self {
        Self {
            timing: submission.timing.expect("the submission was timed"),
            event: Event::new(queue, submission.sequence),
        }
    }

    /// Waits for the work, and returns when it ran, by the device's [clock](crate::Clock).
    pub fn span(&self) -> Result<Span> {
        self.event.wait()?;
        self.timing.span()
    }

    /// Waits for the work, and returns its duration.
    pub fn duration(&self) -> Result<Duration> {
        Ok(self.span()?.duration)
    }
}

impl Deref for TimedEvent {
    type Target = Event;

    fn deref(&self) -> &Event {
        &self.event
    }
}

impl fmt::Debug for TimedEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Timed{:?}", self.event)
    }
}

impl IntoFuture for TimedEvent {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        self.event.into_future()
    }
}

/// Times all work submitted to a queue between [`Queue::start_timer`] and [`stop`](Self::stop).
#[must_use = "a timer produces no result until `stop` is called"]
pub struct RegionTimer {
    start: Timing,
    started: Instant,
    queue: Queue,
}

/// The host and device durations of a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegionTime {
    /// The host time between starting and stopping the timer, excluding the final wait.
    pub host: Duration,
    /// The device time from the start of the region to its end, including idle gaps.
    pub device: Duration,
}

impl RegionTimer {
    pub(super) fn start(queue: &Queue) -> Result<Self> {
        let (_, start) = queue.read_clock()?;
        queue.flush()?;
        Ok(Self { start, started: Instant::now(), queue: queue.clone() })
    }

    /// Ends the region, and waits for its work.
    pub fn stop(self) -> Result<RegionTime> {
        let host = self.started.elapsed();
        let (sequence, end) = self.queue.read_clock()?;
        self.queue.wait_for_command(sequence)?;
        Ok(RegionTime { host, device: self.start.extend_to(end).span()?.duration })
    }
}
