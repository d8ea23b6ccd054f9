//! The array object's attributes, methods and operators.

use pyo3::prelude::*;
use pyo3::pyclass::CompareOp;
use pyo3::types::{PyComplex, PyFloat, PyInt, PyRange, PyTuple};
use pyo3::{IntoPyObjectExt, PyTypeInfo, intern};
use triga::{Kind, Op, Scalar, View, ensure};

use super::writes::InPlaceTarget;
use super::{Array, wrap_array};
use crate::arguments::{Input, Operand, apply_elementwise};
use crate::buffer::HostArray;
use crate::conversion::convert_array;
use crate::device::{Device, DeviceArgument};
use crate::dtype::DTypeArgument;
use crate::error::{Result, raise};
use crate::functions::multiply_matrices;
use crate::host;
use crate::interop::dlpack;
use crate::pyo3_support::is_sequence;
use crate::scalar::to_python;

/// The revisions of the Array API standard that this module is compatible with.
const API_VERSIONS: [&str; 5] = ["2021.12", "2022.12", "2023.12", "2024.12", "2025.12"];

/// Generates the class's single `#[pymethods]` block, with forward, reflected and in-place methods for each operator.
macro_rules! methods {
    (operators of $class:ident { $($op:ident: $forward:ident $reflected:ident $in_place:ident;)* } $($methods:tt)*) => {
        #[pymethods]
        impl $class {
            $($methods)*

            $(
                fn $forward<'py>(&self, other: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
                    self.apply_binary(Op::$op, other, |this, other| [this, other])
                }

                fn $reflected<'py>(&self, other: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
                    self.apply_binary(Op::$op, other, |this, other| [other, this])
                }

                fn $in_place(target: InPlaceTarget<'_>, other: &Bound<'_, PyAny>) -> Result {
                    target.0.apply_in_place(Op::$op, other)
                }
            )*
        }
    };
}

