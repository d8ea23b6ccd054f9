//! `bincount` and its inverse, `repeat_each`.

use triga_core::{DType, Element, Error, Result, ensure, error};

use crate::api::arguments::{AsIsize, resolve_axis};
use crate::api::ops::{Integer, Number, Op};
use crate::ir::{Constant, Custom, NodeRef, dtype, same_device};
use crate::primitives::common::{
    INVALID_COUNT, convert_to_counts, get_last_element, read_count, require_vector, to_u32_count,
};
use crate::primitives::histogram::count_occurrences;
use crate::primitives::sort::{Side, search_sorted};
use crate::{Array, DynArray};

/// Builds the error for an [`INVALID_COUNT`] that resulted from `integers`, the argument `argument_name`.
fn build_count_error(operation: &str, argument_name: &str, integers: &NodeRef) -> Error {
    let integers = DynArray(integers.clone());
    match integers.min().and_then(|min_value| Ok((min_value, integers.max()?))) {
        Ok((min_value, max_value)) => error!(
            Argument,
            "{operation}: {argument_name} range from {min_value} to {max_value}, but must not be negative, nor \
             require 2^32 elements"
        ),
        Err(error) => error,
    }
}

impl DynArray {
    /// See [`Array::bincount`]. The counts are of the device's default integer type.
    #[track_caller]
    pub fn bincount(&self, min_bin_count: usize) -> Result<Self> {
        self.bincount_as(min_bin_count, dtype::default_integer(self.device()))
    }

    #[track_caller]
    fn bincount_as(&self, min_bin_count: usize, index_dtype: DType) -> Result<Self> {
        dtype::check_count_fits("bincount", self.len(), index_dtype)?;
        to_u32_count("bincount", self.len())?;
        let (bin_indices, bin_count) = self.compute_bin_indices(min_bin_count)?;
        // SAFETY: there is a bin for the largest number.
        Ok(Self(unsafe { count_occurrences(bin_indices, bin_count) }.cast(index_dtype)))
    }

    /// See [`Array::bincount_weighted`]. The weights are widened as in [`sum`](Self::sum).
    #[track_caller]
    pub fn bincount_weighted(&self, weights: &Self, min_bin_count: usize) -> Result<Self> {
        self.sum_weights(&weights.cast_to_accumulator(None)?, min_bin_count)
    }

    #[track_caller]
    fn sum_weights(&self, weights: &Self, min_bin_count: usize) -> Result<Self> {
        let (bin_indices, bin_count) = self.compute_bin_indices(min_bin_count)?;
        weights.sum_into_bins("bincount", &Self(bin_indices), bin_count as usize)
    }

    /// Returns the elements as `u32`, and the number of bins that they require.
    #[track_caller]
    fn compute_bin_indices(&self, min_bin_count: usize) -> Result<(NodeRef, u32)> {
        dtype::require_integers("bincount", "the numbers", self.dtype())?;
        require_vector("bincount", "the numbers", &self.0)?;
        // Materialize first, so that the maximum is computed from the same values that are counted.
        let bin_indices = convert_to_counts(&self.0)?;
        bin_indices.eval()?;
        let largest = read_count(bin_indices.reduce(Op::Maximum, Constant::from_element(0u32), &[0]))?;
        if largest == INVALID_COUNT {
            return Err(build_count_error("bincount", "the numbers", &self.0));
        }
        let required_bin_count = if bin_indices.is_empty() { 0 } else { largest + 1 };
        Ok((bin_indices, to_u32_count("bincount", required_bin_count.max(min_bin_count))?))
    }

    /// See [`Array::repeat_each`].
    #[track_caller]
    pub fn repeat_each(&self, counts: &Self, axis: impl AsIsize) -> Result<Self> {
        const NAME: &str = "repeat_each";
        let axis = resolve_axis(NAME, axis, self.ndim())?;
        let (extent, counts) = (self.shape()[axis], &counts.0);
        same_device(NAME, self.device(), counts.device())?;
        dtype::require_integers(NAME, "the counts", counts.dtype())?;
        ensure!(
            matches!(*counts.shape(), [] | [1]) || counts.shape() == [extent],
            Shape,
            "{NAME}: counts of shape {:?} do not broadcast to the {extent} entries of axis {axis}",
            counts.shape()
        );
        if extent == 0 {
            return Ok(self.clone());
        }
        let operands = [("a", DType::U32), ("b", DType::U32)];
        let saturating_add = Custom::new("saturating_add", &operands, DType::U32, "return a + min(b, ~a);");
        let ends = convert_to_counts(counts)?.broadcast(&[extent]).scan(
            &saturating_add,
            Constant::from_element(0u32),
            0,
            None,
        );
        ends.eval()?;
        let total = read_count(get_last_element(&ends))?;
        if total == INVALID_COUNT {
            return Err(build_count_error(NAME, "the counts", counts));
        }
        let output_indices = NodeRef::indices(self.device(), DType::U32, &[total]);
        self.take(&Self(search_sorted(&ends, &output_indices, Side::Right)), axis)
    }
}

impl<T: Integer> Array<T> {
    /// How often each number from 0 to the largest occurs in this vector, in at least `min_bin_count` counts.
    ///
    /// Waits for the device to read the maximum. A negative number is an error.
    #[track_caller]
    pub fn bincount(&self, min_bin_count: usize) -> Result<Array<u32>> {
        self.0.bincount_as(min_bin_count, DType::U32)?.typed()
    }

    /// As [`bincount`](Self::bincount), summing each number's weights in the type of their [`sum`](Self::sum). The
    /// result is the same on every run.
    #[track_caller]
    pub fn bincount_weighted<W: Number>(&self, weights: &Array<W>, min_bin_count: usize) -> Result<Array<W::Total>> {
        self.0.sum_weights(&weights.cast::<W::Total>().0, min_bin_count)?.typed()
    }
}

impl<T: Element> Array<T> {
    /// Repeats each entry of `axis` by its element of `counts`.
    ///
    /// Waits for the device to read the total. A negative count is an error.
    #[track_caller]
    pub fn repeat_each(&self, counts: &Array<impl Integer>, axis: impl AsIsize) -> Result<Self> {
        self.0.repeat_each(&counts.0, axis)?.typed()
    }
}
