//! `TRIGA_TRACE` produces a complete file, however the program exits.

use super::{ChildRunner, Scenario};
use crate::prelude::*;

pub(super) fn check_trace_files(runner: &ChildRunner) -> Outcome {
    let temp_directory = tempfile::tempdir()?;
    for (scenario, kernels) in
        [(Scenario::Compute, 2), (Scenario::ThreadLocalDevice, 1), (Scenario::DeviceNeverDropped, 1)]
    {
        let path = temp_directory.path().join(format!("{scenario:?}.json"));
        runner.with_env("TRIGA_TRACE", &path).run(scenario, 1)?;
        let trace: serde_json::Value = serde_json::from_slice(&std::fs::read(path)?)?;
        let events = || trace["traceEvents"].as_array().into_iter().flatten();
        let count = |category: &str| events().filter(|event| event["cat"] == category).count();
        verify!(
            count("kernel") == kernels && count("copy") > 0,
            "{scenario:?} runs {kernels} kernels, but the trace is {trace}"
        );
    }
    Ok(())
}
