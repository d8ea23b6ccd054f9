//! Diagonals and triangles of the last two axes.

use triga_core::{DType, Device, Element, Result, ensure};

use crate::ir::Op;
use crate::ir::dtype::{choose_index_dtype, round_to_constant, wrap_to_constant};
use crate::ir::{AffineIndexMap, NodeRef};
use crate::{Array, DynArray};

impl DynArray {
    /// As [`Array::eye`].
    #[track_caller]
    pub fn eye(device: &Device, dtype: DType, shape: [usize; 2], diagonal: isize) -> Result<Self> {
        NodeRef::validate_shape_and_dtype(device, dtype, &shape)?;
        Ok(Self(compare_diagonals(device, shape, Op::Equal, diagonal)?.cast(dtype)))
    }

    /// As [`Array::tril`].
    #[track_caller]
    pub fn tril(&self, diagonal: isize) -> Result<Self> {
        self.mask_triangle("tril", Op::LessEqual, diagonal)
    }

    /// As [`Array::triu`].
    #[track_caller]
    pub fn triu(&self, diagonal: isize) -> Result<Self> {
        self.mask_triangle("triu", Op::GreaterEqual, diagonal)
    }

    /// As [`Array::diagonal`].
    #[track_caller]
    pub fn diagonal(&self, diagonal: isize) -> Result<Self> {
        let [rows, columns] = self.get_matrix_shape("diagonal")?;
        let (row, column) = (diagonal.min(0).unsigned_abs().min(rows), diagonal.max(0).unsigned_abs().min(columns));
        let batch = self.ndim() - 2;
        let add_full_axis = |view: AffineIndexMap, axis| view.with_axis(self.shape()[axis]).with_stride(axis, 1);
        let view = (0..batch)
            .fold(AffineIndexMap::new(self.ndim()), add_full_axis)
            .with_axis((rows - row).min(columns - column));
        let view =
            view.with_stride(batch, 1).with_stride(batch + 1, 1).with_offset(batch, row).with_offset(batch + 1, column);
        Ok(Self(self.0.view(view)))
    }

    /// As [`Array::matrix_transpose`].
    #[track_caller]
    pub fn matrix_transpose(&self) -> Result<Self> {
        self.get_matrix_shape("matrix_transpose")?;
        self.swapaxes(-2, -1)
    }

    fn get_matrix_shape(&self, operation: &str) -> Result<[usize; 2]> {
        let shape = self.shape();
        ensure!(shape.len() >= 2, Shape, "{operation}: an array of shape {shape:?} is not a matrix; it needs two axes");
        Ok([shape[shape.len() - 2], shape[shape.len() - 1]])
    }

    #[track_caller]
    fn mask_triangle(&self, operation: &str, comparison: Op, diagonal: isize) -> Result<Self> {
        let inside = compare_diagonals(self.device(), self.get_matrix_shape(operation)?, comparison, diagonal)?;
        self.0.select_where(&inside, round_to_constant(self.dtype(), 0.0)).map(Self)
    }
}

/// Compares each element's diagonal offset with `diagonal`.
#[track_caller]
fn compare_diagonals(device: &Device, shape: [usize; 2], comparison: Op, diagonal: isize) -> Result<NodeRef> {
    let [rows, columns] = shape;
    let index_dtype = choose_index_dtype(rows.max(columns));
    let diagonal = wrap_to_constant(index_dtype, (diagonal as i128).clamp(-(rows as i128), columns as i128));
    let (row, column) =
        (NodeRef::coordinates(device, index_dtype, &shape, 0), NodeRef::coordinates(device, index_dtype, &shape, 1));
    column.apply_binary(Op::Subtract, row)?.apply_binary(comparison, diagonal)
}

impl<T: Element> Array<T> {
    /// A matrix with ones on a diagonal and zeros elsewhere. Diagonal 0 is the main one, and positive ones lie above it.
    ///
    /// ```
    /// let x = triga::Array::<i32>::eye(&triga::best()?, [2, 3], 1)?;
    /// assert_eq!(x.to_vec()?, [0, 1, 0, 0, 0, 1]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn eye(device: &Device, shape: [usize; 2], diagonal: isize) -> Result<Self> {
        DynArray::eye(device, T::DTYPE, shape, diagonal).map(Self::from_dyn)
    }

    /// Each matrix with zeros above a diagonal, numbered as for [`eye`](Self::eye).
    #[track_caller]
    pub fn tril(&self, diagonal: isize) -> Self {
        Self::from_result_or_panic(self.0.tril(diagonal))
    }

    /// Each matrix with zeros below a diagonal, numbered as for [`eye`](Self::eye).
    #[track_caller]
    pub fn triu(&self, diagonal: isize) -> Self {
        Self::from_result_or_panic(self.0.triu(diagonal))
    }

    /// A diagonal of each matrix, numbered as for [`eye`](Self::eye), in place of the last two axes.
    #[track_caller]
    pub fn diagonal(&self, diagonal: isize) -> Self {
        Self::from_result_or_panic(self.0.diagonal(diagonal))
    }

    /// The array with its last two axes swapped.
    #[track_caller]
    pub fn matrix_transpose(&self) -> Self {
        Self::from_result_or_panic(self.0.matrix_transpose())
    }
}
