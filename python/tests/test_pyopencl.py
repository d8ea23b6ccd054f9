"""PyOpenCL and Triga share a context, a queue that is not profiled, and buffers."""

import gc

import numpy as np
import pyopencl as cl
import pytest
from helpers import assert_array_equal, run_example

import triga

SIZE = 1000
INITIAL_VALUES = np.arange(SIZE, dtype="float32")


@pytest.fixture(scope="module")
def queue():
    queue = cl.CommandQueue(cl.Context([cl.get_platforms()[0].get_devices()[0]]))
    assert not queue.properties & cl.command_queue_properties.PROFILING_ENABLE
    return queue


@pytest.fixture(scope="module")
def device(queue):
    return triga.opencl.from_raw(queue.context.int_ptr, queue.int_ptr)


@pytest.fixture
def buffer(queue):
    return cl.Buffer(queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=INITIAL_VALUES)


def read_buffer(queue, buffer):
    values = np.empty_like(INITIAL_VALUES)
    cl.enqueue_copy(queue, values, buffer)
    return values


def test_device_has_the_owners_handles(queue, device):
    assert (triga.opencl.context(device), triga.opencl.queue(device)) == (queue.context.int_ptr, queue.int_ptr)
    assert triga.opencl.from_raw(queue.context.int_ptr, queue.int_ptr) == device


def test_work_on_one_buffer_is_interleaved_without_blocking(queue, device, buffer):
    source = "kernel void add_one(global float *x) { x[get_global_id(0)] += 1; }"
    add_one = cl.Program(queue.context, source).build().add_one
    user_event = cl.UserEvent(queue.context)
    # Nothing in the queue runs until `user_event` completes, so a wait on the host would hang.
    add_one(queue, (SIZE,), None, buffer, wait_for=[user_event])
    with triga.opencl.borrow_mut(device, buffer.int_ptr, triga.float32, SIZE) as memory:
        event = memory.write(2 * memory.array())
    add_one(queue, (SIZE,), None, buffer)
    was_complete = event.is_complete()
    user_event.set_status(cl.command_execution_status.COMPLETE)
    np.testing.assert_array_equal(read_buffer(queue, buffer), (INITIAL_VALUES + 1) * 2 + 1)
    assert not was_complete


def test_work_in_the_unprofiled_queue_is_timed(queue, device, buffer):
    negate = """
        @group(0) @binding(0) var<storage, read_write> x: array<f32>;
        @compute @workgroup_size(64) fn negate(@builtin(global_invocation_id) id: vec3<u32>) { x[id.x] = -x[id.x]; }"""
    kernel = triga.Kernel(negate, "negate", device=device)
    with triga.profile(device) as profile, triga.opencl.borrow_mut(device, buffer.int_ptr, "float32", SIZE) as memory:
        kernel.launch(threads=SIZE, x=memory)
    [row] = profile.by_kernel()
    assert (row.name, row.calls) == ("negate", 1) and row.total > 0
    np.testing.assert_array_equal(read_buffer(queue, buffer), -INITIAL_VALUES)


def test_borrow_with_offset_and_strides_keeps_values_after_release(queue, device, buffer):
    with triga.opencl.borrow(device, buffer.int_ptr, np.float32, (3, 2), offset=40, strides=(1, 100)) as memory:
        x = memory.array()
        with pytest.raises(ValueError, match="reading only"):
            memory.write(0)
    cl.enqueue_fill_buffer(queue, buffer, np.float32(0), 0, INITIAL_VALUES.nbytes)
    assert_array_equal(x, INITIAL_VALUES.reshape(10, 100)[:2, 10:13].T)


def test_release_restores_buffer_reference_count(queue, device, buffer):
    initial_count = buffer.reference_count
    with triga.opencl.borrow(device, buffer.int_ptr, triga.float32, SIZE) as memory:
        assert buffer.reference_count == initial_count + 1
        assert triga.max(memory.array()).item() == SIZE - 1
    gc.collect()
    device.synchronize()
    assert buffer.reference_count == initial_count


def test_invalid_buffer_is_rejected(queue, device, buffer):
    other_context_buffer = cl.Buffer(cl.Context(queue.context.devices), cl.mem_flags.READ_WRITE, INITIAL_VALUES.nbytes)
    for handle, size, message in [
        (buffer.int_ptr, SIZE + 1, "small"),
        (other_context_buffer.int_ptr, 1, "context"),
        (0, 1, "null"),
    ]:
        with pytest.raises(ValueError, match=message):
            triga.opencl.borrow(device, handle, triga.float32, size)


def test_documentation_example_runs():
    run_example("Sharing a context")
