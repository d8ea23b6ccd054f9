//! The order of work between queues.

use std::time::{Duration, Instant};

use super::spin::Spin;
use crate::prelude::*;

pub fn checks(group: &mut Group) {
    group.add(an_event_blocks_another_queue);
    group.add(a_read_follows_another_queues_write);
    group.add(a_write_follows_another_queues_read);
    group.add(memory_is_not_reused_while_another_queue_needs_it);
    group.add(dependent_work_is_ordered_across_many_queues);
    group.add(another_devices_event_is_waited_for);
    group.add(synchronizing_the_device_covers_every_queue);
    group.add(polling_alone_completes_work);
    group.add(long_runs_of_small_launches_keep_their_order);
}

/// Backends batch such runs, and must detect every change of a value or a buffer.
fn long_runs_of_small_launches_keep_their_order(cx: &Context) -> Outcome {
    let (device, other, mut spin) = (&cx.device, cx.device.create_queue()?, Spin::new(&cx.device)?);
    let (input, output) = spin.create_buffers(device)?;
    let (mut ring, mut total) = ([input, output, Buffer::zeros(device, spin.threads)?], 0);
    for launch in 1..=1500 {
        spin.rounds = if launch < 700 { 1 } else { 1 + launch % 7 };
        total += u64::from(spin.rounds);
        let [input, output, _] = &mut ring;
        spin.launch(device.queue(), input, output).submit()?;
        if launch % 5 == 0 {
            ring.rotate_left(1)
        } else {
            ring.swap(0, 1)
        }
        if launch % 500 == 0 {
            spin.rounds = 1;
            cx.equal(format_args!("after {launch} launches"), other.read(&ring[0])?, spin.compute_expected(total))?;
        }
    }
    Ok(())
}

fn an_event_blocks_another_queue(cx: &Context) -> Outcome {
    let (device, other, spin) = (&cx.device, cx.device.create_queue()?, Spin::with_min_duration(&cx.device, 10)?);
    let ((input, mut output), mut unrelated) = (spin.create_buffers(device)?, Buffer::zeros(device, 4)?);
    device.synchronize()?;
    for (first, second) in [(device.queue(), &other), (&other, device.queue())] {
        let slow = spin.launch(first, &input, &mut output).submit_timed()?;
        let dependent = second.fill(&mut unrelated, 1u32).after(&slow).submit_timed()?.span()?;
        let (slow, clock_tolerance) = (slow.span()?, 2 * cx.capabilities().clock.error);
        verify!(
            slow.start + slow.duration <= dependent.start + clock_tolerance,
            "{dependent:?} began before the end of {slow:?}"
        );
    }
    Ok(())
}

fn a_read_follows_another_queues_write(cx: &Context) -> Outcome {
    let (device, other, spin) = (&cx.device, cx.device.create_queue()?, Spin::with_min_duration(&cx.device, 10)?);
    for (writer, reader) in [(device.queue(), &other), (&other, device.queue())] {
        let (input, mut output) = spin.create_buffers(device)?;
        spin.launch(writer, &input, &mut output).submit()?;
        cx.equal(format_args!("what {writer:?} wrote"), reader.read(&output)?, spin.compute_expected(1))?;
    }
    Ok(())
}

fn a_write_follows_another_queues_read(cx: &Context) -> Outcome {
    let (device, other, spin) = (&cx.device, cx.device.create_queue()?, Spin::with_min_duration(&cx.device, 10)?);
    for (reader, writer) in [(device.queue(), &other), (&other, device.queue())] {
        let ((mut x, mut seen), (input, mut output)) = (spin.create_buffers(device)?, spin.create_buffers(device)?);
        spin.launch(reader, &input, &mut output).submit()?;
        reader.copy(&x, &mut seen).submit()?;
        writer.fill(&mut x, 9).submit()?;
        cx.equal("the new values", writer.read(&x)?, vec![9; spin.threads])?;
        cx.equal(format_args!("what {reader:?} read"), &seen, spin.compute_expected(0))?;
    }
    Ok(())
}

fn memory_is_not_reused_while_another_queue_needs_it(cx: &Context) -> Outcome {
    let (device, other, spin) = (&cx.device, cx.device.create_queue()?, Spin::with_min_duration(&cx.device, 10)?);
    let ((x, mut seen), (input, mut output)) = (spin.create_buffers(device)?, spin.create_buffers(device)?);
    let nines = vec![9u32; spin.threads];
    spin.launch(&other, &input, &mut output).submit()?;
    other.copy(&x, &mut seen).submit()?;
    drop(x);
    cx.equal("the new buffer", Buffer::from_slice(device, &nines)?, &nines)?;
    cx.equal("what the other queue read", &seen, spin.compute_expected(0))
}

fn dependent_work_is_ordered_across_many_queues(cx: &Context) -> Outcome {
    let (device, spin, mut random) = (&cx.device, Spin::new(&cx.device)?, cx.random());
    let mut queues = [device.queue().clone(), device.create_queue()?, device.create_queue()?];
    let (mut state, mut next) = spin.create_buffers(device)?;
    for step in 0..300 {
        spin.launch(&queues[random.usize(0..3)], &state, &mut next).submit()?;
        std::mem::swap(&mut state, &mut next);
        if step % 50 == 0 {
            queues[2] = device.create_queue()?;
        }
    }
    cx.equal("the result", &state, spin.compute_expected(300))
}

fn another_devices_event_is_waited_for(cx: &Context) -> Outcome {
    let (other, spin) = (cx.fresh_device()?, Spin::with_min_duration(&cx.device, 5)?);
    let (input, mut output) = spin.create_buffers(&cx.device)?;
    let slow = spin.launch(cx.device.queue(), &input, &mut output).submit()?;
    other.queue().fill(&mut Buffer::zeros(&other, 1)?, 1u32).after(&slow).submit()?.wait()?;
    verify!(slow.is_complete()?, "the other device did not wait for the event");
    Ok(())
}

fn synchronizing_the_device_covers_every_queue(cx: &Context) -> Outcome {
    let (device, other, spin) = (&cx.device, cx.device.create_queue()?, Spin::with_min_duration(&cx.device, 5)?);
    let (input, mut output) = spin.create_buffers(device)?;
    let event = spin.launch(&other, &input, &mut output).submit()?;
    device.synchronize()?;
    verify!(event.is_complete()?, "the second queue has pending work");
    Ok(())
}

fn polling_alone_completes_work(cx: &Context) -> Outcome {
    let (device, spin) = (&cx.device, Spin::new(&cx.device)?);
    let (input, mut output) = spin.create_buffers(device)?;
    let (event, start_time) = (spin.launch(device.queue(), &input, &mut output).submit()?, Instant::now());
    while !event.is_complete()? {
        verify!(start_time.elapsed() < Duration::from_secs(60), "the event is still not complete after a minute");
        std::thread::sleep(Duration::from_micros(200));
    }
    cx.equal("the result", &output, spin.compute_expected(1))
}
