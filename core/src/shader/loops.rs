//! Detects loops that are guaranteed to terminate.
//!
//! Some compilers assume that every loop terminates, and remove the bounds checks that only an infinite loop would
//! need. Backends block that assumption for all other loops.

use naga::{BinaryOperator, Block, Expression, Function, Literal, Module, Statement};

use super::{Shader, walk};

impl Shader {
    /// Whether the shader has a loop that is not [counted](is_counted_loop).
    pub fn has_uncounted_loop(&self) -> bool {
        walk::iter_functions(&self.module, &self.info).any(|(function, _)| {
            naga::proc::any_statement(&function.body, &mut |statement| {
                matches!(statement, Statement::Loop { body, continuing, .. } if !is_counted_loop(&self.module, function, body, continuing))
            })
        })
    }
}

/// Whether a loop of `function` has the form `for (; i < n; i += step)`, with no other write to `i`, and a step that is
/// 1, or a constant that cannot overflow from below a constant `n`. Such a loop ends.
pub fn is_counted_loop(module: &Module, function: &Function, body: &Block, continuing: &Block) -> bool {
    let expressions = &function.expressions;
    let is_effect = |statement: &&Statement| !matches!(statement, Statement::Emit(_));
    let (Some(Statement::If { condition, reject, .. }), &[&Statement::Store { pointer: counter, value }]) =
        (body.iter().find(is_effect), &continuing.iter().filter(is_effect).collect::<Vec<_>>()[..])
    else {
        return false;
    };
    let is_counter = |pointer| expressions[pointer] == expressions[counter];
    // The right operand of `operator`, if the left one is the counter, as loaded in `block`.
    let find_operand = |expression, operator, block: &Block| {
        let Expression::Binary { op, left, right } = expressions[expression] else { return None };
        let is_emitted = |statement: &Statement| matches!(statement, Statement::Emit(range) if range.clone().any(|emitted| emitted == left));
        let loads_counter = matches!(expressions[left], Expression::Load { pointer } if is_counter(pointer));
        (op == operator && loads_counter && block.iter().any(is_emitted)).then(|| &expressions[right])
    };
    let bound = find_operand(*condition, BinaryOperator::Less, body);
    let step = find_operand(value, BinaryOperator::Add, continuing);
    let mut writes_counter = |statement: &Statement| match statement {
        Statement::Store { pointer, .. } => is_counter(*pointer),
        Statement::Call { arguments, .. } => arguments.iter().copied().any(is_counter),
        _ => false,
    };
    matches!(expressions[counter], Expression::LocalVariable(_))
        && matches!(reject[..], [Statement::Break])
        && bound.zip(step).is_some_and(|(bound, step)| reaches_bound(module, bound, step))
        && !naga::proc::any_statement(body, &mut writes_counter)
}

fn reaches_bound(module: &Module, bound: &Expression, step: &Expression) -> bool {
    match (get_integer(module, bound), get_integer(module, step)) {
        (_, Some(1)) => true,
        (Some(bound), Some(step @ 1..)) => bound + step <= i32::MAX.into(),
        _ => false,
    }
}

fn get_integer(module: &Module, expression: &Expression) -> Option<i64> {
    match *expression {
        Expression::Constant(constant) => {
            get_integer(module, &module.global_expressions[module.constants[constant].init])
        }
        Expression::Literal(Literal::I32(value)) => Some(value.into()),
        Expression::Literal(Literal::U32(value)) => Some(value.into()),
        _ => None,
    }
}
