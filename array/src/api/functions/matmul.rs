//! Products of vectors, matrices and tensors.
//!
//! Each labels its operands' axes and [contracts](Term::contract) them.

use triga_core::{Element, Kind, Result, ensure, error};

use crate::api::arguments::{AsIsize, IntList, resolve_axes, resolve_axis};
use crate::api::ops::{Op, result_type};
use crate::ir::{NodeRef, broadcast_shapes, same_device};
use crate::primitives::matmul::{Label, Labels, Term, to_label_set};
use crate::{Array, DynArray};

/// Casts two arrays to the type that they promote to.
#[track_caller]
fn promote_pair(operation: &str, left: &NodeRef, right: &NodeRef) -> Result<(NodeRef, NodeRef)> {
    same_device(operation, left.device(), right.device())?;
    let dtype = result_type(left.dtype(), right.dtype());
    Ok((left.cast(dtype), right.cast(dtype)))
}

/// Multiplies two labelled arrays, and sums over the labels that `output` lacks.
#[track_caller]
fn contract(operation: &'static str, operands: [(&NodeRef, Labels); 2], output: &[Label]) -> Result<DynArray> {
    let [(left, left_labels), (right, right_labels)] = operands;
    let (left, right) = promote_pair(operation, left, right)?;
    let product = Term::new(left, left_labels).contract(Term::new(right, right_labels), to_label_set(output))?;
    Ok(DynArray(product.arrange_axes(output)))
}

/// The labels of `count` axes that end just before `end`, as broadcasting aligns them.
pub(super) fn make_labels_before(end: usize, count: usize) -> Labels {
    (end - count..end).map(|label| label as Label).collect()
}

#[track_caller]
fn conjugate(node: &NodeRef) -> Result<NodeRef> {
    if node.dtype().kind() == Kind::Complex { node.apply_unary(Op::Conj) } else { Ok(node.clone()) }
}

impl DynArray {
    /// As [`Array::matmul`], in the type that the two promote to.
    #[track_caller]
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        const ROW: Label = 125;
        const INNER: Label = 126;
        const COLUMN: Label = 127;
        let (a, b) = (self.shape(), other.shape());
        let shape_error = |reason: &str| error!(Shape, "matmul: shapes {a:?} and {b:?} do not fit; {reason}");
        if a.is_empty() || b.is_empty() {
            return Err(shape_error("multiply by a 0-d array with `*`"));
        }
        let ((left_batch, left), (right_batch, right)) =
            (a.split_at(a.len().saturating_sub(2)), b.split_at(b.len().saturating_sub(2)));
        if left.last() != right.first() {
            return Err(shape_error("the first needs as many columns as the second has rows"));
        }
        let batch = broadcast_shapes(left_batch, right_batch)
            .ok_or_else(|| shape_error("the axes before the last two must broadcast"))?;

