//! Complex functions: sample arguments, and reference values from the textbook formulas.

use super::accuracy::{Case, Sample};
use super::column::{Format, make_all_pairs};
use super::precise::Precise;
use super::real::generate_argument;
use crate::prelude::*;

#[derive(Clone)]
struct Point(Precise, Precise);

impl Point {
    fn make_real(&self, value: f64) -> Self {
        Self(self.0.convert_with_same_precision(value), self.0.convert_with_same_precision(0.0))
    }

    fn add_point(&self, other: &Self) -> Self {
        Self(&self.0 + &other.0, &self.1 + &other.1)
    }

    fn add_real(&self, by: f64) -> Self {
        self.add_point(&self.make_real(by))
    }

    fn negate(&self) -> Self {
        Self(-&self.0, -&self.1)
    }

    fn multiply(&self, other: &Self) -> Self {
        Self(&self.0 * &other.0 - &(&self.1 * &other.1), &self.0 * &other.1 + &(&self.1 * &other.0))
    }

    fn divide_by_real(&self, divisor: &Precise) -> Self {
        Self(&self.0 / divisor, &self.1 / divisor)
    }

    fn divide(&self, other: &Self) -> Self {
        self.multiply(&Self(other.0.clone(), -&other.1)).divide_by_real(&(&other.0 * &other.0 + &(&other.1 * &other.1)))
    }

    fn abs(&self) -> Precise {
        self.0.hypot(&self.1)
    }

    fn multiply_by_i(&self) -> Self {
        Self(-&self.1, self.0.clone())
    }

    /// Returns `f(iz) / i`, which converts a hyperbolic function to the corresponding circular function.
    fn to_circular(&self, hyperbolic: fn(&Self) -> Self) -> Self {
        hyperbolic(&self.multiply_by_i()).multiply_by_i().negate()
    }

    fn sqrt(&self) -> Self {
        let larger = (self.abs() + &self.0.abs()).scaled(-1).sqrt();
        let smaller = (self.1.abs() / &larger).scaled(-1);
        let (re, im) = if self.0.is_negative() { (smaller, larger) } else { (larger, smaller) };
        Self(re, if self.1.is_negative() { -&im } else { im })
    }

    fn exp(&self) -> Self {
        let size = self.0.exp();
        Self(self.1.cos() * &size, self.1.sin() * &size)
    }

    fn ln(&self) -> Self {
        Self(self.abs().ln(), self.1.atan2(&self.0))
    }

    fn sinh(&self) -> Self {
        Self(self.0.sinh() * &self.1.cos(), self.0.cosh() * &self.1.sin())
    }

    fn cosh(&self) -> Self {
        Self(self.0.cosh() * &self.1.cos(), self.0.sinh() * &self.1.sin())
    }

    fn tanh(&self) -> Self {
        self.sinh().divide(&self.cosh())
    }

    fn asinh(&self) -> Self {
        if self.0.is_negative() {
            return self.negate().asinh().negate();
        }
        self.multiply(self).add_real(1.0).sqrt().add_point(self).ln()
    }

    fn acosh(&self) -> Self {
        self.add_real(1.0).sqrt().multiply(&self.add_real(-1.0).sqrt()).add_point(self).ln()
    }

    fn acos(&self) -> Self {
        let Self(re, im) = self.acosh();
        Self(im.abs(), if self.1.is_negative() { re } else { -&re })
    }

    fn atanh(&self) -> Self {
        self.add_real(1.0).ln().add_point(&self.negate().add_real(1.0).ln().negate()).multiply(&self.make_real(0.5))
    }
}

type Reference = (Op, fn(&Point, &Point) -> Point);

