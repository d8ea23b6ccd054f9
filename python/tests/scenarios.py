"""Functions that `test_process.py` runs in a subprocess: `python scenarios.py FUNCTION ARGUMENT...`."""

import functools
import multiprocessing
import operator
import os
import pickle
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import triga

# lavapipe ends a loop after 65,535 iterations.
SPIN = """
@group(0) @binding(0) var<storage, read_write> launch_counts: array<u32>;
@group(0) @binding(1) var<storage, read_write> states: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    var state = id.x;
    for (var step = 0u; step < 20000u; step++) {
        state = (state ^ (state >> 7u)) * 1664525u + 1013904223u;
    }
    states[id.x] = state;
    launch_counts[id.x] += 1u;
}
"""

# The host backend allocates 200 MB of registers for this kernel.
LARGE_PRIVATE_ARRAY = """
@group(0) @binding(0) var<storage, read_write> values: array<u32>;

@compute @workgroup_size(1024)
fn main(@builtin(local_invocation_index) index: u32) {
    var table: array<u32, 16000>;
    table[index] = index;
    values[0] = table[values[0]];
}
"""


class LongRunningKernel:
    """A kernel whose launches take at least 50 ms each, and increment `launch_counts`."""

    def __init__(self, device=None):
        self.kernel, self.thread_count = triga.Kernel(SPIN, device=device), 64
        self.launch_counts, self.states = (triga.zeros(64, dtype=triga.uint32, device=device) for _ in range(2))
        self.launch_count = 0
        while (seconds := min(self.launch_once(timed=True).duration() for _ in range(3))) < 0.05:
            self.thread_count *= 2
        self.launch_seconds = seconds

    def launch_once(self, timed=False):
        self.launch_count += 1
        arrays = {"launch_counts": self.launch_counts, "states": self.states}
        return self.kernel.launch(arrays, threads=self.thread_count, timed=timed)

    def enqueue_launches(self, seconds):
        return [self.launch_once() for _ in range(min(int(seconds / self.launch_seconds) + 1, 400))][-1]


def send_sigint():
    os.kill(os.getpid(), signal.SIGINT)


def exit_with_pending_work(thread, delay):
    def start_work():
        x = triga.arange(1000, dtype=triga.float32)
        triga.eval(triga.tan(x * 1j) ** x)
        has_started.set()

    def submit_work_forever():
        while True:
            start_work()
            triga.synchronize()

    has_started = threading.Event()
    if thread == "daemon":
        threading.Thread(target=submit_work_forever, daemon=True).start()
    else:
        start_work()
    has_started.wait()
    time.sleep(float(delay))


def sum_ones(source):
    try:
        return int(triga.sum(triga.ones(10**6, dtype=triga.int32) if source == "new" else INHERITED[0] + 0))
    except RuntimeError as error:
        return "spawn" if "`spawn`" in str(error) else str(error)


INHERITED = []


def fork_workers():
    def map_in_workers(sources):
        with multiprocessing.get_context("fork").Pool(2) as pool:
            return pool.map_async(sum_ones, sources).get(timeout=60)

    assert map_in_workers(["new"]) == [10**6]
    INHERITED.append(triga.asarray(np.ones(10**6, "int32")))
    assert sum_ones("inherited") == 10**6
    expected = 10**6 if triga.default_device().backend == "host" else "spawn"
    assert map_in_workers(["new", "inherited"]) == [expected] * 2
    # This child finalizes the interpreter, which drops the inherited arrays and device.
    if (child_id := os.fork()) == 0:
        signal.alarm(30)
        sys.exit()
    assert os.waitpid(child_id, 0)[1] == 0
    assert sum_ones("inherited") == 10**6


