//! Rejects a shader that exceeds a device's limits, at the declaration that exceeds them.

use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{AddressSpace, Block, Expression, Function, Handle, Module, Scalar, Span, Statement, Type, TypeInner};

use super::diagnostic::Diagnostic;
use super::uniformity::synchronizes_workgroup;
use super::walk;
use crate::{ErrorKind, Limits};

/// The maximum bytes of private and function variables in one invocation, and of any one value. Drivers keep them on a
/// stack, and crash if it overflows.
pub const MAX_PRIVATE_BYTES: u64 = 64 << 10;
/// The maximum size of a uniform buffer in bytes.
pub const MAX_UNIFORM_BYTES: u64 = 64 << 10;
/// The maximum nesting depth of types, and of calls.
pub const MAX_DEPTH: u64 = 64;
/// The maximum operations in a kernel with every call inlined, as drivers do. A few lines of calls can expand to
/// trillions.
pub const MAX_OPERATIONS: u64 = 1 << 20;
/// The size in bytes from which no compiler keeps a value in registers.
const SPILL_THRESHOLD: u64 = 1 << 10;

pub(super) fn check_operations(operations: u64, span: Span) -> Result<(), Diagnostic> {
    check_limit(operations, MAX_OPERATIONS, "or more operations with its calls inlined", span)
}

/// Counts the expressions and statements of `function`, excluding its callees.
pub(super) fn count_operations(function: &Function) -> u64 {
    let mut count = function.expressions.len() as u64;
    walk::visit_statements(&function.body, &mut |statement, _| {
        count += u64::from(!matches!(statement, Statement::Emit(_)))
    });
    count
}

fn check_limit(amount: u64, limit: impl Into<u64>, what: &str, span: Span) -> Result<(), Diagnostic> {
    let limit = limit.into();
    if amount <= limit {
        return Ok(());
    }
    Err(Diagnostic::new(ErrorKind::Limit, format!("the shader needs {amount} {what}, and the limit is {limit}"))
        .at(span, ""))
}

/// Checks the nesting of types, before anything recurses through them.
pub(super) fn check_types(module: &Module) -> Result<(), Diagnostic> {
    let mut depths = Vec::new();
    for (handle, ty) in module.types.iter() {
        let depth = match &ty.inner {
            TypeInner::Array { base, .. } => 1 + depths[base.index()],
            TypeInner::Struct { members, .. } => {
                1 + members.iter().map(|member| depths[member.ty.index()]).max().unwrap_or(0)
            }
            _ => 0,
        };
        check_limit(depth, MAX_DEPTH, "levels of types within types", module.types.get_span(handle))?;
        depths.push(depth);
    }
    Ok(())
}

/// Returns the shader's [`stack_size`](super::Shader::stack_size). `entry` is where the entry point is declared.
pub(super) fn check(module: &Module, info: &ModuleInfo, limits: &Limits, entry: Span) -> Result<u64, Diagnostic> {
    let extent = module.entry_points[0].workgroup_size;
    for ((length, limit), axis) in extent.into_iter().zip(limits.workgroup_size).zip(["x", "y", "z"]) {
        check_limit(length.into(), limit, &format!("invocations along a workgroup's {axis}"), entry)?;
    }
    let invocations = extent.into_iter().map(u64::from).fold(1, u64::saturating_mul);
    check_limit(invocations, limits.workgroup_invocations, "invocations in a workgroup", entry)?;

    let (mut buffers, mut shared, mut private) = (0, 0, 0);
    for (handle, global) in module.global_variables.iter() {
        let (span, size) =
            (module.global_variables.get_span(handle), get_type_size(module, &module.types[global.ty].inner));
        match global.space {
            AddressSpace::Storage { .. } => {
                buffers += 1;
                check_limit(buffers, limits.bindings, "or more storage buffers", span)?;
            }
            AddressSpace::WorkGroup => {
                let fits = size <= limits.workgroup_memory.into();
                shared += if fits { get_workgroup_layout(module, global.ty).0 } else { size }.next_multiple_of(16);
                check_limit(shared, limits.workgroup_memory, "bytes of workgroup memory", span)?;
            }
            AddressSpace::Private => {
                private += size;
                check_limit(private, MAX_PRIVATE_BYTES, "bytes of variables in each invocation", span)?;
            }
            AddressSpace::Uniform => check_limit(size, MAX_UNIFORM_BYTES, "bytes in a uniform buffer", span)?,
            AddressSpace::Immediate => check_limit(size, limits.immediate_size, "bytes of immediates", span)?,
            _ => {}
        }
    }

    let mut usage = Vec::new();
    for (function, info) in walk::iter_functions(module, info) {
        usage.push(ResourceUsage::from_function(module, function, info, &usage, private)?);
    }
    Ok(private + usage.last().map_or(0, |entry_point| entry_point.stack))
}

fn get_type_size(module: &Module, ty: &TypeInner) -> u64 {
    ty.try_size(module.to_ctx()).unwrap_or(u32::MAX).into()
}

