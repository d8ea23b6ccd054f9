fn add_two_N(first: u32, stride: u32) -> Total_N {
    return totals_T[first] + totals_T[first + stride];
}

fn add_four_N(first: u32, stride: u32) -> Total_N {
    return add_two_N(first, stride) + add_two_N(first + 2u * stride, stride);
}

fn add_eight_N(first: u32, stride: u32) -> Total_N {
    return add_four_N(first, stride) + add_four_N(first + 4u * stride, stride);
}

// Adds `count` totals that are `stride` apart, pairwise. `count` is 0, which is treated as 1, or a power of two up to
// RAKING_THREADS_N.
fn reduce_strided_N(first: u32, stride: u32, count: u32) -> Total_N {
    var total = totals_T[first];
    if count > 1u { total += totals_T[first + stride]; }
    if count > 2u { total += add_two_N(first + 2u * stride, stride); }
    if count > 4u { total += add_four_N(first + 4u * stride, stride); }
    if count > 8u { total += add_eight_N(first + 8u * stride, stride); }
    if RAKING_THREADS_N > 16u && count > 16u {
        total += add_eight_N(first + 16u * stride, stride) + add_eight_N(first + 24u * stride, stride);
    }
    return total;
}
