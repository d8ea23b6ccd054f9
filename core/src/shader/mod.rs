//! WGSL parsing and validation, shared by every backend.

mod aliases;
mod aliasing;
mod alignment;
mod constants;
mod diagnostic;
mod features;
mod intrinsic;
mod loops;
mod naga_workarounds;
mod pointers;
mod sizes;
mod source;
pub(crate) mod text;
mod tokens;
mod uniformity;
mod walk;

use alignment::Alignments;
pub use constants::{MAX_CONSTANT_COMPONENTS, MAX_DECLARATIONS, MAX_STRUCT_MEMBERS};
use diagnostic::{Diagnostic, SourceText};
pub use intrinsic::Intrinsic;
pub use loops::is_counted_loop;
use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::compact::{KeepUnused, compact};
use naga::valid::{ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, GlobalVariable, Handle, Module, ScalarKind, ShaderStage, Span, StorageAccess, TypeInner};
use rustc_hash::FxHashSet;
pub use sizes::{MAX_DEPTH, MAX_OPERATIONS, MAX_PRIVATE_BYTES, MAX_UNIFORM_BYTES};
use source::Expanded;
pub use source::{Constant, Source};
pub use text::{MAX_CHAIN, MAX_NESTING, MAX_SOURCE_BYTES, sanitize_fragment};

use crate::{Capabilities, Error, ErrorKind, Result, error, prelude};

/// Enough stack for naga and a backend to recurse through a shader at the limits, in a debug build. Only the pages that
/// are accessed use memory.
const COMPILER_STACK_SIZE: usize = 256 << 20;

/// One compute entry point, validated against a device, with its overrides substituted and unused items removed.
#[derive(Debug)]
pub struct Shader {
    /// The shader's name in errors and profiles.
    pub name: String,
    /// The source file's name in errors.
    pub file: String,
    /// The text that the module's spans refer to: the user's source, then the prelude.
    pub source: String,
    /// The offset of the prelude in `source`.
    pub prelude_start: usize,
    /// The module, which has exactly one entry point.
    pub module: Module,
    /// The module's validation results.
    pub info: ModuleInfo,
    /// The storage and uniform buffers that the shader uses, in the order of a launch's bindings.
    pub bindings: Vec<Binding>,
    /// The size of the `var<immediate>` in bytes, or 0.
    pub immediate_size: u32,
    /// The bytes in an invocation's private variables, its arrays and structs, and the values that are too large for
    /// registers or may outlive a barrier, with every call inlined.
    pub stack_size: u64,
    /// The extent of a workgroup.
    pub workgroup_size: [u32; 3],
    /// Whether the backend must return 0 for an out-of-range read, drop an out-of-range write, and zero workgroup
    /// memory. False only for library kernels.
    pub checked: bool,
    /// The names of the buffers, values and fields that the source declares and the entry point does not use.
    pub unused: Vec<String>,
}

/// A buffer that a shader uses.
#[derive(Debug)]
pub struct Binding {
    /// The buffer's name in the source.
    pub name: String,
    /// The buffer's variable in the module.
    pub variable: Handle<GlobalVariable>,
    /// Whether the buffer is declared `read_write`.
    pub writable: bool,
}

/// The options for parsing a shader.
struct ParseOptions<'a> {
    name: &'a str,
    file: &'a str,
    entry: &'a str,
    checked: bool,
    capabilities: &'a Capabilities,
}

impl Shader {
    /// Parses the entry point `entry` of `source`, as a checked shader.
    pub fn parse(source: &str, entry: &str, capabilities: &Capabilities) -> Result<Self> {
        Self::from_source(&source.into(), entry, capabilities)
    }

    /// As [`parse`](Self::parse), with a file name, types and constants.
    pub fn from_source(source: &Source<'_>, entry: &str, capabilities: &Capabilities) -> Result<Self> {
        let (name, file) = (&source.kernel_name(entry), source.file.unwrap_or("<wgsl>"));
        let expanded = source.expand()?;
        run_with_large_stack(name, || {
            ParseOptions { name, file, entry, checked: true, capabilities }.parse_expanded(expanded)
        })
    }

