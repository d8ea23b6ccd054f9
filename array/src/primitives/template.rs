//! Kernels that are assembled from WGSL files.

use std::fmt::Write;

use smallvec::SmallVec;
use triga_core::Result;

use crate::ir::{KernelSource, StepBuffer, StepBuilder};

/// A kernel over a one-dimensional grid.
pub struct KernelTemplate<'a> {
    /// The `fn(workgroup: u32, thread: u32)` that each invocation runs.
    pub function: &'static str,
    /// The invocations in a workgroup, which is `THREADS` in the files.
    pub threads: u32,
    /// The other constants that the files use.
    pub constants: &'a [(&'static str, u32)],
    /// The WGSL sources. The other fields and the device must determine them, since they are not in the cache key.
    pub files: &'a [&'static str],
}

impl KernelTemplate<'_> {
    pub fn launch(
        &self,
        steps: &mut dyn StepBuilder,
        buffers: &[&StepBuffer],
        immediates: &[u32],
        workgroups: u32,
    ) -> Result<()> {
        let cache_key: SmallVec<u32, 8> =
            self.constants.iter().map(|&(_, value)| value).chain([self.threads]).collect();
        let kernel = KernelSource { name: self.function, cache_key: &cache_key, write_wgsl: &|| self.write_wgsl() };
        steps.launch(&kernel, buffers, bytemuck::cast_slice(immediates), [workgroups, 1, 1])
    }

    fn write_wgsl(&self) -> String {
        let mut source = self.files.join("\n");
        for (name, value) in self.constants.iter().chain(&[("THREADS", self.threads)]) {
            writeln!(source, "const {name} = {value}u;").expect("writing to a string cannot fail");
        }
        source + &include_str!("template.wgsl").replace("FUNCTION", self.function)
    }
}
