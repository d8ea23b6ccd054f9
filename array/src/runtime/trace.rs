//! The two phases of tracing a function on this thread.
//!
//! *Tracing* runs the function on placeholders, which builds its whole graph; each evaluation that it requests is only
//! listed. *Recording* then binds the placeholders, evaluates the graph, and keeps the launches for replays.

use std::cell::{Cell, RefCell};
use std::mem::DropGuard;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use triga_core::{Device, Kernel, LaunchMetadata, LibraryOp, Result, ensure};

use super::boundary::NodeList;
use super::device_state::with_device_state;
use super::index_log::Gather;
use super::launch::{Launch, Work};
use super::set_flag_scoped;
use crate::ir::{Flags, NodeRef, Parameter, Storage, TraceBufferKind, same_device};
use crate::kernel::Patch;
use crate::schedule::TopologicalOrder;

thread_local! {
    static IS_TRACING: Cell<bool> = const { Cell::new(false) };
    static SEGMENTS: RefCell<Vec<Segment>> = const { RefCell::new(Vec::new()) };
    static RECORDING: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

/// Nodes that a traced function had evaluated together.
#[derive(Default)]
pub struct Segment {
    pub barriers: NodeList,
    /// The nodes behind the barriers.
    pub roots: NodeList,
}

/// Runs `function`, and gives the evaluations that it requested, in order.
pub fn trace<R>(function: impl FnOnce() -> R) -> (R, Vec<Segment>) {
    let _tracing = set_flag_scoped(&IS_TRACING);
    let _clear = DropGuard::new((), |()| drop(SEGMENTS.take()));
    (function(), SEGMENTS.take())
}

/// Whether this thread is running a function in order to trace it.
#[inline]
pub fn is_tracing() -> bool {
    IS_TRACING.get()
}

/// In a traced function, lists `roots` for evaluation during the recording if any of them may vary, and says so.
#[inline]
pub fn defer_evaluation(roots: &[&NodeRef]) -> bool {
    if !is_tracing() || !roots.iter().any(|root| root.may_depend_on(Flags::VARYING)) {
        return false;
    }
    let mut segment = Segment::default();
    for &root in roots {
        segment.roots.extend(root.insert_barrier(0));
        segment.barriers.push(root.clone());
    }
    SEGMENTS.with_borrow_mut(|segments| segments.push(segment));
    true
}

/// Refuses to let elements out of a trace, since a replay could not repeat what is done with them.
pub fn forbid_escape() -> Result<()> {
    ensure!(
        !is_tracing(),
        Argument,
        "a compiled function cannot read an array, bind one to a kernel, write to borrowed memory, or make an array \
         whose shape depends on data, because its replays could not; do that outside `compile`"
    );
    Ok(())
}

/// Where a replay finds a buffer.
#[derive(Clone)]
pub enum Slot {
    Constant(Storage),
    /// A captured array in foreign memory, which moves to a copy when that is written or released.
    Borrowed(NodeRef),
    IndexLog,
    Argument(usize),
    Temporary(usize),
}

/// An immediate that differs from one replay to the next.
#[derive(Clone, PartialEq)]
pub enum Variable {
    /// One of the function's scalars.
    Parameter(Parameter),
    /// A slot in the index log.
    LogSlot(Gather),
}

/// The launches of a graph so far.
pub struct Recording {
    pub id: u32,
    device: Device,
    /// The bytes in each temporary.
    pub sizes: Vec<u64>,
    pub launches: Vec<RecordedLaunch>,
    /// The foreign memory that it has read, and the array in each.
    borrowed: Vec<(Storage, NodeRef)>,
}

/// A [`Launch`] that owns its parts.
pub struct RecordedLaunch {
    pub work: RecordedWork,
    pub slots: Vec<Slot>,
    pub variables: Vec<(usize, Variable)>,
    pub origin: LaunchMetadata,
}

pub enum RecordedWork {
    Kernel { kernel: Kernel, immediates: Vec<u8>, workgroups: [u32; 3] },
    Library(LibraryOp),
}

impl Variable {
    /// The offset of a patch and what varies there, if anything does.
    pub fn from_patch(patch: &Patch, order: &TopologicalOrder<'_>) -> Option<(usize, Self)> {
        let variable = match order.gathers.iter().find(|gather| gather.1 == patch.constant) {
            Some(&(index, _)) => Self::LogSlot(Gather::new(order, index)),
            None => Self::Parameter(order.constants[patch.constant].parameter()?),
        };
        Some((patch.offset, variable))
    }
}

impl Recording {
    /// Runs `evaluate`, which is given the trace's id, and records it.
    pub fn record<R>(device: &Device, evaluate: impl FnOnce(u32) -> R) -> (R, Self) {
        static TRACE_COUNT: AtomicU32 = AtomicU32::new(0);
        let id = TRACE_COUNT.fetch_add(1, Relaxed);
        with_device_state(device, |state| state.recording_count += 1);
        let _stop = DropGuard::new((), |()| {
            drop(RECORDING.take());
            with_device_state(device, |state| state.recording_count -= 1);
        });
        let (sizes, launches, borrowed) = Default::default();
        RECORDING.set(Some(Self { id, device: device.clone(), sizes, launches, borrowed }));
        (evaluate(id), RECORDING.take().expect("nothing else ends a recording"))
    }

    fn find_slot(&self, storage: &Storage) -> Slot {
        match storage.trace_kind {
            TraceBufferKind::IndexLog => Slot::IndexLog,
            TraceBufferKind::Argument { trace_id, index } if trace_id == self.id => Slot::Argument(index as usize),
            TraceBufferKind::Temporary { trace_id, index } if trace_id == self.id => Slot::Temporary(index as usize),
            _ => match self.borrowed.iter().rfind(|(known, _)| std::ptr::eq(known.memory(), storage.memory())) {
                Some((_, node)) => Slot::Borrowed(node.clone()),
                None => Slot::Constant(storage.clone()),
            },
        }
    }
}

/// Calls `access` on the recording, if there is one. There is none in a thread's last destructors.
fn with_recording<R>(access: impl FnOnce(&mut Recording) -> R) -> Option<R> {
    RECORDING.try_with(|recording| recording.borrow_mut().as_mut().map(access)).ok().flatten()
}

/// Whether this thread's launches are being recorded.
pub fn is_recording() -> bool {
    with_recording(|_| ()).is_some()
}

/// Runs `body` as if nothing were being recorded.
pub fn without_recording<R>(body: impl FnOnce() -> R) -> R {
    if !is_recording() {
        return body();
    }
    let recording = RECORDING.take();
    let result = body();
    RECORDING.set(recording);
    result
}

/// Records the arrays that launches are about to read.
pub fn record_inputs<'a>(inputs: impl IntoIterator<Item = (&'a Storage, &'a NodeRef)>) {
    with_recording(|recording| {
        for (storage, node) in inputs {
            if storage.memory().is_foreign() && matches!(recording.find_slot(storage), Slot::Constant(_)) {
                recording.borrowed.push((storage.clone(), node.clone()));
            }
        }
    });
}

