//! Matrix products through cuBLAS, where it is installed.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::sync::{Arc, LazyLock};

use cudarc::cublas::sys::{
    cublasComputeType_t as ComputeType, cublasGemmAlgo_t as Algorithm, cublasHandle_t, cublasOperation_t as Operation,
    cudaDataType as DataType,
};
use cudarc::driver::sys::{CUdeviceptr, CUstream};
use triga_core::backend::{Matmul, MatrixLayout, Region};
use triga_core::{Complex32, Complex64, DType, Error, ErrorKind, Result, error, exit};

use crate::context::{Context, ContextGuard, Handle};
use crate::driver::Driver;
use crate::library::{ToolkitLibrary, functions};
use crate::memory::get_device_address;
use crate::stream::Stream;

type Status = c_int;
const ALLOCATION_FAILED: Status = 3;

const LIBRARY: ToolkitLibrary = ToolkitLibrary {
    file_name: |major| if cfg!(windows) { format!("cublas64_{major}.dll") } else { format!("libcublas.so.{major}") },
    wheel: "nvidia-cublas",
};

functions! {
    struct Cublas {
        fn cublasCreate_v2(*mut cublasHandle_t) -> Status;
        fn cublasDestroy_v2(cublasHandle_t) -> Status;
        fn cublasSetStream_v2(cublasHandle_t, CUstream) -> Status;
        fn cublasGetStatusName(Status) -> *const c_char;
        fn cublasGemmEx(
            cublasHandle_t, Operation, Operation, c_int, c_int, c_int,
            *const c_void, CUdeviceptr, DataType, c_int, CUdeviceptr, DataType, c_int,
            *const c_void, CUdeviceptr, DataType, c_int,
            ComputeType, Algorithm,
        ) -> Status;
        fn cublasGemmStridedBatchedEx(
            cublasHandle_t, Operation, Operation, c_int, c_int, c_int,
            *const c_void, CUdeviceptr, DataType, c_int, i64, CUdeviceptr, DataType, c_int, i64,
            *const c_void, CUdeviceptr, DataType, c_int, i64,
            c_int, ComputeType, Algorithm,
        ) -> Status;
    }
}

impl Cublas {
    fn get() -> Result<&'static Self> {
        static CUBLAS: LazyLock<Result<Cublas>> =
            LazyLock::new(|| Cublas::load(LIBRARY.open(Driver::get()?.version.0)?));
        CUBLAS.as_ref().map_err(Error::clone)
    }

    fn check(&self, call: &str, status: Status) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: every status has a static name.
        let name = unsafe { CStr::from_ptr((self.cublasGetStatusName)(status)) }.to_string_lossy();
        let kind = if status == ALLOCATION_FAILED { ErrorKind::OutOfMemory } else { ErrorKind::Driver };
        Err(Error::new(kind, format!("{call} failed with {name}")))
    }
}

/// Whether cuBLAS is installed and can read the operands in their current layout.
pub(crate) fn supports_matmul(product: &Matmul) -> bool {
    Gemm::new(product).is_some() && Cublas::get().is_ok()
}

/// A cuBLAS handle that works on one stream.
pub(crate) struct Blas {
    library: &'static Cublas,
    context: Arc<Context>,
    handle: Handle<cublasHandle_t>,
}

impl Blas {
    pub fn new(stream: &Stream, _current: &ContextGuard) -> Result<Self> {
        let library = Cublas::get()?;
        let mut handle = ptr::null_mut();
        // SAFETY: the context is current, and the handle is tied to it.
        library.check("cublasCreate", unsafe { (library.cublasCreate_v2)(&raw mut handle) })?;
        exit::register_handler();
        let blas = Self { library, context: stream.context.clone(), handle: Handle(handle) };
        // SAFETY: the stream belongs to the same context, and outlives the handle.
        library.check("cublasSetStream", unsafe { (library.cublasSetStream_v2)(handle, stream.handle.0) })?;
        Ok(blas)
    }

