//! Builds one kernel: its module, the values of its parameters, the buffers of its bindings, and its grid.

use triga_core::{Capabilities, DType, Result, ensure};

use super::ir::{Declaration, Expression, FunctionDefinition, Module, Statement, Type};
use super::{Binding, Kernel, Parameter, Patch};
use crate::ir::{Function, Size};
use crate::schedule::fusion_graph::MAX_INDEX32;
use crate::schedule::program::widen_to_word;

/// Every driver accepts this many workgroups in one dimension.
const MAX_GRID_WIDTH: u64 = 65_535;

pub struct KernelBuilder<'a> {
    pub capabilities: &'a Capabilities,
    module: Module,
    immediate_size: usize,
    parameters: Vec<Parameter>,
    patches: Vec<Patch>,
    bindings: Vec<Binding>,
}

impl<'a> KernelBuilder<'a> {
    /// A kernel in which no index or size exceeds the largest of `index_bounds`.
    pub fn new(capabilities: &'a Capabilities, workgroup_size: u64, index_bounds: &[Size]) -> Result<Self> {
        let is_index64 = index_bounds.iter().any(|&bound| bound > MAX_INDEX32);
        ensure!(
            !is_index64 || capabilities.int64,
            Limit,
            "{} elements are over the limit of {MAX_INDEX32} on a device without 64-bit integers; work in parts",
            index_bounds.iter().map(|bound| bound.peek()).max().unwrap_or(0)
        );
        let module = Module { is_index64, workgroup_size, parameters: Vec::new(), declarations: Vec::new() };
        let (immediate_size, parameters, patches, bindings) = Default::default();
        Ok(Self { capabilities, module, immediate_size, parameters, patches, bindings })
    }

    pub fn is_index64(&self) -> bool {
        self.module.is_index64
    }

    /// Adds `declaration` unless the module has an equal one. Returns whether it was added.
    pub fn declare(&mut self, declaration: Declaration) -> bool {
        let is_new = !self.module.declarations.contains(&declaration);
        if is_new {
            self.module.declarations.push(declaration);
        }
        is_new
    }

    pub fn declare_template(&mut self, text: impl Into<String>) {
        self.declare(Declaration::Template(text.into()));
    }

    pub fn declare_function(&mut self, function: FunctionDefinition) {
        self.declare(Declaration::Function(function));
    }

    pub fn declare_alias(&mut self, name: impl Into<String>, target: Type) {
        self.declare(Declaration::Alias { name: name.into(), target });
    }

    pub fn declare_constant(&mut self, name: &'static str, value: u64) {
        self.declare(Declaration::Constant { name, value: value as u32 });
    }

    pub fn declare_binding(&mut self, name: &str, element: Type, is_writable: bool, binding: Binding) {
        self.bindings.push(binding);
        self.declare(Declaration::Binding { name: name.into(), element, is_writable });
    }

    /// Declares the function `name`, which applies the binary `function` to two elements of `dtype`.
    pub fn declare_combiner(&mut self, name: &str, function: &Function, dtype: DType) {
        let result = self.apply_function(function, dtype, dtype, vec!["a".into(), "b".into()]);
        let arguments = ["a", "b"].map(|name| (name, Type::Element(dtype)));
        let body = vec![Statement::Return(Some(result))];
        self.declare_function(FunctionDefinition::new(name, &arguments, Some(Type::Element(dtype)), body));
    }

    /// An [`Expression::Apply`]. A custom `function` is declared.
    pub fn apply_function(
        &mut self,
        function: &Function,
        operand: DType,
        result: DType,
        arguments: Vec<String>,
    ) -> Expression {
        if let Function::Custom(custom) = function {
            self.declare(Declaration::Custom(custom.clone()));
        }
        Expression::Apply { function: function.clone(), operand, result, arguments }
    }

    /// Adds an immediate of `width` bytes and returns its offset, unless `name` exists. A name has only one value.
    fn allocate_immediate(&mut self, name: &str, member_type: Type, width: usize) -> Option<usize> {
        if self.module.parameters.iter().any(|parameter| parameter.0 == name) {
            return None;
        }
        self.module.parameters.push((name.into(), member_type));
        let offset = self.immediate_size.next_multiple_of(width);
        self.immediate_size = offset + width;
        Some(offset)
    }

    fn add_parameter(&mut self, name: &str, member_type: Type, width: usize, value: Size) -> Expression {
        if let Some(offset) = self.allocate_immediate(name, member_type, width) {
            self.parameters.push(Parameter { offset, width, value });
        }
        Expression::Parameter(name.into())
    }

    pub fn add_u32_parameter(&mut self, name: &str, value: impl Into<Size>) -> Expression {
        self.add_parameter(name, Type::U32, 4, value.into())
    }

    /// Index arithmetic wraps, so `value` may be negative.
    pub fn add_index_parameter(&mut self, name: &str, value: Size) -> Expression {
        self.add_parameter(name, Type::Index, if self.is_index64() { 8 } else { 4 }, value)
    }

    /// The order's constant with index `constant`, which is patched into the immediates at each launch.
    pub fn add_constant_parameter(&mut self, name: &str, constant: usize, dtype: DType) -> Expression {
        if let Some(offset) = self.allocate_immediate(name, Type::for_storage(dtype), widen_to_word(dtype).size()) {
            self.patches.push(Patch { offset, constant });
        }
        let parameter = Expression::Parameter(name.into());
        if dtype == DType::Bool { parameter.not_equal_to(0u32) } else { parameter }
    }

    /// `dividend / divisor`, with parameters that are named after `name`. A division takes about twenty instructions,
    /// so a multiplication and a shift replace it where possible.
    pub fn divide_index(&mut self, dividend: Expression, name: &str, divisor: Size) -> Expression {
        if self.is_index64() || !self.capabilities.int64 {
            return dividend / self.add_index_parameter(name, divisor);
        }
        // Exact for dividends below 2^31 (Granlund and Montgomery, 1994). The logarithm is rounded up.
        let shift = (divisor * 2 - 1).ilog2() + 31;
        let reciprocal = self.add_u32_parameter(&format!("{name}_reciprocal"), (Size::ONE << shift).div_ceil(divisor));
        let product = dividend.convert_to(DType::U64) * reciprocal.convert_to(DType::U64);
        (product >> self.add_u32_parameter(&format!("{name}_shift"), shift)).convert_to(DType::U32)
    }

    /// The launch of at least `workgroup_count` workgroups. Any further ones must have no effect.
    pub fn finish(self, name: String, workgroup_count: Size, bytes: Size) -> Result<Kernel> {
        let grid_height = workgroup_count.div_ceil(MAX_GRID_WIDTH);
        ensure!(
            grid_height <= u32::MAX,
            Limit,
            "{name} needs {workgroup_count:?} workgroups, more than can be launched"
        );
        if cfg!(debug_assertions)
            && let Err(error) = self.module.verify()
        {
            panic!("the IR of kernel `{name}` is invalid: {error}");
        }
        let source = self.module.write_wgsl(self.capabilities.f64);
        let workgroups = [workgroup_count.div_ceil(grid_height), grid_height, Size::ONE];
        let Self { bindings, immediate_size, parameters, patches, .. } = self;
        Ok(Kernel { name, source, bindings, immediate_size, parameters, patches, workgroups, bytes })
    }
}
