//! Many checks in one kernel, because a driver takes far longer to compile a kernel than to run it.
//!
//! A shader of probes has functions named `probe_<name>`, which read the private array `row` and `put` their results.

use crate::prelude::*;

/// The inputs of one invocation.
pub type Row = [u32; 8];

/// The invocations in a workgroup.
pub const WORKGROUP_SIZE: usize = 64;

/// The initial value of every output.
const UNWRITTEN: u32 = 0xdead_beef;

/// Returns two workgroups of rows of random numbers below `limit`.
pub fn generate_rows(cx: &Context, limit: u32) -> Vec<Row> {
    let mut random = cx.random();
    (0..2 * WORKGROUP_SIZE).map(|_| std::array::from_fn(|_| random.u32(..limit))).collect()
}

fn list_probe_names(probes: &str) -> impl Iterator<Item = &str> {
    probes.split("fn probe_").skip(1).filter_map(|rest| rest.split('(').next())
}

/// Compiles the kernel that runs any one of `probes`.
pub fn compile_probes(cx: &Context, probes: &str) -> Result<Kernel> {
    let cases: String =
        list_probe_names(probes).enumerate().map(|(i, name)| format!("case {i}u: {{ probe_{name}(); }}\n")).collect();
    let dispatcher = format!("fn run_selected_probe() {{ switch selection.probe {{\n{cases}default: {{}}\n}} }}");
    cx.device.kernel([probes, include_str!("probe.wgsl"), &dispatcher].join("\n"), "main")
}

/// Runs a probe on each row, and returns `width` outputs for each.
pub fn run_probe(cx: &Context, probes: &str, name: &str, rows: &[Row], width: usize) -> Outcome<Vec<Vec<u32>>> {
    let probe_index =
        list_probe_names(probes).position(|candidate| candidate == name).expect("the shader has the probe");
    let kernel = compile_probes(cx, probes)?;

    let padded: Vec<Row> = rows.iter().copied().cycle().take(rows.len().next_multiple_of(WORKGROUP_SIZE)).collect();
    let inputs = Buffer::from_slice(&cx.device, padded.as_flattened())?;
    let mut outputs = Buffer::from_slice(&cx.device, &vec![UNWRITTEN; padded.len() * width])?;
    let launch = cx.device.queue().launch(&kernel).bind("inputs", &inputs).bind("outputs", &mut outputs);
    launch.set("probe", probe_index as u32).set("width", width as u32).threads([padded.len()]).submit()?;
    Ok(outputs.to_vec()?.chunks(width).take(rows.len()).map(<[u32]>::to_vec).collect())
}

/// Requires the probe `name` to output exactly what `compute_expected` returns for each invocation and its row.
pub fn check_outputs(
    cx: &Context,
    probes: &str,
    name: &str,
    rows: &[Row],
    compute_expected: &dyn Fn(usize, Row) -> Vec<u32>,
) -> Outcome {
    let expected_rows: Vec<_> =
        rows.iter().enumerate().map(|(invocation, &row)| compute_expected(invocation, row)).collect();
    let width = expected_rows.iter().map(Vec::len).max().unwrap_or(0) + 1;
    for (invocation, (actual, mut expected)) in
        run_probe(cx, probes, name, rows, width)?.into_iter().zip(expected_rows).enumerate()
    {
        expected.resize(width, UNWRITTEN);
        cx.equal(format_args!("probe_{name}, invocation {invocation}, row {:?}", rows[invocation]), actual, expected)?;
    }
    Ok(())
}
