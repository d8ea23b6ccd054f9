//! The safe launch, whose arguments are checked by name, type, size and access.

use std::iter::repeat_n;
use std::panic::Location;

use bytemuck::Pod;
use naga::Scalar;
use smallvec::SmallVec;

use super::signature::{BufferParameter, ValueParameter};
use super::{Argument, Contents, Grid, LaunchMetadata, ValueType, make_launch_error, pad_to_three_dimensions};
use crate::backend::{Arguments, Command, Launch, Region};
use crate::profile::Scope;
use crate::queue::{Access, AccessMode, Submission, SubmitOptions};
use crate::{Error, Event, Kernel, Memory, Queue, Result, TimedEvent, ensure, error};

/// A builder for a kernel launch. [`submit`](Self::submit) returns the first error.
///
/// ```
/// let source = "
///     @group(0) @binding(0) var<storage, read> x: array<u32>;
///     @group(0) @binding(1) var<storage, read_write> squares: array<u32>;
///
///     @compute @workgroup_size(64)
///     fn main(@builtin(global_invocation_id) id: vec3<u32>) {
///         squares[id.x] = x[id.x] * x[id.x];
///     }";
/// let device = triga::best()?;
/// let kernel = device.kernel(source, "main")?;
/// let x = triga::Array::<u32>::iota(&device, 4)?;
/// let mut squares = x.zeros_like();
///
/// let launch = || device.queue().launch(&kernel).bind("x", &x).threads([x.len()]);
/// assert!(launch().submit().unwrap_err().to_string().contains("squares"));
/// let event = launch().bind("squares", &mut squares).submit_timed()?;
/// println!("{:?}", event.duration()?);
/// assert_eq!(squares.to_vec()?, [0, 1, 4, 9]);
/// # Ok::<(), triga::Error>(())
/// ```
#[must_use = "a launch does nothing until it is submitted"]
pub struct LaunchBuilder<'a> {
    queue: &'a Queue,
    kernel: &'a Kernel,
    /// Boxed, so that each builder method moves few bytes.
    arguments: Result<Box<BoundArguments<'a>>>,
    grid: Option<Grid>,
    source_location: &'static Location<'static>,
}

struct BoundArguments<'a> {
    /// One binding for each of the kernel's buffer parameters.
    buffers: SmallVec<Binding<'a>, 8>,
    immediates: SmallVec<u8, 128>,
    /// The indices of the values that have been set.
    set_indices: SmallVec<usize, 16>,
    after: SmallVec<&'a Event, 2>,
}

enum Binding<'a> {
    Missing,
    Bound(Contents<'a>),
    /// A uniform buffer that is passed by value.
    Bytes(Vec<u8>),
}

impl Queue {
    /// Begins a launch of `kernel`. See [`Device::kernel`](crate::Device::kernel) for an example.
    ///
    /// No argument or grid can cause an access to other memory: an out-of-range read returns 0, and such a write is
    /// dropped.
    #[track_caller]
    pub fn launch<'a>(&'a self, kernel: &'a Kernel) -> LaunchBuilder<'a> {
        let signature = kernel.signature();
        let arguments = self.context().check_same_device(kernel.context(), "the kernel").and_then(|()| {
            ensure!(signature.is_checked, Argument, "a library kernel has no bounds checks, and needs `dispatch`");
            Ok(Box::new(BoundArguments {
                buffers: signature.buffers.iter().map(|_| Binding::Missing).collect(),
                immediates: repeat_n(0, signature.immediate_size).collect(),
                set_indices: SmallVec::new(),
                after: SmallVec::new(),
            }))
        });
        LaunchBuilder { queue: self, kernel, arguments, grid: None, source_location: Location::caller() }
    }
}

impl<'a> LaunchBuilder<'a> {
    /// Binds a buffer or an array to the variable `name`: `&x` if the kernel only reads it, else `&mut x`.
    pub fn bind(self, name: &str, argument: impl Argument<'a>) -> Self {
        let (queue, kernel) = (self.queue, self.kernel);
        self.update_arguments(|arguments| arguments.bind(queue, kernel, name, argument.into_contents()?))
    }

