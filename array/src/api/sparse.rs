//! Sparse matrices in compressed rows.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use triga_core::{Device, Element, Result, ensure, error};

use crate::api::ops::{Op, result_type};
use crate::ir::dtype::{require_integers, round_to_constant};
use crate::ir::{Constant, NodeRef, same_device};
use crate::primitives::common::{convert_to_counts, read_count};
use crate::primitives::sparse::{self, Pass};
use crate::{Array, DynArray, Integer};

/// The maximum row, column and entry count, so that the number of runs that rows are split into fits in a `u32`.
const MAX_SIZE: usize = i32::MAX as usize;

/// A [`CsrMatrix`] whose element type is known at run time.
#[derive(Clone)]
pub struct DynCsrMatrix {
    shape: [usize; 2],
    columns: NodeRef,
    values: NodeRef,
    passes: Arc<[Pass]>,
}

/// A sparse matrix in compressed sparse row form. Clones share it.
///
/// ```
/// use triga::{Array, CsrMatrix};
///
/// let device = triga::best()?;
/// let matrix = CsrMatrix::from_triplets(&device, [2, 3], [(0, 0, 2.0f32), (1, 2, -1.0), (0, 1, 1.0)])?;
/// let x = Array::from_slice(&device, &[1.0, 2.0, 3.0])?;
/// assert_eq!(matrix.matvec(&x).to_vec()?, [4.0, -3.0]);
/// # Ok::<(), triga::Error>(())
/// ```
#[derive(Clone)]
pub struct CsrMatrix<T: Element>(DynCsrMatrix, PhantomData<T>);

fn check_sizes(shape: [usize; 2], entry_count: usize) -> Result<()> {
    ensure!(
        shape[0].max(shape[1]).max(entry_count) <= MAX_SIZE,
        Limit,
        "CsrMatrix: shape {shape:?} with {entry_count} entries is too large; rows, columns and entries are limited \
         to {MAX_SIZE}"
    );
    Ok(())
}

impl DynCsrMatrix {
    /// As [`CsrMatrix::new`].
    #[track_caller]
    pub fn new(shape: [usize; 2], row_offsets: &DynArray, columns: &DynArray, values: &DynArray) -> Result<Self> {
        let entry_count = values.len();
        check_sizes(shape, entry_count)?;
        for (name, array, len) in
            [("the row offsets", row_offsets, shape[0] + 1), ("the columns", columns, entry_count)]
        {
            let actual = array.shape();
            same_device("CsrMatrix", values.device(), array.device())?;
            require_integers("CsrMatrix", name, array.dtype())?;
            ensure!(
                actual == [len],
                Shape,
                "CsrMatrix: shape {shape:?} with {entry_count} values needs {name} in shape [{len}], not {actual:?}"
            );
        }
        ensure!(values.ndim() == 1, Shape, "CsrMatrix: the values must have one axis, not shape {:?}", values.shape());

        let offsets = DynArray(convert_to_counts(&row_offsets.0)?).typed::<u32>()?.to_vec()?;
        let is_invalid = |&row: &usize| {
            let is_out_of_order = if row == 0 { offsets[0] != 0 } else { offsets[row] < offsets[row - 1] };
            is_out_of_order
                || offsets[row] as usize > entry_count
                || row == shape[0] && offsets[row] as usize != entry_count
        };
        if let Some(row) = (0..=shape[0]).find(is_invalid) {
            return Err(error!(
                Argument,
                "CsrMatrix: row offset {row} is invalid; the offsets must ascend from 0 to {entry_count}"
            ));
        }

        let columns = convert_to_counts(&columns.0)?;
        columns.eval()?;
        let max_column = read_count(columns.reduce(Op::Maximum, Constant::from_element(0u32), &[0]))?;
        let column_count = shape[1];
        ensure!(
            entry_count == 0 || max_column < column_count,
            Index,
            "CsrMatrix: a column is out of range for shape {shape:?}; each must be at least 0 and below {column_count}"
        );
        Ok(Self {
            shape,
            columns,
            values: values.0.clone(),
            passes: sparse::plan_passes(values.device(), offsets)?.into(),
        })
    }

