//! Checks that need a new process, in which the stand-alone binary runs a [`Scenario`].

mod exit;
#[cfg(unix)]
mod fork;
mod scenario;
mod soak;
mod trace;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::ValueEnum;
pub use scenario::Scenario;

use crate::Check;
use crate::prelude::*;

/// Returns the checks for targets from [`Target::from_entry`](crate::Target::from_entry).
/// `program` is the `triga-conformance` binary.
pub fn checks(program: &Path) -> Vec<Check> {
    let group = Group::new("process", |group| {
        let mut add = |name: &str, check: fn(&ChildRunner) -> Outcome| {
            let program = program.to_owned();
            group.add_as(name, move |cx| check(&ChildRunner { cx, program: &program, environment: Vec::new() }));
        };
        add("first_listing_from_8_threads", |runner| runner.run_repeatedly(Scenario::ListFromThreads));
        add("exit_with_a_device_in_a_thread_local", |runner| runner.run_repeatedly(Scenario::ThreadLocalDevice));
        add("exit_while_a_worker_drops_the_device", |runner| runner.run_repeatedly(Scenario::WorkerDropsDevice));
        add("exit_after_an_array_outlives_its_device", |runner| runner.run_repeatedly(Scenario::ArrayOutlivesDevice));
        add("exit_with_pending_work_and_cold_caches", exit::check_cold_exits);
        add("exit_does_not_wait_for_long_work", exit::check_exit_during_long_work);
        add("profile_of_all_devices", |runner| runner.run(Scenario::ProfileAllDevices, 1).map(drop));
        #[cfg(unix)]
        add("child_of_fork_gives_a_result_or_an_error", |runner| runner.run(Scenario::Fork, 1).map(drop));
        add("an_unusable_cache_directory_is_tolerated", check_unusable_caches);
        add("an_unchanged_program_is_traced", trace::check_trace_files);
        if cfg!(target_os = "linux") {
            add("missing_drivers", check_missing_drivers);
            add("soak", run_soak);
            add("launches_never_read", |runner| runner.report_memory_growth(Scenario::LaunchesNeverRead));
        }
    });
    group.into_iter().collect()
}

/// Starts child processes on a check's device.
#[derive(Clone)]
struct ChildRunner<'a> {
    cx: &'a Context,
    program: &'a Path,
    environment: Vec<(&'static str, OsString)>,
}

impl ChildRunner<'_> {
    fn with_env(&self, name: &'static str, value: impl Into<OsString>) -> Self {
        let mut runner = self.clone();
        runner.environment.push((name, value.into()));
        runner
    }

    /// Runs `scenario` in `count` concurrent processes, all of which must succeed. Returns the last one's standard
    /// output.
    fn run(&self, scenario: Scenario, count: usize) -> Outcome<String> {
        self.capture_output(scenario, count).map(|(stdout, _)| stdout)
    }

    /// As [`run`](Self::run), but returns both the standard output and the standard error.
    fn capture_output(&self, scenario: Scenario, count: usize) -> Outcome<(String, String)> {
        let name = scenario.to_possible_value().expect("every scenario has a name");
        let mut command = Command::new(self.program);
        command.args(["--scenario", name.get_name()]).env("TRIGA_DEVICE", self.cx.target.label());
        command.envs(self.environment.iter().cloned()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let children: Vec<_> = (0..count).map(|_| command.spawn()).collect();
        let outputs: Vec<_> = children.into_iter().map(|child| child?.wait_with_output()).collect();
        let mut printed = Default::default();
        for output in outputs {
            let output = output?;
            let stderr = String::from_utf8_lossy(&output.stderr);
            verify!(output.status.success(), "{command:?} ended with {}\n{}", output.status, stderr.trim());
            printed = (String::from_utf8(output.stdout)?, stderr.into_owned());
        }
        Ok(printed)
    }

    fn run_repeatedly(&self, scenario: Scenario) -> Outcome {
        let (batches, count) = if self.cx.thorough { (10, 5) } else { (1, 3) };
        (0..batches).try_for_each(|_| self.run(scenario, count).map(drop))
    }

    fn report_memory_growth(&self, scenario: Scenario) -> Outcome {
        self.cx.note("growth", self.run(scenario, 1)?.trim());
        Ok(())
    }
}

