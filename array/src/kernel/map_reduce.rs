//! The kernel of a map or a reduction. Thread groups iterate over their rows once for each pass of reductions, and once
//! more to store the outputs.

use triga_core::Result;

use super::Kernel;
use super::builder::KernelBuilder;
use super::function_builder::{FunctionBuilder, get_index_bounds};
use super::ir::{Expression, FunctionDefinition, Statement, WORKGROUP_SIZE};
use super::memory::{bind_outputs, bind_sources};
use super::metadata::{count_accessed_bytes, format_kernel_name};
use crate::schedule::fusion_graph::FusionGraph;
use crate::schedule::launch_config::{LaunchConfig, LoopKind};
use crate::schedule::program::{InstructionId, KernelKind, Program};

pub fn generate_kernel(program: &Program, graph: &FusionGraph<'_>) -> Result<Kernel> {
    let config = &LaunchConfig::new(program, graph);
    let index_bounds = get_index_bounds(program, graph, config);
    let mut kernel = KernelBuilder::new(graph.capabilities, config.group.workgroup_size, &index_bounds)?;
    bind_sources(&mut kernel, program, graph);
    bind_outputs(&mut kernel, program, graph, config);

    let mut builder = FunctionBuilder::new(&mut kernel, program, graph, config);
    let row_in_block = builder.define_thread_group();
    builder.define_block_and_part();
    builder.define_row(row_in_block);
    builder.define_item_range();
    for reductions in program.group_passes() {
        builder.emit_reduction_pass(&reductions);
    }
    builder.emit_stores();
    let body = builder.finish();
    kernel.declare_function(FunctionDefinition::for_workgroup(body));
    let (read_bytes, written_bytes) = count_accessed_bytes(program, graph);
    kernel.finish(format_kernel_name(program, graph), config.count_workgroups(), read_bytes + written_bytes)
}

/// `Index(count * stride)`.
fn multiply_stride(count: u64, stride: impl Into<Expression>) -> Expression {
    (Expression::U32(count as u32) * stride).into_index()
}

impl FunctionBuilder<'_, '_> {
    /// Defines `group_size`, the `thread_stride` between the threads of a group, and this thread's `thread_rank` in its
    /// group. Returns the index of the group in the workgroup, unless there is only one.
    fn define_thread_group(&mut self) -> Option<Expression> {
        let (group, thread_index) = (self.config.group, Expression::from_name("thread_index"));
        let (size, stride, rank, group_index) = if group.size == group.workgroup_size {
            (WORKGROUP_SIZE.into(), Expression::U32(1), thread_index, None)
        } else if group.size == 1 {
            (Expression::U32(1), Expression::U32(1), Expression::U32(0), Some(thread_index))
        } else if group.is_interleaved {
            let shift = self.kernel.add_u32_parameter("thread_shift", group.rows_per_workgroup().ilog2());
            let group_index = thread_index.clone() & (Expression::from_name("thread_stride") - 1u32);
            let size = Expression::from_name(WORKGROUP_SIZE) >> shift.clone();
            (size, Expression::U32(1) << shift.clone(), thread_index >> shift, Some(group_index))
        } else {
            let shift = self.kernel.add_u32_parameter("thread_shift", group.size.ilog2());
            let rank = thread_index.clone() & (Expression::from_name("group_size") - 1u32);
            (Expression::U32(1) << shift.clone(), Expression::U32(1), rank, Some(thread_index >> shift))
        };
        self.push_let("group_size", size);
        self.push_let("thread_stride", stride);
        self.push_let("thread_rank", rank);
        group_index
    }

    /// Defines the workgroup's `block` of rows, unless there is only one row, and its `part` of those rows.
    fn define_block_and_part(&mut self) {
        let (config, workgroup_index) = (self.config, Expression::from_name("workgroup_index"));
        if let KernelKind::Reduce(_) = self.program.kind {
            self.push_let("block", workgroup_index);
            self.push_let("part", Expression::Integer(0).into_index());
        } else if config.row_axes.is_empty() {
            self.push_let("part", workgroup_index);
        } else {
            // Consecutive workgroups access adjacent memory.
            let (outer_name, inner_name, inner_count) = match config.group.is_interleaved {
                true => ("part", "block", config.count_blocks()),
                false => ("block", "part", config.part_count),
            };
            let parameter_name = format!("{inner_name}_count");
            let outer = self.kernel.divide_index(workgroup_index.clone(), &parameter_name, inner_count);
            let outer = self.push_let(outer_name, outer);
            let inner = workgroup_index - outer * self.kernel.add_index_parameter(&parameter_name, inner_count);
            self.push_let(inner_name, inner);
        }
    }

    /// Defines `row`, the row axes and `is_active`. An inactive thread of a reduction processes the last row, so that
    /// its loads are in range and it reaches every barrier.
    fn define_row(&mut self, row_in_block: Option<Expression>) {
        let config = self.config;
        let workgroup_count = self.kernel.add_index_parameter("workgroup_count", config.count_workgroups());
        let is_in_grid = Expression::from_name("workgroup_index").less_than(workgroup_count);
        if config.row_axes.is_empty() && row_in_block.is_none() {
            self.push_let("is_active", is_in_grid);
        } else {
            let row_count = self.kernel.add_index_parameter("row_count", config.row_count);
            let mut row = if config.row_axes.is_empty() { Expression::Integer(0).into_index() } else { "block".into() };
            if let Some(row_in_block) = row_in_block {
                let block_size = self.kernel.add_u32_parameter("block_size", config.group.rows_per_workgroup());
                row = row * block_size.into_index() + row_in_block.into_index();
            }
            let row = self.push_let("unclamped_row", row);
            self.push_let("is_active", is_in_grid & row.clone().less_than(row_count.clone()));
            self.push_let("row", row.min(row_count - 1));
        }
        if self.program.kind == KernelKind::Map {
            let is_inactive = Expression::LogicalNot(Box::new("is_active".into()));
            self.push_if(is_inactive, |builder| builder.push(Statement::Return(None)));
        }
        self.define_row_axes();
    }