    /// Parses the entry point `main` of a library kernel, as an unchecked shader.
    pub fn library(name: &str, source: &str, capabilities: &Capabilities) -> Result<Self> {
        let expanded = Expanded { text: source.into(), user_range: 0..source.len(), overrides: Vec::new() };
        ParseOptions { name, file: "<generated>", entry: "main", checked: false, capabilities }.parse_expanded(expanded)
    }

    /// The entry point.
    pub fn entry_point(&self) -> &naga::EntryPoint {
        &self.module.entry_points[0]
    }

    /// An error that shows the file, the line and a caret at `span`.
    pub fn error_at(&self, kind: ErrorKind, span: Span, message: impl Into<String>) -> Error {
        let source_text = SourceText { file: &self.file, text: &self.source, user_range: 0..self.prelude_start - 1 };
        Diagnostic::new(kind, message).at(span, "").render(&self.name, &source_text)
    }
}

/// For libraries built on Triga: runs `compile` on a thread with a large stack, so that neither deep recursion nor a
/// panic in a compiler crashes the caller. `name` is the shader's name in errors.
pub fn run_with_large_stack<T: Send>(name: &str, compile: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    const THREAD: &str = "triga-compiler";
    if std::thread::current().name() == Some(THREAD) {
        return compile();
    }
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().name(THREAD.into()).stack_size(COMPILER_STACK_SIZE);
        let thread = builder.spawn_scoped(scope, compile);
        let thread = thread.map_err(|cause| error!(Limit, "cannot start a thread to compile `{name}` on: {cause}"))?;
        thread.join().unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            Err(error!(
                Compile,
                "cannot compile `{name}`: a compiler failed on it: {}",
                message.unwrap_or("the panic has no message")
            ))
        })
    })
}

impl ParseOptions<'_> {
    fn parse_expanded(&self, Expanded { mut text, user_range, overrides }: Expanded<'_>) -> Result<Shader> {
        text.push('\n');
        let prelude_start = text.len();
        text += &prelude::collect_definitions(&text, self.capabilities);
        match self.build_shader(&text, user_range.end, &overrides) {
            Ok(shader) => Ok(Shader { source: text, prelude_start, ..shader }),
            Err(diagnostic) => {
                Err(diagnostic.render(self.name, &SourceText { file: self.file, text: &text, user_range }))
            }
        }
    }

    fn build_shader(&self, text: &str, user_end: usize, overrides: &[(&str, f64)]) -> Result<Shader, Diagnostic> {
        let mut alignment_constants = String::new();
        if self.checked {
            let (user_text, appended) = text.split_at(user_end);
            text::check_limits(user_text)?;
            text::check_shadowed_built_ins(user_text, appended)?;
            alignment_constants = alignment::declare_constants(user_text);
        }
        let mut module = naga::front::wgsl::parse_str(&[text, &alignment_constants].concat())?;
        let alignments = Alignments::read(&module);
        sizes::check_types(&module)?;
        if self.checked {
            aliasing::check(&module)?;
        }
        naga_workarounds::fix_returns_after_infinite_loops(&mut module);
        naga_workarounds::fix_literal_lanes(&mut module);
        module.entry_points.retain(|entry| entry.stage == ShaderStage::Compute);
        aliases::merge(&mut module);
        pointers::specialize(&mut module)?;
        validate(&module)?;
        let declared = collect_argument_names(&module);
        self.select_entry_point(&mut module)?;
        compact(&mut module, KeepUnused::No);
        let mut info = validate(&module)?;
        if !module.overrides.is_empty() {
            (module, info) = apply_overrides(&module, &info, overrides)?;
        }

        features::check(&module, &info, self.capabilities)?;
        let mut pairs = text::tokenize(text).zip(text::tokenize(text).skip(1));
        let declaration = pairs.find(|((_, keyword), (_, name))| (*keyword, *name) == ("fn", self.entry));
        let entry = declaration.map_or(Span::UNDEFINED, |(_, (range, _))| range.into());
        let stack_size = sizes::check(&module, &info, &self.capabilities.limits, entry)?;
        if self.checked {
            alignments.check_nested_structs(&module)?;
            uniformity::check(&module, &info)?;
        }

        let (mut bindings, mut immediate_size) = (Vec::new(), 0);
        for (variable, global) in module.global_variables.iter() {
            let name = global.name.clone().unwrap_or_default();
            match global.space {
                AddressSpace::Storage { access } => {
                    bindings.push(Binding { name, variable, writable: access.contains(StorageAccess::STORE) })
                }
                AddressSpace::Uniform => bindings.push(Binding { name, variable, writable: false }),
                AddressSpace::Immediate => immediate_size = module.types[global.ty].inner.size(module.to_ctx()),
                _ => {}
            }
        }
        Ok(Shader {
            name: self.name.into(),
            file: self.file.into(),
            source: String::new(),
            prelude_start: 0,
            unused: declared.difference(&collect_argument_names(&module)).cloned().collect(),
            workgroup_size: module.entry_points[0].workgroup_size,
            checked: self.checked,
            module,
            info,
            bindings,
            immediate_size,
            stack_size,
        })
    }

    fn select_entry_point(&self, module: &mut Module) -> Result<(), Diagnostic> {
        if !module.entry_points.iter().any(|entry| entry.name == self.entry) {
            let known: Vec<_> = module.entry_points.iter().map(|entry| format!("`{}`", entry.name)).collect();
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            let message = format!("the shader has no `@compute` entry point called `{}`; it has {known}", self.entry);
            return Err(Diagnostic::new(ErrorKind::Compile, message));
        }
        module.entry_points.retain(|entry| entry.name == self.entry);
        Ok(())
    }
}

