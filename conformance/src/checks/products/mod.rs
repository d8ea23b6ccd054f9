//! Products of vectors, matrices and tensors, dense and sparse.
//!
//! Elements are small integers, so every order of summation gives the same bits.

mod einsum;
mod matmul;
mod sparse;

use crate::prelude::*;

pub fn checks(group: &mut Group) {
    matmul::checks(group);
    einsum::checks(group);
    sparse::checks(group);
}

/// An array on the device, and its elements on the host.
struct Sample {
    array: DynArray,
    elements: Vec<Complex64>,
}

impl Sample {
    /// Generates random elements from -3 to 3, restricted to the range of `dtype`.
    fn new(cx: &Context, dtype: DType, shape: &[usize]) -> Result<Self> {
        let (mut random, len) = (cx.random(), shape.iter().product::<usize>());
        let range = match dtype.kind() {
            Kind::Bool => -30..2,
            Kind::Unsigned => 0..4,
            _ => -3..4,
        };
        let lowest = if dtype.kind() == Kind::Bool { 0.0 } else { f64::MIN };
        let mut part = || (random.i32(range.clone()) as f64).max(lowest);
        let mut element = |_| Complex64::new(part(), if dtype.kind() == Kind::Complex { part() } else { 0.0 });
        let elements: Vec<_> = (0..len).map(&mut element).collect();
        Ok(Self {
            array: DynArray::from_bytes(&cx.device, dtype, shape, &encode_elements(dtype, &elements))?,
            elements,
        })
    }

    /// Applies `view` on the device, and takes the host's elements from the same view of their positions.
    fn apply_view(&self, view: impl Fn(&DynArray) -> Result<DynArray>) -> Result<Self> {
        let positions = Array::<u32>::iota(self.array.device(), self.array.shape())?;
        let positions = view(positions.as_dyn())?.typed::<u32>()?.to_vec()?;
        let elements = positions.iter().map(|&position| self.elements[position as usize]).collect();
        Ok(Self { array: view(&self.array)?, elements })
    }
}

/// Encodes integer-valued `elements` as `dtype`. Integers wrap, and no zero is negative.
fn encode_elements(dtype: DType, elements: &[Complex64]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(elements.len() * dtype.size());
    for element in elements {
        for part in [element.re + 0.0, element.im + 0.0].iter().take(dtype.size() / dtype.real().size()) {
            match dtype.real() {
                DType::Bool => bytes.push((*part != 0.0).into()),
                DType::F32 => bytes.extend((*part as f32).to_le_bytes()),
                DType::F64 => bytes.extend(part.to_le_bytes()),
                _ => bytes.extend(&(*part as i64).to_le_bytes()[..dtype.size()]),
            }
        }
    }
    bytes
}

/// Decodes `bytes` as elements of `dtype`, reading integers as signed.
fn decode_elements(dtype: DType, bytes: &[u8]) -> Vec<Complex64> {
    let part = |bytes: &[u8]| match dtype.real() {
        DType::F32 => bytemuck::pod_read_unaligned::<f32>(bytes).into(),
        DType::F64 => bytemuck::pod_read_unaligned::<f64>(bytes),
        _ => {
            bytes.iter().rev().skip(1).fold(i64::from(bytes[bytes.len() - 1] as i8), |n, &low| n << 8 | i64::from(low))
                as f64
        }
    };
    let element = |bytes: &[u8]| match bytes.split_at(dtype.real().size()) {
        (real, []) => Complex64::from(part(real) + 0.0),
        (real, imaginary) => Complex64::new(part(real) + 0.0, part(imaginary) + 0.0),
    };
    bytes.chunks(dtype.size()).map(element).collect()
}

/// Checks that `actual` has `dtype`, `shape`, and the elements of `expected` converted to `dtype`.
#[track_caller]
fn check_result(
    cx: &Context,
    label: &str,
    actual: &DynArray,
    dtype: DType,
    shape: &[usize],
    expected: &[Complex64],
) -> Outcome {
    cx.same(format_args!("the type and shape of {label}"), (actual.dtype(), actual.shape()), (dtype, shape))?;
    cx.equal(
        label,
        decode_elements(dtype, &actual.to_bytes()?),
        decode_elements(dtype, &encode_elements(dtype, expected)),
    )
}
