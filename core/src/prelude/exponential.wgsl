// Exponentials, logarithms, and the functions that are built from them.

// The number 2^k (1 + excess), where 1 + excess is between √½ and √2.
struct triga_Scaled_F {
    k: i32,
    excess: F,
}

// exp(x), for |x| up to a few times the limit.
fn triga_scaled_exp_F(x: F) -> triga_Scaled_F {
    let k = triga_nearest_F(x, triga_log2_e_F);
    let r = fma(k.real, -triga_ln2_tail_F, triga_fence_F(fma(k.real, -triga_ln2_head_F, x)));
    return triga_Scaled_F(k.int, fma(r * r, triga_exp_series_F(r), r));
}

// exp(x) 2^k.
fn triga_shifted_exp_F(x: F, k: i32) -> F {
    let power = triga_scaled_exp_F(max(x, -triga_exp_limit_F));
    // The product overflows, or propagates NaN.
    return select(x * triga_nearly_max_F, triga_scale_unit_F(1.0 + power.excess, power.k + k), x < triga_exp_limit_F);
}

fn triga_exp_F(x: F) -> F {
    return triga_shifted_exp_F(x, 0);
}

fn triga_expm1_F(x: F) -> F {
    let power = triga_scaled_exp_F(max(x, -2.0 * triga_tanh_limit_F));
    // Halved, since 2^k can overflow when the result does not.
    let scale = triga_power_of_two_F(power.k - 1);
    let in_range = (x < triga_exp_limit_F) & (power.k <= triga_bias_F + 1);
    let result = select(x * triga_nearly_max_F, 2.0 * fma(scale, power.excess, scale - 0.5), in_range);
    return select(result, x, abs(x) < 0.5 * triga_epsilon_F);
}

// exp(x) with little more error than the final rounding, so that representable results are exact.
fn triga_exp_double_float_F(x: triga_DoubleFloat_F) -> F {
    let bounded = clamp(x.high, -triga_exp_limit_F, triga_exp_limit_F);
    let k = triga_nearest_F(bounded, triga_log2_e_F);
    let head = triga_fence_F(fma(k.real, -triga_ln2_head_F, bounded));
    let tail = fma(k.real, -triga_ln2_tail_F, select(0.0, x.low, bounded == x.high));
    let r = head + tail;
    let sum = triga_fast_two_sum_F(1.0, head);
    return triga_scale_unit_F(sum.high + triga_fence_F(fma(r * r, triga_exp_series_F(r), sum.low + tail)), k.int);
}

fn triga_cosh_F(x: F) -> F {
    let half_exp = triga_shifted_exp_F(abs(x), -1);
    return half_exp + 0.25 / half_exp;
}

fn triga_sinh_F(x: F) -> F {
    let a = abs(x);
    let half_exp = triga_shifted_exp_F(a, -1);
    return triga_copysign_F(select(half_exp - 0.25 / half_exp, fma(a * a * a, triga_sinh_series_F(a * a), a), a < 1.0), x);
}

fn triga_tanh_F(x: F) -> F {
    // The derivative falls faster than the error of k ln(2) grows, so a single-word ln(2) is enough.
    let a = 2.0 * abs(x);
    let k = triga_nearest_F(a, triga_log2_e_F);
    let r = fma(k.real, -triga_ln2_F, a);
    let scale = triga_power_of_two_F(k.int);
    let exp_minus_one = fma(scale, fma(r * r, triga_exp_series_F(r), r), scale - 1.0);
    return triga_copysign_F(select(triga_quotient_F(exp_minus_one, exp_minus_one + 2.0), 1.0, a > 2.0 * triga_tanh_limit_F), x);
}

fn triga_erf_F(x: F) -> F {
    let a = abs(x);
    let complement = triga_scaled_exp_F(triga_erfc_series_F(clamp(a, 1.0, triga_erf_limit_F) - 1.0));
    let scale = triga_power_of_two_F(complement.k);
    let far = fma(-scale, complement.excess, 1.0 - scale);
    return triga_copysign_F(select(fma(a, triga_erf_series_F(a * a), a), far, a >= 1.0), x);
}

