//! Takes `continue` out of `switch`, since a recent lavapipe sometimes runs the code that it should skip.
//!
//! The `continue` sets a flag and breaks, and the flag is tested after each `switch` around it.

use naga::{AddressSpace, Expression, Literal, Scalar, Statement};
use triga_core::Result;

use super::function::Rewriter;

impl Rewriter<'_> {
    /// Copies `switch` with `write`, then propagates any `continue` inside it, if the driver has the bug.
    pub fn forward_continues(&mut self, switch: &Statement, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if !self.out.globals.target.has_continue_bug || !contains_continue(switch) {
            return write(self);
        }
        let outer_flag = self.continue_flag;
        let flag = outer_flag.unwrap_or_else(|| {
            let ty = self.out.intern_numeric_type(None, Scalar::BOOL);
            let unset = self.out.emit_zero(ty);
            self.out.declare_variable(AddressSpace::Function, ty, unset)
        });
        self.continue_flag = Some(flag);
        write(self)?;
        self.continue_flag = outer_flag;
        let is_set = self.out.load(flag);
        let jump = if outer_flag.is_some() { Statement::Break } else { Statement::Continue };
        self.out.emit_if(Some(is_set), |out| out.push(jump));
        Ok(())
    }

    /// Returns the jump that replaces a `continue` at the current position.
    pub fn replace_continue(&mut self) -> Statement {
        let Some(pointer) = self.continue_flag else { return Statement::Continue };
        let value = self.out.emit(Expression::Literal(Literal::Bool(true)));
        self.out.push(Statement::Store { pointer, value });
        Statement::Break
    }
}

/// Whether a `continue` leaves the statement.
fn contains_continue(statement: &Statement) -> bool {
    match statement {
        Statement::Continue => true,
        Statement::Block(block) => block.iter().any(contains_continue),
        Statement::If { accept, reject, .. } => accept.iter().chain(reject).any(contains_continue),
        Statement::Switch { cases, .. } => cases.iter().flat_map(|case| &case.body).any(contains_continue),
        _ => false,
    }
}
