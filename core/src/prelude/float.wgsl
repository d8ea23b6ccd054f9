// Bit-level float operations: classification, signs, adjacent values and powers of two.

const triga_pi_F: F = 3.141592653589793;
const triga_half_pi_F: F = 1.5707963267948966;
const triga_ln2_F: F = 0.6931471805599453;
const triga_log2_e_F: F = 1.4426950408889634;
const triga_log10_e_F: F = 0.4342944819032518;

fn triga_infinity_F() -> F {
    return bitcast<F>(triga_infinity_bits_F);
}

fn triga_nan_F() -> F {
    return bitcast<F>(triga_nan_bits_F);
}

fn triga_magnitude_bits_F(x: F) -> U {
    return bitcast<U>(x) & ~triga_top_bit_U;
}

fn triga_isnan_F(x: F) -> bool {
    return triga_magnitude_bits_F(x) > triga_infinity_bits_F;
}

fn triga_isinf_F(x: F) -> bool {
    return triga_magnitude_bits_F(x) == triga_infinity_bits_F;
}

fn triga_isfinite_F(x: F) -> bool {
    return triga_magnitude_bits_F(x) < triga_infinity_bits_F;
}

fn triga_signbit_F(x: F) -> bool {
    return bitcast<I>(x) < 0;
}

fn triga_copysign_F(magnitude: F, signed: F) -> F {
    return bitcast<F>(triga_magnitude_bits_F(magnitude) | (bitcast<U>(signed) & triga_top_bit_U));
}

// `x`, negated if the sign bit of `signed` is set.
fn triga_times_sign_F(x: F, signed: F) -> F {
    return bitcast<F>(bitcast<U>(x) ^ (bitcast<U>(signed) & triga_top_bit_U));
}

fn triga_sign_F(x: F) -> F {
    return select(select(triga_copysign_F(1.0, x), 0.0, x == 0.0), x, triga_isnan_F(x));
}

fn triga_minimum_F(a: F, b: F) -> F {
    return select(b, a, (a < b) | triga_isnan_F(a));
}

fn triga_maximum_F(a: F, b: F) -> F {
    return select(b, a, (a > b) | triga_isnan_F(a));
}

fn triga_clip_F(x: F, low: F, high: F) -> F {
    return triga_minimum_F(high, triga_maximum_F(low, x));
}

// An integer with the same order as the float values, even where comparisons flush subnormals.
fn triga_rank_F(x: F) -> I {
    let magnitude = I(triga_magnitude_bits_F(x));
    return select(magnitude, -magnitude, triga_signbit_F(x));
}

fn triga_nextafter_F(x: F, toward: F) -> F {
    let x_rank = triga_rank_F(x);
    let toward_rank = triga_rank_F(toward);
    let magnitude = bitcast<F>(abs(select(x_rank - 1, x_rank + 1, toward_rank > x_rank)));
    let next = select(triga_copysign_F(magnitude, select(x, toward, x_rank == 0)), toward, x_rank == toward_rank);
    return select(next, triga_nan_F(), triga_isnan_F(x) | triga_isnan_F(toward));
}

// The exponent of the leading bit. Subnormals have that of the smallest normal.
fn triga_exponent_F(x: F) -> i32 {
    return max(i32(triga_magnitude_bits_F(x) >> triga_fraction_bits_F), 1) - triga_bias_F;
}

// The significand of a finite `x` as an integer.
fn triga_significand_F(x: F) -> U {
    let bits = triga_magnitude_bits_F(x);
    return select(bits, (bits & triga_fraction_mask_F) + triga_fraction_mask_F + 1, bits > triga_fraction_mask_F);
}

// 2^k, which must be normal.
fn triga_power_of_two_F(k: i32) -> F {
    return bitcast<F>(U(k + triga_bias_F) << triga_fraction_bits_F);
}

// x 2^k, for k up to three times the largest exponent.
fn triga_scale_F(x: F, k: i32) -> F {
    let last = clamp(k, 1 - triga_bias_F, triga_bias_F);
    let first = (k - last) >> 1u;
    return x * triga_power_of_two_F(first) * triga_power_of_two_F(k - last - first) * triga_power_of_two_F(last);
}

// x 2^k, for x near one and k up to nearly twice the largest exponent. The first half of k is added to the exponent
// bits.
fn triga_scale_unit_F(x: F, k: i32) -> F {
    let first = k >> 1u;
    return bitcast<F>(bitcast<I>(x) + (I(first) << triga_fraction_bits_F)) * triga_power_of_two_F(k - first);
}

// Returns a finite `x`, as an optimization barrier against cancelling or reassociating the sums around it.
fn triga_fence_F(x: F) -> F {
    return max(x, -triga_nearly_max_F);
}

struct triga_Integer_F {
    real: F,
    int: i32,
}

// The integer nearest to a b, without the conversions, which GPUs run slowly.
fn triga_nearest_F(a: F, b: F) -> triga_Integer_F {
    let sum = triga_fence_F(fma(a, b, triga_rounder_F));
    return triga_Integer_F(sum - triga_rounder_F, i32(bitcast<I>(sum) - bitcast<I>(triga_rounder_F)));
}
