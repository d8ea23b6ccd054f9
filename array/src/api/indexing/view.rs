//! Rearrangements as values, for languages in which a write to a view is visible in its source.

use triga_core::Result;

use super::Subscript;
use super::selection::resolve_range;
use crate::{Axes, DynArray};

/// A view operation that can be written through. See [`DynArray::set_through`].
#[derive(Clone, Debug)]
pub enum View {
    /// [`DynArray::slice`].
    Slice(Vec<Subscript>),
    /// [`DynArray::reshape`].
    Reshape(Vec<isize>),
    /// [`DynArray::permute_dims`].
    Permute(Vec<isize>),
    /// [`DynArray::moveaxis`], from the first list to the second.
    MoveAxes(Vec<isize>, Vec<isize>),
    /// [`DynArray::flip`].
    Flip(Axes),
}

/// A start, a stop and a step.
type Range = (Option<isize>, Option<isize>, isize);

impl View {
    /// Adds this view to a list that this function has built, and that produces an array of `shape`. Ranges of ranges
    /// merge, so a loop such as `v = v[1:]` does not lengthen the list.
    pub fn append_to(self, views: &mut Vec<Self>, shape: &[usize]) -> Result<()> {
        let Some(inner) = self.to_ranges().filter(|inner| !views.is_empty() && inner.len() <= shape.len()) else {
            views.push(self);
            return Ok(());
        };
        // After the first view, every range has been counted from the start of its axis.
        let outer = views[1..].last().and_then(Self::to_ranges);
        if outer.is_some() {
            views.pop();
        }
        let (outer, full_range) = (outer.unwrap_or_default(), (None, None, 1));
        let merged = shape.iter().enumerate().map(|(axis, &extent)| {
            let (start, stop, step) = *inner.get(axis).unwrap_or(&full_range);
            let (origin, _, outer_step) = *outer.get(axis).unwrap_or(&full_range);
            let (first, count) = resolve_range(start, stop, step, extent)?;
            let start = if count == 0 { 0 } else { origin.unwrap_or(0) + first as isize * outer_step };
            let step = if count > 1 { step * outer_step } else { 1 };
            let stop = Some(start + count as isize * step).filter(|&stop| stop >= 0);
            Ok(Subscript::Range { start: Some(start), stop, step })
        });
        views.push(Self::Slice(merged.collect::<Result<_>>()?));
        Ok(())
    }

    /// The range on each axis, if the view is a slice that has only ranges.
    fn to_ranges(&self) -> Option<Vec<Range>> {
        let Self::Slice(subscripts) = self else { return None };
        let range = |subscript: &Subscript| match *subscript {
            Subscript::Range { start, stop, step } => Some((start, stop, step)),
            _ => None,
        };
        subscripts.iter().map(range).collect()
    }
}

impl DynArray {
    /// Applies each of `views` to this array, in order.
    #[track_caller]
    pub fn apply_views(&self, views: &[View]) -> Result<Self> {
        let mut array = self.clone();
        for view in views {
            array = match view {
                View::Slice(subscripts) => array.slice(subscripts),
                View::Reshape(shape) => array.reshape(shape),
                View::Permute(axes) => array.permute_dims(axes),
                View::MoveAxes(from, to) => array.moveaxis(from, to),
                View::Flip(axes) => array.flip(axes.clone()),
            }?;
        }
        Ok(array)
    }
}
