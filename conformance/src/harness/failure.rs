//! Check failures, and their conversion from errors and panics.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::Once;
use std::time::Duration;

/// The result of a check, or of a step in one.
pub type Outcome<T = ()> = Result<T, Failure>;

/// A failure message and its source location. `?` converts any error to a `Failure`.
#[derive(Debug)]
pub struct Failure {
    message: String,
    location: String,
    /// Whether the check panicked or timed out instead of returning.
    is_abnormal: bool,
}

impl Failure {
    /// A failure at the caller's line.
    #[track_caller]
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), location: Location::caller().to_string(), is_abnormal: false }
    }

    #[track_caller]
    pub(super) fn from_timeout(timeout: Duration) -> Self {
        Self { is_abnormal: true, ..Self::new(format_args!("still running after {timeout:?}")) }
    }

    /// Whether the check returned this failure normally, with a message that contains `expected_message`.
    pub(super) fn matches(&self, expected_message: &str) -> bool {
        !self.is_abnormal && self.message.contains(expected_message)
    }

    /// Prefixes the message with `case`.
    pub fn with_context(self, case: impl fmt::Display) -> Self {
        Self { message: format!("{case}: {}", self.message), ..self }
    }

    /// The failure message.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl<E: std::error::Error> From<E> for Failure {
    #[track_caller]
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\nat {}", self.message, self.location)
    }
}

/// Fails the check unless a condition holds, with a formatted message or else the condition's text.
#[macro_export]
macro_rules! verify {
    ($condition:expr $(,)?) => {
        $crate::verify!($condition, "`{}` is false", stringify!($condition))
    };
    ($condition:expr, $($message:tt)+) => {{
        let is_true: bool = $condition;
        if !is_true {
            return Err($crate::Failure::new(format_args!($($message)+)));
        }
    }};
}

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    static PANIC_LOCATION: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Runs `body`, and turns a panic into a failure at the line of the panic, without printing it.
pub(super) fn catch_panic<T>(body: impl FnOnce() -> T) -> Outcome<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| match info.location() {
            Some(location) if IS_CATCHING.get() => PANIC_LOCATION.set(location.to_string()),
            _ => print(info),
        }));
    });
    let was_catching = IS_CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(body));
    IS_CATCHING.set(was_catching);
    result.map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        let message = format!("panicked: {}", text.unwrap_or("(no message)"));
        Failure { message, location: PANIC_LOCATION.take(), is_abnormal: true }
    })
}
