//! Every built-in function of floats, vectors and matrices, in every float type.
//!
//! These checks verify which function is computed, so rounded results get the tolerance of WGSL's least accurate
//! functions. The math prelude has separate accuracy checks.

use super::probe::{self, Row};
use crate::prelude::*;

/// The operands that floats.wgsl names. `a` to `d` are multiples of 0.25 between -2.5 and 2.5.
#[derive(Clone, Copy, Debug)]
struct Operands {
    a: f64,
    b: f64,
    c: f64,
    d: f64,
}

impl Operands {
    fn u(self) -> [f64; 3] {
        [self.a, self.b, self.c]
    }

    fn v(self) -> [f64; 3] {
        [self.d, self.a, self.b]
    }

    fn small_value(self) -> f64 {
        (self.a.abs() + 0.25) / 4.0
    }

    fn large_value(self) -> f64 {
        self.b.abs() + 1.25
    }

    /// `p * u + q * v`.
    fn combine_vectors(self, p: f64, q: f64) -> Vec<f64> {
        (0..3).map(|i| p * self.u()[i] + q * self.v()[i]).collect()
    }
}

fn dot(p: &[f64], q: &[f64]) -> f64 {
    p.iter().zip(q).map(|(p, q)| p * q).sum()
}

fn cross(p: [f64; 3], q: [f64; 3]) -> Vec<f64> {
    (0..3).map(|i| p[(i + 1) % 3] * q[(i + 2) % 3] - p[(i + 2) % 3] * q[(i + 1) % 3]).collect()
}

fn frexp(x: f64) -> Vec<f64> {
    let exponent = if x == 0.0 { 0.0 } else { x.abs().log2().floor() + 1.0 };
    vec![x / exponent.exp2(), exponent]
}

