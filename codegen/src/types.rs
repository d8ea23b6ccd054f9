//! C types with WGSL's layout.
//!
//! Arrays and matrices are structs with one member, `at`, so that C copies them as values. A `vec3` has no padding of
//! its own, because a scalar may follow it in a struct; as an element it is wrapped, with its padding, as `.value`.

use std::collections::HashSet;

use naga::proc::{IndexableLength, TypeResolution};
use naga::{ArraySize, Handle, Module, Scalar, StructMember, Type, TypeInner, VectorSize};
use triga_core::{Result, error};

use crate::dialect::Syntax;
use crate::program::format_identifier;
use crate::scalar;

pub const COMPONENTS: [&str; 4] = ["x", "y", "z", "w"];

/// The types that a program has used so far.
pub struct Types<'a> {
    module: &'a Module,
    syntax: &'a Syntax,
    declared: HashSet<String>,
    /// Their declarations, each after those that it refers to.
    pub declarations: String,
}

/// The element type and count of an array or a matrix.
pub struct Elements {
    pub ty: TypeResolution,
    /// `None` for a runtime-sized array.
    pub count: Option<u32>,
    /// Whether each element is a `vec3`, wrapped with its padding.
    pub padded: bool,
}

impl Elements {
    /// Formats the access to element `index` of `container`.
    pub fn format_element(&self, container: &str, index: &str) -> String {
        let member = if self.count.is_some() { ".at" } else { "" };
        format!("{container}{member}[{index}]{}", if self.padded { ".value" } else { "" })
    }

    /// Formats the container's initializer from those of its `elements`.
    pub fn format_initializer(&self, elements: impl Iterator<Item = String>) -> String {
        format!(
            "{{{}}}",
            format_braces(elements.map(|element| if self.padded { format_braces([element]) } else { element }))
        )
    }
}

pub fn format_braces(parts: impl IntoIterator<Item = String>) -> String {
    format!("{{{}}}", parts.into_iter().collect::<Vec<_>>().join(", "))
}

pub fn format_member_name(members: &[StructMember], index: usize) -> String {
    format_identifier("m", index, &members[index].name)
}

impl<'a> Types<'a> {
    pub fn new(module: &'a Module, syntax: &'a Syntax) -> Self {
        Self { module, syntax, declared: HashSet::new(), declarations: String::new() }
    }

    /// The C name of a type, which is declared if this is its first use.
    pub fn declare_type(&mut self, ty: &TypeResolution) -> Result<String> {
        let index = ty.handle().map_or(0, Handle::index);
        let inner = ty.inner_with(&self.module.types);
        let name = match *inner {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => return Ok(scalar::get_name(scalar).into()),
            TypeInner::Pointer { base, .. } => return Ok(self.declare_type_by_handle(base)? + "*"),
            TypeInner::Vector { size, scalar } => format!("vec{}_{}", size as u8, scalar::get_name(scalar)),
            TypeInner::Matrix { columns, rows, scalar } => {
                format!("mat{}x{}_{}", columns as u8, rows as u8, scalar::get_name(scalar))
            }
            // Named by structure, since naga gives an alias of an array a handle of its own.
            TypeInner::Array { base, .. } => {
                format!("array{}_{}", self.get_elements(inner)?.count.unwrap_or(0), self.declare_type_by_handle(base)?)
            }
            TypeInner::Struct { .. } => {
                format_identifier("S", index, &ty.handle().and_then(|ty| self.module.types[ty].name.clone()))
            }
            _ => return Err(self.create_unsupported_error(inner)),
        };
        if self.declared.insert(name.clone()) {
            let definition = match *inner {
                TypeInner::Vector { size, scalar } => self.format_vector_type(size, scalar),
                TypeInner::Struct { ref members, span } => self.format_struct_type(members, span)?,
                _ => {
                    let elements = self.get_elements(inner)?;
                    format!(
                        "struct {{ {} at[{}]; }}",
                        self.declare_element_type(&elements)?,
                        elements.count.unwrap_or(1)
                    )
                }
            };
            self.declarations += &format!("typedef {definition} {name};\n");
        }
        Ok(name)
    }

    pub fn declare_type_by_handle(&mut self, ty: Handle<Type>) -> Result<String> {
        self.declare_type(&TypeResolution::Handle(ty))
    }

    /// The C type of one element, with its padding.
    pub fn declare_element_type(&mut self, elements: &Elements) -> Result<String> {
        let element = self.declare_type(&elements.ty)?;
        let Some(scalar) = elements.ty.inner_with(&self.module.types).scalar().filter(|_| elements.padded) else {
            return Ok(element);
        };
        let name = format!("padded_{element}");
        if self.declared.insert(name.clone()) {
            let (alignment, width) = (format_alignment((4 * scalar.width).min(16)), scalar.width);
            self.declarations +=
                &format!("typedef struct {alignment} {{ {element} value; char padding[{width}]; }} {name};\n");
        }
        Ok(name)
    }

    pub fn get_elements(&self, inner: &TypeInner) -> Result<Elements> {
        let (ty, count) = match *inner {
            TypeInner::Matrix { columns, rows, scalar } => {
                (TypeResolution::Value(TypeInner::Vector { size: rows, scalar }), Some(columns.into()))
            }
            TypeInner::Array { base, size, .. } => match size.resolve(self.module.to_ctx()) {
                Ok(IndexableLength::Known(count)) => (TypeResolution::Handle(base), Some(count)),
                Ok(IndexableLength::Dynamic) => (TypeResolution::Handle(base), None),
                Err(reason) => return Err(error!(Compile, "{reason}")),
            },
            _ => return Err(self.create_unsupported_error(inner)),
        };
        let padded = matches!(ty.inner_with(&self.module.types), TypeInner::Vector { size: VectorSize::Tri, .. });
        Ok(Elements { ty, count, padded })
    }

