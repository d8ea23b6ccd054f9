//! The dependency graph of one function.

use naga::Span;
use smallvec::SmallVec;

/// A value, or the control flow at some point.
pub(super) type Node = u32;

/// The node of every value that is the same for all invocations.
pub(super) const UNIFORM: Node = 0;

/// An input that a function receives from its caller.
#[derive(Clone, Copy)]
pub(super) enum Input {
    /// The control flow at the call.
    Control,
    Argument(usize),
    /// The pointee of a pointer argument.
    Pointee(usize),
}

#[derive(Clone, Copy)]
pub(super) enum NodeKind {
    Plain,
    /// The condition of a branch.
    Branch(Span),
    /// A value that may differ between invocations, and the reason.
    NonUniform(Span, &'static str),
    Input(Input),
}

pub(super) struct Graph(Vec<(NodeKind, SmallVec<Node, 3>)>);

impl Graph {
    pub fn new() -> Self {
        Self(vec![(NodeKind::Plain, SmallVec::new())])
    }

    pub fn add(&mut self, kind: NodeKind, causes: &[Node]) -> Node {
        self.0.push((kind, causes.into()));
        self.0.len() as Node - 1
    }

    /// A node that depends on all of `causes`.
    pub fn join(&mut self, causes: &[Node]) -> Node {
        let mut causes: SmallVec<Node, 4> = causes.iter().copied().filter(|&cause| cause != UNIFORM).collect();
        causes.dedup();
        match causes[..] {
            [] => UNIFORM,
            [only] => only,
            _ => self.add(NodeKind::Plain, &causes),
        }
    }

    /// Adds a cause to a node from [`add`](Self::add), which closes a loop.
    pub fn link(&mut self, node: Node, cause: Node) {
        self.0[node as usize].1.push(cause);
    }

    pub fn count_nodes(&self) -> usize {
        self.0.len()
    }

    pub fn search(&self) -> Search<'_> {
        Search { graph: self, visited: vec![false; self.0.len()] }
    }
}

/// A traversal to the roots of the graph, which finds each root at most once.
pub(super) struct Search<'a> {
    graph: &'a Graph,
    visited: Vec<bool>,
}

impl Search<'_> {
    /// The inputs and non-uniform values that `node` depends on, each with the first branch on the path to it.
    pub fn find_roots(&mut self, node: Node) -> Vec<(NodeKind, Span)> {
        let (mut roots, mut pending) = (Vec::new(), vec![(node, Span::UNDEFINED)]);
        while let Some((node, mut branch)) = pending.pop() {
            if std::mem::replace(&mut self.visited[node as usize], true) {
                continue;
            }
            let (kind, causes) = &self.graph.0[node as usize];
            match *kind {
                NodeKind::Branch(span) if !branch.is_defined() => branch = span,
                NodeKind::NonUniform(..) | NodeKind::Input(_) => roots.push((*kind, branch)),
                _ => {}
            }
            pending.extend(causes.iter().map(|&cause| (cause, branch)));
        }
        roots
    }
}
