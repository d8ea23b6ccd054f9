//! A user's WGSL expression as an elementwise operation.

use std::sync::Arc;

use naga::valid::{ValidationFlags, Validator};
use naga::{Block, Expression, Statement};
use parking_lot::Mutex;
use smallvec::SmallVec;
use triga_core::{Capabilities, DType, Element, Result, ensure, error, prelude, shader};

use super::DynOperand;
use super::dynamic::{find_common_type, find_device};
use crate::ir::op::{get_prelude_suffix, wrap_subword};
use crate::ir::{Custom, NodeRef, Operands};
use crate::{Array, DynArray};

/// The types of a function's parameters, then of its result.
type Signature = SmallVec<DType, 8>;

/// A WGSL expression over named elements, which fuses with adjacent operations as a built-in operation does.
///
/// It may start with `let` statements, and may call the [math prelude](triga_core::prelude), where a name such as
/// `triga_exp_T` follows the type of the result. 8- and 16-bit integers appear in it as `i32` or `u32`, and complex
/// numbers as `vec2`. It is checked once for each combination of types, so keep it for reuse.
///
/// ```
/// use triga_array::{Array, Formula};
///
/// fn ramp(x: &Array<f32>) -> triga_core::Result<Array<f32>> {
///     let smooth = Formula::new("ramp", ["x", "width"], "let t = saturate(x / width); t * t * (3 - 2 * t)")?;
///     smooth.apply([x.into(), 0.25.into()])
/// }
/// ```
#[derive(Debug)]
pub struct Formula {
    name: String,
    parameters: Vec<String>,
    statements: String,
    expression: String,
    checked: Mutex<Vec<(Signature, Arc<Custom>)>>,
}

impl Formula {
    /// The formula that computes `text` from `parameters`. Errors, plans and profiles call it `name`.
    pub fn new(name: &str, parameters: impl IntoIterator<Item = impl AsRef<str>>, text: &str) -> Result<Self> {
        let parameters: Vec<String> = parameters.into_iter().map(|parameter| parameter.as_ref().into()).collect();
        Self::from_parts(name, parameters, text)
    }

    fn from_parts(name: &str, parameters: Vec<String>, text: &str) -> Result<Self> {
        for word in parameters.iter().map(String::as_str).chain([name]) {
            ensure!(
                word.starts_with(|first: char| !first.is_ascii_digit())
                    && word.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_'),
                Argument,
                "formula: {word:?} is not a name; use ASCII letters, digits and underscores, and no digit first"
            );
        }
        let code = shader::sanitize_fragment(name, text)?;
        ensure!(
            !code.contains(['{', '}']),
            Compile,
            "{name}: a formula is `let` statements and an expression, with no braces; use `select`, or write a kernel"
        );
        ensure!(
            !code.split(is_delimiter).any(|word| word == "return"),
            Compile,
            "{name}: a formula has no `return`; its value is its last expression"
        );
        let code = code.trim().trim_end_matches(';');
        let (statements, expression) = code.split_at(code.rfind(';').map_or(0, |end| end + 1));
        let (statements, expression) = (statements.into(), expression.trim().into());
        Ok(Self { name: name.into(), parameters, statements, expression, checked: Mutex::default() })
    }

    /// Computes the formula for each element of the operands, which broadcast. The expression must have the type of a
    /// `T`.
    ///
    /// Arrays keep their types. A scalar takes the type that it promotes to with them all.
    #[track_caller]
    pub fn apply<T: Element>(&self, operands: impl AsRef<[DynOperand]>) -> Result<Array<T>> {
        self.apply_dyn(T::DTYPE, operands.as_ref()).map(Array::from_dyn)
    }

    /// As [`apply`](Self::apply), for a result of type `dtype`.
    #[track_caller]
    pub fn apply_dyn(&self, dtype: DType, operands: &[DynOperand]) -> Result<DynArray> {
        let device = find_device(&self.name, operands)?;
        let arrays: SmallVec<_, 4> = operands.iter().filter(|operand| operand.node().is_some()).cloned().collect();
        let common = find_common_type(device, &arrays);
        let (mut types, mut inputs) = (Signature::new(), Operands::new());
        for operand in operands {
            let operand_dtype = match operand {
                DynOperand::Array(array) => array.0.dtype(),
                DynOperand::Scalar(scalar) => scalar.result_type(common, device),
            };
            types.push(operand_dtype);
            inputs.push(operand.to_input(&self.name, operand_dtype)?);
        }
        NodeRef::map(&self.instantiate(&types, dtype)?, dtype, inputs).map(DynArray)
    }

