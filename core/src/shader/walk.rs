//! Traversal of a module's functions and statements.

use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{Block, Function, Module, Span, Statement};

/// Every function, each after its callees, with the entry point last.
pub(super) fn iter_functions<'a>(
    module: &'a Module,
    info: &'a ModuleInfo,
) -> impl Iterator<Item = (&'a Function, &'a FunctionInfo)> {
    let called = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    called.chain([(&module.entry_points[0].function, info.get_entry_point(0))])
}

/// Visits every statement in `block` recursively.
pub(super) fn visit_statements<'a>(block: &'a Block, visit: &mut dyn FnMut(&'a Statement, Span)) {
    for (statement, span) in block.span_iter() {
        visit(statement, *span);
        match statement {
            Statement::Block(inner) => visit_statements(inner, visit),
            Statement::If { accept: first, reject: second, .. }
            | Statement::Loop { body: first, continuing: second, .. } => {
                visit_statements(first, visit);
                visit_statements(second, visit);
            }
            Statement::Switch { cases, .. } => cases.iter().for_each(|case| visit_statements(&case.body, visit)),
            _ => {}
        }
    }
}

/// As [`visit_statements`], with mutable access. It stops at the first error.
pub(super) fn visit_statements_mut<E>(
    block: &mut Block,
    visit: &mut dyn FnMut(&mut Statement, Span) -> Result<(), E>,
) -> Result<(), E> {
    for (statement, span) in block.span_iter_mut() {
        visit(statement, span.map_or(Span::UNDEFINED, |span| *span))?;
        match statement {
            Statement::Block(inner) => visit_statements_mut(inner, visit)?,
            Statement::If { accept: first, reject: second, .. }
            | Statement::Loop { body: first, continuing: second, .. } => {
                visit_statements_mut(first, visit)?;
                visit_statements_mut(second, visit)?;
            }
            Statement::Switch { cases, .. } => {
                cases.iter_mut().try_for_each(|case| visit_statements_mut(&mut case.body, visit))?;
            }
            _ => {}
        }
    }
    Ok(())
}
