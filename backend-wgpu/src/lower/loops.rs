//! Workarounds for two bugs in lavapipe's loops.
//!
//! - A value that is computed in a loop and used after it is taken from the last iteration of *any* lane, in which the
//!   lanes that left earlier were masked off. Their loads and subgroup operations are then wrong. A `break` at the top
//!   of the loop, never taken, prevents this: every value that outlives the loop uses a masked variable.
//! - Once an invocation has used up its iterations, every loop ends after one. A short loop at the end of the kernel
//!   detects that, and writes to the texel that [`LoopMonitor`](crate::loop_monitor::LoopMonitor) reads.

use std::cell::Cell;

use naga::BinaryOperator::{Add, And, Equal, Less};
use naga::{
    AddressSpace, Block, Expression, GlobalVariable, Handle, ImageClass, ImageDimension, Module, ResourceBinding,
    Scalar, Span, Statement, StorageAccess, StorageFormat, Type, TypeInner, VectorSize,
};

use super::builder::{Builder, Value};
use super::function::Rewriter;
use crate::loop_monitor::hash_kernel_name;

/// The minimum iteration count of the loop that detects the limit.
const PROBE_ITERATIONS: u32 = 4;

/// The variables that the workarounds add to a module.
pub struct LoopVariables {
    /// Holds the driver's workgroup id, a small value that is opaque to the optimiser. The driver may inline
    /// immediates.
    opaque: Handle<GlobalVariable>,
    /// A texture, since a kernel may use every buffer binding that the device has.
    texel: Handle<GlobalVariable>,
    kernel_hash: u32,
    /// The number of `break`s added so far. Each has its own condition, so that none implies another.
    break_count: Cell<u32>,
}

impl LoopVariables {
    /// Declares the variables, with the texel in bind group `group`. Returns `None` if the module has no loop.
    pub fn declare(module: &mut Module, kernel_name: &str, group: u32) -> Option<Self> {
        let functions = module.functions.iter().map(|(_, function)| function);
        functions.chain([&module.entry_points[0].function]).find(|function| {
            naga::proc::any_statement(&function.body, &mut |statement| matches!(statement, Statement::Loop { .. }))
        })?;
        let mut declare = |inner, space, binding| {
            let ty = module.types.insert(Type { name: None, inner }, Span::UNDEFINED);
            let memory_decorations = naga::MemoryDecorations::empty();
            let variable = GlobalVariable { name: None, space, binding, ty, init: None, memory_decorations };
            module.global_variables.append(variable, Span::UNDEFINED)
        };
        let class = ImageClass::Storage { format: StorageFormat::R32Uint, access: StorageAccess::STORE };
        let image = TypeInner::Image { dim: ImageDimension::D2, arrayed: false, class };
        Some(Self {
            opaque: declare(TypeInner::Scalar(Scalar::U32), AddressSpace::Private, None),
            texel: declare(image, AddressSpace::Handle, Some(ResourceBinding { group, binding: 0 })),
            kernel_hash: hash_kernel_name(kernel_name),
            break_count: Cell::new(0),
        })
    }

    /// Emits the kernel prologue. `workgroup_id` is the driver's value, not the remapped one.
    pub fn write_prologue(&self, out: &mut Builder<'_>, workgroup_id: Value) {
        let (pointer, value) = (out.emit(Expression::GlobalVariable(self.opaque)), out.emit_member(workgroup_id, 0));
        out.push(Statement::Store { pointer, value });
    }

    /// Ends the kernel with the loop that detects the limit.
    pub fn write_epilogue(&self, out: &mut Builder<'_>) {
        let [zero, one, minimum] = [0, 1, PROBE_ITERATIONS].map(|value| out.emit_u32(value));
        // The driver would unroll a loop of known length.
        let opaque = self.load_opaque(out);
        let extra = out.emit_binary(opaque, And, one);
        let length = out.emit_binary(minimum, Add, extra);
        let ty = out.intern_numeric_type(None, Scalar::U32);
        let counter = out.declare_variable(AddressSpace::Function, ty, zero);

        let outer = out.swap_block(Block::new());
        let previous = out.load(counter);
        let value = out.emit_binary(previous, Add, one);
        out.push(Statement::Store { pointer: counter, value });
        let is_done = out.emit_binary(value, Equal, length);
        let continuing = out.swap_block(outer);
        out.push(Statement::Loop { body: Block::new(), continuing, break_if: Some(is_done) });

        let iterations = out.load(counter);
        let is_truncated = out.emit_binary(iterations, Less, minimum);
        out.emit_if(Some(is_truncated), |out| {
            let image = out.emit(Expression::GlobalVariable(self.texel));
            let coordinate = out.splat_u32(Some(VectorSize::Bi), 0);
            let value = out.splat_u32(Some(VectorSize::Quad), self.kernel_hash);
            out.push(Statement::ImageStore { image, coordinate, array_index: None, value });
        });
    }

    fn write_untaken_break(&self, out: &mut Builder<'_>) {
        let impossible_id = out.emit_u32(u32::MAX - self.break_count.replace(self.break_count.get() + 1));
        let opaque = self.load_opaque(out);
        let condition = out.emit_binary(opaque, Equal, impossible_id);
        out.emit_if(Some(condition), |out| out.push(Statement::Break));
    }

    fn load_opaque(&self, out: &mut Builder<'_>) -> Value {
        let pointer = out.emit(Expression::GlobalVariable(self.opaque));
        out.load(pointer)
    }
}

impl Rewriter<'_> {
    /// Begins the body of a loop with an untaken `break`, if the driver and the loop need one.
    pub fn guard_loop(&mut self, body: &Block, has_break_if: bool) {
        if let Some(variables) = &self.out.globals.loop_variables
            && (has_break_if || !self.is_plain_while_loop(body))
        {
            variables.write_untaken_break(&mut self.out);
        }
    }

    /// Whether the only exit is a test at the top that reads no shared memory. Every lane then repeats its last test.
    fn is_plain_while_loop(&self, body: &Block) -> bool {
        let is_lane_local = |expression| match self.source.expressions[expression] {
            Expression::Load { pointer } => matches!(
                self.get_type_inner(pointer).pointer_space(),
                Some(AddressSpace::Function | AddressSpace::Private | AddressSpace::Immediate)
            ),
            _ => true,
        };
        let is_test =
            |statement: &&Statement| matches!(statement, Statement::Emit(range) if range.clone().all(is_lane_local));
        let [Statement::If { accept, reject, .. }, rest @ ..] = &body[body.iter().take_while(is_test).count()..] else {
            return false;
        };
        matches!((&accept[..], &reject[..]), ([], [Statement::Break]) | ([Statement::Break], []))
            && !contains_exit(rest, true)
    }
}

/// Whether `statements` contain a `return`, or, if `counts_break`, a `break` that leaves them.
fn contains_exit(statements: &[Statement], counts_break: bool) -> bool {
    statements.iter().any(|statement| match statement {
        Statement::Return { .. } => true,
        Statement::Break => counts_break,
        Statement::Block(block) => contains_exit(block, counts_break),
        Statement::If { accept, reject, .. } => {
            contains_exit(accept, counts_break) || contains_exit(reject, counts_break)
        }
        Statement::Switch { cases, .. } => cases.iter().any(|case| contains_exit(&case.body, false)),
        Statement::Loop { body, .. } => contains_exit(body, false),
        _ => false,
    })
}
