//! Kernel launches: checked with named arguments, native with positional arguments, and unchecked for libraries.

mod argument;
mod builder;
mod dispatch;
mod library;
mod native;
mod replay;
mod signature;

pub(crate) use argument::ValueType;
pub use argument::{Argument, Bindable, Contents};
pub use builder::LaunchBuilder;
pub use dispatch::{Dispatch, LaunchMetadata};
pub use library::{LibraryOp, Matmul, MatrixLayout, Sort};
pub use native::NativeLaunchBuilder;
pub use replay::Replay;
pub(crate) use signature::Signature;

use crate::{Result, ensure};

/// The extent of a launch, before the workgroup size is applied.
#[derive(Clone, Copy)]
enum Grid {
    Threads([u64; 3]),
    Workgroups([u64; 3]),
}

fn pad_to_three_dimensions<const N: usize>(extent: [usize; N]) -> [u64; 3] {
    const { assert!(N >= 1 && N <= 3, "a grid has one, two or three dimensions") };
    std::array::from_fn(|axis| extent.get(axis).map_or(1, |&length| length as u64))
}

impl Grid {
    fn count_workgroups(grid: Option<Self>, workgroup_size: [u32; 3]) -> Result<[u32; 3]> {
        let workgroups = match grid {
            Some(Self::Threads(threads)) => [0, 1, 2].map(|axis| threads[axis].div_ceil(workgroup_size[axis].into())),
            Some(Self::Workgroups(workgroups)) => workgroups,
            None => {
                return Err(crate::error!(
                    Argument,
                    "the launch has no grid; call `.threads([..])` or `.workgroups([..])`"
                ));
            }
        };
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            let (count, size) = (workgroups[axis], workgroup_size[axis]);
            ensure!(
                count <= u32::MAX.into() && count * u64::from(size) <= 1 << 32,
                Limit,
                "{count} workgroups of {size} along {name} exceed the range of 32-bit ids; use another dimension"
            );
        }
        Ok(workgroups.map(|count| count as u32))
    }
}

/// Prefixes `error` with the name of `kernel`.
fn make_launch_error(kernel: &crate::Kernel, error: &crate::Error) -> crate::Error {
    crate::Error::new(error.kind(), format!("cannot launch `{}`: {error}", kernel.name()))
}
