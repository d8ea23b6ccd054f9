//! Elementwise WGSL functions that are written once for `f32` and `f64`.

use std::sync::{Arc, OnceLock};

use triga_core::{DType, Result, prelude};

use crate::ir::{Custom, NodeRef, Operand, Operands};

/// The type of a parameter or a result, at either precision.
#[derive(Clone, Copy)]
pub(crate) enum ValueKind {
    Real,
    Complex,
}

impl ValueKind {
    /// The element type with the precision of `dtype`.
    pub fn get_dtype(self, dtype: DType) -> DType {
        match (self, dtype.real()) {
            (Self::Real, real) => real,
            (Self::Complex, DType::F32) => DType::Complex32,
            (Self::Complex, _) => DType::Complex64,
        }
    }
}

/// A function whose body is a template of the [prelude](triga_core::prelude)'s kind.
pub(crate) struct Template {
    name: &'static str,
    parameters: &'static [(&'static str, ValueKind)],
    result: ValueKind,
    body: &'static str,
    instances: [OnceLock<Arc<Custom>>; 2],
}

impl Template {
    pub const fn new(
        name: &'static str,
        parameters: &'static [(&'static str, ValueKind)],
        result: ValueKind,
        body: &'static str,
    ) -> Self {
        Self { name, parameters, result, body, instances: [const { OnceLock::new() }; 2] }
    }

    /// The function at the precision of `dtype`.
    pub fn instantiate(&self, dtype: DType) -> &Arc<Custom> {
        self.instances[usize::from(dtype.real() == DType::F64)].get_or_init(|| {
            let parameters = self.parameters.iter().map(|&(name, kind)| (name, kind.get_dtype(dtype)));
            let body = prelude::instantiate(self.body, 8 * dtype.real().size() as u32);
            Custom::new(self.name, &Vec::from_iter(parameters), self.result.get_dtype(dtype), &body)
        })
    }

    /// Applies the function to `first`, which sets the precision, and `others`.
    #[track_caller]
    pub fn apply<const N: usize>(&self, first: &NodeRef, others: [Operand; N]) -> Result<NodeRef> {
        let operands: Operands = std::iter::once(first.into()).chain(others).collect();
        NodeRef::map(self.instantiate(first.dtype()), self.result.get_dtype(first.dtype()), operands)
    }
}
