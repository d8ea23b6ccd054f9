//! A kernel's computation of one element, as SSA instructions with common subexpressions shared.

use std::iter::repeat_n;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use triga_core::{DType, Kind};

use super::index::{AffineIndex, Position};
use super::reduction_shape::ReductionShape;
use crate::ir::{Atomic, Function, Op, Size};

/// An instruction's index in its program. Operands precede their users.
pub type InstructionId = usize;

/// A set of a program's axes, one bit each.
pub type AxisSet = u64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Instruction {
    /// The thread's coordinate along one of the program's axes.
    Axis(usize),
    /// The index of the part of its row that the workgroup reduces.
    Part,
    Sum(AffineIndex),
    /// `dividend / divisor`, where `dividend` is below `bound`.
    Quotient {
        dividend: InstructionId,
        divisor: Size,
        bound: Size,
    },
    /// `index % extent`, where `index` is below twice `extent`.
    Modulo {
        index: InstructionId,
        extent: Size,
    },
    /// `index` if it is in `0..extent`, and otherwise an unspecified index in that range.
    Clamp {
        index: InstructionId,
        extent: Size,
    },
    /// `element` as an index in `0..extent`. One out of range gives 0, and is reported in `slot` of the index log.
    Check {
        element: InstructionId,
        extent: Size,
        axis: usize,
        slot: InstructionId,
    },
    /// `value`, with a dependency that keeps `dependency` live: a check must run even if its index is unused.
    After {
        value: InstructionId,
        dependency: InstructionId,
    },
    /// `index < end`.
    LessThan {
        index: InstructionId,
        end: Size,
    },
    /// An index, converted to an element.
    IndexToValue(InstructionId),
    /// A constant of the topological order, by index.
    Constant(usize),
    /// An element of one of the program's sources.
    Load {
        source: usize,
        offset: InstructionId,
    },
    Apply {
        function: Function,
        arguments: SmallVec<InstructionId, 3>,
    },
    /// The reduction of `value` over the items of the row.
    Reduce {
        function: Function,
        identity: InstructionId,
        value: InstructionId,
    },
    /// The inclusive scan of `value` over the items of the row. It restarts at each item where `head` is true.
    Scan {
        function: Function,
        identity: InstructionId,
        value: InstructionId,
        head: Option<InstructionId>,
    },
}

impl Instruction {
    pub fn operands(&self) -> SmallVec<InstructionId, 3> {
        match *self {
            Self::Axis(_) | Self::Part | Self::Constant(_) => SmallVec::new(),
            Self::Sum(ref index) => index.terms.iter().map(|term| term.0).collect(),
            Self::Quotient { dividend: index, .. }
            | Self::Modulo { index, .. }
            | Self::Clamp { index, .. }
            | Self::LessThan { index, .. }
            | Self::IndexToValue(index)
            | Self::Load { offset: index, .. } => [index].into(),
            Self::Check { element, slot, .. } => [element, slot].into(),
            Self::After { value, dependency } => [value, dependency].into(),
            Self::Apply { ref arguments, .. } => arguments.clone(),
            Self::Reduce { identity, value, .. } => [identity, value].into(),
            Self::Scan { identity, value, head, .. } => [identity, value].into_iter().chain(head).collect(),
        }
    }

    pub fn is_reduction_or_scan(&self) -> bool {
        matches!(self, Self::Reduce { .. } | Self::Scan { .. })
    }
}

/// An instruction, with what is known about its value.
pub struct InstructionData {
    pub instruction: Instruction,
    /// `None` for an index.
    pub dtype: Option<DType>,
    /// The axes that it varies along.
    pub axes: AxisSet,
    /// Inclusive bounds on an index, which need not be tight.
    bounds: (Size, Size),
}

#[derive(Clone, Copy)]
pub struct Axis {
    pub id: InstructionId,
    /// 1 after the axis has been merged into an inner one.
    pub extent: Size,
}

/// An element that the kernel stores.
pub struct Output {
    /// The node whose buffer it is stored in.
    pub node: usize,
    pub offset: InstructionId,
    pub value: InstructionId,
    /// Whether the kernel writes all of that buffer, in the order of the program's axes.
    pub covers_buffer: bool,
    /// If present, the element is stored only where this is true.
    pub condition: Option<InstructionId>,
    /// If present, the element is combined with the one in memory.
    pub atomic: Option<Atomic>,
}

impl Output {
    pub fn operands(&self) -> impl Iterator<Item = InstructionId> + use<> {
        [self.offset, self.value].into_iter().chain(self.condition)
    }
}

