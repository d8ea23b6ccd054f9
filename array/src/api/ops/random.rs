//! Counter-based random arrays.

use std::ops::{Bound, RangeBounds};
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;
use triga_core::{DType, Device, Kind, Result, ensure, error};

use super::{Float, Integer, Op, cast_wgsl};
use crate::api::arguments::IntoShape;
use crate::ir::Flags;
use crate::ir::dtype::{iinfo, is_integer, require_integers, wrap_to_constant};
use crate::ir::{Constant, Custom, NodeRef, Operand, element_count};
use crate::runtime::is_tracing;
use crate::{Array, DynArray};

/// The key of random numbers: a `u64`, or an array of one integer, which counts as its value `as u64`.
///
/// In a [compiled](crate::compile) function it must be derived from a parameter, or every replay would draw the same
/// numbers.
#[derive(Clone)]
pub struct RandomKey(KeySource);

#[derive(Clone)]
enum KeySource {
    Number(u64),
    Array(NodeRef),
}

impl From<u64> for RandomKey {
    fn from(key: u64) -> Self {
        Self(KeySource::Number(key))
    }
}

impl From<&DynArray> for RandomKey {
    fn from(key: &DynArray) -> Self {
        Self(KeySource::Array(key.0.clone()))
    }
}

impl<T: Integer> From<&Array<T>> for RandomKey {
    fn from(key: &Array<T>) -> Self {
        key.as_dyn().into()
    }
}

impl<T: Integer> From<Array<T>> for RandomKey {
    fn from(key: Array<T>) -> Self {
        key.as_dyn().into()
    }
}

impl RandomKey {
    /// The low and the high 32 bits of the key.
    #[track_caller]
    fn split_words(&self, operation: &str) -> Result<[Operand; 2]> {
        let is_fixed = match &self.0 {
            KeySource::Number(_) => is_tracing(),
            KeySource::Array(key) => is_tracing() && !key.may_depend_on(Flags::VARYING),
        };
        ensure!(
            !is_fixed,
            Argument,
            "{operation}: the key is a constant in a compiled function, so every call would draw the same numbers; make \
             the key a parameter, or draw the numbers outside `compile`"
        );
        let key = match &self.0 {
            KeySource::Number(key) => {
                return Ok([*key as u32, (key >> 32) as u32].map(|word| Constant::from_element(word).into()));
            }
            KeySource::Array(key) => key,
        };
        require_integers(operation, "the key", key.dtype())?;
        ensure!(key.len() == 1, Shape, "{operation}: the key has shape {:?}, but must be one integer", key.shape());
        let key = key.reshape(&[]);
        let high = match (key.dtype().size(), key.dtype().kind()) {
            (8, _) => key
                .cast(DType::U64)
                .apply_binary(Op::BitwiseRightShift, Constant::from_element(32u64))?
                .cast(DType::U32)
                .into(),
            (_, Kind::Signed) => key
                .cast(DType::I32)
                .apply_binary(Op::BitwiseRightShift, Constant::from_element(31))?
                .cast(DType::U32)
                .into(),
            _ => Constant::from_element(0u32).into(),
        };
        Ok([key.cast(DType::U32).into(), high])
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Distribution {
    Uniform,
    Normal,
    Integers,
}

/// The function for each distribution, element type and index type.
static FUNCTIONS: LazyLock<FxHashMap<(Distribution, DType, DType), Arc<Custom>>> = LazyLock::new(|| {
    let mut functions = FxHashMap::default();
    for &dtype in DType::ALL {
        let distributions: &[_] = match dtype.kind() {
            Kind::Real => &[Distribution::Uniform, Distribution::Normal],
            Kind::Signed | Kind::Unsigned => &[Distribution::Integers],
            Kind::Bool | Kind::Complex => &[],
        };
        for &distribution in distributions {
            for index_dtype in [DType::U32, DType::U64] {
                functions.insert((distribution, dtype, index_dtype), distribution.define_function(dtype, index_dtype));
            }
        }
    }
    functions
});

/// The type of the random words that an integer is drawn from.
fn get_word_dtype(dtype: DType) -> DType {
    if dtype.size() == 8 { DType::U64 } else { DType::U32 }
}

impl Distribution {
    fn name(self) -> &'static str {
        match self {
            Self::Uniform => "random_uniform",
            Self::Normal => "random_normal",
            Self::Integers => "random_integers",
        }
    }

    fn define_function(self, dtype: DType, index_dtype: DType) -> Arc<Custom> {
        let mut parameters = vec![("position", index_dtype), ("key_low", DType::U32), ("key_high", DType::U32)];
        let high = if index_dtype == DType::U64 { "u32(position >> 32u)" } else { "0u" };
        let source = format!("vec2(key_low, key_high), vec2(u32(position), {high})");
        let value = if self == Self::Integers {
            let word = get_word_dtype(dtype);
            parameters.extend([("first", word), ("span", word)]);
            cast_wgsl(word, dtype, &format!("first + triga_random_up_to_{word}({source}, span)"))
        } else {
            format!("triga_{}_{dtype}({source})", self.name())
        };
        Custom::new(self.name(), &parameters, dtype, &format!("return {value};"))
    }

    #[track_caller]
    fn generate(
        self,
        device: &Device,
        dtype: DType,
        shape: &[usize],
        key: RandomKey,
        bounds: &[Constant],
    ) -> Result<DynArray> {
        let index_dtype = if element_count(shape)? as u64 <= 1 << 32 { DType::U32 } else { DType::U64 };
        let Some(function) = FUNCTIONS.get(&(self, dtype, index_dtype)) else {
            return Err(error!(Type, "{}: gives f32 or f64, not {dtype}; convert with `astype`", self.name()));
        };
        NodeRef::validate_shape_and_dtype(device, dtype, shape)?;
        let inputs = [NodeRef::indices(device, index_dtype, shape).into()].into_iter();
        let inputs = inputs.chain(key.split_words(self.name())?).chain(bounds.iter().map(|&bound| bound.into()));
        NodeRef::map(function, dtype, inputs).map(DynArray)
    }
}

impl DynArray {
    /// As [`Array::random_uniform`].
    #[track_caller]
    pub fn random_uniform(
        device: &Device,
        dtype: DType,
        shape: impl IntoShape,
        key: impl Into<RandomKey>,
    ) -> Result<Self> {
        Distribution::Uniform.generate(device, dtype, &shape.into_shape(), key.into(), &[])
    }

