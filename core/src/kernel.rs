//! Compiled kernels, and the cache that compiles each once.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::backend::{NativeSource, RawKernel};
use crate::cache::digest;
use crate::context::Context;
use crate::launch::Signature;
use crate::profile::{Call, Scope, Work};
use crate::queue::ProfileRecordKind;
use crate::shader::{Shader, Source, run_with_large_stack, text};
use crate::{Device, DiskCache, LaunchMetadata, Result, ensure};

/// With more cached kernels than this, those with no external references are evicted.
const MAX_CACHED_KERNELS: usize = 4096;

/// A WGSL entry point, compiled for one device. Clones are cheap.
///
/// ```
/// let source = "
///     @group(0) @binding(0) var<storage, read_write> x: array<f32>;
///     var<immediate> factor: f32;
///
///     @compute @workgroup_size(64)
///     fn scale(@builtin(global_invocation_id) id: vec3<u32>) {
///         x[id.x] *= factor;
///     }";
/// let device = triga::best()?;
/// let scale = device.kernel(source, "scale")?;
/// let mut x = triga::Buffer::from_slice(&device, &[1.0f32, 2.0])?;
/// device.queue().launch(&scale).bind("x", &mut x).set("factor", 3.0f32).threads([2]).submit()?;
/// assert_eq!(x.to_vec()?, [3.0, 6.0]);
/// # Ok::<(), triga::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernel {
    compiled: Arc<CompiledKernel>,
    context: Arc<Context>,
}

/// A kernel in CUDA C or OpenCL C, compiled for one device. Clones are cheap.
#[derive(Clone, Debug)]
pub struct NativeKernel(pub(crate) Kernel);

struct CompiledKernel {
    raw: Box<dyn RawKernel>,
    name: Arc<str>,
    signature: Signature,
}

impl Device {
    /// Compiles the entry point `entry` of a WGSL shader, or returns the cached kernel.
    ///
    /// `source` is text, or a [`Source`] that also gives a file name, types and constants.
    /// [`Kernel`] has an example.
    pub fn kernel<'a>(&self, source: impl Into<Source<'a>>, entry: &str) -> Result<Kernel> {
        self.context().compile_user_kernel(&source.into(), entry)
    }

    /// Compiles the kernel `entry` of `source` in the backend's native language, for
    /// [`launch_native`](crate::Queue::launch_native).
    pub fn native_kernel(&self, source: &str, entry: &str) -> Result<NativeKernel> {
        ensure!(
            !source.contains('\0') && !entry.contains('\0'),
            Compile,
            "the kernel {entry:?} contains a NUL character"
        );
        let context = self.context();
        let text = source.strip_prefix('\u{feff}').unwrap_or(source);
        let kernel = context.get_or_compile(digest(&[b"native", text.as_bytes(), entry.as_bytes()]), || {
            let raw = context.raw.compile_native(&NativeSource { text, entry }, DiskCache::shared())?;
            Ok(CompiledKernel { raw, name: entry.into(), signature: Signature::default() })
        });
        kernel.map(NativeKernel)
    }

    /// For libraries built on Triga: compiles the entry point `main` with no bounds checks, no zeroing of workgroup
    /// memory and no barrier analysis, for [`dispatch`](crate::Queue::dispatch). `name` is its name in profiles.
    pub fn library_kernel(&self, name: &str, source: &str) -> Result<Kernel> {
        self.context().library_kernel(name, source)
    }
}

impl Kernel {
    /// The kernel's name in errors and profiles.
    pub fn name(&self) -> &str {
        &self.compiled.name
    }

    /// The extent of a workgroup.
    pub fn workgroup_size(&self) -> [u32; 3] {
        self.signature().workgroup_size
    }

    #[inline]
    pub(crate) fn raw(&self) -> &dyn RawKernel {
        &*self.compiled.raw
    }

    #[inline]
    pub(crate) fn signature(&self) -> &Signature {
        &self.compiled.signature
    }

    #[inline]
    pub(crate) fn context(&self) -> &Context {
        &self.context
    }

