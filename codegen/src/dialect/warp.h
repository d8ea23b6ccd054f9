// Subgroup operations on NVIDIA's warps of 32 lanes, built from a dialect's shuffles.

//: lane
$FN u32 $NAME() { u32 lane; asm("mov.u32 %0, %%laneid;" : "=r"(lane)); return lane; }

//: quad_broadcast
$FN $T $NAME(u32 lanes, $T x, u32 lane) { return wgsl_shuffle_idx_$T(lanes, x, (wgsl_lane() & ~3u) | lane); }

//: warp_reduce_*
$FN $T $NAME(u32 lanes, $T x) {
    if (lanes == ~0u) {
        #pragma unroll
        for (u32 mask = 16; mask != 0; mask /= 2) x = wgsl_$ARG_$T(x, wgsl_shuffle_bfly_$T(~0u, x, mask));
        return x;
    }
    $T total = wgsl_shuffle_idx_$T(lanes, x, wgsl_trailing_zeros_u32(lanes));
    for (u32 rest = lanes & (lanes - 1); rest != 0; rest &= rest - 1) {
        total = wgsl_$ARG_$T(total, wgsl_shuffle_idx_$T(lanes, x, wgsl_trailing_zeros_u32(rest)));
    }
    return total;
}

//: reduce_*
$FN $T $NAME(u32 lanes, $T x) { return wgsl_warp_reduce_$ARG_$T(lanes, x); }

//: inclusive_*
$FN $T $NAME(u32 lanes, $T x) {
    u32 lane = wgsl_lane();
    if (lanes == ~0u) {
        #pragma unroll
        for (u32 distance = 1; distance < 32; distance *= 2) {
            $T before = wgsl_shuffle_up_$T(~0u, x, distance);
            if (lane >= distance) x = wgsl_$ARG_$T(before, x);
        }
        return x;
    }
    $T total = wgsl_shuffle_idx_$T(lanes, x, wgsl_trailing_zeros_u32(lanes));
    for (u32 rest = lanes & (lanes - 1); rest != 0; rest &= rest - 1) {
        u32 other = wgsl_trailing_zeros_u32(rest);
        $T next = wgsl_shuffle_idx_$T(lanes, x, other);
        if (other <= lane) total = wgsl_$ARG_$T(total, next);
    }
    return total;
}

//: exclusive_add i16 u16 i32 u32 i64 u64
$FN $T $NAME(u32 lanes, $T x, $T identity) { return ($W)wgsl_inclusive_add_$T(lanes, x) - ($W)x; }

//: exclusive_*
$FN $T $NAME(u32 lanes, $T x, $T identity) {
    u32 earlier = lanes & ((1u << wgsl_lane()) - 1);
    $T total = wgsl_shuffle_idx_$T(lanes, wgsl_inclusive_$ARG_$T(lanes, x), wgsl_first_leading_bit_u32(earlier));
    return earlier == 0 ? identity : total;
}
