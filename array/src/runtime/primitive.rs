//! Adds primitives to a graph, and runs their steps.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;
use triga_core::{DType, Device, Kernel, LaunchMetadata, LibraryOp, Result, ensure};

use super::device_state::{DeviceState, with_device_state};
use super::executor::set_materialized;
use super::launch::{Launch, Work, allocate};
use super::{readers, trace};
use crate::ir::{
    Constant, DeferredErrors, GraphLockGuard, KernelSource, NodeRef, Op, Operand, Operation, Primitive, PrimitiveCall,
    State, StepBuffer, StepBuffers, StepBuilder, Storage, TensorType,
};

impl NodeRef {
    /// The outputs of `primitive` on `inputs`, which are on `device`.
    #[track_caller]
    pub fn apply_primitive(device: &Device, primitive: impl Primitive + 'static, inputs: &[Self]) -> SmallVec<Self, 2> {
        let mut output_types = primitive.infer_outputs(inputs).into_iter();
        let (dtype, shape) = output_types.next().expect("a primitive has an output");
        let call = Arc::new(PrimitiveCall { primitive: Box::new(primitive), secondary_outputs: OnceLock::new() });
        let state = State::Pending(Operation::Primitive(call.clone()), inputs.iter().map(Operand::from).collect());
        let mut outputs: SmallVec<Self, 2> = [Self::new(device, dtype, shape, state)].into();
        for (dtype, shape) in output_types {
            let state = State::Pending(Operation::SecondaryOutput, [(&outputs[0]).into()].into());
            outputs.push(Self::new(device, dtype, shape, state));
        }
        call.secondary_outputs.get_or_init(|| outputs[1..].iter().map(Self::downgrade).collect());
        outputs[0].enforce_limits();
        outputs[0].evaluate_if_foreign();
        outputs[0].register_reader();
        outputs
    }

    /// An array that has to be assigned to all over before it is read.
    #[track_caller]
    pub fn uninitialized(device: &Device, dtype: DType, shape: &[usize]) -> Self {
        Self::apply_primitive(device, Uninitialized((dtype, shape.into())), &[]).swap_remove(0)
    }
}

struct Uninitialized(TensorType);

// SAFETY: it has no steps.
unsafe impl Primitive for Uninitialized {
    fn name(&self) -> &'static str {
        "empty"
    }

    fn infer_outputs(&self, _: &[NodeRef]) -> SmallVec<TensorType, 2> {
        [self.0.clone()].into()
    }

    fn lower(&self, steps: &mut dyn StepBuilder, _: &[StepBuffer]) -> Result<StepBuffers> {
        let (dtype, shape) = &self.0;
        Ok([steps.allocate((shape.iter().product::<usize>() * dtype.size()) as u64)?].into())
    }
}

/// Runs the primitive of `node`, whose inputs depend on no pending boundary.
pub fn evaluate(node: &NodeRef, call: &PrimitiveCall, inputs: &[NodeRef]) -> Result<()> {
    NodeRef::evaluate(&inputs.iter().collect::<SmallVec<_, 4>>())?;
    let storages = inputs.iter().map(NodeRef::materialize).collect::<Result<SmallVec<_, 4>>>()?;
    trace::record_inputs(storages.iter().zip(inputs));
    let buffers: SmallVec<StepBuffer, 4> = storages.iter().cloned().map(StepBuffer::from).collect();
    let outputs = call.primitive.lower(&mut Runner { node }, &buffers)?;
    let allocated_bytes = outputs.iter().map(|output| output.size).sum();

    let secondary_outputs = call.secondary_outputs.get().into_iter().flatten().map(|output| output.upgrade());
    let nodes: SmallVec<Option<NodeRef>, 2> = [Some(node.clone())].into_iter().chain(secondary_outputs).collect();
    let mut lock = GraphLockGuard::acquire(node.device());
    let log = &lock.state.extension::<DeviceState>().index_log;
    let errors = storages.iter().fold(DeferredErrors::default(), |all, input| log.join(&all, &input.errors));
    for (node, output) in nodes.iter().zip(&outputs) {
        // Another thread may have evaluated it meanwhile.
        if let Some(node) = node
            && let State::Pending(..) = node.state(&lock.token)
        {
            set_materialized(&mut lock, node, get_storage(output).clone().with_errors(errors.clone()));
        }
    }
    drop(lock);
    readers::release_after_allocation(node.device(), allocated_bytes);
    Ok(())
}

