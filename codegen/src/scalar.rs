//! Scalar types, literals and operators, as C text.
//!
//! Operands are atoms: names, members, calls, or anything in parentheses. So are the results.

use naga::{BinaryOperator, Literal, Scalar, ScalarKind, UnaryOperator};

use crate::dialect::Syntax;

const NAMES: [(&str, Scalar); 10] = [
    ("f32", Scalar::F32),
    ("u32", Scalar::U32),
    ("i32", Scalar::I32),
    ("bool", Scalar::BOOL),
    ("f64", Scalar::F64),
    ("u64", Scalar::U64),
    ("i64", Scalar::I64),
    ("f16", Scalar::F16),
    ("u16", Scalar::U16),
    ("i16", Scalar::I16),
];

/// The type's name, which is the same in WGSL and in the C that is written.
pub fn get_name(scalar: Scalar) -> &'static str {
    // Validation leaves no abstract types.
    NAMES.iter().find(|&&(_, candidate)| candidate == scalar).map_or("void", |&(name, _)| name)
}

pub fn from_name(name: &str) -> Option<Scalar> {
    NAMES.iter().find(|&&(candidate, _)| candidate == name).map(|&(_, scalar)| scalar)
}

/// The unsigned type of the same width.
pub fn to_unsigned(scalar: Scalar) -> Scalar {
    Scalar { kind: ScalarKind::Uint, ..scalar }
}

/// The unsigned type in which arithmetic on `scalar` wraps. C would promote a narrower one to `int`.
pub fn get_wrapping_type(scalar: Scalar) -> Scalar {
    Scalar { kind: ScalarKind::Uint, width: scalar.width.max(4) }
}

/// The type that values of `scalar` are computed in.
pub fn get_compute_type(scalar: Scalar) -> Scalar {
    if scalar == Scalar::F16 { Scalar::F32 } else { scalar }
}

/// A stored value, as its [`get_compute_type`] type.
pub fn widen(scalar: Scalar, x: String) -> String {
    if scalar == Scalar::F16 { format!("wgsl_widen({x})") } else { x }
}

/// The reverse of [`widen`].
pub fn narrow(scalar: Scalar, x: String) -> String {
    if scalar == Scalar::F16 { format!("wgsl_narrow_f32({x})") } else { x }
}

pub fn format_literal(literal: Literal) -> String {
    let text = match literal {
        Literal::Bool(x) => x.to_string(),
        Literal::U32(x) => format!("{x}u"),
        // C parses `i32::MIN` as the negation of a number that needs a wider type.
        Literal::I32(i32::MIN) => format!("{} - 1", i32::MIN + 1),
        Literal::I32(x) => x.to_string(),
        Literal::U16(x) => return format!("((u16){x})"),
        Literal::I16(x) => return format!("((i16){x})"),
        Literal::U64(x) => return format!("((u64){x}ul)"),
        Literal::I64(x) | Literal::AbstractInt(x) => return format!("((i64){:#x}ul)", x.cast_unsigned()),
        Literal::F16(x) => return format!("((f16){:#06x})", x.to_bits()),
        // Rust prints digits that round-trip, and validation leaves no infinity or NaN.
        Literal::F32(x) => format!("{x:?}f"),
        Literal::F64(x) | Literal::AbstractFloat(x) => format!("{x:?}"),
    };
    if text.starts_with('-') { format!("({text})") } else { text }
}

pub fn format_zero(scalar: Scalar) -> String {
    Literal::zero(scalar).map_or_else(|| "0".into(), format_literal)
}

pub fn format_cast(scalar: Scalar, x: &str) -> String {
    format!("(({}){x})", get_name(scalar))
}

/// A call of one of the [helpers](crate::helpers).
pub fn format_helper_call(stem: &str, scalar: Scalar, arguments: &[&str]) -> String {
    format!("wgsl_{stem}_{}({})", get_name(scalar), arguments.join(", "))
}

/// A call of a function of the C library.
pub fn format_library_call(syntax: &Syntax, function: &str, scalar: Scalar, arguments: &[&str]) -> String {
    format!("{function}{}({})", syntax.get_suffix(scalar), arguments.join(", "))
}

pub fn format_unary(op: UnaryOperator, scalar: Scalar, x: &str) -> String {
    match op {
        UnaryOperator::LogicalNot => format!("(!{x})"),
        UnaryOperator::Negate if scalar.kind == ScalarKind::Float => format!("(-{x})"),
        UnaryOperator::Negate => format_cast(scalar, &format!("(0 - {})", format_cast(get_wrapping_type(scalar), x))),
        UnaryOperator::BitwiseNot => format_cast(scalar, &format!("~{x}")),
    }
}