const FUNCTIONS: &[Reference] = &[
    (Op::Divide, Point::divide),
    (Op::Reciprocal, |z, _| z.make_real(1.0).divide(z)),
    (Op::Abs, |z, _| Point(z.abs(), z.0.convert_with_same_precision(0.0))),
    (Op::Sign, |z, _| z.divide_by_real(&z.abs())),
    (Op::Sqrt, |z, _| z.sqrt()),
    (Op::Pow, |z, w| z.ln().multiply(w).exp()),
    (Op::Exp, |z, _| z.exp()),
    (Op::Expm1, |z, _| z.exp().add_real(-1.0)),
    (Op::Log, |z, _| z.ln()),
    (Op::Log1p, |z, _| z.add_real(1.0).ln()),
    (Op::Log2, |z, _| z.ln().divide_by_real(&z.0.convert_with_same_precision(2.0).ln())),
    (Op::Log10, |z, _| z.ln().divide_by_real(&z.0.convert_with_same_precision(10.0).ln())),
    (Op::Sin, |z, _| z.to_circular(Point::sinh)),
    (Op::Cos, |z, _| z.multiply_by_i().cosh()),
    (Op::Tan, |z, _| z.to_circular(Point::tanh)),
    (Op::Asin, |z, _| z.to_circular(Point::asinh)),
    (Op::Acos, |z, _| z.acos()),
    (Op::Atan, |z, _| z.to_circular(Point::atanh)),
    (Op::Sinh, |z, _| z.sinh()),
    (Op::Cosh, |z, _| z.cosh()),
    (Op::Tanh, |z, _| z.tanh()),
    (Op::Asinh, |z, _| z.asinh()),
    (Op::Acosh, |z, _| z.acosh()),
    (Op::Atanh, |z, _| z.atanh()),
];

pub fn list_operations() -> Vec<Op> {
    FUNCTIONS.iter().map(|function| function.0).collect()
}

/// Converts `z`, with enough bits that adding 1 loses none. A zero part gets a tiny offset with the zero's sign, which
/// selects the side of a branch cut.
fn make_point(z: Complex64) -> Point {
    let size = z.re.abs().max(z.im.abs());
    let bits = 128 + libm::ilogb(size).min(0).unsigned_abs() as usize;
    let part = |part: f64| match part == 0.0 {
        true => Precise::new(size.min(1.0).copysign(part), bits).scaled(-200),
        false => Precise::new(part, bits),
    };
    Point(part(z.re), part(z.im))
}

fn make_case(format: Format, &(op, reference): &Reference, z: Complex64, w: Complex64) -> Option<Case> {
    let log_size = z.ln().norm().min(800.0);
    let is_beyond_reference = match op {
        Op::Exp | Op::Expm1 | Op::Sinh | Op::Cosh | Op::Tanh => z.re.abs() > 1e4,
        Op::Sin | Op::Cos | Op::Tan => z.im.abs() > 1e4,
        Op::Pow => w.norm() * (1.0 + log_size) > 1e3,
        _ => false,
    };
    if is_beyond_reference {
        return None;
    }
    let Point(re, im) = reference(&make_point(z), &make_point(w));
    let parts = [re.to_reference_value(), im.to_reference_value()];
    let size = parts[0].nearest.hypot(parts[1].nearest);
    // A power magnifies the rounding of `w log(z)`.
    let condition = if op == Op::Pow { 1.0 + w.norm() * (1.0 + log_size) } else { 1.0 };
    (size <= format.max).then(|| Case { parts, unit: format.ulp(size) * condition })
}

pub fn generate_sample(dtype: DType, random: &mut Random, with_special_values: bool) -> Sample {
    let format = Format::from_dtype(dtype);
    let mut points = Vec::new();
    if with_special_values {
        // Both sides of every branch cut, and the ends of the range.
        let (re, im) = make_all_pairs(&[0.0, -0.0, 0.5, -2.0, 3.0, 0.7 * format.max, -4.0 * format.min_normal]);
        points.extend(re.into_iter().zip(im).filter(|&point| point != (0.0, 0.0)));
        points.extend([(1.0, 1e-30), (-1e-30, -1.0), (-1.0, format.epsilon), (1e-5, 2.0 * std::f64::consts::PI)]);
    }
    while points.len() < 200 {
        let (x, y) = (generate_argument(random, format), generate_argument(random, format));
        let angle = 7.0 * random.f64();
        points.push(if random.bool() { (x, y) } else { (x * angle.cos(), x * angle.sin()) });
    }
    let z: Vec<_> = points.into_iter().map(|(re, im)| Complex64::new(format.round(re), format.round(im))).collect();
    let second = |_| match random.u32(..4) {
        0 => Complex64::from(f64::from(random.i32(1..9)) * if random.bool() { 1.0 } else { -1.0 }),
        _ => z[random.usize(..z.len())],
    };
    let w: Vec<_> = (0..z.len()).map(second).collect();
    let cases = |function: &Reference| {
        (function.0, z.iter().zip(&w).map(|(&z, &w)| make_case(format, function, z, w)).collect())
    };
    let functions = FUNCTIONS.iter().map(cases).collect();
    Sample { operands: [z, w].map(|column| column.into_iter().map(Scalar::Complex).collect()), functions }
}
