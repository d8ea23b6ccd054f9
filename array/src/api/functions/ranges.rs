//! Evenly spaced numbers, and grids of them.

use std::borrow::Borrow;

use triga_core::{Complex32, Complex64, DType, Device, Element, Kind, Result, ensure, error};

use super::{check_shape, collect_nodes, erase_element_types};
use crate::api::typed::wrap_all_or_panic;
use crate::ir::Op;
use crate::ir::dtype::{choose_index_dtype, default_dtype, iinfo, is_integer, round_to_constant, wrap_to_constant};
use crate::ir::{AffineIndexMap, Constant, NodeRef, Shape};
use crate::{Array, DynArray, Inexact, IntoShape, Real, Scalar};

impl DynArray {
    /// As [`Array::iota`].
    #[track_caller]
    pub fn iota(device: &Device, dtype: DType, shape: impl IntoShape) -> Result<Self> {
        let shape = shape.into_shape();
        let len = NodeRef::validate_shape_and_dtype(device, dtype, &shape)?;
        check_range("iota", dtype, 0, len.saturating_sub(1) as i128)?;
        Ok(Self(NodeRef::indices(device, dtype, &shape)))
    }

    /// As [`Array::arange`]. Without a `dtype`, it has the device's default type for the arguments.
    #[track_caller]
    pub fn arange(
        device: &Device,
        dtype: impl Into<Option<DType>>,
        start: impl Into<Scalar>,
        stop: impl Into<Scalar>,
        step: impl Into<Scalar>,
    ) -> Result<Self> {
        arange(device, dtype.into(), [start.into(), stop.into(), step.into()]).map(Self)
    }

    /// As [`Array::linspace`], or [`Array::linspace_open`] without the `endpoint`. Without a `dtype`, it has the
    /// device's default real or complex type.
    #[track_caller]
    pub fn linspace(
        device: &Device,
        dtype: impl Into<Option<DType>>,
        start: impl Into<Scalar>,
        stop: impl Into<Scalar>,
        count: usize,
        endpoint: bool,
    ) -> Result<Self> {
        let intervals = count.saturating_sub(usize::from(endpoint));
        linspace(device, dtype.into(), [start.into(), stop.into()], count, intervals).map(Self)
    }

    /// As [`Array::meshgrid`].
    #[track_caller]
    pub fn meshgrid(vectors: impl IntoIterator<Item = impl AsRef<Self>>) -> Result<Vec<Self>> {
        let mut vectors = collect_nodes(vectors);
        swap_first_two(&mut vectors);
        let mut grids = meshgrid(&vectors)?;
        swap_first_two(&mut grids);
        Ok(grids)
    }

    /// As [`Array::meshgrid_ij`].
    #[track_caller]
    pub fn meshgrid_ij(vectors: impl IntoIterator<Item = impl AsRef<Self>>) -> Result<Vec<Self>> {
        meshgrid(&collect_nodes(vectors))
    }
}

fn check_range(operation: &str, dtype: DType, first: i128, last: i128) -> Result<()> {
    if dtype.kind() == Kind::Real {
        return Ok(());
    }
    ensure!(is_integer(dtype), Type, "{operation}: {dtype} is not a real or integer type; make one and convert it");
    let range = iinfo(dtype)?;
    ensure!(
        range.min <= first.min(last) && first.max(last) <= range.max,
        Argument,
        "{operation}: {dtype} cannot hold the numbers from {first} to {last}; use a wider type"
    );
    Ok(())
}

#[track_caller]
fn arange(device: &Device, dtype: Option<DType>, arguments: [Scalar; 3]) -> Result<NodeRef> {
    let [start, stop, step] = arguments.map(|argument| argument.to_complex().re);
    let kind = arguments.iter().map(Scalar::kind).fold(Kind::Signed, Kind::max);
    let dtype = dtype.unwrap_or_else(|| default_dtype(device, kind));
    ensure!(kind != Kind::Complex, Type, "arange: its arguments must be real; `linspace` takes complex ones");
    ensure!(
        step != 0.0 && [start, stop, step].iter().all(|argument| argument.is_finite()),
        Argument,
        "arange: cannot count from {start} to {stop} by {step}; all must be finite, and the step not zero"
    );
    let integers = arguments.map(|argument| argument.to_integer());
    let count = match integers {
        [Some(start), Some(stop), Some(step)] if (stop > start) == (step > 0) => {
            usize::try_from(stop.abs_diff(start).div_ceil(step.unsigned_abs())).unwrap_or(usize::MAX)
        }
        _ if stop == start || (stop > start) != (step > 0.0) => 0,
        // The quotient may underflow, but the start is in the range.
        _ => (((stop - start) / step).ceil() as usize).max(1),
    };
    NodeRef::validate_shape_and_dtype(device, dtype, &[count])?;
    let (start, step) = match integers {
        _ if dtype.kind() == Kind::Real => {
            (round_to_constant(dtype, start), round_to_constant(dtype, if count > 1 { step } else { 0.0 }))
        }
        [Some(start), _, Some(step)] => {
            let last = start.saturating_add(step.saturating_mul(count.saturating_sub(1) as i128));
            check_range("arange", dtype, start, last)?;
            (wrap_to_constant(dtype, start), wrap_to_constant(dtype, step))
        }
        _ => return Err(error!(Type, "arange: {dtype} cannot count from {start} by {step}; use a real type")),
    };
    // An 8- or 16-bit integer may not hold the index, but wrapping arithmetic still yields the correct element.
    let indices = NodeRef::indices(device, choose_index_dtype(count), &[count]).cast(dtype);
    indices.apply_binary(Op::Multiply, step)?.apply_binary(Op::Add, start)
}

