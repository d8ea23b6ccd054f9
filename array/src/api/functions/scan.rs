//! Scans, reductions with a user's operator, and differences.

use triga_core::{Complex32, Complex64, DType, Element, Result, ensure};

use super::collect_nodes;
use super::joining::concat;
use super::product::Products;
use crate::api::arguments::resolve_axis;
use crate::api::ops::{Op, Summable};
use crate::ir::dtype::{check_count_fits, round_to_constant};
use crate::ir::{Constant, Function, NodeRef, Shape, same_device};
use crate::{Array, AsIsize, Axes, DynArray, Formula, Scalar};

/// The axis of a scan, and how to run along it. A plain integer converts to it.
///
/// ```
/// use triga::{Along, Array};
///
/// let device = triga::best()?;
/// let x = Array::from_slice(&device, &[1, 2, 3, 4])?;
/// let heads = Array::from_slice(&device, &[true, false, true, false])?;
/// assert_eq!(x.cumulative_sum(0).to_vec()?, [1, 3, 6, 10]);
/// assert_eq!(x.cumulative_sum(Along::axis(0).include_initial()).to_vec()?, [0, 1, 3, 6, 10]);
/// assert_eq!(x.cumulative_sum(Along::axis(0).segments(&heads)).to_vec()?, [1, 3, 3, 7]);
/// # Ok::<(), triga::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Along {
    axis: Option<isize>,
    initial: ScanInitial,
    heads: Option<DynArray>,
}

/// Whether the identity precedes the first total. `Exclusive` also drops the last total.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ScanInitial {
    Omitted,
    Prepended,
    Exclusive,
}

impl<I: AsIsize> From<I> for Along {
    fn from(axis: I) -> Self {
        Self::axis(axis)
    }
}

/// `None` stands for the axis of a 1-D array, as in the standard.
impl<I: AsIsize> From<Option<I>> for Along {
    fn from(axis: Option<I>) -> Self {
        Self { axis: axis.map(I::as_isize), initial: ScanInitial::Omitted, heads: None }
    }
}

impl Along {
    /// The scan in which each total includes its own element.
    pub fn axis(axis: impl AsIsize) -> Self {
        Some(axis).into()
    }

    /// Puts the identity first, which makes the axis one longer.
    pub fn include_initial(self) -> Self {
        Self { initial: ScanInitial::Prepended, ..self }
    }

    /// Leaves each element out of its own total, so that every segment starts with the identity.
    pub fn exclusive(self) -> Self {
        Self { initial: ScanInitial::Exclusive, ..self }
    }

    /// Starts a new segment wherever `heads`, a bool array that broadcasts to the scanned one, is true.
    pub fn segments(self, heads: impl AsRef<DynArray>) -> Self {
        Self { heads: Some(heads.as_ref().clone()), ..self }
    }
}

/// An associative function with its identity.
struct Monoid {
    function: Function,
    identity: Constant,
    /// The total of no elements. For a float sum it is 0, whereas the identity is -0.
    initial: Constant,
}

impl Monoid {
    fn new(function: impl Into<Function>, identity: Constant) -> Self {
        Self { function: function.into(), identity, initial: identity }
    }

    fn from_formula(formula: &Formula, identity: Constant) -> Result<Self> {
        let dtype = identity.dtype();
        Ok(Self::new(Function::Custom(formula.instantiate(&[dtype; 2], dtype)?), identity))
    }

    fn for_sum(dtype: DType) -> Self {
        let identity = match dtype {
            DType::Complex32 => Constant::from_element(Complex32::new(-0.0, -0.0)),
            DType::Complex64 => Constant::from_element(Complex64::new(-0.0, -0.0)),
            _ => round_to_constant(dtype, -0.0),
        };
        Self { function: Op::Add.into(), identity, initial: round_to_constant(dtype, 0.0) }
    }

