//! How a kernel binds, loads and stores arrays. Subword elements are packed into 32-bit words.

use triga_core::{DType, Kind, StorageType};

use super::Binding;
use super::builder::KernelBuilder;
use super::function_builder::FunctionBuilder;
use super::ir::{AtomicOperator, BufferElement, Callee, Expression, FunctionDefinition, Intrinsic, Statement, Type};
use crate::ir::Size;
use crate::schedule::fusion_graph::FusionGraph;
use crate::schedule::launch_config::{LaunchConfig, LoopKind};
use crate::schedule::program::{InstructionId, Output, Program};

/// Whether each thread stores whole words of the subword elements of `output`.
fn stores_words(output: &Output, dtype: DType, config: &LaunchConfig) -> bool {
    dtype.is_packed() && output.covers_buffer && config.loop_kind == LoopKind::Packed
}

/// Binds the sources of `program`, and the index log if it checks indices.
pub fn bind_sources(kernel: &mut KernelBuilder<'_>, program: &Program, graph: &FusionGraph<'_>) {
    for (source_index, &node_index) in program.sources.iter().enumerate() {
        let dtype = graph.nodes[node_index].dtype;
        let element = if dtype.is_packed() { Type::U32 } else { Type::Element(dtype) };
        kernel.declare_binding(&format!("in{source_index}"), element, false, Binding::Node(node_index));
    }
    if program.checks_indices() {
        kernel.declare_binding("index_log", Type::U32.into_atomic(), true, Binding::IndexLog);
        kernel.declare_template(include_str!("index_log.wgsl"));
    }
}

/// Binds the outputs of `program`. Threads that share a word of subword elements write it with atomics.
pub fn bind_outputs(kernel: &mut KernelBuilder<'_>, program: &Program, graph: &FusionGraph<'_>, config: &LaunchConfig) {
    for (output_index, output) in program.outputs.iter().enumerate() {
        let element = match graph.nodes[output.node].dtype {
            dtype if output.atomic.is_some() => Type::Element(dtype).into_atomic(),
            dtype if !dtype.is_packed() => Type::Element(dtype),
            dtype if stores_words(output, dtype, config) => Type::U32,
            _ => Type::U32.into_atomic(),
        };
        kernel.declare_binding(&format!("out{output_index}"), element, true, Binding::Node(output.node));
    }
}

impl FunctionBuilder<'_, '_> {
    /// In an unrolled loop over contiguous items, each offset is written relative to the first, whose top bit is
    /// masked. That proves to the compiler that nothing wraps, so it computes one base address for all the loads.
    fn get_load_offset(&self, offset: InstructionId, unroll_index: u64) -> Expression {
        let config = self.config;
        let varying_terms = self.program.get_sum(offset).terms.iter().filter(|term| self.varies_by_item(term.0));
        if self.graph.tuning.shares_base_address
            && config.loop_kind == LoopKind::Looped
            && config.unroll_factor > 1
            && !self.kernel.is_index64()
            && let [axis] = config.item_axes[..]
            && varying_terms.eq([&(axis.id, Size::ONE)])
        {
            let base = self.get_value(offset, 0) & Expression::Mask(0x7fff_ffff);
            return base + Expression::U32(unroll_index as u32) * "group_size";
        }
        self.get_value(offset, unroll_index)
    }

    /// The element at `offset` of the source with index `source_index`.
    pub fn load_element(
        &mut self,
        source_index: usize,
        offset: InstructionId,
        unroll_index: u64,
        dtype: DType,
    ) -> Expression {
        let (binding, offset) = (format!("in{source_index}"), self.get_load_offset(offset, unroll_index));
        let StorageType::Packed { bits: bit_count } = dtype.storage() else {
            return BufferElement::new(&binding, offset).load();
        };
        let bits = if self.kernel.capabilities.narrow_access {
            let body = vec![Statement::Return(Some(Subword::new(&binding, dtype, "index".into()).load_masked()))];
            let intrinsic = Intrinsic::SubwordLoad { bit_count, binding };
            self.kernel.declare_function(FunctionDefinition::new(
                &intrinsic,
                &[("index", Type::Index)],
                Some(Type::U32),
                body,
            ));
            intrinsic.call([offset])
        } else if dtype.kind() == Kind::Signed {
            // Sign extension discards the upper bits, so it needs no mask.
            Subword::new(&binding, dtype, offset).load_shifted()
        } else {
            Subword::new(&binding, dtype, offset).load_masked()
        };
        match dtype.kind() {
            Kind::Bool => bits.not_equal_to(0u32),
            Kind::Signed => (bits << (32 - bit_count)).convert_to(DType::I32) >> (32 - bit_count),
            _ => bits,
        }
    }

