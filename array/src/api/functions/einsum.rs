//! Einstein summation: chooses the order in which to contract the operands.

use std::borrow::Borrow;

use triga_core::{Element, Result, error};

use super::EinsumSubscripts;
use crate::api::functions::{collect_nodes, erase_element_types};
use crate::api::ops::result_type;
use crate::ir::{NodeRef, same_device};
use crate::primitives::matmul::{LabelSet, Term, to_label_set};
use crate::{Array, DynArray};

/// The next pair is chosen among at most this many terms, so that planning time is linear in the term count.
const MAX_CANDIDATE_TERMS: usize = 16;

/// The two of `terms` to contract next, and the labels that their product must keep. `needed` holds the labels that the
/// result or a later term uses.
///
/// It prefers terms that share a label, then the product that frees the most memory, then the one with fewest terms.
fn choose_pair(terms: &[Term], needed: LabelSet) -> (usize, usize, LabelSet) {
    let pairs = (1..terms.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
    let ranked_pairs = pairs.map(|(first, second)| {
        let others = terms.iter().enumerate().filter(|&(index, _)| index != first && index != second);
        let keep = others.fold(needed, |keep, (_, term)| keep | term.set);
        let (a, b) = (&terms[first], &terms[second]);
        let count_points = |set: LabelSet| a.count_points(set).saturating_mul(b.count_points(set & !a.set)) as i128;
        let growth = count_points(keep) - count_points(a.set) - count_points(b.set);
        ((a.set & b.set == 0, growth, count_points(LabelSet::MAX)), (first, second, keep))
    });
    ranked_pairs.min().expect("there are two terms").1
}

#[track_caller]
fn einsum(text: &str, operands: &[NodeRef]) -> Result<DynArray> {
    let shapes: Vec<_> = operands.iter().map(|operand| operand.shape()).collect();
    let subscripts =
        EinsumSubscripts::parse(text, &shapes).map_err(|reason| error!(Argument, "einsum: in {text:?}, {reason}"))?;
    subscripts.check_extents(&shapes).map_err(|reason| error!(Shape, "einsum: in {text:?}, {reason}"))?;
    let first = &operands[0];
    operands.iter().try_for_each(|operand| same_device("einsum", first.device(), operand.device()))?;
    let dtype = operands.iter().fold(first.dtype(), |dtype, operand| result_type(dtype, operand.dtype()));

    // Each pending term is paired with the labels that the result and the terms after it need.
    let (mut pending, mut needed) = (Vec::new(), to_label_set(&subscripts.output));
    for (operand, labels) in operands.iter().zip(subscripts.inputs).rev() {
        let term = Term::new(operand.cast(dtype), labels);
        let needed_by_earlier = needed | term.set;
        pending.push((term, needed));
        needed = needed_by_earlier;
    }
    let mut terms = Vec::new();
    loop {
        while terms.len() < MAX_CANDIDATE_TERMS
            && let Some((term, needed_by_later)) = pending.pop()
        {
            terms.push(term);
            needed = needed_by_later;
        }
        if terms.len() == 1 {
            return Ok(DynArray(terms.remove(0).sum_except(needed).arrange_axes(&subscripts.output)));
        }
        let (first, second, keep) = choose_pair(&terms, needed);
        let (right, left) = (terms.remove(second), terms.remove(first));
        terms.insert(first, left.contract(right, keep)?);
    }
}

impl DynArray {
    /// As [`Array::einsum`], in the type that the operands promote to.
    #[track_caller]
    pub fn einsum(subscripts: &str, operands: impl IntoIterator<Item = impl AsRef<Self>>) -> Result<Self> {
        einsum(subscripts, &collect_nodes(operands))
    }
}

impl<T: Element> Array<T> {
    /// Einstein summation, with NumPy's subscripts: a letter for each axis of each operand, then `->` and the result's.
    ///
    /// Letters that the result lacks are summed over, one that an operand repeats takes its diagonal, and `...` stands
    /// for axes that broadcast. Without `->`, the result has the letters that appear once, in alphabetical order.
    /// Operands are contracted in pairs, in an order that keeps intermediate results small.
    ///
    /// ```
    /// use triga::Array;
    ///
    /// let a = Array::<i32>::iota(&triga::best()?, [2, 2])?;
    /// assert_eq!(Array::einsum("ii", [&a]).item()?, 3);
    /// assert_eq!(Array::einsum("ij,jk,kl->li", [&a, &a, &a]).to_vec()?, [6, 22, 11, 39]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn einsum(subscripts: &str, operands: impl IntoIterator<Item = impl Borrow<Self>>) -> Self {
        Self::from_result_or_panic(DynArray::einsum(subscripts, erase_element_types(operands)))
    }
}
