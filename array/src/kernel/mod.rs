//! Generates the kernels that run a scheduled program.
//!
//! **Invariant:** this layer imports only `ir`, `transform` and `schedule`, and launches nothing. A kernel's text
//! depends on the program's structure and on recorded guards alone; every size reaches it as a [`Parameter`].
//!
//! [`map_reduce`] and [`scan`] build a module of the kernel [`ir`], which is verified and then written as WGSL.

mod builder;
mod function_builder;
mod ir;
mod map_reduce;
mod memory;
mod metadata;
mod reduction;
mod scan;
#[cfg(test)]
mod tests;

use triga_core::{Result, ensure};

use crate::ir::Size;
use crate::schedule::fusion_graph::FusionGraph;
use crate::schedule::program::{KernelKind, Program};

/// The launches that run one program.
#[derive(Default)]
pub struct KernelSequence {
    pub kernels: Vec<Kernel>,
    /// The bytes in each buffer that only these kernels use.
    pub scratch_sizes: Vec<Size>,
}

/// One launch.
pub struct Kernel {
    pub name: String,
    pub source: String,
    pub bindings: Vec<Binding>,
    /// The bytes of immediates. They are zero but for `parameters` and `patches`.
    pub immediate_size: usize,
    pub parameters: Vec<Parameter>,
    pub patches: Vec<Patch>,
    pub workgroups: [Size; 3],
    /// A lower bound on the bytes that it reads and writes.
    pub bytes: Size,
}

/// A size in a kernel's immediates.
pub struct Parameter {
    pub offset: usize,
    /// 4 or 8 bytes. `value` is truncated to them, in little-endian order.
    pub width: usize,
    pub value: Size,
}

/// The offset in a kernel's immediates of one of the order's constants.
#[derive(Clone, Copy)]
pub struct Patch {
    pub offset: usize,
    pub constant: usize,
}

/// The buffer that a binding refers to.
#[derive(Clone, Copy)]
pub enum Binding {
    Node(usize),
    Scratch(usize),
    IndexLog,
}

pub fn generate_kernels(program: &Program, graph: &FusionGraph<'_>) -> Result<KernelSequence> {
    for node_index in program.iter_buffer_nodes() {
        let bytes = graph.nodes[node_index].bytes();
        ensure!(
            graph.capabilities.wide_indices || bytes < 4i64 << 32,
            Limit,
            "an array of {bytes:?} bytes is over the device's limit of 2^32 words in a binding; work on it in parts"
        );
    }
    match program.kind {
        KernelKind::Scan(shape) => scan::generate_kernels(program, graph, shape),
        KernelKind::Map | KernelKind::Reduce(_) | KernelKind::Partial(_) => Ok(KernelSequence {
            kernels: vec![map_reduce::generate_kernel(program, graph)?],
            scratch_sizes: Vec::new(),
        }),
    }
}
