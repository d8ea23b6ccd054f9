//! Streams and events.

use std::sync::Arc;

use cudarc::driver::sys::{self, CUevent, CUevent_flags, CUresult, CUstream, CUstream_flags};
use triga_core::Result;
use triga_core::backend::RawFence;

use crate::context::{Context, ContextGuard, Handle, Owner};
use crate::driver::{call, check, get};

pub(crate) struct Stream {
    pub context: Arc<Context>,
    pub handle: Handle<CUstream>,
    /// `None` for a stream that this backend created.
    owner: Option<Owner>,
}

impl Stream {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let _current = context.enter()?;
        // SAFETY: the context is current.
        let handle = Handle(unsafe { get!(cuStreamCreate(CUstream_flags::CU_STREAM_NON_BLOCKING as u32)) }?);
        Ok(Self { context: context.clone(), handle, owner: None })
    }

    /// # Safety
    ///
    /// The stream stays valid until `owner` is dropped.
    pub unsafe fn adopt(context: &Arc<Context>, handle: CUstream, owner: Owner) -> Result<Self> {
        let _current = context.enter()?;
        let mut stream_context = std::ptr::null_mut();
        // SAFETY: the caller guarantees that the stream is valid. A default stream belongs to whichever context is
        // current.
        unsafe { call!(cuStreamGetCtx(handle, &raw mut stream_context)) }?;
        triga_core::ensure!(
            stream_context == context.handle.0,
            Argument,
            "the stream {handle:p} belongs to the context {stream_context:p}, not to {:p}; pass a stream of that context",
            context.handle.0
        );
        Ok(Self { context: context.clone(), handle: Handle(handle), owner: Some(owner) })
    }

    pub fn is_foreign(&self) -> bool {
        self.owner.is_some()
    }

    /// Whether the handle is `CU_STREAM_PER_THREAD`, which means another stream on each thread.
    pub fn is_per_thread(&self) -> bool {
        self.handle.0.addr() == 2
    }

    /// Records an event that only orders work.
    pub fn record_marker(&self, current: &ContextGuard) -> Result<Event> {
        self.record_event(false, current)
    }

    /// Records an event that reads the device's clock.
    pub fn record_timed_event(&self, current: &ContextGuard) -> Result<Event> {
        self.record_event(true, current)
    }

    fn record_event(&self, timed: bool, _current: &ContextGuard) -> Result<Event> {
        let flags = if timed { CUevent_flags::CU_EVENT_DEFAULT } else { CUevent_flags::CU_EVENT_DISABLE_TIMING };
        let free_event = self.context.free_events[usize::from(timed)].lock().pop();
        // SAFETY: the context is current.
        let handle = free_event.map_or_else(|| unsafe { get!(cuEventCreate(flags as u32)) }.map(Handle), Ok)?;
        let event = Event { context: self.context.clone(), handle, timed };
        // SAFETY: both belong to the current context. Waits already queued on a reused event are unaffected.
        unsafe { call!(cuEventRecord(handle.0, self.handle.0)) }?;
        Ok(event)
    }

    /// # Safety
    ///
    /// The event is valid.
    pub unsafe fn wait_for(&self, event: CUevent, _current: &ContextGuard) -> Result<()> {
        // SAFETY: the context is current, and the event may belong to any context.
        unsafe { call!(cuStreamWaitEvent(self.handle.0, event, 0)) }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if !self.is_foreign() {
            // SAFETY: `self` owns the stream.
            self.context.destroy(|| unsafe { call!(cuStreamDestroy_v2(self.handle.0)) });
        }
    }
}

/// A recorded event, which returns to its context's free list when dropped.
pub(crate) struct Event {
    context: Arc<Context>,
    pub handle: Handle<CUevent>,
    timed: bool,
}

impl Event {
    /// The seconds from `earlier` to this event, negative if it was in fact later. Both have been reached.
    pub fn seconds_since(&self, earlier: &Self, _current: &ContextGuard) -> Result<f64> {
        let mut milliseconds = 0.0;
        let functions = &self.context.driver.functions;
        // SAFETY: both events belong to the current context.
        unsafe { call!(functions => cuEventElapsedTime(&raw mut milliseconds, earlier.handle.0, self.handle.0)) }?;
        Ok(f64::from(milliseconds) / 1e3)
    }
}

// SAFETY: CUDA reports completion only after the earlier commands of the queue.
unsafe impl RawFence for Event {
    fn is_reached(&self) -> Result<bool> {
        let _current = self.context.enter()?;
        // SAFETY: the event belongs to the current context.
        match unsafe { sys::cuEventQuery(self.handle.0) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => check("cuEventQuery", status).map(|()| true),
        }
    }

    fn wait(&self) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the event belongs to the current context.
        unsafe { call!(cuEventSynchronize(self.handle.0)) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        self.context.free_events[usize::from(self.timed)].lock().push(self.handle);
    }
}
