//! A wrapper backend that passes each call through an [`Interceptor`].

use std::sync::Arc;

use triga::backend::{
    Command, Launch, LibraryOp, NativeSource, Opened, RawBuffer, RawDevice, RawFence, RawGraph, RawKernel, RawPinned,
    RawQueue, RawTimer, Span, downcast,
};
use triga::shader::Shader;
use triga::{Capabilities, DeviceInfo, DiskCache, Result};

/// A call into a backend that can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// [`RawDevice::create_queue`].
    CreateQueue,
    /// [`RawDevice::allocate`] or [`RawDevice::allocate_pinned`].
    Allocate,
    /// [`RawDevice::compile`] or [`RawDevice::compile_native`].
    Compile,
    /// [`RawDevice::record`].
    Record,
    /// [`RawQueue::submit`] or [`RawQueue::submit_timed`].
    Submit,
    /// [`RawQueue::flush`], [`RawQueue::fence`] or [`RawQueue::wait_for`].
    Order,
    /// [`RawFence::is_reached`] or [`RawFence::wait`].
    Wait,
    /// [`RawTimer::span`].
    ReadTimer,
}

/// Observes, fails or modifies the calls to a backend.
///
/// # Safety
///
/// [`submit`](Self::submit) forwards exactly one command, which is as safe to submit as its `command` argument.
pub unsafe trait Interceptor: Send + Sync + 'static {
    /// Runs before each backend call. If it returns an error, the call is skipped and returns that error.
    fn before_call(&self, _call: Call) -> Result<()> {
        Ok(())
    }

    /// Runs before each shader is compiled.
    fn compile(&self, _shader: &Shader, _cache: &DiskCache) -> Result<()> {
        Ok(())
    }

    /// Passes `command`, or a modified copy, to `forward`.
    fn submit(&self, command: &Command<'_>, forward: &mut dyn FnMut(&Command<'_>) -> Result<()>) -> Result<()> {
        forward(command)
    }

    /// Returns the span to report for the measured `span`.
    fn span(&self, span: Span) -> Span {
        span
    }
}

/// Wraps the device `opened` so that its calls go through `interceptor`.
pub fn intercept(opened: Opened, interceptor: Arc<dyn Interceptor>) -> Opened {
    // SAFETY: the wrappers forward the safe layer's calls to a device and a queue that belong together.
    unsafe {
        let (device, queue) = opened.into_parts();
        let device = Wrapped { inner: device, interceptor: interceptor.clone() };
        Opened::new(Box::new(device), Box::new(Wrapped { inner: queue, interceptor }))
    }
}

struct Wrapped<T> {
    inner: T,
    interceptor: Arc<dyn Interceptor>,
}

impl<T> Wrapped<T> {
    fn wrap<U>(&self, inner: U) -> Wrapped<U> {
        Wrapped { inner, interceptor: self.interceptor.clone() }
    }

    fn intercept_call(&self, call: Call) -> Result<&T> {
        self.interceptor.before_call(call).map(|()| &self.inner)
    }
}

// SAFETY: each call goes to the wrapped backend, and `Interceptor` is unsafe to implement.
unsafe impl RawDevice for Wrapped<Box<dyn RawDevice>> {
    fn info(&self) -> &DeviceInfo {
        self.inner.info()
    }

    fn capabilities(&self) -> &Capabilities {
        self.inner.capabilities()
    }

    fn create_queue(&self) -> Result<Box<dyn RawQueue>> {
        Ok(Box::new(self.wrap(self.intercept_call(Call::CreateQueue)?.create_queue()?)))
    }

    fn allocate(&self, size: u64) -> Result<Box<dyn RawBuffer>> {
        self.intercept_call(Call::Allocate)?.allocate(size)
    }

    fn allocate_pinned(&self, size: usize) -> Result<Option<Box<dyn RawPinned>>> {
        self.intercept_call(Call::Allocate)?.allocate_pinned(size)
    }

    fn compile(&self, shader: &Shader, cache: &DiskCache) -> Result<Box<dyn RawKernel>> {
        self.interceptor.compile(shader, cache)?;
        self.intercept_call(Call::Compile)?.compile(shader, cache)
    }

    fn compile_native(&self, source: &NativeSource<'_>, cache: &DiskCache) -> Result<Box<dyn RawKernel>> {
        self.intercept_call(Call::Compile)?.compile_native(source, cache)
    }

    fn supports_library_op(&self, op: &LibraryOp) -> Option<u64> {
        self.inner.supports_library_op(op)
    }

    unsafe fn record(&self, launches: &[Launch<'_>]) -> Result<Option<Box<dyn RawGraph>>> {
        // SAFETY: the caller upholds the same contract.
        unsafe { self.intercept_call(Call::Record)?.record(launches) }
    }
}

impl Wrapped<Box<dyn RawQueue>> {
    /// Returns the inner queue, or the injected error. Such an error means that the queue has stopped and its memory
    /// may be freed, so pending work is finished first.
    fn intercept_order_call(&mut self) -> Result<&mut dyn RawQueue> {
        if let Err(error) = self.interceptor.before_call(Call::Order) {
            self.inner.fence()?.wait()?;
            return Err(error);
        }
        Ok(&mut *self.inner)
    }
}

// SAFETY: each call goes to the wrapped backend, and `Interceptor` is unsafe to implement.
unsafe impl RawQueue for Wrapped<Box<dyn RawQueue>> {
    unsafe fn submit(&mut self, command: &Command<'_>) -> Result<()> {
        self.interceptor.before_call(Call::Submit)?;
        // SAFETY: the caller guarantees that the command is safe, and `Interceptor` that its replacement is.
        self.interceptor.submit(command, &mut |command| unsafe { self.inner.submit(command) })
    }

    unsafe fn submit_timed(&mut self, command: &Command<'_>) -> Result<Box<dyn RawTimer>> {
        self.interceptor.before_call(Call::Submit)?;
        let mut timer = None;
        self.interceptor.submit(command, &mut |command| {
            // SAFETY: as in `submit`.
            timer = Some(unsafe { self.inner.submit_timed(command) }?);
            Ok(())
        })?;
        Ok(Box::new(self.wrap(timer.expect("an interceptor forwards a command"))))
    }

    fn start(&mut self) -> Result<()> {
        self.intercept_order_call()?.start()
    }

    fn flush(&mut self) -> Result<()> {
        self.intercept_order_call()?.flush()
    }

    fn fence(&mut self) -> Result<Arc<dyn RawFence>> {
        let fence = self.intercept_order_call()?.fence()?;
        Ok(Arc::new(self.wrap(fence)))
    }

    fn wait_for(&mut self, fence: &Arc<dyn RawFence>) -> Result<()> {
        self.intercept_order_call()?.wait_for(&downcast::<Wrapped<Arc<dyn RawFence>>>(&**fence).inner)
    }
}

// A wait, too, fails only after the work has stopped.
// SAFETY: each call goes to the wrapped backend, and `Interceptor` is unsafe to implement.
unsafe impl RawFence for Wrapped<Arc<dyn RawFence>> {
    fn is_reached(&self) -> Result<bool> {
        Ok(self.inner.is_reached()? && self.intercept_call(Call::Wait).map(|_| true)?)
    }

    fn wait(&self) -> Result<()> {
        self.inner.wait()?;
        self.interceptor.before_call(Call::Wait)
    }
}

impl RawTimer for Wrapped<Box<dyn RawTimer>> {
    fn span(&self) -> Result<Span> {
        Ok(self.interceptor.span(self.intercept_call(Call::ReadTimer)?.span()?))
    }
}
