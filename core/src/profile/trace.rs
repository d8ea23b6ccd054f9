//! `TRIGA_TRACE=trace.json`: one profile of every device in the process, written as it exits.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::{Profile, Sink, all_devices};
use crate::context::Context;
use crate::environment::get_environment_path;
use crate::{fork, registry};

struct Trace {
    path: PathBuf,
    sink: Sink,
    /// A child of `fork` must not overwrite its parent's file.
    fork_generation: u32,
}

static TRACE: OnceLock<Option<Trace>> = OnceLock::new();

/// Adds a new device to the trace, if `TRIGA_TRACE` is set, and to every other profile of all devices.
pub(crate) fn register_context(context: &Arc<Context>) {
    TRACE.get_or_init(|| {
        let path = get_environment_path("TRIGA_TRACE")?;
        let sink = Arc::new(Mutex::new(Profile::new()));
        all_devices::attach_sink(&sink);
        Some(Trace { path, sink, fork_generation: fork::get_generation() })
    });
    all_devices::attach_context(context);
}

/// Waits for unfinished work and writes the trace, if `TRIGA_TRACE` is set. The exit handler calls this.
pub(crate) fn write_file() {
    let Some(Some(trace)) = TRACE.get() else { return };
    if trace.fork_generation != fork::get_generation() {
        return;
    }
    let write = || {
        // A dropped device has already delivered its records. Failed or interrupted work has no records.
        for context in registry::list_contexts() {
            _ = context.collect_records();
        }
        let profile = trace.sink.lock().finish();
        profile.write_perfetto(&trace.path).unwrap_or_else(|error| eprintln!("TRIGA_TRACE: {error}"));
    };
    // The exiting thread's thread-locals, which a driver may need, are destroyed. Windows has terminated all other
    // threads.
    if cfg!(windows) || std::thread::Builder::new().spawn(write).map(|thread| thread.join()).is_err() {
        write();
    }
}
