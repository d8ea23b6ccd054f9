//! Kernel launches in the driver's format.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::CUstream;
use smallvec::SmallVec;
use triga_core::backend::{Arguments, Launch, NativeArgument, downcast, split_grid};
use triga_core::{Result, ensure, error};

use crate::driver::{KernelNode, call};
use crate::kernel::{Function, Kernel};
use crate::memory::get_device_address;

/// The maximum block count in each dimension of one launch.
const GRID_LIMIT: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];

/// One driver launch, with its own copy of the arguments. A launch has several parts only if its grid has to be split.
#[derive(Clone)]
pub(crate) struct LaunchPart {
    function: Arc<Function>,
    grid: [u32; 3],
    block: [u32; 3],
    arguments: SmallVec<u8, 256>,
    /// The byte offset of each argument in `arguments`.
    argument_offsets: SmallVec<u32, 12>,
}

/// The function address, grid and block of a part: everything but its arguments.
pub(crate) type LaunchKey = (usize, [u32; 3], [u32; 3]);

impl LaunchPart {
    pub fn new(function: &Arc<Function>, grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { function: function.clone(), grid, block, arguments: SmallVec::new(), argument_offsets: SmallVec::new() }
    }

    pub fn add_argument(&mut self, bytes: &[u8]) {
        self.argument_offsets.push(self.arguments.len() as u32);
        self.arguments.extend_from_slice_copy(bytes);
    }

    pub fn key(&self) -> LaunchKey {
        (self.function.handle.0.addr(), self.grid, self.block)
    }

    /// Calls `use_node` with the kernel node parameters. The driver copies the arguments before it returns.
    pub fn with_kernel_node<R>(&self, use_node: impl FnOnce(&KernelNode) -> R) -> R {
        let pointer = |&start: &u32| self.arguments[start as usize..].as_ptr().cast();
        let mut parameters: SmallVec<*const c_void, 16> = self.argument_offsets.iter().map(pointer).collect();
        let (function, parameters) = (self.function.handle.0, parameters.as_mut_ptr().cast());
        let Self { grid, block, .. } = *self;
        use_node(&KernelNode { function, grid, block, shared_bytes: 0, parameters, extra: ptr::null_mut() })
    }

    /// # Safety
    ///
    /// The function's context is current, and the arguments' memory stays valid until it has run.
    pub unsafe fn launch(&self, stream: CUstream) -> Result<()> {
        self.with_kernel_node(
            |&KernelNode { function, grid: [x, y, z], block: [u, v, w], parameters, extra, .. }| {
                // SAFETY: guaranteed by the caller.
                unsafe { call!(cuLaunchKernel(function, x, y, z, u, v, w, 0, stream, parameters, extra)) }
            },
        )
    }
}

impl PartialEq for LaunchPart {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key() && self.arguments == other.arguments
    }
}

/// The thread count of a single-part shader launch. Any other launch counts as `u64::MAX` and so is never batched,
/// since the driver may reject it.
pub(crate) fn count_threads(launch: &Launch<'_>) -> u64 {
    match &downcast::<Kernel>(launch.kernel).shader {
        Some((_, size)) if launch.workgroups.iter().zip(GRID_LIMIT).all(|(&count, limit)| count <= limit) => {
            launch.workgroups.iter().chain(size).fold(1, |threads, &extent| threads.saturating_mul(extent.into()))
        }
        _ => u64::MAX,
    }
}

/// Visits the parts of a launch. `block` is scratch space for packing a shader's arguments.
#[inline]
pub(crate) fn for_each_part(
    launch: &Launch<'_>,
    block: &mut Vec<u8>,
    mut visit: impl FnMut(LaunchPart) -> Result<()>,
) -> Result<()> {
    let (kernel, grid) = (downcast::<Kernel>(launch.kernel), launch.workgroups);
    match (launch.arguments, &kernel.shader) {
        (Arguments::Shader { bindings, immediates }, Some((abi, workgroup_size))) => {
            split_grid(grid, GRID_LIMIT).try_for_each(|grid_part| {
                let mut part = LaunchPart::new(&kernel.function, grid_part.count, *workgroup_size);
                bindings.iter().for_each(|region| part.add_argument(&get_device_address(region).to_ne_bytes()));
                // The driver reads only as many arguments as the kernel has, so one without a block ignores this.
                abi.pack(bindings, immediates, grid, grid_part.first, block);
                part.add_argument(block);
                visit(part)
            })
        }
        (Arguments::Native { parameters, workgroup_size }, None) => {
            ensure!(
                grid.iter().zip(GRID_LIMIT).all(|(&count, limit)| count <= limit),
                Limit,
                "a native kernel cannot be launched on {grid:?} workgroups: CUDA's limit is {GRID_LIMIT:?}"
            );
            let mut part = LaunchPart::new(&kernel.function, grid, workgroup_size);
            for parameter in parameters {
                match parameter {
                    NativeArgument::Buffer(region) => part.add_argument(&get_device_address(region).to_ne_bytes()),
                    NativeArgument::Value(bytes) => part.add_argument(bytes),
                }
            }
            visit(part)
        }
        _ => Err(error!(Argument, "a shader and a native kernel cannot take each other's arguments")),
    }
}
