//! Describes the launches that evaluation would make, without making them.

use std::fmt;
use std::panic::Location;

use rustc_hash::FxHashSet;
use triga_core::{DType, Device, LibraryOp, Result};

use super::boundary::Boundary;
use super::executor::group_by_device;
use super::plan::{Buffer, Plan};
use super::primitive::{build_cumulative_sum, build_zeros};
use crate::ir::{KernelSource, Node, NodeRef, StepBuffer, StepBuilder};
use crate::schedule::{Extent, TopologicalOrder, inspect};

/// The kernels that evaluating some arrays would launch. It displays as a list of them.
#[derive(Clone, Debug, Default)]
pub struct Explanation {
    kernels: Vec<ExplainedKernel>,
}

/// One launch in an [`Explanation`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExplainedKernel {
    /// The name in profiles.
    pub name: String,
    /// Its source, without the math prelude. A library call has none.
    pub wgsl: String,
    /// The workgroups that it runs in. 0 for a library call.
    pub workgroups: u64,
    /// The minimum number of bytes that it moves through memory.
    pub bytes: u64,
    /// The type and shape of each array that it stores.
    pub stores: Vec<String>,
    /// The lines of Rust that it comes from.
    pub lines: Vec<&'static Location<'static>>,
}

impl NodeRef {
    /// The launches that evaluating `nodes` together would make now, apart from any that an update needs to separate
    /// its target from other arrays.
    pub fn explain(nodes: &[&Self]) -> Result<Explanation> {
        let mut explanation = Explanation::default();
        for roots in group_by_device(nodes) {
            explanation.add_boundaries(&roots)?;
            explanation.add_plans(&roots, Extent::Fused)?;
        }
        Ok(explanation)
    }
}

impl Explanation {
    /// The launches, in order.
    pub fn kernels(&self) -> &[ExplainedKernel] {
        &self.kernels
    }

    /// Adds the boundaries that `roots` depend on, each after its own dependencies.
    fn add_boundaries(&mut self, roots: &[&NodeRef]) -> Result<()> {
        let mut stack = Vec::new();
        for root in roots.iter().rev() {
            stack.extend(inspect(&[root], Extent::Fused, |order| order.clone_boundaries())?.into_iter().rev());
        }
        let get_address = |node: &NodeRef| std::ptr::from_ref::<Node>(node);
        let mut explained = FxHashSet::default();
        while let Some(node) = stack.pop() {
            let Some(boundary) = Boundary::from_node(&node).filter(|_| !explained.contains(&get_address(&node))) else {
                continue;
            };
            let mut dependencies = boundary.find_dependencies(&node)?;
            dependencies.retain(|dependency| !explained.contains(&get_address(dependency)));
            if !dependencies.is_empty() {
                stack.extend([node].into_iter().chain(dependencies.into_iter().rev()));
                continue;
            }
            explained.insert(get_address(&node));
            self.add_plans(&boundary.inputs().iter().collect::<Vec<_>>(), Extent::Fused)?;
            match boundary {
                Boundary::Update => self.add_plans(&[&node], Extent::Update)?,
                Boundary::Primitive(call, inputs) => {
                    let inputs: Vec<_> = inputs.iter().map(|input| describe_buffer(input.bytes())).collect();
                    let first_step = self.kernels.len();
                    call.primitive.lower(&mut Describer { explanation: self, node: &node }, &inputs)?;
                    if let Some(last_step) = self.kernels[first_step..].last_mut() {
                        last_step.stores.push(describe_array(&node));
                    }
                }
                Boundary::SecondaryOutput(_) | Boundary::Barrier(_) => {}
            }
        }
        Ok(())
    }

    /// Adds the plans of `roots`, taking the boundaries that they depend on for inputs.
    fn add_plans(&mut self, mut roots: &[&NodeRef], extent: Extent) -> Result<()> {
        while !roots.is_empty() {
            roots = &roots[inspect(roots, extent, |order| self.add_plan(order))??..];
        }
        Ok(())
    }

