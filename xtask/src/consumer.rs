//! Tests Triga as an external user installs it: from git, or as packages. Only committed files are used.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::Result;
use crate::command::{Run, cargo, command, workspace_root};

/// The workspace's crates that are not published.
const UNPUBLISHED_CRATES: [&str; 4] = ["triga-bench", "triga-example-c-host", "triga-python", "xtask"];

/// A consumer's `cudarc` dependency, with a different CUDA version and linking mode.
const CONSUMER_CUDARC: &str = r#"cudarc = { version = "0.19", default-features = false, features = ["driver", "cuda-12060", "dynamic-loading"] }"#;

pub fn run() -> Result {
    let scratch = tempfile::tempdir()?;
    let consumer = Consumer {
        scratch: scratch.path(),
        url: format!("file://{}", workspace_root().display()),
        commit: command("git", "rev-parse HEAD").read_stdout()?.trim().into(),
    };
    for feature in ["host", "opencl", "wgpu", "cuda"] {
        consumer.test_readme_program(feature, "")?;
    }
    consumer.test_readme_program("cuda", CONSUMER_CUDARC)?;
    consumer.test_cargo_install()?;
    consumer.test_cargo_package()
}

struct Consumer<'a> {
    scratch: &'a Path,
    url: String,
    commit: String,
}

impl Consumer<'_> {
    /// Creates a cargo command that runs outside the checkout, with a build directory that later runs reuse.
    fn cargo(&self, directory: &Path, arguments: &str) -> Command {
        let mut cargo = cargo(arguments);
        cargo.current_dir(directory).env("CARGO_TARGET_DIR", workspace_root().join("target/consumer"));
        cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env_remove("TRIGA_DEVICE");
        cargo
    }

    fn test_readme_program(&self, feature: &str, other_dependency: &str) -> Result {
        println!("\n==> the README with `{feature}` {other_dependency}");
        let readme = command("git", "show HEAD:README.md").read_stdout()?;
        let program = readme.split_once("```rust\n").and_then(|(_, rest)| rest.split_once("```"));
        let (Self { url, commit, .. }, directory) = (self, self.scratch.join("consumer"));
        let manifest = format!(
            "[package]\nname = \"consumer\"\nedition = \"2024\"\n\n[dependencies]\n{other_dependency}\n\
             triga = {{ git = {url:?}, rev = {commit:?}, default-features = false, features = [{feature:?}] }}\n"
        );
        fs::create_dir_all(directory.join("src"))?;
        fs::write(directory.join("Cargo.toml"), manifest)?;
        fs::write(directory.join("src/main.rs"), program.ok_or("the README has no Rust code")?.0)?;
        self.cargo(&directory, "build --quiet").run()?;

        let output = self.cargo(&directory, "run --quiet").output()?;
        let printed = String::from_utf8_lossy_owned([output.stdout, output.stderr].concat());
        print!("{printed}");
        // Every other backend has a driver for the CPU.
        let lacks_a_gpu = feature == "cuda" && output.status.code() == Some(1) && printed.contains("libcuda");
        if output.status.success() || lacks_a_gpu {
            Ok(())
        } else {
            Err(format!("the README program ended with {}", output.status).into())
        }
    }

    fn test_cargo_install(&self) -> Result {
        println!("\n==> cargo install");
        let mut install = self.cargo(self.scratch, "install --quiet --debug triga-conformance --root .");
        install.args(["--git", &self.url, "--rev", &self.commit]).run()?;
        command(self.scratch.join("bin/triga-conformance"), "--device host --quiet device:: sort::").run()
    }

    fn test_cargo_package(&self) -> Result {
        println!("\n==> cargo package");
        let clone = self.scratch.join("clone");
        command("git", "clone --quiet").arg(workspace_root()).arg(&clone).run()?;
        // Cargo takes a version in its temporary registry never to change, so a reused one would serve old code.
        let mut package = self.cargo(&clone, "package --workspace");
        package.env("CARGO_TARGET_DIR", self.scratch.join("target"));
        package.args(UNPUBLISHED_CRATES.iter().flat_map(|name| ["--exclude", name])).run()
    }
}
