use triga_core::shader::{MAX_CHAIN, MAX_DEPTH, MAX_NESTING, MAX_SOURCE_BYTES, Shader};
use triga_core::{Capabilities, Complex32, ErrorKind, Result, Source};

const OUTPUT: &str = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;";
const WITH_F64: Capabilities = Capabilities { f64: true, int64: true, ..Capabilities::WEBGPU };

fn make_source(declarations: &str, body: &str) -> String {
    format!(
        "{declarations}\n{OUTPUT}\n@compute @workgroup_size(8)\nfn main(@builtin(local_invocation_index) i: u32) {{\n{body}\n}}"
    )
}

fn parse(declarations: &str, body: &str) -> Result<Shader> {
    parse_source(Source::new(make_source(declarations, body)))
}

fn parse_source(source: Source<'_>) -> Result<Shader> {
    Shader::from_source(&source.file("shaders/demo.wgsl"), "main", &Capabilities::WEBGPU)
}

fn format_errors<const N: usize>(results: [Result<Shader>; N]) -> String {
    results.map(|result| format!("{:?}", result.map(|shader| shader.name).unwrap_err())).join("\n\n")
}

#[test]
fn errors_show_file_line_and_caret() {
    let messages = format_errors([
        parse("", "\tlet é = 1; out[0] = nothing;"),
        parse("", "    out[0] = 1.5;"),
        parse("@group(0) @binding(1) var<storage> input: u32;", "    input = i;"),
        parse("", "    if i > 0 {\n    out[0] = u32(triga_exp_f32(1.0));"),
        parse("", "    if i >= 4 { return; }\n    workgroupBarrier();"),
        parse("fn f(x: u32) -> u32 { if x > 0 { return 1; } }", "    out[0] = f(i);"),
        parse("struct A { @align(32) a: u32 }\nstruct B { n: u32, a: A }\nvar<private> b: B;", "    out[0] = b.n;"),
        Shader::parse(&make_source("", ""), "mian", &Capabilities::WEBGPU),
        Shader::parse("", "main", &Capabilities::WEBGPU),
    ]);
    insta::assert_snapshot!(messages);
}

#[test]
fn missing_features_are_reported_at_their_line() {
    let buffers: String = (1..9).map(|n| format!("@group(0) @binding({n}) var<storage> b{n}: u32;\n")).collect();
    let messages = format_errors([
        parse("enable wgpu_f64;", "    out[0] = u32(triga_exp_f64(f64(i)));"),
        parse("enable f16;\nvar<private> half: f16;", "    out[0] = u32(half);"),
        parse("", "    out[0] = u32(u64(i) << 33);"),
        parse("enable subgroups;", "    out[0] = subgroupAdd(i);"),
        parse("var<workgroup> sum: atomic<u64>;", "    atomicAdd(&sum, 1lu);"),
        parse("@group(1) @binding(0) var image: texture_2d<u32>;", "    out[0] = textureLoad(image, vec2(i), 0).x;"),
        parse("var<workgroup> tile: array<u32, 5000>;", "    out[0] = tile[i];"),
        parse("var<workgroup> seen: array<bool, 5000>;", "    out[0] = u32(seen[i]);"),
        parse("", "    var table: array<u32, 100000>;\n    out[0] = table[i];"),
        parse(&buffers, "    out[0] = b1 + b2 + b3 + b4 + b5 + b6 + b7 + b8;"),
        parse_source(Source::new("@compute @workgroup_size(32, 32)\nfn main() {}")),
    ]);
    insta::assert_snapshot!(messages);
}

#[test]
fn a_bool_in_workgroup_memory_is_an_aligned_word() {
    for (members, bytes) in [
        ("a: bool, b: vec3<bool>", 32),
        ("a: bool, b: bool, c: u32", 12),
        ("a: bool, b: vec4f, c: array<bool, 5>", 64),
        ("a: bool, @size(24) b: u32", 28),
    ] {
        let parsed = |count: u32| {
            let declarations = format!("struct Item {{ {members} }}\nvar<workgroup> items: array<Item, {count}>;");
            parse(&declarations, "out[0] = u32(items[i].a);")
        };
        let max_count = Capabilities::WEBGPU.limits.workgroup_memory / bytes;
        assert!(parsed(max_count).is_ok(), "{members}");
        assert!(parsed(max_count + 1).is_err_and(|error| error.to_string().contains("workgroup memory")), "{members}");
    }
}