    /// The function from elements of these types to a `result`, validated for use in an unchecked kernel.
    pub(crate) fn instantiate(&self, types: &[DType], result: DType) -> Result<Arc<Custom>> {
        let Self { name, parameters, statements, expression, .. } = self;
        ensure!(
            types.len() == parameters.len(),
            Argument,
            "{name}: takes {parameters:?}, not {} operands",
            types.len()
        );
        let signature: Signature = types.iter().copied().chain([result]).collect();
        let mut checked = self.checked.lock();
        if let Some((_, function)) = checked.iter().find(|(known, _)| *known == signature) {
            return Ok(function.clone());
        }
        let parameters: Vec<_> = parameters.iter().map(String::as_str).zip(types.iter().copied()).collect();
        let value = wrap_subword(result, "triga_result".into());
        let body =
            format!("{statements}\n    let triga_result: {} = {expression};\n    return {value};", result.wgsl());
        let function = Custom::new(name, &parameters, result, &specialize_names(body.trim_start(), result));
        let has_f64 = signature.iter().any(|dtype| dtype.real() == DType::F64);
        shader::run_with_large_stack(name, || self.validate_wgsl(&function.wgsl(), has_f64))?;
        checked.push((signature, function.clone()));
        Ok(function)
    }

    /// Validates the function in isolation, so that it cannot access anything in the kernels that it is fused into.
    fn validate_wgsl(&self, function: &str, has_f64: bool) -> Result<()> {
        let name = &self.name;
        let directive = if has_f64 { "enable wgpu_f64; " } else { "" };
        let source = format!("{directive}{function}{}", prelude::collect_definitions(function, &Capabilities::WEBGPU));
        let module = naga::front::wgsl::parse_str(&source)
            .map_err(|error| error!(Compile, "{name}: {}", error.emit_to_string_with_path(&source, name)))?;
        Validator::new(ValidationFlags::all(), naga::valid::Capabilities::all())
            .validate(&module)
            .map_err(|error| error!(Compile, "{name}: {}", error.emit_to_string_with_path(&source, name)))?;
        let is_user_defined =
            |function: &&naga::Function| function.name.as_ref().is_some_and(|name| !name.starts_with("triga_"));
        for function in module.functions.iter().map(|(_, function)| function).filter(is_user_defined) {
            ensure!(
                !function.expressions.iter().any(|(_, expression)| matches!(expression, Expression::Access { .. })),
                Compile,
                "{name}: a formula cannot index by a computed value; use `select`, or `take` from an array"
            );
            ensure!(
                is_invocation_local(&function.body),
                Compile,
                "{name}: a formula cannot communicate with other invocations, as barriers and subgroups do; write a \
                 kernel"
            );
        }
        Ok(())
    }
}

fn is_delimiter(letter: char) -> bool {
    !letter.is_alphanumeric() && letter != '_'
}

/// Replaces the `_T` suffix of prelude names by the suffix of `dtype`.
fn specialize_names(text: &str, dtype: DType) -> String {
    let token = |token: &str| match token.trim_end_matches(is_delimiter).strip_suffix("_T") {
        Some(stem) if stem.starts_with("triga_") => {
            format!("{stem}_{}{}", get_prelude_suffix(dtype), &token[stem.len() + 2..])
        }
        _ => token.into(),
    };
    text.split_inclusive(is_delimiter).map(token).collect()
}

fn is_invocation_local(block: &Block) -> bool {
    block.iter().all(|statement| match statement {
        // `&&` and `||` become branches.
        Statement::If { accept, reject, .. } => is_invocation_local(accept) && is_invocation_local(reject),
        Statement::Emit(_) | Statement::Store { .. } | Statement::Call { .. } | Statement::Return { .. } => true,
        _ => false,
    })
}
