//! Commands that go to the device in one submission.

use triga_core::Result;

use super::Queue;
use crate::clock::Timestamps;
use crate::context::Context;
use crate::progress::CompletionAction;
use crate::submit_queue::PendingSubmission;

/// Recording cannot fail: wgpu keeps its errors until the encoder is finished.
pub struct Batch {
    /// Left open for the next dispatch, since starting a pass costs as much as several of them.
    pub pass: Option<wgpu::ComputePass<'static>>,
    encoder: wgpu::CommandEncoder,
    /// Bytes to write to the queue's `upload_buffer`.
    pub inline_uploads: Vec<u8>,
    pub actions: Vec<CompletionAction>,
    /// The number of timestamps written, and the slot for their host times.
    pub timestamps: Option<(u32, Timestamps)>,
    pub command_count: u32,
    /// An estimate of the bytes that the device moves, as a proxy for run time.
    pub bytes: u64,
}

impl Batch {
    pub fn new(context: &Context) -> Self {
        // If creation fails, `finish` reports the error again.
        let _ignored = context.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let encoder = context.device.create_command_encoder(&wgpu::CommandEncoderDescriptor { label: Some("triga") });
        Self {
            pass: None,
            encoder,
            inline_uploads: Vec::new(),
            actions: Vec::new(),
            timestamps: None,
            command_count: 0,
            bytes: 0,
        }
    }

    /// The encoder, outside any pass.
    pub fn end_pass_and_get_encoder(&mut self) -> &mut wgpu::CommandEncoder {
        self.pass = None;
        &mut self.encoder
    }

    pub fn get_or_begin_pass(&mut self) -> &mut wgpu::ComputePass<'static> {
        self.pass.get_or_insert_with(|| self.encoder.begin_compute_pass(&Default::default()).forget_lifetime())
    }

    pub fn copy(&mut self, source: (&wgpu::Buffer, u64), target: (&wgpu::Buffer, u64), size: u64) {
        self.bytes += 2 * size;
        self.end_pass_and_get_encoder().copy_buffer_to_buffer(source.0, source.1, target.0, target.1, size);
    }

    /// Ends recording, and returns the commands with their inline uploads and completion actions.
    pub fn finish(mut self, queue: &mut Queue) -> Result<PendingSubmission> {
        if let Some(monitor) = &mut queue.loop_monitor {
            let action = monitor.download_texel(&queue.context, || self.end_pass_and_get_encoder())?;
            self.actions.extend(action);
        }
        queue.timestamp_source.download_timestamps(&queue.context, &mut self)?;
        let Self { pass, encoder, inline_uploads, actions, .. } = self;
        let commands = queue.context.run_in_error_scope("record a batch of commands", || {
            drop(pass);
            encoder.finish().as_core()
        })?;
        let inline_uploads = (!inline_uploads.is_empty()).then(|| (queue.upload_buffer.raw.clone(), inline_uploads));
        Ok(PendingSubmission { commands, inline_uploads, actions, failure: queue.failure.clone() })
    }
}
