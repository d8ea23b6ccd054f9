//! The workloads' results in plain f64.

/// Elements that are checked, apart from the first and the last.
const SAMPLES: usize = 200;
/// The error allowed, relative to the magnitude of the terms that make up an element.
const TOLERANCE: f64 = 1e-5;

/// An expected result, computed one element at a time, because large results are checked at sampled indices.
pub struct Reference<'a> {
    len: usize,
    /// Returns the element at an index, and the magnitude of its terms.
    element: Box<dyn Fn(usize) -> (f64, f64) + 'a>,
}

pub fn check_result(actual: &[f32], reference: &Reference<'_>) -> Result<(), String> {
    if actual.len() != reference.len {
        return Err(format!("the result has {} elements, not {}", actual.len(), reference.len));
    }
    let mut rng = fastrand::Rng::with_seed(1);
    let mut indices =
        [0, actual.len() - 1].into_iter().chain((0..SAMPLES.min(actual.len() - 1)).map(|_| rng.usize(..actual.len())));
    indices.try_for_each(|index| match (reference.element)(index) {
        (expected, magnitude) if (f64::from(actual[index]) - expected).abs() <= TOLERANCE * magnitude => Ok(()),
        (expected, _) => Err(format!("element {index} is {}, not {expected}", actual[index])),
    })
}

/// Creates a reference whose terms are about as large as its elements, or as 1.
fn make_reference<'a>(len: usize, element: impl Fn(usize) -> f64 + 'a) -> Reference<'a> {
    Reference { len, element: Box::new(move |index| (element(index), element(index).abs().max(1.0))) }
}

fn make_f64_readers<'a, const N: usize>(inputs: &[&'a [f32]]) -> [impl Fn(usize) -> f64 + use<'a, N>; N] {
    std::array::from_fn(|input| inputs[input]).map(|input| move |index: usize| f64::from(input[index]))
}

pub fn axpy<'a>(inputs: &[&'a [f32]], n: usize) -> Reference<'a> {
    let [x, y] = make_f64_readers(inputs);
    make_reference(n, move |i| 2.5 * x(i) + y(i))
}

pub fn option<'a>(inputs: &[&'a [f32]], n: usize) -> Reference<'a> {
    let [s, k, t] = make_f64_readers(inputs);
    let cdf = |d: f64| 0.5 * (1.0 + (0.79788456 * (d + 0.044715 * d.powi(3))).tanh());
    make_reference(n, move |i| {
        let v = 0.3 * t(i).sqrt();
        let d1 = ((s(i) / k(i)).ln() + 0.065 * t(i)) / v;
        s(i) * cdf(d1) - k(i) * (-0.02 * t(i)).exp() * cdf(d1 - v)
    })
}

pub fn distance<'a>(inputs: &[&'a [f32]], n: usize) -> Reference<'a> {
    let [x, y] = make_f64_readers(inputs);
    let distance = (0..n).map(|i| (x(i) - y(i)).powi(2)).sum::<f64>().sqrt();
    make_reference(1, move |_| distance)
}

pub fn softmax<'a>(inputs: &[&'a [f32]], n: usize) -> Reference<'a> {
    let [a] = make_f64_readers(inputs);
    let element = move |i: usize| {
        let probability = a(i).exp() / (0..n).map(|j| a(i / n * n + j).exp()).sum::<f64>();
        (probability, probability)
    };
    Reference { len: n * n, element: Box::new(element) }
}

pub fn standardize<'a>(inputs: &[&'a [f32]], n: usize) -> Reference<'a> {
    let [a] = make_f64_readers(inputs);
    make_reference(n * n, move |i| {
        let column = || (0..n).map(|row| a(row * n + i % n));
        let mean = column().sum::<f64>() / n as f64;
        (a(i) - mean) / (column().map(|x| (x - mean).powi(2)).sum::<f64>() / n as f64 + 1e-5).sqrt()
    })
}

pub fn transpose_add<'a>(inputs: &[&'a [f32]], n: usize) -> Reference<'a> {
    let [a] = make_f64_readers(inputs);
    make_reference(n * n, move |i| a(i) + a(i % n * n + i / n))
}

/// The steps are linear, so their result is `input` convolved with their impulse response.
pub fn heat(input: &[f32], n: usize, steps: usize) -> Reference<'_> {
    let (centre, side) = (steps + 1, 2 * steps + 3);
    let mut impulse_response = vec![0.0; side * side];
    impulse_response[centre * side + centre] = 1.0;
    for _ in 0..steps {
        let old = impulse_response.clone();
        for i in side..side * (side - 1) {
            impulse_response[i] += 0.1 * (old[i - 1] + old[i + 1] + old[i - side] + old[i + side] - 4.0 * old[i]);
        }
    }
    let wrap_index = move |index: usize, offset: usize| (index + offset + centre * (n - 1)) % n;
    make_reference(n * n, move |i| {
        let source = |j: usize| f64::from(input[wrap_index(i / n, j / side) * n + wrap_index(i % n, j % side)]);
        impulse_response.iter().enumerate().map(|(j, weight)| weight * source(j)).sum()
    })
}

pub fn join<'a>(inputs: &[&'a [f32]], n: usize) -> Reference<'a> {
    let [x, y] = make_f64_readers(inputs);
    make_reference(2 * n, move |i| match if i < n { x(i) } else { y(i - n) } {
        c if c > 1.5 => c * c,
        c => -c,
    })
}

pub fn nbody<'a>(inputs: &[&'a [f32]], n: usize) -> Reference<'a> {
    let [x, y] = make_f64_readers(inputs);
    let element = move |i: usize| {
        let force = |j| (x(i) - x(j)) / ((x(i) - x(j)).powi(2) + (y(i) - y(j)).powi(2) + 0.01).powf(1.5);
        (0..n).map(force).fold((0.0, 0.0), |(sum, magnitude), force| (sum + force, magnitude + force.abs()))
    };
    Reference { len: n, element: Box::new(element) }
}

pub fn cumsum<'a>(inputs: &[&'a [f32]], n: usize) -> Reference<'a> {
    let mut sum = 0.0;
    let sums: Vec<f64> = inputs[0].iter().map(|&x| (sum += f64::from(x), sum).1).collect();
    make_reference(n, move |i| sums[i])
}

pub fn sort<'a>(inputs: &[&'a [f32]], n: usize) -> Reference<'a> {
    let mut keys = inputs[0].to_vec();
    keys.sort_unstable_by(f32::total_cmp);
    Reference { len: n, element: Box::new(move |i| (keys[i].into(), 0.0)) }
}

pub fn matmul<'a>(inputs: &[&'a [f32]], n: usize) -> Reference<'a> {
    let [a, b] = make_f64_readers(inputs);
    make_reference(n * n, move |i| (0..n).map(|k| a(i / n * n + k) * b(k * n + i % n)).sum())
}
