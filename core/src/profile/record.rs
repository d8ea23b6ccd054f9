//! The profile record of one operation.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Scope, SubmissionIndex};

/// One kernel, copy, fill or compilation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Unique in the process. It links the host's call to the device's work.
    pub id: u64,
    /// For internal work, the id of the operation that caused it.
    pub parent: Option<u64>,
    /// The operation.
    pub work: Work,
    /// The scope that the work is attributed to.
    pub scope: Scope,
    /// The [id](super::ProfiledDevice::id) of the device.
    pub device: u32,
    /// The queue and the position in it. `None` for a compilation.
    pub stamp: Option<SubmissionIndex>,
    /// The positions in other queues that the work waited for.
    pub after: Vec<SubmissionIndex>,
    /// The thread that submitted the work.
    pub thread: Thread,
    /// When the host's call began.
    pub submit: Instant,
    /// When the host's call returned.
    pub returned: Instant,
    /// When the work began.
    pub start: Instant,
    /// When the work finished.
    pub end: Instant,
}

impl Record {
    /// How long the work took.
    pub fn duration(&self) -> Duration {
        self.end.saturating_duration_since(self.start)
    }

    /// Whether the library added this work as part of another operation.
    pub fn is_internal(&self) -> bool {
        self.parent.is_some()
    }
}

/// A thread of the host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thread {
    /// The thread's id, counted from 1 in order of first appearance.
    pub id: u32,
    /// The thread's name, if it has one.
    pub name: Option<Arc<str>>,
}

/// A recorded operation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Work {
    /// A kernel ran.
    Kernel {
        /// The kernel's name.
        name: Arc<str>,
        /// Workgroups in each dimension; zeros for a vendor's library.
        workgroups: [u32; 3],
        /// The extent of a workgroup; zeros for a vendor's library.
        workgroup_size: [u32; 3],
        /// The bytes that the kernel reads and writes. For a user's kernel, the size of its bindings.
        bytes: u64,
        /// The Rust source locations that produced the kernel.
        lines: Vec<&'static Location<'static>>,
    },
    /// Bytes were copied.
    Copy {
        /// The size in bytes.
        bytes: u64,
        /// The direction of the copy.
        direction: Direction,
        /// The source location.
        source: MemoryLocation,
        /// The target location.
        target: MemoryLocation,
    },
    /// Memory was set to one value.
    Fill {
        /// The size in bytes.
        bytes: u64,
        /// The target location.
        target: MemoryLocation,
    },
    /// A kernel was compiled, or loaded from the disk cache, on the host.
    Compile {
        /// The kernel's name.
        name: Arc<str>,
    },
}

/// The kinds of [`Work`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WorkKind {
    /// A kernel.
    Kernel,
    /// A copy.
    Copy,
    /// A fill.
    Fill,
    /// A compilation.
    Compile,
}

impl Work {
    /// The kind of the operation.
    pub fn kind(&self) -> WorkKind {
        match self {
            Self::Kernel { .. } => WorkKind::Kernel,
            Self::Copy { .. } => WorkKind::Copy,
            Self::Fill { .. } => WorkKind::Fill,
            Self::Compile { .. } => WorkKind::Compile,
        }
    }

    /// The kernel's name, or the transfer's type.
    pub fn name(&self) -> &str {
        match self {
            Self::Kernel { name, .. } | Self::Compile { name } => name,
            Self::Copy { direction, .. } => direction.name(),
            Self::Fill { .. } => "fill",
        }
    }

    /// The bytes that the operation moves.
    pub fn bytes(&self) -> u64 {
        match *self {
            Self::Kernel { bytes, .. } | Self::Copy { bytes, .. } | Self::Fill { bytes, .. } => bytes,
            Self::Compile { .. } => 0,
        }
    }

    /// The Rust source locations that produced a kernel.
    pub fn lines(&self) -> &[&'static Location<'static>] {
        if let Self::Kernel { lines, .. } = self { lines } else { &[] }
    }
}

impl WorkKind {
    /// The kind's name in exported files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Copy => "copy",
            Self::Fill => "fill",
            Self::Compile => "compile",
        }
    }
}

/// The direction of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the host to the device.
    Upload,
    /// From the device to the host.
    Download,
    /// Within the device.
    OnDevice,
}

impl Direction {
    /// The direction from `source` to `target`, if either is on the device.
    pub(crate) fn from_locations(source: MemoryLocation, target: MemoryLocation) -> Option<Self> {
        match (source, target) {
            (MemoryLocation::Device(_), MemoryLocation::Device(_)) => Some(Self::OnDevice),
            (MemoryLocation::Device(_), _) => Some(Self::Download),
            (_, MemoryLocation::Device(_)) => Some(Self::Upload),
            _ => None,
        }
    }

    /// The direction's name in tables and files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Upload => "upload",
            Self::Download => "download",
            Self::OnDevice => "copy",
        }
    }
}

/// The source or target of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryLocation {
    /// Pageable host memory.
    Host,
    /// Page-locked host memory.
    Pinned,
    /// The device buffer with this id. The pool reuses one buffer for many allocations.
    Device(u64),
}

impl fmt::Display for MemoryLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("host"),
            Self::Pinned => f.write_str("pinned"),
            Self::Device(id) => write!(f, "buffer {id}"),
        }
    }
}

/// The usage of a device's memory pool at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemorySample {
    /// The [id](super::ProfiledDevice::id) of the device.
    pub device: u32,
    /// The time of the sample.
    pub time: Instant,
    /// The bytes in live buffers and arrays.
    pub in_use: u64,
    /// The bytes that were kept for reuse.
    pub idle: u64,
}
