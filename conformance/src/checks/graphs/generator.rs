//! Generates a random graph of array operations, and its reference model.

use std::fmt::Write;

use fastrand::Rng;
use triga::{DType, Device, DynArray, Kind, Op, Result, Scalar, Subscript, broadcast_shapes};

use super::model::{Model, apply, convert};

const DTYPES: [DType; 6] = [DType::I32, DType::I32, DType::F32, DType::F32, DType::U8, DType::I16];
const BINARY_OPS: [Op; 4] = [Op::Add, Op::Maximum, Op::Subtract, Op::Multiply];

/// An array and its model.
#[derive(Clone)]
pub struct Pair {
    pub array: DynArray,
    pub model: Model,
}

/// The parameters that determine a graph.
#[derive(Clone, Copy)]
pub struct Specification {
    /// Chooses the operations and the shapes.
    pub seed: u64,
    /// Chooses the elements of the inputs, and nothing else.
    pub data_seed: u64,
    pub step_count: usize,
    pub max_elements: usize,
}

pub struct Graph<'a> {
    device: &'a Device,
    pub(super) rng: Rng,
    data_rng: Rng,
    pub(super) max_elements: usize,
    /// The input arrays, in order. Those passed to `generate` replace uploads.
    pub inputs: Vec<DynArray>,
    input_count: usize,
    pub pairs: Vec<Pair>,
    /// The operations so far, for failure messages.
    pub operation_log: String,
}

fn to_scalar(dtype: DType, value: f64) -> Scalar {
    match dtype.kind() {
        Kind::Bool => (value != 0.0).into(),
        Kind::Real => value.into(),
        _ => (value as i64).into(),
    }
}

impl<'a> Graph<'a> {
    pub fn generate(device: &'a Device, specification: Specification, inputs: Vec<DynArray>) -> Result<Self> {
        let Specification { seed, data_seed, step_count, max_elements } = specification;
        let (rng, data_rng) = (Rng::with_seed(seed), Rng::with_seed(data_seed));
        let (input_count, pairs, operation_log) = Default::default();
        let mut graph = Self { device, rng, data_rng, max_elements, inputs, input_count, pairs, operation_log };
        let (len, dtype) = (graph.rng.usize(max_elements / 8..max_elements / 2), graph.choose_dtype());
        let shape = graph.choose_shape(len);
        let first = graph.create_input(dtype, &shape)?;
        graph.add_node("upload", first);
        while graph.pairs.len() <= step_count {
            let index = graph.choose_recent();
            let _ = write!(graph.operation_log, " #{index}");
            if let Some((name, pair)) = graph.apply_random_operation(&graph.pairs[index].clone())? {
                graph.add_node(name, pair);
            }
        }
        Ok(graph)
    }

    fn add_node(&mut self, name: &str, pair: Pair) {
        let Model { dtype, shape, .. } = &pair.model;
        let _ = write!(self.operation_log, ".{name} = #{} {dtype}{shape:?};", self.pairs.len());
        self.pairs.push(pair);
    }

    fn choose_recent(&mut self) -> usize {
        let count = self.pairs.len();
        self.rng.usize(..count).max(self.rng.usize(..count)).max(self.rng.usize(..count))
    }

    fn choose_dtype(&mut self) -> DType {
        DTYPES[self.rng.usize(..DTYPES.len())]
    }

    fn choose_op(&mut self) -> Op {
        BINARY_OPS[self.rng.usize(..BINARY_OPS.len())]
    }

    /// A shape of about `len` elements.
    fn choose_shape(&mut self, mut len: usize) -> Vec<usize> {
        let mut shape = Vec::new();
        for _ in 0..self.rng.usize(..4) {
            let extent =
                [self.rng.usize(1..6), self.rng.usize(1..40), len.isqrt(), 256][self.rng.usize(..4)].clamp(1, len);
            shape.push(extent);
            len /= extent;
        }
        shape.push(len);
        self.rng.shuffle(&mut shape);
        shape
    }

    pub(super) fn create_input(&mut self, dtype: DType, shape: &[usize]) -> Result<Pair> {
        let has_fraction = f64::from(dtype.kind() == Kind::Real);
        self.create_input_with(dtype, shape, |rng| f64::from(rng.i32(-100..100)) + has_fraction * rng.f64())
    }

    /// A vector of `len` indices for an axis of `extent`, of which about half are negative.
    pub(super) fn create_indices(&mut self, len: usize, extent: usize) -> Result<Pair> {
        self.create_input_with(DType::I32, &[len], |rng| rng.i32(-(extent as i32)..extent as i32).into())
    }

    pub(super) fn create_input_with(
        &mut self,
        dtype: DType,
        shape: &[usize],
        element: impl Fn(&mut Rng) -> f64,
    ) -> Result<Pair> {
        let model = Model::from_fn(dtype, shape, |_| element(&mut self.data_rng));
        if self.input_count == self.inputs.len() {
            let scalars: Vec<Scalar> = model.elements.iter().map(|&element| to_scalar(dtype, element)).collect();
            self.inputs.push(DynArray::from_scalars(self.device, dtype, shape, &scalars)?);
        }
        self.input_count += 1;
        Ok(Pair { array: self.inputs[self.input_count - 1].clone(), model })
    }

