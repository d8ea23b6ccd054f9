//! WGSL source text, with the types and constants that specialize it.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use rustc_hash::FxHashSet;

use super::text::{MAX_SOURCE_BYTES, find_declared_names, tokenize};
use crate::cache::digest;
use crate::{DType, Element, Result, ensure};

/// The only subgroup built-in that naga lacks.
const ELECT: &str = "\nfn subgroupElect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }";

/// WGSL text, with a file name for messages and profiles, and with the types and constants that it is generic over.
///
/// The text uses a type or a constant without declaring it, or declares a constant as an `override`. A type's name is
/// also substituted as the suffix of prelude names: `triga_exp_T`.
///
/// ```
/// use triga_core::{Capabilities, Source, shader::Shader};
///
/// let text = "
///     @group(0) @binding(0) var<storage, read_write> x: array<T>;
///     @compute @workgroup_size(WIDTH)
///     fn main(@builtin(global_invocation_id) id: vec3<u32>) {
///         x[id.x] = triga_exp_T(RATE * x[id.x]);
///     }";
/// let source = Source::new(text).file("decay.wgsl").with_type::<f32>("T").constant("WIDTH", 128).constant("RATE", -0.5);
/// let shader = Shader::from_source(&source, "main", &Capabilities::WEBGPU)?;
/// assert_eq!((shader.name.as_str(), shader.workgroup_size), ("decay<f32>", [128, 1, 1]));
/// # Ok::<(), triga_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Source<'a> {
    text: Cow<'a, str>,
    pub(super) file: Option<&'a str>,
    types: Vec<(&'a str, DType)>,
    constants: Vec<(&'a str, Constant)>,
}

/// Includes a WGSL file as a [`Source`] with its file name set. The path is as for `include_str!`.
#[macro_export]
macro_rules! include_wgsl {
    ($path:literal) => {
        $crate::Source::new(include_str!($path)).file($path)
    };
}

/// The value of a kernel's constant.
///
/// `i32`, `i64`, `usize` and `f64`, the types of untyped Rust literals, become WGSL abstract numbers, which convert to
/// any type.
#[derive(Clone, Debug, PartialEq)]
pub struct Constant {
    literal: String,
    pub(super) value: f64,
}

macro_rules! constants {
    ($($rust:ty => $suffix:literal),*) => {$(
        impl From<$rust> for Constant {
            fn from(value: $rust) -> Self {
                Self { literal: format!("{value:?}{}", $suffix), value: value as f64 }
            }
        }
    )*};
}

constants!(i32 => "", i64 => "", usize => "", f64 => "", u32 => "u", u64 => "lu", f32 => "f");

impl From<bool> for Constant {
    fn from(value: bool) -> Self {
        Self { literal: value.to_string(), value: value.into() }
    }
}

/// The text that naga parses, without the prelude.
pub(super) struct Expanded<'a> {
    pub text: String,
    /// The range of `text` that the user wrote.
    pub user_range: Range<usize>,
    pub overrides: Vec<(&'a str, f64)>,
}

impl<'a> Source<'a> {
    /// Takes WGSL text, with any line endings and with or without a byte-order mark.
    pub fn new(text: impl Into<Cow<'a, str>>) -> Self {
        Self { text: text.into(), file: None, types: Vec::new(), constants: Vec::new() }
    }

    /// Sets the source's file name. A kernel whose entry point is `main` is named after the file.
    pub fn file(self, path: &'a str) -> Self {
        Self { file: Some(path), ..self }
    }

    /// Makes `name` an alias of `T`: a number of 16 bits or more, or a complex one as a `vec2`.
    pub fn with_type<T: Element>(self, name: &'a str) -> Self {
        self.with_dtype(name, T::DTYPE)
    }

    /// As [`with_type`](Self::with_type), for a type that is known only at run time.
    pub fn with_dtype(mut self, name: &'a str, dtype: DType) -> Self {
        self.types.retain(|(other, _)| *other != name);
        self.types.push((name, dtype));
        self
    }

    /// Sets the `override` called `name` or, if there is none, defines a `const`, which can also size local arrays.
    pub fn constant(mut self, name: &'a str, value: impl Into<Constant>) -> Self {
        self.constants.retain(|(other, _)| *other != name);
        self.constants.push((name, value.into()));
        self
    }

    /// The name of the entry point `entry` in errors and profiles.
    pub(crate) fn kernel_name(&self, entry: &str) -> String {
        let stem = self.file.and_then(|file| Path::new(file).file_stem()?.to_str());
        let name = stem.filter(|_| entry == "main").unwrap_or(entry);
        let types: Vec<_> = self.types.iter().map(|(_, dtype)| dtype.to_string()).collect();
        if types.is_empty() { name.into() } else { format!("{name}<{}>", types.join(", ")) }
    }

    pub(crate) fn digest(&self, entry: &str) -> Result<blake3::Hash> {
        self.check_size()?;
        let mut parts = vec!["user", &self.text, entry, self.file.unwrap_or("")];
        parts.extend(self.types.iter().flat_map(|(name, dtype)| [name, dtype.numpy_name()]));
        parts.extend(self.constants.iter().flat_map(|(name, constant)| [name, constant.literal.as_str()]));
        Ok(digest(&parts.into_iter().map(str::as_bytes).collect::<Vec<_>>()))
    }

    fn check_size(&self) -> Result<()> {
        let size = self.text.len();
        ensure!(
            size <= MAX_SOURCE_BYTES,
            Limit,
            "a shader of {size} bytes is over the limit of {MAX_SOURCE_BYTES}; put large tables in buffers"
        );
        Ok(())
    }

    /// Appends the type and constant definitions. The user's line numbers are preserved.
    pub(super) fn expand(&self) -> Result<Expanded<'a>> {
        self.check_size()?;
        let original =
            self.text.strip_prefix('\u{feff}').unwrap_or(&self.text).replace("\r\n", "\n").replace('\r', "\n");
        let mut text: String = self.types.iter().map(|&(_, dtype)| get_enable_directive(dtype)).collect();
        let start = text.len();

        let declared = find_declared_names(&original);
        let (mut words, mut overridable) = (FxHashSet::default(), FxHashSet::default());
        let (mut copied, mut previous, mut in_directive) = (0, "", false);
        for (range, token) in tokenize(&original) {
            in_directive = matches!(token, "enable" | "requires") || (in_directive && token != ";");
            let substitute =
                find_substitute_extension(token).filter(|_| in_directive).map(|word| format!("{word:0$}", token.len()));
            let is_generic = previous != "." && (!declared.contains(token) || token.starts_with("triga_"));
            let specialized = self.specialize(token).filter(|_| is_generic);
            words.extend([Some(token), specialized.as_ref().map(|(name, _)| *name)].into_iter().flatten());
            overridable.extend((previous == "override").then_some(token));
            if let Some(replacement) = substitute.or(specialized.map(|(_, word)| word)) {
                text.extend([&original[copied..range.start], &replacement]);
                copied = range.end;
            }
            previous = token;
        }
        text += &original[copied..];
        let user_range = start..text.len();

        let check_name = |name: &str| {
            let is_name = name.starts_with(|first: char| first.is_alphabetic() || first == '_');
            ensure!(
                is_name && words.contains(name),
                Argument,
                "the shader never mentions {name:?}; check its spelling"
            );
            Ok(())
        };
        for &(name, dtype) in &self.types {
            check_name(name)?;
            ensure!(
                dtype.size() > 1,
                Type,
                "WGSL cannot store {dtype}, so it cannot be `{name}`; bind it as `array<u32>`"
            );
            text += &format!("\nalias {name} = {};", get_type_name(dtype));
        }
        if words.contains("subgroupElect") && !declared.contains("subgroupElect") {
            text += ELECT;
        }
        let mut overrides = Vec::new();
        for &(name, Constant { ref literal, value }) in &self.constants {
            check_name(name)?;
            ensure!(
                value.is_finite(),
                Argument,
                "the constant `{name}` is {value}, and must be finite; pass it with `.set`"
            );
            if overridable.contains(name) {
                overrides.push((name, value));
            } else {
                text += &format!("\nconst {name} = {literal};");
            }
        }
        Ok(Expanded { text, user_range, overrides })
    }

    /// For a `word` such as `T` or `triga_exp_T`, returns the type's name and the concrete type or prelude function.
    fn specialize(&self, word: &str) -> Option<(&'a str, String)> {
        self.types.iter().find_map(|&(name, dtype)| {
            // An alias is not enough: naga's parser distinguishes `array<T, 2>` from `array(T(0), T(1))`.
            if word == name {
                return Some((name, get_type_name(dtype)));
            }
            let function = word.strip_prefix("triga_")?.strip_suffix(name)?.strip_suffix('_')?;
            let suffix = dtype.to_string().replace("Complex", "c");
            Some((name, format!("triga_{function}_{suffix}")))
        })
    }
}

fn get_type_name(dtype: DType) -> String {
    if dtype.size() == 2 { dtype.to_string() } else { dtype.wgsl().into() }
}

/// For an extension that works although naga rejects its name, returns a harmless name that naga accepts.
fn find_substitute_extension(extension: &str) -> Option<&'static str> {
    match extension {
        "subgroups" => Some("f16"),
        "unrestricted_pointer_parameters" => Some("pointer_composite_access"),
        _ => None,
    }
}

fn get_enable_directive(dtype: DType) -> &'static str {
    match dtype.real() {
        DType::F64 => "enable wgpu_f64; ",
        DType::I16 | DType::U16 => "enable wgpu_int16; ",
        _ => "",
    }
}

impl<'a> From<&'a str> for Source<'a> {
    fn from(text: &'a str) -> Self {
        Self::new(text)
    }
}

impl<'a> From<&'a String> for Source<'a> {
    fn from(text: &'a String) -> Self {
        Self::new(text)
    }
}

impl From<String> for Source<'_> {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}
