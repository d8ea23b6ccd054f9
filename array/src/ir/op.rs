//! The operations as values, and their WGSL.

use std::fmt;

use triga_core::{DType, Kind};

use super::table::operations;

/// The flag of an operation whose result may overflow an 8- or 16-bit integer.
const WRAPS: u8 = 1;
/// The flag of an operation that costs many additions.
const COSTLY: u8 = 2;
/// The formula that calls the prelude's function of the operation's name.
const PRELUDE: &str = "$f($*)";

/// The element types that an operation is meant for, named after their marker traits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Domain {
    Element,
    Number,
    Real,
    Integer,
    Inexact,
    Float,
    Bits,
    Logical,
}

/// How the type of a result follows from that of the operands.
#[derive(Clone, Copy)]
enum Output {
    Same,
    Part,
    Bool,
}

struct OpInfo {
    name: &'static str,
    arity: u8,
    domain: Domain,
    output: Output,
    flags: u8,
}

macro_rules! define_op {
    ($($section:ident { $(
        $(#[$doc:meta])*
        $op:ident $name:ident($($operand:ident),*): $domain:ident -> $output:ident [$($flag:ident)*]
        { $($kinds:pat => $formula:expr),+ }
    )* })*) => {
        /// An elementwise operation: a function of the Array API standard, or `erf`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Op {
            $($($(#[$doc])* $op,)*)*
        }

        const OP_INFOS: &[OpInfo] = &[$($(OpInfo {
            name: stringify!($name),
            arity: ["self", $(stringify!($operand)),*].len() as u8,
            domain: Domain::$domain,
            output: Output::$output,
            flags: 0 $(| $flag)*,
        },)*)*];

        impl Op {
            /// Every operation.
            pub const ALL: &[Self] = &[$($(Self::$op,)*)*];

            fn formula(self, kind: Kind) -> Option<&'static str> {
                use Kind::*;
                match (self, kind) {
                    $($($((Self::$op, $kinds) => Some($formula),)+)*)*
                    _ => None,
                }
            }
        }
    };
}

operations!(define_op);

impl Op {
    const fn info(self) -> &'static OpInfo {
        &OP_INFOS[self as usize]
    }

    /// The name in the standard.
    pub const fn name(self) -> &'static str {
        self.info().name
    }

    /// The number of operands.
    pub const fn arity(self) -> usize {
        self.info().arity as usize
    }

    /// Whether the operation is a division or a transcendental function, and so more expensive to recompute than to
    /// load.
    pub const fn is_expensive(self) -> bool {
        self.info().flags & COSTLY != 0
    }

    pub(crate) const fn domain(self) -> Domain {
        self.info().domain
    }

    /// Whether the operation is defined for operands of type `operand`, without conversion.
    pub fn accepts(self, operand: DType) -> bool {
        self.formula(operand.kind()).is_some()
    }

    /// The type of its result, given the type of its promoted operands.
    pub const fn output(self, operand: DType) -> DType {
        match self.info().output {
            Output::Same => operand,
            Output::Part => operand.real(),
            Output::Bool => DType::Bool,
        }
    }

    /// A WGSL expression for the operation, over identifiers that hold values of type `operand`. The first operand of
    /// [`Where`](Self::Where) is a `bool`.
    ///
    /// # Panics
    /// Unless it [`accepts`](Self::accepts) the type.
    pub fn wgsl(self, operand: DType, args: &[&str]) -> String {
        let formula = self.formula(operand.kind()).unwrap_or_else(|| panic!("{self} is not defined for {operand}"));
        let mut fragments = formula.split('$');
        let mut text = String::from_iter(fragments.next());
        for fragment in fragments {
            match fragment.as_bytes()[0] {
                b'f' => text += &format!("triga_{self}_{}", get_prelude_suffix(operand)),
                b'*' => text += &args.join(", "),
                b'T' => text += operand.wgsl(),
                letter => text += args[usize::from(letter - b'a')],
            }
            text += &fragment[1..];
        }
        if self.info().flags & WRAPS != 0 { wrap_subword(operand, text) } else { text }
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The suffix of the prelude's function names for `dtype`.
pub(crate) fn get_prelude_suffix(dtype: DType) -> &'static str {
    match dtype {
        DType::Complex32 => "c32",
        DType::Complex64 => "c64",
        other => other.wgsl(),
    }
}

/// Wraps the 32-bit expression `value` to the range of `dtype`, if that is an 8- or 16-bit integer type.
pub(crate) fn wrap_subword(dtype: DType, value: String) -> String {
    match dtype {
        DType::I8 => format!("(({value}) << 24u) >> 24u"),
        DType::I16 => format!("(({value}) << 16u) >> 16u"),
        DType::U8 => format!("({value}) & 0xffu"),
        DType::U16 => format!("({value}) & 0xffffu"),
        _ => value,
    }
}

/// A WGSL expression that converts the identifier `arg` as Rust's `as` does: integers wrap, and floats saturate, with
/// NaN giving zero. Every non-zero value is true, and a complex number becomes real by losing its imaginary part.
pub fn cast_wgsl(from: DType, to: DType, arg: &str) -> String {
    let target = to.wgsl();
    match (from.kind(), to.kind()) {
        _ if from == to => arg.into(),
        (Kind::Complex, Kind::Bool) => format!("!all({arg} == {}())", from.wgsl()),
        (_, Kind::Bool) => format!("!({arg} == 0)"),
        (Kind::Complex, Kind::Complex) => format!("{target}({arg})"),
        (Kind::Complex, _) => cast_wgsl(from.real(), to, &format!("{arg}.x")),
        (_, Kind::Complex) => format!("{target}({}, 0)", cast_wgsl(from, to.real(), arg)),
        (Kind::Real, Kind::Signed | Kind::Unsigned) => {
            let converted = format!("triga_{target}_from_{from}({arg})");
            match to {
                DType::I8 => format!("clamp({converted}, -128, 127)"),
                DType::I16 => format!("clamp({converted}, -32768, 32767)"),
                DType::U8 => format!("min({converted}, 0xffu)"),
                DType::U16 => format!("min({converted}, 0xffffu)"),
                _ => converted,
            }
        }
        // In one step, SPIR-V would extend by the sign of the target, not of the source.
        (Kind::Signed, _) if to == DType::U64 => format!("u64(i64({arg}))"),
        (Kind::Unsigned, _) if to == DType::I64 => format!("i64(u64({arg}))"),
        (Kind::Bool, _) => format!("{target}({arg})"),
        _ => wrap_subword(to, format!("{target}({arg})")),
    }
}
