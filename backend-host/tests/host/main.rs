//! Tests specific to the host backend. The conformance suite covers the behaviour shared with other backends.

mod checker;
mod execution;
mod narrow;
mod queues;

use std::ptr::NonNull;

use triga_backend_host::{Memory, Options};
use triga_core::backend::{Arguments, Command, Launch, RawDevice, RawKernel, RawQueue, Region};
use triga_core::shader::Shader;
use triga_core::{DiskCache, Result};

/// Declares the two buffers that every test kernel has, on one line.
const BUFFERS: &str = "@group(0) @binding(0) var<storage> input: array<u32>; \
                       @group(0) @binding(1) var<storage, read_write> output: array<u32>;";

struct Host {
    queue: Box<dyn RawQueue>,
    device: Box<dyn RawDevice>,
}

fn wrap_words(words: &mut [u32]) -> Memory {
    // SAFETY: each test waits for its commands before it touches the words again.
    unsafe { Memory::from_raw(NonNull::from(&mut *words).cast(), size_of_val(words), Box::new(())) }
}

fn as_region(memory: &Memory) -> Region<'_> {
    Region { buffer: memory, offset: 0, size: memory.size() as u64 }
}

impl Host {
    fn new(options: Options) -> Self {
        // SAFETY: the tests follow the design rules.
        let (device, queue) = unsafe { options.open().unwrap().into_parts() };
        Self { queue, device }
    }

    fn parse_shader(&self, source: &str) -> Shader {
        Shader::parse(&format!("{source}\n{BUFFERS}"), "main", self.device.capabilities()).unwrap()
    }

    /// An unchecked shader, as the library's own are.
    fn parse_library_shader(&self, source: &str) -> Shader {
        Shader::library("main", &format!("{source}\n{BUFFERS}"), self.device.capabilities()).unwrap()
    }

    fn compile(&self, shader: &Shader) -> Result<Box<dyn RawKernel>> {
        self.device.compile(shader, &DiskCache::default())
    }

    fn run(&mut self, source: &str, workgroups: [u32; 3], input: &[u32], outputs: usize) -> Result<Vec<u32>> {
        self.run_shader(&self.parse_shader(source), workgroups, input, outputs)
    }

    fn run_shader(&mut self, shader: &Shader, workgroups: [u32; 3], input: &[u32], outputs: usize) -> Result<Vec<u32>> {
        let kernel = self.compile(shader)?;
        let (mut input, mut output) = (input.to_vec(), vec![0; outputs]);
        let memories = [wrap_words(&mut input), wrap_words(&mut output)];
        let bindings: Vec<_> = shader.bindings.iter().map(|b| as_region(&memories[usize::from(b.writable)])).collect();
        let arguments = Arguments::Shader { bindings: &bindings, immediates: &[] };
        // SAFETY: everything outlives the wait.
        unsafe { self.queue.submit(&Command::Launch(Launch { kernel: &*kernel, arguments, workgroups })) }?;
        self.queue.fence()?.wait()?;
        Ok(output)
    }
}
