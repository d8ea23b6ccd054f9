//! Arrays in plain Rust, which give the expected elements of random graphs.

use triga::{DType, Kind, Op};

/// An array of one element type. `f64` holds each element exactly.
#[derive(Clone)]
pub struct Model {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub elements: Vec<f64>,
}

/// Converts `value` to `dtype`: an integer wraps, and a float is rounded.
pub fn convert(dtype: DType, value: f64) -> f64 {
    match dtype {
        DType::Bool => f64::from(value != 0.0),
        DType::U8 => f64::from(value as i64 as u8),
        DType::I16 => f64::from(value as i64 as i16),
        DType::F32 => f64::from(value as f32),
        _ => f64::from(value as i64 as i32),
    }
}

/// Applies `op` to two elements of `dtype`.
pub fn apply(op: Op, dtype: DType, a: f64, b: f64) -> f64 {
    let result = match op {
        Op::Add => a + b,
        Op::Subtract => a - b,
        Op::Multiply if dtype.kind() == Kind::Real => a * b,
        Op::Multiply => f64::from((a as i32).wrapping_mul(b as i32)),
        Op::Maximum => a.max(b),
        Op::Minimum => a.min(b),
        _ => unreachable!("the model has no {op}"),
    };
    convert(dtype, result)
}

/// Calls `visit` on each position of `shape`, in row-major order.
pub fn for_each_position(shape: &[usize], mut visit: impl FnMut(&[usize])) {
    let mut position = vec![0; shape.len()];
    for _ in 0..shape.iter().product() {
        visit(&position);
        for (index, &extent) in position.iter_mut().zip(shape).rev() {
            *index = (*index + 1) % extent;
            if *index > 0 {
                break;
            }
        }
    }
}

impl Model {
    pub fn from_fn(dtype: DType, shape: &[usize], mut element: impl FnMut(&[usize]) -> f64) -> Self {
        let mut elements = Vec::new();
        for_each_position(shape, |position| elements.push(convert(dtype, element(position))));
        Self { dtype, shape: shape.to_vec(), elements }
    }

    /// Consecutive integers from 0, in row-major order.
    pub fn iota(dtype: DType, shape: &[usize]) -> Self {
        let elements = (0..shape.iter().product::<usize>()).map(|index| convert(dtype, index as f64)).collect();
        Self { dtype, shape: shape.to_vec(), elements }
    }

    /// The linear index for `position`, a position in a shape that `self` is broadcast to.
    pub fn linear_index(&self, position: &[usize]) -> usize {
        let axes = position[position.len() - self.shape.len()..].iter().zip(&self.shape);
        axes.fold(0, |linear, (&index, &extent)| linear * extent + if extent == 1 { 0 } else { index })
    }

    pub fn get(&self, position: &[usize]) -> f64 {
        self.elements[self.linear_index(position)]
    }

    pub fn map(&self, dtype: DType, function: impl Fn(f64) -> f64) -> Self {
        let elements = self.elements.iter().map(|&element| convert(dtype, function(element))).collect();
        Self { dtype, shape: self.shape.clone(), elements }
    }

    /// Builds an array of `shape`; `map_position` maps each of its positions to the source position in `self`.
    pub fn rearrange(&self, shape: &[usize], map_position: impl Fn(&mut Vec<usize>)) -> Self {
        let mut source = Vec::new();
        Self::from_fn(self.dtype, shape, |position| {
            position.clone_into(&mut source);
            map_position(&mut source);
            self.get(&source)
        })
    }

    pub fn reduce(&self, axes: &[usize], op: Op) -> Self {
        let mut shape = self.shape.clone();
        axes.iter().for_each(|&axis| shape[axis] = 1);
        let mut totals = Self::from_fn(self.dtype, &shape, |first| if op == Op::Add { 0.0 } else { self.get(first) });
        for_each_position(&self.shape, |position| {
            let index = totals.linear_index(position);
            totals.elements[index] = apply(op, self.dtype, totals.elements[index], self.get(position));
        });
        totals
    }

    pub fn scan(&self, axis: usize, heads: Option<&Self>, combine: fn(f64, f64) -> f64) -> Self {
        let (mut totals, stride) = (self.clone(), self.shape[axis + 1..].iter().product::<usize>());
        for index in 0..totals.elements.len() {
            let is_first = (index / stride).is_multiple_of(self.shape[axis]);
            if !is_first && heads.is_none_or(|heads| heads.elements[index] == 0.0) {
                let total = combine(totals.elements[index - stride], self.elements[index]);
                totals.elements[index] = convert(self.dtype, total);
            }
        }
        totals
    }

    /// For each element of the stably sorted array, its source index along `axis`.
    pub fn argsort(&self, axis: usize, is_descending: bool) -> Self {
        let (extent, stride) = (self.shape[axis], self.shape[axis + 1..].iter().product::<usize>());
        let mut indices = Self { dtype: DType::I32, ..self.clone() };
        for first in (0..self.elements.len()).filter(|index| (index / stride).is_multiple_of(extent)) {
            let key = |index: usize| self.elements[first + index * stride] * if is_descending { -1.0 } else { 1.0 };
            let mut order: Vec<usize> = (0..extent).collect();
            order.sort_by(|&a, &b| key(a).partial_cmp(&key(b)).expect("a graph has no NaN"));
            (0..extent).for_each(|index| indices.elements[first + index * stride] = order[index] as f64);
        }
        indices
    }
}
