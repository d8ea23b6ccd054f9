#pragma OPENCL FP_CONTRACT OFF
#pragma clang diagnostic ignored "-Weverything"
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#endif
#if defined(cl_khr_int64_base_atomics) && defined(cl_khr_int64_extended_atomics)
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif
typedef long i64;
typedef ulong u64;

//: assume
// OpenCL C has no equivalent.
#define $NAME(condition)

//: widen
$FN f32 $NAME(f16 x) { return vload_half(0, (const half*)&x); }

//: narrow
$FN f16 $NAME($T x) { f16 y; vstore_half_rte(x, 0, (half*)&y); return y; }

//: to_bits f32
$FN u32 $NAME(f32 x) { return as_uint(x); }

//: to_bits f64
$FN u64 $NAME(f64 x) { return as_ulong(x); }

//: from_bits f32
$FN f32 $NAME(u32 x) { return as_float(x); }

//: from_bits f64
$FN f64 $NAME(u64 x) { return as_double(x); }

//: clz
$FN u32 $NAME($T x) { return clz(x); }

//: popcount
$FN u32 $NAME($T x) { return popcount(x); }

//: native_mul_high u32 u64
$FN $T $NAME($T a, $T b) { return mul_hi(a, b); }

//: barrier_workgroup
#define $NAME() barrier(CLK_LOCAL_MEM_FENCE)

//: barrier_storage
#define $NAME() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

//: fence
#define $NAME() mem_fence(CLK_GLOBAL_MEM_FENCE)

//: atomic_add_* f32
$FN f32 $NAME($SPACEf32* p, f32 x) {
    u32 observed = wgsl_atomic_load_$ARG_u32(($SPACEu32*)p), expected;
    do {
        expected = observed;
        observed = atomic_cmpxchg(($SPACEu32*)p, expected, as_uint(as_float(expected) + x));
    } while (observed != expected);
    return as_float(observed);
}

//: atomic_add_* i64 u64
#define $NAME atom_add

//: atomic_add_*
#define $NAME atomic_add

//: atomic_min_* i64 u64
#define $NAME atom_min

//: atomic_min_*
#define $NAME atomic_min

//: atomic_max_* i64 u64
#define $NAME atom_max

//: atomic_max_*
#define $NAME atomic_max

//: atomic_and_* i64 u64
#define $NAME atom_and

//: atomic_and_*
#define $NAME atomic_and

//: atomic_or_* i64 u64
#define $NAME atom_or

//: atomic_or_*
#define $NAME atomic_or

//: atomic_xor_* i64 u64
#define $NAME atom_xor

//: atomic_xor_*
#define $NAME atomic_xor

//: atomic_exchange_* i64 u64
#define $NAME atom_xchg

//: atomic_exchange_*
#define $NAME atomic_xchg

//: atomic_replace_* i64 u64
#define $NAME atom_cmpxchg

//: atomic_replace_*
#define $NAME atomic_cmpxchg
