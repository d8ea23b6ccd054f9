//! From an index list to the views and the gather that select its elements.

use smallvec::SmallVec;
use triga_core::{DType, Result, ensure, error};

use super::Subscript;
use crate::api::arguments::{AsIsize, AxisList, wrap_index};
use crate::api::functions::check_shape;
use crate::ir::dtype::is_integer;
use crate::ir::{AffineIndexMap, Constant, NodeRef, Shape, broadcast_shapes, same_device};
use crate::primitives::compact::BitMask;

/// For each mask of an index list, the flat indices where it is true.
///
/// Finding them is the only step of indexing that waits for the device, so its errors are never argument errors.
pub(super) struct MaskIndices(Vec<NodeRef>);

impl MaskIndices {
    #[track_caller]
    pub fn find(subscripts: &[Subscript]) -> Result<Self> {
        let mut index_arrays = Vec::new();
        for mask in subscripts.iter().filter_map(Subscript::mask) {
            index_arrays.push(BitMask::new(mask)?.find_true_indices()?);
        }
        Ok(Self(index_arrays))
    }

    /// One index for each mask, to give the result of a failed search a shape that broadcasts with the correct shape.
    pub fn placeholder(subscripts: &[Subscript]) -> Self {
        let first = |mask: &NodeRef| NodeRef::indices(mask.device(), DType::U32, &[mask.len().min(1)]);
        Self(subscripts.iter().filter_map(Subscript::mask).map(first).collect())
    }
}

impl Subscript {
    pub(super) fn mask(&self) -> Option<&NodeRef> {
        match self {
            Self::Array(array) if array.dtype() == DType::Bool => Some(&array.0),
            _ => None,
        }
    }

    /// The number of axes of the indexed array that the subscript consumes.
    fn count_axes(&self) -> usize {
        match self {
            Self::NewAxis | Self::Ellipsis => 0,
            _ => self.mask().map_or(1, |mask| mask.shape().len()),
        }
    }
}

/// The elements that an index list selects in arrays of one shape.
pub(super) struct Selection {
    /// The indexed array's shape, with the axes under each mask merged into one.
    merged_shape: Shape,
    /// Applies every subscript that is not an array, and moves the axes that arrays index to the front.
    index_map: AffineIndexMap,
    index_arrays: Vec<NodeRef>,
    /// Whether any of `index_arrays` is an array of integers, which unlike those of a mask may be out of range.
    has_index_arrays: bool,
    /// The result axis at which the axes of `index_arrays` start.
    insertion_axis: usize,
    shape: Shape,
}

/// An axis of the result that comes from a range, or a new one.
struct KeptAxis {
    extent: usize,
    source_axis: usize,
    step: isize,
}

