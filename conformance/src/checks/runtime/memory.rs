//! The memory pool, and the lifetimes of handles.

use super::spin::Spin;
use crate::prelude::*;

const MIB: u64 = 1 << 20;

pub fn checks(group: &mut Group) {
    group.add(the_pool_reuses_and_is_trimmed);
    group.add(the_pool_respects_its_limit);
    group.add(a_buffer_over_the_limit_is_rejected);
    group.add(handles_outlive_their_device);
    group.add(unread_launches_use_bounded_memory);
    group.add(threads_share_a_device);
}

fn the_pool_reuses_and_is_trimmed(cx: &Context) -> Outcome {
    let device = cx.fresh_device()?;
    let (pool, kept) = (|| device.statistics().pool, Buffer::from_slice(&device, &[7u8; 1024])?);
    for _ in 0..10 {
        drop(Buffer::<u8>::zeros(&device, MIB as usize)?);
    }
    cx.same("the pool", pool(), PoolUsage { in_use: 1024, idle: MIB, peak: MIB + 1024, limit: None })?;
    device.trim_pool()?;
    cx.same("in use and idle after trimming", (pool().in_use, pool().idle), (1024, 0))?;
    cx.equal("the buffer that was kept", &kept, [7; 1024])
}

fn the_pool_respects_its_limit(cx: &Context) -> Outcome {
    let device = cx.fresh_device()?;
    device.set_pool_limit(Some(64 * MIB));
    for size in 1..=60 {
        let mut memory = device.allocate(size * MIB)?;
        device.queue().write_bytes(&[1; 4], &mut memory, size * MIB - 4)?;
        let pool = device.statistics().pool;
        verify!(pool.in_use + pool.idle <= 64 * MIB, "with {size} MiB in use the pool is {pool:?}");
    }
    cx.refuses(device.allocate(65 * MIB), ErrorKind::OutOfMemory, &["68157440", "67108864"])?;
    drop(device.allocate(MIB)?);
    // These fit only if the second is not rounded up to its size class.
    drop((device.allocate(15 * MIB)?, device.allocate(49 * MIB)?));
    cx.equal("a buffer after running out", Buffer::from_slice(&device, &[3u32; 4])?, [3; 4])
}

fn a_buffer_over_the_limit_is_rejected(cx: &Context) -> Outcome {
    let size = cx.capabilities().limits.buffer_size.saturating_add(4);
    cx.refuses(cx.device.allocate(size), ErrorKind::Limit, &[&size.to_string(), "at most"])?;
    cx.refuses(cx.device.allocate(u64::MAX), ErrorKind::Limit, &[])?;
    cx.refuses(Buffer::<f64>::zeros(&cx.device, usize::MAX / 2), ErrorKind::Limit, &["f64"])?;
    cx.refuses(HostBuffer::<f64>::zeros(&cx.device, usize::MAX / 2), ErrorKind::Limit, &["f64"])
}

fn handles_outlive_their_device(cx: &Context) -> Outcome {
    let device = cx.fresh_device()?;
    let (spin, queue) = (Spin::with_min_duration(&device, 5)?, device.create_queue()?);
    let ((input, mut output), mut host) = (spin.create_buffers(&device)?, HostBuffer::zeros(&device, spin.threads)?);
    let (expected, event) = (spin.compute_expected(1), spin.launch(&queue, &input, &mut output).submit_timed()?);
    queue.download(&output, &mut host).submit()?;
    drop((device, spin, input, output, queue));
    let on_a_worker = std::thread::spawn(move || Ok::<_, Error>((host.as_slice()?.to_vec(), event.duration()?)));
    cx.equal("the result", on_a_worker.join().expect("dropping does not panic")?.0, expected)
}

fn unread_launches_use_bounded_memory(cx: &Context) -> Outcome {
    let (device, launches) = (&cx.device, if cx.thorough { 100_000 } else { 5_000 });
    let mut spin = Spin::new(device)?;
    spin.threads = 64;
    let (mut state, mut next) = spin.create_buffers(device)?;
    let mut steady_state = None;
    for launch in 0..launches {
        spin.launch(device.queue(), &state, &mut next).submit()?;
        state = std::mem::replace(&mut next, Buffer::zeros(device, spin.threads)?);
        if launch == 10 {
            steady_state = Some(device.statistics().pool);
        }
    }
    cx.same("the pool", Some(device.statistics().pool), steady_state)?;
    cx.equal("the result", &state, spin.compute_expected(launches))
}

fn threads_share_a_device(cx: &Context) -> Outcome {
    let (device, spin) = (&cx.device, Spin::new(&cx.device)?);
    let (shared, _) = spin.create_buffers(device)?;
    let work = |thread: usize| {
        let queue = if thread.is_multiple_of(2) { device.queue().clone() } else { device.create_queue()? };
        for round in 0..if cx.thorough { 2_000 } else { 25 } {
            let (mut once, mut twice) = (Buffer::zeros(device, spin.threads)?, Buffer::zeros(device, spin.threads)?);
            spin.launch(&queue, &shared, &mut once).submit()?;
            spin.launch(device.queue(), &once, &mut twice).submit()?;
            drop(once);
            cx.equal(format_args!("thread {thread}, round {round}"), queue.read(&twice)?, spin.compute_expected(2))?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..8).map(|thread| scope.spawn(move || work(thread))));
        threads.into_iter().try_for_each(|thread| thread.join().expect("the work does not panic"))
    })
}
