//! The state shared by the objects of one open device.

use opencl3::types::cl_command_queue_properties;
use triga_core::Result;

use crate::adapter::Description;
use crate::clock::Clock;
use crate::driver::{ClContext, ClQueue, Owned, create};

pub(crate) struct Context {
    pub handle: Owned<ClContext>,
    pub description: Description,
    pub clock: Clock,
}

impl Context {
    /// Creates an in-order queue.
    pub fn create_queue(&self, properties: cl_command_queue_properties) -> Result<Owned<ClQueue>> {
        create!(clCreateCommandQueue(self.handle.get(), self.description.device.id(), properties))
    }
}