    /// Stores the element at `unroll_index` of the output with index `output_index`.
    pub fn store_output(&mut self, output_index: usize, unroll_index: u64) {
        let (output, binding) = (&self.program.outputs[output_index], &format!("out{output_index}"));
        if stores_words(output, self.graph.nodes[output.node].dtype, self.config) {
            self.store_word(output, binding, unroll_index);
        } else if let Some(condition) = output.condition {
            let condition = self.get_value(condition, unroll_index);
            self.push_if(condition, |builder| builder.store_element(output, binding, unroll_index));
        } else {
            self.store_element(output, binding, unroll_index);
        }
    }

    fn store_element(&mut self, output: &Output, binding: &str, unroll_index: u64) {
        let (offset, value) = (self.get_value(output.offset, unroll_index), self.get_value(output.value, unroll_index));
        let dtype = self.graph.nodes[output.node].dtype;
        let may_collide = !output.covers_buffer && self.program.checks_indices();
        let statement = if let Some(atomic) = output.atomic {
            Statement::Atomic { operator: atomic.into(), element: BufferElement::new(binding, offset), value }
        } else if !dtype.is_packed() {
            Statement::Store { element: BufferElement::new(binding, offset), value }
        } else if self.kernel.capabilities.narrow_access {
            let subword = Subword::new(binding, dtype, "index".into());
            let intrinsic = Intrinsic::SubwordStore { bit_count: subword.bit_count, binding: binding.into() };
            let (arguments, body) =
                ([("index", Type::Index), ("value", Type::U32)], subword.store("value".into(), may_collide));
            self.kernel.declare_function(FunctionDefinition::new(&intrinsic, &arguments, None, vec![body]));
            Statement::Call {
                callee: Callee::Intrinsic(intrinsic),
                arguments: vec![offset, value.convert_to(DType::U32)],
            }
        } else {
            Subword::new(binding, dtype, offset).store(value, may_collide)
        };
        self.push(statement);
    }

    /// Stores the word of subword elements that starts at `unroll_index`, if one starts there.
    fn store_word(&mut self, output: &Output, binding: &str, unroll_index: u64) {
        let subword = Subword::new(binding, self.get_dtype(output.value), self.get_value(output.offset, unroll_index));
        let elements_per_word = 32 / subword.bit_count;
        if !unroll_index.is_multiple_of(elements_per_word.into()) {
            return;
        }
        let fields = (0..elements_per_word).map(|field_index| {
            let value = self.get_value(output.value, unroll_index + u64::from(field_index));
            (value.convert_to(DType::U32) & subword.get_mask()) << (field_index * subword.bit_count)
        });
        let value = fields.reduce(|word, field| word | field).expect("a word holds at least two elements");
        self.push(Statement::Store { element: subword.word, value });
    }
}

/// The location of a subword element in a binding of words.
struct Subword {
    word: BufferElement,
    /// The index of the element's lowest bit in `word`.
    shift: Expression,
    bit_count: u32,
}

impl Subword {
    fn new(binding: &str, dtype: DType, offset: Expression) -> Self {
        let StorageType::Packed { bits: bit_count } = dtype.storage() else { unreachable!("{dtype} is not packed") };
        let elements_per_word = 32 / bit_count;
        let word = BufferElement::new(binding, offset.clone() >> elements_per_word.ilog2());
        Self { word, shift: (offset.convert_to(DType::U32) & (elements_per_word - 1)) * bit_count, bit_count }
    }

    fn get_mask(&self) -> Expression {
        Expression::Mask((1 << self.bit_count) - 1)
    }

    /// The element in the low bits, with the word's later elements above it.
    fn load_shifted(self) -> Expression {
        self.word.load() >> self.shift
    }

    fn load_masked(self) -> Expression {
        let mask = self.get_mask();
        self.load_shifted() & mask
    }

    /// The statement that stores `value` and preserves the rest of the word. If `may_collide`, another thread may store
    /// the same element.
    fn store(self, value: Expression, may_collide: bool) -> Statement {
        let field_mask = self.get_mask() << self.shift.clone();
        let field = (value.convert_to(DType::U32) & self.get_mask()) << self.shift;
        let old_word = Expression::AtomicLoad(Box::new(self.word.clone()));
        if !may_collide {
            // No other thread changes these bits, so one atomic can flip those that differ.
            let value = (old_word & field_mask) ^ field;
            return Statement::Atomic { operator: AtomicOperator::Xor, element: self.word, value };
        }
        // Here two threads that each loaded and then flipped would mix their values.
        let new_word = (Expression::from_name("old_word") & Expression::BitwiseNot(Box::new(field_mask))) | field;
        let condition = Expression::CompareExchange(Box::new(self.word), Box::new(["old_word".into(), new_word]));
        Statement::Loop(vec![
            Statement::Let { name: "old_word".into(), value: old_word },
            Statement::If { condition, body: vec![Statement::Break] },
        ])
    }
}
