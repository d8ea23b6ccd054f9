// Definitions for the expressions of floats.rs, which defines `T`, `load_operand` and `put_components1` for each type.

fn put_components2(x: vec2<T>) { put_components1(x.x); put_components1(x.y); }

fn put_components3(x: vec3<T>) { put_components2(x.xy); put_components1(x.z); }

fn put_components4(x: vec4<T>) { put_components2(x.xy); put_components2(x.zw); }

fn put_components6(x: mat2x3<T>) { put_components3(x[0]); put_components3(x[1]); }

fn probe_expressions() {
    let a = load_operand(0u);
    let b = load_operand(1u);
    let c = load_operand(2u);
    let d = load_operand(3u);
    let u = vec3(a, b, c);
    let v = vec3(d, a, b);
    let m = mat2x3(u, v);
    // In (0, 1), and in (1, 4).
    let small = (abs(a) + T(0.25)) / T(4);
    let large = abs(b) + T(1.25);
    EXPRESSIONS
}
