//! A sequence of launches, as a CUDA graph.

use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{CUgraph, CUgraphExec, CUgraphNode, CUstream};
use parking_lot::Mutex;
use triga_core::backend::{Launch, RawGraph};
use triga_core::{Result, ensure};

use crate::context::{Context, ContextGuard, Handle};
use crate::driver::{call, get};
use crate::launch::{LaunchPart, for_each_part};

/// A chain of kernel nodes.
pub(crate) struct Graph {
    context: Arc<Context>,
    /// Kept although only `executable` runs, because updates refer to this graph's nodes.
    template: Handle<CUgraph>,
    /// Unlike the driver's other objects, it is not thread-safe.
    executable: Mutex<Handle<CUgraphExec>>,
    nodes: Vec<(Handle<CUgraphNode>, LaunchPart)>,
}

impl Graph {
    pub fn new(
        context: &Arc<Context>,
        parts: impl IntoIterator<Item = LaunchPart>,
        _current: &ContextGuard,
    ) -> Result<Self> {
        // SAFETY: the context is current.
        let template = Handle(unsafe { get!(cuGraphCreate(0)) }?);
        let executable = Mutex::new(Handle(ptr::null_mut()));
        let mut graph = Self { context: context.clone(), template, executable, nodes: Vec::new() };
        for part in parts {
            let previous = graph.nodes.last().map(|(node, _)| node.0);
            let (dependencies, dependency_count) =
                previous.as_ref().map_or((ptr::null(), 0), |node| (ptr::from_ref(node), 1));
            let (functions, mut node) = (&context.driver.functions, ptr::null_mut());
            // SAFETY: `graph` owns the template and the previous node.
            part.with_kernel_node(|part| unsafe {
                call!(functions => cuGraphAddKernelNode(&raw mut node, template.0, dependencies, dependency_count, part))
            })?;
            graph.nodes.push((Handle(node), part));
        }
        // SAFETY: the template is complete.
        graph.executable.get_mut().0 = unsafe { get!(cuGraphInstantiateWithFlags(template.0, 0)) }?;
        Ok(graph)
    }

    /// Updates node `index` to launch `part`.
    pub fn set_node(&mut self, index: usize, part: &LaunchPart, _current: &ContextGuard) -> Result<()> {
        let (node, old) = &mut self.nodes[index];
        if old != part {
            let (functions, executable) = (&self.context.driver.functions, self.executable.get_mut().0);
            // SAFETY: the node is this graph's, and the driver does not modify runs in flight.
            part.with_kernel_node(|part| unsafe {
                call!(functions => cuGraphExecKernelNodeSetParams(executable, node.0, part))
            })?;
            old.clone_from(part);
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The context is current, and the launches' memory stays valid until they have run.
    pub unsafe fn launch(&self, stream: CUstream) -> Result<()> {
        let executable = self.executable.lock();
        // SAFETY: guaranteed by the caller.
        unsafe { call!(cuGraphLaunch(executable.0, stream)) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let executable = self.executable.get_mut().0;
        // SAFETY: `Graph` owns both handles, and the driver lets a run in flight finish.
        self.context.destroy(|| unsafe {
            if !executable.is_null() {
                call!(cuGraphExecDestroy(executable))?;
            }
            call!(cuGraphDestroy(self.template.0))
        });
    }
}

/// Launches that have been recorded for replay.
pub(crate) struct Recording {
    pub graph: Graph,
    /// The nodes of each launch.
    launches: Vec<Range<usize>>,
    block: Vec<u8>,
}

impl Recording {
    pub fn new(context: &Arc<Context>, launches: &[Launch<'_>]) -> Result<Self> {
        let (mut parts, mut ranges, mut block) = (Vec::new(), Vec::new(), Vec::new());
        for launch in launches {
            let first = parts.len();
            for_each_part(launch, &mut block, |part| {
                parts.push(part);
                Ok(())
            })?;
            ranges.push(first..parts.len());
        }
        Ok(Self { graph: Graph::new(context, parts, &context.enter()?)?, launches: ranges, block })
    }
}

impl RawGraph for Recording {
    unsafe fn update(&mut self, index: usize, launch: &Launch<'_>) -> Result<()> {
        let (current, mut nodes) = (self.graph.context.enter()?, self.launches[index].clone());
        for_each_part(launch, &mut self.block, |part| {
            ensure!(!nodes.is_empty(), Argument, "the grid of recorded launch {index} cannot grow; record it again");
            nodes.start += 1;
            self.graph.set_node(nodes.start - 1, &part, &current)
        })
    }
}