    #[track_caller]
    fn scan(self, operation: &str, array: &DynArray, along: &Along) -> Result<DynArray> {
        let shape = array.shape();
        ensure!(
            along.axis.is_some() || shape.len() == 1,
            Shape,
            "{operation}: an array of shape {shape:?} is not 1-D; name an axis"
        );
        let axis = resolve_axis(operation, along.axis.unwrap_or(0), shape.len())?;
        let mut heads = None;
        if let Some(segment_heads) = &along.heads {
            segment_heads.check_dtype("segments", DType::Bool)?;
            same_device(operation, array.device(), segment_heads.device())?;
            heads = Some(segment_heads.broadcast_to(shape)?.0);
        }
        let totals = match self.function {
            Function::Op(Op::Multiply) => Products::Cumulative { axis, heads: heads.as_ref() }.compute(&array.0)?,
            function => array.0.scan(function, self.identity, axis, heads.as_ref()),
        };
        if along.initial == ScanInitial::Omitted {
            return Ok(DynArray(totals));
        }
        let mut initial_shape = Shape::from(shape);
        initial_shape[axis] = 1;
        let prefixed = NodeRef::concat(&[NodeRef::full(array.device(), &initial_shape, self.initial), totals], axis)?;
        Ok(DynArray(match (along.initial, heads) {
            (ScanInitial::Exclusive, Some(heads)) => prefixed
                .slice_axis(axis, 0, shape[axis])
                .select_where(&heads.apply_unary(Op::LogicalNot)?, self.initial)?,
            (ScanInitial::Exclusive, None) => prefixed.slice_axis(axis, 0, shape[axis]),
            _ => prefixed,
        }))
    }
}

impl DynArray {
    /// As [`Array::cumulative_sum`], widened as in [`sum`](Self::sum).
    #[track_caller]
    pub fn cumulative_sum(&self, along: impl Into<Along>) -> Result<Self> {
        self.cumulative_sum_as(None, along)
    }

    /// As [`cumulative_sum`](Self::cumulative_sum), but works in `dtype` if there is one.
    #[track_caller]
    pub fn cumulative_sum_as(&self, dtype: impl Into<Option<DType>>, along: impl Into<Along>) -> Result<Self> {
        let terms = self.cast_to_accumulator(dtype.into())?;
        Monoid::for_sum(terms.dtype()).scan("cumulative_sum", &terms, &along.into())
    }

    /// As [`Array::cumulative_prod`], widened as in [`sum`](Self::sum).
    #[track_caller]
    pub fn cumulative_prod(&self, along: impl Into<Along>) -> Result<Self> {
        self.cumulative_prod_as(None, along)
    }

    /// As [`cumulative_prod`](Self::cumulative_prod), but works in `dtype` if there is one.
    #[track_caller]
    pub fn cumulative_prod_as(&self, dtype: impl Into<Option<DType>>, along: impl Into<Along>) -> Result<Self> {
        let factors = self.cast_to_accumulator(dtype.into())?;
        Monoid::new(Op::Multiply, round_to_constant(factors.dtype(), 1.0)).scan(
            "cumulative_prod",
            &factors,
            &along.into(),
        )
    }

    /// As [`Array::scan`].
    #[track_caller]
    pub fn scan(&self, operator: &Formula, identity: impl Into<Scalar>, along: impl Into<Along>) -> Result<Self> {
        Monoid::from_formula(operator, identity.into().to_constant("scan", self.dtype())?)?.scan(
            "scan",
            self,
            &along.into(),
        )
    }

    /// As [`Array::reduce`].
    #[track_caller]
    pub fn reduce(&self, operator: &Formula, identity: impl Into<Scalar>, axes: impl Into<Axes>) -> Result<Self> {
        let monoid = Monoid::from_formula(operator, identity.into().to_constant("reduce", self.dtype())?)?;
        self.reduce_with("reduce", monoid.function, monoid.identity, &axes.into())
    }

    /// As [`Array::diff`].
    #[track_caller]
    pub fn diff(&self, order: usize, axis: impl AsIsize) -> Result<Self> {
        self.diff_between(None, None, order, axis)
    }

