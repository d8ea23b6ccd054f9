//! Checks the rules of the IR, so that a generator's bug is reported before a driver sees the kernel.
//!
//! - Every name is declared once in its scope, before it is used.
//! - Only variables are assigned, only writable bindings are written, and atomic bindings are accessed only atomically.
//! - A barrier, or a call that may contain one, is reached by all threads of the workgroup or by none.
//! - An accumulator has a declared combining function, is updated, and does not occur in its own terms.
//!
//! Types are left to naga. Of a template, only the names that it declares and the parameters that it reads are known.

use rustc_hash::FxHashMap;

use super::{
    Block, BufferElement, Callee, Declaration, Expression, FunctionDefinition, Intrinsic, Module, Statement, Type,
    WORKGROUP_FUNCTION, WORKGROUP_SIZE,
};

/// The error describes the first violation.
type Verified<T = ()> = Result<T, String>;

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

impl Module {
    pub fn verify(&self) -> Verified {
        let globals = self.collect_globals()?;
        require!(globals.contains_key(WORKGROUP_FUNCTION), "function `{WORKGROUP_FUNCTION}` is not declared");
        let mut verifier =
            Verifier { module: self, globals, locals: Vec::new(), scope_start: 0, is_divergent: false, loop_depth: 0 };
        for declaration in &self.declarations {
            match declaration {
                Declaration::Function(function) => {
                    verifier.verify_function(function).map_err(|error| format!("in `{}`: {error}", function.name))?;
                }
                Declaration::Template(text) => {
                    for suffix in text.split("params.").skip(1) {
                        verifier.verify_parameter(get_leading_identifier(suffix))?;
                    }
                }
                Declaration::WorkgroupArray { len, .. } => drop(verifier.verify_expression(len)?),
                Declaration::Binding { .. }
                | Declaration::Alias { .. }
                | Declaration::Constant { .. }
                | Declaration::Custom(_) => {}
            }
        }
        Ok(())
    }

    fn collect_globals(&self) -> Verified<FxHashMap<&str, Global>> {
        let mut entries = vec![(WORKGROUP_SIZE, Global::Constant)];
        for declaration in &self.declarations {
            match declaration {
                Declaration::Binding { name, element, is_writable } => {
                    let is_atomic = matches!(element, Type::Atomic(_));
                    entries.push((name, Global::Binding { is_writable: *is_writable, is_atomic }));
                }
                Declaration::WorkgroupArray { name, .. } => entries.push((name, Global::WorkgroupArray)),
                Declaration::Alias { name, .. } => entries.push((name, Global::Type)),
                Declaration::Constant { name, .. } => entries.push((name, Global::Constant)),
                Declaration::Function(function) => {
                    entries.push((&function.name, Global::Function { has_barrier: false }))
                }
                Declaration::Template(text) => entries.extend(find_template_globals(text)),
                Declaration::Custom(_) => {}
            }
        }
        let mut globals = FxHashMap::default();
        for (name, global) in entries {
            require!(globals.insert(name, global).is_none(), "`{name}` is declared twice");
        }
        Ok(globals)
    }
}

/// The functions and structs of a template. If one function has a barrier, all are assumed to.
fn find_template_globals(text: &str) -> Vec<(&str, Global)> {
    let has_barrier = text.contains("workgroupBarrier");
    let mut globals = Vec::new();
    for line in text.lines() {
        if let Some(suffix) = line.strip_prefix("fn ") {
            globals.push((get_leading_identifier(suffix), Global::Function { has_barrier }));
        } else if let Some(suffix) = line.strip_prefix("struct ") {
            globals.push((get_leading_identifier(suffix), Global::Type));
        }
    }
    globals
}

fn get_leading_identifier(text: &str) -> &str {
    &text[..text.find(|character: char| !character.is_alphanumeric() && character != '_').unwrap_or(text.len())]
}

#[derive(Clone, Copy, PartialEq)]
enum Global {
    Binding { is_writable: bool, is_atomic: bool },
    WorkgroupArray,
    Type,
    Constant,
    Function { has_barrier: bool },
}

#[derive(Clone, Copy, PartialEq)]
enum Local {
    /// A `let` or an argument, and whether all threads of a workgroup have the same value.
    Value {
        is_uniform: bool,
    },
    Variable,
    Accumulator {
        is_updated: bool,
    },
    /// An accumulator, while one of its terms is verified.
    Updating,
}

struct Verifier<'a> {
    module: &'a Module,
    globals: FxHashMap<&'a str, Global>,
    locals: Vec<(&'a str, Local)>,
    /// The index in `locals` at which the innermost scope starts.
    scope_start: usize,
    /// Whether only some threads of the workgroup may reach the current statement.
    is_divergent: bool,
    loop_depth: usize,
}

