//! Everything that CI runs.

use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use clap::ValueEnum;

use crate::command::{Run, cargo, command};
use crate::{Result, examples, install, python};

/// One set of packages and features for every build, so that each dependency is compiled once.
const ALL_PACKAGES_AND_FEATURES: &str = "--workspace --all-features";

/// PoCL and lavapipe.
const DRIVERS: &str = "--device opencl:cpu:0 --device wgpu:cpu:0 --require opencl,wgpu";

/// Each backend's feature, and the crate that only that feature may depend on.
const DRIVER_CRATES: [(&str, &str); 4] =
    [("cuda", "cudarc"), ("opencl", "opencl3"), ("wgpu", "wgpu"), ("host", "triga-backend-host")];

/// A test step.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Step {
    /// Install PoCL, lavapipe and NVRTC where they are missing
    Install,
    /// rustfmt
    Format,
    /// clippy on all targets, with warnings denied
    Clippy,
    /// Each backend alone, and none, builds without the others' drivers
    Features,
    /// Tests and doc tests, which include conformance on the host and the fuzzers
    Tests,
    /// The array crate's reference count and lock token, in every interleaving that loom finds
    Loom,
    /// Conformance on PoCL and lavapipe
    Drivers,
    /// The same in adopted contexts with non-default configurations
    Adopted,
    /// The C program that lends its OpenCL context, and the wgpu renderer
    Interop,
    /// The example programs on the host, PoCL and lavapipe, one of them on two MPI ranks
    Examples,
    /// The Python wheel, against NumPy and PyOpenCL; ruff and mypy
    Python,
    /// Conformance on the host, checking for races, with WebGPU's capabilities
    Webgpu,
    /// The same with a CUDA GPU's capabilities, and NVRTC compiling every kernel
    Cuda,
    /// Only when named: conformance on lavapipe under the Vulkan validation layer
    Validation,
    /// Only when named: conformance on Intel's OpenCL runtime for CPUs, which micromamba installs
    Intel,
    /// Only when named: the fuzzers of WGSL text and selectors, with 20 times as many cases
    Fuzz,
}

impl Step {
    fn is_default(self) -> bool {
        !matches!(self, Self::Validation | Self::Intel | Self::Fuzz)
    }
}

/// Runs the `selected` steps, or those of CI. A failed step does not stop the others, unless it is the installation.
pub fn run(selected: &[Step]) -> Result {
    let tests = Tests { programs: env::current_exe()?.with_file_name("") };
    let mut summary = String::new();
    let mut failed = Vec::new();
    let is_selected = |step: &&Step| if selected.is_empty() { step.is_default() } else { selected.contains(step) };
    for &step in Step::value_variants().iter().filter(is_selected) {
        let name = format!("{step:?}").to_lowercase();
        println!("\n==> {name}");
        let started = Instant::now();
        let result = tests.run(step);
        let status = result.as_ref().map_or_else(|error| format!("FAILED: {error}"), |()| "ok".into());
        let line = format!("{name:<10}{:>5} s  {status}\n", started.elapsed().as_secs());
        print!("<== {line}");
        summary += &line;
        match result {
            Ok(()) => {}
            Err(error) if step == Step::Install => return Err(error),
            Err(_) => failed.push(name),
        }
    }
    print!("\n{summary}");
    if failed.is_empty() { Ok(()) } else { Err(format!("to try again: cargo xtask test {}", failed.join(" ")).into()) }
}

struct Tests {
    /// Cargo's output directory for the workspace's programs.
    programs: PathBuf,
}

impl Tests {
    fn run(&self, step: Step) -> Result {
        match step {
            Step::Install => install::install_all(),
            Step::Format => cargo("fmt --all --check").run(),
            Step::Clippy => cargo(&format!("clippy {ALL_PACKAGES_AND_FEATURES} --all-targets -- -D warnings")).run(),
            Step::Features => ["", "cuda", "opencl", "wgpu", "host"].into_iter().try_for_each(check_single_feature),
            Step::Tests => {
                cargo(&format!("test {ALL_PACKAGES_AND_FEATURES} --no-fail-fast")).envs(self.get_environment()?).run()
            }
            Step::Loom => run_loom(),
            Step::Drivers => self.prepare_conformance(DRIVERS)?.run(),
            // With two devices, PoCL gives a context that has more than the one in use.
            Step::Adopted => {
                self.prepare_conformance(DRIVERS)?.arg("--adopted").env("POCL_DEVICES", "pthread pthread").run()
            }
            Step::Interop => self.run_interop_examples(),
            Step::Python => python::test(&self.programs.join("python"), &self.get_environment()?),
            Step::Examples => examples::run(ALL_PACKAGES_AND_FEATURES, &self.programs, &self.get_environment()?),
            Step::Webgpu => self.prepare_conformance("--imitate webgpu")?.run(),
            Step::Cuda => self.prepare_conformance("--imitate cuda --nvrtc")?.run(),
            Step::Fuzz => {
                let mut fuzz = cargo(&format!("test {ALL_PACKAGES_AND_FEATURES} --test fuzz"));
                fuzz.envs(self.get_environment()?).env("TRIGA_FUZZ_ROUNDS", "20").run()
            }
            Step::Validation => self.run_validation(),
            Step::Intel => self
                .prepare_conformance("--device opencl:cpu")?
                .env("OCL_ICD_VENDORS", install::install_intel_runtime()?)
                .run(),
        }
    }

