// Integer operations with NumPy's semantics, and conversions with Rust's.

// The upper word of the product.
fn triga_mul_high_U(a: U, b: U) -> U {
    let shift = triga_width_U / 2u;
    let a_low = a & triga_low_half_U;
    let b_low = b & triga_low_half_U;
    let one_cross = (a >> shift) * b_low + ((a_low * b_low) >> shift);
    let both_crosses = a_low * (b >> shift) + (one_cross & triga_low_half_U);
    return (a >> shift) * (b >> shift) + (one_cross >> shift) + (both_crosses >> shift);
}

fn triga_floor_divide_U(a: U, b: U) -> U {
    return select(a / b, 0, b == 0);
}

fn triga_remainder_U(a: U, b: U) -> U {
    return a % b;
}

fn triga_floor_divide_I(a: I, b: I) -> I {
    let truncated = a / b;
    return select(truncated - I((truncated * b != a) & ((a ^ b) < 0)), 0, b == 0);
}

// Vulkan leaves `%` undefined for negative operands.
fn triga_remainder_I(a: I, b: I) -> I {
    return select(a - triga_floor_divide_I(a, b) * b, 0, b == 0);
}

fn triga_pow_U(base: U, exponent: U) -> U {
    var result = U(1);
    var factor = base;
    for (var bits = exponent; bits != 0; bits >>= 1u) {
        result *= select(1, factor, (bits & 1) != 0);
        factor *= factor;
    }
    return result;
}

fn triga_pow_I(base: I, exponent: I) -> I {
    // Only 1 and -1 have negative powers that do not round to zero.
    let power = I(triga_pow_U(U(base), U(select(exponent, exponent & 1, exponent < 0))));
    return select(power, 0, (exponent < 0) & (abs(base) != 1));
}

fn triga_bitwise_left_shift_U(x: U, count: U) -> U {
    return select(0, x << u32(count), count < U(triga_width_U));
}

fn triga_bitwise_right_shift_U(x: U, count: U) -> U {
    return select(0, x >> u32(count), count < U(triga_width_U));
}

fn triga_bitwise_left_shift_I(x: I, count: I) -> I {
    return I(triga_bitwise_left_shift_U(U(x), U(count)));
}

fn triga_bitwise_right_shift_I(x: I, count: I) -> I {
    return x >> u32(min(U(count), U(triga_width_U - 1u)));
}

// WGSL saturates at the largest integer that the float can represent, and the result for NaN is device-dependent.
fn triga_i32_from_F(x: F) -> i32 {
    return select(select(i32(x), 0x7fffffff, x >= 0x1p31), 0, triga_isnan_F(x));
}

fn triga_u32_from_F(x: F) -> u32 {
    return select(select(u32(x), 0xffffffff, x >= 0x1p32), 0, triga_isnan_F(x));
}

fn triga_i64_from_F(x: F) -> i64 {
    return select(select(i64(x), 0x7fffffffffffffffli, x >= 0x1p63), 0, triga_isnan_F(x));
}

fn triga_u64_from_F(x: F) -> u64 {
    return select(select(u64(x), 0xfffffffffffffffflu, x >= 0x1p64), 0, triga_isnan_F(x));
}
