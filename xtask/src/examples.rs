//! Runs the example programs with small sizes on every device that needs no GPU. Each checks its own result.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use crate::command::{Run, cargo, command};
use crate::{Result, install};

const DEVICES: [&str; 3] = ["host", "opencl:cpu:0", "wgpu:cpu:0"];

/// Each example's name and arguments.
const EXAMPLES: [(&str, &str); 4] =
    [("heat", "64 20 --profile --trace heat.json"), ("wave", "16 4"), ("poisson", "32"), ("monte_carlo", "4096")];

/// Open MPI, and what bindgen needs to read its header.
const MPI_PACKAGES: &[&str] = &["libopenmpi-dev", "openmpi-bin", "libclang-dev", "pkg-config"];
const MPI_MANIFEST: &str = "--manifest-path examples/mpi_heat/Cargo.toml";
/// The grid size is odd, so that the two ranks' partitions differ in size.
const MPI_RUN: &str = "--allow-run-as-root --oversubscribe --timeout 300 -n 2 ./mpi-heat 65 20";

/// Builds the `selection` of packages and features, and runs the examples in `programs`, cargo's output directory.
pub fn run(selection: &str, programs: &Path, environment: &[(&str, impl AsRef<Path>)]) -> Result {
    install::install_packages(MPI_PACKAGES)?;
    let messages = build(cargo(&format!("build {selection} --lib --examples")))?;
    build_mpi_heat(programs, &messages)?;
    for device in DEVICES {
        let examples = EXAMPLES.map(|(name, arguments)| command(programs.join("examples").join(name), arguments));
        for mut example in examples.into_iter().chain([command("mpirun", MPI_RUN)]) {
            example.envs(environment.iter().map(|(name, value)| (name, value.as_ref())));
            example.env("TRIGA_DEVICE", device).current_dir(programs).run()?;
        }
    }
    Ok(())
}

/// Cargo would recompile Triga and its dependencies for another workspace. So cargo builds only `mpi`, and the program
/// is linted and linked against this workspace's libraries, which `messages` lists.
fn build_mpi_heat(programs: &Path, messages: &str) -> Result {
    cargo(&format!("fmt {MPI_MANIFEST} --check")).run()?;
    let mut bindings = cargo(&format!("build {MPI_MANIFEST} --package mpi"));
    bindings.env("CARGO_PROFILE_DEV_DEBUG", "false").arg("--target-dir").arg(programs.join("mpi"));
    let bindings = build(bindings)?;

    let mut compiler = command("clippy-driver", "examples/mpi_heat/src/main.rs --edition 2024 -D warnings");
    for (name, messages) in [("triga", messages), ("clap", messages), ("mpi", &bindings)] {
        compiler.arg(format!("--extern={name}={}", find_library(messages, name)?.display()));
    }
    let directories =
        BTreeSet::from_iter(list_libraries(messages).chain(list_libraries(&bindings)).filter_map(Path::parent));
    compiler.args(directories.iter().map(|directory| format!("-Ldependency={}", directory.display())));
    compiler.arg("-o").arg(programs.join("mpi-heat")).run()
}

/// Runs `cargo`, and returns its JSON messages, which list every artifact, including those that were up to date.
fn build(mut cargo: Command) -> Result<String> {
    cargo.args(["--quiet", "--message-format=json-render-diagnostics"]).read_stdout()
}

/// The library artifacts in `messages`, including procedural macros.
fn list_libraries(messages: &str) -> impl Iterator<Item = &Path> {
    messages.split('"').filter(|text| text.ends_with(".rlib") || text.ends_with(".so")).map(Path::new)
}

fn find_library<'a>(messages: &'a str, name: &str) -> Result<&'a Path> {
    let has_name = |path: &&Path| {
        let stem = path.file_name().and_then(|file| file.to_str()?.strip_circumfix("lib", ".rlib"));
        stem.is_some_and(|stem| stem.split('-').next() == Some(name))
    };
    Ok(list_libraries(messages).find(has_name).ok_or_else(|| format!("cargo built no library `{name}`"))?)
}
