//! Branches, loops and jumps.
//!
//! Around subgroup operations the writer also maintains the mask of converged lanes, as
//! [`Divergence`](crate::analysis::Divergence) explains. A lane that jumped directly to its target would miss the
//! ballot that removes it from the mask. So there a jump is *deferred*: it sets `pending_jump`, and the lane skips the
//! rest of each enclosing block, joining the ballot at the end of each.

use naga::{Block, Statement, SwitchCase, SwitchValue};
use triga_core::Result;
use triga_core::shader::is_counted_loop;

use super::{Expr, Writer};
use crate::analysis::{Jumps, uses_lanes};
use crate::constant::format_zero_initializer;
use crate::scalar;

/// The maximum number of copies of one statement from nested unrolled loops.
const MAX_UNROLLED_COPIES: u32 = 2048;

/// The brace depth at which `else if` chains are flattened. C compilers reject a depth of a few hundred.
const MAX_CHAIN_DEPTH: usize = 16;

/// The context that the enclosing statements give the current statement.
#[derive(Clone, Default)]
pub struct StatementContext {
    /// The jumps that are deferred here.
    pub deferred: Jumps,
    /// The label of the innermost loop's `continuing` block.
    continuing: String,
    /// How many copies of this statement unrolling makes; 0 outside any unrolled loop.
    copies: u32,
}

impl Writer<'_, '_> {
    pub(super) fn write_function_body(&mut self, predicate: Option<&str>) -> Result<()> {
        let function = self.function;
        let defers_returns =
            predicate.is_some() || self.divergence.as_ref().is_some_and(|divergence| divergence.has_divergent_return());
        if predicate.is_some() || self.divergence.is_some() {
            self.write_line("enum { NO_JUMP, BREAKING, CONTINUING, RETURNING } pending_jump = NO_JUMP;");
        }
        if defers_returns {
            self.enclosing.deferred = Jumps::RETURN;
        }
        // WGSL knows that a function cannot fall off its end in cases where C does not.
        let ends_in_return = matches!(function.body.last(), Some(Statement::Return { value: Some(_) }));
        let result = function.result.as_ref().filter(|_| defers_returns || !ends_in_return);
        if let Some(result) = result {
            let ty = self.program.types.declare_type_by_handle(result.ty)?;
            line!(self, "{ty} result = {};", format_zero_initializer(&self.module.types[result.ty].inner));
        }
        let ends_in_void_return = matches!(function.body.last(), Some(Statement::Return { value: None }));
        match predicate {
            Some(predicate) => self.write_predicated_block(&function.body, predicate)?,
            None => drop(self.write_statements(
                &function.body,
                0..function.body.len() - usize::from(ends_in_void_return),
                "lanes",
            )?),
        }
        if result.is_some() {
            self.write_line("return result;");
        }
        Ok(())
    }

    /// Writes a block's statements, and returns the deferred jumps that may leave it.
    fn write_block(&mut self, block: &Block, lanes: &str) -> Result<Jumps> {
        self.write_statements(block, 0..block.len(), lanes)
    }

    fn write_statements(&mut self, block: &Block, range: std::ops::Range<usize>, lanes: &str) -> Result<Jumps> {
        let last_use = range.clone().rfind(|&position| self.needs_lanes(&block[position..=position]));
        let (depth, mut lanes, mut deferred) = (self.depth, lanes.to_string(), Jumps::NONE);
        for (position, (statement, span)) in block.span_iter().enumerate().take(range.end).skip(range.start) {
            if span.is_defined() {
                self.span = *span;
            }
            let jumps = self.write_statement(statement, &lanes)?;
            deferred = deferred | jumps;
            if jumps.any() && position + 1 < range.end {
                if last_use > Some(position) {
                    lanes = self.write_ballot(&lanes, "!pending_jump");
                }
                self.open_block("if (!pending_jump)");
            }
        }
        while self.depth > depth {
            self.close_block();
        }
        Ok(deferred)
    }

