//! Functions that are traced once, and then replayed without building a graph.

use parking_lot::Mutex;
use triga_core::{Complex32, Complex64, DType, Device, Result, error};

use crate::ir::{Constant, NodeRef, Shape, same_device};
use crate::runtime::{Input, Traced, is_tracing};
use crate::{Array, Arrays, DynArray};

/// The capacity of a function's LRU cache of traces. Each trace retains the memory of its temporaries.
const MAX_TRACES: usize = 16;

/// Makes a function of arrays cheap to call repeatedly.
///
/// The first [call](Compiled::call) with arguments of some types and shapes runs `function` and records its kernels.
/// Later calls replay those kernels, as one CUDA graph where supported, and a profile still lists each kernel. A
/// parameter is an array, a [struct of arrays](Arrays), or a number. The function receives a number as an array with no
/// axes, so a new value compiles nothing.
///
/// Everything else is fixed by the trace: what the function captures, the fields that a struct skips, and its side
/// effects, which do not happen again. It cannot read an array, bind one to a kernel, write to borrowed memory, or have
/// another thread evaluate its arrays. The key of random numbers must be derived from a parameter.
///
/// ```
/// use triga::Array;
///
/// let decay = triga::compile(|x: Array<f32>, rate: Array<f32>| (0..3).fold(x, |x, _| &x * &rate));
/// let x = Array::from_slice(&triga::best()?, &[8.0f32, 16.0])?;
/// assert_eq!(decay.call((&x, 0.5))?.to_vec()?, [1.0, 2.0]);
/// assert_eq!(decay.call((&x, 2.0))?.to_vec()?, [64.0, 128.0]);
/// # Ok::<(), triga::Error>(())
/// ```
pub fn compile<Parameters, F: Traceable<Parameters>>(function: F) -> Compiled<Parameters, F> {
    Compiled { function, traces: Mutex::default() }
}

/// A function with its traces. See [`compile`].
pub struct Compiled<Parameters, F: Traceable<Parameters>> {
    function: F,
    /// Ordered from least to most recently used.
    traces: Mutex<Vec<Trace<F::Output>>>,
}

struct Trace<Output> {
    signature: Signature,
    traced: Traced,
    /// A result whose arrays have no memory.
    output_template: Output,
}

/// The cache key of a trace.
#[derive(PartialEq)]
struct Signature {
    device: Device,
    /// The shape of a scalar argument is `None`.
    inputs: Vec<(DType, Option<Shape>)>,
    structure: Vec<usize>,
}

/// The arguments of one call, flattened.
#[doc(hidden)]
#[derive(Default)]
pub struct Call {
    inputs: Vec<Input>,
    /// The length of each collection in the arguments, from [`Arrays::append_structure`].
    structure: Vec<usize>,
}

impl Call {
    fn compute_signature(&self) -> Result<Signature> {
        let mut devices = self.inputs.iter().filter_map(|input| Some(input.array()?.device()));
        let device =
            devices.next().ok_or_else(|| error!(Argument, "a compiled function needs an array among its arguments"))?;
        devices.try_for_each(|other| same_device("compile", device, other))?;
        let inputs = self.inputs.iter().map(|input| match input {
            Input::Array(node) => (node.dtype(), Some(node.shape().into())),
            Input::Scalar(constant) => (constant.dtype(), None),
        });
        Ok(Signature { device: device.clone(), inputs: inputs.collect(), structure: self.structure.clone() })
    }
}

impl<Parameters, F: Traceable<Parameters>> Compiled<Parameters, F> {
    /// Calls the function with one argument, or a tuple of them: a reference for each array or struct, and a value for
    /// each number. Submits the work immediately, and does not wait for it.
    #[track_caller]
    pub fn call(&self, arguments: impl Arguments<Parameters>) -> Result<F::Output> {
        let mut call = Call::default();
        arguments.add_to(&mut call);
        let signature = call.compute_signature()?;
        let device = signature.device.clone();
        let run =
            |nodes: Vec<NodeRef>| self.function.run(arguments.build_parameters(&mut nodes.into_iter().map(DynArray)));
        if is_tracing() {
            return run(call.inputs.iter().map(|input| input.to_node(&device)).collect());
        }

        let mut traces = self.traces.lock();
        traces.retain(|trace| trace.signature != signature || !trace.traced.is_poisoned());
        let results = match traces.iter().rposition(|trace| trace.signature == signature) {
            Some(trace_index) => {
                traces[trace_index..].rotate_left(1);
                traces.last_mut().expect("a matching trace exists").traced.replay(&call.inputs)?
            }
            None => {
                let mut output_template = None;
                let (traced, results) = Traced::new(&device, &call.inputs, |nodes| {
                    let output = run(nodes)?;
                    output_template = Some(output.rebuild(&mut |array| array.zeros_like()));
                    Ok(output.arrays().into_iter().map(|array| array.0.clone()).collect())
                })?;
                if traces.len() == MAX_TRACES {
                    traces.remove(0);
                }
                traces.push(Trace {
                    signature,
                    traced,
                    output_template: output_template.expect("the function has run"),
                });
                results
            }
        };
        device.queue().start()?;
        traces
            .last()
            .expect("the trace is last")
            .output_template
            .with_arrays(results.into_iter().map(DynArray).collect())
    }
}

