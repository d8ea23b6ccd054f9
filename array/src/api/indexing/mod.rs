//! NumPy's indexing, for reading and for assigning.

pub mod aliasing;
mod assign;
mod read;
mod selection;
mod subscript;
mod view;

pub use assign::SliceMut;
pub use subscript::{NewAxis, Steppable, Subscript};
pub use view::View;
