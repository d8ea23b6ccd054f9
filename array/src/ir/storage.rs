//! The elements of a materialized node.

use std::sync::Arc;

use triga_core::Memory;

use super::DeferredErrors;

/// Shared device memory. While a clone is alive, no update of an array happens in it.
#[derive(Clone)]
pub struct Storage {
    memory: Arc<Memory>,
    pub errors: DeferredErrors,
    pub trace_kind: TraceBufferKind,
}

/// The kind of a buffer in one trace. In any other trace, it is a constant.
#[derive(Clone, Copy, Default)]
pub enum TraceBufferKind {
    #[default]
    Constant,
    IndexLog,
    Argument {
        trace_id: u32,
        index: u32,
    },
    Temporary {
        trace_id: u32,
        index: u32,
    },
}

impl Storage {
    pub fn new(memory: Memory, trace_kind: TraceBufferKind) -> Self {
        Self { memory: Arc::new(memory), errors: DeferredErrors::default(), trace_kind }
    }

    pub fn with_trace_kind(self, trace_kind: TraceBufferKind) -> Self {
        Self { trace_kind, ..self }
    }

    pub fn with_errors(self, errors: DeferredErrors) -> Self {
        Self { errors, ..self }
    }

    /// Whether it has deferred errors, or may turn out to.
    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// The memory, which stays shared with every array that is stored in it.
    pub fn into_memory(self) -> Arc<Memory> {
        self.memory
    }

    /// Whether the memory is Triga's, and nothing else refers to it.
    pub fn is_exclusive(&self) -> bool {
        Arc::strong_count(&self.memory) == 1 && !self.memory.is_foreign()
    }
}
