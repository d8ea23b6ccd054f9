//! Zero-copy interoperation: arrays in external memory, and loans of arrays' memory to external code.
//!
//! Each backend's module in `triga` turns its driver's handles into these types, and back.

mod borrowed;
mod layout;
mod loan;
mod registry;
mod snapshot;
mod typed;

pub use borrowed::DynForeign;
pub use layout::Layout;
pub use loan::Loan;
pub use typed::{Foreign, ForeignMut};
