//! Totals by kernel and by scope, whose memory use is independent of the run's length.

use std::fmt;
use std::panic::Location;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::{Profile, Record, Scope, Work, WorkKind, format_locations};

/// Past this many distinct rows, new rows are merged into `OTHERS`.
const MAX_ROWS: usize = 1 << 16;
const OTHERS: &str = "(others)";
const NO_SCOPE: &str = "(no scope)";
/// The maximum number of source locations that a table shows for one row.
const MAX_LINES_SHOWN: usize = 4;

/// The totals of one kernel, one kind of transfer, or one scope.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// The name of the kernel, the transfer or the scope.
    pub name: String,
    /// The kind of work. `None` for a scope.
    pub kind: Option<WorkKind>,
    /// The Rust source locations that produced a kernel.
    pub lines: Vec<&'static Location<'static>>,
    /// The number of records in the row.
    pub calls: u64,
    /// The total duration.
    pub total: Duration,
    /// The minimum duration.
    pub min: Duration,
    /// The maximum duration.
    pub max: Duration,
    /// The total bytes moved.
    pub bytes: u64,
    /// The sum of squared deviations from the mean duration, in seconds squared.
    squared_deviations: f64,
}

impl Row {
    fn from_record(record: &Record) -> Self {
        let (time, work) = (record.duration(), &record.work);
        let (name, kind, lines, bytes) = (String::new(), Some(work.kind()), Vec::new(), work.bytes());
        Self { name, kind, lines, calls: 1, total: time, min: time, max: time, bytes, squared_deviations: 0.0 }
    }

    fn merge(&mut self, other: &Self) {
        let (count, other_count) = (self.calls as f64, other.calls as f64);
        let difference = self.total.as_secs_f64() / count - other.total.as_secs_f64() / other_count;
        self.squared_deviations +=
            other.squared_deviations + difference * difference * count * other_count / (count + other_count);
        self.calls += other.calls;
        self.total += other.total;
        self.bytes = self.bytes.saturating_add(other.bytes);
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
    }

    /// The mean time of a call.
    pub fn mean(&self) -> Duration {
        self.total.div_f64(self.calls as f64)
    }

    /// The standard deviation of the calls' times.
    pub fn deviation(&self) -> Duration {
        Duration::from_secs_f64((self.squared_deviations / self.calls as f64).sqrt())
    }

    /// The bandwidth, if both `bytes` and `total` are nonzero.
    pub fn gigabytes_per_second(&self) -> Option<f64> {
        (self.bytes > 0 && !self.total.is_zero()).then(|| self.bytes as f64 / self.total.as_secs_f64() / 1e9)
    }
}

/// A row for each operation in each scope. Internal work is omitted, because its parent's duration includes it.
#[derive(Clone, Debug, Default)]
pub(super) struct Totals {
    /// Rows by kind, scope and name; then by source locations.
    rows: FxHashMap<(WorkKind, Scope), FxHashMap<String, Vec<Row>>>,
    count: usize,
}

impl Totals {
    pub fn add_record(&mut self, record: &Record) {
        if record.is_internal() {
            return;
        }
        let (row, work) = (Row::from_record(record), &record.work);
        let name = if let Work::Compile { .. } = work { "compile" } else { work.name() };
        let by_name = self.rows.entry((work.kind(), record.scope)).or_default();
        let is_known = by_name.get(name).is_some_and(|rows| rows.iter().any(|row| row.lines == work.lines()));
        let (name, lines) = if is_known || self.count < MAX_ROWS { (name, work.lines()) } else { (OTHERS, &[][..]) };
        match by_name.get_mut(name).and_then(|rows| rows.iter_mut().find(|row| row.lines == lines)) {
            Some(existing) => existing.merge(&row),
            None => {
                by_name.entry(name.into()).or_default().push(Row { name: name.into(), lines: lines.to_vec(), ..row });
                self.count += 1;
            }
        }
    }

    /// Applies `relabel` to each row, and merges the rows that then have the same label.
    fn build_table(&self, title: &'static str, relabel: impl Fn(Scope, &Row) -> Option<Row>) -> Table {
        let mut merged = FxHashMap::<_, Row>::default();
        for (&(_, scope), by_name) in &self.rows {
            for row in by_name.values().flatten().filter_map(|row| relabel(scope, row)) {
                let key = (row.kind, row.name.clone(), row.lines.clone());
                merged.entry(key).and_modify(|existing| existing.merge(&row)).or_insert(row);
            }
        }
        let mut rows: Vec<_> = merged.into_values().collect();
        rows.sort_by(|a, b| (!is_on_device(a), b.total, &a.name).cmp(&(!is_on_device(b), a.total, &b.name)));
        Table { title, rows }
    }
}

