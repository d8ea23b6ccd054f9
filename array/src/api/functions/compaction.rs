//! Selects elements by a mask.

use triga_core::{DType, Element, Result, ensure};

use super::wrap_pair_or_panic;
use crate::ir::dtype::{self, wrap_to_constant};
use crate::ir::{Op, same_device};
use crate::primitives::compact::BitMask;
use crate::{Array, DynArray};

impl DynArray {
    /// See [`Array::nonzero`]. The indices are of the device's default integer type.
    #[track_caller]
    pub fn nonzero(&self) -> Result<Vec<Self>> {
        self.nonzero_as(dtype::default_integer(self.device()))
    }

    #[track_caller]
    fn nonzero_as(&self, index_dtype: DType) -> Result<Vec<Self>> {
        ensure!(self.ndim() > 0, Shape, "nonzero: an array with no axes has no indices; reshape it to [1]");
        self.shape().iter().try_for_each(|&extent| dtype::check_count_fits("nonzero", extent, index_dtype))?;
        let mut indices = BitMask::new(&self.0.cast(DType::Bool))?.find_true_indices()?;
        let mut coordinates = Vec::new();
        for &extent in self.shape()[1..].iter().rev() {
            let extent = wrap_to_constant(indices.dtype(), extent as i128);
            coordinates.push(indices.apply_binary(Op::Remainder, extent)?);
            indices = indices.apply_binary(Op::FloorDivide, extent)?;
        }
        coordinates.push(indices);
        Ok(coordinates.iter().rev().map(|coordinate| Self(coordinate.cast(index_dtype))).collect())
    }

    /// See [`Array::partition`]. The count is of the device's default integer type.
    #[track_caller]
    pub fn partition(&self, mask: &Self) -> Result<(Self, Self)> {
        self.partition_as(mask, dtype::default_integer(self.device()))
    }

    #[track_caller]
    fn partition_as(&self, mask: &Self, index_dtype: DType) -> Result<(Self, Self)> {
        const NAME: &str = "partition";
        same_device(NAME, self.device(), mask.device())?;
        ensure!(mask.dtype() == DType::Bool, Type, "{NAME}: the mask is {}, not bool", mask.dtype());
        ensure!(
            mask.ndim() == 1 && self.shape().starts_with(mask.shape()),
            Shape,
            "{NAME}: a mask of shape {:?} does not run along the first axis of shape {:?}",
            mask.shape(),
            self.shape()
        );
        dtype::check_count_fits(NAME, mask.len() + 1, index_dtype)?;
        let bits = BitMask::new(&mask.0)?;
        let indices = bits.partition_indices();
        Ok((Self(self.0.gather(&[indices])?), Self(bits.count_true().cast(index_dtype))))
    }
}

impl<T: Element> Array<T> {
    /// The coordinates of the elements that are not zero, in row-major order: a vector for each axis.
    ///
    /// Waits for the device to read the result's length.
    #[track_caller]
    pub fn nonzero(&self) -> Result<Vec<Array<u32>>> {
        self.0.nonzero_as(DType::U32)?.into_iter().map(DynArray::typed).collect()
    }

    /// Moves the entries of the first axis for which `mask` is true to the front, keeping the order on both sides. Also
    /// returns their count, without waiting for the device.
    ///
    /// # Panics
    ///
    /// Unless `mask` is a vector as long as the first axis.
    #[track_caller]
    pub fn partition(&self, mask: &Array<bool>) -> (Self, Array<u32>) {
        wrap_pair_or_panic(self.0.partition_as(&mask.0, DType::U32))
    }
}
