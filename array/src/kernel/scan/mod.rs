//! The kernels of a scan.
//!
//! Each row is divided into parts, and one thread or one workgroup scans each part. A part's prefix is the reduction of
//! the parts before it. On a device with forward progress it comes from decoupled look-back. Elsewhere a first pass
//! stores each part's total, the totals are scanned recursively, and a second pass loads the prefixes.
//!
//! The templates `serial.wgsl` and `tiled.wgsl` call the functions that [`ScanGenerator`] declares.

mod partition;

use triga_core::{DType, Kind, Result};

use self::partition::RowPartition;
use super::builder::KernelBuilder;
use super::function_builder::{FunctionBuilder, get_index_bounds};
use super::ir::{Block, BufferElement, Expression, FunctionDefinition, Statement, Type};
use super::memory::{bind_outputs, bind_sources};
use super::metadata::{count_accessed_bytes, format_kernel_name};
use super::reduction::find_shuffle_subgroup_size;
use super::{Binding, KernelSequence};
use crate::ir::{Function, Size};
use crate::schedule::fusion_graph::FusionGraph;
use crate::schedule::launch_config::LaunchConfig;
use crate::schedule::program::{Instruction, InstructionId, Output, Program, widen_to_word};
use crate::schedule::reduction_shape::ReductionShape;

/// Each part's status fills a cache line, so that threads which poll it do not delay the stores of other parts.
const STATUS_BYTES: u64 = 128;
/// `look_back.wgsl` uses one thread for each of 16 siblings on 8 levels, and indexes the statuses with 32 bits.
const MIN_LOOK_BACK_WORKGROUP_SIZE: u64 = 128;
const MAX_LOOK_BACK_PARTS: u64 = 1 << 26;

pub fn generate_kernels(program: &Program, graph: &FusionGraph<'_>, shape: ReductionShape) -> Result<KernelSequence> {
    let config = &LaunchConfig::new(program, graph);
    for (id, data) in program.iter_live() {
        if let (&Instruction::Scan { ref function, identity, value, head }, Some(dtype)) =
            (&data.instruction, data.dtype)
        {
            let sequence = KernelSequence::default();
            let mut generator =
                ScanGenerator { program, graph, config, id, function, identity, value, head, dtype, sequence };
            generator.add_level(shape, ScanInput::Program)?;
            return Ok(generator.sequence);
        }
    }
    unreachable!("a program of kind `Scan` has a scan instruction")
}

struct ScanGenerator<'a> {
    program: &'a Program,
    graph: &'a FusionGraph<'a>,
    config: &'a LaunchConfig,
    /// The scan instruction and its fields.
    id: InstructionId,
    function: &'a Function,
    identity: InstructionId,
    value: InstructionId,
    head: Option<InstructionId>,
    dtype: DType,
    sequence: KernelSequence,
}

/// The input of one level of a recursive scan.
#[derive(Clone, Copy)]
enum ScanInput {
    Program,
    /// The totals of the previous level's parts, from one scratch buffer into another.
    Totals {
        source: usize,
        destination: usize,
    },
}

/// How a pass obtains the prefix of each part, with the index of the scratch buffer that it uses.
#[derive(Clone, Copy)]
enum PrefixMode {
    /// Each row has one part.
    Identity,
    LookBack(usize),
    /// The first of two passes, which stores only each part's total.
    StoreTotals(usize),
    LoadTotals(usize),
}

