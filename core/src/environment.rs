//! Environment variables that name files.

use std::ffi::OsStr;
use std::path::{self, PathBuf};

/// The path in the environment variable `name`, with surrounding whitespace trimmed. `None` if it is unset or blank.
///
/// The path is made absolute, since the program may change its working directory.
pub fn get_environment_path(name: &str) -> Option<PathBuf> {
    parse_path(&std::env::var_os(name)?)
}

fn parse_path(value: &OsStr) -> Option<PathBuf> {
    // An empty path has no absolute form.
    path::absolute(value.to_str().map_or(value, |text| text.trim().as_ref())).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_path_trims_only_surrounding_whitespace() {
        let current_directory = std::env::current_dir().unwrap();
        assert_eq!(parse_path(" My Trace.json \r\n".as_ref()), Some(current_directory.join("My Trace.json")));
        assert_eq!(["", " ", "\r\n"].map(|blank| parse_path(blank.as_ref())), [None, None, None]);
    }
}
