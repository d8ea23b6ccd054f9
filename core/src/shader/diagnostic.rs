//! Errors with source locations in a shader.

use std::fmt::Write;
use std::ops::Range;

use naga::front::wgsl::ParseError;
use naga::valid::{EntryPointError, FunctionError, ValidationError};
use naga::{Span, WithSpan};

use crate::{Error, ErrorKind};

/// The characters that are shown on each side of the caret, so that a long generated line is truncated.
const CONTEXT_WIDTH: usize = 100;

pub(super) struct Diagnostic {
    kind: ErrorKind,
    message: String,
    labels: Vec<(Range<usize>, String)>,
    notes: Vec<String>,
}

/// The text that spans point into.
pub(super) struct SourceText<'a> {
    pub file: &'a str,
    pub text: &'a str,
    /// The range of `text` that the user wrote.
    pub user_range: Range<usize>,
}

impl Diagnostic {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), labels: Vec::new(), notes: Vec::new() }
    }

    /// Adds a labelled span. The first span is the primary location.
    pub fn at(mut self, span: Span, label: impl Into<String>) -> Self {
        self.labels.extend(span.to_range().map(|range| (range, label.into())));
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn render(&self, name: &str, source_text: &SourceText<'_>) -> Error {
        let mut message = format!("cannot compile `{name}`: {}", self.message);
        for (range, label) in &self.labels {
            source_text.write_snippet(&mut message, range.clone(), label);
        }
        self.notes.iter().for_each(|note| message.extend(["\n      = ", note]));
        Error::new(self.kind, message)
    }
}

impl SourceText<'_> {
    fn write_snippet(&self, message: &mut String, range: Range<usize>, label: &str) {
        let (file, part) = match range.start <= self.user_range.end {
            true => (self.file, self.user_range.clone()),
            false => ("<appended definitions>", self.user_range.end + 1..self.text.len()),
        };
        let start = self.text.floor_char_boundary(range.start.clamp(part.start, part.end));
        let (before, after) = (&self.text[part.start..start], &self.text[start..part.end]);
        let line = before.matches('\n').count() + 1;
        let (before, after) = (before.rsplit('\n').next().unwrap_or(""), after.lines().next().unwrap_or(""));
        let column = before.chars().count();

        let printable =
            |character: char| if character.is_control() && character != '\t' { '\u{fffd}' } else { character };
        let before: String = before.chars().skip(column.saturating_sub(CONTEXT_WIDTH)).map(printable).collect();
        let shown: String = after.chars().take(CONTEXT_WIDTH).map(printable).collect();
        let indent: String = before.chars().map(|character| if character == '\t' { '\t' } else { ' ' }).collect();
        let width =
            after.char_indices().take(CONTEXT_WIDTH).take_while(|(offset, _)| start + offset < range.end).count();
        let carets = format!("{} {label}", "^".repeat(width.max(1)));
        let (column, carets) = (column + 1, carets.trim_end());
        write!(message, "\n  --> {file}:{line}:{column}\n{line:>5} | {before}{shown}\n      | {indent}{carets}")
            .expect("writing to a `String` cannot fail");
    }
}

impl From<ParseError> for Diagnostic {
    fn from(error: ParseError) -> Self {
        let diagnostic = Self::new(ErrorKind::Compile, error.message());
        let diagnostic = error.labels().fold(diagnostic, |diagnostic, (span, label)| diagnostic.at(span, label));
        error.notes().fold(diagnostic, Self::note)
    }
}

impl From<Box<WithSpan<ValidationError>>> for Diagnostic {
    fn from(error: Box<WithSpan<ValidationError>>) -> Self {
        // The outer causes and spans only identify the function or expression that contains the inner ones.
        let outermost: &dyn std::error::Error = error.as_inner();
        let causes = std::iter::successors(Some(outermost), |cause| cause.source()).map(ToString::to_string);
        let mut causes: Vec<_> = causes.collect();
        let innermost = causes.pop().unwrap_or_default();
        causes.retain(|cause| !cause.ends_with("is invalid"));
        causes.push(simplify_message(error.as_inner()).map_or(innermost, String::from));
        let span = error.spans().map(|(span, _)| *span).filter(Span::is_defined).last();
        Self::new(ErrorKind::Compile, causes.join(": ")).at(span.unwrap_or_default(), "")
    }
}

/// Returns a clearer message for common errors that naga describes in terms of its internal structures.
fn simplify_message(error: &ValidationError) -> Option<&'static str> {
    let (ValidationError::Function { source, .. }
    | ValidationError::EntryPoint { source: EntryPointError::Function(source), .. }) = error
    else {
        return None;
    };
    match source {
        FunctionError::InvalidStorePointer(_) => Some("this cannot be written; a buffer must be `read_write` for that"),
        FunctionError::InvalidReturnType { expression: None, .. } => Some("this function can end without a value"),
        FunctionError::InvalidReturnType { .. } => Some("this is not of the type that the function returns"),
        FunctionError::InvalidStoreTypes { .. } => Some("the value is not of the type that it is assigned to"),
        _ => None,
    }
}
