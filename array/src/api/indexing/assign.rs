//! Writing to selected elements.

use smallvec::SmallVec;
use triga_core::{Element, Kind, Result, ensure};

use super::selection::{MaskIndices, Selection};
use super::{Subscript, View};
use crate::api::typed::unwrap_or_panic;
use crate::ir::{NodeRef, broadcast_shapes, same_device};
use crate::transform::find_blend_shape;
use crate::{Array, DynArray, DynOperand, Operand};

/// Elements of an array that are about to be written. See [`Array::slice_mut`].
#[must_use = "nothing is written until `assign` or `update` is called"]
pub struct SliceMut<'a, A> {
    array: &'a mut A,
    subscripts: Vec<Subscript>,
}

/// A write with validated arguments, so that only a device error can occur.
struct Write {
    selection: Selection,
    source: NodeRef,
}

impl Write {
    #[track_caller]
    fn new(target: &NodeRef, subscripts: &[Subscript], mask_indices: MaskIndices, source: &NodeRef) -> Result<Self> {
        let selection = Selection::new(target, subscripts, mask_indices)?;
        Ok(Self { source: conform_value(source, target, selection.shape())?, selection })
    }

    #[track_caller]
    fn apply(self, target: &NodeRef) -> Result<NodeRef> {
        if self.selection.is_identity() {
            return Ok(self.source.broadcast(self.selection.shape()).reshape(target.shape()));
        }
        self.apply_through(target, &[])
    }

    #[track_caller]
    fn apply_through(self, target: &NodeRef, views: &[View]) -> Result<NodeRef> {
        let Self { selection, source } = &self;
        let inputs: SmallVec<&NodeRef, 4> = selection.index_arrays().iter().chain([source]).collect();
        let guard = target.guard_update(&inputs)?;
        let updated = match selection.build_index_checks()? {
            Some(checks) => target.with_errors_from(&checks),
            None => {
                let mask = selection.restrict_to_valid(guard.condition())?;
                let select =
                    |base_node: &NodeRef| selection.select_from(&DynArray(base_node.clone()).apply_views(views)?.0);
                target.update(source, mask.as_ref(), None, select)?
            }
        };
        Ok(guard.finish(updated))
    }
}

/// `source` in the type of `target` and with no more axes than `shape`, which it must broadcast to.
#[track_caller]
fn conform_value(source: &NodeRef, target: &NodeRef, shape: &[usize]) -> Result<NodeRef> {
    let (from, to) = (source.dtype(), target.dtype());
    same_device("assign", target.device(), source.device())?;
    ensure!(
        from.kind() <= to.kind() || (from.kind(), to.kind()) == (Kind::Signed, Kind::Unsigned),
        Type,
        "assign: an array of {to} cannot take values of {from}; convert them with `astype`"
    );
    let (leading_shape, trailing_shape) = source.shape().split_at(source.shape().len().saturating_sub(shape.len()));
    ensure!(
        leading_shape.iter().all(|&extent| extent == 1)
            && broadcast_shapes(trailing_shape, shape).is_some_and(|common| common[..] == *shape),
        Shape,
        "assign: a value of shape {:?} does not broadcast to the selected shape {shape:?}",
        source.shape()
    );
    Ok(source.reshape(trailing_shape).cast(to))
}

/// `target` with `source` at `subscripts`. The outer error is an argument error, and the inner one a device error.
#[track_caller]
fn build_update(target: &NodeRef, subscripts: &[Subscript], source: &NodeRef) -> Result<Result<NodeRef>> {
    if let [subscript] = subscripts
        && let Some(mask) = subscript.mask()
        && let Some(shape) = find_blend_shape(target, mask, source)
    {
        return target.update_by_mask(mask, conform_value(source, target, shape)?).map(Ok);
    }
    Ok(match MaskIndices::find(subscripts) {
        Ok(mask_indices) => Write::new(target, subscripts, mask_indices, source)?.apply(target),
        Err(error) => Err(error),
    })
}

