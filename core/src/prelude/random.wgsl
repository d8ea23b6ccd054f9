// Random numbers that depend only on a key and an index. Each distribution uses separate streams.

fn triga_random_word_U(key: vec2<u32>, index: vec2<u32>, stream: u32) -> U {
    let pair = triga_random_pair_U(key, index, stream);
    return select(pair.x, pair.y, (index.x & 1u) != 0u);
}

// An integer from 0 to `last` inclusive: a two-word fraction times `last + 1`, which makes the bias undetectable.
fn triga_random_up_to_U(key: vec2<u32>, index: vec2<u32>, last: U) -> U {
    let high = triga_random_word_U(key, index, 0u);
    let count = last + 1;
    let middle = high * count + triga_mul_high_U(triga_random_word_U(key, index, 1u), count);
    return select(triga_mul_high_U(high, count) + U(middle < high * count), high, count == 0);
}

// A uniform value in [0, 1).
fn triga_random_uniform_F(key: vec2<u32>, index: vec2<u32>) -> F {
    let digits = triga_random_word_U(key, index, 2u) >> (triga_width_U - triga_fraction_bits_F - 1u);
    return F(digits) * (0.5 * triga_epsilon_F);
}

// The Box-Muller transform: two adjacent values are the coordinates of one point.
fn triga_random_normal_F(key: vec2<u32>, index: vec2<u32>) -> F {
    let pair = triga_random_pair_U(key, index, 3u);
    let unit = triga_power_of_two_F(-i32(triga_width_U));
    let radius = triga_sqrt_F(-2.0 * triga_log_F((F(pair.x) + 0.5) * unit));
    let quadrant = i32(pair.y >> (triga_width_U - 2u));
    let point = triga_point_F(triga_Angle_F(quadrant, F(I(pair.y << 2u)) * (unit * triga_half_pi_F)));
    return radius * select(point.x, point.y, (index.x & 1u) != 0u);
}
