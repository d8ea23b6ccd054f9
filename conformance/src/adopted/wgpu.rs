//! An external program written with wgpu.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use triga::wgpu::{self as interop, wgpu};
use wgpu::BufferUsages as Usages;

use super::{BUFFER_SIZE, Config, Program, make_ramp, submit_slow_work};
use crate::prelude::*;

pub const CONFIGS: &[Config] =
    &[Config { name: "default limits", runs_full_suite: true, start: |info| Ok(Box::new(WgpuProgram::new(info)?)) }];

static ADAPTERS: LazyLock<Vec<wgpu::Adapter>> = LazyLock::new(|| {
    let descriptor = wgpu::InstanceDescriptor {
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    };
    pollster::block_on(wgpu::Instance::new(descriptor.with_env()).enumerate_adapters(wgpu::Backends::PRIMARY))
});

const USAGES: Usages = Usages::STORAGE.union(Usages::COPY_SRC).union(Usages::COPY_DST);

struct WgpuProgram {
    device: wgpu::Device,
    queue: wgpu::Queue,
    buffer: wgpu::Buffer,
    /// The number of calls of the uncaptured-error handler.
    errors: Arc<AtomicUsize>,
}

impl WgpuProgram {
    fn new(info: &DeviceInfo) -> Outcome<Self> {
        let adapter = ADAPTERS.iter().find(|adapter| adapter.get_info().name == info.name);
        let adapter = adapter.ok_or_else(|| Failure::new(format_args!("wgpu lists no {}", info.name)))?;
        let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
        let errors = Arc::new(AtomicUsize::new(0));
        let counter = errors.clone();
        device.on_uncaptured_error(Arc::new(move |_| _ = counter.fetch_add(1, Relaxed)));
        Ok(Self { buffer: allocate_buffer(&device, USAGES, false), device, queue, errors })
    }

    fn copy_between(&self, (source, from): (&wgpu::Buffer, u64), (target, to): (&wgpu::Buffer, u64), size: u64) {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(source, from, target, to, size);
        self.queue.submit([encoder.finish()]);
    }
}

fn allocate_buffer(device: &wgpu::Device, usage: Usages, mapped_at_creation: bool) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor { label: None, size: BUFFER_SIZE as u64, usage, mapped_at_creation })
}

impl Program for WgpuProgram {
    fn adopt(&self) -> Result<Device> {
        interop::adopt(&self.device, &self.queue)
    }

    fn adopt_another_queue(&self) -> Outcome<Device> {
        Ok(self.adopt()?)
    }

    fn borrow_buffer(&self, device: &Device, layout: &Layout, writable: bool) -> Result<DynForeign<'static>> {
        interop::borrow_dyn(device, &self.buffer, layout, writable)
    }

    fn write_buffer(&mut self, bytes: &[u8]) -> Outcome {
        self.queue.write_buffer(&self.buffer, 0, bytes);
        Ok(())
    }

    fn read_buffer(&self) -> Outcome<Vec<u8>> {
        let readable = allocate_buffer(&self.device, Usages::MAP_READ | Usages::COPY_DST, false);
        self.copy_between((&self.buffer, 0), (&readable, 0), readable.size());
        readable.map_async(wgpu::MapMode::Read, .., drop);
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(readable.get_mapped_range(..)?.to_vec())
    }

    fn copy_loan(&mut self, loan: &Loan<'_>) -> Outcome {
        let (buffer, offset) = interop::buffer(loan)?;
        let (lent_memory, own_memory) = ((&buffer, offset), (&self.buffer, 0));
        let (source, target) = if loan.is_writable() { (own_memory, lent_memory) } else { (lent_memory, own_memory) };
        self.copy_between(source, target, loan.memory().size());
        Ok(())
    }

    fn get_counters(&self) -> Outcome<Vec<(&'static str, usize)>> {
        Ok(vec![
            ("calls of the error handler", self.errors.load(Relaxed)),
            ("error handlers", Arc::strong_count(&self.errors) - 1),
        ])
    }

    fn check_handles(&self, cx: &Context, device: &Device) -> Outcome {
        verify!(interop::handles(device)? == (self.device.clone(), self.queue.clone()));
        let borrowed = self.borrow_buffer(device, &Layout::packed(DType::F32, 0, 4), false)?;
        verify!(interop::buffer(&borrowed.array().lend()?)? == (self.buffer.clone(), 0));

        let other = Self::new(device.info())?;
        let write = |buffer: &wgpu::Buffer| interop::borrow_mut::<f32>(device, buffer, 0, 4);
        cx.refuses(interop::adopt(&self.device, &other.queue), ErrorKind::Argument, &["queue"])?;
        let (mapped, destroyed) =
            (allocate_buffer(&self.device, USAGES, true), allocate_buffer(&self.device, USAGES, false));
        destroyed.destroy();
        cx.refuses(write(&mapped), ErrorKind::Argument, &["mapped"])?;
        cx.refuses(write(&destroyed), ErrorKind::Argument, &["destroyed"])?;
        cx.refuses(write(&other.buffer), ErrorKind::Argument, &["device"])?;
        cx.refuses(
            write(&allocate_buffer(&self.device, USAGES - Usages::STORAGE, false)),
            ErrorKind::Argument,
            &["STORAGE"],
        )?;
        cx.refuses(
            write(&allocate_buffer(&self.device, USAGES - Usages::COPY_DST, false)),
            ErrorKind::Argument,
            &["COPY_DST"],
        )
    }

    /// There is one queue, so submission order is the only synchronization.
    fn check_events(&mut self, cx: &Context, device: &Device) -> Outcome {
        let values = make_ramp(1.0, BUFFER_SIZE / 4);
        self.write_buffer(bytemuck::cast_slice(&values))?;
        let mut memory = interop::borrow_mut::<f32>(device, &self.buffer, 0, values.len())?;
        submit_slow_work(device)?;
        memory.write(&(memory.array() * 2.0))?;
        let doubled: Vec<_> = values.iter().map(|value| 2.0 * value).collect();
        cx.equal("what the owner read", bytemuck::pod_collect_to_vec::<u8, f32>(&self.read_buffer()?), doubled)
    }
}