fn is_on_device(row: &Row) -> bool {
    row.kind != Some(WorkKind::Compile)
}

/// Rows, longest first, that print as a table. Compilation, which runs on the host, comes last and has no share.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    title: &'static str,
    /// The rows.
    pub rows: Vec<Row>,
}

impl Table {
    /// The total device time of all rows.
    pub fn device_time(&self) -> Duration {
        self.rows.iter().filter(|row| is_on_device(row)).map(|row| row.total).sum()
    }
}

impl Profile {
    /// A row for each kernel at each of its Rust source locations, for each kind of transfer, and for compilation.
    pub fn by_kernel(&self) -> Table {
        self.totals.build_table("kernel", |_, row| Some(row.clone()))
    }

    /// A row for each scope, with the device work that is attributed to it, excluding nested scopes.
    pub fn by_scope(&self) -> Table {
        self.totals.build_table("scope", |scope, row| {
            let name = if scope == Scope::default() { NO_SCOPE.into() } else { scope.to_string() };
            is_on_device(row).then(|| Row { name, kind: None, lines: Vec::new(), ..row.clone() })
        })
    }
}

/// Formats `time` with three significant digits, in s, ms or us.
fn format_time(time: Duration) -> String {
    let seconds = time.as_secs_f64();
    let (scale, unit) =
        [(1.0, "s"), (1e3, "ms")].into_iter().find(|(scale, _)| seconds * scale >= 1.0).unwrap_or((1e6, "us"));
    let value = seconds * scale;
    format!("{value:.*} {unit}", usize::from(value < 100.0) + usize::from(value < 10.0))
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device_time = self.device_time().as_secs_f64().max(f64::MIN_POSITIVE);
        let source = if self.rows.iter().any(|row| !row.lines.is_empty()) { "lines" } else { "" };
        let mut cells = vec![
            [self.title, "calls", "total", "mean", "min", "max", "dev", "share", "GB/s", source].map(String::from),
        ];
        for row in &self.rows {
            let [total, mean, min, max, deviation] =
                [row.total, row.mean(), row.min, row.max, row.deviation()].map(format_time);
            let share = is_on_device(row).then(|| format!("{:.1}%", 100.0 * row.total.as_secs_f64() / device_time));
            let rate = row.gigabytes_per_second().map(|rate| format!("{rate:.*}", usize::from(rate < 100.0)));
            let mut lines = format_locations(&row.lines);
            if lines.len() > MAX_LINES_SHOWN {
                let rest = lines.drain(MAX_LINES_SHOWN..).count();
                lines.push(format!("and {rest} more"));
            }
            let (name, calls) = (row.name.replace(char::is_control, " "), row.calls.to_string());
            let (share, rate) = (share.unwrap_or_default(), rate.unwrap_or_default());
            cells.push([name, calls, total, mean, min, max, deviation, share, rate, lines.join(", ")]);
        }
        let width = |column: usize| cells.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: [usize; 9] = std::array::from_fn(|column| width(column).min(u16::MAX.into()));
        for (index, [name, numbers @ .., lines]) in cells.iter().enumerate() {
            let numbers = numbers.iter().zip(&widths[1..]).map(|(number, width)| format!("  {number:>width$}"));
            let line = format!("{name:0$}{1}  {lines}", widths[0], numbers.collect::<String>());
            write!(f, "{}{}", if index > 0 { "\n" } else { "" }, line.trim_end())?;
        }
        Ok(())
    }
}

/// The table by kernel, and the table by scope if any scope was named.
impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kernels, scopes) = (self.by_kernel(), self.by_scope());
        let names: Vec<_> = self.devices.iter().map(|device| device.name.as_str()).collect();
        let names = if names.is_empty() { "no device".into() } else { names.join(", ") };
        let (busy, wall) = (format_time(kernels.device_time()), format_time(self.end - self.start));
        write!(f, "{names}: {busy} of device work in {wall}\n{kernels}")?;
        if scopes.rows.iter().any(|row| row.name != NO_SCOPE) {
            write!(f, "\n\n{scopes}")?;
        }
        for device in self.devices.iter().filter(|device| !device.clock.on_device) {
            write!(f, "\n{} has no clock, so these are host timestamps.", device.name)?;
        }
        if self.dropped > 0 {
            write!(f, "\nThe totals are complete, but {} records were dropped from the record list.", self.dropped)?;
        }
        Ok(())
    }
}
