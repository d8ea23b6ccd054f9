//! The backend-specific parts of DLPack exchange.

use std::any::Any;
use std::ffi::c_void;
use std::ops::Range;

use triga_array::Loan;
use triga_core::{Device, Memory, Result, error};

use super::Stream;
use super::ffi::DLDevice;

type Owner = Box<dyn Any + Send + Sync>;

pub(super) trait Exchange {
    /// The DLPack identifier of `device`.
    fn get_dlpack_device(&self, device: &Device) -> Result<DLDevice>;

    /// Whether kernels can also access memory of the DLPack device type `kind`.
    fn can_access(&self, kind: i32) -> bool;

    /// The address of the first element.
    fn address(&self, loan: &Loan<'_>) -> Result<*mut c_void>;

    /// Waits for the loan's elements, if consumers have no stream that could wait for them.
    fn wait_until_ready(&self, loan: &Loan<'_>) -> Result<()>;

    /// Orders `consumer`, a valid stream, after the device's work. Dropping the result orders the device after
    /// `consumer`.
    unsafe fn attach_consumer(&self, device: &Device, consumer: Stream) -> Result<Owner>;

    /// Waits for the work that other libraries have queued on the device, in any stream.
    fn wait_for_other_libraries(&self, device: &Device) -> Result<()>;

    /// Wraps `addresses`, which must stay valid until `owner` is dropped and be free of data races.
    unsafe fn wrap(&self, device: &Device, addresses: Range<u64>, writable: bool, owner: Owner) -> Result<Memory>;

    /// Orders the device's later work after the work in `producer`, a valid stream.
    unsafe fn follow(&self, device: &Device, producer: Stream) -> Result<()>;
}

pub(super) fn for_device(device: &Device) -> Result<&'static dyn Exchange> {
    match device.info().backend {
        #[cfg(feature = "cuda")]
        "cuda" => Ok(&cuda::Cuda),
        #[cfg(feature = "host")]
        "host" => Ok(&host::Host),
        _ => Err(error!(Unsupported, "DLPack cannot describe memory on {device}; use a CUDA device or the host")),
    }
}

#[cfg(feature = "cuda")]
mod cuda {
    use super::*;
    use crate::cuda;

    pub struct Cuda;

    impl Exchange for Cuda {
        fn get_dlpack_device(&self, device: &Device) -> Result<DLDevice> {
            cuda::context(device)
                .map(|(_, ordinal)| DLDevice { device_type: DLDevice::CUDA, device_id: ordinal as i32 })
        }

        fn can_access(&self, kind: i32) -> bool {
            [DLDevice::CUDA_MANAGED, DLDevice::CUDA_HOST].contains(&kind)
        }

        fn address(&self, loan: &Loan<'_>) -> Result<*mut c_void> {
            cuda::address(loan).map(|address| std::ptr::without_provenance_mut(address as usize))
        }

        fn wait_until_ready(&self, _: &Loan<'_>) -> Result<()> {
            Ok(())
        }

        unsafe fn attach_consumer(&self, device: &Device, consumer: Stream) -> Result<Owner> {
            match consumer {
                Stream::Cuda(stream) if !cuda::runs_in(device.queue(), stream.cast())? => {
                    // SAFETY: guaranteed by the caller.
                    unsafe { cuda::precede(device.queue(), stream.cast()) }?;
                    let is_default_stream = stream.addr() < cuda::PER_THREAD_STREAM;
                    Ok(Box::new(ConsumerStreamGuard { device: device.clone(), is_default_stream }))
                }
                _ => Ok(Box::new(())),
            }
        }

        fn wait_for_other_libraries(&self, device: &Device) -> Result<()> {
            cuda::synchronize_context(device)
        }

        unsafe fn wrap(&self, device: &Device, addresses: Range<u64>, writable: bool, owner: Owner) -> Result<Memory> {
            // SAFETY: guaranteed by the caller.
            unsafe { cuda::wrap(device, addresses, writable, owner) }
        }

        unsafe fn follow(&self, device: &Device, producer: Stream) -> Result<()> {
            let Stream::Cuda(stream) = producer else { return Ok(()) };
            // SAFETY: guaranteed by the caller.
            unsafe { cuda::follow(device.queue(), stream.cast()) }
        }
    }

    /// A consumer whose stream may still be using the memory when the tensor is deleted.
    struct ConsumerStreamGuard {
        device: Device,
        is_default_stream: bool,
    }

    impl Drop for ConsumerStreamGuard {
        fn drop(&mut self) {
            let device = &self.device;
            // Any other stream may have been destroyed, so this waits for all streams, as `cudaFree` does. It fails
            // only if the device is lost, which its next use reports.
            let _ = if self.is_default_stream {
                // SAFETY: the default stream lasts as long as its context.
                unsafe { cuda::follow(device.queue(), std::ptr::null_mut()) }
            } else {
                cuda::synchronize_context(device)
            };
        }
    }
}

#[cfg(feature = "host")]
mod host {
    use std::ptr::{self, NonNull};

    use super::*;

    pub struct Host;

    impl Exchange for Host {
        fn get_dlpack_device(&self, _: &Device) -> Result<DLDevice> {
            Ok(DLDevice { device_type: DLDevice::CPU, device_id: 0 })
        }

        fn can_access(&self, kind: i32) -> bool {
            [DLDevice::CPU, DLDevice::CUDA_HOST].contains(&kind)
        }

        fn address(&self, loan: &Loan<'_>) -> Result<*mut c_void> {
            let region = loan.memory().region();
            let memory = triga_backend_host::Memory::from_buffer(region.buffer);
            let memory = memory.ok_or_else(|| error!(Unsupported, "the memory of {} has no address", loan.device()))?;
            Ok(memory.address().as_ptr().wrapping_add((region.offset + loan.layout().offset) as usize).cast())
        }

        fn wait_until_ready(&self, loan: &Loan<'_>) -> Result<()> {
            loan.ready().wait()
        }

        unsafe fn attach_consumer(&self, _: &Device, _: Stream) -> Result<Owner> {
            Ok(Box::new(()))
        }

        fn wait_for_other_libraries(&self, _: &Device) -> Result<()> {
            Ok(())
        }

        unsafe fn wrap(&self, device: &Device, addresses: Range<u64>, writable: bool, owner: Owner) -> Result<Memory> {
            let (start, size) = (addresses.start as usize, addresses.end - addresses.start);
            let start = NonNull::new(ptr::with_exposed_provenance_mut(start));
            let start =
                start.ok_or_else(|| error!(Argument, "import: the tensor's elements extend down to a null address"))?;
            // SAFETY: guaranteed by the caller.
            unsafe {
                let buffer = triga_backend_host::Memory::from_raw(start, size as usize, owner);
                Ok(Memory::foreign(device, Box::new(buffer), 0, size, writable))
            }
        }

        unsafe fn follow(&self, _: &Device, _: Stream) -> Result<()> {
            Ok(())
        }
    }
}
