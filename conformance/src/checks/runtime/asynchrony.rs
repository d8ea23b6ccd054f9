//! The host blocks only in explicit waits.

use std::time::{Duration, Instant};

use super::spin::Spin;
use crate::prelude::*;

/// The number of times that work is doubled before a device counts as synchronous. A loaded machine can stall the host
/// for as long as short work takes, but not in every attempt.
const MAX_ATTEMPTS: usize = 7;

pub fn checks(group: &mut Group) {
    group.add(a_kernel_waits_for_two_others_without_blocking).alone();
    group.add(transfers_do_not_wait_for_the_queue).alone();
    group.add(work_starts_without_a_wait).alone();
    group.add(events_and_reads_are_awaited);
}

/// Runs `attempt`, doubling the work each time, until it returns true.
fn retry_with_longer_work(cx: &Context, failure_message: &str, attempt: impl Fn(&Spin) -> Outcome<bool>) -> Outcome {
    let mut spin = Spin::with_min_duration(&cx.device, 10)?;
    for _ in 0..MAX_ATTEMPTS {
        if attempt(&spin)? {
            return Ok(());
        }
        spin = spin.scale_work(2);
    }
    Err(Failure::new(format_args!("{failure_message}, in {MAX_ATTEMPTS} attempts with work of 10 ms and up")))
}

fn a_kernel_waits_for_two_others_without_blocking(cx: &Context) -> Outcome {
    let (device, clock_tolerance) = (&cx.device, 2 * cx.capabilities().clock.error);
    let queues = [device.create_queue()?, device.create_queue()?, device.create_queue()?];
    retry_with_longer_work(cx, "submission returned only after completion", |spin| {
        let ((input, mut left), (_, mut right), (_, mut last)) =
            (spin.create_buffers(device)?, spin.create_buffers(device)?, spin.create_buffers(device)?);
        device.synchronize()?;
        let first = spin.launch(&queues[0], &input, &mut left).submit_timed()?;
        let second = spin.launch(&queues[1], &input, &mut right).submit_timed()?;
        let third = spin.launch(&queues[2], &left, &mut last).after(&first).after(&second).submit_timed()?;
        let returned_early = !first.is_complete()? && !third.is_complete()?;

        let [third, first, second] = [third.span()?, first.span()?, second.span()?];
        let ends = [first, second].map(|span| span.start + span.duration);
        verify!(
            ends.iter().all(|&end| end <= third.start + clock_tolerance),
            "{third:?} did not wait for {first:?} and {second:?}"
        );
        cx.equal("the second result", &right, spin.compute_expected(1))?;
        cx.equal("the third result", &last, spin.compute_expected(2))?;
        if returned_early && cx.capabilities().concurrent_queues {
            cx.note("queues overlapped", first.start.max(second.start) + clock_tolerance < ends[0].min(ends[1]));
        }
        Ok(returned_early)
    })
}

fn transfers_do_not_wait_for_the_queue(cx: &Context) -> Outcome {
    let (device, queue) = (&cx.device, cx.device.queue());
    retry_with_longer_work(cx, "a transfer waited for the kernel before it", |spin| {
        let ((input, mut output), (mut upload_target, mut copy)) =
            (spin.create_buffers(device)?, spin.create_buffers(device)?);
        let (up, mut down) = (HostBuffer::zeros(device, spin.threads)?, HostBuffer::zeros(device, spin.threads)?);
        device.synchronize()?;
        let slow = spin.launch(queue, &input, &mut output).submit()?;
        // This gives the kernel its own fence, so that its status is independent of the transfers.
        slow.is_complete()?;
        queue.upload(&up, &mut upload_target).submit()?;
        queue.write(&[1, 2], upload_target.slice_mut(..2)?).submit()?;
        queue.fill(&mut copy, 3).submit()?;
        queue.copy(&output, &mut copy).submit()?;
        queue.download(&copy, &mut down).submit()?;
        let reading = output.to_vec_async()?;
        let returned_early = !slow.is_complete()?;
        cx.equal("the download", down.as_slice()?, spin.compute_expected(1))?;
        cx.equal("the read", pollster::block_on(reading)?, spin.compute_expected(1))?;
        Ok(returned_early)
    })
}

fn work_starts_without_a_wait(cx: &Context) -> Outcome {
    let (device, spin) = (&cx.device, Spin::new(&cx.device)?);
    let (input, mut output) = spin.create_buffers(device)?;
    for attempt in 0..MAX_ATTEMPTS {
        // A backend that batches launches would defer the last launch of a burst.
        (0..5).try_for_each(|_| spin.launch(device.queue(), &input, &mut output).submit().map(drop))?;
        let last = spin.launch(device.queue(), &input, &mut output).submit_timed()?;
        std::thread::sleep(Duration::from_millis(20 << attempt));
        let wait_time = Instant::now();
        // A device without a clock reports the submission time as the start time.
        if last.span()?.start + cx.capabilities().clock.error < wait_time {
            return Ok(());
        }
    }
    Err(Failure::new("a launch started only when it was waited for"))
}

fn events_and_reads_are_awaited(cx: &Context) -> Outcome {
    let (device, spin) = (&cx.device, Spin::with_min_duration(&cx.device, 5)?);
    let (mut input, mut output) = spin.create_buffers(device)?;
    let event = spin.launch(device.queue(), &input, &mut output).submit()?;
    let (reading, abandoned) = (output.to_vec_async()?, output.to_vec_async()?);
    let later = spin.launch(device.queue(), &output, &mut input).submit_timed()?;
    device.queue().fill(&mut output, 0).submit()?;
    drop(abandoned);
    let worker = std::thread::spawn(|| pollster::block_on(async { later.await }));
    let values = pollster::block_on(async {
        event.clone().await?;
        reading.await
    })?;
    worker.join().expect("awaiting does not panic")?;
    verify!(event.is_complete()?, "an awaited event is not complete");
    cx.equal("the values as they were when the read began", values, spin.compute_expected(1))?;
    cx.equal("the later result", &input, spin.compute_expected(2))
}
