// Rounding to integers. In f64, lavapipe's `trunc` and `round` lose the sign of zero and mishandle large values.

fn triga_trunc_f32(x: f32) -> f32 {
    return trunc(x);
}

fn triga_round_f32(x: f32) -> f32 {
    return round(x);
}

fn triga_trunc_f64(x: f64) -> f64 {
    return triga_copysign_f64(floor(abs(x)), x);
}

fn triga_round_f64(x: f64) -> f64 {
    // Every value of at least this magnitude is an integer.
    let integer_limit = 1.0 / triga_epsilon_f64;
    return select(x, triga_copysign_f64(triga_fence_f64(abs(x) + integer_limit) - integer_limit, x), abs(x) < integer_limit);
}
