//! Tracks submissions, and runs their completion actions on the host.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use triga_core::backend::{HostMemory, RawFence};
use triga_core::{Result, error};
use wgpu::wgc::device::WaitIdleError;
use wgpu::wgt::PollType;

use crate::clock::{Timeline, Timestamps};
use crate::context::Context;
use crate::loop_monitor::LoopReport;
use crate::owned::Owned;
use crate::staging::{StagingBuffer, copy_to};
use crate::submit_queue::{ErrorSlot, SubmissionHandle};

/// The index of a submission. Submissions finish in order, and 0 precedes the first.
pub type SubmissionIndex = u64;

/// Host work to run when a submission has finished.
pub enum CompletionAction {
    /// Returns an upload's staging buffer to the pool.
    Recycle(StagingBuffer),
    /// Copies a download from its staging buffer to the target.
    FinishDownload(StagingBuffer, HostMemory),
    /// Converts `count` device timestamps to host times.
    ConvertTicks { staging: StagingBuffer, count: usize, times: Timestamps },
    /// Reads the host's clock.
    RecordHostTime(Timestamps),
    /// Checks whether the driver has terminated a kernel's loops early.
    CheckLoops(LoopReport),
}

// SAFETY: the backend may write the host memory, from any thread, until a later fence is reported as reached.
unsafe impl Send for CompletionAction {}

impl CompletionAction {
    pub fn staging_buffer_mut(&mut self) -> Option<&mut StagingBuffer> {
        match self {
            Self::Recycle(staging) | Self::FinishDownload(staging, _) | Self::ConvertTicks { staging, .. } => {
                Some(staging)
            }
            Self::CheckLoops(report) => Some(&mut report.staging),
            Self::RecordHostTime(_) => None,
        }
    }
}

struct PendingAction {
    submission: SubmissionIndex,
    /// A lower bound on the submission's start time.
    submitted: Instant,
    action: CompletionAction,
}

pub struct Progress {
    /// Sorted by submission index.
    pending: Vec<PendingAction>,
    timeline: Timeline,
    /// The sticky error. Once set, no action runs, since callers that see the error free their download targets.
    device_status: Result<()>,
}

impl Progress {
    pub fn new(tick_nanoseconds: f32) -> Self {
        Self { pending: Vec::new(), timeline: Timeline::new(tick_nanoseconds), device_status: Ok(()) }
    }

    pub fn defer_actions(
        &mut self,
        submission: SubmissionIndex,
        submitted: Instant,
        actions: impl Iterator<Item = CompletionAction>,
    ) {
        let insert_index = self.pending.partition_point(|pending| pending.submission <= submission);
        self.pending
            .splice(insert_index..insert_index, actions.map(|action| PendingAction { submission, submitted, action }));
    }
}

impl Context {
    /// Polls the device, and returns `false` on timeout.
    pub fn poll(&self, poll: PollType<SubmissionIndex>) -> Result<bool> {
        let outcome = self.core_device.poll(poll);
        self.check_not_lost()?;
        match outcome {
            Ok(_) => Ok(true),
            Err(WaitIdleError::Timeout) => Ok(false),
            Err(cause) => Err(error!(Driver, "wgpu could not wait for {}: {cause}", self.info.name)),
        }
    }

    /// Waits for `submission`, and runs its and all earlier completion actions. Returns `false` if `timeout` expires.
    pub fn wait_for_submission(&self, submission: SubmissionIndex, timeout: Option<Duration>) -> Result<bool> {
        let polled = self.poll(PollType::Wait { submission_index: Some(submission), timeout });
        if let Ok(false) = polled {
            return Ok(false);
        }
        // Hold the lock throughout, so that no other thread reports completion while a download is being copied.
        let Progress { pending, timeline, device_status } = &mut *self.progress.lock();
        let finished = pending.partition_point(|pending| pending.submission <= submission);
        let (mut actions, now) = (pending.drain(..finished), Instant::now());
        if device_status.is_ok() {
            *device_status = polled.and_then(|_| actions.try_for_each(|entry| self.run_action(entry, now, timeline)));
        }
        device_status.clone().map(|()| true)
    }

    pub fn has_finished(&self, submission: SubmissionIndex) -> Result<bool> {
        self.wait_for_submission(submission, Some(Duration::ZERO))
    }

    /// Runs the completion actions of every finished submission.
    pub fn run_completed_actions(&self) -> Result<()> {
        loop {
            let oldest = self.progress.lock().pending.first().map(|pending| pending.submission);
            if !oldest.map_or(Ok(false), |oldest| self.has_finished(oldest))? {
                return Ok(());
            }
        }
    }

    fn run_action(&self, mut pending: PendingAction, now: Instant, timeline: &mut Timeline) -> Result<()> {
        if let Some(staging) = pending.action.staging_buffer_mut() {
            staging.await_mapping(self)?;
        }
        match pending.action {
            CompletionAction::Recycle(staging) => self.recycle_staging_buffer(staging),
            CompletionAction::CheckLoops(report) => report.check_texel(self),
            CompletionAction::FinishDownload(staging, HostMemory(target)) => {
                // SAFETY: no fence after the download has been reported yet, so the memory is valid and untouched.
                unsafe { copy_to(&staging.get_mapped_view(target.len())?, target.cast()) };
                self.recycle_staging_buffer(staging)
            }
            CompletionAction::ConvertTicks { staging, count, times } => {
                let ticks = bytemuck::pod_collect_to_vec(&staging.get_mapped_view(count * size_of::<u64>())?);
                times.get_or_init(|| timeline.convert_ticks(&ticks, pending.submitted, now));
                self.recycle_staging_buffer(staging)
            }
            CompletionAction::RecordHostTime(times) => {
                times.get_or_init(|| vec![now.max(pending.submitted)]);
                Ok(())
            }
        }
    }
}

pub struct Fence {
    context: Owned<Arc<Context>>,
    handle: SubmissionHandle,
    reached: AtomicBool,
    /// The error of any kernel since the previous fence, final once this fence is reached.
    kernel_failure: Option<ErrorSlot>,
}

impl Fence {
    pub fn new(context: Arc<Context>, handle: SubmissionHandle, kernel_failure: Option<ErrorSlot>) -> Self {
        Self { context: Owned::new(context), handle, reached: AtomicBool::new(false), kernel_failure }
    }

    fn check_kernels(&self) -> Result<()> {
        self.kernel_failure.as_ref().and_then(|failure| failure.get().cloned()).map_or(Ok(()), Err)
    }
}

// SAFETY: wgpu reports completion only after the earlier commands of the queue.
unsafe impl RawFence for Fence {
    fn is_reached(&self) -> Result<bool> {
        let reached = self.reached.load(Ordering::Acquire) || self.handle.has_finished(&self.context)?;
        self.reached.fetch_or(reached, Ordering::Release);
        if reached { self.check_kernels().map(|()| true) } else { Ok(false) }
    }

    fn wait_timeout(&self, timeout: Duration) -> Result<bool> {
        let Some(submission) = self.handle.wait_for_index_timeout(&self.context, timeout) else { return Ok(false) };
        let is_reached =
            self.reached.load(Ordering::Acquire) || self.context.wait_for_submission(submission?, Some(timeout))?;
        if is_reached {
            self.reached.store(true, Ordering::Release);
            self.wait()?;
        }
        Ok(is_reached)
    }

    fn wait(&self) -> Result<()> {
        while !self.reached.load(Ordering::Acquire) {
            self.reached
                .fetch_or(self.context.wait_for_submission(self.handle.wait_for_index()?, None)?, Ordering::Release);
        }
        self.check_kernels()
    }
}
