//! Reference reductions on the host, accurate enough to verify `f64` results.

use crate::prelude::*;

/// The distance from 1 to the next number of a floating-point type.
pub fn get_epsilon<T: Inexact>() -> f64 {
    finfo(T::DTYPE).expect("the type is a floating-point one").eps
}

/// A sum with Knuth's error-free additions, which is as accurate as one in twice the precision.
pub fn sum_exactly(terms: impl IntoIterator<Item = Complex64>) -> Complex64 {
    let (mut sum, mut error) = (Complex64::ZERO, Complex64::ZERO);
    for term in terms {
        let next = sum + term;
        let added = next - sum;
        error += (sum - (next - added)) + (term - added);
        sum = next;
    }
    sum + error
}

/// Returns the variance of `elements / scale`, and `scale`, a power of two that keeps the variance in range.
pub fn compute_variance<T: Value>(elements: &[T], correction: f64) -> (f64, f64) {
    let largest = elements.iter().map(|x| x.to_complex().l1_norm()).fold(f64::MIN_POSITIVE, f64::max).min(f64::MAX);
    let scale = f64::from_bits(largest.to_bits() >> 52 << 52);
    let shifted = elements.iter().map(|x| x.to_complex() / scale - elements[0].to_complex() / scale);
    let mean = sum_exactly(shifted.clone()) / elements.len() as f64;
    let squares = sum_exactly(shifted.map(|x| (x - mean).norm_sqr().into()));
    (squares.re / (elements.len() as f64 - correction), scale)
}

/// The norm of elements whose powers are in range.
pub fn compute_norm(elements: &[Complex64], order: f64) -> f64 {
    let magnitudes = elements.iter().map(|x| x.norm());
    let dominant = magnitudes.clone().reduce(if order > 0.0 { f64::max } else { f64::min }).unwrap_or(0.0);
    dominant * sum_exactly(magnitudes.map(|x| (x / dominant).powf(order).into())).re.powf(order.recip())
}
