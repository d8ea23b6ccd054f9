//! Reads the time at a point in a queue: from the device's clock, or else from the host's.

use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use triga_core::{Result, error};
use wgpu::{BufferUsages, MapMode};

use super::batch::Batch;
use super::{BATCH_LIMITS, Queue};
use crate::capabilities::INLINE_TIMESTAMPS;
use crate::clock::{TimestampRef, Timestamps};
use crate::context::Context;
use crate::progress::CompletionAction;
use crate::submit_queue::SubmissionHandle;

/// The maximum number of timestamps in one batch.
const MAX_TIMESTAMPS: u32 = 2 * BATCH_LIMITS.0;

pub enum TimestampSource {
    /// Each batch resolves its timestamps before the next one overwrites them.
    Device { queries: wgpu::QuerySet, resolved: wgpu::Buffer, inline: bool },
    /// The thread starts with the first timed command.
    Host(Option<CompletionThread>),
}

impl TimestampSource {
    pub fn new(context: &Context) -> Result<Self> {
        if !context.capabilities.clock.on_device {
            return Ok(Self::Host(None));
        }
        let descriptor =
            wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: MAX_TIMESTAMPS };
        let usage = BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC;
        Ok(Self::Device {
            queries: context
                .run_in_error_scope("create timestamp queries", || context.device.create_query_set(&descriptor))?,
            resolved: context.create_buffer("triga timestamps", (MAX_TIMESTAMPS * wgpu::QUERY_SIZE).into(), usage)?,
            inline: context.device.features().contains(INLINE_TIMESTAMPS),
        })
    }

    /// Records the download of the timestamps of `batch`.
    pub fn download_timestamps(&self, context: &Context, batch: &mut Batch) -> Result<()> {
        if let (Self::Device { queries, resolved, .. }, Some((count, times))) = (self, batch.timestamps.take()) {
            let size = count * wgpu::QUERY_SIZE;
            let staging = context.acquire_staging_buffer(MapMode::Read, size as usize)?;
            batch.end_pass_and_get_encoder().resolve_query_set(queries, 0..count, resolved, 0);
            batch.copy((resolved, 0), (&staging.buffer, 0), size.into());
            batch.actions.push(CompletionAction::ConvertTicks { staging, count: count as usize, times });
        }
        Ok(())
    }
}

impl Queue {
    /// Gives the device's timeline its first anchor, while the device is likely to be idle.
    pub fn calibrate_clock(&mut self) -> Result<()> {
        if let TimestampSource::Device { .. } = self.timestamp_source {
            self.write_timestamp()?;
        }
        self.submit_batch()
    }

    /// Records a timestamp at which all earlier commands will have finished.
    pub fn write_timestamp(&mut self) -> Result<TimestampRef> {
        let TimestampSource::Device { queries, inline, .. } = &self.timestamp_source else {
            return self.write_host_timestamp();
        };
        let batch = self.batch.get_or_insert_with(|| Batch::new(&self.context));
        let (count, times) = batch.timestamps.get_or_insert_default();
        if *count == MAX_TIMESTAMPS {
            self.submit_batch()?;
            return self.write_timestamp();
        }
        let (index, times) = (*count, times.clone());
        *count += 1;
        match (&mut batch.pass, inline) {
            (Some(pass), true) => pass.write_timestamp(queries, index),
            (None, true) => batch.end_pass_and_get_encoder().write_timestamp(queries, index),
            (_, false) => {
                let timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
                    query_set: queries,
                    beginning_of_pass_write_index: Some(index),
                    end_of_pass_write_index: None,
                });
                let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
                batch.pass = Some(batch.end_pass_and_get_encoder().begin_compute_pass(&descriptor).forget_lifetime());
            }
        }
        Ok(TimestampRef { times, index: index as usize })
    }

    fn write_host_timestamp(&mut self) -> Result<TimestampRef> {
        // Start the thread first: a later failure could leave a download in flight, whose target the caller then frees.
        if let TimestampSource::Host(completion_thread @ None) = &mut self.timestamp_source {
            *completion_thread = Some(CompletionThread::spawn(self.context.clone())?);
        }
        self.submit_batch()?;
        let times = Timestamps::default();
        let handle = self.enqueue_marker(vec![CompletionAction::RecordHostTime(times.clone())]);
        if !handle.has_finished(&self.context)?
            && let TimestampSource::Host(Some(completion_thread)) = &self.timestamp_source
        {
            completion_thread.watch_submission(handle);
        }
        Ok(TimestampRef { times, index: 0 })
    }
}

/// A thread that waits for submissions, so that their end times do not depend on when the caller polls.
pub struct CompletionThread(Option<(mpsc::Sender<SubmissionHandle>, JoinHandle<()>)>);

impl CompletionThread {
    fn spawn(context: Arc<Context>) -> Result<Self> {
        let (sender, handles) = mpsc::channel::<SubmissionHandle>();
        // A later fence wait reports the same error.
        let wait_for_completion = move |handle: SubmissionHandle| {
            _ = handle.wait_for_index().and_then(|index| context.wait_for_submission(index, None))
        };
        let watch = move || handles.into_iter().for_each(wait_for_completion);
        let thread = thread::Builder::new().name("triga-wgpu-timer".into()).spawn(watch);
        let thread = thread.map_err(|cause| error!(Driver, "could not start a thread to time wgpu's work: {cause}"))?;
        Ok(Self(Some((sender, thread))))
    }

    fn watch_submission(&self, handle: SubmissionHandle) {
        self.0.iter().for_each(|(sender, _)| _ = sender.send(handle.clone()));
    }
}

impl Drop for CompletionThread {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            _ = thread.join();
        }
    }
}
