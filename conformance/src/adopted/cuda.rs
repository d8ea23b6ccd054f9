//! An external program written with cudarc.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr, result, sys};
use triga::cuda::{self, cudarc};

use super::{BUFFER_SIZE, Config, Program, make_ramp, submit_slow_work};
use crate::prelude::*;

pub const CONFIGS: &[Config] = &[
    Config {
        name: "null stream",
        runs_full_suite: true,
        start: |info| start_program(create_context(info)?.default_stream()),
    },
    Config {
        name: "per-thread stream",
        runs_full_suite: true,
        start: |info| start_program(create_context(info)?.per_thread_stream()),
    },
    Config {
        name: "primary context",
        runs_full_suite: false,
        start: |info| start_program(CudaContext::new(find_ordinal(info)?)?.new_stream()?),
    },
];

fn find_ordinal(info: &DeviceInfo) -> Outcome<usize> {
    let has_same_name =
        |&ordinal: &i32| result::device::get(ordinal).and_then(result::device::get_name).as_ref() == Ok(&info.name);
    let found = (0..CudaContext::device_count()?).find(has_same_name);
    found.map(|ordinal| ordinal as usize).ok_or_else(|| Failure::new(format_args!("cudarc lists no {}", info.name)))
}

/// Creates a non-primary context.
fn create_context(info: &DeviceInfo) -> Outcome<Arc<CudaContext>> {
    type Create = unsafe extern "C" fn(*mut sys::CUcontext, u32, sys::CUdevice) -> sys::CUresult;
    let (ordinal, mut handle) = (find_ordinal(info)?, ptr::null_mut());
    let device = result::device::get(ordinal as i32)?;
    // SAFETY: the signature is the header's; cudarc offers the function only when built for some versions. Creating a
    // context pushes it, and the wrapper destroys it.
    unsafe {
        let driver = libloading::Library::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" })?;
        driver.get::<Create>(b"cuCtxCreate_v2")?(&raw mut handle, 0, device).result()?;
        sys::cuCtxPopCurrent_v2(&raw mut handle).result()?;
        Ok(CudaContext::from_raw_context(ordinal, device, handle)?)
    }
}

fn start_program(stream: Arc<CudaStream>) -> Outcome<Box<dyn Program>> {
    let buffer = stream.alloc_zeros(BUFFER_SIZE)?;
    stream.synchronize()?;
    let address = buffer.device_ptr(&stream).0;
    Ok(Box::new(CudaProgram { buffer, address, stream }))
}

/// Queues work that takes some milliseconds.
pub fn submit_slow_stream_work(stream: &Arc<CudaStream>) -> Outcome {
    let mut scratch = stream.alloc_zeros::<u8>(64 << 20)?;
    Ok((0..200).try_for_each(|_| stream.memset_zeros(&mut scratch))?)
}

struct CudaProgram {
    buffer: CudaSlice<u8>,
    address: sys::CUdeviceptr,
    stream: Arc<CudaStream>,
}

impl CudaProgram {
    /// Uses `device` with each of `contexts` current, and checks that the current context is unchanged afterwards.
    fn check_current_context(&self, cx: &Context, device: &Device, contexts: &[sys::CUcontext]) -> Outcome {
        for &context in contexts {
            // SAFETY: the context is null or valid.
            unsafe { result::ctx::set_current(context) }?;
            let x = Array::from_slice(device, &[1.0f32, 2.0])?;
            let (doubled, _) = device.profile(|| &x * 2.0)?;
            cx.equal("values", &doubled, [2.0, 4.0])?;
            drop((x, doubled, device.create_queue()?));
            device.trim_pool()?;
            cx.same("the current context", result::ctx::get_current()?.unwrap_or_default(), context)?;
        }
        Ok(())
    }
}

impl Program for CudaProgram {
    fn adopt(&self) -> Result<Device> {
        cuda::adopt(&self.stream)
    }

    fn adopt_another_queue(&self) -> Outcome<Device> {
        Ok(cuda::adopt(&self.stream.context().new_stream()?)?)
    }

