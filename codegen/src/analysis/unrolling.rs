//! Selects the loops to unroll.
//!
//! A GPU keeps an invocation's array in registers only if every index into it is a constant. Compilers unroll small
//! loops by themselves but skip long bodies, so a counted loop whose counter contributes to such an index is marked.

use naga::valid::FunctionInfo;
use naga::{AddressSpace, Block, Expression, Function, Handle, Module, Statement};

use super::{Summary, for_each_statement, get_child_blocks, get_constant_integer, get_operands};

/// The maximum trip count of an unrolled loop. No GPU has registers for a much longer array.
const MAX_TRIP_COUNT: u32 = 128;

pub struct Unrolling<'a> {
    module: &'a Module,
    function: &'a Function,
    /// For each expression, whether it contributes to an index into invocation-private memory.
    indexes: Vec<bool>,
    /// For each local variable that contributes to such an index, the largest constant assigned to it.
    counters: Vec<Option<u128>>,
}

impl<'a> Unrolling<'a> {
    pub fn new(module: &'a Module, function: &'a Function, info: &FunctionInfo, summaries: &[Summary]) -> Self {
        let expressions = &function.expressions;
        let magnitude = |value| get_constant_integer(module, &expressions[value]).map_or(0, i128::unsigned_abs);
        let mut starts: Vec<_> =
            function.local_variables.iter().map(|(_, local)| local.init.map_or(0, magnitude)).collect();
        let mut indexes = vec![false; expressions.len()];
        for_each_statement(&function.body, |statement| match *statement {
            Statement::Call { function, ref arguments, .. } => {
                for (argument, &is_index) in arguments.iter().zip(&summaries[function.index()].indexes) {
                    indexes[argument.index()] |= is_index;
                }
            }
            Statement::Store { pointer, value } => {
                if let Expression::LocalVariable(local) = expressions[pointer] {
                    starts[local.index()] = starts[local.index()].max(magnitude(value));
                }
            }
            _ => {}
        });
        let mut counters = vec![None; starts.len()];
        for (handle, expression) in expressions.iter().rev() {
            if let Expression::Access { base, index } = *expression {
                indexes[index.index()] |= match info[base].ty.inner_with(&module.types).pointer_space() {
                    Some(space) => {
                        matches!(space, AddressSpace::Function | AddressSpace::Private | AddressSpace::Immediate)
                    }
                    None => true,
                };
            }
            if indexes[handle.index()] {
                get_operands(expression).into_iter().for_each(|operand| indexes[operand.index()] = true);
                if let Expression::LocalVariable(local) = *expression {
                    counters[local.index()] = Some(starts[local.index()]);
                }
            }
        }
        Self { module, function, indexes, counters }
    }

    /// For each function argument, whether it contributes to an index into invocation-private memory.
    pub fn find_indexing_arguments(&self) -> Vec<bool> {
        let mut arguments = vec![false; self.function.arguments.len()];
        for (handle, expression) in self.function.expressions.iter() {
            if let Expression::FunctionArgument(position) = *expression {
                arguments[position as usize] |= self.indexes[handle.index()];
            }
        }
        arguments
    }

    /// Estimates the trip count of the loop with this `body`, or returns `None` if it should not be unrolled.
    pub fn estimate_trip_count(&self, body: &Block) -> Option<u32> {
        let Statement::If { condition, ref accept, ref reject } =
            *body.iter().find(|statement| !matches!(statement, Statement::Emit(_)))?
        else {
            return None;
        };
        let is_exit_test = matches!((&accept[..], &reject[..]), ([], [Statement::Break]) | ([Statement::Break], []));
        let Expression::Binary { left, right, .. } = self.function.expressions[condition] else { return None };
        let iterations = self
            .bound_trip_count(left, right)
            .or_else(|| self.bound_trip_count(right, left))
            .filter(|_| is_exit_test)?;
        u32::try_from(iterations).ok().filter(|&iterations| iterations <= MAX_TRIP_COUNT)
    }

    /// An upper bound on the operation count of `block`, with calls inlined and the selected loops unrolled.
    pub fn estimate_size(&self, block: &Block, summaries: &[Summary]) -> u64 {
        let sizes = block.iter().map(|statement| {
            let inner = get_child_blocks(statement).into_iter().map(|block| self.estimate_size(block, summaries));
            let size = inner.fold(1, u64::saturating_add);
            match statement {
                Statement::Emit(range) => range.index_range().len() as u64,
                Statement::Call { function, .. } => summaries[function.index()].unrolled_size,
                Statement::Loop { body, .. } => {
                    size.saturating_mul(self.estimate_trip_count(body).unwrap_or(1).max(1).into())
                }
                _ => size,
            }
        });
        sizes.fold(0, u64::saturating_add)
    }

    fn bound_trip_count(&self, counter: Handle<Expression>, bound: Handle<Expression>) -> Option<u128> {
        let expressions = &self.function.expressions;
        let Expression::Load { pointer } = expressions[counter] else { return None };
        let Expression::LocalVariable(local) = expressions[pointer] else { return None };
        Some(self.counters[local.index()]?.max(get_constant_integer(self.module, &expressions[bound])?.unsigned_abs()))
    }
}
