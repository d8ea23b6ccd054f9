//! Submits finished batches to wgpu's queue.
//!
//! lavapipe's `vkQueueSubmit` blocks until the previous submission has run. On lavapipe, a batch that is enqueued while
//! the device is busy waits in the [`SubmitQueue`], which a submit thread drains in order.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use triga_core::{Error, Result, error};
use wgpu::wgc::command::CommandBuffer;
use wgpu::wgt::PollType;

use crate::context::Context;
use crate::owned::Owned;
use crate::progress::{CompletionAction, SubmissionIndex};

/// A recorded batch that has not been submitted yet.
pub struct PendingSubmission {
    /// `None` only marks a point after all earlier submissions, including those of the device's owner.
    pub commands: Option<Arc<CommandBuffer>>,
    /// A buffer, and the bytes to write at its offset 0 before the commands run.
    pub inline_uploads: Option<(wgpu::Buffer, Vec<u8>)>,
    pub actions: Vec<CompletionAction>,
    pub failure: ErrorSlot,
}

/// A queue's first submission error. Accepted commands were dropped, so later commands must not run.
pub type ErrorSlot = Arc<OnceLock<Error>>;

/// The result of submitting a [`PendingSubmission`], set once it has been submitted.
#[derive(Clone, Default)]
pub struct SubmissionHandle(Arc<OnceLock<Result<SubmissionIndex>>>);

#[derive(Default)]
pub struct SubmitQueue {
    /// The submit thread runs while this is not empty.
    entries: VecDeque<(PendingSubmission, SubmissionHandle)>,
    last_index: SubmissionIndex,
}

impl SubmissionHandle {
    /// Blocks until the batch has been submitted, and returns its index.
    pub fn wait_for_index(&self) -> Result<SubmissionIndex> {
        self.0.wait().clone()
    }

    /// Like [`wait_for_index`](Self::wait_for_index), but returns `None` if the batch is still queued after `timeout`.
    pub fn wait_for_index_timeout(&self, context: &Context, timeout: Duration) -> Option<Result<SubmissionIndex>> {
        if self.0.get().is_none() {
            context.batch_submitted.wait_while_for(
                &mut context.submit_queue.lock(),
                |_| self.0.get().is_none(),
                timeout,
            );
        }
        self.0.get().cloned()
    }

    /// Whether the batch and its completion actions have run. Never blocks.
    pub fn has_finished(&self, context: &Context) -> Result<bool> {
        self.0.get().map_or(Ok(false), |result| context.has_finished(result.clone()?))
    }
}

impl Context {
    /// Submits `pending` after all earlier batches, without waiting for the device.
    pub fn enqueue_submission(self: &Arc<Self>, pending: PendingSubmission) -> SubmissionHandle {
        let (mut submit_queue, handle) = (self.submit_queue.lock(), SubmissionHandle::default());
        let has_submit_thread = !submit_queue.entries.is_empty();
        if has_submit_thread
            || pending.commands.is_some() && self.would_block(submit_queue.last_index) && self.spawn_submit_thread()
        {
            submit_queue.entries.push_back((pending, handle.clone()));
        } else {
            _ = handle.0.set(self.submit_now(pending, &mut submit_queue.last_index));
        }
        handle
    }

    fn would_block(&self, last_index: SubmissionIndex) -> bool {
        let poll = PollType::Wait { submission_index: Some(last_index), timeout: Some(Duration::ZERO) };
        self.submission_blocks && matches!(self.poll(poll), Ok(false))
    }

    fn spawn_submit_thread(self: &Arc<Self>) -> bool {
        // Process exit waits, with a timeout, for the queues that enqueued these batches.
        let context = Owned::new(self.clone());
        let drain_queue = move || {
            loop {
                // A later fence wait reports the same error.
                let last_index = context.submit_queue.lock().last_index;
                _ = context.wait_for_submission(last_index, None);
                let mut submit_queue = context.submit_queue.lock();
                let (pending, handle) = submit_queue.entries.pop_front().expect("only the submit thread pops entries");
                _ = handle.0.set(context.submit_now(pending, &mut submit_queue.last_index));
                context.batch_submitted.notify_all();
                if submit_queue.entries.is_empty() {
                    return;
                }
            }
        };
        thread::Builder::new().name("triga-wgpu-submit".into()).spawn(drain_queue).is_ok()
    }

    fn submit_now(&self, pending: PendingSubmission, last_index: &mut SubmissionIndex) -> Result<SubmissionIndex> {
        let PendingSubmission { commands, inline_uploads, mut actions, failure } = pending;
        let submitted = Instant::now();
        let submit = || match commands {
            Some(commands) => {
                inline_uploads.iter().for_each(|(buffer, bytes)| self.queue.write_buffer(buffer, 0, bytes));
                let submission = self.core_queue.submit(&[commands]);
                actions
                    .iter_mut()
                    .filter_map(CompletionAction::staging_buffer_mut)
                    .for_each(|staging| staging.request_mapping());
                submission
            }
            // Only this call returns the latest submission index of the device's owner.
            None => Some(self.core_queue.on_submitted_work_done(Box::new(|| ())).unwrap_or(0).max(*last_index)),
        };
        let result =
            failure.get().cloned().map_or_else(|| self.run_in_error_scope("submit a batch of commands", submit), Err);
        match result.and_then(|result| result.ok_or_else(|| error!(Driver, "wgpu dropped a batch of commands"))) {
            Ok(submission) => {
                *last_index = submission;
                if !actions.is_empty() {
                    self.progress.lock().defer_actions(submission, submitted, actions.into_iter());
                }
                Ok(submission)
            }
            Err(cause) => {
                // The caller may now free the targets of earlier downloads, which must not be written after that.
                _ = self.wait_for_submission(*last_index, None);
                Err(failure.get_or_init(|| cause).clone())
            }
        }
    }
}
