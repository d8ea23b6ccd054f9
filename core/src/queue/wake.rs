//! Wakes futures without an async runtime: while any future waits on a queue, one thread blocks on that queue.

use std::task::Waker;
use std::thread;

use super::Queue;
use crate::{Result, error};

#[derive(Default)]
pub(super) struct Wakers {
    waiting: Vec<(u64, Waker)>,
    has_waker_thread: bool,
}

impl Queue {
    /// Wakes `waker` once the command at `sequence` has finished.
    pub(super) fn wake_after(&self, sequence: u64, waker: &Waker) -> Result<()> {
        let mut wakers = self.timeline().wakers.lock();
        if !wakers.has_waker_thread {
            let queue = self.clone();
            spawn(move || queue.run_waker_loop())?;
            wakers.has_waker_thread = true;
        }
        if !wakers.waiting.iter().any(|(other_sequence, other)| *other_sequence == sequence && other.will_wake(waker)) {
            wakers.waiting.push((sequence, waker.clone()));
        }
        Ok(())
    }

    fn run_waker_loop(self) {
        loop {
            let next = self.timeline().wakers.lock().waiting.iter().map(|(sequence, _)| *sequence).min();
            self.context().wait_deferring_error(self.timeline(), next.unwrap_or(0));
            let finished = self.timeline().finished();
            let mut wakers = self.timeline().wakers.lock();
            let ready: Vec<_> = wakers.waiting.extract_if(.., |(sequence, _)| *sequence <= finished).collect();
            let wake = || ready.into_iter().for_each(|(_, waker)| waker.wake());
            if wakers.waiting.is_empty() {
                wakers.has_waker_thread = false;
                drop(wakers);
                // The woken task may exit the process, which must not happen while this thread is closing the device.
                drop(self);
                return wake();
            }
            drop(wakers);
            wake();
        }
    }
}

pub(super) fn spawn(body: impl FnOnce() + Send + 'static) -> Result<()> {
    let spawned = thread::Builder::new().name("triga-watcher".into()).spawn(body);
    spawned.map(drop).map_err(|cause| error!(Limit, "could not start a thread to wait for a queue: {cause}"))
}
