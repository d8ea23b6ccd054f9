//! The workloads, as a user would write them.

use triga::{Array, NewAxis, keepdims, s};

use crate::reference::{self, Reference};

type Real = Array<f32>;

pub struct Workload {
    pub name: &'static str,
    pub extent: Extent,
    pub inputs: usize,
    /// Whether each result is the next iteration's input.
    pub feeds_back: bool,
    pub array: fn(&[Real]) -> Real,
    /// Takes the inputs and their first extent.
    pub reference: for<'a> fn(&[&'a [f32]], usize) -> Reference<'a>,
}

/// How a workload's inputs grow with the sizes.
#[derive(Clone, Copy)]
pub enum Extent {
    Vector,
    Keys,
    Bodies,
    Square,
    Matrix,
}

impl Extent {
    /// Returns the inputs' shape for `size_class`: 0 for small, 1 for medium and 2 for large.
    pub fn shape(self, size_class: usize, len: usize, side: usize) -> Vec<usize> {
        match (self, size_class) {
            (Self::Keys, 2) => vec![len / 4],
            (Self::Vector | Self::Keys, _) => vec![len],
            (Self::Bodies, 0) => vec![side * 8],
            (Self::Bodies, _) => vec![side * 2],
            (Self::Matrix, 2) => vec![side / 2; 2],
            (Self::Square | Self::Matrix, _) => vec![side; 2],
        }
    }
}

const fn make_workload(
    name: &'static str,
    extent: Extent,
    inputs: usize,
    array: fn(&[Real]) -> Real,
    reference: for<'a> fn(&[&'a [f32]], usize) -> Reference<'a>,
) -> Workload {
    Workload { name, extent, inputs, feeds_back: false, array, reference }
}

pub const WORKLOADS: &[Workload] = &[
    make_workload("axpy", Extent::Vector, 2, |x| 2.5 * &x[0] + &x[1], reference::axpy),
    make_workload("option", Extent::Vector, 3, |x| option(&x[0], &x[1], &x[2]), reference::option),
    make_workload("distance", Extent::Vector, 2, |x| distance(&x[0], &x[1]), reference::distance),
    make_workload("softmax", Extent::Square, 1, |x| softmax(&x[0]), reference::softmax),
    make_workload("standardize", Extent::Square, 1, |x| standardize(&x[0]), reference::standardize),
    make_workload("transpose_add", Extent::Square, 1, |x| &x[0] + x[0].t(), reference::transpose_add),
    Workload {
        feeds_back: true,
        ..make_workload("heat", Extent::Square, 1, |x| heat(&x[0]), |x, n| reference::heat(x[0], n, 1))
    },
    make_workload("join", Extent::Vector, 2, |x| join(&x[0], &x[1]), reference::join),
    make_workload("nbody", Extent::Bodies, 2, |x| nbody(&x[0], &x[1]), reference::nbody),
    make_workload("cumsum", Extent::Vector, 1, |x| x[0].cumulative_sum(0), reference::cumsum),
    make_workload("sort", Extent::Keys, 1, |x| x[0].sort(), reference::sort),
    make_workload("matmul", Extent::Matrix, 2, |x| x[0].matmul(&x[1]), reference::matmul),
];

fn normal_cdf(d: &Real) -> Real {
    0.5 * (1.0 + (0.797_884_6 * (d + 0.044715 * d * d * d)).tanh())
}

fn option(spot: &Real, strike: &Real, years: &Real) -> Real {
    let spread = 0.3 * years.sqrt();
    let d1 = ((spot / strike).log() + 0.065 * years) / &spread;
    spot * normal_cdf(&d1) - strike * (-0.02 * years).exp() * normal_cdf(&(&d1 - spread))
}

fn distance(x: &Real, y: &Real) -> Real {
    let d = x - y;
    (&d * &d).sum().sqrt()
}

fn softmax(a: &Real) -> Real {
    let e = (a - a.max_axis(keepdims(1))).exp();
    &e / e.sum_axis(keepdims(1))
}

fn standardize(a: &Real) -> Real {
    let d = a - a.mean_axis(keepdims(0));
    &d / ((&d * &d).mean_axis(keepdims(0)) + 1e-5).sqrt()
}

pub fn heat(u: &Real) -> Real {
    let neighbours = u.roll(1, 0) + u.roll(-1, 0) + u.roll(1, 1) + u.roll(-1, 1);
    u + 0.1 * (neighbours - 4.0 * u)
}

fn join(x: &Real, y: &Real) -> Real {
    let c = Array::concat([x, y], 0);
    c.greater(1.5).select(&c * &c, -&c)
}

fn nbody(x: &Real, y: &Real) -> Real {
    let pairwise_differences = |v: &Real| v.slice(s![.., NewAxis]) - v.slice(s![NewAxis, ..]);
    let (dx, dy) = (pairwise_differences(x), pairwise_differences(y));
    let r2 = &dx * &dx + &dy * &dy + 0.01;
    (dx / (&r2 * r2.sqrt())).sum_axis(1)
}
