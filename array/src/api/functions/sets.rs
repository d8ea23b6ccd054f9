//! Distinct elements, and membership.

use std::slice::from_ref;

use triga_core::{DType, Element, Kind, Result};

use crate::api::ops::{Op, is_signed_with_u64, result_type};
use crate::ir::dtype;
use crate::ir::{Constant, NodeRef, same_device};
use crate::primitives::common::{compute_prefix_sums, fits_i64_and_u64, flatten, mark_run_starts};
use crate::primitives::compact::BitMask;
use crate::primitives::sort::{Side, Sorted, group_equal, search_sorted};
use crate::{Array, DynArray};

/// The result of [`Array::unique_all`].
#[derive(Clone, Debug)]
pub struct Unique<Values, Indices> {
    /// The distinct elements, in ascending order.
    pub values: Values,
    /// The row-major index of each value's first occurrence.
    pub indices: Indices,
    /// For each element of the array, its index in `values`.
    pub inverse_indices: Indices,
    /// The number of occurrences of each value.
    pub counts: Indices,
}

impl DynArray {
    /// See [`Array::unique_values`].
    #[track_caller]
    pub fn unique_values(&self) -> Result<Self> {
        Runs::new(&self.0, false)?.gather_values().map(Self)
    }

    /// See [`Array::unique_counts`]. The counts are of the device's default integer type.
    #[track_caller]
    pub fn unique_counts(&self) -> Result<(Self, Self)> {
        self.unique_counts_as(dtype::default_integer(self.device()))
    }

    /// See [`Array::unique_inverse`]. The indices are of the device's default integer type.
    #[track_caller]
    pub fn unique_inverse(&self) -> Result<(Self, Self)> {
        self.unique_all().map(|unique| (unique.values, unique.inverse_indices))
    }

    /// See [`Array::unique_all`]. Indices and counts are of the device's default integer type.
    #[track_caller]
    pub fn unique_all(&self) -> Result<Unique<Self, Self>> {
        self.unique_all_as(dtype::default_integer(self.device()))
    }

    #[track_caller]
    fn unique_counts_as(&self, index_dtype: DType) -> Result<(Self, Self)> {
        dtype::check_count_fits("unique_counts", self.len() + 1, index_dtype)?;
        let runs = Runs::new(&self.0, false)?;
        Ok((Self(runs.gather_values()?), Self(runs.compute_lengths()?.cast(index_dtype))))
    }

    #[track_caller]
    fn unique_all_as(&self, index_dtype: DType) -> Result<Unique<Self, Self>> {
        dtype::check_count_fits("unique_all", self.len() + 1, index_dtype)?;
        let runs = Runs::new(&self.0, true)?;
        let source_indices = runs.source_indices.as_ref().expect("the indices were requested");
        let run_indices = compute_prefix_sums(&runs.is_start.cast(DType::U32))
            .apply_binary(Op::Subtract, Constant::from_element(1u32))?;
        Ok(Unique {
            values: Self(runs.gather_values()?),
            indices: Self(source_indices.gather(from_ref(&runs.starts))?.cast(index_dtype)),
            inverse_indices: Self(
                invert_permutation(&run_indices, source_indices)?.reshape(self.shape()).cast(index_dtype),
            ),
            counts: Self(runs.compute_lengths()?.cast(index_dtype)),
        })
    }

    /// See [`Array::isin`]. The two types are promoted, but integers are always compared exactly.
    #[track_caller]
    pub fn isin(&self, set: &Self) -> Result<Self> {
        same_device("isin", self.device(), set.device())?;
        if is_signed_with_u64(self.dtype(), set.dtype()) {
            let has_same_bits = Self(self.0.cast(DType::U64)).isin(&Self(set.0.cast(DType::U64)))?;
            return has_same_bits.0.apply_binary(Op::LogicalAnd, fits_i64_and_u64(&self.0)?).map(Self);
        }
        let dtype = result_type(self.dtype(), set.dtype());
        let (elements, set) = (self.0.cast(dtype), flatten(&set.0).cast(dtype));
        let found = if set.len() <= MAX_COMPARED_SET_LEN {
            test_membership_by_comparison(&elements, &set)
        } else if dtype.kind() == Kind::Complex {
            test_membership_by_joint_sort(&elements, &set)
        } else {
            test_membership_by_search(&elements, &set)
        };
        Ok(Self(found.unwrap_or_else(|error| NodeRef::failed(self.device(), DType::Bool, self.shape(), error))))
    }
}

impl<T: Element> Array<T> {
    /// The distinct elements, in ascending order. The two zeros are one element, and each NaN is distinct.
    ///
    /// Like every `unique_*` function, it waits for the device to read the result's length.
    #[track_caller]
    pub fn unique_values(&self) -> Result<Self> {
        self.0.unique_values()?.typed()
    }

