//! Elementwise functions, generated from the table in `triga::operations!`.

use pyo3::prelude::*;
use triga::aliasing::{ComplexPart, Projection, Strides};
use triga::{Kind, Op};

use crate::arguments::{Input, Operand, apply_elementwise, find_result_strides};
use crate::array::{Access, Array};
use crate::error::Result;
use crate::pyo3_support::add_functions;

macro_rules! define_function {
    // `clip`, `real` and `imag` are defined below.
    ($(#[$doc:meta])* Clip $($rest:tt)*) => {};
    ($(#[$doc:meta])* Real $($rest:tt)*) => {};
    ($(#[$doc:meta])* Imag $($rest:tt)*) => {};
    ($(#[$doc:meta])* $op:ident $name:ident($($operand:ident),*)) => {
        $(#[$doc])*
        #[pyfunction]
        #[pyo3(signature = (value $(, $operand)*, /))]
        fn $name(value: Operand $(, $operand: Operand)*) -> Result<Array> {
            apply_elementwise(Op::$op, [value $(, $operand)*])
        }
    };
}

macro_rules! define_functions {
    (
        regular { $(
            $(#[$doc:meta])*
            $op:ident $name:ident $operands:tt: $domain:ident -> $output:ident $flags:tt $formulas:tt
        )* }
        irregular $rows:tt
    ) => {
        $(define_function!($(#[$doc])* $op $name $operands);)*

        pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
            add_functions!(module => $($name)* select);
            Ok(())
        }
    };
}

triga::operations!(define_functions);

/// Returns a view of the real parts, or `value` itself if it is not complex.
#[pyfunction]
#[pyo3(signature = (value, /))]
fn real<'py>(value: &Bound<'py, Array>) -> Result<Bound<'py, Array>> {
    if value.get().get_metadata(value.py())?.dtype().kind() != Kind::Complex {
        return Ok(value.clone());
    }
    Ok(Bound::new(value.py(), Array::create_view(value, Projection::Part(ComplexPart::Real))?)?)
}

/// Returns a view of the imaginary parts, or read-only zeros if `value` is not complex.
#[pyfunction]
#[pyo3(signature = (value, /))]
fn imag(value: &Bound<'_, Array>) -> Result<Array> {
    let metadata = value.get().get_metadata(value.py())?;
    if metadata.dtype().kind() == Kind::Complex {
        return Array::create_view(value, Projection::Part(ComplexPart::Imaginary));
    }
    let strides =
        Strides::for_column_major_copy(value.get().get_strides().with_shape(metadata.shape()), metadata.shape());
    let zeros = Array::from(metadata.zeros_like()).with_strides(strides).with_access(Access::ZeroImaginaryPart);
    Ok(value.get().propagate_scalar(zeros))
}

/// Clamps `x` to [`min`, `max`]. The result has the type of `x`, unless a bound is a NumPy scalar of a wider type.
#[pyfunction]
#[pyo3(signature = (x, /, min=None, max=None))]
fn clip(x: Input, min: Option<Operand>, max: Option<Operand>) -> Result<Array> {
    let dtype = min.iter().chain(&max).filter_map(|bound| bound.scalar_dtype).fold(x.dtype(), triga::result_type);
    let [min_value, max_value] = [&min, &max].map(|bound| bound.as_ref().map(|bound| bound.value.clone()));
    let clipped = x.astype(dtype)?.clip_between(min_value, max_value)?;
    let operands: [Option<Operand>; 3] = [Some(x.into()), min, max];
    let strides = find_result_strides(operands.iter().flatten(), clipped.shape());
    Ok(Array::from_computed(clipped)?.with_strides(strides))
}

/// Returns `x1` where `condition` is true, and `x2` elsewhere.
#[pyfunction(name = "where")]
#[pyo3(signature = (condition, x1, x2, /))]
fn select(condition: Input, x1: Operand, x2: Operand) -> Result<Array> {
    Ok(apply_elementwise(Op::Where, [condition.into(), x1, x2])?.with_access(Access::Writable))
}