fn triga_scaled_normal_F(x: F) -> triga_Scaled_F {
    let k = (bitcast<I>(x) - triga_sqrt_half_bits_F) >> triga_fraction_bits_F;
    return triga_Scaled_F(i32(k), bitcast<F>(bitcast<I>(x) - (k << triga_fraction_bits_F)) - 1.0);
}

// Splits a positive, finite `x`.
fn triga_scaled_F(x: F) -> triga_Scaled_F {
    let subnormal = x < triga_min_normal_F;
    let parts = triga_scaled_normal_F(select(x, x * triga_upscale_F, subnormal));
    return triga_Scaled_F(parts.k - select(0, triga_upscale_bits_F, subnormal), parts.excess);
}

// log(1 + f) = 2 atanh(s), with the rounding of s confined to a small correction of f.
fn triga_log_of_excess_F(f: F) -> F {
    let s = triga_quotient_F(f, 2.0 + f);
    let z = s * s;
    return fma(s, fma(z, triga_log_series_F(z), -f), f);
}

// Returns `result`, a logarithm of `x`, or the special value for an `x` that is not positive and finite.
fn triga_guard_log_F(x: F, result: F) -> F {
    let outside = select(triga_nan_F(), -triga_infinity_F(), x == 0.0);
    return select(outside, select(result, x, bitcast<U>(x) == triga_infinity_bits_F), x > 0.0);
}

fn triga_log_of_parts_F(parts: triga_Scaled_F) -> F {
    return fma(F(parts.k), triga_ln2_F, triga_log_of_excess_F(parts.excess));
}

fn triga_log_F(x: F) -> F {
    // One branch costs a GPU less than the selects that the rare cases need.
    if bitcast<U>(x) - triga_fraction_mask_F - 1 < triga_infinity_bits_F - triga_fraction_mask_F - 1 {
        return triga_log_of_parts_F(triga_scaled_normal_F(x));
    }
    return triga_guard_log_F(x, triga_log_of_parts_F(triga_scaled_F(x)));
}

fn triga_log2_F(x: F) -> F {
    let parts = triga_scaled_F(x);
    return triga_guard_log_F(x, fma(triga_log_of_excess_F(parts.excess), triga_log2_e_F, F(parts.k)));
}

fn triga_log10_F(x: F) -> F {
    let parts = triga_scaled_F(x);
    let tail = fma(triga_log_of_excess_F(parts.excess), triga_log10_e_F, F(parts.k) * triga_log10_2_tail_F);
    return triga_guard_log_F(x, fma(F(parts.k), triga_log10_2_head_F, tail));
}

fn triga_log1p_F(x: F) -> F {
    let sum = 1.0 + x;
    let parts = triga_scaled_F(sum);
    let near_one = parts.k == 0;
    let rounding_error = select((x - triga_fence_F(triga_fence_F(sum) - 1.0)) / sum, 0.0, near_one);
    let tail = triga_log_of_excess_F(select(parts.excess, x, near_one)) + fma(F(parts.k), triga_ln2_tail_F, rounding_error);
    let result = triga_guard_log_F(sum, fma(F(parts.k), triga_ln2_head_F, tail));
    return select(result, x, abs(x) < 0.5 * triga_epsilon_F);
}

fn triga_logaddexp_F(a: F, b: F) -> F {
    let high = max(a, b);
    let low = min(a, b);
    let is_high_larger = abs(high) > abs(low);
    let difference = triga_fast_two_sum_F(select(low, -high, is_high_larger), select(-high, low, is_high_larger));
    let general = select(high, high + triga_log1p_F(triga_exp_double_float_F(difference)), abs(high) < triga_large_F);
    // Added to a tiny number even a subnormal term is significant, so both are scaled up to avoid flushing.
    let scaled_sum = triga_fence_F(high * triga_upscale_F + triga_shifted_exp_F(low, triga_upscale_bits_F));
    let is_tiny = (abs(high) < triga_min_normal_F * triga_upscale_F) & (low < -4.0 * triga_tanh_limit_F) & (low > -triga_exp_limit_F);
    let result = select(general, scaled_sum * (1.0 / triga_upscale_F), is_tiny);
    return select(result, triga_nan_F(), triga_isnan_F(a) | triga_isnan_F(b));
}

