//! Sparse matrices.

use super::{Sample, check_result};
use crate::prelude::*;

pub fn checks(group: &mut Group) {
    for dtype in [DType::F32, DType::F64, DType::Complex32, DType::I16] {
        group.add_as(format!("csr_uneven_rows_{dtype}"), move |cx| check_uneven_rows(cx, dtype)).needs(dtype);
    }
    group.add(csr_rows_may_have_any_length);
    group.add(csr_from_triplets_sums_duplicates);
    group.add(csr_products_are_deterministic);
    group.add(csr_rejects_invalid_indices);
}

/// Checks `matvec` with a matrix whose rows have `lengths` entries.
fn check_matvec(cx: &Context, dtype: DType, lengths: &[u32]) -> Outcome {
    const WIDTH: usize = 97;
    let ends = lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length) + length));
    let offsets: Vec<u32> = [0].into_iter().chain(ends).collect();
    let entries = offsets[lengths.len()] as usize;
    let columns: Vec<i32> = cx.random().integers(entries, 0..WIDTH as i64);
    let (values, vector) = (Sample::new(cx, dtype, &[entries])?, Sample::new(cx, dtype, &[WIDTH])?);
    let indices = (Array::from_slice(&cx.device, &offsets)?, Array::from_slice(&cx.device, &columns)?);
    let matrix = DynCsrMatrix::new([lengths.len(), WIDTH], indices.0.as_dyn(), indices.1.as_dyn(), &values.array)?;

    let term = |entry: u32| values.elements[entry as usize] * vector.elements[columns[entry as usize] as usize];
    let expected: Vec<Complex64> = offsets.windows(2).map(|row| (row[0]..row[1]).map(term).sum()).collect();
    check_result(
        cx,
        &format!("{matrix:?} times a vector"),
        &matrix.matvec(&vector.array)?,
        dtype,
        &[lengths.len()],
        &expected,
    )
}

fn check_uneven_rows(cx: &Context, dtype: DType) -> Outcome {
    let mut lengths: Vec<u32> = cx.random().integers(3000, 0..4);
    (lengths[0], lengths[1234], lengths[2998], lengths[2999]) = (0, 70_000, 300, 0);
    check_matvec(cx, dtype, &lengths)
}

fn csr_rows_may_have_any_length(cx: &Context) -> Outcome {
    let lengths = [vec![], vec![0; 3], vec![5; 131], vec![19; 131], vec![64; 9], vec![65; 9], vec![2049; 5]];
    lengths.iter().try_for_each(|lengths| check_matvec(cx, DType::F32, lengths))
}

fn csr_from_triplets_sums_duplicates(cx: &Context) -> Outcome {
    let triplets = [(2, 1, 4.0f32), (0, 1, 1.0), (2, 0, 0.5), (0, 1, 2.0)];
    let matrix = CsrMatrix::from_triplets(&cx.device, [4, 3], triplets)?;
    let vector = Array::from_slice(&cx.device, &[2.0, 10.0, f32::NAN])?;
    cx.equal("the product", matrix.matvec(&vector), [30.0, 0.0, 41.0, 0.0])?;
    cx.panics(|| matrix.matvec(&vector.slice(s![1..])), &["matvec", "[4, 3]", "[2]"])?;
    cx.refuses(CsrMatrix::from_triplets(&cx.device, [2, 3], triplets), ErrorKind::Index, &["[2, 1]", "[2, 3]"])
}

fn csr_products_are_deterministic(cx: &Context) -> Outcome {
    let values: Vec<f32> = cx.random().reals(50_000, 0.0..1.0);
    let triplets = values.iter().enumerate().map(|(entry, &value)| (entry % 2, entry % 5, value));
    let (matrix, ones) = (CsrMatrix::from_triplets(&cx.device, [2, 5], triplets)?, Array::ones(&cx.device, 5)?);
    let expected = [0, 1].map(|row| values.iter().skip(row).step_by(2).map(|&value| f64::from(value)).sum::<f64>());
    cx.close("long sums", matrix.matvec(&ones), expected, 1e-6, 0.0)?;
    cx.equal("the same product again", matrix.matvec(&ones), matrix.matvec(&ones).to_vec()?)
}

fn csr_rejects_invalid_indices(cx: &Context) -> Outcome {
    let values = Array::<f32>::ones(&cx.device, 2)?;
    let new = |offsets: &[i32], columns: &[i32]| {
        CsrMatrix::new(
            [2, 3],
            &Array::from_slice(&cx.device, offsets)?,
            &Array::from_slice(&cx.device, columns)?,
            &values,
        )
    };
    cx.refuses(new(&[0, 2], &[0, 0]), ErrorKind::Shape, &["row offsets", "[3]", "[2]"])?;
    cx.refuses(new(&[1, 1, 2], &[0, 0]), ErrorKind::Argument, &["row offset 0"])?;
    cx.refuses(new(&[0, -1, 2], &[0, 0]), ErrorKind::Argument, &["row offset 1"])?;
    cx.refuses(new(&[0, 1, 1], &[0, 0]), ErrorKind::Argument, &["row offset 2", "0 to 2"])?;
    cx.refuses(new(&[0, 1, 2], &[0, 3]), ErrorKind::Index, &["column", "below 3"])?;
    cx.refuses(new(&[0, 1, 2], &[-1, 0]), ErrorKind::Index, &["column"])
}
