//! Which axes of an array the items of an index list apply to.

use std::ops::Range;

use crate::Subscript;

/// Pairs each subscript with the axes that it indexes in an array of `ndim` axes. A list without an ellipsis gets one at
/// its end. If the list names too many axes, the last ranges exceed `ndim`.
pub fn zip_source_axes(subscripts: &[Subscript], ndim: usize) -> impl Iterator<Item = (&Subscript, Range<usize>)> {
    let count_axes = |subscript: &Subscript, elided_count| match subscript {
        Subscript::NewAxis => 0,
        Subscript::Ellipsis => elided_count,
        _ => subscript.mask().map_or(1, |mask| mask.shape().len()),
    };
    let elided_count = ndim.saturating_sub(subscripts.iter().map(|subscript| count_axes(subscript, 0)).sum());
    let has_ellipsis = subscripts.iter().any(|subscript| matches!(subscript, Subscript::Ellipsis));
    subscripts.iter().chain((!has_ellipsis).then_some(&Subscript::Ellipsis)).scan(0, move |end, subscript| {
        let start = *end;
        *end += count_axes(subscript, elided_count);
        Some((subscript, start..*end))
    })
}
