//! The results of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use crate::Target;

/// The status of a finished check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "verdict", content = "detail", rename_all = "snake_case")]
pub enum Verdict {
    /// The check passed.
    Passed,
    /// The check failed with this message.
    Failed(String),
    /// The device lacks this capability.
    Skipped(String),
    /// The check failed as expected, because of this driver fault.
    KnownFault(String),
}

/// A measurement that a check reported.
#[derive(Clone, Debug, Serialize)]
pub struct Note {
    /// The name of the measured quantity.
    pub name: String,
    /// The measured value.
    pub value: serde_json::Value,
}

/// The result of one check on one device.
#[derive(Clone, Debug, Serialize)]
pub struct Record {
    /// The target's label.
    pub device: String,
    /// The check's group.
    pub group: &'static str,
    /// The check's name.
    pub check: String,
    /// The check's status.
    #[serde(flatten)]
    pub verdict: Verdict,
    /// The total duration of all repetitions.
    pub seconds: f64,
    /// The check's measurements.
    pub notes: Vec<Note>,
}

impl Record {
    /// Whether the verdict is [`Verdict::Failed`].
    pub fn is_failure(&self) -> bool {
        matches!(self.verdict, Verdict::Failed(_))
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = format!("{} {}::{}", self.device, self.group, self.check);
        match &self.verdict {
            Verdict::Passed => write!(f, "ok      {title} ({:.2} s)", self.seconds),
            Verdict::Failed(message) => write!(f, "FAILED  {title}\n        {}", message.replace('\n', "\n        ")),
            Verdict::Skipped(need) => write!(f, "skipped {title}: needs {need}"),
            Verdict::KnownFault(reason) => write!(f, "known   {title}: {reason}"),
        }?;
        self.notes.iter().try_for_each(|note| write!(f, "\n        {}: {}", note.name, note.value))
    }
}

#[derive(Clone, Debug, Serialize)]
struct DeviceSummary {
    device: String,
    name: String,
    driver: String,
}

/// The records of a run. It displays as a table of groups by device, and serialises as `{devices, records}`.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    devices: Vec<DeviceSummary>,
    /// One record for each check on each device, sorted by device, group and check name.
    pub records: Vec<Record>,
}

impl Report {
    pub(super) fn new(targets: &[Target], mut records: Vec<Record>) -> Self {
        records.sort_by(|a, b| (&a.device, a.group, &a.check).cmp(&(&b.device, b.group, &b.check)));
        let describe = |target: &Target| DeviceSummary {
            device: target.label().into(),
            name: target.info().name.clone(),
            driver: target.info().driver.clone(),
        };
        Self { devices: targets.iter().map(describe).collect(), records }
    }

    /// Whether at least one check passed and none failed.
    pub fn is_success(&self) -> bool {
        let total = self.count_verdicts(|_| true);
        total.passed > 0 && total.failed == 0
    }

    fn count_verdicts(&self, is_included: impl Fn(&Record) -> bool) -> VerdictCounts {
        let mut counts = VerdictCounts::default();
        for record in self.records.iter().filter(|record| is_included(record)) {
            *match record.verdict {
                Verdict::Passed => &mut counts.passed,
                Verdict::Failed(_) => &mut counts.failed,
                Verdict::Skipped(_) => &mut counts.skipped,
                Verdict::KnownFault(_) => &mut counts.known,
            } += 1;
        }
        counts
    }

    fn write_table(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |title: &str, cell: &dyn Fn(&str) -> String| -> Vec<String> {
            std::iter::once(title.into()).chain(self.devices.iter().map(|summary| cell(&summary.device))).collect()
        };
        let mut rows = vec![row("", &str::to_owned)];
        for group in self.records.iter().map(|record| record.group).collect::<BTreeSet<_>>() {
            rows.push(row(group, &|device| {
                self.count_verdicts(|r| r.group == group && r.device == device).to_string()
            }));
        }
        let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0) + 3;
        for row in &rows {
            let line: String =
                row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column))).collect();
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }

    fn write_devices(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for DeviceSummary { device, name, driver } in &self.devices {
            writeln!(f, "{device} is {name} ({driver})")?;
            let mut skips = BTreeMap::<&str, usize>::new();
            for record in self.records.iter().filter(|record| record.device == *device) {
                match &record.verdict {
                    Verdict::Skipped(need) => *skips.entry(need).or_default() += 1,
                    Verdict::Failed(_) => writeln!(f, "  FAILED {}::{}", record.group, record.check)?,
                    Verdict::Passed | Verdict::KnownFault(_) => {}
                }
            }
            skips.iter().try_for_each(|(need, count)| writeln!(f, "  {count} skipped for lack of {need}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_devices(f)?;
        writeln!(f)?;
        self.write_table(f)?;
        let VerdictCounts { passed, failed, skipped, known } = self.count_verdicts(|_| true);
        write!(f, "\n{passed} passed, {failed} failed, {} skipped", skipped + known)
    }
}

#[derive(Default)]
struct VerdictCounts {
    passed: usize,
    failed: usize,
    skipped: usize,
    known: usize,
}

impl fmt::Display for VerdictCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ok", self.passed)?;
        let others = [(self.failed, "FAILED"), (self.skipped, "skipped"), (self.known, "known")];
        others.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, word)| write!(f, ", {count} {word}"))
    }
}
