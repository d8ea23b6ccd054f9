//! The functions that WGSL defines portably, and that a backend may replace by native operations.

use std::fmt;

use naga::{Function, Handle};

use super::Shader;

/// A replaceable function. It displays as its name in WGSL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic<'a> {
    /// A function of the math prelude.
    Math {
        /// What it computes, such as `sqrt`.
        function: &'a str,
        /// Its scalar type, such as `f32`.
        type_name: &'a str,
    },
    /// An access that [`narrow_access`](crate::Capabilities::narrow_access) describes.
    Subword {
        /// Whether it stores, and does not load.
        is_store: bool,
        /// 8 or 16.
        bit_count: u32,
        /// The name of the buffer.
        binding: &'a str,
    },
}

impl fmt::Display for Intrinsic<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Math { function, type_name } => write!(f, "triga_{function}_{type_name}"),
            Self::Subword { is_store, bit_count, binding } => {
                write!(f, "triga_{}{bit_count}_{binding}", if is_store { "store" } else { "load" })
            }
        }
    }
}

impl Shader {
    /// The intrinsic that one of its functions defines, if any.
    pub fn find_intrinsic(&self, handle: Handle<Function>) -> Option<Intrinsic<'_>> {
        let functions = &self.module.functions;
        let name = functions[handle].name.as_deref()?.strip_prefix("triga_")?;
        if functions.get_span(handle).to_range().is_some_and(|span| span.start >= self.prelude_start) {
            return name.rsplit_once('_').map(|(function, type_name)| Intrinsic::Math { function, type_name });
        }
        let (operation, binding) = name.split_once('_')?;
        let (is_store, bit_count) = match operation {
            "load8" => (false, 8),
            "load16" => (false, 16),
            "store8" => (true, 8),
            "store16" => (true, 16),
            _ => return None,
        };
        Some(Intrinsic::Subword { is_store, bit_count, binding })
    }
}
