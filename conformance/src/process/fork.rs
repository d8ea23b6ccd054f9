//! A child of `fork` gets a result, or an error that names `spawn`, and never hangs.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{process, thread};

use crate::prelude::*;

/// Enough elements for the host's thread pool, and for a parallel copy.
const LEN: u32 = 1 << 20;
const CHILD_TIMEOUT_SECONDS: u32 = 60;

/// Runs `body` in a child, which then calls `exit`, and so runs the exit handlers that it has inherited.
fn run_in_child(case: &str, body: impl FnOnce() -> Outcome) -> Outcome {
    // SAFETY: the child runs only Triga, whose behaviour after `fork` is under test.
    let child_id = unsafe { libc::fork() };
    verify!(child_id >= 0, "fork failed: {}", std::io::Error::last_os_error());
    if child_id == 0 {
        // SAFETY: `alarm` only sets a timer, whose signal terminates a child that hangs.
        unsafe { libc::alarm(CHILD_TIMEOUT_SECONDS) };
        process::exit(body().inspect_err(|failure| eprintln!("{failure}")).is_err().into());
    }
    let mut status = 0;
    // SAFETY: the pointer is to a local.
    let waited_id = unsafe { libc::waitpid(child_id, &mut status, 0) };
    verify!(waited_id == child_id && status == 0, "{case}: the child's wait status is {status:#x}");
    Ok(())
}

fn make_ones(device: &Device) -> Result<Array<u32>> {
    Array::from_slice(device, &vec![1; LEN as usize])
}

fn verify_sum(ones: &Array<u32>) -> Outcome {
    let sum = (ones + 1).sum().item()?;
    verify!(sum == 2 * LEN, "expected the sum {}, actual {sum}", 2 * LEN);
    Ok(())
}

fn verify_error_mentions_spawn<T>(call: &str, result: Result<T>) -> Outcome {
    let error = result.err();
    verify!(error.as_ref().is_some_and(|error| error.to_string().contains("`spawn`")), "{call} gave {error:?}");
    Ok(())
}

pub(super) fn fork_before_and_after_use() -> Outcome {
    run_in_child("before any use", || verify_sum(&make_ones(&best()?)?))?;

    let device = best()?;
    let (ones, queue) = (make_ones(&device)?, device.create_queue()?);
    verify_sum(&ones)?;
    let mut buffer = Buffer::<u32>::zeros(&device, LEN as usize)?;
    let (event, pending) = (queue.fill(&mut buffer, 7).submit()?, &ones * 1);
    pending.eval()?;
    let mut inherited = Some((device.clone(), queue, buffer, event, pending));
    run_in_child("after use", || {
        let (device, queue, mut buffer, event, pending) = inherited.take().expect("each process has its own copy");
        if device.info().backend == "host" {
            event.wait()?;
            verify!(queue.read(&buffer)?.iter().all(|&value| value == 7), "the inherited buffer has changed");
            verify_sum(&pending)?;
            return run_in_child("a grandchild", || verify_sum(&pending));
        }
        verify_error_mentions_spawn("Event::wait", event.wait())?;
        verify_error_mentions_spawn("Event::is_complete", event.is_complete())?;
        verify_error_mentions_spawn("Queue::read", queue.read(&buffer))?;
        verify_error_mentions_spawn("Queue::fill", queue.fill(&mut buffer, 0).submit())?;
        verify_error_mentions_spawn("Queue::flush", queue.flush())?;
        verify_error_mentions_spawn("Array::to_vec", pending.to_vec())?;
        verify_error_mentions_spawn("Array::item", pending.max().item())?;
        verify_error_mentions_spawn("Array::from_slice", make_ones(&device))?;
        verify_error_mentions_spawn("Device::synchronize", device.synchronize())?;
        verify_error_mentions_spawn("Device::create_queue", device.create_queue())?;
        verify_error_mentions_spawn("Device::trim_pool", device.trim_pool())?;
        verify_error_mentions_spawn("Device::profile", device.profile(|| ()))?;
        verify_error_mentions_spawn("best", best())?;
        verify_sum(&make_ones(&select("host")?)?)
    })?;
    verify_sum(&ones)?;
    fork_with_a_busy_thread(&ones)
}

/// Forks while another thread uses the device, which may make the device unusable in the child, even on the host.
fn fork_with_a_busy_thread(ones: &Array<u32>) -> Outcome {
    let is_done = AtomicBool::new(false);
    let use_device = || {
        match (ones + 1).sum().item() {
            Ok(sum) => verify!(sum == 2 * LEN, "expected the sum {}, actual {sum}", 2 * LEN),
            error => verify_error_mentions_spawn("Array::item", error)?,
        }
        verify_sum(&make_ones(&select("host")?)?)
    };
    thread::scope(|scope| {
        let worker = scope.spawn(|| {
            while !is_done.load(Relaxed) {
                verify_sum(ones)?;
            }
            Ok(())
        });
        let outcome = (0..5).try_for_each(|_| run_in_child("beside a busy thread", use_device));
        is_done.store(true, Relaxed);
        outcome.and(worker.join().expect("a panic aborts"))
    })
}
