//! The strides that NumPy would give an array.

use std::sync::Arc;

use smallvec::SmallVec;
use triga_core::Result;

use super::Projection;
use crate::ir::packed_strides;
use crate::{DynArray, View};

pub(super) type StrideList = SmallVec<i64, 4>;

/// The strides, in elements, that an array would have in NumPy. They are independent of Triga's storage.
///
/// The default is NumPy's C-contiguous layout, which needs no allocation.
#[derive(Clone, Debug, Default)]
pub struct Strides(Option<Arc<ExplicitStrides>>);

#[derive(Debug)]
struct ExplicitStrides {
    values: StrideList,
    is_row_major: bool,
}

/// An array's shape with its strides.
#[derive(Clone, Copy, Debug)]
pub struct StridedShape<'a> {
    /// The extent along each axis.
    pub shape: &'a [usize],
    /// The strides, one for each axis.
    pub strides: &'a Strides,
}

impl Strides {
    /// The strides `values` of an array of `shape`.
    pub fn new(shape: &[usize], values: &[i64]) -> Self {
        let non_unit_axes = || shape.iter().zip(values).filter(|(extent, _)| **extent != 1);
        let extend_block = |size: i64, (&extent, &stride): (&usize, &i64)| {
            (stride == size).then(|| size.saturating_mul(extent as i64))
        };
        if shape.len() != values.len()
            || shape.contains(&0)
            || non_unit_axes().rev().try_fold(1, extend_block).is_some()
        {
            return Self::default();
        }
        let magnitudes = non_unit_axes().map(|(_, stride)| stride.unsigned_abs()).filter(|&magnitude| magnitude != 0);
        let is_row_major = magnitudes.is_sorted_by(|outer, inner| outer >= inner);
        Self(Some(Arc::new(ExplicitStrides { values: values.into(), is_row_major })))
    }

    /// Whether the strides are C-contiguous.
    #[inline]
    pub fn is_packed(&self) -> bool {
        self.0.is_none()
    }

    /// Whether the non-zero strides descend in magnitude. An elementwise function of such arrays is C-contiguous.
    #[inline]
    pub fn is_row_major(&self) -> bool {
        self.0.as_ref().is_none_or(|explicit| explicit.is_row_major)
    }

    /// Whether an axis runs backward.
    pub fn has_negative(&self) -> bool {
        self.0.as_ref().is_some_and(|explicit| explicit.values.iter().any(|&stride| stride < 0))
    }

    /// Pairs the strides with the shape of their array.
    #[inline]
    pub fn with_shape<'a>(&'a self, shape: &'a [usize]) -> StridedShape<'a> {
        StridedShape { shape, strides: self }
    }

    /// The strides of the view that `projection` selects in `source`, whose strides these are. `None` if NumPy copies.
    #[track_caller]
    pub fn project(&self, projection: &Projection, source: &DynArray) -> Result<Option<Self>> {
        if self.is_packed() && matches!(projection, Projection::View(View::Reshape(_))) {
            return Ok(Some(Self::default()));
        }
        let view = projection.map_strides(source, &self.with_shape(source.shape()).list_strides())?;
        Ok(view.map(|view| Self::new(&view.shape, &view.strides)))
    }
}

impl StridedShape<'_> {
    /// The stride of each axis.
    pub fn list_strides(&self) -> SmallVec<i64, 4> {
        match &self.strides.0 {
            Some(explicit) if explicit.values.len() == self.shape.len() => explicit.values.clone(),
            _ => packed_strides(self.shape),
        }
    }
}
