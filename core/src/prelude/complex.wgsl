// Complex numbers, as (real, imaginary). Special values follow the Array API standard, and the inverse functions follow
// Kahan's formulas, which put each signed zero on its own side of a branch cut.

fn triga_isnan_C(z: C) -> bool {
    return triga_isnan_F(z.x) | triga_isnan_F(z.y);
}

fn triga_isinf_C(z: C) -> bool {
    return triga_isinf_F(z.x) | triga_isinf_F(z.y);
}

fn triga_isfinite_C(z: C) -> bool {
    return triga_isfinite_F(z.x) & triga_isfinite_F(z.y);
}

fn triga_abs_C(z: C) -> F {
    return triga_hypot_F(z.x, z.y);
}

fn triga_round_C(z: C) -> C {
    return C(triga_round_F(z.x), triga_round_F(z.y));
}

fn triga_larger_part_C(z: C) -> F {
    return max(abs(z.x), abs(z.y));
}

// The number z 2^k, where z is far from overflow and underflow and k is even.
struct triga_ScaledComplex_C {
    z: C,
    k: i32,
}

fn triga_rescale_C(z: C) -> triga_ScaledComplex_C {
    let size = triga_larger_part_C(z);
    let k = select(select(0, triga_upscale_bits_F, size > triga_large_F), -triga_upscale_bits_F, size < 1.0 / triga_large_F);
    return triga_ScaledComplex_C(z * triga_power_of_two_F(-k), k);
}

fn triga_scale_C(z: C, k: i32) -> C {
    return C(triga_scale_F(z.x, k), triga_scale_F(z.y, k));
}

fn triga_divide_by_real_C(z: C, divisor: F) -> C {
    return C(triga_divide_F(z.x, divisor), triga_divide_F(z.y, divisor));
}

fn triga_sign_C(z: C) -> C {
    let scaled = triga_rescale_C(z).z;
    let size = triga_abs_C(scaled);
    return select(select(triga_divide_by_real_C(scaled, size), C(), size == 0.0), C(triga_nan_F()), triga_isnan_C(z));
}

