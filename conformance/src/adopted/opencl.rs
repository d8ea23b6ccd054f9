//! An external program written with opencl3.

use std::ptr;

use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::device::{CL_DEVICE_TYPE_ALL, get_all_devices};
use opencl3::event::{self, CL_COMPLETE};
use opencl3::memory::{self, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, CL_MEM_WRITE_ONLY, ClMem};
use opencl3::platform::Platform;
use opencl3::types::{CL_BLOCKING, cl_command_queue_properties, cl_mem_flags};
use opencl3::{command_queue, error_codes::ClError};
use triga::opencl::{self, opencl3};

use super::{BUFFER_SIZE, Config, Program, make_ramp};
use crate::prelude::*;

pub const CONFIGS: &[Config] = &[
    Config {
        name: "out of order",
        runs_full_suite: true,
        start: |info| start_program(info, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE),
    },
    Config { name: "unprofiled", runs_full_suite: false, start: |info| start_program(info, 0) },
    Config { name: "profiled", runs_full_suite: false, start: |info| start_program(info, CL_QUEUE_PROFILING_ENABLE) },
];

fn start_program(info: &DeviceInfo, properties: cl_command_queue_properties) -> Outcome<Box<dyn Program>> {
    Ok(Box::new(OpenClProgram::new(info, properties)?))
}

struct OpenClProgram {
    buffer: memory::Buffer<u8>,
    queue: CommandQueue,
    context: opencl3::context::Context,
}

impl OpenClProgram {
    /// Creates a context with every device of the platform, and a queue on the last device named `info.name`.
    fn new(info: &DeviceInfo, properties: cl_command_queue_properties) -> Outcome<Self> {
        let has_same_name = |device: &opencl3::device::Device| device.name().is_ok_and(|name| name.trim() == info.name);
        let device =
            get_all_devices(CL_DEVICE_TYPE_ALL)?.into_iter().map(opencl3::device::Device::new).rfind(has_same_name);
        let device = device.ok_or_else(|| Failure::new(format_args!("opencl3 lists no {}", info.name)))?;
        let devices = Platform::new(device.platform()?).get_devices(CL_DEVICE_TYPE_ALL)?;
        let context = opencl3::context::Context::from_devices(&devices, &[], None, ptr::null_mut())?;
        // SAFETY: the device is in the context.
        let queue =
            unsafe { CommandQueue::create(&context, device.id(), properties & device.queue_on_host_properties()?) }?;
        Ok(Self { buffer: allocate_buffer(&context, CL_MEM_READ_WRITE)?, queue, context })
    }

    fn create_other_queue(&self) -> Outcome<CommandQueue> {
        // SAFETY: the device is in the context.
        Ok(unsafe { CommandQueue::create(&self.context, self.queue.device()?, 0) }?)
    }

    /// Orders the program's own commands, because its queue may be out of order.
    fn enqueue_barrier(&self) -> Outcome {
        // SAFETY: the wait list is empty.
        unsafe { self.queue.enqueue_barrier_with_wait_list(&[]) }?;
        Ok(())
    }
}

fn allocate_buffer(context: &opencl3::context::Context, flags: cl_mem_flags) -> Outcome<memory::Buffer<u8>> {
    // SAFETY: no host memory is involved.
    Ok(unsafe { memory::Buffer::create(context, flags, BUFFER_SIZE, ptr::null_mut()) }?)
}

impl Program for OpenClProgram {
    fn adopt(&self) -> Result<Device> {
        opencl::adopt(&self.context, &self.queue)
    }

    fn adopt_another_queue(&self) -> Outcome<Device> {
        Ok(opencl::adopt(&self.context, &self.create_other_queue()?)?)
    }