fn run_soak(runner: &ChildRunner) -> Outcome {
    runner.report_memory_growth(if runner.cx.thorough { Scenario::LongSoak } else { Scenario::Soak })
}

fn check_unusable_caches(runner: &ChildRunner) -> Outcome {
    let temp_directory = tempfile::tempdir()?;
    let compute_in = |name: &str, processes: usize, case: &str| {
        let runner = runner.with_env("TRIGA_CACHE_DIR", temp_directory.path().join(name));
        runner.run(Scenario::Compute, processes).map(drop).map_err(|failure| failure.with_context(case))
    };
    compute_in("shared", 8, "8 processes on an empty cache")?;

    let entries = list_files(&temp_directory.path().join("shared"));
    runner.cx.note("entries in the cache", entries.len());
    for entry in &entries {
        fs::File::options().write(true).open(entry)?.set_len(fs::metadata(entry)?.len() / 2)?;
    }
    compute_in("shared", 1, "truncated entries")?;
    compute_in("shared", 1, "entries written again")?;

    let read_only = temp_directory.path().join("read-only");
    fs::create_dir(&read_only)?;
    let mut permissions = fs::metadata(&read_only)?.permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&read_only, permissions)?;
    compute_in("read-only", 1, "a read-only cache")?;
    // Root ignores permissions, but cannot use a file as a directory either.
    fs::write(temp_directory.path().join("file"), "")?;
    compute_in("file", 1, "a file in place of the cache")
}

fn list_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().flat_map(|entry| list_files(&entry.path())).collect(),
        Err(_) => path.is_file().then(|| path.to_owned()).into_iter().collect(),
    }
}

/// Each backend, the library that its error must name, and that library's file names.
const DRIVERS: [(&str, &str, &[&str]); 4] = [
    ("cuda", "libcuda", &["libcuda.so", "libcuda.so.1"]),
    ("cuda", "libnvrtc", &["libnvrtc.so", "libnvrtc.so.12", "libnvrtc.so.13"]),
    ("opencl", "libOpenCL", &["libOpenCL.so", "libOpenCL.so.1"]),
    ("wgpu", "libvulkan", &["libvulkan.so", "libvulkan.so.1"]),
];

/// The loader stops at the first file with a library's name, so an empty file at the front of `LD_LIBRARY_PATH` hides
/// the library.
fn check_missing_drivers(runner: &ChildRunner) -> Outcome {
    let device_backend = runner.cx.device.info().backend;
    for (backend, library, files) in DRIVERS.into_iter().filter(|driver| [driver.0, "host"].contains(&device_backend)) {
        // NVRTC is reported missing only if there is a driver, and the toolkit is not in a default directory.
        let is_in_toolkit = ["/usr/local/cuda", "/opt/cuda"].iter().any(|directory| Path::new(directory).exists());
        if library == "libnvrtc" && (device_backend != "cuda" || is_in_toolkit) {
            continue;
        }
        let stub_directory = tempfile::tempdir()?;
        files.iter().try_for_each(|file| fs::write(stub_directory.path().join(file), ""))?;
        let mut path = stub_directory.path().as_os_str().to_owned();
        path.extend(std::env::var_os("LD_LIBRARY_PATH").into_iter().flat_map(|rest| [":".into(), rest]));
        let toolkit_variables = ["CUDA_HOME", "CUDA_PATH"];
        let runner = toolkit_variables
            .iter()
            .fold(runner.with_env("LD_LIBRARY_PATH", path), |all, name| all.with_env(name, stub_directory.path()));
        let error = runner.with_env("TRIGA_DEVICE", backend).run(Scenario::MissingDriver, 1)?;
        verify!(error.contains(library), "without {library}, the error does not name it: {error}");
        runner.cx.note("hidden", library);
    }
    Ok(())
}
