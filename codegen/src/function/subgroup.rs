//! Subgroup operations. `lanes` is always the mask of the participating lanes.

use naga::{BallotFindBitOrder, CollectiveOperation, Direction, GatherMode, SubgroupOperation};
use triga_core::Result;

use super::{Expr, Writer, zip_components};
use crate::scalar;

impl Writer<'_, '_> {
    pub(super) fn subgroup_size(&self) -> Result<u32> {
        self.program.syntax.subgroup_size.ok_or_else(|| self.create_unsupported_error("subgroups"))
    }

    pub(super) fn write_subgroup_ballot(&mut self, result: Expr, predicate: Option<Expr>, lanes: &str) -> Result<()> {
        self.subgroup_size()?;
        let votes = match predicate {
            Some(predicate) => format!("wgsl_ballot({lanes}, {})", self.get_value(predicate)?),
            None => lanes.into(),
        };
        self.define(result, &format!("{{{votes}, 0u, 0u, 0u}}")).map(drop)
    }

    pub(super) fn write_find_bit(&mut self, order: BallotFindBitOrder, ballot: Expr, result: Expr) -> Result<()> {
        self.subgroup_size()?;
        let end = if order == BallotFindBitOrder::Lsb { "trailing" } else { "leading" };
        self.define(result, &format!("wgsl_first_{end}_bit_u32({}.x)", self.get_value(ballot)?)).map(drop)
    }

    pub(super) fn write_gather(&mut self, mode: GatherMode, argument: Expr, result: Expr, lanes: &str) -> Result<()> {
        self.subgroup_size()?;
        let (helper, source) = match mode {
            GatherMode::BroadcastFirst => ("shuffle_idx", format!("wgsl_trailing_zeros_u32({lanes})")),
            GatherMode::Broadcast(lane) | GatherMode::Shuffle(lane) => ("shuffle_idx", self.get_value(lane)?),
            GatherMode::ShuffleDown(distance) => ("shuffle_down", self.get_value(distance)?),
            GatherMode::ShuffleUp(distance) => ("shuffle_up", self.get_value(distance)?),
            GatherMode::ShuffleXor(mask) => ("shuffle_bfly", self.get_value(mask)?),
            GatherMode::QuadBroadcast(lane) => ("quad_broadcast", self.get_value(lane)?),
            GatherMode::QuadSwap(Direction::X) => ("shuffle_bfly", "1u".into()),
            GatherMode::QuadSwap(Direction::Y) => ("shuffle_bfly", "2u".into()),
            GatherMode::QuadSwap(Direction::Diagonal) => ("shuffle_bfly", "3u".into()),
        };
        let scalar = self.get_scalar_type(argument)?;
        let gathered = zip_components(&[self.get_components(argument)?], |x| {
            scalar::format_helper_call(helper, scalar, &[lanes, x[0], &source])
        });
        self.define_components(result, gathered)
    }

    pub(super) fn write_collective(
        &mut self,
        operation: SubgroupOperation,
        collective_op: CollectiveOperation,
        argument: Expr,
        result: Expr,
        lanes: &str,
    ) -> Result<()> {
        self.subgroup_size()?;
        let name = match operation {
            SubgroupOperation::All => "all",
            SubgroupOperation::Any => "any",
            SubgroupOperation::Add => "add",
            SubgroupOperation::Mul => "mul",
            SubgroupOperation::Min => "min",
            SubgroupOperation::Max => "max",
            SubgroupOperation::And => "and",
            SubgroupOperation::Or => "or",
            SubgroupOperation::Xor => "xor",
        };
        let identity = if operation == SubgroupOperation::Mul { "1" } else { "0" };
        let scalar = scalar::get_compute_type(self.get_scalar_type(argument)?);
        let combined = zip_components(&[self.get_operand(argument)?], |x| match collective_op {
            _ if scalar == naga::Scalar::BOOL => format!("wgsl_subgroup_{name}({lanes}, {})", x[0]),
            CollectiveOperation::Reduce => {
                scalar::format_helper_call(&format!("reduce_{name}"), scalar, &[lanes, x[0]])
            }
            CollectiveOperation::InclusiveScan => {
                scalar::format_helper_call(&format!("inclusive_{name}"), scalar, &[lanes, x[0]])
            }
            CollectiveOperation::ExclusiveScan => {
                scalar::format_helper_call(&format!("exclusive_{name}"), scalar, &[lanes, x[0], identity])
            }
        });
        self.define_computed(result, combined)
    }
}
