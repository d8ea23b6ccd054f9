//! Matrix products, by the gemm crate.

use gemm::Parallelism;
use triga_core::backend::{Matmul, MatrixLayout, Region};
use triga_core::{Complex32, Complex64, DType, Result, ensure};

use crate::memory::Bytes;
use crate::threads;

/// The multiplication count below which a product runs on one thread.
const MIN_PARALLEL_COST: usize = 1 << 18;

#[derive(Clone, Copy)]
struct GemmOperand {
    bytes: Bytes,
    offset: usize,
    strides: [usize; 3],
}

impl GemmOperand {
    fn new(region: Region<'_>, matrices: MatrixLayout) -> Self {
        Self { bytes: region.into(), offset: matrices.offset as usize, strides: matrices.strides.map(|s| s as usize) }
    }
}

/// A [`Matmul`] that borrows nothing.
pub struct MatmulTask {
    dtype: DType,
    batches: usize,
    rows: usize,
    inner: usize,
    columns: usize,
    left: GemmOperand,
    right: GemmOperand,
    out: Bytes,
}

impl MatmulTask {
    pub fn new(product: &Matmul, buffers: &[Region<'_>]) -> Result<Self> {
        let alignment = product.dtype.real().size();
        for &region in buffers {
            let address = Bytes::from(region).address_at(0);
            ensure!(
                address.addr().is_multiple_of(alignment),
                Argument,
                "a product of {} needs its matrices at multiples of {alignment} bytes, and one is at {address:p}; copy \
                 it first",
                product.dtype
            );
        }
        Ok(Self {
            dtype: product.dtype,
            batches: product.batches as usize,
            rows: product.rows as usize,
            inner: product.inner as usize,
            columns: product.columns as usize,
            left: GemmOperand::new(buffers[0], product.left),
            right: GemmOperand::new(buffers[1], product.right),
            out: buffers[2].into(),
        })
    }

    /// The multiplication count of one matrix product, with a minimum that accounts for the call overhead.
    fn estimate_cost(&self) -> usize {
        (self.rows * self.columns).saturating_mul(self.inner.max(1)).max(1 << 10)
    }

    pub fn should_run_inline(&self) -> bool {
        self.estimate_cost().saturating_mul(self.batches) < MIN_PARALLEL_COST
    }

    /// # Safety
    ///
    /// The matrices are valid and aligned, and the result overlaps neither operand.
    pub unsafe fn run(&self) {
        // SAFETY: guaranteed by the caller.
        let multiply = |batch, parallelism| unsafe {
            match self.dtype {
                DType::F32 => self.multiply(batch, 1f32, parallelism),
                DType::F64 => self.multiply(batch, 1f64, parallelism),
                DType::Complex32 => self.multiply(batch, Complex32::ONE, parallelism),
                _ => self.multiply(batch, Complex64::ONE, parallelism),
            }
        };
        if self.estimate_cost() < MIN_PARALLEL_COST || self.batches >= 4 * threads::get_thread_count() {
            let batches_per_task = MIN_PARALLEL_COST.div_ceil(self.estimate_cost());
            threads::for_each((0..self.batches).step_by(batches_per_task), |first| {
                (first..self.batches).take(batches_per_task).for_each(|batch| multiply(batch, Parallelism::None));
            });
        } else {
            threads::install(&|threads| {
                let parallelism = if threads > 1 { Parallelism::Rayon(threads) } else { Parallelism::None };
                (0..self.batches).for_each(|batch| multiply(batch, parallelism));
            });
        }
    }

    unsafe fn multiply<T: Copy + Default + 'static>(&self, batch: usize, one: T, parallelism: Parallelism) {
        let [(left, left_row, left_column), (right, right_row, right_column)] =
            [self.left, self.right].map(|operand| {
                let [matrix, row, column] = operand.strides;
                (
                    operand.bytes.address_at((operand.offset + batch * matrix) * size_of::<T>()).cast(),
                    row as isize,
                    column as isize,
                )
            });
        let out = self.out.address_at(batch * self.rows * self.columns * size_of::<T>()).cast();
        // SAFETY: as for `run`.
        #[rustfmt::skip]
        unsafe {
            gemm::gemm::<T>(
                self.rows, self.columns, self.inner,
                out, 1, self.columns as isize, false,
                left, left_column, left_row,
                right, right_column, right_row,
                T::default(), one,
                false, false, false,
                parallelism,
            )
        };
    }
}
