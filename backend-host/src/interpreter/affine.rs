//! Integers that are affine in the lane index, as most subscripts are.
//!
//! Affine arithmetic costs the same for any number of lanes, a comparison of affine values is usually uniform, and an
//! access with an affine index is a copy.

use crate::ops::{Opcode, Type};

/// The lanes of a batch, as rows of equal length.
#[derive(Clone, Copy, Default)]
pub struct Rows {
    pub length: usize,
    pub count: usize,
}

impl Rows {
    #[inline]
    pub fn lanes(self) -> usize {
        self.length * self.count
    }

    /// The row that a lane is in, and its column.
    #[inline]
    pub fn locate_lane(self, lane: usize) -> (usize, usize) {
        if lane < self.length { (0, lane) } else { div_rem(lane, self.length) }
    }
}

/// The quotient and the remainder of lane numbers, which fit the faster 32-bit division.
#[inline]
pub fn div_rem(lane: usize, divisor: usize) -> (usize, usize) {
    ((lane as u32 / divisor as u32) as usize, (lane as u32 % divisor as u32) as usize)
}

/// `base + step * column + row_step * row`, wrapping at 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Affine {
    pub base: u32,
    pub step: u32,
    pub row_step: u32,
}

/// An [`Affine`] that does not wrap.
#[derive(Clone, Copy)]
struct WideAffine {
    base: i64,
    step: i64,
    row_step: i64,
}

impl WideAffine {
    #[inline]
    fn get_range(self, rows: Rows) -> (i64, i64) {
        let (column_extent, row_extent) =
            (self.step * (rows.length as i64 - 1), self.row_step * (rows.count as i64 - 1));
        (self.base + column_extent.min(0) + row_extent.min(0), self.base + column_extent.max(0) + row_extent.max(0))
    }
}

impl Affine {
    #[inline]
    pub fn constant(base: u32) -> Self {
        Self { base, step: 0, row_step: 0 }
    }

    #[inline]
    pub fn as_constant(self) -> Option<u32> {
        (self.step == 0 && self.row_step == 0).then_some(self.base)
    }

    #[inline]
    pub fn evaluate_at(self, (row, column): (usize, usize)) -> u32 {
        self.base
            .wrapping_add(self.step.wrapping_mul(column as u32))
            .wrapping_add(self.row_step.wrapping_mul(row as u32))
    }

    /// Whether the value is affine in the flat lane index, with no discontinuity between rows.
    #[inline]
    pub fn is_linear(self, rows: Rows) -> bool {
        rows.count == 1 || self.row_step == self.step.wrapping_mul(rows.length as u32)
    }

    #[inline]
    fn zip(self, other: Self, f: impl Fn(u32, u32) -> u32) -> Self {
        Self {
            base: f(self.base, other.base),
            step: f(self.step, other.step),
            row_step: f(self.row_step, other.row_step),
        }
    }

    #[inline]
    fn scale(self, factor: u32) -> Self {
        self.zip(self, |a, _| a.wrapping_mul(factor))
    }

    #[inline]
    fn widen(self, ty: Type, rows: Rows) -> Option<WideAffine> {
        let (base, type_min) =
            if ty == Type::I32 { ((self.base as i32).into(), i32::MIN) } else { (self.base.into(), 0) };
        let wide = WideAffine { base, step: (self.step as i32).into(), row_step: (self.row_step as i32).into() };
        let (low, high) = wide.get_range(rows);
        (low >= type_min.into() && high - i64::from(type_min) <= u32::MAX.into()).then_some(wide)
    }

    /// The minimum and the maximum of `self - other`.
    #[inline]
    fn get_difference_range(self, other: Self, ty: Type, rows: Rows) -> Option<(i64, i64)> {
        let (a, b) = (self.widen(ty, rows)?, other.widen(ty, rows)?);
        Some(
            WideAffine { base: a.base - b.base, step: a.step - b.step, row_step: a.row_step - b.row_step }
                .get_range(rows),
        )
    }

    #[inline]
    fn divide_by_constant(self, divisor: u32, ty: Type, rows: Rows) -> Option<Self> {
        let wide = self.widen(ty, rows)?;
        let (low, high) = wide.get_range(rows);
        let divisor = i32::try_from(divisor).ok().filter(|&divisor| divisor > 0 && low >= 0).map(i64::from)?;
        let base = wide.base / divisor;
        let same_quotient = |(low, high)| base * divisor <= low && high < (base + 1) * divisor;
        if same_quotient((low, high)) {
            return Some(Self::constant(base as u32));
        }
        let step = match () {
            _ if rows.count > 1 && wide.row_step % divisor != 0 => return None,
            _ if same_quotient(wide.get_range(Rows { count: 1, ..rows })) => 0,
            _ if wide.step % divisor == 0 => wide.step / divisor,
            _ => return None,
        };
        Some(Self { base: base as u32, step: step as u32, row_step: (wide.row_step / divisor) as u32 })
    }

    #[inline]
    fn reduce_modulo(self, divisor: u32, ty: Type, rows: Rows) -> Option<Self> {
        Some(self.zip(self.divide_by_constant(divisor, ty, rows)?.scale(divisor), u32::wrapping_sub))
    }

