//! The alias analysis of the WGSL specification, which naga omits.
//!
//! A call must not access one variable by two names if it writes through either. Some backends pass a pointer as a copy
//! that is stored back, so results would differ between devices.

use naga::{Expression, Function, GlobalVariable, Handle, LocalVariable, Module, Span, Statement};
use rustc_hash::{FxHashMap, FxHashSet};

use super::diagnostic::Diagnostic;
use super::walk;
use crate::ErrorKind;

/// The variable or parameter that a pointer is derived from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Root {
    Global(Handle<GlobalVariable>),
    Local(Handle<LocalVariable>),
    Parameter(u32),
}

#[derive(Clone, Copy)]
struct Access {
    is_write: bool,
    span: Span,
}

/// For each root that a function or its callees access, one such access: a write, if there is one.
type Accesses = FxHashMap<Root, Access>;

/// Checks every call in a module that has not been validated yet.
pub(super) fn check(module: &Module) -> Result<(), Diagnostic> {
    // The front end orders each function after its callees.
    let entry_points = module.entry_points.iter().map(|entry_point| &entry_point.function);
    let functions: Vec<_> = module.functions.iter().map(|(_, function)| function).chain(entry_points).collect();
    let mut passed_roots = FxHashSet::default();
    for function in &functions {
        walk::visit_statements(&function.body, &mut |statement, _| {
            if let Statement::Call { arguments, .. } = statement {
                passed_roots.extend(arguments.iter().filter_map(|&argument| find_root(module, function, argument)));
            }
        });
    }
    if passed_roots.is_empty() {
        return Ok(());
    }
    let mut summaries = Vec::new();
    for function in functions {
        let mut accesses = check_function(module, function, &summaries)?;
        accesses.retain(|root, _| matches!(root, Root::Parameter(_)) || passed_roots.contains(root));
        accesses.retain(|root, _| !matches!(root, Root::Local(_)));
        summaries.push(accesses);
    }
    Ok(())
}

/// The root of `expression`, if that is a pointer.
fn find_root(module: &Module, function: &Function, mut expression: Handle<Expression>) -> Option<Root> {
    loop {
        match function.expressions[expression] {
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => expression = base,
            Expression::GlobalVariable(variable) => return Some(Root::Global(variable)),
            Expression::LocalVariable(variable) => return Some(Root::Local(variable)),
            Expression::FunctionArgument(index) => {
                let space = module.types[function.arguments[index as usize].ty].inner.pointer_space();
                return space.map(|_| Root::Parameter(index));
            }
            _ => return None,
        }
    }
}

fn record_access(accesses: &mut Accesses, root: Root, access: Access) {
    let recorded = accesses.entry(root).or_insert(access);
    if access.is_write && !recorded.is_write {
        *recorded = access;
    }
}

fn check_function(module: &Module, function: &Function, summaries: &[Accesses]) -> Result<Accesses, Diagnostic> {
    let (mut direct_accesses, mut calls) = (Vec::new(), Vec::new());
    for (handle, expression) in function.expressions.iter() {
        if let Expression::Load { pointer } = *expression {
            direct_accesses.push((pointer, Access { is_write: false, span: function.expressions.get_span(handle) }));
        }
    }
    walk::visit_statements(&function.body, &mut |statement, span| match *statement {
        Statement::Store { pointer, .. } | Statement::Atomic { pointer, .. } => {
            direct_accesses.push((pointer, Access { is_write: true, span }));
        }
        Statement::WorkGroupUniformLoad { pointer, .. } => {
            direct_accesses.push((pointer, Access { is_write: false, span }));
        }
        Statement::Call { function: callee, ref arguments, .. } => calls.push((callee, arguments, span)),
        _ => {}
    });

    let (mut accesses, mut merged_callees) = (Accesses::default(), FxHashSet::default());
    for (pointer, access) in direct_accesses {
        if let Some(root) = find_root(module, function, pointer) {
            record_access(&mut accesses, root, access);
        }
    }
    for (callee, arguments, call) in calls {
        let summary = &summaries[callee.index()];
        // For each root among the preceding arguments, the callee's access through that argument.
        let mut passed = FxHashMap::<Root, Option<Access>>::default();
        for (&argument, index) in arguments.iter().zip(0..) {
            let Some(root) = find_root(module, function, argument) else { continue };
            let access = summary.get(&Root::Parameter(index)).copied();
            let by_argument = passed.insert(root, access).map(|other| ("through two arguments", [other, access]));
            let by_name = summary.get(&root).filter(|_| matches!(root, Root::Global(_)) && access.is_some());
            let by_name = by_name.map(|&other| ("through an argument and by its name", [Some(other), access]));
            for (routes, pair) in by_argument.into_iter().chain(by_name) {
                if pair.iter().flatten().any(|access| access.is_write) {
                    let callee = module.functions[callee].name.as_deref().unwrap_or_default();
                    let variable = get_root_name(module, function, root);
                    let message = format!("aliased pointers: `{callee}` reaches `{variable}` {routes}, and writes it");
                    return Err(describe_conflict(message, call, pair));
                }
            }
            if let Some(access) = access {
                record_access(&mut accesses, root, access);
            }
        }
        if merged_callees.insert(callee) {
            for (&root, &access) in summary.iter().filter(|(root, _)| matches!(root, Root::Global(_))) {
                record_access(&mut accesses, root, access);
            }
        }
    }
    Ok(accesses)
}

fn get_root_name<'a>(module: &'a Module, function: &'a Function, root: Root) -> &'a str {
    let name = match root {
        Root::Global(variable) => &module.global_variables[variable].name,
        Root::Local(variable) => &function.local_variables[variable].name,
        Root::Parameter(index) => &function.arguments[index as usize].name,
    };
    name.as_deref().unwrap_or_default()
}

fn describe_conflict(message: String, call: Span, accesses: [Option<Access>; 2]) -> Diagnostic {
    let diagnostic = Diagnostic::new(ErrorKind::Compile, message).at(call, "in this call");
    let add_label = |diagnostic: Diagnostic, access: Access| {
        diagnostic.at(access.span, if access.is_write { "written here" } else { "read here" })
    };
    accesses.into_iter().flatten().fold(diagnostic, add_label).note("pass a copy, or pass one pointer and indices")
}
