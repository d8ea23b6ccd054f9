//! Compiles a shader to a pipeline.

use std::borrow::Cow;
use std::sync::Arc;

use naga::valid::{ValidationFlags, Validator};
use triga_core::backend::RawKernel;
use triga_core::shader::Shader;
use triga_core::{Result, error};

use crate::bind_groups::Layout;
use crate::context::Context;
use crate::lower::{self, Access, ENTRY, Lowered, Parameters, Slot, spirv};
use crate::owned::Owned;

pub struct Kernel {
    pub pipeline: wgpu::ComputePipeline,
    pub slots: Vec<Slot>,
    /// The layout of group 0.
    pub layout: Layout,
    pub parameters: Parameters,
    /// The layout of group 1, where the parameters need one.
    pub parameter_layout: Option<Layout>,
    /// The bind group index for the [`LoopMonitor`](crate::loop_monitor::LoopMonitor) texel, and the kernel name to
    /// report.
    pub loop_monitor_binding: Option<(u32, Arc<str>)>,
    /// The invocations in a workgroup.
    pub invocation_count: u32,
}

impl RawKernel for Owned<Kernel> {}

impl Kernel {
    pub fn compile(context: &Context, shader: &Shader) -> Result<Self> {
        let Lowered { module, slots, parameters, texel_group } = lower::lower(shader, &context.target)?;
        let layout = context.get_layout(slots.iter().map(|slot| slot.access).collect(), false)?;
        let parameter_layout = parameters.buffer.map(|access| context.get_layout(vec![access], true)).transpose()?;
        let texel_layout = texel_group.map(|_| context.get_layout(vec![Access::Texel], false)).transpose()?;
        let groups = [&layout].into_iter().chain(&parameter_layout).chain(&texel_layout);
        let groups: Vec<_> = groups.map(|group| Some(&group.raw)).collect();

        let label = Some(shader.name.as_str());
        let immediate_size = if parameters.buffer.is_none() { parameters.size } else { 0 };
        let descriptor = wgpu::PipelineLayoutDescriptor { label, bind_group_layouts: &groups, immediate_size };
        let pipeline = context.run_in_error_scope(format_args!("compile `{}`", shader.name), || {
            Ok::<_, triga_core::Error>(context.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: Some(&context.device.create_pipeline_layout(&descriptor)),
                module: &create_shader_module(context, shader, module)?,
                entry_point: Some(ENTRY),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: shader.checked,
                },
                cache: None,
            }))
        })??;
        let invocation_count = shader.workgroup_size.iter().product();
        let loop_monitor_binding = texel_group.map(|group| (group, shader.name.as_str().into()));
        Ok(Self { pipeline, slots, layout, parameters, parameter_layout, loop_monitor_binding, invocation_count })
    }
}

fn create_shader_module(context: &Context, shader: &Shader, module: naga::Module) -> Result<wgpu::ShaderModule> {
    let label = Some(shader.name.as_str());
    // lavapipe bounds every loop itself.
    let force_loop_bounding = shader.checked && !context.target.has_loop_bugs && shader.has_uncounted_loop();
    let Some(dialect) = &context.target.spirv else {
        let source = wgpu::ShaderSource::Naga(Cow::Owned(module));
        let checks = wgpu::ShaderRuntimeChecks {
            bounds_checks: !shader.checked && !context.target.has_robust_buffers,
            force_loop_bounding,
            int_div_checks: true,
            ..wgpu::ShaderRuntimeChecks::unchecked()
        };
        let descriptor = wgpu::ShaderModuleDescriptor { label, source };
        // SAFETY: lowering has bounded every index of a checked shader, and the caller guarantees an unchecked one.
        // Safe wgpu code can still change a buffer between two unchecked launches, so their accesses are bounded too:
        // by Vulkan and DirectX 12 themselves, and elsewhere by naga.
        return Ok(unsafe { context.device.create_shader_module_trusted(descriptor, checks) });
    };

    let failure =
        |cause: &dyn std::fmt::Debug| error!(Compile, "`{}` cannot be translated to SPIR-V: {cause:?}", shader.name);
    let mut validator = Validator::new(ValidationFlags::all(), naga::valid::Capabilities::all());
    let info = validator.validate(&module).map_err(|cause| failure(cause.as_inner()))?;
    let words = spirv::write_module(&module, &info, dialect, shader.checked, force_loop_bounding)
        .map_err(|cause| failure(&cause))?;
    let workgroup_size = module.entry_points[0].workgroup_size.into();
    let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
        label,
        entry_points: vec![wgpu::PassthroughShaderEntryPoint { name: ENTRY.into(), workgroup_size }].into(),
        spirv: Some(words.into()),
        ..Default::default()
    };
    // SAFETY: as above, and naga wrote the words from a valid module whose bindings are those of the pipeline's layout.
    Ok(unsafe { context.device.create_shader_module_passthrough(descriptor) })
}
