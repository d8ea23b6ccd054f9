//! Accurate math for WGSL kernels, under names that start with `triga_`.
//!
//! A kernel calls, for example, `triga_sin_f32` or `triga_pow_f64`, and the definitions that it references are appended
//! to it. Directives cannot be appended, so a kernel that uses `f64` values must declare `enable wgpu_f64;` itself.
//!
//! WGSL has no generics, so most of the files here are templates, instantiated for 32 and for 64 bits. `F`, `I` and `U`
//! are the float, signed and unsigned type of that width, and `C` is a complex number, as a `vec2<F>`. Between the
//! underscores of a name they are `f32`, `i32`, `u32` and `c32`, or the same with 64.
//!
//! The code requires only that `+ - *` round correctly: `/` and `inverseSqrt` may have 2.5 ulp of error, `fma` may
//! round twice, subnormals may flush, and `min` and `max` may drop NaN. No transcendental built-in is used.

use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Capabilities;
use crate::shader::text;

const PREFIX: &str = "triga_";

/// The one constant that depends on the device.
const FUSED_FMA: &str = "triga_fma_is_fused";

const NON_GENERIC_FILES: &[&str] = &[
    include_str!("constants.wgsl"),
    include_str!("series_f32.wgsl"),
    include_str!("series_f64.wgsl"),
    include_str!("rounding.wgsl"),
    include_str!("vec4.wgsl"),
    include_str!("philox.wgsl"),
];

const TEMPLATES: &[&str] = &[
    include_str!("float.wgsl"),
    include_str!("double_float.wgsl"),
    include_str!("division.wgsl"),
    include_str!("exponential.wgsl"),
    include_str!("trigonometric.wgsl"),
    include_str!("complex.wgsl"),
    include_str!("integer.wgsl"),
    include_str!("random.wgsl"),
];

/// The maximum iteration count of each definition's loop, including the final exit test.
const LOOP_ITERATIONS: &[(&str, u64)] = &[
    ("triga_fmod_f32", 33),
    ("triga_fmod_f64", 187),
    ("triga_pow_u32", 33),
    ("triga_pow_u64", 65),
    ("triga_pow_c32", 8),
    ("triga_pow_c64", 8),
];

/// The text of each definition, by name.
static DEFINITIONS: LazyLock<FxHashMap<String, String>> = LazyLock::new(|| {
    let instantiated = TEMPLATES.iter().flat_map(|template| [32, 64].map(|bits| instantiate(template, bits)));
    let mut definitions = FxHashMap::<String, String>::default();
    for file in instantiated.chain(NON_GENERIC_FILES.iter().map(|file| file.to_string())) {
        let mut name = "";
        for line in file.lines().filter(|line| !line.is_empty() && !line.trim_start().starts_with("//")) {
            if line.starts_with(char::is_alphabetic) {
                name = tokenize(line).nth(1).expect("a definition starts with a keyword and a name");
            }
            definitions.entry(name.into()).or_default().extend([line, "\n"]);
        }
    }
    definitions
});

/// Returns the definitions that `source` references, directly or transitively, to be appended to it. Names that
/// `source` defines itself are omitted.
///
/// ```
/// use triga_core::{Capabilities, prelude};
///
/// let definitions = prelude::collect_definitions("fn f(x: f32) -> f32 { return triga_tanh_f32(x); }", &Capabilities::WEBGPU);
/// assert!(definitions.contains("fn triga_tanh_f32") && !definitions.contains("f64"));
/// ```
pub fn collect_definitions(source: &str, capabilities: &Capabilities) -> String {
    let mut text = String::new();
    if !source.contains(PREFIX) {
        return text;
    }
    let mut present = find_defined_names(source);
    let mut pending = vec![source];
    while let Some(referrer) = pending.pop() {
        for name in tokenize(referrer).filter(|token| token.starts_with(PREFIX) && present.insert(token)) {
            if let Some(definition) = DEFINITIONS.get(name) {
                text += definition;
                pending.push(definition);
            } else if name == FUSED_FMA {
                text += &format!("const {FUSED_FMA} = {};\n", capabilities.fused_multiply_add);
            }
        }
    }
    text
}

/// An upper bound on the loop iterations inside the prelude's functions, if each call in `source` runs once. See
/// [`Limits::loop_iterations`](crate::Limits::loop_iterations).
pub fn count_loop_iterations(source: &str) -> u64 {
    let count_call = |(name, definition): (&String, &String)| {
        let direct_count = LOOP_ITERATIONS.iter().find(|(looping, _)| looping == name).map_or(0, |&(_, count)| count);
        direct_count + definition.split_once(name.as_str()).map_or(0, |(_, body)| count_loop_iterations(body))
    };
    tokenize(source).filter_map(|token| DEFINITIONS.get_key_value(token)).map(count_call).sum()
}