/// A WGSL expression, and a function that computes its expected components.
type Expression = (&'static str, fn(Operands) -> Vec<f64>);

/// These need no rounding, even in `f16`.
const EXACT: &[Expression] = &[
    ("vec4(a + b, a - b, a * b, -a)", |x| vec![x.a + x.b, x.a - x.b, x.a * x.b, -x.a]),
    ("vec2(a / T(4), a % T(2))", |x| vec![x.a / 4.0, x.a % 2.0]),
    ("vec4<T>(vec4((a < b), (a >= b), a == b, a != b))", |x| {
        [x.a < x.b, x.a >= x.b, x.a == x.b, x.a != x.b].map(f64::from).into()
    }),
    ("vec4(floor(a), ceil(a), trunc(a), round(a))", |x| {
        vec![x.a.floor(), x.a.ceil(), x.a.trunc(), x.a.round_ties_even()]
    }),
    ("vec3(abs(a), sign(a), fract(a))", |x| vec![x.a.abs(), f64::from(x.a != 0.0) * x.a.signum(), x.a - x.a.floor()]),
    ("vec3(min(a, b), max(a, b), saturate(a))", |x| vec![x.a.min(x.b), x.a.max(x.b), x.a.clamp(0.0, 1.0)]),
    ("clamp(u, vec3(-large), vec3(small))", |x| x.u().map(|u| u.clamp(-x.large_value(), x.small_value())).into()),
    ("vec2(step(a, b), fma(a, b, c))", |x| vec![f64::from(x.a <= x.b), x.a * x.b + x.c]),
    ("mix(u, v, c)", |x| x.combine_vectors(1.0 - x.c, x.c)),
    ("ldexp(u.xy, vec2(i32(c), -2))", |x| vec![x.a * x.c.trunc().exp2(), x.b / 4.0]),
    ("vec2(modf(a).fract, modf(u).whole.y)", |x| vec![x.a.fract(), x.b.trunc()]),
    ("vec2(frexp(a).fract, T(frexp(v).exp.y))", |x| frexp(x.a)),
    ("vec3(T(i32(a)), T(u32(a)), T(f32(a)))", |x| vec![x.a.trunc(), x.a.trunc().max(0.0), x.a]),
    ("dot(u, v)", |x| vec![dot(&x.u(), &x.v())]),
    ("cross(u, v)", |x| cross(x.u(), x.v())),
    ("faceForward(u, u, v)", |x| x.combine_vectors(if dot(&x.u(), &x.v()) < 0.0 { 1.0 } else { -1.0 }, 0.0)),
    ("m * vec2(c, d)", |x| x.combine_vectors(x.c, x.d)),
    ("v * m", |x| vec![dot(&x.v(), &x.u()), dot(&x.v(), &x.v())]),
    ("m * mat2x2(a, b, c, d)", |x| [x.combine_vectors(x.a, x.b), x.combine_vectors(x.c, x.d)].concat()),
    ("c * m + m * d - mat2x3(v, u)", |x| {
        [x.combine_vectors(x.c + x.d, -1.0), x.combine_vectors(-1.0, x.c + x.d)].concat()
    }),
    ("transpose(m)[2]", |x| vec![x.c, x.b]),
    ("mat2x3<T>(mat2x3<f32>(m))", |x| [x.u(), x.v()].concat()),
    ("determinant(mat2x2(a, b, c, d))", |x| vec![x.a * x.d - x.b * x.c]),
];

const ROUNDED: &[Expression] = &[
    ("vec3(a / large, sqrt(large), inverseSqrt(large))", |x| {
        vec![x.a / x.large_value(), x.large_value().sqrt(), x.large_value().powf(-0.5)]
    }),
    ("smoothstep(-large, large, a)", |x| {
        let t = (0.5 + 0.5 * x.a / x.large_value()).clamp(0.0, 1.0);
        vec![t * t * (3.0 - 2.0 * t)]
    }),
    ("vec3(length(u), length(a), distance(u, v))", |x| {
        vec![
            dot(&x.u(), &x.u()).sqrt(),
            x.a.abs(),
            dot(&x.combine_vectors(1.0, -1.0), &x.combine_vectors(1.0, -1.0)).sqrt(),
        ]
    }),
    ("normalize(vec2(a, large))", |x| {
        vec![x.a / x.a.hypot(x.large_value()), x.large_value() / x.a.hypot(x.large_value())]
    }),
    ("reflect(u, v / T(4))", |x| x.combine_vectors(1.0, -dot(&x.u(), &x.v()) / 8.0)),
    ("refract(vec2(T(0.6), T(-0.8)), vec2(T(0), T(1)), large)", |x| {
        let square = 1.0 - x.large_value().powi(2) * 0.36;
        if square < 0.0 { vec![0.0; 2] } else { vec![0.6 * x.large_value(), -square.sqrt()] }
    }),
    ("determinant(mat3x3(u, v, vec3(T(1), T(0), T(-1))))", |x| vec![dot(&cross(x.u(), x.v()), &[1.0, 0.0, -1.0])]),
    (
        "determinant(mat4x4(vec4(u, T(0)), vec4(v, T(0)), vec4(T(1), T(0), T(0), T(1)), vec4(T(0), T(1), T(0), T(1))))",
        |x| vec![dot(&cross(x.u(), x.v()), &[1.0, -1.0, 0.0])],
    ),
];

/// WGSL has these for `f32` and `f16` only.
const TRANSCENDENTAL: &[Expression] = &[
    ("vec3(sin(a), cos(a), tan(small))", |x| vec![x.a.sin(), x.a.cos(), x.small_value().tan()]),
    ("vec3(asin(small), acos(small), atan(a))", |x| vec![x.small_value().asin(), x.small_value().acos(), x.a.atan()]),
    ("atan2(small, -large)", |x| vec![x.small_value().atan2(-x.large_value())]),
    ("vec3(sinh(a), cosh(a), tanh(a))", |x| vec![x.a.sinh(), x.a.cosh(), x.a.tanh()]),
    ("vec3(asinh(a), acosh(large), atanh(small))", |x| {
        vec![x.a.asinh(), x.large_value().acosh(), x.small_value().atanh()]
    }),
    ("vec4(exp(a), exp2(a), log(small), log2(small))", |x| {
        vec![x.a.exp(), x.a.exp2(), x.small_value().ln(), x.small_value().log2()]
    }),
    ("pow(large, a)", |x| vec![x.large_value().powf(x.a)]),
    ("vec2(degrees(a), radians(a * T(64)))", |x| vec![x.a.to_degrees(), (x.a * 64.0).to_radians()]),
];

/// Every operand and every output is stored as `f32`.
const THROUGH_F32: &str = "fn load_operand(i: u32) -> T { return T(bitcast<f32>(row[i])); }
    fn put_components1(x: T) { put_float(f32(x)); }";

pub fn checks(group: &mut Group) {
    group.add_as("functions_of_f32", |cx| check_functions(cx, "alias T = f32;", TRANSCENDENTAL, 1e-3));
    group
        .add_as("functions_of_f64", |cx| check_functions(cx, "enable wgpu_f64; alias T = f64;", &[], 2e-7))
        .needs(Need::F64);
    group
        .add_as("functions_of_f16", |cx| check_functions(cx, "enable f16; alias T = f16;", TRANSCENDENTAL, 2e-2))
        .needs(Need::F16);
}

fn check_functions(cx: &Context, declaration: &str, extra_expressions: &[Expression], tolerance: f64) -> Outcome {
    let mut random = cx.random();
    let mut quarter = || f64::from(random.i32(-10..=10)) / 4.0;
    let operands: Vec<_> =
        (0..256).map(|_| Operands { a: quarter(), b: quarter(), c: quarter(), d: quarter() }).collect();
    let rows: Vec<Row> =
        operands.iter().map(|x| [x.a, x.b, x.c, x.d, 0.0, 0.0, 0.0, 0.0].map(|x| (x as f32).to_bits())).collect();

    let expressions = [EXACT, ROUNDED, extra_expressions].concat();
    let width = |(_, compute): &Expression| compute(operands[0]).len();
    let body: String = expressions
        .iter()
        .map(|expression| format!("put_components{}({});\n", width(expression), expression.0))
        .collect();
    let shader = [declaration, THROUGH_F32, &include_str!("floats.wgsl").replace("EXPRESSIONS", &body)].join("\n");
    let outputs = probe::run_probe(cx, &shader, "expressions", &rows, expressions.iter().map(width).sum())?;

    let (mut mismatches, mut start) = (Vec::new(), 0);
    for (position, expression @ (text, compute)) in expressions.iter().enumerate() {
        let tolerance = if position < EXACT.len() { 0.0 } else { tolerance };
        mismatches.extend(operands.iter().zip(&outputs).find_map(|(&x, words)| {
            let expected = compute(x);
            let actual: Vec<f64> =
                words[start..][..expected.len()].iter().map(|&bits| f32::from_bits(bits).into()).collect();
            let is_match = actual
                .iter()
                .zip(&expected)
                .all(|(actual, expected)| (actual - expected).abs() <= tolerance * expected.abs().max(1.0));
            (!is_match).then(|| format!("{text} gives {actual:?}, not {expected:?}, for {x:?}"))
        }));
        start += width(expression);
    }
    verify!(mismatches.is_empty(), "with {declaration}\n{}", mismatches.join("\n"));
    Ok(())
}
