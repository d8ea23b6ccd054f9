//! Running other programs.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::Result;

/// The root of the workspace.
pub fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

/// Creates a command for `program` with the whitespace-separated `arguments`, in the workspace root.
pub fn command(program: impl AsRef<OsStr>, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split_whitespace()).current_dir(workspace_root());
    command
}

/// The cargo that built this program.
pub fn cargo(arguments: &str) -> Command {
    command(env!("CARGO"), arguments)
}

/// Runs a command, and returns an error unless it succeeds.
pub trait Run {
    /// Prints the command line, then the output.
    fn run(&mut self) -> Result;

    /// Returns the standard output.
    fn read_stdout(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result {
        println!("$ {}", format_command_line(self));
        self.stdin(Stdio::inherit()).stdout(Stdio::inherit()).read_stdout().map(drop)
    }

    fn read_stdout(&mut self) -> Result<String> {
        match self.stderr(Stdio::inherit()).output() {
            Ok(output) if output.status.success() => Ok(String::from_utf8(output.stdout)?),
            Ok(output) => Err(format!("`{}` ended with {}", format_command_line(self), output.status).into()),
            Err(error) => Err(format!("cannot start `{}`: {error}", format_command_line(self)).into()),
        }
    }
}

fn format_command_line(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words: Vec<_> = std::iter::once(program).chain(command.get_args()).map(OsStr::to_string_lossy).collect();
    words.join(" ")
}
