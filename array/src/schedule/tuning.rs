//! The sizes and thresholds that affect only speed, derived from a device's capabilities.

use std::ops::RangeInclusive;

use triga_core::Capabilities;

use super::primitive_tuning::PrimitiveTuning;

const DEFAULT_WORKGROUP_SIZE: u64 = 256;
const LARGE_WORKGROUP_SIZE: u64 = 1024;

/// How work is divided on one device. Workgroup sizes are powers of two within the device's limits.
pub struct TuningProfile {
    pub default_workgroup_size: u64,
    pub large_workgroup_size: u64,
    /// The workgroups of the default size that saturate the device, and their threads.
    pub saturating_workgroup_count: u64,
    pub saturating_thread_count: u64,
    /// The 32-bit elements in a memory sector and in a cache line.
    pub sector_len: u64,
    pub cache_line_len: u64,
    /// The subgroup size, if shuffles are faster than workgroup memory.
    pub shuffle_subgroup_size: Option<u64>,
    pub thread_layout: ThreadLayout,
    /// The first rule that matches a program gives its unroll factor. With no match, it is 1.
    pub unroll_rules: &'static [UnrollRule],
    /// Whether the loads of an unrolled loop are addressed relative to the first, so that they share an address
    /// register.
    pub shares_base_address: bool,
    pub fusion: FusionTuning,
    pub map: MapTuning,
    pub reduction: ReductionTuning,
    pub scan: ScanTuning,
    pub primitives: PrimitiveTuning,
}

/// The assignment of threads to elements that uses memory bandwidth best.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ThreadLayout {
    /// Adjacent threads access adjacent elements, and many workgroups hide latency.
    Coalesced,
    /// Each workgroup accesses one long contiguous range, because one core runs all its threads.
    Contiguous,
}

/// An unroll factor, which is the number of items that a thread processes at once, and the programs that it is for.
pub struct UnrollRule {
    pub scope: UnrollScope,
    pub instruction_costs: RangeInclusive<usize>,
    /// Counts only the loads inside the loop.
    pub max_load_count: usize,
    pub factor: u64,
}

#[derive(Clone, Copy)]
pub enum UnrollScope {
    All,
    Reductions,
    FloatSums,
}

/// Enough loads in flight to hide memory latency, without a kernel that is slow to compile.
const GPU_UNROLL_RULES: &[UnrollRule] = &[
    UnrollRule { scope: UnrollScope::Reductions, instruction_costs: 0..=32, max_load_count: 2, factor: 8 },
    // Long arithmetic delays a thread's next loads.
    UnrollRule { scope: UnrollScope::All, instruction_costs: 33..=80, max_load_count: 3, factor: 8 },
    UnrollRule { scope: UnrollScope::All, instruction_costs: 0..=128, max_load_count: usize::MAX, factor: 4 },
];

/// A factor of 2 offsets the cost of compensated summation. A larger one evicts the registers from the cache.
const CPU_UNROLL_RULES: &[UnrollRule] =
    &[UnrollRule { scope: UnrollScope::FloatSums, instruction_costs: 0..=80, max_load_count: usize::MAX, factor: 2 }];

/// The cost model that places fusion boundaries. Costs are in instructions.
pub struct FusionTuning {
    /// Bounds compile time and register use.
    pub max_instruction_count: usize,
    /// Bounds planning time: a kernel is lowered again for each output that is added to it.
    pub max_output_count: usize,
    /// A node that costs at most this is recomputed in each kernel that uses it.
    pub max_recomputed_cost: u64,
    /// The number of positions at which a broadcast expansion is recomputed before it is materialized.
    pub max_position_count: usize,
    /// The cost of writing an element and reading it back.
    pub store_cost: u64,
    pub launch_cost: u64,
    /// The added cost of a load for which adjacent threads read different sectors.
    pub uncoalesced_cost: u64,
}

/// Elementwise kernels.
pub struct MapTuning {
    /// A transposed access is tiled only in programs with at least this unroll factor.
    pub min_tiled_unroll_factor: u64,
    /// A program that loads from one source at least this often is a stencil.
    pub min_stencil_load_count: u64,
}

/// Reduction kernels.
pub struct ReductionTuning {
    /// The items that a thread takes of a contiguous row, when the rows saturate the device and when they do not.
    pub items_per_thread: u64,
    pub unsaturated_items_per_thread: u64,
    /// The same for a strided row.
    pub strided_items_per_thread: u64,
    pub unsaturated_strided_items_per_thread: u64,
    /// The items per thread that set the workgroup size for a row that stays in registers between reductions.
    pub resident_items_per_thread: u64,
    /// A row stays in registers up to this many items per thread, and this many instructions after unrolling.
    pub max_resident_items_per_thread: u64,
    pub max_resident_instruction_count: u64,
    /// A reduction that does not saturate the device gets a second kernel above both of these.
    pub split_items_per_thread: u64,
    pub split_element_count: u64,
    /// The rows that a workgroup takes in the first stage of a strided reduction.
    pub max_partial_row_count: u64,
    /// The loop iterations whose terms are added plainly before each compensated addition. A power of two.
    pub compensation_interval: u32,
}

