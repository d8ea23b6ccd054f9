//! Seeded data.

use std::ops::{Deref, DerefMut, Range};

use fastrand::Rng;

use crate::Value;

/// A seeded generator. For single values it dereferences to [`fastrand::Rng`].
pub struct Random(Rng);

impl Random {
    /// Creates a generator from `seed`.
    pub fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed))
    }

    /// Returns `count` values uniformly distributed over `range`. Both parts of a complex value are in `range`.
    pub fn reals<T: Value>(&mut self, count: usize, range: Range<f64>) -> Vec<T> {
        let mut part = || range.start + self.f64() * (range.end - range.start);
        (0..count).map(|_| T::from_complex(triga::Complex64::new(part(), part()))).collect()
    }

    /// Returns `count` integers in `range`, converted as by `as`.
    pub fn integers<T: Value>(&mut self, count: usize, range: Range<i64>) -> Vec<T> {
        (0..count).map(|_| T::from_integer(self.i64(range.clone()))).collect()
    }

    /// Returns `count` values with random bit patterns. For floats, these include subnormals and NaN.
    pub fn bits<T: Value>(&mut self, count: usize) -> Vec<T> {
        (0..count).map(|_| T::from_pattern(self.u128(..))).collect()
    }
}

impl Deref for Random {
    type Target = Rng;

    fn deref(&self) -> &Rng {
        &self.0
    }
}

impl DerefMut for Random {
    fn deref_mut(&mut self) -> &mut Rng {
        &mut self.0
    }
}
