//! Every operation on every integer type, at the edges of its range.

use super::probe::{self, Row};
use crate::prelude::*;

/// An integer type. Values are stored as `i128`, in which only a product can overflow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Integer {
    pub name: &'static str,
    bits: u32,
    signed: bool,
}

impl Integer {
    pub const I32: Self = Self { name: "i32", bits: 32, signed: true };
    pub const U32: Self = Self { name: "u32", bits: 32, signed: false };

    /// The value of this type with the same low bits.
    pub fn wrap(self, x: i128) -> i128 {
        let high = x << (128 - self.bits);
        if self.signed { high >> (128 - self.bits) } else { (high as u128 >> (128 - self.bits)) as i128 }
    }

    /// The low bits, as an unsigned number.
    fn to_unsigned_bits(self, x: i128) -> u64 {
        Self { signed: false, ..self }.wrap(x) as u64
    }

    /// Returns the type's edge-case values.
    pub fn edge_cases(self) -> Vec<i128> {
        let (bits, half) = (i128::from(self.bits), 1 << (self.bits - 1));
        [0, 1, -1, 2, 7, -7, bits - 1, bits, bits + 1, (1 << 32) + 2, half - 1, half, half + 1]
            .map(|x| self.wrap(x))
            .into()
    }

    fn get_safe_divisor(self, a: i128, b: i128) -> i128 {
        if b == 0 || self.wrap(a / b) != a / b { 1 } else { b }
    }

    fn mask_shift(self, b: i128) -> u32 {
        b as u32 % self.bits
    }

    /// Returns the offset and width of a bit field, clamped to the type's width.
    fn clamp_field(self, offset: i128, count: i128) -> (u32, u32) {
        let offset = (offset as u32).min(self.bits);
        (offset, (count as u32).min(self.bits - offset))
    }

    fn extract_bits(self, a: i128, offset: i128, count: i128) -> i128 {
        let (offset, bits) = self.clamp_field(offset, count);
        if bits == 0 { 0 } else { Self { bits, ..self }.wrap(a >> offset) }
    }

    fn insert_bits(self, a: i128, b: i128, offset: i128, count: i128) -> i128 {
        let (offset, count) = self.clamp_field(offset, count);
        let mask = ((1 << count) - 1) << offset;
        a & !mask | b.wrapping_shl(offset) & mask
    }
}

