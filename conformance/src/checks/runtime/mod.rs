//! Launches, memory, queues and the profiler: the layer below arrays.

mod asynchrony;
mod launch;
mod memory;
mod profiling;
mod queues;
mod reports;
mod spin;
mod transfers;

use crate::{Check, Group};

pub fn groups() -> impl Iterator<Item = Check> {
    let groups = [
        Group::new("asynchrony", asynchrony::checks),
        Group::new("launch", launch::checks),
        Group::new("memory", |group| {
            transfers::checks(group);
            memory::checks(group);
        }),
        Group::new("profiling", |group| {
            profiling::checks(group);
            reports::checks(group);
        }),
        Group::new("queues", queues::checks),
    ];
    groups.into_iter().flatten()
}
