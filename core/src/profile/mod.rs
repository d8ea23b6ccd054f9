//! Profiling: records of every kernel, copy, fill and compilation.

mod all_devices;
mod csv;
mod perfetto;
mod record;
mod recorder;
mod scope;
mod summary;
pub(crate) mod trace;
mod validate;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::panic::Location;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
pub use record::{Direction, MemoryLocation, MemorySample, Record, Thread, Work, WorkKind};
use recorder::Sink;
pub(crate) use recorder::{Call, PendingRecord, Recorder};
pub use scope::{Scope, ScopeGuard, scope};
use summary::Totals;
pub use summary::{Row, Table};

use crate::context::Context;
pub use crate::queue::SubmissionIndex;
use crate::{Clock, Device, Evaluate, Result, error, eval, registry};

/// The maximum number of individual records, and of memory samples, that a profile keeps.
const MAX_RECORDS: usize = 200_000;

/// The work of devices during a time interval. It prints as a table.
///
/// ```
/// let device = triga::best()?;
/// let x = triga::Array::from_slice(&device, &[1.0f32, 2.0, 3.0])?;
/// let (_, profile) = device.profile(|| triga::scope("wave", || (&x * 2.0).sin()))?;
/// println!("{profile}");
///
/// let rows = profile.by_scope().rows;
/// assert_eq!((&*rows[0].name, rows[0].calls, rows[0].bytes), ("wave", 1, 24));
/// profile.validate()?;
/// # Ok::<(), triga::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Profile {
    /// The devices.
    pub devices: Vec<ProfiledDevice>,
    /// The start time.
    pub start: Instant,
    /// The end time, which is after all the recorded work had finished.
    pub end: Instant,
    /// The work, in the order of submission.
    pub records: Vec<Record>,
    /// The number of records omitted from `records` in a long run. The tables still include them.
    pub dropped: u64,
    /// The memory pool's usage after each change, up to the same count limit as `records`.
    pub memory: Vec<MemorySample>,
    /// The id range of the operations that belong to the profile.
    ids: Range<u64>,
    /// The ids of the devices that have submitted any of those operations.
    active_devices: Vec<u32>,
    totals: Totals,
}

/// A device in a profile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProfiledDevice {
    /// The device's id, in the order in which the process opened devices.
    pub id: u32,
    /// The device's name.
    pub name: String,
    /// The source of timestamps. The error is the device's stated error, or the measured error if that was greater.
    pub clock: Clock,
}

impl Profile {
    fn new() -> Self {
        let (start, ids) = (Instant::now(), Call::next_id()..u64::MAX);
        let (devices, records, memory, active_devices, totals) = Default::default();
        Self { devices, start, end: start, records, dropped: 0, memory, ids, active_devices, totals }
    }

    fn add_record(&mut self, record: Record) {
        if !self.ids.contains(&record.parent.unwrap_or(record.id)) {
            return;
        }
        self.mark_active(record.device);
        self.totals.add_record(&record);
        if self.records.len() < MAX_RECORDS { self.records.push(record) } else { self.dropped += 1 }
    }

    fn mark_active(&mut self, device_id: u32) {
        if !self.active_devices.contains(&device_id) {
            self.active_devices.push(device_id);
        }
    }

    fn raise_clock_error(&mut self, device_id: u32, error: Duration) {
        for device in self.devices.iter_mut().filter(|device| device.id == device_id) {
            device.clock.error = device.clock.error.max(error);
        }
    }

    fn add_sample(&mut self, sample: MemorySample) {
        if self.memory.len() < MAX_RECORDS {
            self.memory.push(sample);
        }
    }

    fn finish(&mut self) -> Self {
        let mut profile = std::mem::replace(self, Self::new());
        profile.end = Instant::now();
        profile.records.sort_unstable_by_key(|record| record.id);
        // Internal records arrive before their parent, which may be missing if it failed or was submitted too late.
        let ids: Vec<_> = profile.records.iter().map(|record| record.id).collect();
        let count = profile.records.len();
        profile.records.retain(|record| record.parent.is_none_or(|parent| ids.binary_search(&parent).is_ok()));
        if profile.dropped > 0 {
            profile.dropped += (count - profile.records.len()) as u64;
        }
        profile
    }

    /// The microseconds from the profile's start to `time`, or 0 if clock error puts `time` before the start.
    fn to_elapsed_microseconds(&self, time: Instant) -> f64 {
        to_microseconds(time.saturating_duration_since(self.start))
    }
}

