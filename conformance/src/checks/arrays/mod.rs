//! The array functions that are not elementwise and have no dedicated kernels.

mod accuracy;
mod creation;
mod indexing;
mod manipulation;
mod model;
mod printing;
mod range;
mod reference;
mod regressions;
mod scans;
mod statistics;
mod structs;
mod values;

use crate::{Check, Group};

pub fn groups() -> Vec<Check> {
    let mut checks = Vec::new();
    checks.extend(Group::new_with_profiled_rerun("array_cases", regressions::checks));
    checks.extend(Group::new_with_profiled_rerun("array_values", values::checks));
    checks.extend(Group::new_with_profiled_rerun("creation", creation::checks));
    checks.extend(Group::new_with_profiled_rerun("indexing", indexing::checks));
    checks.extend(Group::new_with_profiled_rerun("manipulation", manipulation::checks));
    checks.extend(Group::new_with_profiled_rerun("printing", printing::checks));
    checks.extend(Group::new("reduction_accuracy", accuracy::checks));
    checks.extend(Group::new("reduction_range", range::checks));
    checks.extend(Group::new_with_profiled_rerun("scans", scans::checks));
    checks.extend(Group::new_with_profiled_rerun("statistics", statistics::checks));
    checks.extend(Group::new_with_profiled_rerun("structs", structs::checks));
    checks
}
