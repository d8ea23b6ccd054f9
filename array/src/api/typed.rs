//! The array whose element type is known at compile time.

use std::marker::PhantomData;

use triga_core::{DType, Device, Element, Error, Result};

use crate::{DynArray, Explanation};

/// A lazy array of `T` on a device.
///
/// Operations build an expression, which runs as fused kernels when its elements are needed. An array is a value:
/// clones are cheap, and no expression sees a later write.
///
/// ```
/// use triga::{Array, s};
///
/// let device = triga::best()?;
/// let x = Array::from_slice(&device, &[1.0f32, 2.0, 3.0, 4.0])?.reshape([2, 2]);
/// let mut y = 2.0 * &x + x.t();
/// y.slice_mut(s![0, ..]).assign(0.0);
/// assert_eq!(y.to_vec()?, [0.0, 0.0, 8.0, 12.0]);
/// assert_eq!(y.sum().item()?, 20.0);
/// # Ok::<(), triga::Error>(())
/// ```
///
/// # Panics
///
/// A method that returns an array panics at the caller's line on shapes or axes that cannot fit; the same method of
/// [`DynArray`] returns an error. A failure of the device never panics: the next evaluation or read returns it.
#[derive(Clone)]
pub struct Array<T: Element>(pub(crate) DynArray, PhantomData<T>);

impl<T: Element> Array<T> {
    /// Wraps `array`, whose element type must be `T`.
    pub(crate) fn from_dyn(array: DynArray) -> Self {
        // Reads interpret the bytes as `T`, so this holds in release builds too.
        assert!(array.dtype() == T::DTYPE, "a typed array holds its own element type");
        Self(array, PhantomData)
    }

    /// Wraps the array in `result`, or panics at the caller's line with the error.
    #[track_caller]
    pub(crate) fn from_result_or_panic(result: Result<DynArray>) -> Self {
        Self::from_dyn(unwrap_or_panic(result))
    }

    /// The device that holds the array.
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    /// `T`, as a value.
    pub fn dtype(&self) -> DType {
        T::DTYPE
    }

    /// The extent along each axis.
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.0.ndim()
    }

    /// The number of elements, which NumPy calls the size.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the array has no elements.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The same array, with its element type known only at run time.
    pub fn as_dyn(&self) -> &DynArray {
        &self.0
    }

    /// As [`as_dyn`](Self::as_dyn), by value.
    pub fn into_dyn(self) -> DynArray {
        self.0
    }

    /// Converts its elements as `as` does: integers wrap, and floats saturate, with NaN giving zero. Every non-zero
    /// value is true. A complex array does not convert to a real one: take `real`, `imag` or `abs` first.
    #[track_caller]
    pub fn cast<U: Element>(&self) -> Array<U> {
        unwrap_or_panic(self.0.check_conversion("cast", U::DTYPE));
        Array::from_dyn(DynArray(self.0.0.cast(U::DTYPE)))
    }

    /// Starts the evaluation, without waiting. `triga::eval((&a, &b))` lets several arrays share kernels.
    pub fn eval(&self) -> Result<()> {
        self.0.eval()
    }

    /// The kernels that evaluating the array would launch now.
    ///
    /// ```
    /// let x = triga::Array::from_slice(&triga::best()?, &[1.0f32, 2.0, 3.0])?;
    /// let plan = (x.roll(1, 0) - &x).abs().explain()?;
    /// println!("{plan}");
    /// assert_eq!(plan.kernels().len(), 1);
    /// # Ok::<(), triga::Error>(())
    /// ```
    pub fn explain(&self) -> Result<Explanation> {
        self.0.explain()
    }
}

/// Returns the value of `result`, or panics at the caller's line with the error.
#[track_caller]
pub(crate) fn unwrap_or_panic<R>(result: Result<R>) -> R {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

/// As [`Array::from_result_or_panic`], for several arrays.
#[track_caller]
pub(crate) fn wrap_all_or_panic<T: Element>(result: Result<Vec<DynArray>>) -> Vec<Array<T>> {
    unwrap_or_panic(result).into_iter().map(Array::from_dyn).collect()
}

impl<T: Element> AsRef<DynArray> for Array<T> {
    fn as_ref(&self) -> &DynArray {
        &self.0
    }
}

impl<T: Element> From<Array<T>> for DynArray {
    fn from(array: Array<T>) -> Self {
        array.0
    }
}

impl<T: Element> TryFrom<DynArray> for Array<T> {
    type Error = Error;

    fn try_from(array: DynArray) -> Result<Self> {
        array.typed()
    }
}
