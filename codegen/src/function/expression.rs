//! Expressions, each evaluated once, at the point where WGSL evaluates it.

use naga::{BinaryOperator, Expression, RelationalFunction, Scalar, TypeInner};
use triga_core::Result;

use super::{Evaluated, Expr, Writer, zip_components};
use crate::constant::format_zero_initializer;
use crate::scalar;

impl Writer<'_, '_> {
    pub(super) fn evaluate(&mut self, handle: Expr) -> Result<()> {
        let expressions = &self.function.expressions;
        if expressions.get_span(handle).is_defined() {
            self.span = expressions.get_span(handle);
        }
        if self.get_type(handle).pointer_space().is_some() {
            self.evaluated[handle.index()] = Some(Evaluated::Lvalue(self.evaluate_pointer(handle)?));
            return Ok(());
        }
        match expressions[handle] {
            Expression::Literal(literal) => self.bind_alias(handle, scalar::format_literal(literal)),
            Expression::FunctionArgument(position) => {
                self.bind_alias(handle, self.format_argument_name(position as usize))
            }
            Expression::Constant(_) => self.evaluate_constant(handle),
            Expression::ZeroValue(_) => self.define(handle, &format_zero_initializer(self.get_type(handle))).map(drop),
            Expression::Compose { ref components, .. } => self.evaluate_compose(handle, components),
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => self.extract_part(handle, base),
            Expression::Splat { size, value } => {
                self.define_components(handle, vec![self.get_value(value)?; size as usize])
            }
            Expression::Swizzle { size, vector, pattern } => {
                let source = self.get_components(vector)?;
                let selected = pattern[..size as usize].iter().map(|&component| source[component as usize].clone());
                self.define_components(handle, selected.collect())
            }
            Expression::Load { pointer } => self.write_load(handle, pointer),
            Expression::ArrayLength(array) => self.write_array_length(handle, array),
            Expression::Unary { op, expr } => {
                let scalar = scalar::get_compute_type(self.get_scalar_type(expr)?);
                self.define_computed(
                    handle,
                    zip_components(&[self.get_operand(expr)?], |x| scalar::format_unary(op, scalar, x[0])),
                )
            }
            Expression::Binary { op, left, right } => self.evaluate_binary(handle, op, left, right),
            Expression::Select { condition, accept, reject } => {
                let operands =
                    [self.get_components(condition)?, self.get_components(accept)?, self.get_components(reject)?];
                self.define_components(
                    handle,
                    zip_components(&operands, |x| format!("({} ? {} : {})", x[0], x[1], x[2])),
                )
            }
            Expression::Relational { fun, argument } => {
                let x = self.get_operand(argument)?;
                let test_each = |test: &str| x.iter().map(|x| format!("((bool){test}({x}))")).collect();
                let result = match fun {
                    RelationalFunction::All => vec![x.join(" && ")],
                    RelationalFunction::Any => vec![x.join(" || ")],
                    RelationalFunction::IsNan => test_each("isnan"),
                    RelationalFunction::IsInf => test_each("isinf"),
                };
                self.define_components(handle, result)
            }
            Expression::Math { fun, arg, arg1, arg2, arg3 } => self.write_builtin(
                handle,
                fun,
                &[Some(arg), arg1, arg2, arg3].into_iter().flatten().collect::<Vec<_>>(),
            ),
            Expression::As { expr, target } => {
                let source = self.get_scalar_type(expr)?;
                let converted = self.get_components(expr)?.into_iter().map(|x| scalar::convert(source, target, x));
                self.define_components(handle, converted.collect())
            }
            Expression::Bitcast { expr, .. } => {
                let result = reinterpret(
                    self.get_scalar_type(expr)?,
                    self.get_scalar_type(handle)?,
                    &self.get_components(expr)?,
                );
                self.define_components(handle, result)
            }
            Expression::Override(_) => Err(self.create_unsupported_error("overrides without a value")),
            Expression::CooperativeLoad { .. } | Expression::CooperativeMultiplyAdd { .. } => {
                Err(self.create_unsupported_error("cooperative matrices"))
            }
            _ => Err(self.create_unsupported_error("textures, samplers or ray tracing")),
        }
    }

    /// Binds `expression` to an `atom` that needs no variable.
    pub(super) fn bind_alias(&mut self, expression: Expr, atom: String) -> Result<()> {
        self.evaluated[expression.index()] = Some(Evaluated::Value(atom));
        Ok(())
    }

    fn evaluate_constant(&mut self, handle: Expr) -> Result<()> {
        let atom =
            self.program.intern_constant(&self.function.expressions, handle, self.get_type_resolution(handle))?;
        self.bind_alias(handle, atom)
    }

    fn evaluate_compose(&mut self, handle: Expr, parts: &[Expr]) -> Result<()> {
        let ty = self.get_type(handle);
        // naga inlines a constant table wherever it is indexed.
        if matches!(ty, TypeInner::Array { .. }) && self.evaluate_constant(handle).is_ok() {
            return Ok(());
        }
        if let TypeInner::Vector { .. } = ty {
            let components = parts.iter().map(|&part| self.get_components(part)).collect::<Result<Vec<_>>>()?;
            return self.define_components(handle, components.concat());
        }
        let parts = parts.iter().map(|&part| self.get_value(part)).collect::<Result<_>>()?;
        self.define(handle, &self.program.format_aggregate(ty, parts)?).map(drop)
    }

    fn evaluate_binary(&mut self, handle: Expr, op: BinaryOperator, left: Expr, right: Expr) -> Result<()> {
        let (syntax, scalar) = (self.program.syntax, scalar::get_compute_type(self.get_scalar_type(left)?));
        let (a, b) = (self.get_operand(left)?, self.get_operand(right)?);
        let result = match (op, self.get_type(left), self.get_type(right)) {
            (
                BinaryOperator::Multiply,
                &TypeInner::Matrix { rows, .. },
                TypeInner::Vector { .. } | TypeInner::Matrix { .. },
            ) => self.create_algebra(scalar).format_product(&a, rows as usize, &b),
            (BinaryOperator::Multiply, TypeInner::Vector { .. }, TypeInner::Matrix { .. }) => {
                self.create_algebra(scalar).format_product(&a, 1, &b)
            }
            _ => zip_components(&[a, b], |x| scalar::format_binary(syntax, op, scalar, x[0], x[1])),
        };
        self.define_computed(handle, result)
    }
}

/// The same bits as components of another type, which may be wider or narrower. Earlier components are lower bits.
fn reinterpret(from: Scalar, to: Scalar, components: &[String]) -> Vec<String> {
    let bits: Vec<_> = components.iter().map(|x| scalar::to_bits(from, x)).collect();
    let pieces: Vec<String> = if from.width > to.width {
        let shifts = (0..8 * from.width).step_by(8 * usize::from(to.width));
        bits.iter().flat_map(|x| shifts.clone().map(move |shift| format!("({x} >> {shift})"))).collect()
    } else if from.width < to.width {
        let shifted = |(i, x): (u8, &String)| {
            format!("{} << {}", scalar::format_cast(scalar::get_wrapping_type(to), x), 8 * from.width * i)
        };
        let join = |parts: &[String]| format!("({})", (0..).zip(parts).map(shifted).collect::<Vec<_>>().join(" | "));
        bits.chunks(usize::from(to.width / from.width)).map(join).collect()
    } else {
        bits
    };
    pieces.iter().map(|x| scalar::from_bits(to, x)).collect()
}
