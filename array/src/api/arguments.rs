//! Argument types for shapes, axes and axis lists.

use std::ops::RangeFull;

use smallvec::SmallVec;
use triga_core::{Result, ensure, error};

use crate::ir::Shape;

/// A list of axes, shifts or extents that may be negative.
pub type IntVec = SmallVec<isize, 4>;

/// A list of validated, non-negative axes.
pub(crate) type AxisList = SmallVec<usize, 4>;

/// An integer that names an axis, an index or a shift.
pub trait AsIsize: Copy {
    /// The value, saturated to the range of `isize`.
    fn as_isize(self) -> isize;
}

macro_rules! as_isize {
    ($($integer:ty)*) => {$(
        impl AsIsize for $integer {
            #[inline]
            fn as_isize(self) -> isize {
                (self as i128).clamp(isize::MIN as i128, isize::MAX as i128) as isize
            }
        }
    )*};
}

as_isize!(i32 i64 isize u32 u64 usize);

/// A shape: `5`, `[2, 3]`, `[]`, a slice or a `Vec`.
pub trait IntoShape {
    /// The extents.
    fn into_shape(self) -> Shape;
}

impl IntoShape for usize {
    fn into_shape(self) -> Shape {
        [self].into()
    }
}

impl<const N: usize> IntoShape for [usize; N] {
    fn into_shape(self) -> Shape {
        self.into()
    }
}

impl IntoShape for Vec<usize> {
    fn into_shape(self) -> Shape {
        self.into()
    }
}

impl<S: AsRef<[usize]> + ?Sized> IntoShape for &S {
    fn into_shape(self) -> Shape {
        Shape::from(self.as_ref())
    }
}

/// Any number of integers: `1`, `[0, -1]`, a slice, a `Vec`, or a tuple that mixes types, such as `(n, -1)` or `()`.
pub trait IntList {
    /// The integers.
    fn into_ints(self) -> IntVec;
}

impl<I: AsIsize> IntList for I {
    fn into_ints(self) -> IntVec {
        [self.as_isize()].into()
    }
}

impl<I: AsIsize> IntList for &[I] {
    fn into_ints(self) -> IntVec {
        self.iter().map(|integer| integer.as_isize()).collect()
    }
}

macro_rules! int_lists {
    ($([$($generics:tt)*] $list:ty,)*) => {$(
        impl<I: AsIsize, $($generics)*> IntList for $list {
            fn into_ints(self) -> IntVec {
                self[..].into_ints()
            }
        }
    )*};
}

int_lists!([const N: usize] [I; N], [const N: usize] &[I; N], [] Vec<I>, [] &Vec<I>,);

macro_rules! int_tuples {
    ($(($($name:ident $field:tt)*))*) => {$(
        impl<$($name: AsIsize),*> IntList for ($($name,)*) {
            fn into_ints(self) -> IntVec {
                [$(self.$field.as_isize()),*].into()
            }
        }
    )*};
}

int_tuples!(() (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5));

/// The axes of an operation: any [`IntList`], or `..` for all. Negative ones count from the last. See also
/// [`keepdims`].
#[derive(Clone, Debug)]
pub struct Axes {
    list: Option<IntVec>,
    keeps_dims: bool,
}

/// Makes a reduction leave its axes in the result with extent 1, so that it broadcasts against its input.
///
/// ```
/// use triga::{Array, keepdims};
///
/// let x = Array::<f32>::iota(&triga::best()?, [2, 3])?;
/// let centred = &x - x.mean_axis(keepdims(-1));
/// assert_eq!(centred.to_vec()?, [-1.0, 0.0, 1.0, -1.0, 0.0, 1.0]);
/// # Ok::<(), triga::Error>(())
/// ```
pub fn keepdims(axes: impl Into<Axes>) -> Axes {
    Axes { keeps_dims: true, ..axes.into() }
}

impl<L: IntList> From<L> for Axes {
    fn from(list: L) -> Self {
        Self { list: Some(list.into_ints()), keeps_dims: false }
    }
}

impl From<RangeFull> for Axes {
    fn from(_: RangeFull) -> Self {
        Self { list: None, keeps_dims: false }
    }
}

/// `None` means all axes, as in NumPy.
impl<L: IntList> From<Option<L>> for Axes {
    fn from(list: Option<L>) -> Self {
        Self { list: list.map(L::into_ints), keeps_dims: false }
    }
}

impl Axes {
    /// Validates the axes for an array of `ndim` axes, and makes them non-negative.
    pub(crate) fn resolve(&self, operation: &str, ndim: usize) -> Result<AxisList> {
        match &self.list {
            Some(list) => resolve_axes(operation, &list[..], ndim),
            None => Ok((0..ndim).collect()),
        }
    }

    pub(crate) fn keeps_dims(&self) -> bool {
        self.keeps_dims
    }
}

/// Converts `index`, which counts from the end if negative, to `0..count`. `None` if it is out of range.
pub(crate) fn wrap_index(index: isize, count: usize) -> Option<usize> {
    let wrapped = if index < 0 { count.checked_add_signed(index)? } else { index as usize };
    (wrapped < count).then_some(wrapped)
}

/// Converts `axis`, which may be negative, to `0..ndim`.
pub(crate) fn resolve_axis(operation: &str, axis: impl AsIsize, ndim: usize) -> Result<usize> {
    let axis = axis.as_isize();
    wrap_index(axis, ndim).ok_or_else(|| match ndim {
        0 => error!(Index, "{operation}: axis {axis} is out of range: a 0-d array has no axes"),
        _ => error!(Index, "{operation}: axis {axis} is out of range; use one from -{ndim} to {}", ndim - 1),
    })
}

/// Converts each axis of `list` to `0..ndim`, keeping the order. A duplicate is an error.
pub(crate) fn resolve_axes(operation: &str, list: impl IntList, ndim: usize) -> Result<AxisList> {
    let (list, mut axes) = (list.into_ints(), AxisList::new());
    for &signed_axis in &list {
        let axis = resolve_axis(operation, signed_axis, ndim)?;
        ensure!(!axes.contains(&axis), Shape, "{operation}: {list:?} names axis {axis} twice; list each axis once");
        axes.push(axis);
    }
    Ok(axes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn converts_all_list_types() {
        let rows: usize = 4;
        assert_eq!((rows, -1).into_ints()[..], [4, -1]);
        assert_eq!([2, -1].into_ints()[..], [2, -1]);
        assert_eq!(vec![rows].into_ints()[..], [4]);
        assert_eq!(usize::MAX.into_ints()[..], [isize::MAX]);
        assert!(().into_ints().is_empty());
    }

    #[test]
    fn resolves_negative_axes() {
        assert_eq!(Axes::from([-1, 0]).resolve("sum", 3).unwrap()[..], [2, 0]);
        assert_eq!(keepdims(..).resolve("sum", 2).unwrap()[..], [0, 1]);
        assert_eq!(wrap_index(isize::MIN, 3), None);
        insta::assert_snapshot!(resolve_axis("sum", 2, 2).unwrap_err(), @"sum: axis 2 is out of range; use one from -2 to 1");
        insta::assert_snapshot!(resolve_axes("sum", [1, -1], 2).unwrap_err(), @"sum: [1, -1] names axis 1 twice; list each axis once");
    }
}
