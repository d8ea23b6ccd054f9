//! Reference arrays in plain Rust, and lists of cases that compare device arrays with them.

use std::panic::Location;

use crate::prelude::*;

/// An array on the host. Elements of every type are stored as complex numbers.
#[derive(Clone)]
pub struct Model {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub values: Vec<Complex64>,
}

/// The coordinates of each element of `shape`, in row-major order.
pub fn iterate_coordinates(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>();
    (0..shape.iter().product())
        .map(move |flat: usize| (0..shape.len()).map(|axis| flat / stride(axis) % shape[axis]).collect())
}

/// Converts a real number to an element.
pub fn make_real(value: impl Into<f64>) -> Complex64 {
    value.into().into()
}

impl Model {
    pub fn from_fn(dtype: DType, shape: &[usize], element: impl Fn(&[usize]) -> Complex64) -> Self {
        Self { dtype, shape: shape.into(), values: iterate_coordinates(shape).map(|index| element(&index)).collect() }
    }

    /// Integers from -63 to 126 in a scrambled order, which every type of matching signedness represents and sums
    /// exactly.
    pub fn from_small_values(dtype: DType, shape: &[usize]) -> Self {
        let element = |flat: usize| {
            let number = ((flat * 37 + 11) % 127) as f64;
            match dtype.kind() {
                Kind::Bool => make_real(number % 3.0 == 0.0),
                Kind::Unsigned => make_real(number),
                Kind::Signed | Kind::Real => make_real(number - 63.0),
                Kind::Complex => Complex64::new(number - 63.0, (flat % 5) as f64 - 2.0),
            }
        };
        Self { dtype, shape: shape.into(), values: (0..shape.iter().product()).map(element).collect() }
    }

    /// As [`from_small_values`](Self::from_small_values), but integers also have bits set in their upper half.
    pub fn from_full_width_values(dtype: DType, shape: &[usize]) -> Self {
        let factor = match dtype {
            DType::I16 | DType::U16 => 257.0,
            DType::I32 | DType::U32 => 65537.0,
            DType::I64 | DType::U64 => 4294967297.0,
            _ => 1.0,
        };
        Self::from_small_values(dtype, shape).map(dtype, |value| value * factor)
    }

    pub fn upload(&self, cx: &Context) -> Result<DynArray> {
        let scalars: Vec<Scalar> = self.values.iter().map(|&value| value.into()).collect();
        DynArray::from_scalars(&cx.device, self.dtype, &self.shape, &scalars)
    }

    fn compute_offset(&self, index: &[usize]) -> usize {
        assert!(index.len() == self.shape.len() && index.iter().zip(&self.shape).all(|(index, extent)| index < extent));
        index.iter().zip(&self.shape).fold(0, |offset, (index, extent)| offset * extent + index)
    }

    pub fn get(&self, index: &[usize]) -> Complex64 {
        self.values[self.compute_offset(index)]
    }

    pub fn set(&mut self, index: &[usize], value: Complex64) {
        let offset = self.compute_offset(index);
        self.values[offset] = value;
    }

    pub fn map(&self, dtype: DType, f: impl Fn(Complex64) -> Complex64) -> Self {
        Self { dtype, shape: self.shape.clone(), values: self.values.iter().copied().map(f).collect() }
    }

    pub fn with_shape(&self, shape: &[usize]) -> Self {
        assert_eq!(shape.iter().product::<usize>(), self.values.len());
        Self { shape: shape.into(), ..self.clone() }
    }

    /// Returns the array of `shape` whose element at `index` is the element of `self` at `source(index)`.
    pub fn gather_with<const N: usize>(&self, shape: &[usize], source: impl Fn(&[usize]) -> [usize; N]) -> Self {
        Self::from_fn(self.dtype, shape, |index| self.get(&source(index)))
    }

    /// Applies `f` to each set of elements that differ only along `axes`, in row-major order.
    pub fn reduce(&self, dtype: DType, axes: &[usize], f: impl Fn(&[Complex64]) -> Complex64) -> Self {
        let kept = |all: &[usize]| -> Vec<usize> {
            (0..all.len()).filter(|axis| !axes.contains(axis)).map(|axis| all[axis]).collect()
        };
        let mut result = Self::from_fn(dtype, &kept(&self.shape), |_| make_real(0));
        let mut sets = vec![Vec::new(); result.values.len()];
        for (index, &value) in iterate_coordinates(&self.shape).zip(&self.values) {
            sets[result.compute_offset(&kept(&index))].push(value);
        }
        result.values = sets.iter().map(|set| f(set)).collect();
        result
    }
}

/// Arrays with their expected values. The arrays are evaluated together, so that those of one shape share a kernel.
#[derive(Default)]
pub struct Cases(Vec<Case>);

struct Case {
    location: &'static Location<'static>,
    actual: Result<DynArray>,
    expected: Model,
    tolerance: f64,
}

impl Cases {
    #[track_caller]
    pub fn add_exact(&mut self, actual: Result<DynArray>, expected: Model) {
        self.0.push(Case { location: Location::caller(), actual, expected, tolerance: 0.0 });
    }

    /// Allows an error of `roundings` times the type's epsilon, relative to the expected value or to 1.
    #[track_caller]
    pub fn add_approximate(&mut self, actual: Result<DynArray>, expected: Model, roundings: f64) {
        let tolerance = roundings * finfo(expected.dtype).expect("only floats are compared loosely").eps;
        self.0.push(Case { location: Location::caller(), actual, expected, tolerance });
    }

    pub fn verify(self, cx: &Context) -> Outcome {
        eval(self.0.iter().map(|case| &case.actual).collect::<Vec<_>>())?;
        for Case { location, actual, expected, tolerance } in self.0 {
            let label = format!("the case at {location}, for {} of shape {:?}", expected.dtype, expected.shape);
            let actual = actual.map_err(|error| Failure::new(format_args!("{label}: {error}")))?;
            cx.same(&label, (actual.dtype(), actual.shape()), (expected.dtype, &expected.shape[..]))?;
            let actual: Vec<_> = actual.to_scalars()?.into_iter().map(to_complex).collect();
            cx.close(&label, actual, &expected.values, tolerance, tolerance)?;
        }
        Ok(())
    }
}

fn to_complex(scalar: Scalar) -> Complex64 {
    match scalar {
        Scalar::Bool(flag) => make_real(flag),
        Scalar::Int(integer) => make_real(integer as f64),
        Scalar::Real(value) => make_real(value),
        Scalar::Complex(value) => value,
    }
}

/// Adds `check` for each element type. Types that are not in `default_dtypes` run only in thorough runs.
pub fn for_each_dtype(group: &mut Group, name: &str, default_dtypes: &[DType], check: fn(&Context, DType) -> Outcome) {
    for &dtype in DType::ALL {
        let added = group.add_as(format!("{name}_{dtype}"), move |cx| check(cx, dtype)).needs(dtype);
        if !default_dtypes.contains(&dtype) {
            added.thorough();
        }
    }
}

/// Returns the element types that the device supports.
pub fn get_supported_dtypes(cx: &Context) -> impl Iterator<Item = DType> {
    DType::ALL.iter().copied().filter(|&dtype| cx.capabilities().supports(dtype))
}
