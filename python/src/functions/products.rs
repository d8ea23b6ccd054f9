//! Products of matrices and tensors.

use pyo3::prelude::*;
use triga::aliasing::{EinsumLabels, Strides};
use triga::{DynArray, Kind};

use crate::arguments::{Count, Input, Ints};
use crate::array::{Array, wrap_array, wrap_array_or_scalar};
use crate::error::Result;
use crate::pyo3_support::{add_functions, impl_from_py_object, is_sequence};

/// Returns the matrix product of `x1` and `x2`, broadcast over all but the last two axes.
#[pyfunction(name = "matmul")]
#[pyo3(signature = (x1, x2, /))]
pub fn multiply_matrices(py: Python<'_>, x1: Input, x2: Input) -> Result<Array> {
    let product = py.detach(|| x1.matmul(&x2))?;
    let strides = Strides::for_matmul([x1.get_geometry(), x2.get_geometry()], product.shape());
    Ok(Array::from_computed(product)?.with_strides(strides))
}

/// Returns the dot product of `x1` and `x2`, as `numpy.dot` does.
#[pyfunction]
#[pyo3(signature = (x1, x2, /))]
fn dot(py: Python<'_>, x1: Input, x2: Input) -> Result<Array> {
    let product = py.detach(|| x1.dot(&x2))?;
    // With a 0-d operand, NumPy multiplies elementwise, unless it can pass the other operand to BLAS.
    let uses_blas = product.ndim() <= 2 && product.dtype().kind() >= Kind::Real;
    let strides = match x1.ndim().min(x2.ndim()) == 0 && !uses_blas {
        true => Strides::for_elementwise([x1.get_geometry(), x2.get_geometry()], product.shape()),
        false => Strides::default(),
    };
    Ok(Array::from_computed(product)?.with_strides(strides))
}

macro_rules! define_products {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[pyfunction]
        #[pyo3(signature = (x1, x2, /))]
        fn $name(py: Python<'_>, x1: Input, x2: Input) -> Result<Array> {
            Array::from_computed(py.detach(|| x1.$name(&x2))?)
        }
    )*};
}

define_products! {
    /// Returns the dot product of the flattened arrays, with `x1` conjugated.
    vdot;
    /// Returns the outer product of `x1` and `x2`, as a matrix.
    outer;
}

/// The axes that `tensordot` sums over.
enum ContractedAxes {
    Inner(usize),
    Listed(Ints, Ints),
}

impl_from_py_object!(ContractedAxes, |object| Ok(if is_sequence(object) {
    let [x1_axes, x2_axes] = object.extract()?;
    Self::Listed(x1_axes, x2_axes)
} else {
    Self::Inner(object.extract::<Count>()?.0)
}));

/// Contracts the last `axes` axes of `x1` with the first `axes` of `x2`. `axes` may also be two lists of axes.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, axes=ContractedAxes::Inner(2)), text_signature = "(x1, x2, /, axes=2)")]
fn tensordot(py: Python<'_>, x1: Input, x2: Input, axes: ContractedAxes) -> Result<Array> {
    wrap_array(py.detach(|| match axes {
        ContractedAxes::Inner(count) => x1.tensordot(&x2, count),
        ContractedAxes::Listed(x1_axes, x2_axes) => x1.tensordot_axes(&x2, &*x1_axes, &*x2_axes),
    }))
}

/// Returns the dot products along `axis`, with `x1` conjugated.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, *, axis=-1), text_signature = "(x1, x2, /, *, axis=-1)")]
fn vecdot(py: Python<'_>, x1: Input, x2: Input, axis: isize) -> Result<Array> {
    let products = py.detach(|| x1.vecdot(&x2, axis))?;
    let strides = Strides::for_vecdot([x1.get_geometry(), x2.get_geometry()], axis, products.shape())?;
    Ok(Array::from_computed(products)?.with_strides(strides))
}

/// Evaluates an Einstein summation, as `numpy.einsum` does. With one operand and no sum, the result is a view.
#[pyfunction]
#[pyo3(signature = (subscripts, /, *operands))]
fn einsum(py: Python<'_>, subscripts: &str, operands: Vec<Bound<'_, PyAny>>) -> Result<Array> {
    if let [operand] = &operands[..]
        && let Ok(array) = operand.cast_exact::<Array>()
    {
        let metadata = array.get().get_metadata(py)?;
        // This reports invalid subscripts, and launches nothing.
        DynArray::einsum(subscripts, [metadata.zeros_like()])?;
        if let Some(projection) = EinsumLabels::parse(subscripts, &[metadata.shape()]).to_projection() {
            return Array::create_view_or_scalar(array, projection);
        }
    }
    let inputs = operands.iter().map(|operand| operand.extract()).collect::<PyResult<Vec<Input>>>()?;
    let result = py.detach(|| DynArray::einsum(subscripts, &inputs))?;
    let strides = if result.ndim() < 2 {
        Strides::default()
    } else {
        let labels = EinsumLabels::parse(subscripts, &Vec::from_iter(inputs.iter().map(|input| input.shape())));
        labels.find_result_strides(inputs.iter().map(Input::get_geometry), result.shape())
    };
    Ok(wrap_array_or_scalar(Ok(result))?.with_strides(strides))
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module => multiply_matrices dot vdot outer tensordot vecdot einsum);
    Ok(())
}
