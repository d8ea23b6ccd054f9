//! Unchecked launches, for libraries that generate their own kernels.

use std::panic::Location;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::backend::{Arguments, Command, Launch, Region};
use crate::profile::{Scope, Work};
use crate::queue::{Access, AccessMode, SubmitOptions};
use crate::{Kernel, Memory, Queue, Result};

/// For libraries built on Triga: a kernel with its arguments.
#[derive(Clone, Copy)]
pub struct Dispatch<'a> {
    /// The kernel.
    pub kernel: &'a Kernel,
    /// The memory for `@group(0) @binding(i)`, bound with its padding. Bindings that the kernel does not use are
    /// ignored.
    pub bindings: &'a [&'a Memory],
    /// The immediates, which are truncated or zero-padded to the kernel's immediate size.
    pub immediates: &'a [u8],
    /// Workgroups in each dimension. An empty grid does nothing.
    pub workgroups: [u32; 3],
    /// Returns the profile metadata. It is called only while a profile is running.
    pub origin: &'a dyn Fn() -> LaunchMetadata,
}

/// For libraries built on Triga: a kernel's metadata in profiles.
#[derive(Clone, Debug, Default)]
pub struct LaunchMetadata {
    /// The bytes that the kernel reads and writes.
    pub bytes: u64,
    /// The Rust source locations that produced the kernel.
    pub lines: Vec<&'static Location<'static>>,
    /// The scope that the kernel is attributed to.
    pub scope: Scope,
}

impl LaunchMetadata {
    pub(crate) fn describe(self, name: Arc<str>, workgroups: [u32; 3], workgroup_size: [u32; 3]) -> (Work, Scope) {
        (Work::Kernel { name, workgroups, workgroup_size, bytes: self.bytes, lines: self.lines }, self.scope)
    }
}

/// A dispatch's arguments in the backend's format.
#[derive(Default)]
pub(super) struct PackedArguments<'a> {
    regions: SmallVec<Region<'a>, 16>,
    padded_immediates: SmallVec<u8, 512>,
}

impl<'a> Dispatch<'a> {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.workgroups.contains(&0)
    }

    /// The memory that the kernel uses, in the order of its bindings.
    #[inline]
    pub(super) fn used_bindings(&self) -> impl Iterator<Item = (&'a Memory, AccessMode)> + use<'a> {
        let bindings = self.bindings;
        self.kernel.signature().slots.iter().map(move |&(slot, mode)| (bindings[slot as usize], mode))
    }

    #[inline]
    pub(super) fn pack_arguments(&self, packed: &mut PackedArguments<'a>) {
        self.used_bindings().for_each(|(memory, _)| packed.regions.push(memory.padded_region()));
        let size = self.kernel.signature().immediate_size;
        if self.immediates.len() < size {
            packed.padded_immediates.extend_from_slice_copy(self.immediates);
            packed.padded_immediates.resize(size, 0);
        }
    }

    #[inline]
    pub(super) fn as_launch<'b>(&'b self, packed: &'b PackedArguments<'a>) -> Launch<'b> {
        let immediates = self.immediates.get(..self.kernel.signature().immediate_size);
        let immediates = immediates.unwrap_or(&packed.padded_immediates);
        let arguments = Arguments::Shader { bindings: &packed.regions, immediates };
        Launch { kernel: self.kernel.raw(), arguments, workgroups: self.workgroups }
    }
}

impl Queue {
    /// For libraries built on Triga: launches a kernel with no checks, and without [starting](Self::start) the queue.
    ///
    /// # Safety
    ///
    /// The kernel and the memory belong to this device. Memory that the kernel writes is writable and bound only once.
    /// An unchecked kernel stays within its bindings, and every invocation of a workgroup reaches each barrier.
    pub unsafe fn dispatch(&self, dispatch: &Dispatch<'_>) -> Result<()> {
        if dispatch.is_empty() {
            return Ok(());
        }
        let mut packed = PackedArguments::default();
        dispatch.pack_arguments(&mut packed);
        let mut accesses = SmallVec::<Access<'_>, 16>::new();
        dispatch.used_bindings().for_each(|(memory, mode)| accesses.push(memory.access(mode)));
        let describe = &|| dispatch.kernel.describe(dispatch.workgroups, (dispatch.origin)());
        // SAFETY: guaranteed by the caller.
        unsafe {
            self.enqueue(&Command::Launch(dispatch.as_launch(&packed)), &accesses, SubmitOptions::DEFAULT, describe)
        }
        .map(drop)
    }
}
