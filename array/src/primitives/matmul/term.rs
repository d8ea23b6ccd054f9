//! Arrays with labelled axes, and the one contraction that every product reduces to.

use smallvec::SmallVec;
use triga_core::{Capabilities, Result};

use super::dense::{self, MatrixBatch};
use super::tiled;
use crate::ir::dtype::round_to_constant;
use crate::ir::{AffineIndexMap, NodeRef, Op, Shape};
use crate::runtime::disable_auto_evaluation;
use crate::schedule::TuningProfile;

/// The name of an axis, below 128.
pub type Label = u8;
pub type Labels = SmallVec<Label, 16>;

/// A set of labels, one bit each.
pub type LabelSet = u128;

pub fn to_label_set(labels: &[Label]) -> LabelSet {
    labels.iter().fold(0, |set, label| set | 1 << label)
}

/// An array with a label on each axis. Axes that share a label are read along their diagonal, and one of extent 1
/// broadcasts.
pub struct Term {
    node: NodeRef,
    labels: Labels,
    /// The labels of the axes whose extent is not 1.
    pub set: LabelSet,
}

impl Term {
    pub fn new(node: NodeRef, labels: Labels) -> Self {
        let non_unit_axes = labels.iter().zip(node.shape()).filter(|(_, extent)| **extent != 1);
        Self { set: non_unit_axes.fold(0, |set, (label, _)| set | 1 << label), node, labels }
    }

    fn extent(&self, label: Label) -> usize {
        self.labels.iter().position(|&axis_label| axis_label == label).map_or(1, |axis| self.node.shape()[axis])
    }

    /// The term's labels that are in `set`, deduplicated and in axis order.
    fn filter_labels(&self, mut set: LabelSet) -> Labels {
        set &= self.set;
        let is_new = |&label: &Label| {
            let is_in_set = set >> label & 1 == 1;
            set &= !(1 << label);
            is_in_set
        };
        self.labels.iter().copied().filter(is_new).collect()
    }

    /// The product of the extents of the term's labels in `set`.
    pub fn count_points(&self, set: LabelSet) -> usize {
        self.filter_labels(set).iter().map(|&label| self.extent(label)).fold(1, usize::saturating_mul)
    }

    /// The view with an axis for each of `order`, which must contain every label of `self.set`.
    #[track_caller]
    pub fn arrange_axes(&self, order: &[Label]) -> NodeRef {
        if order == &self.labels[..] {
            return self.node.clone();
        }
        let add_axis = |view: AffineIndexMap, &label: &Label| {
            let axes = self.labels.iter().enumerate().filter(|(_, axis_label)| **axis_label == label);
            axes.fold(view.with_axis(self.extent(label)), |view, (axis, _)| view.with_stride(axis, 1))
        };
        self.node.view(order.iter().fold(AffineIndexMap::new(self.labels.len()), add_axis))
    }

    /// Sums over every label that is not in `keep`.
    #[track_caller]
    pub fn sum_except(self, keep: LabelSet) -> Self {
        if self.set & !keep == 0 {
            return self;
        }
        let labels = self.filter_labels(self.set);
        let axes: Shape = (0..labels.len()).filter(|&axis| keep >> labels[axis] & 1 == 0).collect();
        Self::new(self.arrange_axes(&labels).reduce(Op::Add, round_to_constant(self.node.dtype(), 0.0), &axes), labels)
    }

    /// Multiplies by a term of the same type and device whose extents fit, and sums over every label not in `keep`.
    #[track_caller]
    pub fn contract(self, other: Self, keep: LabelSet) -> Result<Self> {
        let shared = self.set & other.set;
        let (left, right) = (self.sum_except(keep | shared), other.sum_except(keep | shared));
        let [batch, rows, inner] = [shared & keep, !shared, shared & !keep].map(|set| left.filter_labels(set));
        let columns = right.filter_labels(!shared);
        let concat_labels =
            |groups: &[&Labels]| -> Labels { groups.iter().flat_map(|group| group.iter().copied()).collect() };
        let kept = concat_labels(&[&batch, &rows, &columns]);
        let (device, dtype) = (left.node.device(), left.node.dtype());

        let sizes = [left.count_points(!shared), left.count_points(shared & !keep), right.count_points(!shared)];
        if left.node.is_empty() || right.node.is_empty() || is_better_fused(device.capabilities(), sizes) {
            let larger = if left.node.len() >= right.node.len() { &left } else { &right };
            let reads_along_inner = sizes[1] >= MIN_COALESCED_EXTENT
                && larger.find_innermost_label().is_some_and(|label| inner.contains(&label));
            let order =
                if reads_along_inner { concat_labels(&[&kept, &inner]) } else { concat_labels(&[&inner, &kept]) };
            // Auto-evaluation must materialize the sum, and not the products, which are several times as large.
            let products = {
                let _guard = disable_auto_evaluation();
                left.arrange_axes(&order).apply_binary(Op::Multiply, right.arrange_axes(&order))?
            };
            return Ok(Self::new(products, order).sum_except(keep));
        }

        let extent = |&label: &Label| left.extent(label).max(right.extent(label));
        let shape: Shape = kept.iter().map(extent).collect();
        let (left_order, right_order) =
            (concat_labels(&[&batch, &rows, &inner]), concat_labels(&[&batch, &inner, &columns]));
        let left_batch =
            MatrixBatch { node: left.arrange_axes(&left_order), batch_axes: batch.len(), row_axes: rows.len() };
        let right_batch =
            MatrixBatch { node: right.arrange_axes(&right_order), batch_axes: batch.len(), row_axes: inner.len() };
        // A result over a limit is reported when it is read, as for any lazy array.
        Ok(match dense::multiply(left_batch, right_batch, &shape) {
            Ok(product) => Self::new(product, kept),
            Err(error) => Self::new(NodeRef::failed(device, dtype, &shape, error), kept),
        })
    }

    /// The label along which the term has the smallest non-zero stride.
    fn find_innermost_label(&self) -> Option<Label> {
        let strides = self.node.resolve_strided().strides;
        let strided_axes = self.labels.iter().zip(&strides).filter(|(_, stride)| **stride != 0);
        strided_axes.min_by_key(|(_, stride)| stride.abs()).map(|(label, _)| *label)
    }
}

/// An inner extent below this leaves most of a cache line unused.
const MIN_COALESCED_EXTENT: usize = 16;

/// Whether a product has so little data reuse that it is best left a lazy sum, which fuses with adjacent operations.
fn is_better_fused(capabilities: &Capabilities, [rows, inner, columns]: [usize; 3]) -> bool {
    let (tuning, min_outer, output_len) =
        (TuningProfile::new(capabilities).primitives, rows.min(columns), rows.saturating_mul(columns));
    !tiled::is_supported(capabilities)
        || min_outer.min(inner) <= tuning.max_fused_extent
        || min_outer.saturating_mul(inner) <= tuning.max_fused_operand_len
        || output_len <= tuning.max_fused_output_len
        || output_len.saturating_mul(inner) <= tuning.max_fused_terms
}
