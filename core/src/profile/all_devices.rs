//! Profiles that record every device, including those that are opened while they run.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Sink;
use crate::context::Context;
use crate::registry;

static SINKS: Mutex<Vec<Sink>> = Mutex::new(Vec::new());

pub(super) fn attach_sink(sink: &Sink) {
    SINKS.lock().push(sink.clone());
    registry::list_contexts().iter().for_each(|context| context.attach(sink));
}

pub(super) fn detach_sink(sink: &Sink) {
    SINKS.lock().retain(|other| !Arc::ptr_eq(other, sink));
    registry::list_contexts().iter().for_each(|context| context.recorder.detach(sink));
}

/// Adds a device that has just been registered to the running profiles.
pub(super) fn attach_context(context: &Context) {
    SINKS.lock().iter().for_each(|sink| context.attach(sink));
}
