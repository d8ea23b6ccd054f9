//! Sorts and scans on the capability sets that neither `--imitate` profile has.

use triga::{Capabilities, Device, Result, host};
use triga_conformance::{Check, Target};

pub fn create_targets() -> Result<[Target; 3]> {
    let target = |label: &str, change: fn(&mut Capabilities)| {
        Target::new(label, move || {
            let mut options = host::Options { check: true, ..host::Options::gpu() };
            change(&mut options.capabilities);
            Ok(Device::new(options.open()?))
        })
    };
    Ok([
        target("no-subgroups", |capabilities| capabilities.subgroup_size = None)?,
        target("no-forward-progress", |capabilities| capabilities.forward_progress = false)?,
        target("no-64-bit-atomics", |capabilities| capabilities.int64_atomics = false)?,
    ])
}

pub fn checks() -> impl Iterator<Item = Check> {
    let is_selected = |check: &Check| {
        [
            "sort::rows_of_every_length_are_sorted",
            "sort::special_values_are_sorted<f64>",
            "scans::scans_accept_odd_sizes",
        ]
        .contains(&&*check.path())
    };
    triga_conformance::checks().into_iter().filter(is_selected)
}