fn to_microseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1000.0
}

fn format_extent([x, y, z]: [u32; 3]) -> String {
    format!("{x}x{y}x{z}")
}

/// The distinct `file:line` strings of `lines`, sorted.
fn format_locations(lines: &[&Location<'_>]) -> Vec<String> {
    let mut lines: Vec<_> = lines.iter().map(|location| (location.file(), location.line())).collect();
    lines.sort_unstable();
    lines.dedup();
    lines.into_iter().map(|(file, line)| format!("{file}:{line}")).collect()
}

fn write_file(path: &Path, write: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let written =
        File::create(path).map(BufWriter::new).and_then(|mut file| write(&mut file).and_then(|()| file.flush()));
    written.map_err(|cause| error!(Io, "cannot write the profile to {}: {cause}", path.display()))
}

impl Context {
    fn attach(&self, sink: &Sink) {
        let mut profile = sink.lock();
        // A device that is opened while a profile of all devices starts is attached twice.
        if profile.devices.iter().any(|device| device.id == self.id) {
            return;
        }
        profile.devices.push(ProfiledDevice { id: self.id, name: self.name(), clock: self.capabilities.clock });
        drop(profile);
        self.recorder.attach(sink.clone());
        self.sample_memory();
    }
}

/// A profile that is being recorded. Dropping it discards the records.
#[must_use = "a profiler produces no profile until `finish` is called"]
pub struct Profiler {
    sink: Sink,
    /// `None` if the profiler records all devices.
    context: Option<Arc<Context>>,
}

impl Profiler {
    /// Starts a profile of every device in the process, including those that are opened or adopted before it finishes.
    /// It opens no device, and lists only those that did work.
    ///
    /// ```
    /// let profiler = triga::Profiler::start_on_all_devices();
    /// let device = triga::best()?;
    /// triga::Buffer::from_slice(&device, &[1u32, 2, 3])?;
    /// assert!(profiler.finish()?.records.iter().any(|record| record.device == device.id()));
    /// # Ok::<(), triga::Error>(())
    /// ```
    pub fn start_on_all_devices() -> Self {
        let sink = Arc::new(Mutex::new(Profile::new()));
        all_devices::attach_sink(&sink);
        Self { sink, context: None }
    }

    /// Waits for the work that was submitted since the start, and returns the profile.
    pub fn finish(self) -> Result<Profile> {
        self.sink.lock().ids.end = Call::next_id();
        if let Some(context) = &self.context {
            context.synchronize()?;
            self.detach();
            return Ok(self.sink.lock().finish());
        }
        let contexts = registry::list_contexts();
        contexts.iter().try_for_each(|context| context.collect_records())?;
        self.detach();
        let mut profile = self.sink.lock().finish();
        let is_active = |id: u32| profile.active_devices.contains(&id);
        let mut active_contexts = contexts.iter().filter(|context| is_active(context.id));
        active_contexts.try_for_each(|context| context.failures.take_unreported())?;
        profile.devices.retain(|device| is_active(device.id));
        profile.memory.retain(|sample| is_active(sample.device));
        Ok(profile)
    }

    fn detach(&self) {
        match &self.context {
            Some(context) => context.recorder.detach(&self.sink),
            None => all_devices::detach_sink(&self.sink),
        }
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        self.detach();
    }
}

impl Device {
    /// Runs `f`, evaluates any arrays that it returns, waits for the device, and returns the result with the profile.
    ///
    /// The profile records what every thread submits to this device while `f` runs. Profiles can nest and overlap.
    ///
    /// ```
    /// let device = triga::best()?;
    /// let (buffer, profile) = device.profile(|| triga::Buffer::from_slice(&device, &[1u32, 2, 3]))?;
    /// assert_eq!(buffer?.len(), 3);
    /// assert_eq!(profile.records[0].work.bytes(), 12);
    /// # Ok::<(), triga::Error>(())
    /// ```
    pub fn profile<R: Evaluate>(&self, f: impl FnOnce() -> R) -> Result<(R, Profile)> {
        let profiler = self.start_profile();
        let result = f();
        eval(&result)?;
        Ok((result, profiler.finish()?))
    }

    /// Starts a profile of a region that is not one closure.
    pub fn start_profile(&self) -> Profiler {
        let sink = Arc::new(Mutex::new(Profile::new()));
        self.context().attach(&sink);
        Profiler { sink, context: Some(self.context().clone()) }
    }
}
