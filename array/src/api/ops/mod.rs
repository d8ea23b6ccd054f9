//! Elementwise operations.
//!
//! One table defines them. [`Op`], the WGSL, and the methods of typed and untyped arrays all derive from it.

mod dynamic;
mod formula;
mod promotion;
mod random;
mod scalar;
mod traits;
mod typed;

pub use crate::ir::op::{Op, cast_wgsl};
pub use formula::Formula;
pub(crate) use promotion::is_signed_with_u64;
pub use promotion::{can_cast, result_type};
pub use random::RandomKey;
pub use scalar::Scalar;
pub use traits::{Bits, DynOperand, Float, Inexact, Integer, Logical, Number, Operand, Real, Summable, Takes};