/// `a op b`, where `a` is of the computed type `scalar`.
pub fn format_binary(syntax: &Syntax, op: BinaryOperator, scalar: Scalar, a: &str, b: &str) -> String {
    use BinaryOperator::*;
    let symbol = get_operator_symbol(op);
    let format_infix = |a: &str, b: &str| format!("({a} {symbol} {b})");
    // Undoes C's promotion of narrow integers and `bool` to `int`.
    let undo_promotion = |x: String| if scalar.width < 4 { format_cast(scalar, &x) } else { x };
    let wrapping = |b: &str| match get_wrapping_type(scalar) {
        word if word == scalar => format_infix(a, b),
        word => format_cast(scalar, &format_infix(&format_cast(word, a), b)),
    };
    let shift = || format!("({b} & {}u)", 8 * scalar.width - 1);
    match op {
        Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual | LogicalAnd | LogicalOr => format_infix(a, b),
        Modulo if scalar.kind == ScalarKind::Float => format_library_call(syntax, "fmod", scalar, &[a, b]),
        _ if scalar.kind == ScalarKind::Float => format_infix(a, b),
        // C converts `b` to the unsigned type of `a`.
        Add | Subtract | Multiply => wrapping(b),
        Divide | Modulo => undo_promotion(format_infix(a, &format_helper_call("divisor", scalar, &[a, b]))),
        ShiftLeft => wrapping(&shift()),
        ShiftRight => undo_promotion(format_infix(a, &shift())),
        And | ExclusiveOr | InclusiveOr => undo_promotion(format_infix(a, b)),
    }
}

fn get_operator_symbol(op: BinaryOperator) -> &'static str {
    match op {
        BinaryOperator::Add => "+",
        BinaryOperator::Subtract => "-",
        BinaryOperator::Multiply => "*",
        BinaryOperator::Divide => "/",
        BinaryOperator::Modulo => "%",
        BinaryOperator::Equal => "==",
        BinaryOperator::NotEqual => "!=",
        BinaryOperator::Less => "<",
        BinaryOperator::LessEqual => "<=",
        BinaryOperator::Greater => ">",
        BinaryOperator::GreaterEqual => ">=",
        BinaryOperator::And => "&",
        BinaryOperator::ExclusiveOr => "^",
        BinaryOperator::InclusiveOr => "|",
        BinaryOperator::LogicalAnd => "&&",
        BinaryOperator::LogicalOr => "||",
        BinaryOperator::ShiftLeft => "<<",
        BinaryOperator::ShiftRight => ">>",
    }
}

/// Converts a stored value of one type to a stored value of another.
pub fn convert(from: Scalar, to: Scalar, x: String) -> String {
    if from == to {
        return x;
    }
    let x = widen(from, x);
    match (from.kind, to.kind) {
        (_, ScalarKind::Bool) => format!("((bool)({x} != 0))"),
        // Going through `f32` would round twice.
        _ if (from, to) == (Scalar::F64, Scalar::F16) => format_helper_call("narrow", from, &[&x]),
        (ScalarKind::Float, ScalarKind::Sint | ScalarKind::Uint) => {
            let (low, high) = naga::proc::min_max_float_representable_by(from, to);
            let [low, high] = [low, high].map(|bound| match bound {
                Literal::F16(bound) => format_literal(Literal::F32(bound.to_f32())),
                bound => format_literal(bound),
            });
            format_cast(to, &format_helper_call("clamp", get_compute_type(from), &[&x, &low, &high]))
        }
        _ => narrow(to, format_cast(get_compute_type(to), &x)),
    }
}

/// A stored value's bits, as the unsigned type of its width.
pub fn to_bits(scalar: Scalar, x: &str) -> String {
    match scalar {
        Scalar::F32 | Scalar::F64 => format_helper_call("to_bits", scalar, &[x]),
        _ => format_cast(to_unsigned(scalar), x),
    }
}

/// The stored value whose bits are the low bits of `x`.
pub fn from_bits(scalar: Scalar, x: &str) -> String {
    match scalar {
        Scalar::F32 | Scalar::F64 => format_helper_call("from_bits", scalar, &[x]),
        _ => format_cast(scalar, x),
    }
}
