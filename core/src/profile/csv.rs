//! Records as CSV.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use super::{Profile, Work, format_extent, format_locations, write_file};
use crate::Result;

const HEADER: &str = "id,parent,kind,name,scope,device,queue,thread,submit_us,start_us,end_us,duration_us,bytes,\
                      workgroups,workgroup_size,source,target,lines\n";

#[derive(Serialize)]
struct CsvRow {
    id: u64,
    parent: Option<u64>,
    kind: &'static str,
    name: String,
    scope: String,
    device: u32,
    queue: Option<u32>,
    thread: u32,
    times: [f64; 4],
    bytes: u64,
    grid: [Option<String>; 2],
    endpoints: [Option<String>; 2],
    lines: String,
}

/// Escapes `name` so that a spreadsheet does not interpret it as a formula.
fn escape_formula(name: &str) -> String {
    let could_be_formula = name.trim_start().starts_with(['=', '+', '-', '@']) || name.starts_with(['\t', '\r']);
    if could_be_formula { format!("'{name}") } else { name.into() }
}

impl Profile {
    /// Writes a line for each record, with times in microseconds from the profile's start.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        write_file(path.as_ref(), &|file| self.write_csv_to(file))
    }

    fn write_csv_to(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(HEADER.as_bytes())?;
        let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(out);
        for record in &self.records {
            let (grid, endpoints) = match record.work {
                Work::Kernel { workgroups, workgroup_size, .. } => {
                    ([Some(workgroups), Some(workgroup_size)], [None; 2])
                }
                Work::Copy { source, target, .. } => ([None; 2], [Some(source), Some(target)]),
                Work::Fill { target, .. } => ([None; 2], [None, Some(target)]),
                Work::Compile { .. } => ([None; 2], [None; 2]),
            };
            let [submit, start, end] =
                [record.submit, record.start, record.end].map(|time| self.to_elapsed_microseconds(time));
            writer.serialize(CsvRow {
                id: record.id,
                parent: record.parent,
                kind: record.work.kind().name(),
                name: escape_formula(record.work.name()),
                scope: escape_formula(&record.scope.to_string()),
                device: record.device,
                queue: record.stamp.map(|stamp| stamp.queue),
                thread: record.thread.id,
                times: [submit, start, end, super::to_microseconds(record.duration())],
                bytes: record.work.bytes(),
                grid: grid.map(|extent| extent.map(format_extent)),
                endpoints: endpoints.map(|location| location.map(|location| location.to_string())),
                lines: escape_formula(&format_locations(record.work.lines()).join(" ")),
            })?;
        }
        writer.flush()
    }
}