/// The operation that a kernel applies to the items of a row.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum KernelKind {
    #[default]
    Map,
    Reduce(ReductionShape),
    /// Reduces each part of each row.
    Partial(ReductionShape),
    Scan(ReductionShape),
}

/// A kernel's work at one point of its domain. Reductions and scans run along the item axes; the others index the rows.
#[derive(Default)]
pub struct Program {
    pub instructions: Vec<InstructionData>,
    pub axes: Vec<Axis>,
    pub item_axes: AxisSet,
    pub kind: KernelKind,
    /// The materialized nodes that it reads.
    pub sources: Vec<usize>,
    pub outputs: Vec<Output>,
    /// The nodes that it computes, consumers first.
    pub nodes: Vec<usize>,
    /// An upper bound on the bytes of immediates that the instructions take, with 32-bit indices.
    pub immediate_size: usize,
    reduction_count: usize,
    ids: FxHashMap<(Instruction, Option<DType>), InstructionId>,
}

impl Program {
    /// Adds an instruction whose value is an element.
    pub fn push_element(&mut self, instruction: Instruction, dtype: DType) -> InstructionId {
        self.push(instruction, Some(dtype), (Size::ZERO, Size::ZERO))
    }

    /// Adds an instruction whose value is an index below `extent`.
    pub fn push_index(&mut self, instruction: Instruction, extent: Size) -> AffineIndex {
        if !matches!(instruction, Instruction::Check { .. }) && extent <= 1 {
            return AffineIndex::default();
        }
        AffineIndex::from_instruction(self.push(instruction, None, (Size::ZERO, extent - 1)))
    }

    /// Adds the instruction whose value is `index`.
    pub fn push_sum(&mut self, index: &AffineIndex) -> InstructionId {
        self.push(Instruction::Sum(index.clone()), None, self.get_bounds(index))
    }

    /// Adds axes with the extents of `shape` to the domain, and returns the position that iterates over them.
    pub fn add_loop_axes(&mut self, shape: &[Size]) -> Position {
        let mut position = Position::new();
        for &extent in shape {
            let index = self.push_index(Instruction::Axis(self.axes.len()), extent);
            if let Some(&(id, _)) = index.terms.first() {
                self.axes.push(Axis { id, extent });
            }
            position.push(index);
        }
        position
    }

    fn push(&mut self, instruction: Instruction, dtype: Option<DType>, bounds: (Size, Size)) -> InstructionId {
        let key = (instruction, dtype);
        if let Some(&id) = self.ids.get(&key) {
            return id;
        }
        let instruction = key.0.clone();
        let operand_axes =
            instruction.operands().iter().fold(0, |axes, &operand| axes | self.instructions[operand].axes);
        let axes = match instruction {
            Instruction::Axis(axis) => 1 << axis,
            Instruction::Reduce { .. } => operand_axes & !self.item_axes,
            Instruction::Scan { .. } => operand_axes | self.item_axes,
            _ => operand_axes,
        };
        self.immediate_size += match &instruction {
            Instruction::Sum(index) => 4 * (index.terms.len() + 1),
            Instruction::Constant(_) => match dtype.map_or(4, |dtype| widen_to_word(dtype).size()) {
                4 => 4,
                // Alignment can add almost as many bytes of padding.
                size => 2 * size,
            },
            Instruction::Axis(_) | Instruction::Quotient { .. } => 12,
            Instruction::Modulo { .. } | Instruction::Clamp { .. } => 4,
            Instruction::Check { .. } | Instruction::LessThan { .. } => 4,
            _ => 0,
        };
        self.reduction_count += usize::from(instruction.is_reduction_or_scan());
        let id = self.instructions.len();
        self.instructions.push(InstructionData { instruction, dtype, axes, bounds });
        self.ids.insert(key, id);
        id
    }

    /// Inclusive bounds on `index`, which need not be tight.
    pub fn get_bounds(&self, index: &AffineIndex) -> (Size, Size) {
        let (mut min, mut max) = (index.constant, index.constant);
        for &(id, coefficient) in &index.terms {
            let bounds = self.instructions[id].bounds;
            let (first, last) = (bounds.0 * coefficient, bounds.1 * coefficient);
            (min, max) = (min + first.min(last), max + first.max(last));
        }
        (min, max)
    }

    /// The axes that `index` varies along.
    pub fn get_axes(&self, index: &AffineIndex) -> AxisSet {
        index.terms.iter().fold(0, |axes, &(id, _)| axes | self.instructions[id].axes)
    }

    pub fn all_axes(&self) -> AxisSet {
        (1 << self.axes.len()) - 1
    }

