//! Arithmetic on structs whose arrays have one element type.

use triga_core::{Element, Result, ensure};

use super::Arrays;
use super::operators::{assert_same_structure, collect_terms, combine};
use crate::api::typed::unwrap_or_panic;
use crate::ir::Op;
use crate::{Array, DynArray, Number, Operand};

/// [`Arrays`] that are all `Array<T>`, and so make one vector. Generic code over this trait works for any such struct.
///
/// ```
/// use triga::{Array, Fields, Float};
///
/// fn rk4<T: Float, S: Fields<T>>(y: &S, dt: f64, slope: impl Fn(&S) -> S) -> S {
///     let k1 = slope(y);
///     let k2 = slope(&y.add_scaled(dt / 2.0, &k1));
///     let k3 = slope(&y.add_scaled(dt / 2.0, &k2));
///     let k4 = slope(&y.add_scaled(dt, &k3));
///     y.add_scaled(dt / 6.0, &k1.plus(&k4).add_scaled(2.0, &k2.plus(&k3)))
/// }
///
/// let device = triga::best()?;
/// let mut pendulum = (Array::<f32>::ones(&device, [])?, Array::<f32>::zeros(&device, [])?);
/// for _ in 0..10 {
///     pendulum = rk4(&pendulum, 0.1, |(x, v)| (v.clone(), -x));
/// }
/// assert!((pendulum.0.item()? - 1f32.cos()).abs() < 1e-5);
/// # Ok::<(), triga::Error>(())
/// ```
///
/// # Panics
///
/// A method that takes two values panics unless they have the same structure, and their arrays' shapes broadcast.
pub trait Fields<T: Element>: Arrays {
    /// Its arrays, in order.
    fn fields(&self) -> Vec<Array<T>> {
        self.arrays().into_iter().map(|array| unwrap_or_panic(array.clone().typed())).collect()
    }

    /// A value like this one, with `f` of each array.
    fn map(&self, f: impl FnMut(Array<T>) -> Array<T>) -> Self {
        unwrap_or_panic(self.with_arrays(self.fields().into_iter().map(f).map(Array::into_dyn).collect()))
    }

    /// A value like this one, with `f` of each array and the matching one of `other`.
    #[track_caller]
    fn zip(&self, other: &Self, mut f: impl FnMut(Array<T>, Array<T>) -> Array<T>) -> Self {
        assert_same_structure(self, other);
        let (self_fields, other_fields) = (self.fields(), other.fields());
        unwrap_or_panic(
            self.with_arrays(self_fields.into_iter().zip(other_fields).map(|(a, b)| f(a, b).into_dyn()).collect()),
        )
    }

    /// `self + other`, array by array.
    #[track_caller]
    fn plus(&self, other: &Self) -> Self
    where
        T: Number,
    {
        combine(Op::Add, self, collect_terms(self, other))
    }

    /// `self - other`, array by array.
    #[track_caller]
    fn minus(&self, other: &Self) -> Self
    where
        T: Number,
    {
        combine(Op::Subtract, self, collect_terms(self, other))
    }

    /// Every array times `factor`, which is a scalar or an array that broadcasts to each.
    #[track_caller]
    fn scaled(&self, factor: impl Operand<T>) -> Self
    where
        T: Number,
    {
        let (factor, mut products) = (factor.into_input(), Vec::new());
        for array in self.arrays() {
            products.push(DynArray(unwrap_or_panic(array.0.apply_binary(Op::Multiply, factor.clone()))));
        }
        unwrap_or_panic(self.with_arrays(products))
    }

    /// `self + factor * other`, the step of every explicit integrator.
    #[track_caller]
    fn add_scaled(&self, factor: impl Operand<T>, other: &Self) -> Self
    where
        T: Number,
    {
        self.plus(&other.scaled(factor))
    }

    /// All elements of all its arrays, in order, as one 1-D array. It must have an array.
    #[track_caller]
    fn flatten(&self) -> Array<T> {
        Array::concat_flat(self.fields())
    }

    /// The inverse of [`flatten`](Self::flatten): a value with the shapes of this one and the elements of `flat`.
    #[track_caller]
    fn unflatten(&self, flat: &Array<T>) -> Self {
        unwrap_or_panic(self.with_arrays(unwrap_or_panic(split_flat(&self.arrays(), flat.as_dyn()))))
    }
}

#[track_caller]
fn split_flat(templates: &[&DynArray], flat: &DynArray) -> Result<Vec<DynArray>> {
    let len = templates.iter().fold(0, |len: usize, template| len.saturating_add(template.len()));
    ensure!(flat.shape() == [len], Shape, "unflatten: the struct takes shape [{len}], not {:?}", flat.shape());
    let (mut start, mut parts) = (0, Vec::new());
    for template in templates {
        parts.push(DynArray(flat.0.slice_axis(0, start, template.len()).reshape(template.shape())));
        start += template.len();
    }
    Ok(parts)
}