    /// As [`Array::random_normal`].
    #[track_caller]
    pub fn random_normal(
        device: &Device,
        dtype: DType,
        shape: impl IntoShape,
        key: impl Into<RandomKey>,
    ) -> Result<Self> {
        Distribution::Normal.generate(device, dtype, &shape.into_shape(), key.into(), &[])
    }

    /// As [`Array::random_integers`].
    #[track_caller]
    pub fn random_integers(
        device: &Device,
        dtype: DType,
        shape: impl IntoShape,
        range: impl RangeBounds<i128>,
        key: impl Into<RandomKey>,
    ) -> Result<Self> {
        let bounds = compute_first_and_span(dtype, range.start_bound().cloned(), range.end_bound().cloned())?;
        Distribution::Integers.generate(device, dtype, &shape.into_shape(), key.into(), &bounds)
    }
}

/// The first integer of a range, and the distance to the last.
fn compute_first_and_span(dtype: DType, start: Bound<i128>, end: Bound<i128>) -> Result<[Constant; 2]> {
    ensure!(is_integer(dtype), Type, "random_integers: {dtype} is not an integer type; convert with `astype`");
    let limits = iinfo(dtype)?;
    let inclusive = |bound, step, limit| match bound {
        Bound::Included(value) => value,
        Bound::Excluded(value) => i128::saturating_add(value, step),
        Bound::Unbounded => limit,
    };
    let (first, last) = (inclusive(start, 1, limits.min), inclusive(end, -1, limits.max));
    ensure!(
        limits.min <= first && first <= last && last <= limits.max,
        Argument,
        "random_integers: the range {first}..={last} must hold an integer, and only ones that fit in {dtype}"
    );
    Ok([first, last - first].map(|value| wrap_to_constant(get_word_dtype(dtype), value)))
}

impl<T: Float> Array<T> {
    /// Numbers that are uniformly distributed in `[0, 1)`.
    ///
    /// Each depends only on the [`key`](RandomKey) and on its row-major index, and is the same on every device. Give
    /// each draw a key of its own: any two keys are independent, even consecutive ones. The numbers come from Philox
    /// 4x32-10, and are computed inside the kernels that use them.
    ///
    /// ```
    /// let device = triga::best()?;
    /// let draw = |key| triga::Array::<f32>::random_uniform(&device, 1 << 16, key);
    /// let pi = 4.0 * draw(0)?.hypot(draw(1)?).less(1.0).cast::<f32>().mean().item()?;
    /// assert!((3.1..3.2).contains(&pi));
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn random_uniform(device: &Device, shape: impl IntoShape, key: impl Into<RandomKey>) -> Result<Self> {
        DynArray::random_uniform(device, T::DTYPE, shape, key).map(Self::from_dyn)
    }

    /// Normal numbers with mean 0 and variance 1, keyed as in [`random_uniform`](Self::random_uniform). Devices agree
    /// on them to a few ulp.
    #[track_caller]
    pub fn random_normal(device: &Device, shape: impl IntoShape, key: impl Into<RandomKey>) -> Result<Self> {
        DynArray::random_normal(device, T::DTYPE, shape, key).map(Self::from_dyn)
    }
}

impl<T: Integer> Array<T> {
    /// Integers that are uniformly distributed over `range`, keyed as in [`random_uniform`](Self::random_uniform). The
    /// range `..` gives plain random bits.
    #[track_caller]
    pub fn random_integers(
        device: &Device,
        shape: impl IntoShape,
        range: impl RangeBounds<T>,
        key: impl Into<RandomKey>,
    ) -> Result<Self> {
        let widen = |bound: Bound<&T>| bound.map(|&value| value.into());
        let range = (widen(range.start_bound()), widen(range.end_bound()));
        DynArray::random_integers(device, T::DTYPE, shape, range, key).map(Self::from_dyn)
    }
}
