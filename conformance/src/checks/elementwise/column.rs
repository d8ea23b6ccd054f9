//! Upload, download and comparison of lists of scalars of any type.

use std::fmt::Display;

use crate::prelude::*;

/// The maximum number of mismatches per operation in a failure message.
const MAX_SHOWN_MISMATCHES: usize = 4;

pub fn to_real(scalar: Scalar) -> f64 {
    to_complex(scalar).re
}

pub fn to_complex(scalar: Scalar) -> Complex64 {
    match scalar {
        Scalar::Bool(flag) => f64::from(flag).into(),
        Scalar::Int(integer) => (integer as f64).into(),
        Scalar::Real(real) => real.into(),
        Scalar::Complex(complex) => complex,
    }
}

/// The format of a floating-point type, or of a complex type's parts.
#[derive(Clone, Copy)]
pub struct Format {
    pub is_f32: bool,
    pub epsilon: f64,
    pub min_normal: f64,
    pub max: f64,
}

impl Format {
    pub fn from_dtype(dtype: DType) -> Self {
        let is_f32 = dtype.real() == DType::F32;
        let [epsilon, min_normal, max] = match is_f32 {
            true => [f32::EPSILON, f32::MIN_POSITIVE, f32::MAX].map(f64::from),
            false => [f64::EPSILON, f64::MIN_POSITIVE, f64::MAX],
        };
        Self { is_f32, epsilon, min_normal, max }
    }

    pub fn round(self, value: f64) -> f64 {
        if self.is_f32 { f64::from(value as f32) } else { value }
    }

    /// Returns the spacing of adjacent values at `magnitude`.
    pub fn ulp(self, magnitude: f64) -> f64 {
        f64::from_bits(magnitude.abs().clamp(self.min_normal, self.max).to_bits() >> 52 << 52) * self.epsilon
    }

    pub fn has_subnormal(self, value: Complex64) -> bool {
        [value.re, value.im].iter().any(|part| *part != 0.0 && part.abs() < self.min_normal)
    }

    /// Returns the edge-case values of the format, with both signs.
    pub fn special_values(self) -> Vec<f64> {
        let Self { epsilon, min_normal, max, .. } = self;
        let small = [0.0, min_normal * epsilon, min_normal / 3.0, min_normal, epsilon, 0.1, 0.5, 1.0 - epsilon / 2.0];
        let large = [1.0, 1.0 + epsilon, 1.5, 2.0, 2.5, 3.0, 1.0 / epsilon - 0.5, 1e10, max, f64::INFINITY, f64::NAN];
        small.into_iter().chain(large).map(|value| self.round(value)).flat_map(|value| [value, -value]).collect()
    }
}

/// Returns every pair of `values`, as a list of first and a list of second elements.
pub fn make_all_pairs<T: Copy>(values: &[T]) -> (Vec<T>, Vec<T>) {
    values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b))).unzip()
}

/// Uploads `values`, which must be representable in `dtype`.
pub fn upload(cx: &Context, dtype: DType, values: impl IntoIterator<Item = Scalar>) -> Result<DynArray> {
    let mut bytes = Vec::new();
    for value in values {
        let Complex { re, im } = to_complex(value);
        match (dtype, value) {
            (DType::F32, _) => bytes.extend((re as f32).to_le_bytes()),
            (DType::F64, _) => bytes.extend(re.to_le_bytes()),
            (DType::Complex32, _) => bytes.extend([re as f32, im as f32].map(f32::to_le_bytes).as_flattened()),
            (DType::Complex64, _) => bytes.extend([re, im].map(f64::to_le_bytes).as_flattened()),
            (_, Scalar::Int(integer)) => bytes.extend(&integer.to_le_bytes()[..dtype.size()]),
            _ => bytes.push(u8::from(re != 0.0)),
        }
    }
    DynArray::from_bytes(&cx.device, dtype, bytes.len() / dtype.size(), &bytes)
}

/// Evaluates the arrays together, so that they share kernels, and reads them.
pub fn download(cx: &Context, arrays: &[DynArray]) -> Result<Vec<Vec<Scalar>>> {
    eval(arrays)?;
    let read = |array: &DynArray| {
        let (dtype, bytes) = (array.dtype(), array.to_bytes()?);
        let values: Vec<_> = bytes.chunks(dtype.size()).map(|element| Scalar::from_bytes(dtype, element)).collect();
        cx.add_to_fingerprint(&values.iter().copied().map(to_complex).collect::<Vec<_>>());
        Ok(values)
    };
    arrays.iter().map(read).collect()
}

/// The mismatches of many operations, collected so that one run reports them all.
#[derive(Default)]
pub struct Mismatches(Vec<(String, usize, String)>);

impl Mismatches {
    pub fn add(&mut self, operation: impl Display, inputs: &[Scalar], actual: Scalar, description: impl Display) {
        let operation = operation.to_string();
        let known = self.0.iter().position(|(name, ..)| *name == operation);
        let (_, count, lines) = match known {
            Some(position) => &mut self.0[position],
            None => self.0.push_mut((operation, 0, String::new())),
        };
        *count += 1;
        if *count <= MAX_SHOWN_MISMATCHES {
            let inputs: Vec<_> = inputs.iter().map(Scalar::to_string).collect();
            *lines += &format!("\n  ({}) gave {actual}, {description}", inputs.join(", "));
        }
    }

    #[track_caller]
    pub fn into_outcome(self) -> Outcome {
        let reports: Vec<_> =
            self.0.iter().map(|(name, count, lines)| format!("{name}: {count} wrong{lines}")).collect();
        verify!(reports.is_empty(), "{}", reports.join("\n"));
        Ok(())
    }
}
