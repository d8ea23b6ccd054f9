// The trigonometric functions and their inverses.

// The angle quadrant π/2 + r, where |r| is at most about π/4.
struct triga_Angle_F {
    quadrant: i32,
    r: F,
}

// A funnel shift: the word that starts `shift` bits into `high` and continues in `low`.
fn triga_funnel_shift_U(high: U, low: U, shift: u32) -> U {
    return (high << shift) | ((low >> 1u) >> (triga_width_U - 1u - shift));
}

// Payne-Hanek reduction: a 2/π modulo 4, in integers, from only the bits of 2/π that affect the result.
fn triga_reduce_large_angle_F(a: F) -> triga_Angle_F {
    let start = u32(max(triga_exponent_F(a), 0)) + triga_width_U - triga_fraction_bits_F - 2u;
    let word = start / triga_width_U;
    let shift = start % triga_width_U;
    var table = triga_two_over_pi_bits_F;
    let first = triga_funnel_shift_U(table[word], table[word + 1u], shift);
    let second = triga_funnel_shift_U(table[word + 1u], table[word + 2u], shift);
    let third = triga_funnel_shift_U(table[word + 2u], table[word + 3u], shift);

    let digits = triga_significand_F(a);
    let low = digits * second + triga_mul_high_U(digits, third);
    let high = digits * first + triga_mul_high_U(digits, second) + U(low < digits * second);

    // The top two bits are the quadrant. Past the middle of a quadrant, measure back from the next one.
    let past_middle = (high >> (triga_width_U - 3u)) & 1;
    let flip = U(0) - past_middle;
    let fraction = triga_funnel_shift_U(high, low, 2u) ^ flip;
    let zeros = triga_width_U - 1u - u32(triga_exponent_F(F(fraction)));
    let radians = triga_mul_high_U(triga_funnel_shift_U(fraction, (low << 2u) ^ flip, zeros), triga_quarter_pi_bits_F);
    let r = F(radians) * triga_power_of_two_F(1 - i32(triga_width_U + zeros));
    let quadrant = i32((high >> (triga_width_U - 2u)) + past_middle);
    return triga_Angle_F(quadrant, select(triga_nan_F(), select(r, -r, past_middle == 1), triga_isfinite_F(a)));
}

// Reduces an angle that is not negative.
fn triga_reduce_angle_F(a: F) -> triga_Angle_F {
    if !(a < triga_angle_limit_F) {
        return triga_reduce_large_angle_F(a);
    }
    let k = triga_nearest_F(a, 1.0 / triga_half_pi_F);
    let pieces = triga_half_pi_pieces_F;
    let head = triga_fence_F(fma(-k.real, pieces.y, triga_fence_F(fma(-k.real, pieces.x, a))));
    let sum = triga_fast_two_sum_F(head, -k.real * pieces.z);
    return triga_Angle_F(k.int, sum.high + fma(-k.real, pieces.w, sum.low));
}

// The point of the unit circle at this angle.
fn triga_point_F(angle: triga_Angle_F) -> C {
    let z = angle.r * angle.r;
    let c = fma(z, triga_cos_series_F(z), 1.0);
    let s = fma(angle.r * z, triga_sin_series_F(z), angle.r);
    let odd = (angle.quadrant & 1) != 0;
    let point = C(select(c, -s, odd), select(s, c, odd));
    return select(point, -point, (angle.quadrant & 2) != 0);
}

// (cos x, sin x).
fn triga_cis_F(x: F) -> C {
    let point = triga_point_F(triga_reduce_angle_F(abs(x)));
    return C(point.x, triga_times_sign_F(point.y, x));
}

fn triga_cos_F(x: F) -> F {
    return triga_cis_F(x).x;
}

fn triga_sin_F(x: F) -> F {
    return triga_cis_F(x).y;
}

fn triga_tan_F(x: F) -> F {
    let angle = triga_reduce_angle_F(abs(x));
    let z = angle.r * angle.r;
    let t = fma(angle.r * z, triga_tan_series_F(z), angle.r);
    return triga_times_sign_F(select(t, triga_quotient_F(-1.0, t), (angle.quadrant & 1) != 0), x);
}

// π/2 - angle.
fn triga_complement_F(angle: F) -> F {
    return (triga_half_pi_F - angle) + triga_half_pi_error_F;
}

// asin(a) for a up to 0.5, and acos(a) / 2 above that.
fn triga_small_asin_F(a: F) -> F {
    let reflected = a > 0.5;
    let z = select(a * a, fma(-0.5, a, 0.5), reflected);
    let s = select(a, select(triga_root_F(z), 0.0, a == 1.0), reflected);
    return fma(s * z, triga_asin_series_F(z), s);
}

fn triga_asin_F(x: F) -> F {
    let angle = triga_small_asin_F(abs(x));
    return triga_copysign_F(select(angle, triga_complement_F(2.0 * angle), abs(x) > 0.5), x);
}

fn triga_acos_F(x: F) -> F {
    let angle = triga_small_asin_F(abs(x));
    let reflected = 2.0 * select(angle, triga_complement_F(angle), x < 0.0);
    return select(triga_complement_F(triga_copysign_F(angle, x)), reflected, abs(x) > 0.5);
}

// atan(t) for t from 0 to 1, or atan(1 / t) if `is_reciprocal`.
fn triga_octant_atan_F(t: F, is_reciprocal: bool) -> F {
    let angle = fma(t * t * t, triga_atan_series_F(t * t), t);
    return select(angle, triga_complement_F(angle), is_reciprocal);
}

fn triga_atan_F(x: F) -> F {
    let a = abs(x);
    let t = select(a, triga_quotient_F(1.0, min(a, triga_large_F)), a > 1.0);
    return triga_copysign_F(triga_octant_atan_F(t, a > 1.0), x);
}

fn triga_atan2_F(y: F, x: F) -> F {
    let low = min(abs(x), abs(y));
    let high = max(abs(x), abs(y));
    let t = select(triga_divide_F(low, high), F(high > 0.0), low == high);
    let angle = triga_octant_atan_F(t, abs(y) > abs(x));
    let result = triga_copysign_F(select(angle, triga_pi_F - angle, triga_signbit_F(x)), y);
    return select(result, triga_nan_F(), triga_isnan_F(x) | triga_isnan_F(y));
}