#[track_caller]
fn linspace(
    device: &Device,
    dtype: Option<DType>,
    endpoints: [Scalar; 2],
    count: usize,
    intervals: usize,
) -> Result<NodeRef> {
    let kind = endpoints.iter().map(Scalar::kind).fold(Kind::Real, Kind::max);
    let dtype = dtype.unwrap_or_else(|| default_dtype(device, kind));
    let [start, stop] = endpoints.map(|end| end.to_complex());
    let required_kind = if kind == Kind::Complex { "complex" } else { "floating-point" };
    ensure!(dtype.kind() >= kind, Type, "linspace: {dtype} cannot hold these numbers; use a {required_kind} type");
    NodeRef::validate_shape_and_dtype(device, dtype, &[count])?;
    let constant = |number: Complex64| match dtype {
        DType::Complex32 => Constant::from_element(Complex32::new(number.re as f32, number.im as f32)),
        DType::Complex64 => Constant::from_element(number),
        _ => round_to_constant(dtype, number.re),
    };
    // Halving first keeps the span from overflowing.
    let step = constant(if intervals > 1 { (stop / 2.0 - start / 2.0) / (intervals as f64 / 2.0) } else { 0.0.into() });

    // Each half counts from its own end, so that both ends are exact.
    let index_dtype = choose_index_dtype(count);
    let indices = NodeRef::indices(device, index_dtype, &[count]);
    let from_start = indices.cast(dtype).apply_binary(Op::Multiply, step)?.apply_binary(Op::Add, constant(start))?;
    let offsets_from_stop = indices.apply_binary(Op::Subtract, wrap_to_constant(index_dtype, intervals as i128))?;
    let from_stop =
        offsets_from_stop.cast(dtype).apply_binary(Op::Multiply, step)?.apply_binary(Op::Add, constant(stop))?;
    from_start.select_where(
        &indices.apply_binary(Op::LessEqual, wrap_to_constant(index_dtype, intervals as i128 / 2))?,
        from_stop,
    )
}

fn swap_first_two<T>(items: &mut [T]) {
    if let [first, second, ..] = items {
        std::mem::swap(first, second);
    }
}

#[track_caller]
fn meshgrid(vectors: &[NodeRef]) -> Result<Vec<DynArray>> {
    let shape: Shape = vectors.iter().map(|vector| vector.len()).collect();
    let mut grids = Vec::new();
    for (vector_axis, vector) in vectors.iter().enumerate() {
        ensure!(
            vector.shape().len() == 1,
            Shape,
            "meshgrid: an array of shape {:?} is not 1-D; `ravel` it",
            vector.shape()
        );
        check_shape(vector.device(), &shape)?;
        let add_axis =
            |view: AffineIndexMap, axis| view.with_axis(shape[axis]).with_stride(0, isize::from(axis == vector_axis));
        grids.push(DynArray(vector.view((0..shape.len()).fold(AffineIndexMap::new(1), add_axis))));
    }
    Ok(grids)
}

impl<T: Real> Array<T> {
    /// The numbers from 0 up, in row-major order: NumPy's `arange(n).reshape(shape)`.
    #[track_caller]
    pub fn iota(device: &Device, shape: impl IntoShape) -> Result<Self> {
        DynArray::iota(device, T::DTYPE, shape).map(Self::from_dyn)
    }

    /// The numbers from `start` in steps of `step`, ending before `stop`.
    ///
    /// ```
    /// let x = triga::Array::<i32>::arange(&triga::best()?, 10, 0, -3)?;
    /// assert_eq!(x.to_vec()?, [10, 7, 4, 1]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn arange(
        device: &Device,
        start: impl Into<Scalar>,
        stop: impl Into<Scalar>,
        step: impl Into<Scalar>,
    ) -> Result<Self> {
        DynArray::arange(device, T::DTYPE, start, stop, step).map(Self::from_dyn)
    }
}

impl<T: Inexact> Array<T> {
    /// `count` evenly spaced numbers, of which the first is `start` and the last is `stop`.
    ///
    /// ```
    /// let x = triga::Array::<f32>::linspace(&triga::best()?, 0.0, 1.0, 5)?;
    /// assert_eq!(x.to_vec()?, [0.0, 0.25, 0.5, 0.75, 1.0]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn linspace(device: &Device, start: impl Into<Scalar>, stop: impl Into<Scalar>, count: usize) -> Result<Self> {
        DynArray::linspace(device, T::DTYPE, start, stop, count, true).map(Self::from_dyn)
    }

    /// `count` evenly spaced numbers from `start`, ending a step before `stop`, as on a periodic grid.
    #[track_caller]
    pub fn linspace_open(
        device: &Device,
        start: impl Into<Scalar>,
        stop: impl Into<Scalar>,
        count: usize,
    ) -> Result<Self> {
        DynArray::linspace(device, T::DTYPE, start, stop, count, false).map(Self::from_dyn)
    }
}

impl<T: Element> Array<T> {
    /// The coordinates of the grid that 1-D arrays span, with the first running along columns and the second along rows,
    /// as in a plot. This is NumPy's default, `indexing="xy"`.
    #[track_caller]
    pub fn meshgrid(vectors: impl IntoIterator<Item = impl Borrow<Self>>) -> Vec<Self> {
        wrap_all_or_panic(DynArray::meshgrid(erase_element_types(vectors)))
    }

    /// The coordinates of the grid that 1-D arrays span, with each running along the axis of its own index.
    #[track_caller]
    pub fn meshgrid_ij(vectors: impl IntoIterator<Item = impl Borrow<Self>>) -> Vec<Self> {
        wrap_all_or_panic(DynArray::meshgrid_ij(erase_element_types(vectors)))
    }
}
