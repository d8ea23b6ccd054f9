//! PoCL's markers are quadratic in the unfinished commands of an out-of-order queue, so Triga must bound their number.
//!
//! Each command holds a reference to its queue, which is how the tests count them.

use std::thread;
use std::time::Duration;

use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::event::{CL_COMPLETE, Event, create_user_event, set_user_event_status};
use opencl3::platform::get_platforms;
use triga_backend_opencl::{OpenClDevice, adapters};
use triga_core::Result;
use triga_core::backend::{Command, RawQueue};

/// The documented maximum number of unfinished flushes.
const MAX_PENDING_FLUSHES: usize = 64;

/// An adopted queue in which nothing runs until the gate is opened.
struct GatedQueue {
    queue: Box<dyn RawQueue>,
    external_queue: CommandQueue,
    gate: Event,
}

impl GatedQueue {
    fn new() -> Self {
        // Initialise PoCL on one thread.
        adapters().unwrap();
        let mut platforms = get_platforms().unwrap().into_iter();
        let pocl = platforms.find(|platform| platform.name().unwrap() == "Portable Computing Language");
        let device = pocl.expect("the tests need PoCL").get_devices(CL_DEVICE_TYPE_ALL).unwrap()[0];
        let context = Context::from_device(&Device::new(device)).unwrap();
        let gate = Event::new(create_user_event(context.get()).unwrap());
        // SAFETY: the device, the event and the queue are all of the context.
        unsafe {
            let external_queue =
                CommandQueue::create(&context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE).unwrap();
            external_queue.enqueue_barrier_with_wait_list(&[gate.get()]).unwrap();
            Self {
                queue: OpenClDevice::adopt(context.get(), external_queue.get()).unwrap().into_parts().1,
                external_queue,
                gate,
            }
        }
    }
}

fn submit_markers(queue: &mut dyn RawQueue, count: usize, send: fn(&mut dyn RawQueue) -> Result<()>) {
    for _ in 0..count {
        // SAFETY: a marker accesses no memory.
        unsafe { queue.submit(&Command::Marker) }.unwrap();
        send(queue).unwrap();
    }
}

#[test]
fn starting_work_adds_nothing_to_the_external_queue() {
    let GatedQueue { mut queue, external_queue, gate } = GatedQueue::new();
    let references = [1, 100].map(|count| {
        submit_markers(&mut *queue, count, |queue| queue.start());
        external_queue.reference_count().unwrap()
    });
    set_user_event_status(gate.get(), CL_COMPLETE).unwrap();
    queue.fence().unwrap().wait().unwrap();
    assert_eq!(references[0], references[1]);
}

#[test]
fn pending_flushes_are_bounded() {
    let GatedQueue { mut queue, external_queue, gate } = GatedQueue::new();
    let mut count_references_after = |flushes| {
        submit_markers(&mut *queue, flushes, |queue| queue.flush());
        external_queue.reference_count().unwrap()
    };
    let references_at_limit = count_references_after(MAX_PENDING_FLUSHES);
    let max_references = thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(Duration::from_millis(200));
            set_user_event_status(gate.get(), CL_COMPLETE).unwrap();
        });
        (0..4 * MAX_PENDING_FLUSHES).map(|_| count_references_after(1)).max().unwrap()
    });
    queue.fence().unwrap().wait().unwrap();
    // The driver's threads release finished commands a moment late.
    assert!(
        max_references < 2 * references_at_limit,
        "{max_references} references, against {references_at_limit} at the limit"
    );
}
