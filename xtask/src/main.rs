//! Triga's development commands.

mod command;
mod consumer;
mod examples;
mod install;
mod python;
mod test;

use std::process::ExitCode;

use clap::Parser;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Triga's development commands.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Installs the drivers that are missing, then runs everything that CI runs
    Test {
        /// Run only these steps
        steps: Vec<test::Step>,
    },
    /// Uses the last commit from outside: as a git dependency, through `cargo install`, and as packages
    Consumer,
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Test { steps } => test::run(&steps),
        Task::Consumer => consumer::run(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