    /// # Safety
    ///
    /// The context is current, and the product's memory stays valid until it has run.
    pub unsafe fn multiply(&self, product: &Matmul, buffers: &[Region<'_>]) -> Result<()> {
        let Gemm { data, compute, one, sizes: [m, n, k], batches, a, b } = Gemm::new(product)
            .ok_or_else(|| error!(Unsupported, "cuBLAS was given a product that it does not support"))?;
        let zero = ptr::from_ref(&Complex64::ZERO).cast();
        let (a_address, b_address) =
            (get_device_address(&buffers[1]) + a.offset, get_device_address(&buffers[0]) + b.offset);
        let (handle, out, algorithm) = (self.handle.0, get_device_address(&buffers[2]), Algorithm::CUBLAS_GEMM_DEFAULT);
        // SAFETY: guaranteed by the caller. With a beta of zero, `out` is not read.
        #[rustfmt::skip]
        let (call, status) = unsafe {
            if batches == 1 {
                ("cublasGemmEx", (self.library.cublasGemmEx)(
                    handle, a.operation, b.operation, m, n, k,
                    one, a_address, data, a.leading_dimension, b_address, data, b.leading_dimension,
                    zero, out, data, m,
                    compute, algorithm,
                ))
            } else {
                ("cublasGemmStridedBatchedEx", (self.library.cublasGemmStridedBatchedEx)(
                    handle, a.operation, b.operation, m, n, k,
                    one, a_address, data, a.leading_dimension, a.batch_stride, b_address, data, b.leading_dimension, b.batch_stride,
                    zero, out, data, m, i64::from(m) * i64::from(n),
                    batches, compute, algorithm,
                ))
            }
        };
        self.library.check(call, status)
    }
}

impl Drop for Blas {
    fn drop(&mut self) {
        // SAFETY: `self` owns the handle.
        self.context
            .destroy(|| self.library.check("cublasDestroy", unsafe { (self.library.cublasDestroy_v2)(self.handle.0) }));
    }
}

/// A product in cuBLAS's terms. cuBLAS is column-major, so it computes `outᵀ = rightᵀ · leftᵀ`.
struct Gemm {
    data: DataType,
    compute: ComputeType,
    one: *const c_void,
    sizes: [c_int; 3],
    batches: c_int,
    a: GemmOperand,
    b: GemmOperand,
}

impl Gemm {
    fn new(product: &Matmul) -> Option<Self> {
        let &Matmul { dtype, batches, rows, inner, columns, .. } = product;
        let data = match dtype {
            DType::F32 => DataType::CUDA_R_32F,
            DType::F64 => DataType::CUDA_R_64F,
            DType::Complex32 => DataType::CUDA_C_32F,
            DType::Complex64 => DataType::CUDA_C_64F,
            _ => return None,
        };
        // These compute types rule TF32 out. A complex 1 starts with a real 1, so it serves both types.
        let (compute, one) = match dtype.real() {
            DType::F32 => (ComputeType::CUBLAS_COMPUTE_32F, ptr::from_ref(&Complex32::ONE).cast()),
            _ => (ComputeType::CUBLAS_COMPUTE_64F, ptr::from_ref(&Complex64::ONE).cast()),
        };
        Some(Self {
            data,
            compute,
            one,
            sizes: [columns.try_into().ok()?, rows.try_into().ok()?, inner.try_into().ok()?],
            batches: batches.try_into().ok()?,
            a: GemmOperand::new(&product.right, dtype, inner, columns)?,
            b: GemmOperand::new(&product.left, dtype, rows, inner)?,
        })
    }
}

struct GemmOperand {
    /// In bytes.
    offset: CUdeviceptr,
    operation: Operation,
    leading_dimension: c_int,
    batch_stride: i64,
}

impl GemmOperand {
    fn new(matrices: &MatrixLayout, dtype: DType, rows: u64, columns: u64) -> Option<Self> {
        let [batch_stride, row_stride, column_stride] = matrices.strides;
        let (operation, leading_dimension) = find_layout([rows, columns], [row_stride, column_stride])?;
        Some(Self {
            offset: matrices.offset * dtype.size() as u64,
            operation,
            leading_dimension: leading_dimension.try_into().ok()?,
            batch_stride: batch_stride.try_into().ok()?,
        })
    }
}

/// How cuBLAS reads the transpose of a matrix, and with what leading dimension. `None` unless it is dense along one
/// axis and does not overlap itself along the other. The stride of an axis of length 1 is ignored.
fn find_layout(shape: [u64; 2], strides: [u64; 2]) -> Option<(Operation, u64)> {
    [(Operation::CUBLAS_OP_N, 1, 0), (Operation::CUBLAS_OP_T, 0, 1)].into_iter().find_map(
        |(operation, inner, outer)| {
            let leading_dimension = if shape[outer] == 1 { shape[inner] } else { strides[outer] };
            ((shape[inner] == 1 || strides[inner] == 1) && leading_dimension >= shape[inner])
                .then_some((operation, leading_dimension))
        },
    )
}

#[cfg(test)]
mod tests {
    use Operation::{CUBLAS_OP_N as AS_STORED, CUBLAS_OP_T as TRANSPOSED};

    use super::*;

    #[test]
    fn dense_and_padded_matrices_have_a_layout() {
        assert_eq!(find_layout([2, 3], [3, 1]), Some((AS_STORED, 3)));
        assert_eq!(find_layout([2, 3], [8, 1]), Some((AS_STORED, 8)));
        assert_eq!(find_layout([2, 3], [1, 2]), Some((TRANSPOSED, 2)));
    }

    #[test]
    fn vector_layout_ignores_the_unused_stride() {
        assert_eq!(find_layout([1, 3], [0, 1]), Some((AS_STORED, 3)));
        assert_eq!(find_layout([1, 3], [0, 5]), Some((TRANSPOSED, 5)));
        assert_eq!(find_layout([3, 1], [5, 0]), Some((AS_STORED, 5)));
        assert_eq!(find_layout([1, 1], [0, 0]), Some((AS_STORED, 1)));
    }

    #[test]
    fn broadcast_and_doubly_strided_matrices_have_no_layout() {
        assert_eq!(find_layout([2, 3], [0, 1]), None);
        assert_eq!(find_layout([2, 3], [6, 2]), None);
        assert_eq!(find_layout([3, 1], [0, 0]), None);
    }
}
