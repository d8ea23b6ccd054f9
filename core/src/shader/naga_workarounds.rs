//! Workarounds for naga's front end, where it differs from WGSL.

use naga::{Block, Expression, GatherMode, Literal, Module, Span, Statement};

use super::walk;

/// naga ends every function with a bare `return`, and then rejects it, even after a loop whose only exit is a `return`.
pub(super) fn fix_returns_after_infinite_loops(module: &mut Module) {
    for (_, function) in module.functions.iter_mut() {
        if let Some(ty) = function.result.as_ref().map(|result| result.ty) {
            let expressions = &mut function.expressions;
            fix_trailing_return(&mut function.body, &mut || {
                expressions.append(Expression::ZeroValue(ty), Span::UNDEFINED)
            });
        }
    }
}

fn fix_trailing_return(block: &mut Block, make_zero: &mut dyn FnMut() -> naga::Handle<Expression>) {
    match &mut block[..] {
        [.., Statement::Loop { body, break_if: None, .. }, Statement::Return { value: value @ None }]
            if !has_break(body) =>
        {
            *value = Some(make_zero());
        }
        [.., Statement::Block(inner)] => fix_trailing_return(inner, make_zero),
        [.., Statement::If { accept, reject, .. }] => {
            [accept, reject].into_iter().for_each(|arm| fix_trailing_return(arm, make_zero))
        }
        [.., Statement::Switch { cases, .. }] => {
            cases.iter_mut().for_each(|case| fix_trailing_return(&mut case.body, make_zero))
        }
        _ => {}
    }
}

/// Whether `body` contains a `break` that exits its own loop.
fn has_break(body: &Block) -> bool {
    body.iter().any(|statement| match statement {
        Statement::Break => true,
        Statement::Block(inner) => has_break(inner),
        Statement::If { accept, reject, .. } => has_break(accept) || has_break(reject),
        _ => false,
    })
}

/// naga types the lane in `subgroupBroadcast(x, 0)` as `i32`, and then accepts only a `u32`.
pub(super) fn fix_literal_lanes(module: &mut Module) {
    use GatherMode::{Broadcast, QuadBroadcast, Shuffle, ShuffleDown, ShuffleUp, ShuffleXor};
    let entry_points = module.entry_points.iter_mut().map(|entry_point| &mut entry_point.function);
    for function in module.functions.iter_mut().map(|(_, function)| function).chain(entry_points) {
        let expressions = &mut function.expressions;
        let Ok(()) = walk::visit_statements_mut::<!>(&mut function.body, &mut |statement, span| {
            if let Statement::SubgroupGather { mode, .. } = statement
                && let Broadcast(lane) | QuadBroadcast(lane) | Shuffle(lane) | ShuffleDown(lane) | ShuffleUp(lane)
                | ShuffleXor(lane) = mode
                && let Expression::Literal(Literal::I32(lane_index @ 0..)) = expressions[*lane]
            {
                *lane = expressions.append(Expression::Literal(Literal::U32(lane_index as u32)), span);
            }
            Ok(())
        });
    }
}
