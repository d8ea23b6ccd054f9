//! Tests of the generated source. The conformance suite tests the computed values.

use insta::assert_snapshot;
use triga_codegen::{Dialect, Translation, translate};
use triga_core::backend::{RawBuffer, Region};
use triga_core::shader::Shader;
use triga_core::{Capabilities, ErrorKind};

const SAXPY: &str = include_str!("shaders/saxpy.wgsl");
const TRANSPOSE: &str = include_str!("shaders/transpose.wgsl");
const PARTICLES: &str = include_str!("shaders/particles.wgsl");
const LANES: &str = include_str!("shaders/lanes.wgsl");

fn parse_shader(source: &str) -> Shader {
    let capabilities =
        Capabilities { f16: true, f64: true, int64: true, subgroup_size: Some(32), ..Capabilities::WEBGPU };
    Shader::parse(source, "main", &capabilities).unwrap()
}

fn translate_checked(source: &str, dialect: Dialect) -> Translation {
    translate(&parse_shader(source), dialect).unwrap()
}

fn translate_unchecked(source: &str, dialect: Dialect) -> Translation {
    let mut shader = parse_shader(source);
    shader.checked = false;
    translate(&shader, dialect).unwrap()
}

/// Formats a kernel over `x: array<f32>` with this `body`.
fn format_kernel(body: &str) -> String {
    format!(
        "@group(0) @binding(0) var<storage, read_write> x: array<f32>;
        @compute @workgroup_size(1) fn main() {{
            {body}
        }}"
    )
}

#[test]
fn both_dialects_match_their_snapshots() {
    for (dialect, name) in [(Dialect::Cuda, "cuda"), (Dialect::OpenCl, "opencl")] {
        assert_snapshot!(format!("unchecked_saxpy_{name}"), translate_unchecked(SAXPY, dialect).source);
        assert_snapshot!(format!("transpose_{name}"), translate_checked(TRANSPOSE, dialect).source);
        assert_snapshot!(format!("particles_{name}"), translate_checked(PARTICLES, dialect).source);
    }
}

#[test]
fn ballots_appear_only_in_divergent_control_flow() {
    assert_snapshot!(translate_checked(LANES, Dialect::Cuda).source);
}

#[test]
fn nvidia_opencl_implements_subgroups_in_ptx() {
    assert_snapshot!(translate_checked(LANES, Dialect::NvidiaOpenCl).source);
}

#[test]
fn unsupported_feature_error_has_source_location() {
    let error = translate(&parse_shader(LANES), Dialect::OpenCl).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert_snapshot!(error);
}

#[test]
fn continue_cannot_skip_what_continuing_uses() {
    let source = format_kernel("loop { if x[0] > 0.0 { continue; } let y = x[1]; continuing { break if y > 0.0; } }");
    assert_snapshot!(translate(&parse_shader(&source), Dialect::Cuda).unwrap_err());
}

#[test]
fn accurate_library_functions_replace_the_prelude() {
    let source = format_kernel("x[0] = triga_sin_f32(x[0]) + triga_tanh_f32(x[1]);");
    let [cuda, opencl] = [Dialect::Cuda, Dialect::OpenCl].map(|dialect| translate_checked(&source, dialect).source);
    assert!(cuda.contains("sinf(") && cuda.contains("tanhf(") && !cuda.contains("_triga_"), "{cuda}");
    // OpenCL guarantees only 5 ulp for `tanh`.
    assert!(opencl.contains("= sin(") && opencl.contains("_triga_tanh_f32("), "{opencl}");
}

#[test]
fn user_defined_function_is_never_replaced() {
    let source = format_kernel("x[0] = triga_sin_f32(x[0]);") + "fn triga_sin_f32(x: f32) -> f32 { return x; }";
    assert!(!translate_checked(&source, Dialect::Cuda).source.contains("sinf("));
}

