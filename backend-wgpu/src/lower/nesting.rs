//! Keeps branches shallow for lavapipe, which silently ignores conditions that are nested too deeply.

use naga::{
    AddressSpace, BinaryOperator, Block, Expression, Literal, Module, Scalar, Statement, SwitchCase, SwitchValue,
};
use triga_core::Result;

use super::builder::{Builder, Value};
use super::function::{Rewriter, Source};

/// A chain of `else if` with more arms than this is flattened.
const MAX_CHAIN_ARMS: usize = 8;

/// The maximum clause count of a native `switch`. lavapipe runs the wrong clause at about 80, even spread over several
/// statements.
const MAX_SWITCH_CLAUSES: usize = 4;

/// One arm of a chain: the statements that compute its condition, the condition, and its body.
type Arm<'a> = (&'a [Statement], Source, &'a Block);

impl Rewriter<'_> {
    /// Writes a long chain of `else if` as a series of tests of a flag. Returns whether `first` starts such a chain.
    pub fn flatten_if_chain(&mut self, first: &Statement) -> Result<bool> {
        let (mut arms, mut rest) = (Vec::<Arm<'_>>::new(), std::slice::from_ref(first));
        while let [prefix @ .., Statement::If { condition, accept, reject }] = rest
            && !prefix.iter().any(|statement| self.is_let_binding(statement))
        {
            arms.push((prefix, *condition, accept));
            rest = reject;
        }
        if arms.len() <= MAX_CHAIN_ARMS {
            return Ok(false);
        }

        let [true_value, false_value] =
            [true, false].map(|value| self.out.emit(Expression::Literal(Literal::Bool(value))));
        let ty = self.out.intern_numeric_type(None, Scalar::BOOL);
        let unmatched_flag = self.out.declare_variable(AddressSpace::Function, ty, true_value);
        for (prefix, condition, body) in arms {
            let is_unmatched = self.out.load(unmatched_flag);
            self.emit_branch(is_unmatched, |this| {
                this.rewrite_statements(prefix)?;
                this.emit_branch(this.get_value(condition), |this| {
                    this.out.push(Statement::Store { pointer: unmatched_flag, value: false_value });
                    this.rewrite_statements(body)
                })
            })?;
        }
        let is_unmatched = self.out.load(unmatched_flag);
        self.emit_branch(is_unmatched, |this| this.rewrite_statements(rest))?;
        Ok(true)
    }

    /// Whether `statement` is a `let`, which would be out of scope in later arms after flattening.
    fn is_let_binding(&self, statement: &Statement) -> bool {
        let is_named = |value: Source| self.source.named_expressions.contains_key(&value);
        match *statement {
            Statement::Emit(ref range) => range.clone().any(is_named),
            Statement::Call { result, .. } | Statement::Atomic { result, .. } => result.is_some_and(is_named),
            Statement::If { .. } | Statement::Store { .. } => false,
            _ => true,
        }
    }

    fn emit_branch(&mut self, condition: Source, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let outer = self.out.swap_block(Block::new());
        write(self)?;
        let accept = self.out.swap_block(outer);
        self.out.push(Statement::If { condition, accept, reject: Block::new() });
        Ok(())
    }
}

/// Writes a long `switch` as a binary search for its clause.
pub fn emit_switch(out: &mut Builder<'_>, selector: Value, cases: Vec<SwitchCase>) {
    // A clause with several selectors is a run of empty cases that fall through to the last.
    let clauses: Vec<_> = cases.split_inclusive(|case| !case.fall_through).zip(0..).collect();
    if clauses.len() <= MAX_SWITCH_CLAUSES {
        return out.push(Statement::Switch { selector, cases });
    }
    let labels =
        || clauses.iter().flat_map(|&(clause, clause_index)| clause.iter().map(move |case| (case.value, clause_index)));
    let (_, default) = labels().find(|(value, _)| *value == SwitchValue::Default).expect("a switch has a default");
    let mut selected = out.emit_u32(default);
    for (value, clause_index) in labels() {
        let label = match value {
            SwitchValue::I32(value) => out.emit(Expression::Literal(Literal::I32(value))),
            SwitchValue::U32(value) => out.emit_u32(value),
            SwitchValue::Default => continue,
        };
        let (matches, clause_index) =
            (out.emit_binary(selector, BinaryOperator::Equal, label), out.emit_u32(clause_index));
        selected = out.select(matches, clause_index, selected);
    }
    // This single-case `switch` is the target of `break`.
    let combined = SwitchCase {
        value: SwitchValue::Default,
        body: emit_binary_search(out, selected, &clauses),
        fall_through: false,
    };
    out.push(Statement::Switch { selector, cases: vec![combined] });
}

