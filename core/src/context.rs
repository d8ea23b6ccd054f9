//! The state that all handles of one device share and keep alive.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use parking_lot::{Mutex, RwLock};

use crate::backend::{Opened, RawQueue};
use crate::fork::{DeviceSlot, force_unlock};
use crate::kernel::KernelCache;
use crate::memory::{Pool, Staging};
use crate::profile::Recorder;
use crate::queue::{Failures, SubmissionIndices, Timeline};
use crate::{Capabilities, Error, Limits, Result, ensure, registry};

/// The resources of an open device. The fields are declared in the required drop order.
pub(crate) struct Context {
    pub id: u32,
    pub capabilities: Capabilities,
    pub failures: Failures,
    pub recorder: Recorder,
    retired: Mutex<Vec<Retired>>,
    pub kernels: KernelCache,
    pub staging: Staging,
    pub pool: Pool,
    timelines: RwLock<Vec<Arc<Timeline>>>,
    pub raw: DeviceSlot,
}

/// A resource that its owner has dropped, and that queued work may still use.
struct Retired {
    _item: Box<dyn Any + Send>,
    until: SubmissionIndices,
}

impl Context {
    pub fn new(opened: Opened) -> Arc<Self> {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        // SAFETY: this crate is the layer that upholds the design rules.
        let (device, queue) = unsafe { opened.into_parts() };
        let context = Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            capabilities: device.capabilities().clone(),
            failures: Failures::default(),
            recorder: Recorder::default(),
            retired: Mutex::default(),
            kernels: KernelCache::default(),
            staging: Staging::default(),
            pool: Pool::default(),
            timelines: RwLock::new(vec![Arc::new(Timeline::new(0, queue))]),
            raw: DeviceSlot::new(device),
        });
        registry::add_context(&context);
        context
    }

    /// Whether the device belongs to the host backend, which has no driver.
    pub fn is_host(&self) -> bool {
        self.raw.info().backend == "host"
    }

    /// Whether all work is known to have finished, and no thread holds one of the context's locks. Never blocks.
    pub fn is_idle(&self) -> bool {
        !(self.retired.is_locked() || self.recorder.is_locked() || self.kernels.is_compiling())
            && self.timelines().iter().all(|timeline| timeline.is_idle())
    }

    /// Makes every later use fail with `error`, without calling the backend.
    ///
    /// # Safety
    ///
    /// This is the only thread of a child of `fork`, and it is not using the device.
    pub unsafe fn abandon(&self, error: &Error) {
        self.raw.mark_lost(error);
        // SAFETY: guaranteed by the caller. The data behind the locks may be inconsistent, so it is replaced without
        // being read.
        unsafe {
            self.failures.abandon(error);
            self.recorder.abandon();
            self.timelines().iter().for_each(|timeline| timeline.abandon(error));
            force_unlock(&self.retired);
            self.retired.data_ptr().write(Vec::new());
        }
    }

    pub fn limits(&self) -> &Limits {
        &self.capabilities.limits
    }

    /// The device's name in messages.
    pub fn name(&self) -> String {
        let info = self.raw.info();
        format!("{} ({})", info.name, info.backend)
    }

    /// Fails if `owner` is another device, or if this device is lost. `what` names the handle in the error.
    #[inline]
    pub fn check_same_device(&self, owner: &Self, what: impl std::fmt::Display) -> Result<()> {
        ensure!(
            std::ptr::eq(self, owner),
            Argument,
            "{what} belongs to another device, {}, than the queue, which is on {}; create it on the queue's device",
            owner.name(),
            self.name()
        );
        // Pinned staging memory is not mapped in a child of `fork`, so a transfer has to fail before it submits.
        self.failures.check_not_fatal()
    }

    pub fn timeline(&self, index: u32) -> Arc<Timeline> {
        self.timelines.read()[index as usize].clone()
    }

    pub fn timelines(&self) -> Vec<Arc<Timeline>> {
        self.timelines.read().clone()
    }

    /// Assigns a timeline to `raw`. A closed timeline is reused, to keep the timeline count small.
    pub fn open_timeline(&self, raw: Box<dyn RawQueue>) -> Arc<Timeline> {
        let mut raw = Some(raw);
        if let Some(reopened) = self.timelines().into_iter().find(|timeline| timeline.reopen(&mut raw)) {
            return reopened;
        }
        let mut timelines = self.timelines.write();
        let timeline = Arc::new(Timeline::new(timelines.len() as u32, raw.expect("no timeline took the queue")));
        timelines.push(timeline.clone());
        timeline
    }

    /// The last submitted command of each queue.
    pub fn get_last_submissions(&self) -> SubmissionIndices {
        self.timelines().iter().map(|timeline| timeline.last_submitted()).collect()
    }

    /// Waits for every queue.
    pub fn synchronize(&self) -> Result<()> {
        let marks: SubmissionIndices = self.timelines().iter().map(|timeline| timeline.insert_marker()).collect();
        self.wait_for_all(&marks)?;
        self.free_retired_resources();
        self.failures.take_unreported()
    }

    /// Drops `item` once the commands in `until` have finished.
    pub fn retire(&self, item: Box<dyn Any + Send>, until: SubmissionIndices) {
        if !self.are_finished(&until) {
            self.retired.lock().push(Retired { _item: item, until });
        }
    }

    /// Releases the resources that finished work no longer needs.
    pub fn free_retired_resources(&self) {
        // Dropping an item may call its owner's code, so it is done outside the lock.
        let done: Vec<_> = self.retired.lock().extract_if(.., |retired| self.are_finished(&retired.until)).collect();
        drop(done);
        if self.recorder.is_enabled() {
            self.timelines().iter().for_each(|timeline| self.collect_timings(timeline));
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        for timeline in self.timelines() {
            self.close(&timeline);
        }
        registry::remove_context(self.id);
    }
}