pub fn record_allocation(size: u64) -> TraceBufferKind {
    let kind = with_recording(|recording| {
        recording.sizes.push(size);
        TraceBufferKind::Temporary { trace_id: recording.id, index: recording.sizes.len() as u32 - 1 }
    });
    kind.unwrap_or_default()
}

pub fn record_launch(device: &Device, launch: &Launch<'_>) -> Result<()> {
    let outcome = with_recording(|recording| {
        same_device("compile", &recording.device, device)?;
        // A number that has outlived its own trace keeps the value that it had there.
        let mut variables = (launch.variables)();
        variables.retain(|(_, variable)| !matches!(variable, Variable::Parameter(own) if own.trace_id != recording.id));
        let work = match launch.work {
            Work::Kernel { kernel, immediates, workgroups } => {
                RecordedWork::Kernel { kernel: kernel.clone(), immediates: immediates.to_vec(), workgroups }
            }
            Work::Library(op) => RecordedWork::Library(*op),
        };
        let slots = launch.buffers.iter().map(|storage| recording.find_slot(storage)).collect();
        recording.launches.push(RecordedLaunch { work, slots, variables, origin: (launch.origin)() });
        Ok(())
    });
    outcome.unwrap_or(Ok(()))
}

/// Whether a buffer may be updated in place: a replay must find everything but its temporaries as the recording did.
pub fn may_overwrite(storage: &Storage) -> bool {
    with_recording(|recording| matches!(recording.find_slot(storage), Slot::Temporary(_))).unwrap_or(true)
}
