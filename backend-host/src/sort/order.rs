//! Keys as unsigned numbers that order them as NumPy does: the two zeros are equal, and every NaN is last.

use std::ops::{Add, BitAnd, BitXor, Not, Sub};

use bytemuck::Pod;
use triga_core::Kind;
use triga_core::backend::Sort;

use super::radix::Item;

/// The bits of a key, or its ordinal.
pub trait Word:
    Item
    + Pod
    + Add<Output = Self>
    + Sub<Output = Self>
    + BitAnd<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
{
    const ONES: Self;
    const SIGN: Self;
    const INFINITY: Self;
    type Indexed: Item + Pod;

    fn with_index(self, index: u32) -> Self::Indexed;
    fn split(indexed: Self::Indexed) -> (Self, u32);
}

/// An ordinal in the high bits, and its original index, which breaks ties, in the low bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Indexed<T>(T);

macro_rules! word {
    ($word:ident, $float:ident, $double:ident) => {
        impl Word for $word {
            const ONES: Self = Self::MAX;
            const SIGN: Self = 1 << (Self::BITS - 1);
            const INFINITY: Self = $float::INFINITY.to_bits();
            type Indexed = Indexed<$double>;

            fn with_index(self, index: u32) -> Self::Indexed {
                Indexed($double::from(self) << Self::BITS | $double::from(index))
            }

            fn split(Indexed(packed): Self::Indexed) -> (Self, u32) {
                ((packed >> Self::BITS) as Self, packed as u32)
            }
        }

        impl Item for $word {
            fn ordinal(self) -> u64 {
                self.into()
            }
        }

        impl Item for Indexed<$double> {
            fn ordinal(self) -> u64 {
                $word::split(self).0.into()
            }
        }
    };
}

word!(u32, f32, u64);
word!(u64, f64, u128);

#[derive(Clone, Copy)]
pub struct Order<W> {
    is_float: bool,
    /// The bits to flip: the sign of a signed integer, and all of them again for descending order.
    flip: W,
}

impl<W: Word> Order<W> {
    pub fn new(sorting: &Sort) -> Self {
        let kind = sorting.dtype.kind();
        let sign = if kind == Kind::Signed { W::SIGN } else { W::zeroed() };
        Self { is_float: kind == Kind::Real, flip: if sorting.descending { !sign } else { sign } }
    }

    #[inline(always)]
    pub fn encode_key(self, key: W) -> W {
        if !self.is_float {
            return key ^ self.flip;
        }
        let magnitude = key & !W::SIGN;
        let ascending = if key >= W::SIGN { W::SIGN - magnitude } else { W::SIGN + magnitude };
        if magnitude > W::INFINITY { W::ONES } else { ascending ^ self.flip }
    }

    /// A key that has this ordinal.
    #[inline(always)]
    pub fn decode_key(self, ordinal: W) -> W {
        let ascending = ordinal ^ self.flip;
        if !self.is_float {
            return ascending;
        }
        let number = if ascending >= W::SIGN { ascending - W::SIGN } else { W::SIGN ^ (W::SIGN - ascending) };
        if ordinal == W::ONES { W::ONES } else { number }
    }

    /// Copies the zeros and NaNs of `keys`, whose bits an ordinal does not preserve, to their positions in `sorted`.
    pub fn restore_zeros_and_nans(self, keys: &[W], sorted: &mut [W]) {
        for shared in [self.encode_key(W::zeroed()), W::ONES] {
            let first = sorted.partition_point(|&key| self.encode_key(key) < shared);
            let originals = keys.iter().filter(|&&key| self.encode_key(key) == shared);
            sorted[first..].iter_mut().zip(originals).for_each(|(slot, &key)| *slot = key);
        }
    }

    /// Whether `keys` contains a negative zero or a NaN, whose bits must be restored.
    #[inline(always)]
    pub fn loses_bits(self, keys: &[W]) -> bool {
        self.is_float && keys.iter().fold(false, |any, &key| any | (key == W::SIGN) | (key & !W::SIGN > W::INFINITY))
    }
}
