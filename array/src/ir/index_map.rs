//! Views as affine maps between coordinates.

use std::iter::repeat_n;

use smallvec::SmallVec;

use super::Shape;

/// Maps the coordinates of a view to those of its source. It covers slices, flips, transposes, broadcasts and
/// diagonals.
///
/// The source's coordinate on an axis is that axis's start, plus `step` times the view's coordinate for each
/// [`AxisStride`] on that axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AffineIndexMap {
    pub(crate) shape: Shape,
    pub(crate) starts: Shape,
    pub(crate) axis_strides: SmallVec<AxisStride, 4>,
}

/// The stride along a source axis for one step along a view axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AxisStride {
    pub view_axis: usize,
    pub source_axis: usize,
    pub step: isize,
}

impl AffineIndexMap {
    /// The view with no axes that selects the first element of a source with `rank` axes.
    pub fn new(rank: usize) -> Self {
        Self { shape: Shape::new(), starts: repeat_n(0, rank).collect(), axis_strides: SmallVec::new() }
    }

    /// The view whose axis `i` is the whole of axis `order[i]` of `source`.
    pub fn permutation(source: &[usize], order: &[usize]) -> Self {
        order.iter().fold(Self::new(source.len()), |view, &axis| view.with_axis(source[axis]).with_stride(axis, 1))
    }

    /// The view of `source` in `shape`, which it must broadcast to.
    pub fn broadcast(source: &[usize], shape: &[usize]) -> Self {
        let added = shape.len() - source.len();
        shape.iter().enumerate().fold(Self::new(source.len()), |view, (axis, &extent)| match axis.checked_sub(added) {
            Some(source_axis) if source[source_axis] == extent => view.with_axis(extent).with_stride(source_axis, 1),
            _ => view.with_axis(extent),
        })
    }

    /// The view of `len` consecutive elements along one axis of `source`.
    pub fn range(source: &[usize], axis: usize, start: usize, len: usize) -> Self {
        let extent = |source_axis| if source_axis == axis { len } else { source[source_axis] };
        let full_view = (0..source.len()).fold(Self::new(source.len()), |view, source_axis| {
            view.with_axis(extent(source_axis)).with_stride(source_axis, 1)
        });
        full_view.with_offset(axis, start)
    }

    /// Adds an axis to the view. Elements repeat along it unless [`with_stride`](Self::with_stride) sets a stride.
    pub fn with_axis(mut self, extent: usize) -> Self {
        self.shape.push(extent);
        self
    }

    /// Makes each step along the view's last axis move `step` along `source_axis`.
    pub fn with_stride(mut self, source_axis: usize, step: isize) -> Self {
        let view_axis = self.shape.len() - 1;
        if self.shape[view_axis] > 1 && step != 0 {
            self.axis_strides.push(AxisStride { view_axis, source_axis, step });
        }
        self
    }

    /// Puts the view's first element at `start` along `source_axis`.
    pub fn with_offset(mut self, source_axis: usize, start: usize) -> Self {
        self.starts[source_axis] = start;
        self
    }

    /// The view's shape.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Whether each stride of a view of a vector exceeds the span of all smaller strides, so that no element repeats.
    pub(crate) fn is_nested(&self) -> bool {
        let mut axis_strides = self.axis_strides.clone();
        axis_strides.sort_by_key(|link| link.step.unsigned_abs());
        let mut max_offset = 0;
        let exceeds_inner_span = |link: &AxisStride| {
            let (step, inner) = (link.step.unsigned_abs(), max_offset);
            max_offset += step * (self.shape[link.view_axis] - 1);
            step > inner
        };
        axis_strides.len() == self.shape.iter().filter(|&&extent| extent > 1).count()
            && axis_strides.iter().all(exceeds_inner_span)
    }

    /// Whether the view selects all of `source` in its own order, so that it is only a reshape.
    pub(crate) fn keeps_order(&self, source: &[usize]) -> bool {
        let count_non_unit_axes = |shape: &[usize]| shape.iter().filter(|&&extent| extent != 1).count();
        count_non_unit_axes(source) == self.axis_strides.len()
            && count_non_unit_axes(&self.shape) == self.axis_strides.len()
            && self
                .axis_strides
                .iter()
                .all(|link| link.step == 1 && self.shape[link.view_axis] == source[link.source_axis])
            && self.axis_strides.is_sorted_by(|a, b| a.source_axis < b.source_axis && a.view_axis < b.view_axis)
    }
}
