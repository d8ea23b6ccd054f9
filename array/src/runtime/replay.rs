//! A traced function, and its replays.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use triga_core::{Device, Dispatch, LaunchMetadata, Memory, Replay, Result};

use super::device_state::{DeviceState, with_device_state};
use super::index_log::{self, Gather};
use super::launch::allocate;
use super::trace::{self, RecordedLaunch, RecordedWork, Recording, Segment, Slot, Variable};
use crate::ir::{
    Constant, DeferredErrors, GraphLockGuard, NodeRef, Parameter, Shape, State, Storage, TensorType, TraceBufferKind,
};
use crate::schedule::find_lifetimes;

/// An argument of a traced function.
#[derive(Clone)]
pub enum Input {
    Array(NodeRef),
    /// A number, which the function sees as an array with no axes.
    Scalar(Constant),
}

/// The launches that a function makes for arguments of certain types and shapes.
pub struct Traced {
    device: Device,
    launches: Vec<RecordedLaunch>,
    /// The bytes in each temporary that holds a result. Each replay allocates those anew, and keeps the others.
    result_sizes: Vec<u64>,
    /// For each result, its index in `result_sizes`.
    results: Vec<(usize, TensorType)>,
    gathers: Vec<Gather>,
    binds_index_log: bool,
    /// The errors of the captured arrays.
    errors: DeferredErrors,
    /// One for each run of kernels between library calls.
    graphs: Vec<Replay>,
}

impl Input {
    /// The array, unless it is a number.
    pub fn array(&self) -> Option<&NodeRef> {
        if let Self::Array(node) = self { Some(node) } else { None }
    }

    /// The array that a function sees for it.
    #[track_caller]
    pub fn to_node(&self, device: &Device) -> NodeRef {
        match self {
            Self::Array(node) => node.clone(),
            Self::Scalar(constant) => NodeRef::full(device, &[], *constant),
        }
    }
}

impl Traced {
    /// Runs `function` on `inputs`, which are on `device`, and gives its trace and its results.
    #[track_caller]
    pub fn new(
        device: &Device,
        inputs: &[Input],
        function: impl FnOnce(Vec<NodeRef>) -> Result<Vec<NodeRef>>,
    ) -> Result<(Self, Vec<NodeRef>)> {
        let arguments = materialize_arrays(inputs)?;
        let mut placeholders = Vec::new();
        for input in inputs {
            placeholders.push(match input {
                Input::Array(node) => NodeRef::new(device, node.dtype(), node.clone_shape(), State::Placeholder),
                Input::Scalar(constant) => NodeRef::new(device, constant.dtype(), Shape::new(), State::Placeholder),
            });
        }
        let (results, segments) = trace::trace(|| function(placeholders.clone()));
        let (results, recording) = Recording::record(device, |trace_id| {
            let mut lock = GraphLockGuard::acquire(device);
            for (index, ((placeholder, input), storage)) in (0..).zip(placeholders.iter().zip(inputs).zip(arguments)) {
                let state = match (input, storage) {
                    (Input::Scalar(constant), _) => {
                        State::from_constant(constant.as_parameter(Parameter { trace_id, index }))
                    }
                    (_, storage) => {
                        let storage = storage.expect("every array has been materialized");
                        State::Materialized(storage.with_trace_kind(TraceBufferKind::Argument { trace_id, index }))
                    }
                };
                lock.set_state(placeholder, state);
            }
            drop(lock);
            let results = results?;
            evaluate_segments(segments)?;
            NodeRef::eval_together(&results.iter().collect::<Vec<_>>())?;
            results.iter().map(|result| move_to_temporary(result, trace_id)).collect::<Result<Vec<_>>>()
        });
        let results = results?;
        Ok((Self::from_recording(device, recording, &results)?, results.into_iter().map(|(_, node)| node).collect()))
    }

