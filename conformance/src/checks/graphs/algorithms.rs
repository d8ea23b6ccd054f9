//! The steps of a random graph that reduce, scan, multiply, sort and update.

use triga::{Along, DType, Formula, Op, Result, SortOrder, keepdims, s};

use super::generator::{Graph, Pair};
use super::model::{Model, apply, for_each_position};

impl Graph<'_> {
    pub(super) fn reduce(&mut self, pair: &Pair, axis: usize) -> Result<Pair> {
        let axes: Vec<usize> =
            (0..pair.model.shape.len()).filter(|&other| other == axis || self.rng.u32(..4) == 0).collect();
        if self.rng.bool() {
            let array = pair.array.max_axis(keepdims(&axes[..]))?;
            return Ok(Pair { array, model: pair.model.reduce(&axes, Op::Maximum) });
        }
        let Pair { array, model } = pair.quantize()?;
        Ok(Pair { array: array.sum_as(model.dtype, keepdims(&axes[..]))?, model: model.reduce(&axes, Op::Add) })
    }

    pub(super) fn scan(&mut self, pair: &Pair, axis: usize) -> Result<Pair> {
        let Model { dtype, shape, .. } = &pair.model;
        let (mut along, mut heads) = (Along::axis(axis), None);
        if self.rng.u32(..3) == 0 {
            let flags = self.create_input_with(DType::Bool, shape, |rng| f64::from(rng.u32(..500) == 0))?;
            (along, heads) = (along.segments(&flags.array), Some(flags.model));
        }
        if self.rng.bool() {
            let Pair { array, model } = pair.quantize()?;
            let model = model.scan(axis, heads.as_ref(), |a, b| a + b);
            return Ok(Pair { array: array.cumulative_sum_as(*dtype, along)?, model });
        }
        // Carrying the last large element forward is associative but not commutative. 0 is its identity on these.
        let latest = Formula::new("latest", ["a", "b"], "select(a, b, b > 90)")?;
        let large = pair.array.greater(90)?.select(&pair.array, 0)?;
        let model = pair.model.map(*dtype, |element| if element > 90.0 { element } else { 0.0 });
        let model = model.scan(axis, heads.as_ref(), |a, b| if b > 90.0 { b } else { a });
        Ok(Pair { array: large.scan(&latest, 0, along)?, model })
    }

    pub(super) fn multiply_matrices(&mut self, pair: &Pair) -> Result<Pair> {
        let (Model { dtype, shape, elements }, left) = (&pair.model, pair.quantize()?);
        let (last_axis, len) = (shape.len() - 1, elements.len());
        let inner = shape[last_axis];
        let max_columns = (self.max_elements / inner.max(len / inner)).clamp(1, 40);
        let new_shape = [inner, self.rng.usize(1..=max_columns)];
        let accepts_shape =
            |other: &[usize]| matches!(*other, [rows, columns] if rows == inner && columns <= max_columns);
        let right = self.choose_operand(*dtype, &new_shape, accepts_shape)?.quantize()?;

        let columns = right.model.shape[1];
        let mut model = Model::from_fn(*dtype, &[&shape[..last_axis], &[columns]].concat(), |_| 0.0);
        for (index, total) in model.elements.iter_mut().enumerate() {
            let row = &left.model.elements[index / columns * inner..][..inner];
            let terms = row.iter().zip(right.model.elements[index % columns..].iter().step_by(columns));
            *total = terms.fold(0.0, |sum, (&a, &b)| apply(Op::Add, *dtype, sum, apply(Op::Multiply, *dtype, a, b)));
        }
        Ok(Pair { array: left.array.matmul(&right.array)?, model })
    }

    pub(super) fn sort(&mut self, pair: &Pair, axis: usize) -> Result<Pair> {
        let is_descending = self.rng.bool();
        let order = if is_descending { SortOrder::Descending } else { SortOrder::Ascending };
        let indices = pair.model.argsort(axis, is_descending);
        if self.rng.bool() {
            return Ok(Pair { array: pair.array.argsort_axis(axis, order)?.astype(DType::I32)?, model: indices });
        }
        let model = pair.model.rearrange(&indices.shape, |position| position[axis] = indices.get(position) as usize);
        Ok(Pair { array: pair.array.sort_axis(axis, order)?, model })
    }

    /// An array with the elements of `pair`, which is updated in place unless it shares memory with `pair`.
    fn choose_target(&mut self, pair: &Pair) -> Result<Pair> {
        if self.rng.bool() { Ok(pair.clone()) } else { pair.combine_scalar(Op::Add, 1.0) }
    }

    /// Assigns to a random slice a value computed from that slice.
    pub(super) fn assign(&mut self, pair: &Pair) -> Result<Pair> {
        let mut target = self.choose_target(pair)?;
        let (subscripts, indices) = self.choose_slice(&Model::iota(DType::I32, &target.model.shape));
        let model = indices.map(target.model.dtype, |index| target.model.elements[index as usize]);
        let value = self.roll(&Pair { array: target.array.slice(&subscripts)?, model }, 0)?;
        let value = value.combine(Op::Add, &value.clone())?;
        target.array.set(&subscripts, value.array)?;
        for_each_position(&indices.shape, |position| {
            target.model.elements[indices.get(position) as usize] = value.model.get(position)
        });
        Ok(target)
    }

    pub(super) fn assign_by_mask(&mut self, pair: &Pair) -> Result<Pair> {
        let Pair { mut array, model } = self.choose_target(pair)?;
        array.set(s![array.greater(20)?], 7)?;
        Ok(Pair { array, model: model.map(model.dtype, |element| if element > 20.0 { 7.0 } else { element }) })
    }

    /// `put` or `add_at`, with indices that repeat.
    pub(super) fn scatter(&mut self, pair: &Pair) -> Result<Pair> {
        let mut target = self.choose_target(&pair.quantize()?)?;
        let (dtype, is_put) = (target.model.dtype, self.rng.bool());
        let shape = if is_put { vec![target.model.elements.len()] } else { target.model.shape.clone() };
        let (count, width) = (self.rng.usize(1..=shape[0]), shape[1..].iter().product::<usize>());
        let indices = self.create_indices(count, shape[0])?;
        let values = self.create_input(dtype, &[&[count], &shape[1..]].concat())?.quantize()?;
        if is_put {
            target.array.put(&indices.array, values.array)?;
        } else {
            target.array.add_at(&indices.array, values.array)?;
        }
        for (index, &value) in values.model.elements.iter().enumerate() {
            let element =
                &mut target.model.elements[indices.get_index(index / width, shape[0]) * width + index % width];
            *element = if is_put { value } else { apply(Op::Add, dtype, *element, value) };
        }
        Ok(target)
    }
}
