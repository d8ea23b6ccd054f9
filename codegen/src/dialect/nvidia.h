// The correctly rounded division and square root sequences of NVIDIA's compilers, without their range checks.

//: native_quotient f32
$FN f32 $NAME(f32 a, f32 b) {
    f32 inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(b));
    inverse = fma$F(fma$F(-b, inverse, 1.0f), inverse, inverse);
    f32 estimate = a * inverse;
    return fma$F(fma$F(-b, estimate, a), inverse, estimate);
}

//: native_root f32
$FN f32 $NAME(f32 x) {
    f32 inverse;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(x));
    f32 estimate = x * inverse;
    return fma$F(fma$F(-estimate, estimate, x), 0.5f * inverse, estimate);
}
