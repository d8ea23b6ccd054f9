"""Devices, evaluation, threads, kernels and profiles."""

import json
import os
import struct
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import assert_array_equal, make_array_pair, run_example

import triga

AXPY = """
struct Parameters { factor: T, offsets: vec2<i32> }
var<immediate> parameters: Parameters;
@group(0) @binding(0) var<storage, read> x: array<T>;
@group(0) @binding(1) var<storage, read_write> y: array<T>;

@compute @workgroup_size(WIDTH)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    y[id.x] += parameters.factor * x[id.x] + T(parameters.offsets.y);
}
"""


@pytest.fixture
def axpy():
    return triga.Kernel(AXPY, file="axpy.wgsl", types={"T": triga.float32}, constants={"WIDTH": 32})


def count_launches():
    return triga.default_device().statistics().launches


def test_environment_selects_the_default_device():
    def run_with_selector(selector):
        program = [sys.executable, "-c", "import triga; print(triga.ones(1).device.backend)"]
        return subprocess.run(program, env=os.environ | {"TRIGA_DEVICE": selector}, capture_output=True, text=True)

    assert run_with_selector(" Host ").stdout == "host\n"
    assert "TRIGA_DEVICE" in run_with_selector("invalid").stderr


def test_default_device_can_be_changed():
    first = triga.default_device()
    try:
        for entry in triga.devices():
            triga.set_default_device(entry.selector)
            assert triga.ones(1).device == entry.open() == triga.__array_namespace_info__().default_device()
    finally:
        triga.set_default_device(first)


def test_arrays_are_lazy_and_those_evaluated_together_share_a_kernel():
    x, a = make_array_pair(100)
    initial_count = count_launches()
    state = {"u": 2 * x + 1, "more": [x * x, None, 0.5]}
    assert count_launches() == initial_count
    assert "multiply" in state["u"].explain() and ".rs" not in state["u"].explain()
    triga.eval(state)
    assert_array_equal(state["u"], 2 * a + 1)
    assert_array_equal(state["more"][0], a * a)
    assert count_launches() == initial_count + 1


def test_other_threads_run_during_a_wait():
    x = triga.ones(1 << 20)
    start_event, completions = threading.Event(), []
    thread = threading.Thread(target=lambda: start_event.wait() and completions.append(True))
    thread.start()
    interval = sys.getswitchinterval()
    # The interpreter no longer preempts this thread, so the other thread runs only if Triga releases the GIL.
    sys.setswitchinterval(1000)
    try:
        start_event.set()
        assert any(triga.sum(triga.sin(x)).item() and completions for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_concurrent_updates_are_not_lost():
    x = triga.zeros((4, 8), dtype=triga.int32)

    def update_row(row):
        for _ in range(50):
            x[row] += triga.asarray(triga.from_dlpack(np.ones(8, "int32")), device=x.device)
            x[row, 0].item()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(update_row, range(4)))
    assert_array_equal(x, np.full((4, 8), 50, "int32"))


def test_kernel_takes_arrays_numbers_vectors_and_bytes(axpy):
    (x, a), (y, b) = make_array_pair(100), make_array_pair(100)
    earlier = y + 0
    axpy.launch(threads=100, x=x, y=y, factor=2, offsets=(0, 1))
    axpy.launch({"parameters.factor": 0.5}, workgroups=[4], x=y, y=y, offsets=[0, 0])
    event = axpy.launch(threads=100, timed=True, x=x, y=y, parameters=struct.pack("f4xii", -1, 0, 3))
    assert event.duration() > 0 and event.is_complete()
    assert_array_equal(y, (b + 2 * a + 1) * 1.5 - a + 3)
    assert_array_equal(earlier, b)
    assert (axpy.name, axpy.workgroup_size) == ("axpy<f32>", (32, 1, 1))


def test_kernel_writes_through_a_view(axpy):
    x, a = make_array_pair(3, 4)
    row = x[0]
    axpy.launch(threads=3, x=x[:, 0], y=x[:, 2], factor=1, offsets=(0, 0))
    a[:, 2] += a[:, 0]
    assert_array_equal(x, a)
    assert_array_equal(row, a[0])
    axpy.launch(threads=12, x=x, y=x, factor=1, offsets=(0, 0))
    assert_array_equal(row, 2 * a[0])


