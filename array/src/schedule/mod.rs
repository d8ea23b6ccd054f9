//! Scheduling: which nodes are materialized, which share a kernel, and how each kernel's work is mapped to threads.
//!
//! 1. [`order`] traverses the graph, and encodes the key of its plan.
//! 2. [`fusion_graph`] copies the graph's structure, and splits long reductions into stages.
//! 3. [`lower`] turns materialized nodes into one [`program`] each, in which views are [`index`] arithmetic. Where a
//!    node should not be computed in its consumer, it reports a fusion boundary.
//! 4. [`fusion`] materializes those nodes until lowering succeeds, and merges programs that can share a kernel.
//! 5. [`launch_config`] assigns a program's rows and items to threads.
//!
//! Device-specific parameters come from the [`tuning`] profile.
//!
//! **Invariant:** a schedule depends only on the key, the device, and recorded comparisons of [sizes](crate::ir::Size).
//! No decision reads [`Size::peek`](crate::ir::Size::peek) or a node's concrete shape.

mod boundaries;
mod coverage;
pub mod fusion;
pub mod fusion_graph;
pub mod index;
pub mod launch_config;
mod lifetimes;
mod loop_limit;
mod lower;
mod lower_reduction;
mod order;
mod primitive_tuning;
pub mod program;
pub mod reduction_shape;
mod shape;
#[cfg(test)]
mod tests;
mod tuning;

pub use coverage::find_partly_checked_gathers;
pub use lifetimes::{BufferLifetimes, find_lifetimes};
pub use order::{Extent, TopologicalOrder, Visited, create_placeholder_error, inspect};
pub use tuning::TuningProfile;
