//! The live borrows of a device, so that a write through one does not change the arrays of an overlapping borrow.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use triga_core::{Device, ForeignRange};

use crate::ir::NodeRef;

/// The array that a borrow's memory holds. `None` once the borrow has ended.
pub type SharedWindow = Arc<Mutex<Option<NodeRef>>>;

type WeakWindow = Weak<Mutex<Option<NodeRef>>>;

/// Keyed by the address of each window. A strong reference would keep the device alive.
#[derive(Default)]
pub struct Registry(Mutex<FxHashMap<usize, (ForeignRange, WeakWindow)>>);

impl Registry {
    pub fn for_device(device: &Device) -> &Self {
        device.extension()
    }

    pub fn insert(&self, window: &SharedWindow, range: ForeignRange) {
        self.0.lock().insert(Arc::as_ptr(window).addr(), (range, Arc::downgrade(window)));
    }

    pub fn remove(&self, window: &SharedWindow) {
        self.0.lock().remove(&Arc::as_ptr(window).addr());
    }

    /// The windows that overlap `range`.
    pub fn find_overlapping(&self, range: &ForeignRange) -> Vec<SharedWindow> {
        let borrows = self.0.lock();
        borrows
            .values()
            .filter(|(borrowed_range, _)| borrowed_range.overlaps(range))
            .filter_map(|(_, window)| window.upgrade())
            .collect()
    }
}
