typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
typedef unsigned short f16;
typedef float f32;

//: divisor i16 i32 i64
// WGSL divides by 1 where C would trap.
$FN $T $NAME($T a, $T b) { return b == 0 || (b == -1 && ($U)a == ($U)1 << ($BITS - 1)) ? ($T)1 : b; }

//: divisor
$FN $T $NAME($T a, $T b) { return b == 0 ? ($T)1 : b; }

//: abs f32 f64
$FN $T $NAME($T x) { return fabs$F(x); }

//: abs u16 u32 u64
$FN $T $NAME($T x) { return x; }

//: abs
$FN $T $NAME($T x) { return x < 0 ? ($T)(0 - ($W)x) : x; }

//: min f32 f64
$FN $T $NAME($T a, $T b) { return fmin$F(a, b); }

//: min
$FN $T $NAME($T a, $T b) { return b < a ? b : a; }

//: max f32 f64
$FN $T $NAME($T a, $T b) { return fmax$F(a, b); }

//: max
$FN $T $NAME($T a, $T b) { return a < b ? b : a; }

//: clamp
$FN $T $NAME($T x, $T low, $T high) { return wgsl_min_$T(wgsl_max_$T(x, low), high); }

//: saturate
$FN $T $NAME($T x) { return wgsl_clamp_$T(x, 0, 1); }

//: sign f32 f64
$FN $T $NAME($T x) { return x > 0 ? 1 : x < 0 ? -1 : x; }

//: sign
$FN $T $NAME($T x) { return (x > 0) - (x < 0); }

//: radians f32
$FN $T $NAME($T x) { return x * 0.017453292519943295f; }

//: radians
$FN $T $NAME($T x) { return x * 0.017453292519943295; }

//: degrees f32
$FN $T $NAME($T x) { return x * 57.29577951308232f; }

//: degrees
$FN $T $NAME($T x) { return x * 57.29577951308232; }

//: fract
$FN $T $NAME($T x) { return x - floor$F(x); }

//: mix
$FN $T $NAME($T a, $T b, $T t) { return a * (1 - t) + b * t; }

//: step
$FN $T $NAME($T edge, $T x) { return edge <= x ? 1 : 0; }

//: smoothstep
$FN $T $NAME($T low, $T high, $T x) {
    $T t = wgsl_saturate_$T((x - low) / (high - low));
    return t * t * (3 - 2 * t);
}

//: significand
$FN $T $NAME($T x) { int exponent; return frexp$F(x, &exponent); }

//: exponent
$FN i32 $NAME($T x) { int exponent; frexp$F(x, &exponent); return exponent; }

//: quantize
$FN $T $NAME($T x) { return wgsl_widen(wgsl_narrow_$T(x)); }

//: leading_zeros
$FN $T $NAME($T x) { return wgsl_clz_$W(($U)x) - (8 * (u32)sizeof($W) - $BITS); }

//: one_bits
$FN $T $NAME($T x) { return wgsl_popcount_$W(($U)x); }

//: trailing_zeros
$FN $T $NAME($T x) { return wgsl_one_bits_$U(~($W)x & (($W)x - 1)); }

//: first_leading_bit i16 i32 i64
$FN $T $NAME($T x) { return wgsl_first_leading_bit_$U(x < 0 ? ~x : x); }

//: first_leading_bit
$FN $T $NAME($T x) { return $BITS - 1 - wgsl_leading_zeros_$T(x); }

//: first_trailing_bit
$FN $T $NAME($T x) { return x == 0 ? ($T)-1 : wgsl_trailing_zeros_$T(x); }

//: reverse_bits
$FN $T $NAME($T x) { return wgsl_reverse_$W(($U)x) >> (8 * sizeof($W) - $BITS); }

//: reverse u32
$FN u32 $NAME(u32 x) {
    x = (x >> 1 & 0x55555555u) | (x & 0x55555555u) << 1;
    x = (x >> 2 & 0x33333333u) | (x & 0x33333333u) << 2;
    x = (x >> 4 & 0x0f0f0f0fu) | (x & 0x0f0f0f0fu) << 4;
    x = (x >> 8 & 0x00ff00ffu) | (x & 0x00ff00ffu) << 8;
    return x >> 16 | x << 16;
}

//: reverse u64
$FN u64 $NAME(u64 x) { return (u64)wgsl_reverse_u32((u32)x) << 32 | wgsl_reverse_u32((u32)(x >> 32)); }

//: extract_bits
$FN $T $NAME($T x, u32 offset, u32 count) {
    offset = wgsl_min_u32(offset, $BITS);
    count = wgsl_min_u32(count, $BITS - offset);
    return count == 0 ? 0 : ($T)(($W)x << ($BITS - offset - count)) >> ($BITS - count);
}

//: insert_bits
$FN $T $NAME($T x, $T bits, u32 offset, u32 count) {
    offset = wgsl_min_u32(offset, $BITS);
    count = wgsl_min_u32(count, $BITS - offset);
    if (count == 0) return x;
    $W mask = ($W)($U)-1 >> ($BITS - count) << offset;
    return (($W)x & ~mask) | (($W)bits << offset & mask);
}

//: pack_normalized
$FN i32 $NAME(f32 x, f32 low, f32 scale) { return (i32)floor$F(0.5f + scale * wgsl_clamp_f32(x, low, 1)); }

//: native_fence f32 f64
// A C compiler does not reassociate.
$FN $T $NAME($T x) { return x; }

//: native_divide f32 f64
$FN $T $NAME($T a, $T b) { return a / b; }

//: native_quotient f32 f64
$FN $T $NAME($T a, $T b) { return a / b; }

//: native_root f32 f64
$FN $T $NAME($T x) { return sqrt$F(x); }

//: native_reciprocal f32 f64
$FN $T $NAME($T x) { return 1 / x; }

//: add f32 f64
$FN $T $NAME($T a, $T b) { return a + b; }

//: add
$FN $T $NAME($T a, $T b) { return ($W)a + ($W)b; }

//: mul f32 f64
$FN $T $NAME($T a, $T b) { return a * b; }

//: mul
$FN $T $NAME($T a, $T b) { return ($W)a * ($W)b; }

//: and
$FN $T $NAME($T a, $T b) { return a & b; }

//: or
$FN $T $NAME($T a, $T b) { return a | b; }

//: xor
$FN $T $NAME($T a, $T b) { return a ^ b; }

//: atomic_load_*
// A volatile access bypasses any cache that other workgroups do not share.
$FN $T $NAME(const $SPACE$T* p) { return *(const volatile $SPACE$T*)p; }

//: atomic_store_*
$FN void $NAME($SPACE$T* p, $T x) { *(volatile $SPACE$T*)p = x; }

//: atomic_subtract_* f32
$FN $T $NAME($SPACE$T* p, $T x) { return wgsl_atomic_add_$ARG_$T(p, -x); }

//: atomic_subtract_*
$FN $T $NAME($SPACE$T* p, $T x) { return wgsl_atomic_add_$ARG_$T(p, 0 - ($U)x); }