impl DynArray {
    /// As [`Array::slice_mut`].
    pub fn slice_mut(&mut self, subscripts: impl AsRef<[Subscript]>) -> SliceMut<'_, Self> {
        SliceMut { array: self, subscripts: subscripts.as_ref().to_vec() }
    }

    /// As [`Array::set`]. The value is converted to the array's type, unless that would drop a fraction or an imaginary
    /// part, or make a number a boolean.
    #[track_caller]
    pub fn set(&mut self, subscripts: impl AsRef<[Subscript]>, value: impl Into<DynOperand>) -> Result<()> {
        self.set_through(&[], subscripts, value)
    }

    /// As [`set`](Self::set), with subscripts that index [`apply_views(views)`](Self::apply_views): NumPy's `x.T[0][1] = value`.
    #[track_caller]
    pub fn set_through(
        &mut self,
        views: &[View],
        subscripts: impl AsRef<[Subscript]>,
        value: impl Into<DynOperand>,
    ) -> Result<()> {
        let subscripts = subscripts.as_ref();
        let source = match value.into() {
            DynOperand::Array(array) => array.0,
            DynOperand::Scalar(scalar) => {
                NodeRef::full(self.device(), &[], scalar.to_constant("assign", self.dtype())?)
            }
        };
        let updated = if views.is_empty() {
            build_update(&self.0, subscripts, &source)??
        } else {
            Write::new(&self.apply_views(views)?.0, subscripts, MaskIndices::find(subscripts)?, &source)?
                .apply_through(&self.0, views)?
        };
        updated.retry_postponed()?;
        self.0.replace_by_update(updated);
        Ok(())
    }
}

impl SliceMut<'_, DynArray> {
    /// As [`DynArray::set`].
    #[track_caller]
    pub fn assign(self, value: impl Into<DynOperand>) -> Result<()> {
        self.array.set(self.subscripts, value)
    }

    /// Replaces the elements with a function of their old values.
    #[track_caller]
    pub fn update(self, transform: impl FnOnce(DynArray) -> Result<DynArray>) -> Result<()> {
        let transformed = transform(self.array.slice(&self.subscripts)?)?;
        self.assign(transformed)
    }
}

impl<T: Element> Array<T> {
    /// The elements that an index list selects, to write to. See [`s!`](crate::s) for the items.
    ///
    /// No other array or expression sees the write. It happens in place, at a cost proportional to the elements
    /// written, unless the old elements are still referenced. Where index arrays name an element twice, either value
    /// may win.
    ///
    /// A write that fails, as for an index out of range, is reported once, by the next read. The array stays valid.
    ///
    /// ```
    /// use triga::{Array, s};
    ///
    /// let mut x = Array::from_slice(&triga::best()?, &[1, 2, 3, 4])?;
    /// let doubled = &x * 2;
    /// x.slice_mut(s![0]).assign(100);
    /// x.slice_mut(s![-2..]).update(|old| old + 10);
    /// assert_eq!(x.to_vec()?, [100, 2, 13, 14]);
    /// assert_eq!(doubled.to_vec()?, [2, 4, 6, 8]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    pub fn slice_mut(&mut self, subscripts: impl AsRef<[Subscript]>) -> SliceMut<'_, Self> {
        SliceMut { array: self, subscripts: subscripts.as_ref().to_vec() }
    }

    /// `slice_mut(subscripts).assign(value)` in one call, whose arguments may therefore read this array.
    ///
    /// ```
    /// use triga::{Array, s};
    ///
    /// let mut x = Array::from_slice(&triga::best()?, &[1, 2, 3, 4])?;
    /// x.set(s![2..], x.slice(s![..2]) * 10);
    /// x.set(s![x.less(2)], 0);
    /// assert_eq!(x.to_vec()?, [0, 2, 10, 20]);
    /// # Ok::<(), triga::Error>(())
    /// ```
    #[track_caller]
    pub fn set(&mut self, subscripts: impl AsRef<[Subscript]>, value: impl Operand<T>) {
        let source = value.into_input().into_node(self.device());
        let updated = unwrap_or_panic(build_update(&self.0.0, subscripts.as_ref(), &source));
        self.0.0.replace_by_update(updated.unwrap_or_else(|error| self.0.0.with_skipped_update(error)));
    }
}

impl<T: Element> SliceMut<'_, Array<T>> {
    /// Writes a scalar, or an array that broadcasts to the elements' shape.
    #[track_caller]
    pub fn assign(self, value: impl Operand<T>) {
        self.array.set(self.subscripts, value);
    }

    /// Replaces the elements with a function of their old values: NumPy's `x[...] += y`.
    #[track_caller]
    pub fn update(self, transform: impl FnOnce(Array<T>) -> Array<T>) {
        let transformed = transform(self.array.slice(&self.subscripts));
        self.assign(transformed);
    }
}
