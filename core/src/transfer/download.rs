//! Transfers from the device to the host.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{self, Poll, ready};

use bytemuck::Pod;

use super::{ByteRange, choose_chunk_size, copy_in_parallel, describe_copy, parallel};
use crate::backend::{Command, HostMemory};
use crate::memory::{HostBlock, StagingBlock, get_byte_size};
use crate::profile::MemoryLocation;
use crate::queue::{AccessMode, Submission, SubmitOptions};
use crate::{Completion, Event, Memory, Queue, Result, error};

/// The number of chunks by which the device may be ahead of the host's copying.
const MAX_CHUNKS_IN_FLIGHT: usize = 3;

/// A download in flight to a staging block.
struct PendingDownload {
    staged: StagingBlock,
    /// The bytes fetched before the requested range, for alignment.
    skip: usize,
    sequence: u64,
}

impl PendingDownload {
    /// # Safety
    ///
    /// The download has succeeded, and `target` is no longer than the requested size.
    unsafe fn copy_out(&self, target: &mut [MaybeUninit<u8>]) {
        // SAFETY: guaranteed by the caller.
        let bytes =
            unsafe { NonNull::slice_from_raw_parts(self.staged.address().add(self.skip), target.len()).as_ref() };
        copy_in_parallel(bytes, target);
    }
}

impl Queue {
    /// Downloads into pageable memory, and waits.
    pub(super) fn read_range(&self, source: ByteRange<'_>, target: &mut [MaybeUninit<u8>]) -> Result<()> {
        let describe = &|| describe_copy(source.size, source.memory.location(), MemoryLocation::Host);
        let access = source.memory.access(AccessMode::Read);
        parallel::prefer_huge_pages(target);

        let (region, _) = source.readable_region();
        let can_be_direct = region.size == source.size && !target.is_empty() && !self.context().has_pinned_staging()?;
        if can_be_direct && self.prepare_direct_download(access, source.size)? {
            let memory = HostMemory(NonNull::slice_from_raw_parts(NonNull::from(&mut *target).cast(), target.len()));
            let command = Command::Download { source: region, target: memory };
            // SAFETY: the region is aligned and in range, and `target` stays borrowed until the command has finished.
            let submission = unsafe { self.enqueue(&command, &[access], SubmitOptions::DEFAULT, describe) }?;
            self.context().wait_deferring_error(self.timeline(), submission.sequence);
            return self.wait_for_command(submission.sequence);
        }

        let receive = |pending: PendingDownload, target: &mut [MaybeUninit<u8>]| {
            self.wait_for_command(pending.sequence)?;
            // SAFETY: the download has just succeeded, and its requested size is `target.len()`.
            unsafe { pending.copy_out(target) };
            Ok(Submission { sequence: pending.sequence, timing: None })
        };
        let chunk = choose_chunk_size(target.len());
        if target.len() <= chunk {
            return receive(self.start_download(source, MemoryLocation::Host, SubmitOptions::DEFAULT)?, target)
                .map(drop);
        }
        let chunked = self.enqueue_composite(&[access], SubmitOptions::DEFAULT, describe, &mut |part| {
            let (mut in_flight, mut last) = (VecDeque::new(), None);
            let mut chunks = (0..).step_by(chunk).zip(target.chunks_mut(chunk));
            loop {
                for (start, target) in chunks.by_ref().take(MAX_CHUNKS_IN_FLIGHT - in_flight.len()) {
                    let pending =
                        self.start_download(source.part(start, target.len() as u64), MemoryLocation::Pinned, part)?;
                    // A fence for each chunk lets the host copy it while the next chunk is transferred.
                    self.context().start(self.timeline(), pending.sequence)?;
                    in_flight.push_back((pending, target));
                }
                match in_flight.pop_front() {
                    Some((pending, target)) => last = Some(receive(pending, target)?),
                    None => return Ok(last.expect("there are several chunks")),
                }
            }
        });
        chunked.map(drop)
    }

