//! The kernel itself: its parameters, the shader's variables, and the built-in inputs.

use naga::proc::TypeResolution;
use naga::{
    AddressSpace, Barrier, Binding, BuiltIn, Expression, GlobalVariable, Handle, Scalar, Type, TypeInner, VectorSize,
};
use triga_core::Result;

use super::Writer;
use crate::abi::Field;
use crate::constant::format_zero_initializer;
use crate::types::format_braces;

impl Writer<'_, '_> {
    /// Returns the definitions of the parameter block and the kernel.
    pub fn write_kernel(mut self, name: &str) -> Result<String> {
        self.write_kernel_definition(name).map_err(|error| self.program.add_source_location(error, self.span))
    }

    fn write_kernel_definition(&mut self, name: &str) -> Result<String> {
        let shader = self.program.shader;
        // Given these ranges, the compiler drops most bounds checks on workgroup memory.
        for (axis, extent) in shader.workgroup_size.into_iter().enumerate().filter(|&(_, extent)| extent > 1) {
            line!(self, "wgsl_assume({} < {extent}u);", self.local_id(axis));
        }
        let mut parameters = self.declare_bindings()?;
        let immediates = self.declare_globals()?;
        self.write_inputs_and_body()?;
        let mut block = String::new();
        if self.program.abi.block_size() > 0 {
            block = self.program.abi.format_declaration(immediates.as_deref());
            parameters.push("const Block block".into());
        }
        let start = (self.program.syntax.kernel)(shader.workgroup_size);
        let parameters: Vec<_> = parameters.iter().map(|parameter| format!("\n    {parameter}")).collect();
        Ok(format!("\n{block}\n{start} {name}({}\n) {{\n{}}}\n", parameters.join(","), self.body))
    }

    /// Declares the buffers, and returns their parameters.
    fn declare_bindings(&mut self) -> Result<Vec<String>> {
        let (shader, syntax) = (self.program.shader, self.program.syntax);
        // `restrict` would let the compiler keep a value across a barrier, so a buffer that is written gets it only
        // where no invocation can expect to see another's writes.
        let synchronizes = self.program.entry_summary.synchronizes;
        let mut parameters = Vec::new();
        for (binding, &triga_core::shader::Binding { variable, writable, .. }) in shader.bindings.iter().enumerate() {
            let global = &self.module.global_variables[variable];
            let (ty, name) = (self.declare_global_type(variable)?, self.program.format_global_name(variable));
            let shared = !global.memory_decorations.is_empty() || (writable && synchronizes);
            let restrict = if shared { String::new() } else { format!(" {}", syntax.restrict) };
            if syntax.adds_offsets {
                parameters
                    .push(format!("{}char*{restrict} buffer{binding}", self.program.format_qualifiers(global.space)));
                let offset = self.program.abi.read_field(Field::Offset { binding });
                line!(self, "{ty} {name} = ({ty})(buffer{binding} + {offset});");
            } else {
                parameters.push(format!("{ty}{restrict} {name}"));
            }
            let array = self.program.types.find_runtime_array(global.ty);
            if let Some((start, stride)) = array.filter(|_| self.program.variables_with_length.contains(&variable)) {
                let length = self.program.abi.read_field(Field::Length { binding, start, stride });
                line!(self, "u64 {} = {length};", self.program.format_length_name(variable));
            }
        }
        Ok(parameters)
    }

    /// Declares the other variables, and returns the C type of the immediates.
    ///
    /// Each is declared as a one-element array or a pointer, so that its name has the same type here as in callees.
    fn declare_globals(&mut self) -> Result<Option<String>> {
        let module = self.module;
        let mut immediates = None;
        for (handle, global) in module.global_variables.iter() {
            let is_immediate = global.space == AddressSpace::Immediate && self.program.shader.immediate_size > 0;
            if self.info[handle].is_empty() && !is_immediate {
                continue;
            }
            let parameter_type = self.declare_global_type(handle)?;
            let name = self.program.format_global_name(handle);
            match global.space {
                AddressSpace::Immediate => {
                    line!(self, "const {parameter_type} {name} = block.immediates;");
                    immediates = Some(parameter_type);
                }
                AddressSpace::WorkGroup => self.declare_workgroup_variable(&name, global.ty)?,
                AddressSpace::Private => {
                    let value = match global.init {
                        Some(init) => self.program.format_initializer(&module.global_expressions, init)?,
                        None => format_zero_initializer(&module.types[global.ty].inner),
                    };
                    let ty = self.program.types.declare_type_by_handle(global.ty)?;
                    line!(self, "{ty} {name}[1] = {{{value}}};");
                }
                _ => {}
            }
        }
        Ok(immediates)
    }

