//! The check runner.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::failure::catch_panic;
use crate::{Check, Context, Failure, Note, Outcome, Record, Report, Target, Verdict, verify};

/// The runner's options.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether to run the exhaustive sweeps too.
    pub thorough: bool,
    /// The number of consecutive times that each check must pass.
    pub repeat: u32,
    /// The number of concurrent checks on one target, each on a separate [`Device`](triga::Device).
    pub threads: usize,
    /// Whether all targets are checked concurrently.
    pub parallel_targets: bool,
    /// The time after which one run of a check fails and its thread is detached.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { thorough: false, repeat: 1, threads: 1, parallel_targets: false, timeout: Duration::from_secs(600) }
    }
}

impl Options {
    /// Whether a run includes `check`.
    pub fn includes(&self, check: &Check) -> bool {
        self.thorough || !check.is_thorough
    }
}

/// Runs each check on each target, and passes each record to `observe` as soon as the check finishes.
pub fn run(checks: &[Check], targets: &[Target], options: &Options, observe: &(dyn Fn(&Record) + Sync)) -> Report {
    let (exclusive, concurrent): (Vec<_>, Vec<_>) =
        checks.iter().filter(|check| options.includes(check)).partition(|check| check.is_alone);
    let records = Mutex::new(Vec::new());
    let run_one = |check: &Check, target: &Target| {
        let record = check.run(target, options);
        observe(&record);
        records.lock().expect("the records mutex is not poisoned").push(record);
    };
    for_each_parallel(targets, if options.parallel_targets { targets.len() } else { 1 }, |target| {
        for_each_parallel(&concurrent, options.threads, |check| run_one(check, target));
    });
    for target in targets {
        exclusive.iter().for_each(|check| run_one(check, target));
    }
    Report::new(targets, records.into_inner().expect("the records mutex is not poisoned"))
}

fn for_each_parallel<T: Sync>(items: &[T], threads: usize, work: impl Fn(&T) + Sync) {
    let next = AtomicUsize::new(0);
    thread::scope(|scope| {
        for _ in 0..threads.max(1).min(items.len()) {
            scope.spawn(|| std::iter::from_fn(|| items.get(next.fetch_add(1, Relaxed))).for_each(&work));
        }
    });
}

impl Check {
    /// Runs the check on `target`. A panic or a timeout is a failure.
    pub fn run(&self, target: &Target, options: &Options) -> Record {
        let started = Instant::now();
        let (verdict, notes) = match self.needs.iter().find(|need| !need.is_met(target.capabilities())) {
            Some(need) => (Verdict::Skipped(need.name().into()), Vec::new()),
            None => self.compute_verdict(target, options),
        };
        let seconds = started.elapsed().as_secs_f64();
        Record { device: target.label().into(), group: self.group, check: self.name.clone(), verdict, seconds, notes }
    }

    fn compute_verdict(&self, target: &Target, options: &Options) -> (Verdict, Vec<Note>) {
        let mut notes = Vec::new();
        let outcome = (1..=options.repeat).try_for_each(|run| {
            let outcome;
            (outcome, notes) = self.run_with_timeout(target, options);
            outcome
                .map_err(|failure| if run > 1 { failure.with_context(format_args!("in run {run}")) } else { failure })
        });
        let faults = self.find_known_faults(target.info());
        let verdict = match (outcome, faults.first()) {
            (Ok(()), None) => Verdict::Passed,
            (Ok(()), Some(fault)) => {
                Verdict::Failed(format!("passes, but is listed as a known fault: {}", fault.reason))
            }
            (Err(failure), None) => Verdict::Failed(failure.to_string()),
            (Err(failure), Some(first)) => match faults.iter().find(|fault| failure.matches(fault.expected_message)) {
                Some(fault) => Verdict::KnownFault(fault.reason.into()),
                None => {
                    Verdict::Failed(format!("{failure}\nthe known fault's message is {:?}", first.expected_message))
                }
            },
        };
        (verdict, notes)
    }

    fn run_with_timeout(&self, target: &Target, options: &Options) -> (Outcome, Vec<Note>) {
        let (check, target, thorough) = (self.clone(), target.clone(), options.thorough);
        let (sender, receiver) = mpsc::channel();
        let worker = thread::Builder::new().name(self.path()).stack_size(8 << 20).spawn(move || {
            let mut notes = Vec::new();
            let outcome = catch_panic(|| check.run_once(target, thorough, &mut notes)).flatten();
            // The receiver is dropped after a timeout.
            sender.send((outcome, notes)).ok();
        });
        let worker = worker.expect("a thread can be started");
        let Ok(result) = receiver.recv_timeout(options.timeout) else {
            return (Err(Failure::from_timeout(options.timeout)), Vec::new());
        };
        worker.join().expect("the worker catches panics");
        result
    }

    /// Reuses the device only if the check passes, because a failure may leave the device in any state.
    fn run_once(&self, target: Target, thorough: bool, notes: &mut Vec<Note>) -> Outcome {
        let device = target.acquire_device()?;
        let context = || Context::new(target.clone(), device.clone(), &self.path(), thorough);
        let unprofiled = context();
        let outcome = (self.body)(&unprofiled);
        let fingerprint = unprofiled.fingerprint();
        *notes = unprofiled.into_notes();
        outcome?;
        if self.reruns_profiled {
            let profiled = context();
            let (outcome, _) = device.profile(|| (self.body)(&profiled))?;
            outcome.map_err(|failure| failure.with_context("while profiled"))?;
            verify!(profiled.fingerprint() == fingerprint, "the values are different while profiled");
        }
        device.synchronize()?;
        device.trim_pool()?;
        target.release_device(device);
        Ok(())
    }
}
