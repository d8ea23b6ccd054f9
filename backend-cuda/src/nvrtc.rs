//! NVRTC, which compiles CUDA C with no GPU and no toolkit.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr;
use std::sync::{LazyLock, OnceLock};

use cudarc::nvrtc::sys::nvrtcProgram as Program;
use triga_core::{Error, Result, ensure, error, exit};

use crate::driver::Driver;
use crate::library::{self, ToolkitLibrary, functions};

type Status = c_int;
const COMPILATION_FAILED: Status = 6;

/// The newest version to look for when there is no driver to match.
const NEWEST_MAJOR: i32 = 13;

const LIBRARY: ToolkitLibrary = ToolkitLibrary {
    file_name: |major| if cfg!(windows) { format!("nvrtc64_{major}0_0.dll") } else { format!("libnvrtc.so.{major}") },
    wheel: "nvidia-cuda-nvrtc",
};

/// A kernel that exercises every stage of the compiler.
const WARM_UP: Source<'_> = Source { text: include_str!("warm_up.cu"), entry: "warm_up", generated: true };

functions! {
    struct Functions {
        fn nvrtcVersion(*mut c_int, *mut c_int) -> Status;
        fn nvrtcGetErrorString(Status) -> *const c_char;
        fn nvrtcGetNumSupportedArchs(*mut c_int) -> Status;
        fn nvrtcGetSupportedArchs(*mut c_int) -> Status;
        fn nvrtcCreateProgram(
            *mut Program, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char,
        ) -> Status;
        fn nvrtcDestroyProgram(*mut Program) -> Status;
        fn nvrtcCompileProgram(Program, c_int, *const *const c_char) -> Status;
        fn nvrtcGetProgramLogSize(Program, *mut usize) -> Status;
        fn nvrtcGetProgramLog(Program, *mut c_char) -> Status;
        fn nvrtcGetCUBINSize(Program, *mut usize) -> Status;
        fn nvrtcGetCUBIN(Program, *mut c_char) -> Status;
        fn nvrtcGetPTXSize(Program, *mut usize) -> Status;
        fn nvrtcGetPTX(Program, *mut c_char) -> Status;
    }
}

/// Calls an NVRTC function, and names it in the error.
macro_rules! call {
    ($functions:expr => $name:ident($($argument:expr),*)) => {
        $functions.check(stringify!($name), ($functions.$name)($($argument),*))
    };
}

impl Functions {
    fn check(&self, call: &str, status: Status) -> Result<()> {
        // SAFETY: every status has a static name.
        let name = || unsafe { CStr::from_ptr((self.nvrtcGetErrorString)(status)) }.to_string_lossy();
        ensure!(status == 0, Driver, "{call} failed with {}", name());
        Ok(())
    }

    /// Reads one of a program's outputs, through the functions that give its size and its bytes.
    unsafe fn read_output(
        &self,
        program: Program,
        size_of: unsafe extern "C" fn(Program, *mut usize) -> Status,
        read: unsafe extern "C" fn(Program, *mut c_char) -> Status,
    ) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the program is valid, and `bytes` has the reported size.
        unsafe {
            self.check("measuring NVRTC's output", size_of(program, &raw mut size))?;
            let mut bytes = vec![0u8; size];
            self.check("reading NVRTC's output", read(program, bytes.as_mut_ptr().cast()))?;
            Ok(bytes)
        }
    }
}

/// CUDA C to compile.
pub(crate) struct Source<'a> {
    pub text: &'a str,
    pub entry: &'a str,
    /// Whether Triga generated the source, which then needs no textures and no device runtime.
    pub generated: bool,
}

pub(crate) struct Nvrtc {
    functions: Functions,
    _builtins: Option<libloading::Library>,
    pub version: (i32, i32),
    /// The compute capabilities that NVRTC supports, in ascending order: 90 means 9.0.
    architectures: Vec<c_int>,
    fingerprint: OnceLock<Result<Vec<u8>>>,
}

