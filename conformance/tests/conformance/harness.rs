//! Tests of the harness's verdicts and the binary's exit status.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use triga_conformance::prelude::*;
use triga_conformance::{Options, Report, Target, Verdict};

pub fn checks(group: &mut Group) {
    group.add(no_check_is_listed_twice);
    group.add(each_outcome_has_the_expected_verdict);
    group.add(a_hang_is_a_failure);
    group.add(a_known_fault_matches_only_its_expected_failure);
    group.add(values_must_not_change_under_the_profiler);
    group.add(binary_reports_exit_status_and_json);
}

fn run_group(group: Group, options: &Options) -> Result<Report> {
    let target = Target::new("small", || Ok(Device::new(host::Options::webgpu().open()?)))?;
    Ok(triga_conformance::run(&Vec::from_iter(group), &[target], options, &|_| {}))
}

fn check_failure_contains(verdict: &Verdict, words: &str) -> Outcome {
    verify!(matches!(verdict, Verdict::Failed(message) if message.contains(words)), "{verdict:?} lacks {words:?}");
    Ok(())
}

fn no_check_is_listed_twice(_: &Context) -> Outcome {
    let mut paths = std::collections::HashSet::new();
    for check in triga_conformance::checks() {
        verify!(paths.insert(check.path()), "{} is listed twice", check.path());
    }
    Ok(())
}

fn each_outcome_has_the_expected_verdict(cx: &Context) -> Outcome {
    let runs = AtomicU32::new(0);
    let group = Group::new("group", |group| {
        group.add_as("a", |_| panic!("on purpose"));
        group.add_as("b", |_| Ok(())).known_fault("HOST", "expected", "already fixed");
        group.add_as("c", move |cx| cx.same("runs", runs.fetch_add(1, SeqCst) < 2, true));
        group.add_as("d", |_| Err(Failure::new("expected"))).known_fault("host", "expected", "a reason");
        group.add_as("e", |_| Ok(())).needs(DType::Complex64);
        group.add_as("f", |_| Ok(())).known_fault("another driver", "expected", "a reason").alone();
        group.add_as("g", |_| Ok(())).thorough();
    });
    let report = run_group(group, &Options { repeat: 3, threads: 2, ..Options::default() })?;
    let verdicts = Vec::from_iter(report.records.iter().map(|record| record.verdict.clone()));
    check_failure_contains(&verdicts[0], "panicked: on purpose\nat conformance/tests")?;
    check_failure_contains(&verdicts[1], "passes, but is listed as a known fault")?;
    check_failure_contains(&verdicts[2], "in run 3")?;
    let rest = [Verdict::KnownFault("a reason".into()), Verdict::Skipped("f64 arrays".into()), Verdict::Passed];
    cx.same("verdicts", &verdicts[3..], rest)?;
    verify!(
        !report.is_success() && report.to_string().contains("group   1 ok, 3 FAILED, 1 skipped, 1 known"),
        "{report}"
    );

    let only_skips = Group::new("group", |group| _ = group.add_as("a", |_| Ok(())).needs(Need::F64));
    verify!(!run_group(only_skips, &Options::default())?.is_success(), "a run that checked nothing is a success");
    Ok(())
}

fn a_hang_is_a_failure(_: &Context) -> Outcome {
    let hang = |_: &Context| loop {
        std::thread::park();
    };
    let options = Options { timeout: Duration::from_millis(10), ..Options::default() };
    check_failure_contains(
        &run_group(Group::new("group", |group| _ = group.add_as("a", hang)), &options)?.records[0].verdict,
        "still running",
    )
}

fn a_known_fault_matches_only_its_expected_failure(cx: &Context) -> Outcome {
    type Body = fn(&Context) -> Outcome;
    let get_verdict = |body: Body, expected_message, timeout| -> Result<Verdict> {
        let group = Group::new("group", |group| {
            let check = group.add_as("a", body).known_fault("host", "never returned", "first reason");
            check.known_fault("host", expected_message, "second reason");
        });
        Ok(run_group(group, &Options { timeout, ..Options::default() })?.records[0].verdict.clone())
    };
    let timeout = Options::default().timeout;
    let wrong_value: Body = |cx| cx.equal("x", [1], [2]);
    let verdict = get_verdict(wrong_value, "x: 1 of 1 values are wrong", timeout)?;
    cx.same("verdict", verdict, Verdict::KnownFault("second reason".into()))?;
    check_failure_contains(
        &get_verdict(wrong_value, "y: 1 of 1 values are wrong", timeout)?,
        "x: 1 of 1 values are wrong",
    )?;
    check_failure_contains(&get_verdict(|_| panic!("wrong value"), "wrong value", timeout)?, "panicked: wrong value")?;
    let hang: Body = |_| loop {
        std::thread::park();
    };
    check_failure_contains(&get_verdict(hang, "still running", Duration::from_millis(10))?, "still running")
}

fn values_must_not_change_under_the_profiler(_: &Context) -> Outcome {
    let runs = AtomicU32::new(0);
    let varying_check = move |cx: &Context| cx.close("value", [runs.fetch_add(1, SeqCst) as f32], [0.0], 0.0, 5.0);
    let report = run_group(
        Group::new_with_profiled_rerun("group", |group| _ = group.add_as("a", varying_check)),
        &Options::default(),
    )?;
    check_failure_contains(&report.records[0].verdict, "different while profiled")
}

fn binary_reports_exit_status_and_json(cx: &Context) -> Outcome {
    let temp_directory = tempfile::tempdir()?;
    for (arguments, status, words) in [
        ("--device host --require host --json out.json device::limits", 0, "1 passed, 0 failed"),
        ("--devices", 0, "host:cpu:0"),
        ("--device host no_such_check", 2, "no check matches `no_such_check`"),
        ("--device host:gpu device::", 2, "no device matches `host:gpu`"),
        ("--device host --require host,cuda device::", 2, "cuda"),
        ("--device host --json no/such/directory device::", 2, "cannot write no/such/directory"),
        ("--imitate webgpu sort::random_bits_are_sorted<i64>", 1, "1 skipped for lack of i64 arrays"),
    ] {
        let output = Command::new(crate::PROGRAM).args(arguments.split(' ')).current_dir(&temp_directory).output()?;
        let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
        verify!(
            output.status.code() == Some(status) && printed.contains(words),
            "{arguments}: {}\n{printed}",
            output.status
        );
    }
    let json: serde_json::Value = serde_json::from_slice(&std::fs::read(temp_directory.path().join("out.json"))?)?;
    cx.same("verdict", &json["records"][0]["verdict"], "passed")?;
    verify!(json["records"][0]["seconds"].is_f64() && json["devices"][0]["driver"].is_string(), "{json}");
    Ok(())
}
