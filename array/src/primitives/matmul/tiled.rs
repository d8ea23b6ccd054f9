//! The portable matrix product: tiles in workgroup memory, with split-K where there are few tiles.

use smallvec::SmallVec;
use triga_core::{Capabilities, DType, Kind, Matmul, MatrixLayout, Result, ensure};

use crate::ir::{KernelSource, NodeRef, Primitive, StepBuffer, StepBuffers, StepBuilder, TensorType};

const WORKGROUP_SIZE: u32 = 256;
/// The bytes in a pair of panels, which is all the workgroup memory that WebGPU guarantees.
const STAGE_BYTES: u32 = 16 << 10;
/// The maximum number of terms that are added serially.
const MAX_SERIAL_TERMS: u64 = 16 << 10;
/// A shorter split of the inner axis does not amortize storing and adding its result.
const MIN_SPLIT_LEN: u64 = 256;

pub fn is_supported(capabilities: &Capabilities) -> bool {
    let limits = &capabilities.limits;
    limits.max_workgroup_size() >= WORKGROUP_SIZE && limits.workgroup_memory >= STAGE_BYTES
}

/// The compile-time options of `tiled.wgsl`.
struct MatmulConfig {
    dtype: DType,
    blocks: u32,
    tile_k: u32,
    stages: u32,
    is_aligned: bool,
    uses_index64: bool,
}

impl MatmulConfig {
    fn write_wgsl(&self) -> String {
        let Self { dtype, blocks, tile_k, stages, is_aligned, uses_index64 } = *self;
        let enable = if dtype == DType::F64 { "enable wgpu_f64;" } else { "" };
        let (element, index) = (dtype.wgsl(), if uses_index64 { "u64" } else { "u32" });
        let multiply_add = if dtype.kind() == Kind::Real { "fma(a, b, c)" } else { "a * b + c" };
        let buffers = if is_aligned { include_str!("aligned.wgsl") } else { include_str!("unaligned.wgsl") };
        format!(
            "{enable}\nalias Element = {element};\nalias Index = {index};\n\
             const BLOCKS = {blocks}u;\nconst TILE_K = {tile_k}u;\nconst STAGES = {stages}u;\n\
             fn multiply_add(a: Quad, b: Quad, c: Quad) -> Quad {{ return {multiply_add}; }}\n{buffers}\n{}",
            include_str!("tiled.wgsl")
        )
    }
}

/// A product of real or integer matrices of 32- or 64-bit elements.
pub struct TiledMatmul {
    matmul: Matmul,
    /// If it is above 1, the output has a row for each split of the inner axis, and the product is their sum.
    pub split_count: u64,
    split_len: u64,
    tile_size: u64,
    output: TensorType,
}

impl TiledMatmul {
    /// `output` is the product's type and shape, which may be complex where `matmul` is real.
    pub fn new(matmul: Matmul, mut output: TensorType, capabilities: &Capabilities) -> Result<Self> {
        let Matmul { dtype, batches, rows, inner, columns, .. } = matmul;
        let units = u64::from(capabilities.compute_units);
        let count_tiles = |size: u64| batches * rows.div_ceil(size) * columns.div_ceil(size);

        // Large tiles read half as much for each product, if there are enough of them and they are not mostly padding.
        let is_large =
            dtype.size() == 4 && 4 * count_tiles(128) >= 3 * units && 3 * count_tiles(128) <= count_tiles(64);
        let tile_size = if is_large { 128 } else { 64 };

        let max_serial =
            capabilities.limits.loop_iterations.map_or(MAX_SERIAL_TERMS, |limit| MAX_SERIAL_TERMS.min(limit.into()));
        let split_count =
            (2 * units / count_tiles(tile_size)).min(inner / MIN_SPLIT_LEN).max(inner.div_ceil(max_serial));
        let split_len = inner.div_ceil(split_count).next_multiple_of(get_tile_k(tile_size, dtype).into());
        let split_count = inner.div_ceil(split_len);
        let max_batches = u64::from(u32::MAX) / split_count;
        ensure!(batches <= max_batches, Limit, "a product has at most {max_batches} matrices, not {batches}");
        if split_count > 1 {
            output.1 = [split_count as usize, output.1.iter().product()].into();
        }
        Ok(Self { matmul, split_count, split_len, tile_size, output })
    }
}

fn get_tile_k(tile_size: u64, dtype: DType) -> u32 {
    STAGE_BYTES / (2 * tile_size as u32 * dtype.size() as u32)
}

/// The offset, the batch stride, the leading stride, and whether the inner axis is the contiguous one.
fn encode_layout(MatrixLayout { offset, strides }: MatrixLayout, inner_axis: usize) -> [u64; 4] {
    let (inner_stride, outer_stride) = (strides[inner_axis], strides[3 - inner_axis]);
    let is_inner_contiguous = inner_stride == 1;
    [offset, strides[0], if is_inner_contiguous { outer_stride } else { inner_stride }, is_inner_contiguous.into()]
}

// SAFETY: the kernel reads only the elements that the extents and layouts describe, and writes only its output.
unsafe impl Primitive for TiledMatmul {
    fn name(&self) -> &'static str {
        "matmul"
    }

    fn infer_outputs(&self, _: &[NodeRef]) -> SmallVec<TensorType, 2> {
        [self.output.clone()].into()
    }

    fn lower(&self, steps: &mut dyn StepBuilder, inputs: &[StepBuffer]) -> Result<StepBuffers> {
        let Self {
            matmul: Matmul { dtype, batches, rows, inner, columns, left, right }, split_count, tile_size, ..
        } = *self;
        let output = steps.allocate((batches * rows * columns).saturating_mul(split_count * dtype.size() as u64))?;
        let buffers = [&inputs[0], &inputs[1], &output];
        let layouts = [encode_layout(left, 2), encode_layout(right, 1)];
        let is_aligned = |[offset, batch_stride, leading_stride, is_inner_contiguous]: [u64; 4], outer: u64| {
            let row_len = if is_inner_contiguous == 1 { inner } else { outer };
            [offset, batch_stride, leading_stride, row_len].iter().all(|size| size % 4 == 0)
        };
        let config = MatmulConfig {
            dtype,
            blocks: tile_size as u32 / 64,
            tile_k: get_tile_k(tile_size, dtype),
            stages: (steps.device().capabilities().limits.workgroup_memory / STAGE_BYTES).min(2),
            is_aligned: is_aligned(layouts[0], rows) && is_aligned(layouts[1], columns) && columns % 4 == 0,
            uses_index64: buffers.iter().any(|buffer| buffer.size / dtype.size() as u64 > i32::MAX as u64),
        };
        let mut immediates = SmallVec::<u8, 128>::new();
        for field in [batches, rows, columns, inner, self.split_len].iter().chain(layouts.as_flattened()) {
            immediates.extend_from_slice_copy(&field.to_le_bytes()[..if config.uses_index64 { 8 } else { 4 }]);
        }
        let cache_key = &[dtype as u32, config.blocks, config.is_aligned.into(), config.uses_index64.into()];
        let kernel = KernelSource { name: "matmul", cache_key, write_wgsl: &|| config.write_wgsl() };
        let workgroups = [columns.div_ceil(tile_size), rows.div_ceil(tile_size), split_count * batches];
        steps.launch(&kernel, &buffers, &immediates, workgroups.map(|count| count as u32))?;
        Ok([output].into())
    }
}
