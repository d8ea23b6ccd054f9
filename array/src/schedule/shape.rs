//! Shapes whose extents are plan parameters.

use std::iter::repeat_n;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::ir::{Operation, Size};

/// An array's extent along each axis.
pub type SymbolicShape = SmallVec<Size, 4>;

/// Maps equal extents to one expression, and makes 0 and 1 constants. One guard on each extent then replaces the guards
/// and the repeated arithmetic that would follow from it.
#[derive(Default)]
pub struct ExtentInterner {
    extents: FxHashSet<Size>,
}

impl ExtentInterner {
    pub fn intern_shape(&mut self, extents: impl Iterator<Item = Size>) -> SymbolicShape {
        extents.map(|extent| self.intern_extent(extent)).collect()
    }

    fn intern_extent(&mut self, extent: Size) -> Size {
        if let Some(&interned) = self.extents.get(&extent) {
            return interned;
        }
        let extent = if extent > 1 { extent } else { Size::constant(extent.specialize()) };
        self.extents.insert(extent);
        extent
    }
}

/// The shape that `operation` iterates over, or `None` if it does not follow from `input_shapes`, where a constant is
/// `None`.
pub fn infer_shape(operation: &Operation, input_shapes: &[Option<&SymbolicShape>]) -> Option<SymbolicShape> {
    let shapes: SmallVec<&SymbolicShape, 3> = input_shapes.iter().copied().flatten().collect();
    let mut shape = SymbolicShape::clone(shapes.first()?);
    match *operation {
        Operation::Indices | Operation::View(_) | Operation::Reshape => return None,
        Operation::Roll { .. } | Operation::Scan { .. } => {}
        Operation::Map(_) => shape = broadcast_shapes(&shapes),
        Operation::Concat { axis } => shape[axis] = shapes.iter().map(|shape| shape[axis]).sum(),
        Operation::Gather => {
            shape = broadcast_shapes(&shapes[1..]);
            shape.extend(shapes[0][shapes.len() - 1..].iter().copied());
        }
        Operation::Reduce { axes, .. } => {
            for axis in (0..shape.len()).filter(|axis| axes >> axis & 1 == 1) {
                shape[axis] = Size::ONE;
            }
        }
        Operation::Write(_) => shape = input_shapes[1]?.clone(),
        Operation::Primitive(_) | Operation::SecondaryOutput => unreachable!("a primitive is an input of a plan"),
    }
    Some(shape)
}

/// The shape that `shapes` broadcast to. They must be compatible.
fn broadcast_shapes(shapes: &[&SymbolicShape]) -> SymbolicShape {
    let rank = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);
    let mut result: SymbolicShape = repeat_n(Size::ONE, rank).collect();
    for shape in shapes {
        for (result_extent, &extent) in result.iter_mut().rev().zip(shape.iter().rev()) {
            // Interning has recorded the first comparison, and has made the other extents constants.
            if extent > 1 || extent == 0 {
                *result_extent = extent;
            }
        }
    }
    result
}
