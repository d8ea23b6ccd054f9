// If any value is infinite or NaN, finite values are ignored. The low half of the word then counts +inf, and the
    // high half counts -inf; NaN counts in both.
    let is_nan = triga_isnan_F(value);
    let has_positive_infinity = is_nan | (triga_isinf_F(value) & !triga_signbit_F(value));
    let has_negative_infinity = is_nan | (triga_isinf_F(value) & triga_signbit_F(value));
    let non_finite = i64(has_positive_infinity) + (i64(has_negative_infinity) << 32u);

    let shift = end - i32(triga_fraction_bits_F + 1u) - (max_exponent - triga_bias_F - triga_exponent_F(value));
    let significand = u64(triga_significand_F(value));
    let shifted =
        select(significand << u32(clamp(shift, 0, 63)), significand >> u32(clamp(-shift, 0, 63)), shift < 0);
    let magnitude = i64(shifted & ((1lu << bits) - 1lu));
    return select(select(magnitude, -magnitude, triga_signbit_F(value)), non_finite, max_exponent > 2 * triga_bias_F);