/// A type's size and alignment in workgroup memory, where a `bool` is a word and not naga's byte.
fn get_workgroup_layout(module: &Module, ty: Handle<Type>) -> (u64, u64) {
    let inner = &module.types[ty].inner;
    let naga_size = get_type_size(module, inner);
    let width = inner.scalar().map_or(1, |scalar| if scalar == Scalar::BOOL { 4 } else { scalar.width.into() });
    match *inner {
        TypeInner::Array { base, stride, .. } => {
            let (size, alignment) = get_workgroup_layout(module, base);
            (naga_size / u64::from(stride) * size.next_multiple_of(alignment), alignment)
        }
        TypeInner::Struct { ref members, .. } => {
            let (end, alignment) = members.iter().fold((0u64, 1), |(end, max_alignment), member| {
                let (size, alignment) = get_workgroup_layout(module, member.ty);
                (end.max(member.offset.into()).next_multiple_of(alignment) + size, alignment.max(max_alignment))
            });
            (end.max(naga_size).next_multiple_of(alignment), alignment)
        }
        TypeInner::Vector { size, .. } => (size as u64 * width, (size as u64).next_power_of_two() * width),
        TypeInner::Matrix { rows, .. } => (naga_size, (rows as u64).next_power_of_two() * width),
        _ => (naga_size.max(width), naga_size.max(width)),
    }
}

fn get_spilled_size(size: u64) -> u64 {
    if size >= SPILL_THRESHOLD { size } else { 0 }
}

/// Appends to `values` those that are in scope at a barrier in `block`, and returns whether `block` has a barrier.
fn find_values_before_barriers(block: &Block, callees: &[ResourceUsage], values: &mut Vec<Handle<Expression>>) -> bool {
    let mut has_barrier = false;
    for statement in block.iter().rev() {
        if has_barrier {
            match statement {
                Statement::Emit(range) => values.extend(range.clone()),
                Statement::Call { result, .. } | Statement::Atomic { result, .. } => values.extend(result),
                _ => {}
            }
        }
        let mut search = |block| find_values_before_barriers(block, callees, values);
        has_barrier |= match statement {
            Statement::Call { function, .. } => callees[function.index()].has_barrier,
            Statement::Block(inner) => search(inner),
            Statement::If { accept: first, reject: second, .. }
            | Statement::Loop { body: first, continuing: second, .. } => search(first) | search(second),
            Statement::Switch { cases, .. } => cases.iter().filter(|case| search(&case.body)).count() > 0,
            _ => synchronizes_workgroup(statement),
        };
    }
    has_barrier
}

/// The resources that a call of a function uses.
#[derive(Default)]
struct ResourceUsage {
    /// The length of the longest call chain from the function.
    depth: u64,
    /// The maximum bytes of variables along one call chain.
    variables: u64,
    /// The operation count, with every call inlined.
    operations: u64,
    /// The bytes of variables and values that may not be in registers, with every call inlined.
    stack: u64,
    /// Whether the function reaches a barrier. A CPU then keeps even its scalars in memory, for each invocation.
    has_barrier: bool,
}

impl ResourceUsage {
    /// `private` is the size in bytes of the variables that all functions share.
    fn from_function(
        module: &Module,
        function: &Function,
        info: &FunctionInfo,
        callees: &[Self],
        private: u64,
    ) -> Result<Self, Diagnostic> {
        let size_of_value = |value: Handle<Expression>| get_type_size(module, info[value].ty.inner_with(&module.types));
        let (mut calls, mut copies, mut live_values) = (Vec::new(), Vec::new(), Vec::new());
        let has_barrier = find_values_before_barriers(&function.body, callees, &mut live_values);
        walk::visit_statements(&function.body, &mut |statement, span| match *statement {
            Statement::Call { function, .. } => calls.push((&callees[function.index()], span)),
            Statement::Store { value, .. } => copies.push((size_of_value(value), span)),
            _ => {}
        });
        let mut usage = Self { operations: count_operations(function), has_barrier, ..Self::default() };
        for (callee, span) in calls {
            usage.depth = usage.depth.max(callee.depth + 1);
            usage.variables = usage.variables.max(callee.variables);
            usage.operations += callee.operations;
            usage.stack += callee.stack;
            check_limit(usage.depth, MAX_DEPTH, "levels of calls within calls", span)?;
            check_operations(usage.operations, span)?;
        }
        for (handle, local) in function.local_variables.iter().filter(|(_, local)| local.name.is_some()) {
            let (span, size) =
                (function.local_variables.get_span(handle), get_type_size(module, &module.types[local.ty].inner));
            usage.variables += size;
            // Zeroing is done four words at a time.
            copies.push((size / 4, span));
            if usage.has_barrier || module.types[local.ty].inner.scalar().is_none() {
                usage.stack += size;
            }
            check_limit(private + usage.variables, MAX_PRIVATE_BYTES, "bytes of variables in each invocation", span)?;
        }
        for (handle, expression) in function.expressions.iter() {
            let (span, size) = (function.expressions.get_span(handle), size_of_value(handle));
            check_limit(size, MAX_PRIVATE_BYTES, "bytes in one value", span)?;
            if let Expression::Load { .. } | Expression::CallResult(_) = expression {
                usage.stack += get_spilled_size(size);
                copies.push((size, span));
            }
        }
        let named_values = live_values.into_iter().filter(|value| function.named_expressions.contains_key(value));
        usage.stack += named_values.map(size_of_value).filter(|&size| size < SPILL_THRESHOLD).sum::<u64>();
        // Drivers copy an array or a struct word by word.
        for (size, span) in copies {
            usage.operations += size.saturating_sub(16) / 4;
            check_operations(usage.operations, span)?;
        }
        Ok(usage)
    }
}
