//! Updates at indices that may repeat.

use triga_core::{Element, Result, ensure};

use crate::api::ops::{DynOperand, Integer, Number, Operand};
use crate::ir::dtype::wrap_to_constant;
use crate::ir::{self, NodeRef, Shape};
use crate::primitives::scatter::{ScatterKind, scatter};
use crate::{Array, DynArray};

impl DynArray {
    /// See [`Array::put`]. The values are converted to this array's type.
    #[track_caller]
    pub fn put(&mut self, indices: &Self, values: impl Into<DynOperand>) -> Result<()> {
        self.put_input(indices, values.into().to_input("put", self.dtype())?)
    }

    #[track_caller]
    fn put_input(&mut self, indices: &Self, values: ir::Operand) -> Result<()> {
        let len = self.len();
        self.0.replace_by_update(scatter("put", &self.0, &[len], &indices.0, values, ScatterKind::Put)?);
        Ok(())
    }

    /// See [`Array::add_at`]. The values are converted to this array's type.
    #[track_caller]
    pub fn add_at(&mut self, indices: &Self, values: impl Into<DynOperand>) -> Result<()> {
        self.add_input_at(indices, values.into().to_input("add_at", self.dtype())?)
    }

    #[track_caller]
    fn add_input_at(&mut self, indices: &Self, values: ir::Operand) -> Result<()> {
        ensure!(self.ndim() > 0, Index, "add_at: a 0-d array has no axis to index");
        let shape = Shape::from(self.shape());
        self.0.replace_by_update(scatter("add_at", &self.0, &shape, &indices.0, values, ScatterKind::Add)?);
        Ok(())
    }

    /// See [`Array::segment_sum`]. The elements are widened as in [`sum`](Self::sum).
    #[track_caller]
    pub fn segment_sum(&self, segments: &Self, count: usize) -> Result<Self> {
        self.cast_to_accumulator(None)?.sum_into_bins("segment_sum", segments, count)
    }

    #[track_caller]
    pub(super) fn sum_into_bins(&self, operation: &'static str, bins: &Self, count: usize) -> Result<Self> {
        ensure!(
            self.shape().starts_with(bins.shape()),
            Shape,
            "{operation}: the shape of the values, {:?}, must start with that of their indices, {:?}",
            self.shape(),
            bins.shape()
        );
        let shape: Shape = [count].iter().chain(&self.shape()[bins.ndim()..]).copied().collect();
        let zeros = NodeRef::full(self.device(), &shape, wrap_to_constant(self.dtype(), 0));
        scatter(operation, &zeros, &shape, &bins.0, (&self.0).into(), ScatterKind::Sum).map(Self)
    }
}

impl<T: Element> Array<T> {
    /// Sets the elements at `indices`, which count in row-major order, to `values`: an array that broadcasts to the shape
    /// of `indices`, or a scalar. Where an index repeats, the last value wins.
    ///
    /// A negative index counts from the end. One out of range is reported once, by the next read of this array, and
    /// changes no element. The other values may or may not be written.
    #[track_caller]
    pub fn put(&mut self, indices: &Array<impl Integer>, values: impl Operand<T>) -> Result<()> {
        self.0.put_input(&indices.0, values.into_input())
    }
}

impl<T: Number> Array<T> {
    /// NumPy's `add.at`: adds `values` to the entries of the first axis at `indices`, once for each time that an index
    /// occurs. The values broadcast to the shape of `indices` followed by this array's other axes.
    ///
    /// The result is the same, bit for bit, on every run. Indices are treated as in [`put`](Self::put).
    ///
    /// ```
    /// use triga::Array;
    ///
    /// let device = triga::best()?;
    /// let mut x = Array::<f32>::zeros(&device, 3)?;
    /// x.add_at(&Array::from_slice(&device, &[2, 0, 2])?, 0.5)?;
    /// assert_eq!(x.to_vec()?, [0.5, 0.0, 1.0]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn add_at(&mut self, indices: &Array<impl Integer>, values: impl Operand<T>) -> Result<()> {
        self.0.add_input_at(&indices.0, values.into_input())
    }

    /// `count` sums: the one at `i` is over the entries whose index in `segments` is `i`. The indices need not be
    /// sorted, and this array may have more trailing axes than `segments`. It is [`add_at`](Self::add_at) on zeros of
    /// the type of a [`sum`](Self::sum).
    #[track_caller]
    pub fn segment_sum(&self, segments: &Array<impl Integer>, count: usize) -> Result<Array<T::Total>> {
        self.cast::<T::Total>().0.sum_into_bins("segment_sum", &segments.0, count)?.typed()
    }
}