    /// The [distinct elements](Self::unique_values), and how often each occurs.
    #[track_caller]
    pub fn unique_counts(&self) -> Result<(Self, Array<u32>)> {
        let (values, counts) = self.0.unique_counts_as(DType::U32)?;
        Ok((values.typed()?, counts.typed()?))
    }

    /// The [distinct elements](Self::unique_values), and the indices into them that make up this array.
    #[track_caller]
    pub fn unique_inverse(&self) -> Result<(Self, Array<u32>)> {
        self.unique_all().map(|unique| (unique.values, unique.inverse_indices))
    }

    /// The [distinct elements](Self::unique_values), with their first indices, their counts and the inverse.
    #[track_caller]
    pub fn unique_all(&self) -> Result<Unique<Self, Array<u32>>> {
        let Unique { values, indices, inverse_indices, counts } = self.0.unique_all_as(DType::U32)?;
        Ok(Unique {
            values: values.typed()?,
            indices: indices.typed()?,
            inverse_indices: inverse_indices.typed()?,
            counts: counts.typed()?,
        })
    }

    /// Whether each element equals one of `set`, which may have any shape. NaN is in no set.
    #[track_caller]
    pub fn isin(&self, set: &Self) -> Array<bool> {
        Array::from_result_or_panic(self.0.isin(&set.0))
    }
}

/// An array's elements, sorted into runs of equal ones.
struct Runs {
    sorted: NodeRef,
    /// The index of each sorted element before the sort.
    source_indices: Option<NodeRef>,
    is_start: NodeRef,
    starts: NodeRef,
}

impl Runs {
    #[track_caller]
    fn new(node: &NodeRef, with_indices: bool) -> Result<Self> {
        let Sorted { keys: sorted, indices: source_indices } = group_equal(&flatten(node), with_indices)?;
        let is_start = mark_run_starts(&sorted)?;
        let starts = BitMask::new(&is_start)?.find_true_indices()?;
        Ok(Self { sorted, source_indices, is_start, starts })
    }

    #[track_caller]
    fn gather_values(&self) -> Result<NodeRef> {
        self.sorted.gather(from_ref(&self.starts))
    }

    #[track_caller]
    fn compute_lengths(&self) -> Result<NodeRef> {
        // The last run's successor is the first, which starts at 0 and so marks the end.
        let next = self.starts.roll(0, -1);
        let has_successor = next.apply_binary(Op::NotEqual, Constant::from_element(0u32))?;
        next.select_where(&has_successor, Constant::from_element(self.sorted.len() as u32))?
            .apply_binary(Op::Subtract, &self.starts)
    }
}

/// Scatters `vector` to `source_indices`, which undoes the sort that produced them.
#[track_caller]
fn invert_permutation(vector: &NodeRef, source_indices: &NodeRef) -> Result<NodeRef> {
    let mut result = NodeRef::uninitialized(vector.device(), vector.dtype(), vector.shape());
    result.assign(vector, |result| result.gather(from_ref(source_indices)))?;
    Ok(result)
}

/// The size of set up to which comparing with each member, which fuses, is faster than a search.
const MAX_COMPARED_SET_LEN: usize = 8;

#[track_caller]
fn test_membership_by_comparison(elements: &NodeRef, set: &NodeRef) -> Result<NodeRef> {
    let matches = elements.reshape(&[elements.len(), 1]).apply_binary(Op::Equal, set)?;
    Ok(matches.reduce(Op::LogicalOr, Constant::from_element(false), &[1]).reshape(elements.shape()))
}

#[track_caller]
fn test_membership_by_search(elements: &NodeRef, set: &NodeRef) -> Result<NodeRef> {
    let sorted = group_equal(set, false)?.keys;
    let indices = search_sorted(&sorted, elements, Side::Left);
    let candidates =
        sorted.gather(&[indices.apply_binary(Op::Minimum, Constant::from_element(set.len() as u32 - 1))?])?;
    elements.apply_binary(Op::Equal, candidates)
}

/// The sort is stable, so a run that holds a member of the set starts with one.
#[track_caller]
fn test_membership_by_joint_sort(elements: &NodeRef, set: &NodeRef) -> Result<NodeRef> {
    let (sorted, source_indices) =
        group_equal(&NodeRef::concat(&[set.clone(), flatten(elements)], 0)?, true)?.into_pair();
    let is_member = source_indices.apply_binary(Op::Less, Constant::from_element(set.len() as u32))?;
    let found = is_member.scan(Op::LogicalOr, Constant::from_element(false), 0, Some(&mark_run_starts(&sorted)?));
    let found = invert_permutation(&found, &source_indices)?;
    Ok(found.slice_axis(0, set.len(), elements.len()).reshape(elements.shape()))
}
