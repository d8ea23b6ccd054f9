// Quotients, remainders and roots. One Newton step turns the device's estimate into a result that is almost always
// correctly rounded, and always exact if the true result is representable.

// a / b, for finite operands and results far from overflow and underflow.
fn triga_quotient_F(a: F, b: F) -> F {
    let inverse = 1.0 / b;
    let estimate = a * inverse;
    return fma(triga_residual_F(a, estimate, b), inverse, estimate);
}

fn triga_divide_F(dividend: F, divisor: F) -> F {
    // Scaling keeps the inverse and the residual normal, unless the quotient is not.
    let scale = select(triga_upscale_F, 0.0625, max(abs(dividend), abs(divisor)) > triga_large_F);
    let a = dividend * scale;
    let b = divisor * scale;
    let refined = triga_quotient_F(a, b);
    // Refining turns infinities into NaN, and loses the sign of zero.
    return select(a * (1.0 / b), refined, abs(refined) > 0.0);
}

fn triga_reciprocal_F(x: F) -> F {
    return triga_divide_F(1.0, x);
}

// The square root of an `x` that is positive, finite and far from overflow and underflow.
fn triga_root_F(x: F) -> F {
    let inverse = inverseSqrt(x);
    let estimate = x * inverse;
    return fma(triga_residual_F(x, estimate, estimate), 0.5 * inverse, estimate);
}

fn triga_sqrt_F(x: F) -> F {
    let small = x < 1.0;
    let root = triga_root_F(x * select(0.25, triga_upscale_F, small)) * select(2.0, 1.0 / triga_upscale_sqrt_F, small);
    return select(root, x, (x == 0.0) | (bitcast<U>(x) == triga_infinity_bits_F));
}

fn triga_hypot_F(x: F, y: F) -> F {
    let exponent = min(triga_exponent_F(max(abs(x), abs(y))), triga_bias_F - 1);
    let a = x * triga_power_of_two_F(-exponent);
    let b = y * triga_power_of_two_F(-exponent);
    let sum = fma(a, a, b * b);
    let root = select(triga_root_F(sum), 0.0, sum == 0.0) * triga_power_of_two_F(exponent);
    return select(root, triga_infinity_F(), triga_isinf_F(x) | triga_isinf_F(y));
}

// C's remainder, with the sign of `a`. It is exact: long division of the significands, several bits at a time.
fn triga_fmod_F(a: F, b: F) -> F {
    if !triga_isfinite_F(a) | triga_isnan_F(b) | (b == 0.0) {
        return triga_nan_F();
    }
    if triga_magnitude_bits_F(a) < triga_magnitude_bits_F(b) {
        return a;
    }
    let divisor = triga_significand_F(b);
    var remainder = triga_significand_F(a);
    var remaining_bits = u32(triga_exponent_F(a) - triga_exponent_F(b));
    loop {
        let digits = min(remaining_bits, triga_width_U - triga_fraction_bits_F - 1u);
        remainder = (remainder << digits) % divisor;
        remaining_bits -= digits;
        if remaining_bits == 0u {
            break;
        }
    }
    return triga_copysign_F(F(remainder) * triga_epsilon_F * triga_power_of_two_F(triga_exponent_F(b)), a);
}

// Python's remainder, with the sign of `b`.
fn triga_remainder_F(a: F, b: F) -> F {
    let remainder = triga_fmod_F(a, b);
    return select(select(remainder, remainder + b, (remainder < 0.0) != (b < 0.0)), triga_copysign_F(0.0, b), remainder == 0.0);
}

// The floor of the exact quotient, which may be below the rounded quotient: 1 // 0.1 is 9.
fn triga_floor_divide_F(a: F, b: F) -> F {
    let quotient = triga_divide_F(a, b);
    // Above this magnitude, adjacent floats differ by more than one.
    let spacing_limit = 2.0 / triga_epsilon_F;
    if !(abs(quotient) <= spacing_limit) | triga_isinf_F(b) {
        return quotient;
    }
    let floored = floor(quotient);
    if floored < quotient {
        return floored;
    }
    // The exact floor is this integer or the one below, and the remainder modulo 2b determines its parity.
    let twice = triga_fmod_F(a, 2.0 * b);
    let exceeds_b = abs(twice) >= abs(b);
    let inexact = !(twice == 0.0) & !(abs(twice) == abs(b));
    let odd = exceeds_b != (inexact & triga_signbit_F(quotient));
    return select(floored, floored - 1.0, odd != triga_is_odd_F(floored));
}

fn triga_is_odd_F(x: F) -> bool {
    return (floor(x) == x) & !(floor(0.5 * x) == 0.5 * x);
}
