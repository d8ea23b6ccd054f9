//! The compiled form of a shader: linear code on scalar registers, which many invocations run in lockstep.
//!
//! Every invocation is a *lane*, and a register holds one scalar for each. Vectors, matrices, structs and private
//! arrays are ranges of registers, and functions are inlined.

use naga::{Barrier, CollectiveOperation, Span};
use smallvec::SmallVec;

use crate::ops::Op;

/// The lanes that an operation's inner loop covers, and the bits in a word of a mask.
pub const CHUNK: usize = 32;

/// The maximum number of lanes in a batch, and so of invocations in a workgroup.
pub const MAX_LANES: usize = 1024;

/// The maximum number of lanes in a subgroup.
pub const MAX_SUBGROUP: usize = 128;

/// A register index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg(pub u32);

impl Reg {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The size of a lane in a register. Scalars of fewer than 32 bits are held widened, and a `bool` is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    Single = 4,
    Double = 8,
}

impl Width {
    /// The width that holds a scalar of `size` bytes.
    pub fn from_size(size: u8) -> Self {
        if size == 8 { Self::Double } else { Self::Single }
    }

    pub fn bytes(self) -> usize {
        self as usize
    }
}

/// A jump target: a label index before register allocation, and an instruction position afterwards.
pub type Target = u32;

/// An instruction, which all active lanes execute at once.
#[derive(Debug)]
pub enum Instruction {
    /// Applies an operation. Arguments past its arity repeat the first.
    Compute {
        op: &'static Op,
        out: Reg,
        args: [Reg; 3],
    },
    /// Copies a variable's current value.
    Copy {
        out: Reg,
        source: Reg,
        width: Width,
    },
    /// Sets `variable`, which is live up to position `until`. `last_use` is true if `value` is dead afterwards.
    Assign {
        variable: Reg,
        value: Reg,
        width: Width,
        until: Target,
        last_use: bool,
    },
    /// Reads a built-in id or the grid size.
    Input {
        out: Reg,
        input: Input,
    },
    /// Counts, in 64 bits, the elements of an array that runs from `start` to the end of a binding.
    Length {
        out: Reg,
        binding: u32,
        start: u32,
        stride: u32,
    },
    Load(Box<Access>),
    Store(Box<Access>),
    Atomic(Box<Atomic>),
    Subgroup {
        operation: Subgroup,
        out: Reg,
        args: [Reg; 2],
        width: Width,
    },
    Barrier {
        orders: Barrier,
        site: u32,
    },
    /// Jumps forward in the lanes whose `condition` equals `when`.
    Branch {
        condition: Reg,
        when: bool,
        target: Target,
    },
    /// Jumps forward in all active lanes.
    Jump(Target),
    /// Jumps back to the start of a loop in all active lanes.
    Repeat(Target),
    /// A reconvergence point for the lanes that jumped forward.
    Label(Target),
}

/// The primitive values from which the built-in inputs are computed.
#[derive(Clone, Copy, Debug)]
pub enum Input {
    LocalIndex,
    WorkgroupId { axis: usize },
    Workgroups { axis: usize },
}

/// The address space of an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Binding(u32),
    Immediates,
    Workgroup,
    /// One of [`Program::tables`]. Offsets and strides count registers, where elsewhere they count bytes.
    Table(u32),
}

/// A subscript that is known only at run time.
#[derive(Clone, Copy, Debug)]
pub struct Index {
    pub value: Reg,
    pub width: Width,
    pub signed: bool,
    pub stride: u32,
    /// The length of the indexed container: a 64-bit value that is the same in every lane.
    pub length: Reg,
}

/// A load or a store of adjacent scalars.
#[derive(Debug)]
pub struct Access {
    pub space: Space,
    pub offset: u32,
    pub indices: SmallVec<Index, 1>,
    /// The bytes of each scalar.
    pub size: u8,
    pub values: SmallVec<Reg, 4>,
    pub atomic: bool,
    pub site: u32,
}

/// A read-modify-write, whose operand is the one value of `access`.
#[derive(Debug)]
pub struct Atomic {
    pub access: Access,
    pub update: Update,
    pub old: Reg,
}

