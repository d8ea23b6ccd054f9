//! Translates a whole shader: selects its functions, and passes its variables to them.
//!
//! OpenCL C 1.2 has no mutable variables at file scope, so the kernel declares them all, and each function takes
//! those that it uses as extra parameters.

use std::collections::{HashMap, HashSet};

use naga::valid::{FunctionInfo, GlobalUse};
use naga::{AddressSpace, Expression, Function, GlobalVariable, Handle, Scalar, Span, Statement, TypeInner};
use triga_core::shader::{Intrinsic, MAX_OPERATIONS, Shader};
use triga_core::{Error, Result};

use crate::analysis::{Summary, for_each_statement};
use crate::dialect::Syntax;
use crate::function::Writer;
use crate::types::Types;
use crate::{Abi, Translation, helpers, scalar};

/// The length to which shader names are truncated. Some drivers name files after the kernel.
const MAX_NAME_LENGTH: usize = 48;

pub struct Program<'a> {
    pub shader: &'a Shader,
    pub syntax: &'static Syntax,
    pub types: Types<'a>,
    pub abi: Abi,
    /// The summary of each of the module's functions.
    pub summaries: Vec<Summary>,
    /// The summary of the entry point.
    pub entry_summary: Summary,
    /// The variables whose runtime-sized array has its length passed along with it.
    pub variables_with_length: HashSet<Handle<GlobalVariable>>,
    /// The names of the constants that have been declared, by their type and value.
    pub constants: HashMap<(String, String), String>,
    /// The constants and functions so far.
    pub definitions: String,
}

/// Formats a unique C identifier from `kind`, `index` and the sanitized `name`.
pub fn format_identifier(kind: &str, index: usize, name: &Option<String>) -> String {
    match name {
        Some(name) => format!("{kind}{index}_{}", sanitize_name(name)),
        None => format!("{kind}{index}"),
    }
}

fn sanitize_name(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(MAX_NAME_LENGTH).collect()
}

impl<'a> Program<'a> {
    pub fn new(shader: &'a Shader, syntax: &'static Syntax) -> Self {
        let module = &shader.module;
        let types = Types::new(module, syntax);
        let mut summaries = Vec::new();
        for (handle, function) in module.functions.iter() {
            summaries.push(Summary::new(module, function, &shader.info[handle], &summaries));
        }
        let entry_summary =
            Summary::new(module, &shader.entry_point().function, shader.info.get_entry_point(0), &summaries);
        let mut variables_with_length = HashSet::new();
        if shader.checked {
            let variables = shader.bindings.iter().map(|binding| binding.variable);
            variables_with_length.extend(
                variables.filter(|&handle| types.find_runtime_array(module.global_variables[handle].ty).is_some()),
            );
        }
        for function in module.functions.iter().map(|(_, function)| function).chain([&shader.entry_point().function]) {
            variables_with_length.extend(function.expressions.iter().filter_map(|(_, expression)| match *expression {
                Expression::ArrayLength(array) => function.originating_global(array),
                _ => None,
            }));
        }
        let abi = Abi::new(shader.immediate_size);
        Self {
            shader,
            syntax,
            types,
            abi,
            summaries,
            entry_summary,
            variables_with_length,
            constants: HashMap::new(),
            definitions: String::new(),
        }
    }

    pub fn translate(mut self) -> Result<Translation> {
        let shader = self.shader;
        let called = self.find_called_functions();
        for (handle, function) in shader.module.functions.iter().filter(|(handle, _)| called.contains(handle)) {
            let text = Writer::new(&mut self, function, &shader.info[handle], false).write_function(handle)?;
            self.definitions += &text;
        }
        let entry = format!("triga_{}", sanitize_name(&shader.name));
        let kernel = Writer::new(&mut self, &shader.entry_point().function, shader.info.get_entry_point(0), true);
        let kernel = kernel.write_kernel(&entry)?;
        let code = self.definitions + &kernel;
        let helpers = helpers::define_helpers(&code, self.syntax)?;
        let source = [helpers::format_preamble(self.syntax), self.types.declarations, helpers, code].concat();
        Ok(Translation { source, entry, abi: self.abi })
    }

