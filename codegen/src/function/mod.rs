//! The writer of one function.

/// Writes one indented line.
macro_rules! line {
    ($writer:expr, $($format:tt)+) => {{
        let text = format!($($format)+);
        $writer.write_line(&text)
    }};
}

mod builtin;
mod control;
mod expression;
mod kernel;
mod linear;
mod memory;
mod predication;
mod statement;
mod subgroup;

use naga::proc::TypeResolution;
use naga::valid::FunctionInfo;
use naga::{Expression, Function, GlobalVariable, Handle, Module, Scalar, Span, TypeInner};
use triga_core::{Error, Result, error};

use crate::analysis::{Divergence, Unrolling, uses_lanes};
use crate::constant::format_zero_initializer;
use crate::program::{Program, format_identifier};
use crate::scalar;
use crate::types::{COMPONENTS, format_braces};
use control::StatementContext;
use memory::Lvalue;
use predication::CALL_PREDICATE;

type Expr = Handle<Expression>;

/// The result of evaluating an expression.
#[derive(Clone)]
enum Evaluated {
    /// An immutable C atom.
    Value(String),
    /// A pointer, represented by the lvalue that it points to.
    Lvalue(Lvalue),
}

pub struct Writer<'a, 'p> {
    program: &'p mut Program<'a>,
    module: &'a Module,
    function: &'a Function,
    info: &'a FunctionInfo,
    /// The expressions that are in scope.
    evaluated: Vec<Option<Evaluated>>,
    unrolling: Unrolling<'a>,
    /// Present if the function has subgroup operations.
    divergence: Option<Divergence<'a>>,
    enclosing: StatementContext,
    /// The source span being translated, for errors.
    span: Span,
    /// How many temporaries and labels have been named.
    name_count: usize,
    depth: usize,
    body: String,
}

impl<'a, 'p> Writer<'a, 'p> {
    pub fn new(program: &'p mut Program<'a>, function: &'a Function, info: &'a FunctionInfo, is_kernel: bool) -> Self {
        let module = &program.shader.module;
        let has_lanes = function.body.iter().any(|statement| uses_lanes(statement, &program.summaries));
        Self {
            module,
            function,
            info,
            evaluated: vec![None; function.expressions.len()],
            unrolling: Unrolling::new(module, function, info, &program.summaries),
            divergence: has_lanes.then(|| Divergence::new(module, function, is_kernel)),
            enclosing: StatementContext::default(),
            span: Span::UNDEFINED,
            name_count: 0,
            depth: 1,
            body: String::new(),
            program,
        }
    }

    /// The definition of a function other than the kernel.
    pub fn write_function(mut self, handle: Handle<Function>) -> Result<String> {
        self.span = self.module.functions.get_span(handle);
        self.write_definition(handle).map_err(|error| self.program.add_source_location(error, self.span))
    }

    fn write_definition(&mut self, handle: Handle<Function>) -> Result<String> {
        let mut parameters = Vec::new();
        for (position, argument) in self.function.arguments.iter().enumerate() {
            parameters.push(format!(
                "{} {}",
                self.program.types.declare_type_by_handle(argument.ty)?,
                self.format_argument_name(position)
            ));
        }
        for global in self.program.iter_used_globals(self.info) {
            parameters.push(format!(
                "{} {}",
                self.declare_global_type(global)?,
                self.program.format_global_name(global)
            ));
            if self.program.variables_with_length.contains(&global) {
                parameters.push(format!("u64 {}", self.program.format_length_name(global)));
            }
        }
        if self.divergence.is_some() {
            parameters.push("u32 lanes".into());
        }
        let predicate =
            self.program.needs_predication(&self.program.summaries[handle.index()]).then_some(CALL_PREDICATE);
        parameters.extend(predicate.map(|name| format!("bool {name}")));
        let result = match &self.function.result {
            Some(result) => self.program.types.declare_type_by_handle(result.ty)?,
            None => "void".into(),
        };
        let (qualifiers, name) = (self.program.syntax.function, self.program.format_function_name(handle));
        self.write_variables_and_body(predicate)?;
        Ok(format!("\n{qualifiers} {result} {name}({}) {{\n{}}}\n", parameters.join(", "), self.body))
    }

    /// `predicate` says whether the body takes effect, if it is [predicated](predication).
    fn write_variables_and_body(&mut self, predicate: Option<&str>) -> Result<()> {
        let function = self.function;
        for (handle, local) in function.local_variables.iter() {
            self.span = function.local_variables.get_span(handle);
            let value = match local.init {
                Some(init) => self.program.format_initializer(&function.expressions, init)?,
                None => format_zero_initializer(&self.module.types[local.ty].inner),
            };
            let ty = self.program.types.declare_type_by_handle(local.ty)?;
            line!(self, "{ty} {} = {value};", format_identifier("v", handle.index(), &local.name));
        }
        for (handle, _) in function.expressions.iter().filter(|(_, expression)| expression.needs_pre_emit()) {
            self.evaluate(handle)?;
        }
        self.write_function_body(predicate)
    }

    fn declare_global_type(&mut self, global: Handle<GlobalVariable>) -> Result<String> {
        self.span = self.module.global_variables.get_span(global);
        self.program.declare_global_type(global)
    }

    fn format_argument_name(&self, position: usize) -> String {
        format_identifier("a", position, &self.function.arguments[position].name)
    }

    fn write_line(&mut self, text: &str) {
        self.body.extend(std::iter::repeat_n("    ", self.depth).chain([text, "\n"]));
    }

