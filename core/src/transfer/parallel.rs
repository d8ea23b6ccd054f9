//! Multi-threaded host copies, since one core is slower than the bus.

use std::mem::MaybeUninit;

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::fork::PerProcess;

/// More threads than this do not speed up a copy.
const MAX_THREADS: usize = 12;
/// The minimum bytes for which waking a thread is worthwhile.
const MIN_CHUNK_SIZE: usize = 256 << 10;
const HUGE_PAGE_SIZE: usize = 2 << 20;

/// A dedicated pool, so that a copy never queues behind the program's work.
static COPY_POOL: PerProcess<Option<ThreadPool>> = PerProcess::new(|| {
    let workers = std::thread::available_parallelism().ok()?.get().min(MAX_THREADS) - 1;
    let builder = ThreadPoolBuilder::new().num_threads(workers).thread_name(|index| format!("triga-copy-{index}"));
    (workers > 0).then(|| builder.build().ok())?
});

/// Copies between slices of equal length, on several cores if they are long. The caller may hold locks.
pub fn copy_in_parallel(source: &[u8], target: &mut [MaybeUninit<u8>]) {
    // A rayon worker that waits runs other jobs, which may need a lock that its caller holds.
    let is_serial = source.len() < 2 * MIN_CHUNK_SIZE || rayon::current_thread_index().is_some();
    let Some(workers) = (if is_serial { None } else { COPY_POOL.get().as_ref() }) else {
        target.write_copy_of_slice(source);
        return;
    };
    let chunk_size =
        (source.len() / workers.current_num_threads()).next_power_of_two().clamp(MIN_CHUNK_SIZE, HUGE_PAGE_SIZE);
    // Chunks begin on multiples of their size, so that two threads do not fault in the same huge page.
    let head = target.as_ptr().align_offset(chunk_size).min(source.len());
    let ((source_head, source), (target_head, target)) = (source.split_at(head), target.split_at_mut(head));
    let count = source.len().div_ceil(chunk_size);
    let chunks = source.chunks(chunk_size).zip(target.chunks_mut(chunk_size));
    let chunks = Mutex::new([(source_head, target_head)].into_iter().chain(chunks));
    let work = || {
        let next = || chunks.lock().next();
        while let Some((source, target)) = next() {
            target.write_copy_of_slice(source);
        }
    };
    workers.in_place_scope(|scope| {
        (0..count.min(workers.current_num_threads())).for_each(|_| scope.spawn(|_| work()));
        work();
    });
}

/// Requests huge pages for `target`, which is about to be written. Small page faults cost more than the transfer.
pub(super) fn prefer_huge_pages(target: &mut [MaybeUninit<u8>]) {
    let head = target.as_ptr().align_offset(HUGE_PAGE_SIZE).min(target.len());
    let size = (target.len() - head) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE;
    if size >= 2 * HUGE_PAGE_SIZE {
        #[cfg(target_os = "linux")]
        // SAFETY: the pages lie within `target`, and the advice does not change their contents.
        unsafe {
            libc::madvise(target[head..].as_mut_ptr().cast(), size, libc::MADV_HUGEPAGE);
        }
    }
}
