//! Brackets, line breaks and ellipses.

use std::slice;

/// How many elements a summarized axis shows at each end.
pub const EDGE_ITEMS: usize = 3;
pub const LINE_WIDTH: usize = 75;

/// Lays out the texts of the shown elements, in row-major order.
pub struct Layout<'a> {
    pub texts: slice::Iter<'a, String>,
    pub separator: &'a str,
    pub is_summarized: bool,
}

impl Layout<'_> {
    /// The next block of `shape`. Its later lines start with `indent` spaces, and all end within `width`.
    pub fn format_block(&mut self, shape: &[usize], indent: usize, width: usize) -> String {
        let Some((&extent, inner)) = shape.split_first() else {
            return self.texts.next().expect("every shown element has a text").clone();
        };
        let is_elided = self.is_summarized && extent > 2 * EDGE_ITEMS;
        let shown = if is_elided { 2 * EDGE_ITEMS } else { extent };
        let mut parts: Vec<_> =
            (0..shown).map(|_| self.format_block(inner, indent + 1, width.saturating_sub(1))).collect();
        if is_elided {
            parts.insert(EDGE_ITEMS, "...".into());
        }
        let body = match inner.len() {
            0 => self.wrap_lines(&parts, indent, width.saturating_sub(1)),
            gap => parts.join(&format!("{}{}{:indent$}", self.separator.trim_end(), "\n".repeat(gap), "")),
        };
        format!("[{body}]")
    }

    fn wrap_lines(&self, texts: &[String], indent: usize, width: usize) -> String {
        let (mut text, mut column) = (texts[0].clone(), indent + texts[0].len());
        for item in &texts[1..] {
            text += self.separator;
            column += self.separator.len();
            if column + item.len() > width {
                text.truncate(text.trim_end().len());
                text += &format!("\n{:indent$}", "");
                column = indent;
            }
            text += item;
            column += item.len();
        }
        text
    }
}
