//! A formula that is accepted stays within its function, and keeps an unchecked kernel in range.

use fastrand::Rng;
use triga::{Array, Device, ErrorKind, Formula, host};

use crate::runner::run_cases;
use crate::text::{choose_item, insert_trivia, mutate_text};

/// Each has type `u32`, given `x: f32` and `n: u32`. All but the first four must be rejected.
const FORMULAS: &[&str] = &[
    "let t = saturate(x / 2); u32(t * t * (3 - 2 * t)) + n / (n - 1)",
    "const table = array(1u, 2u); var v = vec2(n); let p = &v; p.x <<= n; select(table[1], (*p)[0], n > 0 && x < 1)",
    "u32(triga_reduce_large_angle_f32(x).quadrant) + triga_pow_T(n, n) + u32(triga_fmod_f32(x, 3))",
    "var a = array<u32, 2>(); a[1] = n; extractBits(a[1], n, 300 * n) % n",
    "var a = array(n, n); a[n] = 1; a[0]",
    "let i = 7; var a = vec2(n); a[i]",
    "var table = triga_two_over_pi_bits_f32; let p = &table; p[n]",
    "return 300u; n",
    "n; } fn other() -> u32 { return 1",
    "n /* ; */ ) ; let triga_result = ( n",
    "workgroupBarrier(); n",
];

fn generate_formula(random: &mut Rng) -> String {
    let formula = choose_item(random, FORMULAS);
    let formula = match random.u8(..40) {
        0 => format!("{}n", choose_item(random, &["n + ", "~ ", "n / "]).repeat(random.usize(150..1100))),
        1 => {
            (0..30)
                .map(|k| format!("const a{} = array(a{k}, a{k}); ", k + 1))
                .fold("const a0 = 1; ".into(), |all: String, line| all + &line)
                + "n"
        }
        _ => mutate_text(random, formula),
    };
    insert_trivia(random, &formula)
}

#[test]
fn formulas_run_in_range_or_give_an_error() {
    // The checker reports any access out of range, and any race.
    let device = Device::new(host::Options { check: true, ..host::Options::gpu() }.open().unwrap());
    let x = Array::from_slice(&device, &[0.0, -1e-45, 1.5, f32::MAX, f32::NEG_INFINITY, f32::NAN]).unwrap();
    let n = Array::from_slice(&device, &[0, 1, 2, 255, 1 << 31, u32::MAX]).unwrap();
    let apply = |text: &str| Formula::new("fuzzed", ["x", "n"], text)?.apply::<u8>([(&x).into(), (&n).into()]);
    let table = Array::from_slice(&device, &Vec::from_iter(0..256_u32)).unwrap();
    for (index, text) in FORMULAS.iter().enumerate() {
        assert_eq!(apply(text).is_ok(), index < 4, "{text}");
    }
    // The planner omits the bounds check of an index whose type keeps it in range.
    run_cases(1500, generate_formula, |text| match apply(text).and_then(|indices| table.take(&indices, 0).to_vec()) {
        Ok(values) => {
            assert!(values.len() == 6 && values.iter().all(|&value| value < 256), "{values:?}");
            true
        }
        Err(error) => {
            let is_rejection = matches!(error.kind(), ErrorKind::Compile | ErrorKind::Limit);
            assert!(is_rejection && !error.to_string().contains("a compiler failed"), "{error:?}");
            false
        }
    });
}
