//! The traits that a backend implements.
//!
//! # Design rules
//!
//! - **A backend translates calls and errors, and validates nothing.** Arguments are already valid: within [`Limits`],
//!   aligned, owned by this device, and not empty. It reports only errors that a caller cannot predict, and never
//!   panics on a driver failure.
//!   of this device, and not empty. It reports only what a caller cannot foresee, and never panics on a driver failure.
//! - **The caller manages lifetimes.** Buffers, pinned memory, kernels and graphs outlive the commands that use them,
//!   and are dropped before their device. A queue is idle when it is dropped.
//!   and are dropped before their device. A queue is idle when it is dropped.
//! - **Handles are opaque.** A backend receives the boxes that it created, and recovers their types with [`downcast`].
//! - **Queues are in order**, and any queue can time any command.
//! - **WGSL semantics apply**, and `+ - *` are neither contracted nor reassociated.
//!
//! Safe code relies on these rules for memory safety, so [`RawDevice`], [`RawQueue`], [`RawFence`] and [`RawPinned`]
//! are `unsafe` to implement, and only `unsafe` code can access a device or a queue without the safe layer.
//!
//! [`Limits`]: crate::Limits

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use crate::environment::get_environment_path;
pub use crate::launch::{LibraryOp, Matmul, MatrixLayout, Sort};
use crate::shader::Shader;
pub use crate::transfer::copy_in_parallel;
use crate::{Capabilities, DeviceInfo, DiskCache, Result, error};

/// Casts `handle` to the backend's concrete type.
///
/// # Panics
///
/// If `handle` belongs to another backend, which the safe layer prevents.
pub fn downcast<T: Any>(handle: &dyn Any) -> &T {
    handle.downcast_ref().expect("the handle belongs to this backend")
}

/// A device that has been found but not opened.
///
/// A backend lists its adapters with a function `adapters() -> Result<Vec<Box<dyn Adapter>>>`, whose error names the
/// missing driver and how to install it.
pub trait Adapter: Send + Sync {
    /// The device's name, type and driver.
    fn info(&self) -> &DeviceInfo;

    /// Opens the device, with its first queue.
    fn open(&self) -> Result<Opened>;
}

/// An open device and its default queue.
pub struct Opened {
    device: Box<dyn RawDevice>,
    queue: Box<dyn RawQueue>,
}

impl Opened {
    /// Pairs a device with its first queue.
    ///
    /// # Safety
    ///
    /// `queue` can run commands on the buffers and kernels of `device`, and wait for the fences of its other queues.
    pub unsafe fn new(device: Box<dyn RawDevice>, queue: Box<dyn RawQueue>) -> Self {
        Self { device, queue }
    }

    /// The device's capabilities.
    pub fn capabilities(&self) -> &Capabilities {
        self.device.capabilities()
    }

    /// The device and the queue, for a backend that wraps another.
    ///
    /// # Safety
    ///
    /// The caller follows the [design rules](self) in every call to either.
    pub unsafe fn into_parts(self) -> (Box<dyn RawDevice>, Box<dyn RawQueue>) {
        (self.device, self.queue)
    }
}

/// An open device.
///
/// # Safety
///
/// The capabilities are accurate, a buffer has the requested size, a kernel has the semantics of its source, and a new
/// queue can use all of the device's buffers and kernels.
pub unsafe trait RawDevice: Any + Send + Sync {
    /// The device's name, type and driver.
    fn info(&self) -> &DeviceInfo;

    /// The device's capabilities.
    fn capabilities(&self) -> &Capabilities;

    /// Creates another queue.
    fn create_queue(&self) -> Result<Box<dyn RawQueue>>;

    /// Allocates `size` bytes, a multiple of 16, with unspecified contents.
    fn allocate(&self, size: u64) -> Result<Box<dyn RawBuffer>>;

    /// Allocates page-locked host memory for faster transfers. `None` if pageable memory is as fast.
    fn allocate_pinned(&self, _size: usize) -> Result<Option<Box<dyn RawPinned>>> {
        Ok(None)
    }

    /// Compiles `shader`, storing any binary in `cache`.
    fn compile(&self, shader: &Shader, cache: &DiskCache) -> Result<Box<dyn RawKernel>>;