/// A WGSL template that mentions `$a`, `$b`, `$c` and `$d` at most once each and in that order, all of the result's
/// type `$T`; and a function that computes the result before wrapping.
pub type Operation = (&'static str, fn(Integer, [i128; 4]) -> i128);

pub const ARITHMETIC: &[Operation] = &[
    ("($a + $b)", |_, [a, b, ..]| a + b),
    ("($a - $b)", |_, [a, b, ..]| a - b),
    ("($a * $b)", |_, [a, b, ..]| a.wrapping_mul(b)),
    ("($a / $b)", |t, [a, b, ..]| a / t.get_safe_divisor(a, b)),
    ("($a % $b)", |t, [a, b, ..]| a % t.get_safe_divisor(a, b)),
    ("($a / $T(3))", |_, [a, ..]| a / 3),
    ("($a % $T(8))", |_, [a, ..]| a % 8),
    ("($a << u32($b))", |t, [a, b, ..]| a << t.mask_shift(b)),
    ("($a >> u32($b))", |t, [a, b, ..]| a >> t.mask_shift(b)),
    ("($a & $b)", |_, [a, b, ..]| a & b),
    ("($a | $b)", |_, [a, b, ..]| a | b),
    ("($a ^ $b)", |_, [a, b, ..]| a ^ b),
    ("(~$a)", |_, [a, ..]| !a),
    ("abs($a)", |_, [a, ..]| a.abs()),
    ("min($a, $b)", |_, [a, b, ..]| a.min(b)),
    ("max($a, $b)", |_, [a, b, ..]| a.max(b)),
    ("clamp($a, $b, $c)", |_, [a, b, c, _]| a.max(b).min(c)),
    ("select($a, $b, ($c < $d))", |_, [a, b, c, d]| if c < d { b } else { a }),
    ("$T($a + $T(1) > $b)", |t, [a, b, ..]| (t.wrap(a + 1) > b).into()),
    ("$T($a >= $b)", |_, [a, b, ..]| (a >= b).into()),
    ("$T($a == $b)", |_, [a, b, ..]| (a == b).into()),
    ("$T(bool($a))", |_, [a, ..]| (a != 0).into()),
    ("$T(i32($a))", |_, [a, ..]| (a as i32).into()),
    ("$T(u32($a))", |_, [a, ..]| (a as u32).into()),
    ("dot(vec2($a, $b), vec2($c, $d))", |_, [a, b, c, d]| a.wrapping_mul(c).wrapping_add(b.wrapping_mul(d))),
];

/// Any integer type can be an index, and the index is not truncated before the bounds check.
const INDEXING: Operation = ("$T(array(3, 5, 7)[$a])", |_, [a, ..]| if (0..3).contains(&a) { 3 + 2 * a } else { 0 });

pub const SIGNED: &[Operation] = &[("(-$a)", |_, [a, ..]| -a), ("sign($a)", |_, [a, ..]| a.signum())];

pub const BITS: &[Operation] = &[
    ("countOneBits($a)", |t, [a, ..]| t.to_unsigned_bits(a).count_ones().into()),
    ("countLeadingZeros($a)", |t, [a, ..]| (t.to_unsigned_bits(a).leading_zeros() + t.bits - 64).into()),
    ("countTrailingZeros($a)", |t, [a, ..]| a.trailing_zeros().min(t.bits).into()),
    ("firstLeadingBit($a)", |_, [a, ..]| a.max(!a).checked_ilog2().map_or(-1, i128::from)),
    ("firstTrailingBit($a)", |_, [a, ..]| if a == 0 { -1 } else { a.trailing_zeros().into() }),
    ("reverseBits($a)", |t, [a, ..]| (t.to_unsigned_bits(a).reverse_bits() >> (64 - t.bits)).into()),
    ("extractBits($a, u32($b), u32($c))", |t, [a, b, c, _]| t.extract_bits(a, b, c)),
    ("insertBits($a, $b, u32($c), u32($d))", |t, [a, b, c, d]| t.insert_bits(a, b, c, d)),
];

/// Returns the WGSL of `operation`, with `ty` and `generate_operands` substituted.
pub fn format_operation(operation: &str, ty: Integer, operands: &[&str]) -> String {
    let typed = operation.replace("$T", ty.name);
    ["$a", "$b", "$c", "$d"].iter().zip(operands).fold(typed, |text, (slot, operand)| text.replace(slot, operand))
}

pub fn checks(group: &mut Group) {
    for (name, bits) in [("i32", 32), ("u32", 32), ("i64", 64), ("u64", 64), ("i16", 16), ("u16", 16)] {
        let ty = Integer { name, bits, signed: name.starts_with('i') };
        let check = group.add_as(format!("operations_on_{name}"), move |cx| check_operations(cx, ty));
        match bits {
            16 => drop(check.needs(Need::INT16)),
            64 => drop(check.needs(Need::INT64)),
            _ => {}
        }
    }
}

fn check_operations(cx: &Context, ty: Integer) -> Outcome {
    let operations = [ARITHMETIC, if ty.signed { SIGNED } else { &[] }, BITS, &[INDEXING]].concat();
    let operands = generate_operands(cx, ty);
    let words = |x: &[i128; 4]| -> Row { std::array::from_fn(|i| (x[i / 2] >> (i % 2 * 32)) as u32) };
    let rows: Vec<Row> = operands.iter().map(words).collect();
    let outputs = probe::run_probe(cx, &generate_shader(ty, &operations), "operations", &rows, 2 * operations.len())?;

    let mut mismatches = Vec::new();
    for (position, (text, compute)) in operations.iter().enumerate() {
        mismatches.extend(operands.iter().zip(&outputs).find_map(|(&x, words)| {
            let actual = ty.wrap(i128::from(words[2 * position]) | i128::from(words[2 * position + 1]) << 32);
            let (expected, x) = (ty.wrap(compute(ty, x)), x.map(|x| x.to_string()));
            (actual != expected).then(|| {
                format!("{} gives {actual}, not {expected}", format_operation(text, ty, &x.each_ref().map(|x| &**x)))
            })
        }));
    }
    verify!(mismatches.is_empty(), "in {}:\n{}", ty.name, mismatches.join("\n"));
    Ok(())
}

/// Returns every pair of edge cases, then values of every magnitude.
fn generate_operands(cx: &Context, ty: Integer) -> Vec<[i128; 4]> {
    let (mut random, edges) = (cx.random(), ty.edge_cases());
    let mut generate_value = || match random.u8(..3) {
        0 => edges[random.usize(..edges.len())],
        1 => random.i128(0..ty.bits.into()),
        _ => ty.wrap(random.i128(..) >> random.u32(128 - ty.bits..128)),
    };
    let mut operands: Vec<_> =
        (0..1024).map(|_| [generate_value(), generate_value(), generate_value(), generate_value()]).collect();
    for (row, pair) in operands.iter_mut().zip(edges.iter().flat_map(|&a| edges.iter().map(move |&b| [a, b]))) {
        row[..2].copy_from_slice(&pair);
    }
    operands
}

fn generate_shader(ty: Integer, operations: &[Operation]) -> String {
    let accessors = match ty.bits {
        64 => {
            "fn load_operand(i: u32) -> $T { return $T(u64(row[2 * i]) | (u64(row[2 * i + 1]) << 32u)); }
               fn put_value(x: $T) { put(u32(x)); put(u32(x >> 32u)); }"
        }
        _ => {
            "fn load_operand(i: u32) -> $T { return $T(row[2 * i]); }
              fn put_value(x: $T) { put(u32(x)); put(0u); }"
        }
    };
    let directive = if ty.bits == 16 { "enable wgpu_int16;" } else { "" };
    let operands = ["load_operand(0u)", "load_operand(1u)", "load_operand(2u)", "load_operand(3u)"];
    let body: String =
        operations.iter().map(|(text, _)| format!("put_value({});\n", format_operation(text, ty, &operands))).collect();
    format!("{directive}\n{}\nfn probe_operations() {{\n{body}}}", format_operation(accessors, ty, &[]))
}
