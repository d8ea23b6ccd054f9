//! Translates commands to driver calls on a stream.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use cudarc::driver::sys::{CUevent, CUstream};
use triga_core::backend::{Command, Launch, LibraryOp, RawFence, RawQueue, RawTimer, Region, downcast};
use triga_core::host_memory::try_to_vec;
use triga_core::{Error, Result, error};

use crate::batch::{Batch, DeferredTimer};
use crate::blas::Blas;
use crate::clock::Clock;
use crate::context::ContextGuard;
use crate::driver::call;
use crate::graph::Recording;
use crate::launch::{count_threads, for_each_part};
use crate::memory::{Allocation, get_device_address};
use crate::stream::{Event, Stream};
use crate::timed_stream::TimedStream;

/// A CUDA stream, as a queue.
pub struct CudaQueue {
    /// Created by the first product.
    blas: Option<Blas>,
    batch: Batch,
    /// The error from submitting batched launches, until a flush reports it.
    batch_error: Option<Error>,
    timed_stream: TimedStream,
    /// Scratch buffer for packing a launch's arguments.
    block: Vec<u8>,
    /// For the per-thread stream: the thread whose stream holds the latest command, and the end of that command.
    last_command: Option<(ThreadId, Event)>,
}

impl CudaQueue {
    pub(crate) fn new(stream: Stream, clock: Arc<Clock>) -> Self {
        let timed_stream = TimedStream::new(stream, clock);
        Self {
            blas: None,
            batch: Batch::default(),
            batch_error: None,
            timed_stream,
            block: Vec::new(),
            last_command: None,
        }
    }

    /// The stream, which stays valid as long as the queue does. From now on launches are not batched.
    pub fn share_stream(&mut self) -> CUstream {
        self.submit_batch();
        self.timed_stream.is_shared = true;
        self.timed_stream.get_untimed_handle()
    }

    /// Whether `stream` is the queue's own, on whichever thread it is used.
    pub fn runs_in(&self, stream: CUstream) -> bool {
        self.timed_stream.stream.handle.0 == stream && !self.timed_stream.stream.is_per_thread()
    }

    /// Makes later commands wait for the work that `event` currently captures.
    ///
    /// # Safety
    ///
    /// The event is valid during the call.
    pub unsafe fn wait_for_event(&mut self, event: CUevent) -> Result<()> {
        // SAFETY: the caller guarantees that `event` is valid.
        self.enqueue_synchronization(|stream, current| unsafe { stream.wait_for(event, current) })
    }

    /// Makes later commands wait for the work that is currently in `other`.
    ///
    /// # Safety
    ///
    /// The stream is valid during the call.
    pub unsafe fn follow(&mut self, other: CUstream) -> Result<()> {
        // SAFETY: the caller guarantees that `other` is valid.
        let other = unsafe { Stream::adopt(&self.timed_stream.stream.context, other, Box::new(())) }?;
        self.enqueue_synchronization(|stream, current| order_streams(&other, stream, current))
    }

    /// Makes later work in `other` wait for this queue's commands so far.
    ///
    /// # Safety
    ///
    /// The stream is valid during the call.
    pub unsafe fn precede(&mut self, other: CUstream) -> Result<()> {
        // SAFETY: the caller guarantees that `other` is valid.
        let other = unsafe { Stream::adopt(&self.timed_stream.stream.context, other, Box::new(())) }?;
        self.enqueue_synchronization(|stream, current| order_streams(stream, &other, current))
    }

    /// Runs `enqueue` with the context current, ordered after the batch and after other threads' commands.
    #[inline]
    fn enqueue_in_order<T>(&mut self, enqueue: impl FnOnce(&mut Self, &ContextGuard) -> Result<T>) -> Result<T> {
        let current = self.timed_stream.stream.context.enter()?;
        self.submit_batch();
        if !self.timed_stream.stream.is_per_thread() {
            return enqueue(self, &current);
        }
        let this_thread = thread::current().id();
        if let Some((_, end)) = self.last_command.as_ref().filter(|(thread, _)| *thread != this_thread) {
            // SAFETY: `end` keeps the event valid.
            unsafe { self.timed_stream.stream.wait_for(end.handle.0, &current) }?;
        }
        let result = enqueue(self, &current);
        self.last_command = Some((this_thread, self.timed_stream.stream.record_marker(&current)?));
        result
    }

    /// Enqueues a synchronization operation.
    fn enqueue_synchronization<T>(&mut self, enqueue: impl FnOnce(&Stream, &ContextGuard) -> Result<T>) -> Result<T> {
        self.enqueue_in_order(|queue, current| {
            queue.batch.interrupt();
            queue.timed_stream.get_untimed_handle();
            enqueue(&queue.timed_stream.stream, current)
        })
    }

    fn submit_batch(&mut self) {
        if !self.batch.is_empty() {
            let current = self.timed_stream.stream.context.enter();
            // SAFETY: the submitter keeps the launches' memory valid until they have run.
            let result = current.and_then(|current| unsafe { self.batch.submit(&mut self.timed_stream, &current) });
            self.batch_error = self.batch_error.take().or(result.err());
        }
    }

    /// Adds `launch` to the batch if it is eligible, and returns whether it was added.
    fn try_batch_launch(&mut self, launch: &Launch<'_>, timer: Option<&DeferredTimer>) -> Result<bool> {
        if self.timed_stream.is_shared || !self.batch.should_batch(count_threads(launch)) {
            return Ok(false);
        }
        if self.batch.must_submit_before(timer.is_some()) {
            self.submit_batch();
        }
        for_each_part(launch, &mut self.block, |part| {
            self.batch.push_launch(part, timer.cloned());
            Ok(())
        })?;
        if self.batch.is_full() {
            self.submit_batch();
        }
        Ok(true)
    }

