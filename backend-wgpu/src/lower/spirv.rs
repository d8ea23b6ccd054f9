//! Writes SPIR-V that asks the driver for IEEE arithmetic, which the SPIR-V that wgpu writes does not.

use naga::back::spv::{self, ZeroInitializeWorkgroupMemoryMode};
use naga::valid::ModuleInfo;
use spirv::{Capability, Decoration, ExecutionMode, GlslStd450Op, Op};

const HEADER_WORDS: usize = 5;

/// The features of a Vulkan driver of version 1.2 or later. Float types are identified by their width in bits.
#[derive(Clone, Debug)]
pub struct Dialect {
    /// The float types whose signed zeros, infinities and NaNs the driver can preserve.
    pub special_values: Vec<u32>,
    /// The float types whose subnormals the driver can preserve.
    pub subnormals: Vec<u32>,
    /// Whether the driver can zero-initialise workgroup memory.
    pub zeroes_workgroups: bool,
}

/// Translates a lowered module.
pub fn write_module(
    module: &naga::Module,
    info: &ModuleInfo,
    dialect: &Dialect,
    checked: bool,
    force_loop_bounding: bool,
) -> Result<Vec<u32>, spv::Error> {
    use Capability::*;
    // The shader has been checked against the device, so only what naga would pick on its own is left out: `Int8` and
    // the dot products.
    let capabilities = [
        [Shader, Matrix, Float16, Float64, Int16, Int64, Int64Atomics, AtomicFloat32AddEXT].as_slice(),
        &[GroupNonUniform, GroupNonUniformVote, GroupNonUniformArithmetic, GroupNonUniformBallot],
        &[GroupNonUniformShuffle, GroupNonUniformShuffleRelative, GroupNonUniformQuad],
    ];
    let options = spv::Options {
        lang_version: (1, 5),
        flags: spv::WriterFlags::empty(),
        capabilities: Some(capabilities.concat().into_iter().collect()),
        zero_initialize_workgroup_memory: match (checked, dialect.zeroes_workgroups) {
            (false, _) => ZeroInitializeWorkgroupMemoryMode::None,
            (true, true) => ZeroInitializeWorkgroupMemoryMode::Native,
            (true, false) => ZeroInitializeWorkgroupMemoryMode::Polyfill,
        },
        force_loop_bounding,
        use_storage_input_output_16: false,
        ..spv::Options::default()
    };
    Ok(add_float_controls(&spv::write_vec(module, info, &options, None)?, dialect))
}

/// Each instruction's position, operation and operands.
fn iter_instructions(words: &[u32]) -> impl Iterator<Item = (usize, Option<Op>, &[u32])> {
    let mut next = HEADER_WORDS;
    std::iter::from_fn(move || {
        let (start, first) = (next, *words.get(next)?);
        next += first as usize >> 16;
        Some((start, Op::from_u32(first & 0xffff), &words[start + 1..next]))
    })
}

fn push_instruction(words: &mut Vec<u32>, op: Op, operands: &[u32]) {
    words.push((operands.len() as u32 + 1) << 16 | op as u32);
    words.extend(operands);
}

/// Adds `NoContraction` to float arithmetic, and the execution modes that preserve special values.
fn add_float_controls(words: &[u32], dialect: &Dialect) -> Vec<u32> {
    let (mut entry_point, mut modes_offset, mut decorations_offset) = (0, None, None);
    let (mut widths, mut decorations) = (Vec::new(), Vec::new());
    for (position, op, operands) in iter_instructions(words) {
        let is_arithmetic = match op {
            Some(Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FRem | Op::FNegate | Op::VectorTimesScalar) => true,
            Some(Op::MatrixTimesScalar | Op::VectorTimesMatrix | Op::MatrixTimesVector | Op::MatrixTimesMatrix) => true,
            Some(Op::ExtInst) => operands[3] == GlslStd450Op::Fma as u32,
            _ => false,
        };
        match op {
            _ if is_arithmetic => {
                push_instruction(&mut decorations, Op::Decorate, &[operands[1], Decoration::NoContraction as u32])
            }
            Some(Op::ExecutionMode) => (entry_point, modes_offset) = (operands[0], Some(position)),
            Some(Op::Decorate) => decorations_offset = Some(position),
            Some(Op::TypeFloat) => widths.push(operands[1]),
            _ => {}
        }
    }

    let (mut capabilities, mut modes) = (Vec::new(), Vec::new());
    for (supported, capability, mode) in [
        (&dialect.special_values, Capability::SignedZeroInfNanPreserve, ExecutionMode::SignedZeroInfNanPreserve),
        (&dialect.subnormals, Capability::DenormPreserve, ExecutionMode::DenormPreserve),
    ] {
        if !supported.is_empty() {
            push_instruction(&mut capabilities, Op::Capability, &[capability as u32]);
        }
        for &width in widths.iter().filter(|width| supported.contains(width)) {
            push_instruction(&mut modes, Op::ExecutionMode, &[entry_point, mode as u32, width]);
        }
    }

    let (modes_offset, decorations_offset) =
        modes_offset.zip(decorations_offset).expect("an entry point has a size and a built-in");
    let (header, preamble) = words[..modes_offset].split_at(HEADER_WORDS);
    let (annotations, code) = (&words[modes_offset..decorations_offset], &words[decorations_offset..]);
    [header, &capabilities, preamble, &modes, annotations, &decorations, code].concat()
}
