//! Queues, and the ordering of work within and between them.

mod event;
mod failures;
mod submit;
mod throttle;
mod timeline;
mod usage;
mod wake;

use std::fmt;
use std::sync::Arc;

pub use event::{Completion, Event, RegionTime, RegionTimer, TimedEvent};
pub(crate) use failures::Failures;
pub(crate) use submit::{Describe, ProfileRecordKind, Submission, SubmitOptions, Timing};
pub(crate) use timeline::Timeline;
pub use usage::SubmissionIndex;
pub(crate) use usage::{Access, AccessMode, SubmissionIndices, UsageTracker};

use crate::backend::{RawFence, RawQueue};
use crate::context::Context;
use crate::{Device, Memory, Result, interrupt};

/// A sequence of work on one device, which runs in order and asynchronously to the host.
///
/// Work in different queues runs in any order, except that conflicting uses of one buffer keep their submission order.
/// Submission blocks only when about 2,000 commands are outstanding. Dropping the last handle to a queue from
/// [`Device::create_queue`] waits for its work.
///
/// ```
/// use triga::Buffer;
///
/// let device = triga::best()?;
/// let (mut x, mut y) = (Buffer::<u32>::zeros(&device, 3)?, Buffer::zeros(&device, 3)?);
/// let other = device.create_queue()?;
/// device.queue().fill(&mut x, 7).submit()?;
/// let copied = other.copy(&x, &mut y).submit()?; // It follows the fill, which writes `x`.
/// copied.wait()?;
/// assert_eq!(other.read(&y)?, [7; 3]);
/// # Ok::<(), triga::Error>(())
/// ```
#[derive(Clone)]
pub struct Queue(Arc<QueueInner>);

struct QueueInner {
    timeline: Arc<Timeline>,
    context: Arc<Context>,
}

impl Drop for QueueInner {
    fn drop(&mut self) {
        let (context, timeline) = (self.context.clone(), self.timeline.clone());
        let must_not_block = interrupt::get_hooks().is_some_and(|hooks| {
            let sequence = timeline.last_submitted().sequence;
            match (hooks.is_shutting_down)() {
                true => matches!(context.start(&timeline, sequence), Ok(false)),
                false => !context.wait_unless_interrupted(&timeline, sequence),
            }
        });
        let close = move || match timeline.index {
            // The default queue lives as long as the device's memory.
            0 if must_not_block => context.drain(&timeline),
            0 => {}
            _ => context.close(&timeline),
        };
        // If the thread cannot be spawned, the queue is closed with its device.
        if must_not_block { _ = wake::spawn(close) } else { close() }
    }
}

impl Queue {
    pub(crate) fn new(context: Arc<Context>, timeline: Arc<Timeline>) -> Self {
        Self(Arc::new(QueueInner { timeline, context }))
    }

    #[inline]
    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.0.context
    }

    #[inline]
    pub(crate) fn timeline(&self) -> &Timeline {
        &self.0.timeline
    }

    /// The queue's id in profiles. The default queue is 0, and a dropped queue's id is reused.
    pub fn id(&self) -> u32 {
        self.timeline().index
    }

    /// Whether the queue belongs to `device`.
    pub fn is_on(&self, device: &Device) -> bool {
        Arc::ptr_eq(self.context(), device.context())
    }

    /// An event that is complete when everything submitted so far has finished.
    pub fn event(&self) -> Event {
        Event::new(self, self.timeline().insert_marker().sequence)
    }

    /// Makes later work wait until `event` is complete. The host blocks only if `event` belongs to another device.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        event.enqueue_wait(self)
    }

    /// Blocks until everything submitted so far has finished.
    pub fn synchronize(&self) -> Result<()> {
        self.event().wait()
    }

    /// Starts timing a region, on the host and on the device.
    ///
    /// ```
    /// let device = triga::best()?;
    /// let (queue, mut buffer) = (device.queue(), triga::Buffer::<f32>::zeros(&device, 1024)?);
    /// let timer = queue.start_timer()?;
    /// queue.fill(&mut buffer, 1.0).submit()?;
    /// let time = timer.stop()?;
    /// println!("{:?} to submit, {:?} to run", time.host, time.device);
    /// # Ok::<(), triga::Error>(())
    /// ```
    pub fn start_timer(&self) -> Result<RegionTimer> {
        RegionTimer::start(self)
    }

    /// For backends: calls `f` with the backend's queue, under its lock. `f` must not use this device.
    ///
    /// # Safety
    ///
    /// `f` follows the [design rules](crate::backend), and does not replace the queue.
    pub unsafe fn with_raw<R>(&self, f: impl FnOnce(&mut dyn RawQueue) -> R) -> R {
        f(self.timeline().state.lock().raw())
    }

    /// For backends: records the queue's current position as a use of `memory`, for externally submitted work.
    ///
    /// Call it before that work, to order the queue after every conflicting use, and again afterwards, to order later
    /// uses and pool reuse after the work.
    pub fn register_external_access(&self, memory: &Memory, writes: bool) -> Result<Event> {
        self.context().check_same_device(memory.context(), "the memory")?;
        let access = memory.access(if writes { AccessMode::Update } else { AccessMode::Read });
        Ok(Event::new(self, self.enqueue_marker(&[access], SubmitOptions::DEFAULT)?.sequence))
    }

    /// Returns whether to download `size` bytes directly into the caller's memory instead of through staging memory.
    ///
    /// A direct download cannot be interrupted, so if waits are interruptible, this waits for the preceding work first.
    pub(crate) fn prepare_direct_download(&self, source: Access<'_>, size: u64) -> Result<bool> {
        /// Copying this many bytes out of staging memory costs less than one more round trip to a driver.
        const MAX_STAGED_SIZE: u64 = 256 << 10;
        if interrupt::get_hooks().is_none() {
            return Ok(true);
        }
        if size <= MAX_STAGED_SIZE && !self.context().is_host() {
            return Ok(false);
        }
        self.context().wait(self.timeline(), self.timeline().last_submitted().sequence)?;
        self.context().wait_for_all(&source.conflicts()).map(|()| true)
    }

    /// Waits for a fence that external work signals.
    pub(super) fn wait_for_foreign_fence(&self, fence: &dyn RawFence) -> Result<()> {
        self.context().failures.check_not_fatal()?;
        if interrupt::Wait::default().wait_for_fence(fence)? { Ok(()) } else { Err(interrupt::make_error()) }
    }

    /// Waits for the command at `sequence`, and returns its error if it failed.
    pub(crate) fn wait_for_command(&self, sequence: u64) -> Result<()> {
        let (context, timeline) = (self.context(), self.timeline());
        context.wait(timeline, sequence)?;
        context.free_retired_resources();
        context.failures.check_status(timeline.stamp(sequence))
    }
}

impl PartialEq for Queue {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Queue {}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({} of {})", self.id(), self.context().name())
    }
}
