//! Rewrites a shader so that wgpu runs it with Triga's semantics.
//!
//! The buffers move to group 0, in launch order. The immediates become the first member of the *parameters*, a struct
//! whose other members are the [`HiddenParameter`] words that the rewritten code reads.

mod bits;
mod bounds;
mod builder;
mod continues;
mod entry;
mod flags;
mod floats;
mod frexp;
mod function;
mod loops;
mod nesting;
pub mod spirv;
mod zero_tests;

use naga::{
    AddressSpace, ArraySize, GlobalVariable, Handle, Module, ResourceBinding, Scalar, Span, StorageAccess,
    StructMember, Type, TypeInner,
};
use triga_core::shader::Shader;
use triga_core::{Result, ensure};

use flags::StoredTypes;
use function::Rewriter;
use loops::LoopVariables;

/// The name of every lowered entry point.
pub const ENTRY: &str = "triga_main";

/// The maximum size in bytes of the immediates that naga tracks.
const MAX_IMMEDIATE_SIZE: u32 = 256;

/// The device properties that lowering depends on.
pub struct Target {
    /// The maximum size in bytes of native immediates, or 0 if they are unsupported.
    pub immediate_size: u32,
    /// How many uniform buffers a shader may bind.
    pub max_uniform_buffers: u32,
    /// The maximum size in bytes of a uniform buffer binding.
    pub max_uniform_size: u64,
    /// Whether float arithmetic must be hidden from the driver's optimiser.
    pub guard_floats: bool,
    /// Whether shaders may use `u64`.
    pub int64: bool,
    /// The maximum branch nesting depth, if the driver miscompiles deeper nesting.
    pub max_branch_depth: Option<u32>,
    /// Whether the driver has the bugs that [`loops`] works around.
    pub has_loop_bugs: bool,
    /// Whether the driver has the bug that [`zero_tests`] works around.
    pub has_zero_test_bug: bool,
    /// Whether the driver has the bug that [`continues`] works around.
    pub has_continue_bug: bool,
    /// Whether the API keeps an access out of range within its buffer.
    pub has_robust_buffers: bool,
    /// The SPIR-V dialect, if wgpu supports passthrough shaders.
    pub spirv: Option<spirv::Dialect>,
}

/// The index of a word that follows the immediates.
#[derive(Clone, Copy)]
pub struct HiddenParameter(pub u32);

impl HiddenParameter {
    /// The id of this dispatch's first workgroup: three words.
    pub const FIRST: Self = Self(0);
    /// The workgroups of the whole grid: three words.
    pub const GRID: Self = Self(3);
    /// The length of the rows that a one-dimensional grid has been reshaped into, or 0.
    pub const ROW: Self = Self(6);
    /// Zeros that are opaque to the driver's optimiser: two words.
    pub const ZEROS: Self = Self(7);
    /// The elements in each run-time sized array: a word for each binding that has one.
    pub const LENGTHS: Self = Self(9);
}

/// How a shader accesses a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Uniform,
    Read,
    Write,
    /// A write-only storage texture of one texel.
    Texel,
}

impl Access {
    fn address_space(self) -> AddressSpace {
        match self {
            Self::Uniform => AddressSpace::Uniform,
            Self::Texel => AddressSpace::Handle,
            Self::Read => AddressSpace::Storage { access: StorageAccess::LOAD },
            Self::Write => AddressSpace::Storage { access: StorageAccess::LOAD | StorageAccess::STORE },
        }
    }
}

/// One of a shader's buffers.
pub struct Slot {
    pub access: Access,
    /// The minimum binding size in bytes that wgpu accepts.
    pub min_size: u64,
    /// The binding's trailing run-time sized array.
    pub runtime_array: Option<RuntimeArray>,
}

/// The byte offset and stride of a run-time sized array in its binding.
#[derive(Clone, Copy)]
pub struct RuntimeArray {
    offset: u32,
    stride: u32,
}

