//! Minima, maxima and their indices.

use std::iter::repeat_n;
use std::sync::{Arc, LazyLock};

use triga_core::{DType, Kind, Result, ensure};

use super::reduction::ReductionAxes;
use crate::ir::Op;
use crate::ir::dtype::{check_count_fits, default_integer, require_order, round_to_constant};
use crate::ir::{Constant, Custom, NodeRef, Shape};
use crate::{Array, Axes, DynArray, Real};

/// Selects the minimum or the maximum.
#[derive(Clone, Copy)]
enum Extremum {
    Min,
    Max,
}

impl Extremum {
    #[track_caller]
    fn reduce(self, node: &NodeRef, axes: &[usize]) -> NodeRef {
        let (op, identity) = match self {
            Self::Min => (Op::Minimum, f64::INFINITY),
            Self::Max => (Op::Maximum, f64::NEG_INFINITY),
        };
        node.reduce(op, round_to_constant(node.dtype(), identity), axes)
    }

    /// Finds the extremum, then the first index that holds it.
    #[track_caller]
    fn find_index_in_two_passes(self, node: &NodeRef, indices: &NodeRef, axes: &[usize]) -> Result<NodeRef> {
        // Where there is a NaN the extremum is NaN, which equals nothing.
        let found = node
            .apply_binary(Op::Equal, self.reduce(node, axes))?
            .apply_binary(Op::LogicalOr, node.apply_unary(Op::IsNan)?)?;
        Ok(Self::Min.reduce(&indices.select_where(&found, round_to_constant(indices.dtype(), f64::INFINITY))?, axes))
    }

    /// Packs each element's rank above its index in a u64, so that the low half of the minimum is the result.
    #[track_caller]
    fn find_index_in_one_pass(self, node: &NodeRef, indices: &NodeRef, axes: &[usize]) -> Result<NodeRef> {
        static RANK_FUNCTIONS_32: LazyLock<[Arc<Custom>; 3]> = LazyLock::new(|| {
            [
                (DType::U32, "let rank = value ^ reverse;"),
                (DType::I32, "let rank = bitcast<u32>(value) ^ 0x80000000u ^ reverse;"),
                (DType::F32, include_str!("rank_f32.wgsl")),
            ]
            .map(|(dtype, rank)| {
                let parameters = [("value", dtype), ("position", DType::U32), ("reverse", DType::U32)];
                Custom::new(
                    "rank",
                    &parameters,
                    DType::U64,
                    &format!("{rank} return (u64(rank) << 32u) | u64(position);"),
                )
            })
        });
        let (rank_function, word_dtype) = match node.dtype().kind() {
            Kind::Real => (&RANK_FUNCTIONS_32[2], DType::F32),
            Kind::Signed => (&RANK_FUNCTIONS_32[1], DType::I32),
            _ => (&RANK_FUNCTIONS_32[0], DType::U32),
        };
        let reverse = Constant::from_element(self.get_reversal_mask() as u32);
        let ranks =
            NodeRef::map(rank_function, DType::U64, [node.cast(word_dtype).into(), indices.into(), reverse.into()])?;
        Ok(Self::Min.reduce(&ranks, axes).cast(DType::U32))
    }

    /// As `find_index_in_one_pass`, for 64-bit elements.
    #[track_caller]
    fn find_index_of_64_bit_in_one_pass(self, node: &NodeRef, indices: &NodeRef, axes: &[usize]) -> Result<NodeRef> {
        let [unsigned, signed, real, minimum, extract_index] = &*RANK_FUNCTIONS_64;
        let rank_function = match node.dtype().kind() {
            Kind::Real => real,
            Kind::Signed => signed,
            _ => unsigned,
        };
        let reverse = Constant::from_element(self.get_reversal_mask());
        let ranks = NodeRef::map(rank_function, DType::Complex64, [node.into(), indices.into(), reverse.into()])?;
        NodeRef::map(
            extract_index,
            DType::U32,
            [ranks.reduce(minimum, round_to_constant(DType::Complex64, f64::INFINITY), axes).into()],
        )
    }

    /// The XOR mask that gives this extremum the lowest rank.
    fn get_reversal_mask(self) -> u64 {
        match self {
            Self::Min => 0,
            Self::Max => u64::MAX,
        }
    }
}

/// A rank of 64 bits and an index of 32 fit exactly in two f64, as 53 bits and 43.
static RANK_FUNCTIONS_64: LazyLock<[Arc<Custom>; 5]> = LazyLock::new(|| {
    const PAIR: DType = DType::Complex64;
    let rank_function = |dtype, rank: &str| {
        let pair = "return vec2(f64(rank >> 11u), f64(((rank & 2047lu) << 32u) | u64(position)));";
        let parameters = [("value", dtype), ("position", DType::U32), ("reverse", DType::U64)];
        Custom::new("rank", &parameters, PAIR, &format!("{rank} {pair}"))
    };
    let minimum = "return select(b, a, (a.x < b.x) | ((a.x == b.x) & (a.y < b.y)));";
    [
        rank_function(DType::U64, "let rank = value ^ reverse;"),
        rank_function(DType::I64, "let rank = bitcast<u64>(value) ^ 0x8000000000000000lu ^ reverse;"),
        rank_function(DType::F64, include_str!("rank_f64.wgsl")),
        Custom::new("minimum", &[("a", PAIR), ("b", PAIR)], PAIR, minimum),
        Custom::new("position", &[("pair", PAIR)], DType::U32, "return u32(u64(pair.y) & 0xfffffffflu);"),
    ]
});

impl DynArray {
    /// As [`Array::min`].
    #[track_caller]
    pub fn min(&self) -> Result<Self> {
        self.min_axis(..)
    }