    /// Computes `(self * factor) >> shift`, which is monotonic and so constant over any range with equal values at both
    /// ends.
    fn multiply_shift(self, factor: u32, shift: u32, rows: Rows) -> Option<Self> {
        let wide = self.widen(Type::U32, rows)?;
        let scaled = |value: i64| (value as u64 * u64::from(factor)).wrapping_shr(shift);
        let get_constant_value = |(low, high)| (scaled(low) == scaled(high)).then(|| scaled(low) as u32);
        get_constant_value(wide.get_range(rows)).map(Self::constant).or_else(|| {
            let (low, high) = wide.get_range(Rows { count: 1, ..rows });
            let get_row_value =
                |row: usize| get_constant_value((low + row as i64 * wide.row_step, high + row as i64 * wide.row_step));
            // With a single row, the first test has failed already.
            let base = get_row_value(0)?;
            let result = Self { base, step: 0, row_step: get_row_value(1)?.wrapping_sub(base) };
            (2..rows.count).all(|row| get_row_value(row) == Some(result.evaluate_at((row, 0)))).then_some(result)
        })
    }

    /// The result of an operation on 32-bit integers, if it is affine too.
    #[inline(always)]
    pub fn apply(code: Opcode, ty: Type, [a, b, c]: [Self; 3], rows: Rows) -> Option<Self> {
        let to_constant = |holds: bool, fails: bool| (holds || fails).then(|| Self::constant(holds.into()));
        match code {
            Opcode::Add => Some(a.zip(b, u32::wrapping_add)),
            Opcode::Subtract => Some(a.zip(b, u32::wrapping_sub)),
            Opcode::Multiply => b.as_constant().map(|b| a.scale(b)).or_else(|| Some(b.scale(a.as_constant()?))),
            Opcode::ShiftLeft => Some(a.scale(1u32.wrapping_shl(b.as_constant()?))),
            Opcode::ShiftRight => a.divide_by_constant(1u32.wrapping_shl(b.as_constant()?), ty, rows),
            Opcode::Divide => a.divide_by_constant(b.as_constant()?, ty, rows),
            Opcode::MultiplyShift => a.multiply_shift(b.as_constant()?, c.as_constant()?, rows),
            Opcode::Remainder => a.reduce_modulo(b.as_constant()?, ty, rows),
            Opcode::And => {
                a.reduce_modulo(Some(b.as_constant()?.wrapping_add(1)).filter(|d| d.is_power_of_two())?, ty, rows)
            }
            Opcode::Less | Opcode::LessEqual | Opcode::Equal | Opcode::NotEqual | Opcode::Min | Opcode::Max => {
                let (low, high) = a.get_difference_range(b, ty, rows)?;
                let (never_equal, always_equal) = (low > 0 || high < 0, low == 0 && high == 0);
                match code {
                    Opcode::Less => to_constant(high < 0, low >= 0),
                    Opcode::LessEqual => to_constant(high <= 0, low > 0),
                    Opcode::Equal => to_constant(always_equal, never_equal),
                    Opcode::NotEqual => to_constant(never_equal, always_equal),
                    _ => (high <= 0 || low >= 0).then_some(if (high <= 0) == (code == Opcode::Min) { a } else { b }),
                }
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::Op;

    #[test]
    fn affine_results_match_the_scalar_operation() {
        use Opcode::*;
        let codes =
            [Add, Subtract, Multiply, ShiftLeft, ShiftRight, Divide, Remainder, And, Less, LessEqual, Equal, NotEqual];
        let bases = [0, 1, 3, 4, 8, 31, i32::MAX as u32 - 2, 1 << 31, u32::MAX - 4, u32::MAX];
        let slopes = [(0, 0), (1, 0), (1, 4), (0, 1), (4, 8), (u32::MAX, 4), (1 << 31, 1)];
        let values = slopes.map(|(step, row_step)| bases.map(|base| Affine { base, step, row_step })).concat();
        let mut affine_result_count = 0;
        for rows in [Rows { length: 4, count: 1 }, Rows { length: 4, count: 3 }] {
            for code in codes.into_iter().chain([Min, Max, MultiplyShift]) {
                for op in [Type::I32, Type::U32].map(|ty| Op::find(code, ty).unwrap()) {
                    for (&a, &b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
                        let Some(result) = Affine::apply(code, op.ty, [a, b, Affine::constant(2)], rows) else {
                            continue;
                        };
                        affine_result_count += 1;
                        for position in (0..rows.lanes()).map(|lane| rows.locate_lane(lane)) {
                            let expected =
                                (op.scalar)(a.evaluate_at(position).into(), b.evaluate_at(position).into(), 2);
                            assert_eq!(
                                u64::from(result.evaluate_at(position)),
                                expected,
                                "{code:?} {:?} {a:?} {b:?}",
                                op.ty
                            );
                        }
                    }
                }
            }
        }
        assert!(affine_result_count > 100_000, "{affine_result_count}");
    }
}
