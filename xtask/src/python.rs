//! The Python module, tested as the wheel that a user installs.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use crate::command::{Run, command};
use crate::{Result, install};

/// Builds and checks the wheel in a virtual environment under `directory`, which later runs reuse.
pub fn test(directory: &Path, environment: &[(&str, impl AsRef<OsStr>)]) -> Result {
    let (venv, wheels) = (directory.join("venv"), directory.join("wheels"));
    let tool = |name: &str, arguments: &str| {
        let mut tool = command(venv.join("bin").join(name), arguments);
        tool.envs(environment.iter().map(|(name, value)| (name, value)));
        tool
    };
    if !venv.join("bin/pip").exists() {
        if command("python3", "-m ensurepip --version").read_stdout().is_err() {
            install::install_packages(&["python3-venv"])?;
        }
        command("python3", "-m venv").arg(&venv).run()?;
    }
    let pip = |arguments| tool("pip", &format!("install --quiet --disable-pip-version-check {arguments}"));
    pip("--no-compile --requirement python/requirements-dev.txt").run()?;
    tool("ruff", "check").run()?;
    tool("ruff", "format --check").run()?;
    tool("mypy", "").run()?;

    if wheels.exists() {
        fs::remove_dir_all(&wheels)?;
    }
    let build = "build --manifest-path python/Cargo.toml --profile dev --features as-in-workspace --out";
    tool("maturin", build).arg(&wheels).run()?;
    pip("--force-reinstall --no-index triga --find-links").arg(&wheels).run()?;
    tool("stubtest", "triga --concise").run()?;
    // Naming the second path makes a missing OpenCL an error instead of skipping those tests.
    tool("pytest", "--quiet python/tests python/tests/test_pyopencl.py").run()
}