    /// Writes a line that ends in `{`, and indents.
    fn open_block(&mut self, text: &str) {
        self.write_line(format!("{text} {{").trim_start());
        self.depth += 1;
    }

    fn close_block(&mut self) {
        self.depth -= 1;
        self.write_line("}");
    }

    fn generate_name(&mut self, kind: &str) -> String {
        self.name_count += 1;
        format!("{kind}{}", self.name_count)
    }

    /// Declares a temporary for a scalar `value` that is used more than once, and returns its name.
    fn declare_temporary(&mut self, scalar: Scalar, value: &str) -> String {
        let name = self.generate_name("t");
        line!(self, "{} {name} = {value};", scalar::get_name(scalar));
        name
    }

    fn create_unsupported_error(&self, feature: &str) -> Error {
        error!(Unsupported, "{} has no {feature}", self.program.syntax.name)
    }

    fn get_type_resolution(&self, expression: Expr) -> &'a TypeResolution {
        &self.info[expression].ty
    }

    fn get_type(&self, expression: Expr) -> &'a TypeInner {
        self.get_type_resolution(expression).inner_with(&self.module.types)
    }

    /// The type of the components of a scalar, vector or matrix.
    fn get_scalar_type(&self, expression: Expr) -> Result<Scalar> {
        self.get_type(expression).scalar().ok_or_else(|| self.create_unsupported_error("arithmetic on this type"))
    }

    fn lookup(&self, expression: Expr) -> Result<&Evaluated> {
        self.evaluated[expression.index()]
            .as_ref()
            .ok_or_else(|| error!(Compile, "a `continue` skips the declaration of a value that `continuing` uses"))
    }

    fn get_value(&self, expression: Expr) -> Result<String> {
        match self.lookup(expression)? {
            Evaluated::Value(value) => Ok(value.clone()),
            Evaluated::Lvalue(lvalue) => lvalue.format_address(),
        }
    }

    /// The stored components of a scalar, of a vector, or of a matrix by columns.
    fn get_components(&self, expression: Expr) -> Result<Vec<String>> {
        let value = self.get_value(expression)?;
        let get_vector_components =
            |vector: &str, size| COMPONENTS[..size as usize].iter().map(|c| format!("{vector}.{c}")).collect();
        Ok(match *self.get_type(expression) {
            TypeInner::Vector { size, .. } => get_vector_components(&value, size),
            ref matrix @ TypeInner::Matrix { columns, rows, .. } => {
                let elements = self.program.types.get_elements(matrix)?;
                let column = |index: u8| -> Vec<_> {
                    get_vector_components(&elements.format_element(&value, &index.to_string()), rows)
                };
                (0..columns as u8).flat_map(column).collect()
            }
            _ => vec![value],
        })
    }

    /// The components, in the type that they are computed in.
    fn get_operand(&self, expression: Expr) -> Result<Vec<String>> {
        let scalar = self.get_scalar_type(expression)?;
        Ok(self.get_components(expression)?.into_iter().map(|x| scalar::widen(scalar, x)).collect())
    }

    /// Declares the variable that holds an expression's value, and returns its name.
    fn define(&mut self, expression: Expr, initializer: &str) -> Result<String> {
        let name =
            format_identifier("e", expression.index(), &self.function.named_expressions.get(&expression).cloned());
        let ty = self.program.types.declare_type(self.get_type_resolution(expression))?;
        line!(self, "{ty} {name} = {};", strip_parentheses(initializer));
        self.evaluated[expression.index()] = Some(Evaluated::Value(name.clone()));
        Ok(name)
    }

    /// The reverse of [`get_components`](Self::get_components).
    fn define_components(&mut self, expression: Expr, components: Vec<String>) -> Result<()> {
        let initializer = self.format_from_components(self.get_type(expression), components)?;
        self.define(expression, &initializer).map(drop)
    }

    /// The reverse of [`get_operand`](Self::get_operand).
    fn define_computed(&mut self, expression: Expr, components: Vec<String>) -> Result<()> {
        let scalar = self.get_scalar_type(expression)?;
        self.define_components(expression, components.into_iter().map(|x| scalar::narrow(scalar, x)).collect())
    }

    /// The initializer of a scalar, vector or matrix with these stored components.
    fn format_from_components(&self, ty: &TypeInner, components: Vec<String>) -> Result<String> {
        let vector = |components: &[String]| format_braces(components.iter().map(|x| strip_parentheses(x).into()));
        Ok(match *ty {
            TypeInner::Vector { .. } => vector(&components),
            TypeInner::Matrix { rows, .. } => {
                self.program.types.get_elements(ty)?.format_initializer(components.chunks(rows as usize).map(vector))
            }
            _ => components.concat(),
        })
    }
}

/// Strips the outer parentheses of `atom`, for use as a whole expression.
fn strip_parentheses(atom: &str) -> &str {
    let Some(inside) = atom.strip_circumfix('(', ')') else { return atom };
    let mut depths = inside.bytes().scan(0, |depth, byte| {
        *depth += i32::from(byte == b'(') - i32::from(byte == b')');
        Some(*depth)
    });
    if depths.all(|depth| depth >= 0) { inside } else { atom }
}

/// Applies an operation to the matching components of its operands. A scalar operand is broadcast.
fn zip_components(operands: &[Vec<String>], mut operation: impl FnMut(&[&str]) -> String) -> Vec<String> {
    let count = operands.iter().map(Vec::len).max().unwrap_or(0);
    (0..count).map(|i| operation(&operands.iter().map(|x| x[i % x.len()].as_str()).collect::<Vec<_>>())).collect()
}