    /// The offset and stride of the runtime-sized array that a binding is, or ends with.
    pub fn find_runtime_array(&self, ty: Handle<Type>) -> Option<(u32, u32)> {
        match self.module.types[ty].inner {
            TypeInner::Array { size: ArraySize::Dynamic, stride, .. } => Some((0, stride)),
            TypeInner::Struct { ref members, .. } => {
                let last = members.last()?;
                self.find_runtime_array(last.ty).map(|(_, stride)| (last.offset, stride))
            }
            _ => None,
        }
    }

    /// The initializer of a struct, given those of its members.
    pub fn format_struct_initializer(&self, members: &[StructMember], values: impl Iterator<Item = String>) -> String {
        let parts = self
            .iter_paddings(members)
            .zip(values)
            .flat_map(|(padding, value)| [(padding > 0).then(|| "{}".into()), Some(value)]);
        format_braces(parts.flatten())
    }

    /// A statement that writes `value` to `target` in a buffer, where WGSL forbids touching the padding.
    pub fn format_store(&mut self, ty: &TypeResolution, target: &str, value: &str) -> Result<String> {
        let inner = ty.inner_with(&self.module.types);
        if !matches!(inner, TypeInner::Matrix { .. } | TypeInner::Array { .. } | TypeInner::Struct { .. }) {
            return Ok(format!("{target} = {value};"));
        }
        let name = self.declare_type(ty)?;
        let function = format!("store_{name}");
        if self.declared.insert(function.clone()) {
            let mut body = String::new();
            if let TypeInner::Struct { members, .. } = inner {
                for (index, member) in members.iter().enumerate() {
                    let [target, value] =
                        ["p->", "x."].map(|container| format!("{container}{}", format_member_name(members, index)));
                    body +=
                        &format!("    {}\n", self.format_store(&TypeResolution::Handle(member.ty), &target, &value)?);
                }
            } else {
                let elements = self.get_elements(inner)?;
                let store = self.format_store(
                    &elements.ty,
                    &elements.format_element("(*p)", "i"),
                    &elements.format_element("x", "i"),
                )?;
                body = format!("    for (u32 i = 0; i < {}u; i++) {store}\n", elements.count.unwrap_or(0));
            }
            let Syntax { function: qualifiers, buffer_pointer, .. } = self.syntax;
            self.declarations +=
                &format!("{qualifiers} void {function}({buffer_pointer}{name}* p, {name} x) {{\n{body}}}\n");
        }
        Ok(format!("{function}(&{target}, {value});"))
    }

    fn format_vector_type(&self, size: VectorSize, scalar: Scalar) -> String {
        let members = format!("{{ {} {}; }}", scalar::get_name(scalar), COMPONENTS[..size as usize].join(", "));
        // Bindings start at multiples of 16 bytes, which is also the widest access that a GPU makes.
        let alignment = format_alignment((size as u8 * scalar.width).min(16));
        match (self.syntax.vector_base)(scalar) {
            _ if size == VectorSize::Tri => format!("struct {members}"),
            Some(base) => format!("{base}{} {alignment}", size as u8),
            None => format!("struct {alignment} {members}"),
        }
    }

    fn format_struct_type(&mut self, members: &[StructMember], span: u32) -> Result<String> {
        let (mut text, mut end) = (String::from("struct {\n"), 0);
        for (index, (member, padding)) in
            members.iter().zip(self.iter_paddings(members).collect::<Vec<_>>()).enumerate()
        {
            // A runtime-sized array is accessed by its offset, since C has no such member.
            if self.find_runtime_array(member.ty).is_some() {
                break;
            }
            if padding > 0 {
                text += &format!("    char padding{index}[{padding}];\n");
            }
            text +=
                &format!("    {} {};\n", self.declare_type_by_handle(member.ty)?, format_member_name(members, index));
            end = self.get_member_end(member);
        }
        if span > end {
            text += &format!("    char padding[{}];\n", span - end);
        }
        Ok(text + "}")
    }

    /// The padding before each member.
    fn iter_paddings(&self, members: &[StructMember]) -> impl Iterator<Item = u32> {
        let ends = std::iter::once(0).chain(members.iter().map(|member| self.get_member_end(member)));
        members.iter().zip(ends).map(|(member, end)| member.offset.saturating_sub(end))
    }

    fn get_member_end(&self, member: &StructMember) -> u32 {
        member.offset.saturating_add(self.module.types[member.ty].inner.try_size(self.module.to_ctx()).unwrap_or(0))
    }

    fn create_unsupported_error(&self, inner: &TypeInner) -> triga_core::Error {
        let feature = match inner {
            TypeInner::Image { .. } | TypeInner::Sampler { .. } => "textures or samplers",
            TypeInner::BindingArray { .. } => "arrays of bindings",
            TypeInner::CooperativeMatrix { .. } => "cooperative matrices",
            TypeInner::ValuePointer { .. } => "pointers to the parts of vectors and matrices",
            _ => "ray tracing",
        };
        error!(Unsupported, "{} has no {feature}", self.syntax.name)
    }
}

fn format_alignment(bytes: u8) -> String {
    format!("__attribute__((aligned({bytes})))")
}