/// The `triga_` names that `source` declares at module scope.
fn find_defined_names(source: &str) -> FxHashSet<&str> {
    let mut names = FxHashSet::default();
    let (mut depth, mut previous) = (0_isize, "");
    for token in tokenize(source) {
        match (previous, token) {
            (_, "{") => depth += 1,
            (_, "}") => depth -= 1,
            ("fn" | "const" | "struct" | "alias" | "override", _) if depth == 0 && token.starts_with(PREFIX) => {
                names.insert(token);
            }
            _ => {}
        }
        previous = token;
    }
    names
}

fn tokenize(source: &str) -> impl Iterator<Item = &str> {
    text::tokenize(source).map(|(_, token)| token)
}

/// Substitutes the types in `template` for one width: 32 or 64 `bits`.
#[doc(hidden)]
pub fn instantiate(template: &str, bits: u32) -> String {
    let mut text = String::with_capacity(template.len() * 5 / 4);
    for piece in template.split_inclusive(|character: char| !character.is_alphanumeric()) {
        match piece.as_bytes() {
            [b'C', end] if !end.is_ascii_alphanumeric() && !text.ends_with('_') => {
                text += &format!("vec2<f{bits}>{}", &piece[1..]);
            }
            [letter @ (b'F' | b'I' | b'U' | b'C'), end] if !end.is_ascii_alphanumeric() => {
                text += &format!("{}{bits}{}", letter.to_ascii_lowercase() as char, &piece[1..]);
            }
            _ => text += piece,
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use naga::valid::{ValidationFlags, Validator};

    use super::*;

    fn collect_for_webgpu(source: &str) -> String {
        collect_definitions(source, &Capabilities::WEBGPU)
    }

    fn validate(source: &str, capabilities: naga::valid::Capabilities) {
        let module = naga::front::wgsl::parse_str(source).unwrap_or_else(|e| panic!("{}", e.emit_to_string(source)));
        if let Err(e) = Validator::new(ValidationFlags::all(), capabilities).validate(&module) {
            panic!("{}", e.emit_to_string(source));
        }
    }

    fn join_names(predicate: impl Fn(&str) -> bool) -> String {
        DEFINITIONS.keys().filter(|name| predicate(name)).flat_map(|name| [name, " "]).collect()
    }

    #[test]
    fn every_definition_is_valid() {
        validate(
            &format!("enable wgpu_f64;\n{}", collect_for_webgpu(&join_names(|_| true))),
            naga::valid::Capabilities::all(),
        );
    }

    #[test]
    fn functions_of_32_bits_need_no_optional_capability() {
        validate(&collect_for_webgpu(&join_names(|name| !name.contains("64"))), naga::valid::Capabilities::empty());
    }

    #[test]
    fn integers_of_64_bits_need_no_f64() {
        let source = collect_for_webgpu(&join_names(|name| !name.contains("f64") && !name.contains("c64")));
        validate(&source, naga::valid::Capabilities::SHADER_INT64);
    }

    #[test]
    fn every_loop_has_an_iteration_bound() {
        for (name, definition) in DEFINITIONS.iter() {
            let loop_count = tokenize(definition).filter(|token| ["for", "while", "loop"].contains(token)).count();
            assert_eq!(loop_count, LOOP_ITERATIONS.iter().filter(|(looping, _)| looping == name).count(), "{name}");
        }
        assert_eq!(count_loop_iterations("triga_remainder_f64(a, b) + triga_pow_i32(c, d) + triga_sin_f32(e)"), 220);
    }

    #[test]
    fn only_referenced_definitions_are_added() {
        let comments = "// triga_sin_f32\r\n/* é /* triga_cos_f32 */ triga_tan_f32 */ my_triga_exp_f32 triga_unknown";
        assert_eq!(collect_for_webgpu(comments), "");
        let text = collect_for_webgpu(&format!("{comments} triga_isnan_f32(a) | triga_isnan_f32(b)"));
        assert_eq!(text.matches("fn triga_isnan_f32").count(), 1);
        assert!(text.lines().count() < 12, "{text}");
    }

    #[test]
    fn kernel_definition_overrides_prelude() {
        let source = "fn triga_exp_f32(x: f32) -> f32 { return exp(x); }
            fn f(x: f32) -> f32 { const triga_pi_f32 = 3.0; return triga_exp_f32(x) + triga_acos_f32(triga_pi_f32); }";
        let text = collect_for_webgpu(source);
        assert!(!text.contains("triga_exp"), "{text}");
        validate(&format!("{source}\n{text}"), naga::valid::Capabilities::empty());
    }
}
