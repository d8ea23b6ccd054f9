//! A kernel's parameter names, types and layout.

use naga::common::wgsl::TypeContext;
use naga::{AddressSpace, ArraySize, Handle, Module, Scalar, Type, TypeInner};

use super::ValueType;
use crate::queue::AccessMode;
use crate::shader::Shader;
use crate::{DType, Kernel};

/// For callers whose arguments have no static types.
impl Kernel {
    /// Whether the kernel has a `read_write` buffer named `name`.
    pub fn writes(&self, name: &str) -> bool {
        self.signature().buffers.iter().any(|buffer| buffer.name == name && buffer.writable)
    }

    /// The scalar type of the value named `name`, if all its components have one type that arrays support.
    pub fn value_type(&self, name: &str) -> Option<DType> {
        let values = || self.signature().values.iter();
        let value =
            values().find(|value| value.path == name).or_else(|| values().find(|value| value.matches_name(name)));
        let scalar = value?.scalar?;
        DType::ALL.iter().copied().find(|&dtype| ValueType::from_dtype(dtype).scalar == Some(scalar))
    }
}

#[derive(Default)]
pub(crate) struct Signature {
    pub workgroup_size: [u32; 3],
    pub immediate_size: usize,
    /// The `@binding` index and access mode of each of `buffers`.
    pub(super) slots: Vec<(u32, AccessMode)>,
    pub(super) buffers: Vec<BufferParameter>,
    pub(super) values: Vec<ValueParameter>,
    /// Names that the source declares for other entry points. Arguments for them are ignored.
    pub(super) unused: Vec<String>,
    pub(super) is_checked: bool,
}

pub(super) struct BufferParameter {
    pub name: String,
    pub wgsl_type: String,
    pub writable: bool,
    pub is_uniform: bool,
    /// The scalar type, if all components have the same one.
    pub scalar: Option<Scalar>,
    /// The bytes that do not belong to a runtime-sized array.
    pub fixed_size: u64,
    /// The bytes from one element to the next, if it is an array.
    pub stride: Option<u64>,
}

/// A `var<immediate>` or `var<uniform>`, or a field of one.
pub(super) struct ValueParameter {
    /// The dotted path, such as `params.grid.width`.
    pub path: String,
    pub wgsl_type: String,
    /// The index of the uniform buffer that contains the value. `None` for an immediate.
    pub buffer: Option<usize>,
    pub offset: usize,
    pub size: usize,
    pub scalar: Option<Scalar>,
    /// Whether the value is a struct, whose fields follow it in `Signature::values`.
    pub has_fields: bool,
}

impl ValueParameter {
    /// Whether `name` is `path` or a dot-separated suffix of it.
    pub fn matches_name(&self, name: &str) -> bool {
        self.path.strip_suffix(name).is_some_and(|before| before.is_empty() || before.ends_with('.'))
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.buffer == other.buffer
            && self.offset <= other.offset
            && other.offset + other.size <= self.offset + self.size
    }
}

impl Signature {
    pub fn from_shader(shader: &Shader) -> Self {
        let module = &shader.module;
        let scalars = find_scalar_types(module);
        let mut signature = Self {
            workgroup_size: shader.workgroup_size,
            immediate_size: shader.immediate_size as usize,
            unused: shader.unused.clone(),
            is_checked: shader.checked,
            ..Self::default()
        };
        for (index, binding) in shader.bindings.iter().enumerate() {
            let global = &module.global_variables[binding.variable];
            let slot = global.binding.as_ref().map_or(0, |resource| resource.binding);
            signature.slots.push((slot, if binding.writable { AccessMode::Update } else { AccessMode::Read }));
            // Only `dispatch` can launch an unchecked kernel, and it uses only `slots`.
            if !shader.checked {
                continue;
            }
            let is_uniform = global.space == AddressSpace::Uniform;
            signature.buffers.push(BufferParameter {
                name: binding.name.clone(),
                wgsl_type: module.to_ctx().type_to_string(global.ty),
                writable: binding.writable,
                is_uniform,
                scalar: scalars[global.ty.index()],
                fixed_size: get_fixed_size(module, global.ty).into(),
                stride: match module.types[global.ty].inner {
                    TypeInner::Array { stride, .. } => Some(stride.into()),
                    _ => None,
                },
            });
            if is_uniform {
                signature.add_value(module, &scalars, binding.name.clone(), global.ty, Some(index), 0);
            }
        }
        for (_, global) in module.global_variables.iter() {
            if shader.checked && global.space == AddressSpace::Immediate {
                signature.add_value(module, &scalars, global.name.clone().unwrap_or_default(), global.ty, None, 0);
            }
        }
        signature
    }

    fn add_value(
        &mut self,
        module: &Module,
        scalars: &[Option<Scalar>],
        path: String,
        ty: Handle<Type>,
        buffer: Option<usize>,
        offset: usize,
    ) {
        let inner = &module.types[ty].inner;
        self.values.push(ValueParameter {
            path: path.clone(),
            wgsl_type: module.to_ctx().type_to_string(ty),
            buffer,
            offset,
            size: inner.size(module.to_ctx()) as usize,
            scalar: scalars[ty.index()],
            has_fields: matches!(inner, TypeInner::Struct { .. }),
        });
        if let TypeInner::Struct { members, .. } = inner {
            for member in members {
                let path = format!("{path}.{}", member.name.as_deref().unwrap_or_default());
                self.add_value(module, scalars, path, member.ty, buffer, offset + member.offset as usize);
            }
        }
    }
}

/// For each of the module's types, the scalar type of its components, if they all have the same one.
fn find_scalar_types(module: &Module) -> Vec<Option<Scalar>> {
    let mut scalars = Vec::<Option<Scalar>>::new();
    for (_, ty) in module.types.iter() {
        scalars.push(match ty.inner {
            TypeInner::Atomic(scalar) => Some(scalar),
            TypeInner::Array { base, .. } => scalars[base.index()],
            TypeInner::Struct { ref members, .. } => {
                let members = members.iter().map(|member| scalars[member.ty.index()]);
                members.reduce(|first, next| first.filter(|_| first == next)).flatten()
            }
            ref other => other.scalar(),
        });
    }
    scalars
}

fn get_fixed_size(module: &Module, ty: Handle<Type>) -> u32 {
    let is_runtime_sized =
        |ty: Handle<Type>| matches!(module.types[ty].inner, TypeInner::Array { size: ArraySize::Dynamic, .. });
    match &module.types[ty].inner {
        _ if is_runtime_sized(ty) => 0,
        TypeInner::Struct { members, span } => {
            members.last().filter(|last| is_runtime_sized(last.ty)).map_or(*span, |last| last.offset)
        }
        other => other.size(module.to_ctx()),
    }
}
