//! Typed device buffers.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use bytemuck::Pod;

use super::{Memory, get_byte_size};
use crate::launch::ValueType;
use crate::{Bindable, Contents, Device, ReadFuture, Result, error};

/// A contiguous array of plain values on a device: numbers, or `#[repr(C)]` structs with the kernel's layout.
///
/// ```
/// let device = triga::best()?;
/// let mut buffer = triga::Buffer::from_slice(&device, &[1u32, 2, 3, 4])?;
/// device.queue().fill(buffer.slice_mut(2..)?, 9).submit()?;
/// assert_eq!(buffer.to_vec()?, [1, 2, 9, 9]);
/// # Ok::<(), triga::Error>(())
/// ```
pub struct Buffer<T> {
    memory: Memory,
    len: usize,
    device: Device,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod> Buffer<T> {
    /// Creates a buffer of `len` zeros.
    pub fn zeros(device: &Device, len: usize) -> Result<Self> {
        let mut buffer = Self::allocate(device, len)?;
        device.queue().fill_words(&mut buffer.memory, 0)?;
        Ok(buffer)
    }

    /// Uploads `values`, which may be changed as soon as this returns.
    pub fn from_slice(device: &Device, values: &[T]) -> Result<Self> {
        let mut buffer = Self::allocate(device, values.len())?;
        device.queue().write_bytes(bytemuck::cast_slice(values), &mut buffer.memory, 0)?;
        Ok(buffer)
    }

    fn allocate(device: &Device, len: usize) -> Result<Self> {
        const { assert!(size_of::<T>() > 0, "a buffer's element type must not be zero-sized") };
        let memory = device.allocate(get_byte_size::<T>(len)? as u64)?;
        Ok(Self { memory, len, device: device.clone(), element: PhantomData })
    }

    /// Downloads the values, after all work that writes them.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.device.queue().read(self)
    }

    /// Starts downloading the current values, and returns a future.
    pub fn to_vec_async(&self) -> Result<ReadFuture<T>> {
        self.device.queue().read_async(&self.memory, 0, self.len)
    }

    /// A read-only slice of the values in `range`.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<BufferSlice<'_, T>> {
        let (start, len) = resolve_range(range.start_bound().cloned(), range.end_bound().cloned(), self.len)?;
        Ok(BufferSlice { memory: &self.memory, offset: (start * size_of::<T>()) as u64, len, element: PhantomData })
    }

    /// A writable slice of the values in `range`.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<BufferSliceMut<'_, T>> {
        self.slice(range).map(BufferSliceMut)
    }
}

impl<T> Buffer<T> {
    /// The number of values.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the buffer has no values.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that stores the values.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The underlying memory.
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// The underlying memory, for writing.
    pub fn memory_mut(&mut self) -> &mut Memory {
        &mut self.memory
    }
}

/// The start and length of a range within `len` values.
fn resolve_range(start: Bound<usize>, end: Bound<usize>, len: usize) -> Result<(usize, usize)> {
    let start = match start {
        Bound::Included(start) => start,
        Bound::Excluded(before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match end {
        Bound::Included(last) => last.saturating_add(1),
        Bound::Excluded(end) => end,
        Bound::Unbounded => len,
    };
    let count = end.checked_sub(start).filter(|_| end <= len);
    Ok((start, count.ok_or_else(|| error!(Index, "the range {start}..{end} is not within a buffer of {len} values"))?))
}

impl<T: Pod> Bindable for Buffer<T> {
    fn readable(&self) -> Result<Contents<'_>> {
        Ok(Contents::from_values(&self.memory, ValueType::from_type::<T>(), self.len as u64))
    }

    fn writable(&mut self) -> Result<Contents<'_>> {
        // SAFETY: the buffer owns its memory, and is borrowed mutably.
        Ok(unsafe { self.readable()?.assume_exclusive() })
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>({} values on {})", std::any::type_name::<T>(), self.len, self.memory.context().name())
    }
}

/// Values of a [`Buffer`] that a transfer reads. A `&Buffer` converts to one.
#[derive(Clone, Copy, Debug)]
pub struct BufferSlice<'a, T> {
    pub(crate) memory: &'a Memory,
    pub(crate) offset: u64,
    pub(crate) len: usize,
    element: PhantomData<fn() -> T>,
}

/// Values of a [`Buffer`] that a transfer writes. A `&mut Buffer` converts to one.
#[derive(Debug)]
pub struct BufferSliceMut<'a, T>(pub(crate) BufferSlice<'a, T>);

impl<'a, T> From<&'a Buffer<T>> for BufferSlice<'a, T> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self { memory: &buffer.memory, offset: 0, len: buffer.len, element: PhantomData }
    }
}

impl<'a, T> From<&'a mut Buffer<T>> for BufferSliceMut<'a, T> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        Self(BufferSlice::from(&*buffer))
    }
}
