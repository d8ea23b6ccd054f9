//! Conversion of Triga's errors to Python exceptions.

use pyo3::exceptions::{
    PyIndexError, PyMemoryError, PyNotImplementedError, PyOSError, PyRuntimeError, PyTypeError, PyValueError,
};
use pyo3::prelude::*;
use triga::{DType, ErrorKind};

pub type Result<T = ()> = std::result::Result<T, Exception>;

/// A Python or Triga error, converted by `?`. Boxed to keep `Result` small on the hot path.
pub struct Exception(Box<PyErr>);

impl From<PyErr> for Exception {
    fn from(error: PyErr) -> Self {
        Self(Box::new(error))
    }
}

impl From<Exception> for PyErr {
    fn from(exception: Exception) -> Self {
        *exception.0
    }
}

impl From<triga::Error> for Exception {
    fn from(error: triga::Error) -> Self {
        let (message, translated) = (error.to_string(), || translate_type_names(&error.to_string()));
        Self::from(match error.kind() {
            ErrorKind::Type => PyTypeError::new_err(translated()),
            ErrorKind::Index => PyIndexError::new_err(remove_source_location(translated())),
            ErrorKind::Argument | ErrorKind::Shape | ErrorKind::Limit => PyValueError::new_err(translated()),
            ErrorKind::Unsupported => PyNotImplementedError::new_err(translated()),
            ErrorKind::Compile => PyValueError::new_err(message),
            ErrorKind::OutOfMemory => PyMemoryError::new_err(message),
            ErrorKind::Io => PyOSError::new_err(message),
            ErrorKind::Interrupted => crate::interrupt::take_keyboard_interrupt(),
            _ => PyRuntimeError::new_err(message),
        })
    }
}

/// Removes the source location from a gather's index error, since it would point into this crate.
fn remove_source_location(message: String) -> String {
    let parts = message.split_once(", at ").and_then(|(description, rest)| Some((description, rest.split_once(';')?)));
    match parts {
        Some((description, (line, advice))) if line.contains(".rs:") => format!("{description};{advice}"),
        _ => message,
    }
}

/// Replaces Rust's type names with NumPy's, since Rust's `Complex64` is NumPy's `complex128`. Quoted code and WGSL
/// source lines are unchanged.
fn translate_type_names(message: &str) -> String {
    let (first_line, rest) = message.split_at(message.find('\n').unwrap_or(message.len()));
    let (mut text, mut is_quoted) = (String::new(), false);
    for token in first_line.split_inclusive(|character: char| !character.is_ascii_alphanumeric()) {
        let word = token.trim_end_matches(|character: char| !character.is_ascii_alphanumeric());
        let dtype = DType::ALL.iter().find(|dtype| !is_quoted && dtype.to_string() == word);
        text.extend([dtype.map_or(word, |dtype| dtype.numpy_name()), &token[word.len()..]]);
        is_quoted ^= token.ends_with('`');
    }
    text + rest
}

/// Returns the Python exception `$class`, with a formatted message.
macro_rules! raise {
    ($class:ident, $($message:tt)+) => {
        return Err(pyo3::exceptions::$class::new_err(format!($($message)+)).into())
    };
}
pub(crate) use raise;

/// Returns the qualified class name of `object`, for error messages.
pub fn get_type_name(object: &Bound<'_, PyAny>) -> String {
    object.get_type().fully_qualified_name().map_or_else(|_| "an object".into(), |name| name.to_string())
}
