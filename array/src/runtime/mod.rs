//! Evaluation: from a graph, through cached plans, to launches.
//!
//! **Invariants:** a failed evaluation leaves every node with the elements that it had. Memory is written only while it
//! is new, or while one update is all that refers to it. The device's lock is not held while compiling a kernel or
//! waiting for a result.

mod auto_evaluation;
mod boundary;
mod build;
mod captured;
mod device_state;
mod executor;
mod explain;
mod guard;
mod index_log;
mod launch;
mod plan;
mod plan_cache;
mod primitive;
mod readers;
mod replay;
mod strided;
mod trace;
mod transfer;
mod update;

use std::cell::Cell;
use std::mem::DropGuard;
use std::thread::LocalKey;

pub use self::auto_evaluation::disable_auto_evaluation;
pub use self::explain::{ExplainedKernel, Explanation};
pub use self::plan::without_fusion;
pub use self::plan_cache::{PlanStatistics, plan_statistics};
pub use self::replay::{Input, Traced};
pub use self::strided::merged_stride;
pub use self::trace::{forbid_escape, is_tracing};

/// Sets a thread's flag until the result is dropped.
fn set_flag_scoped(flag: &'static LocalKey<Cell<bool>>) -> impl Drop {
    DropGuard::new(flag.replace(true), |previous| flag.set(previous))
}
