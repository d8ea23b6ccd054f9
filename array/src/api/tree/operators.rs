//! Support functions for the operators that `#[derive(Arrays)]` generates.

use triga_core::Element;

use super::Arrays;
use crate::api::typed::unwrap_or_panic;
use crate::ir::Op;
use crate::{Array, DynArray, DynOperand, Scalar};

/// The right operand of a struct of arrays in `+ - * /`: another struct, a scalar, or a reference to one array.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a `{S}`, a scalar or a reference to an array")]
pub trait Term<S> {
    /// An operand for each array of `left`.
    fn into_terms(self, left: &S) -> Vec<DynOperand>;
}

impl<S: Arrays, T: Element> Term<S> for T {
    fn into_terms(self, left: &S) -> Vec<DynOperand> {
        vec![Scalar::from_element(self).into(); left.arrays().len()]
    }
}

impl<S: Arrays, T: Element> Term<S> for &Array<T> {
    fn into_terms(self, left: &S) -> Vec<DynOperand> {
        vec![self.into(); left.arrays().len()]
    }
}

/// Panics unless two values have the same structure.
#[track_caller]
pub(super) fn assert_same_structure<S: Arrays>(left: &S, right: &S) {
    let (mut left_lengths, mut right_lengths) = (Vec::new(), Vec::new());
    left.append_structure(&mut left_lengths);
    right.append_structure(&mut right_lengths);
    assert!(
        left_lengths == right_lengths,
        "the structs do not match: their collections have lengths {left_lengths:?} and {right_lengths:?}"
    );
}

/// The arrays of `right`, as operands for those of `left`.
#[track_caller]
pub fn collect_terms<S: Arrays>(left: &S, right: &S) -> Vec<DynOperand> {
    assert_same_structure(left, right);
    right.arrays().into_iter().map(DynOperand::from).collect()
}

/// `op` of each array of `left` and the matching operand.
#[track_caller]
pub fn combine<S: Arrays>(op: Op, left: &S, right: Vec<DynOperand>) -> S {
    unwrap_or_panic(left.with_arrays(combine_arrays(op, &left.arrays(), right)))
}

/// `left op right`.
#[track_caller]
pub fn apply_binary<S: Arrays>(op: Op, left: &S, right: impl Term<S>) -> S {
    combine(op, left, right.into_terms(left))
}

/// `-value`.
#[track_caller]
pub fn negate<S: Arrays>(value: &S) -> S {
    let mut negated = Vec::new();
    for array in value.arrays() {
        negated.push(unwrap_or_panic(array.negative()));
    }
    unwrap_or_panic(value.with_arrays(negated))
}

#[track_caller]
fn combine_arrays(op: Op, left: &[&DynArray], right: Vec<DynOperand>) -> Vec<DynArray> {
    let mut results = Vec::new();
    for (&left, right) in left.iter().zip(right) {
        results.push(unwrap_or_panic(DynArray::apply(op, &[left.into(), right])));
    }
    results
}
