//! The hand-written reference count and lock token, under the interleavings that loom explores.
//!
//! Their source files are compiled here against loom's primitives, which this file gives them under the same names.

#[path = "../src/ir/lock.rs"]
mod lock;
#[path = "../src/ir/node_rc.rs"]
mod node_rc;

use std::any::Any;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use lock::{GraphLockGuard, Guarded};
use loom::sync::{MutexGuard, atomic};
use loom::thread;
use node_rc::NodeRc;

/// Its drop is a write, so loom reports any read by another owner that is not ordered before it.
pub struct Node {
    payload: loom::cell::UnsafeCell<u32>,
    drop_count: Arc<AtomicUsize>,
}

// SAFETY: loom checks each access to the payload.
unsafe impl Sync for Node {}

impl Node {
    fn read(&self) -> u32 {
        // SAFETY: as above.
        self.payload.with(|payload| unsafe { *payload })
    }

    fn write(&mut self, value: u32) {
        // SAFETY: as above.
        self.payload.with_mut(|payload| unsafe { *payload = value });
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.write(0);
        self.drop_count.fetch_add(1, Relaxed);
    }
}

/// Runs `body` on a new node, which must be dropped exactly once.
fn check_node(body: fn(NodeRc)) {
    let mut model = loom::model::Builder::new();
    // Unbounded, three threads take minutes.
    model.preemption_bound = Some(3);
    model.check(move || {
        let drop_count = Arc::new(AtomicUsize::new(0));
        body(NodeRc::new(|| Node { payload: loom::cell::UnsafeCell::new(7), drop_count: drop_count.clone() }));
        assert_eq!(drop_count.load(Relaxed), 1);
    });
}

fn spawn_reader(node: NodeRc) -> thread::JoinHandle<()> {
    thread::spawn(move || assert_eq!(node.clone().read(), 7))
}

#[test]
fn the_last_owner_drops_the_node_after_every_read() {
    check_node(|node| {
        let readers = [spawn_reader(node.clone()), spawn_reader(node.clone())];
        assert_eq!(node.read(), 7);
        drop(node);
        readers.into_iter().for_each(|reader| reader.join().unwrap());
    });
}

#[test]
fn a_sole_owner_writes_after_every_read() {
    check_node(|mut node| {
        let reader = spawn_reader(node.clone());
        if let Some(node) = node.get_mut() {
            node.write(8);
        }
        reader.join().unwrap();
        assert!(node.get_mut().is_some());
    });
}

#[test]
fn a_weak_reference_upgrades_only_while_the_node_lives() {
    check_node(|mut node| {
        let weak = node.downgrade();
        assert!(!weak.is_dropped() && node.strong_count() == 1);
        let reader = thread::spawn(move || weak.upgrade().map(|node| assert_eq!(node.read(), 7)));
        if let Some(node) = node.get_mut() {
            node.write(8);
        }
        drop(node);
        reader.join().unwrap();
    });
}

type GraphState = u32;
type Discarded = Vec<u32>;

#[derive(Clone)]
struct Device(Arc<dyn Any + Send + Sync>);

impl Device {
    fn new() -> Self {
        Self(Arc::new(Mutex(loom::sync::Mutex::<GraphState>::new(0))))
    }

    fn extension<T: 'static>(&self) -> &T {
        self.0.downcast_ref().unwrap()
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

/// Each access counts as a write, because a node's guarded part has cells.
struct UnsafeCell<T>(loom::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    fn new(value: T) -> Self {
        Self(loom::cell::UnsafeCell::new(value))
    }

    fn get(&self) -> *mut T {
        self.0.with_mut(|pointer| pointer)
    }
}

#[test]
fn the_token_serializes_access_to_nodes() {
    loom::model(|| {
        let node = Arc::new(Guarded::new(Device::new(), Cell::new(0)));
        let increment = |node: Arc<Guarded<Cell<u32>>>| {
            move || {
                let mut lock = GraphLockGuard::acquire(node.device());
                assert!(lock.device() == node.device());
                node.get(&lock.token).update(|count| count + 1);
                let previous = std::mem::take(node.get_mut(&mut lock.token).get_mut());
                node.get(&lock.token).set(previous + 1);
                lock.discarded.push(previous);
                *lock.state += 2;
            }
        };
        let threads = [thread::spawn(increment(node.clone())), thread::spawn(increment(node.clone()))];
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        let lock = GraphLockGuard::acquire(node.device());
        assert_eq!((node.get(&lock.token).get(), *lock.state), (4, 4));
    });
}

#[test]
#[should_panic = "a graph stays on one device"]
fn the_token_of_another_device_is_rejected() {
    loom::model(|| {
        let (node, other) = (Guarded::new(Device::new(), 0), Device::new());
        node.get(&GraphLockGuard::acquire(&other).token);
    });
}
