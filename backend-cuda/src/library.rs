//! NVIDIA's libraries, found at run time.
//!
//! cudarc panics when a library or a symbol is missing, and the CUDA version that an application builds it for decides
//! which symbols it has and which NVRTC it looks for. Anything that may be absent, or must match the driver, is loaded
//! here.

use std::iter;
use std::path::PathBuf;

use libloading::Library;
use triga_core::backend::get_environment_path;
use triga_core::{Result, error};

/// The oldest major version of CUDA that works.
pub(crate) const OLDEST_MAJOR: i32 = 12;

/// Declares a table of a library's functions, with `load` to fill it.
macro_rules! functions {
    ($(#[$doc:meta])* $visibility:vis struct $table:ident {
        $(fn $name:ident($($parameter:ty),* $(,)?) -> $result:ty;)*
    }) => {
        $(#[$doc])*
        #[allow(non_snake_case)]
        $visibility struct $table {
            $($visibility $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl $table {
            fn load(library: libloading::Library) -> triga_core::Result<Self> {
                // These libraries start threads and register exit handlers, so they must never be unloaded.
                let library = std::mem::ManuallyDrop::new(library);
                let missing =
                    |name| triga_core::error!(MissingDriver, "{name} is missing; install a newer version of CUDA");
                // SAFETY: the signatures are those of NVIDIA's headers.
                unsafe {
                    Ok(Self { $($name: *library.get(stringify!($name)).map_err(|_| missing(stringify!($name)))?,)* })
                }
            }
        }
    };
}
pub(crate) use functions;

/// Opens the driver's library.
pub(crate) fn open_driver() -> Result<Library> {
    let name = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
    // SAFETY: the driver's initialisers are sound to run at any time.
    unsafe { Library::new(name) }
        .map_err(|_| error!(MissingDriver, "{name} could not be loaded; install NVIDIA's graphics driver to use CUDA"))
}

/// A library of the CUDA toolkit.
pub(crate) struct ToolkitLibrary {
    /// Returns the file name for a major version of CUDA.
    pub file_name: fn(i32) -> String,
    /// The Python package that contains the library.
    pub wheel: &'static str,
}

impl ToolkitLibrary {
    /// Opens the newest version up to `newest_major`.
    pub fn open(&self, newest_major: i32) -> Result<Library> {
        let names: Vec<_> = (OLDEST_MAJOR..=newest_major).rev().map(self.file_name).collect();
        names.iter().find_map(|name| open_toolkit_file(name)).ok_or_else(|| {
            let suffix = if newest_major == 12 { "-cu12" } else { "" };
            error!(
                MissingDriver,
                "{} could not be loaded; install the CUDA toolkit, or the Python package {}{suffix}, and put the \
                 library on the loader's path or under CUDA_HOME",
                names.join(" or "),
                self.wheel,
            )
        })
    }
}

/// Opens a file of the toolkit, from the loader's path or else from the usual install directories.
pub(crate) fn open_toolkit_file(name: &str) -> Option<Library> {
    let install_directories = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(get_environment_path);
    let toolkit_paths = install_directories
        .chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from))
        .flat_map(|root| ["lib64", "lib", "bin", "bin/x64"].map(|subdirectory| root.join(subdirectory).join(name)));
    // SAFETY: the toolkit's initialisers are sound to run at any time.
    iter::once(name.into()).chain(toolkit_paths).find_map(|path| unsafe { Library::new(path) }.ok())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    functions! {
        #[expect(dead_code)]
        struct MissingFunctions {
            fn cuNotInventedYet() -> i32;
        }
    }

    #[test]
    fn error_names_the_missing_function() {
        let error = MissingFunctions::load(libloading::os::unix::Library::this().into()).err().unwrap();
        assert!(error.to_string().contains("cuNotInventedYet is missing"), "{error}");
    }
}