    /// [`diff`](Self::diff) of this array joined to what comes before and after it along the axis.
    #[track_caller]
    pub fn diff_between(
        &self,
        prepend: Option<&Self>,
        append: Option<&Self>,
        order: usize,
        axis: impl AsIsize,
    ) -> Result<Self> {
        let axis = resolve_axis("diff", axis, self.ndim())?;
        let mut result =
            concat("diff", collect_nodes([prepend, Some(self), append].into_iter().flatten()), axis as isize)?;
        let op = if result.dtype() == DType::Bool { Op::NotEqual } else { Op::Subtract };
        let extent = result.shape()[axis];
        if order >= extent {
            return Ok(Self(result.slice_axis(axis, 0, 0)));
        }
        for len in (extent - order..extent).rev() {
            result = result.slice_axis(axis, 1, len).apply_binary(op, result.slice_axis(axis, 0, len))?;
        }
        Ok(Self(result))
    }
}

impl<T: Summable> Array<T> {
    /// The running sums along an axis, in the type of a [`sum`](Self::sum). See [`Along`] for exclusive and segmented
    /// ones.
    #[track_caller]
    pub fn cumulative_sum(&self, along: impl Into<Along>) -> Array<T::Total> {
        let along = along.into();
        if T::DTYPE == DType::Bool
            && let Ok(axis) = resolve_axis("cumulative_sum", along.axis.unwrap_or(0), self.ndim())
            && let Err(error) = check_count_fits("cumulative_sum", self.shape()[axis], T::Total::DTYPE)
        {
            return Array::from_result_or_panic(Err(error));
        }
        Array::from_result_or_panic(self.cast::<T::Total>().0.cumulative_sum_as(T::Total::DTYPE, along))
    }

    /// The running products along an axis, in the type of a [`sum`](Self::sum).
    #[track_caller]
    pub fn cumulative_prod(&self, along: impl Into<Along>) -> Array<T::Total> {
        Array::from_result_or_panic(self.cast::<T::Total>().0.cumulative_prod_as(T::Total::DTYPE, along))
    }
}

impl<T: Element> Array<T> {
    /// The running totals of an associative `operator`, whose parameters are the earlier total and the later one.
    /// Combining anything with `identity` must leave it unchanged. Fails if the formula does not compile for `T`.
    ///
    /// ```
    /// use triga::{Array, Formula};
    ///
    /// let fill_forward = Formula::new("latest", ["earlier", "later"], "select(later, earlier, later == 0)")?;
    /// let x = Array::from_slice(&triga::best()?, &[0, 7, 0, 0, 3, 0])?;
    /// assert_eq!(x.scan(&fill_forward, 0, 0)?.to_vec()?, [0, 7, 7, 7, 3, 3]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn scan(&self, operator: &Formula, identity: T, along: impl Into<Along>) -> Result<Self> {
        self.0.scan(operator, Scalar::from_element(identity), along).map(Self::from_dyn)
    }

    /// Reduces some axes with an `operator` as for [`scan`](Self::scan), which must also be commutative.
    #[track_caller]
    pub fn reduce(&self, operator: &Formula, identity: T, axes: impl Into<Axes>) -> Result<Self> {
        self.0.reduce(operator, Scalar::from_element(identity), axes).map(Self::from_dyn)
    }

    /// Each element minus its predecessor along `axis`, taken `order` times. For booleans, whether the two differ.
    ///
    /// ```
    /// let x = triga::Array::from_slice(&triga::best()?, &[1, 4, 9, 16])?;
    /// assert_eq!(x.diff(1, -1).to_vec()?, [3, 5, 7]);
    /// assert_eq!(x.diff(2, -1).to_vec()?, [2, 2]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn diff(&self, order: usize, axis: impl AsIsize) -> Self {
        Self::from_result_or_panic(self.0.diff(order, axis))
    }
}
