//! The one definition of each elementwise operation.

/// Passes the table of operations to the macro `$derive`, which writes methods for the regular ones.
///
/// A row gives the variant of `Op`, the standard's name with the operands after the first, the trait that an element
/// type must have, the kind of result, flags, and the WGSL for each kind of operand. In the WGSL, `$a`, `$b` and `$c`
/// are the operands and `$T` is their type; `PRELUDE` calls the prelude's function of the operation's name.
#[doc(hidden)]
#[macro_export]
macro_rules! operations {
    ($derive:ident) => {
        $derive! {
            regular {
                /// The sum. Integers wrap.
                Add add(other): Number -> Same [WRAPS] { Bool => "$a | $b", _ => "$a + $b" }
                /// The difference. Integers wrap.
                Subtract subtract(other): Number -> Same [WRAPS] { Signed | Unsigned | Real | Complex => "$a - $b" }
                /// The product. Integers wrap.
                Multiply multiply(other): Number -> Same [WRAPS] {
                    Bool => "$a & $b",
                    Complex => PRELUDE,
                    _ => "$a * $b"
                }
                /// The quotient, which is exact whenever the type can hold it.
                Divide divide(other): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// The quotient, rounded down. An integer divided by zero gives zero.
                FloorDivide floor_divide(other): Real -> Same [WRAPS COSTLY] { Signed | Unsigned | Real => PRELUDE }
                /// The remainder of `floor_divide`, with the sign of `other`. An integer modulo zero is zero.
                Remainder remainder(other): Real -> Same [COSTLY] { Signed | Unsigned | Real => PRELUDE }
                /// The power. Integers wrap, and their negative powers are rounded toward zero.
                Pow pow(exponent): Number -> Same [WRAPS COSTLY] { Signed | Unsigned | Real | Complex => PRELUDE }
                /// The negation. Integers wrap.
                Negative negative(): Number -> Same [WRAPS] {
                    Unsigned => "$T(0) - $a",
                    Signed | Real | Complex => "-$a"
                }
                /// The value itself.
                Positive positive(): Number -> Same [] { Signed | Unsigned | Real | Complex => "$a" }
                /// The square. Integers wrap.
                Square square(): Number -> Same [WRAPS] { Complex => PRELUDE, Signed | Unsigned | Real => "$a * $a" }
                /// One divided by the value.
                Reciprocal reciprocal(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// The magnitude. The most negative integer is its own.
                Abs abs(): Number -> Part [WRAPS] {
                    Bool | Unsigned => "$a",
                    Signed | Real => "abs($a)",
                    Complex => PRELUDE
                }
                /// The value divided by its magnitude, or zero for zero.
                Sign sign(): Number -> Same [] {
                    Unsigned => "$T($a != 0)",
                    Signed => "$T($a > 0) - $T($a < 0)",
                    Real | Complex => PRELUDE
                }
                /// The smaller value, or NaN if either is NaN.
                Minimum minimum(other): Real -> Same [] {
                    Bool => "$a & $b",
                    Signed | Unsigned => "min($a, $b)",
                    Real => PRELUDE
                }
                /// The larger value, or NaN if either is NaN.
                Maximum maximum(other): Real -> Same [] {
                    Bool => "$a | $b",
                    Signed | Unsigned => "max($a, $b)",
                    Real => PRELUDE
                }
                /// The value limited to the range from `min` to `max`, or NaN if any of the three is NaN.
                Clip clip(min, max): Real -> Same [] {
                    Bool => "($a | $b) & $c",
                    Signed | Unsigned => "min(max($a, $b), $c)",
                    Real => PRELUDE
                }

                /// The nearest integer above.
                Ceil ceil(): Real -> Same [] { Bool | Signed | Unsigned => "$a", Real => "ceil($a)" }
                /// The nearest integer below.
                Floor floor(): Real -> Same [] { Bool | Signed | Unsigned => "$a", Real => "floor($a)" }
                /// The nearest integer toward zero.
                Trunc trunc(): Real -> Same [] { Bool | Signed | Unsigned => "$a", Real => PRELUDE }
                /// The nearest integer, or the even one of two.
                Round round(): Number -> Same [] { Bool | Signed | Unsigned => "$a", Real | Complex => PRELUDE }
                /// The magnitude of this value with the sign of `sign`.
                Copysign copysign(sign): Float -> Same [] { Real => PRELUDE }
                /// The next value of the type in the direction of `toward`.
                Nextafter nextafter(toward): Float -> Same [] { Real => PRELUDE }

                /// The real part.
                Real real(): Number -> Part [] { Complex => "$a.x", _ => "$a" }
                /// The imaginary part.
                Imag imag(): Number -> Part [] { Complex => "$a.y", _ => "$T(0)" }
                /// The complex conjugate.
                Conj conj(): Number -> Same [] { Complex => "$T($a.x, -$a.y)", _ => "$a" }

                /// The square root, which is exact whenever the type can hold it.
                Sqrt sqrt(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// The root of the sum of two squares, without intermediate overflow.
                Hypot hypot(other): Float -> Same [COSTLY] { Real => PRELUDE }
                /// *e* to the power of the value.
                Exp exp(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// `exp(x) - 1`, accurate near zero.
                Expm1 expm1(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// The natural logarithm.
                Log log(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// `log(1 + x)`, accurate near zero.
                Log1p log1p(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// The logarithm to base 2.
                Log2 log2(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// The logarithm to base 10.
                Log10 log10(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// `log(exp(x) + exp(other))`, without intermediate overflow.
                Logaddexp logaddexp(other): Float -> Same [COSTLY] { Real => PRELUDE }
                /// The sine of an angle in radians.
                Sin sin(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// The cosine of an angle in radians.
                Cos cos(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// The tangent of an angle in radians.
                Tan tan(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// The inverse sine, in radians.
                Asin asin(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// The inverse cosine, in radians.
                Acos acos(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// The inverse tangent, in radians.
                Atan atan(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// The angle, from -π to π, of the point whose ordinate is this value and whose abscissa is `x`.
                Atan2 atan2(x): Float -> Same [COSTLY] { Real => PRELUDE }
                /// The hyperbolic sine.
                Sinh sinh(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// The hyperbolic cosine.
                Cosh cosh(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// The hyperbolic tangent.
                Tanh tanh(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// The inverse hyperbolic sine.
                Asinh asinh(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// The inverse hyperbolic cosine.
                Acosh acosh(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// The inverse hyperbolic tangent.
                Atanh atanh(): Inexact -> Same [COSTLY] { Real | Complex => PRELUDE }
                /// The error function.
                Erf erf(): Float -> Same [COSTLY] { Real => PRELUDE }

                /// Whether the values are equal. NaN equals nothing.
                Equal equal(other): Element -> Bool [] { Complex => "all($a == $b)", _ => "$a == $b" }
                /// Whether the values differ. NaN differs from everything.
                NotEqual not_equal(other): Element -> Bool [] {
                    // On Vulkan `!=` is false for NaN.
                    Real => "!($a == $b)",
                    Complex => "!all($a == $b)",
                    _ => "$a != $b"
                }
                /// Whether the value is less than `other`.
                Less less(other): Real -> Bool [] { Bool => "!$a & $b", Signed | Unsigned | Real => "$a < $b" }
                /// Whether the value is at most `other`.
                LessEqual less_equal(other): Real -> Bool [] {
                    Bool => "!$a | $b",
                    Signed | Unsigned | Real => "$a <= $b"
                }
                /// Whether the value is greater than `other`.
                Greater greater(other): Real -> Bool [] { Bool => "$a & !$b", Signed | Unsigned | Real => "$a > $b" }
                /// Whether the value is at least `other`.
                GreaterEqual greater_equal(other): Real -> Bool [] {
                    Bool => "$a | !$b",
                    Signed | Unsigned | Real => "$a >= $b"
                }
                /// Whether the value, or either of its parts, is NaN.
                IsNan isnan(): Number -> Bool [] { Real | Complex => PRELUDE, _ => "false" }
                /// Whether the value, or either of its parts, is infinite.
                IsInf isinf(): Number -> Bool [] { Real | Complex => PRELUDE, _ => "false" }
                /// Whether no part of the value is infinite or NaN.
                IsFinite isfinite(): Number -> Bool [] { Real | Complex => PRELUDE, _ => "true" }
                /// Whether the sign bit is set, as it is in `-0.0`.
                Signbit signbit(): Float -> Bool [] { Real => PRELUDE, Signed => "$a < 0", Bool | Unsigned => "false" }

                /// Whether both are true.
                LogicalAnd logical_and(other): Logical -> Bool [] { Bool => "$a & $b" }
                /// Whether either is true.
                LogicalOr logical_or(other): Logical -> Bool [] { Bool => "$a | $b" }
                /// Whether exactly one is true.
                LogicalXor logical_xor(other): Logical -> Bool [] { Bool => "$a != $b" }
                /// Whether the value is false.
                LogicalNot logical_not(): Logical -> Bool [] { Bool => "!$a" }
                /// The bits that are set in both.
                BitwiseAnd bitwise_and(other): Bits -> Same [] { Bool | Signed | Unsigned => "$a & $b" }
                /// The bits that are set in either.
                BitwiseOr bitwise_or(other): Bits -> Same [] { Bool | Signed | Unsigned => "$a | $b" }
                /// The bits that are set in exactly one.
                BitwiseXor bitwise_xor(other): Bits -> Same [] { Bool => "$a != $b", Signed | Unsigned => "$a ^ $b" }
                /// Every bit flipped.
                BitwiseInvert bitwise_invert(): Bits -> Same [WRAPS] { Bool => "!$a", Signed | Unsigned => "~$a" }
                /// The left shift by `count` bits. A negative count, or one past the width, shifts all bits out.
                BitwiseLeftShift bitwise_left_shift(count): Integer -> Same [WRAPS] { Signed | Unsigned => PRELUDE }
                /// The right shift by `count` bits, with sign extension. A negative count, or one past the width,
                /// shifts all bits out.
                BitwiseRightShift bitwise_right_shift(count): Integer -> Same [] { Signed | Unsigned => PRELUDE }
            }
            irregular {
                /// `yes` where the condition is true, and `no` elsewhere.
                Where where(yes, no): Element -> Same [] { _ => "select($c, $b, $a)" }
            }
        }
    };
}

pub(crate) use operations;
