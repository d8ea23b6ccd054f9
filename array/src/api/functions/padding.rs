//! Padding with a constant or a border mode.

use smallvec::SmallVec;
use triga_core::{Device, Element, Result, ensure};

use super::check_shape;
use crate::ir::Op;
use crate::ir::dtype::{choose_index_dtype, wrap_to_constant};
use crate::ir::{Constant, NodeRef, Shape};
use crate::{Array, DynArray, Scalar};

/// How many elements to add: `1` for both ends of every axis, `(before, after)` for every axis, or a list with such a
/// pair for each.
#[derive(Clone, Debug)]
pub struct PadWidths(SmallVec<(usize, usize), 4>);

impl From<usize> for PadWidths {
    fn from(width: usize) -> Self {
        [(width, width)].into()
    }
}

impl From<(usize, usize)> for PadWidths {
    fn from(pair: (usize, usize)) -> Self {
        [pair].into()
    }
}

impl<const N: usize> From<[(usize, usize); N]> for PadWidths {
    fn from(pairs: [(usize, usize); N]) -> Self {
        pairs[..].into()
    }
}

impl From<&[(usize, usize)]> for PadWidths {
    fn from(pairs: &[(usize, usize)]) -> Self {
        Self(pairs.into())
    }
}

impl PadWidths {
    /// Returns a pair of widths for each axis of `node`, and the padded shape.
    fn resolve(&self, node: &NodeRef) -> Result<(Vec<(usize, usize)>, Shape)> {
        let (pairs, shape) = (&self.0, node.shape());
        ensure!(
            pairs.len() == 1 || pairs.len() == shape.len(),
            Shape,
            "pad: widths {pairs:?} do not match shape {shape:?}; give one pair, or one for each axis"
        );
        let pairs: Vec<_> = pairs.iter().copied().cycle().take(shape.len()).collect();
        let pad_extent = |(extent, &(before, after)): (&usize, _)| extent.saturating_add(before).saturating_add(after);
        let padded: Shape = shape.iter().zip(&pairs).map(pad_extent).collect();
        check_shape(node.device(), &padded)?;
        Ok((pairs, padded))
    }
}

/// How an array's own elements continue past its ends. The examples pad `1 2 3` by two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Border {
    /// `1 1 | 1 2 3 | 3 3`
    Edge,
    /// `2 3 | 1 2 3 | 1 2`
    Wrap,
    /// `3 2 | 1 2 3 | 2 1`
    Reflect,
    /// `2 1 | 1 2 3 | 3 2`
    Symmetric,
}

impl Border {
    /// The source index in an axis of `extent` for each of `len` padded indices, the first `before` of which are
    /// padding.
    #[track_caller]
    fn compute_source_indices(self, device: &Device, extent: usize, before: usize, len: usize) -> Result<NodeRef> {
        let index_dtype = choose_index_dtype(2 * len);
        let constant = |value: usize| wrap_to_constant(index_dtype, value as i128);
        let offsets = NodeRef::indices(device, index_dtype, &[len]).apply_binary(Op::Subtract, constant(before))?;
        let (period, mirror) = match self {
            Self::Wrap => return offsets.apply_binary(Op::Remainder, constant(extent)),
            Self::Reflect if extent > 1 => (2 * extent - 2, 2 * extent - 2),
            Self::Symmetric => (2 * extent, 2 * extent - 1),
            Self::Edge | Self::Reflect => {
                return offsets.apply_binary(Op::Maximum, constant(0))?.apply_binary(Op::Minimum, constant(extent - 1));
            }
        };
        let phase = offsets.apply_binary(Op::Remainder, constant(period))?;
        phase.apply_unary(Op::Negative)?.apply_binary(Op::Add, constant(mirror))?.apply_binary(Op::Minimum, phase)
    }
}

impl DynArray {
    /// As [`Array::pad`]. The value must fit the element type.
    #[track_caller]
    pub fn pad(&self, widths: impl Into<PadWidths>, value: impl Into<Scalar>) -> Result<Self> {
        self.pad_constant(&widths.into(), value.into().to_constant("pad", self.dtype())?)
    }

    /// As [`Array::pad_with`].
    #[track_caller]
    pub fn pad_with(&self, widths: impl Into<PadWidths>, border: Border) -> Result<Self> {
        self.pad_border(&widths.into(), border)
    }

    #[track_caller]
    fn pad_constant(&self, widths: &PadWidths, value: Constant) -> Result<Self> {
        let mut padded = self.0.clone();
        for (axis, (before, after)) in widths.resolve(&self.0)?.0.into_iter().enumerate() {
            let mut margin_shape = Shape::from(padded.shape());
            margin_shape[axis] = before;
            let leading = NodeRef::full(self.device(), &margin_shape, value);
            margin_shape[axis] = after;
            padded = NodeRef::concat(&[leading, padded, NodeRef::full(self.device(), &margin_shape, value)], axis)?;
        }
        Ok(Self(padded))
    }

    #[track_caller]
    fn pad_border(&self, widths: &PadWidths, border: Border) -> Result<Self> {
        let (pairs, padded) = widths.resolve(&self.0)?;
        let Some(last) = pairs.iter().rposition(|&pair| pair != (0, 0)) else { return Ok(self.clone()) };
        let mut source_indices = Vec::new();
        for (axis, (&extent, &len)) in self.shape().iter().zip(&padded).enumerate().take(last + 1) {
            ensure!(extent > 0 || len == 0, Shape, "pad: axis {axis} has no elements to continue; pad with a value");
            let coordinates = NodeRef::coordinates(self.device(), choose_index_dtype(len), &padded[..=last], axis);
            source_indices.push(if len == extent {
                coordinates
            } else {
                border.compute_source_indices(self.device(), extent, pairs[axis].0, len)?.reshape(coordinates.shape())
            });
        }
        self.0.gather(&source_indices).map(Self)
    }
}

impl<T: Element> Array<T> {
    /// The array with margins that hold `value`.
    ///
    /// ```
    /// use triga::{Array, Border};
    ///
    /// let x = Array::from_slice(&triga::best()?, &[1, 2, 3])?;
    /// assert_eq!(x.pad((1, 2), 0).to_vec()?, [0, 1, 2, 3, 0, 0]);
    /// assert_eq!(x.pad_with(1, Border::Reflect).to_vec()?, [2, 1, 2, 3, 2]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn pad(&self, widths: impl Into<PadWidths>, value: T) -> Self {
        Self::from_result_or_panic(self.0.pad_constant(&widths.into(), Constant::from_element(value)))
    }

    /// The array with margins in which its own elements continue.
    #[track_caller]
    pub fn pad_with(&self, widths: impl Into<PadWidths>, border: Border) -> Self {
        Self::from_result_or_panic(self.0.pad_with(widths, border))
    }
}