#[test]
fn items_unused_by_the_entry_point_are_ignored() {
    let others = "enable wgpu_f64;
        struct Params { scale: f64 }
        @group(1) @binding(0) var image: texture_2d<f32>;
        @group(1) @binding(1) var<uniform> params: Params;
        override UNSET: u32;
        @compute @workgroup_size(UNSET) fn other() { _ = params.scale; }
        @fragment fn shade() -> @location(0) vec4<f32> { return textureLoad(image, vec2(0), 0); }";
    let mut shader = parse(others, "out[i] = i;").unwrap();
    shader.unused.sort();
    assert_eq!(shader.unused, ["image", "params", "scale"]);
    assert_eq!(shader.bindings.len(), 1);
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let plain = make_source("// comment", "out[0] = nothing;");
    let expected = parse_source(Source::new(&plain)).unwrap_err().to_string();
    for ending in ["\r\n", "\r"] {
        let saved = format!("\u{feff}{}", plain.replace('\n', ending));
        assert_eq!(parse_source(Source::new(&saved)).unwrap_err().to_string(), expected);
        parse_source(Source::new(saved.replace("nothing", "1"))).unwrap();
    }
}

#[test]
fn a_function_may_end_in_a_loop_that_returns() {
    let function =
        "fn f(x: u32) -> u32 { var n = x; loop { if n > 9 { return n; } switch n { default { break; } } n++; } }";
    parse(function, "out[0] = f(i);").unwrap();
    parse(&function.replace("n++;", "break;"), "out[0] = f(i);").unwrap_err();
}

#[test]
fn an_alias_is_merged_with_its_target_type() {
    let declarations = "alias Pair = array<u32, 2>;
        fn swapped(pair: array<u32, 2>) -> Pair { return array(pair[1], pair[0]); }";
    let shader = parse(declarations, "out[0] = swapped(swapped(Pair(i, 1)))[0];").unwrap();
    assert_eq!(shader.module.types.iter().count(), 3, "u32, and two arrays of it");
}

#[test]
fn a_generic_type_is_substituted_unless_its_name_is_shadowed() {
    let first = "fn first(pair: array<T, 2>) -> T { return pair[0]; }";
    for (declarations, body) in [
        (first, "_ = first(array(T(), T()));"),
        ("struct Cell { T: T }", "_ = Cell(T()).T;"),
        ("", "var x: T; let T = i; out[0] = T;"),
    ] {
        let source = Source::new(make_source(declarations, body));
        parse_source(source.clone().with_type::<f32>("T")).unwrap();
        parse_source(source.with_type::<Complex32>("T")).unwrap();
    }
}

#[test]
fn types_and_constants_specialize_a_generic_kernel() {
    let generic = "@id(7) override WIDTH: u32;
        override HEIGHT = WIDTH / 4;
        var<workgroup> tile: array<T, WIDTH>;
        @compute @workgroup_size(WIDTH, HEIGHT)
        fn main() { var local: array<T, N>; tile[0] = triga_exp_T(local[N - 1] * RATE); }";
    let source = Source::new(generic).constant("WIDTH", 16).constant("N", 3).constant("RATE", 0.5);
    for (source, name, function) in [
        (source.clone().with_type::<f32>("T"), "main<f32>", "fn triga_exp_f32"),
        (source.clone().with_type::<f64>("T"), "main<f64>", "fn triga_exp_f64"),
        (source.clone().with_type::<Complex32>("T"), "main<Complex32>", "fn triga_exp_c32"),
    ] {
        let shader = Shader::from_source(&source, "main", &WITH_F64).unwrap();
        assert_eq!((shader.name.as_str(), shader.workgroup_size), (name, [16, 4, 1]));
        assert!(shader.source[shader.prelude_start..].contains(function));
    }
    let source = source.with_type::<f32>("T");
    let messages = format_errors([
        parse_source(Source::new(generic).with_type::<f32>("T").constant("N", 3).constant("RATE", 1)),
        parse_source(source.clone().constant("WIDTH", 2.5)),
        parse_source(source.clone().constant("WIDTH", -1)),
        parse_source(source.clone().constant("WIDTH", 0)),
        parse_source(source.clone().constant("WIDHT", 8)),
        parse_source(source.clone().constant("N = 1; const M", 8)),
        parse_source(source.clone().constant("RATE", f64::NAN)),
        parse_source(source.clone().with_type::<u8>("T")),
        parse_source(source.with_type::<f64>("T")),
    ]);
    insta::assert_snapshot!(messages);
}