    fn prepare_conformance(&self, arguments: &str) -> Result<Command> {
        cargo(&format!("build --quiet {ALL_PACKAGES_AND_FEATURES} --bins --tests")).run()?;
        let threads = std::thread::available_parallelism()?;
        self.create_command("triga-conformance", &format!("{arguments} --quiet --threads {threads}"))
    }

    /// The validation layer prints its findings, and does not change test results.
    fn run_validation(&self) -> Result {
        install::install_packages(&["vulkan-validationlayers"])?;
        let mut conformance = self.prepare_conformance("--device wgpu:cpu:0 --skip process::")?;
        let output = conformance.env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation").output()?;
        let printed = String::from_utf8_lossy_owned([output.stdout, output.stderr].concat());
        print!("{printed}");
        match printed.matches("Validation Error").count() {
            0 if output.status.success() => Ok(()),
            errors => Err(format!("{errors} validation errors, and conformance ended with {}", output.status).into()),
        }
    }

    fn run_interop_examples(&self) -> Result {
        cargo(&format!("build --quiet {ALL_PACKAGES_AND_FEATURES} --lib --examples")).run()?;
        let mut compiler =
            command("cc", "-Wall -Wextra -Werror examples/c_host/main.c -lsmoother -lOpenCL -Wl,-rpath,$ORIGIN");
        compiler.arg("-L").arg(&self.programs).arg("-o").arg(self.programs.join("c_host")).run()?;
        self.create_command("c_host", "")?.run()?;
        self.create_command("examples/wgpu_render", "")?.arg(self.programs.join("ripples.png")).run()
    }

    fn create_command(&self, name: &str, arguments: &str) -> Result<Command> {
        let mut program = command(self.programs.join(name), arguments);
        program.envs(self.get_environment()?);
        Ok(program)
    }

    fn get_environment(&self) -> Result<[(&'static str, PathBuf); 4]> {
        let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let inherited = env::split_paths(&inherited).filter(|path| !path.as_os_str().is_empty());
        let libraries = env::join_paths(inherited.chain([install::get_nvrtc_library_directory()?]))?;
        Ok([
            ("LD_LIBRARY_PATH", libraries.into()),
            ("TRIGA_CACHE_DIR", self.programs.join("kernel-cache")),
            ("TRIGA_DEVICE", "host".into()),
            // Mesa prints a warning if this is unset.
            ("XDG_RUNTIME_DIR", env::var_os("XDG_RUNTIME_DIR").map_or_else(env::temp_dir, PathBuf::from)),
        ])
    }
}

/// The loom tests are a separate workspace.
fn run_loom() -> Result {
    const MANIFEST: &str = "--manifest-path array/loom/Cargo.toml";
    cargo(&format!("fmt {MANIFEST} --check")).run()?;
    cargo(&format!("clippy {MANIFEST} --all-targets -- -D warnings")).run()?;
    cargo(&format!("test {MANIFEST}")).run()
}

fn check_single_feature(feature: &str) -> Result {
    let selection = format!("--package triga --no-default-features --features={feature}");
    let tree = cargo(&format!("tree {selection} --edges normal --prefix none")).read_stdout()?;
    for (driver_feature, driver) in DRIVER_CRATES {
        let is_present = tree.lines().any(|line| line.split(' ').next() == Some(driver));
        if is_present != (driver_feature == feature) {
            let state = if is_present { "in" } else { "missing from" };
            return Err(format!("with features [{feature}], {driver} is {state} the dependency tree").into());
        }
    }
    cargo(&format!("clippy {selection} -- -D warnings")).run()
}
