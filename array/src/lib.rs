//! Triga's lazy, fused arrays.
//!
//! [`Array<T>`](Array) is a thin wrapper around [`DynArray`], which holds the logic. Names and meaning follow the
//! Python Array API standard, and NumPy where that is silent. Programs use both through the `triga` crate.

mod api;
mod ir;
mod kernel;
mod primitives;
mod runtime;
mod schedule;
mod transform;

pub use api::arguments::{AsIsize, Axes, IntList, IntoShape, keepdims};
pub use api::compile::{Arguments, Compiled, Traceable, compile};
pub use api::dynamic::DynArray;
pub use api::foreign::{DynForeign, Foreign, ForeignMut, Layout, Loan};
pub use api::functions::{Along, Border, PadWidths, Unique, broadcast_shapes};
pub use api::indexing::{NewAxis, SliceMut, Steppable, Subscript, View, aliasing};
pub use api::ops;
pub use api::ops::{Bits, DynOperand, Float, Formula, Inexact, Integer, Logical, Number, Op, Operand, Real, Scalar};
pub use api::ops::{RandomKey, Summable};
pub use api::ops::{can_cast, result_type};
pub use api::sparse::{CsrMatrix, DynCsrMatrix};
#[doc(hidden)]
pub use api::tree::operators as state_operators;
pub use api::tree::{Arrays, Fields};
pub use api::typed::Array;
pub use ir::dtype::{FloatInfo, IntegerInfo, default_dtype, default_integer, default_real, finfo, iinfo, isdtype};
pub use primitives::{Side, SortOrder};
pub use runtime::{ExplainedKernel, Explanation, PlanStatistics, plan_statistics, without_fusion};
pub use triga_derive::Arrays;
