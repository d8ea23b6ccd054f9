//! Moves elements to the device and back, and hands their memory to code outside the array layer.

use std::mem::MaybeUninit;

use triga_core::{DType, Device, ErrorKind, Memory, Result};

use super::{index_log, readers, trace};
use crate::ir::{NodeRef, Storage, TraceBufferKind};

impl NodeRef {
    /// An array of the elements in `bytes`, which are packed in row-major order.
    #[track_caller]
    pub fn upload(device: &Device, dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        let len = Self::validate_shape_and_dtype(device, dtype, shape)?;
        assert_eq!(bytes.len(), len * dtype.size(), "the bytes fill the shape");
        let size = bytes.len().next_multiple_of(4) as u64;
        readers::release_after_allocation(device, size);
        let mut memory = match device.allocate(size) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory && readers::release_all(device) => {
                device.allocate(size)
            }
            outcome => outcome,
        }?;
        device.queue().write_bytes(bytes, &mut memory, 0)?;
        Ok(Self::from_memory(device, dtype, shape, memory))
    }

    /// An array of the elements in `memory`, which are packed in row-major order and fill whole words.
    #[track_caller]
    pub fn from_memory(device: &Device, dtype: DType, shape: &[usize], memory: Memory) -> Self {
        let size = memory.size();
        let node = Self::from_storage(device, dtype, shape, Storage::new(memory, TraceBufferKind::Constant));
        assert!(size >= node.bytes().next_multiple_of(4), "the memory holds the shape");
        node
    }

    /// Its elements, packed, for code outside the array layer. This waits for its pending index checks, and reports its
    /// deferred errors.
    pub fn export_storage(&self) -> Result<Storage> {
        trace::forbid_escape()?;
        let storage = self.materialize()?;
        index_log::resolve(self.device(), &storage.errors).map(|()| storage)
    }

    /// Waits for its elements, and copies them to `target`, which has room for exactly as many.
    pub fn read_into(&self, target: &mut [MaybeUninit<u8>]) -> Result<()> {
        assert_eq!(target.len() as u64, self.bytes(), "the target fits the array");
        self.device().queue().read_bytes(self.export_storage()?.memory(), 0, target)
    }

    /// Starts to compute and download its elements now, and gives their bytes when they are there.
    pub fn read_async(&self) -> impl Future<Output = Result<Vec<u8>>> + Send + use<> {
        let device = self.device();
        let started = trace::forbid_escape().and_then(|()| self.materialize()).and_then(|storage| {
            let outcome = index_log::resolve_async(device, &storage.errors)?;
            Ok((outcome, device.queue().read_async(storage.memory(), 0, self.bytes() as usize)?))
        });
        async move {
            let (outcome, bytes) = started?;
            outcome.await?;
            bytes.await
        }
    }
}
