//! Arrays and the standard containers as structs of arrays.

use triga_core::Element;

use super::{Arrays, Fields};
use crate::{Array, DynArray};

impl Arrays for DynArray {
    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(&'a DynArray)) {
        visitor(self);
    }

    fn rebuild(&self, replace: &mut dyn FnMut(&DynArray) -> DynArray) -> Self {
        replace(self)
    }
}

impl<T: Element> Arrays for Array<T> {
    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(&'a DynArray)) {
        visitor(&self.0);
    }

    fn rebuild(&self, replace: &mut dyn FnMut(&DynArray) -> DynArray) -> Self {
        crate::api::typed::unwrap_or_panic(replace(&self.0).typed())
    }
}

impl<T: Element> Fields<T> for Array<T> {}

macro_rules! collections {
    ($([$($generics:tt)*] $collection:ty: |$this:ident, $each:ident| $mapped:expr,)*) => {$(
        impl<A: Arrays, $($generics)*> Arrays for $collection {
            fn visit<'a>(&'a self, visitor: &mut dyn FnMut(&'a DynArray)) {
                self.iter().for_each(|item| item.visit(visitor));
            }

            fn rebuild(&self, replace: &mut dyn FnMut(&DynArray) -> DynArray) -> Self {
                let ($this, $each) = (self, |item: &A| item.rebuild(replace));
                $mapped
            }

            fn append_structure(&self, counts: &mut Vec<usize>) {
                counts.push(self.iter().len());
                self.iter().for_each(|item| item.append_structure(counts));
            }
        }

        impl<T: Element, A: Fields<T>, $($generics)*> Fields<T> for $collection {}
    )*};
}

collections! {
    [const N: usize] [A; N]: |items, each| items.each_ref().map(each),
    [] Vec<A>: |items, each| items.iter().map(each).collect(),
    [] Option<A>: |item, each| item.as_ref().map(each),
}

impl<A: Arrays> Arrays for Box<A> {
    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(&'a DynArray)) {
        A::visit(self, visitor);
    }

    fn rebuild(&self, replace: &mut dyn FnMut(&DynArray) -> DynArray) -> Self {
        Self::new(A::rebuild(self, replace))
    }

    fn append_structure(&self, counts: &mut Vec<usize>) {
        A::append_structure(self, counts);
    }
}

impl<T: Element, A: Fields<T>> Fields<T> for Box<A> {}

macro_rules! tuples {
    ($(($($name:ident $field:tt)*))*) => {$(
        impl<$($name: Arrays),*> Arrays for ($($name,)*) {
            fn visit<'a>(&'a self, visitor: &mut dyn FnMut(&'a DynArray)) {
                $(self.$field.visit(visitor);)*
            }

            fn rebuild(&self, replace: &mut dyn FnMut(&DynArray) -> DynArray) -> Self {
                ($(self.$field.rebuild(replace),)*)
            }

            fn append_structure(&self, counts: &mut Vec<usize>) {
                $(self.$field.append_structure(counts);)*
            }
        }

        impl<T: Element, $($name: Fields<T>),*> Fields<T> for ($($name,)*) {}
    )*};
}

tuples! {
    (A 0)
    (A 0 B 1)
    (A 0 B 1 C 2)
    (A 0 B 1 C 2 D 3)
    (A 0 B 1 C 2 D 3 E 4)
    (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
}