    /// The axes in `set` that have not been merged, outermost first.
    pub fn iter_axes(&self, set: AxisSet) -> impl DoubleEndedIterator<Item = Axis> {
        let axes = self.axes.iter().enumerate().filter(move |(index, axis)| set >> index & 1 == 1 && axis.extent > 1);
        axes.map(|(_, axis)| *axis)
    }

    /// The product of the extents of the axes in `set`.
    pub fn count_points(&self, set: AxisSet) -> Size {
        self.iter_axes(set).map(|axis| axis.extent).product()
    }

    /// The position in `shape` that has the row-major index `linear_index`.
    pub fn unravel(&mut self, mut linear_index: AffineIndex, shape: &[Size]) -> Position {
        let mut position: Position = repeat_n(AffineIndex::default(), shape.len()).collect();
        let Some(outermost) = shape.iter().position(|&extent| extent > 1) else { return position };
        for axis in (outermost + 1..shape.len()).rev().filter(|&axis| shape[axis] > 1) {
            let divisor = shape[axis];
            let (mut quotient, remainder) = linear_index.split_by_divisor(divisor);
            let (min, max) = self.get_bounds(&remainder);
            if min < 0 || max >= divisor {
                let outer_len: Size = shape[..axis].iter().copied().product();
                let (dividend, bound) = (self.push_sum(&linear_index), outer_len * divisor);
                quotient = self.push_index(Instruction::Quotient { dividend, divisor, bound }, outer_len);
            }
            position[axis] = linear_index;
            position[axis].add_scaled(&quotient, -divisor);
            linear_index = quotient;
        }
        position[outermost] = linear_index;
        position
    }

    /// For each instruction, whether `roots` depend on it. The search skips the operands of those that are `is_leaf`.
    pub fn find_dependencies(
        &self,
        roots: impl IntoIterator<Item = InstructionId>,
        is_leaf: impl Fn(InstructionId) -> bool,
    ) -> Vec<bool> {
        let mut is_needed = vec![false; self.instructions.len()];
        for root in roots {
            is_needed[root] = true;
        }
        for id in (0..self.instructions.len()).rev() {
            if is_needed[id] && !is_leaf(id) {
                for operand in self.instructions[id].instruction.operands() {
                    is_needed[operand] = true;
                }
            }
        }
        is_needed
    }

    /// The instructions that the outputs depend on.
    pub fn iter_live(&self) -> impl Iterator<Item = (InstructionId, &InstructionData)> {
        let is_live = self.find_dependencies(self.outputs.iter().flat_map(Output::operands), |_| false);
        self.instructions.iter().enumerate().filter(move |(id, _)| is_live[*id])
    }

    /// Whether instruction `id` is a sum of floats, whose error grows with the number of sequential additions.
    pub fn is_float_sum(&self, id: InstructionId) -> bool {
        let data = &self.instructions[id];
        matches!(data.instruction, Instruction::Reduce { function: Function::Op(Op::Add), .. })
            && data.dtype.is_some_and(|dtype| dtype.kind() >= Kind::Real)
    }

    /// Groups the reductions into passes over the row. Each pass depends only on earlier ones.
    pub fn group_passes(&self) -> Vec<Vec<InstructionId>> {
        let mut passes: Vec<Vec<InstructionId>> = Vec::new();
        // For each instruction, the number of passes that must complete before its value is available.
        let mut depths = vec![0; self.instructions.len()];
        for (id, data) in self.iter_live() {
            depths[id] = data.instruction.operands().iter().map(|&operand| depths[operand]).max().unwrap_or(0);
            if data.instruction.is_reduction_or_scan() {
                passes.resize(passes.len().max(depths[id] + 1), Vec::new());
                passes[depths[id]].push(id);
                depths[id] += 1;
            }
        }
        passes
    }

    /// Whether the items of a row are needed again after a reduction.
    pub fn rereads_items(&self) -> bool {
        let mut depends_on_reduction = vec![false; self.instructions.len()];
        let varies_by_item = |id: InstructionId| self.instructions[id].axes & self.item_axes != 0;
        for (id, data) in self.iter_live() {
            let uses_reduction = data.instruction.operands().iter().any(|&operand| depends_on_reduction[operand]);
            if uses_reduction && (varies_by_item(id) || data.instruction.is_reduction_or_scan()) {
                return true;
            }
            depends_on_reduction[id] = uses_reduction || data.instruction.is_reduction_or_scan();
        }
        self.outputs.iter().flat_map(Output::operands).any(varies_by_item)
    }

    /// Its size in instructions, including the code that combines the accumulators of a thread group.
    pub fn instruction_cost(&self) -> usize {
        self.instructions.len() + 32 * self.reduction_count.saturating_sub(2)
    }

