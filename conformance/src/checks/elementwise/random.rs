//! Random arrays, against Philox in plain Rust.

use std::f64::consts::FRAC_PI_2;

use crate::prelude::*;

const KEY: u64 = 0x1234_5678_9abc_def0;
const COUNT: usize = 1003;

pub fn checks(group: &mut Group) {
    group.add(philox_matches_its_test_vectors);
    group.add(draws_of_32_bits_match_philox);
    group.add(draws_of_64_bits_match_philox).needs(DType::F64);
    group.add(draws_depend_only_on_key_and_position);
    group.add(positions_may_exceed_32_bits).needs(Need::WIDE_INDICES);
    group.add(distributions_have_their_moments);
    group.add(invalid_draws_are_rejected);
}

fn compute_philox(mut state: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let (a, b) = (0xd251_1f53 * u64::from(state[0]), 0xcd9e_8d57 * u64::from(state[2]));
        state = [(b >> 32) as u32 ^ state[1] ^ key[0], b as u32, (a >> 32) as u32 ^ state[3] ^ key[1], a as u32];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    state
}

/// Returns the word at `index` of `stream`, in words of `bits` bits.
fn compute_word(bits: usize, stream: u32, index: usize) -> u64 {
    let word32 = |i: usize| {
        u64::from(
            compute_philox([(i / 4) as u32, (i as u64 >> 34) as u32, stream, 0], [KEY as u32, (KEY >> 32) as u32])
                [i % 4],
        )
    };
    if bits == 32 { word32(index) } else { word32(2 * index) | word32(2 * index + 1) << 32 }
}

fn compute_uniform(bits: usize, digits: u32) -> Vec<f64> {
    (0..COUNT)
        .map(|i| (compute_word(bits, 2, i) >> (bits - digits as usize)) as f64 / f64::from(digits).exp2())
        .collect()
}

fn compute_normal(bits: usize, round: fn(f64) -> f64) -> Vec<f64> {
    let one = |i: usize| {
        let (size, turn) = (compute_word(bits, 3, i & !1), compute_word(bits, 3, i | 1) << (64 - bits));
        let radius = (-2.0 * (round(round(size as f64) + 0.5) / (bits as f64).exp2()).ln()).sqrt();
        let angle = FRAC_PI_2 * ((turn >> 62) as f64 + ((turn << 2) as i64) as f64 / 64f64.exp2());
        radius * if i.is_multiple_of(2) { angle.cos() } else { angle.sin() }
    };
    (0..COUNT).map(one).collect()
}

fn compute_integers(bits: usize, first: i128, count: u128) -> impl Iterator<Item = i128> {
    (0..COUNT).map(move |i| {
        let [high, low] = [0, 1].map(|stream| u128::from(compute_word(bits, stream, i)) * count);
        first + ((high + (low >> bits)) >> bits) as i128
    })
}

