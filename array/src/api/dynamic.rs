//! The array whose element type is known at run time.

use triga_core::{DType, Device, Element, Error, Kind, Result, ensure};

use crate::ir::NodeRef;
use crate::{Array, Explanation};

/// A lazy array whose element type is known at run time.
///
/// It has the functions of [`Array`], which is a thin wrapper around it, and documents only how they differ. They
/// return an error where `Array` panics, and promote mixed element types as the Array API standard says.
///
/// ```
/// use triga::{DType, DynArray};
///
/// let device = triga::best()?;
/// let x = DynArray::from_slice(&device, &[1u8, 2, 3, 4])?;
/// assert!(x.reshape([3, -1]).is_err());
/// let sums = x.astype(DType::F32)?.reshape([2, -1])?.sum_axis(0)?;
/// assert_eq!(sums.to_vec::<f32>()?, [4.0, 6.0]);
/// # Ok::<(), triga::Error>(())
/// ```
#[derive(Clone)]
pub struct DynArray(pub(crate) NodeRef);

impl DynArray {
    /// The maximum number of axes.
    pub const MAX_AXES: usize = NodeRef::MAX_AXES;

    /// The device that holds the array.
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.0.dtype()
    }

    /// The extent along each axis.
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements, which NumPy calls the size.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the array has no elements.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The same array with its element type, which must be `T`, known at compile time.
    pub fn typed<T: Element>(self) -> Result<Array<T>> {
        self.check_dtype("typed", T::DTYPE)?;
        Ok(Array::from_dyn(self))
    }

    /// As [`Array::cast`].
    #[track_caller]
    pub fn astype(&self, dtype: DType) -> Result<Self> {
        NodeRef::validate_shape_and_dtype(self.device(), dtype, self.shape())?;
        self.check_conversion("astype", dtype)?;
        Ok(Self(self.0.cast(dtype)))
    }

    /// As [`Array::eval`].
    pub fn eval(&self) -> Result<()> {
        self.0.eval()?;
        self.device().queue().start()
    }

    /// As [`Array::explain`].
    pub fn explain(&self) -> Result<Explanation> {
        NodeRef::explain(&[&self.0])
    }

    pub(crate) fn check_dtype(&self, operation: &str, expected: DType) -> Result<()> {
        let actual = self.dtype();
        ensure!(
            actual == expected,
            Type,
            "{operation}: the array holds {actual}, not {expected}; convert it with `astype`"
        );
        Ok(())
    }

    pub(crate) fn check_conversion(&self, operation: &str, to: DType) -> Result<()> {
        let from = self.dtype();
        ensure!(
            from.kind() != Kind::Complex || matches!(to.kind(), Kind::Complex | Kind::Bool),
            Type,
            "{operation}: converting {from} to {to} would lose the imaginary part; take `real`, `imag` or `abs` first"
        );
        Ok(())
    }

    /// Retries an evaluation that this new array required and that ran out of memory. Fails if the retry fails.
    ///
    /// `x = f(x)?` then leaves `x` unchanged, which an error at the result's next read could not do.
    #[inline]
    pub fn check_complete(self) -> Result<Self> {
        self.0.retry_postponed().map(|()| self)
    }

    /// An array like this one that reports `error` when it is evaluated.
    #[track_caller]
    pub(crate) fn make_failed_like(&self, error: Error) -> Self {
        Self(NodeRef::failed(self.device(), self.dtype(), self.shape(), error))
    }
}

impl AsRef<Self> for DynArray {
    fn as_ref(&self) -> &Self {
        self
    }
}