fn triga_multiply_C(a: C, b: C) -> C {
    return C(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

fn triga_square_C(z: C) -> C {
    return triga_multiply_C(z, z);
}

// Smith's method, after rotating both operands by a right angle if that makes the divisor's real part the larger.
fn triga_divide_C(dividend: C, divisor: C) -> C {
    let scaled_dividend = triga_rescale_C(dividend);
    let scaled_divisor = triga_rescale_C(divisor);
    let is_imaginary_larger = abs(divisor.y) > abs(divisor.x);
    let a = select(scaled_dividend.z, C(scaled_dividend.z.y, -scaled_dividend.z.x), is_imaginary_larger);
    let b = select(scaled_divisor.z, C(scaled_divisor.z.y, -scaled_divisor.z.x), is_imaginary_larger);
    let slope = triga_divide_F(b.y, b.x);
    let by_zero = all(b == C());
    let numerator = select(C(fma(a.y, slope, a.x), fma(-a.x, slope, a.y)), a, by_zero);
    let denominator = select(fma(b.y, slope, b.x), 0.0, by_zero);
    return triga_scale_C(triga_divide_by_real_C(numerator, denominator), scaled_dividend.k - scaled_divisor.k);
}

fn triga_reciprocal_C(z: C) -> C {
    return triga_divide_C(C(1.0, 0.0), z);
}

fn triga_sqrt_C(z: C) -> C {
    let scaled = triga_rescale_C(z);
    let larger = triga_sqrt_F(0.5 * (abs(scaled.z.x) + triga_abs_C(scaled.z))) * triga_power_of_two_F(scaled.k >> 1u);
    let smaller = select(triga_divide_F(abs(z.y), 2.0 * larger), 0.0, larger == 0.0);
    let ordinary = select(C(larger, smaller), C(smaller, larger), z.x < 0.0);
    let root = select(ordinary, C(triga_infinity_F()), triga_isinf_F(z.y));
    return C(root.x, triga_copysign_F(root.y, z.y));
}

// exp(x) 2^k times a point of the unit circle, without intermediate overflow. An infinite x gives an infinite real part
// even if the point is NaN.
fn triga_exp_times_C(x: F, k: i32, point: C) -> C {
    // Past this even the smallest subnormal factor cannot prevent overflow.
    let limit = 2.0 * triga_exp_limit_F;
    let power = triga_scaled_exp_F(clamp(x, -limit, limit));
    let product = select(triga_scale_C(point * (1.0 + power.excess), power.k + k), C(x), triga_isnan_F(x));
    return select(product, select(C(), C(x, point.y), x > 0.0), triga_isinf_F(x) & triga_isnan_C(point));
}

fn triga_exp_C(z: C) -> C {
    let power = triga_exp_times_C(z.x, 0, triga_cis_F(z.y));
    return C(power.x, select(power.y, z.y, z.y == 0.0));
}

fn triga_expm1_C(z: C) -> C {
    let power = triga_exp_C(z);
    // With s the sine of half the angle, cos(y) = 1 - 2s², and the ones cancel analytically.
    let sine = triga_sin_F(0.5 * z.y);
    let real_expm1 = triga_expm1_F(z.x);
    let near = select(fma(-2.0 * sine * sine, real_expm1 + 1.0, real_expm1), 0.0, all(z == C()));
    return C(select(power.x - 1.0, near, (abs(z.x) < 1.0) & (power.x > 0.5)), power.y);
}

// (sinh(x) p.x, cosh(x) p.y), for a point p of the unit circle.
fn triga_hyperbolic_times_C(x: F, point: C) -> C {
    if abs(x) > triga_tanh_limit_F {
        return triga_exp_times_C(abs(x), -1, C(triga_times_sign_F(point.x, x), point.y));
    }
    // A zero stays zero, even times NaN.
    let odd = select(triga_sinh_F(x) * point.x, x, (x == 0.0) & triga_isnan_F(point.x));
    return select(C(odd, triga_cosh_F(x) * point.y), point, (point == C()) & vec2(triga_isnan_F(x)));
}

fn triga_sinh_C(z: C) -> C {
    return triga_hyperbolic_times_C(z.x, triga_cis_F(z.y));
}

fn triga_cosh_C(z: C) -> C {
    let product = triga_hyperbolic_times_C(z.x, triga_cis_F(z.y).yx);
    return select(product.yx, product, triga_isinf_F(z.x) & !triga_isfinite_F(z.y));
}

fn triga_tanh_C(z: C) -> C {
    if triga_isinf_F(z.x) {
        return C(triga_copysign_F(1.0, z.x), triga_copysign_F(0.0, z.y));
    }
    let point = triga_cis_F(z.y);
    if abs(z.x) > triga_tanh_limit_F {
        let real = select(triga_copysign_F(1.0, z.x), point.x, triga_isnan_F(point.x));
        return C(real, point.x * point.y * triga_shifted_exp_F(-2.0 * abs(z.x), 2));
    }
    let s = triga_sinh_F(z.x);
    let numerator = C(s * triga_root_F(fma(s, s, 1.0)), point.x * point.y);
    return select(triga_divide_by_real_C(numerator, fma(s, s, point.x * point.x)), z, z == C());
}

fn triga_times_i_C(z: C) -> C {
    return C(-z.y, z.x);
}

fn triga_over_i_C(z: C) -> C {
    return C(z.y, -z.x);
}

fn triga_cos_C(z: C) -> C {
    return triga_cosh_C(triga_times_i_C(z));
}

fn triga_sin_C(z: C) -> C {
    return triga_over_i_C(triga_sinh_C(triga_times_i_C(z)));
}

fn triga_tan_C(z: C) -> C {
    return triga_over_i_C(triga_tanh_C(triga_times_i_C(z)));
}

// log |z|.
fn triga_log_abs_C(z: C) -> F {
    let scaled = triga_rescale_C(z);
    return fma(F(scaled.k), triga_ln2_F, triga_log_F(triga_abs_C(scaled.z)));
}

fn triga_log_C(z: C) -> C {
    let high = triga_larger_part_C(z);
    let low = min(abs(z.x), abs(z.y));
    let near_circle = (high > 0.5) & (high < 2.0) & !triga_isnan_C(z);
    let near = 0.5 * triga_log1p_F(fma(high - 1.0, high + 1.0, low * low));
    return C(select(triga_log_abs_C(z), near, near_circle), triga_atan2_F(z.y, z.x));
}

fn triga_log2_C(z: C) -> C {
    return triga_log_C(z) * triga_log2_e_F;
}

fn triga_log10_C(z: C) -> C {
    return triga_log_C(z) * triga_log10_e_F;
}

fn triga_log1p_C(z: C) -> C {
    let sum = C(1.0 + z.x, z.y);
    let near = 0.5 * triga_log1p_F(fma(z.x, z.x, fma(z.y, z.y, 2.0 * z.x)));
    let small = (z.x > -0.5) & (z.x < 1.0) & (abs(z.y) < 1.0);
    return C(select(triga_log_abs_C(sum), near, small), triga_atan2_F(sum.y, sum.x));
}

fn triga_pow_C(base: C, exponent: C) -> C {
    if all(base == C()) & !all(exponent == C()) {
        return select(C(triga_nan_F()), C(), exponent.x > 0.0);
    }
    // As in NumPy, small integer powers are products, so that i² is exactly -1.
    if (exponent.y == 0.0) & (abs(exponent.x) < 100.0) & (floor(exponent.x) == exponent.x) {
        var result = C(1.0, 0.0);
        var factor = select(base, triga_reciprocal_C(base), exponent.x < 0.0);
        var started = false;
        for (var bits = u32(abs(exponent.x)); bits != 0u; bits >>= 1u) {
            if (bits & 1u) != 0u {
                result = select(factor, triga_multiply_C(result, factor), started);
                started = true;
            }
            factor = triga_square_C(factor);
        }
        return result;
    }
    return triga_exp_C(triga_multiply_C(exponent, triga_log_C(base)));
}

// Terms common to asin(z) and acos(z). Their real parts are the angles of two points; that of acos is times
// `acos_factor`.
struct triga_InverseTrigTerms_C {
    asin_point: C,
    acos_point: C,
    acos_factor: F,
    asin_imag: F,
}

fn triga_inverse_trig_terms_C(z: C) -> triga_InverseTrigTerms_C {
    if !triga_isfinite_C(z) | (triga_larger_part_C(z) > 1.0 / triga_epsilon_F) {
        // A zero real part puts z on the imaginary axis, even if the imaginary part is NaN.
        let height = select(abs(z.y), 1.0, z.x == 0.0);
        let imag = triga_copysign_F(triga_log_abs_C(z) + triga_ln2_F, z.y);
        return triga_InverseTrigTerms_C(C(height, z.x), C(z.x, height), 1.0, imag);
    }
    let below = triga_sqrt_C(C(1.0 - z.x, -z.y));
    let above = triga_sqrt_C(C(1.0 + z.x, z.y));
    let imag = triga_copysign_F(triga_asinh_F(below.x * above.y - below.y * above.x), z.y);
    // The square roots halve a small imaginary part, which could flush it to zero.
    let tiny = triga_larger_part_C(z) < triga_epsilon_F;
    let asin_point = C(abs(triga_multiply_C(below, above).x), z.x);
    return triga_InverseTrigTerms_C(asin_point, C(above.x, below.x), 2.0, select(imag, z.y, tiny));
}

fn triga_asin_C(z: C) -> C {
    let terms = triga_inverse_trig_terms_C(z);
    return C(triga_atan2_F(terms.asin_point.y, terms.asin_point.x), terms.asin_imag);
}

fn triga_acos_C(z: C) -> C {
    let terms = triga_inverse_trig_terms_C(z);
    return C(terms.acos_factor * triga_atan2_F(terms.acos_point.y, terms.acos_point.x), -terms.asin_imag);
}

fn triga_asinh_C(z: C) -> C {
    return triga_asin_C(z.yx).yx;
}

fn triga_acosh_C(z: C) -> C {
    let arc = triga_acos_C(z);
    return C(abs(arc.y), triga_copysign_F(arc.x, z.y));
}

fn triga_atanh_C(z: C) -> C {
    let x = abs(z.x);
    let y = abs(z.y);
    var result: C;
    if triga_isinf_C(z) | (triga_larger_part_C(z) > 1.0 / triga_epsilon_F) {
        let size = triga_abs_C(z);
        result.x = select(triga_divide_F(triga_divide_F(x, size), size), 0.0, triga_isinf_F(size));
        result.y = select(triga_half_pi_F, triga_nan_F(), triga_isnan_F(y) | triga_isnan_F(size));
    } else {
        let one_minus_x = 1.0 - x;
        let real = 0.25 * triga_log1p_F(triga_divide_F(4.0 * x, fma(one_minus_x, one_minus_x, y * y)));
        // Very near the pole, y² underflows.
        result.x = select(real, 0.5 * (triga_ln2_F - triga_log_F(y)), (x == 1.0) & (y < triga_epsilon_F));
        result.y = 0.5 * triga_atan2_F(2.0 * y, fma(one_minus_x, 1.0 + x, -y * y));
    }
    result = select(result, C(0.0, result.y), x == 0.0);
    return C(triga_copysign_F(result.x, z.x), triga_copysign_F(select(result.y, 0.0, (x == 1.0) & (y == 0.0)), z.y));
}

fn triga_atan_C(z: C) -> C {
    return triga_atanh_C(z.yx).yx;
}