    /// Returns an existing array whose shape satisfies `accepts_shape`, cast to `dtype`, or a new input of `shape`.
    pub(super) fn choose_operand(
        &mut self,
        dtype: DType,
        shape: &[usize],
        accepts_shape: impl Fn(&[usize]) -> bool,
    ) -> Result<Pair> {
        let candidates: Vec<&Pair> = self.pairs.iter().filter(|pair| accepts_shape(&pair.model.shape)).collect();
        match candidates.get(self.rng.usize(..=candidates.len())) {
            Some(pair) => pair.cast(dtype),
            None => self.create_input(dtype, shape),
        }
    }

    fn apply_random_operation(&mut self, pair: &Pair) -> Result<Option<(&'static str, Pair)>> {
        let rank = pair.model.shape.len();
        let axis = self.rng.usize(..rank.max(1));
        let (name, next) = match self.rng.u32(..25) {
            0..=4 => ("map", self.map(pair)?),
            5 => ("cast", pair.cast(self.choose_dtype())?),
            6 => ("reshape", self.reshape(pair)?),
            7 if self.rng.bool() => return pair.array.eval().map(|()| None),
            _ if rank == 0 => return Ok(None),
            7 | 8 => ("assign", self.assign(pair)?),
            9..=11 => ("view", self.view(pair)?),
            12 | 13 => ("roll", self.roll(pair, axis)?),
            14 => ("concat", self.concat(pair, axis)?),
            15 => ("gather", self.gather(pair, axis)?),
            16 => ("scan", self.scan(pair, axis)?),
            17 | 18 => ("reduce", self.reduce(pair, axis)?),
            19 => ("matmul", self.multiply_matrices(pair)?),
            20 => ("sort", self.sort(pair, axis)?),
            21 => ("scatter", self.scatter(pair)?),
            22 => ("assign by mask", self.assign_by_mask(pair)?),
            _ => ("reduce and map", pair.combine(self.choose_op(), &self.reduce(pair, axis)?)?),
        };
        Ok((next.model.elements.len() <= self.max_elements).then_some((name, next)))
    }

    fn map(&mut self, pair: &Pair) -> Result<Pair> {
        let (Model { dtype, shape, .. }, max_elements, op) = (&pair.model, self.max_elements, self.choose_op());
        let accepts_shape = |other: &[usize]| {
            broadcast_shapes([&shape[..], other]).is_ok_and(|both| both.iter().product::<usize>() <= max_elements)
        };
        match self.rng.u32(..6) {
            0 => pair.combine_scalar(op, self.rng.i32(-9..9).into()),
            1 => {
                let array = DynArray::iota(self.device, DType::I32, &shape[..])?.astype(*dtype)?;
                pair.combine(op, &Pair { array, model: Model::iota(*dtype, shape) })
            }
            _ => pair.combine(op, &self.choose_operand(*dtype, shape, accepts_shape)?),
        }
    }

    fn reshape(&mut self, pair: &Pair) -> Result<Pair> {
        let (mut len, mut shape) = (pair.model.elements.len(), Vec::new());
        for _ in 0..self.rng.usize(..3) {
            let divisors: Vec<usize> = (1..=len.min(300)).filter(|&divisor| len.is_multiple_of(divisor)).collect();
            shape.push(divisors[self.rng.usize(..divisors.len())]);
            len /= shape[shape.len() - 1];
        }
        shape.extend((len > 1).then_some(len));
        self.rng.shuffle(&mut shape);
        Ok(Pair { array: pair.array.reshape(&shape[..])?, model: Model { shape, ..pair.model.clone() } })
    }

    /// Returns a range with a random step for each axis, and the elements of `model` that they select.
    pub(super) fn choose_slice(&mut self, model: &Model) -> (Vec<Subscript>, Model) {
        let (mut ranges, mut shape) = (Vec::new(), Vec::new());
        for &extent in &model.shape {
            let step = [1, 1, 1, 1, -1, 2, -3][self.rng.usize(..7)];
            let skipped = if self.rng.bool() { 0 } else { self.rng.usize(..extent.min(4)) };
            ranges.push((if step > 0 { skipped } else { extent - 1 - skipped }, step));
            shape.push((extent - skipped).div_ceil(isize::unsigned_abs(step)));
        }
        let selected = model.rearrange(&shape, |position| {
            for (index, &(start, step)) in position.iter_mut().zip(&ranges) {
                *index = start.wrapping_add_signed(step * *index as isize);
            }
        });
        let subscript = |(start, step)| Subscript::Range { start: Some(start as isize), stop: None, step };
        (ranges.into_iter().map(subscript).collect(), selected)
    }

