//! WGSL's built-in functions.

use naga::{MathFunction, Scalar, TypeInner};
use triga_core::Result;

use super::linear::{format_cross, format_determinant, transpose};
use super::{Expr, Writer, zip_components};
use crate::scalar;

/// The implementation of a componentwise function.
enum Componentwise {
    /// By the C library's function of this name.
    Library(&'static str),
    /// By the [helper](crate::helpers) of this name.
    Helper(&'static str),
}

fn classify_componentwise(function: MathFunction) -> Option<Componentwise> {
    use Componentwise::{Helper, Library};
    use MathFunction::*;
    Some(match function {
        Acos => Library("acos"),
        Acosh => Library("acosh"),
        Asin => Library("asin"),
        Asinh => Library("asinh"),
        Atan => Library("atan"),
        Atan2 => Library("atan2"),
        Atanh => Library("atanh"),
        Ceil => Library("ceil"),
        Cos => Library("cos"),
        Cosh => Library("cosh"),
        Exp => Library("exp"),
        Exp2 => Library("exp2"),
        Floor => Library("floor"),
        Fma => Library("fma"),
        InverseSqrt => Library("rsqrt"),
        Ldexp => Library("ldexp"),
        Log => Library("log"),
        Log2 => Library("log2"),
        Pow => Library("pow"),
        // WGSL rounds ties to even, and C's `round` does not.
        Round => Library("rint"),
        Sin => Library("sin"),
        Sinh => Library("sinh"),
        Sqrt => Library("sqrt"),
        Tan => Library("tan"),
        Tanh => Library("tanh"),
        Trunc => Library("trunc"),
        Abs => Helper("abs"),
        Clamp => Helper("clamp"),
        CountLeadingZeros => Helper("leading_zeros"),
        CountOneBits => Helper("one_bits"),
        CountTrailingZeros => Helper("trailing_zeros"),
        Degrees => Helper("degrees"),
        ExtractBits => Helper("extract_bits"),
        FirstLeadingBit => Helper("first_leading_bit"),
        FirstTrailingBit => Helper("first_trailing_bit"),
        Fract => Helper("fract"),
        InsertBits => Helper("insert_bits"),
        Max => Helper("max"),
        Min => Helper("min"),
        Mix => Helper("mix"),
        QuantizeToF16 => Helper("quantize"),
        Radians => Helper("radians"),
        ReverseBits => Helper("reverse_bits"),
        Saturate => Helper("saturate"),
        Sign => Helper("sign"),
        SmoothStep => Helper("smoothstep"),
        Step => Helper("step"),
        _ => return None,
    })
}

impl Writer<'_, '_> {
    pub(super) fn write_builtin(&mut self, handle: Expr, function: MathFunction, arguments: &[Expr]) -> Result<()> {
        let (syntax, scalar) = (self.program.syntax, scalar::get_compute_type(self.get_scalar_type(arguments[0])?));
        let operands = arguments.iter().map(|&argument| self.get_operand(argument)).collect::<Result<Vec<_>>>()?;
        let result = match (classify_componentwise(function), function, self.get_type(arguments[0])) {
            (Some(Componentwise::Library(name)), ..) => {
                zip_components(&operands, |x| scalar::format_library_call(syntax, name, scalar, x))
            }
            (Some(Componentwise::Helper(name)), ..) => {
                zip_components(&operands, |x| scalar::format_helper_call(name, scalar, x))
            }
            (_, MathFunction::Modf | MathFunction::Frexp, _) => {
                return self.write_modf_or_frexp(handle, function, scalar, &operands);
            }
            (_, MathFunction::Transpose, &TypeInner::Matrix { rows, .. }) => {
                return self.define_components(handle, transpose(&self.get_components(arguments[0])?, rows as usize));
            }
            _ => {
                (self.write_geometric(function, scalar, &operands).or_else(|| self.format_packing(function, &operands)))
                    .ok_or_else(|| self.create_unsupported_error(&format!("function `{function:?}`")))?
            }
        };
        self.define_computed(handle, result)
    }

    /// `modf` and `frexp`, which return structs.
    fn write_modf_or_frexp(
        &mut self,
        handle: Expr,
        function: MathFunction,
        scalar: Scalar,
        operands: &[Vec<String>],
    ) -> Result<()> {
        let format_trunc = |x: &[&str]| scalar::format_library_call(self.program.syntax, "trunc", scalar, x);
        let parts = match function {
            MathFunction::Modf => [
                zip_components(operands, |x| format!("({} - {})", x[0], format_trunc(x))),
                zip_components(operands, format_trunc),
            ],
            _ => ["significand", "exponent"]
                .map(|part| zip_components(operands, |x| scalar::format_helper_call(part, scalar, x))),
        };
        let ty = self.get_type(handle);
        let TypeInner::Struct { members, .. } = ty else { return Err(self.create_unsupported_error("such result")) };
        let members = members.iter().zip(parts).map(|(member, components)| {
            let ty = &self.module.types[member.ty].inner;
            let stored = ty.scalar().unwrap_or(scalar);
            let store = |x: String| scalar::narrow(stored, scalar::format_cast(scalar::get_compute_type(stored), &x));
            self.format_from_components(ty, components.into_iter().map(store).collect())
        });
        self.define(handle, &self.program.format_aggregate(ty, members.collect::<Result<_>>()?)?).map(drop)
    }

    fn write_geometric(
        &mut self,
        function: MathFunction,
        scalar: Scalar,
        operands: &[Vec<String>],
    ) -> Option<Vec<String>> {
        let algebra = self.create_algebra(scalar);
        Some(match (function, operands) {
            (MathFunction::Dot, [a, b]) => vec![algebra.format_dot(a, b)],
            (MathFunction::Cross, [a, b]) => format_cross(a, b),
            (MathFunction::Length, [x]) => vec![algebra.format_length(x)],
            (MathFunction::Distance, [a, b]) => vec![algebra.format_length(&algebra.format_difference(a, b))],
            (MathFunction::Determinant, [matrix]) => vec![format_determinant(matrix)],
            (MathFunction::Normalize, [x]) => {
                let length = self.declare_temporary(scalar, &algebra.format_length(x));
                x.iter().map(|x| format!("({x} / {length})")).collect()
            }
            (MathFunction::FaceForward, [x, a, b]) => {
                let facing = self.declare_temporary(scalar, &algebra.format_dot(a, b));
                x.iter().map(|x| format!("({facing} < 0 ? {x} : -{x})")).collect()
            }
            (MathFunction::Reflect, [incident, normal]) => {
                let projection = self.declare_temporary(scalar, &algebra.format_dot(normal, incident));
                zip_components(operands, |x| format!("({} - 2 * {projection} * {})", x[0], x[1]))
            }
            (MathFunction::Refract, [incident, normal, ratio]) => {
                let (projection, ratio) =
                    (self.declare_temporary(scalar, &algebra.format_dot(normal, incident)), &ratio[0]);
                let square = self
                    .declare_temporary(scalar, &format!("1 - {ratio} * {ratio} * (1 - {projection} * {projection})"));
                let root = scalar::format_library_call(self.program.syntax, "sqrt", scalar, &[&square]);
                let normal_scale = self.declare_temporary(scalar, &format!("{ratio} * {projection} + {root}"));
                zip_components(operands, |x| {
                    format!("({square} < 0 ? 0 : {ratio} * {} - {normal_scale} * {})", x[0], x[1])
                })
            }
            _ => return None,
        })
    }

    fn format_packing(&self, function: MathFunction, operands: &[Vec<String>]) -> Option<Vec<String>> {
        use MathFunction::*;
        let x = &operands[0];
        let normalized = |low, scale| pack(x, |x| format!("wgsl_pack_normalized({x}, {low}, {scale})"));
        let scaled = |fields: Vec<String>, scale| {
            fields.iter().map(|x| format!("wgsl_max_f32((f32){x} / {scale}, -1)")).collect()
        };
        let packed_dot = |scalar| {
            let [a, b] = [0, 1].map(|operand| unpack(&operands[operand][0], 4, scalar));
            vec![self.create_algebra(scalar).format_dot(&a, &b)]
        };
        Some(match function {
            Pack4x8snorm => normalized(-1, 127),
            Pack4x8unorm => normalized(0, 255),
            Pack2x16snorm => normalized(-1, 32767),
            Pack2x16unorm => normalized(0, 65535),
            Pack2x16float => pack(x, |x| scalar::narrow(Scalar::F16, x.into())),
            Pack4xI8 | Pack4xU8 => pack(x, str::to_string),
            Pack4xI8Clamp => pack(x, |x| format!("wgsl_clamp_i32({x}, -128, 127)")),
            Pack4xU8Clamp => pack(x, |x| format!("wgsl_min_u32({x}, 255)")),
            Unpack4x8snorm => scaled(unpack(&x[0], 4, Scalar::I32), 127),
            Unpack4x8unorm => scaled(unpack(&x[0], 4, Scalar::U32), 255),
            Unpack2x16snorm => scaled(unpack(&x[0], 2, Scalar::I32), 32767),
            Unpack2x16unorm => scaled(unpack(&x[0], 2, Scalar::U32), 65535),
            Unpack2x16float => {
                unpack(&x[0], 2, Scalar::U32).into_iter().map(|x| scalar::widen(Scalar::F16, x)).collect()
            }
            Unpack4xI8 => unpack(&x[0], 4, Scalar::I32),
            Unpack4xU8 => unpack(&x[0], 4, Scalar::U32),
            Dot4I8Packed => packed_dot(Scalar::I32),
            Dot4U8Packed => packed_dot(Scalar::U32),
            _ => return None,
        })
    }
}

/// One word with an equal field for each component, the first in the lowest bits.
fn pack(components: &[String], field: impl Fn(&str) -> String) -> Vec<String> {
    let bits = 32 / components.len();
    let mask = (1u32 << bits) - 1;
    let fields = components.iter().enumerate().map(|(i, x)| format!("((u32){} & {mask:#x}) << {}", field(x), bits * i));
    vec![format!("({})", fields.collect::<Vec<_>>().join(" | "))]
}

/// The `count` fields of a word, each extended to `scalar`.
fn unpack(word: &str, count: usize, scalar: Scalar) -> Vec<String> {
    let bits = 32 / count;
    let field =
        |i| format!("({} >> {})", scalar::format_cast(scalar, &format!("({word} << {})", 32 - bits * i)), 32 - bits);
    (1..=count).map(field).collect()
}
