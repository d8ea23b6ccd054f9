//! Wraps the shader's entry point so that it sees the ids of the launched grid, even if the grid was split or reshaped
//! to fit the driver's limit.

use naga::BinaryOperator::{Add, Divide, Equal, GreaterEqual, Modulo, Multiply};
use naga::{
    Binding, BuiltIn, Expression, Function, FunctionArgument, Module, Scalar, Span, Statement, TypeInner, VectorSize,
};

use super::builder::{Builder, Value};
use super::{ENTRY, Globals, HiddenParameter};

/// Makes `body` an ordinary function, and calls it from the module's entry point.
pub fn wrap_entry_point(module: &mut Module, globals: &Globals<'_>, mut body: Function, uses_subgroups: bool) {
    let entry_point = &mut module.entry_points[0];
    let size = entry_point.workgroup_size;
    // Subgroups are guaranteed to be contiguous in `local_invocation_index` only in a one-dimensional workgroup.
    let flattened = uses_subgroups && size[1] * size[2] > 1;
    let function = Function { name: Some(ENTRY.into()), ..Function::default() };
    let out = Builder { globals, types: &mut module.types, variables: &mut module.global_variables, function };
    let mut entry = EntryPointBuilder { out, size, flattened };

    let workgroup = entry.emit_workgroup_id();
    let arguments = body.arguments.iter_mut().map(|argument| entry.emit_argument(argument, workgroup)).collect();
    let function = module.functions.append(body, Span::UNDEFINED);
    if let Some(variables) = &globals.loop_variables {
        let driver_id = entry.load_driver_input(BuiltIn::WorkGroupId);
        variables.write_prologue(&mut entry.out, driver_id);
    }
    entry.out.push(Statement::Call { function, arguments, result: None });
    if let Some(variables) = &globals.loop_variables {
        variables.write_epilogue(&mut entry.out);
    }
    entry.out.push(Statement::Return { value: None });

    entry_point.name = ENTRY.into();
    entry_point.function = entry.out.function;
    if flattened {
        entry_point.workgroup_size = [size.iter().product(), 1, 1];
    }
}

struct EntryPointBuilder<'a> {
    out: Builder<'a>,
    /// The extent of a workgroup, as the shader declares it.
    size: [u32; 3],
    flattened: bool,
}

impl EntryPointBuilder<'_> {
    /// Loads the driver's value of `emit_built_in`.
    fn load_driver_input(&mut self, built_in: BuiltIn) -> Value {
        let binding = Some(Binding::BuiltIn(built_in));
        let is_vector = matches!(built_in, BuiltIn::WorkGroupId | BuiltIn::LocalInvocationId);
        let ty = self.out.intern_numeric_type(is_vector.then_some(VectorSize::Tri), Scalar::U32);
        let arguments = &mut self.out.function.arguments;
        let index = arguments.iter().position(|argument| argument.binding == binding).unwrap_or_else(|| {
            arguments.push(FunctionArgument { name: None, ty, binding });
            arguments.len() - 1
        });
        self.out.emit(Expression::FunctionArgument(index as u32))
    }

    fn compose_vec3(&mut self, components: [Value; 3]) -> Value {
        let ty = self.out.intern_numeric_type(Some(VectorSize::Tri), Scalar::U32);
        self.out.emit(Expression::Compose { ty, components: components.into() })
    }

    /// Emits the workgroup's id in the launched grid. The padding workgroups of a reshaped grid return early.
    fn emit_workgroup_id(&mut self) -> Value {
        let driver_id = self.load_driver_input(BuiltIn::WorkGroupId);
        let out = &mut self.out;
        let [x, y, z] = [0, 1, 2].map(|axis| {
            let (first, id) = (out.load_hidden(HiddenParameter::FIRST, axis), out.emit_member(driver_id, axis));
            out.emit_binary(first, Add, id)
        });
        let (row, zero) = (out.load_hidden(HiddenParameter::ROW, 0), out.emit_u32(0));
        let row_start = out.emit_binary(y, Multiply, row);
        let x = out.emit_binary(row_start, Add, x);
        let is_original_shape = out.emit_binary(row, Equal, zero);
        let y = out.select(is_original_shape, y, zero);
        let end = out.load_hidden(HiddenParameter::GRID, 0);
        let is_padding = out.emit_binary(x, GreaterEqual, end);
        out.emit_if(Some(is_padding), |out| out.push(Statement::Return { value: None }));
        self.compose_vec3([x, y, z])
    }

    fn emit_local_id(&mut self) -> Value {
        if !self.flattened {
            return self.load_driver_input(BuiltIn::LocalInvocationId);
        }
        let mut rest = self.load_driver_input(BuiltIn::LocalInvocationIndex);
        let components = self.size.map(|extent| {
            let extent = self.out.emit_u32(extent);
            let component = self.out.emit_binary(rest, Modulo, extent);
            rest = self.out.emit_binary(rest, Divide, extent);
            component
        });
        self.compose_vec3(components)
    }

    fn emit_built_in(&mut self, binding: Option<&Binding>, workgroup: Value) -> Value {
        let Some(&Binding::BuiltIn(built_in)) = binding else { unreachable!("a compute shader has no other inputs") };
        match built_in {
            BuiltIn::WorkGroupId => workgroup,
            BuiltIn::LocalInvocationId => self.emit_local_id(),
            BuiltIn::NumWorkGroups => {
                let grid = [0, 1, 2].map(|axis| self.out.load_hidden(HiddenParameter::GRID, axis));
                self.compose_vec3(grid)
            }
            BuiltIn::GlobalInvocationId => {
                let size = self.size.map(|extent| self.out.emit_u32(extent));
                let (size, local) = (self.compose_vec3(size), self.emit_local_id());
                let first = self.out.emit_binary(workgroup, Multiply, size);
                self.out.emit_binary(first, Add, local)
            }
            // lavapipe rounds down.
            BuiltIn::NumSubgroups => {
                let (last, one) = (self.out.emit_u32(self.size.iter().product::<u32>() - 1), self.out.emit_u32(1));
                let width = self.load_driver_input(BuiltIn::SubgroupSize);
                let last_subgroup = self.out.emit_binary(last, Divide, width);
                self.out.emit_binary(last_subgroup, Add, one)
            }
            other => self.load_driver_input(other),
        }
    }

    /// Emits the value for `argument` of the original entry point, and removes its binding.
    fn emit_argument(&mut self, argument: &mut FunctionArgument, workgroup: Value) -> Value {
        let TypeInner::Struct { members, .. } = self.out.types[argument.ty].inner.clone() else {
            return self.emit_built_in(argument.binding.take().as_ref(), workgroup);
        };
        let components = members.iter().map(|member| self.emit_built_in(member.binding.as_ref(), workgroup)).collect();
        self.out.emit(Expression::Compose { ty: argument.ty, components })
    }
}
