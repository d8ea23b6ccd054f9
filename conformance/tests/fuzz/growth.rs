//! Short shaders whose expansion grows exponentially with the line count.

use fastrand::Rng;
use triga::shader::Shader;
use triga::{Device, Source, host};
use triga_codegen::{Dialect, translate};

use crate::runner::run_cases;
use crate::text::{choose_item, insert_trivia};

/// Definitions of level 0, of level `#` from level `$`, and a use of the last level, `$`.
const CHAINS: &[[&str; 3]] = &[
    ["const a0 = 1;", "const a# = array( a$, a$ );", "_ = a$;"],
    ["const a0 = mat4x4f() * 2;", "const a# = array( (a$), ((a$)), a$ );", "let x = a$;"],
    ["const a0 = vec2(1.5);", "const a# = array( array( a$, a$ ) )[0];", "var x = a$;"],
    ["const a0 = 1u; alias T0 = u32;", "alias T# = array<T$, 2>; const a# = T#( a$, a$ );", "_ = array( a$ );"],
    ["const a0 = 1u; alias T0 = u32;", "struct T# { x: T$, y: T$ } const a# = T#( a$, a$ );", "_ = a$.x;"],
    ["const a·0 = 1;", "const a·# = array( a·$, a·$, );", "_ = a·$;"],
    ["const a0 = 1.0;", "const a# = a$ * a$ / a$;", "out[0] = u32(a$);"],
    ["alias T0 = bool;", "struct T# { x: T$, y: T$ }", "_ = T$() == T$();"],
    ["alias T0 = bool;", "struct T# { x: T$, y: T$ }", "var x = T$(); var y = x;"],
    ["const n0 = 1;", "const n# = n$ + n$;", "_ = ! array<bool, n$>();"],
    ["const n0 = 1;", "const n# = n$ + n$;", "const z = array<array<u32, n$>, 1>(); _ = u32( z[0] );"],
    ["const n0 = 1;", "const n# = n$ + n$;", "var x: array<u32, n$>; out[0] = x[out[1]];"],
    ["override n0 = 1u;", "override n# = n$ + n$;", "out[0] = n$;"],
    ["fn f0() { out[0]++; }", "fn f#() { f$(); f$(); }", "f$();"],
    ["fn f0() { workgroupBarrier(); }", "fn f#() { f$(); if arrayLength(&out) > 1 { f$(); } }", "f$();"],
    [
        "var<workgroup> a: u32; var<workgroup> b: u32; fn f0(p: ptr<workgroup, u32>) { _ = *p; }",
        "fn f#(p: ptr<workgroup, u32>) { f$(p); f$(&b); }",
        "f$(&a);",
    ],
];

fn generate_shader(random: &mut Rng) -> String {
    let [first, link, last] = choose_item(random, CHAINS);
    let length = choose_item(random, &[2, 9, 24, 28, 30, 60, 500]);
    let fill =
        |template: &str, level: u32| template.replace('$', &level.to_string()).replace('#', &(level + 1).to_string());
    let mut lines: Vec<_> = (0..length).map(|level| fill(link, level)).collect();
    let is_local = link.starts_with("const") && random.bool();
    if !is_local {
        random.shuffle(&mut lines);
    }
    let lines = lines.join(" ");
    let (outer, inner) = if is_local { ("", &*lines) } else { (&*lines, "") };
    let text = format!(
        "@compute @workgroup_size(1) fn main() {{ {inner} {} }} {outer} {first} \
         @group(0) @binding(0) var<storage, read_write> out: array<u32>;",
        fill(last, length)
    );
    insert_trivia(random, &text)
}

#[test]
fn doubling_chains_compile_or_are_rejected_quickly() {
    let device = Device::new(host::Options::gpu().open().unwrap());
    run_cases(300, generate_shader, |text| {
        match device.kernel(text, "main") {
            Ok(_) => {
                let shader = Shader::from_source(&Source::new(text), "main", device.capabilities()).unwrap();
                translate(&shader, Dialect::Pocl).unwrap();
                return true;
            }
            Err(error) => assert!(!error.to_string().contains("a compiler failed"), "{error}"),
        }
        false
    });
}
