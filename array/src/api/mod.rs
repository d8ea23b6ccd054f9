//! The public arrays: argument checks, promotion, and the functions that compose the lower layers.

pub mod arguments;
pub mod binding;
pub mod compile;
pub mod dynamic;
pub mod foreign;
pub mod functions;
pub mod indexing;
pub mod ops;
pub mod print;
pub mod sparse;
pub mod transfer;
pub mod tree;
pub mod typed;
