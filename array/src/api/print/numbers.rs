//! The text of each element.

use triga_core::DType;

use crate::Scalar;

/// The maximum number of decimals if the formatter has no precision.
const PRECISION: usize = 8;

/// The texts of `elements`, all of one width, with their decimal points in one column.
pub fn format_aligned(elements: &[Scalar], dtype: DType, precision: Option<usize>, in_brackets: bool) -> Vec<String> {
    let column = |part: fn(&Scalar) -> f64, has_plus_sign| {
        let numbers: Vec<_> =
            elements.iter().map(|element| Float { value: part(element), dtype, has_plus_sign }).collect();
        format_aligned_floats(&numbers, precision.unwrap_or(PRECISION))
    };
    let (real, imaginary) = (|x: &Scalar| x.to_complex().re, |x: &Scalar| x.to_complex().im);
    match dtype {
        DType::F32 | DType::F64 => column(real, false),
        DType::Complex32 | DType::Complex64 => {
            let join = |(real, imaginary): (String, String)| {
                format!("{real}{:1$}", imaginary.trim_end().to_owned() + "j", imaginary.len() + 1)
            };
            column(real, false).into_iter().zip(column(imaginary, true)).map(join).collect()
        }
        _ => {
            let texts: Vec<_> = elements.iter().map(|&element| format_scalar(element, dtype)).collect();
            let width = if dtype == DType::Bool && in_brackets { "False".len() } else { get_max_width(&texts) };
            texts.iter().map(|item| format!("{item:>width$}")).collect()
        }
    }
}

/// The text of an element outside any array.
pub fn format_scalar(element: Scalar, dtype: DType) -> String {
    let number = element.to_complex();
    let part = |value, has_plus_sign, zero_fraction| Float { value, dtype, has_plus_sign }.format_scalar(zero_fraction);
    match dtype {
        DType::Bool => if number.re == 0.0 { "False" } else { "True" }.into(),
        DType::F32 | DType::F64 => part(number.re, false, ".0"),
        DType::Complex32 | DType::Complex64 if number.re.to_bits() == 0 => part(number.im, false, "") + "j",
        DType::Complex32 | DType::Complex64 => {
            format!("({}{}j)", part(number.re, false, ""), part(number.im, true, ""))
        }
        _ => element.to_integer().expect("the other types are integers").to_string(),
    }
}

fn get_max_width(texts: impl IntoIterator<Item = impl AsRef<str>>) -> usize {
    texts.into_iter().map(|item| item.as_ref().len()).max().unwrap_or(0)
}

/// A real number, or a part of a complex one.
#[derive(Clone, Copy)]
struct Float {
    value: f64,
    dtype: DType,
    /// Whether a positive value is printed with `+`.
    has_plus_sign: bool,
}

/// A finite number's text, in pieces.
struct Digits {
    integer_part: String,
    fraction: String,
    exponent: i32,
}

impl Float {
    fn is_single_precision(self) -> bool {
        self.dtype.real() == DType::F32
    }

    /// `value`, rounded to `dtype`.
    fn round_to_dtype(self, value: f64) -> f64 {
        if self.is_single_precision() { f64::from(value as f32) } else { value }
    }

