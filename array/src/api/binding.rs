//! The core's `Bindable` and `Evaluate` traits for arrays.

use std::any::Any;

use smallvec::SmallVec;
use triga_core::{Batch, Bindable, Contents, Device, Element, Evaluate, Lazy, Result};

use crate::ir::NodeRef;
use crate::{Array, DynArray};

/// Evaluates `node` to contiguous memory, which other arrays may share.
pub(crate) fn export_contents(node: &NodeRef) -> Result<Contents<'static>> {
    Ok(Contents::shared(node.export_storage()?.into_memory(), node.dtype(), node.len() as u64))
}

/// As for [`Array`].
impl Bindable for DynArray {
    fn readable(&self) -> Result<Contents<'_>> {
        export_contents(&self.0)
    }

    fn writable(&mut self) -> Result<Contents<'_>> {
        let contents = Contents::shared(self.0.export_storage_mut()?.into_memory(), self.dtype(), self.len() as u64);
        // SAFETY: no other array shares the memory, and this one is borrowed mutably.
        Ok(unsafe { contents.assume_exclusive() })
    }
}

/// A kernel receives the elements packed in row-major order. Binding evaluates the array, and binding it for writing
/// first copies it if another array or expression still references the old elements.
impl<T: Element> Bindable for Array<T> {
    fn readable(&self) -> Result<Contents<'_>> {
        self.0.readable()
    }

    fn writable(&mut self) -> Result<Contents<'_>> {
        self.0.writable()
    }
}

impl Lazy for NodeRef {
    fn device(&self) -> &Device {
        (**self).device()
    }

    fn evaluate_together(&self, group: &[&dyn Any]) -> Result<()> {
        Self::eval_together(&group.iter().filter_map(|item| item.downcast_ref()).collect::<SmallVec<_, 8>>())
    }
}

impl Evaluate for DynArray {
    fn collect<'a>(&'a self, batch: &mut Batch<'a>) {
        batch.push(&self.0);
    }
}

impl<T: Element> Evaluate for Array<T> {
    fn collect<'a>(&'a self, batch: &mut Batch<'a>) {
        self.0.collect(batch);
    }
}
