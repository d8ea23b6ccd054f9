use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use triga_core::{Device, Dispatch, Kernel, LaunchMetadata, Memory, Queue, Replay, Result};

use crate::mock_backend;

struct CountingAllocator;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

// SAFETY: every call is forwarded to the system allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: guaranteed by the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: guaranteed by the caller.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn compile_add_kernel(device: &Device) -> Kernel {
    let source = "var<immediate> term: u32;
        @group(0) @binding(0) var<storage> input: u32;
        @group(0) @binding(1) var<storage, read_write> output: u32;
        @compute @workgroup_size(1) fn main() { output = input + term; }";
    device.library_kernel("add", source).unwrap()
}

fn make_dispatch<'a>(kernel: &'a Kernel, bindings: &'a [&'a Memory], immediates: &'a [u8]) -> Dispatch<'a> {
    Dispatch { kernel, bindings, immediates, workgroups: [1; 3], origin: &LaunchMetadata::default }
}

fn dispatch_add(queue: &Queue, kernel: &Kernel, input: &Memory, output: &Memory) -> Result<()> {
    // SAFETY: the mock backend runs nothing.
    unsafe { queue.dispatch(&make_dispatch(kernel, &[input, output], &[])) }
}

fn wait_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "`condition` was still false after 60 s");
        thread::yield_now();
    }
}

#[test]
fn a_dispatch_into_pooled_memory_does_not_allocate() {
    let (device, _) = mock_backend::open_device();
    let (kernel, input) = (compile_add_kernel(&device), device.allocate(4).unwrap());
    let step = || dispatch_add(device.queue(), &kernel, &input, &device.allocate(4000).unwrap()).unwrap();
    step();
    let before = ALLOCATIONS.get();
    (0..200).for_each(|_| step());
    assert_eq!(ALLOCATIONS.get(), before);
}

#[test]
fn queued_work_is_bounded() {
    let (device, mock) = mock_backend::open_device();
    let (kernel, input, output) =
        (compile_add_kernel(&device), device.allocate(4).unwrap(), device.allocate(4).unwrap());
    let outstanding = (0..10_000).map(|_| {
        dispatch_add(device.queue(), &kernel, &input, &output).unwrap();
        mock.submitted.load(SeqCst) - mock.finished.load(SeqCst)
    });
    assert!((2000..2500).contains(&outstanding.max().unwrap()));
}

#[test]
fn growing_sizes_do_not_accumulate_in_the_pool() {
    let (device, _) = mock_backend::open_device();
    for mebibytes in 1..=128 {
        drop(device.allocate(mebibytes << 20).unwrap());
        assert!(device.statistics().pool.idle <= (512 + 128) << 20);
    }
}

#[test]
fn foreign_memory_is_released_after_its_work() {
    let (device, mock) = mock_backend::open_device();
    // SAFETY: the mock backend's buffers have no contents, and nothing runs.
    let foreign = |writable| unsafe { Memory::foreign(&device, mock_backend::Buffer::new(&mock), 0, 4, writable) };
    device.queue().fill_words(&mut foreign(false), 0).unwrap_err();
    assert_eq!(mock.buffers.load(SeqCst), 0);
    device.queue().fill_words(&mut foreign(true), 0).unwrap();
    assert_eq!(mock.buffers.load(SeqCst), 1);
    device.synchronize().unwrap();
    assert_eq!(mock.buffers.load(SeqCst), 0);
}

#[test]
fn a_failure_poisons_only_the_outputs_of_unfinished_work() {
    let (device, mock) = mock_backend::open_device();
    let (queue, other, kernel) = (device.queue(), device.create_queue().unwrap(), compile_add_kernel(&device));
    let [mut valid, mut poisoned, downstream] = [(); 3].map(|()| device.allocate(4).unwrap());
    queue.fill_words(&mut valid, 1).and_then(|()| queue.synchronize()).unwrap();
    dispatch_add(queue, &kernel, &valid, &poisoned).unwrap();
    dispatch_add(&other, &kernel, &poisoned, &downstream).unwrap();
    mock.failures.store(1, SeqCst);
    other.synchronize().unwrap_err();

    device.synchronize().unwrap();
    let is_readable = |memory: &Memory| dispatch_add(queue, &kernel, memory, &device.allocate(4).unwrap()).is_ok();
    assert_eq!([&valid, &poisoned, &downstream].map(is_readable), [true, false, false]);
    queue.fill_words(&mut poisoned, 0).unwrap();
    assert!(is_readable(&poisoned));
}

#[test]
fn a_lost_batch_is_recorded_before_its_queue_is_unlocked() {
    let (device, mock) = mock_backend::open_device();
    let (other, mut memory) = (device.create_queue().unwrap(), device.allocate(4).unwrap());
    other.fill_words(&mut memory, 1).unwrap();
    mock.lost_batches.store(1, SeqCst);
    // Locking the default queue blocks the flushing thread partway through recording the failure.
    // SAFETY: the raw queues are only locked.
    let failure = thread::scope(|scope| unsafe {
        device.queue().with_raw(|_| {
            scope.spawn(|| other.flush().unwrap_err());
            wait_until(|| mock.lost_batches.load(SeqCst) == 0);
            other.with_raw(|_| memory.failure())
        })
    });
    assert_eq!(failure.unwrap().to_string(), "injected");
}

#[test]
fn the_end_of_a_burst_is_flushed_without_a_wait() {
    let (device, mock) = mock_backend::open_device();
    let (queue, mut memory) = (device.queue(), device.allocate(4).unwrap());
    (0..100).try_for_each(|_| queue.fill_words(&mut memory, 1).and_then(|()| queue.start())).unwrap();
    wait_until(|| mock.flushed.load(SeqCst) == 100);
}

#[test]
fn a_replay_updates_only_changed_launches() {
    let (device, mock) = mock_backend::open_device();
    let (kernel, mut replay) = (compile_add_kernel(&device), Replay::default());
    let [a, b, c] = [(); 3].map(|()| device.allocate(4).unwrap());
    let mut run = |count: usize, last: &[&Memory], term: u8| {
        let (bindings, immediates) = ([&a, &b], [term]);
        let mut launches = vec![make_dispatch(&kernel, &bindings, &[]); count];
        launches[0].immediates = &immediates;
        launches[count - 1].bindings = last;
        // SAFETY: the mock backend runs nothing.
        unsafe { device.queue().replay(&mut replay, &launches) }.unwrap();
        [&mock.submitted, &mock.graphs_recorded, &mock.launches_updated].map(|count| count.load(SeqCst))
    };
    assert_eq!(run(100, &[&a, &b], 1), [1, 1, 0]);
    assert_eq!(run(100, &[&a, &b], 1), [2, 1, 0]);
    assert_eq!(run(100, &[&a, &c], 1), [3, 1, 1]);
    assert_eq!(run(100, &[&a, &c], 2), [4, 1, 2]);
    assert_eq!(run(50, &[&a, &c], 2), [5, 2, 2]);
    assert_eq!(device.statistics().launches, 450);
}