    /// Returns the number of roots that the plan covers.
    fn add_plan(&mut self, order: &TopologicalOrder<'_>) -> Result<usize> {
        let (plan, mut sizes) = Plan::record(order, order.nodes[0].node.device().capabilities())?;
        assert!(sizes.run(&order.sizes), "a plan holds for the sizes that it was made for");
        for step in &plan.steps {
            let describe_store =
                |&buffer: &usize| match plan.results.iter().rfind(|result| result.1 == Buffer::Temporary(buffer)) {
                    Some(&(index, _)) => describe_array(order.nodes[index].node),
                    None => format!("{} bytes of scratch", sizes.get(plan.temporary_sizes[buffer])),
                };
            self.kernels.push(ExplainedKernel {
                name: step.name.clone(),
                wgsl: step.source.clone(),
                workgroups: step.workgroups.iter().map(|&count| sizes.get(count) as u64).product(),
                bytes: sizes.get(step.bytes) as u64,
                stores: step.lifetimes.allocates.iter().map(describe_store).collect(),
                lines: step.find_source_locations(order),
            });
        }
        Ok(order.roots.len())
    }
}

fn describe_array(node: &Node) -> String {
    format!("{}{:?}", node.dtype(), node.shape())
}

fn describe_buffer(size: u64) -> StepBuffer {
    StepBuffer { size, storage: None }
}

/// Adds the steps of a primitive to an explanation.
struct Describer<'a> {
    explanation: &'a mut Explanation,
    node: &'a NodeRef,
}

impl Describer<'_> {
    fn add_step(&mut self, name: String, wgsl: String, workgroups: u64, buffers: &[&StepBuffer]) {
        let (bytes, lines) = (buffers.iter().map(|buffer| buffer.size).sum(), vec![self.node.source_location]);
        self.explanation.kernels.push(ExplainedKernel { name, wgsl, workgroups, bytes, stores: Vec::new(), lines });
    }

    fn add_graph(&mut self, root: &NodeRef) -> Result<StepBuffer> {
        self.explanation.add_plans(&[root], Extent::Fused).map(|()| describe_buffer(root.bytes()))
    }
}

impl StepBuilder for Describer<'_> {
    fn device(&self) -> &Device {
        self.node.device()
    }

    fn allocate(&mut self, size: u64) -> Result<StepBuffer> {
        Ok(describe_buffer(size))
    }

    fn allocate_zeros(&mut self, size: u64) -> Result<StepBuffer> {
        self.add_graph(&build_zeros(self.node, size))
    }

    fn cumulative_sum(&mut self, _: &StepBuffer, len: usize) -> Result<StepBuffer> {
        self.add_graph(&build_cumulative_sum(self.node, NodeRef::uninitialized(self.device(), DType::U32, &[len])))
    }

    fn launch(
        &mut self,
        kernel: &KernelSource<'_>,
        buffers: &[&StepBuffer],
        _: &[u8],
        workgroups: [u32; 3],
    ) -> Result<()> {
        self.add_step(kernel.name.into(), (kernel.write_wgsl)(), workgroups.map(u64::from).iter().product(), buffers);
        Ok(())
    }

    fn call_library(&mut self, op: &LibraryOp, buffers: &[&StepBuffer]) -> Result<()> {
        self.add_step(op.name(), String::new(), 0, buffers);
        Ok(())
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.kernels.is_empty() {
            return writeln!(f, "nothing to compute");
        }
        for (number, kernel) in (1..).zip(&self.kernels) {
            let ExplainedKernel { name, wgsl, workgroups, bytes, stores, lines } = kernel;
            if wgsl.is_empty() {
                writeln!(f, "{number}. {name}: moves {bytes} bytes in a library call")?;
            } else {
                writeln!(f, "{number}. {name}: moves {bytes} bytes in {workgroups} workgroups")?;
            }
            if !stores.is_empty() {
                writeln!(f, "   stores {}", stores.join(", "))?;
            }
            let lines: Vec<_> = lines.iter().map(|line| format!("{}:{}", line.file(), line.line())).collect();
            writeln!(f, "   from {}", lines.join(", "))?;
        }
        Ok(())
    }
}
