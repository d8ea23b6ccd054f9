//! The path from an array to one of its views.

use triga_core::Result;

use super::{ComplexPart, Projection};
use crate::ir::{Custom, NodeRef};
use crate::{DynArray, DynOperand, Layout, Subscript, View};

/// The projections that lead from a base array to a view. The empty chain is the base itself.
#[derive(Clone, Debug, Default)]
pub struct ViewChain {
    /// Everything up to the last broadcast or diagonal.
    prefix: Vec<Projection>,
    views: Vec<View>,
    /// Selecting a part commutes with the other projections, so it is applied last.
    part: Option<ComplexPart>,
}

impl ViewChain {
    /// The chain that selects the base itself.
    pub const EMPTY: &Self = &Self { prefix: Vec::new(), views: Vec::new(), part: None };

    /// Appends `projection` to a chain whose result has `shape`. Consecutive ranges merge, and so do reshapes.
    pub fn push(&mut self, projection: Projection, shape: &[usize]) -> Result<()> {
        match projection {
            Projection::View(view) => {
                self.views.pop_if(|last| matches!((&*last, &view), (View::Reshape(_), View::Reshape(_))));
                view.append_to(&mut self.views, shape)?;
            }
            Projection::Part(part) => self.part = Some(part),
            Projection::Broadcast(target_shape) if target_shape == shape => {}
            other => self.prefix.extend(self.views.drain(..).map(Projection::View).chain([other])),
        }
        Ok(())
    }

    /// Whether the chain has no projection.
    pub fn is_empty(&self) -> bool {
        self.prefix.is_empty() && self.views.is_empty() && self.part.is_none()
    }

    /// Whether the chain includes a broadcast, so that the view may be much larger than its base.
    pub fn has_broadcast(&self) -> bool {
        self.prefix.iter().any(|projection| matches!(projection, Projection::Broadcast(_)))
    }

    /// The index list, if the chain is exactly one slice.
    pub fn as_slice(&self) -> Option<&[Subscript]> {
        match (&self.prefix[..], &self.views[..], self.part) {
            ([], [View::Slice(subscripts)], None) => Some(subscripts),
            _ => None,
        }
    }

    /// The elements of `base` that the view selects.
    #[track_caller]
    pub fn read(&self, base: &DynArray) -> Result<DynArray> {
        let viewed = match &self.prefix[..] {
            [] => base.apply_views(&self.views),
            prefix => prefix.iter().try_fold(base.clone(), |array, step| step.apply(&array))?.apply_views(&self.views),
        };
        match self.part {
            Some(part) => Projection::Part(part).apply(&viewed?),
            None => viewed,
        }
    }

    /// NumPy's `view[subscripts] = value`, applied to `base`.
    #[track_caller]
    pub fn write(&self, base: &mut DynArray, subscripts: &[Subscript], value: DynOperand) -> Result<()> {
        if self.prefix.is_empty() && self.part.is_none() {
            return base.set_through(&self.views, subscripts, value);
        }
        let (mut views, mut selected) = (Vec::new(), base.clone());
        for projection in &self.prefix {
            views.extend_from_slice(&projection.to_views(selected.shape())?);
            selected = projection.apply(&selected)?;
        }
        views.extend_from_slice(&self.views);
        let value = match self.part {
            Some(part) => replace_part(&selected.apply_views(&self.views)?.slice(subscripts)?, part, value)?.into(),
            None => value,
        };
        // A remaining reference to the base would make the write copy it.
        drop(selected);
        base.set_through(&views, subscripts, value)
    }

    /// Lets `modify` replace the view's elements with others of the same type and shape, and writes those to `base`.
    #[track_caller]
    pub fn update(&self, base: &mut DynArray, modify: impl FnOnce(&mut DynArray) -> Result<()>) -> Result<()> {
        if self.is_empty() {
            return modify(base);
        }
        let mut elements = self.read(base)?;
        modify(&mut elements)?;
        self.write(base, &[], elements.into())
    }

    /// The memory layout of the view, if `base` has `base_layout`. `None` if no strides describe it.
    ///
    /// It reads no element of `base`, but waits for any index that is an array. Offsets wrap around.
    pub fn locate(&self, base: &DynArray, base_layout: &Layout) -> Result<Option<Layout>> {
        let (mut array, mut offset, mut strides) = (base.clone(), base_layout.offset, base_layout.element_strides());
        let views = self.views.iter().cloned().map(Projection::View);
        for mut projection in self.prefix.iter().cloned().chain(views).chain(self.part.map(Projection::Part)) {
            if let Projection::View(View::Slice(subscripts)) = &mut projection {
                subscripts.iter_mut().try_for_each(resolve_index)?;
            }
            let result = projection.apply(&array)?;
            let Some(view) = projection.map_strides(&array, &strides)? else { return Ok(None) };
            offset = offset.wrapping_add_signed(view.offset.wrapping_mul(result.dtype().size() as i64));
            (array, strides) = (result, view.strides.into_vec());
        }
        Ok(Some(Layout { dtype: array.dtype(), shape: array.shape().to_vec(), strides: Some(strides), offset }))
    }
}

/// Replaces an index that is an integer array without axes by its value.
fn resolve_index(subscript: &mut Subscript) -> Result<()> {
    if let Subscript::Array(array) = subscript
        && let Some(index) = array.item()?.to_integer()
    {
        *subscript = Subscript::At(index.clamp(isize::MIN as i128, isize::MAX as i128) as isize);
    }
    Ok(())
}

/// `complex` with one part of each element replaced by `value`. The other part keeps its bits, even if it is not finite.
#[track_caller]
fn replace_part(complex: &DynArray, part: ComplexPart, value: DynOperand) -> Result<DynArray> {
    let (dtype, part_dtype) = (complex.dtype(), complex.dtype().real());
    let mut parts = [complex.real()?, complex.imag()?];
    parts[part as usize].set([], value)?;
    let body = format!("return {}(re, im);", dtype.wgsl());
    let join = Custom::new("complex", &[("re", part_dtype), ("im", part_dtype)], dtype, &body);
    NodeRef::map(&join, dtype, parts.map(|part| part.0.into())).map(DynArray)
}
