//! WGSL kernels and their launches.

mod overlap;

use std::collections::BTreeMap;
use std::sync::MutexGuard;

use overlap::find_overlapping_pair;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use triga::shader::Constant;
use triga::{Bindable, DynArray, LaunchBuilder, Scalar, Source};

use crate::arguments::{Input, Number, Shape};
use crate::array::{Array, State};
use crate::device::{DeviceArgument, resolve_device};
use crate::dtype::DTypeArgument;
use crate::error::{Result, raise};
use crate::event::Event;
use crate::interop::{Borrow, Foreign};
use crate::pyo3_support::is_sequence;

/// A WGSL compute shader, compiled for a device.
///
/// `types` and `constants` define names that `source` uses without declaring. `file` names it in errors and profiles.
#[pyclass(frozen, module = "triga")]
struct Kernel {
    kernel: triga::Kernel,
    device: triga::Device,
}

#[pymethods]
impl Kernel {
    #[new]
    #[pyo3(signature = (source, entry="main", *, device=None, file=None, types=None, constants=None))]
    fn new(
        py: Python<'_>,
        source: &str,
        entry: &str,
        device: Option<DeviceArgument>,
        file: Option<&str>,
        types: Option<BTreeMap<String, DTypeArgument>>,
        constants: Option<BTreeMap<String, Number>>,
    ) -> Result<Self> {
        let mut source = file.into_iter().fold(Source::new(source), Source::file);
        for (name, dtype) in types.iter().flatten() {
            source = source.with_dtype(name, dtype.0);
        }
        for (name, number) in constants.iter().flatten() {
            source = source.constant(name, to_constant(name, number.0)?);
        }
        let device = resolve_device(py, device)?;
        Ok(Self { kernel: py.detach(|| device.kernel(source, entry))?, device })
    }

    /// The kernel's name in errors and profiles.
    #[getter]
    fn name(&self) -> &str {
        self.kernel.name()
    }

    /// The number of invocations in a workgroup, along each dimension.
    #[getter]
    fn workgroup_size(&self) -> (u32, u32, u32) {
        self.kernel.workgroup_size().into()
    }

    /// Launches the kernel on a grid of `threads` or of `workgroups`, without waiting.
    ///
    /// Arguments are keywords or entries of `arguments`, named after the shader's variables. A buffer takes an array or
    /// a borrow, and a value takes a number, a sequence of numbers, or bytes.
    #[pyo3(signature = (arguments=None, /, *, threads=None, workgroups=None, timed=false, **named))]
    fn launch<'py>(
        &self,
        py: Python<'py>,
        arguments: Option<Bound<'py, PyDict>>,
        threads: Option<Shape>,
        workgroups: Option<Shape>,
        timed: bool,
        named: Option<Bound<'py, PyDict>>,
    ) -> Result<Event> {
        let (extents, is_thread_count) = match (threads, workgroups) {
            (Some(Shape(extents)), None) => (extents, true),
            (None, Some(Shape(extents))) => (extents, false),
            _ => raise!(PyTypeError, "launch: pass exactly one of `threads` and `workgroups`"),
        };
        if !(1..=3).contains(&extents.len()) {
            raise!(PyValueError, "launch: a grid has one, two or three dimensions, not {extents:?}");
        }
        let grid: [usize; 3] = std::array::from_fn(|axis| extents.get(axis).copied().unwrap_or(1));

        let mut launch_arguments = LaunchArguments::default();
        for (name, object) in arguments.iter().chain(&named).flatten() {
            launch_arguments.add_argument(&self.kernel, name.extract()?, object)?;
        }
        launch_arguments.with_targets(py, |inputs, targets| {
            let mut launch = inputs.bind_all(self.device.queue().launch(&self.kernel));
            for (name, target) in targets {
                launch = launch.bind(name, target);
            }
            launch = if is_thread_count { launch.threads(grid) } else { launch.workgroups(grid) };
            if timed { launch.submit_timed().map(Event::from) } else { launch.submit().map(Event::from) }
        })
    }

    fn __repr__(&self) -> String {
        format!("<triga.Kernel {} on {}>", self.name(), self.device)
    }
}

fn to_constant(name: &str, number: Scalar) -> Result<Constant> {
    Ok(match number {
        Scalar::Bool(boolean) => boolean.into(),
        Scalar::Int(integer) if let Ok(integer) = i64::try_from(integer) => integer.into(),
        Scalar::Int(integer) if let Ok(integer) = u64::try_from(integer) => integer.into(),
        Scalar::Real(real) => real.into(),
        _ => raise!(PyValueError, "the constant `{name}` cannot be {number}; use a bool, a 64-bit integer or a float"),
    })
}

/// The arguments of one launch.
#[derive(Default)]
struct LaunchArguments<'py> {
    inputs: Inputs,
    /// The arrays and borrows that the kernel writes to.
    outputs: Vec<(String, Bound<'py, PyAny>)>,
}

#[derive(Default)]
struct Inputs {
    arrays: Vec<(String, DynArray)>,
    values: Vec<(String, Vec<u8>)>,
}