/// Validates `module` as WGSL. Device capabilities are checked later, and only for what the entry point uses.
fn validate(module: &Module) -> Result<ModuleInfo, Diagnostic> {
    Ok(Validator::new(ValidationFlags::all(), naga::valid::Capabilities::all()).validate(module)?)
}

fn apply_overrides(
    module: &Module,
    info: &ModuleInfo,
    overrides: &[(&str, f64)],
) -> Result<(Module, ModuleInfo), Diagnostic> {
    let mut values = naga::back::PipelineConstants::default();
    for (handle, declared) in module.overrides.iter() {
        let Some(name) = declared.name.as_deref() else { continue };
        let make_error =
            |message| Diagnostic::new(ErrorKind::Argument, message).at(module.overrides.get_span(handle), "");
        let Some(&(_, value)) = overrides.iter().find(|(override_name, _)| *override_name == name) else {
            if declared.init.is_none() {
                return Err(make_error(format!("`{name}` has no value; give it one with `Source::constant`")));
            }
            continue;
        };
        let scalar = module.types[declared.ty].inner.scalar().unwrap_or(naga::Scalar::F64);
        let bits = i32::from(scalar.width) * 8;
        let integer_range = match scalar.kind {
            ScalarKind::Uint => Some(0.0..2f64.powi(bits)),
            ScalarKind::Sint => Some(-2f64.powi(bits - 1)..2f64.powi(bits - 1)),
            ScalarKind::Bool => Some(0.0..2.0),
            _ => None,
        };
        if integer_range.is_some_and(|range| !range.contains(&value) || value.fract() != 0.0) {
            return Err(make_error(format!("the type of `{name}` cannot hold {value}")));
        }
        values.insert(declared.id.map_or(name.into(), |id| id.to_string()), value);
    }
    match process_overrides(module, info, None, &values) {
        Ok((module, info)) => Ok((module.into_owned(), info.into_owned())),
        Err(PipelineConstantError::ValidationError(error)) => Err(error.into()),
        Err(error) => Err(Diagnostic::new(ErrorKind::Compile, format!("with these values of its overrides: {error}"))),
    }
}

/// The names of a module's buffers and values, and of the values' fields.
fn collect_argument_names(module: &Module) -> FxHashSet<String> {
    let (mut names, mut seen, mut pending) = (FxHashSet::default(), FxHashSet::default(), Vec::new());
    for (_, global) in module.global_variables.iter() {
        let is_value = matches!(global.space, AddressSpace::Uniform | AddressSpace::Immediate);
        names.extend(global.name.clone().filter(|_| is_value || global.binding.is_some()));
        pending.extend(is_value.then_some(global.ty));
    }
    while let Some(ty) = pending.pop() {
        if let (TypeInner::Struct { members, .. }, true) = (&module.types[ty].inner, seen.insert(ty)) {
            names.extend(members.iter().filter_map(|member| member.name.clone()));
            pending.extend(members.iter().map(|member| member.ty));
        }
    }
    names
}
