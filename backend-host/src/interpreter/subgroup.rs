//! Operations across a subgroup.

use naga::CollectiveOperation;

use super::Interpreter;
use crate::ops::{read_lane, write_lane};
use crate::program::{MAX_SUBGROUP, Reg, Subgroup, Width};

impl Interpreter<'_> {
    /// Executes `operation` in each subgroup. Only the last workgroup of a batch may have a partial subgroup.
    #[inline(never)]
    pub(super) fn execute_subgroup_op(
        &mut self,
        operation: Subgroup,
        out: Reg,
        [argument, second]: [Reg; 2],
        width: Width,
    ) {
        let (size, lanes) = (self.kernel.subgroup_size, self.registers.rows.lanes());
        let values = self.registers.materialize_dense(argument, width, 0, &self.active);
        let results = self.registers.overwrite_lanes(out);
        // SAFETY: both closures receive only lanes of the batch.
        let value = |lane| unsafe { read_lane(values, lane, width) };
        // SAFETY: as above.
        let set = |lane, bits| unsafe { write_lane(results, lane, width, bits) };
        let mut active_lanes = [0; MAX_SUBGROUP];
        for first in (0..lanes).step_by(size) {
            let mut count = 0;
            for lane in first..lanes.min(first + size) {
                active_lanes[count] = lane;
                count += usize::from(self.active.contains(lane));
            }
            let active_lanes = &active_lanes[..count];
            let Some((&first_active, others)) = active_lanes.split_first() else { continue };
            let set_all = |bits| active_lanes.iter().for_each(|&lane| set(lane, bits));
            match operation {
                Subgroup::Ballot { word } => {
                    let ballot =
                        active_lanes.iter().fold(0, |ballot, &lane| ballot | u128::from(value(lane)) << (lane - first));
                    set_all(((ballot >> (32 * word)) as u32).into());
                }
                Subgroup::First => set_all(value(first_active)),
                Subgroup::Shuffle => {
                    for &lane in active_lanes {
                        // WGSL leaves a shuffle from a missing or inactive lane unspecified.
                        let source_index = self.registers.get(second, lane, Width::Single) as usize;
                        let is_active = source_index < size && self.active.contains(first + source_index);
                        set(lane, value(if is_active { first + source_index } else { lane }));
                    }
                }
                Subgroup::Collect(kind, op) => {
                    let exclusive = kind == CollectiveOperation::ExclusiveScan;
                    let mut total = value(first_active);
                    set(first_active, if exclusive { self.registers.get(second, first_active, width) } else { total });
                    for &lane in others {
                        let previous_total = total;
                        total = (op.scalar)(previous_total, value(lane), 0);
                        set(lane, if exclusive { previous_total } else { total });
                    }
                    if kind == CollectiveOperation::Reduce {
                        set_all(total);
                    }
                }
            }
        }
    }
}