    /// The bytes of workgroup memory for each thread. Reductions of one compute type share an array.
    pub fn count_workgroup_bytes(&self) -> u64 {
        let mut sizes_by_type = FxHashMap::default();
        for data in self.instructions.iter().filter(|data| data.instruction.is_reduction_or_scan()) {
            sizes_by_type.extend(data.dtype.map(|dtype| (dtype.compute(), widen_to_word(dtype).size() as u64)));
        }
        sizes_by_type.values().sum()
    }

    /// The number of instructions that load from `self.sources[source_index]`.
    pub fn count_loads(&self, source_index: usize) -> u64 {
        let instructions = self.instructions.iter().map(|data| &data.instruction);
        instructions.filter(|load| matches!(load, Instruction::Load { source, .. } if *source == source_index)).count()
            as u64
    }

    /// The index that the [`Instruction::Sum`] at `id` computes.
    pub fn get_sum(&self, id: InstructionId) -> &AffineIndex {
        match &self.instructions[id].instruction {
            Instruction::Sum(index) => index,
            other => unreachable!("instruction {id} is {other:?}, expected a sum"),
        }
    }

    /// The nodes whose buffers it reads or writes.
    pub fn iter_buffer_nodes(&self) -> impl Iterator<Item = usize> {
        self.sources.iter().copied().chain(self.outputs.iter().map(|output| output.node))
    }

    /// Whether it gathers or scatters.
    pub fn checks_indices(&self) -> bool {
        self.instructions.iter().any(|data| matches!(data.instruction, Instruction::Check { .. }))
    }

    /// The offset of each live load.
    pub fn iter_load_indices(&self) -> impl Iterator<Item = &AffineIndex> {
        self.iter_live().filter_map(|(_, data)| match data.instruction {
            Instruction::Load { offset, .. } => Some(self.get_sum(offset)),
            _ => None,
        })
    }

    /// Reorders the item axes of a reduction by decreasing stride in memory, unless it also stores the items.
    pub fn sort_item_axes(&mut self) {
        if !matches!(self.kind, KernelKind::Reduce(_) | KernelKind::Partial(_)) || self.rereads_items() {
            return;
        }
        let mut item_axes: SmallVec<Axis, 4> = self.iter_axes(self.item_axes).collect();
        let varies_along_all = |index: &&AffineIndex| item_axes.iter().all(|axis| index.get_coefficient(axis.id) != 0);
        let Some(load_index) = self.iter_load_indices().find(varies_along_all) else { return };
        sort_descending(&mut item_axes, |axis| load_index.get_coefficient(axis.id).abs());
        let slots = (0..self.axes.len()).filter(|index| self.item_axes >> index & 1 == 1);
        for (slot, axis) in slots.zip(item_axes) {
            self.axes[slot] = axis;
        }
    }

    /// Merges adjacent axes if in every index the outer stride is the inner stride times the inner extent.
    pub fn merge_axes(&mut self) {
        let sums: Vec<InstructionId> = self
            .iter_live()
            .filter(|(_, data)| matches!(data.instruction, Instruction::Sum(_)))
            .map(|(id, _)| id)
            .collect();
        for set in [self.item_axes, !self.item_axes] {
            let mut axis_indices = (0..self.axes.len()).rev().filter(|index| set >> index & 1 == 1);
            let Some(mut inner_index) = axis_indices.next() else { continue };
            for outer_index in axis_indices {
                let (outer, inner) = (self.axes[outer_index], self.axes[inner_index]);
                let is_contiguous = |index: &AffineIndex| {
                    index.get_coefficient(inner.id) * inner.extent == index.get_coefficient(outer.id)
                };
                if !sums.iter().all(|&sum| is_contiguous(self.get_sum(sum))) {
                    inner_index = outer_index;
                    continue;
                }
                self.axes[outer_index].extent = Size::ONE;
                self.axes[inner_index].extent = outer.extent * inner.extent;
                for &sum in &sums {
                    if let Instruction::Sum(index) = &mut self.instructions[sum].instruction {
                        index.terms.retain(|term| term.0 != outer.id);
                    }
                }
            }
        }
    }
}

/// The type that holds one element of `dtype` in immediates and workgroup memory: its compute type, or `u32` for a
/// `bool`.
pub fn widen_to_word(dtype: DType) -> DType {
    match dtype.compute() {
        DType::Bool => DType::U32,
        compute_dtype => compute_dtype,
    }
}

/// A stable insertion sort, whose comparisons add one guard each.
pub fn sort_descending<T>(items: &mut [T], get_key: impl Fn(&T) -> Size) {
    for mut index in 1..items.len() {
        while index > 0 && get_key(&items[index]) > get_key(&items[index - 1]) {
            items.swap(index, index - 1);
            index -= 1;
        }
    }
}
