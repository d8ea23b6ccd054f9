//! A profile's tables and files.

use std::time::Duration;

use serde_json::Value as Json;
use triga::profile::Record;

use super::profiling::record_profile;
use super::spin::Spin;
use crate::prelude::*;

const SPECIAL_CHARACTERS: &str = "=SUM(1,2) \"quoted\"\n\\ é";

pub fn checks(group: &mut Group) {
    group.add(all_formats_agree);
    group.add(a_very_long_run_keeps_its_totals).thorough();
}

fn all_formats_agree(cx: &Context) -> Outcome {
    let (device, other, spin) = (&cx.device, cx.device.create_queue()?, Spin::new(&cx.device)?);
    let profile = record_profile(device, || {
        let (input, mut output) = spin.create_buffers(device)?;
        for _ in 0..3 {
            scope(SPECIAL_CHARACTERS, || spin.launch(&other, &input, &mut output).submit())?;
        }
        Ok(output.to_vec().map(drop)?)
    })?;
    let directory = tempfile::tempdir().map_err(Failure::new)?;
    let (csv, trace) = (directory.path().join("profile.csv"), directory.path().join("profile.json"));
    profile.write_csv(&csv)?;
    profile.write_perfetto(&trace)?;
    cx.refuses(profile.write_csv(csv.join("below a file")), ErrorKind::Io, &["profile.csv"])?;

    check_tables(cx, &profile)?;
    check_csv(cx, &profile, &std::fs::read(csv).map_err(Failure::new)?)?;
    check_trace(cx, &profile, &std::fs::read(trace).map_err(Failure::new)?)
}

fn get_microseconds(record: &Record) -> f64 {
    record.duration().as_nanos() as f64 / 1000.0
}

fn check_tables(cx: &Context, profile: &Profile) -> Outcome {
    let times =
        Vec::from_iter(profile.records.iter().filter(|record| record.work.name() == "spin").map(Record::duration));
    let total: Duration = times.iter().sum();
    let variance = times.iter().map(|time| (time.as_secs_f64() - total.as_secs_f64() / 3.0).powi(2)).sum::<f64>() / 3.0;
    for (table, name) in [(profile.by_kernel(), "spin"), (profile.by_scope(), SPECIAL_CHARACTERS)] {
        let row = table.rows.iter().find(|row| row.name == name);
        let row = row.ok_or_else(|| Failure::new(format_args!("no row is called {name:?} in\n{table}")))?;
        cx.same("calls, total and bytes", (row.calls, row.total, row.bytes), (3, total, 3 * 8192))?;
        cx.same("extremes", (Some(&row.min), Some(&row.max)), (times.iter().min(), times.iter().max()))?;
        cx.close("deviation", [row.deviation().as_secs_f64()], [variance.sqrt()], 1e-6, 2e-9)?;
        cx.same("device time", table.device_time(), profile.records.iter().map(Record::duration).sum::<Duration>())?;
        cx.same("printed lines", table.to_string().lines().count(), 1 + table.rows.len())?;
    }
    let printed = profile.to_string();
    verify!(["spin", "upload", "GB/s", "=SUM", file!()].iter().all(|word| printed.contains(word)), "{printed}");
    Ok(())
}

fn check_csv(cx: &Context, profile: &Profile, file: &[u8]) -> Outcome {
    type CsvRow = (u64, String, String, u64, f64);
    #[derive(serde::Deserialize)]
    struct Columns {
        id: u64,
        name: String,
        scope: String,
        bytes: u64,
        duration_us: f64,
    }
    let lines = csv::Reader::from_reader(file).into_deserialize().collect::<Result<Vec<Columns>, _>>();
    let actual = lines
        .map_err(Failure::new)?
        .into_iter()
        .map(|line| (line.id, line.name, line.scope, line.bytes, line.duration_us));
    let expected = profile.records.iter().map(|record| {
        let scope = if record.work.name() == "spin" { format!("'{SPECIAL_CHARACTERS}") } else { String::new() };
        (record.id, record.work.name().into(), scope, record.work.bytes(), get_microseconds(record))
    });
    cx.same("the CSV", Vec::from_iter(actual), Vec::<CsvRow>::from_iter(expected))
}

fn check_trace(cx: &Context, profile: &Profile, file: &[u8]) -> Outcome {
    let trace: Json = serde_json::from_slice(file).map_err(Failure::new)?;
    let events = trace["traceEvents"].as_array().ok_or_else(|| Failure::new("the trace has no events"))?;
    let track = |event: &Json| (event["pid"].as_u64(), event["tid"].as_u64());
    for record in &profile.records {
        let find = |phase: &str, category: &str| {
            let has_record_id = |event: &&Json| event["id"] == record.id || event["args"]["id"] == record.id;
            let event =
                events.iter().filter(has_record_id).find(|event| event["ph"] == phase && event["cat"] == category);
            event.ok_or_else(|| Failure::new(format_args!("the trace has no {phase} {category} for {record:?}")))
        };
        let work = find("X", record.work.kind().name())?;
        cx.same(
            "name and scope",
            [&work["name"], &work["args"]["scope"]],
            [record.work.name(), &record.scope.to_string()].map(Json::from).each_ref(),
        )?;
        cx.close("duration", [work["dur"].as_f64().unwrap_or(f64::NAN)], [get_microseconds(record)], 1e-12, 0.0)?;
        for (slice, arrow) in [(find("X", "submit")?, find("s", "flow")?), (work, find("f", "flow")?)] {
            cx.same("an arrow's end", (track(arrow), &arrow["ts"]), (track(slice), &slice["ts"]))?;
            let is_named = events.iter().any(|event| event["name"] == "thread_name" && track(event) == track(slice));
            verify!(is_named, "the track of {slice} has no name");
        }
    }
    cx.same("memory samples", events.iter().filter(|event| event["ph"] == "C").count(), profile.memory.len())
}

fn a_very_long_run_keeps_its_totals(cx: &Context) -> Outcome {
    const FILLS: u64 = 210_000;
    let mut buffer = Buffer::zeros(&cx.device, 4)?;
    let profile = record_profile(&cx.device, || {
        Ok((0..FILLS).try_for_each(|_| cx.device.queue().fill(&mut buffer, 1u32).submit().map(drop))?)
    })?;
    cx.same("kept and dropped", (profile.records.len(), profile.dropped), (200_000, 10_000))?;
    cx.same("calls", profile.by_kernel().rows[0].calls, FILLS)?;
    verify!(profile.to_string().contains("10000 records were dropped"), "{profile}");
    Ok(())
}
