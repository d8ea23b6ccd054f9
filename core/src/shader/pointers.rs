//! Parameters that point to a buffer or to workgroup memory, which naga parses and then rejects.
//!
//! A function with such parameters is specialized for each set of variables that it is called with, and the copy
//! references the variables directly.

use naga::{AddressSpace, Arena, Expression, Function, GlobalVariable, Handle, Module, Span, Statement, TypeInner};
use rustc_hash::FxHashMap;

use super::diagnostic::Diagnostic;
use super::{sizes, walk};
use crate::ErrorKind;

/// For each parameter of a function, the global variable that replaces it, if any.
type Targets = Vec<Option<Handle<GlobalVariable>>>;

struct Specializer<'a> {
    module: &'a Module,
    copies: Arena<Function>,
    cache: FxHashMap<(Handle<Function>, Targets), Handle<Function>>,
    operations: u64,
}

pub(super) fn specialize(module: &mut Module) -> Result<(), Diagnostic> {
    let parameters = module.functions.iter().flat_map(|(_, function)| &function.arguments);
    if !parameters.map(|parameter| &module.types[parameter.ty].inner).any(is_shared_pointer) {
        return Ok(());
    }
    let mut entry_points = std::mem::take(&mut module.entry_points);
    let mut specializer = Specializer { module, copies: Arena::new(), cache: FxHashMap::default(), operations: 0 };
    entry_points.iter_mut().try_for_each(|entry_point| specializer.redirect_calls(&mut entry_point.function))?;
    module.functions = specializer.copies;
    module.entry_points = entry_points;
    Ok(())
}

fn is_shared_pointer(ty: &TypeInner) -> bool {
    !matches!(ty.pointer_space(), None | Some(AddressSpace::Function | AddressSpace::Private))
}

/// The global variable that replaces `parameter` in a call, if any.
fn find_target(
    parameter: &TypeInner,
    argument: &Expression,
    call: Span,
) -> Result<Option<Handle<GlobalVariable>>, Diagnostic> {
    match *argument {
        _ if !is_shared_pointer(parameter) => Ok(None),
        Expression::GlobalVariable(variable) => Ok(Some(variable)),
        _ => {
            let message = "a pointer to part of a buffer or of a workgroup variable cannot be passed to a function";
            Err(Diagnostic::new(ErrorKind::Unsupported, message).at(call, "pass the whole variable, and an index"))
        }
    }
}

/// Removes the parameters or arguments that global variables have replaced.
fn drop_replaced<T>(list: &mut Vec<T>, targets: &Targets) {
    let mut targets = targets.iter();
    list.retain(|_| !matches!(targets.next(), Some(Some(_))));
}

impl Specializer<'_> {
    fn redirect_calls(&mut self, caller: &mut Function) -> Result<(), Diagnostic> {
        let expressions = &mut caller.expressions;
        walk::visit_statements_mut(&mut caller.body, &mut |statement, span| {
            let Statement::Call { function, arguments, result } = statement else { return Ok(()) };
            let parameters = &self.module.functions[*function].arguments;
            if arguments.len() != parameters.len() {
                let message = format!("the function takes {} arguments, not {}", parameters.len(), arguments.len());
                return Err(Diagnostic::new(ErrorKind::Compile, message).at(span, ""));
            }
            let pairs = parameters.iter().zip(&*arguments);
            let targets = pairs.map(|(parameter, &argument)| {
                find_target(&self.module.types[parameter.ty].inner, &expressions[argument], span)
            });
            let targets = targets.collect::<Result<_, _>>()?;
            drop_replaced(arguments, &targets);
            *function = self.get_specialization(*function, targets, span)?;
            if let Some(result) = *result {
                expressions[result] = Expression::CallResult(*function);
            }
            Ok(())
        })
    }

    /// The copy of `original` for `targets`. It is appended after its callees, as naga requires.
    fn get_specialization(
        &mut self,
        original: Handle<Function>,
        targets: Targets,
        call: Span,
    ) -> Result<Handle<Function>, Diagnostic> {
        if let Some(&copy) = self.cache.get(&(original, targets.clone())) {
            return Ok(copy);
        }
        let mut function = self.module.functions[original].clone();
        self.operations += sizes::count_operations(&function);
        sizes::check_operations(self.operations, call)?;
        drop_replaced(&mut function.arguments, &targets);
        for (_, expression) in function.expressions.iter_mut() {
            if let Expression::FunctionArgument(position) = *expression {
                let replaced_before = targets[..position as usize].iter().flatten().count() as u32;
                let argument = Expression::FunctionArgument(position - replaced_before);
                *expression = targets[position as usize].map_or(argument, Expression::GlobalVariable);
            }
        }
        self.redirect_calls(&mut function)?;
        let copy = self.copies.append(function, self.module.functions.get_span(original));
        self.cache.insert((original, targets), copy);
        Ok(copy)
    }
}
