//! The thresholds by which primitives choose among their kernels.

use triga_core::Capabilities;

/// The part of the tuning profile for sorts, products and scatters.
#[derive(Clone, Copy)]
pub struct PrimitiveTuning {
    /// A product with no more terms than this is over before a library has chosen its kernel.
    pub max_terms_without_library: u64,
    /// A product is fused, and not tiled, if the smaller of its outer extents or its inner one is at most this.
    pub max_fused_extent: usize,
    /// The same for the elements of the smaller operand.
    pub max_fused_operand_len: usize,
    /// The same for the elements of the result.
    pub max_fused_output_len: usize,
    /// The same for the terms of all the sums.
    pub max_fused_terms: usize,
    /// The longest row that a workgroup merges where there are enough keys to pay for a radix sort's tables.
    pub max_merged_row_len: u32,
    /// Whether a whole workgroup, and not one thread, sorts a tile by a digit.
    pub sorts_tiles_in_parallel: bool,
    /// The comparisons that the device makes in the time of a sort's launches.
    pub comparisons_per_sort: usize,
    /// The most threads that share a row of a sparse matrix.
    pub max_threads_per_sparse_row: u32,
    /// Whether the squares of `f32` are summed faster in `f64` than with scaling.
    pub sums_squares_in_f64: bool,
}

impl PrimitiveTuning {
    pub fn new(capabilities: &Capabilities) -> Self {
        let compute_units = capabilities.compute_units as usize;
        if capabilities.cpu_like {
            return Self {
                max_terms_without_library: 0,
                max_fused_extent: 1,
                max_fused_operand_len: 64,
                max_fused_output_len: 0,
                max_fused_terms: 256,
                max_merged_row_len: 256,
                sorts_tiles_in_parallel: false,
                comparisons_per_sort: compute_units << 14,
                max_threads_per_sparse_row: 1,
                sums_squares_in_f64: capabilities.supports(triga_core::DType::F64),
            };
        }
        Self {
            max_terms_without_library: 1 << 21,
            max_fused_extent: 4,
            max_fused_operand_len: 256,
            max_fused_output_len: 256,
            max_fused_terms: 0,
            max_merged_row_len: u32::MAX,
            sorts_tiles_in_parallel: true,
            comparisons_per_sort: compute_units << 18,
            max_threads_per_sparse_row: 32,
            sums_squares_in_f64: false,
        }
    }
}
