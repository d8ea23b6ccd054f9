#pragma nv_diag_suppress 68, 111, 128, 177, 186, 550
typedef long long i64;
typedef unsigned long long u64;
typedef double f64;

//: assume
#define $NAME __builtin_assume

//: widen
$FN f32 $NAME(f16 x) { f32 y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y; }

//: narrow f32
$FN f16 $NAME(f32 x) { f16 y; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y; }

//: narrow f64
$FN f16 $NAME(f64 x) { f16 y; asm("cvt.rn.f16.f64 %0, %1;" : "=h"(y) : "d"(x)); return y; }

//: to_bits f32
$FN u32 $NAME(f32 x) { return __float_as_uint(x); }

//: to_bits f64
$FN u64 $NAME(f64 x) { return __double_as_longlong(x); }

//: from_bits f32
$FN f32 $NAME(u32 x) { return __uint_as_float(x); }

//: from_bits f64
$FN f64 $NAME(u64 x) { return __longlong_as_double(x); }

//: clz
$FN u32 $NAME($T x) { return $BITS == 64 ? __clzll(x) : __clz(x); }

//: popcount
$FN u32 $NAME($T x) { return $BITS == 64 ? __popcll(x) : __popc(x); }

//: reverse
$FN $T $NAME($T x) { return $BITS == 64 ? __brevll(x) : __brev(x); }

//: native_mul_high u32 u64
$FN $T $NAME($T a, $T b) { return $BITS == 64 ? __umul64hi(a, b) : __umulhi(a, b); }

//: barrier_*
$FN void $NAME() { __syncthreads(); }

//: fence
$FN void $NAME() { __threadfence(); }

//: atomic_add_* i64
$FN $T $NAME($T* p, $T x) { return atomicAdd(($U*)p, ($U)x); }

//: atomic_add_*
$FN $T $NAME($T* p, $T x) { return atomicAdd(p, x); }

//: atomic_min_*
$FN $T $NAME($T* p, $T x) { return atomicMin(p, x); }

//: atomic_max_*
$FN $T $NAME($T* p, $T x) { return atomicMax(p, x); }

//: atomic_and_*
$FN $T $NAME($T* p, $T x) { return atomicAnd(($U*)p, ($U)x); }

//: atomic_or_*
$FN $T $NAME($T* p, $T x) { return atomicOr(($U*)p, ($U)x); }

//: atomic_xor_*
$FN $T $NAME($T* p, $T x) { return atomicXor(($U*)p, ($U)x); }

//: atomic_exchange_* i64
$FN $T $NAME($T* p, $T x) { return atomicExch(($U*)p, ($U)x); }

//: atomic_exchange_*
$FN $T $NAME($T* p, $T x) { return atomicExch(p, x); }

//: atomic_replace_*
$FN $T $NAME($T* p, $T expected, $T x) { return atomicCAS(($U*)p, ($U)expected, ($U)x); }

//: subgroup_barrier
$FN void $NAME(u32 lanes) { __syncwarp(lanes); }

//: ballot
$FN u32 $NAME(u32 lanes, bool x) { return __ballot_sync(lanes, x); }

//: subgroup_all
$FN bool $NAME(u32 lanes, bool x) { return __all_sync(lanes, x); }

//: subgroup_any
$FN bool $NAME(u32 lanes, bool x) { return __any_sync(lanes, x); }

//: shuffle_idx
$FN $T $NAME(u32 lanes, $T x, u32 lane) { return __shfl_sync(lanes, x, lane); }

//: shuffle_up
$FN $T $NAME(u32 lanes, $T x, u32 distance) { return __shfl_up_sync(lanes, x, distance); }

//: shuffle_down
$FN $T $NAME(u32 lanes, $T x, u32 distance) { return __shfl_down_sync(lanes, x, distance); }

//: shuffle_bfly
$FN $T $NAME(u32 lanes, $T x, u32 mask) { return __shfl_xor_sync(lanes, x, mask); }

//: reduce_mul
$FN $T $NAME(u32 lanes, $T x) { return wgsl_warp_reduce_mul_$T(lanes, x); }

//: reduce_* i32 u32
$FN $T $NAME(u32 lanes, $T x) {
#if __CUDA_ARCH__ >= 800
    return __reduce_$ARG_sync(lanes, x);
#else
    return wgsl_warp_reduce_$ARG_$T(lanes, x);
#endif
}