    /// # Safety
    ///
    /// As for [`RawQueue::submit`].
    unsafe fn submit_command(&mut self, command: &Command<'_>, timed: bool) -> Result<Option<Box<dyn RawTimer>>> {
        match command {
            Command::Launch(launch) => {
                let timer = timed.then(DeferredTimer::default);
                if self.try_batch_launch(launch, timer.as_ref())? {
                    return Ok(timer.map(|timer| Box::new(timer) as _));
                }
            }
            _ => self.batch.interrupt(),
        }
        self.enqueue_in_order(|Self { blas, timed_stream, block, .. }, current| {
            // Setting cuBLAS up takes milliseconds, which must not count towards the product's time.
            if matches!(command, Command::Library(LibraryOp::Matmul(_), _)) && blas.is_none() {
                *blas = Some(Blas::new(&timed_stream.stream, current)?);
            }
            // SAFETY: guaranteed by the caller.
            let mut run = |stream| unsafe { enqueue_command(command, stream, blas.as_ref(), block, current) };
            match timed {
                true => Ok(Some(Box::new(timed_stream.enqueue_timed(current, run)?) as _)),
                false => run(timed_stream.get_untimed_handle()).map(|()| None),
            }
        })
    }
}

// SAFETY: each command becomes the CUDA calls with the same meaning, in order.
unsafe impl RawQueue for CudaQueue {
    unsafe fn submit(&mut self, command: &Command<'_>) -> Result<()> {
        // SAFETY: guaranteed by the caller.
        unsafe { self.submit_command(command, false) }.map(drop)
    }

    unsafe fn submit_timed(&mut self, command: &Command<'_>) -> Result<Box<dyn RawTimer>> {
        // SAFETY: guaranteed by the caller.
        Ok(unsafe { self.submit_command(command, true) }?.expect("the command is timed"))
    }

    fn flush(&mut self) -> Result<()> {
        self.submit_batch();
        if self.timed_stream.stream.is_per_thread() {
            self.enqueue_in_order(|_, _| Ok(()))?;
        }
        self.batch_error.take().map_or(Ok(()), Err)
    }

    fn fence(&mut self) -> Result<Arc<dyn RawFence>> {
        self.flush()?;
        self.enqueue_synchronization(|stream, current| Ok(Arc::new(stream.record_marker(current)?) as _))
    }

    fn wait_for(&mut self, fence: &Arc<dyn RawFence>) -> Result<()> {
        // SAFETY: the fence keeps its event.
        unsafe { self.wait_for_event(downcast::<Event>(&**fence).handle.0) }
    }
}

/// # Safety
///
/// As for [`RawQueue::submit`].
unsafe fn enqueue_command(
    command: &Command<'_>,
    stream: CUstream,
    blas: Option<&Blas>,
    block: &mut Vec<u8>,
    current: &ContextGuard,
) -> Result<()> {
    let size = |region: &Region<'_>| region.size as usize;
    // SAFETY: the context is current, and the caller keeps the command's memory valid until it has run.
    unsafe {
        match command {
            Command::Marker => Ok(()),
            Command::Launch(launch) => for_each_part(launch, block, |part| part.launch(stream)),
            Command::Copy { source, target } => {
                call!(cuMemcpyDtoDAsync_v2(
                    get_device_address(target),
                    get_device_address(source),
                    size(target),
                    stream
                ))
            }
            Command::Fill { pattern, target } => {
                call!(cuMemsetD32Async(get_device_address(target), *pattern, size(target) / 4, stream))
            }
            Command::Write { source, target } => {
                // The driver has staged ordinary memory by the time it returns, but reads pinned memory later.
                let pinned = Allocation::from_address(source.as_ptr().addr() as u64, current)?.is_known();
                let source = if pinned { Cow::Owned(try_to_vec(source)?) } else { Cow::Borrowed(*source) };
                call!(cuMemcpyHtoDAsync_v2(get_device_address(target), source.as_ptr().cast(), size(target), stream))
            }
            Command::Upload { source, target } => {
                call!(cuMemcpyHtoDAsync_v2(get_device_address(target), source.0.as_ptr().cast(), size(target), stream))
            }
            Command::Download { source, target } => {
                call!(cuMemcpyDtoHAsync_v2(target.0.as_ptr().cast(), get_device_address(source), size(source), stream))
            }
            Command::Library(LibraryOp::Matmul(product), buffers) => {
                blas.expect("the cuBLAS handle has been created").multiply(product, buffers)
            }
            Command::Library(op, _) => Err(error!(Unsupported, "CUDA has no library for {op:?}")),
            Command::Replay(recording) => downcast::<Recording>(*recording).graph.launch(stream),
        }
    }
}

/// Returns the event of a CUDA `fence`. The event is not reused while `fence` lives.
pub fn get_event(fence: &dyn RawFence) -> Option<CUevent> {
    (fence as &dyn Any).downcast_ref::<Event>().map(|event| event.handle.0)
}

/// Orders the current work in `first` before later work in `second`.
fn order_streams(first: &Stream, second: &Stream, current: &ContextGuard) -> Result<()> {
    if first.handle == second.handle {
        return Ok(());
    }
    let end = first.record_marker(current)?;
    // SAFETY: `end` keeps the event valid.
    unsafe { second.wait_for(end.handle.0, current) }
}
