// The constants that differ between 32 and 64 bits.

const triga_width_u32 = 32u;
const triga_width_u64 = 64u;
const triga_top_bit_u32 = 0x80000000u;
const triga_top_bit_u64 = 0x8000000000000000lu;
const triga_low_half_u32 = 0xffffu;
const triga_low_half_u64 = 0xfffffffflu;

const triga_fraction_bits_f32 = 23u;
const triga_fraction_bits_f64 = 52u;
const triga_fraction_mask_f32 = 0x7fffffu;
const triga_fraction_mask_f64 = 0xffffffffffffflu;
const triga_bias_f32 = 127i;
const triga_bias_f64 = 1023i;
const triga_infinity_bits_f32 = 0x7f800000u;
const triga_infinity_bits_f64 = 0x7ff0000000000000lu;
const triga_nan_bits_f32 = 0x7fc00000u;
const triga_nan_bits_f64 = 0x7ff8000000000000lu;
const triga_sqrt_half_bits_f32 = 0x3f3504f3i;
const triga_sqrt_half_bits_f64 = 0x3fe6a09e667f3bcdli;
// Keeps the sign, the exponent and the upper half of the significand.
const triga_head_mask_f32 = 0xfffff000u;
const triga_head_mask_f64 = 0xfffffffff8000000lu;

const triga_epsilon_f32: f32 = 0x1p-23;
const triga_epsilon_f64: f64 = 0x1p-52;
const triga_min_normal_f32: f32 = 0x1p-126;
const triga_min_normal_f64: f64 = 0x1p-1022;
// The second largest finite value, since compilers optimize `max(x, -MAX)` away.
const triga_nearly_max_f32: f32 = 0x1.fffffcp127;
const triga_nearly_max_f64: f64 = 0x1.ffffffffffffep1023;
// About the square root of the largest value.
const triga_large_f32: f32 = 0x1p64;
const triga_large_f64: f64 = 0x1p512;
// Scales a subnormal up far enough that the rounding errors of its products are normal too.
const triga_upscale_f32: f32 = 0x1p50;
const triga_upscale_f64: f64 = 0x1p108;
const triga_upscale_sqrt_f32: f32 = 0x1p25;
const triga_upscale_sqrt_f64: f64 = 0x1p54;
const triga_upscale_bits_f32 = 50i;
const triga_upscale_bits_f64 = 108i;
// Scales for a sum of squares: the first makes the square of every subnormal normal, and the second keeps the square of
// every finite value finite.
const triga_norm_up_f32: f32 = 0x1p86;
const triga_norm_up_f64: f64 = 0x1p563;
const triga_norm_down_f32: f32 = 0x1p-65;
const triga_norm_down_f64: f64 = 0x1p-513;
// Adding this constant rounds to an integer, which is left in the low bits.
const triga_rounder_f32: f32 = 0x1.8p23;
const triga_rounder_f64: f64 = 0x1.8p52;

// Beyond this magnitude `exp` overflows or underflows to zero.
const triga_exp_limit_f32: f32 = 110.0;
const triga_exp_limit_f64: f64 = 760.0;
// Beyond these limits `tanh` and `erf` round to one.
const triga_tanh_limit_f32: f32 = 10.0;
const triga_tanh_limit_f64: f64 = 20.0;
const triga_erf_limit_f32: f32 = 4.0;
const triga_erf_limit_f64: f64 = 6.0;

// A head has few enough bits for its product with any exponent to be exact, and the tail is the remainder.
const triga_ln2_head_f32: f32 = 0.69314575;
const triga_ln2_tail_f32: f32 = 1.4286068e-6;
const triga_ln2_head_f64: f64 = 0.6931471805601177;
const triga_ln2_tail_f64: f64 = -1.7239444525614835e-13;
const triga_log10_2_head_f32: f32 = 0.3010254;
const triga_log10_2_tail_f32: f32 = 4.605039e-6;
const triga_log10_2_head_f64: f64 = 0.3010299956640665;
const triga_log10_2_tail_f64: f64 = -8.532344317057107e-14;

// The rounding errors of π/2 and 2/3.
const triga_half_pi_error_f32: f32 = -4.371139e-8;
const triga_half_pi_error_f64: f64 = 6.123233995736766e-17;
const triga_two_thirds_error_f32: f32 = -1.9868216e-8;
const triga_two_thirds_error_f64: f64 = 3.700743415417188e-17;

// π/2 as a sum. For angles below the limit, the quadrant count times each of the first three terms is exact, and so is
// subtracting the first two of those products from the angle.
const triga_half_pi_pieces_f32 = vec4<f32>(1.5708008, -4.4703484e-6, 1.5890691e-8, 2.563344e-12);
const triga_half_pi_pieces_f64 =
    vec4<f64>(1.5707963267341256, 6.077105485502443e-11, -4.978996249574486e-17, -9.403137205957857e-27);
const triga_angle_limit_f32: f32 = 6400.0;
const triga_angle_limit_f64: f64 = 6500000.0;

// π/4 and 2/π in fixed point. The first word of 2/π is its integer part.
const triga_quarter_pi_bits_f32 = 0xc90fdaa2u;
const triga_quarter_pi_bits_f64 = 0xc90fdaa22168c235lu;
const triga_two_over_pi_bits_f32 = array(
    0x00000000u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu,
);
const triga_two_over_pi_bits_f64 = array(
    0x0000000000000000lu, 0xa2f9836e4e441529lu, 0xfc2757d1f534ddc0lu, 0xdb6295993c439041lu, 0xfe5163abdebbc561lu,
    0xb7246e3a424dd2e0lu, 0x06492eea09d1921clu, 0xfe1deb1cb129a73elu, 0xe88235f52ebb4484lu, 0xe99c7026b45f7e41lu,
    0x3991d639835339f4lu, 0x9c845f8bbdf9283blu, 0x1ff897ffde05980flu, 0xef2f118b5a0a6d1flu, 0x6d367ecf27cb09b7lu,
    0x4f463f669e5fea2dlu, 0x7527bac7ebe5f17blu, 0x3d0739f78a5292ealu, 0x6bfb5fb11f8d5d08lu, 0x56033046fc7b6bablu,
);
