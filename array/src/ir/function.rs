//! Functions from elements to an element.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use triga_core::DType;

use super::{Op, cast_wgsl};

/// The function of an elementwise node, or the operator of a reduction or scan.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    /// A built-in operation.
    Op(Op),
    /// Conversion to the node's type, which may be the operand's own.
    Cast,
    /// A function written in WGSL.
    Custom(Arc<Custom>),
}

impl From<Op> for Function {
    fn from(op: Op) -> Self {
        Self::Op(op)
    }
}

impl From<&Arc<Custom>> for Function {
    fn from(custom: &Arc<Custom>) -> Self {
        Self::Custom(custom.clone())
    }
}

impl Function {
    /// The name in plans and profiles.
    pub fn name(&self) -> &str {
        match self {
            Self::Op(op) => op.name(),
            Self::Cast => "cast",
            Self::Custom(custom) => &custom.name,
        }
    }

    /// A value that uniquely identifies the function in cache keys.
    pub fn key(&self) -> u64 {
        match self {
            Self::Cast => 0,
            Self::Op(op) => 1 + *op as u64,
            Self::Custom(custom) => custom.fingerprint,
        }
    }

    /// The approximate instruction count.
    pub fn cost(&self) -> u64 {
        match self {
            Self::Cast => 0,
            Self::Op(op) if !op.is_expensive() => 1,
            Self::Op(_) => 12,
            Self::Custom(_) => 24,
        }
    }

    /// The WGSL that applies the function to `arguments`, the last of which has type `operand`.
    pub fn wgsl(&self, operand: DType, result: DType, arguments: &[&str]) -> String {
        match self {
            Self::Op(op) => op.wgsl(operand, arguments),
            Self::Cast => cast_wgsl(operand, result, arguments[0]),
            Self::Custom(custom) => format!("custom_{:x}({})", custom.fingerprint, arguments.join(", ")),
        }
    }
}

/// An elementwise function written in WGSL.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Custom {
    name: String,
    signature_and_body: String,
    fingerprint: u64,
}

impl Custom {
    /// A function whose `body` is WGSL statements that may call the prelude. Values have the types of [`DType::wgsl`].
    ///
    /// The body goes into unchecked kernels unchanged, so a user's body must have been validated in isolation, and must
    /// not index out of range.
    pub fn new(name: &str, parameters: &[(&str, DType)], result: DType, body: &str) -> Arc<Self> {
        let parameters: Vec<_> = parameters.iter().map(|(name, dtype)| format!("{name}: {}", dtype.wgsl())).collect();
        let signature_and_body = format!("({}) -> {} {{\n    {body}\n}}\n", parameters.join(", "), result.wgsl());
        let mut hasher = DefaultHasher::new();
        (name, &signature_and_body).hash(&mut hasher);
        Arc::new(Self { name: name.into(), signature_and_body, fingerprint: hasher.finish() })
    }

    /// The WGSL declaration.
    pub fn wgsl(&self) -> String {
        format!("fn custom_{:x}{}", self.fingerprint, self.signature_and_body)
    }
}