impl Selection {
    pub fn new(node: &NodeRef, subscripts: &[Subscript], mask_indices: MaskIndices) -> Result<Self> {
        let shape = node.shape();
        let (elided_count, is_ellipsis_implicit) = count_elided_axes(shape, subscripts)?;
        let (mut merged_shape, mut starts, mut kept) = (Shape::new(), Shape::new(), SmallVec::<KeptAxis, 4>::new());
        let (mut gathered, mut index_arrays, mut insertion_axis) = (AxisList::new(), Vec::new(), None);
        let (mut axis, mut mask_indices) = (0, mask_indices.0.into_iter());

        for subscript in subscripts.iter().chain(is_ellipsis_implicit.then_some(&Subscript::Ellipsis)) {
            let count = if matches!(subscript, Subscript::Ellipsis) { elided_count } else { subscript.count_axes() };
            let (extents, source_axis) = (&shape[axis..axis + count], merged_shape.len());
            let mut add_source = |extent, start| {
                merged_shape.push(extent);
                starts.push(start);
            };
            match subscript {
                &Subscript::At(index) => {
                    add_source(extents[0], resolve_index(index, axis, extents[0])?);
                    insertion_axis.get_or_insert(kept.len());
                }
                &Subscript::Range { start, stop, step } => {
                    let (first, extent) = resolve_range(start, stop, step, extents[0])?;
                    add_source(extents[0], first);
                    kept.push(KeptAxis { extent, source_axis, step });
                }
                Subscript::NewAxis => kept.push(KeptAxis { extent: 1, source_axis, step: 0 }),
                Subscript::Ellipsis => {
                    for (source_axis, &extent) in (source_axis..).zip(extents) {
                        add_source(extent, 0);
                        kept.push(KeptAxis { extent, source_axis, step: 1 });
                    }
                }
                Subscript::Array(indices) => {
                    check_index_array(node, &indices.0, extents)?;
                    add_source(extents.iter().fold(1, |count: usize, &extent| count.saturating_mul(extent)), 0);
                    index_arrays
                        .push(subscript.mask().and_then(|_| mask_indices.next()).unwrap_or_else(|| indices.0.clone()));
                    gathered.push(source_axis);
                    insertion_axis.get_or_insert(kept.len());
                }
            }
            axis += count;
        }

        let mut index_map = AffineIndexMap::new(merged_shape.len());
        index_map = starts.iter().enumerate().fold(index_map, |view, (axis, &start)| view.with_offset(axis, start));
        index_map =
            gathered.iter().fold(index_map, |view, &axis| view.with_axis(merged_shape[axis]).with_stride(axis, 1));
        index_map = kept
            .iter()
            .fold(index_map, |view, kept| view.with_axis(kept.extent).with_stride(kept.source_axis, kept.step));
        let insertion_axis = insertion_axis
            .filter(|_| !index_arrays.is_empty() && are_advanced_indices_adjacent(subscripts))
            .unwrap_or(0);
        let mut shape = Shape::from(&index_map.shape()[gathered.len()..]);
        let index_shape = broadcast_index_shapes(&index_arrays)?;
        ensure!(
            index_shape.contains(&0) || gathered.iter().all(|&axis| merged_shape[axis] > 0),
            Index,
            "indexing: every index is out of range for the empty axis of shape {:?}",
            node.shape()
        );
        shape.insert_from_slice_copy(insertion_axis, &index_shape);
        check_shape(node.device(), &shape)?;
        let has_index_arrays =
            subscripts.iter().any(|item| matches!(item, Subscript::Array(_)) && item.mask().is_none());
        Ok(Self { merged_shape, index_map, index_arrays, has_index_arrays, insertion_axis, shape })
    }

    /// The shape of the selected elements.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Whether the selection is every element, in order.
    pub fn is_identity(&self) -> bool {
        self.index_arrays.is_empty() && self.index_map.keeps_order(&self.merged_shape)
    }

    /// A gather that checks the index arrays, if the selection is empty and so would not check them.
    #[track_caller]
    pub fn build_index_checks(&self) -> Result<Option<NodeRef>> {
        let Some(first) = self.index_arrays.first().filter(|_| self.shape.contains(&0)) else { return Ok(None) };
        let indexed = &self.index_map.shape()[..self.index_arrays.len()];
        NodeRef::full(first.device(), indexed, Constant::from_element(0u32))
            .gather_checked(&self.index_arrays)
            .map(Some)
    }

    /// The index arrays, with each mask converted to indices.
    pub fn index_arrays(&self) -> &[NodeRef] {
        &self.index_arrays
    }

    /// `condition`, made false for the selected elements that have an index out of range.
    #[track_caller]
    pub fn restrict_to_valid(&self, mut condition: Option<NodeRef>) -> Result<Option<NodeRef>> {
        if !self.has_index_arrays {
            return Ok(condition);
        }
        let trailing_rank = self.index_map.shape().len() - self.index_arrays.len() - self.insertion_axis;
        for (indices, &extent) in self.index_arrays.iter().zip(self.index_map.shape()) {
            let mut shape = Shape::from(indices.shape());
            shape.resize(shape.len() + trailing_rank, 1);
            condition = Some(indices.reshape(&shape).is_index_within(extent)?.and_optional(condition)?);
        }
        Ok(condition)
    }