/// Uses the test vectors that Random123 publishes.
fn philox_matches_its_test_vectors(cx: &Context) -> Outcome {
    let vectors: [([u32; 4], [u32; 2], [u32; 4]); 3] = [
        ([0; 4], [0; 2], [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]),
        ([u32::MAX; 4], [u32::MAX; 2], [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]),
        (
            [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
            [0xa4093822, 0x299f31d0],
            [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
        ),
    ];
    let text = "dot(triga_philox(vec4(a, b, c, d), vec2(k, l)), vec4<u32>(vec4(lane) == vec4(0, 1, 2, 3)))";
    let formula = Formula::new("philox", ["lane", "a", "b", "c", "d", "k", "l"], text)?;
    let lanes = Array::from_slice(&cx.device, &[0u32, 1, 2, 3])?;
    for (counter, key, expected) in vectors {
        cx.equal("the reference", compute_philox(counter, key), expected)?;
        let words = counter.into_iter().chain(key).map(DynOperand::from);
        let operands: Vec<_> = [(&lanes).into()].into_iter().chain(words).collect();
        cx.equal("the prelude", formula.apply::<u32>(operands)?, expected)?;
    }
    Ok(())
}

fn draws_of_32_bits_match_philox(cx: &Context) -> Outcome {
    let uniform = Array::<f32>::random_uniform(&cx.device, COUNT, KEY)?;
    let normal = Array::<f32>::random_normal(&cx.device, COUNT, KEY)?;
    let bits = Array::<u32>::random_integers(&cx.device, COUNT, .., KEY)?;
    let large_range = Array::<i32>::random_integers(&cx.device, COUNT, -2_000_000_000..1_000_000_000, KEY)?;
    let small_range = Array::<i8>::random_integers(&cx.device, COUNT, -3..=2, KEY)?;
    eval((&uniform, &normal, &bits, &large_range, &small_range))?;
    cx.close("uniform", uniform, compute_uniform(32, 24), 0.0, 0.0)?;
    cx.close("normal", normal, compute_normal(32, |value| f64::from(value as f32)), 1e-6, 0.0)?;
    cx.equal("bits", bits, Vec::from_iter((0..COUNT).map(|i| compute_word(32, 0, i) as u32)))?;
    cx.equal(
        "i32",
        large_range,
        Vec::from_iter(compute_integers(32, -2_000_000_000, 3_000_000_000).map(|value| value as i32)),
    )?;
    cx.equal("i8", small_range, Vec::from_iter(compute_integers(32, -3, 6).map(|value| value as i8)))
}

fn draws_of_64_bits_match_philox(cx: &Context) -> Outcome {
    let uniform = Array::<f64>::random_uniform(&cx.device, COUNT, KEY)?;
    let normal = Array::<f64>::random_normal(&cx.device, COUNT, KEY)?;
    let bits = Array::<u64>::random_integers(&cx.device, COUNT, .., KEY)?;
    let large_range = Array::<i64>::random_integers(&cx.device, COUNT, -1 << 62.., KEY)?;
    eval((&uniform, &normal, &bits, &large_range))?;
    cx.equal("uniform", uniform, compute_uniform(64, 53))?;
    cx.close("normal", normal, compute_normal(64, |value| value), 0.0, 1e-14)?;
    cx.equal("bits", bits, Vec::from_iter((0..COUNT).map(|i| compute_word(64, 0, i))))?;
    cx.equal("i64", large_range, Vec::from_iter(compute_integers(64, -1 << 62, 3 << 62).map(|value| value as i64)))
}

fn draws_depend_only_on_key_and_position(cx: &Context) -> Outcome {
    let all = compute_uniform(32, 24);
    let column = Array::<f32>::random_uniform(&cx.device, [17, 59], KEY)?.slice(s![.., 7]);
    cx.close("a column", column, Vec::from_iter(all.into_iter().skip(7).step_by(59)), 0.0, 0.0)
}

fn positions_may_exceed_32_bits(cx: &Context) -> Outcome {
    let column = Array::<u32>::random_integers(&cx.device, [9, 1 << 32], .., KEY)?.slice(s![.., 5]);
    cx.equal("a column", column, Vec::from_iter((0..9).map(|row| compute_word(32, 0, (row << 32) + 5) as u32)))
}

fn distributions_have_their_moments(cx: &Context) -> Outcome {
    const DRAWS: usize = 1 << 18;
    let draw = |key| Array::<f32>::random_normal(&cx.device, DRAWS, key);
    let (x, y) = (draw(1)?.to_vec()?, draw(2)?.to_vec()?);
    let mean = |term: &dyn Fn(usize) -> f32| (1..DRAWS).map(|i| f64::from(term(i))).sum::<f64>() / DRAWS as f64;
    let moments = [
        mean(&|i| x[i]),
        mean(&|i| x[i].powi(2) / 2.0),
        mean(&|i| x[i].powi(4) / 12.0),
        mean(&|i| x[i] * x[i - 1]),
        mean(&|i| x[i] * y[i]),
    ];
    // Each term has a variance of at most one, so this is five standard errors.
    cx.close("moments and correlations", moments, [0.0, 0.5, 0.25, 0.0, 0.0], 0.0, 5.0 / (DRAWS as f64).sqrt())
}

fn invalid_draws_are_rejected(cx: &Context) -> Outcome {
    let device = &cx.device;
    cx.refuses(Array::<i32>::random_integers(device, 3, 5..5, 0), ErrorKind::Argument, &["random_integers", "5"])?;
    cx.refuses(DynArray::random_integers(device, DType::U8, 3, 0..300, 0), ErrorKind::Argument, &["299", "u8"])?;
    cx.refuses(DynArray::random_integers(device, DType::F32, 3, 0..3, 0), ErrorKind::Type, &["f32"])?;
    cx.refuses(DynArray::random_normal(device, DType::I32, 3, 0), ErrorKind::Type, &["random_normal", "i32"])?;
    cx.equal("an empty draw", Array::<f32>::random_uniform(device, [0, 3], 0)?, [])
}
