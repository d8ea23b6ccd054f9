//! Owned commands that can be queued.

use std::iter::repeat_n;
use std::ptr::NonNull;
use std::sync::Arc;

use smallvec::SmallVec;
use triga_core::backend::{self, Arguments, Command, LibraryOp, RawFence, downcast};
use triga_core::{Result, ensure, error};

use crate::device::SharedKernel;
use crate::interpreter::{Launch, MemoryRegion, Sharing};
use crate::kernel::Kernel;
use crate::matmul::MatmulTask;
use crate::memory::Bytes;
use crate::sort::SortTask;
use crate::threads;

/// The minimum number of bytes that one thread copies or fills at a time.
const MIN_CHUNK_SIZE: usize = 1 << 18;

pub enum Task {
    Marker,
    Launch {
        kernel: Arc<Kernel>,
        bindings: SmallVec<MemoryRegion, 6>,
        immediates: SmallVec<u64, 8>,
        workgroups: [u32; 3],
    },
    Copy {
        source: Bytes,
        target: Bytes,
    },
    /// A copy from an owned temporary.
    Write {
        source: Vec<u8>,
        target: Bytes,
    },
    Fill {
        pattern: u32,
        target: Bytes,
    },
    Matmul(Box<MatmulTask>),
    Sort(SortTask),
    Wait(Arc<dyn RawFence>),
}

// SAFETY: a `MemoryRegion` is only an address, of memory that the submitter keeps alive for any thread.
unsafe impl Send for Task {}

impl Task {
    /// Creates the task for `command`. The task of a [`Command::Write`] still borrows its source.
    pub fn new(command: &Command<'_>) -> Result<Self> {
        Ok(match *command {
            Command::Marker => Self::Marker,
            Command::Launch(ref launch) => Self::from_launch(launch)?,
            Command::Copy { source, target } => Self::Copy { source: source.into(), target: target.into() },
            Command::Fill { pattern, target } => Self::Fill { pattern, target: target.into() },
            Command::Write { source, target } => {
                Self::Copy { source: NonNull::from(source).into(), target: target.into() }
            }
            Command::Upload { source, target } => Self::Copy { source: source.0.into(), target: target.into() },
            Command::Download { source, target } => Self::Copy { source: source.into(), target: target.0.into() },
            Command::Library(LibraryOp::Matmul(product), buffers) => {
                Self::Matmul(Box::new(MatmulTask::new(product, buffers)?))
            }
            Command::Library(LibraryOp::Sort(sort), buffers) => Self::Sort(SortTask::new(sort, buffers)),
            Command::Replay(_) => Err(error!(Unsupported, "the host backend records no graphs to replay"))?,
        })
    }

    fn from_launch(launch: &backend::Launch<'_>) -> Result<Self> {
        let Arguments::Shader { bindings: regions, immediates: bytes } = launch.arguments else {
            return Err(error!(Unsupported, "the host backend has no native kernels; write the kernel in WGSL"));
        };
        let kernel = downcast::<SharedKernel>(launch.kernel).0.clone();
        let mut bindings = SmallVec::new();
        for (binding, &region) in kernel.bindings.iter().zip(regions) {
            let bytes = Bytes::from(region);
            ensure!(
                bytes.size == 0 || bytes.address_at(0).addr().is_multiple_of(binding.alignment),
                Argument,
                "kernel `{}` needs `{}` at a multiple of {} bytes, and it is at {:p}; copy it to a buffer first",
                kernel.name,
                binding.name,
                binding.alignment,
                bytes.address_at(0)
            );
            let sharing = if binding.writable { Sharing::Shared } else { Sharing::Constant };
            bindings.push(MemoryRegion { first: bytes.address_at(0), size: bytes.size, sharing });
        }
        let mut immediates: SmallVec<_, _> = repeat_n(0, bytes.len().div_ceil(8)).collect();
        bytemuck::cast_slice_mut(&mut immediates[..])[..bytes.len()].copy_from_slice(bytes);
        Ok(Self::Launch { kernel, bindings, immediates, workgroups: launch.workgroups })
    }

    /// Whether the task is guaranteed to take less time than waking a thread. Such a task uses no other thread.
    pub fn should_run_inline(&self) -> bool {
        match self {
            Self::Marker => true,
            Self::Launch { kernel, workgroups, .. } => kernel.should_run_inline(*workgroups),
            Self::Copy { target, .. } | Self::Write { target, .. } | Self::Fill { target, .. } => {
                target.size <= MIN_CHUNK_SIZE
            }
            Self::Matmul(product) => product.should_run_inline(),
            Self::Sort(rows) => rows.should_run_inline(),
            Self::Wait(_) => false,
        }
    }

    /// # Safety
    ///
    /// The command followed the backend's rules, and its memory is still valid.
    pub unsafe fn run(&self) -> Result<()> {
        // SAFETY: guaranteed by the caller; a launch's alignment was checked when the task was made.
        unsafe {
            match *self {
                Self::Marker => {}
                Self::Launch { ref kernel, ref bindings, ref immediates, workgroups } => {
                    kernel.run(&Launch { bindings, immediates, workgroups })?;
                }
                Self::Copy { source, target } => copy_bytes(source, target),
                Self::Write { ref source, target } => copy_bytes(NonNull::from(&source[..]).into(), target),
                Self::Fill { pattern, target } => for_each_chunk(target.size, &|start, size| {
                    std::slice::from_raw_parts_mut(target.address_at(start).cast(), size / 4)
                        .fill(pattern.to_ne_bytes());
                }),
                Self::Matmul(ref product) => product.run(),
                Self::Sort(ref rows) => rows.sort(),
                // A failure is reported by the queue that it happened in.
                Self::Wait(ref fence) => _ = fence.wait(),
            }
        }
        Ok(())
    }
}

fn for_each_chunk(size: usize, work: &(dyn Fn(usize, usize) + Sync)) {
    let chunk_size = (size / (8 * threads::get_thread_count())).max(1).next_multiple_of(MIN_CHUNK_SIZE);
    threads::for_each((0..size).step_by(chunk_size), |start| work(start, chunk_size.min(size - start)));
}

/// # Safety
///
/// `source` and `target` are valid, and do not overlap.
unsafe fn copy_bytes(source: Bytes, target: Bytes) {
    // SAFETY: guaranteed by the caller.
    for_each_chunk(source.size.min(target.size), &|start, size| unsafe {
        target.address_at(start).copy_from_nonoverlapping(source.address_at(start), size);
    });
}
