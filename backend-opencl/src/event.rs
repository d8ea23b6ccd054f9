//! Events.

use std::any::Any;
use std::ffi::c_void;
use std::ptr;
use std::sync::mpsc;
use std::time::Duration;

use opencl3::command_queue::CL_QUEUE_DEVICE;
use opencl3::device::{CL_DEVICE_TYPE, CL_DEVICE_TYPE_CPU};
use opencl3::event::{CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_EVENT_COMMAND_QUEUE};
use opencl3::types::{cl_command_queue, cl_device_id, cl_device_type, cl_event, cl_int, cl_profiling_info};
use triga_core::Result;
use triga_core::backend::RawFence;
use triga_core::interrupt::poll_fence;

use crate::driver::{ClEvent, Owned, call, create_error, query};

pub(crate) struct Event(pub Owned<ClEvent>);

impl Event {
    /// Takes ownership of the event that `enqueue` writes.
    pub fn from_enqueue(enqueue: impl FnOnce(*mut cl_event) -> Result<()>) -> Result<Self> {
        let mut handle = ptr::null_mut();
        enqueue(&raw mut handle)?;
        Ok(Self(Owned::new(handle)))
    }

    /// Enqueues a marker that completes after all commands currently in `queue`.
    pub fn enqueue_marker(queue: cl_command_queue) -> Result<Self> {
        Self::from_enqueue(|event| call!(clEnqueueMarkerWithWaitList(queue, 0, ptr::null(), event)))
    }

    /// Makes later commands of `queue` wait for this event. A marker would not block an out-of-order queue.
    pub fn enqueue_barrier(&self, queue: cl_command_queue) -> Result<()> {
        call!(clEnqueueBarrierWithWaitList(queue, 1, &self.0.get(), ptr::null_mut()))
    }

    /// Returns the timestamp `parameter` of a completed event, in nanoseconds on the device's clock.
    pub fn query_timestamp(&self, parameter: cl_profiling_info) -> Result<u64> {
        query!(clGetEventProfilingInfo(self.0.get(), parameter) as u64)
    }

    /// Whether the event belongs to a command of a CPU device. A user event has no device.
    fn is_on_cpu(&self) -> Result<bool> {
        let queue = query!(clGetEventInfo(self.0.get(), CL_EVENT_COMMAND_QUEUE) as cl_command_queue)?;
        if queue.is_null() {
            return Ok(false);
        }
        let device = query!(clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE) as cl_device_id)?;
        Ok(query!(clGetDeviceInfo(device, CL_DEVICE_TYPE) as cl_device_type)? & CL_DEVICE_TYPE_CPU != 0)
    }

    /// Sleeps until the driver calls back, and returns false if `timeout` passes first.
    fn wait_for_callback(&self, timeout: Duration) -> Result<bool> {
        extern "C" fn notify(_event: cl_event, _status: cl_int, sender: *mut c_void) {
            // SAFETY: `sender` is the box created below, and the driver calls back once.
            _ = unsafe { Box::from_raw(sender.cast::<mpsc::SyncSender<()>>()) }.send(());
        }
        let (sender, receiver) = mpsc::sync_channel::<()>(1);
        call!(clSetEventCallback(self.0.get(), CL_COMPLETE, Some(notify), Box::into_raw(Box::new(sender)).cast()))?;
        Ok(receiver.recv_timeout(timeout).is_ok())
    }
}

// SAFETY: OpenCL reports completion only after the earlier commands of the queue.
unsafe impl RawFence for Event {
    fn is_reached(&self) -> Result<bool> {
        match query!(clGetEventInfo(self.0.get(), CL_EVENT_COMMAND_EXECUTION_STATUS) as cl_int)? {
            status if status < 0 => Err(create_error("an OpenCL command", status)),
            status => Ok(status == CL_COMPLETE),
        }
    }

    fn wait(&self) -> Result<()> {
        // On failure, the event's status is more specific than the wait's.
        call!(clWaitForEvents(1, &self.0.get())).or_else(|error| self.is_reached().and(Err(error)))
    }

    fn wait_timeout(&self, timeout: Duration) -> Result<bool> {
        // Polling would take a core from a CPU's kernels, and a GPU's driver may call back milliseconds late. An error
        // from this method would count the work as failed, so a failure to set the callback up leads to polling too.
        if !self.is_reached()?
            && self.is_on_cpu().unwrap_or(false)
            && let Ok(has_finished) = self.wait_for_callback(timeout)
        {
            return if has_finished { self.wait().map(|()| true) } else { Ok(false) };
        }
        poll_fence(self, timeout)
    }
}

/// Returns a new reference to the event of `fence`. `None` if the fence is another backend's.
pub fn retain_event(fence: &dyn RawFence) -> Option<Result<opencl3::event::Event>> {
    let handle = (fence as &dyn Any).downcast_ref::<Event>()?.0.get();
    Some(call!(clRetainEvent(handle)).map(|()| opencl3::event::Event::new(handle)))
}
