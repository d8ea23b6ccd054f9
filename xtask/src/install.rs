//! Installing what the tests need on Debian and Ubuntu.

use std::path::PathBuf;
use std::process::Command;

use directories::BaseDirs;

use crate::Result;
use crate::command::{Run, command};

/// PoCL and lavapipe with their loaders, and the OpenCL headers for the C example.
const DRIVERS: &[&str] =
    &["ocl-icd-libopencl1", "ocl-icd-opencl-dev", "pocl-opencl-icd", "libvulkan1", "mesa-vulkan-drivers"];

const NVRTC_VERSION: &str = "13.5.79";

/// Installs all missing dependencies, after a prompt unless the user is root or this is CI.
pub fn install_all() -> Result {
    install_packages(DRIVERS)?;
    if !get_nvrtc_library_directory()?.exists() {
        install_nvrtc()?;
    }
    Ok(())
}

/// The directory that holds `libnvrtc.so.13`.
pub fn get_nvrtc_library_directory() -> Result<PathBuf> {
    Ok(get_nvrtc_directory()?.join("nvidia/cu13/lib"))
}

fn get_nvrtc_directory() -> Result<PathBuf> {
    get_cache_path(&format!("nvrtc-{NVRTC_VERSION}"))
}

fn get_cache_path(name: &str) -> Result<PathBuf> {
    let directories = BaseDirs::new().ok_or_else(|| format!("there is no home directory to keep {name} in"))?;
    Ok(directories.cache_dir().join("triga-xtask").join(name))
}

/// Installs Intel's OpenCL runtime if it is missing, and returns the ICD directory that lists only that driver.
pub fn install_intel_runtime() -> Result<PathBuf> {
    let prefix = get_cache_path("intel-opencl")?;
    let vendors = prefix.join("etc/OpenCL/vendors");
    if !vendors.exists() {
        confirm_installation(&format!("conda-forge's intel-opencl-rt into {}", prefix.display()))?;
        command("micromamba", "create --yes --quiet --channel conda-forge intel-opencl-rt --prefix")
            .arg(prefix)
            .run()?;
    }
    Ok(vendors)
}

fn install_nvrtc() -> Result {
    let directory = get_nvrtc_directory()?;
    if command("python3", "-m pip --version").read_stdout().is_err() {
        install_packages(&["python3-pip"])?;
    }
    confirm_installation(&format!("NVIDIA's nvidia-cuda-nvrtc wheel into {}", directory.display()))?;
    let install = format!("-m pip install --quiet --upgrade --no-deps nvidia-cuda-nvrtc=={NVRTC_VERSION} --target");
    command("python3", &install).arg(directory).run()
}

/// Installs the Debian packages that are missing.
pub fn install_packages(required: &[&str]) -> Result {
    let states = command("dpkg-query", "--show").arg("--showformat=${Package} ${db:Status-Status}\n").read_stdout();
    let states = states.map_err(|error| format!("{error}; only Debian and Ubuntu can be set up automatically"))?;
    let is_installed = |package: &str| states.lines().any(|line| line.split_once(' ') == Some((package, "installed")));
    let missing: Vec<_> = required.iter().copied().filter(|package| !is_installed(package)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    confirm_installation(&format!("{} with apt-get", missing.join(", ")))?;
    apt_get("update")?.run()?;
    apt_get("install --yes --no-install-recommends")?.args(missing).run()
}

fn apt_get(arguments: &str) -> Result<Command> {
    let line = format!("DEBIAN_FRONTEND=noninteractive apt-get --quiet {arguments}");
    Ok(command(if is_root()? { "env" } else { "sudo" }, &line))
}

fn is_root() -> Result<bool> {
    Ok(command("id", "-u").read_stdout()?.trim() == "0")
}

fn confirm_installation(what: &str) -> Result {
    let is_ci = std::env::var("CI").is_ok_and(|value| !matches!(&*value.to_lowercase(), "" | "0" | "false"));
    if is_ci || is_root()? {
        return Ok(());
    }
    eprint!("Install {what}? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    match &*answer.trim().to_lowercase() {
        "y" | "yes" => Ok(()),
        _ => Err(format!("the tests need {what}").into()),
    }
}
