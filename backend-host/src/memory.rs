//! Buffers.

use std::alloc::{self, Layout};
use std::any::Any;
use std::ptr::NonNull;
use std::slice;

use bytemuck::Pod;
use triga_core::backend::{RawBuffer, Region, downcast};
use triga_core::{Result, error};

/// The alignment of allocations: one cache line.
const ALIGNMENT: usize = 64;

/// A buffer of the host backend: owned or external memory.
pub struct Memory {
    address: NonNull<u8>,
    size: usize,
    /// Keeps the memory alive.
    _owner: Box<dyn Any + Send + Sync>,
}

/// Bytes from the global allocator.
struct Allocation(Bytes);

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the allocation has this size, and the commands that used it have finished.
        unsafe { alloc::dealloc(self.0.first, Layout::from_size_align_unchecked(self.0.size, 1)) };
    }
}

// SAFETY: it is plain memory, and this type never reads or writes it.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

impl RawBuffer for Memory {}

impl Memory {
    pub(crate) fn allocate(size: u64) -> Result<Self> {
        let allocate = || {
            let size = usize::try_from(size).ok()?;
            // With no more than its default alignment, the allocator returns zeroed pages without touching them.
            let layout = Layout::array::<u8>(size.checked_add(ALIGNMENT)?).ok()?;
            // SAFETY: the layout is not empty.
            let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
            // SAFETY: the allocation has `ALIGNMENT` bytes of padding.
            let address = unsafe { start.add(start.addr().get().wrapping_neg() % ALIGNMENT) };
            request_huge_pages(address, size);
            let owner = Allocation(Bytes { first: start.as_ptr(), size: layout.size() });
            Some(Self { address, size, _owner: Box::new(owner) })
        };
        allocate()
            .ok_or_else(|| error!(OutOfMemory, "the host could not allocate {size} bytes; drop some buffers first"))
    }

    /// Wraps external memory. Dropping the wrapper only drops `owner`.
    ///
    /// A launch fails if the address is not aligned for the scalars that the kernel accesses there.
    ///
    /// # Safety
    ///
    /// The `size` bytes at `address` are initialised, and stay valid while the wrapper lives. No other code writes the
    /// bytes while a command reads them, or accesses them while a command writes them.
    pub unsafe fn from_raw(address: NonNull<u8>, size: usize, owner: Box<dyn Any + Send + Sync>) -> Self {
        Self { address, size, _owner: owner }
    }

    /// Downcasts `buffer`, if it belongs to the host backend.
    pub fn from_buffer(buffer: &dyn RawBuffer) -> Option<&Self> {
        (buffer as &dyn Any).downcast_ref()
    }

    /// The address of the first byte. The backend's allocations are aligned to 64 bytes.
    pub fn address(&self) -> NonNull<u8> {
        self.address
    }

    /// The length in bytes.
    pub fn size(&self) -> usize {
        self.size
    }
}

/// Huge pages make first touches several times cheaper, and keep strided access from missing the TLB at every element.
fn request_huge_pages(address: NonNull<u8>, size: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let start_offset = address.addr().get().wrapping_neg() % HUGE_PAGE;
    let advised_size = size.saturating_sub(start_offset) / HUGE_PAGE * HUGE_PAGE;
    if advised_size > 0 {
        // SAFETY: the pages are the caller's, and the advice does not change their contents. The kernel may ignore it.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::madvise(address.as_ptr().add(start_offset).cast(), advised_size, libc::MADV_HUGEPAGE)
        };
    }
}

/// Bytes that a command's submitter keeps alive.
#[derive(Clone, Copy)]
pub(crate) struct Bytes {
    first: *mut u8,
    pub size: usize,
}

// SAFETY: `Bytes` is only an address and a size, and dereferencing it is unsafe.
unsafe impl Send for Bytes {}
// SAFETY: as above.
unsafe impl Sync for Bytes {}

impl Bytes {
    /// The address of the byte at `offset`.
    pub fn address_at(self, offset: usize) -> *mut u8 {
        self.first.wrapping_add(offset)
    }

    /// Returns the first `len` elements.
    ///
    /// # Safety
    ///
    /// The memory is valid, and is not written during `'a`.
    pub unsafe fn as_slice<'a, T: Pod>(self, len: usize) -> &'a [T] {
        // SAFETY: guaranteed by the caller.
        bytemuck::cast_slice(&unsafe { slice::from_raw_parts(self.first, self.size) }[..len * size_of::<T>()])
    }

    /// Returns the first `len` elements.
    ///
    /// # Safety
    ///
    /// The memory is valid, and has no other access during `'a`.
    pub unsafe fn as_mut_slice<'a, T: Pod>(self, len: usize) -> &'a mut [T] {
        // SAFETY: guaranteed by the caller.
        let bytes = unsafe { slice::from_raw_parts_mut(self.first, self.size) };
        bytemuck::cast_slice_mut(&mut bytes[..len * size_of::<T>()])
    }
}

impl From<Region<'_>> for Bytes {
    /// Clamps `region` to the end of external memory, which lacks the padding of the library's buffers.
    fn from(region: Region<'_>) -> Self {
        let memory: &Memory = downcast(region.buffer);
        let offset = memory.size.min(region.offset as usize);
        Self {
            first: memory.address.as_ptr().wrapping_add(offset),
            size: (memory.size - offset).min(region.size as usize),
        }
    }
}

impl From<NonNull<[u8]>> for Bytes {
    fn from(bytes: NonNull<[u8]>) -> Self {
        Self { first: bytes.as_ptr().cast(), size: bytes.len() }
    }
}