    /// Starts downloading into a staging block. `location` is the target that a profile shows.
    fn start_download(
        &self,
        source: ByteRange<'_>,
        location: MemoryLocation,
        options: SubmitOptions,
    ) -> Result<PendingDownload> {
        let (region, skip) = source.readable_region();
        let staged = self.context().acquire_staging_block(region.size as usize)?;
        let target = staged.prefix(region.size);
        let command = if source.size == 0 { Command::Marker } else { Command::Download { source: region, target } };
        let accesses = [source.memory.access(AccessMode::Read), staged.uses.access(AccessMode::Overwrite)];
        let describe = &|| describe_copy(source.size, source.memory.location(), location);
        // SAFETY: both regions are aligned and in range, and the block is not accessed before this use has finished.
        let submission = unsafe { self.enqueue(&command, &accesses, options, describe) }?;
        Ok(PendingDownload { staged, skip: skip as usize, sequence: submission.sequence })
    }

    /// Downloads into the start of a host buffer that is padded beyond the size of `source`.
    pub(super) fn download_block(
        &self,
        source: ByteRange<'_>,
        block: &HostBlock,
        options: SubmitOptions,
    ) -> Result<Submission> {
        let describe = &|| describe_copy(source.size, source.memory.location(), block.location());
        let accesses = &[source.memory.access(AccessMode::Read), block.uses.access(AccessMode::Overwrite)];
        if !source.is_start_aligned() {
            return self.enqueue_composite(accesses, options, describe, &mut |part| {
                let temporary = Memory::allocate(self.context(), source.size)?;
                self.move_bytes(source, ByteRange::from_memory(&temporary), part)?;
                self.download_block(ByteRange::from_memory(&temporary), block, part)
            });
        }
        let (region, _) = source.readable_region();
        let target = block.prefix(region.size);
        let command = if source.size == 0 { Command::Marker } else { Command::Download { source: region, target } };
        // SAFETY: both regions are aligned and in range, and the block is not accessed before this use has finished.
        unsafe { self.enqueue(&command, accesses, options, describe) }
    }

    /// For libraries built on Triga: starts reading `len` values at the byte `offset` of `memory`.
    pub fn read_async<T: Pod>(&self, memory: &Memory, offset: u64, len: usize) -> Result<ReadFuture<T>> {
        let source = ByteRange::try_new(self, memory, offset, get_byte_size::<T>(len)? as u64, false)?;
        let pending = self.start_download(source, MemoryLocation::Host, SubmitOptions::DEFAULT)?;
        self.context().start(self.timeline(), pending.sequence)?;
        let completion = Event::new(self, pending.sequence).into_future();
        Ok(ReadFuture { pending, completion, len, element: PhantomData })
    }
}

/// Creates a vector of `len` values, whose bytes `fill` writes.
///
/// # Safety
///
/// `fill` writes every byte, or fails.
pub(super) unsafe fn create_filled_vec<T: Pod>(
    len: usize,
    fill: impl FnOnce(&mut [MaybeUninit<u8>]) -> Result<()>,
) -> Result<Vec<T>> {
    let (mut values, size) = (Vec::<T>::new(), get_byte_size::<T>(len)?);
    values.try_reserve_exact(len).map_err(|_| error!(OutOfMemory, "cannot allocate {size} bytes of host memory"))?;
    // SAFETY: the vector has capacity for `size` bytes.
    fill(unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size) })?;
    // SAFETY: all bytes have been written, and any bit pattern is a valid `Pod`.
    unsafe { values.set_len(len) };
    Ok(values)
}

/// A future for values that are being downloaded. It can be awaited under any executor, or dropped.
#[must_use = "the values arrive only when this is awaited"]
pub struct ReadFuture<T> {
    pending: PendingDownload,
    completion: Completion,
    len: usize,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod> Future for ReadFuture<T> {
    type Output = Result<Vec<T>>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Self::Output> {
        ready!(Pin::new(&mut self.completion).poll(task))?;
        // SAFETY: the download of `len` values has succeeded, and all of them are copied.
        Poll::Ready(unsafe {
            create_filled_vec(self.len, |target| {
                parallel::prefer_huge_pages(target);
                self.pending.copy_out(target);
                Ok(())
            })
        })
    }
}
