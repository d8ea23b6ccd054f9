// `value` is the sum, as a fraction of the power of two above the maximum exponent.
    let has_positive_infinity = u32(first_limb & 0xffffffffli) != 0u;
    let has_negative_infinity = (first_limb >> 32u) != 0li;
    let infinity = select(-triga_infinity_F(), triga_infinity_F(), has_positive_infinity);
    let non_finite = select(infinity, triga_nan_F(), has_positive_infinity & has_negative_infinity);
    let sum = select(triga_scale_F(value, max_exponent - triga_bias_F + 1), non_finite, max_exponent > 2 * triga_bias_F);
    return select(old + sum, old, max_exponent == 0);
