//! Keeps a child of `fork` from running the exit handlers of a driver that its parent has opened.
//!
//! Those of NVIDIA's Vulkan driver stall the parent's queue, and those of Intel's OpenCL runtime can hang the child.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

/// Makes `exit` run only the handlers that are registered after this call.
pub fn skip_inherited_exit_handlers() {
    extern "C" fn exit_immediately(status: c_int, _: *mut c_void) {
        // SAFETY: a null stream flushes all streams, as `exit` would have.
        unsafe {
            libc::fflush(null_mut());
            libc::_exit(status);
        }
    }
    crate::exit::on_exit(exit_immediately, null_mut());
}