impl<'a> Verifier<'a> {
    fn verify_function(&mut self, function: &'a FunctionDefinition) -> Verified {
        // Any other function may be called under a condition.
        self.is_divergent = function.name != WORKGROUP_FUNCTION;
        for (name, _) in &function.arguments {
            self.declare_local(name, Local::Value { is_uniform: *name == "workgroup_index" })?;
        }
        self.verify_block(&function.body, true)?;
        self.locals.clear();
        Ok(())
    }

    /// Verifies a block that is entered under a condition that `is_uniform` or not. Returns whether it has a `return`.
    fn verify_block(&mut self, block: &'a Block, is_uniform: bool) -> Verified<bool> {
        let (outer_scope_start, was_divergent) = (self.scope_start, self.is_divergent);
        self.scope_start = self.locals.len();
        self.is_divergent |= !is_uniform;
        let mut may_return = false;
        for statement in block {
            may_return |= self.verify_statement(statement)?;
        }
        for (name, local) in self.locals.drain(self.scope_start..) {
            require!(local != Local::Accumulator { is_updated: false }, "accumulator `{name}` is never updated");
        }
        self.scope_start = outer_scope_start;
        // Threads reconverge after the block, unless some of them have returned.
        self.is_divergent = was_divergent || may_return && self.is_divergent;
        Ok(may_return)
    }

    /// A loop's trip count is assumed to depend on the thread.
    fn verify_loop_body(&mut self, body: &'a Block) -> Verified<bool> {
        self.loop_depth += 1;
        let may_return = self.verify_block(body, false)?;
        self.loop_depth -= 1;
        Ok(may_return)
    }

