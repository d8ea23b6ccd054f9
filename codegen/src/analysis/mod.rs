//! Function analyses that run before code generation.

mod divergence;
mod unrolling;

use naga::valid::FunctionInfo;
use naga::{Barrier, Block, Expression, Function, Handle, Literal, LocalVariable, Module, Statement};

pub use divergence::{Divergence, Jumps};
pub use unrolling::Unrolling;

/// The properties of a function that its callers depend on.
pub struct Summary {
    /// Whether the function has subgroup operations, and so takes a lane mask.
    pub uses_lanes: bool,
    /// Whether the function has barriers or atomics, by which another invocation's writes could become visible.
    pub synchronizes: bool,
    /// For each argument, whether it contributes to an index into an invocation-private array.
    pub indexes: Vec<bool>,
    /// Whether the function has a workgroup barrier.
    pub has_barrier: bool,
    /// An upper bound on the operation count, with calls inlined and every candidate loop unrolled.
    pub unrolled_size: u64,
}

impl Summary {
    /// `earlier` holds the summaries of the preceding functions, which include every callee of `function`.
    pub fn new(module: &Module, function: &Function, info: &FunctionInfo, earlier: &[Summary]) -> Self {
        let synchronizes = naga::proc::any_statement(&function.body, &mut |statement| match *statement {
            Statement::Call { function, .. } => earlier[function.index()].synchronizes,
            Statement::Store { pointer, .. } => {
                info[pointer].ty.inner_with(&module.types).is_atomic_pointer(&module.types)
            }
            Statement::ControlBarrier(_)
            | Statement::MemoryBarrier(_)
            | Statement::WorkGroupUniformLoad { .. }
            | Statement::Atomic { .. } => true,
            _ => false,
        });
        let unrolling = Unrolling::new(module, function, info, earlier);
        Self {
            uses_lanes: function.body.iter().any(|statement| uses_lanes(statement, earlier)),
            synchronizes,
            indexes: unrolling.find_indexing_arguments(),
            has_barrier: block_has_barrier(&function.body, earlier),
            unrolled_size: unrolling.estimate_size(&function.body, earlier),
        }
    }
}

/// Whether a statement has a subgroup operation in it, or calls a function that has.
pub fn uses_lanes(statement: &Statement, summaries: &[Summary]) -> bool {
    contains_statement(statement, &mut |statement| match *statement {
        Statement::Call { function, .. } => summaries[function.index()].uses_lanes,
        Statement::ControlBarrier(barrier) => barrier.contains(Barrier::SUB_GROUP),
        Statement::SubgroupBallot { .. }
        | Statement::SubgroupGather { .. }
        | Statement::SubgroupCollectiveOperation { .. } => true,
        _ => false,
    })
}

/// Whether a statement can reach a barrier for the whole workgroup, itself or in a function that it calls.
pub fn has_barrier(statement: &Statement, summaries: &[Summary]) -> bool {
    match *statement {
        Statement::Call { function, .. } => summaries[function.index()].has_barrier,
        Statement::ControlBarrier(barrier) => barrier != Barrier::SUB_GROUP,
        Statement::WorkGroupUniformLoad { .. } => true,
        _ => get_child_blocks(statement).into_iter().any(|block| block_has_barrier(block, summaries)),
    }
}

/// Unreachable barriers do not count, since nothing requires the control flow around them to be uniform.
fn block_has_barrier(block: &Block, summaries: &[Summary]) -> bool {
    let reachable = block.split_inclusive(always_jumps).next().unwrap_or_default();
    reachable.iter().any(|statement| has_barrier(statement, summaries))
}

fn always_jumps(statement: &Statement) -> bool {
    match statement {
        Statement::Break | Statement::Continue | Statement::Return { .. } => true,
        Statement::Block(_) | Statement::If { .. } => {
            get_child_blocks(statement).into_iter().all(|block| block.iter().any(always_jumps))
        }
        _ => false,
    }
}

fn contains_statement(statement: &Statement, predicate: &mut impl FnMut(&Statement) -> bool) -> bool {
    predicate(statement)
        || get_child_blocks(statement).into_iter().any(|block| naga::proc::any_statement(block, predicate))
}

/// Visits every statement of a block, at any depth.
pub fn for_each_statement(block: &Block, mut visit: impl FnMut(&Statement)) {
    naga::proc::any_statement(block, &mut |statement| {
        visit(statement);
        false
    });
}

/// The blocks directly inside a statement.
fn get_child_blocks(statement: &Statement) -> Vec<&Block> {
    match statement {
        Statement::Block(block) => vec![block],
        Statement::If { accept, reject, .. } => vec![accept, reject],
        Statement::Loop { body, continuing, .. } => vec![body, continuing],
        Statement::Switch { cases, .. } => cases.iter().map(|case| &case.body).collect(),
        _ => Vec::new(),
    }
}

/// The expressions that an expression is computed from. They all come before it in their arena.
fn get_operands(expression: &Expression) -> Vec<Handle<Expression>> {
    match *expression {
        Expression::Compose { ref components, .. } => components.clone(),
        Expression::AccessIndex { base: operand, .. }
        | Expression::Splat { value: operand, .. }
        | Expression::Swizzle { vector: operand, .. }
        | Expression::Load { pointer: operand }
        | Expression::Unary { expr: operand, .. }
        | Expression::Relational { argument: operand, .. }
        | Expression::As { expr: operand, .. }
        | Expression::Bitcast { expr: operand, .. } => vec![operand],
        Expression::Access { base: left, index: right } | Expression::Binary { left, right, .. } => vec![left, right],
        Expression::Select { condition, accept, reject } => vec![condition, accept, reject],
        Expression::Math { arg, arg1, arg2, arg3, .. } => [Some(arg), arg1, arg2, arg3].into_iter().flatten().collect(),
        _ => Vec::new(),
    }
}

/// Returns the local variable that `pointer` points into.
fn find_root_variable(function: &Function, mut pointer: Handle<Expression>) -> Option<Handle<LocalVariable>> {
    loop {
        match function.expressions[pointer] {
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => pointer = base,
            Expression::LocalVariable(local) => return Some(local),
            _ => return None,
        }
    }
}

/// The value of an expression that is a constant integer.
fn get_constant_integer(module: &Module, expression: &Expression) -> Option<i128> {
    match *expression {
        Expression::Constant(constant) => {
            get_constant_integer(module, &module.global_expressions[module.constants[constant].init])
        }
        Expression::Literal(Literal::I32(x)) => Some(x.into()),
        Expression::Literal(Literal::U32(x)) => Some(x.into()),
        Expression::Literal(Literal::I64(x)) => Some(x.into()),
        Expression::Literal(Literal::U64(x)) => Some(x.into()),
        _ => None,
    }
}