    fn borrow_buffer(&self, device: &Device, layout: &Layout, writable: bool) -> Result<DynForeign<'static>> {
        // SAFETY: the memory is used only through the adopted stream, in which it is also freed.
        unsafe { cuda::borrow_dyn(device, self.address, layout, writable) }
    }

    fn write_buffer(&mut self, bytes: &[u8]) -> Outcome {
        Ok(self.stream.memcpy_htod(bytes, &mut self.buffer)?)
    }

    fn read_buffer(&self) -> Outcome<Vec<u8>> {
        let bytes = self.stream.clone_dtoh(&self.buffer)?;
        self.stream.synchronize()?;
        Ok(bytes)
    }

    fn copy_loan(&mut self, loan: &Loan<'_>) -> Outcome {
        let (lent_memory, own_memory) = (cuda::address(loan)?, self.address);
        let (source, target) = if loan.is_writable() { (own_memory, lent_memory) } else { (lent_memory, own_memory) };
        self.stream.context().bind_to_thread()?;
        // SAFETY: both allocations hold the range.
        Ok(unsafe {
            result::memcpy_dtod_async(target, source, loan.memory().size() as usize, self.stream.cu_stream())
        }?)
    }

    fn get_counters(&self) -> Outcome<Vec<(&'static str, usize)>> {
        Ok(vec![("references to the stream", Arc::strong_count(&self.stream))])
    }

    fn check_handles(&self, cx: &Context, device: &Device) -> Outcome {
        let (context, stream) = (self.stream.context(), self.stream.cu_stream());
        cx.same("the context", cuda::context(device)?, (context.cu_ctx(), context.ordinal()))?;
        cx.same("the stream", cuda::stream(device.queue())?, stream)?;
        let borrowed = self.borrow_buffer(device, &Layout::packed(DType::F32, 0, 4), false)?;
        cx.same("the address", cuda::address(&borrowed.array().lend()?)?, self.address)?;
        cx.note("the handles are above 2^32", self.address >> 32 != 0 && context.cu_ctx().addr() as u64 >> 32 != 0);

        let other = create_context(device.info())?;
        let (other_stream, on_host) = (other.new_stream()?, [0f32; 64]);
        let check_rejected = |result: Result<()>, words: &[&str]| cx.refuses(result, ErrorKind::Argument, words);
        // SAFETY: each handle is null or valid, and the other context frees its memory when it is destroyed.
        unsafe {
            let foreign_address = result::malloc_sync(256)?;
            check_rejected(cuda::from_raw(ptr::null_mut(), stream).map(drop), &["context", "null"])?;
            check_rejected(
                cuda::from_raw(context.cu_ctx(), other_stream.cu_stream()).map(drop),
                &["stream", "belongs to"],
            )?;
            check_rejected(cuda::wait_for(device.queue(), ptr::null_mut()), &["event", "null"])?;
            let read = |address| cuda::borrow::<f32>(device, address, 0, 4).map(drop);
            check_rejected(read(0), &["null"])?;
            check_rejected(read(on_host.as_ptr().addr() as u64), &["not in any CUDA allocation"])?;
            check_rejected(read(foreign_address), &["belongs to"])?;
            check_rejected(cuda::borrow_slice(device, &self.buffer, BUFFER_SIZE + 1).map(drop), &["too small"])?;
        }
        self.check_current_context(cx, device, &[ptr::null_mut(), other.cu_ctx(), context.cu_ctx()])
    }

    fn check_events(&mut self, cx: &Context, device: &Device) -> Outcome {
        let (values, second_stream) = (make_ramp(1.0, 1000), self.stream.context().new_stream()?);
        let source = second_stream.clone_htod(&values)?;
        let mut slice = second_stream.alloc_zeros::<f32>(values.len())?;
        let address = slice.device_ptr(&second_stream).0;
        let double = |mut memory: ForeignMut<'_, f32>| -> Outcome<Event> {
            submit_slow_work(device)?;
            Ok(memory.write(&(memory.array() * 2.0))?)
        };
        // The first round loads the kernel, which may wait for the device.
        for through_events in [false, true, false] {
            second_stream.memset_zeros(&mut slice)?;
            submit_slow_stream_work(&second_stream)?;
            second_stream.memcpy_dtod(&source, &mut slice)?;
            // SAFETY: the slice outlives the work, and events or the borrow itself order the two streams.
            unsafe {
                if through_events {
                    cuda::wait_for(device.queue(), second_stream.record_event(None)?.cu_event())?;
                    let done = double(cuda::borrow_mut(device, address, 0, values.len())?)?;
                    sys::cuStreamWaitEvent(second_stream.cu_stream(), cuda::event(&done)?.get(), 0).result()?;
                } else {
                    double(cuda::borrow_slice_mut(device, &mut slice, values.len())?)?;
                }
            }
            let doubled: Vec<_> = values.iter().map(|value| 2.0 * value).collect();
            cx.equal(format_args!("through events: {through_events}"), second_stream.clone_dtoh(&slice)?, doubled)?;
        }
        Ok(())
    }
}