/// Scan kernels.
pub struct ScanTuning {
    /// Workgroup memory for a tile, which leaves room for several workgroups on a compute unit. 0 disables tiles.
    pub max_tile_bytes: u64,
    /// The choices of items per thread in a tile. They are odd, which avoids bank conflicts.
    pub tile_items_per_thread: &'static [u64],
    /// A row of at most this many items is scanned by one thread.
    pub max_serial_item_count: u64,
    /// The items that one thread scans without a tile, and the same in a contiguous row that is longer than that.
    pub serial_part_size: u64,
    pub contiguous_serial_part_size: u64,
    /// Tiles of strided rows are slow, but take fewer launches. They are used below `max_strided_row_count` rows, but
    /// for an array of over `large_element_count` elements only below `max_large_strided_row_count` rows.
    pub max_strided_row_count: u64,
    pub max_large_strided_row_count: u64,
    pub large_element_count: u64,
}

impl TuningProfile {
    #[inline]
    pub fn new(capabilities: &Capabilities) -> Self {
        let profile = Self::for_gpu(capabilities);
        if capabilities.cpu_like { profile.adapt_to_cpu() } else { profile }
    }

    #[inline]
    fn for_gpu(capabilities: &Capabilities) -> Self {
        let max_power_of_two = 1 << capabilities.limits.max_workgroup_size().ilog2();
        let compute_unit_count = u64::from(capabilities.compute_units);
        Self {
            default_workgroup_size: DEFAULT_WORKGROUP_SIZE.min(max_power_of_two),
            large_workgroup_size: LARGE_WORKGROUP_SIZE.min(max_power_of_two),
            saturating_workgroup_count: 8 * compute_unit_count,
            saturating_thread_count: 8 * compute_unit_count * DEFAULT_WORKGROUP_SIZE,
            sector_len: 8,
            cache_line_len: 32,
            shuffle_subgroup_size: capabilities.subgroup_size.map(u64::from),
            thread_layout: ThreadLayout::Coalesced,
            unroll_rules: GPU_UNROLL_RULES,
            shares_base_address: true,
            fusion: FusionTuning {
                max_instruction_count: 640,
                max_output_count: 24,
                max_recomputed_cost: 32,
                max_position_count: 8,
                store_cost: 40,
                launch_cost: compute_unit_count << 18,
                uncoalesced_cost: 16,
            },
            map: MapTuning { min_tiled_unroll_factor: 2, min_stencil_load_count: 3 },
            reduction: ReductionTuning {
                items_per_thread: 32,
                unsaturated_items_per_thread: 8,
                strided_items_per_thread: 64,
                unsaturated_strided_items_per_thread: 4,
                resident_items_per_thread: if capabilities.large_workgroups { 8 } else { 16 },
                max_resident_items_per_thread: 16,
                max_resident_instruction_count: 1024,
                split_items_per_thread: 64,
                split_element_count: 0,
                max_partial_row_count: 32,
                compensation_interval: 1,
            },
            scan: ScanTuning {
                max_tile_bytes: if capabilities.large_workgroups { 44 << 10 } else { 24 << 10 },
                tile_items_per_thread: &[1, 5, 7, 15, 23, 43],
                max_serial_item_count: 32,
                serial_part_size: 64,
                contiguous_serial_part_size: 64,
                max_strided_row_count: 32,
                max_large_strided_row_count: 4,
                large_element_count: 1 << 20,
            },
            primitives: PrimitiveTuning::new(capabilities),
        }
    }

    #[inline]
    fn adapt_to_cpu(self) -> Self {
        Self {
            shuffle_subgroup_size: None,
            thread_layout: ThreadLayout::Contiguous,
            unroll_rules: CPU_UNROLL_RULES,
            shares_base_address: false,
            map: MapTuning { min_tiled_unroll_factor: 1, ..self.map },
            reduction: ReductionTuning {
                strided_items_per_thread: 8,
                max_resident_instruction_count: 0,
                split_element_count: 1 << 15,
                max_partial_row_count: self.large_workgroup_size,
                // A GPU amortizes compensation over its unroll factor, which is small on a CPU.
                compensation_interval: 4,
                ..self.reduction
            },
            // A workgroup's threads are interleaved on one core, so the cache lines of all their parts must fit its
            // cache.
            scan: ScanTuning { max_tile_bytes: 0, contiguous_serial_part_size: 8, ..self.scan },
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workgroup_sizes_respect_both_limits() {
        for (invocations, first_dimension, expected) in
            [(1024, 1024, [256, 1024]), (1024, 384, [256, 256]), (100, 1024, [64, 64])]
        {
            let mut capabilities = Capabilities::WEBGPU;
            capabilities.limits.workgroup_invocations = invocations;
            capabilities.limits.workgroup_size[0] = first_dimension;
            let tuning = TuningProfile::new(&capabilities);
            assert_eq!([tuning.default_workgroup_size, tuning.large_workgroup_size], expected);
        }
    }
}
