//! Control flow around barriers, for PoCL, which miscompiles a barrier that is under a branch.
//!
//! No barrier is emitted under a branch. Where a statement holds a barrier, its conditions become *predicates*, and
//! only the statements within it that have effects are put under them. Expressions are evaluated regardless, which is
//! harmless in a checked kernel. A loop runs at least once and has one exit, at its end. Every jump is deferred, as
//! [`control`](super::control) describes.

use naga::{Block, Statement, SwitchCase};
use triga_core::Result;

use super::control::format_clause_test;
use super::{Evaluated, Expr, Writer};
use crate::analysis::{Jumps, has_barrier};
use crate::constant::format_zero_initializer;

/// The parameter of a function with a barrier that says whether the call takes effect.
pub const CALL_PREDICATE: &str = "is_active";

impl Writer<'_, '_> {
    /// Writes statements that take effect where `predicate` holds and no jump is pending.
    pub(super) fn write_predicated_block(&mut self, block: &Block, predicate: &str) -> Result<()> {
        let active = &format!("({predicate} && !pending_jump)");
        for (statement, span) in block.span_iter() {
            if span.is_defined() {
                self.span = *span;
            }
            match *statement {
                Statement::Emit(_) => self.write_simple_statement(statement, "")?,
                _ if !has_barrier(statement, &self.program.summaries) => self.write_guarded(statement, active)?,
                Statement::Block(ref block) => self.write_predicated_block(block, predicate)?,
                Statement::If { condition, ref accept, ref reject } => {
                    let (entered, test) = (self.define_predicate(active), self.get_value(condition)?);
                    for (arm, negation) in [(accept, ""), (reject, "!")] {
                        let taken = self.define_predicate(&format!("{entered} && {negation}{test}"));
                        self.write_predicated_block(arm, &taken)?;
                    }
                }
                Statement::Switch { selector, ref cases } => self.write_predicated_switch(selector, cases, active)?,
                Statement::Loop { ref body, ref continuing, break_if } => {
                    self.write_predicated_loop(body, continuing, break_if, active)?;
                }
                Statement::Call { function, ref arguments, result } => {
                    self.write_call(function, arguments, result, "", Some(active))?;
                }
                _ => self.write_simple_statement(statement, "")?,
            }
        }
        Ok(())
    }

    fn define_predicate(&mut self, condition: &str) -> String {
        let name = self.generate_name("predicate");
        line!(self, "bool {name} = {condition};");
        name
    }

    /// Writes a statement without barriers under `condition`, keeping its result in scope.
    fn write_guarded(&mut self, statement: &Statement, condition: &str) -> Result<()> {
        let result = match *statement {
            Statement::Call { result, .. } | Statement::Atomic { result, .. } => result,
            _ => None,
        };
        let result = result.map(|result| (result, self.generate_name("t")));
        if let Some((result, name)) = &result {
            let ty = self.program.types.declare_type(self.get_type_resolution(*result))?;
            line!(self, "{ty} {name} = {};", format_zero_initializer(self.get_type(*result)));
        }
        self.open_block(&format!("if {condition}"));
        self.enclosing.deferred = Jumps::BREAK | Jumps::CONTINUE | Jumps::RETURN;
        self.write_statement(statement, "")?;
        if let Some((result, name)) = result {
            line!(self, "{name} = {};", self.get_value(result)?);
            self.evaluated[result.index()] = Some(Evaluated::Value(name));
        }
        self.close_block();
        Ok(())
    }

    fn write_predicated_switch(&mut self, selector: Expr, cases: &[SwitchCase], active: &str) -> Result<()> {
        let (entered, value) = (self.define_predicate(active), self.get_value(selector)?);
        for clause in cases.split_inclusive(|case| !case.fall_through) {
            let taken = self.define_predicate(&format!("{entered} && ({})", format_clause_test(&value, clause, cases)));
            self.write_predicated_block(&clause[clause.len() - 1].body, &taken)?;
        }
        self.clear_pending_jump(&entered, "BREAKING");
        Ok(())
    }

    fn write_predicated_loop(
        &mut self,
        body: &Block,
        continuing: &Block,
        break_if: Option<Expr>,
        active: &str,
    ) -> Result<()> {
        let entered = self.define_predicate(active);
        self.open_block("for (;;)");
        self.write_predicated_block(body, &entered)?;
        self.clear_pending_jump(&entered, "CONTINUING");
        self.write_predicated_block(continuing, &entered)?;
        if let Some(condition) = break_if {
            line!(self, "if ({entered} && !pending_jump && {}) pending_jump = BREAKING;", self.get_value(condition)?);
        }
        // Between two barriers, the exit cannot be merged with a branch that differs between invocations.
        self.write_line("wgsl_barrier_workgroup();");
        line!(self, "if (!{entered} || pending_jump) break;");
        self.close_block();
        self.write_line("wgsl_barrier_workgroup();");
        self.clear_pending_jump(&entered, "BREAKING");
        Ok(())
    }

    /// Clears a pending `jump` at its target. A jump that began before the target was `entered` stays pending.
    fn clear_pending_jump(&mut self, entered: &str, jump: &str) {
        line!(self, "if ({entered} && pending_jump == {jump}) pending_jump = NO_JUMP;");
    }
}