/// Emits a binary search that runs the clause whose index is `selected`.
fn emit_binary_search(out: &mut Builder<'_>, selected: Value, clauses: &[(&[SwitchCase], u32)]) -> Block {
    if let [([.., last], _)] = clauses {
        return last.body.clone();
    }
    let (lower, upper) = clauses.split_at(clauses.len() / 2);
    let outer = out.swap_block(Block::new());
    let middle = out.emit_u32(upper[0].1);
    let condition = out.emit_binary(selected, BinaryOperator::Less, middle);
    let [accept, reject] = [lower, upper].map(|half| emit_binary_search(out, selected, half));
    out.push(Statement::If { condition, accept, reject });
    out.swap_block(outer)
}

/// How deeply the entry point's branches nest once every call is inlined.
pub fn measure_depth(module: &Module) -> u32 {
    let mut callees = Vec::new();
    for (_, function) in module.functions.iter() {
        callees.push(measure_block(&function.body, &callees, Context::default()).depth);
    }
    measure_block(&module.entry_points[0].function.body, &callees, Context::default()).depth
}

/// The nesting depth of a block, and its early exits, each of which nests the following code one level deeper.
#[derive(Default)]
struct NestingInfo {
    depth: u32,
    returns: bool,
    continues: bool,
    breaks: bool,
}

#[derive(Clone, Copy, Default)]
struct Context {
    in_loop: bool,
    /// Whether `break` would leave a `switch`.
    in_switch: bool,
}

impl NestingInfo {
    fn merge(self, other: Self, extra_depth: u32) -> Self {
        Self {
            depth: self.depth.max(other.depth + extra_depth),
            returns: self.returns || other.returns,
            continues: self.continues || other.continues,
            breaks: self.breaks || other.breaks,
        }
    }
}

fn measure_block(block: &Block, callees: &[u32], context: Context) -> NestingInfo {
    let nested = |blocks: &mut dyn Iterator<Item = &Block>, context| {
        blocks.fold(NestingInfo::default(), |all, block| all.merge(measure_block(block, callees, context), 1))
    };
    let (mut combined, mut exit_count) = (NestingInfo::default(), 0);
    for statement in block {
        let nesting = match statement {
            Statement::Block(block) => measure_block(block, callees, context),
            Statement::If { accept, reject, .. } => nested(&mut [accept, reject].into_iter(), context),
            Statement::Switch { cases, .. } => {
                let context = Context { in_switch: true, ..context };
                NestingInfo { breaks: false, ..nested(&mut cases.iter().map(|case| &case.body), context) }
            }
            Statement::Loop { body, continuing, .. } => {
                let context = Context { in_loop: true, in_switch: false };
                NestingInfo { continues: false, breaks: false, ..nested(&mut [body, continuing].into_iter(), context) }
            }
            Statement::Call { function, .. } => {
                NestingInfo { depth: callees[function.index()], ..NestingInfo::default() }
            }
            Statement::Return { .. } => NestingInfo { returns: true, ..NestingInfo::default() },
            Statement::Continue => NestingInfo { continues: true, ..NestingInfo::default() },
            Statement::Break => NestingInfo { breaks: true, ..NestingInfo::default() },
            _ => NestingInfo::default(),
        };
        // Leaving a loop nests nothing, even by `return`.
        let is_exit = nesting.continues || nesting.returns && !context.in_loop || nesting.breaks && context.in_switch;
        combined = combined.merge(nesting, exit_count);
        exit_count += u32::from(is_exit);
    }
    combined
}