// log(1 + t), or for an `a` so large that t, which is then 2a, cannot be computed, log(2a).
fn triga_log1p_or_log_twice_F(t: F, a: F) -> F {
    let large = a > 4.0 / triga_epsilon_F;
    return triga_log1p_F(select(t, a, large)) + select(0.0, triga_ln2_F, large);
}

fn triga_asinh_F(x: F) -> F {
    let a = abs(x);
    let t = a + triga_quotient_F(a * a, 1.0 + triga_root_F(fma(a, a, 1.0)));
    return triga_copysign_F(triga_log1p_or_log_twice_F(t, a), x);
}

fn triga_acosh_F(x: F) -> F {
    let above = x - 1.0;
    let t = above + triga_sqrt_F(fma(above, above, 2.0 * above));
    return select(triga_nan_F(), triga_log1p_or_log_twice_F(t, x), x >= 1.0);
}

fn triga_atanh_F(x: F) -> F {
    let a = abs(x);
    // 2a / (1 - a), in a form whose rounding errors are negligible when `a` is small.
    let t = 2.0 * (a + triga_divide_F(a * a, 1.0 - a));
    return select(triga_nan_F(), triga_copysign_F(0.5 * triga_log1p_F(t), x), a <= 1.0);
}

// log(x) = k ln(2) + ⅔ s (3 + s² + ...), with enough extra bits to be multiplied by any useful exponent.
fn triga_log_double_float_F(x: F) -> triga_DoubleFloat_F {
    let parts = triga_scaled_F(x);
    let divisor = triga_fast_two_sum_F(2.0, parts.excess);
    let ratio = triga_quotient_F(parts.excess, divisor.high);
    let remainder = fma(-ratio, divisor.low, triga_residual_F(parts.excess, ratio, divisor.high));
    let s = triga_DoubleFloat_F(ratio, remainder / divisor.high);
    let z = triga_multiply_double_float_F(s, s);
    let start = triga_fast_two_sum_F(3.0, z.high);
    let series = triga_fast_two_sum_F(start.high, fma(z.high * z.high, triga_pow_series_F(z.high), start.low + z.low));
    let two_thirds = triga_DoubleFloat_F(2.0 / 3.0, triga_two_thirds_error_F);
    let fraction = triga_multiply_double_float_F(triga_multiply_double_float_F(s, series), two_thirds);
    let sum = triga_fast_two_sum_F(F(parts.k) * triga_ln2_head_F, fraction.high);
    return triga_fast_two_sum_F(sum.high, fma(F(parts.k), triga_ln2_tail_F, sum.low + fraction.low));
}

fn triga_pow_F(x: F, y: F) -> F {
    let a = abs(x);
    // An exponent this large gives the same result as an infinite one.
    let exponent = triga_DoubleFloat_F(clamp(y, -triga_large_F, triga_large_F), 0.0);
    let ordinary = triga_exp_double_float_F(triga_multiply_double_float_F(triga_log_double_float_F(a), exponent));
    let extreme = (a == 0.0) | triga_isinf_F(x);
    let magnitude = select(ordinary, select(0.0, triga_infinity_F(), (a == 0.0) == (y < 0.0)), extreme);
    let undefined = triga_isnan_F(x) | triga_isnan_F(y) | ((x < 0.0) & !extreme & !(floor(y) == y));
    let result = select(select(magnitude, triga_copysign_F(magnitude, x), triga_is_odd_F(y)), triga_nan_F(), undefined);
    return select(result, 1.0, (x == 1.0) | (y == 0.0));
}
