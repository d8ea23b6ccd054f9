//! The groups of checks.

mod arrays;
mod compile;
mod costs;
mod device;
mod elementwise;
mod failures;
mod fusion;
mod graphs;
mod interop;
mod language;
mod laziness;
mod native;
mod products;
mod runtime;
mod scatter;
mod sets;
mod sort;

use crate::{Check, Group};

/// Every check that a device must pass.
pub fn checks() -> Vec<Check> {
    let of_values = [
        Group::new_with_profiled_rerun("accuracy", elementwise::accuracy::checks),
        Group::new_with_profiled_rerun("compile", compile::checks),
        Group::new_with_profiled_rerun("elementwise", elementwise::checks),
        Group::new_with_profiled_rerun("fusion", fusion::checks),
        Group::new_with_profiled_rerun("graphs", graphs::checks),
        Group::new_with_profiled_rerun("products", products::checks),
        Group::new_with_profiled_rerun("random", elementwise::random::checks),
        Group::new_with_profiled_rerun("scatter", scatter::checks),
        Group::new_with_profiled_rerun("sets", sets::checks),
        Group::new_with_profiled_rerun("sort", sort::checks),
    ];
    let others = [
        Group::new("accuracy_sweeps", elementwise::accuracy::exhaustive_checks),
        Group::new("costs", costs::checks),
        Group::new("device", device::checks),
        Group::new("failures", failures::checks),
        Group::new("interop", interop::checks),
        Group::new("language", language::checks),
        Group::new("laziness", laziness::checks),
        Group::new("native", native::checks),
    ];
    others
        .into_iter()
        .flatten()
        .chain(runtime::groups())
        .chain(arrays::groups())
        .chain(of_values.into_iter().flatten())
        .collect()
}
