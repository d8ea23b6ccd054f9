//! Operations that a device may have a library for.

use smallvec::SmallVec;

use super::LaunchMetadata;
use crate::backend::Command;
use crate::queue::{AccessMode, SubmitOptions};
use crate::{DType, Memory, Queue, Result};

/// A call of a library, without its buffers. Those are its inputs, then its outputs, then any scratch memory.
#[derive(Clone, Copy, Debug)]
pub enum LibraryOp {
    /// Reads the left and the right matrices, and writes the products, packed in row-major order.
    Matmul(Matmul),
    /// Reads the keys, and writes the sorted keys; with `with_indices`, also a `u32` index for each key.
    Sort(Sort),
}

/// `out[i] = left[i] · right[i]` for each `i` below `batches`, in the full precision of `dtype`. No extent is 0.
#[derive(Clone, Copy, Debug)]
pub struct Matmul {
    /// The element type of `left`, `right` and `out`.
    pub dtype: DType,
    /// The number of products.
    pub batches: u64,
    /// The rows of `left` and of `out`.
    pub rows: u64,
    /// The columns of `left` and the rows of `right`.
    pub inner: u64,
    /// The columns of `right` and of `out`.
    pub columns: u64,
    /// The left operands.
    pub left: MatrixLayout,
    /// The right operands.
    pub right: MatrixLayout,
}

/// The layout of a batch of matrices in its buffer, in elements.
#[derive(Clone, Copy, Debug)]
pub struct MatrixLayout {
    /// The index of the first element.
    pub offset: u64,
    /// The batch, row and column strides.
    pub strides: [u64; 3],
}

/// A stable sort of each of `rows` packed rows. The two zeros are equal, NaN goes last, and keys keep their bits.
#[derive(Clone, Copy, Debug)]
pub struct Sort {
    /// The type of the keys: an integer or real one, of 4 or 8 bytes.
    pub dtype: DType,
    /// The number of rows, at least 1.
    pub rows: u32,
    /// The number of keys in each row, at least 1.
    pub len: u32,
    /// Whether to sort in descending order.
    pub descending: bool,
    /// Whether to write each key's former index in its row.
    pub with_indices: bool,
}

impl LibraryOp {
    /// The operation's name in profiles.
    pub fn name(&self) -> String {
        match self {
            Self::Matmul(matmul) => format!("matmul_{}", matmul.dtype),
            Self::Sort(sort) => format!("{}_{}", if sort.with_indices { "argsort" } else { "sort" }, sort.dtype),
        }
    }

    fn input_count(&self) -> usize {
        match self {
            Self::Matmul(_) => 2,
            Self::Sort(_) => 1,
        }
    }
}

impl Queue {
    /// For libraries built on Triga: the bytes of scratch memory that the device's library needs for `op`, if it has
    /// one.
    pub fn supports_library_op(&self, op: &LibraryOp) -> Option<u64> {
        self.context().raw.supports_library_op(op)
    }

    /// For libraries built on Triga: runs `op`. `origin` is called only while a profile is running.
    ///
    /// # Safety
    ///
    /// The device [supports](Self::supports_library_op) `op`. The buffers are this device's and large enough, and those
    /// that are written are writable and appear only once.
    pub unsafe fn call_library(
        &self,
        op: &LibraryOp,
        buffers: &[&Memory],
        origin: &dyn Fn() -> LaunchMetadata,
    ) -> Result<()> {
        let regions: SmallVec<_, 4> = buffers.iter().map(|memory| memory.region()).collect();
        let mode = |index| if index < op.input_count() { AccessMode::Read } else { AccessMode::Update };
        let accesses: SmallVec<_, 4> =
            buffers.iter().enumerate().map(|(index, memory)| memory.access(mode(index))).collect();
        let describe = &|| origin().describe(op.name().into(), [0; 3], [0; 3]);
        // SAFETY: guaranteed by the caller.
        unsafe { self.enqueue(&Command::Library(op, &regions), &accesses, SubmitOptions::DEFAULT, describe) }.map(drop)
    }
}