    /// Sets a `var<immediate>` or `var<uniform>`, or a field of one. If a field's name is ambiguous, pass its path:
    /// `"params.width"`.
    ///
    /// A vector is an array, such as `[f32; 3]`, and a struct is a `Pod` with WGSL's layout.
    pub fn set<T: Pod>(self, name: &str, value: T) -> Self {
        let kernel = self.kernel;
        self.update_arguments(|arguments| {
            arguments.set(kernel, name, ValueType::from_type::<T>(), bytemuck::bytes_of(&value))
        })
    }

    /// As [`set`](Self::set), for a value that is checked by its size alone. See also [`Kernel::value_type`].
    pub fn set_bytes(self, name: &str, bytes: &[u8]) -> Self {
        let kernel = self.kernel;
        self.update_arguments(|arguments| arguments.set(kernel, name, ValueType::from_bytes(bytes), bytes))
    }

    /// Runs at least this many invocations in each of up to three dimensions, rounded up to whole workgroups.
    pub fn threads<const N: usize>(self, threads: [usize; N]) -> Self {
        Self { grid: Some(Grid::Threads(pad_to_three_dimensions(threads))), ..self }
    }

    /// Runs this many workgroups in each of up to three dimensions.
    pub fn workgroups<const N: usize>(self, workgroups: [usize; N]) -> Self {
        Self { grid: Some(Grid::Workgroups(pad_to_three_dimensions(workgroups))), ..self }
    }

    /// Makes the launch wait until `event` is complete.
    pub fn after(mut self, event: &'a Event) -> Self {
        if let Ok(bound_arguments) = &mut self.arguments {
            bound_arguments.after.push(event);
        }
        self
    }

    /// Starts the kernel, without waiting.
    pub fn submit(self) -> Result<Event> {
        Ok(Event::new(self.queue, self.enqueue(SubmitOptions::DEFAULT)?.sequence))
    }

    /// Starts the kernel, and times it.
    pub fn submit_timed(self) -> Result<TimedEvent> {
        Ok(TimedEvent::new(self.queue, self.enqueue(SubmitOptions::TIMED)?))
    }

    fn update_arguments(mut self, update: impl FnOnce(&mut BoundArguments<'a>) -> Result<()>) -> Self {
        self.arguments =
            self.arguments.and_then(|mut bound_arguments| update(&mut bound_arguments).map(|()| bound_arguments));
        self
    }

    fn validate_launch(&self) -> Result<(&BoundArguments<'a>, [u32; 3])> {
        let bound_arguments = self.arguments.as_ref().map_err(Error::clone)?;
        bound_arguments.check_complete(self.kernel)?;
        Ok((bound_arguments, Grid::count_workgroups(self.grid, self.kernel.workgroup_size())?))
    }

    fn enqueue(&self, options: SubmitOptions) -> Result<Submission> {
        let (queue, kernel) = (self.queue, self.kernel);
        let (bound_arguments, workgroups) =
            self.validate_launch().map_err(|error| make_launch_error(kernel, &error))?;
        bound_arguments.after.iter().try_for_each(|event| queue.wait_for(event))?;
        if workgroups.contains(&0) {
            return queue.enqueue_marker(&[], options);
        }

        let mut uniforms = Vec::new();
        for binding in &bound_arguments.buffers {
            if let Binding::Bytes(bytes) = binding {
                uniforms.push(Memory::allocate(queue.context(), bytes.len() as u64)?);
            }
        }
        let (mut regions, mut accesses) = (SmallVec::<Region<'_>, 8>::new(), SmallVec::<Access<'_>, 8>::new());
        let (mut remaining_uniforms, mut bytes) = (uniforms.iter(), 0);
        let mut writes = SmallVec::<(&[u8], &Memory), 2>::new();
        for (parameter, binding) in kernel.signature().buffers.iter().zip(&bound_arguments.buffers) {
            let (memory, size) = match binding {
                Binding::Bound(contents) => (contents.memory(), get_bound_size(parameter, contents)),
                Binding::Bytes(bytes) => {
                    let memory = remaining_uniforms.next().expect("each uniform has its memory");
                    writes.push((bytes, memory));
                    (memory, memory.size())
                }
                Binding::Missing => unreachable!("the arguments are complete"),
            };
            regions.push(memory.part(0, size));
            accesses.push(memory.access(if parameter.writable { AccessMode::Update } else { AccessMode::Read }));
            bytes += size;
        }

        let arguments = Arguments::Shader { bindings: &regions, immediates: &bound_arguments.immediates };
        let command = Command::Launch(Launch { kernel: kernel.raw(), arguments, workgroups });
        let origin = || LaunchMetadata { bytes, lines: vec![self.source_location], scope: Scope::current() };
        // SAFETY: the kernel is bounds-checked, and its arguments belong to this device, are large enough, and are
        // written only if they are exclusive.
        let submission = unsafe {
            queue.enqueue_with_uploads(&writes, &command, &accesses, options, &|| kernel.describe(workgroups, origin()))
        }?;
        queue.start().map(|()| submission)
    }
}

impl<'a> BoundArguments<'a> {
    fn bind(&mut self, queue: &Queue, kernel: &Kernel, name: &str, contents: Contents<'a>) -> Result<()> {
        let signature = kernel.signature();
        let Some(index) = signature.buffers.iter().position(|parameter| parameter.name == name) else {
            let is_value = signature.values.iter().any(|value| value.matches_name(name));
            ensure!(!is_value, Argument, "`{name}` is a value, not a buffer; pass it with `.set(\"{name}\", ..)`");
            return check_unknown_argument(
                kernel,
                "buffer",
                name,
                signature.buffers.iter().map(|parameter| &*parameter.name),
            );
        };
        let parameter = &signature.buffers[index];
        ensure!(matches!(self.buffers[index], Binding::Missing), Argument, "`{name}` is given twice");
        queue.context().check_same_device(contents.memory().context(), format_args!("the argument for `{name}`"))?;
        ensure!(
            contents.is_writable() || !parameter.writable,
            Argument,
            "`{name}` is `read_write`, but its argument can only be read; pass it as `&mut`, or declare it `read`"
        );
        check_contents(parameter, &contents)?;
        for (other, binding) in signature.buffers.iter().zip(&self.buffers) {
            let is_aliased = matches!(binding, Binding::Bound(bound) if bound.memory().may_alias(contents.memory()));
            ensure!(
                !(is_aliased && (other.writable || parameter.writable)),
                Argument,
                "`{}` and `{name}` are the same memory, and one of them is written; bind a copy",
                other.name
            );
        }
        self.buffers[index] = Binding::Bound(contents);
        Ok(())
    }

