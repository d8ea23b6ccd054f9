//! Statics that a child of `fork` initialises again.

use std::sync::OnceLock;

/// For libraries and backends: a lazily initialised static that owns threads, such as a thread pool. A child of `fork`
/// gets a new value, and never accesses its parent's.
pub struct PerProcess<T> {
    initialize: fn() -> T,
    first: OnceLock<Node<T>>,
}

/// The value of one fork generation, and the link to a later generation's node.
struct Node<T> {
    generation: u32,
    value: OnceLock<T>,
    next: OnceLock<Box<Node<T>>>,
}

impl<T> PerProcess<T> {
    /// Creates a static whose value comes from `initialize`, at the first use in each process.
    pub const fn new(initialize: fn() -> T) -> Self {
        Self { initialize, first: OnceLock::new() }
    }

    /// This process's value.
    pub fn get(&self) -> &T {
        super::install_handlers();
        let generation = super::get_generation();
        let make_node = || Node { generation, value: OnceLock::new(), next: OnceLock::new() };
        let mut node = self.first.get_or_init(make_node);
        while node.generation != generation {
            node = node.next.get_or_init(|| Box::new(make_node()));
        }
        node.value.get_or_init(self.initialize)
    }
}
