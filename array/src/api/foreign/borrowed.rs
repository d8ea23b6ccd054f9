//! Borrowed memory whose element type is known at run time.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use triga_core::{Bindable, Contents, DType, Device, Event, ForeignRange, Memory, Queue, Result, ensure};

use super::Layout;
use super::registry::{Registry, SharedWindow};
use crate::DynArray;
use crate::api::binding::export_contents;
use crate::ir::{AffineIndexMap, NodeRef, Shape, same_device};
use crate::runtime::forbid_escape;
use crate::schedule::{Extent, inspect};

const WINDOW_IS_PRESENT: &str = "only the end of a borrow takes its window";

type ReleaseCallback<'a> = Box<dyn FnOnce(&Queue) -> Result<()> + Send + Sync + 'a>;

/// An array in external memory, of a type known at run time. See [`Foreign`](super::Foreign).
pub struct DynForeign<'a> {
    device: Device,
    dtype: DType,
    shape: Shape,
    /// The memory, as a flat array if there is a `view`.
    window: SharedWindow,
    view: Option<AffineIndexMap>,
    /// `None` if the array is empty.
    memory: Option<Arc<Memory>>,
    writable: bool,
    on_release: Option<ReleaseCallback<'a>>,
}

impl<'a> DynForeign<'a> {
    /// For backends: borrows the elements that `layout` describes.
    ///
    /// `wrap` returns [foreign memory](Memory::foreign) for a range of the buffer's bytes, which starts at a multiple
    /// of `alignment` and ends on a whole word. Unless the memory has an [origin](Memory::with_origin), the offsets are
    /// interpreted as addresses. `wrap` is not called for an empty array.
    #[track_caller]
    pub fn new(
        device: &Device,
        layout: &Layout,
        alignment: u64,
        writable: bool,
        wrap: impl FnOnce(Range<u64>) -> Result<Memory>,
    ) -> Result<Self> {
        let (dtype, shape) = (layout.dtype, &layout.shape[..]);
        let (window, view, memory) = if NodeRef::validate_shape_and_dtype(device, dtype, shape)? == 0 {
            (NodeRef::upload(device, dtype, shape, &[])?, None, None)
        } else {
            let window = layout.compute_window(alignment)?;
            let (size, max_size) = (window.bytes.end - window.bytes.start, device.capabilities().limits.buffer_size);
            let memory = wrap(window.bytes.clone())?;
            ensure!(
                size <= max_size,
                Limit,
                "borrow: the array spans {size} bytes, but {device} binds at most {max_size}; borrow it in parts"
            );
            ensure!(
                memory.is_on(device)
                    && memory.is_foreign()
                    && memory.size() == size
                    && memory.is_writable() >= writable,
                Argument,
                "borrow: expected {size} bytes of foreign memory on {device} with writable = {writable}, not {memory:?}"
            );
            let mut origin =
                memory.origin().cloned().unwrap_or_else(|| ForeignRange::at_addresses(window.bytes.clone()));
            let shift = origin.bytes.start.wrapping_sub(window.bytes.start);
            origin.bytes = window.element_bytes.start.wrapping_add(shift)..window.element_bytes.end.wrapping_add(shift);
            let flat_shape = [size as usize / dtype.size()];
            let window_shape = if window.view.is_some() { &flat_shape } else { shape };
            let node = NodeRef::from_memory(device, dtype, window_shape, memory.with_origin(origin));
            let memory = node.materialize()?.into_memory();
            (node, window.view, Some(memory))
        };
        // Orders Triga's later work after the work that the owner has submitted to a shared queue.
        device.queue().flush()?;
        let window = SharedWindow::new(Some(window).into());
        if let Some(origin) = memory.as_ref().and_then(|memory| memory.origin()) {
            Registry::for_device(device).insert(&window, origin.clone());
        }
        Ok(Self {
            device: device.clone(),
            dtype,
            shape: shape.into(),
            window,
            view,
            memory,
            writable,
            on_release: None,
        })
    }

    /// For backends: calls `callback` with the device's queue when the borrow ends.
    pub fn on_release(mut self, callback: impl FnOnce(&Queue) -> Result<()> + Send + Sync + 'a) -> Self {
        self.on_release = Some(Box::new(callback));
        self
    }

    /// The device that the memory was borrowed for.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The extent along each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Whether the memory was borrowed for writing.
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// The current elements. Expressions read them in place.
    #[track_caller]
    pub fn array(&self) -> DynArray {
        DynArray(apply_view(self.window.lock().as_ref().expect(WINDOW_IS_PRESENT), &self.view))
    }