impl ScanGenerator<'_> {
    fn workgroup_size(&self) -> u64 {
        self.config.group.workgroup_size
    }

    /// The bytes in an `Item`: an element, and in a segmented scan a flag.
    fn item_size(&self) -> u64 {
        widen_to_word(self.dtype).size() as u64 * if self.head.is_some() { 2 } else { 1 }
    }

    fn allocate_scratch(&mut self, bytes: Size) -> usize {
        self.sequence.scratch_sizes.push(bytes);
        self.sequence.scratch_sizes.len() - 1
    }

    fn add_level(&mut self, shape: ReductionShape, input: ScanInput) -> Result<()> {
        let partition = RowPartition::new(shape, self.item_size(), self.graph);
        if partition.part_count == 1 {
            return self.add_pass(partition, input, PrefixMode::Identity);
        }
        let total_part_count = shape.row_count * partition.part_count;
        let can_look_back = self.graph.capabilities.forward_progress
            && partition.tile_items_per_thread.is_some()
            && self.workgroup_size() >= MIN_LOOK_BACK_WORKGROUP_SIZE
            && self.head.is_none()
            && self.item_size() <= 8
            && total_part_count < MAX_LOOK_BACK_PARTS;
        if can_look_back {
            let word_count = (total_part_count + 1) * (STATUS_BYTES / 4);
            let status = self.allocate_scratch(word_count * 4);
            self.add_clear_kernel(status, word_count)?;
            return self.add_pass(partition, input, PrefixMode::LookBack(status));
        }
        let source = self.allocate_scratch(total_part_count * self.item_size());
        let destination = self.allocate_scratch(total_part_count * self.item_size());
        self.add_pass(partition, input, PrefixMode::StoreTotals(source))?;
        let totals_shape = ReductionShape { item_count: partition.part_count, is_strided: false, ..shape };
        self.add_level(totals_shape, ScanInput::Totals { source, destination })?;
        self.add_pass(partition, input, PrefixMode::LoadTotals(destination))
    }

    fn add_clear_kernel(&mut self, status: usize, word_count: Size) -> Result<()> {
        let mut kernel = KernelBuilder::new(self.graph.capabilities, self.workgroup_size(), &[word_count])?;
        kernel.declare_binding("part_status", Type::U32, true, Binding::Scratch(status));
        kernel.add_index_parameter("word_count", word_count);
        kernel.declare_template(include_str!("clear.wgsl"));
        let workgroup_count = word_count.div_ceil(self.workgroup_size());
        self.sequence.kernels.push(kernel.finish("scan_clear".into(), workgroup_count, word_count * 4)?);
        Ok(())
    }

    fn add_pass(&mut self, partition: RowPartition, input: ScanInput, mode: PrefixMode) -> Result<()> {
        let (program, graph, shape) = (self.program, self.graph, partition.shape);
        let mut index_bounds = get_index_bounds(program, graph, self.config);
        index_bounds.push(shape.row_count * shape.item_count);
        let mut kernel = KernelBuilder::new(graph.capabilities, self.workgroup_size(), &index_bounds)?;
        kernel.add_index_parameter("row_count", shape.row_count);
        kernel.add_index_parameter("item_count", shape.item_count);
        kernel.add_index_parameter("part_count", partition.part_count);
        kernel.add_index_parameter("part_size", partition.part_size.into());
        self.declare_item(&mut kernel);
        self.declare_prefix_functions(&mut kernel, mode);

        let stores_items = !matches!(mode, PrefixMode::StoreTotals(_));
        self.declare_load(&mut kernel, input);
        let store_body = if stores_items { self.build_store_body(&mut kernel, input) } else { Block::new() };
        let arguments = [("row", Type::Index), ("item_0", Type::Index), ("total", Type::from_name("Item"))];
        kernel.declare_function(FunctionDefinition::new("store_item", &arguments, None, store_body));

        let mut workgroup_count = shape.row_count * partition.part_count;
        if let Some(items_per_thread) = partition.tile_items_per_thread {
            self.declare_tiled_scan(&mut kernel, items_per_thread);
        } else {
            kernel.declare_template(include_str!("serial.wgsl"));
            workgroup_count = workgroup_count.div_ceil(self.workgroup_size());
        }
        let (name, (read_bytes, written_bytes)) = match input {
            ScanInput::Program => (format_kernel_name(program, graph), count_accessed_bytes(program, graph)),
            ScanInput::Totals { source, .. } => ("scan_totals".into(), [self.sequence.scratch_sizes[source]; 2].into()),
        };
        let (name, bytes) =
            if stores_items { (name, read_bytes + written_bytes) } else { (format!("partial_{name}"), read_bytes) };
        self.sequence.kernels.push(kernel.finish(name, workgroup_count, bytes)?);
        Ok(())
    }

    fn declare_tiled_scan(&self, kernel: &mut KernelBuilder<'_>, items_per_thread: u64) {
        kernel.declare_constant("ITEMS_PER_THREAD", items_per_thread);
        kernel.declare_template(include_str!("tiled.wgsl"));
        if self.head.is_none()
            && let Some(size) = find_shuffle_subgroup_size(&self.graph.tuning, self.dtype, self.workgroup_size())
        {
            kernel.declare_constant("SUBGROUP_SIZE", size);
            kernel.declare_template(include_str!("workgroup_subgroup.wgsl"));
        } else {
            kernel.declare_template(include_str!("workgroup_shared.wgsl"));
        }
    }

    /// Declares `Item`, `pack_item`, `unpack_item`, `combine_items` and `get_identity`.
    fn declare_item(&self, kernel: &mut KernelBuilder<'_>) {
        kernel.declare_alias("Element", Type::Element(self.dtype));
        kernel.declare_alias("Stored", Type::for_storage(self.dtype));
        kernel.declare_combiner("combine_elements", self.function, self.dtype);
        kernel.declare_template(match self.head {
            Some(_) => include_str!("item_segmented.wgsl"),
            None => include_str!("item_plain.wgsl"),
        });
        let mut builder = FunctionBuilder::new(kernel, self.program, self.graph, self.config);
        builder.define_values(&[self.identity], 1);
        let item = Expression::call("pack_item", [builder.get_value(self.identity, 0), false.into()]);
        builder.push(Statement::Return(Some(item)));
        let body = builder.finish();
        kernel.declare_function(FunctionDefinition::new("get_identity", &[], Some(Type::from_name("Item")), body));
    }

    /// Declares `acquire_part`, `get_prefix` and `store_part_total`.
    fn declare_prefix_functions(&self, kernel: &mut KernelBuilder<'_>, mode: PrefixMode) {
        let item_type = Type::from_name("Item");
        let part_index = Expression::from_name("row") * Expression::Parameter("part_count".into()) + "part";
        let (mut prefix_body, mut store_body) = (Block::new(), Block::new());
        match mode {
            PrefixMode::Identity => {}
            PrefixMode::LookBack(status) => self.declare_look_back(kernel, status),
            PrefixMode::StoreTotals(totals) => {
                kernel.declare_binding("part_totals", item_type.clone(), true, Binding::Scratch(totals));
                store_body.push(Statement::Store {
                    element: BufferElement::new("part_totals", part_index),
                    value: "total".into(),
                });
            }
            PrefixMode::LoadTotals(totals) => {
                kernel.declare_binding("part_totals", item_type.clone(), false, Binding::Scratch(totals));
                let body = vec![Statement::Return(Some(BufferElement::new("part_totals", part_index - 1).load()))];
                prefix_body.push(Statement::If { condition: Expression::from_name("part").greater_than(0), body });
            }
        }
        let arguments =
            [("row", Type::Index), ("part", Type::Index), ("total", item_type.clone()), ("thread_index", Type::U32)];
        kernel.declare_function(FunctionDefinition::new("store_part_total", &arguments[..3], None, store_body));
        if !matches!(mode, PrefixMode::LookBack(_)) {
            let thread_arguments = [("workgroup_index", Type::Index), ("thread_index", Type::U32)];
            let body = vec![Statement::Return(Some("workgroup_index".into()))];
            kernel.declare_function(FunctionDefinition::new(
                "acquire_part",
                &thread_arguments,
                Some(Type::Index),
                body,
            ));
            prefix_body.push(Statement::Return(Some(Expression::call("get_identity", []))));
            kernel.declare_function(FunctionDefinition::new("get_prefix", &arguments, Some(item_type), prefix_body));
        }
    }

    fn declare_look_back(&self, kernel: &mut KernelBuilder<'_>, status: usize) {
        let word_dtype = if kernel.capabilities.int64_atomics { DType::U64 } else { DType::U32 };
        let word_size = word_dtype.size() as u64;
        kernel.declare_binding("part_status", Type::from_name("Word").into_atomic(), true, Binding::Scratch(status));
        kernel.declare_alias("Word", Type::Element(word_dtype));
        kernel.declare_constant("WORD_BITS", 8 * word_size);
        kernel.declare_constant("STATUS_WORDS", STATUS_BYTES / word_size);
        kernel.declare_template(match self.item_size() {
            _ if self.dtype.kind() == Kind::Complex => include_str!("words_complex.wgsl"),
            4 => include_str!("words_32.wgsl"),
            _ => include_str!("words_64.wgsl"),
        });
        kernel.declare_template(include_str!("look_back.wgsl"));
    }

    /// Declares `load_item`, which for a program is everything before the scan instruction.
    fn declare_load(&self, kernel: &mut KernelBuilder<'_>, input: ScanInput) {
        let body = if let ScanInput::Totals { source, .. } = input {
            kernel.declare_binding("source_totals", Type::from_name("Item"), false, Binding::Scratch(source));
            vec![Statement::Return(Some(locate_total("source_totals").load()))]
        } else {
            bind_sources(kernel, self.program, self.graph);
            let mut builder = self.begin_item_function(kernel);
            builder.define_values(&Vec::from_iter([self.value].into_iter().chain(self.head)), 1);
            let is_head = self.head.map_or(false.into(), |head| builder.get_value(head, 0));
            let item = Expression::call("pack_item", [builder.get_value(self.value, 0), is_head]);
            builder.push(Statement::Return(Some(item)));
            builder.finish()
        };
        let arguments = [("row", Type::Index), ("item_0", Type::Index)];
        kernel.declare_function(FunctionDefinition::new("load_item", &arguments, Some(Type::from_name("Item")), body));
    }

    /// The body of `store_item`, which for a program is everything after the scan instruction.
    fn build_store_body(&self, kernel: &mut KernelBuilder<'_>, input: ScanInput) -> Block {
        if let ScanInput::Totals { destination, .. } = input {
            kernel.declare_binding("scanned_totals", Type::from_name("Item"), true, Binding::Scratch(destination));
            return vec![Statement::Store { element: locate_total("scanned_totals"), value: "total".into() }];
        }
        bind_outputs(kernel, self.program, self.graph, self.config);
        let mut builder = self.begin_item_function(kernel);
        builder.bind_value(self.id, 0, Expression::call("unpack_item", ["total".into()]));
        builder.define_values(&Vec::from_iter(self.program.outputs.iter().flat_map(Output::operands)), 1);
        for output_index in 0..self.program.outputs.len() {
            builder.store_output(output_index, 0);
        }
        builder.finish()
    }

    /// Starts a function with the arguments `row` and `item_0`.
    fn begin_item_function<'a, 'k>(&'a self, kernel: &'a mut KernelBuilder<'k>) -> FunctionBuilder<'a, 'k> {
        let mut builder = FunctionBuilder::new(kernel, self.program, self.graph, self.config);
        builder.define_row_axes();
        builder.define_item_axes(1);
        builder
    }
}

/// The element for `row` and `item_0` in a `binding` of totals.
fn locate_total(binding: &str) -> BufferElement {
    BufferElement::new(binding, Expression::from_name("row") * Expression::Parameter("item_count".into()) + "item_0")
}
