//! Arithmetic on shapes.

use std::iter::repeat_n;

use smallvec::SmallVec;
use triga_core::{Result, error};

/// An array's extent along each axis.
pub type Shape = SmallVec<usize, 4>;

/// Keeps byte offsets of 16-byte elements within `isize`.
const MAX_ELEMENTS: usize = isize::MAX as usize / 16;

/// The number of elements in an array of `shape`.
pub fn element_count(shape: &[usize]) -> Result<usize> {
    // The limit applies to empty arrays too, so that no product of its extents can overflow.
    shape
        .iter()
        .try_fold(1usize, |count, &extent| count.checked_mul(extent.max(1)))
        .filter(|&count| count <= MAX_ELEMENTS)
        .map(|count| if shape.contains(&0) { 0 } else { count })
        .ok_or_else(|| error!(Limit, "the shape {shape:?} is too large: an array has at most {MAX_ELEMENTS} elements"))
}

/// The shape that two shapes broadcast to, if there is one.
pub fn broadcast_shapes(a: &[usize], b: &[usize]) -> Option<Shape> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Shape::from(long);
    for (extent, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        match *extent {
            1 => *extent = other,
            long_extent if long_extent != other && other != 1 => return None,
            _ => {}
        }
    }
    Some(shape)
}

/// The distance in elements between adjacent elements along each axis, in row-major order.
pub fn packed_strides(shape: &[usize]) -> SmallVec<i64, 4> {
    let mut strides: SmallVec<i64, 4> = repeat_n(1, shape.len()).collect();
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].saturating_mul(shape[axis] as i64);
    }
    strides
}
