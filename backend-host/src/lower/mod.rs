//! Lowers naga's IR to a [`Program`].

mod allocate;
mod arithmetic;
mod builder;
mod builtin;
mod expression;
mod layout;
mod lvalue;
mod narrow;
mod statement;
mod subgroup;

use std::rc::Rc;

use naga::valid::FunctionInfo;
use naga::{AddressSpace, Binding, BuiltIn, Expression, Function, Handle, Module, Scalar, Span, Type, TypeInner};
use rustc_hash::FxHashMap;
use triga_core::shader::Shader;
use triga_core::{Capabilities, Error, ErrorKind, Result};

use self::builder::Builder;
use self::layout::Layout;
use self::lvalue::{Lvalue, Root};
use crate::ops::Opcode;
use crate::program::{Input, Instruction, Program, Reg, Space, Target};

/// The maximum number of values and instructions in a kernel after inlining.
const MAX_SIZE: usize = 1 << 22;

/// The maximum nesting depth of blocks and calls. Users' kernels are compiled on a stack that is large enough for it.
const MAX_DEPTH: usize = 4096;

/// Compiles a shader. With `keep_loads`, a load stays even if nothing uses it, so that it can be checked.
pub fn lower(shader: &Shader, capabilities: &Capabilities, keep_loads: bool) -> Result<Program> {
    let module = &shader.module;
    let mut lowering = Lowering {
        shader,
        module,
        capabilities,
        layout: Layout::new(module),
        builder: Builder::default(),
        globals: Vec::new(),
        constants: FxHashMap::default(),
        lengths: FxHashMap::default(),
        tables: FxHashMap::default(),
        loops: 0,
        depth: 0,
        steps: 0,
    };
    lowering.declare_globals()?;
    let function = &shader.entry_point().function;
    let inputs = function.arguments.iter().map(|argument| lowering.lower_input(argument.ty, argument.binding.as_ref()));
    let inputs = inputs.map(|scalars| Ok(Value::Scalars(scalars?.into()))).collect::<Result<_>>()?;
    lowering.inline_function(function, shader.info.get_entry_point(0), inputs)?;
    Ok(allocate::finish(lowering.builder, keep_loads))
}

/// The registers of a value, in memory order.
type Scalars = Rc<[Reg]>;

/// The lowered value of an expression.
#[derive(Clone)]
enum Value<'a> {
    Scalars(Scalars),
    Pointer(Lvalue<'a>),
}

struct Lowering<'a> {
    shader: &'a Shader,
    module: &'a Module,
    capabilities: &'a Capabilities,
    layout: Layout<'a>,
    builder: Builder,
    globals: Vec<Lvalue<'a>>,
    constants: FxHashMap<Handle<Expression>, Scalars>,
    /// The length of each binding's last array.
    lengths: FxHashMap<u32, Reg>,
    /// The table of each value that has been indexed. Holding the value keeps its address unique.
    tables: FxHashMap<*const Reg, (u32, Scalars)>,
    /// How many loops, and how many blocks, enclose the current statement.
    loops: usize,
    depth: usize,
    /// The work done so far, which calls multiply.
    steps: usize,
}

/// One call of a function.
struct Frame<'a> {
    function: &'a Function,
    info: &'a FunctionInfo,
    arguments: Vec<Value<'a>>,
    locals: Vec<Lvalue<'a>>,
    values: Vec<Option<Value<'a>>>,
    /// The jump target and the result variable of `return`, if the function returns early.
    end: Option<Target>,
    result: Option<Lvalue<'a>>,
    /// The jump targets of `break` and `continue`.
    break_to: Option<Target>,
    continue_to: Option<Target>,
}