impl RuntimeArray {
    fn from_type(module: &Module, ty: Handle<Type>) -> Option<Self> {
        match module.types[ty].inner {
            TypeInner::Array { size: ArraySize::Dynamic, stride, .. } => Some(Self { offset: 0, stride }),
            TypeInner::Struct { ref members, .. } => {
                let last = members.last()?;
                Some(Self { offset: last.offset, ..Self::from_type(module, last.ty)? })
            }
            _ => None,
        }
    }

    /// The number of complete elements in a binding of `size` bytes.
    pub fn get_element_count(self, size: u64) -> u32 {
        (size.saturating_sub(self.offset.into()) / u64::from(self.stride)) as u32
    }
}

/// The layout and binding of the parameters.
#[derive(Clone, Copy)]
pub struct Parameters {
    /// The access mode of the buffer in group 1, or `None` for native immediates.
    pub buffer: Option<Access>,
    /// The byte offset of the [`HiddenParameter`] words.
    pub hidden_offset: u32,
    pub size: u32,
}

/// A shader, rewritten.
pub struct Lowered {
    pub module: Module,
    pub slots: Vec<Slot>,
    pub parameters: Parameters,
    /// The bind group index of the texel that reports an exceeded loop limit.
    pub texel_group: Option<u32>,
}

/// The state shared by the rewriters of all functions.
struct Globals<'a> {
    parameters: Handle<GlobalVariable>,
    /// The member of the parameters that holds the first hidden word.
    first_hidden: u32,
    /// The variables that end in a run-time sized array, in the order of their lengths.
    unsized_variables: Vec<Handle<GlobalVariable>>,
    stored_types: StoredTypes,
    loop_variables: Option<LoopVariables>,
    checked: bool,
    target: &'a Target,
}

/// Rewrites `shader` for a device.
pub fn lower(shader: &Shader, target: &Target) -> Result<Lowered> {
    let mut module = shader.module.clone();
    frexp::redeclare_results(&mut module);
    let slots = renumber_bindings(&mut module, shader, target);
    let bindings = shader.bindings.iter().zip(&slots);
    let unsized_variables: Vec<_> =
        bindings.filter_map(|(binding, slot)| slot.runtime_array.map(|_| binding.variable)).collect();
    let hidden_words = HiddenParameter::LENGTHS.0 + unsized_variables.len() as u32;
    let (variable, first_hidden, parameters) = declare_parameters(&mut module, hidden_words, target);
    let stored_types = StoredTypes::declare(&mut module);
    let next_group = 1 + u32::from(parameters.buffer.is_some());
    let loop_variables =
        target.has_loop_bugs.then(|| LoopVariables::declare(&mut module, &shader.name, next_group)).flatten();
    let texel_group = loop_variables.is_some().then_some(next_group);
    let globals = Globals {
        parameters: variable,
        first_hidden,
        unsized_variables,
        stored_types,
        loop_variables,
        checked: shader.checked,
        target,
    };

    let mut uses_subgroups = false;
    let mut rewrite = |module: &mut Module, function, info| {
        Rewriter::new(shader, &globals, module, function, info).rewrite(&mut uses_subgroups)
    };
    for (handle, function) in shader.module.functions.iter() {
        module.functions[handle] = rewrite(&mut module, function, &shader.info[handle])?;
    }
    let body = rewrite(&mut module, &shader.entry_point().function, shader.info.get_entry_point(0))?;
    entry::wrap_entry_point(&mut module, &globals, body, uses_subgroups);
    if let Some(max_depth) = target.max_branch_depth {
        let (name, depth) = (&shader.name, nesting::measure_depth(&module));
        ensure!(
            depth <= max_depth,
            Limit,
            "`{name}` nests branches {depth} deep, counting calls and early exits, and this driver runs only {max_depth}; \
             use a `switch`, a loop or another device"
        );
    }
    Ok(Lowered { module, slots, parameters, texel_group })
}