    /// Compiles a kernel in the backend's native language.
    fn compile_native(&self, source: &NativeSource<'_>, _cache: &DiskCache) -> Result<Box<dyn RawKernel>> {
        Err(error!(Unsupported, "{} has no native language to compile `{}` in", self.info().backend, source.entry))
    }

    /// The bytes of scratch memory that a library needs to run `op` as a [`Command::Library`]. `None` if unsupported.
    fn supports_library_op(&self, _op: &LibraryOp) -> Option<u64> {
        None
    }

    /// Records launches that run in order, to be replayed at a lower cost. `None` if the driver has no graphs.
    ///
    /// # Safety
    ///
    /// As for [`RawQueue::submit`], whenever the graph is replayed.
    unsafe fn record(&self, _launches: &[Launch<'_>]) -> Result<Option<Box<dyn RawGraph>>> {
        Ok(None)
    }
}

/// Device memory, freed when dropped.
pub trait RawBuffer: Any + Send + Sync {}

/// Page-locked host memory, freed when dropped.
///
/// # Safety
///
/// The address never changes, and is valid for reads and writes of the requested size until the value is dropped.
pub unsafe trait RawPinned: Any + Send + Sync {
    /// The address of the allocation, aligned to at least 16 bytes.
    fn address(&self) -> NonNull<u8>;
}

/// A compiled kernel.
pub trait RawKernel: Any + Send + Sync {}

/// Recorded launches.
pub trait RawGraph: Any + Send + Sync {
    /// Changes the buffers and immediates of one launch, for later replays only.
    ///
    /// # Safety
    ///
    /// As for [`RawDevice::record`].
    unsafe fn update(&mut self, index: usize, launch: &Launch<'_>) -> Result<()>;
}

/// A sequence of commands that run in order. The safe layer locks it.
///
/// # Safety
///
/// Each command behaves as [`Command`] specifies and accesses no other memory, unless a later fence reports a failure.
pub unsafe trait RawQueue: Any + Send {
    /// Enqueues `command` without waiting. The queue may batch it until [`flush`](Self::flush) or
    /// [`fence`](Self::fence), but must start a full batch automatically.
    ///
    /// # Safety
    ///
    /// The command follows the [design rules](self), and an unchecked kernel stays within its bindings.
    unsafe fn submit(&mut self, command: &Command<'_>) -> Result<()>;

    /// Enqueues `command` and times it.
    ///
    /// # Safety
    ///
    /// As for [`submit`](Self::submit).
    unsafe fn submit_timed(&mut self, command: &Command<'_>) -> Result<Box<dyn RawTimer>>;

    /// Starts the batched commands, without waiting for the device.
    fn start(&mut self) -> Result<()> {
        self.flush()
    }

    /// Starts the batched commands, and orders them before anything that the owner of an adopted queue enqueues next.
    fn flush(&mut self) -> Result<()>;

    /// Starts the queue, and returns a fence that is reached when every command so far has finished. After two
    /// consecutive failures the queue is considered stopped, and the memory of its commands is released.
    fn fence(&mut self) -> Result<Arc<dyn RawFence>>;

    /// Makes later commands wait for `fence`, which belongs to the same device, without blocking the host.
    fn wait_for(&mut self, fence: &Arc<dyn RawFence>) -> Result<()>;
}

/// A position in a queue. An error from any method means that work before the fence failed.
///
/// # Safety
///
/// Once the fence is reported as reached, the commands before it have finished and no longer access memory.
pub unsafe trait RawFence: Any + Send + Sync {
    /// Whether the fence has been reached. Never blocks.
    fn is_reached(&self) -> Result<bool>;

    /// Blocks until the fence is reached.
    fn wait(&self) -> Result<()>;

    /// Blocks until the fence is reached or about `timeout` has passed, and returns whether it is reached. Polls by
    /// default.
    fn wait_timeout(&self, timeout: Duration) -> Result<bool> {
        crate::interrupt::poll_fence(self, timeout)
    }
}

/// The measurement of one command.
pub trait RawTimer: Send + Sync {
    /// When the command ran. Called only after a later fence of its queue has been reached.
    fn span(&self) -> Result<Span>;

    /// After [`span`](Self::span): the timestamp error bound that calibration measured, or zero if it measures none.
    fn get_error(&self) -> Duration {
        Duration::ZERO
    }
}

/// An interval on the host's timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The start time, to within the device's [clock error](crate::Clock::error).
    pub start: Instant,
    /// The length of the interval.
    pub duration: Duration,
}

/// A byte range of a buffer.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    /// The buffer.
    pub buffer: &'a dyn RawBuffer,
    /// The start of the range, in bytes.
    pub offset: u64,
    /// The length in bytes. In a binding this is the logical length, which bounds checks and `arrayLength` use; it is a
    /// multiple of 2, and may be 0 although the buffer is never empty.
    pub size: u64,
}

/// Host memory that stays valid, with no other access, until a fence after its command has been reached.
#[derive(Clone, Copy)]
pub struct HostMemory(pub NonNull<[u8]>);

/// One unit of work for a queue.
pub enum Command<'a> {
    /// A no-op. When timed, it reads the queue's clock.
    Marker,
    /// Runs a kernel.
    Launch(Launch<'a>),
    /// Copies between non-overlapping regions of equal size, which may be in the same buffer.
    Copy {
        /// The source.
        source: Region<'a>,
        /// The destination.
        target: Region<'a>,
    },
    /// Repeats a word over a region whose offset and size are multiples of 4.
    Fill {
        /// The word.
        pattern: u32,
        /// The destination.
        target: Region<'a>,
    },
    /// Uploads bytes that have been read, or copied to a temporary buffer, when `submit` returns.
    Write {
        /// The source.
        source: &'a [u8],
        /// The destination.
        target: Region<'a>,
    },
    /// Uploads bytes that may be read at any time until the command finishes.
    Upload {
        /// The source.
        source: HostMemory,
        /// The destination.
        target: Region<'a>,
    },
    /// Downloads bytes, which are valid once a later fence is reported as reached.
    Download {
        /// The source.
        source: Region<'a>,
        /// The destination.
        target: HostMemory,
    },
    /// Runs a library operation that the device [supports](RawDevice::supports_library_op), on the buffers that the
    /// operation lists.
    Library(&'a LibraryOp, &'a [Region<'a>]),
    /// Runs recorded launches.
    Replay(&'a dyn RawGraph),
}

/// A kernel with its arguments.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    /// The kernel.
    pub kernel: &'a dyn RawKernel,
    /// The kernel's arguments.
    pub arguments: Arguments<'a>,
    /// Workgroups in each dimension. The backend splits a grid that is too large for its driver.
    pub workgroups: [u32; 3],
}

/// The arguments of a launch.
#[derive(Clone, Copy)]
pub enum Arguments<'a> {
    /// For a compiled [`Shader`].
    Shader {
        /// One region for each of [`Shader::bindings`]. A buffer that is written appears only once.
        bindings: &'a [Region<'a>],
        /// [`Shader::immediate_size`] bytes, in WGSL's layout.
        immediates: &'a [u8],
    },
    /// For a compiled [`NativeSource`].
    Native {
        /// One value for each parameter.
        parameters: &'a [NativeArgument<'a>],
        /// The extent of a workgroup.
        workgroup_size: [u32; 3],
    },
}

/// One parameter of a native kernel.
#[derive(Clone, Copy)]
pub enum NativeArgument<'a> {
    /// A pointer to global memory.
    Buffer(Region<'a>),
    /// The bytes of a value.
    Value(&'a [u8]),
}

/// A kernel in CUDA C or OpenCL C.
pub struct NativeSource<'a> {
    /// The source text.
    pub text: &'a str,
    /// The name of the kernel function in `text`.
    pub entry: &'a str,
}

/// A part of a grid that a driver can launch in one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GridPart {
    /// The id of the first workgroup.
    pub first: [u32; 3],
    /// The workgroup count in each dimension.
    pub count: [u32; 3],
}

/// Splits a grid into parts of at most `max_count` workgroups in each dimension.
pub fn split_grid(workgroups: [u32; 3], max_count: [u32; 3]) -> impl Iterator<Item = GridPart> {
    let starts = move |axis: usize| (0..workgroups[axis]).step_by(max_count[axis] as usize);
    starts(2)
        .flat_map(move |z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z])))
        .map(move |first| GridPart { first, count: [0, 1, 2].map(|a| max_count[a].min(workgroups[a] - first[a])) })
}
