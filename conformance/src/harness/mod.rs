//! Declaration, execution and reporting of checks.

pub mod check;
mod compare;
pub mod context;
pub mod failure;
pub mod need;
pub mod random;
pub mod report;
pub mod run;
pub mod target;
pub mod value;
