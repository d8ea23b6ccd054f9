//! The algorithms that have kernels or library calls of their own, each behind [`Primitive`](crate::ir::Primitive).
//!
//! **Invariant:** a function here only adds nodes to the graph, unless its documentation says that it waits for a count.

pub mod common;
pub mod compact;
pub mod histogram;
pub mod matmul;
pub mod scatter;
pub mod sort;
pub mod sparse;
mod template;

pub use sort::{Side, SortOrder};