    fn set(&mut self, kernel: &Kernel, name: &str, actual: ValueType, bytes: &[u8]) -> Result<()> {
        let signature = kernel.signature();
        let values = &signature.values;
        let mut candidates = (0..values.len()).filter(|&index| values[index].matches_name(name));
        let index = match (candidates.next(), candidates.next()) {
            (Some(only), None) => only,
            (Some(first), Some(second)) => values.iter().position(|value| value.path == name).ok_or_else(|| {
                error!(
                    Argument,
                    "`{name}` could be `{}` or `{}`; pass its path", values[first].path, values[second].path
                )
            })?,
            (None, _) => {
                let is_buffer = signature.buffers.iter().any(|parameter| parameter.name == name);
                ensure!(!is_buffer, Argument, "`{name}` is a storage buffer; pass it with `.bind(\"{name}\", ..)`");
                return check_unknown_argument(kernel, "value", name, values.iter().map(|value| &*value.path));
            }
        };
        let value = &values[index];
        check_value(value, actual)?;
        let is_repeated =
            self.set_indices.iter().any(|&other| values[other].contains(value) || value.contains(&values[other]));
        let target: &mut [u8] = match value.buffer {
            _ if is_repeated => return Err(error!(Argument, "`{}` is given twice", value.path)),
            None => &mut self.immediates,
            Some(buffer) => {
                let (binding, parameter) = (&mut self.buffers[buffer], &signature.buffers[buffer]);
                if let Binding::Missing = binding {
                    *binding = Binding::Bytes(vec![0; parameter.fixed_size as usize]);
                }
                let Binding::Bytes(bytes) = binding else {
                    return Err(error!(Argument, "`{}` is given twice", parameter.name));
                };
                bytes
            }
        };
        target[value.offset..][..value.size].copy_from_slice(&bytes[..value.size]);
        self.set_indices.push(index);
        Ok(())
    }

