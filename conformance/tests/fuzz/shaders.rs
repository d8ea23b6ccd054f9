//! The tokenizer, generics and the subsequent passes.

use fastrand::Rng;
use naga::valid::{ValidationFlags, Validator};
use triga::shader::Shader;
use triga::{DType, Result, Source, host};
use triga_codegen::{Dialect, translate};

use crate::runner::run_cases;
use crate::text::{choose_item, insert_trivia, mutate_text};

const ENTRY_POINT: &str = "@group(0) @binding(0) var<storage, read_write> out: array<u32>; \
    @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) { run(i); }";

const SHADERS: &[&str] = &[
    "struct S { @align(16) a: u32, b: array<vec2<f32>, 2> } const Z = S(); alias A = array<u32, 1 << 1>; \
     const C = array(A(1, 2), A()); fn f(s: S) -> A { return (C[s.a]); } \
     fn run(i: u32) { const D = C; for (var C = 0u; C < D[0][1]; C++) { out[C] = f(Z)[i] + u32(Z.b[1].x > 0.5); } }",
    "var<private> p: u32; var<workgroup> w: array<u32, 8>; fn g(a: ptr<private, u32>, b: ptr<workgroup, array<u32, 8>>) \
     { b[*a] = p; workgroupBarrier(); } fn run(i: u32) { p = i; switch arrayLength(&out) { case 1u, 2u: { g(&p, &w); } \
     default: { loop { if out[0] >= 1 && i < 2 { break; } else { continue; } continuing { break if i == 0; } } } } }",
    "override O = 2u; const M = mat2x2(1.0, 2.0, 3.0, 4.0) * 2; fn run(i: u32) { let é = M * vec2(f32(i), 1.e-1); \
     var v = vec3<u32>(O); v[i] >>= 1u; out[i] = subgroupAdd(v.y) + bitcast<u32>(é.x); }",
];

const GENERIC_SHADER: &str = "override O: u32 = 1; struct S { x: T, y: array<T, N> } \
    fn run(i: u32) { var s = S(T(), array<T, N>()); s.y[i] = triga_exp_T(s.x); out[i] = O + N; }";

fn compile_shader(source: &Source<'_>) -> Result<Shader> {
    let shader = Shader::from_source(source, "main", &host::Options::gpu().capabilities);
    match &shader {
        Ok(shader) => [Dialect::Cuda, Dialect::Pocl].into_iter().for_each(|dialect| _ = translate(shader, dialect)),
        Err(error) => assert!(!error.to_string().contains("a compiler failed"), "{error}"),
    }
    shader
}

fn is_valid_for_naga(text: &str) -> bool {
    let mut validator = Validator::new(ValidationFlags::all(), naga::valid::Capabilities::all());
    naga::front::wgsl::parse_str(text).is_ok_and(|module| validator.validate(&module).is_ok())
}

#[test]
fn comments_and_whitespace_change_nothing() {
    let generate = |random: &mut Rng| {
        let too_deep = format!("const DEEP = {}1{};", "( ".repeat(65), " )".repeat(65));
        let over_limit = choose_item(random, &["", "", &too_deep]);
        let text =
            format!("{ENTRY_POINT} {over_limit} {}", choose_item(random, &[SHADERS, &[GENERIC_SHADER]].concat()));
        (insert_trivia(random, &text), text)
    };
    run_cases(100, generate, |(text, plain)| {
        let [actual, expected] = [text, plain].map(|text| {
            let mut source = Source::new(text);
            if plain.contains(GENERIC_SHADER) {
                source = source.with_type::<f32>("T").constant("N", 2);
            }
            let shader = compile_shader(&source).map_err(|error| error.kind())?;
            Ok::<_, triga::ErrorKind>(translate(&shader, Dialect::Cuda).unwrap().source)
        });
        assert_eq!(actual, expected);
        assert_eq!(actual.is_ok(), !plain.contains("DEEP"));
        actual.is_ok()
    });
}

#[test]
fn mutated_shaders_compile_or_give_an_error() {
    let generate = |random: &mut Rng| {
        let shader = choose_item(random, SHADERS);
        format!("{ENTRY_POINT} {}", mutate_text(random, shader))
    };
    run_cases(2500, generate, |text| {
        let Err(error) = compile_shader(&text.into()) else { return true };
        // These errors come from the tokens alone, and must never be reported for a valid shader.
        let is_token_error =
            ["do not take an array", "is never closed"].iter().any(|words| error.to_string().contains(words));
        assert!(!is_token_error || text.len() > 1000 || !is_valid_for_naga(text), "{error}");
        false
    });
}

#[test]
fn any_generic_arguments_compile_or_give_an_error() {
    const NAMES: &[&str] =
        &["T", "N", "O", "S", "x", "i", "", "_", "e5", "f32", "array", "é", "1", "N = 1; const M", "T\n"];
    let generate = |random: &mut Rng| {
        let mut choose_name = |usual| if random.u8(..4) == 0 { choose_item(random, NAMES) } else { usual };
        let [type_name, count_name, override_name] = ["T", "N", "O"].map(&mut choose_name);
        let text = if random.bool() { GENERIC_SHADER.into() } else { mutate_text(random, GENERIC_SHADER) };
        let dtypes = [DType::F32, DType::F64, DType::Complex32, DType::Complex64, DType::U16, DType::I64, DType::Bool];
        Source::new(format!("{ENTRY_POINT} {text}"))
            .with_dtype(type_name, choose_item(random, &dtypes))
            .constant(count_name, choose_item(random, &[1, 2, 3, 0, -1, 1 << 14, 1 << 29, i64::MIN, i64::MAX]))
            .constant(override_name, choose_item(random, &[0.0, 1.0, 7.0, -0.0, 0.5, -1.0, 1e300, f64::NAN]))
    };
    run_cases(1000, generate, |source| compile_shader(source).is_ok());
}
