//! A process exits promptly with status 0, whatever work its device has pending.

use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, mem, process, thread};

use super::{ChildRunner, Scenario};
use crate::prelude::*;

/// The milliseconds between starting the work and exiting.
const DELAY_VARIABLE: &str = "TRIGA_CONFORMANCE_EXIT_DELAY";
/// The variables that set the kernel cache directories of Triga and the drivers.
const CACHE_VARIABLES: [&str; 5] =
    ["TRIGA_CACHE_DIR", "POCL_CACHE_DIR", "MESA_SHADER_CACHE_DIR", "CUDA_CACHE_PATH", "__GL_SHADER_DISK_CACHE_PATH"];

const SCENARIOS: [Scenario; 5] = [
    Scenario::ReturnWithPendingWork,
    Scenario::ExitWithPendingWork,
    Scenario::ExitFromWorker,
    Scenario::ExitFromUnrelatedThread,
    Scenario::ReturnWithBusyWorkers,
];

/// Runs each exit scenario once, or 100 exits in total if thorough.
pub(super) fn check_cold_exits(runner: &ChildRunner) -> Outcome {
    let (exit_count, mut guarded_crash_count) = (if runner.cx.thorough { 100 } else { SCENARIOS.len() }, 0);
    for (index, scenario) in SCENARIOS.into_iter().cycle().take(exit_count).enumerate() {
        let cache_directory = tempfile::tempdir()?;
        // Drivers differ in when they compile, so the delays cover 0 to 400 ms, most densely near 0.
        let delay_milliseconds = (index * 8 % 21).pow(2);
        let with_delay = runner.with_env(DELAY_VARIABLE, delay_milliseconds.to_string());
        let cold = CACHE_VARIABLES.iter().fold(with_delay, |all, name| all.with_env(name, cache_directory.path()));
        let (_, stderr) = cold.capture_output(scenario, 1)?;
        guarded_crash_count += usize::from(stderr.contains("a thread crashed"));
    }
    runner.cx.note("exits", exit_count);
    runner.cx.note("of which a driver's thread crashed after the exit began", guarded_crash_count);
    Ok(())
}

pub(super) fn check_exit_during_long_work(runner: &ChildRunner) -> Outcome {
    let start = Instant::now();
    runner.run(Scenario::ExitDuringLongWork, 1)?;
    verify!(start.elapsed() < Duration::from_secs(60), "the process took {:?} to exit", start.elapsed());
    Ok(())
}

fn sleep_for_delay() -> Outcome {
    thread::sleep(Duration::from_millis(env::var(DELAY_VARIABLE).map_or(Ok(0), |delay| delay.parse())?));
    Ok(())
}

/// Launches a kernel that is slow to compile, and is different for each `variant`.
fn start_cold_work(device: &Device, variant: usize) -> Result<()> {
    let x = Array::<f32>::iota(device, 1000)?.cast::<Complex32>();
    (0..variant).fold((&x * Complex32::I).tan().pow(&x), |value, _| value + &x).eval()
}

pub(super) fn start_cold_work_and_sleep() -> Outcome {
    let device = best()?;
    start_cold_work(&device, 0)?;
    // Dropping the device would wait for the work.
    mem::forget(device);
    sleep_for_delay()
}

pub(super) fn start_cold_work_and_exit() -> Outcome {
    start_cold_work_and_sleep()?;
    process::exit(0)
}

pub(super) fn start_busy_workers() -> Outcome {
    let (sender, receiver) = mpsc::channel();
    for keeps_compiling in [true, false] {
        let sender = sender.clone();
        thread::spawn(move || {
            let device = best().expect("the device opens");
            for step in 0..=usize::MAX {
                start_cold_work(&device, if keeps_compiling { step } else { 0 }).expect("exit causes no error");
                _ = sender.send(());
            }
        });
    }
    receiver.recv()?;
    sleep_for_delay()
}

pub(super) fn start_long_work_and_exit() -> Outcome {
    let device = best()?;
    let x = Array::<f32>::iota(&device, 1 << 27)?;
    (0..500).try_for_each(|step| (&x + step as f32).sin().sum().eval())?;
    process::exit(0)
}
