//! Linear algebra on the components of vectors, and of matrices by columns.

use naga::{BinaryOperator, Scalar};

use super::{Writer, zip_components};
use crate::dialect::Syntax;
use crate::scalar;

/// Arithmetic in one computed type.
#[derive(Clone, Copy)]
pub struct LinearAlgebra {
    syntax: &'static Syntax,
    scalar: Scalar,
}

impl Writer<'_, '_> {
    pub(super) fn create_algebra(&self, scalar: Scalar) -> LinearAlgebra {
        LinearAlgebra { syntax: self.program.syntax, scalar }
    }
}

impl LinearAlgebra {
    fn apply(self, op: BinaryOperator, a: &str, b: &str) -> String {
        scalar::format_binary(self.syntax, op, self.scalar, a, b)
    }

    pub fn format_dot(self, a: &[String], b: &[String]) -> String {
        let products = a.iter().zip(b).map(|(a, b)| self.apply(BinaryOperator::Multiply, a, b));
        products.reduce(|sum, product| self.apply(BinaryOperator::Add, &sum, &product)).unwrap_or_default()
    }

    pub fn format_length(self, x: &[String]) -> String {
        match x {
            [x] => scalar::format_library_call(self.syntax, "fabs", self.scalar, &[x]),
            _ => scalar::format_library_call(self.syntax, "sqrt", self.scalar, &[&self.format_dot(x, x)]),
        }
    }

    pub fn format_difference(self, a: &[String], b: &[String]) -> Vec<String> {
        zip_components(&[a.to_vec(), b.to_vec()], |x| self.apply(BinaryOperator::Subtract, x[0], x[1]))
    }

    /// The product of the matrix `left`, with `rows` rows, and a conformable matrix `right`. Either may be a vector.
    pub fn format_product(self, left: &[String], rows: usize, right: &[String]) -> Vec<String> {
        let by_rows = transpose(left, rows);
        let inner_size = left.len() / rows;
        right
            .chunks(inner_size)
            .flat_map(|column| by_rows.chunks(inner_size).map(|row| self.format_dot(row, column)))
            .collect()
    }
}

pub fn format_cross(a: &[String], b: &[String]) -> Vec<String> {
    [(1, 2), (2, 0), (0, 1)].map(|(i, j)| format!("({} * {} - {} * {})", a[i], b[j], a[j], b[i])).into()
}

pub fn transpose(matrix: &[String], rows: usize) -> Vec<String> {
    (0..rows).flat_map(|row| matrix.iter().skip(row).step_by(rows).cloned()).collect()
}

/// Expands along the first column.
pub fn format_determinant(matrix: &[String]) -> String {
    let size = matrix.len().isqrt();
    if size == 1 {
        return matrix[0].clone();
    }
    let term = |row: usize| {
        let minor: Vec<_> = (size..size * size).filter(|i| i % size != row).map(|i| matrix[i].clone()).collect();
        let sign = if row == 0 { "" } else { [" + ", " - "][row % 2] };
        format!("{sign}{} * {}", matrix[row], format_determinant(&minor))
    };
    format!("({})", (0..size).map(term).collect::<String>())
}
