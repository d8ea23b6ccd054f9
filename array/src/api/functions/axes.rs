//! Reordering axes, and the elements along them.

use triga_core::{Element, Result, ensure};

use crate::api::arguments::{AxisList, resolve_axes, resolve_axis};
use crate::ir::{AffineIndexMap, NodeRef};
use crate::{Array, AsIsize, Axes, DynArray, IntList};

impl DynArray {
    /// As [`Array::t`].
    #[track_caller]
    pub fn t(&self) -> Self {
        Self(self.0.permute_axes(&(0..self.ndim()).rev().collect::<AxisList>()))
    }

    /// As [`Array::permute_dims`].
    #[track_caller]
    pub fn permute_dims(&self, axes: impl IntList) -> Result<Self> {
        let (order, shape) = (resolve_axes("permute_dims", axes, self.ndim())?, self.shape());
        ensure!(order.len() == shape.len(), Shape, "permute_dims: {order:?} must list every axis of shape {shape:?}");
        Ok(Self(self.0.permute_axes(&order)))
    }

    /// As [`Array::swapaxes`].
    #[track_caller]
    pub fn swapaxes(&self, first: impl AsIsize, second: impl AsIsize) -> Result<Self> {
        let mut order: AxisList = (0..self.ndim()).collect();
        order.swap(resolve_axis("swapaxes", first, self.ndim())?, resolve_axis("swapaxes", second, self.ndim())?);
        Ok(Self(self.0.permute_axes(&order)))
    }

    /// As [`Array::moveaxis`].
    #[track_caller]
    pub fn moveaxis(&self, from: impl IntList, to: impl IntList) -> Result<Self> {
        let (from, to) = (resolve_axes("moveaxis", from, self.ndim())?, resolve_axes("moveaxis", to, self.ndim())?);
        ensure!(
            from.len() == to.len(),
            Shape,
            "moveaxis: axes {from:?} need the same number of destinations, not {to:?}"
        );
        let mut order: AxisList = (0..self.ndim()).filter(|axis| !from.contains(axis)).collect();
        for destination in 0..self.ndim() {
            if let Some(index) = to.iter().position(|&axis| axis == destination) {
                order.insert(destination, from[index]);
            }
        }
        Ok(Self(self.0.permute_axes(&order)))
    }

    /// As [`Array::flip`].
    #[track_caller]
    pub fn flip(&self, axes: impl Into<Axes>) -> Result<Self> {
        Ok(Self(self.0.flip_axes(&axes.into().resolve("flip", self.ndim())?)))
    }

    /// As [`Array::roll`].
    #[track_caller]
    pub fn roll(&self, shifts: impl IntList, axes: impl IntList) -> Result<Self> {
        self.roll_axes(&shifts.into_ints(), &axes.into_ints())
    }

    /// As [`Array::roll_flat`].
    #[track_caller]
    pub fn roll_flat(&self, shift: impl AsIsize) -> Self {
        Self(self.ravel().0.roll(0, shift.as_isize()).reshape(self.shape()))
    }

    #[track_caller]
    fn roll_axes(&self, shifts: &[isize], axes: &[isize]) -> Result<Self> {
        ensure!(
            shifts.len() == 1 || shifts.len() == axes.len(),
            Shape,
            "roll: shifts {shifts:?} do not match axes {axes:?}; give one shift, or one for each axis"
        );
        let mut rolled = self.0.clone();
        for (&axis, &shift) in axes.iter().zip(shifts.iter().cycle()) {
            rolled = rolled.roll(resolve_axis("roll", axis, self.ndim())?, shift);
        }
        Ok(Self(rolled))
    }
}

impl NodeRef {
    /// The view in which `axes` run backward.
    #[track_caller]
    pub(crate) fn flip_axes(&self, axes: &[usize]) -> Self {
        let mut view = AffineIndexMap::new(self.shape().len());
        for (axis, &extent) in self.shape().iter().enumerate() {
            let (start, step) = if axes.contains(&axis) { (extent.saturating_sub(1), -1) } else { (0, 1) };
            view = view.with_axis(extent).with_stride(axis, step).with_offset(axis, start);
        }
        self.view(view)
    }
}

impl<T: Element> Array<T> {
    /// The transpose: the array with its axes in reverse order.
    #[track_caller]
    pub fn t(&self) -> Self {
        Self::from_dyn(self.0.t())
    }

    /// The array whose axis `i` is this one's axis `axes[i]`.
    #[track_caller]
    pub fn permute_dims(&self, axes: impl IntList) -> Self {
        Self::from_result_or_panic(self.0.permute_dims(axes))
    }

    /// The array with two axes swapped.
    #[track_caller]
    pub fn swapaxes(&self, first: impl AsIsize, second: impl AsIsize) -> Self {
        Self::from_result_or_panic(self.0.swapaxes(first, second))
    }

    /// The array with some axes moved to new positions. The others keep their order.
    #[track_caller]
    pub fn moveaxis(&self, from: impl IntList, to: impl IntList) -> Self {
        Self::from_result_or_panic(self.0.moveaxis(from, to))
    }

    /// The array with its elements reversed along some axes, or along all for `..`.
    #[track_caller]
    pub fn flip(&self, axes: impl Into<Axes>) -> Self {
        Self::from_result_or_panic(self.0.flip(axes))
    }

    /// The array with its elements shifted toward higher indices along some axes, wrapping around. A single shift
    /// applies to all the axes.
    ///
    /// ```
    /// let x = triga::Array::<i32>::iota(&triga::best()?, [2, 3])?;
    /// assert_eq!(x.roll(1, -1).to_vec()?, [2, 0, 1, 5, 3, 4]);
    /// assert_eq!(x.roll([1, -1], [0, 1]).to_vec()?, [4, 5, 3, 1, 2, 0]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn roll(&self, shifts: impl IntList, axes: impl IntList) -> Self {
        Self::from_result_or_panic(self.0.roll(shifts, axes))
    }

    /// The array with its elements shifted toward higher indices in row-major order, wrapping around: NumPy's `roll`
    /// with no axis.
    #[track_caller]
    pub fn roll_flat(&self, shift: impl AsIsize) -> Self {
        Self::from_dyn(self.0.roll_flat(shift))
    }
}