    pub(crate) fn describe(&self, workgroups: [u32; 3], origin: LaunchMetadata) -> (Work, Scope) {
        origin.describe(self.compiled.name.clone(), workgroups, self.workgroup_size())
    }
}

impl PartialEq for Kernel {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.compiled, &other.compiled)
    }
}

impl Eq for Kernel {}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({} on {})", self.name(), self.context.name())
    }
}

/// A cache entry. It is locked while the kernel compiles, so that other threads wait for the result.
type Slot = Mutex<Option<Arc<CompiledKernel>>>;

#[derive(Default)]
pub(crate) struct KernelCache {
    slots: Mutex<FxHashMap<blake3::Hash, Arc<Slot>>>,
    compiled: AtomicU64,
}

impl KernelCache {
    pub fn compiled_count(&self) -> u64 {
        self.compiled.load(Relaxed)
    }

    /// Whether a thread is compiling a kernel or looking one up. Never blocks.
    pub fn is_compiling(&self) -> bool {
        self.slots.try_lock().is_none_or(|slots| slots.values().any(|slot| slot.is_locked()))
    }
}

impl Context {
    fn compile_user_kernel(self: &Arc<Self>, source: &Source<'_>, entry: &str) -> Result<Kernel> {
        let compile = || self.compile(&Shader::from_source(source, entry, &self.capabilities)?);
        self.get_or_compile(source.digest(entry)?, || run_with_large_stack(entry, compile))
    }

    pub fn library_kernel(self: &Arc<Self>, name: &str, source: &str) -> Result<Kernel> {
        let key = digest(&[b"library", source.as_bytes()]);
        let compile = || self.compile(&Shader::library(name, source, &self.capabilities)?);
        // A user's formula in `source` may be nested as deeply as a user's kernel.
        self.get_or_compile(key, || {
            if text::fits_default_stack(source) { compile() } else { run_with_large_stack(name, compile) }
        })
    }

    fn compile(&self, shader: &Shader) -> Result<CompiledKernel> {
        let raw = self.raw.compile(shader, DiskCache::shared())?;
        Ok(CompiledKernel { raw, name: shader.name.as_str().into(), signature: Signature::from_shader(shader) })
    }

    fn get_or_compile(
        self: &Arc<Self>,
        key: blake3::Hash,
        compile: impl FnOnce() -> Result<CompiledKernel>,
    ) -> Result<Kernel> {
        self.failures.check_not_fatal()?;
        let slot = self.kernels.slots.lock().entry(key).or_default().clone();
        let mut slot = slot.lock();
        if let Some(compiled) = &*slot {
            return Ok(Kernel { compiled: compiled.clone(), context: self.clone() });
        }
        let call = self
            .recorder
            .is_enabled()
            .then(|| Call::new((Work::Compile { name: "".into() }, Scope::current()), ProfileRecordKind::Operation));
        let compiled = compile().inspect_err(|_| drop(self.kernels.slots.lock().remove(&key)))?;
        let compiled = slot.insert(Arc::new(compiled)).clone();
        drop(slot);
        // Compiling may have initialised another part of the driver.
        crate::exit::register_handler();
        if let Some(call) = call {
            self.record_on_host(Call { work: Work::Compile { name: compiled.name.clone() }, ..call });
        }
        if self.kernels.compiled.fetch_add(1, Relaxed).is_multiple_of(MAX_CACHED_KERNELS as u64 / 4) {
            self.evict_kernels();
        }
        Ok(Kernel { compiled, context: self.clone() })
    }

    fn evict_kernels(&self) {
        let mut slots = self.kernels.slots.lock();
        if slots.len() > MAX_CACHED_KERNELS {
            let is_unreferenced = |slot: &Arc<Slot>| {
                Arc::strong_count(slot) == 1 && slot.lock().as_ref().is_none_or(|kernel| Arc::strong_count(kernel) == 1)
            };
            let evicted: Vec<_> = slots.extract_if(|_, slot| is_unreferenced(slot)).collect();
            drop(slots);
            self.retire(Box::new(evicted), self.get_last_submissions());
        }
    }
}
