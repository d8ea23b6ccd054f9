//! Products of batches of matrices: in the device's library where it has one, and else in the tiled kernel.

use std::sync::{Arc, LazyLock};

use smallvec::SmallVec;
use triga_core::{DType, Kind, LibraryOp, Matmul, MatrixLayout, Result};

use super::tiled::TiledMatmul;
use crate::ir::dtype::round_to_constant;
use crate::ir::{Custom, NodeRef, Op, Primitive, Shape, StepBuffer, StepBuffers, StepBuilder, TensorType};
use crate::runtime::merged_stride;
use crate::schedule::TuningProfile;

/// An array as a batch of matrices: its first axes are the batch, the next the rows, and the rest the columns.
pub struct MatrixBatch {
    pub node: NodeRef,
    pub batch_axes: usize,
    pub row_axes: usize,
}

/// An input of a product, and the layout of its matrices. Their rows or their columns are contiguous.
type MatrixInput = (NodeRef, MatrixLayout);

impl MatrixBatch {
    fn split_axes<'a, T>(&self, by_axis: &'a [T]) -> [&'a [T]; 3] {
        let (batch, matrix) = by_axis.split_at(self.batch_axes);
        [batch, &matrix[..self.row_axes], &matrix[self.row_axes..]]
    }

    fn extents(&self) -> [usize; 3] {
        self.split_axes(self.node.shape()).map(|extents| extents.iter().product())
    }

    /// Reads a view in place if its rows or columns are contiguous. Packs anything else, without transposing it.
    #[track_caller]
    fn to_input(&self) -> MatrixInput {
        let (view, shape) = (self.node.resolve_strided(), self.node.shape());
        let (extents, strides) = (self.split_axes(shape), self.split_axes(&view.strides));
        let merged = [0, 1, 2].map(|group| u64::try_from(merged_stride(extents[group], strides[group])?).ok());
        if let [Some(batch), Some(row), Some(column)] = merged
            && (row == 1 || column == 1)
            && view.should_read_in_place(self.node.len())
        {
            return (view.source, MatrixLayout { offset: view.offset as u64, strides: [batch, row, column] });
        }

        let min_stride =
            |group: usize| strides[group].iter().map(|stride| stride.abs()).filter(|&stride| stride > 0).min();
        if min_stride(1).zip(min_stride(2)).is_none_or(|(row, column)| row >= column) {
            return (self.node.clone(), make_packed_layout(self.extents()));
        }
        let (axes, [batches, rows, columns]) = (Shape::from_iter(0..shape.len()), self.extents());
        let [batch_axes, row_axes, column_axes] = self.split_axes(&axes);
        let mut layout = make_packed_layout([batches, columns, rows]);
        layout.strides.swap(1, 2);
        (self.node.permute_axes(&[batch_axes, column_axes, row_axes].concat()), layout)
    }
}

fn make_packed_layout([_, rows, columns]: [usize; 3]) -> MatrixLayout {
    MatrixLayout { offset: 0, strides: [rows * columns, columns, 1].map(|stride| stride as u64) }
}

/// The products of matrices of one type, none of them empty, in `shape`.
#[track_caller]
pub fn multiply(left: MatrixBatch, right: MatrixBatch, shape: &[usize]) -> Result<NodeRef> {
    let (dtype, device) = (left.node.dtype(), left.node.device());
    let len = NodeRef::validate_shape_and_dtype(device, dtype, shape)?;
    if dtype != dtype.accumulator() {
        let left = MatrixBatch { node: left.node.cast(dtype.accumulator()), ..left };
        let right = MatrixBatch { node: right.node.cast(dtype.accumulator()), ..right };
        return Ok(multiply(left, right, shape)?.cast(dtype));
    }

    let ([batches, rows, inner], [.., columns]) = (left.extents().map(|n| n as u64), right.extents().map(|n| n as u64));
    let describe = |[left, right]: [MatrixInput; 2]| {
        (Matmul { dtype, batches, rows, inner, columns, left: left.1, right: right.1 }, [left.0, right.0])
    };
    let (mut matmul, mut inputs) = describe([left.to_input(), right.to_input()]);
    let max_terms = TuningProfile::new(device.capabilities()).primitives.max_terms_without_library;
    if dtype.kind() >= Kind::Real
        && (len as u64).saturating_mul(inner) > max_terms
        && device.queue().supports_library_op(&LibraryOp::Matmul(matmul)).is_some()
    {
        return Ok(
            NodeRef::apply_primitive(device, LibraryMatmul { matmul, shape: shape.into() }, &inputs).swap_remove(0)
        );
    }

    if dtype.kind() == Kind::Complex {
        (matmul, inputs) = describe(to_real_inputs(&left, &right)?);
        (matmul.dtype, matmul.inner, matmul.columns) = (dtype.real(), 2 * inner, 2 * columns);
    }
    let tiled = TiledMatmul::new(matmul, (dtype, shape.into()), device.capabilities())?;
    let is_split = tiled.split_count > 1;
    let products = NodeRef::apply_primitive(device, tiled, &inputs).swap_remove(0);
    Ok(if is_split { products.reduce(Op::Add, round_to_constant(dtype, 0.0), &[0]).reshape(shape) } else { products })
}

/// Real matrices whose product is the complex one. A row of `left` alternates real and imaginary parts, so each row of
/// `right` is followed by `i` times itself.
#[track_caller]
fn to_real_inputs(left: &MatrixBatch, right: &MatrixBatch) -> Result<[MatrixInput; 2]> {
    static TIMES_I: LazyLock<[Arc<Custom>; 2]> = LazyLock::new(|| {
        let times_i = |dtype| Custom::new("times_i", &[("z", dtype)], dtype, "return vec2(-z.y, z.x);");
        [DType::Complex32, DType::Complex64].map(times_i)
    });
    let ([batches, rows, inner], [.., columns], dtype) = (left.extents(), right.extents(), right.node.dtype());
    let right_rows = right.node.reshape(&[batches * inner, 1, columns]);
    let rotated = NodeRef::map(&TIMES_I[usize::from(dtype == DType::Complex64)], dtype, [(&right_rows).into()])?;
    Ok([
        (left.node.clone(), make_packed_layout([batches, rows, 2 * inner])),
        (NodeRef::concat(&[right_rows, rotated], 1)?, make_packed_layout([batches, 2 * inner, 2 * columns])),
    ])
}

struct LibraryMatmul {
    matmul: Matmul,
    shape: Shape,
}

// SAFETY: `multiply` checks that the device supports the call, and derives the layouts from views of the inputs.
unsafe impl Primitive for LibraryMatmul {
    fn name(&self) -> &'static str {
        "matmul"
    }

    fn infer_outputs(&self, _: &[NodeRef]) -> SmallVec<TensorType, 2> {
        [(self.matmul.dtype, self.shape.clone())].into()
    }

    fn lower(&self, steps: &mut dyn StepBuilder, inputs: &[StepBuffer]) -> Result<StepBuffers> {
        let Matmul { dtype, batches, rows, columns, .. } = self.matmul;
        let output = steps.allocate(batches * rows * columns * dtype.size() as u64)?;
        steps.call_library(&LibraryOp::Matmul(self.matmul), &[&inputs[0], &inputs[1], &output])?;
        Ok([output].into())
    }
}
