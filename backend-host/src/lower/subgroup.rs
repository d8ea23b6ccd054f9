//! Subgroup operations.

use naga::{Direction, GatherMode, Scalar, ScalarKind, Span, Statement, SubgroupOperation};
use triga_core::Result;

use super::arithmetic::get_integer_range;
use super::builder::find_op;
use super::{Frame, Lowering};
use crate::ops::Opcode;
use crate::program::{CHUNK, Input, Instruction, Reg, Subgroup, Width};

impl<'a> Lowering<'a> {
    pub(super) fn subgroup_size(&self) -> u32 {
        self.capabilities.subgroup_size.unwrap_or(CHUNK as u32)
    }

    /// Emits the invocation's subgroup id and its index in the subgroup.
    pub(super) fn emit_subgroup_position(&mut self) -> (Reg, Reg) {
        let size = self.subgroup_size().into();
        let index = self.read_input(Input::LocalIndex);
        [Opcode::Divide, Opcode::Remainder]
            .map(|code| self.builder.apply_constant(code, Scalar::U32, index, size))
            .into()
    }

    fn emit_subgroup_op(&mut self, operation: Subgroup, scalar: Scalar, args: [Reg; 2]) -> Reg {
        self.builder.define(|out| Instruction::Subgroup { operation, out, args, width: Width::from_size(scalar.width) })
    }

    pub(super) fn lower_subgroup_statement(
        &mut self,
        frame: &mut Frame<'a>,
        statement: &Statement,
        span: Span,
    ) -> Result<()> {
        match *statement {
            Statement::SubgroupBallot { result, predicate } => {
                let vote = match predicate {
                    Some(predicate) => self.get_scalar(frame, predicate)?,
                    None => self.builder.intern_u32(1),
                };
                let words =
                    [0, 1, 2, 3].map(|word| self.emit_subgroup_op(Subgroup::Ballot { word }, Scalar::U32, [vote; 2]));
                frame.set_value(result, words);
            }
            Statement::SubgroupGather { mode, argument, result } => {
                let (scalar, values) = (self.get_scalar_type(frame, argument), self.get_scalars(frame, argument)?);
                let source = self.emit_source_lane(frame, mode)?;
                let gathered = values.iter().map(|&value| match source {
                    Some(source) => self.emit_subgroup_op(Subgroup::Shuffle, scalar, [value, source]),
                    None => self.emit_subgroup_op(Subgroup::First, scalar, [value; 2]),
                });
                frame.set_value(result, gathered.collect::<Vec<_>>());
            }
            Statement::SubgroupCollectiveOperation { op: operation, collective_op, argument, result } => {
                let (scalar, values) = (self.get_scalar_type(frame, argument), self.get_scalars(frame, argument)?);
                let (code, identity) = self.get_op_and_identity(operation, scalar);
                let collect = Subgroup::Collect(collective_op, find_op(code, scalar));
                let collected = values.iter().map(|&value| {
                    let wide = self.emit_subgroup_op(collect, scalar, [value, identity]);
                    self.builder.narrow(wide, scalar)
                });
                frame.set_value(result, collected.collect::<Vec<_>>());
            }
            Statement::DebugPrintf { .. } => Err(self.create_unsupported_error("`debugPrintf`", span))?,
            _ => Err(self.create_unsupported_error("a texture, a ray query or a cooperative matrix", span))?,
        }
        Ok(())
    }

    /// The lane that a gather reads, unless it is the first active one.
    fn emit_source_lane(&mut self, frame: &mut Frame<'a>, mode: GatherMode) -> Result<Option<Reg>> {
        let mut lane_index = self.emit_subgroup_position().1;
        let (code, operand) = match mode {
            GatherMode::BroadcastFirst => return Ok(None),
            GatherMode::Broadcast(lane) | GatherMode::Shuffle(lane) => return self.get_scalar(frame, lane).map(Some),
            GatherMode::ShuffleDown(offset) => (Opcode::Add, self.get_scalar(frame, offset)?),
            GatherMode::ShuffleUp(offset) => (Opcode::Subtract, self.get_scalar(frame, offset)?),
            GatherMode::ShuffleXor(mask) => (Opcode::Xor, self.get_scalar(frame, mask)?),
            GatherMode::QuadBroadcast(lane) => {
                lane_index = self.builder.apply_constant(Opcode::And, Scalar::U32, lane_index, -4.0);
                (Opcode::Add, self.get_scalar(frame, lane)?)
            }
            GatherMode::QuadSwap(Direction::X) => (Opcode::Xor, self.builder.intern_u32(1)),
            GatherMode::QuadSwap(Direction::Y) => (Opcode::Xor, self.builder.intern_u32(2)),
            GatherMode::QuadSwap(Direction::Diagonal) => (Opcode::Xor, self.builder.intern_u32(3)),
        };
        Ok(Some(self.builder.apply_unnarrowed(code, Scalar::U32, &[lane_index, operand])))
    }

    /// An operation and its identity.
    fn get_op_and_identity(&mut self, operation: SubgroupOperation, scalar: Scalar) -> (Opcode, Reg) {
        use SubgroupOperation as S;
        let (code, identity) = match operation {
            S::All => (Opcode::And, 1.0),
            S::And => (Opcode::And, -1.0),
            S::Any | S::Or => (Opcode::Or, 0.0),
            S::Xor => (Opcode::Xor, 0.0),
            S::Add => (Opcode::Add, 0.0),
            S::Mul => (Opcode::Multiply, 1.0),
            S::Min if scalar.kind == ScalarKind::Float => (Opcode::Min, f64::INFINITY),
            S::Max if scalar.kind == ScalarKind::Float => (Opcode::Max, f64::NEG_INFINITY),
            S::Min => return (Opcode::Min, self.builder.intern_bits(scalar, get_integer_range(scalar).1)),
            S::Max => return (Opcode::Max, self.builder.intern_bits(scalar, get_integer_range(scalar).0)),
        };
        (code, self.builder.intern_number(scalar, identity))
    }
}
