//! Kernels: compiling and loading them.

use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUfunction, CUmodule, CUresult};
use triga_codegen::{Abi, Dialect, translate};
use triga_core::backend::{NativeSource, RawKernel};
use triga_core::shader::Shader;
use triga_core::{DiskCache, Result, error};

use crate::context::{Context, Handle};
use crate::driver::{Driver, call, check, get};
use crate::nvrtc::{Nvrtc, Source};

/// The storage buffers that a kernel can bind.
pub(crate) const BINDINGS: usize = 64;

/// Compiles a shader for a GPU of the given compute capability, such as `(9, 0)`. It needs NVRTC, but no GPU or driver.
///
/// The result is a CUBIN, or PTX where the GPU is newer than NVRTC.
pub fn compile_offline(shader: &Shader, compute_capability: (u32, u32), cache: &DiskCache) -> Result<Vec<u8>> {
    let translation = translate(shader, Dialect::Cuda)?;
    let source = Source { text: &translation.source, entry: &translation.entry, generated: true };
    let (major, minor) = compute_capability;
    with_image(&source, (10 * major + minor) as i32, cache, |image| Ok(image.to_vec()))
}

/// Passes the compiled `source` to `load`, from the cache if it is there.
fn with_image<K>(
    source: &Source<'_>,
    architecture: i32,
    cache: &DiskCache,
    load: impl Fn(&[u8]) -> Result<K>,
) -> Result<K> {
    let nvrtc = Nvrtc::get()?;
    let options = nvrtc.get_options(source, architecture)?.join(" ");
    let target_description =
        format!("cuda sm_{architecture}, driver {:?}", Driver::get().ok().map(|driver| driver.version));
    let key = [
        target_description.as_bytes(),
        nvrtc.fingerprint()?,
        options.as_bytes(),
        source.entry.as_bytes(),
        source.text.as_bytes(),
    ];
    cache.kernel(&key, &load, || {
        let image = nvrtc.compile(source, architecture)?;
        Ok((load(&image)?, Some(image)))
    })
}

/// A kernel function, with the module that holds it.
pub(crate) struct Function {
    context: Arc<Context>,
    module: Handle<CUmodule>,
    pub handle: Handle<CUfunction>,
}

impl Function {
    /// Loads an image, which is a whole ELF file or PTX that ends in NUL, and finds `entry` in it.
    pub fn load(context: &Arc<Context>, image: &[u8], entry: &str) -> Result<Arc<Self>> {
        let _current = context.enter()?;
        // SAFETY: either kind of image encodes its own length.
        let module = Handle(unsafe { get!(cuModuleLoadData(image.as_ptr().cast())) }?);
        let mut function = Self { context: context.clone(), module, handle: Handle(ptr::null_mut()) };
        let create_missing_error =
            || error!(Compile, "the source has no kernel `{entry}`; declare it as `extern \"C\" __global__`");
        let name = CString::new(entry).map_err(|_| create_missing_error())?;
        // SAFETY: the module belongs to the current context.
        match unsafe { sys::cuModuleGetFunction(&raw mut function.handle.0, module.0, name.as_ptr()) } {
            CUresult::CUDA_ERROR_NOT_FOUND => Err(create_missing_error()),
            status => check("cuModuleGetFunction", status).map(|()| Arc::new(function)),
        }
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        // SAFETY: `Function` owns the module, and no launch uses it any longer.
        self.context.destroy(|| unsafe { call!(cuModuleUnload(self.module.0)) });
    }
}

pub(crate) struct Kernel {
    pub function: Arc<Function>,
    /// How a shader takes its arguments, and the extent of its workgroups. `None` for a native kernel.
    pub shader: Option<(Abi, [u32; 3])>,
}

impl RawKernel for Kernel {}

impl Kernel {
    pub fn from_shader(context: &Arc<Context>, architecture: i32, shader: &Shader, cache: &DiskCache) -> Result<Self> {
        let translation = translate(shader, Dialect::Cuda)?;
        let source = Source { text: &translation.source, entry: &translation.entry, generated: true };
        let function = with_image(&source, architecture, cache, |image| Function::load(context, image, source.entry))?;
        Ok(Self { function, shader: Some((translation.abi, shader.workgroup_size)) })
    }

    pub fn from_native(
        context: &Arc<Context>,
        architecture: i32,
        native: &NativeSource<'_>,
        cache: &DiskCache,
    ) -> Result<Self> {
        let source = Source { text: native.text, entry: native.entry, generated: false };
        let function = with_image(&source, architecture, cache, |image| Function::load(context, image, source.entry))?;
        Ok(Self { function, shader: None })
    }
}
