//! For libraries and backends: fallible allocation of vectors whose size the user controls.

use crate::{Result, error};

/// An empty vector with capacity for `len` values, or an [`OutOfMemory`](crate::ErrorKind::OutOfMemory) error.
pub fn try_with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    try_reserve(&mut values, len)?;
    Ok(values)
}

/// As [`Vec::reserve`], but returns an error instead of aborting.
pub fn try_reserve<T>(values: &mut Vec<T>, additional: usize) -> Result<()> {
    values.try_reserve(additional).map_err(|_| {
        let size = (values.len() as u128 + additional as u128) * size_of::<T>() as u128;
        error!(OutOfMemory, "cannot allocate {size} bytes of host memory")
    })
}

/// As [`Iterator::collect`], but returns an error instead of aborting.
pub fn try_collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut values = try_with_capacity(items.len())?;
    values.extend(items);
    Ok(values)
}

/// As [`slice::to_vec`], but returns an error instead of aborting.
pub fn try_to_vec<T: Copy>(source: &[T]) -> Result<Vec<T>> {
    let mut values = try_with_capacity(source.len())?;
    values.extend_from_slice(source);
    Ok(values)
}
