//! Index arithmetic: affine combinations of a program's index instructions.
//!
//! A remainder is written as `n - d * (n / d)`. When one reshape unravels a linear index and the next ravels it, the
//! divisions then cancel by addition.

use smallvec::SmallVec;

use super::program::InstructionId;
use crate::ir::Size;

/// One index for each axis of an array.
pub type Position = SmallVec<AffineIndex, 4>;

/// A constant plus multiples of instructions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AffineIndex {
    /// Each instruction with its nonzero coefficient, sorted by instruction.
    pub terms: SmallVec<(InstructionId, Size), 3>,
    pub constant: Size,
}

impl AffineIndex {
    pub fn from_constant(constant: Size) -> Self {
        Self { terms: SmallVec::new(), constant }
    }

    pub fn from_instruction(id: InstructionId) -> Self {
        Self { terms: [(id, Size::ONE)].into(), constant: Size::ZERO }
    }

    /// The row-major linear index of `position` in `shape`.
    pub fn ravel(position: &[Self], shape: &[Size]) -> Self {
        let mut linear_index = Self::default();
        let mut stride = Size::ONE;
        for (index, &extent) in position.iter().zip(shape).rev() {
            linear_index.add_scaled(index, stride);
            stride = stride * extent;
        }
        linear_index
    }

    pub fn with_offset(&self, offset: Size) -> Self {
        Self { terms: self.terms.clone(), constant: self.constant + offset }
    }

    /// Adds `factor` times `other`.
    pub fn add_scaled(&mut self, other: &Self, factor: Size) {
        self.constant = self.constant + other.constant * factor;
        if other.terms.is_empty() || factor == 0 {
            return;
        }
        for &(id, coefficient) in &other.terms {
            match self.terms.binary_search_by_key(&id, |term| term.0) {
                Ok(term_index) => {
                    self.terms[term_index].1 = self.terms[term_index].1 + coefficient * factor;
                    if self.terms[term_index].1 == 0 {
                        self.terms.remove(term_index);
                    }
                }
                Err(term_index) => self.terms.insert(term_index, (id, coefficient * factor)),
            }
        }
    }

    pub fn get_coefficient(&self, id: InstructionId) -> Size {
        self.terms.iter().find(|term| term.0 == id).map_or(Size::ZERO, |term| term.1)
    }

    /// Returns `(quotient, remainder)` with `self == divisor * quotient + remainder`. A term goes to `quotient` if
    /// `divisor` divides its coefficient.
    pub fn split_by_divisor(&self, divisor: Size) -> (Self, Self) {
        let mut quotient = Self::from_constant(self.constant / divisor);
        let mut remainder = Self::from_constant(self.constant % divisor);
        for &(id, coefficient) in &self.terms {
            if coefficient % divisor == 0 {
                quotient.terms.push((id, coefficient / divisor));
            } else {
                remainder.terms.push((id, coefficient));
            }
        }
        (quotient, remainder)
    }
}