methods! {
    operators of Array {
        Add: __add__ __radd__ __iadd__;
        Subtract: __sub__ __rsub__ __isub__;
        Multiply: __mul__ __rmul__ __imul__;
        Divide: __truediv__ __rtruediv__ __itruediv__;
        FloorDivide: __floordiv__ __rfloordiv__ __ifloordiv__;
        Remainder: __mod__ __rmod__ __imod__;
        BitwiseAnd: __and__ __rand__ __iand__;
        BitwiseOr: __or__ __ror__ __ior__;
        BitwiseXor: __xor__ __rxor__ __ixor__;
        BitwiseLeftShift: __lshift__ __rlshift__ __ilshift__;
        BitwiseRightShift: __rshift__ __rrshift__ __irshift__;
    }

    fn __pow__<'py>(&self, other: &Bound<'py, PyAny>, modulus: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
        reject_modulus(modulus)?;
        self.apply_binary(Op::Pow, other, |this, other| [this, other])
    }

    fn __rpow__<'py>(&self, other: &Bound<'py, PyAny>, modulus: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
        reject_modulus(modulus)?;
        self.apply_binary(Op::Pow, other, |this, other| [other, this])
    }

    fn __ipow__(target: InPlaceTarget<'_>, other: &Bound<'_, PyAny>, _modulus: &Bound<'_, PyAny>) -> Result {
        target.0.apply_in_place(Op::Pow, other)
    }

    fn __matmul__(array: &Bound<'_, Self>, other: Input) -> Result<Self> {
        multiply_matrices(array.py(), array.extract()?, other)
    }

    fn __imatmul__(&self, py: Python<'_>, other: Input) -> Result {
        self.update_elements(py, |this| {
            let product = this.matmul(&other)?;
            let (actual, expected) = (product.shape(), this.shape());
            ensure!(
                actual == expected,
                Shape,
                "matmul: an array of shape {expected:?} cannot take a result of shape {actual:?} in place"
            );
            this.set([], product)
        })
    }

    fn __richcmp__<'py>(&self, other: &Bound<'py, PyAny>, comparison: CompareOp) -> Result<Bound<'py, PyAny>> {
        let op = match comparison {
            CompareOp::Lt => Op::Less,
            CompareOp::Le => Op::LessEqual,
            CompareOp::Eq => Op::Equal,
            CompareOp::Ne => Op::NotEqual,
            CompareOp::Gt => Op::Greater,
            CompareOp::Ge => Op::GreaterEqual,
        };
        self.apply_binary(op, other, |this, other| [this, other])
    }

    fn __neg__(&self, py: Python<'_>) -> Result<Self> {
        self.apply_unary(py, Op::Negative)
    }

    fn __pos__(&self, py: Python<'_>) -> Result<Self> {
        self.apply_unary(py, Op::Positive)
    }

    fn __abs__(&self, py: Python<'_>) -> Result<Self> {
        self.apply_unary(py, Op::Abs)
    }

    fn __invert__(&self, py: Python<'_>) -> Result<Self> {
        self.apply_unary(py, Op::BitwiseInvert)
    }

    /// The element type.
    #[getter]
    fn dtype(&self, py: Python<'_>) -> Result<DTypeArgument> {
        Ok(DTypeArgument(self.get_metadata(py)?.dtype()))
    }

    /// The device that stores the array.
    #[getter]
    fn device(&self, py: Python<'_>) -> Result<Device> {
        Ok(Device(self.get_metadata(py)?.device().clone()))
    }

    /// The extent of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        Ok(PyTuple::new(py, self.get_metadata(py)?.shape())?)
    }

    /// The number of axes.
    #[getter]
    fn ndim(&self, py: Python<'_>) -> Result<usize> {
        Ok(self.get_metadata(py)?.ndim())
    }

    /// The number of elements.
    #[getter]
    fn size(&self, py: Python<'_>) -> Result<usize> {
        Ok(self.get_metadata(py)?.len())
    }

    /// A view with the axes in reverse order.
    #[getter(T)]
    fn transpose(array: &Bound<'_, Self>) -> Result<Self> {
        let axes = 0..array.get().ndim(array.py())? as isize;
        Self::create_view(array, View::Permute(axes.rev().collect()))
    }

    /// A view with the last two axes swapped.
    #[getter(mT)]
    pub fn matrix_transpose(array: &Bound<'_, Self>) -> Result<Self> {
        array.get().get_metadata(array.py())?.matrix_transpose()?;
        Self::create_view(array, View::MoveAxes(vec![-1], vec![-2]))
    }

    fn __len__(&self, py: Python<'_>) -> Result<usize> {
        match self.get_metadata(py)?.shape().first() {
            Some(&extent) => Ok(extent),
            None => raise!(PyTypeError, "a 0-d array has no length"),
        }
    }

    fn __iter__<'py>(array: &Bound<'py, Self>) -> Result<Bound<'py, PyAny>> {
        let py = array.py();
        let indices = PyRange::new(py, 0, array.get().__len__(py)? as isize)?;
        Ok(py.import("builtins")?.call_method1("map", (array.getattr(intern!(py, "__getitem__"))?, indices))?)
    }

    fn __getitem__(array: &Bound<'_, Self>, key: &Bound<'_, PyAny>) -> Result<Self> {
        Self::get_item(array, key)
    }

    fn __setitem__(array: &Bound<'_, Self>, key: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> Result {
        Self::set_item(array, key, value)
    }

    /// Returns the single element as a Python number. Blocks until it is computed.
    fn item<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(to_python(py, self.read_single_element(py)?))
    }

    /// Returns the elements as nested lists. Blocks until they are computed.
    fn tolist<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        let value = self.value(py)?;
        Ok(host::to_lists(py, value.shape(), &py.detach(|| value.to_scalars())?)?)
    }

    fn __bool__(&self, py: Python<'_>) -> Result<bool> {
        Ok(self.item(py)?.is_truthy()?)
    }

    fn __int__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(PyInt::type_object(py).call1((self.item(py)?,))?)
    }

    fn __float__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(PyFloat::type_object(py).call1((self.item(py)?,))?)
    }

    fn __complex__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(PyComplex::type_object(py).call1((self.item(py)?,))?)
    }

    fn __index__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        let value = self.get_metadata(py)?;
        if value.ndim() > 0 || !matches!(value.dtype().kind(), Kind::Signed | Kind::Unsigned) {
            let (dtype, shape) = (value.dtype().numpy_name(), value.shape());
            raise!(PyTypeError, "an array of {dtype} with shape {shape:?} is not an integer");
        }
        self.item(py)
    }

    fn __str__(&self, py: Python<'_>) -> Result<String> {
        let value = self.value(py)?;
        Ok(py.detach(|| value.to_text())?)
    }

    fn __repr__(&self, py: Python<'_>) -> Result<String> {
        let value = self.value(py)?;
        Ok(py.detach(|| value.to_repr())?)
    }

    /// Formats a 0-d array as a Python number. Other arrays accept only an empty `specification`.
    #[pyo3(signature = (specification, /))]
    fn __format__<'py>(&self, py: Python<'py>, specification: &str) -> Result<Bound<'py, PyAny>> {
        match (specification, self.ndim(py)?) {
            ("", _) => Ok(self.__str__(py)?.into_bound_py_any(py)?),
            (_, 0) => Ok(self.item(py)?.call_method1("__format__", (specification,))?),
            _ => raise!(PyTypeError, "the format {specification:?} requires a 0-d array"),
        }
    }

    /// Returns an independent copy. The elements are copied on write, or immediately if another library shares them.
    fn copy(&self, py: Python<'_>) -> Result<Self> {
        Ok(self.propagate_scalar(wrap_array(Ok(self.value(py)?))?))
    }

    fn __copy__(&self, py: Python<'_>) -> Result<Self> {
        Ok(self.propagate_scalar(self.copy_in_order(py)?))
    }

    #[pyo3(signature = (memo, /))]
    fn __deepcopy__(&self, memo: &Bound<'_, PyAny>) -> Result<Self> {
        self.__copy__(memo.py())
    }

    /// Pickles the array as a NumPy array. Unpickling creates it on the default device.
    fn __reduce__<'py>(&self, py: Python<'py>) -> Result<(Bound<'py, PyAny>, Bound<'py, PyTuple>)> {
        if self.is_scalar() {
            let arguments = (self.copy_in_order(py)?, PyTuple::empty(py)).into_pyobject(py)?;
            return Ok((py.import("operator")?.getattr("getitem")?, arguments));
        }
        let value = self.value(py)?;
        let array = match self.get_strides().with_shape(value.shape()).is_column_major() {
            true => host::to_numpy(py, &value.t())?.getattr("T")?,
            false => host::to_numpy(py, &value)?,
        };
        Ok((py.import("triga")?.getattr("asarray")?, PyTuple::new(py, [array])?))
    }

    /// Describes the kernels that evaluating the array would launch.
    fn explain(&self, py: Python<'_>) -> Result<String> {
        let value = self.value(py)?;
        let text = py.detach(|| value.explain())?.to_string();
        // Omit the source locations, which point into this crate.
        Ok(text.split_inclusive('\n').filter(|line| !line.contains(".rs:")).collect())
    }

    /// Copies the array to `device` through host memory. Returns the same object if it is already on `device`.
    #[pyo3(signature = (device, /, *, stream=None))]
    fn to_device<'py>(
        array: &Bound<'py, Self>,
        device: DeviceArgument,
        stream: Option<Bound<'py, PyAny>>,
    ) -> Result<Bound<'py, Self>> {
        if let Some(stream) = stream {
            raise!(PyValueError, "to_device: `stream` must be None, not {stream}; each device uses its own");
        }
        convert_array("to_device", array, None, Some(device), None)
    }

    /// Returns the `triga` module.
    #[pyo3(signature = (*, api_version=None))]
    fn __array_namespace__<'py>(&self, py: Python<'py>, api_version: Option<&str>) -> Result<Bound<'py, PyModule>> {
        if let Some(version) = api_version.filter(|version| !API_VERSIONS.contains(version)) {
            raise!(PyValueError, "api_version {version:?} is not one of {API_VERSIONS:?}");
        }
        Ok(py.import(intern!(py, "triga"))?)
    }

    /// Makes NumPy defer `numpy_scalar * x` to this class, and raise an error instead of downloading implicitly.
    #[classattr]
    fn __array_ufunc__(py: Python<'_>) -> Py<PyAny> {
        py.None()
    }

    /// Copies the elements to a NumPy array. Blocks until they are computed.
    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        if copy == Some(false) {
            raise!(PyValueError, "a NumPy array is a copy; numpy.from_dlpack shares the memory of the host backend");
        }
        let array = host::to_numpy(py, &self.value(py)?)?;
        Ok(match dtype {
            Some(dtype) => py.import("numpy")?.call_method1("asarray", (array, dtype))?,
            None => array,
        })
    }

    /// Exports the array as a DLPack capsule. Until the tensor is deleted, each side sees the other's writes.
    #[pyo3(
        signature = (*, stream=None, max_version=None, dl_device=None, copy=dlpack::CopyArgument::OMITTED),
        text_signature = "($self, *, stream=None, max_version=None, dl_device=None, copy=None)"
    )]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<i128>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: dlpack::CopyArgument,
    ) -> Result<Bound<'py, PyAny>> {
        let is_versioned = max_version.is_some_and(|(major, _)| major >= 1);
        dlpack::export(py, self, stream, is_versioned, dl_device, copy)
    }

    /// Returns the DLPack device type and device id.
    fn __dlpack_device__(&self, py: Python<'_>) -> Result<(i32, i32)> {
        dlpack::get_dlpack_device(self.get_metadata(py)?.device())
    }
}