/// How an atomic computes the new value.
#[derive(Clone, Copy, Debug)]
pub enum Update {
    Combine(&'static Op),
    Exchange,
    ExchangeIfEqual(Reg),
}

/// An operation across a subgroup.
#[derive(Clone, Copy, Debug)]
pub enum Subgroup {
    /// One word of the mask of lanes where the argument holds.
    Ballot { word: u8 },
    /// The argument in the first active lane.
    First,
    /// The first argument, in the lane whose index is the second argument.
    Shuffle,
    /// A reduction or a scan of the first argument. The second is the identity.
    Collect(CollectiveOperation, &'static Op),
}

/// Registers that are indexed at run time.
#[derive(Debug)]
pub struct Table {
    pub registers: Vec<Reg>,
    /// The last position at which any of `registers` is live.
    pub until: Target,
}

/// A source location that the checker may report.
#[derive(Debug)]
pub struct Site {
    pub span: Span,
    pub variable: String,
}

/// A compiled shader.
#[derive(Debug, Default)]
pub struct Program {
    /// Registers that hold a constant.
    pub constants: Vec<(Reg, u64)>,
    /// Computes the values that are invariant throughout a launch.
    pub setup: Vec<Instruction>,
    /// Runs a batch of workgroups.
    pub code: Vec<Instruction>,
    pub tables: Vec<Table>,
    pub sites: Vec<Site>,
    /// The total number of registers.
    pub register_count: usize,
    /// The number of leading registers that belong to `constants` and `setup`.
    pub invariant_count: usize,
    /// The bytes of workgroup memory.
    pub workgroup_memory: usize,
    /// Whether a loop reads an atomic in storage, and so may be waiting for another workgroup.
    pub may_spin: bool,
}

/// How an instruction accesses a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RegisterAccess {
    Read,
    Written,
}

impl Instruction {
    /// Visits the instruction's registers, inputs first. The registers of a table are not visited.
    pub fn visit_registers(&mut self, visit: &mut dyn FnMut(&mut Reg, RegisterAccess)) {
        let mut visit_all =
            |registers: &mut [Reg], access_kind| registers.iter_mut().for_each(|reg| visit(reg, access_kind));
        let as_slice = std::slice::from_mut;
        if let Some(access) = self.access_mut() {
            for index in &mut access.indices {
                visit_all(std::slice::from_mut(&mut index.value), RegisterAccess::Read);
                visit_all(std::slice::from_mut(&mut index.length), RegisterAccess::Read);
            }
        }
        let (read, written): (&mut [Reg], &mut [Reg]) = match self {
            Self::Compute { out, args, .. } => (args, as_slice(out)),
            Self::Subgroup { out, args, .. } => (args, as_slice(out)),
            Self::Copy { out, source, .. } => (as_slice(source), as_slice(out)),
            Self::Assign { variable, value, .. } => (as_slice(value), as_slice(variable)),
            Self::Input { out, .. } | Self::Length { out, .. } => (&mut [], as_slice(out)),
            Self::Load(access) => (&mut [], &mut access.values),
            Self::Store(access) => (&mut access.values, &mut []),
            Self::Atomic(atomic) => {
                if let Update::ExchangeIfEqual(expected) = &mut atomic.update {
                    visit_all(as_slice(expected), RegisterAccess::Read);
                }
                (&mut atomic.access.values, as_slice(&mut atomic.old))
            }
            Self::Branch { condition, .. } => (as_slice(condition), &mut []),
            Self::Barrier { .. } | Self::Jump(_) | Self::Repeat(_) | Self::Label(_) => return,
        };
        visit_all(read, RegisterAccess::Read);
        visit_all(written, RegisterAccess::Written);
    }

    pub fn access(&self) -> Option<&Access> {
        match self {
            Self::Load(access) | Self::Store(access) => Some(access),
            Self::Atomic(atomic) => Some(&atomic.access),
            _ => None,
        }
    }

    fn access_mut(&mut self) -> Option<&mut Access> {
        match self {
            Self::Load(access) | Self::Store(access) => Some(access),
            Self::Atomic(atomic) => Some(&mut atomic.access),
            _ => None,
        }
    }

    /// The index of the table that the instruction accesses.
    pub fn table(&self) -> Option<usize> {
        match self.access()?.space {
            Space::Table(table) => Some(table as usize),
            _ => None,
        }
    }
}
