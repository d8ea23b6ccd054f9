//! Initializers for expressions that naga has already evaluated.

use naga::proc::TypeResolution;
use naga::{Arena, Expression, Handle, TypeInner};
use triga_core::{Result, error};

use crate::program::Program;
use crate::scalar;
use crate::types::format_braces;

impl Program<'_> {
    /// Returns a C atom for a constant expression. A non-scalar is declared once at file scope, so that no invocation
    /// needs its own copy of a table.
    pub fn intern_constant(
        &mut self,
        arena: &Arena<Expression>,
        handle: Handle<Expression>,
        ty: &TypeResolution,
    ) -> Result<String> {
        let value = self.format_initializer(arena, handle)?;
        if let TypeInner::Scalar(_) = ty.inner_with(&self.shader.module.types) {
            return Ok(value);
        }
        let next = format!("constant{}", self.constants.len());
        let name = self.constants.entry((self.types.declare_type(ty)?, value)).or_insert_with_key(|(ty, value)| {
            self.definitions += &format!("\n{} {ty} {next} = {value};\n", self.syntax.constant);
            next
        });
        Ok(name.clone())
    }

    /// An initializer made only of literals and braces.
    pub fn format_initializer(&self, arena: &Arena<Expression>, handle: Handle<Expression>) -> Result<String> {
        let module = &self.shader.module;
        Ok(match arena[handle] {
            Expression::Literal(literal) => scalar::format_literal(literal),
            Expression::Constant(constant) => {
                self.format_initializer(&module.global_expressions, module.constants[constant].init)?
            }
            Expression::ZeroValue(ty) => format_zero_initializer(&module.types[ty].inner),
            Expression::Compose { ty, ref components }
                if !matches!(module.types[ty].inner, TypeInner::Vector { .. }) =>
            {
                let parts =
                    components.iter().map(|&part| self.format_initializer(arena, part)).collect::<Result<Vec<_>>>()?;
                self.format_aggregate(&module.types[ty].inner, parts)?
            }
            _ => format_braces(self.format_scalar_components(arena, handle)?),
        })
    }

    /// The initializer of a struct, array or matrix, given those of its parts.
    pub fn format_aggregate(&self, ty: &TypeInner, parts: Vec<String>) -> Result<String> {
        Ok(match ty {
            TypeInner::Struct { members, .. } => self.types.format_struct_initializer(members, parts.into_iter()),
            _ => self.types.get_elements(ty)?.format_initializer(parts.into_iter()),
        })
    }

    /// The components of a scalar or of a vector, which may be made of smaller vectors.
    fn format_scalar_components(&self, arena: &Arena<Expression>, handle: Handle<Expression>) -> Result<Vec<String>> {
        let module = &self.shader.module;
        Ok(match arena[handle] {
            Expression::Literal(literal) => vec![scalar::format_literal(literal)],
            Expression::Constant(constant) => {
                self.format_scalar_components(&module.global_expressions, module.constants[constant].init)?
            }
            Expression::Splat { size, value } => vec![self.format_initializer(arena, value)?; size as usize],
            Expression::Compose { ref components, .. } => components
                .iter()
                .map(|&part| self.format_scalar_components(arena, part))
                .collect::<Result<Vec<_>>>()?
                .concat(),
            Expression::ZeroValue(ty) => match module.types[ty].inner {
                TypeInner::Vector { size, scalar } => vec![scalar::format_zero(scalar); size as usize],
                ref inner => vec![format_zero_initializer(inner)],
            },
            _ => return Err(error!(Compile, "this initializer cannot be evaluated before the shader runs")),
        })
    }
}

/// The initializer of a type's zero value.
pub fn format_zero_initializer(ty: &TypeInner) -> String {
    match *ty {
        TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => scalar::format_zero(scalar),
        _ => "{}".into(),
    }
}
