//! Uploads from host memory, and downloads to it.

use std::mem::MaybeUninit;

use triga_core::host_memory::try_collect;
use triga_core::{DType, Device, Element, Kind, Result, ensure, error};

use crate::ir::NodeRef;
use crate::ir::dtype::default_dtype;
use crate::{Array, DynArray, IntoShape, Scalar};

impl DynArray {
    /// As [`Array::from_slice`].
    #[track_caller]
    pub fn from_slice<T: Element>(device: &Device, elements: &[T]) -> Result<Self> {
        Array::from_slice(device, elements).map(Array::into_dyn)
    }

    /// Uploads elements that are packed in row-major order, in the host's byte order. A bool is a byte, true unless 0.
    #[track_caller]
    pub fn from_bytes(device: &Device, dtype: DType, shape: impl IntoShape, bytes: &[u8]) -> Result<Self> {
        if dtype == DType::Bool && bytes.iter().fold(0, |bits, byte| bits | byte) > 1 {
            let normalized = try_collect(bytes.iter().map(|&byte| byte.min(1)))?;
            return upload("from_bytes", device, dtype, &shape.into_shape(), &normalized);
        }
        upload("from_bytes", device, dtype, &shape.into_shape(), bytes)
    }

    /// Uploads numbers in row-major order, each of which must fit `dtype`. Without one, the array has the device's
    /// default type for them.
    #[track_caller]
    pub fn from_scalars(
        device: &Device,
        dtype: impl Into<Option<DType>>,
        shape: impl IntoShape,
        scalars: &[Scalar],
    ) -> Result<Self> {
        let highest_kind = || scalars.iter().map(Scalar::kind).max().unwrap_or(Kind::Real);
        let dtype = dtype.into().unwrap_or_else(|| default_dtype(device, highest_kind()));
        upload("from_scalars", device, dtype, &shape.into_shape(), &Scalar::pack("from_scalars", scalars, dtype)?)
    }

    /// As [`Array::to_device`].
    #[track_caller]
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        if device == self.device() {
            return Ok(self.clone());
        }
        NodeRef::validate_shape_and_dtype(device, self.dtype(), self.shape())?;
        upload("to_device", device, self.dtype(), self.shape(), &self.to_bytes()?)
    }

    /// As [`Array::to_vec`]. The array must hold `T`.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.check_dtype("to_vec", T::DTYPE)?;
        self.download(self.len())
    }

    /// Waits for the elements, and returns their bytes as [`from_bytes`](Self::from_bytes) takes them.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.download(self.0.bytes() as usize)
    }

    /// Waits for the elements, and returns them in row-major order.
    pub fn to_scalars(&self) -> Result<Vec<Scalar>> {
        let dtype = self.dtype();
        try_collect(self.to_bytes()?.chunks_exact(dtype.size()).map(|bytes| Scalar::from_bytes(dtype, bytes)))
    }

    /// As [`Array::item`].
    pub fn item(&self) -> Result<Scalar> {
        self.check_single_element()?;
        Ok(Scalar::from_bytes(self.dtype(), &self.to_bytes()?))
    }

    /// Waits for its elements, and writes their bytes to `target`, which must have exactly their size.
    pub fn read_into(&self, target: &mut [MaybeUninit<u8>]) -> Result<()> {
        let (array_size, target_size) = (self.0.bytes(), target.len());
        self.eval()?;
        ensure!(
            array_size == target_size as u64,
            Shape,
            "read_into: the array has {array_size} bytes, but the target has {target_size}"
        );
        self.0.read_into(target)?;
        if self.dtype() == DType::Bool {
            // SAFETY: the read has written every byte.
            normalize_bools(unsafe { target.assume_init_mut() });
        }
        Ok(())
    }

    /// [`to_bytes`](Self::to_bytes), without blocking. See [`Array::to_vec_async`].
    pub fn to_bytes_async(&self) -> impl Future<Output = Result<Vec<u8>>> + Send + use<> {
        let (read, dtype) = (self.0.read_async(), self.dtype());
        async move {
            let mut bytes = read.await?;
            if dtype == DType::Bool {
                normalize_bools(&mut bytes);
            }
            Ok(bytes)
        }
    }

    /// Its bytes as `len` values of `T`, which is `u8` or its own element type.
    fn download<T: Element>(&self, len: usize) -> Result<Vec<T>> {
        // A lazy array may be far too large to materialize. Evaluate first, so that the device reports that error.
        self.eval()?;
        let mut elements = Vec::<T>::new();
        elements.try_reserve_exact(len).map_err(|_| {
            error!(OutOfMemory, "the host cannot allocate the {} bytes of the array; read a slice", self.0.bytes())
        })?;
        // SAFETY: the vector has capacity for `len` elements, and nothing else refers to it.
        let buffer = unsafe { std::slice::from_raw_parts_mut(elements.as_mut_ptr().cast(), len * size_of::<T>()) };
        self.read_into(buffer)?;
        // SAFETY: every byte is written, every bit pattern is a valid number, and `read_into` leaves only 0 or 1 in a
        // bool.
        unsafe { elements.set_len(len) };
        Ok(elements)
    }

    fn check_single_element(&self) -> Result<()> {
        let shape = self.shape();
        ensure!(
            self.len() == 1,
            Shape,
            "item: an array of shape {shape:?} is not one element; reduce it or use `to_vec`"
        );
        Ok(())
    }
}

