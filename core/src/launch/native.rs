//! Launches of CUDA C and OpenCL C kernels, whose arguments cannot be type-checked.

use std::panic::Location;

use bytemuck::NoUninit;

use super::{Argument, Contents, Grid, LaunchMetadata, make_launch_error, pad_to_three_dimensions};
use crate::backend::{Arguments, Command, Launch, NativeArgument};
use crate::profile::Scope;
use crate::queue::{AccessMode, Submission, SubmitOptions};
use crate::{Event, Kernel, NativeKernel, Queue, Result, TimedEvent, ensure};

/// A builder for a native kernel launch, which takes arguments in parameter order.
#[must_use = "a launch does nothing until it is submitted"]
pub struct NativeLaunchBuilder<'a> {
    queue: &'a Queue,
    kernel: &'a Kernel,
    parameters: Vec<Result<Parameter<'a>>>,
    workgroup_size: [u64; 3],
    grid: Option<Grid>,
    after: Vec<&'a Event>,
    source_location: &'static Location<'static>,
}

enum Parameter<'a> {
    Buffer(Contents<'a>),
    Value(Vec<u8>),
}

impl Queue {
    /// Begins a launch of a native kernel, in workgroups of the given extent.
    ///
    /// ```
    /// # use triga_core::{Buffer, Device, Result};
    /// # fn example(device: &Device, x: &mut Buffer<f32>) -> Result<()> {
    /// let source = "kernel void halve(global float *x, uint n) { if (get_global_id(0) < n) x[get_global_id(0)] /= 2; }";
    /// let (halve, n) = (device.native_kernel(source, "halve")?, x.len());
    /// let launch = device.queue().launch_native(&halve, [64]).buffer(x).value(n as u32).threads([n]);
    /// // SAFETY: the arguments match, and the kernel stays below `n`.
    /// unsafe { launch.submit() }?;
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn launch_native<'a, const N: usize>(
        &'a self,
        kernel: &'a NativeKernel,
        workgroup_size: [usize; N],
    ) -> NativeLaunchBuilder<'a> {
        NativeLaunchBuilder {
            queue: self,
            kernel: &kernel.0,
            parameters: Vec::new(),
            workgroup_size: pad_to_three_dimensions(workgroup_size),
            grid: None,
            after: Vec::new(),
            source_location: Location::caller(),
        }
    }
}

impl<'a> NativeLaunchBuilder<'a> {
    /// Passes a pointer to a buffer or an array: `&x` if the kernel only reads it, else `&mut x`.
    pub fn buffer(mut self, argument: impl Argument<'a>) -> Self {
        self.parameters.push(argument.into_contents().map(Parameter::Buffer));
        self
    }

    /// Passes a value.
    pub fn value(mut self, value: impl NoUninit) -> Self {
        self.parameters.push(Ok(Parameter::Value(bytemuck::bytes_of(&value).to_vec())));
        self
    }

    /// Runs at least this many threads in each of up to three dimensions, rounded up to whole workgroups.
    pub fn threads<const N: usize>(self, threads: [usize; N]) -> Self {
        Self { grid: Some(Grid::Threads(pad_to_three_dimensions(threads))), ..self }
    }

    /// Runs this many workgroups in each of up to three dimensions.
    pub fn workgroups<const N: usize>(self, workgroups: [usize; N]) -> Self {
        Self { grid: Some(Grid::Workgroups(pad_to_three_dimensions(workgroups))), ..self }
    }

    /// Makes the launch wait until `event` is complete.
    pub fn after(mut self, event: &'a Event) -> Self {
        self.after.push(event);
        self
    }

    /// Starts the kernel, without waiting.
    ///
    /// # Safety
    ///
    /// The arguments match the kernel's parameters in number and type. The kernel stays within its buffers, writes only
    /// those that were passed as `&mut`, and has no undefined behaviour in its language.
    pub unsafe fn submit(self) -> Result<Event> {
        // SAFETY: guaranteed by the caller.
        Ok(Event::new(self.queue, unsafe { self.enqueue(SubmitOptions::DEFAULT) }?.sequence))
    }

    /// Starts the kernel, and times it.
    ///
    /// # Safety
    ///
    /// As for [`submit`](Self::submit).
    pub unsafe fn submit_timed(self) -> Result<TimedEvent> {
        // SAFETY: guaranteed by the caller.
        Ok(TimedEvent::new(self.queue, unsafe { self.enqueue(SubmitOptions::TIMED) }?))
    }

    /// Validates the arguments, and returns the workgroup size and the workgroup counts.
    fn validate_launch(&self) -> Result<([u32; 3], [u32; 3])> {
        let (context, size) = (self.queue.context(), self.workgroup_size);
        context.check_same_device(self.kernel.context(), "the kernel")?;
        for (index, parameter) in self.parameters.iter().enumerate() {
            if let Parameter::Buffer(contents) = parameter.as_ref().map_err(Clone::clone)? {
                context.check_same_device(contents.memory().context(), format_args!("argument {index}"))?;
                contents.check_current(format_args!("argument {index}"))?;
            }
        }
        let (extent, invocations) = (context.limits().workgroup_size, context.limits().workgroup_invocations);
        ensure!(
            (0..3).all(|axis| (1..=extent[axis].into()).contains(&size[axis]))
                && size.iter().product::<u64>() <= invocations.into(),
            Limit,
            "a workgroup of {size:?} is empty, or exceeds the device's {extent:?} or {invocations} invocations"
        );
        let size = size.map(|length| length as u32);
        Ok((size, Grid::count_workgroups(self.grid, size)?))
    }

    unsafe fn enqueue(&self, options: SubmitOptions) -> Result<Submission> {
        let (queue, kernel) = (self.queue, self.kernel);
        let (workgroup_size, workgroups) = self.validate_launch().map_err(|error| make_launch_error(kernel, &error))?;
        self.after.iter().try_for_each(|event| queue.wait_for(event))?;
        if workgroups.contains(&0) {
            return queue.enqueue_marker(&[], options);
        }
        let (mut parameters, mut accesses, mut bytes) = (Vec::new(), Vec::new(), 0);
        for parameter in self.parameters.iter().flatten() {
            parameters.push(match parameter {
                Parameter::Value(bytes) => NativeArgument::Value(bytes),
                Parameter::Buffer(contents) => {
                    let mode = if contents.is_writable() { AccessMode::Update } else { AccessMode::Read };
                    accesses.push(contents.memory().access(mode));
                    bytes += contents.size();
                    NativeArgument::Buffer(contents.memory().padded_region())
                }
            });
        }
        let arguments = Arguments::Native { parameters: &parameters, workgroup_size };
        let command = Command::Launch(Launch { kernel: kernel.raw(), arguments, workgroups });
        let describe = &|| {
            let origin = LaunchMetadata { bytes, lines: vec![self.source_location], scope: Scope::current() };
            origin.describe(kernel.name().into(), workgroups, workgroup_size)
        };
        // SAFETY: guaranteed by the caller.
        let submission = unsafe { queue.enqueue(&command, &accesses, options, describe) }?;
        queue.start().map(|()| submission)
    }
}
