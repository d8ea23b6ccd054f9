//! Statements that do not change the flow of control.

use naga::{Barrier, Function, Handle, Statement};
use triga_core::Result;

use super::{Expr, Writer};

impl Writer<'_, '_> {
    /// `lanes` is the mask of the subgroup's lanes that run the statement together.
    pub(super) fn write_simple_statement(&mut self, statement: &Statement, lanes: &str) -> Result<()> {
        match *statement {
            Statement::Emit(ref range) => range.clone().try_for_each(|expression| self.evaluate(expression)),
            Statement::Store { pointer, value } => self.write_store(pointer, value),
            Statement::Atomic { pointer, fun, value, result } => self.write_atomic(pointer, fun, value, result),
            Statement::Call { function, ref arguments, result } => {
                self.write_call(function, arguments, result, lanes, None)
            }
            Statement::ControlBarrier(barrier) => self.write_barrier(barrier, lanes),
            Statement::MemoryBarrier(_) => {
                self.write_line("wgsl_fence();");
                Ok(())
            }
            Statement::WorkGroupUniformLoad { pointer, result } => {
                self.write_barrier(Barrier::WORK_GROUP, lanes)?;
                self.write_load(result, pointer)?;
                self.write_barrier(Barrier::WORK_GROUP, lanes)
            }
            Statement::SubgroupBallot { result, predicate } => self.write_subgroup_ballot(result, predicate, lanes),
            Statement::SubgroupBallotFindBit { order, argument, result } => {
                self.write_find_bit(order, argument, result)
            }
            Statement::SubgroupGather { mode, argument, result } => self.write_gather(mode, argument, result, lanes),
            Statement::SubgroupCollectiveOperation { op, collective_op, argument, result } => {
                self.write_collective(op, collective_op, argument, result, lanes)
            }
            Statement::DebugPrintf { .. } => Err(self.create_unsupported_error("`debugPrintf`")),
            Statement::CooperativeStore { .. } => Err(self.create_unsupported_error("cooperative matrices")),
            _ => Err(self.create_unsupported_error("textures, samplers or ray tracing")),
        }
    }

    /// `predicate` is passed to a callee that is [predicated](super::predication). Without one, its barriers are
    /// unreachable.
    pub(super) fn write_call(
        &mut self,
        callee: Handle<Function>,
        arguments: &[Expr],
        result: Option<Expr>,
        lanes: &str,
        predicate: Option<&str>,
    ) -> Result<()> {
        let mut values = arguments.iter().map(|&argument| self.get_value(argument)).collect::<Result<Vec<_>>>()?;
        let program = &self.program;
        let name = program.find_native_function(callee).unwrap_or_else(|| {
            for global in program.iter_used_globals(&program.shader.info[callee]) {
                values.push(program.format_global_name(global));
                values.extend(
                    program.variables_with_length.contains(&global).then(|| program.format_length_name(global)),
                );
            }
            values.extend(program.summaries[callee.index()].uses_lanes.then(|| lanes.into()));
            if program.needs_predication(&program.summaries[callee.index()]) {
                values.push(predicate.unwrap_or("false").into());
            }
            program.format_function_name(callee)
        });
        let call = format!("{name}({})", values.join(", "));
        match result {
            Some(result) => drop(self.define(result, &call)?),
            None => line!(self, "{call};"),
        }
        Ok(())
    }

    pub(super) fn write_barrier(&mut self, barrier: Barrier, lanes: &str) -> Result<()> {
        if barrier == Barrier::SUB_GROUP {
            self.subgroup_size()?;
            line!(self, "wgsl_subgroup_barrier({lanes});");
        } else if barrier.contains(Barrier::STORAGE) {
            if self.module.global_variables.iter().any(|(_, global)| !global.memory_decorations.is_empty()) {
                self.write_line("wgsl_fence();");
            }
            self.write_line("wgsl_barrier_storage();");
        } else {
            self.write_line("wgsl_barrier_workgroup();");
        }
        Ok(())
    }
}
