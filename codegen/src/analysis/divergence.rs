//! Divergence analysis: finds where the lanes of a subgroup may take different branches.
//!
//! A subgroup operation involves the lanes that reach it together, and CUDA needs their mask: `__activemask()` can omit
//! lanes that are merely delayed. So the writer maintains the mask, with a ballot wherever lanes may diverge. This
//! analysis finds uniform control flow, which needs no ballot and keeps the mask constant.

use std::ops::{BitAnd, BitOr};

use naga::{
    AddressSpace, Binding, BuiltIn, CollectiveOperation, Expression, Function, GatherMode, Handle, Module, Statement,
    StorageAccess,
};

use super::{find_root_variable, for_each_statement, get_child_blocks, get_operands};

/// The maximum number of fixed-point iterations, after which all local variables are assumed to vary.
const MAX_ITERATIONS: usize = 16;

/// A set of ways to leave a statement early.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Jumps(u8);

impl Jumps {
    pub const NONE: Self = Self(0);
    pub const BREAK: Self = Self(1);
    pub const CONTINUE: Self = Self(2);
    pub const RETURN: Self = Self(4);

    /// The jumps that leave a statement.
    pub fn from_statement(statement: &Statement) -> Self {
        match statement {
            Statement::Break => Self::BREAK,
            Statement::Continue => Self::CONTINUE,
            Statement::Return { .. } => Self::RETURN,
            _ => Self::collect_nested(statement, Self::from_statement).filter_escaping(statement),
        }
    }

    pub fn any(self) -> bool {
        self != Self::NONE
    }

    /// The subset of these jumps, made inside `statement`, that target an enclosing statement.
    pub fn filter_escaping(self, statement: &Statement) -> Self {
        match statement {
            Statement::Loop { .. } => self & Self::RETURN,
            Statement::Switch { .. } => self & (Self::CONTINUE | Self::RETURN),
            _ => self,
        }
    }

    fn collect_nested(statement: &Statement, jumps: impl FnMut(&Statement) -> Self) -> Self {
        get_child_blocks(statement).into_iter().flatten().map(jumps).fold(Self::NONE, Self::bitor)
    }
}

impl BitOr for Jumps {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Jumps {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

pub struct Divergence<'a> {
    function: &'a Function,
    /// For each expression, whether it may differ between the lanes that compute it together. A pointer counts as
    /// varying if what it points to does.
    expressions: Vec<bool>,
    locals: Vec<bool>,
}

impl<'a> Divergence<'a> {
    pub fn new(module: &Module, function: &'a Function, is_kernel: bool) -> Self {
        let expressions = function.expressions.iter().map(|(_, expression)| match *expression {
            Expression::FunctionArgument(position) => {
                use BuiltIn::*;
                let binding = &function.arguments[position as usize].binding;
                let uniform_built_ins = [WorkGroupId, NumWorkGroups, SubgroupId, NumSubgroups, SubgroupSize];
                !(is_kernel
                    && matches!(binding, Some(Binding::BuiltIn(builtin)) if uniform_built_ins.contains(builtin)))
            }
            Expression::GlobalVariable(global) => {
                let space = module.global_variables[global].space;
                space == AddressSpace::Private || space.access().contains(StorageAccess::STORE)
            }
            Expression::CallResult(_)
            | Expression::AtomicResult { .. }
            | Expression::SubgroupOperationResult { .. } => true,
            _ => false,
        });
        let mut this =
            Self { function, expressions: expressions.collect(), locals: vec![false; function.local_variables.len()] };
        for_each_statement(&function.body, |statement| {
            if let Statement::SubgroupCollectiveOperation {
                collective_op: CollectiveOperation::Reduce, result, ..
            }
            | Statement::SubgroupGather {
                mode: GatherMode::BroadcastFirst | GatherMode::Broadcast(_),
                result,
                ..
            } = *statement
            {
                this.expressions[result.index()] = false;
            }
        });
        for _ in 0..MAX_ITERATIONS {
            this.propagate_through_expressions();
            let before = this.locals.clone();
            function.body.iter().for_each(|statement| this.propagate_through_statement(statement, false));
            if this.locals == before {
                return this;
            }
        }
        this.locals.fill(true);
        this.propagate_through_expressions();
        this
    }

    pub fn is_varying(&self, expression: Handle<Expression>) -> bool {
        self.expressions[expression.index()]
    }

    /// Whether some lanes may jump out of the body of this loop or switch while others stay in it.
    pub fn has_divergent_jump(&self, statement: &Statement) -> bool {
        let has_divergent_exit =
            matches!(*statement, Statement::Loop { break_if: Some(condition), .. } if self.is_varying(condition));
        has_divergent_exit || Jumps::collect_nested(statement, |inner| self.find_divergent_jumps(inner)).any()
    }

    /// Whether some lanes may return while others continue.
    pub fn has_divergent_return(&self) -> bool {
        self.function.body.iter().any(|statement| self.find_divergent_jumps(statement).any())
    }

    /// The jumps out of a statement that only some of the lanes that enter it may take.
    fn find_divergent_jumps(&self, statement: &Statement) -> Jumps {
        let is_divergent = match statement {
            Statement::Loop { .. } | Statement::Switch { .. } => {
                self.is_divergent_branch(statement) || self.has_divergent_jump(statement)
            }
            _ if self.is_divergent_branch(statement) => true,
            _ => return Jumps::collect_nested(statement, |inner| self.find_divergent_jumps(inner)),
        };
        if is_divergent { Jumps::from_statement(statement) } else { Jumps::NONE }
    }

    fn is_divergent_branch(&self, statement: &Statement) -> bool {
        matches!(*statement, Statement::If { condition: operand, .. } | Statement::Switch { selector: operand, .. } if self.is_varying(operand))
    }

    fn propagate_through_expressions(&mut self) {
        for (handle, expression) in self.function.expressions.iter() {
            self.expressions[handle.index()] |= match *expression {
                Expression::LocalVariable(local) => self.locals[local.index()],
                _ => get_operands(expression).into_iter().any(|operand| self.is_varying(operand)),
            };
        }
    }

    /// Marks the variables that `statement` makes non-uniform. `is_divergent` is true if only some lanes may run it.
    fn propagate_through_statement(&mut self, statement: &Statement, is_divergent: bool) {
        let written = match *statement {
            Statement::Store { ref pointer, value }
                if is_divergent || self.is_varying(*pointer) || self.is_varying(value) =>
            {
                std::slice::from_ref(pointer)
            }
            Statement::Call { ref arguments, .. } => arguments,
            _ => &[],
        };
        for local in written.iter().filter_map(|&pointer| find_root_variable(self.function, pointer)) {
            self.locals[local.index()] = true;
        }
        let is_target = matches!(statement, Statement::Loop { .. } | Statement::Switch { .. });
        let is_divergent =
            is_divergent || self.is_divergent_branch(statement) || (is_target && self.has_divergent_jump(statement));
        get_child_blocks(statement)
            .into_iter()
            .flatten()
            .for_each(|inner| self.propagate_through_statement(inner, is_divergent));
    }
}
