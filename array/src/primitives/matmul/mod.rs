//! Contractions of labelled arrays.
//!
//! A product with little data reuse, such as that of a matrix and a vector, is a sum that fuses with adjacent
//! operations. Any other is a primitive.

mod dense;
mod term;
mod tiled;

pub use term::{Label, LabelSet, Labels, Term, to_label_set};
