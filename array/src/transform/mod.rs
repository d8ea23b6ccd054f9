//! Rewrites of graphs.
//!
//! **Invariant:** a rewrite keeps every element bit for bit, and evaluates nothing.

mod masked_update;
mod simplify;

pub use masked_update::{find_blend_shape, select_by_mask};
pub use simplify::simplify;