fn renumber_bindings(module: &mut Module, shader: &Shader, target: &Target) -> Vec<Slot> {
    // One uniform buffer is kept for the parameters.
    let mut free_uniform_count = target.max_uniform_buffers.saturating_sub(1);
    let mut slots = Vec::with_capacity(shader.bindings.len());
    for (binding, index) in shader.bindings.iter().zip(0..) {
        let GlobalVariable { ty, space, .. } = module.global_variables[binding.variable];
        let min_size = u64::from(module.types[ty].inner.size(module.to_ctx()).next_multiple_of(4));
        let access = match space {
            AddressSpace::Uniform if free_uniform_count > 0 && min_size <= target.max_uniform_size => {
                free_uniform_count -= 1;
                Access::Uniform
            }
            _ if binding.writable => Access::Write,
            _ => Access::Read,
        };
        slots.push(Slot { access, min_size, runtime_array: RuntimeArray::from_type(module, ty) });
        let variable = &mut module.global_variables[binding.variable];
        variable.space = access.address_space();
        variable.binding = Some(ResourceBinding { group: 0, binding: index });
    }
    slots
}

/// Returns the variable, its member with the first hidden word, and its layout.
fn declare_parameters(
    module: &mut Module,
    hidden_words: u32,
    target: &Target,
) -> (Handle<GlobalVariable>, u32, Parameters) {
    let immediates = module.global_variables.fetch_if(|variable| variable.space == AddressSpace::Immediate);
    let immediates_type = immediates.map(|variable| module.global_variables[variable].ty);
    let hidden_offset =
        immediates_type.map_or(0, |ty| module.types[ty].inner.size(module.to_ctx())).next_multiple_of(16);
    let size = (hidden_offset + 4 * hidden_words).next_multiple_of(16);

    let fields: Vec<&TypeInner> = match immediates_type.map(|ty| &module.types[ty].inner) {
        Some(TypeInner::Struct { members, .. }) => members.iter().map(|field| &module.types[field.ty].inner).collect(),
        other => other.into_iter().collect(),
    };
    // Nested structs need not meet the stricter layout of uniforms, and Vulkan's push constants lack 16-bit types.
    let has_nested_field = fields.iter().any(|field| field.scalar().is_none());
    let has_16_bit_field = fields.iter().any(|field| field.scalar_width() == Some(2));
    let buffer = match size <= target.immediate_size.min(MAX_IMMEDIATE_SIZE) {
        _ if has_nested_field => Some(Access::Read),
        true if !has_16_bit_field => None,
        _ => Some(Access::Uniform),
    };

    let word = module.types.insert(Type { name: None, inner: TypeInner::Scalar(Scalar::U32) }, Span::UNDEFINED);
    let members = (immediates_type.map(|ty| (ty, 0)).into_iter())
        .chain((0..hidden_words).map(|index| (word, hidden_offset + 4 * index)))
        .map(|(ty, offset)| StructMember { name: Some(format!("at{offset}")), ty, binding: None, offset })
        .collect();
    let ty = Type { name: Some("TrigaParameters".into()), inner: TypeInner::Struct { members, span: size } };
    let declaration = GlobalVariable {
        name: Some("triga_parameters".into()),
        space: buffer.map_or(AddressSpace::Immediate, Access::address_space),
        binding: buffer.map(|_| ResourceBinding { group: 1, binding: 0 }),
        ty: module.types.insert(ty, Span::UNDEFINED),
        init: None,
        memory_decorations: naga::MemoryDecorations::empty(),
    };
    let variable = match immediates {
        Some(variable) => {
            module.global_variables[variable] = declaration;
            variable
        }
        None => module.global_variables.append(declaration, Span::UNDEFINED),
    };
    (variable, immediates.is_some().into(), Parameters { buffer, hidden_offset, size })
}