    /// The functions that the entry point reaches, other than through a native one.
    fn find_called_functions(&self) -> HashSet<Handle<Function>> {
        let mut called = HashSet::new();
        let mut unvisited = vec![&self.shader.entry_point().function];
        while let Some(caller) = unvisited.pop() {
            for_each_statement(&caller.body, |statement| {
                if let Statement::Call { function, .. } = *statement
                    && self.find_native_function(function).is_none()
                    && called.insert(function)
                {
                    unvisited.push(&self.shader.module.functions[function]);
                }
            });
        }
        called
    }

    /// Returns the name of the dialect's equivalent of a math prelude function, if it has one.
    pub fn find_native_function(&self, handle: Handle<Function>) -> Option<String> {
        let Intrinsic::Math { function: name, type_name: ty } = self.shader.find_intrinsic(handle)? else {
            return None;
        };
        let scalar = scalar::from_name(ty)?;
        if matches!(scalar, Scalar::F32 | Scalar::F64) && self.syntax.accurate_functions.contains(&name) {
            return Some(format!("{name}{}", self.syntax.get_suffix(scalar)));
        }
        Some(format!("wgsl_native_{name}_{ty}")).filter(|helper| helpers::has_template(helper, self.syntax))
    }

    /// Whether loops may be marked for unrolling. Loops that call functions with loops multiply without bound.
    pub fn allows_unrolling(&self) -> bool {
        !self.shader.checked || self.entry_summary.unrolled_size <= MAX_OPERATIONS
    }

    /// Whether the function with this summary is written with predicates in place of branches around its barriers.
    pub fn needs_predication(&self, summary: &Summary) -> bool {
        self.syntax.needs_unconditional_barriers && self.shader.checked && summary.has_barrier
    }

    pub fn format_function_name(&self, handle: Handle<Function>) -> String {
        format_identifier("fn", handle.index(), &self.shader.module.functions[handle].name)
    }

    pub fn format_global_name(&self, handle: Handle<GlobalVariable>) -> String {
        format_identifier("g", handle.index(), &self.shader.module.global_variables[handle].name)
    }

    /// The name of the length of a variable's runtime-sized array.
    pub fn format_length_name(&self, handle: Handle<GlobalVariable>) -> String {
        format!("length{}", handle.index())
    }

    /// The variables that a function uses, itself or through others.
    pub fn iter_used_globals(&self, info: &'a FunctionInfo) -> impl Iterator<Item = Handle<GlobalVariable>> + use<'a> {
        let handles = self.shader.module.global_variables.iter().map(|(handle, _)| handle);
        handles.filter(move |&handle| info[handle] != GlobalUse::empty())
    }

    /// The C type that a variable is passed as: immediates by value, a runtime-sized array as a pointer to its first
    /// element, and anything else as a pointer.
    pub fn declare_global_type(&mut self, handle: Handle<GlobalVariable>) -> Result<String> {
        let module = &self.shader.module;
        let global = &module.global_variables[handle];
        let target = match module.types[global.ty].inner {
            ref array @ TypeInner::Array { size: naga::ArraySize::Dynamic, .. } => {
                self.types.declare_element_type(&self.types.get_elements(array)?)?
            }
            _ => self.types.declare_type_by_handle(global.ty)?,
        };
        Ok(match global.space {
            AddressSpace::Immediate => target,
            space => format!("{}{target}*", self.format_qualifiers(space)),
        })
    }

    /// The qualifiers of the target type of a pointer into `space`.
    pub fn format_qualifiers(&self, space: AddressSpace) -> String {
        let constness = if space.access().contains(naga::StorageAccess::STORE) { "" } else { "const " };
        format!("{constness}{}", self.syntax.get_pointer_qualifier(space))
    }

    /// Adds the source location of `span` to `error`.
    pub fn add_source_location(&self, error: Error, span: Span) -> Error {
        self.shader.error_at(error.kind(), span, error.to_string())
    }
}