    /// Declares a variable in workgroup memory. In a checked kernel the invocations zero it together, 16 bytes each.
    fn declare_workgroup_variable(&mut self, name: &str, ty: Handle<Type>) -> Result<()> {
        let (syntax, ty) = (self.program.syntax, self.program.types.declare_type_by_handle(ty)?);
        if !self.program.shader.checked {
            line!(self, "{} {ty} {name}[1];", syntax.workgroup_variable);
            return Ok(());
        }
        let quad =
            self.program.types.declare_type(&TypeResolution::Value(Scalar::U32.to_inner_vector(VectorSize::Quad)))?;
        let (count, index) = (format!("(sizeof({ty}) + 15) / 16"), format!("i + {}", self.format_local_index()));
        line!(self, "{} union {{ {ty} value; {quad} quads[{count}]; }} storage_{name};", syntax.workgroup_variable);
        line!(self, "{}{ty}* {name} = &storage_{name}.value;", syntax.workgroup_pointer);
        self.open_block(&format!("for (u32 i = 0; i < {count}; i += {}u)", self.invocation_count()));
        line!(self, "{quad} zero = {{}};");
        line!(self, "if ({index} < {count}) storage_{name}.quads[{index}] = zero;");
        self.close_block();
        Ok(())
    }

    fn write_inputs_and_body(&mut self) -> Result<()> {
        let function = self.function;
        for (position, argument) in function.arguments.iter().enumerate() {
            let is_argument =
                |(_, expression): &(_, &Expression)| **expression == Expression::FunctionArgument(position as u32);
            if let Some((handle, _)) = function.expressions.iter().find(is_argument) {
                self.span = function.expressions.get_span(handle);
            }
            let value = self.format_input(argument.ty, &argument.binding)?;
            let ty = self.program.types.declare_type_by_handle(argument.ty)?;
            line!(self, "{ty} {} = {value};", self.format_argument_name(position));
        }
        if let Some(size) = self.program.syntax.subgroup_size.filter(|_| self.divergence.is_some()) {
            // Only the last subgroup can be partial.
            match (self.invocation_count() / size * size, self.invocation_count() % size) {
                (_, 0) => self.write_line("u32 lanes = ~0u;"),
                (full_count, remainder) => {
                    line!(
                        self,
                        "u32 lanes = {} < {full_count}u ? ~0u : {:#x}u;",
                        self.format_local_index(),
                        (1u32 << remainder) - 1
                    )
                }
            }
        }
        let is_shared =
            |handle: Handle<GlobalVariable>| self.module.global_variables[handle].space == AddressSpace::WorkGroup;
        if self.program.shader.checked && self.program.iter_used_globals(self.info).any(is_shared) {
            self.write_barrier(Barrier::WORK_GROUP, "lanes")?;
        }
        self.write_variables_and_body(self.program.needs_predication(&self.program.entry_summary).then_some("true"))
    }

    fn format_input(&mut self, ty: Handle<Type>, binding: &Option<Binding>) -> Result<String> {
        match (binding, &self.module.types[ty].inner) {
            (Some(Binding::BuiltIn(builtin)), _) => self.format_builtin_input(*builtin),
            (_, inner @ TypeInner::Struct { members, .. }) => {
                let values = members
                    .iter()
                    .map(|member| self.format_input(member.ty, &member.binding))
                    .collect::<Result<_>>()?;
                self.program.format_aggregate(inner, values)
            }
            _ => Err(self.create_unsupported_error("inputs other than built-in values")),
        }
    }

    fn format_builtin_input(&mut self, builtin: BuiltIn) -> Result<String> {
        let size = self.program.shader.workgroup_size;
        let axes = [0, 1, 2];
        Ok(match builtin {
            BuiltIn::LocalInvocationId => format_braces(axes.map(|axis| self.local_id(axis).into())),
            BuiltIn::LocalInvocationIndex => self.format_local_index(),
            BuiltIn::WorkGroupId => format_braces(axes.map(|axis| self.format_workgroup_id(axis))),
            BuiltIn::GlobalInvocationId => format_braces(axes.map(|axis| {
                format!("({}) * {}u + {}", self.format_workgroup_id(axis), size[axis], self.local_id(axis))
            })),
            BuiltIn::NumWorkGroups => {
                format_braces(axes.map(|axis| self.program.abi.read_field(Field::Workgroups { axis })))
            }
            BuiltIn::WorkGroupSize => format_braces(size.map(|extent| format!("{extent}u"))),
            BuiltIn::SubgroupSize => format!("{}u", self.subgroup_size()?),
            BuiltIn::NumSubgroups => format!("{}u", self.invocation_count().div_ceil(self.subgroup_size()?)),
            BuiltIn::SubgroupId => format!("{} / {}u", self.format_local_index(), self.subgroup_size()?),
            BuiltIn::SubgroupInvocationId => format!("{} % {}u", self.format_local_index(), self.subgroup_size()?),
            _ => return Err(self.create_unsupported_error(&format!("built-in value `{builtin:?}`"))),
        })
    }

    fn invocation_count(&self) -> u32 {
        self.program.shader.workgroup_size.iter().product()
    }

    fn local_id(&self, axis: usize) -> &'static str {
        if self.program.shader.workgroup_size[axis] == 1 { "0u" } else { self.program.syntax.local_id[axis] }
    }

    fn format_local_index(&self) -> String {
        match (self.program.shader.workgroup_size, [0, 1, 2].map(|axis| self.local_id(axis))) {
            ([_, 1, 1], [x, ..]) => x.into(),
            ([width, height, _], [x, y, z]) => format!("({x} + {width}u * ({y} + {height}u * {z}))"),
        }
    }

    fn format_workgroup_id(&mut self, axis: usize) -> String {
        format!(
            "{} + {}",
            self.program.abi.read_field(Field::FirstWorkgroup { axis }),
            self.program.syntax.workgroup_id[axis]
        )
    }
}