    /// Defines the thread's first item `start`, and the `end` of its part. With no loop, also defines each item and
    /// whether it is in range.
    fn define_item_range(&mut self) {
        let (config, is_packed) = (self.config, self.config.loop_kind == LoopKind::Packed);
        let item_count = self.kernel.add_index_parameter("item_count", config.item_count);
        let part_size = self.kernel.add_index_parameter("part_size", config.part_size);
        let part_start = Expression::from_name("part") * part_size.clone();
        let rank_stride = if is_packed { config.unroll_factor as u32 } else { 1 };
        let start = self
            .push_let("start", part_start.clone() + (Expression::from_name("thread_rank") * rank_stride).into_index());
        self.push_let("end", (part_start + part_size).min(item_count.clone()));
        if config.loop_kind == LoopKind::Looped {
            return;
        }
        let item_stride = if is_packed { Expression::U32(1) } else { "group_size".into() };
        for unroll_index in 0..config.unroll_factor {
            let item = start.clone() + multiply_stride(unroll_index, item_stride.clone());
            self.push_let(format!("is_in_range_{unroll_index}"), item.clone().less_than("end"));
            self.push_let(format!("item_{unroll_index}"), item.min(item_count.clone() - 1));
        }
        self.define_item_axes(config.unroll_factor);
    }

    /// Whether the item at `unroll_index` is in range, or `None` if the loop's condition guarantees it.
    pub fn get_range_condition(&self, unroll_index: u64) -> Option<Expression> {
        (self.config.loop_kind != LoopKind::Looped).then(|| format!("is_in_range_{unroll_index}").into())
    }

    /// Iterates over the thread's items. In each copy of the loop body, defines `roots` and then calls `emit_body` with
    /// that copy's unroll factor.
    pub fn emit_item_loop(&mut self, roots: &[InstructionId], emit_body: impl Fn(&mut Self, u64)) {
        let unroll_factor = self.config.unroll_factor;
        self.hoist_invariants(roots);
        if self.config.loop_kind != LoopKind::Looped {
            self.define_values(roots, unroll_factor);
            return emit_body(self, unroll_factor);
        }
        let get_item = |unroll_index| Expression::from_name("next_item") + multiply_stride(unroll_index, "group_size");
        let emit_iteration = |builder: &mut Self, unroll_factor: u64| {
            for unroll_index in 0..unroll_factor {
                builder.push_let(format!("item_{unroll_index}"), get_item(unroll_index));
            }
            builder.define_item_axes(unroll_factor);
            builder.define_values(roots, unroll_factor);
            emit_body(builder, unroll_factor);
        };
        let has_next_item = Expression::from_name("next_item").less_than("end");
        if self.program.kind == KernelKind::Map {
            // Each thread has at most one item.
            self.push_let("next_item", "start");
            return self.push_if(has_next_item, |builder| emit_iteration(builder, 1));
        }
        let mut scope = vec![Statement::Var { name: "next_item".into(), value: "start".into() }];
        let mut add_loop = |condition: Expression, step: Expression, unroll_factor: u64| {
            let body = self.build_block(|builder| emit_iteration(builder, unroll_factor));
            scope.push(Statement::For { counter: "next_item".into(), condition, step, body });
        };
        if unroll_factor > 1 {
            add_loop(
                get_item(unroll_factor - 1).less_than("end"),
                multiply_stride(unroll_factor, "group_size"),
                unroll_factor,
            );
        }
        add_loop(has_next_item, Expression::from_name("group_size").into_index(), 1);
        self.push(Statement::Scope(scope));
    }

    fn emit_stores(&mut self) {
        let outputs = &self.program.outputs;
        let (item_outputs, row_outputs): (Vec<usize>, Vec<usize>) =
            (0..outputs.len()).partition(|&index| outputs[index].operands().any(|id| self.varies_by_item(id)));
        let collect_operands = |output_indices: &[usize]| -> Vec<InstructionId> {
            output_indices.iter().flat_map(|&index| outputs[index].operands()).collect()
        };
        let store_outputs = |builder: &mut Self, output_indices: &[usize], unroll_index: u64| {
            for &output_index in output_indices {
                builder.store_output(output_index, unroll_index);
            }
        };
        let is_active = Expression::from_name("is_active");
        if !item_outputs.is_empty() {
            self.emit_item_loop(&collect_operands(&item_outputs), |builder, unroll_factor| {
                for unroll_index in 0..unroll_factor {
                    let condition = match builder.get_range_condition(unroll_index) {
                        Some(is_in_range) => is_active.clone() & is_in_range,
                        None => is_active.clone(),
                    };
                    builder.push_if(condition, |builder| store_outputs(builder, &item_outputs, unroll_index));
                }
            });
        }
        if !row_outputs.is_empty() {
            let is_first_thread = match self.program.kind {
                KernelKind::Map => Expression::from_name("start").equal_to(0),
                _ => Expression::from_name("thread_rank").equal_to(0u32),
            };
            self.push_if(is_active & is_first_thread, |builder| {
                builder.define_values(&collect_operands(&row_outputs), 1);
                store_outputs(builder, &row_outputs, 0);
            });
        }
    }
}