    /// Computes `value`, which has the same type and broadcasts to its shape, directly into the memory.
    ///
    /// The work is in the device's queue when this returns, and is complete when the event is. A value that depends on
    /// index arrays is waited for, and if an index is out of range, nothing is written.
    #[track_caller]
    pub fn write(&mut self, value: &DynArray) -> Result<Event> {
        ensure!(self.writable, Argument, "write: the memory was borrowed for reading only; borrow it for writing");
        ensure!(
            self.view.as_ref().is_none_or(AffineIndexMap::is_nested),
            Argument,
            "write: the strides overlap or interleave, so two elements may share memory; borrow it without repeats"
        );
        let (actual, expected) = (value.dtype(), self.dtype);
        ensure!(
            actual == expected,
            Type,
            "write: the value is {actual}, but the memory holds {expected}; cast the value"
        );
        same_device("write", &self.device, value.device())?;
        forbid_escape()?;
        // The owner reads the memory directly, so errors cannot be deferred.
        value.0.resolve_errors()?;
        let source = self.separate_from_memory(&value.0)?;
        self.release_overlapping_readers()?;
        self.window
            .lock()
            .as_mut()
            .expect(WINDOW_IS_PRESENT)
            .write_through(&source, |window| Ok(apply_view(window, &self.view)))?;
        let queue = self.device.queue();
        queue.flush()?;
        Ok(queue.event())
    }

    /// The elements of `node` in an array that does not read this memory, and so cannot race with a write to it.
    #[track_caller]
    fn separate_from_memory(&self, node: &NodeRef) -> Result<NodeRef> {
        let Some(memory) = &self.memory else { return Ok(node.clone()) };
        let reads_memory = || {
            inspect(&[node], Extent::Whole, |order| {
                let mut inputs = order.nodes.iter().filter_map(|node| node.storage());
                !order.boundaries.is_empty() || inputs.any(|input| input.memory().may_alias(memory))
            })
        };
        if !reads_memory()? || !node.materialize()?.memory().may_alias(memory) {
            return Ok(node.clone());
        }
        let copy = node.copy();
        NodeRef::evaluate(&[&copy]).map(|()| copy)
    }

    /// Copies the elements for each array that still reads this memory, through this borrow or an overlapping one.
    #[track_caller]
    fn release_overlapping_readers(&self) -> Result<()> {
        let Some(origin) = self.memory.as_ref().and_then(|memory| memory.origin()) else { return Ok(()) };
        for window in Registry::for_device(&self.device).find_overlapping(origin) {
            if let Some(window) = &mut *window.lock() {
                window.release_readers()?;
                window.materialize()?.memory().invalidate_bindings();
            }
        }
        Ok(())
    }

    /// Ends the borrow, as dropping does, but reports failure. Triga no longer accesses the memory once the returned
    /// event completes.
    #[track_caller]
    pub fn release(mut self) -> Result<Event> {
        let queue = self.device().queue().clone();
        self.end_borrow()?;
        Ok(queue.event())
    }

    /// Makes an array that reads the memory in place for its whole lifetime, whereas ending the borrow would copy it.
    /// Updating the array changes a copy.
    ///
    /// # Safety
    ///
    /// The memory stays valid, as an imported DLPack tensor's does, and is not written while work reads it. Any
    /// evaluation after a write observes the written values.
    #[track_caller]
    pub unsafe fn into_array(self) -> DynArray {
        let array = self.array();
        self.take_window();
        array
    }

    fn take_window(&self) -> Option<NodeRef> {
        Registry::for_device(&self.device).remove(&self.window);
        self.window.lock().take()
    }

    #[track_caller]
    fn end_borrow(&mut self) -> Result<()> {
        let Some(mut window) = self.take_window() else { return Ok(()) };
        let queue = self.device.queue();
        let released = window.release_readers();
        match &released {
            Ok(()) => drop(window),
            Err(error) => window.fail_readers(error.clone()),
        }
        let revoked = self.memory.take().map_or(Ok(()), |memory| memory.revoke(queue));
        let notified = self.on_release.take().map_or(Ok(()), |callback| callback(queue));
        released.and(revoked).and(notified).and(queue.flush())
    }
}

#[track_caller]
fn apply_view(window: &NodeRef, view: &Option<AffineIndexMap>) -> NodeRef {
    match view {
        Some(view) => window.view(view.clone()),
        None => window.clone(),
    }
}

impl Bindable for DynForeign<'_> {
    fn readable(&self) -> Result<Contents<'_>> {
        export_contents(&self.array().0)
    }

    fn writable(&mut self) -> Result<Contents<'_>> {
        ensure!(
            self.view.is_none(),
            Argument,
            "a kernel can write only to borrowed memory that is packed, fills whole words and starts at a multiple of {} \
             bytes; let it write to an array, and `write` that",
            self.device.capabilities().limits.binding_alignment
        );
        if !self.writable {
            return self.readable();
        }
        self.release_overlapping_readers()?;
        let contents = export_contents(self.window.lock().as_ref().expect(WINDOW_IS_PRESENT))?;
        // SAFETY: every array that read the memory has its own copy now, and the borrow is exclusive.
        Ok(unsafe { contents.assume_exclusive() })
    }
}

impl Drop for DynForeign<'_> {
    fn drop(&mut self) {
        // Arrays whose copy failed report the error when they are read.
        let _ = self.end_borrow();
    }
}

impl fmt::Debug for DynForeign<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Foreign({}, {:?}, on {})", self.dtype(), self.shape(), self.device())
    }
}
