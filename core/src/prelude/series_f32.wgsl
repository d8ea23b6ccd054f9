// Minimax polynomials for f32. Each comment gives the function that is fitted, and the relative error that the fit
// leaves in the function that uses it.

// (exp(r) - 1 - r) / r², for |r| up to ln(2) / 2: 2^-26.
fn triga_exp_series_f32(r: f32) -> f32 {
    var p: f32 = 0.0013883087;
    p = fma(p, r, 0.008366587);
    p = fma(p, r, 0.041667197);
    p = fma(p, r, 0.16666543);
    return fma(p, r, 0.49999997);
}

// (2 atanh(s) - 2s) / s³, for z = s² up to (3 - √8)²: 2^-30.
fn triga_log_series_f32(z: f32) -> f32 {
    var p: f32 = 0.298723;
    p = fma(p, z, 0.3997752);
    return fma(p, z, 0.66666776);
}

// (3 atanh(s) - 3s - s³) / s⁵, for z = s² up to (3 - √8)²: 2^-36.
fn triga_pow_series_f32(z: f32) -> f32 {
    var p: f32 = 0.35128614;
    p = fma(p, z, 0.4282067);
    return fma(p, z, 0.6000023);
}

// (sin(r) - r) / r³, for z = r² up to (π/4)²: 2^-28.
fn triga_sin_series_f32(z: f32) -> f32 {
    var p: f32 = -0.0001951566;
    p = fma(p, z, 0.008332167);
    return fma(p, z, -0.16666655);
}

// (cos(r) - 1) / r², for z = r² up to (π/4)²: 2^-33.
fn triga_cos_series_f32(z: f32) -> f32 {
    var p: f32 = 2.4381412e-5;
    p = fma(p, z, -0.0013886659);
    p = fma(p, z, 0.04166662);
    return fma(p, z, -0.5);
}

// (tan(r) - r) / r³, for z = r² up to (π/4)²: 2^-29.
fn triga_tan_series_f32(z: f32) -> f32 {
    var p: f32 = 0.004403855;
    p = fma(p, z, 3.50037e-5);
    p = fma(p, z, 0.010877698);
    p = fma(p, z, 0.021266485);
    p = fma(p, z, 0.054062866);
    p = fma(p, z, 0.13332638);
    return fma(p, z, 0.3333335);
}

// (asin(s) - s) / s³, for z = s² up to 1/4: 2^-27.
fn triga_asin_series_f32(z: f32) -> f32 {
    var p: f32 = 0.042219028;
    p = fma(p, z, 0.024147285);
    p = fma(p, z, 0.045477174);
    p = fma(p, z, 0.07495241);
    return fma(p, z, 0.16666754);
}

// (atan(t) - t) / t³, for z = t² up to 1: 2^-25.
fn triga_atan_series_f32(z: f32) -> f32 {
    var p: f32 = 0.0029208132;
    p = fma(p, z, -0.016368398);
    p = fma(p, z, 0.043212596);
    p = fma(p, z, -0.075522736);
    p = fma(p, z, 0.10666031);
    p = fma(p, z, -0.14211062);
    p = fma(p, z, 0.19993773);
    return fma(p, z, -0.33333153);
}

// (sinh(x) - x) / x³, for z = x² up to 1: 2^-34.
fn triga_sinh_series_f32(z: f32) -> f32 {
    var p: f32 = 2.8174393e-6;
    p = fma(p, z, 0.00019836066);
    p = fma(p, z, 0.0083333505);
    return fma(p, z, 0.16666667);
}

// (erf(x) - x) / x, for z = x² up to 1: 2^-29.
fn triga_erf_series_f32(z: f32) -> f32 {
    var p: f32 = 7.8538644e-5;
    p = fma(p, z, -0.0008010194);
    p = fma(p, z, 0.0051883277);
    p = fma(p, z, -0.026853811);
    p = fma(p, z, 0.112835854);
    p = fma(p, z, -0.37612626);
    return fma(p, z, 0.12837917);
}

// log(erfc(1 + t)), for t up to 3, to the accuracy that erf needs: 2^-25.
fn triga_erfc_series_f32(t: f32) -> f32 {
    var p: f32 = -0.0011503978;
    p = fma(p, t, 0.009025952);
    p = fma(p, t, -0.04102586);
    p = fma(p, t, -0.84322697);
    p = fma(p, t, -2.6389585);
    return fma(p, t, -1.8496056);
}
