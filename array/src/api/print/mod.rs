//! Printing as NumPy does: `Display` is its `str`, and `Debug` its `repr`.

mod layout;
mod numbers;

use std::fmt;

use triga_core::host_memory::try_with_capacity;
use triga_core::{DType, Element, Result};

use crate::ir::{AffineIndexMap, NodeRef};
use crate::{Array, DynArray};
use layout::{EDGE_ITEMS, LINE_WIDTH, Layout};

/// An array with more elements than this shows only its edges.
const SUMMARY_THRESHOLD: usize = 1000;

/// The options from the formatter's flags.
#[derive(Clone, Copy, Default)]
struct Options {
    precision: Option<usize>,
    prints_all: bool,
}

impl DynArray {
    /// The `Display` text, NumPy's `str`. An error is returned instead of printed.
    pub fn to_text(&self) -> Result<String> {
        self.format_str(Options::default())
    }

    /// The `Debug` text, NumPy's `repr`. An error is returned instead of printed.
    pub fn to_repr(&self) -> Result<String> {
        self.format_repr(Options::default())
    }

    fn is_summarized(&self, options: Options) -> bool {
        self.len() > SUMMARY_THRESHOLD && !options.prints_all
    }

    fn format_str(&self, options: Options) -> Result<String> {
        if self.ndim() == 0 && options.precision.is_none() {
            return Ok(numbers::format_scalar(self.item()?, self.dtype()));
        }
        self.format_nested(options, " ", 0, LINE_WIDTH)
    }

    fn format_repr(&self, options: Options) -> Result<String> {
        const PREFIX: &str = "array(";
        let mut text = PREFIX.to_owned() + &self.format_nested(options, ", ", PREFIX.len(), LINE_WIDTH - 1)?;
        let mut extras = Vec::new();
        if self.is_summarized(options) || (self.is_empty() && self.ndim() > 1) {
            let extents: Vec<_> = self.shape().iter().map(usize::to_string).collect();
            extras.push(format!("shape=({}{})", extents.join(", "), if self.ndim() == 1 { "," } else { "" }));
        }
        if self.is_empty() || !matches!(self.dtype(), DType::Bool | DType::I64 | DType::F64 | DType::Complex64) {
            extras.push(format!("dtype={}", self.dtype().numpy_name()));
        }
        if !extras.is_empty() {
            let (extras, last_line) = (extras.join(", "), text.lines().last().map_or(0, str::len));
            let fits = last_line + ", )".len() + extras.len() <= LINE_WIDTH;
            text += &if fits { format!(", {extras}") } else { format!(",\n{:1$}{extras}", "", PREFIX.len()) };
        }
        Ok(text + ")")
    }

    /// The elements in brackets, for a text whose first line has `indent` characters ahead of them.
    fn format_nested(&self, options: Options, separator: &str, indent: usize, width: usize) -> Result<String> {
        let is_summarized = self.is_summarized(options);
        let shown = if is_summarized { Self(select_edge_items(&self.0)) } else { self.clone() }.to_scalars()?;
        if shown.is_empty() {
            return Ok("[]".into());
        }
        // Strings abort when an allocation fails, so the peak of all of them is allocated, and freed, first.
        let peak_per_element = 256 + 16 * self.ndim() + 8 * options.precision.unwrap_or(0);
        std::hint::black_box(try_with_capacity::<u8>(shown.len().saturating_mul(peak_per_element))?);
        let texts = numbers::format_aligned(&shown, self.dtype(), options.precision, self.ndim() > 0);
        Ok(Layout { texts: texts.iter(), separator, is_summarized }.format_block(self.shape(), indent + 1, width))
    }
}

/// The elements near the ends of every long axis, in order, so that only they are computed and fetched.
fn select_edge_items(node: &NodeRef) -> NodeRef {
    let mut view = AffineIndexMap::new(node.shape().len());
    for (axis, &extent) in node.shape().iter().enumerate().filter(|(_, extent)| **extent > 1) {
        if extent > 2 * EDGE_ITEMS {
            view = view
                .with_axis(2)
                .with_stride(axis, (extent - EDGE_ITEMS) as isize)
                .with_axis(EDGE_ITEMS)
                .with_stride(axis, 1);
        } else {
            view = view.with_axis(extent).with_stride(axis, 1);
        }
    }
    node.view(view)
}

fn write_array(
    array: &DynArray,
    f: &mut fmt::Formatter<'_>,
    text: fn(&DynArray, Options) -> Result<String>,
    prints_all: bool,
) -> fmt::Result {
    // `to_string` and `println!` panic on a formatting error, so a failure is printed.
    match text(array, Options { precision: f.precision(), prints_all }) {
        Ok(text) => f.write_str(&text),
        Err(error) => write!(f, "<failed array of {} with shape {:?}: {error}>", array.dtype(), array.shape()),
    }
}

/// As for [`Array`].
impl fmt::Display for DynArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_array(self, f, Self::format_str, f.alternate())
    }
}

/// As for [`Array`].
impl fmt::Debug for DynArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // `dbg!` sets the alternate flag, and must not fetch a large array.
        write_array(self, f, Self::format_repr, false)
    }
}

/// Waits for the elements and prints them as NumPy's `print` does. Of more than 1,000, only the edges are computed and
/// shown, unless `{:#}` asks for all. `{:.3}` shows at most three decimals.
///
/// ```
/// let x = triga::Array::<f32>::iota(&triga::best()?, [2, 2])? / 4.0;
/// assert_eq!(format!("{x}"), "[[0.   0.25]\n [0.5  0.75]]");
/// assert_eq!(format!("{:?}", x.ravel()), "array([0.  , 0.25, 0.5 , 0.75], dtype=float32)");
/// # Ok::<(), triga::Error>(())
/// ```
impl<T: Element> fmt::Display for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

/// Waits for the elements and prints them as NumPy's `repr` does.
impl<T: Element> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}
