//! The location of an array's elements in a buffer.

use std::ops::Range;

use triga_core::{DType, Result, ensure, error};

use crate::api::arguments::IntoShape;
use crate::ir::{AffineIndexMap, element_count, packed_strides};

/// The location of an array's elements in a buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The type of the elements.
    pub dtype: DType,
    /// The extent along each axis.
    pub shape: Vec<usize>,
    /// The distance in elements between neighbours along each axis. `None` if they are packed in row-major order.
    pub strides: Option<Vec<i64>>,
    /// The bytes before the element whose indices are all 0. It is a multiple of the size of an element.
    pub offset: u64,
}

/// The word-aligned byte range of a buffer that kernels bind to access an array, and the array's layout in it.
pub(super) struct Window {
    pub bytes: Range<u64>,
    /// The smallest byte range that contains every element.
    pub element_bytes: Range<u64>,
    /// `None` if the array is packed and fills the window.
    pub view: Option<AffineIndexMap>,
}

impl Layout {
    /// Elements that are packed in row-major order, from `offset` bytes on.
    pub fn packed(dtype: DType, offset: u64, shape: impl IntoShape) -> Self {
        Self { dtype, shape: shape.into_shape().to_vec(), strides: None, offset }
    }

    /// The strides, computed from the shape if the elements are packed.
    pub fn element_strides(&self) -> Vec<i64> {
        self.strides.clone().unwrap_or_else(|| packed_strides(&self.shape).to_vec())
    }

    /// The window, starting at a multiple of `alignment`, around an array that is not empty.
    pub(super) fn compute_window(&self, alignment: u64) -> Result<Window> {
        let Self { dtype, ref shape, offset, .. } = *self;
        let size = dtype.size() as u64;
        ensure!(
            offset.is_multiple_of(size),
            Argument,
            "borrow: the offset or address {offset:#x} is misaligned: {dtype} needs a multiple of {size} bytes"
        );
        let len = element_count(shape)?;
        let packed = packed_strides(shape);
        let strides = self.strides.as_deref().unwrap_or(&packed);
        ensure!(strides.len() == shape.len(), Shape, "borrow: the strides {strides:?} do not fit the shape {shape:?}");

        let (mut first, mut end) = (i128::from(offset), i128::from(offset) + i128::from(size));
        for (&extent, &stride) in shape.iter().zip(strides) {
            let byte_span = ((extent - 1) as i128 * i128::from(stride)).saturating_mul(size.into());
            (first, end) = (first.saturating_add(byte_span.min(0)), end.saturating_add(byte_span.max(0)));
        }
        let (first, end) = u64::try_from(first).ok().zip(i64::try_from(end).ok()).ok_or_else(|| {
            error!(
                Argument,
                "borrow: the shape {shape:?} with strides {strides:?} at offset {offset} extends outside any buffer"
            )
        })?;
        let bytes = first - first % alignment.max(size)..(end as u64).next_multiple_of(4);

        let is_packed =
            shape.iter().zip(strides).zip(&packed).all(|((&extent, stride), packed)| extent == 1 || stride == packed);
        let fills_window = is_packed && bytes.end - bytes.start == len as u64 * size;
        let view = shape.iter().zip(strides).fold(AffineIndexMap::new(1), |view, (&extent, &stride)| {
            view.with_axis(extent).with_stride(0, stride as isize)
        });
        let view = (!fills_window).then(|| view.with_offset(0, ((offset - bytes.start) / size) as usize));
        Ok(Window { bytes, element_bytes: first..end as u64, view })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compute_window(
        dtype: DType,
        offset: u64,
        shape: &[usize],
        strides: Option<&[i64]>,
    ) -> Result<(Range<u64>, Option<usize>)> {
        let window =
            Layout { dtype, shape: shape.into(), strides: strides.map(Into::into), offset }.compute_window(16)?;
        Ok((window.bytes, window.view.map(|view| view.starts[0])))
    }

    #[test]
    fn window_is_aligned_and_contains_every_element() {
        assert_eq!(compute_window(DType::F32, 32, &[2, 3], None).unwrap(), (32..56, None));
        assert_eq!(compute_window(DType::F32, 32, &[1, 3], Some(&[77, 1])).unwrap(), (32..44, None));
        assert_eq!(compute_window(DType::F32, 36, &[2, 3], None).unwrap(), (32..60, Some(1)));
        assert_eq!(compute_window(DType::U8, 0, &[5], None).unwrap(), (0..8, Some(0)));
        assert_eq!(compute_window(DType::F64, 72, &[2, 3], Some(&[-6, 2])).unwrap(), (16..112, Some(7)));
        assert_eq!(compute_window(DType::F32, 1 << 40, &[], None).unwrap(), (1 << 40..(1 << 40) + 4, None));
    }

    #[test]
    fn rejects_invalid_layouts() {
        for (offset, strides, fragment) in [
            (2, &[1][..], "misaligned"),
            (4, &[-1], "outside any buffer"),
            (0, &[i64::MAX], "outside any buffer"),
            (u64::MAX - 3, &[1], "outside any buffer"),
            (0, &[1, 1], "do not fit"),
        ] {
            let message = compute_window(DType::F32, offset, &[3], Some(strides)).unwrap_err().to_string();
            assert!(message.contains(fragment), "{message}");
        }
    }
}
