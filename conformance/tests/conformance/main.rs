//! Runs every check as a test, on the devices that `TRIGA_DEVICE` selects or else on the best one. Also tests the
//! suite.

mod capability_sets;
mod growth;
mod harness;
mod injection;
mod mutation;
mod staged;

use std::sync::{PoisonError, RwLock};

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use triga_conformance::{Check, Group, Options, Target, Verdict, process};

const PROGRAM: &str = env!("CARGO_BIN_EXE_triga-conformance");

fn main() -> triga::Result<()> {
    let entries = match std::env::var("TRIGA_DEVICE") {
        Ok(selector) => triga::find(&selector)?,
        Err(_) => triga::find("0")?,
    };
    let mut trials = Vec::from_iter(mutation::make_trials());
    let host = Target::from_entry(triga::find("host")?[0])?;
    let self_tests = [
        Group::new("growth", growth::checks),
        Group::new("harness", harness::checks),
        Group::new("injection", injection::checks),
    ];
    trials.extend(self_tests.into_iter().flatten().map(|check| make_trial(check.path(), check, host.clone())));
    for target in capability_sets::create_targets()? {
        trials.extend(capability_sets::checks().map(|check| make_target_trial(&target, check)));
    }
    trials.extend(staged::make_trials()?);
    for entry in entries {
        let target = Target::from_entry(entry)?;
        for check in [triga_conformance::checks(), process::checks(PROGRAM.as_ref())].concat() {
            trials.push(make_target_trial(&target, check));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn make_target_trial(target: &Target, check: Check) -> Trial {
    make_trial(format!("{}::{}", target.label(), check.path()), check, target.clone())
}

/// A thorough check is an ignored test, which `--ignored` runs.
fn make_trial(name: String, check: Check, target: Target) -> Trial {
    let is_thorough = check.is_thorough;
    Trial::ignorable_test(name, move || run_check(&check, &target)).with_ignored_flag(is_thorough)
}

fn run_check(check: &Check, target: &Target) -> Result<Completion, Failed> {
    static EXCLUSIVE_LOCK: RwLock<()> = RwLock::new(());
    let _exclusive = check.is_alone.then(|| EXCLUSIVE_LOCK.write().unwrap_or_else(PoisonError::into_inner));
    let _shared = (!check.is_alone).then(|| EXCLUSIVE_LOCK.read().unwrap_or_else(PoisonError::into_inner));
    match check.run(target, &Options { thorough: check.is_thorough, ..Options::default() }).verdict {
        Verdict::Passed => Ok(Completion::Completed),
        Verdict::Failed(message) => Err(message.into()),
        Verdict::Skipped(need) => Ok(Completion::ignored_with(format!("needs {need}"))),
        Verdict::KnownFault(reason) => Ok(Completion::ignored_with(format!("known fault: {reason}"))),
    }
}
