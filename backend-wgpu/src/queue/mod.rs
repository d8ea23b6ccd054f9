//! A queue: it records commands into a batch, and decides when to submit it.
//!
//! All queues of a device share wgpu's single queue, so submitted work is already ordered.

mod batch;
mod launch;
mod timing;
mod transfer;

use std::sync::Arc;
use std::time::{Duration, Instant};

use triga_core::backend::{Arguments, Command, RawFence, RawQueue, RawTimer, downcast};
use triga_core::{Result, error};
use wgpu::BufferUsages;

use crate::buffer::Buffer;
use crate::clock::Timer;
use crate::context::Context;
use crate::kernel::Kernel;
use crate::loop_monitor::LoopMonitor;
use crate::owned::Owned;
use crate::progress::{CompletionAction, Fence};
use crate::submit_queue::{ErrorSlot, PendingSubmission, SubmissionHandle};
use batch::Batch;
use timing::TimestampSource;

/// The maximum size in bytes of one batch's small uploads and parameters.
const UPLOAD_BUFFER_SIZE: usize = 512 << 10;
/// The command count and the byte count at which a batch is full.
const BATCH_LIMITS: (u32, u64) = (128, 8 << 30);
/// When the device is almost idle, a batch is submitted early if it moves this many bytes or this much time has passed
/// since the last submission. Either way, submitting takes a small fraction of the time.
const EARLY_SUBMIT_THRESHOLDS: (u64, Duration) = (384 << 20, Duration::from_millis(1));

pub struct Queue {
    context: Arc<Context>,
    batch: Option<Batch>,
    /// Receives a batch's [`Batch::inline_uploads`]. `write_buffer` runs after earlier submissions and before the next
    /// one's commands, so one buffer serves every batch, and nothing that a batched command needs is overwritten.
    upload_buffer: Arc<Buffer>,
    timestamp_source: TimestampSource,
    /// Created for the first monitored kernel.
    loop_monitor: Option<LoopMonitor>,
    /// The last two submissions that this queue made, the later one first.
    recent_submissions: [Option<SubmissionHandle>; 2],
    last_submitted: Instant,
    failure: ErrorSlot,
}

