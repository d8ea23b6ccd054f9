//! An array's memory, lent to external code.

use std::marker::PhantomData;

use triga_core::{Device, Element, Event, Memory, Result};

use super::Layout;
use crate::ir::NodeRef;
use crate::ir::Storage;
use crate::{Array, DynArray};

/// Keeps an array's memory out of the pool, and unchanged by Triga, while external code uses it.
///
/// Work in the device's own queue needs no synchronization. Work in another queue must wait for [`ready`](Self::ready),
/// and the device's queue must be made to wait for that work before the loan is dropped.
#[must_use = "the memory may be reused as soon as the loan is dropped"]
pub struct Loan<'a> {
    storage: Storage,
    layout: Layout,
    writable: bool,
    ready: Event,
    device: Device,
    _array: PhantomData<&'a mut DynArray>,
}

impl Loan<'_> {
    fn new(device: &Device, storage: Storage, layout: Layout, writable: bool) -> Result<Self> {
        let ready = device.queue().register_external_access(storage.memory(), writable)?;
        device.queue().flush()?;
        Ok(Self { storage, layout, writable, ready, device: device.clone(), _array: PhantomData })
    }

    fn from_packed(node: &NodeRef, storage: Storage, writable: bool) -> Result<Self> {
        Self::new(node.device(), storage, Layout::packed(node.dtype(), 0, node.shape()), writable)
    }

    /// The memory. Each backend's module has a function that returns the driver's handle for it.
    pub fn memory(&self) -> &Memory {
        self.storage.memory()
    }

    /// The layout of the elements in the memory.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Whether the borrower may write.
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// The device that the memory is on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The event after which the elements are valid.
    pub fn ready(&self) -> &Event {
        &self.ready
    }

    /// Detaches the loan from the lifetime of its borrow of the array.
    ///
    /// # Safety
    ///
    /// The borrower does not write while Triga's work uses the memory. Any evaluation after a write observes the
    /// written values.
    pub unsafe fn detach(self) -> Loan<'static> {
        // SAFETY: the lifetime belongs to a marker only.
        unsafe { std::mem::transmute(self) }
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        // Later uses, and the pool, wait for what the borrower has queued. A queue that fails here is lost, and reports
        // that at its next use.
        let queue = self.device.queue();
        let _ = queue.register_external_access(self.memory(), self.writable).and_then(|_| queue.flush());
    }
}

impl DynArray {
    /// Evaluates the array, and lends its elements for reading, packed in row-major order.
    #[track_caller]
    pub fn lend(&self) -> Result<Loan<'static>> {
        Loan::from_packed(&self.0, self.0.export_storage()?, false)
    }

    /// As [`lend`](Self::lend), but a view is lent in place, unless it has a negative stride.
    #[track_caller]
    pub fn lend_strided(&self) -> Result<Loan<'static>> {
        let (node, strided) = (&self.0, self.0.resolve_strided());
        if node.is_empty() || strided.source.is(node) || strided.strides.iter().any(|&stride| stride < 0) {
            return self.lend();
        }
        let offset = (strided.offset * node.dtype().size()) as u64;
        let layout =
            Layout { strides: Some(strided.strides.to_vec()), ..Layout::packed(node.dtype(), offset, node.shape()) };
        Loan::new(node.device(), strided.source.export_storage()?, layout, false)
    }

    /// Lends its elements for writing, packed in row-major order in memory that no other array shares.
    #[track_caller]
    pub fn lend_mut(&mut self) -> Result<Loan<'_>> {
        let storage = self.0.export_storage_mut()?;
        Loan::from_packed(&self.0, storage, true)
    }
}

impl<T: Element> Array<T> {
    /// Evaluates the array, and lends its elements for reading, packed in row-major order.
    #[track_caller]
    pub fn lend(&self) -> Result<Loan<'static>> {
        self.0.lend()
    }

    /// Lends its elements for writing, packed in row-major order in memory that no other array shares.
    #[track_caller]
    pub fn lend_mut(&mut self) -> Result<Loan<'_>> {
        self.0.lend_mut()
    }
}
