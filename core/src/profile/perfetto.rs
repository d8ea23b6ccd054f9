//! Records as Chrome's trace format, which Perfetto reads.
//!
//! The host is one process with a track for each thread, and each device is a process with a track for each queue.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use super::{Profile, Record, Work, format_extent, format_locations, to_microseconds, write_file};
use crate::Result;

const HOST: u64 = 1;

/// A process id and a thread id.
type Track = (u64, u64);

fn get_process_id(device: u32) -> u64 {
    HOST + 1 + u64::from(device)
}

/// Slices on one track must nest, but driver timestamps may overlap by the clock error. So each slice starts no earlier
/// than the end of the previous one, and keeps its measured duration.
#[derive(Default)]
struct Layout(FxHashMap<Track, Instant>);

impl Layout {
    fn allocate_slice(&mut self, track: Track, start: Instant, end: Instant) -> Instant {
        let track_end = self.0.entry(track).or_insert(start);
        let slice_start = start.max(*track_end);
        *track_end = slice_start + end.saturating_duration_since(start);
        slice_start
    }
}

impl Profile {
    /// Writes a trace to open at ui.perfetto.dev: a track for each thread and each queue, an arrow from each call to
    /// its work, and a counter of pooled memory.
    pub fn write_perfetto(&self, path: impl AsRef<Path>) -> Result<()> {
        write_file(path.as_ref(), &|file| self.write_perfetto_to(file))
    }

    fn write_perfetto_to(&self, out: &mut dyn Write) -> io::Result<()> {
        let metadata = json!({ "dropped_records": self.dropped });
        let host = json!({ "ph": "M", "name": "process_name", "pid": HOST, "args": { "name": "host" } });
        write!(out, "{{\"displayTimeUnit\":\"ns\",\"otherData\":{metadata},\"traceEvents\":[\n{host}")?;
        let mut emit = |event: Value| write!(out, ",\n{event}");
        for device in &self.devices {
            let name =
                if device.clock.on_device { &device.name } else { &format!("{}, timed by the host", device.name) };
            emit(
                json!({ "ph": "M", "name": "process_name", "pid": get_process_id(device.id), "args": { "name": name } }),
            )?;
        }

        // An operation may be drawn later than it ran, so its internal records have a separate track.
        let mut tracks = BTreeMap::new();
        let mut get_track = |record: &Record| {
            let stamp = record.stamp?;
            let track_id = (u64::from(record.device) + 1) * 1_000_000
                + 2 * u64::from(stamp.queue)
                + u64::from(record.is_internal());
            let name = || format!("queue {}{}", stamp.queue, if record.is_internal() { ", internal" } else { "" });
            tracks.entry((get_process_id(record.device), track_id)).or_insert_with(name);
            Some((get_process_id(record.device), track_id))
        };
        let mut by_start: Vec<_> = self.records.iter().collect();
        by_start.sort_by_key(|record| (record.start, record.stamp.map(|stamp| stamp.sequence)));
        let (mut layout, mut threads) = (Layout::default(), FxHashSet::default());
        for record in by_start {
            let (name, thread) = (record.work.name(), (HOST, u64::from(record.thread.id) + 1));
            let slice = |(pid, tid): Track, category: &str, name: &str, start, length, args: Value| {
                let (ts, dur) = (self.to_elapsed_microseconds(start), to_microseconds(length));
                json!({ "ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args })
            };
            if threads.insert(thread) {
                let name =
                    record.thread.name.as_deref().map_or_else(|| format!("thread {}", record.thread.id), String::from);
                emit(make_track_name_event(thread, &name))?;
            }
            let Some(track) = get_track(record) else {
                emit(slice(
                    thread,
                    "compile",
                    &format!("compile {name}"),
                    record.start,
                    record.duration(),
                    make_event_args(record),
                ))?;
                continue;
            };
            let start = layout.allocate_slice(track, record.start, record.end);
            emit(slice(track, record.work.kind().name(), name, start, record.duration(), make_event_args(record)))?;
            emit(slice(
                thread,
                "submit",
                name,
                record.submit,
                record.returned - record.submit,
                json!({ "id": record.id }),
            ))?;
            for (phase, (pid, tid), time) in [("s", thread, record.submit), ("f", track, start)] {
                let ts = self.to_elapsed_microseconds(time);
                emit(
                    json!({ "ph": phase, "bp": "e", "cat": "flow", "name": "submit", "id": record.id, "pid": pid, "tid": tid, "ts": ts }),
                )?;
            }
        }
        tracks.iter().try_for_each(|(track, name)| emit(make_track_name_event(*track, name)))?;

        for sample in &self.memory {
            let (pid, ts) = (get_process_id(sample.device), self.to_elapsed_microseconds(sample.time));
            let args = json!({ "in_use": sample.in_use, "idle": sample.idle });
            emit(json!({ "ph": "C", "name": "memory", "pid": pid, "ts": ts, "args": args }))?;
        }
        out.write_all(b"\n]}\n")
    }
}

fn make_track_name_event((pid, tid): Track, name: &str) -> Value {
    json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": { "name": name } })
}

fn make_event_args(record: &Record) -> Value {
    let mut details = match record.work {
        Work::Kernel { workgroups, workgroup_size, ref lines, .. } => json!({
            "workgroups": format_extent(workgroups),
            "workgroup_size": format_extent(workgroup_size),
            "lines": format_locations(lines).join(" "),
        }),
        Work::Copy { source, target, .. } => json!({ "source": source.to_string(), "target": target.to_string() }),
        Work::Fill { target, .. } => json!({ "target": target.to_string() }),
        Work::Compile { .. } => json!({}),
    };
    details["id"] = record.id.into();
    details["bytes"] = record.work.bytes().into();
    details["scope"] = record.scope.to_string().into();
    if let Some(parent) = record.parent {
        details["parent"] = parent.into();
    }
    details
}