    /// The row count and the column count.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The stored entries, row by row.
    pub fn values(&self) -> DynArray {
        DynArray(self.values.clone())
    }

    /// As [`CsrMatrix::matvec`], in the type that the two promote to.
    #[track_caller]
    pub fn matvec(&self, vector: &DynArray) -> Result<DynArray> {
        let (device, shape @ [rows, column_count], actual) = (self.values.device(), self.shape, vector.shape());
        same_device("matvec", device, vector.device())?;
        ensure!(
            actual == [column_count],
            Shape,
            "matvec: a matrix of shape {shape:?} needs a vector of shape [{column_count}], not {actual:?}"
        );
        let dtype = result_type(self.values.dtype(), vector.dtype());
        if self.values.is_empty() {
            return Ok(DynArray(NodeRef::full(device, &[rows], round_to_constant(dtype, 0.0))));
        }
        let [values, vector] = [&self.values, &vector.0].map(|node| node.cast(dtype).cast(dtype.accumulator()));
        Ok(DynArray(sparse::multiply(&self.passes, values, self.columns.clone(), vector).cast(dtype)))
    }
}

impl<T: Element> CsrMatrix<T> {
    /// The matrix whose row `i` has the entries `row_offsets[i]..row_offsets[i + 1]` of `columns` and `values`, as
    /// SciPy's `csr_array((values, columns, row_offsets), shape)` does.
    ///
    /// A row's columns may come in any order, and duplicates are summed. This waits for the device, to check the
    /// indices.
    #[track_caller]
    pub fn new(
        shape: [usize; 2],
        row_offsets: &Array<impl Integer>,
        columns: &Array<impl Integer>,
        values: &Array<T>,
    ) -> Result<Self> {
        Ok(Self(DynCsrMatrix::new(shape, &row_offsets.0, &columns.0, &values.0)?, PhantomData))
    }

    /// The matrix with these `(row, column, value)` entries, in any order. Entries with the same row and column are
    /// summed.
    #[track_caller]
    pub fn from_triplets(
        device: &Device,
        shape: [usize; 2],
        triplets: impl IntoIterator<Item = (usize, usize, T)>,
    ) -> Result<Self> {
        let mut triplets = Vec::from_iter(triplets);
        check_sizes(shape, triplets.len())?;
        if let Some((row, column, _)) = triplets.iter().find(|(row, column, _)| *row >= shape[0] || *column >= shape[1])
        {
            return Err(error!(Index, "CsrMatrix: an entry at [{row}, {column}] lies outside shape {shape:?}"));
        }
        triplets.sort_by_key(|&(row, column, _)| (row, column));
        let offsets = Vec::from_iter((0..=shape[0]).map(|row| triplets.partition_point(|entry| entry.0 < row) as u32));
        let (columns, values): (Vec<_>, Vec<_>) = triplets.iter().map(|entry| (entry.1 as u32, entry.2)).unzip();
        let (columns, values) = (Array::from_slice(device, &columns)?.0.0, Array::from_slice(device, &values)?.0.0);
        Ok(Self(
            DynCsrMatrix { shape, columns, values, passes: sparse::plan_passes(device, offsets)?.into() },
            PhantomData,
        ))
    }

    /// The row count and the column count.
    pub fn shape(&self) -> [usize; 2] {
        self.0.shape
    }

    /// The stored entries, row by row.
    pub fn values(&self) -> Array<T> {
        Array::from_dyn(self.0.values())
    }

    /// The same matrix, with its element type known only at run time.
    pub fn as_dyn(&self) -> &DynCsrMatrix {
        &self.0
    }

    /// The matrix-vector product. It is bitwise reproducible on one device, and a few very long rows do not slow it
    /// down.
    #[track_caller]
    pub fn matvec(&self, vector: &Array<T>) -> Array<T> {
        Array::from_result_or_panic(self.0.matvec(&vector.0))
    }
}

impl fmt::Debug for DynCsrMatrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { shape, values, .. } = self;
        write!(f, "CsrMatrix({shape:?}, {} entries of {} on {})", values.len(), values.dtype(), values.device())
    }
}

impl<T: Element> fmt::Debug for CsrMatrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
