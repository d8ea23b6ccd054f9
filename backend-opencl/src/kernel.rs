//! Kernels, and launching them.

use std::ptr;

use opencl3::kernel::CL_KERNEL_NUM_ARGS;
use opencl3::memory::{CL_BUFFER_CREATE_TYPE_REGION, CL_MEM_ASSOCIATED_MEMOBJECT, CL_MEM_OFFSET};
use opencl3::types::{cl_buffer_region, cl_command_queue, cl_event, cl_mem};
use parking_lot::Mutex;
use triga_codegen::{Abi, translate};
use triga_core::backend::{Arguments, Launch, NativeArgument, NativeSource, RawKernel, Region, downcast, split_grid};
use triga_core::shader::Shader;
use triga_core::{DiskCache, Result, ensure, error};

use crate::context::Context;
use crate::driver::{ClKernel, ClMemory, Owned, call, create, query};
use crate::memory::{Buffer, get_cl_mem};
use crate::program;

/// Half of a typical thread stack, on which a CPU driver keeps the variables of a whole workgroup.
const STACK_BYTES: u64 = 4 << 20;

pub(crate) struct Kernel {
    handle: Owned<ClKernel>,
    interface: Interface,
    /// Arguments are part of the kernel object, so this lock is held from setting them until the launch is enqueued.
    current: Mutex<CurrentArguments>,
}

enum Interface {
    Shader { abi: Abi, workgroup_size: [u32; 3] },
    Native { entry: String, parameters: usize },
}

/// The arguments already set on the kernel object, which need not be set again.
#[derive(Default)]
struct CurrentArguments {
    buffers: Vec<u64>,
    block: Vec<u8>,
    /// Scratch buffer for packing the next argument block.
    next_block: Vec<u8>,
}

impl RawKernel for Kernel {}

impl Kernel {
    pub fn from_shader(context: &Context, shader: &Shader, cache: &DiskCache) -> Result<Self> {
        if context.description.capabilities.cpu_like {
            check_stack_size(shader)?;
        }
        let translation = translate(shader, context.description.dialect)?;
        Ok(Self {
            // Some drivers print a count of warnings to the program's stderr.
            handle: program::compile(context, &translation.source, &translation.entry, "-cl-std=CL1.2 -w", cache)?,
            interface: Interface::Shader { abi: translation.abi, workgroup_size: shader.workgroup_size },
            current: Mutex::new(CurrentArguments { buffers: vec![0; shader.bindings.len()], ..Default::default() }),
        })
    }

    pub fn from_native(context: &Context, source: &NativeSource<'_>, cache: &DiskCache) -> Result<Self> {
        let handle = program::compile(context, source.text, source.entry, "", cache)?;
        let parameters = query!(clGetKernelInfo(handle.get(), CL_KERNEL_NUM_ARGS) as u32)? as usize;
        Ok(Self {
            handle,
            interface: Interface::Native { entry: source.entry.into(), parameters },
            current: Mutex::default(),
        })
    }

    fn set_argument<T: ?Sized>(&self, index: usize, value: &T) -> Result<()> {
        call!(clSetKernelArg(self.handle.get(), index as u32, size_of_val(value), ptr::from_ref(value).cast()))
    }

    fn enqueue(
        &self,
        queue: cl_command_queue,
        workgroups: [u32; 3],
        size: [u32; 3],
        event: *mut cl_event,
    ) -> Result<()> {
        let local = size.map(|extent| extent as usize);
        let global = [0, 1, 2].map(|axis| workgroups[axis] as usize * local[axis]);
        let kernel = self.handle.get();
        call!(clEnqueueNDRangeKernel(
            queue,
            kernel,
            3,
            ptr::null(),
            global.as_ptr(),
            local.as_ptr(),
            0,
            ptr::null(),
            event
        ))
    }
}

/// Rejects a shader that would overflow the stack, which would abort the process.
fn check_stack_size(shader: &Shader) -> Result<()> {
    let (name, bytes_per_invocation) = (&shader.name, shader.stack_size);
    let invocations: u32 = shader.workgroup_size.iter().product();
    ensure!(
        bytes_per_invocation.saturating_mul(invocations.into()) <= STACK_BYTES,
        Limit,
        "cannot compile `{name}`: {invocations} invocations each hold {bytes_per_invocation} bytes of large variables and values, and this \
         driver has {STACK_BYTES} for a workgroup; use a smaller workgroup, or keep the arrays in a buffer"
    );
    Ok(())
}

/// A call that enqueues one command, and writes its event unless the pointer is null.
pub(crate) type Enqueue<'a> = &'a dyn Fn(*mut cl_event) -> Result<()>;

