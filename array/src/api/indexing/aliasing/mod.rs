//! NumPy's aliasing, for bindings to languages in which a write to a view is visible in its base.
//!
//! Arrays are values and have no identity. A binding stores a view as a [`ViewChain`] from its base. It also tracks the
//! [`Strides`] that NumPy would give each array, because those decide whether a reshape is a view or a copy.

mod axes;
mod chain;
mod einsum;
mod order;
mod overlap;
mod projection;
mod strides;

pub use axes::zip_source_axes;
pub use chain::ViewChain;
pub use einsum::EinsumLabels;
pub use overlap::may_overlap;
pub use projection::{ComplexPart, Projection};
pub use strides::{StridedShape, Strides};
