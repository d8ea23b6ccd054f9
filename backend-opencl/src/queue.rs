//! Translates commands to calls on a primary command queue or on a profiled secondary one.
//!
//! Profiling is fixed when a command queue is created, and slows every command down. So a queue has a primary command
//! queue, owned or adopted, and switches to an in-order, profiled secondary one for commands that the primary cannot
//! run. It switches as rarely as possible, and each switch orders earlier work before later work.

use std::collections::VecDeque;
use std::ptr;
use std::sync::Arc;
use std::time::Instant;

use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_PROPERTIES};
use opencl3::event::CL_EVENT_CONTEXT;
use opencl3::types::{CL_NON_BLOCKING, cl_command_queue, cl_command_queue_properties, cl_context, cl_event};
use triga_core::backend::{Command, RawFence, RawQueue, RawTimer, Region, downcast};
use triga_core::host_memory::try_to_vec;
use triga_core::{Result, ensure, error};

use crate::clock::{CALIBRATION_INTERVAL, ClockSample, Timer};
use crate::context::Context;
use crate::driver::{ClQueue, Owned, call, query};
use crate::event::Event;
use crate::kernel::{self, Enqueue};
use crate::memory::get_cl_mem;

/// The number of commands after which the queue is flushed.
const FLUSH_INTERVAL: u32 = 32;
/// The maximum number of unfinished switches away from a primary queue with slow markers.
const MAX_PENDING_SWITCHES: usize = 64;

/// An OpenCL command queue, as a queue.
pub struct OpenClQueue {
    primary: Owned<ClQueue>,
    primary_is_profiled: bool,
    primary_is_in_order: bool,
    /// Each round trip adds commands to the primary queue, which must not accumulate if its markers are slow.
    primary_has_slow_markers: bool,
    /// The markers of the latest switches away from a primary queue with slow markers.
    queue_switch_events: VecDeque<Event>,
    secondary: Option<Owned<ClQueue>>,
    on_secondary: bool,
    unflushed_count: u32,
    /// When the clock is next due for calibration.
    calibration_due: Instant,
    /// Copies of what `Write` commands upload, each with the event after which it is no longer read.
    staged_writes: VecDeque<(Event, Vec<u8>)>,
    context: Arc<Context>,
}

impl OpenClQueue {
    pub(crate) fn new(context: &Arc<Context>, primary: Owned<ClQueue>) -> Result<Self> {
        let properties =
            query!(clGetCommandQueueInfo(primary.get(), CL_QUEUE_PROPERTIES) as cl_command_queue_properties)?;
        let primary_is_in_order = properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        Ok(Self {
            primary,
            primary_is_profiled: properties & CL_QUEUE_PROFILING_ENABLE != 0,
            primary_is_in_order,
            primary_has_slow_markers: !primary_is_in_order && context.description.has_slow_markers,
            queue_switch_events: VecDeque::new(),
            secondary: None,
            on_secondary: false,
            unflushed_count: 0,
            calibration_due: Instant::now(),
            staged_writes: VecDeque::new(),
            context: context.clone(),
        })
    }

    /// The primary command queue, valid as long as `self`. Commands added after a flush run after Triga's commands.
    pub fn handle(&self) -> cl_command_queue {
        self.primary.get()
    }

    /// Makes later commands wait until `event` is complete.
    ///
    /// # Safety
    ///
    /// The event is null, or valid during the call.
    pub unsafe fn wait_for_event(&mut self, event: cl_event) -> Result<()> {
        ensure!(!event.is_null(), Argument, "the cl_event is null; pass an event of the device's context");
        let (event_context, device_context) =
            (query!(clGetEventInfo(event, CL_EVENT_CONTEXT) as cl_context)?, self.context.handle.get());
        ensure!(
            event_context == device_context,
            Argument,
            "the cl_event {event:p} belongs to the context {event_context:p}, not to {device_context:p}; wait for it on the host"
        );
        // Nothing may wait for a command of another queue until that queue has been flushed.
        let event_queue = query!(clGetEventInfo(event, opencl3::event::CL_EVENT_COMMAND_QUEUE) as cl_command_queue)?;
        if !event_queue.is_null() {
            call!(clFlush(event_queue))?;
        }
        Event(Owned::retain(event)?).enqueue_barrier(self.current_queue())
    }

    fn current_queue(&self) -> cl_command_queue {
        self.secondary.as_ref().filter(|_| self.on_secondary).unwrap_or(&self.primary).get()
    }

    /// Switches to the secondary or the primary queue, and returns its handle.
    fn switch_queue(&mut self, secondary: bool) -> Result<cl_command_queue> {
        if secondary != self.on_secondary {
            if self.secondary.is_none() {
                self.secondary = Some(self.context.create_queue(CL_QUEUE_PROFILING_ENABLE)?);
            }
            let marker = Event::enqueue_marker(self.current_queue())?;
            self.flush_current()?;
            self.on_secondary = secondary;
            marker.enqueue_barrier(self.current_queue()).inspect_err(|_| self.on_secondary = !secondary)?;
            if secondary && self.primary_has_slow_markers {
                self.record_queue_switch(marker);
            }
        }
        Ok(self.current_queue())
    }

    fn record_queue_switch(&mut self, marker: Event) {
        if self.queue_switch_events.len() == MAX_PENDING_SWITCHES {
            // Ignore the error: failed work has finished too, and a fence reports it.
            let _ = self.queue_switch_events.pop_front().map(|oldest| oldest.wait());
        }
        self.queue_switch_events.push_back(marker);
    }

