//! Tests that need no device. The conformance suite covers the rest.

mod cache;
mod mock_backend;
mod runtime;
mod shader;
mod uniformity;
