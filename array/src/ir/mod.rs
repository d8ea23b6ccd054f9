//! The lazy graph: nodes, their operations, and the [`Primitive`] trait.
//!
//! **Invariant:** nothing here launches work or waits. A node's elements never change; only its [`State`] does, under its
//! device's [lock](GraphLockGuard).

mod barrier;
mod constant;
mod deferred;
pub mod dtype;
mod function;
mod index_map;
mod lock;
mod node;
mod node_rc;
pub mod op;
mod operation;
mod primitive;
mod shape;
mod size;
mod state;
mod stats;
mod storage;
pub mod table;

use std::cell::UnsafeCell;
use std::sync::atomic;

use parking_lot::MutexGuard;
use triga_core::Device;
use triga_core::fork::ExtensionLock as Mutex;

pub use self::barrier::Barrier;
pub use self::constant::{Constant, Parameter};
pub use self::deferred::{CheckBatch, DeferredErrors, SLOT_COUNT, SlotSet, UNUSED_SLOT};
pub use self::function::{Custom, Function};
pub use self::index_map::AffineIndexMap;
pub use self::lock::{GraphLockGuard, LockToken};
pub use self::node::{Node, NodeRef, WeakNodeRef, same_device};
pub use self::op::{Op, cast_wgsl};
pub use self::operation::{Atomic, Operand, Operands, Operation};
pub use self::primitive::{KernelSource, Primitive, PrimitiveCall, StepBuffer, StepBuffers, StepBuilder, TensorType};
pub use self::shape::{Shape, broadcast_shapes, element_count, packed_strides};
pub use self::size::{Size, SizeIndex, SizeProgram};
use self::state::{Discarded, GraphState};
pub use self::state::{Shared, State};
pub use self::stats::{Flags, is_broadcast_expansion};
pub use self::storage::{Storage, TraceBufferKind};
