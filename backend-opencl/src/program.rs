//! Building programs, from source or from cached binaries.

use std::ffi::CString;
use std::ptr;
use std::sync::Once;

use opencl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_INVALID_KERNEL_NAME};
use opencl3::program::{self as cl, get_program_build_data, get_program_info};
use triga_core::{DiskCache, Result, error, exit};

use crate::context::Context;
use crate::driver::{ClKernel, ClProgram, Owned, check_status, create, load_functions, map_cl_error};

/// Compiles the kernel `entry` of `source`, with `options` in addition to the device's options.
pub(crate) fn compile(
    context: &Context,
    source: &str,
    entry: &str,
    options: &str,
    cache: &DiskCache,
) -> Result<Owned<ClKernel>> {
    let _exit_guard = exit::acquire_guard_or_fail()?;
    let description = &context.description;
    let options = format!("{options} {}", description.options);
    let builder = ProgramBuilder { context, entry, options: &options };
    let kernel = if description.caches_binaries {
        let key = [description.identity.as_bytes(), options.as_bytes(), source.as_bytes()];
        let from_source = || {
            let program = builder.build_from_source(source)?;
            Ok((builder.create_kernel(&program)?, builder.get_binary(&program)))
        };
        cache.kernel(&key, |binary| builder.create_kernel(&builder.build_from_binary(binary)?), from_source)
    } else {
        builder.create_kernel(&builder.build_from_source(source)?)
    };
    // The first build starts the driver's compiler, which has exit handlers of its own.
    static COMPILER_STARTED: Once = Once::new();
    COMPILER_STARTED.call_once(exit::register_handler);
    kernel
}

struct ProgramBuilder<'a> {
    context: &'a Context,
    entry: &'a str,
    options: &'a str,
}

impl ProgramBuilder<'_> {
    fn build_from_source(&self, source: &str) -> Result<Owned<ClProgram>> {
        // On SIGINT the LLVM inside a CPU driver deletes its temporary files, which fails a build that is in progress.
        let is_cpu = self.context.description.capabilities.cpu_like;
        self.build_source_once(source).or_else(|error| if is_cpu { self.build_source_once(source) } else { Err(error) })
    }

    fn build_source_once(&self, source: &str) -> Result<Owned<ClProgram>> {
        // A length of 0 would mean that the text ends in NUL.
        let source = if source.is_empty() { "\n" } else { source };
        let program =
            create!(clCreateProgramWithSource(self.context.handle.get(), 1, &source.as_ptr().cast(), &source.len()))?;
        self.build_program(program)
    }

    fn build_from_binary(&self, binary: &[u8]) -> Result<Owned<ClProgram>> {
        let (context, device) = (self.context.handle.get(), self.context.description.device.id());
        self.build_program(create!(clCreateProgramWithBinary(
            context,
            1,
            &device,
            &binary.len(),
            &binary.as_ptr(),
            ptr::null_mut()
        ))?)
    }

    /// Builds for this device only, however many the context has.
    fn build_program(&self, program: Owned<ClProgram>) -> Result<Owned<ClProgram>> {
        let device = self.context.description.device.id();
        let options = CString::new(self.options).expect("the options are constants without NUL");
        match load_functions()?.clBuildProgram(program.get(), 1, &device, options.as_ptr(), None, ptr::null_mut()) {
            Some(CL_BUILD_PROGRAM_FAILURE) => {
                let log = get_program_build_data(program.get(), device, cl::CL_PROGRAM_BUILD_LOG)
                    .map_err(map_cl_error("clGetProgramBuildInfo"))?;
                let log = String::from_utf8_lossy(&log);
                Err(error!(
                    Compile,
                    "OpenCL could not compile `{}`:\n{}",
                    self.entry,
                    log.trim_end_matches(['\0', '\n'])
                ))
            }
            status => check_status("clBuildProgram", status).map(|()| program),
        }
    }

    fn create_kernel(&self, program: &Owned<ClProgram>) -> Result<Owned<ClKernel>> {
        let missing = || error!(Compile, "the source has no kernel `{}`; declare it as `kernel void`", self.entry);
        let name = CString::new(self.entry).map_err(|_| missing())?;
        match opencl3::kernel::create_kernel(program.get(), &name) {
            Err(CL_INVALID_KERNEL_NAME) => Err(missing()),
            created => created.map(Owned::new).map_err(map_cl_error("clCreateKernel")),
        }
    }

    /// The binary for the one device that the program was built for.
    fn get_binary(&self, program: &Owned<ClProgram>) -> Option<Vec<u8>> {
        let binaries: Vec<Vec<u8>> = get_program_info(program.get(), cl::CL_PROGRAM_BINARIES).ok()?.into();
        let devices: Vec<isize> = get_program_info(program.get(), cl::CL_PROGRAM_DEVICES).ok()?.into();
        let device_index =
            devices.iter().position(|&device| device == self.context.description.device.id() as isize)?;
        binaries.into_iter().nth(device_index).filter(|binary| !binary.is_empty())
    }
}