impl From<Storage> for StepBuffer {
    fn from(storage: Storage) -> Self {
        Self { size: storage.memory().size(), storage: Some(storage) }
    }
}

fn get_storage(buffer: &StepBuffer) -> &Storage {
    buffer.storage.as_ref().expect("a step that runs has memory")
}

/// The graph for [`StepBuilder::allocate_zeros`] in the primitive of `node`.
pub fn build_zeros(node: &NodeRef, size: u64) -> NodeRef {
    build_words(node, size.div_ceil(4) as usize, State::from_constant(Constant::from_element(0u32)))
}

/// The graph for [`StepBuilder::cumulative_sum`] in the primitive of `node`.
pub fn build_cumulative_sum(node: &NodeRef, values: NodeRef) -> NodeRef {
    let (len, scan) = (values.len(), Operation::Scan { function: Op::Add.into(), axis: 0 });
    build_words(node, len, State::Pending(scan, [values.into(), Constant::from_element(0u32).into()].into()))
}

fn build_words(origin: &NodeRef, len: usize, state: State) -> NodeRef {
    let mut words = NodeRef::new(origin.device(), DType::U32, [len].into(), state);
    words.copy_origin(origin);
    words
}

/// Submits each step at once.
struct Runner<'a> {
    node: &'a NodeRef,
}

impl Runner<'_> {
    fn get_kernel(&self, source: &KernelSource<'_>) -> Result<Kernel> {
        let (device, key) = (self.node.device(), (source.name, source.cache_key.into()));
        if let Some(kernel) = with_device_state(device, |state| state.kernels.get(&key).cloned()) {
            return Ok(kernel);
        }
        let kernel = device.library_kernel(source.name, &(source.write_wgsl)())?;
        with_device_state(device, |state| state.kernels.insert(key, kernel.clone()));
        Ok(kernel)
    }

    fn submit(&self, work: Work<'_>, buffers: &[&StepBuffer]) -> Result<()> {
        let bytes = buffers.iter().map(|buffer| buffer.size).sum();
        let origin = &|| LaunchMetadata { bytes, lines: vec![self.node.source_location], scope: self.node.scope };
        let buffers: SmallVec<&Storage, 8> = buffers.iter().copied().map(get_storage).collect();
        // SAFETY: the primitive's promise.
        unsafe { Launch { work, buffers: &buffers, origin, variables: &Vec::new }.submit(self.node.device()) }
    }
}

impl StepBuilder for Runner<'_> {
    fn device(&self) -> &Device {
        self.node.device()
    }

    fn allocate(&mut self, size: u64) -> Result<StepBuffer> {
        let max_size = self.device().capabilities().limits.buffer_size;
        ensure!(
            size <= max_size,
            Limit,
            "a result of {size} bytes is over the device's limit of {max_size} bytes for a buffer; work on it in parts"
        );
        allocate(self.device(), size).map(StepBuffer::from)
    }

    fn allocate_zeros(&mut self, size: u64) -> Result<StepBuffer> {
        build_zeros(self.node, size).materialize().map(StepBuffer::from)
    }

    fn cumulative_sum(&mut self, values: &StepBuffer, len: usize) -> Result<StepBuffer> {
        let values = NodeRef::from_storage(self.device(), DType::U32, &[len], get_storage(values).clone());
        build_cumulative_sum(self.node, values).materialize().map(StepBuffer::from)
    }

    fn launch(
        &mut self,
        kernel: &KernelSource<'_>,
        buffers: &[&StepBuffer],
        immediates: &[u8],
        workgroups: [u32; 3],
    ) -> Result<()> {
        self.submit(Work::Kernel { kernel: &self.get_kernel(kernel)?, immediates, workgroups }, buffers)
    }

    fn call_library(&mut self, op: &LibraryOp, buffers: &[&StepBuffer]) -> Result<()> {
        self.submit(Work::Library(op), buffers)
    }
}