impl Queue {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let usage = BufferUsages::UNIFORM | BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let upload_buffer = context.create_buffer("triga inline uploads", UPLOAD_BUFFER_SIZE as u64, usage)?;
        Ok(Self {
            context: context.clone(),
            batch: None,
            upload_buffer: Arc::new(Buffer::new(context, upload_buffer, false)),
            timestamp_source: TimestampSource::new(context)?,
            loop_monitor: None,
            recent_submissions: [None, None],
            last_submitted: Instant::now(),
            failure: ErrorSlot::default(),
        })
    }

    fn get_or_create_batch(&mut self) -> &mut Batch {
        self.batch.get_or_insert_with(|| Batch::new(&self.context))
    }

    fn check_not_failed(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Appends `size` zero bytes to the batch's inline uploads. Returns their offset in `upload_buffer`, and the bytes.
    fn reserve_inline_upload(&mut self, size: usize, alignment: usize) -> Result<(u64, &mut [u8])> {
        if self.get_or_create_batch().inline_uploads.len().next_multiple_of(alignment) + size > UPLOAD_BUFFER_SIZE {
            self.submit_batch()?;
        }
        let inline_uploads = &mut self.get_or_create_batch().inline_uploads;
        let offset = inline_uploads.len().next_multiple_of(alignment);
        inline_uploads.resize(offset + size, 0);
        Ok((offset as u64, &mut inline_uploads[offset..]))
    }

    /// # Safety
    ///
    /// As for [`RawQueue::submit`].
    unsafe fn record_command(&mut self, command: &Command<'_>) -> Result<()> {
        self.check_not_failed()?;
        let unsupported = || Err(error!(Unsupported, "wgpu has no native kernels, graphs or matrix library"));
        match *command {
            Command::Marker => Ok(()),
            Command::Launch(launch) => match launch.arguments {
                Arguments::Shader { bindings, immediates } => {
                    let slices = bindings.iter().map(|&region| region.into()).collect();
                    self.launch(downcast::<Owned<Kernel>>(launch.kernel), slices, immediates, launch.workgroups)
                }
                Arguments::Native { .. } => unsupported(),
            },
            Command::Copy { source, target } => self.copy(source.into(), target.into()),
            Command::Fill { pattern, target } => self.fill(pattern, target.into()),
            Command::Write { source, target } => self.upload(source, target.into()),
            // SAFETY: the memory is valid, and nothing writes to it.
            Command::Upload { source, target } => self.upload(unsafe { source.0.as_ref() }, target.into()),
            Command::Download { source, target } => self.download(source.into(), target),
            Command::Library(..) | Command::Replay(_) => unsupported(),
        }
    }

    /// Counts a command, and submits the batch if it is full or the device is almost idle.
    fn end_command(&mut self) -> Result<()> {
        let batch = self.get_or_create_batch();
        batch.command_count += 1;
        let (command_count, bytes) = (batch.command_count, batch.bytes);
        let exceeds_threshold =
            bytes >= EARLY_SUBMIT_THRESHOLDS.0 || self.last_submitted.elapsed() >= EARLY_SUBMIT_THRESHOLDS.1;
        let is_almost_idle =
            || self.recent_submissions[1].as_ref().map_or(Ok(true), |handle| handle.has_finished(&self.context));
        if command_count >= BATCH_LIMITS.0 || bytes >= BATCH_LIMITS.1 || exceeds_threshold && is_almost_idle()? {
            self.submit_batch()?;
        }
        Ok(())
    }

    fn submit_batch(&mut self) -> Result<()> {
        if let Some(batch) = self.batch.take() {
            match batch.finish(self) {
                Ok(pending) => {
                    self.recent_submissions =
                        [Some(self.context.enqueue_submission(pending)), self.recent_submissions[0].take()]
                }
                Err(cause) => {
                    // The caller may now free the targets of earlier downloads, which must not be written after that.
                    _ = self
                        .enqueue_marker(Vec::new())
                        .wait_for_index()
                        .and_then(|last| self.context.wait_for_submission(last, None));
                    _ = self.failure.set(cause);
                }
            }
            self.last_submitted = Instant::now();
        }
        self.check_not_failed()
    }

    /// Enqueues a marker after all earlier submissions. `actions` run when the marker is reached.
    fn enqueue_marker(&self, actions: Vec<CompletionAction>) -> SubmissionHandle {
        self.context.enqueue_submission(PendingSubmission {
            commands: None,
            inline_uploads: None,
            actions,
            failure: self.failure.clone(),
        })
    }
}

// SAFETY: each command becomes the wgpu calls with the same meaning, in order.
unsafe impl RawQueue for Owned<Queue> {
    unsafe fn submit(&mut self, command: &Command<'_>) -> Result<()> {
        // SAFETY: guaranteed by the caller.
        unsafe { self.record_command(command) }?;
        self.end_command()
    }

    unsafe fn submit_timed(&mut self, command: &Command<'_>) -> Result<Box<dyn RawTimer>> {
        let start = self.write_timestamp()?;
        // SAFETY: guaranteed by the caller.
        unsafe { self.record_command(command) }?;
        let end = self.write_timestamp()?;
        self.end_command()?;
        Ok(Box::new(Timer { start, end }))
    }

    fn start(&mut self) -> Result<()> {
        self.submit_batch()
    }

    fn flush(&mut self) -> Result<()> {
        self.submit_batch()?;
        self.recent_submissions[0].iter().try_for_each(|handle| handle.wait_for_index().map(drop))
    }

    fn fence(&mut self) -> Result<Arc<dyn RawFence>> {
        let has_batch = self.batch.is_some();
        self.submit_batch()?;
        let handle =
            self.recent_submissions[0].clone().filter(|_| has_batch).unwrap_or_else(|| self.enqueue_marker(Vec::new()));
        let kernel_failure = self.loop_monitor.as_mut().map(LoopMonitor::take_failure);
        Ok(Arc::new(Fence::new(self.context.clone(), handle, kernel_failure)))
    }

    fn wait_for(&mut self, _fence: &Arc<dyn RawFence>) -> Result<()> {
        Ok(())
    }
}
