//! Soak tests: long runs whose memory usage must not grow.

use std::thread;

use crate::prelude::*;

const THREADS: u32 = 8;
const OPERATIONS_PER_ROUND: u32 = 20;
const MAX_LEN: u32 = 200;

/// The growth allowed to allocators and drivers after warm-up: 16 bytes per operation in a long soak.
const MAX_GROWTH_BYTES: u64 = 12 << 20;

const INCREMENT: &str = "
    @group(0) @binding(0) var<storage, read_write> values: array<u32>;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) { values[id.x] += 1u; }";

/// Runs `operations` operations, and prints the memory growth after the first quarter.
pub fn run_soak(operations: u32) -> Outcome {
    let device = best()?;
    let shared = Array::from_slice(&device, &Vec::from_iter(0..MAX_LEN))?;
    let kernel = device.kernel(INCREMENT, "main")?;
    let quarter = operations / OPERATIONS_PER_ROUND / THREADS / 4;
    let run = |rounds: u32| -> Outcome<(u64, Statistics)> {
        let work = |thread: u32| {
            let queue = device.create_queue()?;
            (0..rounds).try_for_each(|round| run_mixed_round(&shared, &kernel, &queue, thread, round))
        };
        thread::scope(|scope| {
            let threads = Vec::from_iter((0..THREADS).map(|thread| scope.spawn(move || work(thread))));
            threads.into_iter().try_for_each(|thread| thread.join().expect("a panic aborts"))
        })?;
        device.synchronize()?;
        Ok((read_resident_bytes()?, device.statistics()))
    };
    let ((early_host, early), (late_host, late)) = (run(quarter)?, run(3 * quarter)?);

    let pool_bytes = |statistics: Statistics| statistics.pool.in_use + statistics.pool.idle;
    let (host, pool) = (late_host.saturating_sub(early_host), pool_bytes(late).saturating_sub(pool_bytes(early)));
    println!("{} KiB on the host and {} KiB in the pool, in {operations} operations", host >> 10, pool >> 10);
    verify!(late.kernels_compiled == early.kernels_compiled, "kernels are still compiled: {early:?}, then {late:?}");
    verify!(late.pool.in_use == early.pool.in_use && pool <= 1 << 20, "the pool grows: {early:?}, then {late:?}");
    verify!(host <= MAX_GROWTH_BYTES, "the process grew from {early_host} to {late_host} bytes");
    Ok(())
}

/// Submits `launches` launches without waiting, and prints the memory growth after the first quarter.
pub fn run_unread_launches(launches: u32) -> Outcome {
    let device = best()?;
    let (kernel, mut values) = (device.kernel(INCREMENT, "main")?, Buffer::<u32>::zeros(&device, 1)?);
    let mut run = |count: u32| {
        for _ in 0..count {
            device.queue().launch(&kernel).bind("values", &mut values).threads([1]).submit()?;
        }
        read_resident_bytes()
    };
    let (early, late) = (run(launches / 4)?, run(launches - launches / 4)?);
    println!("{} KiB on the host, in {launches} launches", late.saturating_sub(early) >> 10);
    verify!(late <= early + MAX_GROWTH_BYTES, "the process grew from {early} to {late} bytes");
    let count = values.to_vec()?;
    verify!(count == [launches], "{launches} launches counted to {count:?}");
    Ok(())
}

/// Runs [`OPERATIONS_PER_ROUND`] operations, on sizes that depend on `thread` and `round`.
fn run_mixed_round(shared: &Array<u32>, kernel: &Kernel, queue: &Queue, thread: u32, round: u32) -> Outcome {
    let device = shared.device();
    let len = MAX_LEN - 1 - 2 * ((round + thread) % 8);
    let descending = Vec::from_iter((0..len).rev());

    let ascending = Array::from_slice(device, &descending)?.sort();
    let mut doubled = &ascending + shared.slice(s![..len as usize]);
    doubled.slice_mut(s![0]).assign(round);
    drop(&doubled * &ascending);
    let total = (doubled.take(&ascending, 0) + thread).sum().item()?;
    verify!(total == len * (len - 1) + round + len * thread, "thread {thread}, round {round}: the sum is {total}");

    let mut buffer = Buffer::from_slice(device, &descending)?;
    let mut copy = Buffer::<u32>::zeros(device, descending.len())?;
    let timed = queue.launch(kernel).bind("values", &mut buffer).threads([descending.len()]).submit_timed()?;
    device.queue().copy(&buffer, &mut copy).submit()?;
    queue.fill(&mut buffer, 0).submit()?;
    device.queue().launch(kernel).bind("values", &mut copy).threads([descending.len()]).submit()?;
    let values = queue.read(&copy)?;
    verify!(values.iter().copied().eq((2..len + 2).rev()), "thread {thread}, round {round}: read {values:?}");
    // Every other timer is dropped unread.
    if round.is_multiple_of(2) {
        timed.duration()?;
    }
    Ok(())
}

fn read_resident_bytes() -> Outcome<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let kibibytes = status.lines().find_map(|line| line.strip_circumfix("VmRSS:", "kB"));
    Ok(kibibytes.unwrap_or_default().trim().parse::<u64>()? << 10)
}
