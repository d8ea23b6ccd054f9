// A maximum exponent of 0 marks an element that stays unchanged: it has no values, or only negative zeros.
    let is_negative_zero = triga_signbit_F(value) & (triga_magnitude_bits_F(value) == 0);
    return select(triga_exponent_F(value) + triga_bias_F, 0, is_negative_zero);
