//! The differences between CUDA C and OpenCL C.

use naga::{AddressSpace, Scalar, ScalarKind};

/// A language to translate to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// CUDA C, for NVRTC.
    Cuda,
    /// OpenCL C 1.2.
    OpenCl,
    /// OpenCL C 1.2 for NVIDIA's own driver, which has subgroups of 32 through inline PTX, and CUDA's math library.
    NvidiaOpenCl,
    /// OpenCL C 1.2 for PoCL on a CPU, with no barrier of a checked kernel under a branch.
    Pocl,
}

impl Dialect {
    pub(crate) fn syntax(self) -> &'static Syntax {
        match self {
            Self::Cuda => &CUDA,
            Self::OpenCl => &OPENCL,
            Self::NvidiaOpenCl => &NVIDIA_OPENCL,
            Self::Pocl => &POCL,
        }
    }

    /// The width of a subgroup, if kernels may use subgroup operations.
    pub fn subgroup_size(self) -> Option<u32> {
        self.syntax().subgroup_size
    }
}

/// One dialect, as data.
pub(crate) struct Syntax {
    pub name: &'static str,
    /// The files of [helpers](crate::helpers), in order of preference.
    pub helpers: &'static [&'static str],
    /// Formats a kernel's qualifiers and return type, given its workgroup size.
    pub kernel: fn([u32; 3]) -> String,
    /// The qualifiers of any other function.
    pub function: &'static str,
    /// The qualifiers of a constant at file scope.
    pub constant: &'static str,
    /// The qualifiers of a variable in workgroup memory.
    pub workgroup_variable: &'static str,
    /// The qualifiers of the target type of a pointer into workgroup memory.
    pub workgroup_pointer: &'static str,
    /// The qualifiers of the target type of a pointer into a buffer.
    pub buffer_pointer: &'static str,
    pub restrict: &'static str,
    pub local_id: [&'static str; 3],
    pub workgroup_id: [&'static str; 3],
    /// The suffix of a library function's `f32` variant.
    pub f32_suffix: &'static str,
    /// The built-in type whose vectors, such as `float4`, hold this scalar. Other vectors are structs.
    pub vector_base: fn(Scalar) -> Option<&'static str>,
    /// Whether the kernel, and not the launch, adds a binding's offset to its pointer.
    pub adds_offsets: bool,
    pub subgroup_size: Option<u32>,
    /// Whether the driver miscompiles a barrier that is under a branch. Such a dialect has no subgroups.
    pub needs_unconditional_barriers: bool,
    /// A statement that keeps the compiler from assuming that the loop around it ends, if it would.
    pub loop_side_effect: Option<&'static str>,
    /// The library functions that are specified to be within 4 ulp in `f32` and `f64`, with C99's special values. Each
    /// replaces the prelude's `triga_<name>_f32` and `triga_<name>_f64`, as does any helper `native_<name>`.
    pub accurate_functions: &'static [&'static str],
}

impl Syntax {
    /// The qualifiers of the target type of a pointer into `space`.
    pub fn get_pointer_qualifier(&self, space: AddressSpace) -> &'static str {
        match space {
            AddressSpace::Storage { .. } | AddressSpace::Uniform => self.buffer_pointer,
            AddressSpace::WorkGroup => self.workgroup_pointer,
            _ => "",
        }
    }

    /// The suffix of a library function's variant for `scalar`.
    pub fn get_suffix(&self, scalar: Scalar) -> &'static str {
        if scalar == Scalar::F32 { self.f32_suffix } else { "" }
    }
}

const COMMON: &str = include_str!("common.h");
const NVIDIA: &str = include_str!("nvidia.h");
const WARP: &str = include_str!("warp.h");

const CUDA: Syntax = Syntax {
    name: "CUDA C",
    helpers: &[include_str!("cuda.h"), NVIDIA, WARP, COMMON],
    kernel: |[x, y, z]| format!("extern \"C\" __global__ __launch_bounds__({}) void", x * y * z),
    function: "static __device__ __forceinline__",
    constant: "static __device__ const",
    workgroup_variable: "__shared__",
    workgroup_pointer: "",
    buffer_pointer: "",
    restrict: "__restrict__",
    local_id: ["threadIdx.x", "threadIdx.y", "threadIdx.z"],
    workgroup_id: ["blockIdx.x", "blockIdx.y", "blockIdx.z"],
    f32_suffix: "f",
    vector_base: |_| None,
    adds_offsets: false,
    subgroup_size: Some(32),
    needs_unconditional_barriers: false,
    loop_side_effect: Some("asm volatile(\"\");"),
    // CUDA's `pow` and `log2` and `log10` miss results that could be exact, and its `hypot` overflows early.
    accurate_functions: &[
        "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cos", "cosh", "erf", "exp", "exp2", "expm1",
        "fmod", "log", "log1p", "sin", "sinh", "sqrt", "tan", "tanh",
    ],
};

const OPENCL: Syntax = Syntax {
    name: "OpenCL C",
    helpers: &[include_str!("opencl.h"), COMMON],
    kernel: |[x, y, z]| format!("__kernel __attribute__((reqd_work_group_size({x}, {y}, {z}))) void"),
    function: "static inline __attribute__((always_inline))",
    constant: "__constant",
    workgroup_variable: "__local",
    workgroup_pointer: "__local ",
    buffer_pointer: "__global ",
    restrict: "restrict",
    local_id: ["(u32)get_local_id(0)", "(u32)get_local_id(1)", "(u32)get_local_id(2)"],
    workgroup_id: ["(u32)get_group_id(0)", "(u32)get_group_id(1)", "(u32)get_group_id(2)"],
    f32_suffix: "",
    vector_base: |scalar| match (scalar.kind, scalar.width) {
        (ScalarKind::Sint, 2) => Some("short"),
        (ScalarKind::Sint, 4) => Some("int"),
        (ScalarKind::Sint, 8) => Some("long"),
        (ScalarKind::Uint | ScalarKind::Float, 2) => Some("ushort"),
        (ScalarKind::Uint, 4) => Some("uint"),
        (ScalarKind::Uint, 8) => Some("ulong"),
        (ScalarKind::Float, 4) => Some("float"),
        (ScalarKind::Float, 8) => Some("double"),
        _ => None,
    },
    adds_offsets: true,
    subgroup_size: None,
    needs_unconditional_barriers: false,
    loop_side_effect: None,
    // Intel's `fmod` is wrong on subnormals.
    accurate_functions: &[
        "acos", "acosh", "asin", "asinh", "cos", "cosh", "exp", "exp2", "expm1", "hypot", "log", "log10", "log1p",
        "log2", "sin", "sinh", "sqrt",
    ],
};

const NVIDIA_OPENCL: Syntax = Syntax {
    helpers: &[include_str!("opencl.h"), include_str!("ptx.h"), NVIDIA, WARP, COMMON],
    subgroup_size: CUDA.subgroup_size,
    loop_side_effect: CUDA.loop_side_effect,
    accurate_functions: CUDA.accurate_functions,
    ..OPENCL
};

const POCL: Syntax = Syntax { needs_unconditional_barriers: true, ..OPENCL };