    /// As [`Array::min_axis`].
    #[track_caller]
    pub fn min_axis(&self, axes: impl Into<Axes>) -> Result<Self> {
        self.reduce_extremum("min", Extremum::Min, &axes.into())
    }

    /// As [`Array::max`].
    #[track_caller]
    pub fn max(&self) -> Result<Self> {
        self.max_axis(..)
    }

    /// As [`Array::max_axis`].
    #[track_caller]
    pub fn max_axis(&self, axes: impl Into<Axes>) -> Result<Self> {
        self.reduce_extremum("max", Extremum::Max, &axes.into())
    }

    /// As [`Array::argmin`], in the device's default integer type.
    #[track_caller]
    pub fn argmin(&self) -> Result<Self> {
        self.argmin_axis(..)
    }

    /// As [`Array::argmin_axis`], in the device's default integer type.
    #[track_caller]
    pub fn argmin_axis(&self, axes: impl Into<Axes>) -> Result<Self> {
        self.find_extremum_index("argmin", Extremum::Min, default_integer(self.device()), &axes.into())
    }

    /// As [`Array::argmax`], in the device's default integer type.
    #[track_caller]
    pub fn argmax(&self) -> Result<Self> {
        self.argmax_axis(..)
    }

    /// As [`Array::argmax_axis`], in the device's default integer type.
    #[track_caller]
    pub fn argmax_axis(&self, axes: impl Into<Axes>) -> Result<Self> {
        self.find_extremum_index("argmax", Extremum::Max, default_integer(self.device()), &axes.into())
    }

    fn resolve_ordered_axes(&self, operation: &str, axes: &Axes) -> Result<ReductionAxes> {
        let (reduction, shape) = (ReductionAxes::new(operation, self, axes)?, self.shape());
        require_order(operation, self.dtype())?;
        ensure!(
            reduction.count > 0,
            Shape,
            "{operation}: shape {shape:?} has no elements along axes {:?} to choose from",
            reduction.axes
        );
        Ok(reduction)
    }

    #[track_caller]
    fn reduce_extremum(&self, operation: &str, extremum: Extremum, axes: &Axes) -> Result<Self> {
        let reduction = self.resolve_ordered_axes(operation, axes)?;
        Ok(reduction.finish(extremum.reduce(&self.0, &reduction.axes)))
    }

    #[track_caller]
    fn find_extremum_index(
        &self,
        operation: &str,
        extremum: Extremum,
        index_dtype: DType,
        axes: &Axes,
    ) -> Result<Self> {
        let (reduction, device) = (self.resolve_ordered_axes(operation, axes)?, self.device());
        check_count_fits(operation, reduction.count, index_dtype)?;
        let mut reduced_shape = Shape::from_iter(repeat_n(1, self.ndim()));
        reduction.axes.iter().for_each(|&axis| reduced_shape[axis] = self.shape()[axis]);
        let fits_u32 = u32::try_from(reduction.count).is_ok();
        let indices = NodeRef::indices(device, if fits_u32 { DType::U32 } else { index_dtype }, &reduced_shape);
        let capabilities = device.capabilities();
        let found = match self.dtype().size() {
            ..=4 if fits_u32 && capabilities.int64 => {
                extremum.find_index_in_one_pass(&self.0, &indices, &reduction.axes)?
            }
            _ if fits_u32 && capabilities.int64 && capabilities.f64 => {
                extremum.find_index_of_64_bit_in_one_pass(&self.0, &indices, &reduction.axes)?
            }
            _ => extremum.find_index_in_two_passes(&self.0, &indices, &reduction.axes)?,
        };
        Ok(reduction.finish(found.cast(index_dtype)))
    }
}

impl<T: Real> Array<T> {
    /// The minimum element, or NaN if any is NaN. There must be an element.
    #[track_caller]
    pub fn min(&self) -> Self {
        self.min_axis(..)
    }

    /// The minimum elements along some axes.
    #[track_caller]
    pub fn min_axis(&self, axes: impl Into<Axes>) -> Self {
        Self::from_result_or_panic(self.0.min_axis(axes))
    }

    /// The maximum element, or NaN if any is NaN. There must be an element.
    #[track_caller]
    pub fn max(&self) -> Self {
        self.max_axis(..)
    }

    /// The maximum elements along some axes.
    #[track_caller]
    pub fn max_axis(&self, axes: impl Into<Axes>) -> Self {
        Self::from_result_or_panic(self.0.max_axis(axes))
    }

    /// The row-major index of the first minimum, or of the first NaN.
    #[track_caller]
    pub fn argmin(&self) -> Array<u32> {
        self.argmin_axis(..)
    }

    /// [`argmin`](Self::argmin) along an axis. Along several, the index runs through them in row-major order.
    #[track_caller]
    pub fn argmin_axis(&self, axes: impl Into<Axes>) -> Array<u32> {
        Array::from_result_or_panic(self.0.find_extremum_index("argmin", Extremum::Min, DType::U32, &axes.into()))
    }

    /// The row-major index of the first maximum, or of the first NaN.
    ///
    /// ```
    /// let x = triga::Array::from_shape_slice(&triga::best()?, [2, 3], &[4, 9, 9, 7, 1, 0])?;
    /// assert_eq!(x.argmax().item()?, 1);
    /// assert_eq!(x.argmax_axis(0).to_vec()?, [1, 0, 0]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn argmax(&self) -> Array<u32> {
        self.argmax_axis(..)
    }

    /// [`argmax`](Self::argmax) along an axis. Along several, the index runs through them in row-major order.
    #[track_caller]
    pub fn argmax_axis(&self, axes: impl Into<Axes>) -> Array<u32> {
        Array::from_result_or_panic(self.0.find_extremum_index("argmax", Extremum::Max, DType::U32, &axes.into()))
    }
}
