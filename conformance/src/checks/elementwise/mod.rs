//! Elementwise operations: values, accuracy, Rust operators, and random numbers.

pub mod accuracy;
mod column;
mod complex;
mod exact;
mod formula;
mod large;
mod operators;
mod precise;
pub mod random;
mod real;
mod special;

use crate::prelude::*;

pub fn checks(group: &mut Group) {
    exact::checks(group);
    operators::checks(group);
    formula::checks(group);
    large::checks(group);
}
