//! naga gives the exponent of `frexp` the width of the float, and SPIR-V allows only 32 bits.

use naga::{Expression, Handle, Module, PredeclaredType, Scalar, Span, StructMember, Type, TypeInner};

use super::builder::{Builder, Value};

/// Makes `frexp` of every float type return a struct whose exponent is an `i32`.
pub fn redeclare_results(module: &mut Module) {
    for (predeclared, result) in &mut module.special_types.predeclared_types {
        let PredeclaredType::FrexpResult { size, scalar: float @ (Scalar::F16 | Scalar::F64) } = *predeclared else {
            continue;
        };
        let mut declare = |name, inner| module.types.insert(Type { name, inner }, Span::UNDEFINED);
        // Each member is padded to the size of the largest possible member.
        let member_size = 8 * size.map_or(1, |size| u32::from(size).next_power_of_two());
        let members = [("fract", float, 0), ("exp", Scalar::I32, member_size)].map(|(name, scalar, offset)| {
            let ty = declare(None, size.map_or(TypeInner::Scalar(scalar), |size| TypeInner::Vector { size, scalar }));
            StructMember { name: Some(name.into()), ty, binding: None, offset }
        });
        let name = format!("{}_i32", predeclared.struct_name());
        *result = declare(Some(name), TypeInner::Struct { members: members.into(), span: 2 * member_size });
    }
}

/// Emits `call`, and converts its result to `ty`, the type that the shader expects.
pub fn emit_call(out: &mut Builder<'_>, call: &Expression, float: Scalar, ty: Handle<Type>) -> Value {
    let result = out.emit(call.clone());
    let [fraction, exponent] = [0, 1].map(|index| out.emit_member(result, index));
    let exponent = out.convert(exponent, Scalar { width: float.width, ..Scalar::I32 });
    out.emit(Expression::Compose { ty, components: vec![fraction, exponent] })
}