@pytest.mark.parametrize(
    ("overrides", "exception", "message"),
    [
        ({"threads": None}, TypeError, "threads"),
        ({"threads": (1, 1, 1, 1)}, ValueError, "three dimensions"),
        ({"z": 1}, ValueError, "no value called `z`"),
        ({"x": 1}, ValueError, "storage buffer"),
        ({"x": triga.ones(4, dtype=triga.int32)}, TypeError, "`array<f32>`.*int32"),
        ({"y": triga.broadcast_to(triga.ones(1, dtype=triga.float32), 4)}, ValueError, "read-only"),
        ({"offsets": (0.5, 1)}, ValueError, "`offsets`: 0.5 does not fit"),
        ({"offsets": 1}, TypeError, "takes 8 bytes"),
        ({"factor": np.ma.masked}, TypeError, "masked array"),
    ],
)
def test_invalid_launch_is_rejected(axpy, overrides, exception, message):
    arguments = {"threads": 4, "x": make_array_pair(4)[0], "y": make_array_pair(4)[0], "factor": 1, "offsets": (0, 0)}
    with pytest.raises(exception, match=message):
        axpy.launch(**arguments | overrides)


def test_compile_error_shows_its_line():
    with pytest.raises(ValueError, match=r"bad\.wgsl:2"):
        triga.Kernel("@compute @workgroup_size(1)\nfn main() { let x: f32 = y; }", file="bad.wgsl")


def test_profile_records_the_work_of_its_block(axpy, tmp_path):
    (x, _), (y, _) = make_array_pair(100), make_array_pair(100)
    with triga.profile() as profile:
        with triga.scope("step"), triga.scope("flux"):
            flux = triga.exp(x)
        axpy.launch(threads=100, x=flux, y=y, factor=1, offsets=(0, 0))
        with pytest.raises(RuntimeError, match="with"):
            profile.by_kernel()
    triga.eval(triga.sin(x))
    assert {row.name: row.calls for row in profile.by_kernel() if row.name != "compile"} == {"exp": 1, "axpy<f32>": 1}
    assert {row.name for row in profile.by_scope()} == {"step/flux", "(no scope)"}
    assert "axpy<f32>" in str(profile) and ".rs" not in str(profile)
    profile.write_perfetto(tmp_path / "trace.json")
    assert any(event["name"] == "exp" for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"])
    with pytest.raises(OSError, match="absent"):
        profile.write_csv(tmp_path / "absent" / "records.csv")


def test_scopes_and_profiles_work_on_any_thread():
    def compute_in_scope():
        with scope:
            barrier.wait()
            triga.eval(triga.exp(x))
        triga.eval(triga.exp(x))

    (x, _), scope, barrier, profile = make_array_pair(100), triga.scope("shared"), threading.Barrier(2), triga.profile()
    with ThreadPoolExecutor(2) as pool:
        pool.submit(profile.__enter__).result()
        for future in [pool.submit(compute_in_scope) for _ in range(2)]:
            future.result()
        # Create a scope on one thread and drop it on another.
        pool.submit(triga.scope, "unused").result()
    profile.__exit__(None, None, None)
    calls = {row.name: row.calls for row in profile.by_scope()}
    assert calls["shared"] >= 2 and calls["(no scope)"] >= 2


def test_scopes_of_generators_end_in_any_order():
    def suspend_in_scope(name):
        with triga.scope(name):
            yield

    (x, _), first, second = make_array_pair(100), suspend_in_scope("first"), suspend_in_scope("second")
    with triga.profile() as profile:
        next(first), next(second)
        for generator in (first, second):
            generator.close()
            triga.eval(triga.exp(x))
    assert {row.name for row in profile.by_scope()} == {"second", "(no scope)"}


@pytest.mark.parametrize("heading", ["Python", "Kernels and profiles"])
def test_documentation_examples_run(heading):
    run_example(heading)
