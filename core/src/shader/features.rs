//! Rejects features that a device does not support, by name and at their first use.

use naga::valid::ModuleInfo;
use naga::{Barrier, Binding, BuiltIn, Module, Scalar, Span, Statement, TypeInner};

use super::diagnostic::Diagnostic;
use super::walk;
use crate::{Capabilities, ErrorKind};

#[derive(Clone, Copy)]
enum MissingFeature {
    /// The feature's name, and the corresponding field of [`Capabilities`].
    OnThisDevice(&'static str, &'static str),
    OnAllDevices(&'static str),
}

const TEXTURES: MissingFeature = MissingFeature::OnAllDevices("textures and samplers");

struct FeatureChecker<'a> {
    capabilities: &'a Capabilities,
    /// The missing feature, if any, that each of the module's types requires.
    types: Vec<Option<MissingFeature>>,
    first: Option<(Span, MissingFeature)>,
}

pub(super) fn check(module: &Module, info: &ModuleInfo, capabilities: &Capabilities) -> Result<(), Diagnostic> {
    let mut checker = FeatureChecker { capabilities, types: Vec::new(), first: None };
    for (_, ty) in module.types.iter() {
        checker.types.push(checker.check_type(&ty.inner));
    }
    for (handle, global) in module.global_variables.iter() {
        checker.record_use(module.global_variables.get_span(handle), checker.types[global.ty.index()]);
    }
    for (function, info) in walk::iter_functions(module, info) {
        for (handle, local) in function.local_variables.iter() {
            checker.record_use(function.local_variables.get_span(handle), checker.types[local.ty.index()]);
        }
        for (handle, expression) in function.expressions.iter() {
            let mut missing = checker.check_type(info[handle].ty.inner_with(&module.types));
            if let naga::Expression::FunctionArgument(index) = *expression {
                missing = missing.or(checker.check_binding(&function.arguments[index as usize].binding));
            }
            checker.record_use(function.expressions.get_span(handle), missing);
        }
        walk::visit_statements(&function.body, &mut |statement, span| {
            checker.record_use(span, checker.check_statement(statement))
        });
        // An unused argument has no expression.
        for argument in &function.arguments {
            checker.record_use(
                Span::UNDEFINED,
                checker.types[argument.ty.index()].or(checker.check_binding(&argument.binding)),
            );
        }
    }
    let Some((span, missing)) = checker.first else { return Ok(()) };
    let (message, note) = match missing {
        MissingFeature::OnThisDevice(name, field) => (
            format!("this device lacks {name}"),
            format!("choose a device whose `capabilities().{field}` says it has them"),
        ),
        MissingFeature::OnAllDevices(name) => {
            (format!("{name} are not supported"), "kernels work on buffers and values only".into())
        }
    };
    Err(Diagnostic::new(ErrorKind::Unsupported, message).at(span, "first used here").note(note))
}

impl FeatureChecker<'_> {
    fn record_use(&mut self, span: Span, missing: Option<MissingFeature>) {
        let position = |span: Span| span.to_range().map_or(usize::MAX, |range| range.start);
        if let Some(missing) = missing
            && self.first.is_none_or(|(first, _)| position(span) < position(first))
        {
            self.first = Some((span, missing));
        }
    }

    fn check_scalar(&self, scalar: Scalar) -> Option<MissingFeature> {
        let (is_supported, name, field) = match scalar {
            Scalar::F16 => (self.capabilities.f16, "f16 numbers", "f16"),
            Scalar::F64 => (self.capabilities.f64, "f64 numbers", "f64"),
            Scalar::I16 | Scalar::U16 => (self.capabilities.int16, "16-bit integers (i16, u16)", "int16"),
            Scalar::I64 | Scalar::U64 => (self.capabilities.int64, "64-bit integers (i64, u64)", "int64"),
            _ => return None,
        };
        (!is_supported).then_some(MissingFeature::OnThisDevice(name, field))
    }

    fn check_type(&self, ty: &TypeInner) -> Option<MissingFeature> {
        match *ty {
            TypeInner::Atomic(Scalar::F32) if !self.capabilities.f32_atomics => {
                Some(MissingFeature::OnThisDevice("f32 atomics", "f32_atomics"))
            }
            TypeInner::Atomic(Scalar { width: 8, .. }) if !self.capabilities.int64_atomics => {
                Some(MissingFeature::OnThisDevice("64-bit atomics", "int64_atomics"))
            }
            TypeInner::Scalar(scalar)
            | TypeInner::Atomic(scalar)
            | TypeInner::Vector { scalar, .. }
            | TypeInner::Matrix { scalar, .. }
            | TypeInner::ValuePointer { scalar, .. } => self.check_scalar(scalar),
            TypeInner::Pointer { base, .. } | TypeInner::Array { base, .. } => self.types[base.index()],
            TypeInner::Struct { ref members, .. } => {
                members.iter().find_map(|member| self.types[member.ty.index()].or(self.check_binding(&member.binding)))
            }
            TypeInner::Image { .. } | TypeInner::Sampler { .. } => Some(TEXTURES),
            TypeInner::BindingArray { .. } => Some(MissingFeature::OnAllDevices("binding arrays")),
            TypeInner::CooperativeMatrix { .. } => Some(MissingFeature::OnAllDevices("cooperative matrices")),
            TypeInner::AccelerationStructure { .. } | TypeInner::RayQuery { .. } | TypeInner::HitObject => {
                Some(MissingFeature::OnAllDevices("ray queries"))
            }
        }
    }

    fn check_subgroups(&self) -> Option<MissingFeature> {
        self.capabilities.subgroup_size.is_none().then_some(MissingFeature::OnThisDevice("subgroups", "subgroup_size"))
    }

    fn check_binding(&self, binding: &Option<Binding>) -> Option<MissingFeature> {
        use BuiltIn::{NumSubgroups, SubgroupId, SubgroupInvocationId, SubgroupSize};
        match binding {
            Some(Binding::BuiltIn(NumSubgroups | SubgroupId | SubgroupInvocationId | SubgroupSize)) => {
                self.check_subgroups()
            }
            _ => None,
        }
    }

    fn check_statement(&self, statement: &Statement) -> Option<MissingFeature> {
        match statement {
            Statement::ControlBarrier(barrier) if barrier.contains(Barrier::TEXTURE) => Some(TEXTURES),
            Statement::ControlBarrier(barrier) if barrier.contains(Barrier::SUB_GROUP) => self.check_subgroups(),
            Statement::SubgroupBallot { .. }
            | Statement::SubgroupBallotFindBit { .. }
            | Statement::SubgroupCollectiveOperation { .. }
            | Statement::SubgroupGather { .. } => self.check_subgroups(),
            Statement::DebugPrintf { .. } => Some(MissingFeature::OnAllDevices("calls to `debugPrintf`")),
            _ => None,
        }
    }
}