    fn borrow_buffer(&self, device: &Device, layout: &Layout, writable: bool) -> Result<DynForeign<'static>> {
        // SAFETY: the buffer is valid, and used only through the adopted queue.
        unsafe { opencl::borrow_dyn(device, self.buffer.get(), layout, writable) }
    }

    fn write_buffer(&mut self, bytes: &[u8]) -> Outcome {
        // SAFETY: the write blocks.
        unsafe { self.queue.enqueue_write_buffer(&mut self.buffer, CL_BLOCKING, 0, bytes, &[]) }?;
        Ok(())
    }

    fn read_buffer(&self) -> Outcome<Vec<u8>> {
        let mut bytes = vec![0; BUFFER_SIZE];
        // SAFETY: the read blocks.
        unsafe { self.queue.enqueue_read_buffer(&self.buffer, CL_BLOCKING, 0, &mut bytes, &[]) }?;
        Ok(bytes)
    }

    fn copy_loan(&mut self, loan: &Loan<'_>) -> Outcome {
        let (lent_memory, own_memory) = (opencl::buffer(loan)?, (self.buffer.get(), 0));
        let ((source, from), (target, to)) =
            if loan.is_writable() { (own_memory, lent_memory) } else { (lent_memory, own_memory) };
        let (queue, size) = (self.queue.get(), loan.memory().size() as usize);
        // SAFETY: both buffers are of the context, and hold the range.
        let copied = unsafe {
            command_queue::enqueue_copy_buffer(queue, source, target, from as usize, to as usize, size, 0, ptr::null())
        };
        drop(event::Event::new(copied.map_err(ClError)?));
        self.enqueue_barrier()
    }

    fn get_counters(&self) -> Outcome<Vec<(&'static str, usize)>> {
        self.queue.finish()?;
        Ok(vec![
            ("references to the context", self.context.reference_count()? as usize),
            ("references to the queue", self.queue.reference_count()? as usize),
            ("references to the buffer", self.buffer.reference_count()? as usize),
        ])
    }

    fn check_handles(&self, cx: &Context, device: &Device) -> Outcome {
        let (context, queue) = (self.context.get(), self.queue.get());
        cx.same("the context", opencl::context(device)?, (context, self.queue.device()?))?;
        cx.same("the queue", opencl::queue(device.queue())?, queue)?;
        let borrowed = self.borrow_buffer(device, &Layout::packed(DType::F32, 0, 4), false)?;
        cx.same("the buffer", opencl::buffer(&borrowed.array().lend()?)?, (self.buffer.get(), 0))?;
        cx.note("the handles are above 2^32", [context, queue].iter().all(|handle| handle.addr() as u64 >> 32 != 0));

        let other = Self::new(device.info(), 0)?;
        let (read_only, write_only) =
            (allocate_buffer(&self.context, CL_MEM_READ_ONLY)?, allocate_buffer(&self.context, CL_MEM_WRITE_ONLY)?);
        let check_rejected = |result: Result<()>, words: &[&str]| cx.refuses(result, ErrorKind::Argument, words);
        // SAFETY: each handle is null or valid.
        unsafe {
            let adopt = |context, queue| opencl::from_raw(context, queue).map(drop);
            check_rejected(adopt(ptr::null_mut(), queue), &["cl_context", "null"])?;
            check_rejected(adopt(context, ptr::null_mut()), &["cl_command_queue", "null"])?;
            check_rejected(adopt(context, other.queue.get()), &["cl_command_queue", "belongs to"])?;
            let read = |buffer| opencl::borrow::<f32>(device, buffer, 0, 4).map(drop);
            check_rejected(read(ptr::null_mut()), &["cl_mem", "null"])?;
            check_rejected(read(other.buffer.get()), &["cl_mem", "belongs to"])?;
            check_rejected(read(write_only.get()), &["CL_MEM_WRITE_ONLY"])?;
            check_rejected(opencl::borrow_mut::<f32>(device, read_only.get(), 0, 4).map(drop), &["CL_MEM_READ_ONLY"])?;
            let foreign_event = other.queue.enqueue_marker_with_wait_list(&[])?;
            check_rejected(opencl::wait_for(device.queue(), ptr::null_mut()), &["cl_event", "null"])?;
            check_rejected(opencl::wait_for(device.queue(), foreign_event.get()), &["cl_event", "belongs to"])?;
        }
        Ok(other.queue.finish()?)
    }

    /// All work depends on a user event that the host completes last, so a blocking wait on the host would deadlock.
    fn check_events(&mut self, cx: &Context, device: &Device) -> Outcome {
        let values = make_ramp(1.0, BUFFER_SIZE / 4);
        let double = |program: &Self| -> Outcome<Event> {
            let mut memory = program
                .borrow_buffer(device, &Layout::packed(DType::F32, 0, values.len()), true)?
                .typed_mut::<f32>()?;
            Ok(memory.write(&(memory.array() * 2.0))?)
        };
        // Some drivers wait for the device when they first run a kernel.
        double(self)?.wait()?;

        let user_event = event::Event::new(event::create_user_event(self.context.get()).map_err(ClError)?);
        let mut doubled = vec![0u8; BUFFER_SIZE];
        let other_queue = self.create_other_queue()?;
        let mut enqueue = || -> Outcome<bool> {
            // SAFETY: the host's memory outlives the wait for the last command, which every path reaches.
            unsafe {
                let written = other_queue.enqueue_write_buffer(
                    &mut self.buffer,
                    0,
                    0,
                    bytemuck::cast_slice(&values),
                    &[user_event.get()],
                )?;
                opencl::wait_for(device.queue(), written.get())?;
                let done = double(self)?;
                other_queue.enqueue_read_buffer(&self.buffer, 0, 0, &mut doubled, &[opencl::event(&done)?.get()])?;
                Ok(done.is_complete()?)
            }
        };
        let ran_early = enqueue();
        event::set_user_event_status(user_event.get(), CL_COMPLETE).map_err(ClError)?;
        other_queue.finish()?;
        verify!(!ran_early?, "the work ran before the event that it waits for");
        cx.equal(
            "what the other queue read",
            bytemuck::pod_collect_to_vec::<u8, f32>(&doubled),
            values.iter().map(|value| 2.0 * value).collect::<Vec<_>>(),
        )
    }
}
