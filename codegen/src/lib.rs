//! Translates WGSL, as parsed by naga, to CUDA C and OpenCL C.
//!
//! # Design rules
//!
//! - **One writer.** Each language is described by a table and a file of small C helpers.
//! - **WGSL's semantics, not C's.** Every value is named where WGSL evaluates it, types have WGSL's layout, and no
//!   operation reaches C's undefined behaviour.
//! - **Arithmetic is scalar.** Vectors exist for wide loads and stores; `f16` is stored as bits and computed in `f32`.
//! - **Every name is prefixed,** so that no shader name collides with a keyword, macro or library function.
//! - **Only used definitions are emitted**, because the driver's compiler is the slow step of a first launch.
//!
//! ```
//! use triga_codegen::{Dialect, translate};
//! use triga_core::{Capabilities, shader::Shader};
//!
//! let source = "
//!     @group(0) @binding(0) var<storage, read_write> x: array<f32>;
//!     @compute @workgroup_size(64)
//!     fn twice(@builtin(global_invocation_id) id: vec3u) { x[id.x] *= 2.0; }
//! ";
//! let shader = Shader::parse(source, "twice", &Capabilities::WEBGPU)?;
//! let cuda = translate(&shader, Dialect::Cuda)?;
//! assert!(cuda.source.contains(&cuda.entry));
//! # Ok::<(), triga_core::Error>(())
//! ```

mod abi;
mod analysis;
mod constant;
mod dialect;
mod function;
mod helpers;
mod program;
mod scalar;
mod types;

use triga_core::Result;
use triga_core::shader::Shader;

pub use abi::Abi;
pub use dialect::Dialect;

/// A kernel in C.
#[derive(Clone, Debug)]
pub struct Translation {
    /// The whole program. It includes no header.
    pub source: String,
    /// The kernel's name, which is not mangled.
    pub entry: String,
    /// The layout of the kernel's arguments.
    pub abi: Abi,
}

/// Translates `shader` to the C of `dialect`.
///
/// Compile CUDA C with `--fmad=false`; OpenCL C turns contraction off by itself.
///
/// # Errors
///
/// [`Unsupported`](triga_core::ErrorKind::Unsupported), with the line, for what the dialect cannot express: textures
/// and ray queries, and subgroups in plain OpenCL C.
pub fn translate(shader: &Shader, dialect: Dialect) -> Result<Translation> {
    program::Program::new(shader, dialect.syntax()).translate()
}
