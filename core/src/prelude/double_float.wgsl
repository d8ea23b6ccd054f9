// Double-float arithmetic: twice the precision, as the unevaluated sum of two floats.

struct triga_DoubleFloat_F {
    high: F,
    low: F,
}

// c - a b without the product's rounding error, for c close to a b.
fn triga_residual_F(c: F, a: F, b: F) -> F {
    if triga_fma_is_fused {
        return fma(-a, b, c);
    }
    let a_head = bitcast<F>(bitcast<U>(a) & triga_head_mask_F);
    let b_head = bitcast<F>(bitcast<U>(b) & triga_head_mask_F);
    let a_tail = a - a_head;
    let b_tail = b - b_head;
    return triga_fence_F(triga_fence_F(c - a_head * b_head) - a_head * b_tail) - a_tail * b_head - a_tail * b_tail;
}

// a + b exactly. Unless the rounded sum is already exact, `a` must have the larger exponent.
fn triga_fast_two_sum_F(a: F, b: F) -> triga_DoubleFloat_F {
    let high = triga_fence_F(a + b);
    return triga_DoubleFloat_F(high, triga_fence_F(b - triga_fence_F(high - a)));
}

fn triga_multiply_double_float_F(a: triga_DoubleFloat_F, b: triga_DoubleFloat_F) -> triga_DoubleFloat_F {
    let high = triga_fence_F(a.high * b.high);
    return triga_DoubleFloat_F(high, fma(a.high, b.low, fma(a.low, b.high, -triga_residual_F(high, a.high, b.high))));
}