    fn sign(self) -> &'static str {
        match self.value.is_sign_negative() && !self.value.is_nan() {
            true => "-",
            false if self.has_plus_sign => "+",
            false => "",
        }
    }

    fn format_non_finite(self) -> String {
        format!("{}{}", self.sign(), if self.value.is_nan() { "nan" } else { "inf" })
    }

    /// The magnitude, rounded to `decimals` decimals.
    fn format_fixed(self, scientific: bool, decimals: usize) -> String {
        let magnitude = self.value.abs();
        if scientific { format!("{magnitude:.decimals$e}") } else { format!("{magnitude:.decimals$}") }
    }

    /// The magnitude in the fewest digits that round-trip in `dtype`.
    fn format_shortest(self, scientific: bool) -> String {
        let magnitude = self.value.abs();
        let text = match (scientific, self.is_single_precision()) {
            (true, true) => format!("{:e}", magnitude as f32),
            (false, true) => format!("{}", magnitude as f32),
            (true, false) => format!("{magnitude:e}"),
            (false, false) => format!("{magnitude}"),
        };
        // Of two texts that are equally near, Rust takes the higher and NumPy the even one.
        let even = self
            .format_fixed(scientific, text.chars().skip_while(|&c| c != '.').skip(1).take_while(|&c| c != 'e').count());
        if even.parse().is_ok_and(|parsed| self.round_to_dtype(parsed) == magnitude) { even } else { text }
    }

    /// The digits rounded to `decimals`, or the shortest round-trip digits for `None`.
    fn to_digits(self, scientific: bool, decimals: Option<usize>) -> Digits {
        let text = decimals
            .map_or_else(|| self.format_shortest(scientific), |decimals| self.format_fixed(scientific, decimals));
        let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        let (integer_part, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let exponent = exponent.parse().expect("Rust writes an exponent as an integer");
        Digits { integer_part: self.sign().to_owned() + integer_part, fraction: fraction.into(), exponent }
    }

    /// The shortest round-trip digits, rounded to `precision` decimals if they have more.
    fn to_rounded_digits(self, scientific: bool, precision: usize) -> Digits {
        let mut digits = self.to_digits(scientific, None);
        if digits.fraction.len() > precision {
            digits = self.to_digits(scientific, Some(precision));
            digits.fraction.truncate(digits.fraction.trim_end_matches('0').len());
        }
        digits
    }

    fn format_scalar(self, zero_fraction: &str) -> String {
        if !self.value.is_finite() {
            return self.format_non_finite();
        }
        let positional = 1e-4..if self.is_single_precision() { 1e6 } else { 1e16 };
        let scientific = self.value != 0.0 && !positional.contains(&self.value.abs());
        let Digits { integer_part, fraction, exponent } = self.to_digits(scientific, None);
        match (scientific, fraction.is_empty()) {
            (true, true) => format!("{integer_part}e{exponent:+03}"),
            (true, false) => format!("{integer_part}.{fraction}e{exponent:+03}"),
            (false, true) => integer_part + zero_fraction,
            (false, false) => format!("{integer_part}.{fraction}"),
        }
    }
}

/// Whether the numbers are too large, too small or too far apart to show without exponents.
fn needs_exponents(numbers: &[Float]) -> bool {
    let magnitudes =
        numbers.iter().map(|number| number.value.abs()).filter(|magnitude| magnitude.is_finite() && *magnitude != 0.0);
    let (min_magnitude, max_magnitude) =
        (magnitudes.clone().fold(f64::INFINITY, f64::min), magnitudes.fold(0.0, f64::max));
    let first = numbers[0];
    max_magnitude >= if first.is_single_precision() { 1e6 } else { 1e8 }
        || min_magnitude < first.round_to_dtype(1e-4)
        || first.round_to_dtype(max_magnitude / min_magnitude) > 1e3
}

fn format_aligned_floats(numbers: &[Float], precision: usize) -> Vec<String> {
    let scientific = needs_exponents(numbers);
    let finite = numbers.iter().filter(|number| number.value.is_finite());
    let digits: Vec<_> = finite.map(|number| number.to_rounded_digits(scientific, precision)).collect();
    let (integer_part, decimals) =
        (get_max_width(digits.iter().map(|d| &d.integer_part)), get_max_width(digits.iter().map(|d| &d.fraction)));
    let exponent_width = get_max_width(digits.iter().map(|d| format!("{:+03}", d.exponent)));

    let mut width = integer_part + ".".len() + decimals + if scientific { "e".len() + exponent_width } else { 0 };
    width = width.max(get_max_width(
        numbers.iter().filter(|number| !number.value.is_finite()).map(|number| number.format_non_finite()),
    ));
    let text = |number: &Float| {
        if !number.value.is_finite() {
            return number.format_non_finite();
        }
        let mut number_digits = number.to_rounded_digits(scientific, precision);
        if !scientific {
            return format!("{}.{:decimals$}", number_digits.integer_part, number_digits.fraction);
        }
        if number_digits.fraction.len() < decimals {
            number_digits = number.to_digits(true, Some(decimals));
        }
        format!(
            "{}.{}e{:+0exponent_width$}",
            number_digits.integer_part, number_digits.fraction, number_digits.exponent
        )
    };
    numbers.iter().map(|number| format!("{:>width$}", text(number))).collect()
}