def assert_interrupted(wait, is_blocked=lambda: True):
    def interrupt_when_blocked():
        while not is_waiting:
            time.sleep(0.001)
        time.sleep(0.05)
        while not is_blocked():
            pass
        signal_times.append(time.monotonic())
        send_sigint()

    # Another thread may hold the GIL for longer than 50 ms, so the delay starts only inside the block.
    signal_times, is_waiting = [], False
    threading.Thread(target=interrupt_when_blocked, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        is_waiting = True
        wait()
    assert time.monotonic() - signal_times[0] < 1, wait


def interrupt_waits():
    def end_profile():
        with triga.profile():
            triga.eval(small + 1)

    def read_in_profile():
        with triga.profile():
            (small + 1).tolist()

    def end_borrow():
        with triga.borrow(np.zeros(4, "int32")) as memory:
            memory.write(small)

    def submit_forever():
        while True:
            submitted.append(None)
            triga.eval(small + 1)

    def build_until_done():
        # A long expression is evaluated as it is built, with the GIL held.
        value = small
        while not is_done.is_set():
            value = value + 1

    def is_submission_blocked():
        count = len(submitted)
        time.sleep(0.1)
        return count == len(submitted)

    work, submitted, is_done = LongRunningKernel(), [], threading.Event()
    small, large = triga.asarray(np.arange(4, dtype="int32")), triga.asarray(np.arange(1 << 20, dtype="int32"))
    indices = triga.asarray(np.array([3, 0], "int32"))
    reads = [(small + 0).tolist, lambda: np.asarray(large), lambda: repr(small), lambda: small[indices].tolist()]
    ends = [end_profile, end_borrow] if small.device.backend == "host" else [end_profile]
    # Compile the kernels first, so that compilation does not overlap the long-running work.
    for wait in [*reads, *ends]:
        wait()

    triga.eval(functools.reduce(operator.add, [1] * 2000, small))

    event = work.enqueue_launches(seconds=10)
    for wait in [*reads, event.wait, triga.synchronize, *ends, read_in_profile]:
        assert_interrupted(wait)
    assert_interrupted(submit_forever, is_submission_blocked)
    worker = threading.Thread(target=build_until_done, daemon=True)
    worker.start()
    time.sleep(0.3)
    for wait in (lambda: time.sleep(5), reads[0]):
        assert_interrupted(wait)
    is_done.set()
    assert not event.is_complete()

    # A handler that does not raise must not make the read fail.
    handled = []
    signal.signal(signal.SIGINT, lambda *_: handled.append(small.tolist()))
    threading.Timer(0.05, send_sigint).start()
    assert work.launch_counts.tolist() == [work.launch_count] * 64
    assert small[indices].tolist() == [3, 0] and int(large[-1]) == (1 << 20) - 1
    worker.join()
    time.sleep(0.1)
    assert handled == [[0, 1, 2, 3]]


def interrupt_compilation():
    def interrupt_process_group():
        while not is_done.wait(0.01):
            os.killpg(0, signal.SIGINT)

    # Like Ctrl-C in a terminal, the signal also reaches the driver's subprocesses.
    os.setpgid(0, 0)
    signal.signal(signal.SIGINT, lambda *_: None)
    x, is_done = triga.asarray(np.zeros(4, "float32")), threading.Event()
    result = triga.exp(x) + triga.cos(x)
    threading.Timer(0.05, send_sigint).start()
    triga.eval(result)
    # PoCL compiles again, and links, when the kernel is launched.
    threading.Thread(target=interrupt_process_group, daemon=True).start()
    assert result.tolist() == [2] * 4
    is_done.set()
    # Shutdown restores the signal's default action.
    time.sleep(0.1)


def exit_after_interrupt():
    # Unlike the default device, this one is dropped when the interpreter shuts down.
    work = LongRunningKernel(triga.select(os.environ.get("TRIGA_DEVICE", "")))
    work.thread_count *= 8
    work.enqueue_launches(seconds=20)
    # SIGALRM is a timeout: it terminates the process with a different exit status.
    signal.alarm(10)
    threading.Timer(0.1, send_sigint).start()
    work.launch_counts.tolist()


def exhaust_memory():
    import resource

    def launch_with_little_memory():
        _reserved = np.empty(128 << 20, "uint8")
        kernel.launch(threads=1, values=triga.zeros(1, dtype=triga.uint32)).wait()

    triga.sum(triga.ones(1 << 22)).item()
    kernel = triga.Kernel(LARGE_PRIVATE_ARRAY)
    address_space_size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (address_space_size + (256 << 20), resource.RLIM_INFINITY))
    one, huge = triga.ones(1), np.broadcast_to(0.0, (10**6, 10**6))
    for allocate in [
        lambda: triga.asarray(huge),
        lambda: triga.asarray([huge]),
        lambda: triga.asarray([[0.0] * 10**6] * 10**6),
        lambda: triga.asarray([[one] * 10**6] * 10**6),
        lambda: triga.asarray(range(10**12)),
        lambda: triga.asarray(np.zeros(20 * 10**6, ">f8")),
        lambda: triga.zeros(2**27, dtype=triga.uint8).tolist(),
        lambda: triga.full(45 * 10**5, 0.5).tolist(),
        lambda: triga.zeros((10**12, 0)).tolist(),
        lambda: repr(triga.zeros((2,) * 20, dtype=triga.uint8)),
        lambda: pickle.dumps(triga.zeros(25 * 10**6)),
        lambda: triga.eval(triga.zeros(10**9)),
        launch_with_little_memory,
    ]:
        with pytest.raises(MemoryError):
            allocate()
        triga.default_device().trim_pool()
    assert (one + 1).tolist() == [2]


def profile_new_devices(selector):
    with triga.profile() as profile:
        opened = triga.select(selector)
        devices = [opened, triga.select("host")]
        if opened.backend == "opencl":
            devices.append(triga.opencl.from_raw(triga.opencl.context(opened), triga.opencl.queue(opened)))
        for device in devices:
            triga.eval(triga.exp(triga.asarray([1, 2], dtype=triga.float32, device=device)))
    assert {row.name: row.calls for row in profile.by_kernel()}["exp"] == len(devices)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
