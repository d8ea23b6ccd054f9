//! The one place where the runtime allocates memory and submits work, so that a trace can record both.

use smallvec::SmallVec;
use triga_core::{Device, Dispatch, Kernel, LaunchMetadata, LibraryOp, Memory, Result};

use super::trace::{self, Variable};
use crate::ir::Storage;

/// Memory for kernels to fill. They address whole words.
pub fn allocate(device: &Device, bytes: u64) -> Result<Storage> {
    let size = bytes.next_multiple_of(4);
    Ok(Storage::new(device.allocate(size)?, trace::record_allocation(size)))
}

/// The work that a launch submits.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    Kernel { kernel: &'a Kernel, immediates: &'a [u8], workgroups: [u32; 3] },
    Library(&'a LibraryOp),
}

/// One kernel launch or library call.
pub struct Launch<'a> {
    pub work: Work<'a>,
    pub buffers: &'a [&'a Storage],
    pub origin: &'a dyn Fn() -> LaunchMetadata,
    /// The immediates that would differ in a replay, by their offsets.
    pub variables: &'a dyn Fn() -> Vec<(usize, Variable)>,
}

impl Launch<'_> {
    /// # Safety
    ///
    /// The work stays within its buffers, and those that it writes are bound only once.
    pub unsafe fn submit(&self, device: &Device) -> Result<()> {
        trace::record_launch(device, self)?;
        let bindings: SmallVec<&Memory, 16> = self.buffers.iter().map(|storage| storage.memory()).collect();
        let (queue, origin) = (device.queue(), self.origin);
        // SAFETY: the caller's promise.
        unsafe {
            match self.work {
                Work::Kernel { kernel, immediates, workgroups } => {
                    queue.dispatch(&Dispatch { kernel, bindings: &bindings, immediates, workgroups, origin })
                }
                Work::Library(op) => queue.call_library(op, &bindings, origin),
            }
        }
    }
}