#[test]
fn shaders_parse_up_to_the_limits_and_are_rejected_beyond() {
    let chain = |count: usize, link: &dyn Fn(usize) -> String| (0..count).map(link).collect::<String>();
    type Shape<'a> = &'a dyn Fn(usize) -> Result<Shader>;
    let shapes: [(usize, Shape<'_>); 8] = [
        (MAX_NESTING - 1, &|n| parse("", &format!("out[0] = {}i{};", "(".repeat(n), ")".repeat(n)))),
        (MAX_NESTING - 1, &|n| parse("", &format!("{}{}", "if i > 0 {".repeat(n), "}".repeat(n)))),
        (MAX_CHAIN - 1, &|n| parse("", &format!("out[0] = i{};", " + i".repeat(n)))),
        (MAX_CHAIN / 2 - 1, &|n| parse("", &format!("_ = i > 0{};", " && i > 0".repeat(n)))),
        (MAX_CHAIN - 1, &|n| parse("", &format!("_ = vec2(i){};", ".yx".repeat(n)))),
        (MAX_CHAIN - 1, &|n| parse("", &format!("{} {{}} workgroupBarrier();", "if i == 0 {} else ".repeat(n)))),
        (MAX_DEPTH as usize - 1, &|n| {
            let functions = chain(n, &|k| format!("fn f{k}() {{ f{}(); }}", k + 1));
            parse(&format!("{functions} fn f{n}() {{}}"), "f0();")
        }),
        (MAX_DEPTH as usize - 1, &|n| {
            let structs = chain(n, &|k| format!("struct S{k} {{ inner: S{} }}", k + 1));
            parse(&format!("{structs} struct S{n} {{ value: u32 }}"), "var s: S0;")
        }),
    ];
    for (index, (max_count, shape)) in shapes.into_iter().enumerate() {
        shape(max_count).unwrap_or_else(|error| panic!("shape {index}: {error}"));
        for count in [max_count + 3, 20_000] {
            let error = shape(count).map(drop).unwrap_err();
            assert!(error.kind() == ErrorKind::Limit && error.to_string().len() < 1000, "shape {index}: {error}");
        }
    }
    assert_eq!(parse("", &" ".repeat(MAX_SOURCE_BYTES)).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn short_sources_that_expand_beyond_the_limits_are_rejected() {
    let doubling = |link: &dyn Fn(usize, usize) -> String| (0..24).map(|k| link(k + 1, k)).collect::<String>();
    let calls = doubling(&|outer, inner| format!("fn g{outer}() {{ g{inner}(); g{inner}(); }}\n"));
    let constants = doubling(&|outer, inner| format!("const C{outer} = array(C{inner}, C{inner});\n"));
    let structs = doubling(&|outer, inner| format!("struct S{outer} {{ a: S{inner}, b: S{inner} }}\n"));
    let table = "@group(0) @binding(1) var<storage> table: array<u32, 20000>;";
    for (declarations, body, expected_message) in [
        (format!("fn g0() {{ out[0]++; }} {calls}"), "g24();", "operations with its calls inlined"),
        (format!("const C0 = 1u; {constants}"), "_ = C24[i];", "components, in all uses"),
        (format!("fn g0() {{ {} }} {calls}", "workgroupBarrier();".repeat(100)), "g15();", "operations with its calls"),
        (
            format!("var<private> a: array<u32, 8000>; fn g0() {{ a = a; }} {calls}"),
            "g8();",
            "operations with its calls",
        ),
        (String::new(), &format!("const C0 = 1; {constants}"), "components, in all uses"),
        (format!("const T = array({});", "1, ".repeat(2000)), &"_ = T[0];".repeat(1100), "components, in all uses"),
        ((0..20_000).map(|k| format!("fn f{k}() {{}}")).collect(), "", "20002 declarations"),
        (format!("alias S0 = bool; {structs}"), "var s = S24();", "members, with those of nested structs"),
        (table.to_string(), "let copy = table; out[0] = copy[i];", "80000 bytes in one value"),
    ] {
        let error = parse(&declarations, body).unwrap_err();
        assert!(error.kind() == ErrorKind::Limit && error.to_string().contains(expected_message), "{error}");
    }
    parse(table, "out[0] = table[i];").unwrap();
}

#[test]
fn built_ins_may_be_shadowed_unless_the_prelude_needs_them() {
    for declaration in ["fn abs(x: f32) -> f32 { return x; }", "var<private> abs = 1;", "const abs = 1;"] {
        parse(declaration, "out[0] = i;").unwrap();
        let message = parse(declaration, "_ = triga_hypot_f32(f32(i), 1.0);").unwrap_err().to_string();
        assert!(message.contains("`abs` hides the built-in") && message.contains("demo.wgsl:1:"), "{message}");
    }
    parse("struct S { abs: f32 } const cross = 1;", "var abs = triga_hypot_f32(f32(i), 1.0);").unwrap();
}

#[test]
fn a_pointer_to_shared_memory_is_to_a_whole_variable_of_the_right_type() {
    let declarations = "var<workgroup> one: u32; var<workgroup> many: array<u32, 2>; var<private> mine: u32;
        fn wait_if_set(flag: ptr<workgroup, u32>) { if *flag > 0 { workgroupBarrier(); } }
        fn clear(cell: ptr<workgroup, u32>) { *cell = 0; }";
    parse(declarations, "clear(&one);").unwrap();
    for (body, expected_message) in [
        ("clear(&many[i]);", "pass the whole variable"),
        ("clear();", "takes 1 arguments, not 0"),
        ("clear(&mine);", "expected `ptr<workgroup, u32>`"),
        ("wait_if_set(&one);", "a barrier is under"),
    ] {
        let message = parse(declarations, body).unwrap_err().to_string();
        assert!(message.contains(expected_message) && message.contains("demo.wgsl:"), "{message}");
    }
}

#[test]
fn long_flat_shaders_are_within_the_limits() {
    let statements = "if i > 1 { out[i] += 1; } else { out[0] -= 2; }\n".repeat(2 * MAX_CHAIN);
    let table = format!("const TABLE = array({});", "-1.5e-3, ".repeat(2000));
    parse(&table, &format!("{statements} workgroupBarrier();")).unwrap();
}

#[test]
fn a_truncated_shader_returns_an_error_without_panicking() {
    let whole =
        make_source("/* é */ override N = 2u; struct P { v: vec2<f32> }", "out[i] = u32(triga_tanh_f32(P().v.x)) * N;");
    for (end, _) in whole.char_indices() {
        let message = parse_source(Source::new(&whole[..end])).unwrap_err().to_string();
        assert!(!message.contains("a compiler failed"), "{message}");
    }
}

#[test]
fn chains_of_constants_that_do_not_grow_are_accepted() {
    for (first, next) in [
        ("1.0", "($ + $) / 2"),
        ("vec2(1.0)", "vec2($.y, $.x) * $"),
        ("array(1, 2, 3)", "array($[1], $[2], max($[0], $[1]))"),
        ("Pair(1, array(1, 2))", "Pair($.many[0], array($.one, $.many[1]))"),
    ] {
        let link = |k: usize| format!("const C{} = {};\n", k + 1, next.replace('$', &format!("C{k}")));
        let constants: String = (0..100).rev().map(link).collect();
        let declarations = format!("{constants} const C0 = {first}; struct Pair {{ one: u32, many: array<u32, 2> }}");
        parse(&declarations, "_ = C100;").unwrap();
    }
}

#[test]
fn a_large_zero_value_is_not_expanded_to_find_a_type_error() {
    let declarations = "const COUNT = 1 << 28; alias Large = array<u32, COUNT>; struct S { n: u32, large: Large }
        const ZERO = S(); const TABLE = array(1, 2);";
    for body in ["_ = Large() + 1;", "_ = -(ZERO.large);", "_ = select(S(), ZERO, true);", "_ = all(array<S, 1>()[0]);"]
    {
        let message = parse(declarations, body).unwrap_err().to_string();
        assert!(message.contains("do not take an array or a struct") && message.contains("demo.wgsl:6:"), "{message}");
    }
    for body in
        ["out[0] = ZERO.n + ZERO.large[7];", "let TABLE = 1u; out[0] = TABLE + 1;", "for (var S = 0; S < 1; S++) {}"]
    {
        parse(declarations, body).unwrap();
    }
}

#[test]
fn chains_count_through_brackets_templates_and_strings() {
    let half = " + i".repeat(MAX_CHAIN / 2 + 1);
    for body in [
        format!("_ = max(i{half}, 1){half};"),
        format!("_ = i{half} + array<u32, 1>(i)[0]{half};"),
        format!("_ = true{};", " == true".repeat(2 * MAX_CHAIN)),
        format!("debugPrintf(\"/*\"); _ = i{half}{half}; // */"),
    ] {
        let message = parse("", &body).unwrap_err().to_string();
        assert!(message.contains("operators or `else` branches"), "{message}");
    }
}

#[test]
fn a_nested_alignment_is_found_however_it_is_written() {
    for alignment in ["32", "0x20u", "WIDTH * 4", "32 /* ) */,"] {
        let declare = |attribute: &str| {
            format!(
                "const WIDTH = 8; struct A {{ @align({alignment}) a: u32 }} struct B {{ n: u32, {attribute} a: A }}"
            )
        };
        let message = parse(&declare(""), "var b: B;").unwrap_err().to_string();
        assert!(message.contains("the `@align(32)` within"), "{message}");
        parse(&declare("@align(32)"), "var b: B;").unwrap();
    }
}

#[test]
fn scalars_count_towards_the_stack_only_around_barriers() {
    let arrays = "fn fill(i: u32) { var a: array<u32, 200>; a[i] = 1; var scalar = i; }";
    let get_stack_size = |body| parse(arrays, body).unwrap().stack_size;
    assert_eq!(get_stack_size("fill(i); fill(i); let x = out[i];"), 1600);
    // The two arrays, and now `x` too.
    assert_eq!(get_stack_size("fill(i); fill(i); let x = out[i]; workgroupBarrier(); out[i] = x;"), 1604);
    assert_eq!(get_stack_size("{ let x = out[i]; out[0] = x; } workgroupBarrier(); let y = out[i]; out[1] = y;"), 0);
}

const POINTER_FUNCTIONS: &str = "var<private> counter: u32; var<private> other: u32; var<workgroup> total: atomic<u32>;
fn copy(target_: ptr<function, u32>, source: ptr<function, u32>) { *target_ = *source; }
fn add(a: ptr<function, u32>, b: ptr<function, u32>) -> u32 { return *a + *b; }
fn set_first(a: ptr<function, u32>, b: ptr<function, u32>) { *a = 1; }
fn forward(a: ptr<function, u32>, b: ptr<function, u32>) { let p = a; copy(&*p, b); }
fn increment() { counter++; }
fn read_counter() -> u32 { return counter; }
fn write_and_read(p: ptr<private, u32>) { *p = read_counter(); }
fn read_and_write(p: ptr<private, u32>) -> u32 { increment(); return *p; }
fn read_both(p: ptr<private, u32>) -> u32 { return *p + counter; }
fn ignore(p: ptr<private, u32>) { increment(); }
fn add_total(p: ptr<workgroup, atomic<u32>>) { atomicAdd(p, atomicLoad(&total)); }
fn first(p: ptr<storage, array<u32>, read_write>) { out[1] = p[0]; }
fn measure(p: ptr<storage, array<u32>, read_write>) { out[1] = arrayLength(p); }";

#[test]
fn aliased_pointers_are_rejected_at_the_call() {
    let parse_call = |call| parse(POINTER_FUNCTIONS, &format!("var x = i; var y = i; var a = array(i, i);\n{call};"));
    for call in [
        "copy(&x, &x)",
        "copy(&a[0], &a[1])",
        "let p = &x; copy(p, &x)",
        "set_first(&x, &x)",
        "forward(&y, &y)",
        "write_and_read(&counter)",
        "_ = read_and_write(&counter)",
        "add_total(&total)",
        "first(&out)",
    ] {
        let error = parse_call(call).unwrap_err();
        let is_located = error.to_string().contains("aliased pointers") && error.to_string().contains("demo.wgsl:19:");
        assert!(error.kind() == ErrorKind::Compile && is_located, "{call}: {error}");
    }
    for call in [
        "copy(&x, &y)",
        "forward(&x, &a[0])",
        "x = add(&x, &x)",
        "write_and_read(&other)",
        "counter = read_both(&counter)",
        "ignore(&counter)",
        "measure(&out)",
    ] {
        parse_call(call).unwrap_or_else(|error| panic!("{call}: {error}"));
    }
    insta::assert_snapshot!(format_errors([parse_call("forward(&y, &y)"), parse_call("write_and_read(&counter)")]));
}
