//! Makes an alias the same type as its target.
//!
//! naga treats an alias as a distinct type. It then rejects some values of one where the other is expected, and writes
//! invalid SPIR-V for the rest.

use naga::{Arena, Expression, Function, Handle, Module, Type, TypeInner, UniqueArena};

/// The new handle of each old type.
struct TypeMap(Vec<Handle<Type>>);

pub(super) fn merge(module: &mut Module) {
    if !module.types.iter().any(|(_, ty)| is_alias(ty)) {
        return;
    }
    let (mut types, mut merged) = (UniqueArena::new(), TypeMap(Vec::new()));
    for (handle, old) in module.types.iter() {
        let mut ty = Type { name: old.name.clone().filter(|_| !is_alias(old)), inner: old.inner.clone() };
        match &mut ty.inner {
            TypeInner::Pointer { base, .. } | TypeInner::Array { base, .. } | TypeInner::BindingArray { base, .. } => {
                merged.update(base);
            }
            TypeInner::Struct { members, .. } => members.iter_mut().for_each(|member| merged.update(&mut member.ty)),
            _ => {}
        }
        merged.0.push(types.insert(ty, module.types.get_span(handle)));
    }
    module.types = types;

    let special = &mut module.special_types;
    let rays = [&mut special.ray_desc, &mut special.ray_intersection, &mut special.ray_vertex_return];
    let textures = [&mut special.external_texture_params, &mut special.external_texture_transfer_function];
    (rays.into_iter().chain(textures).flatten())
        .chain(special.predeclared_types.values_mut())
        .chain(module.constants.iter_mut().map(|(_, constant)| &mut constant.ty))
        .chain(module.overrides.iter_mut().map(|(_, declared)| &mut declared.ty))
        .chain(module.global_variables.iter_mut().map(|(_, global)| &mut global.ty))
        .for_each(|ty| merged.update(ty));
    merged.update_expressions(&mut module.global_expressions);
    module.functions.iter_mut().for_each(|(_, function)| merged.update_function(function));
    module.entry_points.iter_mut().for_each(|entry_point| merged.update_function(&mut entry_point.function));
}

fn is_alias(ty: &Type) -> bool {
    ty.name.is_some() && !matches!(ty.inner, TypeInner::Struct { .. })
}

impl TypeMap {
    fn update(&self, ty: &mut Handle<Type>) {
        *ty = self.0[ty.index()];
    }

    fn update_function(&self, function: &mut Function) {
        (function.arguments.iter_mut().map(|argument| &mut argument.ty))
            .chain(function.result.iter_mut().map(|result| &mut result.ty))
            .chain(function.local_variables.iter_mut().map(|(_, local)| &mut local.ty))
            .for_each(|ty| self.update(ty));
        self.update_expressions(&mut function.expressions);
    }

    fn update_expressions(&self, expressions: &mut Arena<Expression>) {
        for (_, expression) in expressions.iter_mut() {
            if let Expression::ZeroValue(ty)
            | Expression::Compose { ty, .. }
            | Expression::Bitcast { ty, .. }
            | Expression::AtomicResult { ty, .. }
            | Expression::WorkGroupUniformLoadResult { ty }
            | Expression::SubgroupOperationResult { ty } = expression
            {
                self.update(ty);
            }
        }
    }
}