impl<'a> Lowering<'a> {
    fn get_type(&self, handle: Handle<Type>) -> &'a TypeInner {
        &self.module.types[handle].inner
    }

    fn create_unsupported_error(&self, feature: &str, span: Span) -> Error {
        self.shader.error_at(ErrorKind::Unsupported, span, format!("the host backend cannot run {feature}"))
    }

    /// Counts work against the limit on a kernel's size.
    fn check_size_limit(&mut self, steps: usize, span: Span) -> Result<()> {
        self.steps += steps;
        if self.steps + self.builder.kinds.len() <= MAX_SIZE && self.depth <= MAX_DEPTH {
            return Ok(());
        }
        let message = format!(
            "the kernel is too large for the host backend: with calls inlined and private arrays unrolled, it may have \
             {MAX_SIZE} values and operations, nested {MAX_DEPTH} deep; use loops and buffers"
        );
        Err(self.shader.error_at(ErrorKind::Limit, span, message))
    }

    /// Counts the scalars of `ty` against the size limit, before they are created.
    fn check_value_size(&mut self, ty: &TypeInner, span: Span) -> Result<()> {
        self.check_size_limit(self.layout.count_scalars(ty) as usize, span)
    }

    fn emit_zero(&mut self, ty: &TypeInner, span: Span) -> Result<Scalars> {
        self.check_value_size(ty, span)?;
        Ok(self.layout.scalar_types(ty).map(|scalar| self.builder.intern_bits(scalar, 0)).collect())
    }

    fn declare_globals(&mut self) -> Result<()> {
        for (handle, global) in self.module.global_variables.iter() {
            let (ty, name) = (self.get_type(global.ty), global.name.as_deref());
            let span = self.module.global_variables.get_span(handle);
            let binding = self.shader.bindings.iter().position(|binding| binding.variable == handle);
            let lvalue = match (global.space, binding) {
                _ if matches!(ty, TypeInner::BindingArray { .. }) => {
                    Err(self.create_unsupported_error("a binding array", span))?
                }
                (_, Some(binding)) => Lvalue::new(Root::Memory(Space::Binding(binding as u32)), name),
                (AddressSpace::Immediate, _) => Lvalue::new(Root::Memory(Space::Immediates), name),
                (AddressSpace::WorkGroup, _) => {
                    let used = &mut self.builder.program.workgroup_memory;
                    let offset = *used as u32;
                    *used += (ty.size(self.module.to_ctx()) as usize).next_multiple_of(16);
                    Lvalue { offset, ..Lvalue::new(Root::Memory(Space::Workgroup), name) }
                }
                (AddressSpace::Private, _) => {
                    let initial = match global.init {
                        Some(init) => self.lower_constant(init)?,
                        None => self.emit_zero(ty, span)?,
                    };
                    self.declare_variable(ty, name, &initial)
                }
                _ => Err(self
                    .create_unsupported_error("a texture, a sampler or another resource that is not a buffer", span))?,
            };
            self.globals.push(lvalue);
        }
        Ok(())
    }

    /// Lowers an argument of the entry point.
    fn lower_input(&mut self, ty: Handle<Type>, binding: Option<&Binding>) -> Result<Vec<Reg>> {
        use BuiltIn as B;
        const AXES: [usize; 3] = [0, 1, 2];
        let size = self.shader.workgroup_size;
        Ok(match (binding, self.get_type(ty)) {
            (None, TypeInner::Struct { members, .. }) => {
                let members = members.iter().map(|member| self.lower_input(member.ty, member.binding.as_ref()));
                members.collect::<Result<Vec<_>>>()?.concat()
            }
            (Some(&Binding::BuiltIn(input)), _) => match input {
                B::WorkGroupSize => size.map(|extent| self.builder.intern_u32(extent)).into(),
                B::SubgroupSize => vec![self.builder.intern_u32(self.subgroup_size())],
                B::NumSubgroups => {
                    vec![self.builder.intern_u32(size.iter().product::<u32>().div_ceil(self.subgroup_size()))]
                }
                B::SubgroupId => vec![self.emit_subgroup_position().0],
                B::SubgroupInvocationId => vec![self.emit_subgroup_position().1],
                B::LocalInvocationIndex => vec![self.read_input(Input::LocalIndex)],
                B::LocalInvocationId => AXES.map(|axis| self.emit_local_id(axis)).into(),
                B::GlobalInvocationId => AXES.map(|axis| self.emit_global_id(axis)).into(),
                B::WorkGroupId => AXES.map(|axis| self.read_input(Input::WorkgroupId { axis })).into(),
                B::NumWorkGroups => AXES.map(|axis| self.read_input(Input::Workgroups { axis })).into(),
                _ => Err(self.create_unsupported_error(&format!("the built-in {input:?}"), Span::UNDEFINED))?,
            },
            _ => Err(self.create_unsupported_error("an input that is not a built-in", Span::UNDEFINED))?,
        })
    }

    fn read_input(&mut self, input: Input) -> Reg {
        self.builder.define(|out| Instruction::Input { out, input })
    }

    fn emit_local_id(&mut self, axis: usize) -> Reg {
        let size = self.shader.workgroup_size;
        if size[axis] == 1 {
            return self.builder.intern_u32(0);
        }
        let index = self.read_input(Input::LocalIndex);
        let quotient = self.builder.apply_constant(
            Opcode::Divide,
            Scalar::U32,
            index,
            size[..axis].iter().product::<u32>().into(),
        );
        let outermost = size[axis + 1..].iter().all(|&extent| extent == 1);
        if outermost {
            quotient
        } else {
            self.builder.apply_constant(Opcode::Remainder, Scalar::U32, quotient, size[axis].into())
        }
    }

    fn emit_global_id(&mut self, axis: usize) -> Reg {
        let (workgroup, local) = (self.read_input(Input::WorkgroupId { axis }), self.emit_local_id(axis));
        let first = self.builder.apply_constant(
            Opcode::Multiply,
            Scalar::U32,
            workgroup,
            self.shader.workgroup_size[axis].into(),
        );
        self.builder.apply_unnarrowed(Opcode::Add, Scalar::U32, &[first, local])
    }
}