    pub(super) fn write_statement(&mut self, statement: &Statement, lanes: &str) -> Result<Jumps> {
        match *statement {
            // Names are unique, so a block needs no scope.
            Statement::Block(ref block) => self.write_block(block, lanes),
            Statement::If { condition, ref accept, ref reject }
                if self.depth >= MAX_CHAIN_DEPTH && !reject.is_empty() =>
            {
                self.write_flat_chain(condition, accept, reject, lanes)
            }
            Statement::If { condition, ref accept, ref reject } => self.write_branch(condition, accept, reject, lanes),
            Statement::Switch { .. } | Statement::Loop { .. } => self.write_loop_or_switch(statement, lanes),
            Statement::Break => Ok(self.write_jump(Jumps::BREAK, "BREAKING", "break;")),
            Statement::Continue => {
                Ok(self.write_jump(Jumps::CONTINUE, "CONTINUING", &format!("goto {};", self.enclosing.continuing)))
            }
            Statement::Return { value } => {
                let direct = match value {
                    Some(value) => format!("return {};", self.get_value(value)?),
                    None if self.function.result.is_some() => "return result;".into(),
                    None => "return;".into(),
                };
                if let Some(value) = value.filter(|_| (self.enclosing.deferred & Jumps::RETURN).any()) {
                    line!(self, "result = {};", self.get_value(value)?);
                }
                Ok(self.write_jump(Jumps::RETURN, "RETURNING", &direct))
            }
            _ => self.write_simple_statement(statement, lanes).map(|()| Jumps::NONE),
        }
    }

    fn write_jump(&mut self, jump: Jumps, state: &str, direct: &str) -> Jumps {
        let deferred = self.enclosing.deferred & jump;
        if deferred.any() {
            line!(self, "pending_jump = {state};")
        } else {
            self.write_line(direct)
        }
        deferred
    }

    fn write_branch(&mut self, condition: Expr, accept: &Block, reject: &Block, lanes: &str) -> Result<Jumps> {
        let test = self.get_value(condition)?;
        let arms = [(accept, test.clone()), (reject, format!("!{test}"))];
        let arms: Vec<_> = arms.into_iter().filter(|(block, _)| !block.is_empty()).collect();
        let masks: Vec<_> =
            arms.iter().map(|(block, test)| self.write_arm_mask(block, condition, test, lanes)).collect();
        let mut jumps = Jumps::NONE;
        for (position, ((block, test), lanes)) in arms.iter().zip(masks).enumerate() {
            if position == 0 {
                self.open_block(&format!("if ({test})"));
            } else {
                self.depth -= 1;
                self.open_block("} else");
            }
            jumps = jumps | self.write_block(block, &lanes)?;
        }
        if !arms.is_empty() {
            self.close_block();
        }
        Ok(jumps)
    }

