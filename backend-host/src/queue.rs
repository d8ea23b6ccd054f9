//! Queues. Each has a worker thread, but a short task on an idle queue runs on the submitting thread.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use triga_core::backend::{Command, RawFence, RawQueue, RawTimer, Span};
use triga_core::host_memory::try_to_vec;
use triga_core::{Error, Result, error, fork};

use crate::task::Task;

/// The slot for a command's measured time span.
#[derive(Clone, Default)]
struct Timer(Arc<OnceLock<Span>>);

impl RawTimer for Timer {
    fn span(&self) -> Result<Span> {
        self.0
            .get()
            .copied()
            .ok_or_else(|| error!(Argument, "a command has no times until it has run; wait for it first"))
    }
}

/// A point in a queue, which carries the first error since the previous fence.
#[derive(Default)]
struct Fence {
    failure: OnceLock<Option<Error>>,
    /// For waits with a timeout, which a `OnceLock` lacks.
    reached: (Mutex<()>, Condvar),
}

impl Fence {
    fn set_reached(&self, failure: Option<Error>) {
        _ = self.failure.set(failure);
        drop(self.reached.0.lock());
        self.reached.1.notify_all();
    }
}

// SAFETY: a fence is reached only after the earlier tasks have returned.
unsafe impl RawFence for Fence {
    fn is_reached(&self) -> Result<bool> {
        self.failure.get().map_or(Ok(false), |failure| failure.clone().map_or(Ok(true), Err))
    }

    fn wait(&self) -> Result<()> {
        self.failure.wait().clone().map_or(Ok(()), Err)
    }

    fn wait_timeout(&self, timeout: Duration) -> Result<bool> {
        if self.failure.get().is_none() {
            self.reached.1.wait_while_for(&mut self.reached.0.lock(), |()| self.failure.get().is_none(), timeout);
        }
        self.is_reached()
    }
}

#[expect(clippy::large_enum_variant, reason = "nearly all entries are tasks, which a box would slow down")]
enum QueueEntry {
    Task(Task, Option<Timer>),
    Fence(Arc<Fence>),
}

#[derive(Default)]
struct State {
    entries: VecDeque<QueueEntry>,
    /// Whether the thread is running a task.
    busy: bool,
    closed: bool,
    /// The error that the next fence reports.
    failure: Option<Error>,
}

impl State {
    fn is_idle(&self) -> bool {
        !self.busy && self.entries.is_empty()
    }

    fn record_result(&mut self, outcome: Result<()>) {
        self.failure = self.failure.take().or(outcome.err());
    }
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    idle: Condvar,
}

impl Shared {
    fn run_worker(&self) {
        let mut state = self.state.lock();
        loop {
            match state.entries.pop_front() {
                Some(QueueEntry::Task(task, timer)) => {
                    state.busy = true;
                    // SAFETY: `submit`'s caller keeps the task's memory alive until a later fence.
                    let outcome = MutexGuard::unlocked(&mut state, || unsafe { run_task(&task, timer) });
                    state.busy = false;
                    state.record_result(outcome);
                }
                Some(QueueEntry::Fence(fence)) => fence.set_reached(state.failure.take()),
                None if state.closed => return,
                None => {
                    self.idle.notify_one();
                    // A thread on a `Condvar` would stay in parking_lot's global table in a child of `fork`.
                    MutexGuard::unlocked(&mut state, thread::park);
                }
            }
        }
    }
}

/// # Safety
///
/// As for [`Task::run`].
unsafe fn run_task(task: &Task, timer: Option<Timer>) -> Result<()> {
    let timing = timer.map(|timer| (timer, Instant::now()));
    // SAFETY: guaranteed by the caller.
    let outcome = catch_unwind(AssertUnwindSafe(|| unsafe { task.run() }));
    if let Some((timer, start)) = timing {
        _ = timer.0.set(Span { start, duration: start.elapsed() });
    }
    outcome.unwrap_or_else(|_| Err(error!(Driver, "the host backend panicked in a command, which is a bug in Triga")))
}

#[derive(Default)]
pub struct Queue {
    shared: Arc<Shared>,
    /// Started by the first task that needs it.
    thread: Option<JoinHandle<()>>,
    /// The process that started the thread.
    fork_generation: u32,
}

impl Queue {
    /// In a child of `fork`, leaks the parent's thread and the state that it may have locked. The queue was idle.
    #[inline]
    fn forget_inherited_thread(&mut self) {
        if self.fork_generation != fork::get_generation() {
            std::mem::forget((self.thread.take(), std::mem::take(&mut self.shared)));
            self.fork_generation = fork::get_generation();
        }
    }

    fn unpark_thread(&self) {
        self.thread.iter().for_each(|handle| handle.thread().unpark());
    }

    fn enqueue(&mut self, task: Task, timer: Option<Timer>) -> Result<()> {
        if self.thread.is_none() {
            let shared = self.shared.clone();
            let thread = thread::Builder::new().name("triga-host-queue".into()).spawn(move || shared.run_worker());
            self.thread =
                Some(thread.map_err(|cause| error!(Driver, "a host queue could not start a thread: {cause}"))?);
        }
        self.shared.state.lock().entries.push_back(QueueEntry::Task(task, timer));
        self.unpark_thread();
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`RawQueue::submit`].
    unsafe fn submit_command(&mut self, command: &Command<'_>, timer: Option<Timer>) -> Result<()> {
        self.forget_inherited_thread();
        let task = Task::new(command)?;
        let mut state = self.shared.state.lock();
        let idle = state.is_idle();
        if idle && task.should_run_inline() {
            // SAFETY: the command is still borrowed.
            state.record_result(unsafe { run_task(&task, timer) });
            return Ok(());
        }
        drop(state);
        match *command {
            // Copying `source` to a temporary would take as long as the write itself.
            Command::Write { .. } if idle => {
                self.enqueue(task, timer)?;
                self.shared.idle.wait_while(&mut self.shared.state.lock(), |state| !state.is_idle());
                Ok(())
            }
            Command::Write { source, target } => {
                self.enqueue(Task::Write { source: try_to_vec(source)?, target: target.into() }, timer)
            }
            _ => self.enqueue(task, timer),
        }
    }
}

// SAFETY: tasks run in order, each on the regions of its command.
unsafe impl RawQueue for Queue {
    unsafe fn submit(&mut self, command: &Command<'_>) -> Result<()> {
        // SAFETY: guaranteed by the caller.
        unsafe { self.submit_command(command, None) }
    }

    unsafe fn submit_timed(&mut self, command: &Command<'_>) -> Result<Box<dyn RawTimer>> {
        let timer = Timer::default();
        // SAFETY: guaranteed by the caller.
        unsafe { self.submit_command(command, Some(timer.clone())) }?;
        Ok(Box::new(timer))
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn fence(&mut self) -> Result<Arc<dyn RawFence>> {
        self.forget_inherited_thread();
        let fence = Arc::new(Fence::default());
        let mut state = self.shared.state.lock();
        if state.is_idle() {
            _ = fence.failure.set(state.failure.take());
        } else {
            state.entries.push_back(QueueEntry::Fence(fence.clone()));
        }
        Ok(fence)
    }

    fn wait_for(&mut self, fence: &Arc<dyn RawFence>) -> Result<()> {
        self.forget_inherited_thread();
        match fence.is_reached() {
            Ok(false) => self.enqueue(Task::Wait(fence.clone()), None),
            _ => Ok(()),
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.forget_inherited_thread();
        self.shared.state.lock().closed = true;
        self.unpark_thread();
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
    }
}