    fn check_complete(&self, kernel: &Kernel) -> Result<()> {
        let signature = kernel.signature();
        for (BufferParameter { name, wgsl_type, is_uniform, .. }, binding) in
            signature.buffers.iter().zip(&self.buffers)
        {
            if let Binding::Bound(contents) = binding {
                contents.check_current(format_args!("`{name}`"))?;
            }
            let methods = if *is_uniform { "`.set` or `.bind`" } else { "`.bind`" };
            ensure!(
                !matches!(binding, Binding::Missing),
                Argument,
                "`{name}: {wgsl_type}` is missing; pass it with {methods}"
            );
        }
        for value in signature.values.iter().filter(|value| !value.has_fields) {
            let is_bound = value.buffer.is_some_and(|buffer| matches!(self.buffers[buffer], Binding::Bound(_)));
            ensure!(
                is_bound || self.set_indices.iter().any(|&index| signature.values[index].contains(value)),
                Argument,
                "`{}: {}` is missing; pass it with `.set`",
                value.path,
                value.wgsl_type
            );
        }
        Ok(())
    }
}

/// Returns `Ok` if only another entry point uses `name`; otherwise an unknown-argument error.
fn check_unknown_argument<'a>(
    kernel: &Kernel,
    kind: &str,
    name: &str,
    known: impl Iterator<Item = &'a str>,
) -> Result<()> {
    if name.split('.').all(|part| kernel.signature().unused.iter().any(|unused| unused == part)) {
        return Ok(());
    }
    let known: Vec<_> = known.map(|name| format!("`{name}`")).collect();
    let known = if known.is_empty() { "none".into() } else { known.join(", ") };
    Err(error!(Argument, "the kernel has no {kind} called `{name}`; it has {known}"))
}

/// Whether 8- or 16-bit elements are bound as packed `u32` words.
fn is_packed(parameter: &BufferParameter, contents: &Contents<'_>) -> bool {
    contents.element.is_subword() && parameter.scalar.is_none_or(|scalar| scalar == Scalar::U32)
}

fn get_bound_size(parameter: &BufferParameter, contents: &Contents<'_>) -> u64 {
    // A partial last word is bound whole, unless the kernel could write its remaining bytes in foreign memory.
    let rounds_up = is_packed(parameter, contents) && !(parameter.writable && contents.memory().is_foreign());
    if rounds_up && parameter.scalar.is_some() { contents.size().next_multiple_of(4) } else { contents.size() & !1 }
}

fn check_contents(parameter: &BufferParameter, contents: &Contents<'_>) -> Result<()> {
    let (BufferParameter { name, wgsl_type, fixed_size, .. }, element) = (parameter, contents.element);
    let is_compatible = match (parameter.scalar, element.scalar) {
        (Some(expected), Some(actual)) => expected == actual || is_packed(parameter, contents),
        _ => true,
    };
    ensure!(
        is_compatible,
        Type,
        "`{name}` is `{wgsl_type}`, but its argument holds {element}; convert one or the other"
    );
    if let Some(stride) = parameter.stride {
        // Several scalars may form one array element, but a struct or a vector must cover whole elements.
        let is_number = element.scalar.is_some_and(|scalar| u64::from(scalar.width) == element.size);
        ensure!(
            is_number || element.size.is_multiple_of(stride),
            Type,
            "the elements of `{name}: {wgsl_type}` are {stride} bytes apart, but {element} takes {}; pad it to WGSL's layout",
            element.size
        );
    }
    let size = get_bound_size(parameter, contents);
    ensure!(
        size >= *fixed_size,
        Argument,
        "`{name}: {wgsl_type}` needs at least {fixed_size} bytes, but its argument has {size} ({} of {element})",
        contents.len
    );
    Ok(())
}

fn check_value(value: &ValueParameter, actual: ValueType) -> Result<()> {
    let ValueParameter { path, wgsl_type, size, .. } = value;
    let is_compatible = value.scalar.zip(actual.scalar).is_none_or(|(expected, actual)| expected == actual);
    ensure!(
        is_compatible,
        Type,
        "`{path}` is `{wgsl_type}`, but its argument is {actual}; give a literal its type, as in `2.0f32`"
    );
    // A Rust struct may include the padding that rounds a uniform buffer up to 16 bytes.
    let is_padded = value.has_fields && actual.scalar.is_none() && actual.size == (*size as u64).next_multiple_of(16);
    ensure!(
        actual.size == *size as u64 || is_padded,
        Type,
        "`{path}: {wgsl_type}` takes {size} bytes, but its argument, {actual}, takes {}",
        actual.size
    );
    Ok(())
}
