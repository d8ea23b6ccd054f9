//! Arrays that hold one value everywhere. They take no memory until they are evaluated.

use triga_core::{DType, Device, Element, Result};

use crate::ir::dtype::round_to_constant;
use crate::ir::{Constant, NodeRef};
use crate::{Array, DynArray, IntoShape, Scalar};

impl DynArray {
    /// As [`Array::full`]. The value must fit `dtype`.
    #[track_caller]
    pub fn full(device: &Device, dtype: DType, shape: impl IntoShape, value: impl Into<Scalar>) -> Result<Self> {
        Self::from_constant(device, &shape.into_shape(), value.into().to_constant("full", dtype)?)
    }

    /// As [`Array::zeros`].
    #[track_caller]
    pub fn zeros(device: &Device, dtype: DType, shape: impl IntoShape) -> Result<Self> {
        Self::from_constant(device, &shape.into_shape(), round_to_constant(dtype, 0.0))
    }

    /// As [`Array::ones`].
    #[track_caller]
    pub fn ones(device: &Device, dtype: DType, shape: impl IntoShape) -> Result<Self> {
        Self::from_constant(device, &shape.into_shape(), round_to_constant(dtype, 1.0))
    }

    /// As [`Array::empty`].
    #[track_caller]
    pub fn empty(device: &Device, dtype: DType, shape: impl IntoShape) -> Result<Self> {
        Self::zeros(device, dtype, shape)
    }

    /// As [`Array::full_like`]. The value must fit the element type.
    #[track_caller]
    pub fn full_like(&self, value: impl Into<Scalar>) -> Result<Self> {
        Ok(self.fill_like(value.into().to_constant("full_like", self.dtype())?))
    }

    /// As [`Array::zeros_like`].
    #[track_caller]
    pub fn zeros_like(&self) -> Self {
        self.fill_like(round_to_constant(self.dtype(), 0.0))
    }

    /// As [`Array::ones_like`].
    #[track_caller]
    pub fn ones_like(&self) -> Self {
        self.fill_like(round_to_constant(self.dtype(), 1.0))
    }

    /// As [`Array::empty_like`].
    #[track_caller]
    pub fn empty_like(&self) -> Self {
        self.zeros_like()
    }

    #[track_caller]
    fn from_constant(device: &Device, shape: &[usize], value: Constant) -> Result<Self> {
        NodeRef::validate_shape_and_dtype(device, value.dtype(), shape)?;
        Ok(Self(NodeRef::full(device, shape, value)))
    }

    #[track_caller]
    fn fill_like(&self, value: Constant) -> Self {
        Self(NodeRef::full(self.device(), self.shape(), value))
    }
}

impl<T: Element> Array<T> {
    /// An array that holds `value` everywhere.
    ///
    /// Like every constructor, it fails if the device cannot compute in `T` or the shape is too large.
    #[track_caller]
    pub fn full(device: &Device, shape: impl IntoShape, value: T) -> Result<Self> {
        DynArray::from_constant(device, &shape.into_shape(), Constant::from_element(value)).map(Self::from_dyn)
    }

    /// An array of zeros.
    ///
    /// ```
    /// let x = triga::Array::<f32>::zeros(&triga::best()?, [2, 3])?;
    /// assert_eq!(x.to_vec()?, [0.0; 6]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn zeros(device: &Device, shape: impl IntoShape) -> Result<Self> {
        DynArray::zeros(device, T::DTYPE, shape).map(Self::from_dyn)
    }

    /// An array of ones.
    #[track_caller]
    pub fn ones(device: &Device, shape: impl IntoShape) -> Result<Self> {
        DynArray::ones(device, T::DTYPE, shape).map(Self::from_dyn)
    }

    /// An array to overwrite. It holds zeros, never the memory's previous contents.
    #[track_caller]
    pub fn empty(device: &Device, shape: impl IntoShape) -> Result<Self> {
        DynArray::empty(device, T::DTYPE, shape).map(Self::from_dyn)
    }

    /// [`full`](Self::full), with this array's device and shape.
    #[track_caller]
    pub fn full_like(&self, value: T) -> Self {
        Self::from_dyn(self.0.fill_like(Constant::from_element(value)))
    }

    /// [`zeros`](Self::zeros), with this array's device and shape.
    #[track_caller]
    pub fn zeros_like(&self) -> Self {
        Self::from_dyn(self.0.zeros_like())
    }

    /// [`ones`](Self::ones), with this array's device and shape.
    #[track_caller]
    pub fn ones_like(&self) -> Self {
        Self::from_dyn(self.0.ones_like())
    }

    /// [`empty`](Self::empty), with this array's device and shape.
    #[track_caller]
    pub fn empty_like(&self) -> Self {
        Self::from_dyn(self.0.empty_like())
    }
}
