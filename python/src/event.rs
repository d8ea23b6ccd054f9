//! The Python class of device events.

use pyo3::prelude::*;
use triga::TimedEvent;

use crate::error::{Result, raise};

/// Marks the completion of work that was submitted to a device.
#[pyclass(frozen, module = "triga")]
pub struct Event {
    event: triga::Event,
    timed: Option<TimedEvent>,
}

impl From<triga::Event> for Event {
    fn from(event: triga::Event) -> Self {
        Self { event, timed: None }
    }
}

impl From<TimedEvent> for Event {
    fn from(timed: TimedEvent) -> Self {
        Self { event: (*timed).clone(), timed: Some(timed) }
    }
}

#[pymethods]
impl Event {
    /// Returns whether the work has finished, without blocking.
    fn is_complete(&self) -> Result<bool> {
        Ok(self.event.is_complete()?)
    }

    /// Blocks until the work has finished.
    fn wait(&self, py: Python<'_>) -> Result {
        Ok(py.detach(|| self.event.wait())?)
    }

    /// Waits for a launch with `timed=True`, and returns its duration on the device in seconds.
    fn duration(&self, py: Python<'_>) -> Result<f64> {
        match &self.timed {
            Some(timed) => Ok(py.detach(|| timed.duration())?.as_secs_f64()),
            None => raise!(PyValueError, "the work was not timed; launch it with timed=True"),
        }
    }
}