#[track_caller]
fn upload(operation: &str, device: &Device, dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<DynArray> {
    let len = NodeRef::validate_shape_and_dtype(device, dtype, shape)?;
    ensure!(
        bytes.len() == len * dtype.size(),
        Shape,
        "{operation}: shape {shape:?} takes {len} elements of {dtype}, but {} were given",
        bytes.len() as f64 / dtype.size() as f64
    );
    NodeRef::upload(device, dtype, shape, bytes).map(DynArray)
}

/// A user's kernel or a foreign buffer may leave any byte in a bool array.
fn normalize_bools(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
}

impl<T: Element> Array<T> {
    /// Uploads a 1-D array. The slice may change as soon as this returns.
    #[track_caller]
    pub fn from_slice(device: &Device, elements: &[T]) -> Result<Self> {
        Self::from_shape_slice(device, elements.len(), elements)
    }

    /// Uploads elements that fill `shape` in row-major order.
    #[track_caller]
    pub fn from_shape_slice(device: &Device, shape: impl IntoShape, elements: &[T]) -> Result<Self> {
        upload("from_shape_slice", device, T::DTYPE, &shape.into_shape(), bytemuck::cast_slice(elements))
            .map(Self::from_dyn)
    }

    /// The same elements on another device, copied through host memory. On its own device, it is a clone.
    #[track_caller]
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        self.0.to_device(device).map(Self::from_dyn)
    }

    /// Waits for the elements, and returns them in row-major order.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.0.download(self.len())
    }

    /// Waits for its only element.
    pub fn item(&self) -> Result<T> {
        self.0.check_single_element()?;
        Ok(self.to_vec()?[0])
    }

    /// [`to_vec`](Self::to_vec), without blocking. The work starts immediately, and any executor can await it.
    pub fn to_vec_async(&self) -> impl Future<Output = Result<Vec<T>>> + Send + use<T> {
        let read = self.0.to_bytes_async();
        async { try_collect(read.await?.chunks_exact(size_of::<T>()).map(bytemuck::checked::pod_read_unaligned)) }
    }

    /// [`item`](Self::item), without blocking.
    pub fn item_async(&self) -> impl Future<Output = Result<T>> + Send + use<T> {
        let read = self.0.check_single_element().map(|()| self.to_vec_async());
        async { Ok(read?.await?[0]) }
    }
}

#[cfg(feature = "ndarray")]
impl<T: Element> Array<T> {
    /// Uploads an ndarray array or view, whatever its strides.
    ///
    /// ```
    /// let a = ndarray::array![[1, 2, 3], [4, 5, 6]];
    /// let x = triga::Array::from_ndarray(&triga::best()?, &a.t())?;
    /// assert_eq!(x.to_vec()?, [1, 4, 2, 5, 3, 6]);
    /// assert_eq!(x.t().to_ndarray()?, a.into_dyn());
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn from_ndarray(device: &Device, array: &ndarray::ArrayRef<T, impl ndarray::Dimension>) -> Result<Self> {
        match array.as_slice() {
            Some(packed) => Self::from_shape_slice(device, array.shape(), packed),
            None => Self::from_shape_slice(device, array.shape(), &try_collect(array.iter().copied())?),
        }
    }

    /// Waits for the elements, and returns them as an ndarray array of the same shape.
    pub fn to_ndarray(&self) -> Result<ndarray::ArrayD<T>> {
        Ok(ndarray::ArrayD::from_shape_vec(self.shape(), self.to_vec()?).expect("the elements fill the shape"))
    }
}
