//! An open device.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, OnceLock, Weak};

use crate::backend::{Opened, RawDevice, RawQueue};
use crate::context::Context;
use crate::{Capabilities, DeviceInfo, Memory, PoolUsage, Queue, Result};

/// An open device. Clones are cheap and compare equal.
///
/// Buffers, kernels, queues and events keep the device's resources alive, so handles can be dropped in any order.
///
/// ```
/// let device = triga::best()?;
/// println!("{device} has f64: {}", device.capabilities().f64);
///
/// let buffer = triga::Buffer::<f32>::zeros(&device, 1024)?;
/// assert_eq!(device.statistics().pool.in_use, 4096);
/// drop(buffer);
/// device.trim_pool()?;
/// assert_eq!(device.statistics().pool.idle, 0);
/// # Ok::<(), triga::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<DeviceInner>);

struct DeviceInner {
    extensions: Extensions,
    queue: Queue,
    context: Arc<Context>,
}

/// An append-only list that is read without a lock.
#[derive(Default)]
struct Extensions(OnceLock<(Box<dyn Any + Send + Sync>, Box<Extensions>)>);

/// A device's counters since it was opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Kernels that the backend has compiled, or loaded from the disk cache.
    pub kernels_compiled: u64,
    /// Kernels launched, in all queues.
    pub launches: u64,
    /// The memory pool's usage.
    pub pool: PoolUsage,
}

impl Device {
    /// For backends: wraps an open device in the safe layer.
    pub fn new(opened: Opened) -> Self {
        let context = Context::new(opened);
        crate::profile::trace::register_context(&context);
        let queue = Queue::new(context.clone(), context.timeline(0));
        Self(Arc::new(DeviceInner { extensions: Extensions::default(), queue, context }))
    }

    #[inline]
    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.0.context
    }

    /// The device's id in profiles, which is unique in the process.
    pub fn id(&self) -> u32 {
        self.context().id
    }

    /// The device's name, type and driver.
    pub fn info(&self) -> &DeviceInfo {
        self.context().raw.info()
    }

    /// The device's capabilities.
    #[inline]
    pub fn capabilities(&self) -> &Capabilities {
        &self.context().capabilities
    }

    /// The default queue, which arrays use.
    #[inline]
    pub fn queue(&self) -> &Queue {
        &self.0.queue
    }

    /// Creates another queue. Queues run concurrently if the device [supports it](Capabilities::concurrent_queues).
    pub fn create_queue(&self) -> Result<Queue> {
        let raw = self.context().raw.create_queue()?;
        // SAFETY: this device created `raw`.
        Ok(unsafe { self.adopt_queue(raw) })
    }

    /// Blocks until the work in all of the device's queues has finished.
    pub fn synchronize(&self) -> Result<()> {
        self.context().synchronize()
    }

    /// The device's counters and memory pool usage.
    pub fn statistics(&self) -> Statistics {
        let context = self.context();
        Statistics {
            kernels_compiled: context.kernels.compiled_count(),
            launches: context.timelines().iter().map(|timeline| timeline.state.lock().launches).sum(),
            pool: context.pool.usage(),
        }
    }

    /// Limits the total bytes, in use and idle, in the memory pool. An allocation that exceeds the limit fails with
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory). `None` removes the limit.
    pub fn set_pool_limit(&self, bytes: Option<u64>) {
        self.context().set_pool_limit(bytes);
    }

    /// Returns all idle memory to the driver, after waiting for the work that last used it.
    pub fn trim_pool(&self) -> Result<()> {
        let context = self.context();
        context.trim_pool_to(0);
        context.trim_staging_to(0);
        context.free_retired_resources();
        context.failures.take_unreported()
    }

    /// For libraries built on Triga: `bytes` of pooled memory with unspecified contents, padded to a multiple of 16.
    #[inline]
    pub fn allocate(&self, bytes: u64) -> Result<Memory> {
        Memory::allocate(self.context(), bytes)
    }

    /// For libraries built on Triga: this device's single instance of `T`, created at first use.
    ///
    /// `T` may contain kernels, memory and queues, but a `Device` or a `Buffer` in it would form a reference cycle.
    #[inline]
    pub fn extension<T: Default + Send + Sync + 'static>(&self) -> &T {
        let mut list = &self.0.extensions;
        loop {
            let (first, rest) = list.0.get_or_init(|| (Box::new(T::default()), Box::default()));
            match first.downcast_ref() {
                Some(found) => return found,
                None => list = rest,
            }
        }
    }

    /// For backends: the backend's device, if it is a `T`.
    ///
    /// # Safety
    ///
    /// The caller follows the [design rules](crate::backend) in every call to the returned device.
    pub unsafe fn raw<T: RawDevice>(&self) -> Option<&T> {
        (&*self.context().raw as &dyn Any).downcast_ref()
    }

    /// For backends: wraps an additional queue in the safe layer.
    ///
    /// # Safety
    ///
    /// `queue` can run commands on this device's buffers and kernels, and wait for its other queues' fences.
    pub unsafe fn adopt_queue(&self, queue: Box<dyn RawQueue>) -> Queue {
        Queue::new(self.context().clone(), self.context().open_timeline(queue))
    }

    /// A device that shares this one's memory, kernels and queues, and whose default queue is `queue`.
    pub fn with_default_queue(&self, queue: Queue) -> Result<Self> {
        crate::ensure!(queue.is_on(self), Argument, "{queue:?} is not a queue of {self}");
        Ok(Self(Arc::new(DeviceInner { extensions: Extensions::default(), queue, context: self.context().clone() })))
    }

    /// For backends: a handle that does not keep the device open.
    pub fn downgrade(&self) -> WeakDevice {
        WeakDevice(Arc::downgrade(&self.0))
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.context().name())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}

/// A handle to a [`Device`] that does not keep it open.
#[derive(Clone, Debug, Default)]
pub struct WeakDevice(Weak<DeviceInner>);

impl WeakDevice {
    /// The device, if a strong handle to it still exists.
    pub fn upgrade(&self) -> Option<Device> {
        self.0.upgrade().map(Device)
    }
}
