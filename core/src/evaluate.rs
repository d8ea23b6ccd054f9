//! Evaluation of lazy values.

use std::any::Any;
use std::time::Duration;

use smallvec::SmallVec;

use crate::{Buffer, Complex, Device, Event, HostBuffer, Profile, RegionTime, Result, TimedEvent};

/// A value that may contain lazy arrays: an array, a tuple or collection of arrays, or a plain value, which contains
/// none.
pub trait Evaluate {
    /// Adds each lazy value in `self` to `batch`.
    fn collect<'a>(&'a self, batch: &mut Batch<'a>);
}

/// For libraries built on Triga: a value whose computation is deferred.
pub trait Lazy: Any {
    /// The device whose default queue runs the work.
    fn device(&self) -> &Device;

    /// Submits the work of every value in `group`. They have the type and device of `self`, and include it.
    fn evaluate_together(&self, group: &[&dyn Any]) -> Result<()>;
}

/// Lazy values that are evaluated together.
#[derive(Default)]
pub struct Batch<'a>(SmallVec<&'a dyn Lazy, 8>);

impl<'a> Batch<'a> {
    /// Adds `value` to the batch.
    #[inline]
    pub fn push(&mut self, value: &'a dyn Lazy) {
        self.0.push(value);
    }

    fn evaluate(mut self) -> Result<()> {
        while let Some(&first) = self.0.first() {
            let mut group = SmallVec::<&dyn Any, 8>::new();
            self.0.retain(|&value| {
                let any: &dyn Any = value;
                let is_in_group = any.type_id() == (first as &dyn Any).type_id() && value.device() == first.device();
                group.extend(is_in_group.then_some(any));
                !is_in_group
            });
            first.evaluate_together(&group)?;
            first.device().queue().start()?;
        }
        Ok(())
    }
}

/// Starts computing every array in `values`, without waiting. Arrays that are evaluated together share kernels.
pub fn eval(values: impl Evaluate) -> Result<()> {
    let mut batch = Batch::default();
    values.collect(&mut batch);
    batch.evaluate()
}

macro_rules! impl_for_pointers {
    ($($pointer:ty),*) => {$(
        impl<T: Evaluate + ?Sized> Evaluate for $pointer {
            fn collect<'a>(&'a self, batch: &mut Batch<'a>) {
                (**self).collect(batch);
            }
        }
    )*};
}

impl_for_pointers!(&T, &mut T, Box<T>, std::rc::Rc<T>, std::sync::Arc<T>);

macro_rules! impl_for_collections {
    ($([$($parameter:tt)*] $collection:ty),*) => {$(
        impl<T: Evaluate, $($parameter)*> Evaluate for $collection {
            fn collect<'a>(&'a self, batch: &mut Batch<'a>) {
                self.iter().for_each(|value| value.collect(batch));
            }
        }
    )*};
}

impl_for_collections!([] [T], [const N: usize] [T; N], [] Vec<T>, [] Option<T>, [E] Result<T, E>);

macro_rules! impl_for_tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Evaluate, $($rest: Evaluate),*> Evaluate for ($first, $($rest,)*) {
            #[expect(non_snake_case, reason = "the fields are named after their types")]
            fn collect<'a>(&'a self, batch: &mut Batch<'a>) {
                let ($first, $($rest,)*) = self;
                $first.collect(batch);
                $($rest.collect(batch);)*
            }
        }
        impl_for_tuples!($($rest)*);
    };
}

impl_for_tuples!(A B C D E F G H I J K L);

macro_rules! impl_for_plain_values {
    ($($value:ty $(where $parameter:ident)?),*) => {$(
        impl$(<$parameter>)? Evaluate for $value {
            fn collect<'a>(&'a self, _: &mut Batch<'a>) {}
        }
    )*};
}

impl_for_plain_values!(
    (),
    bool,
    char,
    u8,
    u16,
    u32,
    u64,
    u128,
    usize,
    i8,
    i16,
    i32,
    i64,
    i128,
    isize,
    f32,
    f64,
    str,
    String
);
impl_for_plain_values!(Duration, Event, TimedEvent, RegionTime, Profile, Complex<T> where T, Buffer<T> where T, HostBuffer<T> where T);
