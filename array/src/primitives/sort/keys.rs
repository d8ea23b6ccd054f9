//! How kernels encode sort keys.

use smallvec::SmallVec;
use triga_core::{DType, Kind, Sort};

/// The direction of a sort. Either way equal elements keep their order, the two zeros are equal, and NaN goes last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SortOrder {
    /// Smallest first.
    #[default]
    Ascending,
    /// Largest first.
    Descending,
}

/// The order of a type's elements, as `order.wgsl` takes it.
#[derive(Clone, Copy)]
pub struct Keys {
    dtype: DType,
    order: SortOrder,
    /// How many low bits of an ordinal can differ.
    pub significant_bits: u32,
}

impl Keys {
    /// Elements of any type but the complex ones.
    pub fn new(dtype: DType, order: SortOrder) -> Self {
        Self { dtype, order, significant_bits: 8 * dtype.size() as u32 }
    }

    /// Keys of type `u32` below `end`. A smaller `end` needs fewer radix passes.
    pub fn for_indices_below(end: u32) -> Self {
        let significant_bits = end.saturating_sub(1).bit_width().max(1);
        Self { significant_bits, ..Self::new(DType::U32, SortOrder::Ascending) }
    }

    /// The key type in kernels. Sub-word keys are widened to one word each.
    pub fn storage_dtype(self) -> DType {
        if self.dtype.is_packed() { DType::U32 } else { self.dtype }
    }

    /// The size of a stored key.
    pub fn bytes(self) -> u32 {
        self.storage_dtype().size() as u32
    }

    /// Describes the sort for a library call.
    pub fn to_library_sort(self, rows: u32, len: u32, with_indices: bool) -> Sort {
        let is_signed_subword = self.dtype.kind() == Kind::Signed && self.dtype.is_packed();
        let dtype = if is_signed_subword { DType::I32 } else { self.storage_dtype() };
        Sort { dtype, rows, len, descending: self.order == SortOrder::Descending, with_indices }
    }

    /// The constants that `order.wgsl` uses.
    pub fn constants(self) -> [(&'static str, u32); 2] {
        [("KEY_BITS", 8 * self.bytes()), ("IS_FLOAT", (self.dtype.kind() == Kind::Real).into())]
    }

    /// The files that declare `Key` and its order.
    pub fn files(self) -> [&'static str; 2] {
        [
            if self.bytes() == 8 { include_str!("key64.wgsl") } else { include_str!("key32.wgsl") },
            include_str!("order.wgsl"),
        ]
    }

    /// The words of a struct that holds an `Order` and then `fields`.
    pub fn immediates(self, fields: &[u32]) -> SmallVec<u32, 12> {
        let bias = if self.dtype.kind() == Kind::Signed { 1 << (self.significant_bits - 1) } else { 0 };
        let flip = if self.order == SortOrder::Descending { u64::MAX } else { 0 };
        let key_words = self.bytes() as usize / 4;
        let split_words = |key: u64| [key as u32, (key >> 32) as u32].into_iter().take(key_words);
        split_words(bias).chain(split_words(flip)).chain(fields.iter().copied()).collect()
    }
}
