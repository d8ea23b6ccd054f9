//! The invariants of a profile.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Direction, Profile, Record, Work};
use crate::{Result, ensure, error};

impl Profile {
    /// Checks the invariants, allowing for each device's stated [clock error](crate::Clock::error):
    ///
    /// - ids are unique, and internal work lies within a recorded operation of the same queue;
    /// - `submit <= start <= end`, within the profile's own start and end;
    /// - the work in a queue runs in order, and after the work in other queues that it waited for;
    /// - a copy's direction matches its source and target.
    ///
    /// The error names the first invalid record.
    pub fn validate(&self) -> Result<()> {
        let mut by_id = FxHashMap::default();
        let mut queues = FxHashMap::<_, BTreeMap<u64, &Record>>::default();
        for record in &self.records {
            ensure!(
                by_id.insert(record.id, record).is_none(),
                Check,
                "{} has another record's id",
                self.describe_record(record)
            );
            if let Some(stamp) = record.stamp {
                let earlier = queues.entry((record.device, stamp.queue)).or_default().insert(stamp.sequence, record);
                ensure!(
                    earlier.is_none(),
                    Check,
                    "{} has another record's position in its queue",
                    self.describe_record(record)
                );
            }
        }
        let parents: FxHashSet<_> = self.records.iter().filter_map(|record| record.parent).collect();

        for record in &self.records {
            let device = self.devices.iter().find(|device| device.id == record.device);
            let device =
                device.ok_or_else(|| error!(Check, "{} is of an unknown device", self.describe_record(record)))?;
            let tolerance = device.clock.error;
            let check_order =
                |earlier: Instant, later: Instant, tolerance: Duration, violation: &str, other: Option<&Record>| {
                    ensure!(
                        earlier <= later + tolerance,
                        Check,
                        "{} {violation}{}, by {:?} where the clock may be {:?} off",
                        self.describe_record(record),
                        other.map_or(String::new(), |other| format!(" {}", self.describe_record(other))),
                        earlier - later,
                        device.clock.error
                    );
                    Ok(())
                };
            check_order(self.start, record.submit, Duration::ZERO, "was submitted before the profile began", None)?;
            check_order(record.submit, record.start, tolerance, "started before it was submitted", None)?;
            check_order(record.start, record.end, Duration::ZERO, "ended before it started", None)?;
            check_order(record.end, self.end, tolerance, "ended after the profile did", None)?;
            if let Work::Copy { direction, source, target, .. } = record.work {
                let is_consistent = Direction::from_locations(source, target) == Some(direction);
                ensure!(is_consistent, Check, "{} goes from {source} to {target}", self.describe_record(record));
            }

            // Two timestamps may have errors in opposite directions.
            let tolerance = 2 * tolerance;
            if let Some(id) = record.parent {
                let parent =
                    by_id.get(&id).ok_or_else(|| error!(Check, "{} has no parent", self.describe_record(record)))?;
                let queue = |record: &Record| (record.device, record.stamp.map(|stamp| stamp.queue));
                ensure!(
                    queue(parent) == queue(record),
                    Check,
                    "{} is not in its parent's queue",
                    self.describe_record(record)
                );
                check_order(record.end, parent.end, tolerance, "ended after its parent,", Some(parent))?;
            }
            let Some(stamp) = record.stamp else { continue };
            let last_before = |queue, end| Some(*queues.get(&(record.device, queue))?.range(..end).next_back()?.1);
            if let Some(previous) = last_before(stamp.queue, stamp.sequence) {
                // An operation spans its internal records, and any commands that other threads enqueue between them.
                let later = if parents.contains(&record.id) { record.end } else { record.start };
                check_order(previous.end, later, tolerance, "ran before its predecessor,", Some(previous))?;
            }
            for awaited in record.after.iter().filter_map(|after| last_before(after.queue, after.sequence + 1)) {
                check_order(awaited.end, record.start, tolerance, "did not wait for", Some(awaited))?;
            }
        }
        Ok(())
    }

    fn describe_record(&self, record: &Record) -> String {
        let [submit, start, end] =
            [record.submit, record.start, record.end].map(|time| self.to_elapsed_microseconds(time));
        let (id, kind, name) = (record.id, record.work.kind().name(), record.work.name());
        format!("record {id} ({kind} `{name}`, submitted at {submit} us, from {start} to {end} us)")
    }
}