/// An output of a launch, with exclusive access for this thread.
enum LockedOutput<'a> {
    Array(MutexGuard<'a, State>),
    Foreign(MutexGuard<'a, Borrow>),
    /// A view or a shared array, and a temporary copy of its elements that is written back after the launch.
    Temporary(&'a Array, DynArray),
}

type Targets<'a> = Vec<(&'a str, &'a mut (dyn Bindable + Send))>;

impl<'py> LaunchArguments<'py> {
    fn add_argument(&mut self, kernel: &triga::Kernel, name: String, object: Bound<'py, PyAny>) -> Result {
        let is_memory = object.is_exact_instance_of::<Array>() || object.is_exact_instance_of::<Foreign>();
        if is_memory && kernel.writes(&name) {
            if let Some((other, _)) = self.outputs.iter().find(|(_, output)| output.is(&object)) {
                raise!(PyValueError, "launch: `{other}` and `{name}` are the same memory, and both are written");
            }
            object.cast_exact::<Array>().map_or(Ok(()), |array| array.get().check_writable())?;
            self.outputs.push((name, object));
        } else if let Ok(foreign) = object.cast_exact::<Foreign>() {
            self.inputs.arrays.push((name, foreign.get().lock(object.py()).get_open()?.array()));
        } else if is_memory {
            self.inputs.arrays.push((name, object.extract::<Input>()?.value));
        } else if let Ok(bytes) = object.cast::<PyBytes>() {
            self.inputs.values.push((name, bytes.as_bytes().into()));
        } else {
            let numbers: Vec<Number> = if is_sequence(&object) { object.extract()? } else { vec![object.extract()?] };
            let numbers: Vec<_> = numbers.iter().map(|number| number.0).collect();
            // Without a value type, `name` is not a value or takes only bytes. The launch reports either error.
            let pack = |dtype| Scalar::pack(&format!("launch: `{name}`"), &numbers, dtype);
            let bytes = kernel.value_type(&name).map(pack).transpose()?.unwrap_or_default();
            self.inputs.values.push((name, bytes));
        }
        Ok(())
    }

    /// Rejects overlapping outputs, since only one of the writes to a shared element could take effect.
    fn check_outputs_disjoint(&self) -> Result {
        if self.outputs.len() < 2 {
            return Ok(());
        }
        let objects: Vec<_> = self.outputs.iter().map(|(_, object)| object).collect();
        if let Some((first, second)) = find_overlapping_pair(&objects)? {
            let (first, second) = (&self.outputs[first].0, &self.outputs[second].0);
            raise!(PyValueError, "launch: `{first}` and `{second}` overlap in the same memory, and both are written");
        }
        Ok(())
    }

    /// Calls `submit` without the GIL, and with the outputs ready to bind.
    fn with_targets(
        mut self,
        py: Python<'py>,
        submit: impl for<'a> FnOnce(&'a Inputs, Targets<'a>) -> triga::Result<Event> + Send,
    ) -> Result<Event> {
        // To avoid deadlock, every thread locks in address order, and reads the views before it locks a base.
        self.outputs.sort_by_key(|(_, object)| object.as_ptr());
        self.check_outputs_disjoint()?;
        let mut copies = Vec::new();
        for (_, object) in &self.outputs {
            let array = object.cast_exact::<Array>().ok().map(Bound::get);
            let is_indirect = |array: &&Array| match &mut *array.lock_state(py) {
                State::Base(data) => data.get_shared().is_some(),
                State::View(_) => true,
            };
            let indirect = array.filter(is_indirect);
            copies.push(
                indirect.map(|array| array.value(py).map(|copy| LockedOutput::Temporary(array, copy))).transpose()?,
            );
        }
        let mut locked_outputs = Vec::new();
        for ((_, object), copy) in self.outputs.iter().zip(copies) {
            locked_outputs.push(match (copy, object.cast_exact::<Array>()) {
                (Some(copy), _) => copy,
                (None, Ok(array)) => LockedOutput::Array(array.get().lock_state(py)),
                (None, Err(_)) => {
                    LockedOutput::Foreign(object.cast_exact::<Foreign>().map_err(PyErr::from)?.get().lock(py))
                }
            });
        }
        let mut targets = Targets::new();
        for ((name, _), output) in self.outputs.iter().zip(&mut locked_outputs) {
            targets.push((name, output.as_bindable()?));
        }
        let inputs = &self.inputs;
        let event = py.detach(|| submit(inputs, targets))?;
        locked_outputs.retain(|output| matches!(output, LockedOutput::Temporary(..)));
        for output in locked_outputs {
            if let LockedOutput::Temporary(view, copy) = output {
                view.write_elements(py, &[], copy.into())?;
            }
        }
        Ok(event)
    }
}

impl LockedOutput<'_> {
    fn as_bindable(&mut self) -> Result<&mut (dyn Bindable + Send)> {
        Ok(match self {
            Self::Array(state) => match state.as_base_mut().get_unshared_mut() {
                Some(value) => value,
                None => raise!(PyRuntimeError, "launch: another thread exported an output during the call"),
            },
            Self::Foreign(borrow) => borrow.get_open()?,
            Self::Temporary(_, copy) => copy,
        })
    }
}

impl Inputs {
    fn bind_all<'a>(&'a self, launch: LaunchBuilder<'a>) -> LaunchBuilder<'a> {
        let launch = self.values.iter().fold(launch, |launch, (name, bytes)| launch.set_bytes(name, bytes));
        self.arrays.iter().fold(launch, |launch, (name, array)| launch.bind(name, array))
    }
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Kernel>()?;
    module.add_class::<Event>()
}