    /// The selected elements of `node`.
    #[track_caller]
    pub fn select_from(&self, node: &NodeRef) -> Result<NodeRef> {
        let viewed = node.reshape(&self.merged_shape).view(self.index_map.clone());
        if self.index_arrays.is_empty() {
            return Ok(viewed);
        }
        let index_ndim = self.shape.len() - (viewed.shape().len() - self.index_arrays.len());
        let mut order: AxisList = (0..self.shape.len()).collect();
        order[..index_ndim + self.insertion_axis].rotate_left(index_ndim);
        let gathered = if self.has_index_arrays {
            viewed.gather_checked(&self.index_arrays)
        } else {
            viewed.gather(&self.index_arrays)
        };
        Ok(gathered?.permute_axes(&order))
    }
}

/// The number of axes that the ellipsis covers, and whether the ellipsis is implicit at the end.
fn count_elided_axes(shape: &[usize], subscripts: &[Subscript]) -> Result<(usize, bool)> {
    let indexed_count: usize = subscripts.iter().map(Subscript::count_axes).sum();
    let ellipses = subscripts.iter().filter(|subscript| matches!(subscript, Subscript::Ellipsis)).count();
    ensure!(ellipses <= 1, Index, "indexing: the list has {ellipses} ellipses; it may have one");
    ensure!(
        indexed_count <= shape.len(),
        Index,
        "indexing: the list names {indexed_count} axes, more than shape {shape:?} has"
    );
    Ok((shape.len() - indexed_count, ellipses == 0))
}

fn resolve_index(index: isize, axis: usize, extent: usize) -> Result<usize> {
    wrap_index(index, extent)
        .ok_or_else(|| error!(Index, "indexing: index {index} is out of range for axis {axis}, of extent {extent}"))
}

/// The first index and the length of Python's `start:stop:step` on an axis of `extent`.
pub(super) fn resolve_range(
    start: Option<isize>,
    stop: Option<isize>,
    step: isize,
    extent: usize,
) -> Result<(usize, usize)> {
    ensure!(step != 0, Argument, "indexing: the step of a range cannot be 0");
    let extent = extent.as_isize();
    let (from, to) = if step > 0 { (0, extent) } else { (extent - 1, -1) };
    let clamp = |bound: isize| (if bound < 0 { bound + extent } else { bound }).clamp(from.min(to), from.max(to));
    let (start, stop) = (start.map_or(from, clamp), stop.map_or(to, clamp));
    Ok(match (stop - start) * step.signum() {
        ..=0 => (0, 0),
        distance => (start as usize, (distance as usize).div_ceil(step.unsigned_abs())),
    })
}

fn check_index_array(node: &NodeRef, indices: &NodeRef, extents: &[usize]) -> Result<()> {
    same_device("indexing", node.device(), indices.device())?;
    match indices.dtype() {
        DType::Bool => check_mask(indices, extents),
        dtype if is_integer(dtype) => Ok(()),
        dtype => Err(error!(Index, "indexing: an array of {dtype} is not an index; use integers or booleans")),
    }
}

/// As in NumPy, an empty axis of a mask matches any extent.
fn check_mask(mask: &NodeRef, extents: &[usize]) -> Result<()> {
    let fits =
        mask.shape().iter().zip(extents).all(|(&mask_extent, &extent)| mask_extent == extent || mask_extent == 0);
    ensure!(
        fits,
        Index,
        "indexing: a mask of shape {:?} must match the axes that it covers, {extents:?}",
        mask.shape()
    );
    Ok(())
}

/// NumPy keeps the axes of index arrays in place only if all index arrays and integers are adjacent in the list.
fn are_advanced_indices_adjacent(subscripts: &[Subscript]) -> bool {
    let is_advanced_index = |subscript: &&Subscript| matches!(subscript, Subscript::At(_) | Subscript::Array(_));
    !subscripts
        .iter()
        .skip_while(|item| !is_advanced_index(item))
        .skip_while(is_advanced_index)
        .any(|item| is_advanced_index(&item))
}

fn broadcast_index_shapes(index_arrays: &[NodeRef]) -> Result<Shape> {
    index_arrays.iter().try_fold(Shape::new(), |shape, next| {
        broadcast_shapes(&shape, next.shape()).ok_or_else(|| {
            error!(Index, "indexing: index arrays of shapes {shape:?} and {:?} must broadcast together", next.shape())
        })
    })
}
