//! Typed transfers, which are submitted like launches.

use bytemuck::Pod;
use smallvec::SmallVec;

use super::ByteRange;
use crate::memory::HostBlock;
use crate::queue::{Submission, SubmitOptions};
use crate::{BufferSlice, BufferSliceMut, Event, HostBuffer, Queue, Result, TimedEvent, ensure};

/// An upload, download, copy or fill that is ready to be submitted.
#[must_use = "a transfer does nothing until it is submitted"]
pub struct Transfer<'a> {
    queue: &'a Queue,
    kind: Result<Kind<'a>>,
    after: SmallVec<&'a Event, 2>,
}

enum Kind<'a> {
    Write(&'a [u8], ByteRange<'a>),
    Upload(&'a HostBlock, ByteRange<'a>),
    Download(ByteRange<'a>, &'a HostBlock),
    Copy(ByteRange<'a>, ByteRange<'a>),
    Fill(SmallVec<u8, 16>, ByteRange<'a>),
}

impl Queue {
    /// Uploads `values`, which may be changed as soon as the transfer has been submitted.
    pub fn write<'a, T: Pod>(&'a self, values: &'a [T], target: impl Into<BufferSliceMut<'a, T>>) -> Transfer<'a> {
        let target = self.validate_slice("write", target.into().0, values.len(), true);
        self.make_transfer(target.map(|target| Kind::Write(bytemuck::cast_slice(values), target)))
    }

    /// Uploads a host buffer without a copy on the host.
    pub fn upload<'a, T: Pod>(
        &'a self,
        source: &'a HostBuffer<T>,
        target: impl Into<BufferSliceMut<'a, T>>,
    ) -> Transfer<'a> {
        let target = self.validate_slice("upload", target.into().0, source.len(), true);
        self.make_transfer(target.and_then(|target| Ok(Kind::Upload(self.get_host_block(source)?, target))))
    }

    /// Downloads into a host buffer, without waiting.
    pub fn download<'a, T: Pod>(
        &'a self,
        source: impl Into<BufferSlice<'a, T>>,
        target: &'a mut HostBuffer<T>,
    ) -> Transfer<'a> {
        let (source, target) = (self.validate_slice("download", source.into(), target.len(), false), &*target);
        self.make_transfer(source.and_then(|source| Ok(Kind::Download(source, self.get_host_block(target)?))))
    }

    /// Copies from one buffer to another.
    pub fn copy<'a, T: Pod>(
        &'a self,
        source: impl Into<BufferSlice<'a, T>>,
        target: impl Into<BufferSliceMut<'a, T>>,
    ) -> Transfer<'a> {
        let source = source.into();
        let target = self.validate_slice("copy", target.into().0, source.len, true);
        self.make_transfer(
            target.and_then(|target| Ok(Kind::Copy(self.validate_slice("copy", source, source.len, false)?, target))),
        )
    }

    /// Sets every value of `target`.
    pub fn fill<'a, T: Pod>(&'a self, target: impl Into<BufferSliceMut<'a, T>>, value: T) -> Transfer<'a> {
        let target = target.into().0;
        let pattern = SmallVec::from(bytemuck::bytes_of(&value));
        self.make_transfer(
            self.validate_slice("fill", target, target.len, true).map(|target| Kind::Fill(pattern, target)),
        )
    }

    /// Downloads values, and waits for them.
    pub fn read<'a, T: Pod>(&self, source: impl Into<BufferSlice<'a, T>>) -> Result<Vec<T>> {
        let source = source.into();
        self.read_vec(source.memory, source.offset, source.len)
    }

    fn validate_slice<'a, T>(
        &self,
        operation: &str,
        slice: BufferSlice<'a, T>,
        other_len: usize,
        writes: bool,
    ) -> Result<ByteRange<'a>> {
        let (from, to) = if writes { (other_len, slice.len) } else { (slice.len, other_len) };
        ensure!(from == to, Shape, "cannot {operation} {from} values into {to}; slice the buffer so that they match");
        ByteRange::try_new(self, slice.memory, slice.offset, (slice.len * size_of::<T>()) as u64, writes)
    }

    fn get_host_block<'a, T>(&self, buffer: &'a HostBuffer<T>) -> Result<&'a HostBlock> {
        self.context().check_same_device(buffer.context(), "the host buffer").map(|()| buffer.block())
    }

    fn make_transfer<'a>(&'a self, kind: Result<Kind<'a>>) -> Transfer<'a> {
        Transfer { queue: self, kind, after: SmallVec::new() }
    }
}

impl<'a> Transfer<'a> {
    /// Makes the transfer wait until `event` is complete.
    pub fn after(mut self, event: &'a Event) -> Self {
        self.after.push(event);
        self
    }

    /// Starts the transfer, without waiting.
    pub fn submit(self) -> Result<Event> {
        Ok(Event::new(self.queue, self.enqueue(SubmitOptions::DEFAULT)?.sequence))
    }

    /// Starts the transfer, and times it.
    pub fn submit_timed(self) -> Result<TimedEvent> {
        Ok(TimedEvent::new(self.queue, self.enqueue(SubmitOptions::TIMED)?))
    }

    fn enqueue(&self, options: SubmitOptions) -> Result<Submission> {
        let (queue, kind) = (self.queue, self.kind.as_ref().map_err(Clone::clone)?);
        self.after.iter().try_for_each(|event| queue.wait_for(event))?;
        let submission = match *kind {
            Kind::Write(bytes, target) => queue.write_range(bytes, target, options),
            Kind::Upload(block, target) => queue.upload_block(block, target, options),
            Kind::Download(source, block) => queue.download_block(source, block, options),
            Kind::Copy(source, target) => queue.copy_range(source, target, options),
            Kind::Fill(ref pattern, target) => queue.fill_range(pattern, target, options),
        }?;
        queue.start().map(|()| submission)
    }
}
