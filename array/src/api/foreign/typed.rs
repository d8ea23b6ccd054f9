//! Borrowed memory whose element type is known at compile time.

use std::marker::PhantomData;
use std::ops::Deref;

use triga_core::{Bindable, Contents, Element, Event, Result, ensure};

use super::DynForeign;
use crate::Array;

/// An array in external memory, borrowed for reading.
///
/// Expressions read the memory in place. Arrays are values, so one that still depends on the memory when the borrow
/// ends gets a copy of it then; evaluate results first, and nothing is copied. The memory never enters the pool. A
/// [loan](crate::Loan) of it, or a launch that has bound it, refers to the memory itself: after the borrow, using
/// either is an error.
#[derive(Debug)]
pub struct Foreign<'a, T: Element>(DynForeign<'a>, PhantomData<T>);

/// An array in external memory, borrowed for writing. Unlike arrays, it is written eagerly and in place.
#[derive(Debug)]
pub struct ForeignMut<'a, T: Element>(Foreign<'a, T>);

impl<'a> DynForeign<'a> {
    /// Converts to a typed borrow. The element type must be `T`.
    pub fn typed<T: Element>(self) -> Result<Foreign<'a, T>> {
        ensure!(self.dtype() == T::DTYPE, Type, "typed: the memory holds {}, not {}", self.dtype(), T::DTYPE);
        Ok(Foreign(self, PhantomData))
    }

    /// Converts to a typed, writable borrow. The memory must have been borrowed for writing.
    pub fn typed_mut<T: Element>(self) -> Result<ForeignMut<'a, T>> {
        ensure!(self.is_writable(), Argument, "typed_mut: the memory is read-only; use `typed`");
        self.typed().map(ForeignMut)
    }
}

impl<T: Element> Foreign<'_, T> {
    /// The extent along each axis.
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The current elements.
    #[track_caller]
    pub fn array(&self) -> Array<T> {
        Array::from_dyn(self.0.array())
    }

    /// Ends the borrow, as dropping does, but reports failure. Triga no longer accesses the memory once the returned
    /// event completes.
    #[track_caller]
    pub fn release(self) -> Result<Event> {
        self.0.release()
    }
}

impl<T: Element> ForeignMut<'_, T> {
    /// Computes `value`, which broadcasts to its shape and may read it, directly into the memory.
    ///
    /// The work is in the device's queue when this returns, and is complete when the event is. A value that depends on
    /// index arrays is waited for, and if an index is out of range, nothing is written.
    #[track_caller]
    pub fn write(&mut self, value: &Array<T>) -> Result<Event> {
        self.0.0.write(&value.0)
    }

    /// As [`Foreign::release`].
    #[track_caller]
    pub fn release(self) -> Result<Event> {
        self.0.release()
    }
}

impl<'a, T: Element> Deref for ForeignMut<'a, T> {
    type Target = Foreign<'a, T>;

    fn deref(&self) -> &Foreign<'a, T> {
        &self.0
    }
}

impl<T: Element> Bindable for ForeignMut<'_, T> {
    fn readable(&self) -> Result<Contents<'_>> {
        self.0.0.readable()
    }

    fn writable(&mut self) -> Result<Contents<'_>> {
        self.0.0.writable()
    }
}
