//! A reference count for nodes that is cheaper than `Arc`.
//!
//! Most nodes have one owner and live for a microsecond, so `Arc`'s allocation and its atomic counts would be most of
//! what an operation costs. Here the last owner needs no atomic write, and each thread keeps a free list.
//!
//! `loom/tests.rs` compiles this file against loom's atomics, so it takes those from its parent.

use std::cell::RefCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Deref;
use std::ptr::NonNull;

use super::Node;
use super::atomic::{AtomicU64, Ordering, fence};

const MAX_FREE_SLOTS: usize = 256;

/// Both counts share one word, so that one load can show that there is no other reference of either kind. As in `Arc`,
/// the strong references together hold one weak reference.
const STRONG: u64 = 1;
const WEAK: u64 = 1 << 40;
const UNIQUE: u64 = STRONG + WEAK;

thread_local! {
    #[allow(clippy::vec_box, reason = "the boxes are what is reused")]
    static FREE_LIST: RefCell<Vec<Box<MaybeUninit<Slot>>>> = const { RefCell::new(Vec::new()) };
}

struct Slot {
    counts: AtomicU64,
    node: ManuallyDrop<Node>,
}

/// Shared ownership of a [`Node`].
#[derive(PartialEq)]
pub struct NodeRc(NonNull<Slot>);

/// A reference that keeps only the node's memory alive.
pub struct WeakNodeRc(NonNull<Slot>);

// SAFETY: as for `Arc`: the counts are atomic, and a node is `Send` and `Sync`.
unsafe impl Send for NodeRc where Node: Send + Sync {}
// SAFETY: likewise.
unsafe impl Sync for NodeRc where Node: Send + Sync {}
// SAFETY: likewise.
unsafe impl Send for WeakNodeRc where Node: Send + Sync {}
// SAFETY: likewise.
unsafe impl Sync for WeakNodeRc where Node: Send + Sync {}

/// # Safety
///
/// The caller holds a reference of either kind for `'a`.
#[inline]
unsafe fn get_counts<'a>(slot: NonNull<Slot>) -> &'a AtomicU64 {
    // SAFETY: the slot is allocated. The node, which may be being dropped, is not borrowed.
    unsafe { &(*slot.as_ptr()).counts }
}

#[inline(always)]
fn allocate() -> Box<MaybeUninit<Slot>> {
    FREE_LIST.try_with(|slots| slots.borrow_mut().pop()).ok().flatten().unwrap_or_else(Box::new_uninit)
}

/// # Safety
///
/// The node has been dropped, and no reference of either kind is left.
#[inline]
unsafe fn free(slot: NonNull<Slot>) {
    // SAFETY: the slot came from a box.
    let slot = unsafe { Box::<MaybeUninit<Slot>>::from_raw(slot.as_ptr().cast()) };
    // In a thread's last destructors there is no list, and the memory is deallocated.
    let _ = FREE_LIST.try_with(|slots| {
        let mut slots = slots.borrow_mut();
        if slots.len() < MAX_FREE_SLOTS {
            slots.push(slot);
        }
    });
}

/// Stops the process well before the count of leaked references could overflow into the other count.
#[inline]
fn abort_on_overflow(counts: u64) {
    if counts & (WEAK >> 1 | 1 << 63) != 0 {
        std::process::abort();
    }
}

impl NodeRc {
    /// Owns the result of `node`, which is constructed in place.
    #[inline(always)]
    pub fn new(node: impl FnOnce() -> Node) -> Self {
        let slot = Box::write(allocate(), Slot { counts: AtomicU64::new(UNIQUE), node: ManuallyDrop::new(node()) });
        Self(NonNull::from(Box::leak(slot)))
    }

    #[inline]
    fn counts(&self) -> &AtomicU64 {
        // SAFETY: this is a reference.
        unsafe { get_counts(self.0) }
    }

    /// If it is 1, everything that the other owners did has happened.
    #[inline]
    pub fn strong_count(&self) -> usize {
        (self.counts().load(Ordering::Acquire) % WEAK) as usize
    }

    /// The node, if there is no other reference to it.
    pub fn get_mut(&mut self) -> Option<&mut Node> {
        if self.counts().load(Ordering::Acquire) != UNIQUE {
            return None;
        }
        // SAFETY: only a reference can make another, and this one is borrowed mutably.
        Some(unsafe { &mut (*self.0.as_ptr()).node })
    }

    pub fn downgrade(&self) -> WeakNodeRc {
        abort_on_overflow(self.counts().fetch_add(WEAK, Ordering::Relaxed));
        WeakNodeRc(self.0)
    }
}

impl Deref for NodeRc {
    type Target = Node;

    #[inline]
    fn deref(&self) -> &Node {
        // SAFETY: the node lives until its last strong reference is dropped.
        unsafe { &(*self.0.as_ptr()).node }
    }
}

impl Clone for NodeRc {
    #[inline]
    fn clone(&self) -> Self {
        abort_on_overflow(self.counts().fetch_add(STRONG, Ordering::Relaxed));
        Self(self.0)
    }
}

impl Drop for NodeRc {
    #[inline]
    fn drop(&mut self) {
        let is_unique = self.counts().load(Ordering::Acquire) == UNIQUE;
        if is_unique || self.counts().fetch_sub(STRONG, Ordering::Release) % WEAK == 1 {
            fence(Ordering::Acquire);
            // SAFETY: no strong reference is left, and a weak one cannot be upgraded any more.
            unsafe { self.destroy(is_unique) }
        }
    }
}

impl NodeRc {
    /// # Safety
    ///
    /// This was the last strong reference. If `is_unique`, there is no weak one.
    unsafe fn destroy(&mut self, is_unique: bool) {
        // SAFETY: the caller's promise.
        unsafe {
            ManuallyDrop::drop(&mut (*self.0.as_ptr()).node);
            if is_unique { free(self.0) } else { drop(WeakNodeRc(self.0)) }
        }
    }
}

impl WeakNodeRc {
    fn counts(&self) -> &AtomicU64 {
        // SAFETY: this is a reference.
        unsafe { get_counts(self.0) }
    }

    pub fn is_dropped(&self) -> bool {
        self.counts().load(Ordering::Relaxed).is_multiple_of(WEAK)
    }

    pub fn upgrade(&self) -> Option<NodeRc> {
        let mut counts = self.counts().load(Ordering::Relaxed);
        while !counts.is_multiple_of(WEAK) {
            match self.counts().compare_exchange(counts, counts + STRONG, Ordering::Acquire, Ordering::Relaxed) {
                Ok(_) => return Some(NodeRc(self.0)),
                Err(current) => counts = current,
            }
        }
        None
    }
}

impl Drop for WeakNodeRc {
    fn drop(&mut self) {
        if self.counts().fetch_sub(WEAK, Ordering::Release) == WEAK {
            fence(Ordering::Acquire);
            // SAFETY: the strong references have given up their weak one, after dropping the node.
            unsafe { free(self.0) }
        }
    }
}