        // Broadcast a single left matrix over the batch; otherwise the right batch would be copied into one wide
        // matrix.
        let is_left_broadcast = left.len() == 2 && left_batch.is_empty() && !right_batch.is_empty();
        let first = if is_left_broadcast { self.0.broadcast(&[&batch, left].concat()) } else { self.0.clone() };
        let labels = |rank: usize, matrix: &[Label]| {
            let mut labels = make_labels_before(batch.len(), rank - matrix.len());
            labels.extend_from_slice_copy(matrix);
            labels
        };
        let left_labels = labels(first.shape().len(), &[ROW, INNER][2 - left.len()..]);
        let right_labels = labels(b.len(), &[INNER, COLUMN][..right.len()]);
        let kept = &[ROW, COLUMN][2 - left.len()..right.len()];
        contract("matmul", [(&first, left_labels), (&other.0, right_labels)], &labels(batch.len() + kept.len(), kept))
    }

    /// As [`Array::tensordot`], in the type that the two promote to.
    #[track_caller]
    pub fn tensordot(&self, other: &Self, count: usize) -> Result<Self> {
        let (a, b) = (self.shape(), other.shape());
        ensure!(
            count <= a.len().min(b.len()),
            Shape,
            "tensordot: cannot sum over {count} axes of shapes {a:?} and {b:?}; each needs at least that many"
        );
        self.tensordot_axes(other, Vec::from_iter(a.len() - count..a.len()), Vec::from_iter(0..count))
    }

    /// As [`Array::tensordot_axes`], in the type that the two promote to.
    #[track_caller]
    pub fn tensordot_axes(&self, other: &Self, self_axes: impl IntList, other_axes: impl IntList) -> Result<Self> {
        let self_axes = resolve_axes("tensordot", self_axes, self.ndim())?;
        self.contract_axes("tensordot", other, &self_axes, &resolve_axes("tensordot", other_axes, other.ndim())?)
    }

    #[track_caller]
    fn contract_axes(
        &self,
        operation: &'static str,
        other: &Self,
        self_axes: &[usize],
        other_axes: &[usize],
    ) -> Result<Self> {
        let (a, b) = (self.shape(), other.shape());
        ensure!(
            self_axes.iter().map(|&axis| a[axis]).eq(other_axes.iter().map(|&axis| b[axis])),
            Shape,
            "{operation}: axes {self_axes:?} of shape {a:?} do not fit axes {other_axes:?} of shape {b:?}; they must \
             pair up with equal extents"
        );
        let (left, mut right) = (make_labels_before(a.len(), a.len()), make_labels_before(a.len() + b.len(), b.len()));
        self_axes.iter().zip(other_axes).for_each(|(&self_axis, &other_axis)| right[other_axis] = left[self_axis]);
        let summed = to_label_set(&left) & to_label_set(&right);
        let output: Labels = left.iter().chain(&right).copied().filter(|label| summed >> label & 1 == 0).collect();
        contract(operation, [(&self.0, left), (&other.0, right)], &output)
    }

    /// As [`Array::dot`], in the type that the two promote to.
    #[track_caller]
    pub fn dot(&self, other: &Self) -> Result<Self> {
        match (self.ndim(), other.ndim()) {
            (0, _) | (_, 0) => self.contract_axes("dot", other, &[], &[]),
            (self_ndim, other_ndim) => {
                self.contract_axes("dot", other, &[self_ndim - 1], &[other_ndim.saturating_sub(2)])
            }
        }
    }

    /// As [`Array::vdot`], in the type that the two promote to.
    #[track_caller]
    pub fn vdot(&self, other: &Self) -> Result<Self> {
        let (a, b) = (self.shape(), other.shape());
        ensure!(self.len() == other.len(), Shape, "vdot: shapes {a:?} and {b:?} must have equally many elements");
        let labels = make_labels_before(a.len(), a.len());
        contract("vdot", [(&conjugate(&self.0)?, labels.clone()), (&other.0.reshape(a), labels)], &[])
    }

    /// As [`Array::vecdot`], in the type that the two promote to.
    #[track_caller]
    pub fn vecdot(&self, other: &Self, axis: impl AsIsize) -> Result<Self> {
        const SUMMED: Label = 127;
        let axes = [resolve_axis("vecdot", axis, self.ndim())?, resolve_axis("vecdot", axis, other.ndim())?];
        let (a, b) = (self.shape(), other.shape());
        let remove_axis = |shape: &[usize], axis: usize| [&shape[..axis], &shape[axis + 1..]].concat();
        let shape =
            broadcast_shapes(&remove_axis(a, axes[0]), &remove_axis(b, axes[1])).filter(|_| a[axes[0]] == b[axes[1]]);
        let rank = shape.map(|shape| shape.len()).ok_or_else(|| {
            let axis = axis.as_isize();
            error!(
                Shape,
                "vecdot: shapes {a:?} and {b:?} must be equal along axis {axis}, and broadcast along the rest"
            )
        })?;
        let [left, right] = [(a, axes[0]), (b, axes[1])].map(|(shape, axis)| {
            let mut labels = make_labels_before(rank, shape.len() - 1);
            labels.insert(axis, SUMMED);
            labels
        });
        contract("vecdot", [(&conjugate(&self.0)?, left), (&other.0, right)], &make_labels_before(rank, rank))
    }

    /// As [`Array::outer`], in the type that the two promote to.
    #[track_caller]
    pub fn outer(&self, other: &Self) -> Result<Self> {
        self.ravel().contract_axes("outer", &other.ravel(), &[], &[])
    }
}

impl<T: Element> Array<T> {
    /// The matrix product, NumPy's `@`.
    ///
    /// The last two axes hold the matrices, and the others broadcast. A vector counts as a row on the left and as a
    /// column on the right, and that axis is then dropped. Floats keep their full precision, and integers wrap.
    ///
    /// ```
    /// let a = triga::Array::<f32>::iota(&triga::best()?, [2, 3])?;
    /// assert_eq!(a.matmul(&a.t()).to_vec()?, [5.0, 14.0, 14.0, 50.0]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn matmul(&self, other: &Self) -> Self {
        Self::from_result_or_panic(self.0.matmul(&other.0))
    }

    /// Sums products over the last `count` axes of this array and the first `count` of `other`. The result has the
    /// remaining axes of this array, then those of `other`.
    #[track_caller]
    pub fn tensordot(&self, other: &Self, count: usize) -> Self {
        Self::from_result_or_panic(self.0.tensordot(&other.0, count))
    }

    /// As [`tensordot`](Self::tensordot), over the pairs of axes that the two lists name.
    ///
    /// ```
    /// let a = triga::Array::<i32>::iota(&triga::best()?, [2, 3])?;
    /// assert_eq!(a.tensordot_axes(&a, 0, 0).shape(), [3, 3]);
    /// assert_eq!(a.tensordot_axes(&a.t(), [0, 1], [1, 0]).item()?, 55);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn tensordot_axes(&self, other: &Self, self_axes: impl IntList, other_axes: impl IntList) -> Self {
        Self::from_result_or_panic(self.0.tensordot_axes(&other.0, self_axes, other_axes))
    }

    /// NumPy's `dot`: sums products over the last axis of this array and the second last, or only, axis of `other`.
    /// Nothing is conjugated.
    #[track_caller]
    pub fn dot(&self, other: &Self) -> Self {
        Self::from_result_or_panic(self.0.dot(&other.0))
    }

    /// The inner product of all elements, in row-major order, with this array's conjugated.
    #[track_caller]
    pub fn vdot(&self, other: &Self) -> Self {
        Self::from_result_or_panic(self.0.vdot(&other.0))
    }

    /// The inner products of the vectors along `axis`, with this array's conjugated. The other axes broadcast.
    #[track_caller]
    pub fn vecdot(&self, other: &Self, axis: impl AsIsize) -> Self {
        Self::from_result_or_panic(self.0.vecdot(&other.0, axis))
    }

    /// The matrix of the products of each element with each of `other`, both taken in row-major order.
    #[track_caller]
    pub fn outer(&self, other: &Self) -> Self {
        Self::from_result_or_panic(self.0.outer(&other.0))
    }
}