#[test]
fn only_loops_that_index_private_arrays_are_unrolled() {
    let count_unrolled_loops = |body: &str| {
        let source = format_kernel(&format!("var local_array: array<f32, 8>; {body} x[0] = local_array[0];"));
        let helper = "fn increment(local_array: ptr<function, array<f32, 8>>, i: i32) { (*local_array)[i] += 1.0; }";
        translate_checked(&(source + helper), Dialect::Cuda).source.matches("#pragma unroll").count()
    };
    assert_eq!(count_unrolled_loops("for (var i = 0; i < 4; i++) { local_array[2 * i + 1] = x[i]; }"), 1);
    assert_eq!(count_unrolled_loops("for (var i = 7; i >= 0; i--) { increment(&local_array, i); }"), 1);
    assert_eq!(
        count_unrolled_loops(
            "for (var k = 0; k < 16; k++) { for (var i = 0; i < 8; i++) { local_array[i] += x[k]; } }"
        ),
        1
    );
    assert_eq!(count_unrolled_loops("for (var i = 0; i < 8; i++) { x[i] = 1.0; }"), 0);
    assert_eq!(count_unrolled_loops("for (var i = 9999; i >= 0; i--) { local_array[i % 8] += 1.0; }"), 0);
}

struct Buffer;

impl RawBuffer for Buffer {}

#[test]
fn the_block_holds_only_what_the_kernel_reads() {
    assert_eq!(translate_unchecked(&format_kernel("x[0] = 1.0;"), Dialect::Cuda).abi.block_size(), 0);

    let bindings = [(16, 40), (1 << 40, 0)].map(|(offset, size)| Region { buffer: &Buffer, offset, size });
    let pack_words = |Translation { abi, .. }| {
        let mut block = vec![0xff; 100];
        abi.pack(&bindings, &7u32.to_le_bytes(), [9, 9, 9], [1, 2, 3], &mut block);
        assert_eq!(block.len(), abi.block_size());
        block.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect::<Vec<_>>()
    };
    assert_eq!(pack_words(translate_unchecked(SAXPY, Dialect::Cuda)), [7, 1, 2, 3]);
    // The immediate, two offsets, two lengths in whole elements, and the first workgroup.
    assert_eq!(
        pack_words(translate_checked(SAXPY, Dialect::OpenCl)),
        [7, 0, 16, 0, 0, 256, 2, 0, 0, 0, 1, 2, 3, 0, 0, 0]
    );
}

#[test]
fn pocl_gets_no_barrier_under_a_branch() {
    let source = format_kernel("if x_is_set() { for (var i = 0; i < 2; i++) { workgroupBarrier(); } x[0] = 1.0; }")
        + "var<immediate> flag: u32; fn x_is_set() -> bool { return flag != 0; }";
    assert!(!translate_checked(&source, Dialect::OpenCl).source.contains("predicate"));
    assert_snapshot!(translate_checked(&source, Dialect::Pocl).source);
}

#[test]
fn only_loops_that_may_be_infinite_get_a_side_effect() {
    for (body, may_be_infinite) in [
        ("for (var i = 0u; i < arrayLength(&x); i++) { x[i] = 0.0; }", false),
        ("for (var i = 0u; i <= arrayLength(&x); i++) {}", true),
        ("for (var i = 0u; i < arrayLength(&x); i += 2) {}", true),
        ("for (var i = 0; i < 4; i++) { if x[0] > 0 { i = 0; } }", true),
        ("var i = 0; let first = i; for (; first < 4; i++) {}", true),
        ("for (var i = 0u; i < 32; i += 8) {}", false),
        ("for (var i = 0u; i < 0xffffffff; i += 8) {}", true),
        ("while x[0] > 0 {}", true),
    ] {
        assert_eq!(
            translate_checked(&format_kernel(body), Dialect::Cuda).source.contains("asm volatile"),
            may_be_infinite,
            "{body}"
        );
        assert_eq!(parse_shader(&format_kernel(body)).has_uncounted_loop(), may_be_infinite, "{body}");
        assert!(!translate_unchecked(&format_kernel(body), Dialect::Cuda).source.contains("asm volatile"));
    }
}

#[test]
fn unrolling_does_not_multiply_through_calls() {
    for (depth, is_unrolled) in [(1, true), (4, false)] {
        let declare = |k: usize| {
            let body = format!("var a: array<f32, 100>; for (var i = 0; i < 100; i++) {{ a[i] = f{}(); }}", k + 1);
            format!("fn f{k}() -> f32 {{ {body} return a[7]; }}")
        };
        let functions: String = (0..depth).map(declare).collect();
        let source = format!("{functions} fn f{depth}() -> f32 {{ return x[1]; }} {}", format_kernel("x[0] = f0();"));
        assert_eq!(translate_checked(&source, Dialect::Cuda).source.contains("#pragma unroll"), is_unrolled);
    }
}