    /// Writes a branch and the `else if`s after it at the same depth, each jumping to the end.
    fn write_flat_chain<'b>(
        &mut self,
        mut condition: Expr,
        mut accept: &'b Block,
        mut reject: &'b Block,
        lanes: &str,
    ) -> Result<Jumps> {
        let (end, mut lanes, mut jumps) = (self.generate_name("end_if"), lanes.to_string(), Jumps::NONE);
        self.open_block("");
        while let [setup @ .., Statement::If { condition: next, accept: then, reject: otherwise }] = &reject[..]
            && setup.iter().all(|statement| !Jumps::from_statement(statement).any())
        {
            let test = self.get_value(condition)?;
            let accepted = self.write_arm_mask(accept, condition, &test, &lanes);
            lanes = self.write_arm_mask(reject, condition, &format!("!{test}"), &lanes);
            self.open_block(&format!("if ({test})"));
            jumps = jumps | self.write_block(accept, &accepted)?;
            line!(self, "goto {end};");
            self.close_block();
            self.write_statements(reject, 0..setup.len(), &lanes)?;
            (condition, accept, reject) = (*next, then, otherwise);
        }
        jumps = jumps | self.write_branch(condition, accept, reject, &lanes)?;
        self.close_block();
        line!(self, "{end}:;");
        Ok(jumps)
    }

    /// Writes a loop or a switch, the statements that `break` leaves.
    fn write_loop_or_switch(&mut self, statement: &Statement, lanes: &str) -> Result<Jumps> {
        let outer = self.enclosing.clone();
        let has_lanes = self.needs_lanes(std::slice::from_ref(statement));
        let defers =
            has_lanes && self.divergence.as_ref().is_some_and(|divergence| divergence.has_divergent_jump(statement));
        let local_jumps =
            if matches!(statement, Statement::Loop { .. }) { Jumps::BREAK | Jumps::CONTINUE } else { Jumps::BREAK };
        self.enclosing.deferred =
            outer.deferred.filter_escaping(statement) | if defers { local_jumps } else { Jumps::NONE };
        let jumps = match *statement {
            Statement::Loop { ref body, ref continuing, break_if } => {
                self.write_loop(body, continuing, break_if, has_lanes.then_some(lanes))?
            }
            Statement::Switch { selector, ref cases } => self.write_switch(selector, cases, lanes)?,
            _ => Jumps::NONE,
        };
        if (jumps & Jumps::BREAK).any() {
            self.write_line("if (pending_jump == BREAKING) pending_jump = NO_JUMP;");
        }
        self.enclosing = outer;
        Ok(jumps.filter_escaping(statement))
    }

    fn write_switch(&mut self, selector: Expr, cases: &[SwitchCase], lanes: &str) -> Result<Jumps> {
        let value = self.get_value(selector)?;
        // A clause with several selectors arrives as empty cases that fall through to the last.
        let clauses: Vec<_> = cases.split_inclusive(|case| !case.fall_through).collect();
        let mut masks = Vec::new();
        for clause in &clauses {
            let test = format_clause_test(&value, clause, cases);
            masks.push(self.write_arm_mask(&clause[clause.len() - 1].body, selector, &test, lanes));
        }
        self.open_block(&format!("switch ({value})"));
        let mut jumps = Jumps::NONE;
        for (clause, lanes) in clauses.iter().zip(masks) {
            let labels = clause
                .iter()
                .map(|case| format_case_label(case).map_or("default:".into(), |label| format!("case {label}:")));
            self.open_block(&labels.collect::<Vec<_>>().join(" "));
            jumps = jumps | self.write_block(&clause[clause.len() - 1].body, &lanes)?;
            self.write_line("break;");
            self.close_block();
        }
        self.close_block();
        Ok(jumps)
    }

    /// Writes a loop. `entry_mask` is the mask of the lanes that enter it, or `None` if the loop needs no mask.
    fn write_loop(
        &mut self,
        body: &Block,
        continuing: &Block,
        break_if: Option<Expr>,
        entry_mask: Option<&str>,
    ) -> Result<Jumps> {
        let loop_mask = entry_mask.map(|entry_mask| {
            let loop_mask = self.generate_name("lanes");
            line!(self, "u32 {loop_mask} = {entry_mask};");
            loop_mask
        });
        let lanes = loop_mask.as_deref().unwrap_or_default();
        let copies =
            self.unrolling.estimate_trip_count(body).map(|iterations| iterations * self.enclosing.copies.max(1));
        if let Some(copies) = copies.filter(|&copies| copies <= MAX_UNROLLED_COPIES && self.program.allows_unrolling())
        {
            self.enclosing.copies = copies;
            self.write_line("#pragma unroll");
        }
        self.open_block("for (;;)");
        if let Some(side_effect) = self.program.syntax.loop_side_effect
            && self.program.shader.checked
            && !is_counted_loop(self.module, self.function, body, continuing)
        {
            self.write_line(side_effect);
        }
        let write_break_if = |writer: &mut Self, test: &str, varies: bool| {
            if loop_mask.is_some() && varies {
                line!(writer, "{lanes} = wgsl_ballot({lanes}, !{test});");
            }
            line!(writer, "if ({test}) break;");
        };

        // `continuing` can use what the body declares before its first `continue`. The rest needs a scope of its own,
        // because C++ lets no `goto` pass a declaration.
        let first_continue =
            body.iter().position(|statement| (Jumps::from_statement(statement) & Jumps::CONTINUE).any());
        let mut jumps = Jumps::NONE;
        for position in 0..first_continue.unwrap_or(body.len()) {
            let deferred = self.write_statements(body, position..position + 1, lanes)?;
            if deferred.any() {
                write_break_if(self, "pending_jump", true);
            }
            jumps = jumps | deferred;
        }
        if let Some(start) = first_continue {
            let label = self.generate_name("continuing");
            self.enclosing.continuing = label.clone();
            self.open_block("");
            let deferred = self.write_statements(body, start..body.len(), lanes)?;
            self.close_block();
            self.remove_from_scope(&body[start..]);
            line!(self, "{label}:;");
            if deferred.any() {
                self.write_line("if (pending_jump == CONTINUING) pending_jump = NO_JUMP;");
                write_break_if(self, "pending_jump", true);
            }
            jumps = jumps | deferred;
        }
        self.write_block(continuing, lanes)?;
        if let Some(condition) = break_if {
            let (test, varies) = (self.get_value(condition)?, self.is_varying(condition));
            write_break_if(self, &test, varies);
        }
        self.close_block();
        Ok(jumps)
    }

    /// Takes the values that these statements declared out of scope.
    fn remove_from_scope(&mut self, statements: &[Statement]) {
        for statement in statements {
            match *statement {
                Statement::Emit(ref range) => range.clone().for_each(|handle| self.evaluated[handle.index()] = None),
                Statement::Call { result: Some(result), .. }
                | Statement::Atomic { result: Some(result), .. }
                | Statement::WorkGroupUniformLoad { result, .. }
                | Statement::SubgroupBallot { result, .. }
                | Statement::SubgroupBallotFindBit { result, .. }
                | Statement::SubgroupGather { result, .. }
                | Statement::SubgroupCollectiveOperation { result, .. } => self.evaluated[result.index()] = None,
                _ => {}
            }
        }
    }

    fn needs_lanes(&self, statements: &[Statement]) -> bool {
        self.divergence.is_some() && statements.iter().any(|statement| uses_lanes(statement, &self.program.summaries))
    }

    fn is_varying(&self, expression: Expr) -> bool {
        self.divergence.as_ref().is_some_and(|divergence| divergence.is_varying(expression))
    }

    /// Returns the lane mask for `arm` of a branch on `selector`, which is taken where `test` holds.
    fn write_arm_mask(&mut self, arm: &Block, selector: Expr, test: &str, lanes: &str) -> String {
        if self.is_varying(selector) && self.needs_lanes(arm) { self.write_ballot(lanes, test) } else { lanes.into() }
    }

    fn write_ballot(&mut self, lanes: &str, test: &str) -> String {
        let name = self.generate_name("lanes");
        line!(self, "u32 {name} = wgsl_ballot({lanes}, {test});");
        name
    }
}

/// `None` for `default`.
fn format_case_label(case: &SwitchCase) -> Option<String> {
    match case.value {
        SwitchValue::I32(x) => Some(scalar::format_literal(naga::Literal::I32(x))),
        SwitchValue::U32(x) => Some(scalar::format_literal(naga::Literal::U32(x))),
        SwitchValue::Default => None,
    }
}

/// The condition under which a `switch` on `selector`, with these `cases`, runs `clause`.
pub fn format_clause_test(selector: &str, clause: &[SwitchCase], cases: &[SwitchCase]) -> String {
    let matches = |cases: &[SwitchCase]| -> String {
        cases.iter().filter_map(format_case_label).map(|label| format!("{selector} == {label} || ")).collect()
    };
    let is_default = clause.iter().any(|case| case.value == SwitchValue::Default);
    matches(clause) + &if is_default { format!("!({}false)", matches(cases)) } else { "false".into() }
}
