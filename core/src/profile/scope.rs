//! Named scopes that work is attributed to.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, LazyLock};

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

/// Names are kept for the lifetime of the process, so this limit stops a loop that creates names from exhausting
/// memory.
const MAX_SCOPES: usize = 1 << 16;
/// The name of every new scope past `MAX_SCOPES`, so that its work is not attributed to another scope.
const OVERFLOW_NAME: &str = "(too many scopes)";

/// A name that profiles attribute work to, with its enclosing scopes. The default is the unnamed root scope.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Scope(u32);

struct Node {
    parent: Scope,
    name: Arc<str>,
    children: FxHashMap<Arc<str>, Scope>,
}

static TREE: LazyLock<RwLock<Vec<Node>>> =
    LazyLock::new(|| RwLock::new(vec![Node { parent: Scope(0), name: "".into(), children: FxHashMap::default() }]));

thread_local! {
    static CURRENT: Cell<Scope> = const { Cell::new(Scope(0)) };
}

/// Runs `f`, attributing the work that it submits and the expressions that it builds to `name`. Scopes nest.
///
/// ```
/// use triga_core::{Scope, scope};
///
/// let inner = scope("step", || scope("flux", Scope::current));
/// assert_eq!(inner.to_string(), "step/flux");
/// ```
pub fn scope<R>(name: &str, f: impl FnOnce() -> R) -> R {
    let _entered = Scope::current().child(name).enter();
    f()
}

impl Scope {
    /// The current thread's scope.
    #[inline]
    pub fn current() -> Self {
        CURRENT.get()
    }

    /// The child scope named `name`. Past 65,536 different scopes in a process, a new name becomes `(too many scopes)`.
    pub fn child(self, name: &str) -> Self {
        if let Some(&existing) = TREE.read()[self.0 as usize].children.get(name) {
            return existing;
        }
        let mut tree = TREE.write();
        let is_full = tree.len() >= MAX_SCOPES;
        if is_full && &*tree[self.0 as usize].name == OVERFLOW_NAME {
            return self;
        }
        let name = if is_full { OVERFLOW_NAME } else { name };
        let (name, new) = (Arc::<str>::from(name), Self(tree.len() as u32));
        let child = *tree[self.0 as usize].children.entry(name.clone()).or_insert(new);
        if child == new {
            tree.push(Node { parent: self, name, children: FxHashMap::default() });
        }
        child
    }

    /// Makes this the current thread's scope until the guard is dropped.
    pub fn enter(self) -> ScopeGuard {
        ScopeGuard { outer: CURRENT.replace(self), this_thread: PhantomData }
    }
}

/// The scope's path, such as `step/flux`.
impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tree = TREE.read();
        let ancestors = std::iter::successors(Some(*self), |scope| Some(tree[scope.0 as usize].parent));
        let mut names: Vec<&str> =
            ancestors.take_while(|scope| scope.0 != 0).map(|scope| &*tree[scope.0 as usize].name).collect();
        names.reverse();
        f.pad(&names.join("/"))
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scope({:?})", self.to_string())
    }
}

/// Keeps a thread in a [`Scope`].
#[must_use = "the scope is left when this is dropped"]
pub struct ScopeGuard {
    outer: Scope,
    this_thread: PhantomData<*const ()>,
}

impl Drop for ScopeGuard {
    fn drop(&mut self) {
        CURRENT.set(self.outer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_past_the_limit_are_not_attributed_to_another_scope() {
        let outer = Scope::default().child("outer");
        let last = (0..MAX_SCOPES).fold(outer, |_, index| outer.child(&index.to_string()));
        assert_eq!(last.to_string(), "outer/(too many scopes)");
        assert_eq!([last.child("nested"), outer.child("new")], [last; 2]);
        assert_eq!(outer.child("7").to_string(), "outer/7");
    }
}
