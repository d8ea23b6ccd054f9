// Four-wide division and square root. They equal four calls of `triga_divide_f32` or `triga_sqrt_f32` if `fma` is
// fused, but share one branch for special operands, and so take fewer instructions.

fn triga_divide_vec4_f32(a: vec4<f32>, b: vec4<f32>) -> vec4<f32> {
    let fast_result = vec4(triga_quotient_f32(a.x, b.x), triga_quotient_f32(a.y, b.y), triga_quotient_f32(a.z, b.z), triga_quotient_f32(a.w, b.w));
    // Every other special case produces zero or NaN.
    if all((abs(a) > vec4(0x1p-76)) & (abs(fast_result) > vec4(0x1p-76))) {
        return fast_result;
    }
    return vec4(triga_divide_f32(a.x, b.x), triga_divide_f32(a.y, b.y), triga_divide_f32(a.z, b.z), triga_divide_f32(a.w, b.w));
}

fn triga_sqrt_vec4_f32(x: vec4<f32>) -> vec4<f32> {
    let fast_result = vec4(triga_root_f32(x.x), triga_root_f32(x.y), triga_root_f32(x.z), triga_root_f32(x.w));
    // An infinite operand produces NaN.
    if all(x > vec4(0x1p-76)) & (fma(fast_result.x, fast_result.y, fast_result.z * fast_result.w) > 0.0) {
        return fast_result;
    }
    return vec4(triga_sqrt_f32(x.x), triga_sqrt_f32(x.y), triga_sqrt_f32(x.z), triga_sqrt_f32(x.w));
}
