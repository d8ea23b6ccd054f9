//! Summaries of the pending graph behind a node, which take no lock and no traversal.

use std::ops::{BitOr, Mul};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed};

use super::{Node, Operand, Operation, State};

/// Possible properties of a node or its dependencies. A flag can stay set after its cause has been evaluated.
#[derive(Clone, Copy)]
pub struct Flags(u8);

impl Flags {
    const NONE: Self = Self(0);
    /// A checked gather, or an array with deferred errors.
    pub const ERRORS: Self = Self(1);
    /// An evaluation that has been postponed.
    pub const POSTPONED: Self = Self(2);
    /// A [boundary](State::is_boundary).
    pub const BOUNDARY: Self = Self(4);
    /// A pending update.
    pub const UPDATE: Self = Self(8);
    /// An argument of a traced function. Evaluation leaves this flag set.
    pub const ARGUMENT: Self = Self(16);
    /// Foreign memory.
    pub const FOREIGN: Self = Self(32);
    /// Something that may differ from one replay of a trace to the next.
    pub const VARYING: Self = Self(Self::ARGUMENT.0 | Self::FOREIGN.0);

    fn keep_if(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }
}

impl BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Upper bounds on the work and memory behind a node. A shared operand counts once for each path to it.
pub struct PendingGraphStats {
    depth: AtomicU32,
    path_count: AtomicU32,
    retained_bytes: AtomicU64,
    /// The elements of the largest array that it is computed from.
    source_len: AtomicU64,
    flags: AtomicU8,
}

/// Whether an array of `len` elements is much larger than what it is computed from, as a pairwise broadcast is.
pub fn is_broadcast_expansion<T: Mul<u64, Output = T> + PartialOrd>(len: T, source_len: T) -> bool {
    len > source_len * 4
}

impl PendingGraphStats {
    #[inline(always)]
    pub(super) fn new(state: &State, len: usize) -> Self {
        let (mut depth, mut path_count, mut retained_bytes, mut source_len) = (0, 0u32, 0u64, 0);
        let mut flags = Flags::NONE;
        match state {
            State::Pending(operation, operands) => {
                for stats in operands.iter().filter_map(Operand::node).map(|node| &node.stats) {
                    depth = depth.max(stats.depth());
                    path_count = path_count.saturating_add(stats.path_count());
                    retained_bytes = retained_bytes.saturating_add(stats.retained_bytes());
                    source_len = source_len.max(stats.source_len.load(Relaxed));
                    flags = flags | Flags(stats.flags.load(Relaxed));
                }
                (depth, path_count) = (depth + 1, path_count.saturating_add(1));
                if operation.is_boundary() {
                    flags = flags | Flags::BOUNDARY | Flags::UPDATE.keep_if(matches!(operation, Operation::Write(_)));
                }
                if operation.is_boundary() || matches!(operation, Operation::Reduce { .. }) {
                    source_len = len as u64;
                }
            }
            State::Materialized(storage) => {
                (retained_bytes, source_len) = (storage.memory().size(), len as u64);
                flags =
                    Flags::ERRORS.keep_if(storage.has_errors()) | Flags::FOREIGN.keep_if(storage.memory().is_foreign());
            }
            State::Barrier(barrier) => {
                let inherited = barrier.inputs.iter().fold(0, |flags, input| flags | input.stats.flags.load(Relaxed));
                // An update behind a barrier of its own has been scheduled, or has failed and is not retried at once.
                let inherited = Flags(inherited & !Flags::UPDATE.keep_if(!barrier.is_update).0);
                flags = inherited | Flags::BOUNDARY | Flags::ERRORS.keep_if(!barrier.errors.is_empty());
                (source_len, flags) = (len as u64, flags | Flags::POSTPONED.keep_if(barrier.postponed_count > 0));
            }
            State::Placeholder => (source_len, flags) = (len as u64, Flags::ARGUMENT),
            State::Failed(_) => {}
        }
        let (retained_bytes, source_len) = (retained_bytes.into(), source_len.into());
        Self { depth: depth.into(), path_count: path_count.into(), retained_bytes, source_len, flags: flags.0.into() }
    }

    pub(super) fn reset(&self, state: &State, len: usize) {
        let stats = Self::new(state, len);
        self.set(0, 0, stats.retained_bytes());
        self.source_len.store(len as u64, Relaxed);
        self.flags.store(stats.flags.into_inner() | self.flags.load(Relaxed) & Flags::ARGUMENT.0, Relaxed);
    }

    /// Replaces the bounds by exact figures.
    pub fn set(&self, depth: u32, path_count: u32, retained_bytes: u64) {
        self.depth.store(depth, Relaxed);
        self.path_count.store(path_count, Relaxed);
        self.retained_bytes.store(retained_bytes, Relaxed);
    }

    pub fn add_flags(&self, flags: Flags) {
        self.flags.fetch_or(flags.0, Relaxed);
    }

    #[inline]
    pub fn depth(&self) -> u32 {
        self.depth.load(Relaxed)
    }

    #[inline]
    pub fn path_count(&self) -> u32 {
        self.path_count.load(Relaxed)
    }

    /// The bytes of the buffers that the graph keeps alive.
    #[inline]
    pub fn retained_bytes(&self) -> u64 {
        self.retained_bytes.load(Relaxed)
    }
}

impl Node {
    /// Whether it has any of `flags`.
    #[inline]
    pub fn may_depend_on(&self, flags: Flags) -> bool {
        self.stats.flags.load(Relaxed) & flags.0 != 0
    }

    /// Whether it is a [broadcast expansion](is_broadcast_expansion) that is too large to store without need.
    pub fn is_broadcast_expansion(&self) -> bool {
        is_broadcast_expansion(self.len() as u64, self.stats.source_len.load(Relaxed).max(1 << 14))
    }
}
