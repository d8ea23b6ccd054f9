//! The error type of all Triga crates.

use std::sync::Arc;

/// The result of anything that can fail in Triga.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The category of an error, for programmatic handling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A driver's library could not be loaded.
    MissingDriver,
    /// No device matches the request.
    NoDevice,
    /// The device lacks a capability, such as f64.
    Unsupported,
    /// A size is beyond what the device or the library allows.
    Limit,
    /// A kernel's source is invalid.
    Compile,
    /// An argument has an invalid value.
    Argument,
    /// Shapes or axes are incompatible.
    Shape,
    /// Element types are incompatible.
    Type,
    /// An index is out of range.
    Index,
    /// The device's memory, or the pool's limit, is exhausted.
    OutOfMemory,
    /// The host backend's checking mode found a race or an access out of range.
    Check,
    /// The device has stopped working.
    DeviceLost,
    /// The driver failed in another way.
    Driver,
    /// A file could not be written.
    Io,
    /// A wait was [interrupted](crate::interrupt). The work continues, and its results stay valid.
    Interrupted,
}

/// An error whose message names the operation, the invalid values and the remedy.
///
/// It is cheap to clone, because one failure may be reported to many readers.
#[derive(Clone, thiserror::Error)]
#[error("{}", .0.1)]
pub struct Error(Arc<(ErrorKind, String)>);

impl Error {
    /// An error of `kind` that displays as `message`.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new((kind, message.into())))
    }

    /// The error's category.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }
}

// `main` and `unwrap` print errors through `Debug`, which would put a caret diagnostic on one escaped line.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

/// Builds an [`Error`] from the name of an [`ErrorKind`] and a format string.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an [`error!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        let is_satisfied: bool = $condition;
        if !is_satisfied {
            return Err($crate::error!($($error)+));
        }
    };
}