impl Nvrtc {
    pub fn get() -> Result<&'static Self> {
        static NVRTC: LazyLock<Result<Nvrtc>> = LazyLock::new(Nvrtc::load);
        NVRTC.as_ref().map_err(Error::clone)
    }

    fn load() -> Result<Self> {
        // A driver cannot load what a newer major version has compiled.
        let functions = Functions::load(LIBRARY.open(Driver::get().map_or(NEWEST_MAJOR, |driver| driver.version.0))?)?;
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the pointers are to locals, and the list has the length that NVRTC gave.
        let architectures = unsafe {
            call!(functions => nvrtcVersion(&raw mut major, &raw mut minor))?;
            call!(functions => nvrtcGetNumSupportedArchs(&raw mut count))?;
            let mut architectures = vec![0; count as usize];
            call!(functions => nvrtcGetSupportedArchs(architectures.as_mut_ptr()))?;
            architectures
        };
        // NVRTC opens the builtins library by file name, which outside the loader's path works only if it is already
        // loaded.
        let builtins = if cfg!(windows) {
            format!("nvrtc-builtins64_{major}{minor}.dll")
        } else {
            format!("libnvrtc-builtins.so.{major}.{minor}")
        };
        Ok(Self {
            functions,
            _builtins: library::open_toolkit_file(&builtins),
            version: (major, minor),
            architectures,
            fingerprint: OnceLock::new(),
        })
    }

    /// Identifies this build of the compiler, which its version does not, by its output for a fixed kernel. Compiling
    /// that kernel also warms the compiler up.
    pub fn fingerprint(&self) -> Result<&[u8]> {
        let compile = || self.compile(&WARM_UP, self.architectures.first().copied().unwrap_or_default());
        self.fingerprint
            .get_or_init(|| compile().inspect(|_| exit::register_handler()))
            .as_deref()
            .map_err(Error::clone)
    }

    /// The newest architecture that NVRTC supports and whose code runs on `architecture`.
    pub fn select_target(&self, architecture: i32) -> Result<i32> {
        let (major, minor) = self.version;
        self.architectures.iter().copied().rfind(|&supported| supported <= architecture).ok_or_else(|| {
            error!(
                Unsupported,
                "NVRTC {major}.{minor} no longer compiles for sm_{architecture}; install an older NVRTC"
            )
        })
    }

    pub fn get_options(&self, source: &Source<'_>, architecture: i32) -> Result<Vec<String>> {
        let target = self.select_target(architecture)?;
        // For a device that is newer than NVRTC, the driver compiles the PTX.
        let kind = if target == architecture { "sm" } else { "compute" };
        let mut options =
            vec![format!("--gpu-architecture={kind}_{target}"), "--fmad=false".into(), "--std=c++17".into()];
        if source.generated && self.version >= (12, 4) {
            options.push("--minimal".into());
        }
        if self.version >= (12, 9) {
            // NVRTC's disk cache would duplicate Triga's.
            options.push("--no-cache".into());
        }
        Ok(options)
    }

    /// Compiles to an image that `cuModuleLoadData` takes.
    pub fn compile(&self, source: &Source<'_>, architecture: i32) -> Result<Vec<u8>> {
        let _exit_guard = exit::acquire_guard_or_fail()?;
        let (functions, entry) = (&self.functions, source.entry);
        let c_string = |text: &str| {
            CString::new(text)
                .map_err(|_| error!(Compile, "the kernel `{}` has a NUL character; remove it", entry.escape_debug()))
        };
        let (text, file_name) = (c_string(source.text)?, c_string(&format!("{entry}.cu"))?);
        let options = self
            .get_options(source, architecture)?
            .iter()
            .map(|option| c_string(option))
            .collect::<Result<Vec<_>>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let is_native = self.architectures.contains(&architecture);

        let mut program = ptr::null_mut();
        // SAFETY: the strings outlive the program, which is destroyed on every path.
        unsafe {
            call!(functions => nvrtcCreateProgram(&raw mut program, text.as_ptr(), file_name.as_ptr(), 0, ptr::null(), ptr::null()))?;
            let image = match (functions.nvrtcCompileProgram)(program, options.len() as c_int, options.as_ptr()) {
                0 if is_native => functions.read_output(program, functions.nvrtcGetCUBINSize, functions.nvrtcGetCUBIN),
                0 => functions.read_output(program, functions.nvrtcGetPTXSize, functions.nvrtcGetPTX),
                status => Err(self.create_compile_error(program, status, entry)),
            };
            (functions.nvrtcDestroyProgram)(&raw mut program);
            image
        }
    }

    unsafe fn create_compile_error(&self, program: Program, status: Status, entry: &str) -> Error {
        let functions = &self.functions;
        // SAFETY: the program is valid.
        let log =
            unsafe { functions.read_output(program, functions.nvrtcGetProgramLogSize, functions.nvrtcGetProgramLog) };
        let log = String::from_utf8_lossy(log.as_deref().unwrap_or_default());
        let log = log.trim_end_matches(['\0', '\n']);
        match functions.check("nvrtcCompileProgram", status) {
            Err(failure) if status != COMPILATION_FAILED => error!(Driver, "{failure} on `{entry}`:\n{log}"),
            _ => error!(Compile, "NVRTC could not compile `{entry}`:\n{log}"),
        }
    }
}
