//! The threads that all host devices share.
//!
//! This is not rayon's global pool, all of whose threads might be blocked in user code that waits for a result.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};
use triga_core::fork::PerProcess;

/// `None` where no more threads can be started: a queue's own thread then does all its work.
static POOL: PerProcess<Option<ThreadPool>> = PerProcess::new(|| {
    ThreadPoolBuilder::new().num_threads(get_thread_count()).thread_name(|i| format!("triga-host-{i}")).build().ok()
});

/// How many threads can run at once.
pub fn get_thread_count() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *COUNT
}

/// Runs `work` on this thread and on up to `threads - 1` others. A single call of `work` must be able to complete all
/// the work.
pub fn run_on_threads(threads: usize, work: &(dyn Fn() + Sync)) {
    let Some(pool) = (threads > 1).then(|| POOL.get().as_ref()).flatten() else { return work() };
    pool.in_place_scope(|scope| {
        (1..threads).for_each(|_| scope.spawn(|_| work()));
        work();
    });
}

/// Calls `work` on each of `parts` in parallel.
pub fn for_each<T>(parts: impl ExactSizeIterator<Item = T> + Send, work: impl Fn(T) + Sync) {
    let (threads, parts) = (get_thread_count().min(parts.len()), Mutex::new(parts));
    run_on_threads(threads, &|| std::iter::from_fn(|| parts.lock().next()).for_each(&work));
}

/// Maps `parts` through `work` in parallel.
pub fn map<T, U: Send>(parts: impl ExactSizeIterator<Item = T> + Send, work: impl Fn(T) -> U + Sync) -> Vec<U> {
    let mut results: Vec<_> = (0..parts.len()).map(|_| None).collect();
    for_each(parts.zip(&mut results), |(part, result)| *result = Some(work(part)));
    results.into_iter().flatten().collect()
}

/// Runs `work` with this pool installed as rayon's, and passes it the thread count.
pub fn install(work: &(dyn Fn(usize) + Sync)) {
    match POOL.get() {
        Some(pool) => pool.install(|| work(get_thread_count())),
        None => work(1),
    }
}
