//! Whether two strided arrays have a byte in common.

use std::cmp::Reverse;

use crate::Layout;

/// Limits the search, which is exponential in the worst case. Slices of one array take a few steps for each axis.
const MAX_SEARCH_STEPS: usize = 1 << 20;

/// `stride` times any count from 0 to `max_count`.
struct Term {
    stride: i128,
    max_count: i128,
}

/// Whether two layouts in one address space share a byte. It is exact, unless the search reaches its limit and returns
/// true.
pub fn may_overlap(first: &Layout, second: &Layout) -> bool {
    if first.shape.contains(&0) || second.shape.contains(&0) {
        return false;
    }
    // An address in `first` equals one in `second` if the terms can sum to `distance`.
    let mut distance = i128::from(second.offset.wrapping_sub(first.offset).cast_signed());
    let mut terms = Vec::<Term>::new();
    for (layout, sign) in [(first, 1), (second, -1)] {
        let item_size = layout.dtype.size();
        let byte_strides = layout.element_strides().into_iter().map(|stride| i128::from(stride) * item_size as i128);
        for (extent, stride) in layout.shape.iter().copied().zip(byte_strides).chain([(item_size, 1)]) {
            let (stride, max_count) = (sign * stride, extent as i128 - 1);
            distance -= stride.min(0) * max_count;
            match terms.iter_mut().find(|term| term.stride == stride.abs()) {
                Some(term) => term.max_count += max_count,
                None if stride != 0 && max_count > 0 => terms.push(Term { stride: stride.abs(), max_count }),
                None => {}
            }
        }
    }
    terms.sort_by_key(|term| Reverse(term.stride));
    can_sum_to(&terms, distance, &mut 0)
}

fn can_sum_to(terms: &[Term], total: i128, step_count: &mut usize) -> bool {
    let Some((term, rest)) = terms.split_first() else { return total == 0 };
    let rest_maximum: i128 = rest.iter().map(|term| term.stride * term.max_count).sum();
    let min_count = (total - rest_maximum + term.stride - 1).div_euclid(term.stride).max(0);
    let max_count = total.div_euclid(term.stride).min(term.max_count);
    (min_count..=max_count).any(|count| {
        *step_count += 1;
        *step_count > MAX_SEARCH_STEPS || can_sum_to(rest, total - count * term.stride, step_count)
    })
}