    fn from_recording(device: &Device, recording: Recording, results: &[(usize, NodeRef)]) -> Result<Self> {
        let Recording { sizes, mut launches, .. } = recording;
        let (mut assignment, mut result_sizes) = (vec![None; sizes.len()], Vec::new());
        let mut result_indices = FxHashMap::default();
        let results = results.iter().map(|&(temporary, ref node)| {
            let index = *result_indices.entry(temporary).or_insert_with(|| {
                assignment[temporary] = Some(Slot::Temporary(result_sizes.len()));
                result_sizes.push(sizes[temporary]);
                result_sizes.len() - 1
            });
            (index, (node.dtype(), node.clone_shape()))
        });
        let results = results.collect();

        let (mut gathers, mut errors, mut binds_index_log) = (Vec::new(), DeferredErrors::default(), false);
        for launch in &launches {
            for slot in &launch.slots {
                match slot {
                    Slot::Constant(storage) if storage.has_errors() => {
                        errors = with_device_state(device, |state| state.index_log.join(&errors, &storage.errors));
                    }
                    Slot::IndexLog => binds_index_log = true,
                    _ => {}
                }
            }
            for (_, variable) in &launch.variables {
                if let Variable::LogSlot(gather) = variable
                    && !gathers.contains(gather)
                {
                    gathers.push(gather.clone());
                }
            }
        }
        assign_buffers(device, &mut launches, &sizes, assignment)?;
        let graphs = launches.split(is_library_call).map(|_| Replay::default()).collect();
        Ok(Self { device: device.clone(), launches, result_sizes, results, gathers, binds_index_log, errors, graphs })
    }

    /// Whether failed work has poisoned memory that the trace keeps, so that every replay would fail too.
    pub fn is_poisoned(&self) -> bool {
        let mut slots = self.launches.iter().flat_map(|launch| &launch.slots);
        slots.any(|slot| matches!(slot, Slot::Constant(storage) if storage.memory().failure().is_some()))
    }

    /// Makes the launches again, for inputs of the same types and shapes.
    #[track_caller]
    pub fn replay(&mut self, inputs: &[Input]) -> Result<Vec<NodeRef>> {
        let (device, arguments) = (&self.device, materialize_arrays(inputs)?);
        let outputs = self.result_sizes.iter().map(|&size| allocate(device, size)).collect::<Result<Vec<_>>>()?;

        // The lock is held until the launches are queued, so that nobody reads the index log before they fill it.
        let (mut lock, log_storage) = loop {
            let mut lock = GraphLockGuard::acquire(device);
            let log = &mut lock.state.extension::<DeviceState>().index_log;
            match self.binds_index_log.then(|| log.reserve(device, self.gathers.len())).transpose()? {
                Some(None) => drop(lock),
                storage => break (lock, storage.flatten()),
            }
            index_log::read_log(device)?;
        };
        let log = &mut lock.state.extension::<DeviceState>().index_log;
        let (mut errors, mut log_slots) = (self.errors.clone(), Vec::new());
        for gather in &self.gathers {
            let (slot, gather_errors) = log.add_gather(gather.clone());
            log_slots.push(Constant::from_element(slot));
            errors = log.join(&errors, &gather_errors);
        }
        for argument in arguments.iter().flatten() {
            errors = log.join(&errors, &argument.errors);
        }

        for launch in &mut self.launches {
            let RecordedWork::Kernel { immediates, .. } = &mut launch.work else { continue };
            for (offset, variable) in &launch.variables {
                let constant = match variable {
                    Variable::Parameter(own) if let Input::Scalar(constant) = &inputs[own.index as usize] => constant,
                    Variable::Parameter(_) => unreachable!("the inputs are of the kinds that were traced"),
                    Variable::LogSlot(gather) => {
                        &log_slots[self.gathers.iter().position(|own| own == gather).expect("each gather is listed")]
                    }
                };
                immediates[*offset..][..constant.immediate().len()].copy_from_slice(constant.immediate());
            }
        }
        let mut buffers = Vec::<&Memory>::new();
        for slot in self.launches.iter().flat_map(|launch| &launch.slots) {
            let storage = match slot {
                Slot::Constant(storage) => storage,
                Slot::Borrowed(node) => match node.state(&lock.token) {
                    State::Failed(error) => return Err(error.clone()),
                    state => state.storage().expect("a borrow's array is materialized or failed"),
                },
                Slot::Temporary(index) => &outputs[*index],
                Slot::Argument(index) => arguments[*index].as_ref().expect("it was an array when traced"),
                Slot::IndexLog => log_storage.as_ref().expect("the log has been reserved"),
            };
            buffers.push(storage.memory());
        }
        // SAFETY: these are the launches of the trace, on memory of the same sizes, and they write only temporaries.
        unsafe { submit_launches(device, &self.launches, &mut self.graphs, &buffers)? };
        drop(lock);

        let mut results = Vec::with_capacity(self.results.len());
        for (index, (dtype, shape)) in &self.results {
            results.push(NodeRef::from_storage(
                device,
                *dtype,
                shape,
                outputs[*index].clone().with_errors(errors.clone()),
            ));
        }
        Ok(results)
    }
}