    /// Returns whether `statement` is or contains a `return`.
    fn verify_statement(&mut self, statement: &'a Statement) -> Verified<bool> {
        match statement {
            Statement::Let { name, value } => {
                let is_uniform = self.verify_expression(value)?;
                self.declare_local(name, Local::Value { is_uniform })?;
            }
            Statement::Var { name, value } => {
                self.verify_expression(value)?;
                self.declare_local(name, Local::Variable)?;
            }
            Statement::Assign { variable, value } => self.verify_assignment(variable, value)?,
            Statement::Accumulators(accumulators) => {
                for accumulator in accumulators {
                    self.verify_call(&accumulator.combine)?;
                    self.verify_expression(&accumulator.initial)?;
                    self.declare_local(&accumulator.name, Local::Accumulator { is_updated: false })?;
                }
            }
            Statement::Accumulate { accumulator, term } => {
                let index = self.find_accumulator(accumulator)?;
                self.locals[index].1 = Local::Updating;
                self.verify_expression(term)?;
                self.locals[index].1 = Local::Accumulator { is_updated: true };
            }
            Statement::Reset { accumulator, value } => {
                let index = self.find_accumulator(accumulator)?;
                self.verify_expression(value)?;
                self.locals[index].1 = Local::Accumulator { is_updated: true };
            }
            Statement::Scope(body) => return self.verify_block(body, true),
            Statement::If { condition, body } => {
                let is_uniform = self.verify_expression(condition)?;
                return self.verify_block(body, is_uniform);
            }
            Statement::For { counter, condition, step, body } => {
                self.verify_expression(condition)?;
                self.verify_assignment(counter, step)?;
                return self.verify_loop_body(body);
            }
            Statement::Loop(body) => return self.verify_loop_body(body),
            Statement::Break => require!(self.loop_depth > 0, "`break` is outside a loop"),
            Statement::Barrier => require!(!self.is_divergent, "a barrier is in thread-dependent control flow"),
            Statement::Store { element, value } | Statement::Atomic { element, value, .. } => {
                self.verify_access(element, true, matches!(statement, Statement::Atomic { .. }))?;
                self.verify_expression(value)?;
            }
            Statement::Call { callee, arguments } => {
                self.verify_callee(callee, arguments.len())?;
                self.verify_expressions(arguments)?;
            }
            Statement::Return(value) => {
                self.verify_expressions(value.as_slice())?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn declare_local(&mut self, name: &'a str, local: Local) -> Verified {
        require!(self.locals[self.scope_start..].iter().all(|entry| entry.0 != name), "`{name}` is declared twice");
        self.locals.push((name, local));
        Ok(())
    }

    fn find_local(&self, name: &str) -> Verified<usize> {
        self.locals.iter().rposition(|entry| entry.0 == name).ok_or_else(|| format!("`{name}` is not in scope"))
    }

    fn find_accumulator(&self, name: &str) -> Verified<usize> {
        let index = self.find_local(name)?;
        require!(matches!(self.locals[index].1, Local::Accumulator { .. }), "`{name}` is not an accumulator");
        Ok(index)
    }

    fn verify_assignment(&self, variable: &str, value: &Expression) -> Verified {
        require!(self.locals[self.find_local(variable)?].1 == Local::Variable, "`{variable}` is not a variable");
        self.verify_expression(value).map(drop)
    }

    /// Returns whether `expression` is known to have the same value in all threads of a workgroup.
    fn verify_expression(&self, expression: &Expression) -> Verified<bool> {
        match expression {
            Expression::Bool(_) | Expression::Integer(_) | Expression::U32(_) | Expression::Mask(_) => Ok(true),
            Expression::Name(name) => self.verify_name(name),
            Expression::Parameter(name) => self.verify_parameter(name).map(|()| true),
            Expression::LogicalNot(operand) | Expression::BitwiseNot(operand) | Expression::Component(operand, _) => {
                self.verify_expression(operand)
            }
            Expression::Binary(_, operands) => self.verify_expressions(&operands[..]),
            Expression::Construct(result, arguments) => {
                if let Type::Named(name) = result {
                    require!(self.globals.get(name.as_str()) == Some(&Global::Type), "type `{name}` is not declared");
                }
                self.verify_expressions(arguments)
            }
            Expression::Load(element) => self.verify_access(element, false, false).map(|()| false),
            Expression::AtomicLoad(element) => self.verify_access(element, false, true).map(|()| false),
            Expression::CompareExchange(element, values) => {
                self.verify_access(element, true, true)?;
                self.verify_expressions(&values[..]).map(|_| false)
            }
            Expression::Call(callee, arguments) => {
                self.verify_callee(callee, arguments.len())?;
                let is_pure = matches!(callee, Callee::Intrinsic(Intrinsic::Min | Intrinsic::Select));
                Ok(self.verify_expressions(arguments)? && is_pure)
            }
            Expression::Apply { arguments, .. } => {
                arguments.iter().try_fold(true, |is_uniform, name| Ok(self.verify_name(name)? && is_uniform))
            }
        }
    }

    fn verify_expressions(&self, expressions: &[Expression]) -> Verified<bool> {
        expressions
            .iter()
            .try_fold(true, |is_uniform, expression| Ok(self.verify_expression(expression)? && is_uniform))
    }

    /// Returns whether the value of `name` is uniform.
    fn verify_name(&self, name: &str) -> Verified<bool> {
        if self.globals.get(name) == Some(&Global::Constant) {
            return Ok(true);
        }
        let local = self.locals[self.find_local(name)?].1;
        require!(local != Local::Updating, "accumulator `{name}` occurs in its own term");
        Ok(local == Local::Value { is_uniform: true })
    }

    fn verify_parameter(&self, name: &str) -> Verified {
        require!(
            self.module.parameters.iter().any(|parameter| parameter.0 == name),
            "parameter `{name}` is not declared"
        );
        Ok(())
    }

    fn verify_access(&self, element: &BufferElement, is_write: bool, is_atomic_access: bool) -> Verified {
        let name = element.binding.as_str();
        let Some(&Global::Binding { is_writable, is_atomic }) = self.globals.get(name) else {
            return Err(format!("binding `{name}` is not declared"));
        };
        require!(is_writable || !is_write, "binding `{name}` is read-only");
        require!(is_atomic == is_atomic_access, "binding `{name}` and its access differ in atomicity");
        self.verify_expression(&element.index).map(drop)
    }

    fn verify_callee(&self, callee: &Callee, argument_count: usize) -> Verified {
        let Callee::Intrinsic(intrinsic) = callee else { return self.verify_call(&callee.to_string()) };
        let expected = intrinsic.argument_count();
        require!(argument_count == expected, "`{intrinsic}` has {argument_count} arguments, expected {expected}");
        match intrinsic {
            Intrinsic::SubwordLoad { .. } | Intrinsic::SubwordStore { .. } => self.verify_call(&intrinsic.to_string()),
            Intrinsic::Min | Intrinsic::Select | Intrinsic::DivideVec4 | Intrinsic::SqrtVec4 => Ok(()),
        }
    }

    fn verify_call(&self, name: &str) -> Verified {
        let Some(&Global::Function { has_barrier }) = self.globals.get(name) else {
            return Err(format!("function `{name}` is not declared"));
        };
        require!(!has_barrier || !self.is_divergent, "`{name}` has a barrier and is in thread-dependent control flow");
        Ok(())
    }
}
