//! The programs that child processes run, on the device that `TRIGA_DEVICE` names.

use std::cell::RefCell;
use std::sync::{Arc, Barrier};
use std::time::Duration;
use std::{panic, process, thread};

use super::exit;
use super::soak::{run_soak, run_unread_launches};
use crate::prelude::*;

/// The program that a child process runs.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Scenario {
    /// Eight threads list and open devices at once.
    ListFromThreads,
    /// `main` returns with a device and an array in a thread-local.
    ThreadLocalDevice,
    /// `main` returns while a worker drops the last handle.
    WorkerDropsDevice,
    /// An array is read after its device has been dropped.
    ArrayOutlivesDevice,
    /// `main` returns with pending work on a device that is never dropped.
    DeviceNeverDropped,
    /// `main` returns while a new kernel is starting.
    ReturnWithPendingWork,
    /// The main thread calls `process::exit` while a new kernel is starting.
    ExitWithPendingWork,
    /// The worker that started the kernel calls `process::exit`.
    ExitFromWorker,
    /// A thread that never used Triga calls `process::exit`.
    ExitFromUnrelatedThread,
    /// `main` never uses Triga, and returns while workers keep compiling and launching.
    ReturnWithBusyWorkers,
    /// `process::exit` is called with work queued that takes a CPU many minutes.
    ExitDuringLongWork,
    /// Forks before and after using the device.
    #[cfg(unix)]
    Fork,
    /// Profiles devices that are opened and dropped during the profile.
    ProfileAllDevices,
    /// Compiles kernels and checks their results.
    Compute,
    /// Prints the error for a missing driver, and continues with other backends.
    MissingDriver,
    /// Eight threads run 16,000 mixed operations in bounded memory.
    Soak,
    /// As `Soak`, with a million operations.
    LongSoak,
    /// 100,000 launches that nothing waits for run in bounded memory.
    LaunchesNeverRead,
}

impl Scenario {
    /// Runs the scenario. Call this from `main`, and return immediately. Any panic, even a caught one, aborts the
    /// process.
    pub fn run(self) -> Outcome {
        panic::set_hook(Box::new(|info| {
            eprintln!("{info}");
            process::abort();
        }));
        // Shorter than a check's default timeout, after which this process would be orphaned.
        thread::spawn(|| {
            thread::sleep(Duration::from_secs(540));
            panic!("the process hangs");
        });
        match self {
            Self::ListFromThreads => list_from_threads(),
            Self::ThreadLocalDevice => store_device_in_thread_local(),
            Self::WorkerDropsDevice => drop_device_in_worker(),
            Self::ArrayOutlivesDevice => {
                let array = compute_squares(&best()?)?;
                verify_squares(&array)
            }
            Self::DeviceNeverDropped => Ok(compute_squares(&best()?).map(std::mem::forget)?),
            Self::ReturnWithPendingWork => exit::start_cold_work_and_sleep(),
            Self::ExitWithPendingWork => exit::start_cold_work_and_exit(),
            Self::ExitFromWorker => thread::spawn(exit::start_cold_work_and_exit).join().expect("a panic aborts"),
            Self::ExitFromUnrelatedThread => {
                exit::start_cold_work_and_sleep()?;
                thread::spawn(|| process::exit(0)).join().expect("a panic aborts")
            }
            Self::ReturnWithBusyWorkers => exit::start_busy_workers(),
            Self::ExitDuringLongWork => exit::start_long_work_and_exit(),
            #[cfg(unix)]
            Self::Fork => super::fork::fork_before_and_after_use(),
            Self::ProfileAllDevices => profile_all_devices(),
            Self::Compute => verify_squares(&compute_squares(&best()?)?),
            Self::MissingDriver => report_missing_driver(),
            Self::Soak => run_soak(16_000),
            Self::LongSoak => run_soak(1_000_000),
            Self::LaunchesNeverRead => run_unread_launches(100_000),
        }
    }
}

const LEN: u32 = 1000;

/// Returns an array of squares whose evaluation has been submitted.
fn compute_squares(device: &Device) -> Result<Array<u32>> {
    let numbers = Array::from_slice(device, &Vec::from_iter(0..LEN))?;
    let squares = &numbers * &numbers;
    squares.eval()?;
    Ok(squares)
}

fn verify_squares(squares: &Array<u32>) -> Outcome {
    let values = (squares + 1).to_vec()?;
    verify!(values.iter().copied().eq((0..LEN).map(|n| n * n + 1)), "wrong squares: {values:?}");
    Ok(())
}

fn list_from_threads() -> Outcome {
    let start = Barrier::new(8);
    let list = || {
        start.wait();
        Ok((devices().to_string(), best()?))
    };
    let results: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|_| scope.spawn(list)).collect();
        threads.into_iter().map(|thread| thread.join().expect("a panic aborts")).collect::<Result<_>>()
    })?;
    verify!(results.iter().all(|result| *result == results[0]), "the threads disagree: {results:#?}");
    Ok(())
}

fn store_device_in_thread_local() -> Outcome {
    thread_local! {
        static DEVICE_AND_ARRAY: RefCell<Option<(Device, Array<u32>)>> = const { RefCell::new(None) };
    }
    // Initialize this before the driver's thread-locals, so that it is destroyed after them.
    DEVICE_AND_ARRAY.set(None);
    let device = best()?;
    let array = compute_squares(&device)?;
    DEVICE_AND_ARRAY.set(Some((device, array)));
    Ok(())
}

fn drop_device_in_worker() -> Outcome {
    let array = compute_squares(&best()?)?;
    let barrier = Arc::new(Barrier::new(2));
    let worker_barrier = barrier.clone();
    thread::spawn(move || {
        worker_barrier.wait();
        drop(array);
    });
    barrier.wait();
    Ok(())
}

fn profile_all_devices() -> Outcome {
    let open_device = || Ok::<_, Failure>(Device::new(find(&std::env::var("TRIGA_DEVICE")?)?[0].adapter().open()?));
    let (earlier, _idle) = (open_device()?, open_device()?);
    let profiler = Profiler::start_on_all_devices();
    let (later, dropped) = (open_device()?, open_device()?);
    let expected = [&earlier, &later, &dropped].map(Device::id);
    [&earlier, &later, &dropped].into_iter().try_for_each(|device| compute_squares(device).map(drop))?;
    drop(dropped);
    let profile = profiler.finish()?;
    profile.validate()?;
    let kernels = profile.records.iter().filter(|record| record.work.kind() == triga::profile::WorkKind::Kernel);
    let kernel_devices = Vec::from_iter(kernels.map(|record| record.device));
    verify!(kernel_devices == expected, "expected a kernel on each of {expected:?}, actual {kernel_devices:?}");
    let listed = Vec::from_iter(profile.devices.iter().map(|device| device.id));
    verify!(listed == expected, "expected the devices {expected:?}, actual {listed:?}");
    Ok(())
}

fn report_missing_driver() -> Outcome {
    let Err(error) = best().and_then(|device| compute_squares(&device)) else {
        return Err(Failure::new("the backend works without its library"));
    };
    verify!(error.kind() == ErrorKind::MissingDriver, "expected a MissingDriver error, actual {error:?}");
    println!("{error}");
    let backend = std::env::var("TRIGA_DEVICE")?;
    let mut others = find("cpu")?.into_iter().filter(|entry| entry.info().backend != backend);
    others.try_for_each(|entry| verify_squares(&compute_squares(&entry.open()?)?))
}
