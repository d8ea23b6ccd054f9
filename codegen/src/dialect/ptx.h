// NVIDIA's OpenCL C has no subgroups, but it takes inline PTX.

//: subgroup_barrier
$FN void $NAME(u32 lanes) { __asm__ volatile("bar.warp.sync %0;" :: "r"(lanes) : "memory"); }

//: ballot
$FN u32 $NAME(u32 lanes, bool x) {
    u32 y;
    __asm__ volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, %2; }"
                     : "=r"(y) : "r"((u32)x), "r"(lanes));
    return y;
}

//: subgroup_all
$FN bool $NAME(u32 lanes, bool x) { return wgsl_ballot(lanes, !x) == 0; }

//: subgroup_any
$FN bool $NAME(u32 lanes, bool x) { return wgsl_ballot(lanes, x) != 0; }

//: shuffle_up u32
// The fourth operand is the last lane that can be read in the shuffle's direction.
$FN u32 $NAME(u32 lanes, u32 x, u32 n) {
    u32 y;
    __asm__ volatile("shfl.sync.up.b32 %0, %1, %2, 0, %3;" : "=r"(y) : "r"(x), "r"(n), "r"(lanes));
    return y;
}

//: shuffle_* u32
$FN u32 $NAME(u32 lanes, u32 x, u32 n) {
    u32 y;
    __asm__ volatile("shfl.sync.$ARG.b32 %0, %1, %2, 31, %3;" : "=r"(y) : "r"(x), "r"(n), "r"(lanes));
    return y;
}

//: shuffle_* u64
$FN u64 $NAME(u32 lanes, u64 x, u32 n) {
    u32 low = wgsl_shuffle_$ARG_u32(lanes, (u32)x, n);
    return (u64)wgsl_shuffle_$ARG_u32(lanes, (u32)(x >> 32), n) << 32 | low;
}

//: shuffle_* f32 f64
$FN $T $NAME(u32 lanes, $T x, u32 n) { return wgsl_from_bits_$T(wgsl_shuffle_$ARG_$U(lanes, wgsl_to_bits_$T(x), n)); }

//: shuffle_*
$FN $T $NAME(u32 lanes, $T x, u32 n) { return wgsl_shuffle_$ARG_$W(lanes, x, n); }
