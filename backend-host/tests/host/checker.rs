//! Checking mode reports each violation, and accepts sound kernels.

use insta::assert_snapshot;
use triga_backend_host::Options;
use triga_core::{ErrorKind, Result};

use crate::Host;

/// Runs a body, which starts at line 4, in three workgroups of 64.
fn run(body: &str, checked: bool) -> Result<Vec<u32>> {
    run_with_options(Options { check: true, ..Options::default() }, body, checked)
}

fn run_with_options(options: Options, body: &str, checked: bool) -> Result<Vec<u32>> {
    let mut host = Host::new(options);
    let source = format!(
        "var<workgroup> tile: array<u32, 64>; var<workgroup> count: atomic<u32>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u,
            @builtin(local_invocation_index) i: u32) {{
        {body}
        }}"
    );
    let shader = if checked { host.parse_shader(&source) } else { host.parse_library_shader(&source) };
    let outcome = host.run_shader(&shader, [3, 1, 1], &[7; 100], 192);
    let next = host.run("@compute @workgroup_size(1) fn main() { output[0] = 5; }", [1; 3], &[], 1);
    assert_eq!(next.unwrap(), [5], "the device works after a report");
    outcome
}

fn get_report(body: &str, checked: bool) -> String {
    let error = run(body, checked).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Check);
    error.to_string()
}

#[test]
fn out_of_range_accesses_are_reported() {
    assert_snapshot!(get_report("output[id.x] = input[id.x];", true));
    assert_snapshot!(get_report("tile[i32(i) - 1] = 1;", false));
    assert_snapshot!(get_report("var grid: array<vec2u, 4>;\n output[id.x] = grid[i % 4][i / 4];", true));
}

#[test]
fn allow_out_of_range_applies_only_to_user_kernels() {
    let run = |body, checked| {
        run_with_options(Options { check: true, allow_out_of_range: true, ..Options::default() }, body, checked)
    };
    let out_of_range_body = "var local_array: array<u32, 4>; output[id.x] = input[id.x] + local_array[i];";
    assert_eq!(run(out_of_range_body, true).unwrap().iter().sum::<u32>(), 700);
    assert!(run(out_of_range_body, false).unwrap_err().to_string().contains("out of range"));
    assert!(run("tile[i + 1] = 1; output[id.x] = tile[i];", true).unwrap_err().to_string().contains("data race"));
}

#[test]
fn missing_barriers_are_reported() {
    assert_snapshot!(get_report("tile[i] = i;\n output[id.x] = tile[63 - i];", true));
    assert_snapshot!(get_report("let x = tile[0];\n if i == 0 { tile[0] = x + 1; }", true));
    assert_snapshot!(get_report("output[id.x] = i;\n workgroupBarrier();\n tile[i] = output[id.x ^ 1];", true));
    assert_snapshot!(get_report("tile[i] = i;\n subgroupBarrier();\n output[id.x] = tile[i ^ 32];", true));
}

#[test]
fn conflicting_writes_are_reported() {
    assert_snapshot!(get_report("output[id.x / 2] = i;", true));
    assert_snapshot!(get_report("if i == 0 { output[0] += 1; }\n storageBarrier();", true));
}

#[test]
fn cross_workgroup_race_is_reported_across_barriers() {
    assert_snapshot!(get_report("tile[i] = output[0];\n storageBarrier();\n if id.x == 0 { output[0] = 1; }", true));
}

#[test]
fn uninitialized_workgroup_read_is_reported_unless_zeroed() {
    let body = "if i < 60 { tile[i] = 1; }\n workgroupBarrier();\n output[id.x] = tile[i];";
    assert_snapshot!(get_report(body, false));
    assert_eq!(run(body, true).unwrap().iter().sum::<u32>(), 180);
}

#[test]
fn divergent_barrier_is_reported() {
    assert_snapshot!(get_report("if i < 40 { workgroupBarrier(); }", false));
}

#[test]
fn valid_kernels_report_nothing() {
    let tree = "tile[i] = i;
        for (var half = 32u; half > 0; half /= 2) {
            workgroupBarrier();
            if i < half { tile[i] += tile[i + half]; }
        }
        output[id.x] = workgroupUniformLoad(&tile[0]);";
    assert_eq!(run(tree, false).unwrap(), [2016; 192]);
    let atomics = "atomicAdd(&count, 1); workgroupBarrier(); output[id.x] = atomicLoad(&count);";
    assert_eq!(run(atomics, true).unwrap(), [64; 192]);
    let swap = "output[id.x] = 3; storageBarrier(); let x = output[id.x ^ 1]; storageBarrier(); output[id.x] += x;";
    assert_eq!(run(swap, false).unwrap(), [6; 192]);
    assert_eq!(run("tile[i] = 2; subgroupBarrier(); output[id.x] = tile[i ^ 31];", false).unwrap(), [2; 192]);
}
