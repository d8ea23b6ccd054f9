//! Structs of arrays: many arrays that are handled as one value.

mod containers;
mod fields;
pub mod operators;

pub use fields::Fields;
use triga_core::{Device, Evaluate, Result, ensure};

use crate::ir::NodeRef;
use crate::{DynArray, Explanation};

/// A value that is made of arrays, in a fixed order: an array, a tuple, `[_; N]`, `Vec`, `Option` or `Box` of such
/// values, or a struct with `#[derive(Arrays)]`.
///
/// Where all the arrays have one element type, [`Fields`] adds arithmetic.
///
/// ```
/// use triga::{Array, Arrays};
///
/// #[derive(Clone, Arrays)]
/// struct Wave {
///     pressure: Array<f32>,
///     velocity: [Array<f32>; 2],
///     #[arrays(skip)]
///     name: String,
/// }
///
/// let one = Array::<f32>::ones(&triga::best()?, 3)?;
/// let wave = Wave { pressure: one.clone(), velocity: [&one * 2.0, &one * 3.0], name: "plane".into() };
/// let next = 0.5 * &wave + &wave;
/// triga::eval(&next)?;
/// assert_eq!(next.velocity[1].to_vec()?, [4.5; 3]);
/// # Ok::<(), triga::Error>(())
/// ```
pub trait Arrays: Evaluate + Sized {
    /// Calls `visitor` with each array, in order.
    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(&'a DynArray));

    /// A value like this one, with the result of `replace` for each array, in order.
    ///
    /// # Panics
    ///
    /// If a typed array is replaced by one of another element type.
    fn rebuild(&self, replace: &mut dyn FnMut(&DynArray) -> DynArray) -> Self;

    /// Appends the length of each collection in the value to `counts`, in order. Two values of one type have the same
    /// structure if their lengths are equal.
    fn append_structure(&self, _counts: &mut Vec<usize>) {}

    /// Its arrays, in order.
    fn arrays(&self) -> Vec<&DynArray> {
        let mut arrays = Vec::new();
        self.visit(&mut |array| arrays.push(array));
        arrays
    }

    /// A value like this one that holds `arrays`, which must be as many as its own and have their element types.
    fn with_arrays(&self, arrays: Vec<DynArray>) -> Result<Self> {
        check_replacements(&self.arrays(), &arrays)?;
        let mut arrays = arrays.into_iter();
        Ok(self.rebuild(&mut |_| arrays.next().expect("`visit` and `rebuild` traverse the same arrays")))
    }

    /// The same value with every array on `device`.
    fn to_device(&self, device: &Device) -> Result<Self> {
        triga_core::eval(self)?;
        self.with_arrays(self.arrays().into_iter().map(|array| array.to_device(device)).collect::<Result<_>>()?)
    }

    /// The kernels that evaluating all its arrays together would launch now.
    fn explain(&self) -> Result<Explanation> {
        NodeRef::explain(&self.arrays().into_iter().map(|array| &array.0).collect::<Vec<_>>())
    }
}

fn check_replacements(old: &[&DynArray], new: &[DynArray]) -> Result<()> {
    ensure!(old.len() == new.len(), Shape, "a struct of {} arrays cannot be made of {}", old.len(), new.len());
    for (index, (old, new)) in old.iter().map(|old| old.dtype()).zip(new.iter().map(DynArray::dtype)).enumerate() {
        ensure!(old == new, Type, "array {index} of the struct holds {old}, and cannot become {new}; convert it back");
    }
    Ok(())
}
