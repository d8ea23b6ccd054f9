//! Operations with kernels or library calls of their own, such as sorts and matrix products.

use std::fmt;
use std::sync::OnceLock;

use smallvec::SmallVec;
use triga_core::{DType, Device, LibraryOp, Result};

use super::{NodeRef, Shape, Storage, WeakNodeRef};

/// The type and shape of an array.
pub type TensorType = (DType, Shape);

/// An operation that does not fuse: its inputs are materialized and packed, and its outputs are new buffers.
///
/// # Safety
///
/// For inputs of the types that [`infer_outputs`](Self::infer_outputs) was given, whatever their elements, each step
/// stays within its buffers. It writes only to buffers that the primitive allocated, and binds those once. The buffers
/// that [`lower`](Self::lower) returns hold the outputs.
pub unsafe trait Primitive: Send + Sync {
    /// The name in error messages.
    fn name(&self) -> &'static str;

    /// The type and shape of each output, of which there is at least one.
    fn infer_outputs(&self, inputs: &[NodeRef]) -> SmallVec<TensorType, 2>;

    /// Adds the steps that compute the outputs from `inputs`.
    fn lower(&self, steps: &mut dyn StepBuilder, inputs: &[StepBuffer]) -> Result<StepBuffers>;
}

/// Memory that the steps of a primitive use. It is released with its last clone.
#[derive(Clone)]
pub struct StepBuffer {
    pub size: u64,
    /// `None` if the steps are only being described.
    pub storage: Option<Storage>,
}

pub type StepBuffers = SmallVec<StepBuffer, 2>;

/// A kernel with the entry point `main`.
pub struct KernelSource<'a> {
    pub name: &'static str,
    /// With `name`, all that the text depends on, apart from the device. It never includes an extent or an offset.
    pub cache_key: &'a [u32],
    pub write_wgsl: &'a dyn Fn() -> String,
}

/// Takes the steps of a primitive in order, to run, record or describe them.
pub trait StepBuilder {
    fn device(&self) -> &Device;

    /// At least `size` bytes with unspecified contents.
    fn allocate(&mut self, size: u64) -> Result<StepBuffer>;

    /// At least `size` bytes of zeros.
    fn allocate_zeros(&mut self, size: u64) -> Result<StepBuffer>;

    /// The inclusive cumulative sums of `len` values of type `u32`.
    fn cumulative_sum(&mut self, values: &StepBuffer, len: usize) -> Result<StepBuffer>;

    /// Launches `kernel` with `buffers[i]` as its `@group(0) @binding(i)`.
    fn launch(
        &mut self,
        kernel: &KernelSource<'_>,
        buffers: &[&StepBuffer],
        immediates: &[u8],
        workgroups: [u32; 3],
    ) -> Result<()>;

    /// Calls a library that the device supports.
    fn call_library(&mut self, op: &LibraryOp, buffers: &[&StepBuffer]) -> Result<()>;
}

/// A primitive in a graph.
pub struct PrimitiveCall {
    pub primitive: Box<dyn Primitive>,
    /// The nodes of the outputs after the first, each of which keeps the first one's node alive.
    pub secondary_outputs: OnceLock<SmallVec<WeakNodeRef, 1>>,
}

impl fmt::Debug for PrimitiveCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.primitive.name())
    }
}