impl Array {
    fn apply_unary(&self, py: Python<'_>, op: Op) -> Result<Self> {
        apply_elementwise(op, [Operand::from_array(py, self)?])
    }

    fn apply_binary<'py>(
        &self,
        op: Op,
        other: &Bound<'py, PyAny>,
        order_operands: impl FnOnce(Operand, Operand) -> [Operand; 2],
    ) -> Result<Bound<'py, PyAny>> {
        let py = other.py();
        let other = match Operand::try_extract(other)? {
            Some(operand) => operand,
            // Raise `TypeError`, since returning `NotImplemented` would make `==` evaluate to `False`.
            None if is_sequence(other) || HostArray::is_supported_by(other) => other.extract()?,
            None => return Ok(py.NotImplemented().into_bound(py)),
        };
        Ok(apply_elementwise(op, order_operands(Operand::from_array(py, self)?, other))?.into_bound_py_any(py)?)
    }

    fn read_single_element(&self, py: Python<'_>) -> Result<Scalar> {
        let value = self.value(py)?;
        if value.len() != 1 {
            let shape = value.shape();
            raise!(PyValueError, "an array of shape {shape:?} is not a single number; use `any`, `all` or an index");
        }
        Ok(py.detach(|| value.item())?)
    }
}

fn reject_modulus(modulus: &Bound<'_, PyAny>) -> Result {
    if !modulus.is_none() {
        raise!(PyTypeError, "pow: the `modulus` argument is not supported for arrays");
    }
    Ok(())
}
