//! The items of an index list, and the macro that writes one.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use triga_core::Element;

use crate::{Array, AsIsize, DynArray};

/// Writes an index list, with ndarray's syntax and NumPy's semantics.
///
/// | Item | NumPy | Selects |
/// |---|---|---|
/// | `2`, `-1` | `2`, `-1` | one index, and drops the axis |
/// | `..`, `1..`, `..-1`, `1..=3` | `:`, `1:`, `:-1`, `1:4` | a range, clamped to the axis |
/// | `..;2`, `..;-1`, `5..1;-2` | `::2`, `::-1`, `5:1:-2` | a range in steps, from its first bound to its second |
/// | `NewAxis` | `None` | a new axis of extent 1 |
/// | `...` | `...` | all of the axes that no other item names |
/// | `&indices` | `indices` | the indices in an integer array |
/// | `&mask` | `mask` | the indices where a bool array is true |
///
/// Axes after the last item are taken whole. A backward range starts at its first bound, which in ndarray it does not.
///
/// ```
/// use triga::{Array, NewAxis, s};
///
/// let x = Array::<i32>::iota(&triga::best()?, [3, 4])?;
/// assert_eq!(x.slice(s![1, ..;-2]).to_vec()?, [7, 5]);
/// assert_eq!(x.slice(s![..., NewAxis, 1..-1]).shape(), [3, 1, 2]);
/// # Ok::<(), triga::Error>(())
/// ```
#[macro_export]
macro_rules! s {
    (@[$($done:expr,)*]) => {{
        #[allow(clippy::reversed_empty_ranges)]
        let subscripts: [$crate::Subscript; _] = [$($done),*];
        subscripts
    }};
    (@[$($done:expr,)*] ... $(, $($rest:tt)*)?) => {
        $crate::s!(@[$($done,)* $crate::Subscript::Ellipsis,] $($($rest)*)?)
    };
    (@[$($done:expr,)*] $range:expr; $step:expr $(, $($rest:tt)*)?) => {
        $crate::s!(@[$($done,)* $crate::Steppable::with_step($range, $crate::AsIsize::as_isize($step)),] $($($rest)*)?)
    };
    (@[$($done:expr,)*] $item:expr $(, $($rest:tt)*)?) => {
        $crate::s!(@[$($done,)* $crate::Subscript::from($item),] $($($rest)*)?)
    };
    (@$($unparsed:tt)*) => {
        compile_error!("an index list looks like s![0, 1..-1, ..;2, NewAxis, ..., &indices]")
    };
    ($($items:tt)*) => {
        $crate::s!(@[] $($items)*)
    };
}

/// One item of an index list. [`s!`] writes a list; one that is known only at run time is a slice or `Vec` of these.
#[derive(Clone, Debug)]
pub enum Subscript {
    /// One index, which counts from the end if it is negative.
    At(isize),
    /// Python's `start:stop:step`.
    Range {
        /// The first index, or by default the end that the step leads away from.
        start: Option<isize>,
        /// The exclusive end, or by default none.
        stop: Option<isize>,
        /// The distance between consecutive indices, which is not zero.
        step: isize,
    },
    /// A new axis of extent 1.
    NewAxis,
    /// All of the axes that no other item names.
    Ellipsis,
    /// An array of indices along one axis, or a mask over as many axes as it has.
    Array(DynArray),
}

/// In [`s!`], a new axis of extent 1.
#[derive(Clone, Copy, Debug)]
pub struct NewAxis;

impl From<NewAxis> for Subscript {
    fn from(_: NewAxis) -> Self {
        Self::NewAxis
    }
}

impl<I: AsIsize> From<I> for Subscript {
    fn from(index: I) -> Self {
        Self::At(index.as_isize())
    }
}

impl From<DynArray> for Subscript {
    fn from(array: DynArray) -> Self {
        Self::Array(array)
    }
}

impl From<&DynArray> for Subscript {
    fn from(array: &DynArray) -> Self {
        Self::Array(array.clone())
    }
}

impl<T: Element> From<Array<T>> for Subscript {
    fn from(array: Array<T>) -> Self {
        Self::Array(array.0)
    }
}

impl<T: Element> From<&Array<T>> for Subscript {
    fn from(array: &Array<T>) -> Self {
        Self::Array(array.0.clone())
    }
}

/// A Rust range that can be an item of an index list.
pub trait Steppable {
    /// Converts the range to a subscript with `step`.
    fn with_step(self, step: isize) -> Subscript;
}

/// The exclusive bound after `last`. `None` if it would cross an end of the axis and wrap around.
fn to_exclusive_stop(last: isize, step: isize) -> Option<isize> {
    Some(last.saturating_add(step.signum())).filter(|&stop| (stop < 0) == (last < 0))
}

macro_rules! impl_range_subscripts {
    ($($range:ident$(<$integer:ident>)?: |$this:pat_param, $step:ident| ($start:expr, $stop:expr),)*) => {$(
        impl$(<$integer: AsIsize>)? Steppable for $range$(<$integer>)? {
            fn with_step(self, $step: isize) -> Subscript {
                let $this = self;
                Subscript::Range { start: $start, stop: $stop, step: $step }
            }
        }

        impl$(<$integer: AsIsize>)? From<$range$(<$integer>)?> for Subscript {
            fn from(range: $range$(<$integer>)?) -> Self {
                range.with_step(1)
            }
        }
    )*};
}

impl_range_subscripts! {
    RangeFull: |_, step| (None, None),
    Range<I>: |range, step| (Some(range.start.as_isize()), Some(range.end.as_isize())),
    RangeFrom<I>: |range, step| (Some(range.start.as_isize()), None),
    RangeTo<I>: |range, step| (None, Some(range.end.as_isize())),
    RangeInclusive<I>: |range, step| (Some(range.start().as_isize()), to_exclusive_stop(range.end().as_isize(), step)),
    RangeToInclusive<I>: |range, step| (None, to_exclusive_stop(range.end.as_isize(), step)),
}