    fn flush_current(&mut self) -> Result<()> {
        self.unflushed_count = 0;
        call!(clFlush(self.current_queue()))
    }

    /// Calls `issue` to enqueue each part of `command`.
    fn enqueue_command(
        &mut self,
        command: &Command<'_>,
        issue: &mut dyn FnMut(Enqueue<'_>) -> Result<()>,
    ) -> Result<()> {
        // Flush first: after a later failure, the caller would free memory that the driver is still going to use.
        if self.unflushed_count >= FLUSH_INTERVAL {
            self.flush_current()?;
        }
        self.unflushed_count += 1;
        let queue = self.current_queue();
        let unpack_region = |region: &Region<'_>| (get_cl_mem(region), region.offset as usize, region.size as usize);
        let upload = |source: *const u8, target: &Region<'_>, event| {
            let (target, offset, size) = unpack_region(target);
            call!(clEnqueueWriteBuffer(
                queue,
                target,
                CL_NON_BLOCKING,
                offset,
                size,
                source.cast(),
                0,
                ptr::null(),
                event
            ))
        };
        match command {
            Command::Marker => issue(&|event| call!(clEnqueueMarkerWithWaitList(queue, 0, ptr::null(), event))),
            Command::Launch(launch) => kernel::launch(launch, queue, issue),
            Command::Copy { source, target } => issue(&|event| {
                let ((source, from, _), (target, to, size)) = (unpack_region(source), unpack_region(target));
                call!(clEnqueueCopyBuffer(queue, source, target, from, to, size, 0, ptr::null(), event))
            }),
            Command::Fill { pattern, target } => issue(&|event| {
                let ((target, offset, size), pattern) = (unpack_region(target), ptr::from_ref(pattern).cast());
                call!(clEnqueueFillBuffer(queue, target, pattern, 4, offset, size, 0, ptr::null(), event))
            }),
            Command::Write { source, target } => {
                self.free_staged_writes();
                let copy = try_to_vec(source)?;
                issue(&|event| upload(copy.as_ptr(), target, event))?;
                // Leak the copy if the marker fails, since the driver may still read it.
                let copy = std::mem::ManuallyDrop::new(copy);
                self.staged_writes.push_back((Event::enqueue_marker(queue)?, std::mem::ManuallyDrop::into_inner(copy)));
                Ok(())
            }
            Command::Upload { source, target } => issue(&|event| upload(source.0.as_ptr().cast(), target, event)),
            Command::Download { source, target } => issue(&|event| {
                let ((source, offset, size), target) = (unpack_region(source), target.0.as_ptr().cast());
                call!(clEnqueueReadBuffer(queue, source, CL_NON_BLOCKING, offset, size, target, 0, ptr::null(), event))
            }),
            Command::Library(..) | Command::Replay(_) => {
                Err(error!(Unsupported, "OpenCL supports no matrix products, sorts or graphs"))
            }
        }
    }

    fn free_staged_writes(&mut self) {
        while self.staged_writes.pop_front_if(|(read, _)| !matches!(read.is_reached(), Ok(false))).is_some() {}
    }
}

// SAFETY: each command becomes the OpenCL calls with the same meaning, in order.
unsafe impl RawQueue for OpenClQueue {
    unsafe fn submit(&mut self, command: &Command<'_>) -> Result<()> {
        self.switch_queue(!self.primary_is_in_order)?;
        self.enqueue_command(command, &mut |enqueue| enqueue(ptr::null_mut()))
    }

    unsafe fn submit_timed(&mut self, command: &Command<'_>) -> Result<Box<dyn RawTimer>> {
        let queue = self.switch_queue(!(self.primary_is_in_order && self.primary_is_profiled))?;
        let (now, mut calibration) = (Instant::now(), Vec::new());
        if now >= self.calibration_due {
            self.calibration_due = now + CALIBRATION_INTERVAL;
            calibration =
                (0..3).map(|_| ClockSample::measure_enqueue(|| Event::enqueue_marker(queue))).collect::<Result<_>>()?;
        }
        let (mut first, mut last) = (None, None);
        self.enqueue_command(command, &mut |enqueue| {
            match first {
                None => first = Some(ClockSample::measure_enqueue(|| Event::from_enqueue(enqueue))?),
                Some(_) => last = Some(Event::from_enqueue(enqueue)?),
            }
            Ok(())
        })?;
        let first = first.map_or_else(|| ClockSample::measure_enqueue(|| Event::enqueue_marker(queue)), Ok)?;
        Ok(Box::new(Timer { context: self.context.clone(), calibration, first, last }))
    }

    fn start(&mut self) -> Result<()> {
        if self.primary_has_slow_markers { self.flush_current() } else { self.flush() }
    }

    fn flush(&mut self) -> Result<()> {
        self.switch_queue(false)?;
        self.flush_current()
    }

    fn fence(&mut self) -> Result<Arc<dyn RawFence>> {
        self.free_staged_writes();
        let fence = Event::enqueue_marker(self.switch_queue(false)?)?;
        self.flush_current()?;
        Ok(Arc::new(fence))
    }

    fn wait_for(&mut self, fence: &Arc<dyn RawFence>) -> Result<()> {
        downcast::<Event>(&**fence).enqueue_barrier(self.current_queue())
    }
}
