//! Mutation tests: a backend with an injected fault must fail the suite.

use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use libtest_mimic::{Failed, Trial};
use triga::backend::{Arguments, Command, HostMemory, Launch, Region, Span};
use triga::{Device, Result};
use triga_conformance::intercept::{Interceptor, intercept};
use triga_conformance::{Options, Target, Verdict};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    UploadsDropTheLastElement,
    KernelsDropTheLastElement,
    GridsDropTheLastWorkgroup,
    TimesAreZero,
}

pub fn make_trials() -> impl Iterator<Item = Trial> {
    // The kernels of these groups take no addresses from data, which a fault could corrupt.
    let cases = [
        (Fault::UploadsDropTheLastElement, "creation"),
        (Fault::KernelsDropTheLastElement, "language"),
        (Fault::GridsDropTheLastWorkgroup, "statistics"),
        (Fault::TimesAreZero, "profiling"),
    ];
    cases.into_iter().map(|(fault, group)| {
        Trial::test(format!("mutation::{fault:?}"), move || check_fault_is_detected(fault, group))
    })
}

fn check_fault_is_detected(fault: Fault, group: &str) -> Result<(), Failed> {
    let open = || triga::host::Options::default().open();
    let correct = Target::new("correct", move || Ok(Device::new(open()?)))?;
    let faulty = Target::new("faulty", move || Ok(Device::new(intercept(open()?, Arc::new(fault)))))?;
    let options = Options::default();
    let mut checks = triga_conformance::checks().into_iter().filter(|check| check.group == group && !check.is_thorough);
    let detects_fault = |check: triga_conformance::Check| {
        check.run(&faulty, &options).is_failure() && check.run(&correct, &options).verdict == Verdict::Passed
    };
    if checks.any(detects_fault) { Ok(()) } else { Err(format!("no check in `{group}` detects the fault").into()) }
}

fn truncate_region(region: Region<'_>) -> Region<'_> {
    Region { size: if region.size > 4 { region.size - 4 } else { region.size }, ..region }
}

// SAFETY: each fault only omits part of the work on device memory.
unsafe impl Interceptor for Fault {
    fn submit(&self, command: &Command<'_>, forward: &mut dyn FnMut(&Command<'_>) -> Result<()>) -> Result<()> {
        match (self, command) {
            (Self::UploadsDropTheLastElement, &Command::Write { source, target }) => {
                let target = truncate_region(target);
                forward(&Command::Write { source: &source[..target.size as usize], target })
            }
            (Self::UploadsDropTheLastElement, &Command::Upload { source, target }) => {
                let target = truncate_region(target);
                let source = HostMemory(NonNull::slice_from_raw_parts(source.0.cast(), target.size as usize));
                forward(&Command::Upload { source, target })
            }
            (Self::KernelsDropTheLastElement, &Command::Launch(launch)) => {
                let Arguments::Shader { bindings, immediates } = launch.arguments else { return forward(command) };
                let bindings = &Vec::from_iter(bindings.iter().copied().map(truncate_region));
                forward(&Command::Launch(Launch { arguments: Arguments::Shader { bindings, immediates }, ..launch }))
            }
            (
                Self::GridsDropTheLastWorkgroup,
                &Command::Launch(launch @ Launch { workgroups: [x @ (2..), y, z], .. }),
            ) => forward(&Command::Launch(Launch { workgroups: [x - 1, y, z], ..launch })),
            _ => forward(command),
        }
    }

    fn span(&self, span: Span) -> Span {
        if *self == Self::TimesAreZero { Span { duration: Duration::ZERO, ..span } } else { span }
    }
}
