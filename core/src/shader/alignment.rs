//! naga ignores a member's `@align` when its struct is nested in another. This rejects structs whose layout is then
//! wrong.

use std::collections::BTreeMap;

use naga::{Expression, Literal, Module, TypeInner};

use super::diagnostic::Diagnostic;
use super::tokens::tokenize;
use crate::ErrorKind;

const CONSTANT_PREFIX: &str = "triga_alignment_at_";

/// Declares a constant for each `@align` in `text`, named after its offset, so that naga evaluates the expression.
pub(super) fn declare_constants(text: &str) -> String {
    let (mut declarations, mut tokens, mut previous) = (String::new(), tokenize(text), "");
    while let Some((name, token)) = tokens.next() {
        if (previous, token) == ("@", "align") {
            let mut depth = 0;
            let last = tokens.find(|&(_, token)| {
                depth += i32::from(token == "(") - i32::from(token == ")");
                depth <= 0
            });
            if let Some((last, ")")) = last {
                declarations += &format!("\nconst {CONSTANT_PREFIX}{} = u32{};", name.start, &text[name.end..last.end]);
            }
        }
        previous = token;
    }
    declarations
}

/// The value of each `@align`, by its offset in the text.
pub(super) struct Alignments(BTreeMap<usize, u32>);

impl Alignments {
    /// Finds the constants of [`declare_constants`].
    pub fn read(module: &Module) -> Self {
        let values = module.constants.iter().filter_map(|(_, constant)| {
            let offset = constant.name.as_ref()?.strip_prefix(CONSTANT_PREFIX)?.parse().ok()?;
            let Expression::Literal(Literal::U32(value)) = module.global_expressions[constant.init] else {
                return None;
            };
            Some((offset, value))
        });
        Self(values.collect())
    }

    pub fn check_nested_structs(&self, module: &Module) -> Result<(), Diagnostic> {
        let mut alignments = Vec::<u32>::new();
        for (handle, ty) in module.types.iter() {
            let declaration = module.types.get_span(handle);
            let mut alignment = 1;
            match ty.inner {
                TypeInner::Array { base, .. } => alignment = alignments[base.index()],
                TypeInner::Struct { ref members, span } => {
                    for member in members {
                        let needed = alignments[member.ty.index()];
                        if !member.offset.is_multiple_of(needed) || !span.is_multiple_of(needed) {
                            let name = member.name.as_deref().unwrap_or_default();
                            let message =
                                format!("the `@align({needed})` within the type of `{name}` is not inherited");
                            let label = format!("write `@align({needed})` before `{name}` too");
                            return Err(Diagnostic::new(ErrorKind::Unsupported, message).at(declaration, label));
                        }
                        alignment = alignment.max(needed);
                    }
                    let attributes = self.0.range(declaration.to_range().unwrap_or_default());
                    alignment = attributes.map(|(_, &value)| value).fold(alignment, u32::max);
                }
                _ => {}
            }
            alignments.push(alignment);
        }
        Ok(())
    }
}