/// A function that [`compile`] takes: of one to six parameters, returning [`Arrays`] or a `Result` of them.
pub trait Traceable<Parameters> {
    /// The arrays that the function returns.
    type Output: Arrays;

    #[doc(hidden)]
    fn run(&self, parameters: Parameters) -> Result<Self::Output>;
}

/// The return type of a [`Traceable`] function.
#[doc(hidden)]
pub trait TraceOutput {
    type Output: Arrays;

    fn into_result(self) -> Result<Self::Output>;
}

impl<A: Arrays> TraceOutput for A {
    type Output = A;

    fn into_result(self) -> Result<A> {
        Ok(self)
    }
}

impl<A: Arrays> TraceOutput for Result<A> {
    type Output = A;

    fn into_result(self) -> Self {
        self
    }
}

/// The arguments that can be passed for a tuple of `Parameters` to a [`Compiled`] function.
pub trait Arguments<Parameters> {
    #[doc(hidden)]
    fn add_to(&self, call: &mut Call);

    #[doc(hidden)]
    fn build_parameters(&self, arrays: &mut dyn Iterator<Item = DynArray>) -> Parameters;
}

fn take_next_array(arrays: &mut dyn Iterator<Item = DynArray>) -> DynArray {
    arrays.next().expect("there is an array for each input")
}

impl<A: Arrays> Arguments<(A,)> for &A {
    fn add_to(&self, call: &mut Call) {
        self.visit(&mut |array| call.inputs.push(Input::Array(array.0.clone())));
        self.append_structure(&mut call.structure);
    }

    fn build_parameters(&self, arrays: &mut dyn Iterator<Item = DynArray>) -> (A,) {
        (self.rebuild(&mut |_| take_next_array(arrays)),)
    }
}

macro_rules! impl_scalar_arguments {
    ($($number:ty)*) => {$(
        impl Arguments<(Array<$number>,)> for $number {
            fn add_to(&self, call: &mut Call) {
                call.inputs.push(Input::Scalar(Constant::from_element(*self)));
            }

            fn build_parameters(&self, arrays: &mut dyn Iterator<Item = DynArray>) -> (Array<$number>,) {
                (Array::from_dyn(take_next_array(arrays)),)
            }
        }
    )*};
}
impl_scalar_arguments!(bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 Complex32 Complex64);

macro_rules! impl_traceable {
    ($(($($parameter:ident $index:tt),*))*) => {$(
        impl<F: Fn($($parameter),*) -> R, R: TraceOutput, $($parameter),*> Traceable<($($parameter,)*)> for F {
            type Output = R::Output;

            fn run(&self, parameters: ($($parameter,)*)) -> Result<R::Output> {
                self($(parameters.$index),*).into_result()
            }
        }
    )*};
}
impl_traceable! {
    (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, G 5)
}

macro_rules! impl_tuple_arguments {
    ($(($($parameter:ident $argument:ident $index:tt),*))*) => {$(
        impl<$($parameter, $argument: Arguments<($parameter,)>),*> Arguments<($($parameter,)*)> for ($($argument,)*) {
            fn add_to(&self, call: &mut Call) {
                $(self.$index.add_to(call);)*
            }

            fn build_parameters(&self, arrays: &mut dyn Iterator<Item = DynArray>) -> ($($parameter,)*) {
                ($(self.$index.build_parameters(arrays).0,)*)
            }
        }
    )*};
}
impl_tuple_arguments! {
    (A U 0, B V 1)
    (A U 0, B V 1, C W 2)
    (A U 0, B V 1, C W 2, D X 3)
    (A U 0, B V 1, C W 2, D X 3, E Y 4)
    (A U 0, B V 1, C W 2, D X 3, E Y 4, G Z 5)
}
