//! Single values that reach a kernel as immediates.

use triga_core::{DType, Element, Kind};

/// One element. Plans and kernels never depend on its value.
#[derive(Clone, Copy, Debug)]
// Aligned, so that a copy reads whole words that were just written.
#[repr(C, align(8))]
pub struct Constant {
    bytes: [u8; 16],
    dtype: DType,
    parameter: Option<Parameter>,
}

/// A scalar parameter of a traced function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parameter {
    pub trace_id: u32,
    /// Its index among the inputs.
    pub index: u32,
}

impl Constant {
    /// The constant that holds `value`.
    #[inline]
    pub fn from_element<T: Element>(value: T) -> Self {
        Self::from_bytes(T::DTYPE, bytemuck::bytes_of(&value))
    }

    /// The element of type `dtype` that `element_bytes` holds.
    #[inline]
    pub fn from_bytes(dtype: DType, element_bytes: &[u8]) -> Self {
        let negative = dtype.kind() == Kind::Signed && element_bytes[element_bytes.len() - 1] >= 0x80;
        let mut bytes = [if negative { 0xff } else { 0 }; 16];
        bytes[..element_bytes.len()].copy_from_slice(element_bytes);
        Self { bytes, dtype, parameter: None }
    }

    /// Marks the constant as `parameter`, whose value changes between replays of a trace.
    pub fn as_parameter(self, parameter: Parameter) -> Self {
        Self { parameter: Some(parameter), ..self }
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The parameter of a trace that the constant represents.
    pub fn parameter(&self) -> Option<Parameter> {
        self.parameter
    }

    /// The bytes of the kernel immediate: at least one word.
    pub fn immediate(&self) -> &[u8] {
        &self.bytes[..self.dtype.size().max(4)]
    }
}