fn is_library_call(launch: &RecordedLaunch) -> bool {
    matches!(launch.work, RecordedWork::Library(_))
}

/// Submits each run of kernels through its graph, with the library calls between them.
///
/// # Safety
///
/// Each launch is safe on its part of `buffers`, which has the memory for all their slots in order.
unsafe fn submit_launches(
    device: &Device,
    launches: &[RecordedLaunch],
    graphs: &mut [Replay],
    mut buffers: &[&Memory],
) -> Result<()> {
    let origins: Vec<_> = launches.iter().map(|launch| || -> LaunchMetadata { launch.origin.clone() }).collect();
    let (queue, mut dispatches, mut graph_index) = (device.queue(), Vec::new(), 0);
    for (launch, origin) in launches.iter().zip(&origins) {
        let bindings = buffers.split_off(..launch.slots.len()).expect("there is memory for each slot");
        match launch.work {
            RecordedWork::Kernel { ref kernel, ref immediates, workgroups } => {
                dispatches.push(Dispatch { kernel, bindings, immediates, workgroups, origin });
            }
            RecordedWork::Library(ref op) => {
                // SAFETY: the caller's promise.
                unsafe {
                    queue.replay(&mut graphs[graph_index], &dispatches)?;
                    queue.call_library(op, bindings, origin)?;
                }
                dispatches.clear();
                graph_index += 1;
            }
        }
    }
    // SAFETY: the caller's promise.
    unsafe { queue.replay(&mut graphs[graph_index], &dispatches) }
}

/// Evaluates, in order, the segments that anything still depends on.
fn evaluate_segments(mut segments: Vec<Segment>) -> Result<()> {
    // Dropping a later segment may leave an earlier one unused.
    for segment in segments.iter_mut().rev() {
        segment.barriers.retain(|barrier| barrier.ref_count() > 1);
        segment.roots.retain(|root| root.ref_count() > 1);
    }
    for Segment { barriers, roots } in segments {
        for nodes in [roots, barriers] {
            NodeRef::eval_together(&nodes.iter().collect::<SmallVec<_, 4>>())?;
        }
    }
    Ok(())
}

/// Allocates the temporaries that have no `assignment`. Two whose lifetimes do not overlap share it.
fn assign_buffers(
    device: &Device,
    launches: &mut [RecordedLaunch],
    sizes: &[u64],
    mut assignment: Vec<Option<Slot>>,
) -> Result<()> {
    let get_temporary = |slot: &Slot| if let Slot::Temporary(index) = *slot { Some(index) } else { None };
    let uses = launches.iter().map(|launch| launch.slots.iter().filter_map(get_temporary));
    let (lifetimes, mut free_buffers) = (find_lifetimes(sizes.len(), uses), FxHashMap::<u64, Vec<Storage>>::default());
    for (launch, lifetimes) in launches.iter_mut().zip(lifetimes) {
        for index in lifetimes.allocates {
            if assignment[index].is_none() {
                let reused = free_buffers.get_mut(&sizes[index]).and_then(Vec::pop);
                assignment[index] = Some(Slot::Constant(reused.map_or_else(|| allocate(device, sizes[index]), Ok)?));
            }
        }
        for slot in &mut launch.slots {
            if let Slot::Temporary(index) = *slot {
                *slot = assignment[index].clone().expect("a temporary is assigned at its first use");
            }
        }
        for index in lifetimes.releases {
            if let Some(Slot::Constant(storage)) = assignment[index].take() {
                free_buffers.entry(sizes[index]).or_default().push(storage);
            }
        }
    }
    Ok(())
}

/// The elements of each input that is an array.
fn materialize_arrays(inputs: &[Input]) -> Result<SmallVec<Option<Storage>, 4>> {
    NodeRef::eval_together(&inputs.iter().filter_map(Input::array).collect::<SmallVec<_, 8>>())?;
    inputs.iter().map(|input| input.array().map(NodeRef::materialize).transpose()).collect()
}

/// The index of a temporary with the elements of `result`, and a new node for it. An argument or a constant is copied.
fn move_to_temporary(result: &NodeRef, id: u32) -> Result<(usize, NodeRef)> {
    let storage = result.materialize()?;
    match storage.trace_kind {
        TraceBufferKind::Temporary { trace_id, index } if trace_id == id => {
            Ok((index as usize, NodeRef::from_storage(result.device(), result.dtype(), result.shape(), storage)))
        }
        _ => move_to_temporary(&result.copy(), id),
    }
}