    /// Slices, flips and transposes.
    fn view(&mut self, pair: &Pair) -> Result<Pair> {
        let (subscripts, sliced) = self.choose_slice(&pair.model);
        let mut order: Vec<usize> = (0..sliced.shape.len()).collect();
        if self.rng.bool() {
            self.rng.shuffle(&mut order);
        }
        let shape: Vec<usize> = order.iter().map(|&axis| sliced.shape[axis]).collect();
        let model = sliced.rearrange(&shape, |position| {
            order.iter().zip(position.clone()).for_each(|(&axis, index)| position[axis] = index);
        });
        Ok(Pair { array: pair.array.slice(subscripts)?.permute_dims(&order[..])?, model })
    }

    pub(super) fn roll(&mut self, pair: &Pair, axis: usize) -> Result<Pair> {
        let (shift, Model { shape, .. }) = (self.rng.isize(-9..9), &pair.model);
        let extent = shape[axis] as isize;
        let model = pair.model.rearrange(shape, |position| {
            position[axis] = (position[axis] as isize - shift).rem_euclid(extent) as usize
        });
        Ok(Pair { array: pair.array.roll(shift, axis)?, model })
    }

    fn concat(&mut self, pair: &Pair, axis: usize) -> Result<Pair> {
        let Model { dtype, shape: input_shape, .. } = &pair.model;
        let accepts_shape = |other: &[usize]| {
            other.len() == input_shape.len() && (0..input_shape.len()).all(|a| a == axis || input_shape[a] == other[a])
        };
        let mut parts = vec![pair.clone()];
        for _ in 0..[1, 1, 2, 5][self.rng.usize(..4)] {
            parts.push(self.choose_operand(*dtype, input_shape, accepts_shape)?);
        }
        let mut shape = input_shape.clone();
        shape[axis] = parts.iter().map(|part| part.model.shape[axis]).sum();
        let model = Model::from_fn(*dtype, &shape, |position| {
            let (mut position, mut part) = (position.to_vec(), 0);
            while position[axis] >= parts[part].model.shape[axis] {
                position[axis] -= parts[part].model.shape[axis];
                part += 1;
            }
            parts[part].model.get(&position)
        });
        Ok(Pair { array: DynArray::concat(parts.iter().map(|part| &part.array), axis)?, model })
    }

    fn gather(&mut self, pair: &Pair, axis: usize) -> Result<Pair> {
        let (extent, mut shape) = (pair.model.shape[axis], pair.model.shape.clone());
        shape[axis] = self.rng.usize(1..=2 * extent);
        let indices = self.create_indices(shape[axis], extent)?;
        let model = pair.model.rearrange(&shape, |position| position[axis] = indices.get_index(position[axis], extent));
        Ok(Pair { array: pair.array.take(&indices.array, axis)?, model })
    }
}

impl Pair {
    /// The element at `position` of a vector of indices, counted from the start of an axis of `extent`.
    pub(super) fn get_index(&self, position: usize, extent: usize) -> usize {
        self.model.elements[position].rem_euclid(extent as f64) as usize
    }

    pub(super) fn cast(&self, dtype: DType) -> Result<Self> {
        // A float that is out of range would saturate where the model wraps.
        let is_truncated = self.model.dtype == DType::F32 && dtype != DType::F32;
        let source = if is_truncated { &self.clamp(0.0, 250.0)? } else { self };
        Ok(Self { array: source.array.astype(dtype)?, model: source.model.map(dtype, |element| element) })
    }

    fn clamp(&self, min: f64, max: f64) -> Result<Self> {
        self.combine_scalar(Op::Maximum, min)?.combine_scalar(Op::Minimum, max)
    }

    /// Rounds floats to small integers, whose sums are exact in any order.
    pub(super) fn quantize(&self) -> Result<Self> {
        if self.model.dtype != DType::F32 {
            return Ok(self.clone());
        }
        let Self { array, model } = self.combine_scalar(Op::Multiply, 0.0625)?.clamp(-4.0, 4.0)?;
        Ok(Self { array: array.floor()?, model: model.map(DType::F32, f64::floor) })
    }

    pub(super) fn combine_scalar(&self, op: Op, scalar: f64) -> Result<Self> {
        let (dtype, scalar) = (self.model.dtype, convert(self.model.dtype, scalar));
        let array = DynArray::apply(op, &[(&self.array).into(), to_scalar(dtype, scalar).into()])?;
        Ok(Self { array, model: self.model.map(dtype, |element| apply(op, dtype, element, scalar)) })
    }

    pub(super) fn combine(&self, op: Op, other: &Self) -> Result<Self> {
        let (array, dtype) = (DynArray::apply(op, &[(&self.array).into(), (&other.array).into()])?, self.model.dtype);
        let model = Model::from_fn(dtype, array.shape(), |position| {
            apply(op, dtype, self.model.get(position), other.model.get(position))
        });
        let result = Self { array, model };
        // Repeated products would overflow, or become subnormal, which some devices flush.
        if op == Op::Multiply && dtype == DType::F32 {
            return result.clamp(-1e4, 1e4)?.combine_scalar(Op::Add, 0.3);
        }
        Ok(result)
    }
}
