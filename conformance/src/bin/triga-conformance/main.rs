//! The stand-alone conformance runner, which needs no Rust toolchain.

mod emulation;

use std::error::Error;
use std::fmt::Display;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, value_parser};
use indicatif::{ProgressBar, ProgressStyle};
use triga::DeviceEntry;
use triga_conformance::process::{self, Scenario};
use triga_conformance::{Check, Options, Record, Target, Verdict};

use crate::emulation::DeviceProfile;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Checks that devices compute the expected results. Exits with 0 only if at least one check passed and none failed.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Run only checks whose `group::name` contains one of these
    filter: Vec<String>,
    /// Skip checks whose `group::name` contains this
    #[arg(long, value_name = "FILTER")]
    skip: Vec<String>,
    /// Check the devices that match, such as `gpu` or `opencl:cpu:0` [default: every device]
    #[arg(long, value_name = "SELECTOR")]
    device: Vec<String>,
    /// Fail unless a device of each of these backends is checked
    #[arg(long, value_name = "BACKENDS", value_delimiter = ',')]
    require: Vec<String>,
    /// Check the devices in external contexts with non-default settings, which excludes the host
    #[arg(long, conflicts_with = "imitate")]
    adopted: bool,
    /// Check the host with this device type's capabilities, detecting races and out-of-range accesses
    #[arg(long, value_name = "KIND", conflicts_with_all = ["device", "require"])]
    imitate: Vec<DeviceProfile>,
    /// With `--imitate cuda`, also compile every kernel with NVRTC, which needs no GPU
    #[arg(long, requires = "imitate")]
    nvrtc: bool,
    /// List the devices, and exit
    #[arg(long)]
    devices: bool,
    /// List the checks, and exit
    #[arg(long)]
    list: bool,
    /// Write every check's verdict, time and notes to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Run the exhaustive sweeps too
    #[arg(long)]
    thorough: bool,
    /// Require each check to pass this many times in a row
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    repeat: u32,
    /// Run this many checks at once on each device
    #[arg(long, short = 'j', value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
    threads: u16,
    /// Check all devices at once
    #[arg(long)]
    parallel: bool,
    /// Fail a check that takes longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = Options::default().timeout.as_secs())]
    timeout: u64,
    /// Print only failures and the summary
    #[arg(long, short)]
    quiet: bool,
    /// Run as a child process of the `process` checks
    #[arg(long, hide = true)]
    scenario: Option<Scenario>,
}

fn main() -> ExitCode {
    match Arguments::parse().execute() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

/// Prints `line`, ignoring errors, so that a closed pipe (as after `| head`) affects neither the exit status nor the
/// JSON.
fn print_line(line: impl Display) {
    writeln!(std::io::stdout(), "{line}").ok();
}

impl Arguments {
    fn execute(&self) -> Result<bool> {
        if let Some(scenario) = self.scenario {
            return scenario.run().map(|()| true).map_err(|failure| failure.to_string().into());
        }
        if self.devices {
            print_line(triga::devices());
            return self.check_required_backends(&self.find_entries()?).map(|()| true);
        }
        let checks = self.select_checks()?;
        if self.list {
            checks.iter().for_each(|check| print_line(check.path()));
            return Ok(true);
        }
        let targets = self.create_targets()?;
        // Create the file first, so that an invalid path fails before the run.
        let create = |path: &PathBuf| File::create(path).map_err(|e| format!("cannot write {}: {e}", path.display()));
        let json = self.json.as_ref().map(create).transpose()?;

        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {elapsed}")?;
        let progress = ProgressBar::new((checks.len() * targets.len()) as u64).with_style(style);
        let observe = |record: &Record| {
            let is_routine = record.verdict == Verdict::Passed && record.notes.is_empty();
            if record.is_failure() || !self.quiet && (progress.is_hidden() || !is_routine) {
                progress.suspend(|| print_line(record));
            }
            progress.inc(1);
        };
        let report = triga_conformance::run(&checks, &targets, &self.options(), &observe);
        progress.finish_and_clear();
        print_line(format_args!("\n{report}"));
        if let Some(file) = json {
            let mut writer = BufWriter::new(file);
            serde_json::to_writer_pretty(&mut writer, &report)?;
            writer.flush()?;
        }
        Ok(report.is_success())
    }

    fn options(&self) -> Options {
        Options {
            thorough: self.thorough,
            repeat: self.repeat,
            threads: self.threads.into(),
            parallel_targets: self.parallel,
            timeout: Duration::from_secs(self.timeout),
        }
    }

    fn select_checks(&self) -> Result<Vec<Check>> {
        let matches_filter =
            |check: &Check, filter: &String| check.path().to_lowercase().contains(&filter.trim().to_lowercase());
        let mut checks = triga_conformance::checks();
        if self.imitate.is_empty() && !self.adopted {
            checks.extend(process::checks(&std::env::current_exe()?));
        }
        checks.retain(|check| {
            self.options().includes(check) && !self.skip.iter().any(|skip| matches_filter(check, skip))
        });
        if let Some(filter) =
            self.filter.iter().find(|filter| !checks.iter().any(|check| matches_filter(check, filter)))
        {
            return Err(format!("no check matches `{filter}`; --list shows them, and --thorough adds more").into());
        }
        checks.retain(|check| self.filter.is_empty() || self.filter.iter().any(|filter| matches_filter(check, filter)));
        Ok(checks)
    }

    fn find_entries(&self) -> Result<Vec<&'static DeviceEntry>> {
        if self.device.is_empty() {
            return Ok(triga::find("")?);
        }
        let mut entries = Vec::new();
        for selector in &self.device {
            let new: Vec<_> = triga::find(selector)?.into_iter().filter(|entry| !entries.contains(entry)).collect();
            entries.extend(new);
        }
        Ok(entries)
    }

    fn check_required_backends(&self, entries: &[&DeviceEntry]) -> Result<()> {
        for backend in &self.require {
            let found = triga::find(backend).map_err(|error| format!("--require: {error}"))?;
            if !found.iter().any(|entry| entries.contains(entry)) {
                return Err(format!("`{backend}` is required, but no --device selects it").into());
            }
        }
        Ok(())
    }

    fn create_targets(&self) -> Result<Vec<Target>> {
        if self.nvrtc && !self.imitate.contains(&DeviceProfile::Cuda) {
            return Err("--nvrtc requires `--imitate cuda`".into());
        }
        if !self.imitate.is_empty() {
            return self.imitate.iter().map(|kind| Ok(kind.create_target(self.nvrtc)?)).collect();
        }
        let entries = self.find_entries()?;
        self.check_required_backends(&entries)?;
        let mut targets = Vec::new();
        for entry in entries {
            let opened = if self.adopted {
                Target::create_adopted(entry)
            } else {
                Target::from_entry(entry).map(|one| vec![one])
            };
            targets.extend(opened.map_err(|error| format!("cannot open {}: {error}", entry.selector()))?);
        }
        Ok(targets)
    }
}
