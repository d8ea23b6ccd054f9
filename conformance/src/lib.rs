//! The checks that every Triga device must pass.
//!
//! Expected values come from plain Rust, never from another backend. The author of a backend runs [`checks`] on a
//! [`Target`] that opens their device. The backend conforms if the [`Report`] is a success:
//!
//! ```
//! use triga_conformance::{Options, Target};
//!
//! # let adapter = triga::find("host")?[0].adapter();
//! let target = Target::new("mine", move || Ok(triga::Device::new(adapter.open()?)))?;
//! let mut checks = triga_conformance::checks();
//! # checks.retain(|check| check.group == "device");
//! let report = triga_conformance::run(&checks, &[target], &Options::default(), &|record| println!("{record}"));
//! println!("{report}");
//! assert!(report.is_success());
//! # Ok::<(), triga::Error>(())
//! ```

mod adopted;
mod checks;
mod harness;
pub mod intercept;
pub mod process;

pub use checks::checks;
pub use harness::check::{Check, Group};
pub use harness::context::Context;
pub use harness::failure::{Failure, Outcome};
pub use harness::need::Need;
pub use harness::random::Random;
pub use harness::report::{Note, Record, Report, Verdict};
pub use harness::run::{Options, run};
pub use harness::target::Target;
pub use harness::value::{Value, Values};

/// The imports that a module of checks needs.
pub mod prelude {
    pub use triga::*;

    pub use crate::{Context, Failure, Group, Need, Outcome, Random, Value, Values, verify};
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/conformance.md")]
struct Manual;