/// Sets a launch's arguments, and lets `issue` enqueue each part of its grid.
pub(crate) fn launch(
    launch: &Launch<'_>,
    queue: cl_command_queue,
    issue: &mut dyn FnMut(Enqueue<'_>) -> Result<()>,
) -> Result<()> {
    let kernel = downcast::<Kernel>(launch.kernel);
    let current = &mut *kernel.current.lock();
    match (launch.arguments, &kernel.interface) {
        (Arguments::Shader { bindings, immediates }, &Interface::Shader { ref abi, workgroup_size }) => {
            for (index, (region, id)) in bindings.iter().zip(&mut current.buffers).enumerate() {
                let buffer = downcast::<Buffer>(region.buffer);
                if *id != buffer.id {
                    kernel.set_argument(index, &buffer.handle.get())?;
                    *id = buffer.id;
                }
            }
            split_grid(launch.workgroups, get_grid_limit(workgroup_size)).try_for_each(|part| {
                abi.pack(bindings, immediates, launch.workgroups, part.first, &mut current.next_block);
                if current.next_block != current.block {
                    kernel.set_argument(bindings.len(), &current.next_block[..])?;
                    std::mem::swap(&mut current.block, &mut current.next_block);
                }
                issue(&|event| kernel.enqueue(queue, part.count, workgroup_size, event))
            })
        }
        (Arguments::Native { parameters: arguments, workgroup_size }, Interface::Native { entry, parameters }) => {
            let argument_count = arguments.len();
            ensure!(
                argument_count == *parameters,
                Argument,
                "`{entry}` has {parameters} parameters, but was given {argument_count} arguments"
            );
            let mut sub_buffers = Vec::new();
            for (index, argument) in arguments.iter().enumerate() {
                let result = match argument {
                    NativeArgument::Value(bytes) => kernel.set_argument(index, *bytes),
                    NativeArgument::Buffer(region) if region.offset == 0 => {
                        kernel.set_argument(index, &get_cl_mem(region))
                    }
                    NativeArgument::Buffer(region) => create_sub_buffer(region)
                        .and_then(|buffer| kernel.set_argument(index, &sub_buffers.push_mut(buffer).get())),
                };
                result.map_err(|cause| error!(Argument, "argument {index} does not fit `{entry}`: {cause}"))?;
            }
            issue(&|event| kernel.enqueue(queue, launch.workgroups, workgroup_size, event))
        }
        _ => Err(error!(Argument, "a shader and a native kernel cannot take each other's arguments")),
    }
}

/// The maximum workgroup count per dimension that every driver accepts: NVIDIA's has CUDA's limits, and others count
/// invocations in 32 bits.
fn get_grid_limit(workgroup_size: [u32; 3]) -> [u32; 3] {
    [i32::MAX as u32 / workgroup_size[0], 65_535, 65_535]
}

/// Creates a sub-buffer for `region`, since a native kernel takes no offsets.
fn create_sub_buffer(region: &Region<'_>) -> Result<Owned<ClMemory>> {
    // Sub-buffers do not nest, and a foreign buffer may be one.
    let buffer = get_cl_mem(region);
    let parent = query!(clGetMemObjectInfo(buffer, CL_MEM_ASSOCIATED_MEMOBJECT) as cl_mem)?;
    let origin = query!(clGetMemObjectInfo(buffer, CL_MEM_OFFSET) as usize)? + region.offset as usize;
    let part = cl_buffer_region { origin, size: region.size.max(1) as usize };
    let root_buffer = if parent.is_null() { buffer } else { parent };
    create!(clCreateSubBuffer(root_buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, ptr::from_ref(&part).cast()))
}

#[cfg(test)]
mod tests {
    use triga_core::{Capabilities, ErrorKind};

    use super::*;

    #[test]
    fn a_workgroups_variables_must_fit_on_a_stack() {
        let check_shader = |invocations: u32, calls: usize| {
            let source = format!(
                "fn work(i: u32) {{ var table: array<u32, 4096>; table[i] = 1; }}
                @compute @workgroup_size({invocations})
                fn main(@builtin(local_invocation_index) i: u32) {{ {} }}",
                "work(i);".repeat(calls)
            );
            check_stack_size(&Shader::parse(&source, "main", &Capabilities::WEBGPU)?)
        };
        check_shader(256, 1).unwrap();
        check_shader(1, 256).unwrap();
        let error = check_shader(256, 2).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Limit && error.to_string().contains("256 invocations each hold 32768 bytes")
        );
    }
}
